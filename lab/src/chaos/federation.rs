//! Three labs as a fleet. The hub reaches each through a proxy, with only the rights that deploy/member grants.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{LOCK_LABEL, REVROLL_API, folder, proxy::Proxy, scenario::Interference};
use crate::{
    Change, Claim, Controller, Fleet, Lab, Options, Ref, Revision, Version,
    kubernetes::object::text, lab::CONTROLLER_NAMESPACE, sync::lock,
};

/// In the order in which they start. The first is the hub too.
const CLUSTERS: [(&str, &str, Version); 3] = [
    ("staging", "staging", Version::V2),
    ("prod-a", "prod", Version::V1_20),
    ("prod-b", "prod", Version::V2),
];
const CLAIMS_PER_CLUSTER: usize = 2;

pub struct Cluster {
    pub name: &'static str,
    controller: Mutex<Option<Controller>>,
    proxy: Arc<Proxy>,
    pub lab: Lab,
}

pub struct Federation {
    pub clusters: Vec<Cluster>,
}

/// One Composition with its claims, in every cluster.
pub struct Estate {
    fleets: Vec<(Fleet, Vec<Ref>)>,
}

impl Federation {
    pub fn start() -> Result<Self> {
        let access = std::fs::read_to_string(
            folder()
                .with_file_name("deploy")
                .join("member/hub-access.yaml"),
        )?;
        let mut federation = Self {
            clusters: Vec::new(),
        };
        for (name, env, crossplane) in CLUSTERS {
            let lab = Lab::try_start(Options {
                crossplane,
                ..Options::default()
            })?;
            let controller = Mutex::new(Some(lab.start_controller(&[], &[])));
            let direct = std::fs::read(
                lab.kubeconfig_for_service_account(CONTROLLER_NAMESPACE, "revroll-hub"),
            )?;
            lab.try_apply(&access)?;
            let mut config: Value = serde_json::from_slice(&direct)?;
            let endpoint = &mut config["clusters"][0]["cluster"];
            let (proxy, url) = lab.block_on(Proxy::start(text(&endpoint["server"]), lab.ca()))?;
            *endpoint = json!({"server": url});
            federation.clusters.push(Cluster {
                name,
                controller,
                proxy,
                lab,
            });
            federation.enrol(name, env, &config);
        }
        Ok(federation)
    }

    /// Gives the hub a Secret for a cluster.
    pub fn enrol(&self, name: &str, env: &str, kubeconfig: &Value) -> Ref {
        let mut secret = Ref::new("v1", "Secret", name)
            .within(CONTROLLER_NAMESPACE)
            .stub();
        secret["metadata"]["labels"] = json!({"env": env});
        secret["stringData"] = json!({"kubeconfig": kubeconfig.to_string()});
        Ref::of(&self.hub().apply_object(&secret))
    }

    pub fn hub(&self) -> &Lab {
        &self.clusters[0].lab
    }

    pub fn cluster(&self, name: &str) -> &Cluster {
        self.clusters
            .iter()
            .find(|cluster| cluster.name == name)
            .unwrap_or_else(|| panic!("no cluster is {name}"))
    }

    /// Each cluster has had a different number of revisions, so that the next one's number differs too.
    pub fn estate(&self, composition: &str) -> Estate {
        let populate = |(index, cluster): (usize, &Cluster)| {
            let fleet = cluster.lab.fleet(composition);
            let claims = fleet.populate(Claim::sample(CLAIMS_PER_CLUSTER));
            (0..index).for_each(|_| drop(fleet.publish(Change::Cosmetic)));
            (fleet, claims)
        };
        Estate {
            fleets: self.clusters.iter().enumerate().map(populate).collect(),
        }
    }

    /// Creates chaos/fleet.yaml under a name that is also its release label, with `changes` merged into its spec.
    pub fn create_fleet(&self, name: &str, composition: &str, changes: &Value) -> Result<Ref> {
        Ok(Ref::of(&self.hub().try_apply_object(
            &Self::fleet_object(name, composition, changes)?,
        )?))
    }

    pub fn fleet_object(name: &str, composition: &str, changes: &Value) -> Result<Value> {
        let common = std::fs::read_to_string(folder().join("fleet.yaml"))
            .context("cannot read chaos/fleet.yaml")?;
        let filled = common
            .replace("$NAME", name)
            .replace("$COMPOSITION", composition);
        let mut fleet = crate::parse_yaml(&filled)?
            .pop()
            .context("chaos/fleet.yaml is empty")?;
        json_patch::merge(&mut fleet["spec"], changes);
        Ok(fleet)
    }

    /// SIGKILL, and a new process. Deleting the Lease spares that one the wait for it to expire.
    pub fn restart_hub(&self) {
        let mut controller = lock(&self.clusters[0].controller);
        *controller = None;
        let leases = self
            .hub()
            .list("coordination.k8s.io/v1", "Lease", &format!("!{LOCK_LABEL}"));
        let ours = leases
            .iter()
            .filter(|lease| lease["metadata"]["namespace"] == CONTROLLER_NAMESPACE);
        ours.for_each(|lease| self.hub().delete(&Ref::of(lease)));
        self.clusters
            .iter()
            .for_each(|cluster| cluster.proxy.reset());
        *controller = Some(self.hub().start_controller(&[], &[]));
    }

    /// Kills a hub that a proxy has doomed.
    pub fn supervise(&self) {
        if self
            .clusters
            .iter()
            .any(|cluster| cluster.proxy.is_tripped())
        {
            self.restart_hub();
        }
    }

    /// Where the hub serves its metrics, until it is restarted.
    pub fn hub_address(&self) -> Result<String> {
        Ok(lock(&self.clusters[0].controller)
            .as_ref()
            .context("the hub is down")?
            .address
            .to_string())
    }

    pub(super) fn interfere(&self, interference: &Interference) {
        self.clusters
            .iter()
            .for_each(|cluster| cluster.proxy.interfere(interference.clone()));
    }

    pub(super) fn faults(&self) -> u64 {
        self.clusters
            .iter()
            .map(|cluster| cluster.proxy.faults())
            .sum()
    }

    /// The most clusters that were under way at once, by their own records. Fails if any began before staging ended.
    pub fn most_at_once(&self, fleet: &str) -> Result<usize> {
        let mut spans: Vec<(jiff::Timestamp, jiff::Timestamp)> = Vec::new();
        for status in self
            .clusters
            .iter()
            .filter_map(|cluster| Some(cluster.run_of(fleet)?["status"].take()))
        {
            let Ok(start) = text(&status["startedAt"]).parse() else {
                continue;
            };
            ensure!(
                spans.first().is_none_or(|(_, end)| *end <= start),
                "a later wave began before the first ended"
            );
            spans.push((
                start,
                text(&status["finishedAt"])
                    .parse()
                    .unwrap_or(jiff::Timestamp::MAX),
            ));
        }
        let at = |moment| {
            spans
                .iter()
                .filter(|(start, end)| (*start..*end).contains(&moment))
                .count()
        };
        Ok(spans.iter().map(|(start, _)| at(*start)).max().unwrap_or(0))
    }
}

impl Cluster {
    /// Every request of the hub's fails, while the cluster's own controller works on.
    pub fn cut_off(&self, is_cut_off: bool) {
        self.proxy.interfere(Interference {
            fail: is_cut_off.into(),
            ..Interference::default()
        });
    }

    pub fn run_of(&self, fleet: &str) -> Option<Value> {
        self.lab
            .list(
                REVROLL_API,
                "RevisionRollout",
                &format!("revroll.dev/fleet={fleet}"),
            )
            .pop()
    }
}

impl Estate {
    /// Publishes a change under the label `release` in the cluster with this index.
    pub fn publish_in(&self, cluster: usize, change: Change, release: &str) -> Revision {
        let (fleet, _) = &self.fleets[cluster];
        let mut composition = fleet.composition_for(&change.template());
        composition["metadata"]["labels"] = json!({"revroll.dev/release": release});
        fleet.publish_object(composition)
    }

    pub fn publish(&self, change: Change, release: &str) -> Vec<Revision> {
        (0..self.fleets.len())
            .map(|cluster| self.publish_in(cluster, change, release))
            .collect()
    }

    /// For each cluster, how many claims have ever been composed with its revision.
    pub fn reached(&self, revisions: &[Revision]) -> Vec<usize> {
        let count = |((fleet, claims), revision): (&(Fleet, Vec<Ref>), &Revision)| {
            claims
                .iter()
                .filter(|claim| fleet.history(claim).contains(&revision.number))
                .count()
        };
        self.fleets.iter().zip(revisions).map(count).collect()
    }

    /// The number of the revision that each claim was last composed with, by cluster.
    pub fn observed(&self) -> Vec<Vec<Option<i64>>> {
        self.fleets
            .iter()
            .map(|(fleet, claims)| claims.iter().map(|claim| fleet.observed(claim)).collect())
            .collect()
    }

    pub(super) fn check_data(&self) -> Result<()> {
        for (fleet, claims) in &self.fleets {
            ensure!(
                fleet.databases().len() == claims.len(),
                "the databases are {:?}",
                fleet.databases()
            );
        }
        Ok(())
    }
}
