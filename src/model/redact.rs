//! Keeps secret values out of everything that revroll says.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{field_path::FieldPath, tree::Tree};
use crate::api::plan::{REDACTED, is_stand_in};

/// Shorter values turn up in innocent text too often to be searched for.
const MIN_LENGTH: usize = 4;
/// Keys of a Secret that say where to connect, and whose values the resources' own names and fields show anyway.
const ADDRESS_KEYS: [&str; 10] = [
    "endpoint", "host", "hostname", "address", "port", "username", "user", "database", "dbname",
    "sslmode",
];
const SECRET_ENDINGS: [&str; 10] = [
    "password",
    "passwd",
    "passphrase",
    "token",
    "clientsecret",
    "secretkey",
    "accesskey",
    "apikey",
    "privatekey",
    "connectionstring",
];

/// The secret values seen while looking at one claim.
#[derive(Clone, Default)]
pub struct Redactor {
    values: BTreeSet<String>,
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase().replace(['_', '-'], "");
    SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether a field of `object` is secret by its place: in a Secret, even an embedded one, or under a telling name.
pub fn is_secret_field(object: &Value, path: &FieldPath) -> bool {
    let mut parent = FieldPath::default();
    for step in &path.0 {
        let holder = parent.get(object).unwrap_or(&Value::Null);
        parent.0.push(step.clone());
        let name = parent.keys().next_back().unwrap_or_default();
        let is_named_value = name == "value" && holder["name"].as_str().is_some_and(is_secret_name);
        if is_named_value || (holder["kind"] == "Secret" && matches!(name, "data" | "stringData")) {
            return true;
        }
    }
    path.keys().next_back().is_some_and(is_secret_name)
        && !path.get(object).is_some_and(Value::is_boolean)
}

impl Redactor {
    pub fn learn(&mut self, key: &str, value: &[u8]) {
        if value.len() >= MIN_LENGTH && !ADDRESS_KEYS.contains(&key.to_lowercase().as_str()) {
            let text = String::from_utf8_lossy(value);
            let in_url = url::form_urlencoded::byte_serialize(value).collect();
            let quoted = text.escape_debug().to_string();
            let forms = [
                BASE64_STANDARD.encode(value),
                in_url,
                quoted,
                text.trim().to_owned(),
            ];
            self.values
                .extend(forms.into_iter().filter(|form| form.len() >= MIN_LENGTH));
        }
    }

    pub fn learn_object(&mut self, object: &Value) {
        let content = object
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| *key != "metadata");
        for (path, value) in content.flat_map(|(key, value)| FieldPath::of(&[key]).leaves(value)) {
            if let Some(text) = value.as_str().filter(|_| is_secret_field(object, &path)) {
                let decoded = path
                    .keys()
                    .any(|key| key == "data")
                    .then(|| BASE64_STANDARD.decode(text).ok())
                    .flatten();
                self.learn(
                    path.keys().next_back().unwrap_or_default(),
                    decoded.as_deref().unwrap_or(text.as_bytes()),
                );
            }
        }
    }

    pub fn learn_tree(&mut self, tree: &Tree) {
        self.learn_object(&tree.object.0);
        tree.connection
            .iter()
            .for_each(|(key, value)| self.learn(key, value));
        tree.children
            .values()
            .for_each(|child| self.learn_tree(child));
    }

    pub fn text(&self, text: &str) -> String {
        let mut present: Vec<&String> = self
            .values
            .iter()
            .filter(|value| text.contains(*value))
            .collect();
        // Longest first, so that a secret within another does not leave the rest of that one showing.
        present.sort_by_key(|value| std::cmp::Reverse(value.len()));
        present
            .into_iter()
            .fold(text.to_owned(), |text, value| text.replace(value, REDACTED))
    }

    /// `value`, which lies at `path` in `object`, with nothing secret left in it.
    pub fn value(&self, object: &Value, path: &FieldPath, value: &Value) -> Value {
        match value {
            Value::Object(fields) => fields
                .iter()
                .map(|(key, inner)| (self.text(key), self.value(object, &path.key(key), inner)))
                .collect(),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| self.value(object, &path.index(index), item))
                .collect(),
            Value::String(text) if is_stand_in(text) => value.clone(),
            _ if is_secret_field(object, path) => REDACTED.into(),
            Value::String(text) => self.text(text).into(),
            _ => value.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_known_value_is_hidden_in_any_text_plain_or_encoded() {
        let mut redactor = Redactor::default();
        redactor.learn("password", b"p@ss word");
        redactor.learn("username", b"orders");
        assert_eq!(
            redactor.text("orders: p@ss word, p%40ss+word, cEBzcyB3b3Jk"),
            "orders: (redacted), (redacted), (redacted)"
        );
    }

    #[test]
    fn a_field_is_hidden_by_its_place_even_when_its_value_is_new() {
        let object = json!({"spec": {
            "manifest": {"kind": "Secret", "data": {"uri": "eA=="}},
            "env": [{"name": "DB_PASSWORD", "value": "x"}, {"name": "MODE", "value": "fast"}],
            "masterPassword": "y", "autoGeneratePassword": true, "passwordSecretRef": {"key": "password"}}});
        assert_eq!(
            Redactor::default().value(&object, &FieldPath::default(), &object),
            json!({"spec": {
                "manifest": {"kind": "Secret", "data": {"uri": REDACTED}},
                "env": [{"name": "DB_PASSWORD", "value": REDACTED}, {"name": "MODE", "value": "fast"}],
                "masterPassword": REDACTED, "autoGeneratePassword": true, "passwordSecretRef": {"key": "password"}}})
        );
    }
}
