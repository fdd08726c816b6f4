//! What can be done to a run as it stands, and the command that does it.

use serde::{Deserialize, Serialize};

use crate::{
    api::rollout_status::{Phase, WaitReason},
    decide::run::{approval::choose, rollout::Rollout},
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RunVerb {
    Approve,
    Suspend,
    Resume,
    Retry,
    Rollback,
    Abort,
}

/// The page sends an offer back whole, so one that no longer stands as it was shown is refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    verb: RunVerb,
    pub run: String,
    uid: String,
    effect: String,
    /// The cohort or wave that an approval opens, and the digest of its plan.
    batch: Option<(String, String)>,
}

pub fn offers<R: Rollout>(run: &R) -> Vec<Offer> {
    let (overview, steering) = (run.overview(), run.steering());
    let is_going = !overview.phase.is_stopped() && !steering.abort;
    let is_the_last = overview.phase.is_stopped() && overview.superseded_by.is_none();
    let awaiting = choose(run, None)
        .ok()
        .filter(|_| is_going && overview.waits_for(WaitReason::Approval));
    let approval = awaiting.as_ref().map(|batch| {
        format!(
            "Opens the {} {} in your name, for this plan only. Later ones follow by themselves, up to the next that needs an approval.",
            R::BATCH,
            batch.name
        )
    });
    let when = |applies: bool, effect: &str| applies.then(|| effect.to_owned());
    let effects = [
        (RunVerb::Approve, approval),
        (
            RunVerb::Suspend,
            when(
                is_going && !steering.suspend,
                "No further claim starts until the run is resumed. Claims that have started finish.",
            ),
        ),
        (
            RunVerb::Resume,
            when(is_going && steering.suspend, "Claims start again."),
        ),
        (
            RunVerb::Retry,
            when(
                is_the_last && overview.counts.verified < overview.counts.total,
                "Creates this run, which takes over from a halt, tries a failed claim first, and collects holdouts whose reason has cleared.",
            ),
        ),
        (
            RunVerb::Rollback,
            when(
                is_the_last && steering.undoes.is_none(),
                "Creates this run, which takes each moved claim back to its earlier revision. It skips approvals, soaks and windows. A claim whose rollback is not Safe stays. No data is restored.",
            ),
        ),
        (
            RunVerb::Abort,
            when(
                is_going || (overview.phase == Phase::Halted && !steering.abort),
                "Ends the run for good and releases its lock. Moved claims stay where they are.",
            ),
        ),
    ];
    let offer = |(verb, effect): (RunVerb, Option<String>)| {
        let batch = awaiting
            .as_ref()
            .filter(|_| verb == RunVerb::Approve)
            .map(|batch| (batch.name.clone(), batch.plan_digest.clone()));
        Some(Offer {
            verb,
            run: run.name().to_owned(),
            uid: run.run_ref().uid,
            effect: effect?,
            batch,
        })
    };
    effects.into_iter().filter_map(offer).collect()
}

impl Offer {
    /// `None` for the preview of a command that has nothing more to show than its effect.
    pub(super) fn arguments(&self, is_preview: bool) -> Option<Vec<String>> {
        let has_preview = matches!(
            self.verb,
            RunVerb::Approve | RunVerb::Retry | RunVerb::Rollback
        );
        let mut words = vec![self.verb.to_string()];
        words.extend(self.batch.iter().flat_map(|(name, digest)| {
            [
                format!("--cohort={name}"),
                format!("--plan-digest={digest}"),
            ]
        }));
        words.extend(is_preview.then(|| "--dry-run".to_owned()));
        words.extend(["--".to_owned(), self.run.clone()]);
        (has_preview || !is_preview).then_some(words)
    }
}
