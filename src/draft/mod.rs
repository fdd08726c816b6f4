//! Drafts a policy and a run from the live fleet, as commented YAML.

mod cohorts;
mod gates;

use anyhow::bail;
use jiff::Timestamp;
use serde_json::Value;

use self::gates::{Clues, ServiceKind};
use crate::{
    api::{names::API_VERSION, reference::Kind, rollout::RevisionRollout},
    cluster::access::{ApiError, Reader, SecretData},
    crossplane::{
        catalog::Catalog, claim_secret, inventory::Inventory, revision::Revision, subject::Subject,
    },
    decide::{
        gate::secret_choice::{SecretChoice, SecretNeeds},
        plan::holds,
        run::follow_up::free_name,
    },
    model::claim::Claim,
};

/// How many claims are looked at before giving up on finding a connection Secret.
const SAMPLES: usize = 5;

pub(crate) struct Draft {
    pub policy: String,
    pub run: String,
    pub claims: usize,
    /// How many of the claims are not on the run's target.
    pub behind: usize,
    /// Why there is no probe, where the connection Secret may not be read.
    pub secret_refused: Option<ApiError>,
}

impl Draft {
    /// `by_label` tells environments apart. Without it, the label is guessed.
    pub async fn from_fleet(
        cluster: &dyn Reader,
        inventory: &Inventory,
        newest: &Revision,
        by_label: Option<&str>,
    ) -> anyhow::Result<Self> {
        let composition = newest.composition();
        let all: Vec<Claim> = inventory.roster.of_composition(composition).collect();
        let is_movable = |claim: &&Claim| {
            claim.is_ready() && holds::standing(claim, "", Timestamp::now()).is_none()
        };
        let movable: Vec<&Claim> = all.iter().filter(is_movable).collect();
        if let Some(key) =
            by_label.filter(|key| !all.iter().any(|one| one.labels().contains_key(*key)))
        {
            bail!("no claim of {composition} has the label {key:?}");
        }

        let labels: Vec<_> = movable.iter().map(|claim| claim.labels()).collect();
        let cohorts = cohorts::draft(&labels, by_label);
        let clues = clues(cluster, &inventory.catalog, &movable, newest).await?;
        let gates = gates::draft(&clues);
        let rules = format!("cohorts:\n{}gates:\n{}", indent(&cohorts), indent(&gates));
        // Where revroll is not installed yet, no name is taken.
        let taken = cluster
            .list(&Kind::of::<RevisionRollout>(), None, "")
            .await
            .unwrap_or_default();
        let base = format!("{composition}-r{}", newest.reference.revision);
        let run = run_text(
            &free_name(&base, |name| taken.iter().any(|run| run.name() == name)),
            composition,
            newest,
        );
        Ok(Self {
            policy: policy_text(composition, &rules),
            run,
            claims: all.len(),
            behind: all
                .iter()
                .filter(|claim| !claim.is_on(newest.name()))
                .count(),
            secret_refused: clues.secret_refused,
        })
    }
}

fn policy_text(composition: &str, rules: &str) -> String {
    format!(
        "apiVersion: {API_VERSION}
kind: RolloutPolicy
metadata:
  name: {}
spec:
  pin: true     # keep claims off Automatic, and start new ones on the last proven revision
  guard: Deny   # refuse to publish while some claim would jump
  guardFunctions: Deny  # refuse new code in a Function that pinned claims call; see `revroll stamp`
  notices: true  # tell each owner, in their namespace, what is coming; see `revroll explain`
  start: Never  # OnPublish starts a run for each new revision
  template:
{}",
        word(composition),
        indent(&indent(rules))
    )
}

fn run_text(name: &str, composition: &str, target: &Revision) -> String {
    format!(
        "# Cohorts and gates come from the RolloutPolicy.
apiVersion: {API_VERSION}
kind: RevisionRollout
metadata:
  name: {}
spec:
  composition: {}
  requirePolicy: true
  target:
    name: {}  # revision {}
",
        word(name),
        word(composition),
        word(target.name()),
        target.reference.revision
    )
}

fn indent(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}

/// Text as a YAML scalar, quoted unless every reader takes it for the same text.
fn word(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "-_./".contains(character))
        && crate::manifest::scalar::resolve(text).is_string();
    if is_plain {
        text.to_owned()
    } else {
        Value::from(text).to_string()
    }
}

/// What the first claim with a connection Secret tells about all of them.
async fn clues(
    cluster: &dyn Reader,
    catalog: &Catalog,
    claims: &[&Claim],
    target: &Revision,
) -> anyhow::Result<Clues> {
    let mut clues = Clues::default();
    for claim in claims.iter().take(SAMPLES) {
        let Some(subject) = Subject::load(cluster, catalog, claim.reference()).await? else {
            continue;
        };
        let secret = match connection_secret(cluster, &subject).await {
            Err(error) if error.is_forbidden() => {
                clues.secret_refused = Some(error);
                break;
            }
            other => other?,
        };
        let Some(secret) = secret else { continue };
        let schema = catalog
            .defining(&subject.claim.kind())
            .map(|xrd| xrd.schema.clone())
            .unwrap_or_default();
        let pipeline = target.object.0["spec"].to_string();
        clues.service =
            ServiceKind::guess(&secret, &format!("{} {pipeline}", target.composition()));
        clues.scratch = gates::scratch_claim(&subject.claim, &schema, &pipeline);
        clues.namespaced = subject.claim.namespace().is_some();
        break;
    }
    Ok(clues)
}

/// The Secret that a probe would read.
async fn connection_secret(
    cluster: &dyn Reader,
    subject: &Subject,
) -> Result<Option<SecretData>, ApiError> {
    let needs = SecretNeeds {
        address: true,
        keys: Vec::new(),
    };
    match claim_secret::find(cluster, subject, subject.claim.namespace(), &needs).await? {
        SecretChoice::Found(place) => cluster.secret(&place.namespace, &place.name).await,
        SecretChoice::Unsure(_) => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::selector::Labels,
        manifest::{Manifest, lint},
        model::object::Object,
    };

    #[test]
    fn every_draft_passes_lint_even_with_awkward_label_values() {
        let claim = Object(json!({"apiVersion": "example.org/v1", "kind": "Database",
            "spec": {"writeConnectionSecretToRef": {"name": "a"}}}));
        let scratch = gates::scratch_claim(&claim, &Value::Null, "params.restoreFrom");
        for values in [
            &[][..],
            &["prod"],
            &[
                "no",
                "1.10",
                "no",
                "Dev_EU",
                "dev.eu",
                "canary",
                "remaining",
                "",
                "prod",
            ],
        ] {
            let labels: Vec<Labels> = values
                .iter()
                .map(|value| [("env".into(), (*value).into())].into())
                .collect();
            for service in [
                None,
                Some(ServiceKind::Postgres),
                Some(ServiceKind::Mysql),
                Some(ServiceKind::Redis),
                Some(ServiceKind::Tcp),
            ] {
                let cohorts = cohorts::draft(
                    &labels
                        .iter()
                        .cycle()
                        .take(3 * labels.len())
                        .collect::<Vec<_>>(),
                    None,
                );
                let gates = gates::draft(&Clues {
                    service,
                    scratch: scratch.clone(),
                    namespaced: true,
                    secret_refused: None,
                });
                let text = policy_text(
                    "on",
                    &format!("cohorts:\n{}gates:\n{}", indent(&cohorts), indent(&gates)),
                );
                let manifest = Manifest::parse("draft", text.as_bytes()).unwrap();
                assert_eq!(
                    lint::review(&[&manifest.documents[0]]).mistakes,
                    [],
                    "{text}"
                );
            }
        }
    }
}
