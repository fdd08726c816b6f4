//! One row for each claim.

use jiff::Timestamp;
use serde::Serialize;

use super::RunReport;
use crate::{
    api::{
        gate::GateRecord,
        plan::{Evidence, NotRestored, RollbackVerdict},
        promotion::{ClaimPromotion, PromotionPhase},
        rollout::RevisionRollout,
        schema::is_default,
        team_rules::{ClaimMeasure, RuleMatch},
    },
    decide::run::rollback::changed_revision,
    model::findings::Revisions,
    report::{holdouts::Holdout, table::Table},
};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimRow {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    pub cohort: String,
    /// Held, for a claim that a stopped run will never start.
    pub phase: PromotionPhase,
    #[serde(skip_serializing_if = "is_default")]
    pub reason: String,
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    #[serde(skip_serializing_if = "is_default")]
    pub next_step: String,
    /// Revision numbers.
    pub from: Option<u32>,
    pub to: u32,
    pub moved: bool,
    pub started_at: Option<Timestamp>,
    pub converged_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    /// An index into the report's `changeGroups`.
    pub change_group: Option<usize>,
    /// For each change of that group, how far the provider confirmed it.
    pub evidence: Vec<Option<Evidence>>,
    pub gates: Vec<GateRecord>,
    pub rollback: Option<RollbackVerdict>,
    #[serde(skip_serializing_if = "is_default")]
    pub not_restored: Vec<NotRestored>,
    #[serde(skip_serializing_if = "is_default")]
    pub rules: Vec<RuleMatch>,
    #[serde(skip_serializing_if = "is_default")]
    pub measures: Vec<ClaimMeasure>,
}

impl ClaimRow {
    pub fn new(run: &RevisionRollout, promotion: &ClaimPromotion, revisions: &Revisions) -> Self {
        let (spec, status) = (
            &promotion.spec,
            promotion.status.clone().unwrap_or_default(),
        );
        let recorded = status
            .previous
            .filter(|previous| previous.name == status.from)
            .map(|from| from.revision);
        let rollback = status.plan.as_ref().map(|plan| plan.rollback.verdict);
        let plan = status.plan.unwrap_or_default();
        let row = Self {
            kind: spec.claim.kind.clone(),
            namespace: spec.claim.namespace.clone(),
            name: spec.claim.name.clone(),
            cohort: spec.cohort.clone(),
            phase: status.phase,
            reason: status.reason,
            message: status
                .waiting_for
                .map_or(status.message, |waiting| waiting.message),
            next_step: String::new(),
            from: recorded.or(revisions.get(&status.from).map(|revision| revision.number)),
            to: spec.target.revision,
            moved: changed_revision(promotion),
            started_at: status.started_at,
            converged_at: status.converged_at,
            finished_at: status.finished_at,
            change_group: None,
            evidence: plan.changes.iter().map(|change| change.evidence).collect(),
            // The baseline holds a hash of the credentials, and a report is passed around.
            gates: status
                .gates
                .into_iter()
                .map(|record| GateRecord {
                    baseline: None,
                    ..record
                })
                .collect(),
            rollback,
            not_restored: plan.not_restored,
            rules: plan.rules,
            measures: plan.measures,
        };
        match Holdout::of(run, promotion, revisions) {
            Some(Holdout {
                reason,
                message,
                next_step,
                ..
            }) => Self {
                phase: PromotionPhase::Held,
                reason: reason.to_string(),
                message,
                next_step,
                ..row
            },
            None => row,
        }
    }

    pub fn label(&self) -> String {
        self.namespace.as_ref().map_or_else(
            || self.name.clone(),
            |namespace| format!("{namespace}/{}", self.name),
        )
    }

    /// Such as `login: Passed; restore: Failed`.
    pub fn verdicts(&self) -> String {
        let verdicts = self
            .gates
            .iter()
            .filter_map(|gate| Some(format!("{}: {}", gate.name, gate.outcome?)));
        verdicts.collect::<Vec<String>>().join("; ")
    }
}

pub fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

impl RunReport {
    pub fn table(&self) -> Table {
        let mut table = Table::new(&[
            "KIND",
            "NAMESPACE",
            "NAME",
            "COHORT",
            "PHASE",
            "FROM",
            "TO",
            "STARTED",
        ])
        .wide(&[
            "FINISHED",
            "GATES",
            "ROLLBACK",
            "REASON",
            "MESSAGE",
            "NEXT-STEP",
        ]);
        for claim in &self.claims {
            table.row([
                &claim.kind,
                &or_empty(claim.namespace.as_ref()),
                &claim.name,
                &claim.cohort,
                &claim.phase.to_string(),
                &or_empty(claim.from),
                &claim.to.to_string(),
                &or_empty(claim.started_at),
                &or_empty(claim.finished_at),
                &claim.verdicts(),
                &or_empty(claim.rollback),
                &claim.reason,
                &claim.message,
                &claim.next_step,
            ]);
        }
        table
    }
}
