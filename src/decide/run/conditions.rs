//! The conditions of a run or a fleet, as kstatus reads them.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::rollout::Overview;
use crate::{
    api::{
        rollout_status::{MESSAGE_BYTES, Phase},
        text::clip,
    },
    model::{conditions::Conditions, reason::Reason},
};

/// `progress` says how far it is, and `invalid` why it cannot start.
pub(crate) fn conditions(
    status: &Overview,
    progress: &str,
    has_holdouts: bool,
    generation: i64,
    invalid: Option<&str>,
    now: Timestamp,
) -> Vec<Condition> {
    let phase = status.phase.to_string();
    let (reason, message) = match (
        invalid,
        status.phase,
        &status.halt,
        status.waiting,
        status.superseded_by,
    ) {
        (Some(problem), ..) => (Reason::InvalidSpec.to_string(), problem.to_owned()),
        (_, Phase::Aborted, _, _, Some(successor)) => {
            ("Superseded".to_owned(), format!("{successor} took over"))
        }
        (_, Phase::Halted, Some(halt), ..) if halt.claim.is_empty() => {
            (halt.reason.clone(), halt.message.clone())
        }
        (_, Phase::Halted, Some(halt), ..) => (
            halt.reason.clone(),
            format!("{}: {}", halt.claim, halt.message),
        ),
        (.., Some(waiting), _) => (
            format!("WaitingFor{}", waiting.reason),
            waiting.message.clone(),
        ),
        _ => (phase.clone(), progress.to_owned()),
    };
    let message = clip(&message, MESSAGE_BYTES);
    let is_complete = status.phase == Phase::Completed;
    let is_stalled = invalid.is_some()
        || status.is_overdue()
        || matches!(status.phase, Phase::Halted | Phase::Aborted);
    let conditions = Conditions {
        before: status.conditions,
        generation: Some(generation),
        now,
    };
    let abnormal = |kind: &str, is_true: bool| {
        conditions.one(kind, is_true, &reason, if is_true { &message } else { "" })
    };
    let left_behind = is_complete && has_holdouts;
    vec![
        conditions.one("Ready", is_complete, &reason, &message),
        abnormal("Reconciling", !is_complete && !is_stalled),
        abnormal("Stalled", is_stalled),
        conditions.one(
            "Converged",
            is_complete && !left_behind,
            if left_behind { "Holdouts" } else { &phase },
            progress,
        ),
    ]
}
