//! What has really happened, kept apart from what the controller believes. The promises are checked against it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use revroll::{
    api::{
        names::SCRATCH_LABEL,
        promotion::{ClaimPromotion, PromotionPhase},
        reference::RunRef,
        rollout::RevisionRollout,
        rollout_status::WaitReason,
        strategy::Cohort,
    },
    decide::object::Object,
};

use crate::{
    api::{Api, Change, kind_of},
    blame,
    crossplane::{
        self, CLAIM, COMPOSITE, INSTANCE, Quality, REVISION, SECOND_COMPOSITION, SNAPSHOT,
        is_manual, revision_of,
    },
    probes::{SCRATCH, Witness},
    promises, refactoring,
    users::{LOCK, PROMOTION, RUN},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Author {
    Controller,
    Crossplane,
    User,
}

/// A broken promise.
#[derive(Clone, Debug, PartialEq)]
pub struct Breach {
    pub promise: &'static str,
    /// The same for every schedule that breaks the promise in this way.
    pub what: String,
}

impl Breach {
    pub fn new(promise: &'static str, what: impl Into<String>) -> Self {
        Self {
            promise,
            what: what.into(),
        }
    }
}

pub fn require(holds: bool, promise: &'static str, otherwise: &str) -> Result<(), Breach> {
    if holds {
        Ok(())
    } else {
        Err(Breach::new(promise, otherwise))
    }
}

#[derive(Default)]
pub struct Ledger {
    pub witness: Witness,
    /// The latest time from which the clock has been set back.
    pub set_back_from: Option<Timestamp>,
    /// Write requests from controllers, refused ones included.
    pub writes: usize,
    /// Every run that has existed, by UID, as it last was.
    pub runs: BTreeMap<String, RevisionRollout>,
    /// The promotions that exist, by name.
    pub promotions: BTreeMap<String, ClaimPromotion>,
    pub lock: Option<RunRef>,
    pub second_lock: Option<RunRef>,
    /// The names of the claims whose revision someone other than revroll has chosen, or may choose.
    pub jumped: BTreeSet<String>,
    /// The run whose halt nobody has aborted or superseded.
    pub halted: Option<RunRef>,
    /// By run UID: the UIDs of the claims that existed when it started.
    pub fleets: BTreeMap<String, Vec<String>>,
    /// The UIDs of what controllers created.
    pub created: BTreeSet<String>,
    /// By claim UID: the promotion that moved it, unless its revision or policy has been changed since.
    pub moved: BTreeMap<String, String>,
    /// By claim name: the revisions that its composite has referred to, and whether revroll asked for each.
    pub trails: BTreeMap<String, Vec<(String, bool)>>,
    /// The UIDs of scratch objects that were created after their promotion's verdict.
    pub late_scratch: BTreeSet<String>,
    pub qualities: BTreeMap<String, Quality>,
    /// By promotion: the resource version at which it was last planned anew.
    pub returns: BTreeMap<String, u64>,
    /// The UIDs of the runs from which a person has taken a claim.
    pub deserted: BTreeSet<String>,
    pub has_failure: bool,
    /// Some claim has failed with no other claim to compare it with.
    pub has_failed_alone: bool,
    /// What runs were waiting for when a person had to skip a claim or abort.
    pub rescues: Vec<WaitReason>,
    /// By claim name: the parent's hold was there when the claim took its slot, and still is.
    pub held_parent: BTreeSet<String>,
    /// A line for each write, if the story is wanted.
    pub story: Option<Vec<String>>,
}

impl Ledger {
    pub fn telling() -> Self {
        Self {
            story: Some(Vec::new()),
            ..Self::default()
        }
    }

    pub fn note(&mut self, line: impl FnOnce() -> String) {
        self.story
            .iter_mut()
            .zip([line])
            .for_each(|(story, line)| story.push(line()));
    }

    pub fn review(&mut self, api: &Api, change: &Change, author: Author) -> Result<(), Breach> {
        self.note(|| describe(api, change, author));
        let object = change.object();
        if author == Author::Controller {
            promises::own_objects(self, change)?;
            self.created
                .extend(change.before.is_none().then(|| object.uid().to_owned()));
        }
        match kind_of(object) {
            RUN if change.after.is_some() => self.review_run(api, object.parse().unwrap())?,
            PROMOTION => {
                promises::nothing_is_cut(self, api, object)?;
                self.review_promotion(api, change)?
            }
            LOCK => self.review_lock(object),
            INSTANCE => refactoring::instance_changed(self, api, change, author)?,
            SNAPSHOT if change.after.is_none() => refactoring::backup_deleted(self, api, object)?,
            CLAIM | COMPOSITE => self.review_claim(api, change, author)?,
            SCRATCH if change.before.is_none() => {
                let is_late = self
                    .owner_of(object)
                    .is_none_or(|owner| owner.phase().is_final());
                self.late_scratch
                    .extend(is_late.then(|| object.uid().to_owned()));
            }
            REVISION => drop(
                self.qualities
                    .insert(object.name().to_owned(), Quality::of(&object.0["spec"])),
            ),
            _ => {}
        }
        if matches!(kind_of(object), RUN | PROMOTION | LOCK) {
            promises::in_flight(self, api)
        } else {
            Ok(())
        }
    }

    fn review_run(&mut self, api: &Api, run: RevisionRollout) -> Result<(), Breach> {
        let reference = run.run_ref();
        let before = self.runs.get(&reference.uid);
        before.map_or(Ok(()), |before| {
            promises::run_changed(self, api, before, &run)
        })?;
        let is_new = |slot: &&String| !before.is_some_and(|before| slots(before).contains(slot));
        let started = slots(&run)
            .iter()
            .filter(is_new)
            .filter_map(|slot| Some(self.promotions.get(slot)?.spec.claim.name.clone()));
        let started: Vec<String> = started
            .filter(|name| promises::is_parent_held(api, name))
            .collect();
        self.held_parent.extend(started);
        let has_halted = |run: &RevisionRollout| {
            run.status
                .as_ref()
                .is_some_and(|status| status.halt.is_some())
        };
        if has_halted(&run) && !before.is_some_and(has_halted) {
            self.halted = Some(reference.clone());
        }
        self.halted
            .take_if(|halted| *halted == reference && run.spec.abort);
        if run
            .status
            .as_ref()
            .is_some_and(|status| status.started_at.is_some())
        {
            let claims = api
                .all(COMPOSITE)
                .filter_map(|composite| crossplane::edited(api, composite.name()));
            let claims = claims
                .filter(|claim| claim.0["spec"]["compositionRef"]["name"] == run.spec.composition);
            self.fleets
                .entry(reference.uid.clone())
                .or_insert_with(|| claims.map(|one| one.uid().to_owned()).collect());
        }
        self.runs.insert(reference.uid, run);
        Ok(())
    }

    fn review_promotion(&mut self, api: &Api, change: &Change) -> Result<(), Breach> {
        let before = self.promotions.remove(change.object().name());
        let after: Option<ClaimPromotion> =
            change.after.as_ref().map(|object| object.parse().unwrap());
        promises::promotion_changed(self, before.as_ref(), after.as_ref())?;
        let Some(after) = after else { return Ok(()) };
        let (run, is_failure) = (
            after.spec.rollout.clone(),
            after.phase() == PromotionPhase::Failed,
        );
        if before
            .as_ref()
            .is_some_and(|before| before.spec.attempt < after.spec.attempt)
        {
            self.returns.insert(
                after.name().to_owned(),
                change.object().resource_version().parse().unwrap(),
            );
        }
        let is_news = before.is_none_or(|before| before.phase() != after.phase());
        self.has_failure |= is_failure;
        if matches!(
            promises::status(&after).reason.as_str(),
            "Skipped" | "ManagedElsewhere"
        ) {
            self.deserted.insert(run.uid.clone());
        }
        self.has_failed_alone |= is_failure && is_news && !blame::has_control(self, api, &after);
        self.promotions.insert(after.name().to_owned(), after);
        // The failure itself stops later runs, whether or not its run lives to report it.
        let run = &self.runs[&run.uid];
        if is_failure && is_news && !run.spec.abort && self.has_too_many_failures(run, &[]) {
            self.halted = Some(run.run_ref());
        }
        Ok(())
    }

    fn review_lock(&mut self, lease: &Object) {
        let holder = lease
            .text("/spec/holderIdentity")
            .zip(lease.annotation("revroll.dev/holder-uid"));
        let holder = holder.map(|(name, uid)| RunRef {
            name: name.to_owned(),
            uid: uid.to_owned(),
        });
        if lease.name().ends_with(SECOND_COMPOSITION) {
            self.second_lock = holder;
            return;
        }
        self.lock = holder;
        if let Some(holder) = self.lock.as_ref().map(|holder| &self.runs[&holder.uid]) {
            self.halted.take_if(|halted| {
                let undoes = &self.runs[&halted.uid].spec.target.before;
                let is_again = undoes.is_some() && *undoes == holder.spec.target.before;
                *halted != holder.run_ref()
                    && (is_again || holder.spec.supersedes.as_ref() == Some(&halted.name))
            });
        }
    }

    fn review_claim(&mut self, api: &Api, change: &Change, author: Author) -> Result<(), Breach> {
        let name = change.object().name();
        self.held_parent
            .retain(|child| promises::is_parent_held(api, child));
        let Some(after) = &change.after else {
            self.trails.remove(name);
            return Ok(());
        };
        let is_repinned_by_owner = author == Author::User
            && change
                .before
                .as_deref()
                .is_some_and(|before| revision_of(before) != revision_of(after));
        if is_repinned_by_owner || !is_manual(after) {
            self.jumped.insert(name.to_owned());
        }
        let mut is_move = false;
        if let Some(before) = change
            .before
            .as_ref()
            .filter(|_| author == Author::Controller)
            && let Some(promotion) = promises::claim_changed(self, api, before, after)?
        {
            is_move = true;
            self.moved.insert(after.uid().to_owned(), promotion);
            self.witness.forget(after.uid());
        }
        let is_repinned = |before: &Object| {
            (revision_of(before), is_manual(before)) != (revision_of(after), is_manual(after))
        };
        // Crossplane does so only while the composite is Automatic, and then the composite never took the move.
        if author != Author::Controller && change.before.as_deref().is_some_and(is_repinned) {
            self.moved.remove(after.uid());
        }
        let trail = self.trails.entry(name.to_owned()).or_default();
        let is_decisive = is_move || kind_of(after) == COMPOSITE;
        let was = change.before.as_deref().and_then(revision_of);
        if let Some(revision) = revision_of(after).filter(|now| is_decisive && Some(*now) != was)
            && trail.last().is_none_or(|(last, _)| last != revision)
        {
            trail.push((revision.to_owned(), is_move));
        }
        Ok(())
    }

    pub fn owner_of(&self, scratch: &Object) -> Option<&ClaimPromotion> {
        self.promotions
            .values()
            .find(|promotion| promotion.metadata.uid.as_deref() == scratch.label(SCRATCH_LABEL))
    }

    pub fn promotions_of(&self, run: &RevisionRollout) -> impl Iterator<Item = &ClaimPromotion> {
        self.promotions
            .values()
            .filter(|promotion| run.metadata.uid.as_ref() == Some(&promotion.spec.rollout.uid))
    }

    /// Whether a cohort is past its `maxFailures`, without the promotions that are `left_out`.
    pub fn has_too_many_failures(&self, run: &RevisionRollout, left_out: &[String]) -> bool {
        cohorts(run).iter().any(|cohort| {
            let members = self
                .promotions_of(run)
                .filter(|promotion| promotion.spec.cohort == cohort.name);
            let failed = members.filter(|promotion| promotion.phase() == PromotionPhase::Failed);
            failed
                .filter(|one| !left_out.iter().any(|name| name == one.name()))
                .count()
                > cohort.max_failures as usize
        })
    }
}

pub fn cohorts(run: &RevisionRollout) -> &[Cohort] {
    let inherited = || run.status.as_ref()?.inherited.cohorts.as_deref();
    run.spec
        .strategy
        .rules
        .cohorts
        .as_deref()
        .or_else(inherited)
        .unwrap_or_default()
}

pub fn slots(run: &RevisionRollout) -> &[String] {
    run.status.as_ref().map_or(&[], |status| &status.slots)
}

fn describe(api: &Api, change: &Change, author: Author) -> String {
    const SHOWN: [&str; 19] = [
        "/metadata/deletionTimestamp",
        "/metadata/annotations",
        "/spec/compositionUpdatePolicy",
        "/spec/compositionRevisionRef/name",
        "/spec/holderIdentity",
        "/spec/cohort",
        "/spec/target/name",
        "/spec/target/before",
        "/status/phase",
        "/status/reason",
        "/status/halt/reason",
        "/status/waitingFor/reason",
        "/status/slots",
        "/status/counts",
        "/status/previous/name",
        "/status/revision",
        "/status/proven",
        "/status/misgiving/cause",
        "/spec/attempt",
    ];
    let object = change.object();
    let fields = SHOWN
        .iter()
        .filter_map(|path| Some(format!(" {}={}", &path[1..], object.0.pointer(path)?)));
    let state = if change.after.is_some() {
        fields.collect()
    } else {
        " is gone".to_owned()
    };
    let state = ["metadata/", "spec/", "status/", "\""]
        .iter()
        .fold(state, |text, noise| text.replace(noise, ""));
    format!(
        "{} {author:?}: {} {}{state}",
        api.now.strftime("%T%.3f"),
        kind_of(object),
        object.name()
    )
}
