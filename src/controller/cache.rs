//! Small records of what the watches have seen. It may lag, so it only says what to look at and what is final.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    sync::{Arc, LazyLock, PoisonError, RwLock},
};

use super::{
    composed::Composed, queue::Key, recent_revisions::RecentRevisions, sightings::Lookouts,
};
use crate::{
    api::{
        approval::{RolloutApproval, RolloutApprovalSpec, RunKind},
        fleet::FleetRollout,
        names::GROUP,
        policy::RolloutPolicy,
        promotion::ClaimPromotion,
        reference::{Kind, ObjectRef, RunRef},
        rollout::RevisionRollout,
        rollout_status::Phase,
    },
    cluster::access::{ApiError, typed},
    crossplane::{
        catalog::{Catalog, Xrd, xrd_kind},
        claim_reader,
        inventory::summarise,
        relatives::kin_of,
        revision::revision_kind,
        unpinned,
    },
    model::{
        claim::{Claim, Facet},
        claim_index::{ClaimIndex, Kin},
        findings::Revisions,
        object::Object,
        promotion_index::{PromotionEntry, PromotionIndex},
        unpinned::DeclaredInputs,
    },
};

/// An answer is seldom late by more deletions than this.
const DELETIONS_KEPT: usize = 256;

#[derive(Default)]
pub struct Cache {
    state: RwLock<State>,
    pub(super) composed: Composed,
    pub(super) lookouts: Lookouts,
}

#[derive(Default)]
pub struct State {
    pub catalog: Arc<Catalog>,
    pub roster: ClaimIndex,
    /// The kinds that have been listed in full.
    pub listed: BTreeSet<Kind>,
    pub revisions: Revisions,
    pub declared: DeclaredInputs,
    pub(super) recent_revisions: RecentRevisions,
    pub runs: BTreeMap<String, Arc<RevisionRollout>>,
    /// By the run's UID. The run itself may be gone.
    pub tallies: BTreeMap<String, PromotionIndex>,
    /// The UID of each promotion's run.
    owners: HashMap<String, String>,
    /// The UIDs of revroll's objects that were deleted last, so that a late answer does not bring one back.
    deleted: VecDeque<String>,
    /// How many lists have dropped promotions. A list can be older than a write's answer, so a tally may have gone back.
    pub setbacks: u64,
    pub approvals: BTreeMap<String, RolloutApprovalSpec>,
    pub fleets: BTreeMap<String, Arc<FleetRollout>>,
    pub policies: BTreeMap<String, Arc<RolloutPolicy>>,
    /// The policies that do not parse, with the cause.
    pub malformed_policies: BTreeMap<String, ApiError>,
}

/// The kinds that are always watched, apart from claims and composites.
pub fn fixed_kinds() -> Vec<Kind> {
    vec![
        xrd_kind(),
        revision_kind(),
        Kind::of::<RevisionRollout>(),
        Kind::of::<ClaimPromotion>(),
        Kind::of::<RolloutApproval>(),
        Kind::of::<RolloutPolicy>(),
        Kind::of::<FleetRollout>(),
    ]
}

impl Cache {
    pub fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.state.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// The changing methods of `State` return the work that the change calls for.
    pub fn write<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        change(&mut self.state.write().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.read(|state| state.catalog.clone())
    }
}

impl State {
    pub fn tally(&self, run: &RunRef) -> &PromotionIndex {
        static EMPTY: LazyLock<PromotionIndex> = LazyLock::new(PromotionIndex::default);
        self.tallies.get(&run.uid).unwrap_or(&EMPTY)
    }

    pub fn entry(&self, promotion: &str) -> Option<&Arc<PromotionEntry>> {
        self.tallies
            .get(self.owners.get(promotion)?)?
            .get(promotion)
    }

    pub(super) fn kin(&self, claim: &Claim) -> Kin {
        kin_of(claim, &self.roster, &self.catalog, |kind| {
            !self.listed.contains(kind)
        })
    }

    /// Those that lock it.
    pub fn runs_of(&self, composition: &str) -> impl Iterator<Item = &Arc<RevisionRollout>> {
        self.runs.values().filter(move |run| {
            run.spec.composition == composition || run.spec.destination() == composition
        })
    }

    /// Takes in an object from a watch, a read or a write. One that is malformed goes to its reconciler, which says so.
    pub fn observe(&mut self, object: &Object) -> Vec<Key> {
        let (kind, name) = (object.kind(), object.name().to_owned());
        match (kind.group(), kind.kind.as_str()) {
            (GROUP, _) if self.is_old_news(object) => Vec::new(),
            (GROUP, "RevisionRollout") => object
                .parse()
                .map_or(vec![Key::Run(name)], |run| self.observe_run(run)),
            (GROUP, "ClaimPromotion") => {
                object.parse().map_or(vec![Key::Promotion(name)], |found| {
                    self.observe_promotion(&found)
                })
            }
            (GROUP, "RolloutApproval") => {
                object
                    .parse()
                    .map_or(Vec::new(), |approval: RolloutApproval| {
                        let run = match approval.spec.rollout.kind {
                            RunKind::RevisionRollout => {
                                Key::Run(approval.spec.rollout.name.clone())
                            }
                            RunKind::FleetRollout => Key::Fleet(approval.spec.rollout.name.clone()),
                        };
                        self.approvals.insert(name, approval.spec);
                        vec![run]
                    })
            }
            (GROUP, "RolloutPolicy") => {
                self.policies.remove(&name);
                self.malformed_policies.remove(&name);
                match typed(object) {
                    Ok(policy) => drop(self.policies.insert(name.clone(), Arc::new(policy))),
                    Err(error) => drop(self.malformed_policies.insert(name.clone(), error)),
                }
                let rechecks = self
                    .policies
                    .get(&name)
                    .is_some_and(|policy| policy.spec.recheck.is_some());
                let mut keys = self.around(&name, |_| false);
                keys.extend(self.notices(&name));
                keys.extend(rechecks.then_some(Key::Recheck(name)));
                keys
            }
            (GROUP, "FleetRollout") => object
                .parse()
                .map_or(vec![Key::Fleet(name)], |fleet| self.observe_fleet(fleet)),
            _ if kind == xrd_kind() => self.define(&name, Xrd::read(object)),
            _ if kind == revision_kind() => {
                self.recent_revisions.clear();
                let summary = summarise(object);
                let keys = self.around(&summary.composition, |phase| phase == Phase::Progressing);
                self.declared
                    .insert(name.clone(), unpinned::declared(object));
                self.revisions.insert(name, summary);
                keys
            }
            _ => match self.catalog.defining(&kind) {
                Some(xrd) => self.observe_facet(claim_reader::read(object, xrd)),
                None => Vec::new(),
            },
        }
    }

    /// Takes in a watch's word that the object is gone for good.
    pub fn observe_deletion(&mut self, object: &Object) -> Vec<Key> {
        if object.kind().group() == GROUP {
            self.deleted.truncate(DELETIONS_KEPT - 1);
            self.deleted.push_front(object.uid().to_owned());
        }
        self.forget(&object.reference())
    }

    pub fn forget(&mut self, object: &ObjectRef) -> Vec<Key> {
        let (kind, name) = (object.kind(), &object.name);
        match (kind.group(), kind.kind.as_str()) {
            (GROUP, "RevisionRollout") => self.runs.remove(name).map_or(Vec::new(), |run| {
                let slots = run
                    .status
                    .iter()
                    .flat_map(|status| status.slots.clone())
                    .map(Key::Promotion);
                let others = self.beside(&run);
                slots
                    .chain(others)
                    .chain([
                        Key::Run(name.clone()),
                        Key::History(run.spec.composition.clone()),
                    ])
                    .collect()
            }),
            (GROUP, "ClaimPromotion") => self.forget_promotion(name).into_iter().collect(),
            (GROUP, "RolloutApproval") => self
                .approvals
                .remove(name)
                .map(|approval| Key::Run(approval.rollout.name))
                .into_iter()
                .collect(),
            (GROUP, "RolloutPolicy") => {
                self.policies.remove(name);
                self.malformed_policies.remove(name);
                vec![Key::Policy(name.clone())]
            }
            (GROUP, "FleetRollout") => self
                .fleets
                .remove(name)
                .map_or(Vec::new(), |_| self.pending_fleets()),
            _ if kind == xrd_kind() => self.define(name, None),
            _ if kind == revision_kind() => {
                self.declared.remove(name);
                let gone = self.revisions.remove(name);
                gone.map_or(Vec::new(), |gone| {
                    self.around(&gone.composition, |phase| phase == Phase::Progressing)
                })
            }
            _ => {
                let keys = self.concerned_with(object, true);
                self.roster.remove(object);
                keys
            }
        }
    }

    /// Takes in an answer's word that a promotion is gone. By then the watch may have told of another of its name.
    pub fn forget_same_promotion(&mut self, gone: &ObjectRef) {
        if self
            .entry(&gone.name)
            .is_some_and(|known| known.uid == gone.uid)
        {
            self.forget_promotion(&gone.name);
        }
    }

    /// Ends a full list of `kind`: whatever it did not show is gone. `seen` holds `namespace/name` or `name`.
    pub fn relisted(&mut self, kind: &Kind, seen: &BTreeSet<String>) -> Vec<Key> {
        let names: Vec<&String> = match (kind.group(), kind.kind.as_str()) {
            (GROUP, "RevisionRollout") => self.runs.keys().collect(),
            (GROUP, "ClaimPromotion") => self.owners.keys().collect(),
            (GROUP, "RolloutApproval") => self.approvals.keys().collect(),
            (GROUP, "FleetRollout") => self.fleets.keys().collect(),
            (GROUP, "RolloutPolicy") => self
                .policies
                .keys()
                .chain(self.malformed_policies.keys())
                .collect(),
            _ if *kind == xrd_kind() => self.catalog.xrds.iter().map(|xrd| &xrd.name).collect(),
            _ if *kind == revision_kind() => self.revisions.keys().collect(),
            _ => Vec::new(),
        };
        let facets = self
            .roster
            .facets()
            .map(|facet| &facet.object)
            .filter(|object| object.kind().same_as(kind));
        let known = names
            .into_iter()
            .map(|name| kind.named(None, name))
            .chain(facets.cloned());
        let gone: BTreeSet<ObjectRef> = known
            .filter(|object| !seen.contains(&object.to_string()))
            .collect();
        self.setbacks += u64::from(!gone.is_empty() && *kind == Kind::of::<ClaimPromotion>());
        self.listed.insert(kind.clone());
        let policies: Vec<Key> = self.policies.keys().cloned().map(Key::Policy).collect();
        gone.iter()
            .flat_map(|object| self.forget(object))
            .chain(policies)
            .collect()
    }

    fn define(&mut self, name: &str, xrd: Option<Xrd>) -> Vec<Key> {
        let (old, mut xrds): (Vec<Xrd>, Vec<Xrd>) = self
            .catalog
            .xrds
            .iter()
            .cloned()
            .partition(|old| old.name == name);
        let is_kept = |kind: &Kind| xrd.iter().flat_map(Xrd::kinds).any(|kept| kept == kind);
        let mut keys: Vec<Key> = Vec::new();
        for kind in old
            .iter()
            .flat_map(Xrd::kinds)
            .filter(|kind| !is_kept(kind))
        {
            keys.extend(self.relisted(kind, &BTreeSet::new()));
            self.listed.remove(kind);
        }
        xrds.extend(xrd);
        self.catalog = Arc::new(Catalog { xrds });
        keys
    }

    /// A write's answer arrives before the watch events that led up to it, which are then not worth parsing.
    fn is_old_news(&self, object: &Object) -> bool {
        let is_reached = |known: &kube::api::ObjectMeta| {
            let known = known
                .resource_version
                .as_ref()
                .and_then(|version| version.parse::<u64>().ok());
            known
                .zip(object.resource_version().parse::<u64>().ok())
                .is_some_and(|(known, new)| new <= known)
        };
        let (name, uid) = (object.name(), object.uid());
        if self.deleted.iter().any(|deleted| deleted == uid) {
            return true;
        }
        match object.0["kind"].as_str() {
            Some("RevisionRollout") => self
                .runs
                .get(name)
                .is_some_and(|run| is_reached(&run.metadata)),
            Some("FleetRollout") => self
                .fleets
                .get(name)
                .is_some_and(|fleet| is_reached(&fleet.metadata)),
            Some("ClaimPromotion") => self
                .entry(name)
                .is_some_and(|old| old.uid == uid && old.generation >= object.generation()),
            _ => false,
        }
    }

    fn observe_run(&mut self, mut run: RevisionRollout) -> Vec<Key> {
        run.metadata.managed_fields = None;
        let old = self.runs.get(run.name()).cloned();
        let stance = |run: &RevisionRollout| (run.run_ref(), run.phase(), run.metadata.generation);
        let slots = |run: &RevisionRollout| {
            run.status
                .as_ref()
                .map(|status| status.slots.clone())
                .unwrap_or_default()
        };
        let steady = old.filter(|old| stance(old) == stance(&run) && !run.phase().is_stopped());
        let known: BTreeSet<String> = steady.iter().flat_map(|old| slots(old)).collect();
        let mut keys: Vec<Key> = slots(&run)
            .into_iter()
            .filter(|slot| !known.contains(slot))
            .map(Key::Promotion)
            .collect();
        keys.extend(self.notices(&run.spec.composition));
        keys.push(Key::Run(run.name().to_owned()));
        if steady.is_none() {
            keys.extend(self.beside(&run));
        }
        self.runs.insert(run.name().to_owned(), Arc::new(run));
        keys
    }

    fn observe_fleet(&mut self, mut fleet: FleetRollout) -> Vec<Key> {
        fleet.metadata.managed_fields = None;
        let old = self.fleets.get(fleet.name());
        let mut keys = if fleet.phase().is_stopped() {
            self.pending_fleets()
        } else {
            Vec::new()
        };
        // Members' counts change all the time, so waking on the fleet's own writes would poll them without a pause.
        let stance =
            |fleet: &FleetRollout| (fleet.run_ref(), fleet.phase(), fleet.metadata.generation);
        if old.is_none_or(|old| stance(old) != stance(&fleet)) {
            keys.push(Key::Fleet(fleet.name().to_owned()));
        }
        self.fleets.insert(fleet.name().to_owned(), Arc::new(fleet));
        keys
    }

    fn notices(&self, composition: &str) -> Option<Key> {
        self.policies
            .get(composition)
            .filter(|policy| policy.spec.notices)
            .map(|_| Key::Notices(composition.to_owned()))
    }

    fn pending_fleets(&self) -> Vec<Key> {
        let pending = self
            .fleets
            .values()
            .filter(|fleet| fleet.phase() == Phase::Pending);
        pending
            .map(|fleet| Key::Fleet(fleet.name().to_owned()))
            .collect()
    }

    fn observe_promotion(&mut self, promotion: &ClaimPromotion) -> Vec<Key> {
        self.roster.note_scratch_of(promotion);
        let entry = PromotionEntry::of(promotion);
        let mut keys = vec![Key::Run(entry.run.name.clone())];
        keys.extend(self.notices(&entry.composition));
        if entry.needs_cleanup || (entry.attempted.is_some() && !entry.phase.is_final()) {
            keys.push(Key::Promotion(entry.name.clone()));
        }
        if entry.phase.is_final()
            && promotion
                .status
                .iter()
                .flat_map(|status| &status.gates)
                .any(|gate| gate.backup.is_some())
        {
            keys.push(Key::Backups);
        }
        if !self.tallies.contains_key(&entry.run.uid) {
            keys.push(Key::History(entry.composition.clone()));
        }
        self.owners
            .insert(entry.name.clone(), entry.run.uid.clone());
        self.tallies
            .entry(entry.run.uid.clone())
            .or_default()
            .insert(entry);
        keys
    }

    fn forget_promotion(&mut self, name: &str) -> Option<Key> {
        self.roster.forget_scratch_of(name);
        let owner = self.owners.remove(name)?;
        let tally = self.tallies.get_mut(&owner)?;
        let entry = tally.remove(name)?;
        if tally.is_empty() {
            self.tallies.remove(&owner);
        }
        self.runs
            .get(&entry.run.name)
            .filter(|run| run.phase() != Phase::Completed)
            .map(|run| Key::Run(run.name().into()))
    }

    fn observe_facet(&mut self, mut facet: Facet) -> Vec<Key> {
        // Cohorts are matched against live objects, so the labels would only take memory.
        facet.labels.clear();
        let object = facet.object.clone();
        let outline = |facet: &Facet| {
            (
                facet.composition.clone(),
                facet.revision.clone(),
                facet.wishes.clone(),
                facet.generation,
                facet.paused,
                facet.rekeying,
                facet.ready,
            )
        };
        let new = outline(&facet);
        let old = self.roster.insert(facet);
        self.concerned_with(&object, old.is_none_or(|old| outline(&old) != new))
    }

    /// Those of the claim that this claim or composite belongs to.
    pub fn promotions_in_flight(&self, object: &ObjectRef) -> impl Iterator<Item = Key> + use<> {
        self.concerned_with(object, false)
            .into_iter()
            .filter(|key| matches!(key, Key::Promotion(_)))
    }

    /// The promotion in flight and the policy of the claim that `object` belongs to, and perhaps its runs.
    fn concerned_with(&self, object: &ObjectRef, runs_too: bool) -> Vec<Key> {
        let Some(claim) = self.roster.claim(object) else {
            return Vec::new();
        };
        let rekeyed = claim
            .composite
            .as_ref()
            .filter(|composite| composite.rekeying.is_some() || composite.resuming);
        let mut keys: Vec<Key> = rekeyed
            .map(|composite| Key::Rekeying(composite.object.clone().into()))
            .into_iter()
            .collect();
        let Some(composition) = claim.composition() else {
            return keys;
        };
        keys.extend(
            self.policies
                .get(composition)
                .map(|_| Key::Policy(composition.into())),
        );
        for run in self.runs_of(composition) {
            let entry = self.tally(&run.run_ref()).of_claim(&claim.reference().uid);
            let moving = entry.filter(|entry| entry.attempted.is_some() && !entry.phase.is_final());
            keys.extend(moving.map(|entry| Key::Promotion(entry.name.clone())));
            let is_news = entry.map_or(run.spec.composition == composition, |_| {
                runs_too && moving.is_none()
            });
            if is_news && matches!(run.phase(), Phase::Progressing | Phase::Halted) {
                keys.push(Key::Run(run.name().to_owned()));
            }
        }
        keys
    }

    /// What may be waiting for one of this run's locks.
    fn beside(&self, run: &RevisionRollout) -> Vec<Key> {
        run.spec
            .compositions()
            .into_iter()
            .flat_map(|composition| self.around(composition, |_| false))
            .collect()
    }

    /// A Composition's policy, its pending runs, and those in a phase that `also` picks.
    fn around(&self, composition: &str, also: impl Fn(Phase) -> bool) -> Vec<Key> {
        let runs = self
            .runs_of(composition)
            .filter(|run| run.phase() == Phase::Pending || also(run.phase()));
        runs.map(|run| Key::Run(run.name().to_owned()))
            .chain([Key::Policy(composition.to_owned())])
            .collect()
    }
}
