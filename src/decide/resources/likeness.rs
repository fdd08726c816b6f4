//! When two claims are so alike that a pipeline answers the same to "what if" for both.
//!
//! They may differ in their names, and in text of their resources that no revision spells out, such as a cloud's IDs.

use std::{cmp::Reverse, collections::BTreeSet};

use serde_json::{Value, json};

use super::{conflict::Setting, diff::differences};
use crate::{
    api::{
        selector::Labels,
        text::{sha256_hex, stands_alone},
    },
    model::{field_path::FieldPath, object::Object, tree::Tree},
};

/// Shorter words are part of almost any name.
const SHORTEST_WORD: usize = 3;

/// The words in the text of a move's revisions, with which a template may compare what it reads.
pub(crate) struct Vocabulary(BTreeSet<String>);

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|each: char| !each.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

impl Vocabulary {
    pub fn of(revisions: [&Object; 2]) -> Self {
        let leaves = revisions.map(|revision| FieldPath::default().leaves(&revision.0["spec"]));
        let texts = leaves
            .iter()
            .flatten()
            .flat_map(|(path, value)| path.keys().chain(value.as_str()));
        // Functions read conditions without being told to.
        Self(
            texts
                .flat_map(words)
                .chain(["True", "False"])
                .map(str::to_owned)
                .collect(),
        )
    }

    fn within(&self, name: &str) -> Vec<&String> {
        let is_part = |word: &&String| {
            (word.len() >= SHORTEST_WORD && name.contains(word.as_str()))
                || words(name).any(|part| part == *word)
        };
        self.0.iter().filter(is_part).collect()
    }

    fn spells_out(&self, text: &str) -> bool {
        words(text).all(|word| self.0.contains(word))
    }

    /// Without the words that no revision spells out. A status also loses the order of its lists, and the numbers
    /// whose field no revision names.
    fn outline(&self, value: &Value, is_status: bool) -> Value {
        match value {
            Value::String(text) if !self.spells_out(text) => {
                words(text).filter(|word| self.0.contains(*word)).collect()
            }
            Value::Array(items) => {
                let mut items: Vec<Value> = items
                    .iter()
                    .map(|item| self.outline(item, is_status))
                    .collect();
                if is_status {
                    items.sort_by_cached_key(Value::to_string);
                }
                items.into()
            }
            Value::Object(fields) => fields
                .iter()
                .filter(|(key, inner)| !is_status || !inner.is_number() || self.spells_out(key))
                .map(|(key, inner)| (key.clone(), self.outline(inner, is_status)))
                .collect(),
            other => other.clone(),
        }
    }
}

/// What is known of a claim once its move has been rendered under both revisions.
pub(crate) struct Traits<'a> {
    pub claim: &'a Object,
    pub live: &'a Tree,
    /// The composite resource's spec and labels, and those of the settings that are its owner's.
    pub parameters: Value,
    pub settings: &'a [Setting],
    pub annotations: Labels,
    /// What the functions required of the cluster.
    pub inputs: Value,
    /// After the target's first pass, at its end, and under the current revision.
    pub renders: [&'a Tree; 3],
}

impl Traits<'_> {
    /// The same for claims that are alike.
    pub fn likeness(&self, vocabulary: &Vocabulary) -> String {
        let (name, namespace) = (
            self.claim.name(),
            self.claim.namespace().unwrap_or_default(),
        );
        let state = |(key, tree): (String, &Tree)| {
            let object = &tree.object.0;
            // The root names its claim and its resources, and the rest of it is in `parameters` and `annotations`.
            let metadata = &object["metadata"];
            let written = (!key.is_empty()).then(|| {
                [
                    &object["spec"],
                    &metadata["labels"],
                    &metadata["annotations"],
                ]
                .map(|part| vocabulary.outline(part, false))
            });
            json!([
                key,
                object["kind"],
                written,
                vocabulary.outline(&object["status"], true),
                tree.connection.keys().collect::<Vec<&String>>()
            ])
        };
        let changes = |render: &Tree| -> Value {
            let found = differences(self.live, render).into_iter();
            found
                .map(|each| {
                    json!([
                        each.resource,
                        each.action,
                        each.path.to_string(),
                        each.from,
                        each.to
                    ])
                })
                .collect()
        };
        let mut derived = json!([
            self.annotations,
            self.live.members().map(state).collect::<Value>(),
            self.renders.map(changes)
        ])
        .to_string();
        let composite = &self.live.object;
        let mut own = [composite.uid(), composite.name(), name, namespace]
            .into_iter()
            .enumerate()
            .collect::<Vec<(usize, &str)>>();
        own.sort_by_key(|(_, text)| Reverse(text.len()));
        for (place, text) in own.into_iter().filter(|(_, text)| !text.is_empty()) {
            derived = replace_word(&derived, text, &format!("\0{place}"));
        }
        let paths: Vec<String> = self
            .settings
            .iter()
            .map(|setting| setting.path.to_string())
            .collect();
        let named = [name, namespace].map(|name| vocabulary.within(name));
        sha256_hex(format!(
            "{}{derived}",
            json!([self.parameters, paths, self.inputs, named])
        ))
    }
}

/// Not within a longer word, since a claim may be called `a`.
fn replace_word(text: &str, word: &str, by: &str) -> String {
    let (mut replaced, mut copied) = (String::with_capacity(text.len()), 0);
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        if stands_alone(text, start, end) {
            replaced.extend([&text[copied..start], by]);
            copied = end;
        }
    }
    replaced + &text[copied..]
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::decide::resources::fixtures::{composite, instance};

    const TEMPLATE: &str = r#"{{ if hasPrefix "legacy-" .namespace }} {{ if eq .state "modifying" }} {{ if hasPrefix "15" .version }} {{ if gt .replicas 1 }}"#;

    fn likeness(edit: Value) -> String {
        let mut given = json!({"name": "orders", "namespace": "shop", "size": "small", "to": "14", "state": "available",
            "arn": "arn:7", "multiAz": false, "inputs": [], "owner": "orders", "version": "16.4", "replicas": 1,
            "usedBytes": 7, "label": "available", "note": "available"});
        json_patch::merge(&mut given, &edit);
        let mut live = composite([("db", instance(json!({"days": "7"})))]);
        Arc::make_mut(&mut live.object).0["metadata"]["name"] = "its-composite".into();
        let db = &mut live.children.get_mut("db").unwrap().object;
        Arc::make_mut(db).0["status"] = [
            "state",
            "arn",
            "multiAz",
            "version",
            "replicas",
            "usedBytes",
        ]
        .into_iter()
        .map(|key| (key, given[key].clone()))
        .collect();
        Arc::make_mut(db).0["metadata"]["labels"] = json!({"phase": given["label"]});
        Arc::make_mut(db).0["metadata"]["annotations"] = json!({"phase": given["note"]});
        let mut future = live.clone();
        Arc::make_mut(&mut future.children.get_mut("db").unwrap().object).0["spec"]["forProvider"] =
            json!({"days": given["to"], "owner": given["owner"]});
        let traits = Traits {
            claim: &Object(
                json!({"metadata": {"name": given["name"], "namespace": given["namespace"]}}),
            ),
            live: &live,
            parameters: given["size"].clone(),
            settings: &[],
            annotations: Labels::new(),
            inputs: given["inputs"].clone(),
            renders: [&future, &future, &live],
        };
        let revision = Object(json!({"spec": {"template": TEMPLATE}}));
        traits.likeness(&Vocabulary::of([&revision, &revision]))
    }

    #[test]
    fn claims_may_differ_in_their_names_and_ids() {
        for name in ["ledger", "a"] {
            let other = json!({"name": name, "owner": name, "namespace": "bank", "arn": "arn:2", "usedBytes": 9});
            assert_eq!(likeness(other), likeness(json!({})));
        }
    }

    #[test]
    fn whatever_a_template_could_ask_about_tells_claims_apart() {
        for edit in [
            json!({"size": "large"}),
            json!({"to": "x7Gq"}),
            json!({"owner": "someone"}),
            json!({"namespace": "legacy-shop"}),
            json!({"name": "mylegacydb", "owner": "mylegacydb"}),
            json!({"state": "modifying"}),
            json!({"multiAz": true}),
            json!({"version": "15.4"}),
            json!({"replicas": 2}),
            json!({"label": "modifying"}),
            json!({"note": "modifying"}),
            json!({"inputs": ["environment"]}),
        ] {
            assert_ne!(likeness(edit.clone()), likeness(json!({})), "{edit}");
        }
    }
}
