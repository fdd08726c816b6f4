//! A team's measures, summed over one claim's resources.

use std::borrow::Cow;

use serde_json::Value;

use crate::{
    api::team_rules::ClaimMeasure,
    decide::spec::team_rules::CompiledMeasure,
    expr::Variables,
    model::{
        field_path::FieldPath,
        measures::is_countable,
        object::Object,
        redact::Redactor,
        stand_in::mask_key,
        tree::Tree,
        value::{is_zero, quantity},
    },
    providers::{knowledge::names, object},
};

/// What a move leaves, simulated with two sets of stand-in values.
#[derive(Clone, Copy)]
pub(crate) struct Futures<'a> {
    pub trees: [&'a Tree; 2],
    /// More resources may follow that the simulation could not reach.
    pub is_open_ended: bool,
}

/// The sums before and after a move, and a note for each that is missing.
pub(crate) fn of_move(
    measures: &[CompiledMeasure],
    live: &Tree,
    futures: Option<Futures<'_>>,
    redactor: &Redactor,
) -> (Vec<ClaimMeasure>, Vec<String>) {
    let mut notes = Vec::new();
    let mut measured = Vec::new();
    for each in measures {
        let mut noted = |sum: Result<f64, String>| {
            sum.map_err(|why| {
                notes.push(redactor.text(&format!(
                    "the measure {} has no value, since {why}",
                    each.measure.name
                )))
            })
            .ok()
        };
        let of = |tree| sum(each, tree, Cow::Borrowed);
        let before = noted(of(live));
        let planned = futures.and_then(
            |Futures {
                 trees: [first, second],
                 is_open_ended,
             }| match of(first) {
                Ok(sum) if is_open_ended || of(second) != Ok(sum) => {
                    noted(Err("it follows from what is not yet known".to_owned()))
                }
                sum => noted(sum),
            },
        );
        measured.push(ClaimMeasure {
            name: each.measure.name.clone(),
            before,
            planned,
            observed: None,
        });
    }
    notes.dedup();
    (measured, notes)
}

/// Adds the sums of a tree that has converged.
pub(crate) fn observe(measures: &[CompiledMeasure], live: &Tree, measured: &mut [ClaimMeasure]) {
    for found in measured {
        let each = measures.iter().find(|each| each.measure.name == found.name);
        found.observed = each.and_then(|each| sum(each, live, as_reported).ok());
    }
}

/// With each setting as its provider reports it.
fn as_reported(resource: &Object) -> Cow<'_, Object> {
    let mut reported = resource.clone();
    for (path, _) in
        FieldPath::of(&["spec", "forProvider"]).leaves(&resource.0["spec"]["forProvider"])
    {
        if let Some(value) = path
            .mirror()
            .and_then(|mirror| mirror.get(&resource.0))
            .filter(|value| !is_zero(value))
        {
            path.set(&mut reported.0, value.clone());
        }
    }
    Cow::Owned(reported)
}

fn sum<'a>(
    each: &CompiledMeasure,
    tree: &'a Tree,
    view: fn(&'a Object) -> Cow<'a, Object>,
) -> Result<f64, String> {
    let counts = |resource: &Object| names(&each.measure.kinds, &resource.kind());
    let mut sum = 0.0;
    for (key, tree) in tree.resources() {
        if !counts(&tree.object) && !object::inner(&tree.object).is_some_and(|inner| counts(&inner))
        {
            continue;
        }
        let outer = view(&tree.object);
        let inner = object::inner(&outer).filter(|_| !counts(&outer));
        let variables = Variables::default().with("resource", &inner.as_ref().unwrap_or(&outer).0);
        let value = each
            .value
            .evaluate(&variables)
            .map_err(|error| format!("for {}, {error}", mask_key(&key)))?;
        sum += number(&value).ok_or_else(|| {
            format!(
                "for {} it gives neither a number nor a quantity",
                mask_key(&key)
            )
        })?;
    }
    if !is_countable(sum) {
        return Err(format!("its sum of {sum:e} is too large to count"));
    }
    Ok(sum)
}

fn number(value: &Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| Some(quantity(value).filter(|_| value.is_string())? as f64 / 1000.0))
}
