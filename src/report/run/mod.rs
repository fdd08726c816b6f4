//! Everything that is known about one run, for a change board: as data, as a page, as Markdown and as CSV.

mod changes;
mod claims;
mod document;
pub mod page;
#[cfg(test)]
mod tests;
mod timeline;

use jiff::Timestamp;
use serde::Serialize;

use self::{changes::ChangeGroup, claims::ClaimRow, timeline::Moment};
use crate::{
    api::{
        gate::{Gate, Outcome},
        plan::RollbackVerdict,
        promotion::ClaimPromotion,
        rollout::RevisionRollout,
        rollout_status::{
            CohortStatus, Counts, Halt, Phase, ResolvedTarget, RolloutStatus, Waiting,
        },
        team_rules::MeasureTotal,
        text::counted,
    },
    decide::{run::playbook, spec::rules::effective_rules},
    model::findings::Revisions,
};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunReport {
    name: String,
    composition: String,
    phase: Phase,
    /// The outcome in a sentence or two.
    summary: String,
    generated_at: Timestamp,
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
    target: Option<ResolvedTarget>,
    counts: Counts,
    escaped: u32,
    waiting_for: Option<Waiting>,
    halt: Option<Halt>,
    playbook: Option<&'static str>,
    cohorts: Vec<CohortStatus>,
    measures: Vec<MeasureTotal>,
    gates: Vec<GateTally>,
    timeline: Vec<Moment>,
    change_groups: Vec<ChangeGroup>,
    /// Over the claims that the run moved.
    rollback: RollbackTally,
    claims: Vec<ClaimRow>,
}

#[derive(Debug, Default, Serialize)]
struct GateTally {
    name: String,
    r#type: &'static str,
    advisory: bool,
    passed: usize,
    failed: usize,
    inconclusive: usize,
}

#[derive(Debug, Serialize)]
struct RollbackTally {
    safe: usize,
    unknown: usize,
    r#unsafe: usize,
}

impl RunReport {
    pub fn new(
        run: &RevisionRollout,
        promotions: &[ClaimPromotion],
        revisions: &Revisions,
        now: Timestamp,
    ) -> Self {
        let status = run.status.clone().unwrap_or_default();
        let (change_groups, group_of) = changes::group(promotions);
        let rows = promotions
            .iter()
            .zip(group_of)
            .map(|(one, group)| ClaimRow::new(run, one, revisions, group));
        let claims: Vec<ClaimRow> = rows.collect();
        let moved = |verdict| {
            claims
                .iter()
                .filter(|claim| claim.moved && claim.rollback == Some(verdict))
                .count()
        };
        let rollback = RollbackTally {
            safe: moved(RollbackVerdict::Safe),
            unknown: moved(RollbackVerdict::Unknown),
            r#unsafe: moved(RollbackVerdict::Unsafe),
        };
        Self {
            name: run.name().to_owned(),
            composition: run.spec.composition.clone(),
            phase: status.phase,
            summary: summary(run, &status, &claims),
            generated_at: now,
            started_at: status.started_at,
            finished_at: status.finished_at,
            counts: status.counts,
            escaped: status.escaped,
            playbook: status
                .halt
                .as_ref()
                .map(|halt| playbook::for_halt(&halt.reason)),
            gates: tally_gates(&effective_rules(run).gates.unwrap_or_default(), &claims),
            timeline: timeline::of(run, &status, &claims),
            target: status.target,
            waiting_for: status.waiting_for,
            halt: status.halt,
            cohorts: status.cohorts,
            measures: status.measures,
            change_groups,
            rollback,
            claims,
        }
    }
}

fn summary(run: &RevisionRollout, status: &RolloutStatus, claims: &[ClaimRow]) -> String {
    let destination = match (&run.spec.target.before, &status.target) {
        (Some(undone), _) => format!("the revisions that they had before {undone}"),
        (None, Some(target)) => format!("revision {}", target.revision),
        (None, None) => {
            return "The run has not resolved its target, so no claim has moved.".to_owned();
        }
    };
    let Counts {
        total,
        verified,
        in_flight,
        pending,
        held,
        failed,
    } = status.counts;
    let rest = [
        (failed, "failed"),
        (in_flight, "on the way"),
        (pending, "waiting"),
        (held, "held back"),
    ];
    let rest = rest
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, state)| format!(", {count} {state}"));
    let (rest, total) = (rest.collect::<String>(), counted(total as usize, "claim"));
    let mut summary = format!(
        "{verified} of {total} of {} verified on {destination}{rest}.",
        run.spec.composition
    );
    if matches!(status.phase, Phase::Halted | Phase::Aborted) {
        let moved = claims.iter().filter(|claim| claim.moved).count();
        summary += &format!(" The run stopped after moving {}.", counted(moved, "claim"));
    }
    if status.escaped > 0 {
        summary += &format!(
            " {} reached the target without its gates.",
            counted(status.escaped as usize, "claim")
        );
    }
    summary
}

/// The run's gates in order, after the default `providerDiff` if that left any record.
fn tally_gates(gates: &[Gate], claims: &[ClaimRow]) -> Vec<GateTally> {
    let listed = |gate: &Gate| GateTally {
        name: gate.name.clone(),
        r#type: gate.type_name(),
        advisory: gate.advisory,
        ..GateTally::default()
    };
    let mut tallies: Vec<GateTally> = gates.iter().map(listed).collect();
    for record in claims.iter().flat_map(|claim| &claim.gates) {
        if !tallies.iter().any(|tally| tally.name == record.name) {
            tallies.insert(
                0,
                GateTally {
                    name: record.name.clone(),
                    r#type: "providerDiff",
                    ..GateTally::default()
                },
            );
        }
        let Some(tally) = tallies.iter_mut().find(|tally| tally.name == record.name) else {
            continue;
        };
        match record.outcome {
            Some(Outcome::Passed) => tally.passed += 1,
            Some(Outcome::Failed) => tally.failed += 1,
            Some(Outcome::Inconclusive) => tally.inconclusive += 1,
            None => {}
        }
    }
    tallies
}
