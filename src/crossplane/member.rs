//! Looking at one member.

use super::{
    revision::Revision,
    target::{self, Resolution},
};
use crate::{
    api::{
        fleet::FleetRollout,
        rollout::{RevisionRollout, Target},
    },
    cluster::access::{ApiError, Reader},
    decide::fleet::{orders::fleet_of, slots::Sighting},
};

/// The fleet's run in a member.
pub async fn run(
    member: &dyn Reader,
    fleet: &FleetRollout,
) -> Result<Option<RevisionRollout>, ApiError> {
    match member
        .get_typed::<RevisionRollout>(None, &fleet.part_name())
        .await?
    {
        Some(run) if fleet_of(&run) != Some(fleet.name()) => Err(ApiError::Malformed(format!(
            "it has a run {} that this fleet did not create",
            run.name()
        ))),
        found => Ok(found),
    }
}

/// What to look for in a member, once the first cluster has fixed `digest`. Only labels mean the same everywhere.
pub fn local_target(target: &Target, digest: Option<&str>) -> Target {
    match digest {
        Some(digest) if target.match_labels.is_none() => Target {
            digest: Some(digest.to_owned()),
            ..target.same_composition()
        },
        _ => target.clone(),
    }
}

/// What a member has for the fleet's target: `Has` or `Lacks`.
pub async fn revision(member: &dyn Reader, fleet: &FleetRollout) -> Result<Sighting, ApiError> {
    let mut run = RevisionRollout::new(fleet.name(), fleet.spec.template.to_spec());
    run.spec.target = local_target(
        &run.spec.target,
        fleet
            .status
            .as_ref()
            .and_then(|status| status.digest.as_deref()),
    );
    let found = match target::resolve(member, &run).await? {
        Resolution::Revision(found) => found,
        Resolution::Awaited(problem) | Resolution::Invalid(problem) => {
            return Ok(Sighting::Lacks(problem.message));
        }
        Resolution::Rollback => return Ok(Sighting::NoRun),
    };
    let revision = target::fix(member, &found).await?;
    let mut called = found.functions();
    Ok(
        match called.find(|name| !revision.functions.contains_key(*name)) {
            Some(name) => {
                Sighting::Lacks(format!("the Function {name} has no active revision yet"))
            }
            None => Sighting::Has {
                revision,
                differences: String::new(),
            },
        },
    )
}

/// The part of a revision that its digest covers.
pub async fn behaviour(
    member: &dyn Reader,
    composition: &str,
    digest: &str,
) -> Result<Option<serde_json::Value>, ApiError> {
    let found = Revision::of(member, composition)
        .await?
        .into_iter()
        .find(|found| found.reference.digest == digest);
    Ok(found.map(|found| super::revision::behaviour(&found.object)))
}
