//! What one stored change of a promotion means.

use crate::api::{
    gate::{Gate, GateRecord, Outcome},
    promotion::{ClaimPromotion, PromotionPhase, PromotionStatus},
    rollout_status::WaitReason,
};

pub const PROVIDER_DIFF: &str = "providerDiff";

pub struct Transition<'a> {
    pub promotion: &'a ClaimPromotion,
    pub after: &'a PromotionStatus,
    before: Option<&'a PromotionStatus>,
    gates: &'a [Gate],
}

impl<'a> Transition<'a> {
    pub fn new(
        before: Option<&'a ClaimPromotion>,
        after: &'a ClaimPromotion,
        gates: &'a [Gate],
    ) -> Option<Self> {
        let before = before.and_then(|before| before.status.as_ref());
        Some(Self {
            promotion: after,
            after: after.status.as_ref()?,
            before,
            gates,
        })
    }

    /// The phase that this change began, if it began one.
    pub fn entered(&self) -> Option<PromotionPhase> {
        Some(self.after.phase)
            .filter(|phase| self.before.is_none_or(|before| before.phase != *phase))
    }

    /// A promotion that is born verified only repeats an earlier run's verdict, which was counted then.
    pub fn is_carried_over(&self) -> bool {
        self.before.is_none() && self.after.phase == PromotionPhase::Verified
    }

    pub fn began_waiting_for(&self, reason: WaitReason) -> bool {
        let waits = |status: &PromotionStatus| {
            status
                .waiting_for
                .as_ref()
                .is_some_and(|wait| wait.reason == reason)
        };
        waits(self.after) && !self.before.is_some_and(waits)
    }

    /// The gates whose outcome this change set or altered.
    pub fn new_verdicts(&self) -> impl Iterator<Item = (&'a GateRecord, Outcome)> {
        let records = if self.is_carried_over() {
            &[]
        } else {
            self.after.gates.as_slice()
        };
        records.iter().filter_map(|record| {
            let known = self
                .before
                .and_then(|before| before.gates.iter().find(|known| known.name == record.name));
            let outcome = record
                .outcome
                .filter(|outcome| known.is_none_or(|known| known.outcome != Some(*outcome)));
            Some((record, outcome?))
        })
    }

    /// The type of the gate of that name. The only gate that a run need not list is the default `providerDiff`.
    pub fn gate_type(&self, name: &str) -> &'static str {
        self.gates
            .iter()
            .find(|gate| gate.name == name)
            .map_or(PROVIDER_DIFF, Gate::type_name)
    }
}
