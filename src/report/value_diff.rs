//! Where two long values differ. JSON and YAML inside strings are compared as structure, and other text by words.

use std::time::Duration;

use serde_json::Value;
use similar::{Algorithm, DiffOp, TextDiff, capture_diff_slices};

use crate::api::{
    plan::{Change, SHOWN_BYTES},
    text::differing_parts,
};

/// Unchanged words and spaces on each side of a change.
const CONTEXT_TOKENS: usize = 6;
/// After this the diff is coarser, but still right.
const PATIENCE: Duration = Duration::from_secs(1);
/// Beyond this many items, aligning two lists could take minutes.
const MOST_ALIGNED: usize = 2000;

/// One line for each difference, if a value is too long to be shown in a sentence. No line is cut.
pub(super) fn of_long_values(change: &Change) -> Vec<String> {
    let (from, to) = (
        change.from.as_ref().or(change.provider_had.as_ref()),
        change.to.as_ref(),
    );
    let mut lines = Vec::new();
    if !change.path.is_empty() && from.into_iter().chain(to).any(is_long) {
        compare("", from, to, &mut lines);
    }
    lines
}

fn is_long(value: &Value) -> bool {
    value.to_string().len() > SHOWN_BYTES
}

fn compare(path: &str, from: Option<&Value>, to: Option<&Value>, lines: &mut Vec<String>) {
    let at = |text: String| {
        if path.is_empty() {
            text
        } else {
            format!("{path}: {text}")
        }
    };
    match (from, to) {
        _ if from == to => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old
                .keys()
                .chain(new.keys().filter(|key| !old.contains_key(*key)))
            {
                let dot = if path.is_empty() { "" } else { "." };
                compare(
                    &format!("{path}{dot}{key}"),
                    old.get(key),
                    new.get(key),
                    lines,
                );
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => compare_items(path, old, new, lines),
        (Some(was @ Value::String(old)), Some(is @ Value::String(new)))
            if is_long(was) || is_long(is) =>
        {
            let before = lines.len();
            if let Some((old, new)) = document(old).zip(document(new)) {
                compare(path, Some(&old), Some(&new), lines);
            }
            // Two documents with the same structure differ in their comments or their layout.
            if lines.len() == before {
                lines.extend(changed_words(old, new).into_iter().map(at));
            }
        }
        _ => {
            let [from, to] = [from, to]
                .map(|value| value.map_or_else(|| "(unset)".to_owned(), Value::to_string));
            lines.push(at(format!("{from} -> {to}")));
        }
    }
}

/// Aligned first, so that one inserted item is one line.
fn compare_items(path: &str, old: &[Value], new: &[Value], lines: &mut Vec<String>) {
    let runs = if old.len().max(new.len()) > MOST_ALIGNED {
        vec![(0..old.len(), 0..new.len())]
    } else {
        let [old, new] =
            [old, new].map(|items| items.iter().map(Value::to_string).collect::<Vec<String>>());
        capture_diff_slices(Algorithm::Myers, &old, &new)
            .iter()
            .map(|run| (run.old_range(), run.new_range()))
            .collect()
    };
    for (was, is) in runs {
        let (start, old, new) = (is.start, &old[was], &new[is]);
        for index in 0..old.len().max(new.len()) {
            compare(
                &format!("{path}[{}]", start + index),
                old.get(index),
                new.get(index),
                lines,
            );
        }
    }
}

/// JSON is YAML too. One line of prose with a colon in it would pass for a map, so that has to look like JSON.
fn document(text: &str) -> Option<Value> {
    let is_candidate = text.trim().contains('\n') || text.trim_start().starts_with(['{', '[']);
    let value: Value = is_candidate.then(|| serde_saphyr::from_str(text).ok())??;
    (value.is_object() || value.is_array()).then_some(value)
}

fn changed_words(old: &str, new: &str) -> Vec<String> {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_words(old, new);
    let passage = |runs: &Vec<DiffOp>| {
        let old: String = runs
            .iter()
            .map(|run| diff.old_slices()[run.old_range()].concat())
            .collect();
        let new: String = runs
            .iter()
            .map(|run| diff.new_slices()[run.new_range()].concat())
            .collect();
        let [old, new] = differing_parts(&old, &new);
        format!("{old:?} -> {new:?}")
    };
    diff.grouped_ops(CONTEXT_TOKENS)
        .iter()
        .map(passage)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lines(from: impl Into<Value>, to: impl Into<Value>) -> Vec<String> {
        of_long_values(&Change {
            path: "spec.policy".into(),
            from: Some(from.into()),
            to: Some(to.into()),
            ..Change::default()
        })
    }

    fn policy(effect: &str, extra: bool) -> Value {
        let statement = |index: usize| json!({"Sid": format!("s{index}"), "Effect": if index == 19 { effect } else { "Deny" }});
        let extra = extra.then(|| json!({"Sid": "new"}));
        json!({"Statement": extra.into_iter().chain((0..20).map(statement)).collect::<Value>()})
    }

    #[test]
    fn json_and_yaml_in_strings_are_compared_as_structure() {
        let expected = [r#"Statement[19].Effect: "Deny" -> "Allow""#];
        let (old, new) = (policy("Deny", false), policy("Allow", false));
        assert_eq!(lines(old.to_string(), format!("{new:#}")), expected);
        let yaml = |value| serde_saphyr::to_string(value).unwrap();
        assert_eq!(lines(yaml(&old), yaml(&new)), expected);
        assert_eq!(
            lines(old.to_string(), policy("Deny", true).to_string()),
            [r#"Statement[0]: (unset) -> {"Sid":"new"}"#]
        );
        assert_eq!(lines(old.clone(), new.clone()), expected);
        let commented = lines(yaml(&old), yaml(&old) + "# reviewed\n");
        assert!(
            commented.len() == 1 && commented[0].contains("# reviewed"),
            "{commented:?}"
        );
    }

    #[test]
    fn other_text_is_compared_by_words_wherever_they_are() {
        let filler = "é and so on ".repeat(60);
        let found = lines(
            format!("allow {filler}from anyone"),
            format!("deny {filler}from nobody"),
        );
        assert_eq!(
            found,
            [
                r#""allow é and so" -> "deny é and so""#,
                r#""so on from anyone" -> "so on from nobody""#
            ]
        );
        let word = "é".repeat(900);
        let found = lines(format!("{word}1{word}"), format!("{word}2{word}"));
        assert_eq!(
            found,
            [format!("\"…{0}1{0}…\" -> \"…{0}2{0}…\"", "é".repeat(15))]
        );
    }

    #[test]
    fn short_values_need_no_more_than_their_sentence() {
        assert!(lines("a", "b").is_empty());
    }
}
