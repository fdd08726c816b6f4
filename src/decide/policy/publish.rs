//! `start: OnPublish`: one run for each new revision.

use super::Situation;
use crate::{
    api::{
        policy::Start,
        reference::RevisionRef,
        rollout::{RevisionRollout, RevisionRolloutSpec, Target},
        selector::{Labels, has_all},
    },
    decide::run::follow_up::free_name,
};

#[derive(Debug, PartialEq)]
pub enum Publication {
    /// The revision has a run, or needs none. The status records that, since the run may be deleted.
    Settled,
    /// It has no run, and the policy starts none.
    Open,
    Start(Box<RevisionRollout>),
}

/// A revert gives an old revision a new number, and counts as publishing it again.
pub fn marker(name: &str, number: u32) -> String {
    format!("{name}@{number}")
}

/// What to do about a newest revision that the status does not record yet.
pub fn publication(
    situation: &Situation<'_>,
    (newest, labels): (&RevisionRef, &Labels),
    proven: Option<&str>,
    is_taken: impl Fn(&str) -> bool,
) -> Publication {
    let policy = situation.policy;
    let is_first_look = policy
        .status
        .as_ref()
        .is_none_or(|status| status.published.is_none());
    let all_there = || {
        situation
            .claims
            .iter()
            .all(|claim| claim.current().is_none_or(|name| name == newest.name))
    };
    let needs_none = proven == Some(&newest.name) && (is_first_look || all_there());
    if needs_none
        || situation
            .runs
            .iter()
            .any(|run| aims_at(run, newest, labels))
    {
        return Publication::Settled;
    }
    // Until a claim has run some revision, there is nothing to move.
    if policy.spec.start == Start::Never || proven.is_none() {
        return Publication::Open;
    }
    let spec = RevisionRolloutSpec {
        composition: policy.name().to_owned(),
        target: Target {
            name: Some(newest.name.clone()),
            ..Target::default()
        },
        strategy: policy.spec.template.clone().unwrap_or_default(),
        ..RevisionRolloutSpec::default()
    };
    let name = free_name(&format!("{}-r{}", policy.name(), newest.revision), is_taken);
    Publication::Start(Box::new(
        situation.started_by_policy(RevisionRollout::new(&name, spec)),
    ))
}

/// A run that came in the same commit as the revision may not have resolved its target yet.
fn aims_at(run: &RevisionRollout, newest: &RevisionRef, labels: &Labels) -> bool {
    let target = &run.spec.target;
    match run
        .status
        .as_ref()
        .and_then(|status| status.target.as_ref())
    {
        Some(resolved) => {
            resolved.name == newest.name
                && (resolved.revision == newest.revision || !run.phase().is_stopped())
        }
        None => {
            target.name.as_ref() == Some(&newest.name)
                || target
                    .revision
                    .is_some_and(|number| number.0 == newest.revision)
                || target.digest.as_ref() == Some(&newest.digest)
                || target
                    .match_labels
                    .as_ref()
                    .is_some_and(|wanted| has_all(labels, wanted) && !run.phase().is_stopped())
        }
    }
}
