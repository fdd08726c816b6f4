//! `revroll revisions`.

use serde_json::json;

use super::{
    Answer, Connection,
    claims::require_published,
    output::{self, Output},
    runs,
};
use crate::{crossplane::revision_uses, report};

/// List a Composition's revisions: who uses each, how it fared, and why `prune` would keep it
///
/// Needs no controller. Exits with 3 if some kind of claim could not be listed.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll revisions postgres
  revroll revisions postgres -o wide")]
pub struct RevisionsArgs {
    /// The Composition
    composition: String,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: RevisionsArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let cluster = connection.cluster().await?;
    require_published(&*cluster, &args.composition).await?;
    let (uses, unlisted) = revision_uses::read(&*cluster, &args.composition)
        .await
        .map_err(runs::explain)?;
    let revisions = uses.by_revision();
    let data = json!({"composition": args.composition, "complete": unlisted.is_empty(), "revisions": revisions});
    args.output
        .print(&data, &report::revisions::table(&revisions))?;
    for gap in &unlisted {
        output::note(format!(
            "incomplete: cannot list {}: {}",
            gap.kind, gap.error
        ));
    }
    Ok(unlisted.is_empty().into())
}
