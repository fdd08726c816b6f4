//! Whether one claim may move, and what that would change. Planning asks it, and the move asks it again.

use jiff::Timestamp;
use serde_json::json;

use super::inspector::{Inspector, Move};
use crate::{
    api::{plan::Change, promotion::HoldReason, rollout::RevisionRollout},
    cluster::access::ApiError,
    crossplane::{revision::Revision, subject::Subject},
    decide::{
        plan::holds::{self, Disagreements, Hold},
        spec::rules::{RunRules, skips_windows},
    },
    expr::Variables,
    model::{claim::Claim, claim_index::Kin, health::Health, inspection::Preview},
};

/// One claim, ready to be assessed.
pub struct Case<'a> {
    pub run: &'a RevisionRollout,
    pub course: &'a RunRules,
    pub change: Move<'a>,
    pub claim: &'a Claim,
    pub kin: &'a Kin,
    /// The revision that the claim is on, if it exists.
    pub current: Option<&'a Revision>,
    /// Its last move failed, so it may well be unhealthy.
    pub repair: bool,
    pub now: Timestamp,
}

pub struct Assessment {
    pub preview: Preview,
    pub hold: Option<Hold>,
    pub variables: Variables,
}

pub async fn assess(inspector: &dyn Inspector, case: &Case<'_>) -> Result<Assessment, ApiError> {
    let Case {
        run, claim, change, ..
    } = *case;
    let has_resources = claim.current().is_some() && !claim.is_deleting();
    let preview = if has_resources {
        inspector.preview(change).await?
    } else {
        Preview::default()
    };
    let variables = variables(run, change.subject, change.target, &preview.changes);
    let mut hold = holds::standing(claim, change.target.name(), case.now);
    if hold.is_none() && !claim.is_on(change.target.name()) {
        hold = match conflict(case, &preview, &variables) {
            None => unfit(inspector, case, &preview).await?,
            conflict => conflict,
        };
    }
    Ok(Assessment {
        preview,
        hold,
        variables,
    })
}

/// A rollback returns to what the owner had, so it overrides nothing.
fn conflict(case: &Case<'_>, preview: &Preview, variables: &Variables) -> Option<Hold> {
    let found = Disagreements {
        rules: &case.course.conflicts,
        variables,
        rendered: &preview.conflicts,
        foreign: case
            .current
            .map(Revision::composition)
            .filter(|owner| *owner != case.run.spec.composition),
        target_labels: &case.change.target.object.labels(),
    };
    holds::conflict(case.claim, case.change.target.name(), &found)
        .filter(|_| !case.run.is_rollback())
}

/// What makes this a bad time to move the claim, whatever the revision.
async fn unfit(
    inspector: &dyn Inspector,
    case: &Case<'_>,
    preview: &Preview,
) -> Result<Option<Hold>, ApiError> {
    // Claims are often rolled back because they are unhealthy.
    if !case.repair && !case.run.is_rollback() {
        let Move {
            catalog, subject, ..
        } = case.change;
        let health = if preview.is_healthy {
            Health::Healthy
        } else {
            inspector.health(catalog, subject).await?
        };
        let gone = || {
            case.current
                .is_none()
                .then(|| "the revision that it refers to does not exist".to_owned())
        };
        if let Some(message) = gone().or(health.trouble().map(|trouble| trouble.message.clone())) {
            return Ok(Some(Hold::new(HoldReason::UnhealthyBefore, message)));
        }
    }
    let parent = case
        .kin
        .trouble
        .as_ref()
        .map(|trouble| Hold::new(HoldReason::ParentUnavailable, trouble));
    let window = || holds::outside_window(case.claim, &case.course.calendar, case.now);
    Ok(parent.or_else(|| window().filter(|_| !skips_windows(case.run))))
}

/// What expressions about a claim can use.
pub fn variables(
    run: &RevisionRollout,
    subject: &Subject,
    target: &Revision,
    changes: &[Change],
) -> Variables {
    let metadata =
        json!({"name": run.name(), "labels": run.metadata.labels.clone().unwrap_or_default()});
    let rollout =
        json!({"name": run.name(), "composition": run.spec.composition, "metadata": metadata});
    let mut revision = json!(target.reference);
    revision["labels"] = json!(target.object.labels());
    Variables::default()
        .with("claim", &subject.claim.0)
        .with(
            "composite",
            subject
                .composite
                .as_ref()
                .map_or(&serde_json::Value::Null, |composite| &composite.0),
        )
        .with("rollout", &rollout)
        .with("target", &revision)
        .with("changes", &json!(changes))
}
