//! `revroll hold`, `release` and `accept`: what an owner says about a claim.
//!
//! These write under revroll's own field manager. Flux erases what `kubectl annotate` wrote.

use anyhow::bail;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Answer, Usage, connection::Connection, output, own_claim::OwnClaim};
use crate::{
    api::{duration::Duration, names, reference::Kind},
    cluster::access::{Reader, Writer},
    crossplane::claim_reader::last_applied,
    decide::{plan::holds::end_of_hold, resources::ownership::managers, spec::windows::Recurring},
    model::object::Object,
    report::terminal::line,
};

/// Keep a claim on its revision, or let it move only within a window
///
/// A move that has begun is not undone.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll hold orders -n shop --reason 'year-end freeze' --until 2027-01-10
  revroll hold database/orders -n shop --window '0 2 * * SAT;4h;Europe/Berlin'")]
pub struct HoldArgs {
    #[command(flatten)]
    claim: OwnClaim,
    /// Why, for whoever reads the run's holdouts
    #[arg(long, value_name = "TEXT", required_unless_present_any = ["window", "until"])]
    reason: Option<String>,
    /// When the hold ends: a date, a time such as 2027-01-10T08:00:00Z, or a span such as 3d [default: never]
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    /// When it may move, as <cron>;<duration>;<zone>
    #[arg(long, value_name = "WINDOW")]
    window: Option<String>,
}

/// Lift a claim's hold
#[derive(clap::Args)]
#[command(after_help = "Example:\n  revroll release orders -n shop")]
pub struct ReleaseArgs {
    #[command(flatten)]
    claim: OwnClaim,
    /// Remove its window instead
    #[arg(long)]
    window: bool,
}

/// Let a claim move to one revision despite its conflicts with it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  revroll accept ledger -n shop postgres-1a2b3c4")]
pub struct AcceptArgs {
    #[command(flatten)]
    claim: OwnClaim,
    /// The name of the CompositionRevision
    revision: String,
}

pub async fn hold(args: HoldArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let (mut annotations, mut said): (Value, Vec<String>) = (json!({}), Vec::new());
    if args.reason.is_some() || args.until.is_some() {
        let end = args
            .until
            .as_deref()
            .map(|text| end(text, Timestamp::now()))
            .transpose()?;
        // An earlier end that has passed would void the new hold.
        annotations = json!({names::HOLD: args.reason.unwrap_or_default(), names::HOLD_UNTIL: end});
        said.push(end.map_or_else(
            || "is on hold".to_owned(),
            |end| format!("is on hold until {end}"),
        ));
    }
    if let Some(window) = args.window {
        window
            .parse::<Recurring>()
            .map_err(|error| Usage(format!("--window: {error}")))?;
        said.push(format!("moves only within {window}"));
        annotations[names::WINDOW] = window.into();
    }
    let cluster = connection.cluster().await?;
    let claim = args.claim.find(&*cluster, connection).await?;
    annotate(&*cluster, &claim, annotations, &said.join(", and ")).await
}

fn end(text: &str, now: Timestamp) -> Result<Timestamp, Usage> {
    let span =
        || Timestamp::from_second(text.parse::<Duration>().ok()?.after(now).as_second()).ok();
    match end_of_hold(text).or_else(span) {
        Some(end) if end > now => Ok(end),
        Some(end) => Err(Usage(format!(
            "--until {end} has passed, so nothing would be held"
        ))),
        None => Err(Usage(format!(
            "--until {text:?} is not a date, a time or a span, such as 2027-01-10, 2027-01-10T08:00:00Z or 3d"
        ))),
    }
}

pub async fn release(args: ReleaseArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let cluster = connection.cluster().await?;
    let claim = args.claim.find(&*cluster, connection).await?;
    let (annotations, said) = if args.window {
        (json!({names::WINDOW: null}), "has no window")
    } else {
        (
            json!({names::HOLD: null, names::HOLD_UNTIL: null}),
            "is not on hold; a run that left it behind needs `revroll retry`",
        )
    };
    annotate(&*cluster, &claim, annotations, said).await
}

pub async fn accept(args: AcceptArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let cluster = connection.cluster().await?;
    let claim = args.claim.find(&*cluster, connection).await?;
    let revision = Kind::new("apiextensions.crossplane.io/v1", "CompositionRevision")
        .named(None, &args.revision);
    // An owner who may not read revisions is taken at their word.
    if let Ok(None) = cluster.get(&revision).await {
        bail!(
            "there is no CompositionRevision {:?}; give its name, as the claim's RevisionHeld event does",
            args.revision
        );
    }
    annotate(
        &*cluster,
        &claim,
        json!({names::ACCEPT: args.revision}),
        &format!("accepts {}", args.revision),
    )
    .await
}

async fn annotate(
    cluster: &dyn Writer,
    claim: &Object,
    annotations: Value,
    said: &str,
) -> anyhow::Result<Answer> {
    let patch = json!({"metadata": {"uid": claim.uid(), "annotations": annotations}});
    cluster.merge(&claim.reference(), &patch).await?;
    output::out(format!(
        "{}\n",
        line(format!("{} {said}", claim.reference()))
    ))?;
    for key in annotations
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key)
        .filter(|key| is_declared(claim, key))
    {
        output::note(format!(
            "warning: its manifest declares {key}, so the next sync undoes this; change it there too"
        ));
    }
    Ok(Answer::Yes)
}

fn is_declared(claim: &Object, key: &str) -> bool {
    let field = format!("f:{key}");
    last_applied(claim).is_some_and(|manifest| manifest.annotation(key).is_some())
        || managers(claim).any(|manager| {
            manager.applies
                && manager.fields["f:metadata"]["f:annotations"]
                    .get(&field)
                    .is_some()
        })
}
