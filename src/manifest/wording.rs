//! Words a schema's findings in terms of what the file says, with the fix where one is likely.

use schemars::JsonSchema;
use serde_json::Value;

use super::node::Content;
use crate::{
    api::{
        duration::Duration,
        number::{Amount, RevisionNumber},
        schema::NAME_PATTERN,
        text::clip,
    },
    model::{
        name::{LABEL_VALUE_PATTERN, OBJECT_NAME_PATTERN},
        schema::{
            violation::{Excess, Flaw},
            wanted_type,
        },
    },
};

/// `written` is the flawed value, and `schema` its schema.
pub fn of_value(flaw: &Flaw, written: &Content, schema: &Value) -> String {
    match (flaw, written) {
        (Flaw::WrongType(wanted), _) => wrong_type(written, wanted, schema),
        (Flaw::NotAChoice(choices), Content::Text(text)) => {
            let choices: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
            format!("{text:?} is not allowed; write {}", choices.join(" or "))
        }
        (Flaw::Mismatch(_), Content::Text(text)) => format!("{text:?} is not {}", shape(schema)),
        (Flaw::TooSmall(Excess { size, bound, .. }), Content::Other(..)) => {
            format!("{size} is below the minimum of {bound}")
        }
        (Flaw::TooLarge(Excess { size, bound, .. }), Content::Other(..)) => {
            format!("{size} is above the limit of {bound}")
        }
        (Flaw::TooSmall(Excess { bound, .. }), _) if *bound <= 1.0 => "cannot be empty".to_owned(),
        (Flaw::TooSmall(Excess { size, bound, .. }), _) => {
            format!("has {size} {}; it needs at least {bound}", unit(written))
        }
        (Flaw::TooLarge(Excess { size, bound, .. }), _) => {
            format!("has {size} {}; the limit is {bound}", unit(written))
        }
        _ => flaw.to_string(),
    }
}

fn unit(written: &Content) -> &'static str {
    match written {
        Content::Text(_) => "characters",
        _ => "entries",
    }
}

/// A duration's own parser knows its limits, and explains more than its pattern can.
pub fn of_duration(text: &str, schema: &Value) -> Option<String> {
    has_pattern_of::<Duration>(schema).then(|| text.parse::<Duration>().err())?
}

fn has_pattern_of<T: JsonSchema>(schema: &Value) -> bool {
    schema.get("pattern")
        == T::json_schema(&mut schemars::SchemaGenerator::default()).get("pattern")
}

/// What a schema asks for, in words.
fn shape(schema: &Value) -> String {
    match (schema["pattern"].as_str(), wanted_type(schema)) {
        _ if has_pattern_of::<Duration>(schema) => "a duration like 0s, 90s, 1h30m or 7d",
        _ if has_pattern_of::<Amount>(schema) => "a count from 1 or a percentage from 1% to 100%",
        _ if has_pattern_of::<RevisionNumber>(schema) => {
            "a revision number; for a revision's name, use `name`"
        }
        (Some(NAME_PATTERN | OBJECT_NAME_PATTERN), _) => {
            "a name of lower-case letters, digits and dashes"
        }
        (Some(LABEL_VALUE_PATTERN), _) => {
            "a label value of letters, digits, dashes, dots and underscores"
        }
        (Some(pattern), _) => return format!("text of the form {pattern}"),
        (_, Some("object")) => "a map of fields",
        (_, Some("array")) => "a list",
        (_, Some("boolean")) => "true or false",
        (_, Some("integer")) => "a whole number",
        (_, Some("number")) => "a number",
        _ => "text",
    }
    .to_owned()
}

fn wrong_type(content: &Content, expected: &str, schema: &Value) -> String {
    let shape = shape(schema);
    match content {
        Content::Other(Value::Null, _) => format!("is empty, but must be {shape}"),
        Content::Other(read, written)
            if expected == "string" && !has_pattern_of::<Duration>(schema) =>
        {
            let sort = if read.is_boolean() {
                "boolean"
            } else {
                "number"
            };
            format!(
                "YAML reads {written} as the {sort} {read}, but this must be text; write \"{written}\""
            )
        }
        Content::Other(_, written) => format!("{written} is not {shape}"),
        Content::Text(text) if is_quoted_value(text, expected) => {
            format!("{text:?} is text because of its quotes; write {text}")
        }
        Content::Text(text) => format!("the text {text:?} is not {shape}"),
        Content::List(_) => format!("is a list, but must be {shape}"),
        Content::Map(_) => format!("is a map, but must be {shape}"),
    }
}

fn is_quoted_value(text: &str, expected: &str) -> bool {
    match super::scalar::resolve(text) {
        Value::Bool(_) => expected == "boolean",
        Value::Number(number) => expected == "number" || expected == "integer" && !number.is_f64(),
        _ => false,
    }
}

/// The known name that `written` is likely a slip for.
pub fn nearest<'a>(written: &str, known: &[&'a str]) -> Option<&'a str> {
    let written = clip(written, 64).to_lowercase();
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&written, &name.to_lowercase());
    known
        .iter()
        .copied()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .filter(|name| likeness(name) >= 0.6)
}

pub fn unknown(noun: &str, written: &str, known: &[&str]) -> String {
    match nearest(written, known) {
        Some(nearest) => format!("unknown {noun}; did you mean `{nearest}`?"),
        None if known.is_empty() => format!("unknown {noun}; none belongs here"),
        None => format!("unknown {noun}; the known ones are {}", known.join(", ")),
    }
}
