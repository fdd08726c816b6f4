//! What the cache says about the fleet, for a scrape.

use std::collections::{BTreeMap, BTreeSet};

use super::cache::{Cache, State, fixed_kinds};
use crate::{
    decide::policy::support::unsupported,
    model::{promotion_index::PromotionGroup, rekeying::RekeyState},
    telemetry::snapshot::{ClaimState, CompositionState, GaugeSource, Snapshot},
};

impl GaugeSource for Cache {
    /// Nothing until the first lists are complete, since half a list would look like a fleet that shrank.
    fn snapshot(&self) -> Snapshot {
        self.read(|state| {
            if !fixed_kinds().iter().all(|kind| state.listed.contains(kind)) {
                return Snapshot::default();
            }
            Snapshot {
                compositions: Some(compositions(state)),
                runs: state.runs.values().cloned().collect(),
                fleets: state.fleets.values().cloned().collect(),
            }
        })
    }
}

/// Those that have a revision. A tenant can name any Composition in a claim, and must not get a series for it.
fn compositions(state: &State) -> BTreeMap<String, CompositionState> {
    let mut compositions: BTreeMap<String, CompositionState> = BTreeMap::new();
    for revision in state.revisions.values() {
        let newest = &mut compositions
            .entry(revision.composition.clone())
            .or_default()
            .newest_revision;
        *newest = Some(revision.number).max(*newest);
    }
    for (name, policy) in &state.policies {
        if let Some(composition) = compositions.get_mut(name) {
            composition.recheck = policy
                .status
                .as_ref()
                .and_then(|status| status.recheck.clone());
            composition.unpinned = policy
                .status
                .as_ref()
                .filter(|_| policy.spec.pin)
                .map(|status| status.unpinned);
        }
    }
    for entry in state
        .tallies
        .values()
        .flat_map(|tally| tally.group(&PromotionGroup::Cleaning))
    {
        compositions
            .entry(entry.composition.clone())
            .or_default()
            .scratch_leftovers += 1;
    }
    count_claims(state, &mut compositions);
    compositions
}

fn count_claims(state: &State, compositions: &mut BTreeMap<String, CompositionState>) {
    let retired: BTreeSet<&str> = state
        .policies
        .values()
        .flat_map(|policy| unsupported(policy, &state.revisions))
        .collect();
    // One that is being deleted is not Ready, and is not meant to be.
    for claim in state.roster.claims().filter(|claim| !claim.is_deleting()) {
        let xrd = state.catalog.defining(&claim.reference().kind());
        let is_whole = xrd.is_some_and(|xrd| xrd.kinds().all(|kind| state.listed.contains(kind)));
        let Some(composition) = claim
            .composition()
            .filter(|_| is_whole)
            .and_then(|name| compositions.get_mut(name))
        else {
            continue;
        };
        let revision = claim
            .current()
            .and_then(|name| state.revisions.get(name))
            .map(|revision| revision.number);
        *composition
            .claims
            .entry(ClaimState {
                revision,
                ready: claim.is_ready(),
            })
            .or_default() += 1;
        composition.left_paused += u32::from(claim.rekeying() == Some(RekeyState::Stuck));
        composition.unsupported +=
            u32::from(claim.current().is_some_and(|name| retired.contains(name)));
    }
}
