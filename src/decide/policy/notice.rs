//! What an owner is told, and when that is worth a write.
//!
//! A promotion's messages can name other tenants' claims, so a notice quotes only those that come from its own claim.

use jiff::Timestamp;

use crate::{
    api::{
        claim_notice::{ClaimNoticeSpec, NoticeState},
        duration::Duration,
        plan::Change,
        promotion::{ClaimPromotion, HoldReason, PromotionPhase, PromotionStatus},
        rollout::RevisionRollout,
        strategy::Approval,
        text::clip,
    },
    decide::{
        run::rollback::{changed_revision, shown_changes},
        spec::{rules::effective_rules, windows::Calendar},
    },
    model::{findings::Revisions, promotion_index::PromotionEntry},
};

const LISTED_CHANGES: usize = 50;
const LINE_BYTES: usize = 600;

/// The part of a notice that decides whether to write it again.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Gist {
    pub run: String,
    pub target: String,
    pub state: NoticeState,
    pub hold: String,
    pub plan: String,
}

impl Gist {
    pub fn of_entry(entry: &PromotionEntry, has_stopped: bool) -> Self {
        let (state, hold) = match entry.phase {
            PromotionPhase::Planned if has_stopped => {
                (NoticeState::Held, Some(HoldReason::RolloutStopped))
            }
            PromotionPhase::Planned => (NoticeState::Planned, None),
            PromotionPhase::Moving | PromotionPhase::Verifying => (NoticeState::Moving, None),
            PromotionPhase::Verified => (NoticeState::Verified, None),
            PromotionPhase::Failed => (NoticeState::Failed, None),
            PromotionPhase::Held => (NoticeState::Held, entry.hold),
        };
        Self {
            run: entry.run.uid.clone(),
            target: entry.target.clone(),
            state,
            hold: hold.map(|hold| hold.to_string()).unwrap_or_default(),
            plan: entry.plan.chars().take(12).collect(),
        }
    }

    pub fn of_notice(notice: &ClaimNoticeSpec) -> Self {
        let hold = if notice.state == NoticeState::Held {
            notice.reason.clone()
        } else {
            String::new()
        };
        Self {
            run: notice.rollout.uid.clone(),
            target: notice.target_name.clone(),
            state: notice.state,
            hold,
            plan: notice.plan.clone(),
        }
    }
}

/// Which write of this run it would be, if one is due. The last of the three is kept for the outcome.
pub(crate) fn due(told: Option<(&Gist, u8)>, now: &Gist, has_stopped: bool) -> Option<u8> {
    let Some((told, writes)) = told else {
        return Some(1);
    };
    let is_the_same = (&told.target, told.state, &told.hold) == (&now.target, now.state, &now.hold);
    if told.run != now.run {
        // A follow-up run has nothing new for a claim that it finds as the last one left it.
        let is_settled = now.state == NoticeState::Verified
            || (now.state == NoticeState::Held && told.plan == now.plan);
        return (!(is_the_same && is_settled)).then_some(1);
    }
    let is_outcome = matches!(now.state, NoticeState::Verified | NoticeState::Failed)
        || (has_stopped && now.state == NoticeState::Held);
    let is_news = !is_the_same || (now.state == NoticeState::Planned && told.plan != now.plan);
    (is_news && writes < if is_outcome { 3 } else { 2 }).then_some(writes.saturating_add(1))
}

pub(crate) fn compose(
    run: &RevisionRollout,
    promotion: &ClaimPromotion,
    revisions: &Revisions,
    writes: u8,
    now: Timestamp,
) -> ClaimNoticeSpec {
    let (spec, status) = (
        &promotion.spec,
        promotion.status.clone().unwrap_or_default(),
    );
    let gist = Gist::of_entry(&PromotionEntry::of(promotion), run.phase().is_stopped());
    let (schedule, not_before) = schedule(run, promotion, now);
    let (reason, message) = match gist.state {
        NoticeState::Planned => (String::new(), schedule),
        NoticeState::Moving => (String::new(), "It is being moved and checked.".to_owned()),
        NoticeState::Verified => (
            String::new(),
            format!(
                "It is on revision {} and passed every gate.",
                spec.target.revision
            ),
        ),
        NoticeState::Failed if status.gate.is_empty() => (
            status.reason.clone(),
            "The move failed. The platform team has the evidence.".to_owned(),
        ),
        NoticeState::Failed => (
            status.reason.clone(),
            format!(
                "It failed the gate {}. The platform team has the evidence.",
                status.gate
            ),
        ),
        NoticeState::Held => (gist.hold, why_held(&status)),
    };
    // A change's note can say who else uses a resource.
    let line = |change: Change| {
        clip(
            &Change {
                note: String::new(),
                ..change
            }
            .to_string(),
            LINE_BYTES,
        )
    };
    let changes: Vec<String> = shown_changes(promotion)
        .take(LISTED_CHANGES)
        .map(line)
        .collect();
    let from = revisions
        .get(&status.from)
        .map(|revision| revision.number)
        .or(status.previous.as_ref().map(|previous| previous.revision));
    let is_on_target = changed_revision(promotion) || gist.state == NoticeState::Verified;
    ClaimNoticeSpec {
        claim: spec.claim.clone(),
        rollout: spec.rollout.clone(),
        revision: if is_on_target {
            Some(spec.target.revision)
        } else {
            from
        },
        target: spec.target.revision,
        target_name: gist.target,
        state: gist.state,
        reason,
        message,
        not_before: not_before.filter(|_| gist.state == NoticeState::Planned),
        more_changes: status
            .plan
            .as_ref()
            .map_or(0, |plan| plan.count.saturating_sub(changes.len() as u32)),
        changes,
        rollback: status.plan.as_ref().map(|plan| plan.rollback.verdict),
        plan: gist.plan,
        writes,
        updated_at: now,
    }
}

fn why_held(status: &PromotionStatus) -> String {
    match status.hold_reason() {
        _ if status.held_by.is_some() => "A related claim holds it back.".to_owned(),
        Some(
            HoldReason::OwnerHold
            | HoldReason::Conflict
            | HoldReason::OutsideWindow
            | HoldReason::ManagedElsewhere,
        ) => clip(&status.message, LINE_BYTES),
        None | Some(HoldReason::RolloutStopped) => {
            "The run stopped before it was done with this claim.".to_owned()
        }
        Some(_) => {
            "The run leaves it where it is. `revroll docs reasons` explains the reason.".to_owned()
        }
    }
}

/// What comes before the claim's turn, and the earliest that this can be over.
fn schedule(
    run: &RevisionRollout,
    promotion: &ClaimPromotion,
    now: Timestamp,
) -> (String, Option<Timestamp>) {
    let rules = effective_rules(run);
    let cohorts = rules.cohorts.unwrap_or_default();
    let place = cohorts
        .iter()
        .position(|cohort| cohort.name == promotion.spec.cohort)
        .unwrap_or_default();
    let mut text = format!("It is in cohort {} of {}", place + 1, cohorts.len().max(1));
    if promotion.spec.needs_approval
        || cohorts
            .iter()
            .take(place + 1)
            .any(|cohort| cohort.approval == Approval::Required)
    {
        text += ", and moves after an approval";
    }
    let started = run
        .status
        .as_ref()
        .and_then(|status| status.started_at)
        .unwrap_or(now);
    let soaked = cohorts
        .iter()
        .take(place)
        .filter(|cohort| !cohort.optional)
        .fold(started, |at, cohort| Duration::after(cohort.soak, at));
    let mut calendar = Calendar::default();
    let is_readable = rules
        .windows
        .iter()
        .flatten()
        .filter(|_| run.spec.override_windows.is_none())
        .all(|window| calendar.add(window).is_ok());
    (
        text + ".",
        calendar
            .next_opening(None, soaked.max(now))
            .filter(|_| is_readable),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{NoticeState::*, *};

    /// The states that are written, for a claim that passes through `states` in one run.
    fn written(states: &[(NoticeState, bool)]) -> Vec<NoticeState> {
        let (mut told, mut written): (Option<(Gist, u8)>, _) = (None, Vec::new());
        for &(state, has_stopped) in states {
            let gist = Gist {
                state,
                ..Gist::default()
            };
            if let Some(writes) = due(
                told.as_ref().map(|(gist, writes)| (gist, *writes)),
                &gist,
                has_stopped,
            ) {
                told = Some((gist, writes));
                written.push(state);
            }
        }
        written
    }

    #[test]
    fn three_writes_always_leave_room_for_the_outcome() {
        let running = |states: &[NoticeState]| {
            written(&Vec::from_iter(states.iter().map(|state| (*state, false))))
        };
        assert_eq!(
            running(&[Planned, Planned, Moving, Moving, Verified, Verified]),
            [Planned, Moving, Verified]
        );
        assert_eq!(
            running(&[Planned, Held, Planned, Held, Planned, Moving, Failed]),
            [Planned, Held, Failed]
        );
        assert_eq!(
            written(&[(Held, false), (Planned, false), (Held, false), (Held, true)]),
            [Held, Planned, Held]
        );
    }

    #[test]
    fn a_follow_up_writes_only_what_is_new() {
        let gist = |run: &str, state| Gist {
            run: run.into(),
            state,
            ..Gist::default()
        };
        assert_eq!(
            due(Some((&gist("a", Verified), 3)), &gist("b", Verified), false),
            None
        );
        assert_eq!(
            due(Some((&gist("a", Held), 3)), &gist("b", Planned), false),
            Some(1)
        );
    }

    #[test]
    fn no_other_claim_is_named() {
        let run = RevisionRollout::new("r", Default::default());
        let change = json!({"resource": "db", "kind": "Instance", "action": "Delete", "reversible": false, "note": "in use by other/secret"});
        let other =
            json!({"apiVersion": "v1", "kind": "Database", "namespace": "other", "name": "secret"});
        for (phase, reason, held_by) in [
            ("Failed", "Refused", None),
            ("Held", "PlanBlocked", None),
            ("Held", "OwnerHold", Some(other)),
        ] {
            let plan = json!({"digest": "", "count": 1, "changes": [change], "rollback": {"verdict": "Unsafe", "because": ["other/secret"]}});
            let status = json!({"phase": phase, "reason": reason, "message": "as does other/secret", "heldBy": held_by, "plan": plan});
            let promotion = ClaimPromotion {
                status: serde_json::from_value(status).unwrap(),
                ..ClaimPromotion::new("p", Default::default())
            };
            let notice = compose(
                &run,
                &promotion,
                &Revisions::new(),
                1,
                Timestamp::UNIX_EPOCH,
            );
            assert!(
                notice.reason == reason
                    && notice.changes.len() == 1
                    && !json!(notice).to_string().contains("secret"),
                "{notice:?}"
            );
        }
    }
}
