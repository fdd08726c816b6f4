//! Keeps secret values out of everything that revroll says.

use std::{cmp::Reverse, collections::BTreeMap};

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::{address_keys::is_address_key, base64_runs, field_path::FieldPath, tree::Tree};
use crate::api::{
    plan::{REDACTED, is_stand_in},
    text::stands_alone,
};

/// Shorter values turn up in innocent text too often to be searched for, unless they are known to be credentials.
const MIN_LENGTH: usize = 4;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
/// What each common URL encoder escapes.
const ESCAPED: [&AsciiSet; 6] = [
    NON_ALPHANUMERIC,
    RESERVED,
    // HTML forms.
    &RESERVED.add(b'~').remove(b'*'),
    // Python's `quote`.
    &RESERVED.remove(b'/'),
    // JavaScript's `encodeURIComponent`.
    &RESERVED
        .remove(b'!')
        .remove(b'*')
        .remove(b'\'')
        .remove(b'(')
        .remove(b')'),
    // Go, in a URL's user and password.
    &RESERVED
        .remove(b'$')
        .remove(b'&')
        .remove(b'+')
        .remove(b',')
        .remove(b';')
        .remove(b'='),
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

/// Text that a function, a Job, a provider or a server wrote, which may quote a secret. It cannot be printed or
/// compared until a [`Redactor`] has opened it.
#[derive(Clone)]
pub struct Untrusted(String);

impl<Text: Into<String>> From<Text> for Untrusted {
    fn from(text: Text) -> Self {
        Self(text.into())
    }
}

impl Untrusted {
    /// For an answer in a protocol that revroll reads. Any prose in it is as untrusted as the whole.
    pub(crate) fn parse<Answer: DeserializeOwned>(&self) -> Option<Answer> {
        serde_json::from_str(&self.0).ok()
    }
}

/// The values to take out of text that someone else wrote. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default)]
pub struct Redactor {
    /// What stands in for each form of each secret value.
    secrets: BTreeMap<String, String>,
    /// The same for users, hosts and databases.
    names: BTreeMap<String, String>,
}

/// A value as programs print it: plain, quoted, in base64, in hex and in URLs.
fn forms(value: &[u8]) -> Vec<String> {
    let whole = String::from_utf8_lossy(value);
    let mut forms = vec![whole.trim().to_owned(), BASE64_STANDARD.encode(value)];
    if value.len() >= MIN_LENGTH {
        forms.extend([hex::encode(value), hex::encode_upper(value)]);
    }
    for text in [&*whole, whole.trim()] {
        let quoted = Value::from(text).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        let by_go = in_json
            .replace('&', "\\u0026")
            .replace('<', "\\u003c")
            .replace('>', "\\u003e");
        forms.extend([in_json.to_owned(), by_go]);
        forms.extend([
            BASE64_STANDARD.encode(text),
            text.escape_debug().to_string(),
        ]);
        for escaped in ESCAPED {
            let in_url = utf8_percent_encode(text, escaped).to_string();
            forms.extend([in_url.replace("%20", "+"), in_url]);
        }
    }
    forms
}

pub(crate) fn is_secret_name(name: &str) -> bool {
    let backwards = || {
        name.chars()
            .rev()
            .filter(|each| !matches!(each, '_' | '-'))
            .flat_map(char::to_lowercase)
    };
    let last = backwards().next();
    SECRET_ENDINGS.iter().any(|ending| {
        ending.chars().next_back() == last
            && ending.chars().rev().eq(backwards().take(ending.len()))
    })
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

/// A quick look that `is_secret_field` would agree with, since most objects have no such field.
fn may_hold_secret(key: &str, value: &Value) -> bool {
    is_secret_name(key)
        || match value {
            Value::Object(fields) => fields
                .iter()
                .any(|(key, inner)| may_hold_secret(key, inner)),
            Value::Array(items) => items.iter().any(|item| may_hold_secret("", item)),
            _ => key == "kind" && value == "Secret",
        }
        || key == "value"
}

impl Redactor {
    /// Hides what a Secret holds under `key`, unless it is an address or very short.
    pub fn learn(&mut self, key: &str, value: &[u8]) {
        if value.trim_ascii().len() >= MIN_LENGTH && !is_address_key(key) {
            self.hide(value, REDACTED);
        }
        // Even an address may be a URL with a password, which an error can quote alone.
        let url = str::from_utf8(value)
            .ok()
            .and_then(|text| Url::parse(text).ok());
        if let Some(password) = url.as_ref().and_then(Url::password) {
            let password: Vec<u8> = percent_decode_str(password).collect();
            if password.len() >= MIN_LENGTH {
                self.hide(&password, REDACTED);
            }
        }
    }

    /// Hides a password or token behind `<label>`, however short it is.
    pub(crate) fn credential(&mut self, label: &str, value: &str) {
        self.hide(value.as_bytes(), &format!("<{label}>"));
    }

    /// Hides a user, host or database name where it is a whole word, since it may be as plain as "app".
    pub(crate) fn name(&mut self, label: &str, value: &str) {
        if !value.trim().is_empty() {
            self.names
                .entry(value.trim().to_owned())
                .or_insert_with(|| format!("<{label}>"));
        }
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        self.secrets.extend(other.secrets);
        self.names.extend(other.names);
    }

    fn hide(&mut self, value: &[u8], stand_in: &str) {
        if String::from_utf8_lossy(value).trim().is_empty() {
            return;
        }
        for form in forms(value) {
            self.secrets
                .entry(form)
                .or_insert_with(|| stand_in.to_owned());
        }
    }

    pub fn learn_object(&mut self, object: &Value) {
        let content = object
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, value)| {
                *key != "metadata" && (object["kind"] == "Secret" || may_hold_secret(key, value))
            });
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

    /// Call it before clipping, which could leave half a value.
    pub fn text(&self, text: &str) -> String {
        let is_word = |found: &Occurrence<'_>| stands_alone(text, found.start, found.end);
        let names = occurrences(&self.names, text).filter(is_word);
        replace(text, self.secrets_in(text).chain(names))
    }

    /// The only way to read outside text as text.
    pub(crate) fn open(&self, outside: &Untrusted) -> String {
        self.text(&outside.0)
    }

    /// The values as they stand, and every stretch of base64 that holds one, since half of that would give it away.
    fn secrets_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Occurrence<'a>> {
        let stretches = base64_runs::find(if self.secrets.is_empty() { "" } else { text });
        let encoded = stretches.filter_map(|stretch| {
            let decoded = base64_runs::readings(stretch.as_str());
            let is_telling = |form: &str| {
                form.chars()
                    .filter(|each| *each != char::REPLACEMENT_CHARACTER)
                    .count()
                    >= MIN_LENGTH
            };
            let (_, stand_in) = self
                .secrets
                .iter()
                .find(|(form, _)| decoded.contains(form.as_str()) && is_telling(form))?;
            Some(Occurrence {
                start: stretch.start(),
                end: stretch.end(),
                stand_in,
            })
        });
        occurrences(&self.secrets, text).chain(encoded)
    }

    /// A query's result keeps names, which it may well return and `expect` compare.
    pub(crate) fn result(&self, value: Value) -> Value {
        let clean = |text: &str| replace(text, self.secrets_in(text));
        match value {
            Value::String(text) => Value::String(clean(&text)),
            Value::Array(items) => items.into_iter().map(|item| self.result(item)).collect(),
            Value::Object(fields) => fields
                .into_iter()
                .map(|(key, item)| (clean(&key), self.result(item)))
                .collect(),
            other => other,
        }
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

struct Occurrence<'a> {
    start: usize,
    end: usize,
    stand_in: &'a str,
}

fn occurrences<'a>(
    hidden: &'a BTreeMap<String, String>,
    text: &'a str,
) -> impl Iterator<Item = Occurrence<'a>> {
    let present = hidden
        .iter()
        .filter(move |(value, _)| text.contains(value.as_str()));
    present.flat_map(move |(value, stand_in)| {
        text.match_indices(value.as_str())
            .map(move |(start, found)| Occurrence {
                start,
                end: start + found.len(),
                stand_in,
            })
    })
}

/// Values that overlap go as one, so that no part of either shows.
fn replace<'a>(text: &str, found: impl Iterator<Item = Occurrence<'a>>) -> String {
    let mut found: Vec<Occurrence<'_>> = found.collect();
    found.sort_by_key(|occurrence| (occurrence.start, Reverse(occurrence.end)));
    let mut clean = String::new();
    let mut done = 0;
    for occurrence in found {
        if occurrence.start >= done {
            clean.push_str(&text[done..occurrence.start]);
            clean.push_str(occurrence.stand_in);
        }
        done = done.max(occurrence.end);
    }
    clean + &text[done..]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_inside_base64_is_masked_at_any_alignment() {
        use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
        let mut redactor = Redactor::default();
        redactor.learn("password", b"s3cr?t>>pw&");
        for user in ["", "a:", "ab:", "abc:", &"a long name ".repeat(4)] {
            for end in ["", "@", "@db"] {
                let plain = format!("{user}s3cr?t>>pw&{end}");
                let once = BASE64_STANDARD.encode(&plain);
                let twice = BASE64_STANDARD.encode(format!(
                    r#"{{"auths":{{"registry.example.org":{{"auth":"{once}"}}}}}}"#
                ));
                let wrapped = format!("{}\n  {}", &twice[..64], &twice[64..]);
                for encoded in [
                    BASE64_URL_SAFE_NO_PAD.encode(&plain),
                    format!("x/{once}"),
                    once,
                    twice,
                    wrapped,
                ] {
                    assert_eq!(
                        redactor.text(&format!("Basic {encoded}.")),
                        "Basic (redacted).",
                        "{encoded}"
                    );
                }
            }
        }
        for form in [&hex::encode("s3cr?t>>pw&"), r"s3cr?t\u003e\u003epw\u0026"] {
            assert_eq!(redactor.text(&format!("got {form}")), "got (redacted)");
        }
        let innocent = format!(
            "certificate: {}",
            BASE64_STANDARD.encode("nothing secret in here")
        );
        assert_eq!(redactor.text(&innocent), innocent);
    }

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
            redactor().text("application user \"app\" sent xapp/s3cretx and app%2Fs3cret"),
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

    #[test]
    fn every_common_form_is_hidden_however_the_value_was_learnt() {
        let value = "pa-ss@w.rd ~/$!\"";
        let mut learnt = Redactor::default();
        learnt.learn("password", value.as_bytes());
        let mut told = Redactor::default();
        told.credential("password", value);
        for form in [
            value,
            "pa-ss@w.rd ~/$!\\\"",
            &BASE64_STANDARD.encode(value),
            "pa%2Dss%40w%2Erd%20%7E%2F%24%21%22",
            "pa-ss%40w.rd%20~%2F%24%21%22",
            "pa-ss%40w.rd+~%2F%24%21%22",
            "pa-ss%40w.rd+%7E%2F%24%21%22",
            "pa-ss%40w.rd%20~/%24%21%22",
            "pa-ss%40w.rd%20~%2F%24!%22",
            "pa-ss%40w.rd%20~%2F$%21%22",
        ] {
            assert_eq!(learnt.text(form), REDACTED);
            assert_eq!(told.text(form), "<password>");
        }
    }

    #[test]
    fn values_that_overlap_leave_nothing_of_either() {
        let mut redactor = Redactor::default();
        redactor.learn("token", b"abcdef");
        redactor.learn("password", b"efghijk");
        assert_eq!(redactor.text("<abcdefghijk>"), "<(redacted)>");
    }

    #[test]
    fn the_password_in_an_address_is_hidden_and_the_address_is_not() {
        let mut redactor = Redactor::default();
        redactor.learn("endpoint", b"redis://:s3%40cret@cache");
        redactor.learn("privateIP", b"10.0.0.7");
        assert_eq!(
            redactor.text("s3@cret at cache, 10.0.0.7"),
            "(redacted) at cache, 10.0.0.7"
        );
    }
}
