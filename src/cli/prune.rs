//! `revroll prune`.

use anyhow::Context;
use serde_json::{Value, json};

use super::{
    Answer, Connection,
    claims::require_published,
    output::{self, Output},
    runs,
};
use crate::{
    api::{reference::ObjectRef, text::counted},
    cluster::access::{Reader, Writer},
    crossplane::{inventory::Unlisted, revision_uses},
    decide::policy::usage::RevisionUse,
    report::table::Table,
};

/// Delete the revisions and stamped Functions of a Composition that nothing uses and no rollback needs
///
/// Without --yes it only shows what it would delete. It keeps the newest, the proven and the targeted revisions;
/// `revroll revisions` says why each stays. Exits with 3, and deletes nothing, if some kind of claim could not be listed.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll prune postgres
  revroll prune postgres --yes")]
pub struct PruneArgs {
    /// The Composition
    composition: String,
    /// Delete them
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: PruneArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let (cluster, composition) = (connection.cluster().await?, &args.composition);
    require_published(&*cluster, composition).await?;
    let (unused, unlisted) = unused(&*cluster, composition).await?;
    if let Some(gap) = unlisted.first() {
        output::note(format!(
            "nothing is pruned, since {} cannot be listed and may use any revision: {}",
            gap.kind, gap.error
        ));
        return Ok(Answer::No);
    }
    let mut table = Table::new(&["KIND", "NAME"]);
    unused
        .iter()
        .for_each(|object| table.row([&object.kind, &object.name]));
    let objects: Value = unused
        .iter()
        .map(|object| json!({"kind": object.kind, "name": object.name}))
        .collect();
    args.output.print(
        &json!({"composition": composition, "dryRun": !args.yes, "unused": objects}),
        &table,
    )?;

    let count = counted(unused.len(), "object");
    if unused.is_empty() {
        output::note(format!(
            "Nothing to prune; `{} revisions {composition}` says why each revision stays.",
            connection.invocation()
        ));
    } else if args.yes {
        for object in &unused {
            cluster.delete(object).await.with_context(|| {
                format!(
                    "cannot delete {} {object}; those listed before it are gone",
                    object.kind
                )
            })?;
        }
        output::note(format!("Deleted {count}."));
    } else {
        output::note(format!(
            "Nothing was deleted. To delete {count}: {} prune {composition} --yes",
            connection.invocation()
        ));
    }
    Ok(Answer::Yes)
}

/// Revisions come first, so that none is ever left without its Function.
async fn unused(
    cluster: &dyn Reader,
    composition: &str,
) -> anyhow::Result<(Vec<ObjectRef>, Vec<Unlisted>)> {
    let (mut uses, unlisted) = revision_uses::read(cluster, composition)
        .await
        .map_err(runs::explain)?;
    revision_uses::read_functions(cluster, composition, &mut uses)
        .await
        .map_err(runs::explain)?;
    let all = uses.by_revision();
    let (unused, kept): (Vec<&RevisionUse>, Vec<&RevisionUse>) = all
        .iter()
        .partition(|revision| revision.kept_for.is_empty());
    let functions = uses
        .unused_functions(&kept)
        .into_iter()
        .map(|function| function.object.clone());
    Ok((
        unused
            .iter()
            .map(|revision| revision.object.clone())
            .chain(functions)
            .collect(),
        unlisted,
    ))
}
