//! What a run would do to each claim. `revroll plan` prints it, and the controller stores it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{history::Legacy, holds::Hold};
use crate::{
    api::{
        reference::{ObjectRef, RevisionRef},
        rollout::RevisionRollout,
        rollout_status::Halt,
        strategy::OnBlocked,
        team_rules::MeasureTotal,
        text::counted,
    },
    decide::spec::rules::RunRules,
    model::{
        inspection::{Objection, Preview},
        measures::MeasureSums,
        reason::Reason,
    },
};

#[derive(Clone, Debug)]
pub struct RunPlan {
    /// A rollback has none, since each claim has its own.
    pub target: Option<RevisionRef>,
    pub course: RunRules,
    /// In the order in which they would move.
    pub claims: Vec<ClaimPlan>,
    /// Why the run would halt, as far as that is known beforehand.
    pub halt: Option<Halt>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ClaimPlan {
    pub claim: ObjectRef,
    pub claim_generation: i64,
    /// The name of the revision that it is on, and that revision if it exists.
    pub from: String,
    pub from_revision: Option<RevisionRef>,
    pub target: RevisionRef,
    pub preview: Preview,
    pub hold: Option<Hold>,
    /// The cohorts that select it.
    pub fits: Vec<Fit>,
    pub legacy: Legacy,
    /// It jumped to the target by itself, under Automatic.
    pub escaped: bool,
    /// It was created on the target.
    pub is_newborn: bool,
    pub lineage: Vec<String>,
    /// The claims that name it as their parent, or that it composes.
    pub dependents: Vec<ObjectRef>,
    pub undoes: Option<String>,
    /// Empty if no cohort takes it.
    pub cohort: String,
    pub order: u32,
    /// Why the gates of its cohort block its plan.
    pub objection: Option<Objection>,
}

/// A cohort that selects a claim, and what that cohort's gates say to the claim's plan.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    pub cohort: usize,
    pub objection: Option<Objection>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
pub enum Verdict {
    Pass,
    Held,
    Blocked,
}

impl ClaimPlan {
    pub fn verdict(&self) -> Verdict {
        match (&self.hold, &self.objection) {
            (Some(_), _) => Verdict::Held,
            (None, Some(_)) => Verdict::Blocked,
            (None, None) => Verdict::Pass,
        }
    }

    /// The reason and message of a claim that is held or blocked.
    pub fn why(&self) -> Option<(String, &str)> {
        let held = self
            .hold
            .as_ref()
            .map(|hold| (hold.reason.to_string(), hold.message.as_str()));
        held.or(self
            .objection
            .as_ref()
            .map(|found| (found.trouble.reason.clone(), found.trouble.message.as_str())))
    }
}

pub(crate) fn measure_totals(claims: &[ClaimPlan]) -> Vec<MeasureTotal> {
    let share = |claim: &ClaimPlan| {
        MeasureSums::of_claim(
            &claim.preview.record.measures,
            claim.verdict() == Verdict::Pass,
        )
    };
    claims.iter().map(share).collect::<MeasureSums>().totals()
}

impl RunPlan {
    /// The revisions that claims are on and whose keys the run rewrites, or may have to.
    pub(crate) fn old_keys(&self) -> Vec<String> {
        let may_have_them = |claim: &&ClaimPlan| {
            let plan = &claim.preview.record;
            !claim.from.is_empty()
                && claim.from != claim.target.name
                && (!plan.rekeys.is_empty() || !plan.has_fingerprints())
        };
        let names: BTreeSet<&String> = self
            .claims
            .iter()
            .filter(may_have_them)
            .map(|claim| &claim.from)
            .collect();
        names.into_iter().cloned().collect()
    }
    /// Blocked if the run would halt, or would leave a claim behind because its plan does not pass.
    pub fn verdict(&self) -> Verdict {
        let is_blocked = self.halt.is_some()
            || self
                .claims
                .iter()
                .any(|claim| claim.verdict() == Verdict::Blocked);
        if is_blocked {
            Verdict::Blocked
        } else {
            Verdict::Pass
        }
    }
}

pub fn foreseen_halt(
    run: &RevisionRollout,
    rules: &RunRules,
    claims: &[ClaimPlan],
) -> Option<Halt> {
    let blocked = || {
        let halts = run.spec.strategy.on_blocked == OnBlocked::Halt;
        let claim = claims
            .iter()
            .find(|claim| halts && claim.verdict() == Verdict::Blocked)?;
        let Objection { gate, trouble } = claim.objection.clone()?;
        let (cohort, claim) = (claim.cohort.clone(), claim.claim.to_string());
        Some(Halt {
            cohort,
            claim,
            gate,
            reason: Reason::PlanBlocked.to_string(),
            message: trouble.message,
        })
    };
    let empty = || {
        let (_, early) = rules.cohorts.split_last()?;
        let is_tried = |name: &str| {
            claims
                .iter()
                .any(|claim| claim.cohort == name && claim.verdict() == Verdict::Pass)
        };
        early
            .iter()
            .find(|cohort| !cohort.optional && !is_tried(&cohort.name))
            .map(|cohort| empty_cohort(&cohort.name))
    };
    escape(run, claims)
        .or_else(blocked)
        .or_else(|| super::team_rules::broken_limit(&rules.measures, &measure_totals(claims)))
        .or_else(empty)
}

fn escape(run: &RevisionRollout, claims: &[ClaimPlan]) -> Option<Halt> {
    let escaped: Vec<&ClaimPlan> = claims
        .iter()
        .filter(|claim| claim.escaped && !run.spec.adopt)
        .collect();
    let message = format!(
        "{} already jumped to the target under Automatic, so nothing is left to compare with. A RolloutPolicy keeps \
         claims pinned from now on; a run with `adopt: true` verifies these where they are",
        counted(escaped.len(), "claim")
    );
    Some(Halt {
        claim: escaped.first()?.claim.to_string(),
        reason: Reason::Escaped.to_string(),
        message,
        ..Halt::default()
    })
}

pub fn empty_cohort(name: &str) -> Halt {
    let message = format!(
        "no claim of the cohort {name} can be verified, so later cohorts would go untried. Fix its selector, clear \
         its holdouts, or give it `optional: true`"
    );
    Halt {
        cohort: name.to_owned(),
        reason: Reason::EmptyCohort.to_string(),
        message,
        ..Halt::default()
    }
}
