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
pub(super) type WrongField = (&'static str, String);

/// A rule's `when` and its `message`.
pub(super) fn compile_condition(
    when: &str,
    message: Option<&str>,
    variables: &[&str],
) -> Result<(Expression, Option<Template>), WrongField> {
    let when = Expression::compile(when, variables).map_err(|error| ("when", error.to_string()))?;
    let message = message.map(|message| Template::compile(message, variables));
    Ok((
        when,
        message
            .transpose()
            .map_err(|error| ("message", error.to_string()))?,
    ))
}

impl CompiledRule {
    pub(super) fn of(rule: &ChangeRule) -> Result<Self, WrongField> {
        let variables = [&["change"][..], &CLAIM_VARIABLES].concat();
        let (when, message) = compile_condition(&rule.when, rule.message.as_deref(), &variables)?;
        Ok(Self {
            name: rule.name.clone(),
            when,
            effect: rule.effect,
            message,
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
