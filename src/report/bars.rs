//! Progress bars for the cohorts of a run and the waves of a fleet.

use super::terminal::{bad, caution, faint, good, line};
use crate::api::{
    rollout_status::{CohortStatus, Counts, Phase},
    text::counted,
};

const BAR_WIDTH: usize = 24;

const SHOWN_COHORTS: usize = 8;

/// A line for each batch around the open one.
pub(super) fn rows(batches: &[CohortStatus]) -> Vec<String> {
    let open = batches
        .iter()
        .position(|cohort| cohort.phase != Phase::Completed)
        .unwrap_or(usize::MAX);
    let skipped = open
        .saturating_sub(1)
        .min(batches.len().saturating_sub(SHOWN_COHORTS));
    let shown: Vec<&CohortStatus> = batches.iter().skip(skipped).take(SHOWN_COHORTS).collect();
    let name_width = shown
        .iter()
        .map(|cohort| cohort.name.len())
        .max()
        .unwrap_or(0);
    let fraction = |counts: &Counts| format!("{}/{}", counts.verified, counts.total);
    let count_width = shown
        .iter()
        .map(|cohort| fraction(&cohort.counts).len())
        .max()
        .unwrap_or(0);
    let row = |cohort: &&CohortStatus| {
        let (name, counts) = (line(&cohort.name), &cohort.counts);
        let approver = cohort
            .approved_by
            .as_ref()
            .map(|approver| format!(", approved by {}", line(approver)));
        let state = format!(
            "{}{}{}",
            phase(cohort.phase),
            details(counts),
            approver.unwrap_or_default()
        );
        format!(
            "  {name:name_width$}  {}  {:>count_width$}  {state}",
            bar(counts),
            fraction(counts)
        )
    };
    let mut lines: Vec<String> = shown.iter().map(row).collect();
    if batches.len() > shown.len() {
        lines.push(faint(format!(
            "  and {} more; `-o yaml` has them all",
            batches.len() - shown.len()
        )));
    }
    lines
}

fn details(counts: &Counts) -> String {
    let named = [
        (counts.in_flight, "in flight"),
        (counts.held, "held"),
        (counts.failed, "failed"),
    ];
    named
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, name)| format!(", {count} {name}"))
        .collect()
}

pub(super) fn totals(counts: &Counts) -> String {
    format!(
        "{} of {} verified{}",
        counts.verified,
        counted(counts.total as usize, "claim"),
        details(counts)
    )
}

/// Each state has its own character, so that the bar reads without colour, and at least one cell if any claim is in it.
fn bar(counts: &Counts) -> String {
    let amounts = [
        counts.verified,
        counts.failed,
        counts.in_flight,
        counts.held,
        counts.pending,
    ]
    .map(|n| n as usize);
    let total: usize = amounts.iter().sum();
    if total == 0 {
        return " ".repeat(BAR_WIDTH);
    }
    let mut cells = amounts.map(|amount| (amount * BAR_WIDTH / total).max(usize::from(amount > 0)));
    let filled: usize = cells.iter().sum();
    if let Some(widest) = cells.iter_mut().max() {
        *widest = *widest + BAR_WIDTH - filled;
    }
    let [verified, failed, in_flight, held, pending] = cells;
    let parts = [
        good("█".repeat(verified)),
        bad("✗".repeat(failed)),
        caution("▒".repeat(in_flight)),
    ];
    parts.concat() + &faint("-".repeat(held) + &"·".repeat(pending))
}

pub(super) fn phase(phase: Phase) -> String {
    match phase {
        Phase::Completed => good(phase),
        Phase::Halted | Phase::Aborted => bad(phase),
        Phase::Progressing => caution(phase),
        Phase::Pending => faint(phase),
    }
}

#[cfg(test)]
mod tests {
    use console::measure_text_width;

    use super::*;

    #[test]
    fn a_bar_keeps_its_width_and_never_hides_a_failure() {
        for (verified, pending) in [(0, 0), (1, 1), (9999, 0), (3, 5000)] {
            let bar = bar(&Counts {
                verified,
                pending,
                failed: 1,
                in_flight: 1,
                held: 1,
                total: 0,
            });
            assert!(
                measure_text_width(&bar) == BAR_WIDTH && bar.contains('✗'),
                "{bar}"
            );
        }
    }
}
