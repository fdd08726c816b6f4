//! What a fleet has in common with a run.

use super::waves::settings;
use crate::{
    api::{
        approval::RunKind,
        fleet::FleetRollout,
        fleet_status::{ClusterPhase, FleetStatus, Slot},
        rollout_status::{CohortStatus, Halt},
        strategy::Approval,
    },
    decide::run::rollout::{Overview, Rollout, Steering},
};

impl Rollout for FleetRollout {
    const KIND: RunKind = RunKind::FleetRollout;
    const BATCH: &'static str = "wave";

    fn steering(&self) -> Steering<'_> {
        let (spec, template) = (&self.spec, &self.spec.template);
        Steering {
            composition: &template.composition,
            supersedes: spec.supersedes.as_deref(),
            undoes: template.target.before.as_deref(),
            override_windows: template.override_windows.as_deref(),
            suspend: spec.suspend,
            abort: spec.abort,
        }
    }

    fn overview(&self) -> Overview<'_> {
        self.status.as_ref().map(Overview::from).unwrap_or_default()
    }

    fn needs_approval(&self, batch: &str) -> bool {
        settings(self, batch).approval == Approval::Required
    }
}

impl<'a> From<&'a FleetStatus> for Overview<'a> {
    fn from(status: &'a FleetStatus) -> Self {
        let waves = status.waves.iter().map(|wave| CohortStatus {
            name: wave.name.clone(),
            phase: wave.phase,
            counts: wave.counts,
            plan_digest: wave.plan_digest.clone(),
            approved_by: wave.approved_by.clone(),
            opened_at: wave.opened_at,
            ..CohortStatus::default()
        });
        Self {
            observed_generation: status.observed_generation,
            phase: status.phase,
            waiting: status.waiting_for.as_ref(),
            revision: None,
            counts: status.counts,
            batches: waves.collect(),
            halt: status.halt.clone().map(|halt| {
                let place: Vec<String> = [halt.cluster, halt.claim]
                    .into_iter()
                    .filter(|part| !part.is_empty())
                    .collect();
                Halt {
                    cohort: halt.wave,
                    claim: place.join(": "),
                    gate: halt.gate,
                    reason: halt.reason,
                    message: halt.message,
                }
            }),
            is_busy: status.slots.iter().any(is_busy),
            superseded_by: status.superseded_by.as_deref(),
            conditions: &status.conditions,
        }
    }
}

/// A cluster that is away must not keep a fix or a rollback from all the others. Its own lock orders its runs.
pub(crate) fn is_busy(slot: &Slot) -> bool {
    !matches!(
        slot.phase,
        ClusterPhase::Unreachable | ClusterPhase::Failed | ClusterPhase::Stopped
    )
}
