//! One claim's plan, from what the planner has gathered about it.

use jiff::Timestamp;

use super::{
    cohorts,
    history::{History, PastMove},
    holds::Hold,
    rollback_target::rollback_hold,
    run_plan::{ClaimPlan, Fit},
};
use crate::{
    api::{
        gate::Gate,
        promotion::{HoldReason, PromotionPhase},
        reference::RevisionRef,
        rollout::RevisionRollout,
        selector::Labels,
        team_rules::ClaimMeasure,
    },
    decide::{
        plan::{deferral, holds},
        spec::{rules::RunRules, team_rules::CompiledMeasure},
    },
    expr::Variables,
    model::{
        claim::{Claim, UpdatePolicy},
        claim_index::{Kin, lineage},
        health::Trouble,
        inspection::{Objection, Preview},
        reason::Reason,
    },
};

/// What is known of a claim without looking at its resources.
pub(crate) struct ClaimInputs<'a> {
    pub run: &'a RevisionRollout,
    pub rules: &'a RunRules,
    pub history: &'a History,
    pub claim: &'a Claim,
    pub kin: &'a Kin,
    /// The labels of its namespace, if a cohort selects by them.
    pub namespace: Option<&'a Labels>,
    /// The revision that it is on, if that exists.
    pub current: Option<&'a RevisionRef>,
    /// Absent only in a rollback to a revision that has been deleted.
    pub target: Option<TargetRevision<'a>>,
    /// In a rollback: the revision from before the run that is undone, and the move away from it.
    pub previous: Option<&'a RevisionRef>,
    pub undone: Option<&'a PastMove>,
    pub entrance: Entrance,
    pub now: Timestamp,
}

/// How a claim comes into its cohort. Cohorts are given by index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Entrance {
    /// As the run begins.
    First,
    /// It joins a run that is under way.
    Late,
    /// It had a place in the run already.
    Into(usize),
    /// It stands in for a claim that dropped out of this cohort, if that selects it.
    StandIn(usize),
}

#[derive(Clone, Copy)]
pub(crate) struct TargetRevision<'a> {
    pub reference: &'a RevisionRef,
    pub created: Option<Timestamp>,
    /// A revert has given an old revision a new number, so its age says nothing.
    pub is_renumbered: bool,
}

/// What looking at a claim's resources found.
pub struct Assessment {
    pub preview: Preview,
    pub hold: Option<Hold>,
    pub variables: Variables,
    /// The claim is broken, and the move is taken for its fix.
    pub is_fix: bool,
}

impl ClaimInputs<'_> {
    /// The plan as far as history decides it. `None` if the run has nothing to do with the claim.
    pub fn outline(&self) -> Option<ClaimPlan> {
        let stored = self.target.map(|target| target.reference);
        let destination = stored.or(self.previous)?;
        let hold = match (self.previous, self.undone) {
            // The run set out to move it, and called the move off.
            (Some(_), None) => return None,
            (Some(previous), Some(undone)) => rollback_hold(
                self.claim,
                previous,
                stored,
                undone,
                &self.run.spec.allow_unsafe,
            )
            .or_else(|| {
                super::rollback_target::automatic_hold(self.run, undone)
                    .filter(|_| !self.claim.is_on(&previous.name))
            }),
            (None, _) => None,
        };
        Some(ClaimPlan {
            claim: self.claim.reference().clone(),
            claim_generation: self.claim.edited.generation,
            from: self.claim.current().unwrap_or_default().to_owned(),
            from_revision: self.current.cloned(),
            target: destination.clone(),
            hold,
            legacy: self.history.legacy_for(self.run, self.claim, destination),
            escaped: self.target.is_some_and(|target| self.has_escaped(target)),
            is_newborn: self.target.is_some_and(|target| self.is_newborn(target)),
            lineage: lineage(self.claim, self.kin),
            dependents: self
                .kin
                .children
                .iter()
                .map(|child| child.reference().clone())
                .collect(),
            undoes: self.undone.map(|undone| undone.promotion.clone()),
            ..ClaimPlan::default()
        })
    }

    /// Completes an outline. `judge` gives the verdict of a cohort's gates on a preview.
    pub fn complete(
        &self,
        mut outline: ClaimPlan,
        assessment: Assessment,
        judge: impl Fn(&Preview, &[Gate]) -> Option<Objection>,
    ) -> ClaimPlan {
        let Assessment {
            mut preview,
            hold,
            variables,
            is_fix,
        } = assessment;
        outline.legacy.repair |= is_fix;
        outline.legacy.broken |= is_fix;
        let (selecting, notes) =
            cohorts::selecting(self.rules, self.claim.labels(), self.namespace, &variables);
        preview.notes.extend(notes);
        let fit = |index: usize| {
            let gates = self.rules.gates_of(&self.rules.cohorts.get(index)?.name);
            let objection = judge(&preview, &gates)
                .or_else(|| preview.objection.clone())
                .or_else(|| preview.denial.clone())
                .or_else(|| deferral::objection(self.run, self.rules, &preview, self.now));
            // A claim on the target has no move to block. Its verification gives the verdict.
            Some(Fit {
                cohort: index,
                objection: objection
                    .filter(|_| !self.claim.is_on(&outline.target.name))
                    .or_else(|| self.lost_plan(&outline)),
            })
        };
        let fits = self
            .open_to(selecting)
            .into_iter()
            .filter_map(fit)
            .collect();
        ClaimPlan {
            fits,
            hold: outline.hold.or(hold),
            preview,
            ..outline
        }
    }

    /// A move that follows an unverified one is checked against both plans. A rollback has a hold of its own for this.
    fn lost_plan(&self, outline: &ClaimPlan) -> Option<Objection> {
        let legacy = &outline.legacy;
        let is_lost =
            legacy.previous.is_some() && legacy.plan.as_ref().is_some_and(|plan| !plan.is_whole());
        (is_lost && !self.run.spec.adopt && !self.run.is_rollback()).then(|| {
            let message = format!(
                "its last move was never verified, and the plan of that move is lost or was cut. Look at its resources; `revroll retry --adopt {}` goes on without that plan",
                self.run.name()
            );
            Objection { gate: String::new(), trouble: Trouble::new(Reason::PlanIncomplete, message) }
        })
    }

    /// The plan of a claim whose resources revroll may not read, or whose kinds are gone.
    pub fn inaccessible(&self, outline: ClaimPlan, error: &str) -> ClaimPlan {
        let hold = holds::standing_among(
            self.claim,
            &self.kin.composers,
            &outline.target.name,
            self.now,
        );
        let hold = hold.unwrap_or_else(|| {
            Hold::new(
                HoldReason::Inaccessible,
                format!("revroll cannot read it: {error}"),
            )
        });
        let mut preview = Preview::default();
        let unmeasured = |each: &CompiledMeasure| ClaimMeasure {
            name: each.measure.name.clone(),
            ..ClaimMeasure::default()
        };
        preview.record.measures = self.rules.measures.iter().map(unmeasured).collect();
        let assessment = Assessment {
            preview,
            hold: Some(hold),
            variables: Variables::default(),
            is_fix: false,
        };
        self.complete(outline, assessment, |_, _| None)
    }

    /// Whether the claim has been on no other revision, and no run has seen it work.
    fn is_newborn(&self, target: TargetRevision<'_>) -> bool {
        let created = self.claim.edited.created;
        let started = self
            .run
            .status
            .as_ref()
            .and_then(|status| status.started_at);
        let is_younger = (!target.is_renumbered
            && target.created.is_some_and(|published| published < created))
            || (self.entrance != Entrance::First
                && started.is_some_and(|started| started.as_second() <= created.as_second()));
        let latest = self.history.latest(&self.claim.reference().uid);
        let is_untried = latest
            .is_none_or(|latest| latest.phase == PromotionPhase::Held && latest.previous.is_none());
        is_younger && is_untried && self.claim.is_on(&target.reference.name)
    }

    /// A late claim joins the last cohort if any would have had room for it. A rollback leaves no claim out.
    fn open_to(&self, mut selecting: Vec<usize>) -> Vec<usize> {
        let last = self.rules.cohorts.len().saturating_sub(1);
        match self.entrance {
            Entrance::Into(index) => return vec![index],
            Entrance::StandIn(index) => {
                return Vec::from_iter(selecting.contains(&index).then_some(index));
            }
            Entrance::First | Entrance::Late => {}
        }
        if self.entrance == Entrance::Late {
            let has_room = |index: &usize| {
                self.rules
                    .cohorts
                    .get(*index)
                    .is_some_and(|cohort| cohort.size.is_none())
            };
            return if selecting.iter().any(has_room) {
                vec![last]
            } else {
                Vec::new()
            };
        }
        if self.run.is_rollback() && !selecting.contains(&last) {
            selecting.push(last);
        }
        selecting
    }

    /// Whether the claim was on another revision before Automatic, and no run, took it to the target.
    fn has_escaped(&self, target: TargetRevision<'_>) -> bool {
        let latest = self.history.latest(&self.claim.reference().uid);
        let was_taken_there =
            latest.is_some_and(|latest| latest.target.name == target.reference.name);
        let is_older = target
            .created
            .is_some_and(|published| self.claim.edited.created <= published);
        !self.run.is_rollback()
            && !was_taken_there
            && self.claim.policy() == UpdatePolicy::Automatic
            && self.claim.is_on(&target.reference.name)
            && target.reference.revision > 1
            && (is_older || target.is_renumbered)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::{
            plan::{Action, Change, PlanRecord, RollbackVerdict},
            promotion::{HoldReason, PromotionPhase},
        },
        decide::{
            plan::allow_list::{self, DiffGate},
            run::progress::fixtures::run,
        },
        model::claim::{
            Facet,
            fixtures::{facet, unclaimed},
        },
    };

    #[derive(Default)]
    struct Given {
        labels: Labels,
        deletes: bool,
        is_late: bool,
        is_on_target: bool,
        is_automatic: bool,
        is_younger_than_target: bool,
        is_renumbered: bool,
        is_rollback: bool,
        undone: Option<RollbackVerdict>,
        lost_target: bool,
    }

    fn revision(number: u32) -> RevisionRef {
        RevisionRef {
            name: format!("postgres-{number}"),
            revision: number,
            digest: number.to_string(),
        }
    }

    fn past_move(verdict: RollbackVerdict) -> PastMove {
        let mut plan = PlanRecord::default();
        plan.rollback.verdict = verdict;
        PastMove {
            hold: None,
            gates: None,
            promotion: "r8-a".into(),
            run: "r8".into(),
            run_completed: false,
            started: Timestamp::UNIX_EPOCH,
            phase: PromotionPhase::Failed,
            target: revision(8),
            previous: Some(revision(7)),
            plan: Some(plan),
            before: Vec::new(),
        }
    }

    /// The claim is on revision 8. Only the first cohort may delete.
    fn plan(given: &Given) -> Option<ClaimPlan> {
        let (mut run, rules) = run(json!({
            "cohorts": [{"name": "canary", "size": 1}, {"name": "prod", "selector": {"matchLabels": {"env": "prod"}}}],
            "gates": [{"name": "diff", "cohorts": ["canary"], "providerDiff": {"allow": [{"action": "Delete"}]}}],
        }));
        if given.is_rollback {
            run.spec.target = serde_json::from_value(json!({"before": "r8"})).unwrap();
        }
        let claim = unclaimed(Facet {
            labels: given.labels.clone(),
            policy: Some(if given.is_automatic {
                UpdatePolicy::Automatic
            } else {
                UpdatePolicy::Manual
            }),
            created: Timestamp::from_second(if given.is_younger_than_target { 2 } else { 0 })
                .unwrap(),
            ..facet("a")
        });
        let forward = if given.is_on_target { 8 } else { 9 };
        let reference = revision(if given.is_rollback { 7 } else { forward });
        let target = TargetRevision {
            reference: &reference,
            created: Timestamp::from_second(1).ok(),
            is_renumbered: given.is_renumbered,
        };
        let undone = given.undone.map(past_move);
        let inputs = ClaimInputs {
            run: &run,
            rules: &rules,
            history: &History::default(),
            claim: &claim,
            kin: &Kin::default(),
            namespace: None,
            current: None,
            target: (!given.lost_target).then_some(target),
            previous: given.is_rollback.then_some(&reference),
            undone: undone.as_ref(),
            entrance: if given.is_late {
                Entrance::Late
            } else {
                Entrance::First
            },
            now: Timestamp::UNIX_EPOCH,
        };
        let deletion = given.deletes.then(|| Change {
            action: Action::Delete,
            ..Change::default()
        });
        let preview = Preview {
            changes: deletion.into_iter().collect(),
            ..Preview::default()
        };
        let assessment = Assessment {
            is_fix: false,
            preview,
            hold: None,
            variables: Variables::default(),
        };
        let judge = |preview: &Preview, gates: &[Gate]| {
            allow_list::judge(
                &DiffGate::among(gates, claim.reference(), None),
                &preview.changes,
                None,
            )
        };
        Some(inputs.complete(inputs.outline()?, assessment, judge))
    }

    #[test]
    fn each_cohort_that_is_open_to_a_claim_judges_its_plan() {
        let none = Given::default;
        let prod = || Given {
            labels: [("env".into(), "prod".into())].into(),
            ..none()
        };
        let table: [(Given, &[(usize, bool)]); 7] = [
            (none(), &[(0, false)]),
            (prod(), &[(0, false), (1, false)]),
            (
                Given {
                    deletes: true,
                    ..prod()
                },
                &[(0, false), (1, true)],
            ),
            (
                Given {
                    deletes: true,
                    is_on_target: true,
                    ..prod()
                },
                &[(0, false), (1, false)],
            ),
            (
                Given {
                    is_late: true,
                    ..prod()
                },
                &[(1, false)],
            ),
            (
                Given {
                    is_late: true,
                    ..none()
                },
                &[],
            ),
            (
                Given {
                    is_rollback: true,
                    undone: Some(RollbackVerdict::Safe),
                    ..none()
                },
                &[(0, false), (1, false)],
            ),
        ];
        for (row, (given, expected)) in table.iter().enumerate() {
            let fits = plan(given).unwrap().fits;
            let blocked: Vec<_> = fits
                .iter()
                .map(|fit| (fit.cohort, fit.objection.is_some()))
                .collect();
            assert_eq!(blocked, *expected, "row {row}");
        }
    }

    #[test]
    fn only_a_claim_that_automatic_took_to_the_target_has_escaped() {
        let jumped = || Given {
            is_on_target: true,
            is_automatic: true,
            ..Given::default()
        };
        let table = [
            (jumped(), true),
            (
                Given {
                    is_automatic: false,
                    ..jumped()
                },
                false,
            ),
            (
                Given {
                    is_on_target: false,
                    ..jumped()
                },
                false,
            ),
            (
                Given {
                    is_younger_than_target: true,
                    ..jumped()
                },
                false,
            ),
            (
                Given {
                    is_younger_than_target: true,
                    is_renumbered: true,
                    ..jumped()
                },
                true,
            ),
        ];
        for (row, (given, expected)) in table.iter().enumerate() {
            assert_eq!(plan(given).unwrap().escaped, *expected, "row {row}");
        }
    }

    #[test]
    fn a_rollback_takes_back_only_what_was_moved_and_can_return() {
        let back = |undone| Given {
            is_rollback: true,
            undone,
            ..Given::default()
        };
        let table = [
            (back(None), None),
            (back(Some(RollbackVerdict::Safe)), Some(None)),
            (
                back(Some(RollbackVerdict::Unknown)),
                Some(Some(HoldReason::RollbackUnsafe)),
            ),
            (
                Given {
                    lost_target: true,
                    ..back(Some(RollbackVerdict::Safe))
                },
                Some(Some(HoldReason::RollbackUnsafe)),
            ),
        ];
        for (row, (given, expected)) in table.iter().enumerate() {
            let hold = plan(given).map(|plan| plan.hold.map(|hold| hold.reason));
            assert_eq!(hold, *expected, "row {row}");
        }
    }
}
