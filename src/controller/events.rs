//! Kubernetes Events on runs and claims. One that cannot be written is logged and holds nothing up.

use serde_json::json;

use super::context::Context;
use crate::{
    api::{
        approval::RunKind,
        promotion::{ClaimPromotion, PromotionPhase},
        reference::ObjectRef,
        rollout::RevisionRollout,
        rollout_status::{Phase, WaitReason},
        text::{clip, counted},
    },
    decide::{plan::holds::remedy, run::rollout::Rollout},
    model::{object::Object, reason::Reason},
};

/// The API server's limit.
const NOTE_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub is_warning: bool,
    pub reason: &'static str,
    pub note: String,
}

impl Event {
    pub fn normal(reason: &'static str, note: String) -> Self {
        Self {
            is_warning: false,
            reason,
            note,
        }
    }

    pub fn warning(reason: &'static str, note: String) -> Self {
        Self {
            is_warning: true,
            reason,
            note,
        }
    }

    pub async fn publish(self, context: &Context, regarding: &ObjectRef) {
        let event = json!({
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"generateName": "revroll-", "namespace": regarding.namespace.as_deref().unwrap_or("default")},
            "eventTime": format!("{:.6}", context.now()),
            "type": if self.is_warning { "Warning" } else { "Normal" },
            "reason": self.reason,
            "action": "Roll",
            "note": clip(&self.note, NOTE_BYTES),
            "regarding": regarding,
            "reportingController": "revroll.dev/controller",
            "reportingInstance": "revroll",
        });
        if let Err(error) = context.writer.create(&Object(event)).await {
            tracing::warn!(%error, %regarding, reason = self.reason, "cannot record an event");
        }
    }
}

pub fn of_run(before: &RevisionRollout, after: &RevisionRollout) -> Vec<Event> {
    of_rollout(before, after)
}

pub(super) fn of_rollout<R: Rollout>(before: &R, after: &R) -> Vec<Event> {
    let (old, new) = (before.overview(), after.overview());
    let total = new.counts.total as usize;
    let (planned, opened) = match R::KIND {
        RunKind::RevisionRollout => (
            format!("planned {}", counted(total, "claim")),
            "CohortOpened",
        ),
        RunKind::FleetRollout => (format!("found {}", counted(total, "cluster")), "WaveOpened"),
    };
    let ready = new
        .conditions
        .iter()
        .find(|condition| condition.type_ == "Ready");
    let summary = ready.map(|ready| ready.message.clone()).unwrap_or_default();
    let mut events: Vec<Event> = Vec::new();
    if old.batches.is_empty() && !new.batches.is_empty() {
        events.push(Event::normal("Planned", planned));
        let reason = after.steering().override_windows;
        events.extend(reason.map(|reason| {
            Event::warning(
                "WindowsOverridden",
                format!("ignores all windows: {reason}"),
            )
        }));
    }
    for (index, batch) in new.batches.iter().enumerate() {
        if batch.opened_at.is_some()
            && old
                .batches
                .get(index)
                .is_none_or(|was| was.opened_at.is_none())
        {
            let approval = batch
                .approved_by
                .as_ref()
                .map(|who| format!(", approved by {who}"))
                .unwrap_or_default();
            events.push(Event::normal(
                opened,
                format!("opened the {} {}{approval}", R::BATCH, batch.name),
            ));
        }
    }
    let waits = [&old, &new].map(|status| status.waiting.map(|waiting| waiting.reason));
    let needs_person = matches!(
        waits[1],
        Some(
            WaitReason::Approval
                | WaitReason::Resume
                | WaitReason::Lock
                | WaitReason::Owner
                | WaitReason::Candidate
        )
    );
    if ready.is_some_and(|ready| {
        Reason::InvalidSpec.is(&ready.reason)
            && !old.conditions.iter().any(|was| was.message == summary)
    }) {
        events.push(Event::warning(Reason::InvalidSpec.into(), summary));
    } else if new.is_overdue() && !old.is_overdue() {
        events.push(Event::warning("NeedsAttention", summary));
    } else if needs_person && waits[0] != waits[1] {
        events.push(Event::normal("Waiting", summary));
    } else if old.phase != new.phase {
        events.extend(match new.phase {
            Phase::Halted => Some(Event::warning("Halted", summary)),
            Phase::Aborted => Some(Event::warning("Aborted", summary)),
            Phase::Completed => Some(Event::normal("Completed", summary)),
            Phase::Pending | Phase::Progressing => None,
        });
    }
    events
}

/// What a claim's owner is told when its promotion reaches this phase.
pub fn of_promotion(promotion: &ClaimPromotion) -> Option<Event> {
    let (spec, status) = (&promotion.spec, promotion.status.as_ref()?);
    let (run, target, reason, message) = (
        &spec.rollout.name,
        &spec.target,
        &status.reason,
        &status.message,
    );
    Some(match status.phase {
        PromotionPhase::Planned | PromotionPhase::Verifying => return None,
        PromotionPhase::Moving => Event::normal(
            "RevisionMoving",
            format!(
                "the run {run} is moving it from {} to {target}",
                status.from
            ),
        ),
        PromotionPhase::Verified => {
            status.started_at?;
            Event::normal(
                "RevisionVerified",
                format!("the run {run} verified it on {target}"),
            )
        }
        PromotionPhase::Failed => Event::warning(
            "RevisionFailed",
            format!("it failed on {target} in the run {run} ({reason}): {message}"),
        ),
        PromotionPhase::Held => {
            let command = remedy(
                status.hold_reason()?,
                status.held_by.as_ref().unwrap_or(&spec.claim),
                &target.name,
                run,
            );
            let advice = command
                .map(|command| format!(". To go ahead: {command}"))
                .unwrap_or_default();
            let why = format!("the run {run} to {target} leaves it ({reason}): {message}");
            Event::warning(
                "RevisionHeld",
                clip(&why, NOTE_BYTES.saturating_sub(advice.len())) + &advice,
            )
        }
    })
}
