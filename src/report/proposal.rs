//! The plans of a pull request, as one.

use serde_json::{Value, json};

use super::{
    plan::PlanReport,
    plan_markdown::{MAX_BYTES, fitted, list},
    table::Table,
    terminal::{bad, good, line, strong},
};
use crate::{api::text::counted, decide::plan::run_plan::Verdict, review::Review};

/// What is set aside for a plan's last lines, and the least in which a plan is worth showing.
const CLOSING_BYTES: usize = 300;
const LEAST_BYTES: usize = 3000;

pub(crate) struct ReviewReport<'a> {
    pub review: &'a Review,
    /// One for each of its plans.
    pub plans: Vec<PlanReport<'a>>,
}

impl ReviewReport<'_> {
    fn summary(&self) -> String {
        let blocked = self
            .plans
            .iter()
            .filter(|report| report.plan.verdict() == Verdict::Blocked)
            .count();
        match (self.plans.len(), self.review.blockers.len()) {
            (0, 0) => "These manifests change no claim".to_owned(),
            (plans, 0) => format!("{}, {blocked} blocked", counted(plans, "plan")),
            (plans, others) => format!(
                "{}, {blocked} blocked, and {} in the way",
                counted(plans, "plan"),
                counted(others, "other thing")
            ),
        }
    }

    pub fn data(&self) -> Value {
        let plan = |report: &PlanReport<'_>| {
            let mut data = report.data();
            data["atOnce"] = report.is_at_once.into();
            data
        };
        json!({
            "verdict": self.review.verdict(),
            "plans": self.plans.iter().map(plan).collect::<Value>(),
            "blockers": self.review.blockers,
            "notes": self.review.notes,
        })
    }

    pub fn table(&self) -> Table {
        Table::stack(
            "PLAN",
            self.plans
                .iter()
                .map(|report| (report.title(), report.table())),
        )
    }

    pub fn text(&self, is_wide: bool) -> String {
        let notes = self
            .review
            .notes
            .iter()
            .map(|note| line(format!("Note: {note}")));
        let blockers = self
            .review
            .blockers
            .iter()
            .map(|why| format!("{} {}", bad("Blocked:"), line(why)));
        let verdict = if self.review.verdict() == Verdict::Pass {
            good("Pass")
        } else {
            bad("Blocked")
        };
        let closing = notes.chain(blockers).chain([format!(
            "{} {verdict}. {}.",
            strong("In all:"),
            self.summary()
        )]);
        let closing: String = closing.map(|line| line + "\n").collect();
        self.plans
            .iter()
            .map(|report| report.text(is_wide))
            .chain([closing])
            .collect::<Vec<String>>()
            .join("\n")
    }

    /// Blocked plans come first, so that they are the last to lose their place.
    pub fn markdown(&self) -> String {
        let mut sections = vec![
            format!(
                "# {}: Crossplane plan\n\n{}.\n",
                self.review.verdict(),
                self.summary()
            ),
            list("In the way", self.review.blockers.clone()),
            list("Notes", self.review.notes.clone()),
        ];
        sections.retain(|section| !section.is_empty());
        let room = MAX_BYTES.saturating_sub(sections.iter().map(String::len).sum());
        let share = (room / self.plans.len().max(1))
            .saturating_sub(CLOSING_BYTES)
            .max(LEAST_BYTES);
        let mut plans: Vec<&PlanReport<'_>> = self.plans.iter().collect();
        plans.sort_by_key(|report| report.plan.verdict() == Verdict::Pass);
        sections.extend(
            plans
                .into_iter()
                .map(|report| report.markdown_within(share)),
        );
        fitted(&sections, MAX_BYTES)
    }
}
