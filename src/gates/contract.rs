//! What the controller asks of gates. Every call is one short step, so a slow gate holds up nothing.

use async_trait::async_trait;
use jiff::Timestamp;

pub use crate::decide::gate::stage::{Progress, Stage};
use crate::{
    api::{
        duration::Duration,
        gate::{Gate, GateRecord, Probes},
        promotion::ClaimPromotion,
    },
    cluster::access::{ApiError, Reader, Writer},
    crossplane::{catalog::Catalog, subject::Subject},
    expr::Variables,
    model::health::Trouble,
};

#[derive(Clone, Copy)]
pub struct GateContext<'a> {
    pub reader: &'a dyn Reader,
    pub writer: &'a dyn Writer,
    pub catalog: &'a Catalog,
    /// As stored, with its UID, claim, target, `startedAt` and `convergedAt`.
    pub promotion: &'a ClaimPromotion,
    pub subject: &'a Subject,
    /// `claim`, `composite`, `rollout`, `target` and `changes`.
    pub variables: &'a Variables,
    pub probes: &'a Probes,
    pub error_grace: Duration,
    pub now: Timestamp,
}

#[async_trait]
pub trait Gates: Send + Sync {
    /// Whether the gate has anything to do at this stage. `providerDiff` never has: the inspector judges it.
    fn acts(&self, gate: &Gate, stage: Stage) -> bool;

    /// Whether the gate may create objects. The controller then stores `needsCleanup` before the first step.
    fn creates_objects(&self, gate: &Gate, probes: &Probes) -> bool;

    /// Takes one step, and updates the evidence. The controller stores `record` whenever it changed and the gate
    /// still runs. A step may be repeated with an older record after a crash.
    async fn advance(
        &self,
        gate: &Gate,
        stage: Stage,
        record: &mut GateRecord,
        context: GateContext<'_>,
    ) -> Result<Progress, ApiError>;

    /// Why this gate keeps a cohort closed, judged on one of the cohort's claims: a budget that already burns.
    async fn keeps_closed(
        &self,
        gate: &Gate,
        context: GateContext<'_>,
    ) -> Result<Option<Trouble>, ApiError>;

    /// Deletes what `gates` created for this promotion, and names what is not gone yet. The claim may be gone.
    async fn clean_up(
        &self,
        gates: &[Gate],
        promotion: &ClaimPromotion,
        reader: &dyn Reader,
        writer: &dyn Writer,
    ) -> Result<Vec<String>, ApiError>;
}
