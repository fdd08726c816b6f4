//! A run's strategy with its defaults filled in and its expressions compiled.

use super::windows::Calendar;
use crate::{
    api::{
        duration::Duration,
        gate::{Gate, Probes},
        policy::RolloutPolicy,
        rollout::RevisionRollout,
        strategy::{Approval, Cohort, ConflictRule, OnDeferred, Rules},
        team_rules::RuleEffect,
    },
    decide::spec::team_rules::{CompiledMeasure, CompiledRule, WrongField, compile_condition},
    expr::{CLAIM_VARIABLES, Expression, Template},
    model::problem::Problem,
};

/// The one cohort of a run that lists none.
pub(crate) const ONLY_COHORT: &str = "all";
const DEFAULT_SETTLE: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct CompiledConflict {
    pub name: String,
    pub when: Expression,
    pub message: Option<Template>,
}

#[derive(Clone, Debug)]
pub struct RunRules {
    /// Never empty.
    pub cohorts: Vec<Cohort>,
    /// Each cohort's `when`.
    pub conditions: Vec<Option<Expression>>,
    pub conflicts: Vec<CompiledConflict>,
    pub gates: Vec<Gate>,
    pub probes: Probes,
    pub calendar: Calendar,
    pub settle: Duration,
    pub on_deferred: OnDeferred,
    pub rules: Vec<CompiledRule>,
    pub measures: Vec<CompiledMeasure>,
}

impl RunRules {
    pub fn of(run: &RevisionRollout) -> Result<Self, Problem> {
        let mut problems: Vec<Problem> = Vec::new();
        let mut compiled = Self::compile(&effective_rules(run), "spec", &mut problems);
        if run.is_rollback() {
            compiled.hurry();
        }
        problems.into_iter().next().map_or(Ok(compiled), Err)
    }

    /// Leaves out whatever it adds a problem for.
    pub(crate) fn compile(rules: &Rules, field: &str, problems: &mut Vec<Problem>) -> Self {
        let mut report = |path: String, error: String| {
            problems.push(Problem::new(format!("{field}.{path}"), error))
        };
        let cohorts = rules
            .cohorts
            .clone()
            .filter(|list| !list.is_empty())
            .unwrap_or(vec![Cohort::of_all(ONLY_COHORT)]);
        let conditions = cohorts.iter().enumerate().map(|(index, cohort)| {
            let compiled = Expression::compile(cohort.when.as_ref()?, &CLAIM_VARIABLES);
            compiled
                .map_err(|error| report(format!("cohorts[{index}].when"), error.to_string()))
                .ok()
        });
        let conditions: Vec<Option<Expression>> = conditions.collect();
        let conflicts = compile_each("conflicts", &rules.conflicts, compile_conflict, &mut report);
        let own = compile_each("rules", &rules.rules, CompiledRule::of, &mut report);
        let measures = compile_each(
            "measures",
            &rules.measures,
            CompiledMeasure::of,
            &mut report,
        );
        let mut calendar = Calendar::default();
        for (index, window) in rules.windows.iter().flatten().enumerate() {
            calendar
                .add(window)
                .unwrap_or_else(|error| report(format!("windows[{index}]"), error));
        }
        let (gates, probes) = (
            rules.gates.clone().unwrap_or_default(),
            rules.probes.clone().unwrap_or_default(),
        );
        Self {
            cohorts,
            conditions,
            conflicts,
            gates,
            probes,
            calendar,
            settle: rules.settle.unwrap_or(DEFAULT_SETTLE),
            on_deferred: rules.on_deferred.unwrap_or_default(),
            rules: own,
            measures,
        }
    }

    /// A rollback waits for no approval or soak, skips empty cohorts, and has room for every claim and every sum.
    fn hurry(&mut self) {
        self.rules
            .retain(|rule| rule.effect != RuleEffect::RequireApproval);
        for CompiledMeasure { measure, .. } in &mut self.measures {
            measure.max = None;
            measure.max_increase = None;
        }
        for cohort in &mut self.cohorts {
            cohort.approval = Approval::None;
            cohort.soak = Duration::ZERO;
            cohort.optional = true;
        }
        if let Some(last) = self.cohorts.last_mut() {
            last.size = None;
        }
    }

    pub fn cohort(&self, name: &str) -> Option<&Cohort> {
        self.cohorts.iter().find(|cohort| cohort.name == name)
    }

    pub fn gates_of(&self, cohort: &str) -> Vec<Gate> {
        self.gates
            .iter()
            .filter(|gate| gate.applies_to(cohort))
            .cloned()
            .collect()
    }
}

/// The run's own rules, with those that it took from its policy.
pub fn effective_rules(run: &RevisionRollout) -> Rules {
    let own = &run.spec.strategy.rules;
    run.status
        .as_ref()
        .map_or_else(|| own.clone(), |status| own.or(&status.inherited))
}

/// What a run that starts now takes from its Composition's policy.
pub(crate) fn from_policy(own: &Rules, policy: Option<&RolloutPolicy>) -> Rules {
    let template = policy.and_then(|policy| policy.spec.template.as_ref());
    template
        .map(|template| inherit(own, &template.rules))
        .unwrap_or_default()
}

/// The rules that a run would have if it started now.
pub(crate) fn with_policy(own: &Rules, policy: Option<&RolloutPolicy>) -> Rules {
    own.or(&from_policy(own, policy))
}

/// The parts of a policy's template that a run omits.
pub fn inherit(own: &Rules, template: &Rules) -> Rules {
    Rules {
        cohorts: template.cohorts.clone().filter(|_| own.cohorts.is_none()),
        conflicts: template
            .conflicts
            .clone()
            .filter(|_| own.conflicts.is_none()),
        gates: template.gates.clone().filter(|_| own.gates.is_none()),
        probes: template.probes.clone().filter(|_| own.probes.is_none()),
        windows: template.windows.clone().filter(|_| own.windows.is_none()),
        settle: template.settle.filter(|_| own.settle.is_none()),
        on_deferred: template.on_deferred.filter(|_| own.on_deferred.is_none()),
        rules: template.rules.clone().filter(|_| own.rules.is_none()),
        measures: template.measures.clone().filter(|_| own.measures.is_none()),
    }
}

/// Whether the run ignores its own windows and the owners'.
pub fn skips_windows(run: &RevisionRollout) -> bool {
    run.is_rollback() || run.spec.override_windows.is_some()
}

/// Those items of the list `field` that compile. The others are reported.
fn compile_each<Item, Compiled>(
    field: &str,
    items: &Option<Vec<Item>>,
    compile: fn(&Item) -> Result<Compiled, WrongField>,
    report: &mut impl FnMut(String, String),
) -> Vec<Compiled> {
    let compiled = items.iter().flatten().map(compile).enumerate();
    compiled
        .filter_map(|(index, item)| {
            item.map_err(|(part, error)| report(format!("{field}[{index}].{part}"), error))
                .ok()
        })
        .collect()
}

fn compile_conflict(rule: &ConflictRule) -> Result<CompiledConflict, WrongField> {
    let (when, message) = compile_condition(&rule.when, rule.message.as_deref(), &CLAIM_VARIABLES)?;
    Ok(CompiledConflict {
        name: rule.name.clone(),
        when,
        message,
    })
}
