//! Plays the scenarios in chaos/ against the built revroll, and checks its promises from outside.

mod arena;
mod federation;
mod fleet_trial;
mod promises;
mod proxy;
mod scenario;
mod trial;
mod turbulence;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{Context, Result, anyhow, ensure};

use self::{arena::Arena, trial::Outcome};
pub use self::{federation::Federation, scenario::Scenario};
use crate::{Options, kubernetes::object::text};

const REVROLL_API: &str = "revroll.dev/v1alpha1";
const LOCK_LABEL: &str = "revroll.dev/lock";
const SCRATCH_LABEL: &str = "revroll.dev/scratch";

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("chaos")
}

/// The scenarios with these names. With none: the quick ones, or all.
pub fn choose(names: &[String], quick: bool) -> Result<Vec<Scenario>> {
    let mut all = scenario::load(&folder().join("scenarios"))?;
    if names.is_empty() {
        all.retain(|scenario| scenario.quick || !quick);
        return Ok(all);
    }
    let mut chosen = Vec::<Scenario>::new();
    for name in names {
        let scenario = all.iter().find(|scenario| scenario.name == *name);
        let scenario = scenario.with_context(|| {
            format!("no scenario is called {name:?}; `cargo lab chaos --list` shows them")
        })?;
        if chosen.iter().all(|other| other.name != *name) {
            chosen.push(scenario.clone());
        }
    }
    Ok(chosen)
}

/// Each scenario so many times, under numbered names and with seeds that follow its own.
pub fn repeated(scenarios: &[Scenario], times: u64) -> Vec<Scenario> {
    let repetition = |scenario: &Scenario, number: u64| Scenario {
        name: format!("{}-{number}", scenario.name),
        seed: scenario.seed + number,
        ..scenario.clone()
    };
    scenarios
        .iter()
        .flat_map(|scenario| (1..=times).map(move |number| repetition(scenario, number)))
        .collect()
}

/// Plays them in turn, printing a row of a Markdown table for each. Fails if any did.
pub fn run(scenarios: &[Scenario], options: &Options) -> Result<()> {
    let mut arena = Some(Arena::start(options)?);
    println!(
        "On {}:\n",
        arena
            .as_ref()
            .map(|arena| arena.lab.crossplane())
            .unwrap_or_default()
    );
    print_row(
        [
            "Scenario",
            "Result",
            "Run",
            "Moved",
            "At once",
            "API faults",
            "Seconds",
            "Halted by",
        ]
        .map(String::from),
    );
    print_row(WIDTHS.map(|width| "-".repeat(width)));
    let (mut failures, mut federation) = (Vec::new(), None);
    for scenario in scenarios {
        let (outcome, seconds) = match &scenario.fleet {
            Some(script) => attempt(&mut federation, Federation::start, |on| {
                fleet_trial::play(on, scenario, script)
            })?,
            None => attempt(
                &mut arena,
                || Arena::start(options),
                |on| trial::play(on, scenario),
            )?,
        };
        print_row(cells(scenario, outcome.as_ref().ok(), seconds));
        failures.extend(
            outcome
                .err()
                .map(|error| format!("{}: {error:#}", scenario.name)),
        );
    }
    ensure!(
        failures.is_empty(),
        "{} of {} scenarios failed\n\n{}",
        failures.len(),
        scenarios.len(),
        failures.join("\n\n")
    );
    println!(
        "\nAll {} passed: no limit exceeded, no database lost, no scratch object left.",
        scenarios.len()
    );
    Ok(())
}

/// Plays on the kept stage, or a new one. After a failure its faults may still be in force, so it is not kept.
fn attempt<S>(
    kept: &mut Option<S>,
    start: impl FnOnce() -> Result<S>,
    play: impl FnOnce(&S) -> Result<Outcome>,
) -> Result<(Result<Outcome>, u64)> {
    let (stage, started) = (kept.take().map_or_else(start, Ok)?, Instant::now());
    let outcome = catch_unwind(AssertUnwindSafe(|| play(&stage)))
        .unwrap_or_else(|_| Err(anyhow!("see the message above")));
    let seconds = started.elapsed().as_secs();
    *kept = outcome.is_ok().then_some(stage);
    Ok((outcome, seconds))
}

const WIDTHS: [usize; 8] = [25, 6, 9, 6, 7, 10, 7, 36];

fn print_row(cells: [String; 8]) {
    let padded: Vec<_> = cells
        .iter()
        .zip(WIDTHS)
        .map(|(cell, width)| format!("{cell:<width$}"))
        .collect();
    println!("| {} |", padded.join(" | "));
}

fn cells(scenario: &Scenario, outcome: Option<&Outcome>, seconds: u64) -> [String; 8] {
    let cell = |show: &dyn Fn(&Outcome) -> String| outcome.map(show).unwrap_or_default();
    [
        scenario.name.clone(),
        if outcome.is_some() { "pass" } else { "FAIL" }.into(),
        cell(&|outcome| text(&outcome.status["phase"]).into()),
        cell(&|outcome| format!("{} of {}", outcome.moved, scenario.claims)),
        cell(&|outcome| outcome.most_in_flight.to_string()),
        cell(&|outcome| outcome.faults.to_string()),
        seconds.to_string(),
        cell(
            &|outcome| match ["reason", "gate"].map(|field| text(&outcome.status["halt"][field])) {
                [reason, ""] => reason.into(),
                [reason, gate] => format!("{reason} ({gate})"),
            },
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::{scenario::edited, *};

    #[test]
    fn every_scenario_loads_and_its_edits_apply() {
        let all = choose(&[], false).unwrap();
        assert!(all.len() > choose(&[], true).unwrap().len());
        for scenario in all {
            let template = edited(scenario.revision.template(), &scenario.base_edits).unwrap();
            edited(template, &scenario.edits).unwrap();
        }
    }

    #[test]
    fn an_unknown_name_points_to_the_list() {
        assert!(
            choose(&["meteor".into()], false)
                .unwrap_err()
                .to_string()
                .contains("--list")
        );
    }
}
