//! Finding the Secret that a claim's application reads.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;

use super::{
    probe::{Credentials, KeyRole},
    step::{GateStep, NotPassed, render},
};
use crate::{
    api::{
        gate::{Baseline, Keys},
        text::{clip, sha256_hex},
    },
    crossplane::claim_secret,
    decide::gate::{
        retry::Setback,
        secret_choice::{SecretChoice, SecretNeeds, written_by},
    },
    expr::{Escape, Variables},
    model::{name::is_object_name, reason::Reason, redact::Redactor},
};

/// A shorter value under an unknown key, such as a region, is hidden only where it is a whole word.
const SHORTEST_CREDENTIAL: usize = 8;

/// It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default)]
pub struct ClaimSecret {
    pub name: String,
    /// Neither the gate nor the claim names it.
    was_found: bool,
    uid: String,
    values: BTreeMap<String, String>,
}

/// One value, and where a Job can get it.
#[derive(Clone)]
pub struct SecretEntry {
    pub secret: String,
    pub key: String,
    pub value: String,
}

/// Where the claim's Secrets and Jobs are.
pub fn namespace<'a>(turn: &GateStep<'a>) -> Result<&'a str, Setback> {
    let claim = &turn.context.subject.claim;
    let stated = claim
        .namespace()
        .or(turn.context.probes.namespace.as_deref());
    stated.or(claim.text("/spec/writeConnectionSecretToRef/namespace")).ok_or_else(|| {
        Reason::InvalidGate
            .failure("this composite resource has no namespace; set probes.namespace to where its Secret is")
    })
}

/// Which Secret a gate reads.
pub enum SecretSource<'a> {
    /// The gate's `secret`.
    Template(&'a str),
    /// The one that was found before the move, which is the one that the application still reads.
    Remembered(&'a str),
    Own(SecretNeeds<'a>),
}

async fn own_name(
    turn: &GateStep<'_>,
    namespace: &str,
    needs: &SecretNeeds<'_>,
) -> Result<String, NotPassed> {
    let context = turn.context;
    match claim_secret::find(context.reader, context.subject, Some(namespace), needs).await? {
        SecretChoice::Found(place) => Ok(place.name),
        SecretChoice::Unsure(why) => Err(Reason::SecretMissing.error(why).into()),
    }
}

impl ClaimSecret {
    pub async fn load(
        turn: &GateStep<'_>,
        source: SecretSource<'_>,
        variables: &Variables,
    ) -> Result<Self, NotPassed> {
        let namespace = namespace(turn)?;
        let name = match &source {
            SecretSource::Template(template) => render(template, variables, Escape::None)?,
            SecretSource::Remembered(name) => (*name).to_owned(),
            SecretSource::Own(needs) => own_name(turn, namespace, needs).await?,
        };
        let is_from_gate = matches!(source, SecretSource::Template(_));
        if !is_object_name(&name) || !is_object_name(namespace) {
            return Err(Reason::SecretInvalid
                .failure(format!("{:?} is not the name of a Secret", clip(&name, 80)))
                .into());
        }
        let secret: Option<Secret> = turn
            .context
            .reader
            .get_typed(Some(namespace), &name)
            .await?;
        let secret = secret.ok_or_else(|| {
            Reason::SecretMissing.error(format!("there is no Secret {namespace}/{name}"))
        })?;

        // A cluster-scoped composite can name any Secret. It must own it, unless the run says where to look.
        let claim = &turn.context.subject.claim;
        let is_owned = secret
            .metadata
            .owner_references
            .iter()
            .flatten()
            .any(|owner| owner.uid == claim.uid());
        let is_from_run =
            is_from_gate && (turn.context.probes.namespace.is_some() || name.contains(&turn.id()));
        if claim.namespace().is_none() && !is_owned && !is_from_run {
            let message = format!(
                "Secret {namespace}/{name} does not belong to {}; set probes.namespace and `secret`",
                claim.name()
            );
            return Err(Reason::SecretInvalid.error(message).into());
        }
        let values = secret
            .data
            .into_iter()
            .flatten()
            .map(|(key, value)| (key, String::from_utf8_lossy(&value.0).into_owned()));
        Ok(Self {
            name,
            was_found: !is_from_gate && written_by(claim).is_none(),
            uid: secret.metadata.uid.unwrap_or_default(),
            values: values.collect(),
        })
    }

    pub fn require(&self, key: &str) -> Result<(), Setback> {
        if self.values.contains_key(key) {
            return Ok(());
        }
        let present = clip(
            &self
                .values
                .keys()
                .map(String::as_str)
                .collect::<Vec<&str>>()
                .join(", "),
            100,
        );
        Err(Reason::KeyMissing.error(format!(
            "Secret {} has no key {key}, only {present}",
            self.name
        )))
    }

    /// The key for each role. With a baseline only its keys count, since the application knows no others.
    pub fn choose_keys(
        &self,
        stated: &Keys,
        baseline: Option<&Baseline>,
    ) -> Result<BTreeMap<KeyRole, String>, Setback> {
        let known: Option<Vec<&str>> = baseline.map(|baseline| {
            baseline
                .keys
                .split(',')
                .filter(|key| !key.is_empty())
                .collect()
        });
        for key in known.iter().flatten() {
            self.require(key)
                .map_err(|setback| setback.of("a key that was there before the move is gone"))?;
        }
        let is_usable = |key: &&str| {
            self.values.contains_key(*key) && known.as_ref().is_none_or(|known| known.contains(key))
        };
        let mut chosen: BTreeMap<KeyRole, String> = BTreeMap::new();
        for role in KeyRole::every() {
            role.key_in(stated)
                .map(|key| self.require(key))
                .transpose()?;
            // A cloud writes the key of an address that the instance does not have, and leaves it empty.
            let usual = role
                .usual_keys()
                .iter()
                .copied()
                .filter(is_usable)
                .min_by_key(|key| self.values.get(*key).is_none_or(String::is_empty));
            if let Some(key) = role.key_in(stated).or(usual) {
                chosen.insert(role, key.to_owned());
            }
        }
        Ok(chosen)
    }

    pub fn entries(&self, keys: &BTreeMap<KeyRole, String>) -> BTreeMap<KeyRole, SecretEntry> {
        let entry = |key: &String| {
            Some(SecretEntry {
                secret: self.name.clone(),
                key: key.clone(),
                value: self.values.get(key)?.clone(),
            })
        };
        keys.iter()
            .filter_map(|(role, key)| Some((*role, entry(key)?)))
            .collect()
    }

    fn credentials(&self, keys: &BTreeMap<KeyRole, String>) -> Credentials {
        keys.iter()
            .filter_map(|(role, key)| Some((*role, self.values.get(key)?.clone())))
            .collect()
    }

    pub fn baseline(&self, keys: &BTreeMap<KeyRole, String>) -> Baseline {
        Baseline {
            secret: self.was_found.then(|| self.name.clone()),
            keys: keys
                .values()
                .map(String::as_str)
                .collect::<Vec<&str>>()
                .join(","),
            credentials: format!(
                "{}{}",
                self.salt_tag(),
                self.credentials(keys).fingerprint(&self.uid)
            ),
        }
    }

    /// A Secret that was recreated has another salt, so its credentials cannot be compared.
    pub fn has_rotated_since(&self, baseline: &Baseline, keys: &BTreeMap<KeyRole, String>) -> bool {
        baseline.credentials.starts_with(&self.salt_tag())
            && baseline.credentials != self.baseline(keys).credentials
    }

    fn salt_tag(&self) -> String {
        sha256_hex(&self.uid).chars().take(4).chain([':']).collect()
    }

    /// For a program that may print any key, whatever it holds.
    pub fn redactor(&self) -> Redactor {
        let keys = self.choose_keys(&Keys::default(), None).unwrap_or_default();
        let mut redactor = self.credentials(&keys).redactor();
        for (key, value) in &self.values {
            let is_plain = keys.iter().any(|(role, chosen)| {
                chosen == key && ![KeyRole::Password, KeyRole::Uri].contains(role)
            });
            if is_plain || value.len() < SHORTEST_CREDENTIAL {
                redactor.name(key, value)
            } else {
                redactor.credential(key, value)
            }
        }
        redactor
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(uid: &str, values: &[(&str, &str)]) -> ClaimSecret {
        let values = values
            .iter()
            .map(|(key, value)| ((*key).to_owned(), (*value).to_owned()))
            .collect();
        ClaimSecret {
            name: "db".to_owned(),
            was_found: false,
            uid: uid.to_owned(),
            values,
        }
    }

    fn baseline() -> Baseline {
        let before = secret(
            "1",
            &[
                ("host", "db"),
                ("attribute.password", "old"),
                ("region", "eu"),
            ],
        );
        before.baseline(&before.choose_keys(&Keys::default(), None).unwrap())
    }

    #[test]
    fn a_renamed_key_is_missing_although_the_new_name_is_a_usual_one() {
        let renamed = secret("1", &[("host", "db"), ("password", "old")]);
        assert_eq!(
            renamed
                .choose_keys(&Keys::default(), Some(&baseline()))
                .unwrap_err()
                .reason,
            Reason::KeyMissing
        );
    }

    #[test]
    fn a_lingering_key_is_still_the_one_that_is_tried() {
        let both = secret(
            "1",
            &[
                ("host", "db"),
                ("password", "new"),
                ("attribute.password", "old"),
            ],
        );
        assert_eq!(
            both.choose_keys(&Keys::default(), Some(&baseline()))
                .unwrap()[&KeyRole::Password],
            "attribute.password"
        );
    }

    #[test]
    fn only_new_credentials_count_as_a_rotation() {
        let has_rotated = |uid, host, password| {
            let after = secret(uid, &[("host", host), ("attribute.password", password)]);
            after.has_rotated_since(
                &baseline(),
                &after.choose_keys(&Keys::default(), None).unwrap(),
            )
        };
        assert!(has_rotated("1", "db", "new"));
        assert!(!has_rotated("1", "moved", "old"));
        assert!(!has_rotated("2", "db", "old"));
    }

    #[test]
    fn the_clouds_keys_are_known_and_an_empty_one_is_passed_over() {
        let chosen = |values: &[(&str, &str)]| {
            let secret = secret("1", values);
            secret
                .baseline(&secret.choose_keys(&Keys::default(), None).unwrap())
                .keys
        };
        let cloud_sql = [
            ("privateIP", ""),
            ("publicIP", "192.0.2.1"),
            ("password", "p"),
            ("serverCACertificateCert", "c"),
        ];
        assert_eq!(
            chosen(&cloud_sql),
            "publicIP,password,serverCACertificateCert"
        );
        let aurora = [
            ("endpoint", "w"),
            ("reader_endpoint", "r"),
            ("master_username", "u"),
            ("attribute.master_password", "p"),
        ];
        assert_eq!(
            chosen(&aurora),
            "endpoint,master_username,attribute.master_password"
        );
        let elasticache = [
            ("configuration_endpoint_address", ""),
            ("primary_endpoint_address", "w"),
            ("attribute.auth_token", "t"),
        ];
        assert_eq!(
            chosen(&elasticache),
            "primary_endpoint_address,attribute.auth_token"
        );
    }
}
