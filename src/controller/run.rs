//! The life of one replica: wait for the Lease, lead until it is lost, and wait again.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    cache::{Cache, State},
    context::Context,
    leader::Election,
    queue::Wakeups,
    writer::GuardedWriter,
};
use crate::{
    cluster::{
        live::LiveCluster,
        members::{MemberOptions, Members},
    },
    gates::LiveGates,
    planner::live_inspector::LiveInspector,
    telemetry::Telemetry,
};

/// What outlasts a term of leadership.
pub(crate) struct Replica {
    pub cluster: Arc<LiveCluster>,
    pub election: Arc<Election>,
    pub inspector: Arc<LiveInspector>,
    pub gates: Arc<LiveGates>,
    pub members: MemberOptions,
    pub archive: Option<Arc<crate::archive::Archive>>,
    pub telemetry: Arc<Telemetry>,
    pub cache: Arc<Cache>,
    pub namespace: String,
}

impl Replica {
    /// Never returns.
    pub async fn campaign(&self) {
        let telemetry = &self.telemetry;
        loop {
            self.election
                .win(|is_reachable| telemetry.set_ready(is_reachable))
                .await;
            tracing::info!(namespace = self.namespace, "leading");
            telemetry.set_leader(true);
            tokio::select! {
                () = self.election.hold() => {}
                () = super::lead(Arc::new(self.new_term()), self.cluster.clone()) => {}
            }
            tracing::warn!("no longer leading");
            telemetry.set_leader(false);
            self.cache.write(|state| *state = State::default());
        }
    }

    fn new_term(&self) -> Context {
        let election = self.election.clone();
        Context {
            reader: self.cluster.clone(),
            writer: Arc::new(GuardedWriter {
                writer: self.cluster.clone(),
                reader: self.cluster.clone(),
                is_leader: Arc::new(move || election.is_leader()),
            }),
            inspector: self.inspector.clone(),
            gates: self.gates.clone(),
            archive: self.archive.clone(),
            members: Members::live(self.members.clone()),
            telemetry: self.telemetry.clone(),
            cache: self.cache.clone(),
            wakeups: Wakeups::default(),
            clock: Arc::new(Timestamp::now),
            namespace: self.namespace.clone(),
            relatives: tokio::sync::Mutex::default(),
        }
    }
}
