//! Reaching several clusters from the command line.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Context;
use futures::future::join_all;

use super::{Connection, fleets, output, runs};
use crate::{
    api::{
        fleet::FleetRollout,
        fleet_membership::Member,
        fleet_status::{ClusterPhase, Slot},
        rollout::RevisionRollout,
        text::error_chain,
    },
    cluster::{
        access::Reader,
        live::LiveCluster,
        members::{self, MemberOptions, Members, patiently},
    },
    decide::fleet::membership::standings,
    report::fleet::ClusterRow,
};

const AT_ONCE: usize = 16;

/// The clusters that one command looks at.
#[derive(Clone)]
pub struct Spread {
    connection: Connection,
    /// The kubeconfig's own contexts.
    contexts: BTreeSet<String>,
    hub: Option<Arc<LiveCluster>>,
    pub fleet: Option<FleetRollout>,
    /// The name of the run in each cluster.
    pub run: String,
    pub sites: Vec<Slot>,
}

impl Spread {
    /// `None` where `argument` names a run in one cluster.
    pub async fn of(connection: &Connection, argument: &str) -> anyhow::Result<Option<Self>> {
        if let Some(spread) = Self::of_contexts(connection) {
            return Ok(Some(Self {
                run: runs::bare_name(argument).to_owned(),
                ..spread
            }));
        }
        let hub = connection.cluster().await?;
        match fleets::find(&*hub, argument).await? {
            Some(fleet) => Self::of_fleet(connection, hub, fleet).await.map(Some),
            None => Ok(None),
        }
    }

    /// `None` unless there are several.
    pub fn of_contexts(connection: &Connection) -> Option<Self> {
        let site = |name: &String| Slot {
            cluster: Member {
                name: name.clone(),
                ..Member::default()
            },
            ..Slot::default()
        };
        let sites = connection.several_contexts()?.iter().map(site).collect();
        Some(Self::over(connection, None, sites))
    }

    pub async fn of_fleet(
        connection: &Connection,
        hub: Arc<LiveCluster>,
        fleet: FleetRollout,
    ) -> anyhow::Result<Self> {
        let sites = standings(
            &fleet.status.clone().unwrap_or_default(),
            &fleets::membership(&*hub, &fleet).await?,
        );
        Ok(Self {
            run: fleet.part_name(),
            fleet: Some(fleet),
            ..Self::over(connection, Some(hub), sites)
        })
    }

    pub fn over(connection: &Connection, hub: Option<Arc<LiveCluster>>, sites: Vec<Slot>) -> Self {
        let contexts = connection.known_contexts();
        Self {
            connection: connection.clone(),
            contexts,
            hub,
            fleet: None,
            run: String::new(),
            sites,
        }
    }

    /// As it is now.
    pub async fn again(&self) -> anyhow::Result<Self> {
        let (Some(hub), Some(fleet)) = (&self.hub, &self.fleet) else {
            return Ok(self.clone());
        };
        Self::of_fleet(
            &self.connection,
            hub.clone(),
            fleets::load(&**hub, fleet.name()).await?,
        )
        .await
    }

    /// The user's own context of that name if there is one, or else the hub's credentials.
    pub async fn open(&self, member: &Member) -> anyhow::Result<Arc<LiveCluster>> {
        let Some(hub) = self
            .hub
            .as_ref()
            .filter(|_| !self.contexts.contains(&member.name))
        else {
            return self.connection.with_context(&member.name).cluster().await;
        };
        let kubeconfig = Members::live(MemberOptions::from_environment())
            .kubeconfig(&**hub, member)
            .await;
        let kubeconfig =
            kubeconfig.with_context(|| format!("you have no context named {}", member.name))?;
        let cluster = members::open(
            kubeconfig.with_context(|| format!("its Secret {} is gone", member.secret))?,
        )
        .await?;
        patiently(cluster.document("/version")).await?;
        Ok(cluster)
    }

    /// What `look` finds in each cluster, or why it could not.
    pub async fn gather<T, F>(
        &self,
        look: impl Fn(Arc<LiveCluster>) -> F,
    ) -> Vec<(ClusterRow, Option<T>)>
    where
        F: Future<Output = anyhow::Result<T>>,
    {
        self.gather_where(|_| true, look).await
    }

    async fn gather_where<T, F>(
        &self,
        is_wanted: fn(&Slot) -> bool,
        look: impl Fn(Arc<LiveCluster>) -> F,
    ) -> Vec<(ClusterRow, Option<T>)>
    where
        F: Future<Output = anyhow::Result<T>>,
    {
        let mut gathered: Vec<(ClusterRow, Option<T>)> = Vec::new();
        for batch in self.sites.chunks(AT_ONCE) {
            let visits: Vec<_> = batch
                .iter()
                .map(|site| self.visit(site, is_wanted(site), &look))
                .collect();
            gathered.extend(join_all(visits).await);
        }
        gathered
    }

    async fn visit<T, F>(
        &self,
        site: &Slot,
        is_wanted: bool,
        look: &impl Fn(Arc<LiveCluster>) -> F,
    ) -> (ClusterRow, Option<T>)
    where
        F: Future<Output = anyhow::Result<T>>,
    {
        let row = ClusterRow::new(site, self.fleet.is_some());
        if !is_wanted {
            return (row, None);
        }
        match async { look(self.open(&site.cluster).await?).await }.await {
            Ok(found) => (row, Some(found)),
            Err(error) => (
                ClusterRow {
                    error: Some(error_chain(error.as_ref())),
                    ..row
                },
                None,
            ),
        }
    }

    /// As `gather`, in the clusters that have the run. Each row also gets what its run says.
    pub async fn gather_runs<T, F>(
        &self,
        look: impl Fn(Arc<LiveCluster>, RevisionRollout) -> F,
    ) -> Vec<(ClusterRow, Option<T>)>
    where
        F: Future<Output = anyhow::Result<T>>,
    {
        let has_run: fn(&Slot) -> bool = match self.fleet {
            Some(_) => |site| site.run_uid.is_some() || site.phase == ClusterPhase::Completed,
            None => |_| true,
        };
        let look = &look;
        let with_run = self.gather_where(has_run, |cluster| async move {
            let run = runs::load(&*cluster, &self.run).await?;
            Ok((
                run.status.clone().unwrap_or_default(),
                look(cluster, run).await?,
            ))
        });
        let fill = |(row, found): (ClusterRow, Option<_>)| match found {
            Some((status, found)) => (row.with_run(&status), Some(found)),
            None => (row, None),
        };
        with_run.await.into_iter().map(fill).collect()
    }
}

/// Names each cluster that could not be read, on stderr. True if there is none.
pub fn note_gaps<'a>(rows: impl IntoIterator<Item = &'a ClusterRow>) -> bool {
    let gaps = rows.into_iter().filter_map(|row| {
        Some(format!(
            "incomplete: {}: {}",
            row.cluster,
            row.error.as_ref()?
        ))
    });
    let gaps: Vec<String> = gaps.collect();
    gaps.iter().for_each(output::note);
    gaps.is_empty()
}
