//! The figures beside their targets, as Markdown. A miss is marked.

use std::fmt::Write;

use super::{
    Figures, Fleet,
    commands::Plan,
    endurance::Churn,
    realistic::{Realistic, Shape},
    run::{Cost, Run},
};

#[derive(Clone, Copy)]
enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

/// A figure, and what it was worked out from.
type Cell = (f64, String);

struct Row {
    what: &'static str,
    unit: &'static str,
    target: Target,
    /// Given a fleet, and the one of a tenth its size.
    cell: fn(&Fleet, Option<&Fleet>) -> Option<Cell>,
}

const fn row(
    what: &'static str,
    unit: &'static str,
    target: Target,
    cell: fn(&Fleet, Option<&Fleet>) -> Option<Cell>,
) -> Row {
    Row {
        what,
        unit,
        target,
        cell,
    }
}

const ROWS: &[Row] = &[
    row(
        "`inventory` time / bare download",
        "x",
        Target::AtMost(1.5),
        |fleet, _| {
            fleet
                .inventory
                .as_ref()
                .map(|found| ratio(found.revroll.seconds, found.download_seconds, "s"))
        },
    ),
    row(
        "kubectl and jq time / `inventory`",
        "x",
        Target::AtLeast(10.0),
        |fleet, _| {
            fleet
                .inventory
                .as_ref()
                .map(|found| ratio(found.kubectl.seconds, found.revroll.seconds, "s"))
        },
    ),
    row(
        "`inventory` memory / kubectl and jq",
        "x",
        Target::AtMost(0.1),
        |fleet, _| {
            fleet
                .inventory
                .as_ref()
                .map(|found| ratio(found.revroll.peak_mib, found.kubectl.peak_mib, "MiB"))
        },
    ),
    row(
        "`plan` speed / six function calls a claim, alone",
        "x",
        Target::AtLeast(0.7),
        |fleet, _| fleet.plan.as_ref().map(speed),
    ),
    row(
        "The same, with a function that costs nothing",
        "x",
        Target::None,
        |fleet, _| fleet.plan_alone.as_ref().map(speed),
    ),
    row(
        "Pipeline runs to plan a claim",
        "",
        Target::AtMost(3.0),
        |fleet, _| {
            // The remainder is the trials of the first claim, which serve all the others.
            let plan = fleet.plan.as_ref()?;
            let (each, more) = (plan.calls / plan.claims, plan.calls % plan.claims);
            Some((each as f64, format!("and {more} in all")))
        },
    ),
    row(
        "`plan` peak memory",
        " MiB",
        Target::AtMost(100.0),
        |fleet, _| bare(fleet.plan.as_ref()?.revroll.peak_mib),
    ),
    row(
        "`report` peak memory",
        " MiB",
        Target::AtMost(100.0),
        |fleet, _| {
            bare(
                fleet
                    .run
                    .as_ref()?
                    .report
                    .peak_mib
                    .max(fleet.halt.as_ref()?.report.peak_mib),
            )
        },
    ),
    row(
        "Run time / patching by hand",
        "x",
        Target::AtMost(1.2),
        |fleet, _| fleet.run.as_ref().map(whole_run),
    ),
    row(
        "Evidence to next patch / one write, median",
        "x",
        Target::None,
        |fleet, _| {
            fleet
                .run
                .as_ref()
                .map(|run| ratio(run.handover.median * 1e3, run.write.median * 1e3, "ms"))
        },
    ),
    row(
        "Evidence to next patch / one write, p99",
        "x",
        Target::AtMost(10.0),
        |fleet, _| {
            fleet
                .run
                .as_ref()
                .map(|run| ratio(run.handover.p99 * 1e3, run.write.p99 * 1e3, "ms"))
        },
    ),
    row(
        "API requests a claim",
        "",
        Target::AtMost(25.0),
        |fleet, _| bare(per_claim(fleet, Cost::request_count)?),
    ),
    row(
        "Stored writes a claim",
        "",
        Target::AtMost(7.0),
        |fleet, _| bare(per_claim(fleet, |cost| cost.stored_writes as f64)?),
    ),
    row(
        "Stored writes in 35 idle seconds",
        "",
        Target::AtMost(0.0),
        |fleet, _| bare(fleet.run.as_ref()?.idle_writes as f64),
    ),
    row(
        "Peak memory of a controller that plans and moves",
        " MiB",
        Target::AtMost(100.0),
        |fleet, _| bare(fleet.run.as_ref()?.moving.peak_mib),
    ),
    row(
        "Controller CPU / a tenth of the claims",
        "x",
        Target::AtMost(11.0),
        |fleet, tenth| growth(fleet, tenth?, |cost| cost.cpu_seconds * 1e3, "ms"),
    ),
    row(
        "API requests / a tenth of the claims",
        "x",
        Target::AtMost(11.0),
        |fleet, tenth| growth(fleet, tenth?, Cost::request_count, "requests"),
    ),
    row(
        "Restart to first decision / bare download",
        "x",
        Target::AtMost(2.0),
        |fleet, _| {
            fleet
                .run
                .as_ref()
                .map(|run| ratio(run.restart_seconds, run.download_seconds, "s"))
        },
    ),
    row(
        "Status of a run whose claims all fail",
        " KiB",
        Target::None,
        |fleet, _| {
            let halt = fleet.halt.as_ref()?;
            let (controller, report) = (figure(halt.peak_mib), figure(halt.report.seconds));
            Some((
                halt.status_bytes as f64 / 1024.0,
                format!("controller {controller} MiB, full report in {report} s"),
            ))
        },
    ),
];

impl Cost {
    pub fn request_count(&self) -> f64 {
        self.requests.values().sum::<usize>() as f64
    }
}

fn bare(value: f64) -> Option<Cell> {
    Some((value, String::new()))
}

fn ratio(ours: f64, theirs: f64, unit: &str) -> Cell {
    (
        ours / theirs,
        format!("{} / {} {unit}", figure(ours), figure(theirs)),
    )
}

fn speed(plan: &Plan) -> Cell {
    ratio(plan.replay_seconds, plan.revroll.seconds, "s")
}

/// The claims that moved bear their share of the planning.
fn whole_run(run: &Run) -> Cell {
    let share = run.moving.claims as f64 / run.planning.claims as f64;
    let (value, basis) = ratio(
        run.planning.seconds * share + run.moving.seconds,
        run.by_hand_seconds,
        "s",
    );
    (
        value,
        if run.moving.claims + 1 < run.planning.claims {
            format!("{basis}, {} moved", run.moving.claims)
        } else {
            basis
        },
    )
}

/// For planning one claim and moving it.
pub fn per_claim(fleet: &Fleet, amount: fn(&Cost) -> f64) -> Option<f64> {
    let run = fleet.run.as_ref()?;
    Some(
        [&run.planning, &run.moving]
            .map(|cost| amount(cost) / cost.claims as f64)
            .iter()
            .sum(),
    )
}

fn growth(fleet: &Fleet, tenth: &Fleet, amount: fn(&Cost) -> f64, unit: &str) -> Option<Cell> {
    let (value, basis) = ratio(per_claim(fleet, amount)?, per_claim(tenth, amount)?, unit);
    Some((value * 10.0, format!("{basis} a claim")))
}

/// Two or three digits, and all of a whole number.
fn figure(value: f64) -> String {
    let decimals = match value {
        _ if value >= 20.0 || value.fract() == 0.0 => 0,
        2.0.. => 1,
        0.2.. => 2,
        _ => 3,
    };
    format!("{value:.decimals$}")
}

impl Target {
    fn show(self, (value, basis): Cell, unit: &str) -> String {
        let is_met = match self {
            Self::AtMost(limit) => value <= limit,
            Self::AtLeast(limit) => value >= limit,
            Self::None => true,
        };
        let basis = if basis.is_empty() {
            basis
        } else {
            format!(" ({basis})")
        };
        format!(
            "{}{unit}{}{basis}",
            figure(value),
            if is_met { "" } else { " **miss**" }
        )
    }

    fn describe(self, unit: &str) -> String {
        match self {
            Self::AtMost(limit) => format!("≤ {limit}{unit}"),
            Self::AtLeast(limit) => format!("≥ {limit}{unit}"),
            Self::None => String::new(),
        }
    }
}

pub fn markdown(figures: &Figures) -> String {
    let sizes: String = figures
        .fleets
        .keys()
        .map(|size| format!(" {size} claims |"))
        .collect();
    let mut table = format!(
        "| What | Target |{sizes}\n|{}\n",
        "---|".repeat(figures.fleets.len() + 2)
    );
    for Row {
        what,
        unit,
        target,
        cell,
    } in ROWS
    {
        let cells = figures.fleets.iter().map(|(size, fleet)| {
            let found = cell(fleet, figures.fleets.get(&(size / 10)));
            found.map_or("-".to_owned(), |found| target.show(found, unit))
        });
        let _ = writeln!(
            table,
            "| {what} | {} | {} |",
            target.describe(unit),
            cells.collect::<Vec<_>>().join(" | ")
        );
    }
    let others = [
        figures.realistic.as_ref().map(realistic),
        figures.churn.as_ref().map(churn),
    ];
    if others.iter().any(Option::is_some) {
        table += "\n| What | Target | Result |\n|---|---|---|\n";
    }
    table + &others.into_iter().flatten().collect::<String>()
}

fn line(what: &str, target: Target, unit: &str, cell: Cell) -> String {
    format!(
        "| {what} | {} | {} |\n",
        target.describe(unit),
        target.show(cell, unit)
    )
}

fn realistic(
    Realistic {
        narrow,
        wide,
        with_login,
    }: &Realistic,
) -> String {
    let growth = |what: &str, unit: &str, amount: fn(&Shape) -> f64| {
        let each = |shape: &Shape| amount(shape) / shape.run.claims as f64;
        let cell = ratio(each(wide), each(narrow), &format!("{unit} a claim"));
        line(
            &format!("40 upjet resources a claim / 4: {what}"),
            Target::AtMost(11.0),
            "x",
            cell,
        )
    };
    let writes = with_login.stored_writes as f64 / with_login.claims as f64;
    [
        growth("`plan` time", "ms", |shape| shape.plan.seconds * 1e3),
        growth("`plan` CPU", "ms", |shape| shape.plan.cpu_seconds * 1e3),
        growth("controller CPU", "ms", |shape| shape.run.cpu_seconds * 1e3),
        growth("API requests", "requests", |shape| {
            shape.run.request_count()
        }),
        line(
            "The same: controller peak memory",
            Target::AtMost(11.0),
            "x",
            ratio(wide.run.peak_mib, narrow.run.peak_mib, "MiB"),
        ),
        line(
            "Stored writes a claim, with a login gate",
            Target::AtMost(7.0),
            "",
            (writes, String::new()),
        ),
    ]
    .concat()
}

fn churn(Churn { start, end, .. }: &Churn) -> String {
    let cells = [
        ("memory", ratio(end.resident_mib, start.resident_mib, "MiB")),
        (
            "watches",
            ratio(end.watches as f64, start.watches as f64, "watches"),
        ),
        (
            "metrics",
            ratio(end.series as f64, start.series as f64, "series"),
        ),
    ];
    let row = |(what, cell): (&str, Cell)| {
        line(
            &format!("After 200 runs and 50 XRDs / before: {what}"),
            Target::AtMost(1.1),
            "x",
            cell,
        )
    };
    cells.map(row).concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_miss_is_marked_even_where_rounding_hides_it() {
        assert_eq!(
            Target::AtMost(1.5).show(ratio(3.0, 2.0, "s"), "x"),
            "1.50x (3 / 2 s)"
        );
        assert_eq!(
            Target::AtMost(1.5).show(ratio(3.002, 2.0, "s"), "x"),
            "1.50x **miss** (3.0 / 2 s)"
        );
        assert_eq!(
            Target::AtLeast(10.0).show((f64::NAN, String::new()), "x"),
            "NaNx **miss**"
        );
    }
}
