//! `revroll backups`.

use anyhow::bail;
use jiff::Timestamp;
use serde_json::json;

use super::{
    Answer, Connection,
    output::{self, Output},
    runs,
};
use crate::{
    crossplane::kept_backups,
    report::backups::{self, BackupRow},
};

/// List the backups that gates keep, or show how to restore one
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll backups -n shop
  revroll backups revroll-1a2b3c4d5e")]
pub struct BackupsArgs {
    /// A backup, as a halt or a rollback verdict names it
    name: Option<String>,
    /// Only those of claims in this namespace [default: all namespaces]
    #[arg(short, long)]
    namespace: Option<String>,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: BackupsArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let (cluster, name) = (
        connection.cluster().await?,
        args.name.as_deref().map(runs::bare_name),
    );
    let mut found = kept_backups::read(&*cluster, Timestamp::now())
        .await
        .map_err(runs::explain)?;
    found.retain(|(backup, _)| {
        name.is_none_or(|name| name == backup.name())
            && (args.namespace.is_none() || args.namespace == backup.spec.claim.namespace)
    });
    let rows: Vec<BackupRow<'_>> = found
        .iter()
        .map(|(backup, state)| BackupRow::of(backup, *state))
        .collect();
    match (name, rows.first()) {
        (Some(name), None) => bail!(
            "there is no backup named {name:?}; `{} backups` lists them",
            connection.invocation()
        ),
        (Some(_), Some(row)) if args.output.format.is_text() => {
            output::out(backups::description(row))?
        }
        _ => args
            .output
            .print(&json!({"backups": rows}), &backups::table(&rows))?,
    }
    if rows.is_empty() && args.output.format.is_text() {
        output::note("No backups found.");
    }
    Ok(Answer::Yes)
}
