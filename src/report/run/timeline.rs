//! The turning points of a run, in order.

use jiff::Timestamp;
use serde::Serialize;

use super::claims::ClaimRow;
use crate::api::{
    promotion::PromotionPhase,
    rollout::RevisionRollout,
    rollout_status::{Phase, RolloutStatus},
    text::counted,
};

const FAILURES: usize = 5;

#[derive(Debug, Serialize)]
pub struct Moment {
    pub at: Timestamp,
    pub text: String,
}

pub fn of(
    run: &RevisionRollout,
    status: &RolloutStatus,
    claims: &[ClaimRow],
    is_whole: bool,
) -> Vec<Moment> {
    let mut moments: Vec<Moment> = Vec::new();
    let mut add =
        |at: Option<Timestamp>, text: String| moments.extend(at.map(|at| Moment { at, text }));
    add(status.started_at, beginning(run));
    for cohort in &status.cohorts {
        let approved = cohort
            .approved_by
            .as_ref()
            .map(|name| format!(", approved by {name}"))
            .unwrap_or_default();
        add(
            cohort.opened_at,
            format!("Cohort {} opened{approved}", cohort.name),
        );
        if cohort.phase == Phase::Completed && is_whole {
            let finishes = claims
                .iter()
                .filter(|claim| claim.cohort == cohort.name)
                .map(|claim| claim.finished_at);
            let verified = counted(cohort.counts.verified as usize, "claim");
            add(
                finishes.max().flatten().max(cohort.opened_at),
                format!("Cohort {} done, {verified} verified", cohort.name),
            );
        }
    }
    let mut failed: Vec<&ClaimRow> = claims
        .iter()
        .filter(|claim| claim.phase == PromotionPhase::Failed)
        .collect();
    failed.sort_by_key(|claim| claim.finished_at);
    for claim in failed.iter().take(FAILURES) {
        add(
            claim.finished_at,
            format!("{} failed: {}", claim.label(), claim.reason),
        );
    }
    add(status.finished_at, ending(status));
    moments.sort_by_key(|moment| moment.at);
    moments
}

fn beginning(run: &RevisionRollout) -> String {
    let mut text = "Started".to_owned();
    text.extend(
        run.spec
            .supersedes
            .as_ref()
            .map(|halted| format!(", superseding {halted}")),
    );
    text.extend(
        run.spec
            .override_windows
            .as_ref()
            .map(|why| format!(", ignoring windows: {why}")),
    );
    text
}

fn ending(status: &RolloutStatus) -> String {
    let mut text = status.halt.as_ref().map_or_else(
        || status.phase.to_string(),
        |halt| format!("Halted: {}", halt.reason),
    );
    text.extend(
        status
            .superseded_by
            .as_ref()
            .map(|successor| format!("; superseded by {successor}")),
    );
    text
}
