//! What `revroll plan` prints.

use std::collections::{BTreeMap, BTreeSet};

use super::plan_groups::{ClaimGroup, groups};
use crate::{
    api::{
        plan::Method,
        text::{counted, some_of},
    },
    decide::{
        plan::run_plan::{ClaimPlan, RunPlan, Verdict, measure_totals},
        spec::validate_gates,
    },
    model::{reason::Reason, unpinned::UnpinnedInput},
};

pub struct PlanReport<'a> {
    pub(super) plan: &'a RunPlan,
    pub(super) composition: &'a str,
    pub(super) method: Method,
    /// Those that `-n` and `-l` leave.
    pub(super) claims: Vec<&'a ClaimPlan>,
    pub(super) groups: Vec<ClaimGroup<'a>>,
    pub(super) inputs: &'a [UnpinnedInput],
    /// No run stands before these changes, so they have no cohorts.
    pub(super) is_at_once: bool,
}

impl<'a> PlanReport<'a> {
    pub fn new(
        plan: &'a RunPlan,
        composition: &'a str,
        method: Method,
        is_shown: impl Fn(&ClaimPlan) -> bool,
    ) -> Self {
        let claims: Vec<&ClaimPlan> = plan.claims.iter().filter(|claim| is_shown(claim)).collect();
        Self {
            plan,
            composition,
            method,
            groups: groups(plan, &claims),
            claims,
            inputs: &[],
            is_at_once: false,
        }
    }

    #[must_use]
    pub(crate) fn with_inputs(self, inputs: &'a [UnpinnedInput]) -> Self {
        Self { inputs, ..self }
    }

    #[must_use]
    pub(crate) fn at_once(mut self) -> Self {
        self.groups
            .iter_mut()
            .for_each(|group| group.is_untried = false);
        Self {
            is_at_once: true,
            ..self
        }
    }

    pub(super) fn title(&self) -> String {
        if self.is_at_once {
            return format!("{}, at once and with no run", self.composition);
        }
        let target = self.plan.target.as_ref().map_or_else(
            || "each claim's previous revision".to_owned(),
            ToString::to_string,
        );
        format!("{} to {target}", self.composition)
    }

    pub(super) fn method_sentence(&self) -> &'static str {
        match self.method {
            Method::Predicted => {
                "Predicted read-only. --server-dry-run adds the API server's admission and validation."
            }
            Method::ServerDryRun => {
                "Checked by a server dry run, with the API server's admission and validation."
            }
        }
    }

    pub(super) fn tally(&self) -> String {
        let [pass, held, blocked] = [Verdict::Pass, Verdict::Held, Verdict::Blocked]
            .map(|verdict| self.with(verdict).count());
        let hidden = self.plan.claims.len() - self.claims.len();
        let hidden = if hidden > 0 {
            format!("; {hidden} more not shown")
        } else {
            String::new()
        };
        format!(
            "{}: {pass} pass, {held} held, {blocked} blocked{hidden}",
            counted(self.claims.len(), "claim")
        )
    }

    /// Why the run would halt.
    pub(super) fn halt(&self) -> Option<String> {
        let halt = self.plan.halt.as_ref()?;
        Some(match halt.reason.parse() {
            Ok(Reason::PlanBlocked) => format!(
                "The run would halt before anything moves, at {}.",
                halt.claim
            ),
            _ => format!("The run would halt with {}: {}.", halt.reason, halt.message),
        })
    }

    pub(super) fn with(&self, verdict: Verdict) -> impl Iterator<Item = &ClaimPlan> {
        self.claims
            .iter()
            .copied()
            .filter(move |claim| claim.verdict() == verdict)
    }

    pub(super) fn in_cohort(&self, name: &str) -> impl Iterator<Item = &ClaimPlan> {
        self.claims
            .iter()
            .copied()
            .filter(move |claim| claim.cohort == name && claim.verdict() != Verdict::Held)
    }

    /// Each cohort's name, size, gates and first claims.
    pub(super) fn cohort_rows(&self) -> Vec<[String; 4]> {
        let row = |name: &String| {
            let claims: Vec<String> = self
                .in_cohort(name)
                .map(|claim| claim.claim.to_string())
                .collect();
            let gates: Vec<String> = self
                .plan
                .course
                .gates_of(name)
                .into_iter()
                .map(|gate| gate.name)
                .collect();
            let first = claims
                .iter()
                .take(2)
                .map(String::as_str)
                .chain((claims.len() > 2).then_some("..."));
            [
                name.clone(),
                claims.len().to_string(),
                gates.join(", "),
                first.collect::<Vec<&str>>().join(", "),
            ]
        };
        self.plan
            .course
            .cohorts
            .iter()
            .map(|cohort| row(&cohort.name))
            .collect()
    }

    /// Held claims, as a reason, a message and names. Claims that have both in common share an entry.
    pub(super) fn holdouts(&self) -> Vec<(String, &str, Vec<String>)> {
        let mut alike: BTreeMap<(String, &str), Vec<String>> = BTreeMap::new();
        for claim in self.with(Verdict::Held) {
            alike
                .entry(claim.why().unwrap_or_default())
                .or_default()
                .push(claim.claim.to_string());
        }
        alike
            .into_iter()
            .map(|((reason, message), names)| (reason, message, names))
            .collect()
    }

    /// What stops nothing but is worth knowing, the most widespread first.
    pub(super) fn notes(&self) -> Vec<String> {
        let mut alike: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for claim in &self.claims {
            claim
                .preview
                .notes
                .iter()
                .for_each(|note| alike.entry(note).or_default().push(claim.claim.to_string()));
        }
        let mut alike: Vec<(&str, Vec<String>)> = alike.into_iter().collect();
        alike.sort_by_key(|(_, names)| std::cmp::Reverse(names.len()));
        let whose = |names: &[String]| {
            if names.len() > 2 {
                counted(names.len(), "claim")
            } else {
                names.join(", ")
            }
        };
        alike
            .into_iter()
            .map(|(note, names)| format!("{}: {note}", whose(&names)))
            .collect()
    }

    pub(super) fn measures(&self) -> Vec<String> {
        measure_totals(&self.plan.claims)
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    pub(super) fn dependents(&self) -> Vec<String> {
        let parents = self
            .claims
            .iter()
            .filter(|claim| !claim.dependents.is_empty());
        parents
            .map(|claim| format!("{}: {}", claim.claim, some_of(&claim.dependents)))
            .collect()
    }

    pub(super) fn gates_create(&self) -> Vec<String> {
        let rules = &self.plan.course;
        let of_gate = |gate: &crate::api::gate::Gate| {
            let claims = self
                .with(Verdict::Pass)
                .filter(|claim| gate.applies_to(&claim.cohort))
                .count();
            let things = validate_gates::creates(gate, &rules.probes);
            (claims > 0 && !things.is_empty()).then(|| {
                format!(
                    "{}, for each of {}: {}",
                    gate.name,
                    counted(claims, "claim"),
                    things.join("; ")
                )
            })
        };
        rules.gates.iter().filter_map(of_gate).collect()
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let untried = self.groups.iter().filter(|group| group.is_untried);
        let untried = untried.map(|group| {
            format!(
                "no early cohort tries the changes of {}",
                some_of(&group.names())
            )
        });
        let moving = self.groups.iter().flat_map(|group| &group.claims);
        let weak_evidence: BTreeSet<&String> =
            moving.flat_map(|claim| &claim.preview.warnings).collect();
        let all_held = self
            .plan
            .claims
            .iter()
            .all(|claim| claim.verdict() == Verdict::Held);
        let empty = all_held.then(|| format!("no claim of {} would move", self.composition));
        self.plan
            .warnings
            .iter()
            .chain(weak_evidence)
            .cloned()
            .chain(untried)
            .chain(empty)
            .collect()
    }
}

/// The first `most` of a list, and a line that says where the others are.
pub(super) fn abridged(mut lines: Vec<String>, most: usize) -> Vec<String> {
    let hidden = lines.split_off(lines.len().min(most)).len();
    lines.extend((hidden > 0).then(|| format!("and {hidden} more; see -o wide")));
    lines
}
