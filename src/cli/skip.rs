//! `revroll skip`.

use anyhow::bail;
use serde_json::json;

use super::{Answer, connection::Connection, output, runs};
use crate::{api::text::some_of, cluster::access::Writer, report::terminal::line};

/// The controller writes the run's status all the while, which may come between a read and a write.
const TRIES: usize = 20;

/// Have a run go on without a claim that it waits for
///
/// The claim becomes a holdout. One that has moved stays on the target, unverified, and frees its slot.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  revroll skip postgres-r9 shop/orders")]
pub struct SkipArgs {
    /// The RevisionRollout
    run: String,
    /// As NAMESPACE/NAME
    #[arg(required = true, value_name = "CLAIM")]
    claims: Vec<String>,
}

pub async fn run(args: SkipArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let cluster = connection.cluster().await?;
    let mut run = runs::load(&*cluster, &args.run).await?;
    runs::refuse_stopped(&run, "skip")?;
    let known: Vec<String> = runs::promotions(&*cluster, &run)
        .await?
        .iter()
        .map(|one| one.spec.claim.to_string())
        .collect();
    if let Some(unknown) = args.claims.iter().find(|claim| !known.contains(claim)) {
        bail!(
            "{} has no claim {unknown:?}; it has {}",
            run.name(),
            if known.is_empty() {
                "planned none yet".to_owned()
            } else {
                some_of(&known)
            }
        );
    }
    for _ in 0..TRIES {
        let mut skip: Vec<&String> = run.spec.skip.iter().chain(&args.claims).collect();
        skip.sort();
        skip.dedup();
        let metadata =
            json!({"uid": run.metadata.uid, "resourceVersion": run.metadata.resource_version});
        match cluster
            .merge(
                &run.reference(),
                &json!({"metadata": metadata, "spec": {"skip": skip}}),
            )
            .await
        {
            Err(error) if error.is_conflict() => run = runs::load(&*cluster, &args.run).await?,
            Err(error) => return Err(error.into()),
            Ok(_) => {
                output::out(format!(
                    "{}\n",
                    line(format!(
                        "{} goes on without {}",
                        run.name(),
                        some_of(&args.claims)
                    ))
                ))?;
                return Ok(Answer::Yes);
            }
        }
    }
    bail!("{} kept changing; try again", run.name())
}
