//! `revroll suspend`, `resume` and `abort`.

use anyhow::bail;
use serde_json::{Value, json};

use super::{Answer, Connection, fleets, output, runs};
use crate::{
    api::{reference::ObjectRef, rollout::RevisionRollout, rollout_status::Phase},
    cluster::{
        access::{Reader, Writer},
        live::LiveCluster,
    },
    controller::lock,
    decide::run::rollout::Rollout,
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
    set_suspended(&args.run, true, connection).await
}

pub async fn resume(args: Resume, connection: &Connection) -> anyhow::Result<Answer> {
    set_suspended(&args.run, false, connection).await
}

pub async fn abort(args: Abort, connection: &Connection) -> anyhow::Result<Answer> {
    let (cluster, name) = (connection.cluster().await?, runs::bare_name(&args.run));
    let reader: &dyn Reader = &*cluster;
    // A fleet that was superseded may still have halted runs in clusters that its successor never reached.
    if let Some(fleet) = fleets::find(reader, &args.run).await? {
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

async fn set_suspended(
    argument: &str,
    wanted: bool,
    connection: &Connection,
) -> anyhow::Result<Answer> {
    let cluster = connection.cluster().await?;
    match fleets::find(&*cluster, argument).await? {
        Some(fleet) => edit_suspend(&cluster, &fleet, wanted).await,
        None => edit_suspend(&cluster, &runs::load(&*cluster, argument).await?, wanted).await,
    }
}

async fn edit_suspend(
    cluster: &LiveCluster,
    run: &impl Rollout,
    wanted: bool,
) -> anyhow::Result<Answer> {
    runs::refuse_stopped(run, if wanted { "suspend" } else { "resume" })?;
    let done = match (run.steering().suspend, wanted) {
        (false, true) => "suspended",
        (true, true) => "was already suspended",
        (true, false) => "resumed",
        (false, false) => "was not suspended",
    };
    let spec = json!({"suspend": wanted.then_some(true)});
    edit(cluster, &run.reference(), spec, done).await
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
