//! `revroll init`.

mod cohorts;
mod gates;

use anyhow::{Context, bail};
use jiff::Timestamp;
use serde_json::Value;

use self::gates::{Clues, ServiceKind};
use super::{Answer, Connection, inventory, output, runs};
use crate::{
    api::{names::API_VERSION, reference::Kind, rollout::RevisionRollout, text::counted},
    cluster::access::{ApiError, Reader, SecretData},
    crossplane::{catalog::Catalog, revision::Revision, subject::Subject},
    decide::{plan::holds, run::follow_up::free_name},
    model::{claim::Claim, object::Object},
    report::terminal,
};

/// How many claims are looked at before giving up on finding a connection Secret.
const SAMPLES: usize = 5;

/// Draft a policy and a run from the live fleet
///
/// Cohorts come from the labels in use, and probes from a connection Secret. Nothing is created: read the draft, edit
/// it, and try it with `plan`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll init postgres > rollout.yaml
  revroll init postgres --only policy | kubectl apply -f -
  revroll init postgres --only run | revroll plan -f -")]
pub struct InitArgs {
    /// The Composition whose claims to roll out to
    composition: String,
    /// The label that tells environments apart [default: a guess]
    #[arg(long, value_name = "KEY")]
    by_label: Option<String>,
    /// Print only one of the two objects
    #[arg(long, value_enum)]
    only: Option<DraftPart>,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum DraftPart {
    Policy,
    Run,
}

pub async fn run(args: InitArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let (cluster, composition) = (connection.cluster().await?, &args.composition);
    let inventory = inventory::load_for(&*cluster, composition, None).await?;
    inventory::require_composition(composition, &inventory.revisions)?;
    let revisions = Revision::of(&*cluster, composition)
        .await
        .map_err(runs::explain)?;
    let newest = revisions
        .last()
        .context("the Composition has no revision yet")?;
    let all: Vec<Claim> = inventory.roster.of_composition(composition).collect();
    let is_movable =
        |claim: &&Claim| claim.is_ready() && holds::standing(claim, "", Timestamp::now()).is_none();
    let movable: Vec<&Claim> = all.iter().filter(is_movable).collect();
    if let Some(key) = args
        .by_label
        .as_ref()
        .filter(|key| !all.iter().any(|one| one.labels().contains_key(*key)))
    {
        bail!("no claim of {composition} has the label {key:?}");
    }

    let labels: Vec<_> = movable.iter().map(|claim| claim.labels()).collect();
    let cohorts = cohorts::draft(&labels, args.by_label.as_deref());
    let gates = gates::draft(&clues(&*cluster, &inventory.catalog, &movable, newest).await?);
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
    output::out(terminal::block(match args.only {
        None => format!("{}---\n{run}", policy_text(composition, &rules)),
        Some(DraftPart::Policy) => policy_text(composition, &rules),
        Some(DraftPart::Run) => run,
    }))?;

    let behind = all
        .iter()
        .filter(|claim| !claim.is_on(newest.name()))
        .count();
    output::note(match behind {
        0 => format!(
            "No claim is behind {}. Apply `--only policy` now, and `--only run` after you publish.",
            newest.reference
        ),
        _ => format!(
            "{behind} of {} are behind {}.",
            counted(all.len(), "claim"),
            newest.reference
        ),
    });
    Ok(Answer::Yes)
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
                output::note(format!(
                    "note: drafted no probe, since the connection Secret cannot be read: {error}"
                ));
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

/// The Secret that the claim names, or else one that its composite composes.
async fn connection_secret(
    cluster: &dyn Reader,
    subject: &Subject,
) -> Result<Option<SecretData>, ApiError> {
    let named = Object(subject.claim.0["spec"]["writeConnectionSecretToRef"].clone());
    let composed = subject
        .composite
        .iter()
        .filter_map(|xr| subject.layout.fields(xr)["resourceRefs"].as_array());
    let composed = composed
        .flatten()
        .find(|reference| reference["kind"] == "Secret")
        .cloned()
        .map(Object);
    let Some(reference) = named.text("/name").is_some().then_some(named).or(composed) else {
        return Ok(None);
    };
    match (
        subject.claim.namespace().or(reference.text("/namespace")),
        reference.text("/name"),
    ) {
        (Some(namespace), Some(name)) => cluster.secret(namespace, name).await,
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{api::selector::Labels, cli::lint, manifest::Manifest};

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
                });
                let text = policy_text(
                    "on",
                    &format!("cohorts:\n{}gates:\n{}", indent(&cohorts), indent(&gates)),
                );
                let manifest = Manifest::parse("draft", text.as_bytes()).unwrap();
                assert_eq!(lint::check(&manifest.documents[0]), [], "{text}");
            }
        }
    }
}
