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

use self::{
    changes::{ChangeGroup, Grouping},
    claims::ClaimRow,
    timeline::Moment,
};
use crate::{
    api::{
        gate::{Gate, Outcome},
        names,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    superseded_by: Option<String>,
    playbook: Option<&'static str>,
    cohorts: Vec<CohortStatus>,
    measures: Vec<MeasureTotal>,
    gates: Vec<GateTally>,
    timeline: Vec<Moment>,
    change_groups: Vec<ChangeGroup>,
    /// Over the claims that the run moved. `None` if some of their records are gone.
    rollback: Option<RollbackTally>,
    /// How many claims' records have been pruned. Tallies that would need them are left out.
    missing: usize,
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

/// What a report keeps of a run's promotions, which need not all be at hand at once.
pub(crate) struct ReportRows<'a> {
    run: &'a RevisionRollout,
    revisions: &'a Revisions,
    claims: Vec<ClaimRow>,
    grouping: Grouping,
}

impl RunReport {
    pub fn new(
        run: &RevisionRollout,
        promotions: &[ClaimPromotion],
        revisions: &Revisions,
        now: Timestamp,
    ) -> Self {
        let mut rows = ReportRows::new(run, revisions);
        rows.add(promotions);
        rows.into_report(now)
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.missing == 0
    }
}

impl<'a> ReportRows<'a> {
    pub fn new(run: &'a RevisionRollout, revisions: &'a Revisions) -> Self {
        Self {
            run,
            revisions,
            claims: Vec::new(),
            grouping: Grouping::default(),
        }
    }

    pub fn add(&mut self, promotions: &[ClaimPromotion]) {
        for promotion in promotions {
            self.grouping.join(self.claims.len(), promotion);
            self.claims
                .push(ClaimRow::new(self.run, promotion, self.revisions));
        }
    }

    pub fn into_report(self, now: Timestamp) -> RunReport {
        let (run, mut claims) = (self.run, self.claims);
        let status = run.status.clone().unwrap_or_default();
        let (change_groups, group_of) = self.grouping.sorted();
        for (member, claim) in claims.iter_mut().enumerate() {
            claim.change_group = group_of.get(&member).copied();
        }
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
        let missing = if status.phase.is_stopped() {
            (status.counts.total as usize).saturating_sub(claims.len())
        } else {
            0
        };
        let (is_whole, gates) = (missing == 0, effective_rules(run).gates.unwrap_or_default());
        RunReport {
            missing,
            name: run.name().to_owned(),
            composition: run.spec.composition.clone(),
            phase: status.phase,
            summary: summary(run, &status, is_whole.then_some(&claims)) + &gap(run, missing),
            generated_at: now,
            started_at: status.started_at,
            finished_at: status.finished_at,
            counts: status.counts,
            escaped: status.escaped,
            playbook: status
                .halt
                .as_ref()
                .map(|halt| playbook::for_halt(&halt.reason)),
            gates: if is_whole {
                tally_gates(&gates, &claims)
            } else {
                Vec::new()
            },
            timeline: timeline::of(run, &status, &claims, is_whole),
            target: status.target,
            waiting_for: status.waiting_for,
            halt: status.halt,
            superseded_by: status.superseded_by,
            cohorts: status.cohorts,
            measures: status.measures,
            change_groups,
            rollback: is_whole.then_some(rollback),
            claims,
        }
    }
}

fn gap(run: &RevisionRollout, missing: usize) -> String {
    if missing == 0 {
        return String::new();
    }
    let archive = run
        .metadata
        .annotations
        .as_ref()
        .and_then(|all| all.get(names::ARCHIVED_IN));
    let advice = archive.map_or_else(
        || "The controller's --archive keeps such records.".to_owned(),
        |url| format!("Give --archive {url} for the whole report."),
    );
    format!(
        " The records of {} have been pruned, so gates and rollbacks are not tallied, and only the other claims and their changes are listed. {advice}",
        counted(missing, "claim")
    )
}

fn summary(
    run: &RevisionRollout,
    status: &RolloutStatus,
    claims: Option<&Vec<ClaimRow>>,
) -> String {
    let destination = match (&run.spec.target.before, &status.target) {
        (Some(undone), _) => format!("the revisions that they had before {undone}"),
        (None, Some(target)) => format!("revision {}", target.revision),
        (None, None)
            if run.metadata.creation_timestamp.is_none()
                && claims.is_some_and(|claims| !claims.is_empty()) =>
        {
            return "The run was deleted before it was archived. These are the records of its claims that were left.".to_owned();
        }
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
    if let Some(claims) = claims.filter(|_| matches!(status.phase, Phase::Halted | Phase::Aborted))
    {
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
