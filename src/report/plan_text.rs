//! A plan for the terminal, as a coloured diff.

use super::{
    plan::{PlanReport, abridged},
    plan_groups::{ClaimGroup, Line},
    table::Table,
    terminal::{bad, caution, faint, good, line, strong},
    unpinned::by_kind,
};
use crate::{
    api::{plan::RollbackVerdict, text::some_of},
    decide::plan::run_plan::Verdict,
};

/// How many groups, or entries of a list, are shown without `-o wide`.
const MAX_ENTRIES: usize = 20;

impl PlanReport<'_> {
    /// The verdict comes last, where a terminal leaves it in view.
    pub fn text(&self, is_wide: bool) -> String {
        let most = if is_wide { usize::MAX } else { MAX_ENTRIES };
        let list = |heading: &str, entries: Vec<String>| {
            let entries = abridged(entries, most)
                .into_iter()
                .map(|entry| format!("  {}\n", line(entry)));
            Some(entries.collect::<String>())
                .filter(|entries| !entries.is_empty())
                .map(|entries| format!("{}\n{entries}", strong(heading)))
        };
        let mut cohorts = Table::new(&["COHORT", "CLAIMS", "GATES", "FIRST"]);
        self.cohort_rows()
            .into_iter()
            .for_each(|row| cohorts.row(row));
        let holdouts = self.holdouts().into_iter().map(|(reason, message, names)| {
            format!("{} ({reason}): {message}", named(&names, is_wide))
        });
        let hidden = self.groups.len().saturating_sub(most);

        let mut sections = vec![format!(
            "{}\n{}\n",
            strong(format!("Plan: {}", self.title())),
            faint(self.method_sentence())
        )];
        // The largest group is last, and the others may refer to it.
        let (outliers, rest) = self
            .groups
            .split_at(self.groups.len().min(most) - usize::from(hidden > 0));
        sections.extend(
            outliers
                .iter()
                .chain(rest.last())
                .map(|group| group_text(group, is_wide, self.is_at_once)),
        );
        sections.extend((hidden > 0).then(|| format!("{hidden} more groups; see -o wide\n")));
        sections.extend((!self.is_at_once).then(|| cohorts.text(false)));
        sections.extend(list("Measures", self.measures()));
        sections.extend(list("Held", holdouts.collect()));
        sections.extend(list("What depends on them", self.dependents()));
        sections.extend(list("What the gates will create", self.gates_create()));
        let inputs = if is_wide {
            self.inputs.iter().map(ToString::to_string).collect()
        } else {
            by_kind(self.inputs)
        };
        sections.extend(list("Not held by a pin", inputs));
        sections.extend(list("Notes", self.notes()));
        sections.push(self.closing(most));
        sections.join("\n")
    }

    fn closing(&self, most: usize) -> String {
        let warnings = abridged(self.warnings(), most)
            .into_iter()
            .map(|warning| caution(format!("Warning: {warning}")));
        let verdict = if self.plan.verdict() == Verdict::Pass {
            good("Pass")
        } else {
            bad("Blocked")
        };
        let lines = warnings
            .chain(self.halt().map(line))
            .chain([format!("{verdict}. {}.", self.tally())]);
        lines.map(|line| line + "\n").collect()
    }
}

fn named(names: &[String], is_wide: bool) -> String {
    if is_wide {
        names.join(", ")
    } else {
        some_of(names)
    }
}

fn group_text(group: &ClaimGroup<'_>, is_wide: bool, is_at_once: bool) -> String {
    let (diff, rollback) = (
        group.diff(is_wide),
        format!("Rollback: {}", group.rollback_sentence()),
    );
    let rollback = match group.rollback() {
        _ if diff.is_empty() || is_at_once => None,
        RollbackVerdict::Safe => Some(faint(rollback)),
        _ => Some(caution(rollback)),
    };
    let blocked = group.blocked().map(|(reason, message)| {
        format!("{} {}", bad(format!("Blocked ({reason}):")), line(message))
    });
    let body = [faint(named(&group.names(), is_wide))]
        .into_iter()
        .chain(diff.iter().map(coloured))
        .chain(rollback)
        .chain(blocked);
    format!(
        "{}\n{}",
        strong(group.heading()),
        body.map(|text| format!("  {text}\n")).collect::<String>()
    )
}

fn coloured(Line { sign, text }: &Line) -> String {
    let text = format!("{sign} {text}");
    match sign {
        '+' => good(text),
        '-' | '!' => bad(text),
        '~' => caution(text),
        _ => line(text),
    }
}
