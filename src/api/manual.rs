//! Writes docs/api.md from the CRDs, and checks that it is current.

use std::path::Path;

use serde_json::Value;

const INTRODUCTION: &str = "\
# API reference

These are the fields that you write, with required ones in bold. The kinds are in `revroll.dev/v1alpha1`, and all but
ClaimNotice are cluster-scoped. `kubectl explain KIND.FIELD` shows the same text, and also describes what revroll writes:
each status, and the other kinds.

This page is generated from the CRDs by `UPDATE_CRDS=1 cargo test --lib crds`.
";

const WRITTEN_BY_USERS: [&str; 4] = [
    "RevisionRollout",
    "RolloutPolicy",
    "RolloutApproval",
    "FleetRollout",
];

#[derive(Default)]
struct Manual {
    text: String,
    /// The heading under which each set of fields is described, so that none is described twice.
    described: Vec<(Value, String)>,
}

impl Manual {
    fn kind(&mut self, crd: &Value) {
        let (names, schema) = (
            &crd["spec"]["names"],
            &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"],
        );
        let kind = text(&names["kind"]);
        self.text += &format!("\n## {kind}\n\n{}", text(&schema["description"]));
        self.text += &names["shortNames"][0]
            .as_str()
            .map_or("\n".to_owned(), |name| format!(" Short name: `{name}`.\n"));
        if WRITTEN_BY_USERS.contains(&kind.as_str()) {
            self.object(&format!("{kind} spec"), &schema["properties"]["spec"]);
        }
    }

    fn object(&mut self, heading: &str, schema: &Value) {
        let mut nested: Vec<(String, &Value)> = Vec::new();
        self.text += &format!("\n### {heading}\n\n| Field | Type | Description |\n|---|---|---|\n");
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let (list, item) = if field["type"] == "array" {
                ("list of ", &field["items"])
            } else {
                ("", field)
            };
            let kind = if name == "template" && item["properties"].is_object() {
                let names: Vec<String> = item["properties"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(name, _)| format!("`{name}`"))
                    .collect();
                format!(
                    "object with [a run's](#revisionrollout-spec) {}",
                    names.join(", ")
                )
            } else if item["properties"].is_object() {
                let known = self
                    .described
                    .iter()
                    .find(|(fields, _)| *fields == item["properties"]);
                let place = known.map(|(_, place)| place.clone()).unwrap_or_else(|| {
                    let place = format!("{heading}.{name}");
                    self.described
                        .push((item["properties"].clone(), place.clone()));
                    nested.push((place.clone(), item));
                    place
                });
                format!(
                    "[object](#{})",
                    place.to_lowercase().replace(' ', "-").replace('.', "")
                )
            } else {
                scalar(item)
            };
            let required = schema["required"]
                .as_array()
                .is_some_and(|names| names.iter().any(|one| one == name));
            let bold = if required { "**" } else { "" };
            self.text += &format!(
                "| {bold}`{name}`{bold} | {list}{kind} | {} |\n",
                description(field)
            );
        }
        for (heading, schema) in nested {
            self.object(&heading, schema);
        }
    }
}

fn text(value: &Value) -> String {
    value
        .as_str()
        .unwrap_or_default()
        .split_whitespace()
        .collect::<Vec<&str>>()
        .join(" ")
        .replace('|', r"\|")
}

fn scalar(schema: &Value) -> String {
    if let Some(choices) = schema["enum"].as_array() {
        let choices: Vec<String> = choices
            .iter()
            .filter_map(Value::as_str)
            .map(|one| format!("`{one}`"))
            .collect();
        return choices.join(", ");
    }
    match schema["type"].as_str() {
        _ if schema["x-kubernetes-int-or-string"] == true => "integer or string",
        _ if schema["format"] == "date-time" => "time",
        Some("object") if schema["additionalProperties"].is_object() => "map",
        other => other.unwrap_or("any"),
    }
    .to_owned()
}

fn description(field: &Value) -> String {
    let default = match &field["default"] {
        Value::Null | Value::Object(_) | Value::Array(_) => None,
        value => Some(value.to_string().replace('"', "")).filter(|value| !value.is_empty()),
    };
    let mut sentences = vec![text(&field["description"])];
    sentences.extend(default.map(|value| format!("Default: `{value}`.")));
    sentences.extend(
        field["maxItems"]
            .as_u64()
            .map(|most| format!("At most {most}.")),
    );
    sentences.join(" ").trim().to_owned()
}

#[test]
fn each_kind_is_listed_under_its_own_name() {
    for (name, crd) in super::OWN_KINDS {
        assert_eq!(crd().spec.names.kind, name);
    }
}

#[test]
fn the_reference_matches_the_crds() {
    let mut manual = Manual {
        text: INTRODUCTION.to_owned(),
        ..Manual::default()
    };
    super::crds()
        .iter()
        .for_each(|crd| manual.kind(&serde_json::json!(crd)));
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/api.md");
    if std::env::var_os("UPDATE_CRDS").is_some() {
        std::fs::write(&path, &manual.text).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap();
    assert!(
        stored == manual.text,
        "docs/api.md is stale; run `UPDATE_CRDS=1 cargo test --lib crds`"
    );
}
