//! The mistakes that can be found in a fleet without a cluster.

use crate::{
    api::{
        duration::Duration,
        fleet::{FleetRolloutSpec, MAX_CLUSTERS_IN_FLIGHT},
        number::Amount,
        strategy::Window,
    },
    decide::spec::{
        validate::{self, duplicates, selector_problems},
        windows::Calendar,
    },
    model::problem::Problem,
};

pub fn problems(spec: &FleetRolloutSpec) -> Vec<Problem> {
    let mut problems = validate::problems(&spec.template.to_spec());
    for problem in &mut problems {
        problem.field = problem.field.replacen("spec", "spec.template", 1);
    }
    if spec.timeout == Duration::ZERO {
        problems.push(Problem::new(
            "spec.timeout",
            "no cluster can complete in no time; try 24h",
        ));
    }
    if spec.waves.is_empty() {
        problems.push(Problem::new(
            "spec.waves",
            "an empty list starts no cluster; add a wave",
        ));
    }
    problems.extend(duplicates(
        "spec",
        "waves",
        spec.waves.iter().map(|wave| &wave.name),
    ));
    problems.extend(window_problems(&spec.windows, "spec"));
    for (index, wave) in spec.waves.iter().enumerate() {
        let field = format!("spec.waves[{index}]");
        problems.extend(window_problems(&wave.windows, &field));
        problems.extend(
            wave.selector
                .iter()
                .flat_map(|given| selector_problems(given, &format!("{field}.selector"))),
        );
        if matches!(wave.max_in_flight, Amount::Count(count) if count as usize > MAX_CLUSTERS_IN_FLIGHT)
        {
            problems.push(Problem::new(
                format!("{field}.maxInFlight"),
                format!("the limit is {MAX_CLUSTERS_IN_FLIGHT}"),
            ));
        }
        let takes_all = wave
            .selector
            .as_ref()
            .is_none_or(|selector| *selector == Default::default());
        // A rollback's waves have the clusters that they had on the way out.
        if takes_all && index + 1 < spec.waves.len() && spec.template.target.before.is_none() {
            let message =
                "without one this wave takes every cluster, and leaves none for the waves after it";
            problems.push(Problem::new(format!("{field}.selector"), message));
        }
    }
    problems
}

fn window_problems(windows: &[Window], field: &str) -> Vec<Problem> {
    let problem = |(index, window): (usize, &Window)| {
        Some(Problem::new(
            format!("{field}.windows[{index}]"),
            Calendar::default().add(window).err()?,
        ))
    };
    windows.iter().enumerate().filter_map(problem).collect()
}
