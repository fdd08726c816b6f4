//! A run's promotions, indexed so that one change costs work for one claim and not for the fleet.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, OnceLock},
};

use jiff::Timestamp;

use crate::{
    api::{
        promotion::{ClaimPromotion, HoldReason, PromotionPhase, PromotionStatus},
        reference::{ObjectRef, RunRef},
        rollout_status::{Counts, Halt, Waiting},
        team_rules::MeasureTotal,
        text::sha256_hex,
    },
    model::{measures::MeasureSums, reason::Reason},
};

/// What a run needs to know of one promotion.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PromotionEntry {
    pub name: String,
    pub uid: String,
    pub generation: i64,
    pub run: RunRef,
    pub composition: String,
    pub claim: ObjectRef,
    pub cohort: String,
    pub order: u32,
    pub first: bool,
    pub lineage: Vec<String>,
    pub target: String,
    /// A hash of the claim, its target and its changes.
    pub plan: String,
    pub phase: PromotionPhase,
    pub hold: Option<HoldReason>,
    /// The cause, if it failed or its hold may halt the run.
    pub cause: Option<Box<Halt>>,
    pub waiting: Option<Box<Waiting>>,
    pub is_erroring: bool,
    pub attempted: Option<Timestamp>,
    pub finished: Option<Timestamp>,
    pub needs_cleanup: bool,
    /// The claim's generation and revision when it was planned.
    pub claim_generation: i64,
    pub from: String,
    /// A hash of the settings that it was last planned for.
    pub settings: String,
    pub repair: bool,
    pub attempt: u32,
    pub needs_approval: bool,
    /// The run has written the target to the claim, or may have.
    pub was_moved: bool,
    /// Something has taken back each write to it.
    pub was_fought: bool,
    /// A gate failed before its move, and passed after it.
    pub is_repaired: bool,
    /// What the gate that held it found.
    pub held_by_gate: Option<Reason>,
    pub measures: MeasureSums,
}

impl PromotionEntry {
    pub fn of(promotion: &ClaimPromotion) -> Self {
        let (spec, status) = (
            &promotion.spec,
            promotion.status.clone().unwrap_or_default(),
        );
        let hold = status.hold_reason();
        let may_halt = status.phase == PromotionPhase::Failed
            || matches!(
                hold,
                Some(HoldReason::PlanBlocked | HoldReason::RollbackUnsafe)
            );
        let changes = status.plan.as_ref().map_or("", |plan| &plan.digest);
        // No approval of an earlier plan covers a later attempt, even with the same changes.
        let attempt = if spec.attempt == 0 {
            String::new()
        } else {
            format!(" {}", spec.attempt)
        };
        let holder = status
            .gates
            .iter()
            .find(|gate| hold == Some(HoldReason::UnhealthyBefore) && gate.name == status.gate);

        let measures = status.plan.as_ref().map_or(&[][..], |plan| &plan.measures);
        let advice = status
            .plan
            .as_ref()
            .filter(|_| hold.is_none())
            .map(|plan| plan.rollback.backup_advice())
            .unwrap_or_default();
        Self {
            measures: MeasureSums::of_claim(
                measures,
                hold.is_none() || status.moved_generation.is_some(),
            ),
            claim_generation: spec.claim_generation,
            from: status.from.clone(),
            settings: status
                .plan
                .as_ref()
                .map(|plan| plan.settings.clone())
                .unwrap_or_default(),
            repair: spec.repair,
            attempt: spec.attempt,
            needs_approval: spec.needs_approval,
            was_moved: status.moved_generation.is_some() && !status.in_place,
            was_fought: hold == Some(HoldReason::ManagedElsewhere) && status.writes > 1,
            is_repaired: status.broken_before && status.phase == PromotionPhase::Verified,
            held_by_gate: holder.and_then(|gate| gate.reason.parse().ok()),
            name: promotion.name().to_owned(),
            uid: promotion.metadata.uid.clone().unwrap_or_default(),
            generation: promotion.metadata.generation.unwrap_or_default(),
            run: spec.rollout.clone(),
            composition: spec.composition.clone(),
            claim: spec.claim.clone(),
            cohort: spec.cohort.clone(),
            order: spec.order,
            first: spec.first,
            lineage: spec.lineage.clone(),
            target: spec.target.name.clone(),
            plan: sha256_hex(format!(
                "{} {} {changes}{attempt}",
                spec.claim.uid, spec.target.digest
            )),
            phase: status.phase,
            hold,
            attempted: attempted_at(&status),
            cause: may_halt.then(|| {
                let (cohort, claim) = (spec.cohort.clone(), spec.claim.to_string());
                Box::new(Halt {
                    cohort,
                    claim,
                    gate: status.gate,
                    reason: status.reason,
                    message: status.message + &advice,
                })
            }),
            waiting: status.waiting_for.map(Box::new),
            is_erroring: status.error_since.is_some() || status.misgiving.is_some(),
            finished: status.finished_at,
            needs_cleanup: status.needs_cleanup,
        }
    }

    pub fn promotion(&self) -> ObjectRef {
        let named = crate::api::reference::Kind::of::<ClaimPromotion>().named(None, &self.name);
        ObjectRef {
            uid: self.uid.clone(),
            ..named
        }
    }

    /// Whether a fresh plan says the same as the stored one.
    pub fn is_planned_as(&self, fresh: &ClaimPromotion) -> bool {
        let fresh = Self::of(fresh);
        *self
            == Self {
                uid: self.uid.clone(),
                generation: self.generation,
                finished: self.finished,
                ..fresh
            }
    }

    /// Whether one of the two claims is an ancestor of the other.
    pub fn is_related_to(&self, other: &Self) -> bool {
        let descends = |child: &Self, parent: &Self| {
            parent
                .lineage
                .first()
                .is_some_and(|id| child.lineage.contains(id))
        };
        descends(self, other) || descends(other, self)
    }
}

/// The groups that a promotion can be in. Each is kept in moving order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PromotionGroup {
    Cohort(String, PromotionPhase),
    Held(HoldReason),
    /// Still broken from an earlier run, and undecided in this one.
    Repair,
    /// Decided, with objects left to delete.
    Cleaning,
    /// Not started, and with a parent or child.
    Related,
    /// Not started, and in need of an approval whatever its cohort.
    Unapproved,
    /// Verified, although a gate failed before its move.
    Repaired,
}

#[derive(Clone, Debug, Default)]
pub struct PromotionIndex {
    entries: HashMap<String, Arc<PromotionEntry>>,
    by_claim: HashMap<String, Arc<PromotionEntry>>,
    groups: BTreeMap<PromotionGroup, BTreeMap<(u32, String), Arc<PromotionEntry>>>,
    digests: BTreeMap<String, OnceLock<String>>,
    measures: MeasureSums,
    attempts: u32,
}

fn groups_of(entry: &PromotionEntry) -> impl Iterator<Item = PromotionGroup> {
    let is_final = entry.phase.is_final();
    [PromotionGroup::Cohort(entry.cohort.clone(), entry.phase)]
        .into_iter()
        .chain(entry.hold.map(PromotionGroup::Held))
        .chain((entry.first && !is_final).then_some(PromotionGroup::Repair))
        .chain(
            (entry.phase == PromotionPhase::Planned && !entry.lineage.is_empty())
                .then_some(PromotionGroup::Related),
        )
        .chain((entry.needs_cleanup && is_final).then_some(PromotionGroup::Cleaning))
        .chain(
            (entry.needs_approval && entry.phase == PromotionPhase::Planned)
                .then_some(PromotionGroup::Unapproved),
        )
        .chain(entry.is_repaired.then_some(PromotionGroup::Repaired))
}

impl PromotionIndex {
    pub fn insert(&mut self, entry: PromotionEntry) {
        let entry = Arc::new(entry);
        let old = self.unlink(&entry.name);
        if old
            .as_ref()
            .is_none_or(|old| (&old.plan, &old.cohort) != (&entry.plan, &entry.cohort))
        {
            for changed in old.iter().chain([&entry]) {
                self.digests.insert(changed.cohort.clone(), OnceLock::new());
            }
        }
        for group in groups_of(&entry) {
            self.groups
                .entry(group)
                .or_default()
                .insert((entry.order, entry.name.clone()), entry.clone());
        }
        self.attempts = self.attempts.saturating_add(entry.attempt);
        self.measures.add(&entry.measures);
        self.by_claim.insert(entry.claim.uid.clone(), entry.clone());
        self.entries.insert(entry.name.clone(), entry);
    }

    pub fn remove(&mut self, name: &str) -> Option<Arc<PromotionEntry>> {
        let removed = self.unlink(name)?;
        self.digests.insert(removed.cohort.clone(), OnceLock::new());
        Some(removed)
    }

    fn unlink(&mut self, name: &str) -> Option<Arc<PromotionEntry>> {
        let entry = self.entries.remove(name)?;
        self.by_claim.remove(&entry.claim.uid);
        self.attempts = self.attempts.saturating_sub(entry.attempt);
        self.measures.subtract(&entry.measures);
        for group in groups_of(&entry) {
            self.groups
                .entry(group)
                .or_default()
                .remove(&(entry.order, entry.name.clone()));
        }
        Some(entry)
    }

    pub fn get(&self, name: &str) -> Option<&Arc<PromotionEntry>> {
        self.entries.get(name)
    }

    pub fn of_claim(&self, claim_uid: &str) -> Option<&Arc<PromotionEntry>> {
        self.by_claim.get(claim_uid)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Every entry, in an order that depends only on the entries.
    pub fn entries(&self) -> impl Iterator<Item = &Arc<PromotionEntry>> {
        let cohorts = self
            .groups
            .iter()
            .filter(|(group, _)| matches!(group, PromotionGroup::Cohort(..)));
        cohorts.flat_map(|(_, members)| members.values())
    }

    pub fn group(
        &self,
        group: &PromotionGroup,
    ) -> impl Iterator<Item = &Arc<PromotionEntry>> + use<'_> {
        self.groups
            .get(group)
            .into_iter()
            .flat_map(BTreeMap::values)
    }

    pub fn size(&self, group: &PromotionGroup) -> u32 {
        self.groups
            .get(group)
            .map_or(0, |members| members.len().try_into().unwrap_or(u32::MAX))
    }

    pub fn in_cohort(
        &self,
        cohort: &str,
        phase: PromotionPhase,
    ) -> impl Iterator<Item = &Arc<PromotionEntry>> + use<'_> {
        self.group(&PromotionGroup::Cohort(cohort.to_owned(), phase))
    }

    /// Of every cohort.
    pub(crate) fn in_phase(
        &self,
        phase: PromotionPhase,
    ) -> impl Iterator<Item = &Arc<PromotionEntry>> {
        let cohorts = self.groups.iter().filter(
            move |(group, _)| matches!(group, PromotionGroup::Cohort(_, its) if *its == phase),
        );
        cohorts.flat_map(|(_, members)| members.values())
    }

    pub(crate) fn measures(&self) -> Vec<MeasureTotal> {
        self.measures.totals()
    }

    /// How often a claim has been planned anew.
    pub(crate) fn attempts(&self) -> u32 {
        self.attempts
    }

    /// By stored phase, for one cohort or for all.
    pub fn counts(&self, cohort: Option<&str>) -> Counts {
        let mut counts = Counts::default();
        for group in self.groups.keys() {
            let PromotionGroup::Cohort(name, phase) = group else {
                continue;
            };
            if cohort.is_none_or(|wanted| wanted == name) {
                counts.total += self.size(group);
                *match phase {
                    PromotionPhase::Planned => &mut counts.pending,
                    PromotionPhase::Moving | PromotionPhase::Verifying => &mut counts.in_flight,
                    PromotionPhase::Verified => &mut counts.verified,
                    PromotionPhase::Failed => &mut counts.failed,
                    PromotionPhase::Held => &mut counts.held,
                } += self.size(group);
            }
        }
        counts
    }

    /// A hash of the cohort's claims and their changes. Progress does not change it.
    pub fn plan_digest(&self, cohort: &str) -> String {
        let compute = || {
            let members = self.entries.values().filter(|entry| entry.cohort == cohort);
            let plans: BTreeSet<&str> = members.map(|entry| entry.plan.as_str()).collect();
            format!(
                "sha256:{}",
                sha256_hex(plans.into_iter().collect::<String>())
            )
        };
        self.digests
            .get(cohort)
            .map_or_else(compute, |known| known.get_or_init(compute).clone())
    }
}

#[cfg(test)]
pub mod fixtures {
    use super::*;
    use crate::model::claim::fixtures::facet;

    pub fn entry(name: &str, cohort: &str, phase: PromotionPhase) -> PromotionEntry {
        let cause = Halt {
            cohort: cohort.into(),
            claim: name.into(),
            reason: "Broken".into(),
            ..Halt::default()
        };
        PromotionEntry {
            name: name.into(),
            claim: facet(name).object,
            cohort: cohort.into(),
            plan: name.into(),
            phase,
            hold: (phase == PromotionPhase::Held).then_some(HoldReason::OwnerHold),
            cause: (phase == PromotionPhase::Failed).then(|| Box::new(cause)),
            ..PromotionEntry::default()
        }
    }

    pub fn tally(entries: impl IntoIterator<Item = PromotionEntry>) -> PromotionIndex {
        let mut tally = PromotionIndex::default();
        entries.into_iter().for_each(|entry| tally.insert(entry));
        tally
    }
}

/// When the promotion began, if it went as far as to leave its mark on the claim or to judge it.
pub fn attempted_at(status: &PromotionStatus) -> Option<Timestamp> {
    status
        .started_at
        .filter(|_| status.phase != PromotionPhase::Held || status.moved_generation.is_some())
}

#[cfg(test)]
mod tests {
    use super::{fixtures::*, *};

    #[test]
    fn the_digest_follows_membership_and_plans_but_not_progress() {
        let mut tally = tally([entry("a", "all", PromotionPhase::Planned)]);
        let planned = tally.plan_digest("all");
        tally.insert(entry("a", "all", PromotionPhase::Verified));
        tally.insert(entry("b", "other", PromotionPhase::Planned));
        assert_eq!(tally.plan_digest("all"), planned);
        assert_eq!(
            tally.counts(None),
            Counts {
                total: 2,
                verified: 1,
                pending: 1,
                ..Counts::default()
            }
        );

        tally.insert(entry("c", "all", PromotionPhase::Planned));
        assert_ne!(tally.plan_digest("all"), planned);
        tally.remove("c");
        assert_eq!(tally.plan_digest("all"), planned);
        tally.insert(PromotionEntry {
            plan: "changed".into(),
            ..entry("a", "all", PromotionPhase::Verified)
        });
        assert_ne!(tally.plan_digest("all"), planned);
    }
}
