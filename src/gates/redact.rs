//! Takes a Secret's values out of text that someone else wrote.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default)]
pub struct Redactor(Vec<Hidden>);

#[derive(Clone)]
struct Hidden {
    value: String,
    label: String,
    is_credential: bool,
}

impl Redactor {
    /// Hides a password or token wherever it appears, also percent-encoded.
    pub fn credential(&mut self, label: &str, value: &str) {
        self.add(label, value, true);
        self.add(
            label,
            &utf8_percent_encode(value.trim(), NON_ALPHANUMERIC).to_string(),
            true,
        );
    }

    /// Hides a user, host or database name where it is a whole word, since it may be as plain as "app".
    pub fn name(&mut self, label: &str, value: &str) {
        self.add(label, value, false);
    }

    fn add(&mut self, label: &str, value: &str, is_credential: bool) {
        if !value.trim().is_empty() {
            self.0.push(Hidden {
                value: value.trim().to_owned(),
                label: format!("<{label}>"),
                is_credential,
            });
            self.0
                .sort_by_key(|hidden| std::cmp::Reverse(hidden.value.len()));
        }
    }

    /// Call it before clipping, which could leave half a value.
    pub fn message(&self, text: &str) -> String {
        self.replace(text, true)
    }

    /// A result keeps names, which a query may well return and `expect` compare.
    pub fn result(&self, value: Value) -> Value {
        match value {
            Value::String(text) => Value::String(self.replace(&text, false)),
            Value::Array(items) => items.into_iter().map(|item| self.result(item)).collect(),
            Value::Object(fields) => fields
                .into_iter()
                .map(|(key, item)| (self.replace(&key, false), self.result(item)))
                .collect(),
            other => other,
        }
    }

    fn replace(&self, text: &str, with_names: bool) -> String {
        let (mut clean, mut rest) = (String::new(), text);
        while let Some(next) = rest.chars().next() {
            let found = self.0.iter().find_map(|hidden| {
                let after = rest.strip_prefix(&hidden.value)?;
                let is_word = !clean.ends_with(char::is_alphanumeric)
                    && !after.starts_with(char::is_alphanumeric);
                (hidden.is_credential || with_names && is_word).then_some((&hidden.label, after))
            });
            if let Some((label, after)) = found {
                clean.push_str(label);
                rest = after;
            } else {
                clean.push(next);
                rest = &rest[next.len_utf8()..];
            }
        }
        clean
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn redactor() -> Redactor {
        let mut redactor = Redactor::default();
        redactor.name("username", "app");
        redactor.credential("password", "app/s3cret\n");
        redactor.name("database", "");
        redactor
    }

    #[test]
    fn credentials_go_everywhere_and_names_where_they_are_words() {
        assert_eq!(
            redactor().message("application user \"app\" sent xapp/s3cretx and app%2Fs3cret"),
            "application user \"<username>\" sent x<password>x and <password>"
        );
    }

    #[test]
    fn results_lose_only_credentials() {
        assert_eq!(
            redactor().result(json!(["app", {"app/s3cret": "app/s3cret"}])),
            json!(["app", {"<password>": "<password>"}])
        );
    }
}
