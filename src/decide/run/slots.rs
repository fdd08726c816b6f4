//! Which claims take a slot now, or what they wait for.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    api::{
        approval::{RolloutApprovalSpec, RunKind},
        duration::Duration,
        promotion::PromotionPhase,
        rollout::RevisionRollout,
        rollout_status::{RolloutStatus, WaitReason, Waiting},
        strategy::{Approval, Cohort, MAX_IN_FLIGHT},
    },
    decide::{
        plan::holds,
        spec::rules::{RunRules, skips_windows},
    },
    model::{
        claim::Claim,
        claim_index::ClaimIndex,
        promotion_index::{PromotionEntry, PromotionGroup, PromotionIndex},
    },
};

/// What a claim with a slot waits for. One that needs a person comes first.
pub(crate) fn reported(status: &RolloutStatus, tally: &PromotionIndex) -> Option<Waiting> {
    let moving = status.slots.iter().filter_map(|slot| tally.get(slot));
    let waits = moving.filter_map(|entry| Some((&entry.claim, entry.waiting.as_deref()?)));
    let (claim, waiting) = waits.min_by_key(|(_, waiting)| !waiting.overdue)?;
    let told = Waiting::new(waiting.reason, format!("{claim}: {}", waiting.message));
    Some(
        Waiting {
            command: waiting.command.clone(),
            ..told
        }
        .about(claim)
        .overdue_if(waiting.overdue),
    )
}

/// One cohort of one run, at one moment.
pub struct Admission<'a> {
    pub run: &'a RevisionRollout,
    pub course: &'a RunRules,
    pub cohort: &'a Cohort,
    pub tally: &'a PromotionIndex,
    pub now: Timestamp,
}

impl Admission<'_> {
    /// Whether people and the calendar let the cohort start claims. If so, who approved it.
    pub fn permission<'a>(
        &self,
        mut approvals: impl Iterator<Item = &'a RolloutApprovalSpec>,
    ) -> Result<Option<String>, Waiting> {
        let (run, cohort) = (self.run.run_ref(), &self.cohort.name);
        if self.run.spec.suspend {
            return Err(Waiting::new(
                WaitReason::Resume,
                format!("suspended; `revroll resume {}` goes on", run.name),
            ));
        }
        let mut approver: Option<String> = None;
        let is_owed = self
            .tally
            .group(&PromotionGroup::Unapproved)
            .any(|entry| entry.cohort == *cohort);
        if self.cohort.approval == Approval::Required || is_owed {
            let digest = self.tally.plan_digest(cohort);
            let valid = approvals.find(|given| {
                let named = &given.rollout;
                (named.kind, &named.name, &named.uid)
                    == (RunKind::RevisionRollout, &run.name, &run.uid)
                    && (&given.cohort, &given.plan_digest) == (cohort, &digest)
            });
            let needed = || {
                format!(
                    "the cohort {cohort} needs approval: `revroll approve {}`",
                    run.name
                )
            };
            approver = Some(
                valid
                    .ok_or_else(|| Waiting::new(WaitReason::Approval, needed()).about(cohort))?
                    .approver
                    .clone(),
            );
        }
        match self.course.calendar.next_opening(None, self.now) {
            opens if opens == Some(self.now) || skips_windows(self.run) => Ok(approver),
            Some(opens) => Err(Waiting::new(
                WaitReason::Window,
                format!("the next window opens at {opens}"),
            )
            .until(Some(opens))),
            None => Err(Waiting::new(
                WaitReason::Window,
                "no window opens within a year; check spec.windows",
            )),
        }
    }

    /// Gives free slots to the cohort's next claims, or only to one that an earlier run broke. `elsewhere` holds the
    /// claims that other runs are moving. Returns what the run waits for, if that is not its claims' own progress.
    pub fn admit(
        &self,
        status: &mut RolloutStatus,
        repairs_only: bool,
        roster: &ClaimIndex,
        elsewhere: &[Arc<PromotionEntry>],
    ) -> Option<Waiting> {
        let mut moving: Vec<&Arc<PromotionEntry>> = status
            .slots
            .iter()
            .filter_map(|slot| self.tally.get(slot))
            .collect();
        let reported = reported(status, self.tally);
        // Trouble in flight may yet halt the run, so no more claims are put at risk meanwhile.
        let is_troubled = |entry: &&Arc<PromotionEntry>| {
            entry.is_erroring
                || entry
                    .waiting
                    .as_ref()
                    .is_some_and(|waiting| waiting.reason == WaitReason::Throttling)
        };
        if moving.iter().any(is_troubled) {
            return reported;
        }
        let limit = if repairs_only { 1 } else { self.limit() };
        let queue = if repairs_only {
            PromotionGroup::Repair
        } else {
            PromotionGroup::Cohort(self.cohort.name.clone(), PromotionPhase::Planned)
        };
        let mut passed_over: Option<Waiting> = None;
        for entry in self
            .tally
            .group(&queue)
            .filter(|entry| entry.cohort == self.cohort.name)
        {
            if status.slots.len() >= limit {
                return reported;
            }
            if status.slots.contains(&entry.name) {
                continue;
            }
            let relative = moving
                .iter()
                .copied()
                .chain(elsewhere)
                .find(|other| entry.is_related_to(other));
            let obstacle = self
                .closed_window(entry, roster)
                .or(relative.map(|relative| {
                    Waiting::new(
                        WaitReason::Relative,
                        format!("{} waits for its relative {}", entry.claim, relative.claim),
                    )
                    .about(&relative.run.name)
                }));
            if let Some(obstacle) = obstacle {
                passed_over = passed_over
                    .into_iter()
                    .chain([obstacle])
                    .min_by_key(|waiting| waiting.until);
            } else if let Some(pace) = self.too_soon(status) {
                return reported.or(Some(pace));
            } else {
                status.slots.push(entry.name.clone());
                status.last_admission = Some(self.now);
                moving.push(entry);
            }
        }
        reported.or(passed_over)
    }

    fn limit(&self) -> usize {
        let counts = self.tally.counts(Some(&self.cohort.name));
        self.cohort
            .max_in_flight
            .of((counts.total - counts.held) as usize)
            .clamp(1, MAX_IN_FLIGHT)
    }

    /// Even spacing keeps every minute within the limit, wherever it starts.
    fn too_soon(&self, status: &RolloutStatus) -> Option<Waiting> {
        let per_minute = self.cohort.max_per_minute?.max(1);
        let next = Duration::from_millis(60_000_u64.div_ceil(per_minute.into()))
            .after(status.last_admission?);
        let message = format!(
            "the cohort {} starts at most {per_minute} a minute",
            self.cohort.name
        );
        (next > self.now).then(|| Waiting::new(WaitReason::Pace, message).until(Some(next)))
    }

    /// A claim that will be held anyway, as for a window that never opens, gets its slot so that the move can hold it.
    fn closed_window(&self, entry: &PromotionEntry, roster: &ClaimIndex) -> Option<Waiting> {
        let claim = roster.claim(&entry.claim).filter(|claim| {
            !skips_windows(self.run) && !self.run.skips(&entry.claim) && !claim.is_on(&entry.target)
        })?;
        let (calendar, composers) = (
            &self.course.calendar,
            roster.composers(&claim).collect::<Vec<Claim>>(),
        );
        let windows = holds::windows_among(&claim, &composers)
            .ok()
            .filter(|windows| !windows.is_empty())?;
        let opens = calendar.next_opening_of(&windows, self.now)?;
        let will_be_held = holds::standing_among(&claim, &composers, &entry.target, self.now)
            .or_else(|| holds::outside_windows_among(&claim, &composers, calendar, self.now));
        let is_awaited = opens > self.now && will_be_held.is_none();
        let message = format!("the owner's window of {} opens at {opens}", entry.claim);
        is_awaited.then(|| {
            Waiting::new(WaitReason::Window, message)
                .until(Some(opens))
                .about(&entry.claim)
        })
    }
}

#[cfg(test)]
mod tests {
    use PromotionPhase::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        decide::run::progress::fixtures::run,
        model::{
            claim::{Facet, Wishes, fixtures::facet},
            promotion_index::fixtures::*,
        },
    };

    fn now() -> Timestamp {
        "2027-01-10T12:00:00Z".parse().unwrap()
    }

    fn admitted(
        cohort: Value,
        slots: &[&str],
        entries: Vec<PromotionEntry>,
        roster: &ClaimIndex,
    ) -> (Vec<String>, Option<WaitReason>) {
        let (run, rules) = run(json!({"cohorts": [cohort]}));
        let mut status = RolloutStatus {
            slots: slots.iter().map(|slot| slot.to_string()).collect(),
            ..Default::default()
        };
        let admission = Admission {
            run: &run,
            course: &rules,
            cohort: &rules.cohorts[0],
            tally: &tally(entries),
            now: now(),
        };
        let waiting = admission.admit(&mut status, false, roster, &[]);
        (status.slots, waiting.map(|waiting| waiting.reason))
    }

    fn planned(names: &[&str]) -> Vec<PromotionEntry> {
        names
            .iter()
            .map(|name| entry(name, "all", Planned))
            .collect()
    }

    #[test]
    fn slots_pace_and_errors_in_flight_each_bound_admission() {
        let (two, nobody) = (
            json!({"name": "all", "maxInFlight": "50%"}),
            ClaimIndex::default(),
        );
        assert_eq!(
            admitted(two.clone(), &["b"], planned(&["a", "b", "c", "d"]), &nobody).0,
            ["b", "a"]
        );

        let paced = json!({"name": "all", "maxInFlight": 3, "maxPerMinute": 2});
        assert_eq!(
            admitted(paced, &[], planned(&["a", "b"]), &nobody),
            (vec!["a".into()], Some(WaitReason::Pace))
        );

        let mut entries = planned(&["a", "b", "c", "d"]);
        entries[0].phase = Verifying;
        entries[0].is_erroring = true;
        assert_eq!(admitted(two, &["a"], entries, &nobody).0, ["a"]);
    }

    #[test]
    fn a_claim_that_waits_takes_no_slot() {
        let mut roster = ClaimIndex::default();
        let wishes = Wishes {
            window: Some("0 2 * * *;1h".into()),
            ..Wishes::default()
        };
        roster.insert(Facet {
            wishes: Some(Box::new(wishes)),
            ..facet("a")
        });
        assert_eq!(
            admitted(json!({"name": "all"}), &[], planned(&["a", "b"]), &roster).0,
            ["b"]
        );
        assert_eq!(
            admitted(json!({"name": "all"}), &[], planned(&["a"]), &roster),
            (vec![], Some(WaitReason::Window))
        );
    }

    #[test]
    fn a_parent_and_its_child_take_turns_but_siblings_do_not() {
        let mut entries = planned(&["a", "b", "parent"]);
        entries[0].lineage = vec!["a".into(), "p".into()];
        entries[1].lineage = vec!["b".into(), "p".into()];
        entries[2].lineage = vec!["p".into()];
        let (slots, waiting) = admitted(
            json!({"name": "all", "maxInFlight": 3}),
            &[],
            entries,
            &ClaimIndex::default(),
        );
        assert_eq!(
            (slots, waiting),
            (vec!["a".into(), "b".into()], Some(WaitReason::Relative))
        );
    }

    #[test]
    fn an_approval_opens_only_its_own_run_cohort_and_plan() {
        let (run, rules) = run(json!({"cohorts": [{"name": "all", "approval": "Required"}]}));
        let tally = tally(planned(&["a"]));
        let admission = Admission {
            run: &run,
            course: &rules,
            cohort: &rules.cohorts[0],
            tally: &tally,
            now: now(),
        };
        let opens = |uid: &str, cohort: &str, digest: &str| {
            let spec = json!({"rollout": {"name": "r9", "uid": uid}, "cohort": cohort, "planDigest": digest, "approver": "ops"});
            admission
                .permission([serde_json::from_value(spec).unwrap()].iter())
                .is_ok()
        };
        let digest = tally.plan_digest("all");
        assert!(opens("uid-r9", "all", &digest));
        assert!(
            !opens("earlier", "all", &digest)
                && !opens("uid-r9", "next", &digest)
                && !opens("uid-r9", "all", "old")
        );
    }
}
