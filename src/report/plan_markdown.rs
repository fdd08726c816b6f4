//! A plan as a pull request comment.

use super::{
    markdown::{table, text},
    plan::{PlanReport, abridged},
    plan_groups::ClaimGroup,
    terminal::line,
    unpinned::by_kind,
};
use crate::api::text::{clip, some_of};

/// GitHub refuses a comment of more than 65,536 characters.
pub(super) const MAX_BYTES: usize = 60_000;
const MAX_ENTRIES: usize = 15;
const MAX_DIFF_LINES: usize = 120;
const MAX_LINE_BYTES: usize = 400;

impl PlanReport<'_> {
    pub fn markdown(&self) -> String {
        self.markdown_within(MAX_BYTES)
    }

    pub(super) fn markdown_within(&self, bytes: usize) -> String {
        let halt = self
            .halt()
            .map(|halt| format!(" {}", brief(&halt)))
            .unwrap_or_default();
        let opening = format!(
            "## {}: {}\n\n{}.{halt}\n",
            self.plan.verdict(),
            text(self.title()),
            self.tally()
        );
        let holdouts = self
            .holdouts()
            .into_iter()
            .map(|(reason, message, names)| format!("{} ({reason}): {message}", some_of(&names)));
        let mut sections = vec![opening, list("Warnings", self.warnings())];
        sections.extend(self.groups.iter().map(|each| group(each, self.is_at_once)));
        let cohorts = table(["Cohort", "Claims", "Gates", "First"], self.cohort_rows());
        sections.extend((!self.is_at_once).then(|| format!("### Cohorts\n\n{cohorts}")));
        let closing = [
            list("Measures", self.measures()),
            list("Held", holdouts.collect()),
            list("What depends on them", self.dependents()),
            list("What the gates will create", self.gates_create()),
            list("Not held by a pin", by_kind(self.inputs)),
            list("Notes", self.notes()),
        ];
        sections.extend(closing);
        sections.retain(|section| !section.is_empty());
        format!(
            "{}\n{}\n",
            fitted(&sections, bytes),
            text(self.method_sentence())
        )
    }
}

/// The sections that there is room for, in their order.
pub(super) fn fitted(sections: &[String], mut room: usize) -> String {
    let mut kept = Vec::new();
    for section in sections {
        if let Some(left) = room.checked_sub(section.len() + 1) {
            kept.push(section.clone());
            room = left;
        }
    }
    let dropped = sections.len() - kept.len();
    kept.extend((dropped > 0).then(|| {
        format!("**{dropped} more sections do not fit a comment; see `revroll plan -o wide`.**\n")
    }));
    kept.join("\n")
}

fn brief(sentence: &str) -> String {
    text(clip(sentence, MAX_LINE_BYTES))
}

pub(super) fn list(heading: &str, entries: Vec<String>) -> String {
    let items: String = abridged(entries, MAX_ENTRIES)
        .iter()
        .map(|entry| format!("- {}\n", brief(entry)))
        .collect();
    if items.is_empty() {
        items
    } else {
        format!("### {heading}\n\n{items}")
    }
}

fn group(group: &ClaimGroup<'_>, is_at_once: bool) -> String {
    let mut section = format!(
        "### {}\n\nClaims: {}\n",
        group.heading(),
        text(some_of(&group.names()))
    );
    // Every line starts with a sign or is indented, so none can close the fence.
    let diff = group
        .diff(false)
        .into_iter()
        .map(|each| format!("{} {}", each.sign, line(clip(&each.text, MAX_LINE_BYTES))));
    let diff = abridged(diff.collect(), MAX_DIFF_LINES);
    if !diff.is_empty() {
        section += &format!("\n```diff\n{}\n```\n", diff.join("\n"));
    }
    if !diff.is_empty() && !is_at_once {
        section += &format!("\nRollback: {}\n", group.rollback_sentence());
    }
    if let Some((reason, message)) = group.blocked() {
        section += &format!(
            "\n**Blocked ({reason}):** {}\n",
            text(clip(message, 4 * MAX_LINE_BYTES))
        );
    }
    section
}
