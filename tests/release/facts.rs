//! Sets of facts about the release, one a line, in `pinned/`.

use std::{collections::BTreeSet, fs, path::PathBuf};

use serde_json::Value;

pub type Facts = BTreeSet<String>;

/// What these hold is the user's, not revroll's.
const OPEN_KEYS: [&str; 5] = [
    "annotations",
    "changes[].from",
    "changes[].to",
    "labels",
    "matchLabels",
];

pub fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/release")
}

/// Whether this run pins a new release.
pub fn is_pinning() -> bool {
    std::env::var_os("UPDATE_PINS").is_some()
}

fn file(name: &str) -> PathBuf {
    folder().join(format!("pinned/{name}.txt"))
}

pub fn released(name: &str) -> Facts {
    if is_pinning() && !file(name).exists() {
        return Facts::new();
    }
    let text = fs::read_to_string(file(name)).unwrap();
    assert!(!text.is_empty(), "{name} pins nothing");
    text.lines().map(str::to_owned).collect()
}

/// Fails on any loss. When pinning, `today` then becomes the release.
#[track_caller]
pub fn settle(name: &str, losses: &[String], today: &Facts) {
    assert!(
        losses.is_empty(),
        "lost since the release ({name}):\n{}",
        losses.join("\n")
    );
    if is_pinning() {
        let lines: String = today.iter().map(|fact| format!("{fact}\n")).collect();
        fs::write(file(name), lines).unwrap();
    }
}

/// A fact is also kept by one that continues it, as `.halt.reason: string` continues `.halt`.
pub fn missing(released: &Facts, today: &Facts) -> Vec<String> {
    let is_kept = |fact: &String| {
        let mut rests = today
            .range(fact.clone()..)
            .map_while(|other| other.strip_prefix(fact));
        rests.any(|rest| rest.is_empty() || rest.starts_with([':', '.', '[']))
    };
    released
        .iter()
        .filter(|fact| !is_kept(fact))
        .cloned()
        .collect()
}

#[track_caller]
pub fn assert_kept(name: &str, today: &Facts) {
    settle(name, &missing(&released(name), today), today);
}

/// The path and the type of each leaf. Of null and of an empty list or map, only the path is known.
pub fn keys(path: &str, value: &Value) -> Vec<String> {
    let is_open = OPEN_KEYS
        .iter()
        .any(|key| path.ends_with(&format!(".{key}")));
    match value {
        _ if is_open => vec![path.to_owned()],
        Value::Object(fields) if !fields.is_empty() => fields
            .iter()
            .flat_map(|(key, field)| keys(&format!("{path}.{key}"), field))
            .collect(),
        Value::Array(items) if !items.is_empty() => items
            .iter()
            .flat_map(|item| keys(&format!("{path}[]"), item))
            .collect(),
        Value::String(_) => vec![format!("{path}: string")],
        Value::Number(_) => vec![format!("{path}: number")],
        Value::Bool(_) => vec![format!("{path}: boolean")],
        _ => vec![path.to_owned()],
    }
}

/// Each column of a CSV document with its place, since scripts cut by place.
pub fn columns(command: &str, csv: &str) -> Vec<String> {
    let header = csv.lines().next().expect("CSV has a header");
    let column = |(index, name)| format!("{command} column {:02} is `{name}`", index + 1);
    header.split(',').enumerate().map(column).collect()
}
