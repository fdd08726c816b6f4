//! The table of every claim of a run.

use crate::{api::promotion::ClaimPromotion, report::table::Table};

pub fn claims_table(promotions: &[ClaimPromotion]) -> Table {
    let headers = [
        "NAMESPACE",
        "NAME",
        "COHORT",
        "PHASE",
        "CHANGES",
        "ROLLBACK",
        "GATE",
        "REASON",
        "MESSAGE",
    ];
    let mut table = Table::new(&headers);
    for promotion in promotions {
        let (spec, status) = (
            promotion.spec.clone(),
            promotion.status.clone().unwrap_or_default(),
        );
        let plan = status
            .plan
            .map(|plan| (plan.count.to_string(), plan.rollback.verdict.to_string()));
        let (changes, rollback) = plan.unwrap_or_default();
        let (namespace, phase) = (
            spec.claim.namespace.unwrap_or_default(),
            status.phase.to_string(),
        );
        let (gate, reason, message) = (status.gate, status.reason, status.message);
        table.row([
            namespace,
            spec.claim.name,
            spec.cohort,
            phase,
            changes,
            rollback,
            gate,
            reason,
            message,
        ]);
    }
    table
}
