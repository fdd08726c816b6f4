//! What `retry` and `rollback` share: naming the new run and creating it.

use anyhow::{Context, bail};

use super::{Answer, Connection, fleets, output};
use crate::{
    api::{fleet::FleetRollout, reference::Kind, rollout::RevisionRollout},
    cluster::{
        access::{Reader, Writer},
        live::LiveCluster,
    },
    decide::run::{follow_up::free_name, rollout::Rollout},
    model::object::Object,
};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct FollowUp {
    /// The RevisionRollout or FleetRollout to follow
    pub run: String,
    /// The new run's name [default: made from the old one's]
    #[arg(long)]
    name: Option<String>,
    /// Print the new run as YAML instead of creating it, say to commit it
    #[arg(long)]
    dry_run: bool,
}

impl FollowUp {
    /// The fleet to follow, if it is one, and the name of the new one.
    pub async fn earlier_fleet(
        &self,
        cluster: &dyn Reader,
        connection: &Connection,
        verb: &str,
    ) -> anyhow::Result<Option<(FleetRollout, String)>> {
        let Some(fleet) = fleets::find(cluster, &self.run).await? else {
            return Ok(None);
        };
        require_stopped(&fleet, connection)?;
        let name = self.name(cluster, &fleet, verb).await?;
        Ok(Some((fleet, name)))
    }

    /// The given name, or else `STEM-VERB` with a number if that is taken.
    pub async fn name(
        &self,
        cluster: &dyn Reader,
        earlier: &impl Rollout,
        verb: &str,
    ) -> anyhow::Result<String> {
        if let Some(name) = &self.name {
            return Ok(name.clone());
        }
        let mut runs = cluster
            .list(&Kind::of::<RevisionRollout>(), None, "")
            .await?;
        runs.extend(
            cluster
                .list(&Kind::of::<FleetRollout>(), None, "")
                .await
                .unwrap_or_default(),
        );
        Ok(free_name(&base_name(earlier.name(), verb), |name| {
            runs.iter().any(|run| run.name() == name)
        }))
    }

    pub async fn create(
        &self,
        cluster: &LiveCluster,
        run: &impl serde::Serialize,
    ) -> anyhow::Result<Answer> {
        if self.dry_run {
            output::yaml(run)?;
        } else {
            let run = Object::from_typed(run);
            let created = cluster.create(&run).await;
            output::out(format!(
                "{}\n",
                created
                    .with_context(|| format!("cannot create {}", run.name()))?
                    .name()
            ))?;
        }
        Ok(Answer::Yes)
    }
}

/// Only a run that has stopped can be followed.
pub fn require_stopped(run: &impl Rollout, connection: &Connection) -> anyhow::Result<()> {
    let (name, revroll) = (run.name(), connection.invocation());
    if !run.phase().is_stopped() && !run.steering().abort {
        bail!(
            "{name} is still {}; wait for it, or end it with `{revroll} abort {name}`",
            run.phase()
        );
    }
    if let Some(successor) = run.overview().superseded_by {
        output::note(format!(
            "note: {successor} has already taken over from {name}"
        ));
    }
    Ok(())
}

/// The retry of `a-retry-2` is named after `a-retry` again, so that names do not grow.
fn base_name(earlier: &str, verb: &str) -> String {
    let suffix = format!("-{verb}");
    let is_count = |rest: &str| {
        rest.is_empty()
            || rest
                .strip_prefix('-')
                .is_some_and(|n| n.parse::<u32>().is_ok())
    };
    let stem = earlier
        .rsplit_once(&suffix)
        .filter(|(_, rest)| is_count(rest))
        .map_or(earlier, |(stem, _)| stem);
    format!("{stem}{suffix}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_do_not_grow_with_each_retry() {
        let names = ["pg-r9", "pg-r9-retry", "pg-r9-retry-12", "pg-retrying"]
            .map(|name| base_name(name, "retry"));
        assert_eq!(
            names,
            [
                "pg-r9-retry",
                "pg-r9-retry",
                "pg-r9-retry",
                "pg-retrying-retry"
            ]
        );
    }
}
