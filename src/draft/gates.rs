//! Gates from what a claim's connection Secret and its Composition show. No Secret value reaches the draft.

use serde_json::{Value, json};

use super::cohorts::FIRST_COHORT;
use crate::{
    cluster::access::{ApiError, SecretData},
    manifest::write::to_yaml,
    model::object::Object,
    providers::connection_keys::KeyRole,
};

/// Parameters by which platforms name the claim to restore from.
const RESTORE_PARAMETERS: [&str; 3] = ["restoreFrom", "cloneFrom", "copyFrom"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ServiceKind {
    Postgres,
    Mysql,
    Redis,
    Tcp,
}

#[derive(Default)]
pub struct Clues {
    pub service: Option<ServiceKind>,
    /// A claim that restores a backup of another, where the Composition can do that.
    pub scratch: Option<Value>,
    pub namespaced: bool,
    pub secret_refused: Option<ApiError>,
}

impl ServiceKind {
    /// By the URI's scheme or the port, then by names in `context`, then by the keys alone.
    pub fn guess(secret: &SecretData, context: &str) -> Option<Self> {
        let has = |role: KeyRole| secret.0.keys().any(|key| KeyRole::of(key) == Some(role));
        let value = |key: &str| {
            String::from_utf8_lossy(secret.0.get(key).map_or(&[][..], Vec::as_slice)).into_owned()
        };
        let by_port = match value("port").trim() {
            "5432" => Some(Self::Postgres),
            "3306" => Some(Self::Mysql),
            "6379" | "6380" => Some(Self::Redis),
            _ => None,
        };
        let by_scheme = value("uri")
            .split_once("://")
            .and_then(|(scheme, _)| Self::named_in(scheme));
        let logs_in = has(KeyRole::Password) || has(KeyRole::Uri);
        let by_keys = if has(KeyRole::Database) {
            Self::Postgres
        } else {
            Self::Tcp
        };
        let service = by_scheme
            .or(by_port)
            .or_else(|| Self::named_in(context))
            .unwrap_or(by_keys);
        (has(KeyRole::Host) || has(KeyRole::Uri)).then_some(if logs_in || service == Self::Redis {
            service
        } else {
            Self::Tcp
        })
    }

    fn named_in(text: &str) -> Option<Self> {
        let names = [
            ("postgres", Self::Postgres),
            ("mysql", Self::Mysql),
            ("mariadb", Self::Mysql),
            ("redis", Self::Redis),
            ("valkey", Self::Redis),
        ];
        let text = text.to_lowercase();
        let found = names
            .into_iter()
            .filter_map(|(name, service)| Some((text.find(name)?, service)));
        found
            .min_by_key(|(position, _)| *position)
            .map(|(_, service)| service)
    }

    /// A query that works on any database of its type, and notices one that was emptied.
    fn table_count(self) -> Option<&'static str> {
        match self {
            Self::Postgres => Some(
                "postgres: {query: \"select count(*) from pg_tables where schemaname not in ('pg_catalog', 'information_schema')\"}",
            ),
            Self::Mysql => Some(
                "mysql: {query: \"select count(*) from information_schema.tables where table_schema = database()\"}",
            ),
            Self::Redis | Self::Tcp => None,
        }
    }
}

/// The items of a `gates` list, as YAML with comments.
pub fn draft(clues: &Clues) -> String {
    let mut text =
        "- name: provider-state  # refuses deletions, replacements and irreversible changes\n"
            .to_owned();
    text +=
        "  providerDiff: {}      # an `allow` list also refuses any change that it does not name\n";
    let Some(service) = clues.service else {
        return text
            + "# Found no connection Secret with a host, so nothing here checks that applications can connect.\n";
    };
    if !clues.namespaced {
        text +=
            "# These claims have no namespace: check where `probes` and `secret` should point.\n";
    }
    text += "- name: app-login  # guessed from the keys of a connection Secret\n  connectivity:\n";
    let Some(query) = service.table_count() else {
        return text
            + if service == ServiceKind::Redis {
                "    redis: {}\n"
            } else {
                "    tcp: {}\n"
            };
    };
    text += &format!(
        "    {query}\n    expect: result >= before  # counting the rows of a real table is stronger\n"
    );
    let Some(scratch) = &clues.scratch else {
        return text
            + "# Found no parameter that restores a backup, so there is no backupRestore gate.\n";
    };
    let object = to_yaml(scratch).unwrap_or_default();
    let object: String = object
        .lines()
        .map(|line| format!("          {line}\n"))
        .collect();
    text + &format!(
        "- name: restore  # creates a scratch claim, so only for the first cohort
  cohorts: [{FIRST_COHORT}]
  backupRestore:
    steps:
      - object:
{object}    verify:
      secret: \"{{{{ scratch }}}}\"
      {query}
      expect: restored == source
"
    )
}

/// A claim like `sample`, with only its required fields, that restores from the claim being moved.
pub fn scratch_claim(sample: &Object, schema: &Value, pipeline: &str) -> Option<Value> {
    let (spec, spec_schema) = (&sample.0["spec"], &schema["properties"]["spec"]);
    let declares = |schema: &Value, name: &str| schema["properties"][name]["type"] == "string";
    let nested_schema = &spec_schema["properties"]["parameters"];
    let source = "{{ claim.metadata.name }}";
    let restores = RESTORE_PARAMETERS.into_iter().find_map(|name| {
        if declares(spec_schema, name) {
            Some(json!({name: source}))
        } else if declares(nested_schema, name) || pipeline.contains(name) {
            Some(json!({"parameters": {name: source}}))
        } else {
            None
        }
    })?;
    let mut scratch = required(spec, spec_schema);
    json_patch::merge(&mut scratch, &restores);
    if let Some(mut secret) = spec
        .get("writeConnectionSecretToRef")
        .filter(|secret| secret.is_object())
        .cloned()
    {
        secret["name"] = "{{ scratch }}".into();
        scratch["writeConnectionSecretToRef"] = secret;
    }
    let kind = sample.kind();
    Some(
        json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": "{{ scratch }}"}, "spec": scratch}),
    )
}

fn required(value: &Value, schema: &Value) -> Value {
    if !value.is_object() {
        return value.clone();
    }
    let names = schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    Value::Object(
        names
            .map(|name| {
                (
                    name.to_owned(),
                    required(&value[name], &schema["properties"][name]),
                )
            })
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_service_is_guessed_from_the_strongest_clue() {
        let guess = |pairs: &[(&str, &str)], context: &str| {
            let data = pairs
                .iter()
                .map(|(key, value)| ((*key).to_owned(), value.as_bytes().to_vec()));
            ServiceKind::guess(&SecretData(data.collect()), context)
        };
        assert_eq!(
            guess(&[("uri", "mysql://u:p@h/db")], "postgres"),
            Some(ServiceKind::Mysql)
        );
        assert_eq!(
            guess(&[("host", "h"), ("port", "6379")], "postgres"),
            Some(ServiceKind::Redis)
        );
        assert_eq!(
            guess(&[("endpoint", "h"), ("password", "p")], "my-MariaDB"),
            Some(ServiceKind::Mysql)
        );
        assert_eq!(
            guess(&[("endpoint", "h"), ("password", "p"), ("dbname", "d")], ""),
            Some(ServiceKind::Postgres)
        );
        assert_eq!(
            guess(&[("endpoint", "h"), ("port", "5432")], ""),
            Some(ServiceKind::Tcp)
        );
        assert_eq!(guess(&[("bucket", "b")], "postgres"), None);
    }

    #[test]
    fn a_scratch_claim_copies_only_what_its_schema_requires() {
        let sample = Object(
            json!({"spec": {"parameters": {"size": 20, "owner": "payments"}, "resourceRef": {}}}),
        );
        let parameters =
            json!({"required": ["size"], "properties": {"cloneFrom": {"type": "string"}}});
        let schema = json!({"properties": {"spec": {"required": ["parameters"], "properties": {"parameters": parameters}}}});
        let expected =
            json!({"parameters": {"size": 20, "cloneFrom": "{{ claim.metadata.name }}"}});
        assert_eq!(
            scratch_claim(&sample, &schema, "").unwrap()["spec"],
            expected
        );
        assert_eq!(scratch_claim(&sample, &Value::Null, ""), None);
    }
}
