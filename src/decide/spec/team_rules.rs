//! A team's rules and measures, compiled.

use crate::{
    api::team_rules::{ChangeRule, Measure, RuleEffect},
    expr::{CLAIM_VARIABLES, Expression, Template},
};

#[derive(Clone, Debug)]
pub struct CompiledRule {
    pub name: String,
    pub when: Expression,
    pub effect: RuleEffect,
    pub message: Option<Template>,
}

#[derive(Clone, Debug)]
pub struct CompiledMeasure {
    pub measure: Measure,
    pub value: Expression,
}

/// The field that is wrong, and how.
type WrongField = (&'static str, String);

impl CompiledRule {
    pub(super) fn of(rule: &ChangeRule) -> Result<Self, WrongField> {
        let variables = [&["change"][..], &CLAIM_VARIABLES].concat();
        let message = rule
            .message
            .as_ref()
            .map(|message| Template::compile(message, &variables));
        Ok(Self {
            name: rule.name.clone(),
            when: Expression::compile(&rule.when, &variables)
                .map_err(|error| ("when", error.to_string()))?,
            effect: rule.effect,
            message: message
                .transpose()
                .map_err(|error| ("message", error.to_string()))?,
        })
    }
}

impl CompiledMeasure {
    pub(super) fn of(measure: &Measure) -> Result<Self, WrongField> {
        let value = Expression::compile(&measure.value, &["resource"])
            .map_err(|error| ("value", error.to_string()))?;
        Ok(Self {
            measure: measure.clone(),
            value,
        })
    }
}
