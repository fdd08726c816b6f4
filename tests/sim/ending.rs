//! Liveness: once faults stop, every run comes to rest with its books in order, and nothing more is written.

use revroll::api::{
    names::FRUITLESS,
    promotion::PromotionPhase,
    rollout::RevisionRollout,
    rollout_status::{Phase, WaitReason},
};
use serde_json::json;

use crate::{
    blame,
    crossplane::{COMPOSITE, PAUSED, edited, is_manual},
    ledger::{Author, Breach, require, slots},
    probes::SCRATCH,
    promises::status,
    refactoring::JOURNAL,
    schedule::{Action, Fault, Feature, Moment, Part, Schedule},
    users::{POLICY, RUN},
    world::World,
};

/// Enough for the longest backward jumps of the clock to be made up for, since sleeps grow.
const MOST_SLEEPS: i64 = 400;
const RESCUE_AFTER: i64 = 40;
/// A policy's pause between follow-ups passes an hour at the fourth, and starts over when one frees a claim.
const MOST_FOLLOW_UPS: usize = 8;

impl World {
    pub fn end(&mut self, schedule: &Schedule) -> Result<(), Breach> {
        self.ledger.note(|| "-- the faults stop".to_owned());
        [Part::Database, Part::Function, Part::Crossplane]
            .into_iter()
            .for_each(|part| self.ledger.witness.set_away(part, false));
        self.keep_newest_leader();
        self.release(false);
        self.come_to_rest()?;
        if !self.packets.is_empty() {
            self.ledger
                .note(|| "-- the abandoned writes arrive".to_owned());
            self.release(true);
            self.come_to_rest()?;
        }
        self.stays_quiet()?;
        let is_excused =
            |uid: &str| has_late_writes(schedule) && self.ledger.late_scratch.contains(uid);
        require(
            self.api.all(SCRATCH).all(|left| is_excused(left.uid())),
            "P8",
            "a scratch object is left",
        )?;
        self.policy_has_settled()?;
        self.runs().try_for_each(|run| self.is_accounted(run))?;
        blame::only_the_revision(&self.ledger, schedule)?;
        self.is_unharmed(schedule)
    }

    fn runs(&self) -> impl Iterator<Item = &RevisionRollout> {
        self.api.all(RUN).map(|run| &self.ledger.runs[run.uid()])
    }

    /// People resume and approve whatever waits for them. Asked for help, owners make way; if a run then still needs a
    /// person, it is rescued.
    fn come_to_rest(&mut self) -> Result<(), Breach> {
        let mut unrest: Result<(), Breach> = Ok(());
        let mut overdue_sleeps = 0;
        for sleeps in 0..MOST_SLEEPS {
            self.work_until(Moment::Rest, 0)?;
            unrest = self.is_at_rest();
            if unrest.is_ok() {
                break;
            }
            for run in self
                .runs()
                .filter(|run| !run.phase().is_stopped())
                .cloned()
                .collect::<Vec<_>>()
            {
                self.api
                    .merge(RUN, run.name(), &json!({"spec": {"suspend": null}}))
                    .unwrap();
                self.users().approve(&run);
                let waiting = run
                    .status
                    .as_ref()
                    .and_then(|status| status.waiting_for.as_ref());
                let Some(waiting) = waiting.filter(|waiting| waiting.overdue) else {
                    continue;
                };
                overdue_sleeps += 1;
                if overdue_sleeps < RESCUE_AFTER {
                    self.users().make_way();
                } else if waiting.reason == WaitReason::Candidate
                    || waiting.subject.is_empty()
                    || run.spec.skip.contains(&waiting.subject)
                {
                    self.ledger.rescues.push(waiting.reason);
                    self.api
                        .merge(RUN, run.name(), &json!({"spec": {"abort": true}}))
                        .unwrap();
                } else {
                    self.ledger.rescues.push(waiting.reason);
                    self.users().skip(&run, &waiting.subject);
                    overdue_sleeps = 0;
                }
            }
            // A halted run says nothing of the claims that it still sees through.
            if sleeps == RESCUE_AFTER {
                self.users().make_way();
            }
            self.digest(Author::User)?;
            self.work_until(Moment::Rest, 0)?;
            self.sleep_until_timer();
            self.sleep((sleeps - 20).max(0) * 1000);
        }
        unrest
    }

    fn is_at_rest(&self) -> Result<(), Breach> {
        let live = |holds: bool, otherwise: &str| require(holds, "liveness", otherwise);
        for run in self.runs() {
            let stored = run.status.clone().unwrap_or_default();
            let is_blocked = match stored.waiting_for.map(|waiting| waiting.reason) {
                Some(WaitReason::Lock) => self.ledger.halted.is_some(),
                reason => reason == Some(WaitReason::Target),
            };
            live(run.phase().is_stopped() || is_blocked, "a run never ends")?;
            live(
                run.metadata.deletion_timestamp.is_none(),
                "a deleted run never goes",
            )?;
            live(slots(run).is_empty(), "a slot is never freed")?;
        }
        live(
            self.api
                .all(COMPOSITE)
                .all(|composite| composite.annotation(JOURNAL).is_none()),
            "a composite is never resumed",
        )?;
        live(
            !self.setup.has(Feature::Crossing) || self.ledger.second_lock == self.ledger.halted,
            "the second lock does not name the halted run, and it alone",
        )?;
        live(
            self.ledger.lock == self.ledger.halted,
            "the lock does not name the halted run, and it alone",
        )?;
        live(
            self.ledger
                .promotions
                .values()
                .all(|one| !status(one).needs_cleanup),
            "a cleanup never ends",
        )
    }

    /// What polling finds may still be written. After that neither time nor a restart brings a write.
    fn stays_quiet(&mut self) -> Result<(), Breach> {
        let mut rounds = 0;
        while rounds < 4 + self.follow_ups().min(MOST_FOLLOW_UPS) {
            rounds += 1;
            let writes = self.ledger.writes;
            self.sleep(3_600_000);
            self.work_until(Moment::Rest, 0)?;
            self.come_to_rest()?;
            if self.ledger.writes == writes {
                self.ledger.note(|| "-- a restart".to_owned());
                self.replace_leaders();
                self.work_until(Moment::Rest, 0)?;
                return require(
                    self.ledger.writes == writes,
                    "liveness",
                    "only a restart got some work done",
                );
            }
        }
        Err(Breach::new("liveness", "the writes never stop"))
    }

    fn follow_ups(&self) -> usize {
        let annotations = self
            .ledger
            .runs
            .values()
            .filter_map(|run| run.metadata.annotations.as_ref());
        annotations
            .filter(|all| all.contains_key(FRUITLESS))
            .count()
    }

    /// A paused claim's pin does not reach its composite.
    fn policy_has_settled(&self) -> Result<(), Breach> {
        let Some(policy) = self.api.all(POLICY).next() else {
            return Ok(());
        };
        let unpinned: Vec<_> = self
            .api
            .all(COMPOSITE)
            .filter(|composite| !is_manual(composite))
            .collect();
        let is_paused = |name: &str| {
            edited(&self.api, name).is_some_and(|claim| claim.annotation(PAUSED).is_some())
        };
        require(
            unpinned.iter().all(|composite| is_paused(composite.name())),
            "liveness",
            "a claim is never pinned",
        )?;
        let counted = policy.0["status"]["unpinned"].as_u64().unwrap_or_default();
        require(
            counted == unpinned.len() as u64,
            "P6",
            "a policy miscounts the claims that would jump",
        )
    }

    fn is_accounted(&self, run: &RevisionRollout) -> Result<(), Breach> {
        let counts = run
            .status
            .as_ref()
            .map(|status| status.counts)
            .unwrap_or_default();
        require(
            counts.total == counts.decided(),
            "P6",
            "a stopped run counts a claim as undecided",
        )?;
        let count = |phase| {
            self.ledger
                .promotions_of(run)
                .filter(|one| one.phase() == phase)
                .count() as u32
        };
        let (verified, failed) = (
            count(PromotionPhase::Verified),
            count(PromotionPhase::Failed),
        );
        // History may have been pruned.
        let is_whole = self.ledger.promotions_of(run).count() as u32 >= counts.total;
        let is_right = !is_whole || (verified, failed) == (counts.verified, counts.failed);
        require(is_right, "P6", "a run's counts differ from its promotions")
    }

    /// Crashes, lost answers and stale caches take no time, so they must not change how a good revision ends.
    fn is_unharmed(&self, schedule: &Schedule) -> Result<(), Breach> {
        let is_harmless = |action: Action| {
            use Fault::*;
            matches!(
                action,
                Action::Nothing
                    | Action::Fault(Crash | Refuse | LoseAnswer | Drop(_) | Rewind(..) | Release)
            )
        };
        if schedule.setup.target.flaw.is_some()
            || schedule.setup.jumps()
            || !schedule.steps.iter().all(|step| is_harmless(step.then))
        {
            return Ok(());
        }
        self.runs()
            .filter_map(|run| run.status.as_ref())
            .try_for_each(|status| {
                let is_complete = status.phase == Phase::Completed
                    && status.counts.verified == status.counts.total;
                require(
                    is_complete,
                    "liveness",
                    "a harmless fault kept a good revision from a claim",
                )
            })
    }
}

/// A gate's object that is created after its cleanup is left to the garbage collector, which is not modelled.
fn has_late_writes(schedule: &Schedule) -> bool {
    use Fault::*;
    schedule
        .steps
        .iter()
        .any(|step| matches!(step.then, Action::Fault(TimeOut | Freeze | Rival | Delay)))
}
