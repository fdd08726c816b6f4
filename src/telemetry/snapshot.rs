//! The state that gauges are computed from at each scrape.

use std::{collections::BTreeMap, sync::Arc};

use crate::api::{fleet::FleetRollout, policy::Recheck, rollout::RevisionRollout};

/// Answers from memory, since a scrape waits for it.
pub trait GaugeSource: Send + Sync {
    fn snapshot(&self) -> Snapshot;
}

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// By name. `None` while the controller does not yet know which exist.
    pub compositions: Option<BTreeMap<String, CompositionState>>,
    pub runs: Vec<Arc<RevisionRollout>>,
    pub fleets: Vec<Arc<FleetRollout>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CompositionState {
    /// How many claims there are of each sort.
    pub claims: BTreeMap<ClaimState, u32>,
    pub newest_revision: Option<u32>,
    /// Claims on a revision that the Composition's policy no longer supports.
    pub unsupported: u32,
    /// Claims that would jump to a new revision. `None` without a policy that pins them.
    pub unpinned: Option<u32>,
    /// Finished promotions whose scratch objects are not gone.
    pub scratch_leftovers: u32,
    /// Composite resources that revroll has paused for their keys and cannot resume.
    pub left_paused: u32,
    /// What the latest recheck found, if the policy asks for them.
    pub recheck: Option<Recheck>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClaimState {
    /// `None` where the claim refers to no revision, or to one that is gone.
    pub revision: Option<u32>,
    pub ready: bool,
}

impl GaugeSource for Snapshot {
    fn snapshot(&self) -> Snapshot {
        self.clone()
    }
}
