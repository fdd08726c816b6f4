//! Gathers what decides whether one claim may move, and what that would change.

use jiff::Timestamp;
use serde_json::json;

use super::inspector::{Aids, Inspector, Move};
use crate::{
    api::{blame::LastRun, plan::Change, rollout::RevisionRollout},
    cluster::access::ApiError,
    crossplane::{claim_reader, revision::Revision, subject::Subject},
    decide::{
        plan::{
            allow_list::DEFAULT_GATE, claim_plan::Assessment, eligibility::Eligibility,
            refactoring, team_rules::apply_rules,
        },
        spec::rules::RunRules,
    },
    expr::Variables,
    model::{
        claim::Claim,
        claim_index::Kin,
        health::Health,
        inspection::{Objection, Preview},
    },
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
    /// Its health was judged as its move began.
    pub is_health_judged: bool,
    pub last_run: Option<LastRun>,
    pub now: Timestamp,
}

pub async fn assess(inspector: &dyn Inspector, case: &Case<'_>) -> Result<Assessment, ApiError> {
    assess_with(inspector, case, Aids::default()).await
}

pub(crate) async fn assess_with(
    inspector: &dyn Inspector,
    case: &Case<'_>,
    aids: Aids<'_>,
) -> Result<Assessment, ApiError> {
    let Move {
        catalog,
        subject,
        target,
        ..
    } = case.change;
    let enforced = catalog.enforced_for(&subject.claim.kind());
    let eligibility = Eligibility {
        declared: &claim_reader::declarations(subject),
        new_composition: refactoring::new_ref(case.run, target.composition(), enforced),
        run: case.run,
        rules: case.course,
        claim: case.claim,
        kin: case.kin,
        target: target.name(),
        target_labels: &target.object.labels(),
        current_composition: case.current.map(Revision::composition),
        is_repair: case.repair,
        is_health_judged: case.is_health_judged,
        last_run: case.last_run,
        now: case.now,
    };
    let mut preview = if eligibility.has_resources() {
        inspector.preview_with(case.change, aids).await?
    } else {
        Preview::default()
    };
    if let Some(trouble) = refactoring::enforcement(case.run, enforced) {
        preview.objection = Some(Objection {
            gate: DEFAULT_GATE.to_owned(),
            trouble,
        });
    }
    let health = if eligibility.rests_on_health() && !preview.is_healthy {
        inspector.health(catalog, subject).await?
    } else {
        Health::Healthy
    };
    let variables = variables(case.run, subject, target, &preview.changes);
    apply_rules(
        &case.course.rules,
        &variables,
        case.change.undoes,
        &mut preview,
    );
    let hold = eligibility.hold(&preview, &variables, &health);
    Ok(Assessment {
        is_fix: eligibility.is_fix(&preview, &health),
        preview,
        hold,
        variables,
    })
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
