//! `revroll init`.

use anyhow::Context;

use super::{Answer, Connection, claims, output, runs};
use crate::{api::text::counted, crossplane::revision::Revision, draft::Draft, report::terminal};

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
    let inventory = claims::load_for(&*cluster, composition, None).await?;
    claims::require_composition(composition, &inventory.revisions)?;
    let revisions = Revision::of(&*cluster, composition)
        .await
        .map_err(runs::explain)?;
    let newest = revisions
        .last()
        .context("the Composition has no revision yet")?;
    let draft = Draft::from_fleet(&*cluster, &inventory, newest, args.by_label.as_deref()).await?;
    if let Some(error) = &draft.secret_refused {
        output::note(format!(
            "note: drafted no probe, since the connection Secret cannot be read: {error}"
        ));
    }
    output::out(terminal::block(match args.only {
        None => format!("{}---\n{}", draft.policy, draft.run),
        Some(DraftPart::Policy) => draft.policy,
        Some(DraftPart::Run) => draft.run,
    }))?;
    output::note(match draft.behind {
        0 => format!(
            "No claim is behind {}. Apply `--only policy` now, and `--only run` after you publish.",
            newest.reference
        ),
        behind => format!(
            "{behind} of {} are behind {}.",
            counted(draft.claims, "claim"),
            newest.reference
        ),
    });
    Ok(Answer::Yes)
}
