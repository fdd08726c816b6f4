//! How the figures grow with the fleet, on logarithmic axes.

use super::{Figures, Fleet, run::Cost, table::per_claim};

const PANEL: (f64, f64) = (310.0, 290.0);
/// Where a panel's axes begin and end.
const ACROSS: (f64, f64) = (55.0, 280.0);
const UP: (f64, f64) = (200.0, 40.0);
const COLOURS: [&str; 3] = ["#0072b2", "#d55e00", "#009e73"];

/// A name, and its figure for a fleet.
type Series = (&'static str, fn(&Fleet) -> Option<f64>);

const PANELS: [(&str, &[Series]); 3] = [
    (
        "Inventory, seconds",
        &[
            ("revroll inventory", |fleet| {
                Some(fleet.inventory.as_ref()?.revroll.seconds)
            }),
            ("kubectl and jq", |fleet| {
                Some(fleet.inventory.as_ref()?.kubectl.seconds)
            }),
            ("bare download", |fleet| {
                Some(fleet.inventory.as_ref()?.download_seconds)
            }),
        ],
    ),
    (
        "Peak memory, MiB",
        &[
            ("revroll inventory", |fleet| {
                Some(fleet.inventory.as_ref()?.revroll.peak_mib)
            }),
            ("kubectl and jq", |fleet| {
                Some(fleet.inventory.as_ref()?.kubectl.peak_mib)
            }),
            ("controller", |fleet| {
                Some(fleet.run.as_ref()?.moving.peak_mib)
            }),
        ],
    ),
    (
        "Cost of one claim in a run",
        &[
            ("controller CPU, ms", |fleet| {
                per_claim(fleet, |cost| cost.cpu_seconds * 1e3)
            }),
            ("API requests", |fleet| {
                per_claim(fleet, Cost::request_count)
            }),
            ("stored writes", |fleet| {
                per_claim(fleet, |cost| cost.stored_writes as f64)
            }),
        ],
    ),
];

/// From one power of ten to another.
struct Axis {
    powers: (i32, i32),
    pixels: (f64, f64),
}

impl Axis {
    fn around(values: impl Iterator<Item = f64> + Clone, pixels: (f64, f64)) -> Self {
        let low = values
            .clone()
            .reduce(f64::min)
            .unwrap_or(1.0)
            .log10()
            .floor() as i32;
        let high = values.reduce(f64::max).unwrap_or(1.0).log10().ceil() as i32;
        Self {
            powers: (low, high.max(low + 1)),
            pixels,
        }
    }

    fn place(&self, value: f64) -> f64 {
        let ((low, high), (start, end)) = (self.powers, self.pixels);
        (start + (end - start) * (value.log10() - f64::from(low)) / f64::from(high - low)).round()
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, f64)> {
        (self.powers.0..=self.powers.1)
            .map(|power| 10_f64.powi(power))
            .map(|value| (value, self.place(value)))
    }
}

pub fn svg(figures: &Figures) -> String {
    let (width, height) = (PANEL.0 * PANELS.len() as f64, PANEL.1);
    let panels = PANELS.iter().zip(0..).map(|((title, series), place)| {
        format!(
            "<g transform='translate({})'>\n{}</g>\n",
            PANEL.0 * f64::from(place),
            panel(figures, title, series)
        )
    });
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' font-family='sans-serif' font-size='12'>\n\
         <title>How revroll scales with the number of claims</title>\n\
         <rect width='100%' height='100%' fill='white'/>\n{}</svg>\n",
        panels.collect::<String>()
    )
}

fn panel(figures: &Figures, title: &str, series: &[Series]) -> String {
    let points = |(_, figure): &Series| -> Vec<(f64, f64)> {
        let found = figures
            .fleets
            .iter()
            .filter_map(|(size, fleet)| Some((*size as f64, figure(fleet)?)));
        found.filter(|(_, value)| *value > 0.0).collect()
    };
    let lines: Vec<Vec<(f64, f64)>> = series.iter().map(points).collect();
    let across = Axis::around(lines.iter().flatten().map(|point| point.0), ACROSS);
    let up = Axis::around(lines.iter().flatten().map(|point| point.1), UP);
    let ((left, right), (bottom, _)) = (ACROSS, UP);

    let mut shapes = vec![format!(
        "<text x='{left}' y='22' font-weight='bold'>{title}</text>"
    )];
    for (value, y) in up.ticks() {
        shapes.push(format!("<path d='M{left} {y}H{right}' stroke='#ddd'/>"));
        shapes.push(format!(
            "<text x='{}' y='{}' text-anchor='end'>{value}</text>",
            left - 8.0,
            y + 4.0
        ));
    }
    for (value, x) in across.ticks() {
        shapes.push(format!(
            "<text x='{x}' y='{}' text-anchor='middle'>{value} claims</text>",
            bottom + 20.0
        ));
    }
    for (((name, _), line), (colour, row)) in series.iter().zip(&lines).zip(COLOURS.iter().zip(0..))
    {
        let places = || {
            line.iter()
                .map(|(size, value)| (across.place(*size), up.place(*value)))
        };
        let path: String = places().map(|(x, y)| format!("{x},{y} ")).collect();
        shapes.push(format!(
            "<polyline points='{path}' fill='none' stroke='{colour}' stroke-width='2'/>"
        ));
        shapes.extend(
            places().map(|(x, y)| format!("<circle cx='{x}' cy='{y}' r='3' fill='{colour}'/>")),
        );
        let y = bottom + 44.0 + 16.0 * f64::from(row);
        shapes.push(format!(
            "<text x='{left}' y='{y}' fill='{colour}'>● {name}</text>"
        ));
    }
    shapes.join("\n") + "\n"
}
