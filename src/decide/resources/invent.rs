//! Stand-in values for what a provider will report, so that a pipeline's later stages can be rendered.
//!
//! A move is simulated twice, with different stand-ins. Whatever differs between the two results follows from one,
//! however a function has encoded or combined it, and is shown as not yet known.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::{Value, json};

#[doc(hidden)]
pub use crate::released::decide::resources::invent::*;
use crate::{
    api::text::sha256_hex,
    model::{
        field_path::FieldPath,
        stand_in::MARK,
        tree::{EXTERNAL_NAME, Tree},
    },
    providers::{connection_keys::published_by, running},
};

/// How far into `status.atProvider` a schema is followed.
const MAX_DEPTH: usize = 4;

/// The `status.atProvider` fields that the text of a revision mentions.
pub fn mentioned_fields(revision: &str) -> Vec<FieldPath> {
    static MENTION: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"atProvider(\??\.\w+|\[0\])+").ok());
    let mentions = MENTION
        .iter()
        .flat_map(|mention| mention.find_iter(revision));
    let mut paths: Vec<FieldPath> = mentions
        .filter_map(|found| {
            format!("status.{}", found.as_str().replace('?', ""))
                .parse()
                .ok()
        })
        .collect();
    // Longer paths first, so that a mention of a map does not make it a string.
    paths.sort_by(|left, right| right.cmp(left));
    paths.dedup();
    paths
}

/// Which of the two simulations this is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Inventor {
    First,
    Second,
}

impl Inventor {
    /// Valid in a name, and the same whenever it is asked for the same thing.
    pub fn text(self, what: &str) -> String {
        format!("{MARK}{}", &sha256_hex(format!("{self:?} {what}"))[..6])
    }

    fn number(self) -> u16 {
        if self == Self::First { 5001 } else { 5002 }
    }

    /// Makes a new resource look as it will once its provider has created it.
    pub fn provision(self, key: &str, tree: &mut Tree, mentioned: &[FieldPath]) {
        let (is_managed, schema) = (tree.is_managed(), Arc::clone(&tree.schema));
        let published = published_by(&tree.object.kind());
        let mut status =
            running::status_once_running(&tree.object, &self.text(&format!("{key} address")));
        let object = &mut Arc::make_mut(&mut tree.object).0;
        let condition = |kind, reason| json!({"type": kind, "status": "True", "reason": reason});
        let mut conditions = vec![
            condition("Ready", "Available"),
            condition("Synced", "ReconcileSuccess"),
        ];
        conditions.extend(
            status["conditions"]
                .as_array()
                .into_iter()
                .flatten()
                .cloned(),
        );
        status["conditions"] = conditions.into();
        let reported = status["atProvider"].clone();
        FieldPath::of(&["metadata", "uid"]).set(object, self.text(key).into());
        json_patch::merge(object, &json!({"status": status}));
        if !is_managed {
            return;
        }
        let at_provider = FieldPath::of(&["status", "atProvider"]);
        let declared = schema.at(&at_provider);
        let mut state = self
            .value(declared, &format!("{key} state"), 0)
            .unwrap_or_else(|| json!({}));
        json_patch::merge(&mut state, &object["spec"]["forProvider"]);
        if !reported.is_null() {
            json_patch::merge(&mut state, &reported);
        }
        at_provider.set(object, state);
        let guesses = [at_provider.key("id"), at_provider.key("arn")];
        let undeclared = mentioned
            .iter()
            .chain(&guesses)
            .filter(|_| declared.get("properties").is_none());
        for path in undeclared.chain([&FieldPath::of(&["metadata", "annotations", EXTERNAL_NAME])])
        {
            if path.get(object).is_none() {
                path.set(object, self.text(&format!("{key} {path}")).into());
            }
        }
        if object["spec"].get("writeConnectionSecretToRef").is_some() {
            let details = published.into_iter().map(|name| {
                (
                    name.to_owned(),
                    self.text(&format!("{key} {name}")).into_bytes(),
                )
            });
            tree.connection.extend(details);
            tree.connection
                .insert("port".to_owned(), self.number().to_string().into_bytes());
        }
    }

    fn value(self, schema: &Value, what: &str, depth: usize) -> Option<Value> {
        match schema["type"].as_str().filter(|_| depth <= MAX_DEPTH)? {
            "string" => Some(self.text(what).into()),
            "integer" | "number" => Some(self.number().into()),
            "array" => Some(json!([self.value(&schema["items"], what, depth + 1)?])),
            "object" => {
                let fields = schema["properties"].as_object()?.iter();
                let invent = |(key, inner): (&String, _)| {
                    Some((
                        key.clone(),
                        self.value(inner, &format!("{what}.{key}"), depth + 1)?,
                    ))
                };
                Some(Value::Object(fields.filter_map(invent).collect()))
            }
            _ => None,
        }
    }
}

/// Makes `status.atProvider` follow the changed fields that it mirrored before.
pub fn follow_spec(tree: &mut Tree) {
    let Some(origin) = tree.origin.clone() else {
        return;
    };
    for change in super::diff::updates("", &origin, tree) {
        if let (Some(mirror), Some(to)) = (change.path.mirror(), change.to)
            && mirror.get(&origin.0).is_some()
        {
            mirror.set(&mut Arc::make_mut(&mut tree.object).0, to);
        }
    }
}
