//! The service that the provider calls: it keeps settings, enforces its rules and drives PostgreSQL.

use std::{collections::BTreeMap, net::IpAddr, sync::Mutex};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::Postgres;
use crate::{
    kubernetes::object::{SecretData, items, name, namespace, sha256, text},
    sync::lock,
};

const MAX_RETENTION_DAYS: i64 = 35;

/// An external resource. It outlives an orphaned managed resource, and another of the same identity adopts it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum External {
    Instance(String),
    NetworkRule(String),
    Bucket(String),
}

impl External {
    pub fn of(resource: &Value) -> Self {
        let own = format!("{}/{}", namespace(resource), name(resource));
        match text(&resource["kind"]) {
            "Instance" => Self::instance(
                resource["spec"]["forProvider"]["identifier"]
                    .as_str()
                    .unwrap_or(name(resource)),
            ),
            "NetworkRule" => Self::NetworkRule(own),
            _ => Self::Bucket(own),
        }
    }

    fn instance(identifier: &str) -> Self {
        Self::Instance(database_name(identifier))
    }

    /// What the service chooses where a request says nothing.
    pub fn defaults(&self) -> Value {
        match self {
            Self::Instance(_) => {
                json!({"engineVersion": "15", "region": "eu-1", "storageGB": 20, "backupRetentionDays": 1})
            }
            _ => json!({}),
        }
    }
}

/// A name that fits PostgreSQL's 63 bytes and is safe between double quotes.
fn database_name(identifier: &str) -> String {
    let safe: String = identifier
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || "-._".contains(*c))
        .collect();
    if safe == identifier && safe.len() < 64 {
        safe
    } else {
        format!("{safe:.54}-{:.8}", sha256(identifier))
    }
}

pub struct Cloud {
    pub postgres: Postgres,
    settings: Mutex<BTreeMap<External, Value>>,
    /// Held while databases come and go or access changes, so that two resources never interleave.
    changing: tokio::sync::Mutex<()>,
}

impl Cloud {
    pub fn new(postgres: Postgres) -> Self {
        Self {
            postgres,
            settings: Mutex::default(),
            changing: tokio::sync::Mutex::default(),
        }
    }

    pub fn observe(&self, external: &External) -> Option<Value> {
        lock(&self.settings).get(external).cloned()
    }

    pub async fn put(&self, external: &External, wanted: &Value) -> Result<()> {
        let _changing = self.changing.lock().await;
        match external {
            External::Instance(database) => {
                let current = self.observe(external);
                check_instance(current.as_ref(), wanted)?;
                if current.is_none() {
                    self.create_instance(database, wanted["restoreFrom"].as_str())
                        .await?;
                }
            }
            External::NetworkRule(_) => items(&wanted["cidrs"])
                .iter()
                .try_for_each(|cidr| check_cidr(text(cidr)))?,
            External::Bucket(_) => {}
        }
        lock(&self.settings).insert(external.clone(), wanted.clone());
        self.enforce_rules(external).await
    }

    pub async fn delete(&self, external: &External) -> Result<()> {
        let _changing = self.changing.lock().await;
        if let External::Instance(database) = external {
            self.postgres.remove(database).await?;
        }
        lock(&self.settings).remove(external);
        self.enforce_rules(external).await
    }

    pub fn connection_details(&self, external: &External) -> SecretData {
        let External::Instance(database) = external else {
            return SecretData::new();
        };
        let details = [
            ("endpoint", "127.0.0.1".to_owned()),
            ("port", self.postgres.port.to_string()),
            ("username", database.clone()),
            ("password", self.postgres.password_of(database)),
            ("database", database.clone()),
        ];
        details
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value.into_bytes()))
            .collect()
    }

    /// A restore takes the source's latest state. A source that retains no backups yields tables without rows.
    async fn create_instance(&self, database: &str, source: Option<&str>) -> Result<()> {
        let Some(source) = source else {
            return self.postgres.create(database, None).await;
        };
        let settings = self.observe(&External::instance(source));
        let settings = settings
            .with_context(|| format!("InstanceNotFound: no instance {source:?} to restore from"))?;
        let backup = self
            .postgres
            .back_up(&database_name(source), settings["backupRetentionDays"] != 0)
            .await?;
        self.postgres.create(database, Some(&backup)).await
    }

    async fn enforce_rules(&self, changed: &External) -> Result<()> {
        if !matches!(changed, External::NetworkRule(_)) {
            return Ok(());
        }
        let mut rules = Vec::new();
        for (_, rule) in lock(&self.settings)
            .iter()
            .filter(|(key, _)| matches!(key, External::NetworkRule(_)))
        {
            let database = database_name(text(&rule["instance"]));
            rules.extend(
                items(&rule["cidrs"])
                    .iter()
                    .map(|cidr| (database.clone(), text(cidr).to_owned())),
            );
        }
        self.postgres.admit(&rules).await
    }
}

fn check_instance(current: Option<&Value>, wanted: &Value) -> Result<()> {
    let days = wanted["backupRetentionDays"].as_i64().unwrap_or_default();
    ensure!(
        (0..=MAX_RETENTION_DAYS).contains(&days),
        "InvalidParameterValue: backupRetentionDays must be between 0 and {MAX_RETENTION_DAYS}, not {days}"
    );
    let Some(current) = current else {
        return Ok(());
    };
    if current["region"] != wanted["region"] {
        bail!(
            "refuse to update the external resource: changing the argument \"region\" requires replacing it"
        );
    }
    let number = |value: &Value| value.as_f64().or_else(|| text(value).parse().ok());
    for field in ["engineVersion", "storageGB"] {
        let (from, to) = (&current[field], &wanted[field]);
        ensure!(
            number(to) >= number(from),
            "InvalidParameterCombination: {field} cannot go down from {from} to {to}"
        );
    }
    Ok(())
}

/// One bad line would make PostgreSQL ignore every later change of access.
fn check_cidr(cidr: &str) -> Result<()> {
    let parts = cidr
        .split_once('/')
        .and_then(|(ip, bits)| ip.parse::<IpAddr>().ok().zip(bits.parse::<u8>().ok()));
    let valid = parts.is_some_and(|(ip, bits)| bits <= if ip.is_ipv4() { 32 } else { 128 });
    ensure!(valid, "InvalidParameterValue: {cidr:?} is not a CIDR block");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_or_odd_identifiers_get_short_distinct_names() {
        let (a, b) = (
            database_name(&"a".repeat(80)),
            database_name(&"a".repeat(81)),
        );
        assert!(a.len() == 63 && a != b);
        assert!(!database_name("x\"y").contains('"'));
        assert_eq!(database_name("shop.orders-db"), "shop.orders-db");
    }

    #[test]
    fn engines_go_up_but_not_down() {
        let engine = |version: &str| json!({"engineVersion": version});
        assert!(check_instance(Some(&engine("9")), &engine("15")).is_ok());
        assert!(check_instance(Some(&engine("16")), &engine("15")).is_err());
    }
}
