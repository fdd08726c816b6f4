//! When a gate is asked, and what it can answer.

use jiff::Timestamp;

use crate::{
    api::gate::{Check, Gate},
    model::health::Trouble,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Before the move: does the probe work at all, and what does it see?
    Before,
    /// After convergence.
    After,
    /// After the gate has passed, while the claim soaks. A pass must rest on a look taken at or after `since`.
    Soak { since: Timestamp },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    /// Running, or inconclusive and within its timeout. Ask again then, or sooner if a scratch object changes.
    Running {
        again_at: Timestamp,
    },
    Passed,
    Failed(Trouble),
}

/// Whether a gate has anything to do at a stage. `providerDiff` never has: it is judged with the plan and the look.
pub(crate) fn acts(gate: &Gate, stage: Stage) -> bool {
    match gate.check() {
        Some(Check::ProviderDiff(_)) => false,
        Some(Check::Connectivity(_) | Check::BackupRestore(_)) => true,
        Some(Check::BurnRate(_) | Check::Prometheus(_)) => stage != Stage::Before,
        Some(Check::Job(_) | Check::Webhook(_) | Check::Backup(_)) | None => {
            stage
                == if gate.precedes_move() {
                    Stage::Before
                } else {
                    Stage::After
                }
        }
    }
}

/// Whether a gate takes a moment, and can be repeated at no cost, unless it runs in a Job.
pub(crate) fn is_instant(gate: &Gate) -> bool {
    gate.provider_diff.is_some() || gate.connectivity.is_some()
}

/// One of a claim's gates, with what its implementation says of it.
#[derive(Clone, Debug)]
pub(crate) struct CohortGate {
    pub gate: Gate,
    pub creates_objects: bool,
    acts_before: bool,
    acts_after: bool,
    acts_in_soak: bool,
}

impl CohortGate {
    pub fn new(gate: &Gate, acts: impl Fn(Stage) -> bool, creates_objects: bool) -> Self {
        Self {
            gate: gate.clone(),
            creates_objects,
            acts_before: acts(Stage::Before),
            acts_after: acts(Stage::After),
            acts_in_soak: acts(Stage::Soak {
                since: Timestamp::MIN,
            }),
        }
    }

    pub fn is_login(&self) -> bool {
        self.gate.connectivity.is_some()
    }

    pub fn reads_metrics(&self) -> bool {
        self.gate.prometheus.is_some() || self.gate.burn_rate.is_some()
    }

    pub fn acts(&self, stage: Stage) -> bool {
        match stage {
            Stage::Before => self.acts_before,
            Stage::After => self.acts_after,
            Stage::Soak { .. } => self.acts_in_soak,
        }
    }
}
