//! `revroll suspend`, `resume` and `abort`: the only edits that a run allows.

use anyhow::bail;
use serde_json::{Value, json};

use super::{Answer, Connection, output, runs};
use crate::{
    api::{reference::ObjectRef, rollout::RevisionRollout, rollout_status::Phase},
    cluster::{
        access::{Reader, Writer},
        live::LiveCluster,
    },
    controller::lock,
    decide::fleet::summary::as_run,
    report::terminal::line,
};

/// Start no further claim until the run is resumed; started claims finish
#[derive(clap::Args)]
#[command(after_help = "Example:\n  revroll suspend postgres-r9")]
pub struct Suspend {
    /// The RevisionRollout or FleetRollout
    run: String,
}

/// Let a suspended run go on
#[derive(clap::Args)]
#[command(after_help = "Example:\n  revroll resume postgres-r9")]
pub struct Resume {
    /// The RevisionRollout or FleetRollout
    run: String,
}

/// End a run for good and release its lock; nothing is rolled back
///
/// This also releases the lock of a halted run that was deleted.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  revroll abort postgres-r9")]
pub struct Abort {
    /// The RevisionRollout or FleetRollout
    run: String,
}

pub async fn suspend(args: Suspend, connection: &Connection) -> anyhow::Result<Answer> {
    let cluster = connection.cluster().await?;
    let (run, object) = load(&*cluster, &args.run).await?;
    runs::require_running(&run, "suspend")?;
    edit(
        &cluster,
        &object,
        json!({"suspend": true}),
        if run.spec.suspend {
            "was already suspended"
        } else {
            "suspended"
        },
    )
    .await
}

pub async fn resume(args: Resume, connection: &Connection) -> anyhow::Result<Answer> {
    let cluster = connection.cluster().await?;
    let (run, object) = load(&*cluster, &args.run).await?;
    runs::require_running(&run, "resume")?;
    edit(
        &cluster,
        &object,
        json!({"suspend": null}),
        if run.spec.suspend {
            "resumed"
        } else {
            "was not suspended"
        },
    )
    .await
}

pub async fn abort(args: Abort, connection: &Connection) -> anyhow::Result<Answer> {
    let (cluster, name) = (connection.cluster().await?, runs::bare_name(&args.run));
    let reader: &dyn Reader = &*cluster;
    // A fleet that was superseded may still have halted runs in clusters that its successor never reached.
    if let Some(fleet) = super::fleet::find(reader, &args.run).await? {
        if fleet.phase() == Phase::Completed {
            bail!(
                "{name} has completed; `{} rollback {name}` takes its clusters back",
                connection.invocation()
            );
        }
        let done = if fleet.spec.abort {
            "was already aborted"
        } else {
            "aborted"
        };
        return edit(&cluster, &fleet.reference(), json!({"abort": true}), done).await;
    }
    match reader
        .get_typed::<RevisionRollout>(None, name)
        .await
        .map_err(runs::explain)?
    {
        Some(run) if run.phase() == Phase::Completed => {
            bail!(
                "{name} has completed; `{} rollback {name}` takes its claims back",
                connection.invocation()
            )
        }
        Some(run) if run.spec.abort || run.phase() == Phase::Aborted => {
            report(name, "was already aborted")
        }
        Some(run) => {
            edit(
                &cluster,
                &run.reference(),
                json!({"abort": true}),
                "aborted",
            )
            .await
        }
        None if lock::release_abandoned(reader, &*cluster, name).await? => {
            report(name, "was deleted; its lock is released")
        }
        None => Err(runs::not_found(reader, name).await),
    }
}

/// A run, or a fleet in a run's shape, and the object to edit.
async fn load(
    cluster: &dyn Reader,
    argument: &str,
) -> anyhow::Result<(RevisionRollout, ObjectRef)> {
    if let Some(fleet) = super::fleet::find(cluster, argument).await? {
        return Ok((as_run(&fleet), fleet.reference()));
    }
    let run = runs::load(cluster, argument).await?;
    let object = run.reference();
    Ok((run, object))
}

async fn edit(
    cluster: &LiveCluster,
    object: &ObjectRef,
    spec: Value,
    done: &str,
) -> anyhow::Result<Answer> {
    cluster
        .merge(
            object,
            &json!({"metadata": {"uid": object.uid}, "spec": spec}),
        )
        .await?;
    report(&object.name, done)
}

fn report(name: &str, done: &str) -> anyhow::Result<Answer> {
    output::out(format!("{} {done}\n", line(name)))?;
    Ok(Answer::Yes)
}
