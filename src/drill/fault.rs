//! Ways to break a Composition on purpose.

use std::{fmt, str::FromStr};

use anyhow::{bail, ensure};
use serde_json::{Value, json};

use crate::model::object::Object;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum BuiltIn {
    /// Take every step's input away, so that the pipeline fails or drops its resources
    NoInput,
    /// End the pipeline with a function that is not installed
    MissingFunction,
}

#[derive(Clone, Debug)]
pub struct Replacement {
    old: String,
    new: String,
}

impl FromStr for Replacement {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (old, new) = text
            .split_once('=')
            .filter(|(old, _)| !old.is_empty())
            .ok_or("write it as OLD=NEW")?;
        Ok(Self {
            old: old.to_owned(),
            new: new.to_owned(),
        })
    }
}

pub enum Sabotage {
    BuiltIn(BuiltIn),
    Replace(Vec<Replacement>),
    Own(Object),
}

impl Sabotage {
    /// The broken form of a Composition's spec.
    pub fn apply(&self, good: &Value) -> anyhow::Result<Value> {
        let mut spec = good.clone();
        match self {
            Self::BuiltIn(fault) => {
                let Some(steps) = spec.get_mut("pipeline").and_then(Value::as_array_mut) else {
                    bail!("the built-in faults need a pipeline; use --replace or --revision");
                };
                match fault {
                    BuiltIn::NoInput => steps
                        .iter_mut()
                        .for_each(|step| json_patch::merge(step, &json!({"input": null}))),
                    BuiltIn::MissingFunction => {
                        steps.push(json!({"step": "revroll-drill", "functionRef": {"name": "revroll-drill-missing"}}));
                    }
                }
            }
            Self::Replace(replacements) => {
                for replacement in replacements {
                    let before = spec.clone();
                    replacement.apply(&mut spec);
                    ensure!(
                        spec != before,
                        "--replace: no value in the Composition contains {:?}",
                        replacement.old
                    );
                }
            }
            Self::Own(composition) => spec = composition.0["spec"].clone(),
        }
        ensure!(
            spec != *good,
            "the fault changes nothing in the Composition; use --replace or --revision"
        );
        ensure!(
            spec["compositeTypeRef"] == good["compositeTypeRef"],
            "the broken Composition must keep the compositeTypeRef"
        );
        Ok(spec)
    }
}

impl Replacement {
    /// Text is replaced within strings. A number or boolean is replaced only as a whole.
    fn apply(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = text.replace(&self.old, &self.new),
            Value::Array(items) => items.iter_mut().for_each(|item| self.apply(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.apply(field)),
            _ if self.old.parse::<Value>().is_ok_and(|old| old == *value) => {
                *value = self.new.parse().unwrap_or_else(|_| json!(self.new));
            }
            _ => {}
        }
    }
}

impl fmt::Display for Sabotage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn(BuiltIn::NoInput) => formatter.write_str("no step has an input"),
            Self::BuiltIn(BuiltIn::MissingFunction) => formatter.write_str("a function is missing"),
            Self::Replace(all) => {
                let changes: Vec<String> = all
                    .iter()
                    .map(|one| format!("{:?} becomes {:?}", one.old, one.new))
                    .collect();
                formatter.write_str(&changes.join(", "))
            }
            Self::Own(_) => formatter.write_str("your own Composition"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn good() -> Value {
        json!({"compositeTypeRef": {"kind": "XDb"}, "pipeline": [{"step": "a", "input": {"days": 7, "size": 70, "text": "days: 7"}}]})
    }

    fn replace(text: &str) -> anyhow::Result<Value> {
        Sabotage::Replace(vec![text.parse().unwrap()]).apply(&good())
    }

    #[test]
    fn a_replacement_changes_text_and_whole_numbers() {
        assert_eq!(
            replace("7=0").unwrap()["pipeline"][0]["input"],
            json!({"days": 0, "size": 70, "text": "days: 0"})
        );
    }

    #[test]
    fn a_fault_that_breaks_nothing_or_another_kind_is_refused() {
        assert!(
            replace("weeks=days")
                .unwrap_err()
                .to_string()
                .contains("no value")
        );
        assert!(
            replace("XDb=XCache")
                .unwrap_err()
                .to_string()
                .contains("compositeTypeRef")
        );
        let no_input = Sabotage::BuiltIn(BuiltIn::NoInput);
        assert!(
            no_input
                .apply(&no_input.apply(&good()).unwrap())
                .unwrap_err()
                .to_string()
                .contains("changes nothing")
        );
        assert!(
            no_input
                .apply(&json!({"resources": []}))
                .unwrap_err()
                .to_string()
                .contains("need a pipeline")
        );
    }
}
