//! The writes that take a claim to a revision.

use serde_json::{Value, json};

use crate::{
    api::names,
    model::{
        claim::{Claim, UpdatePolicy},
        field_path::FieldPath,
    },
};

/// revroll stops writing to a claim after this many tries, rather than fight whatever takes the move back.
pub const MAX_WRITES: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MoveStep<'a> {
    /// Set Manual and this revision.
    Write(&'a str),
    /// The claim says Manual, and its composite does not yet.
    AwaitPin,
    /// The claim was taken back, and its composite still has the target. Until it follows, no move can be planned.
    AwaitReturn,
    /// The claim has the target, and its composite does not yet.
    AwaitSync,
    Arrived,
}

/// While a claim's composite is Automatic, Crossplane writes its ref over the claim's. So such a claim is pinned
/// where it is first. A composite without a claim takes both changes at once.
pub fn next_step<'a>(claim: &'a Claim, target: &'a str) -> MoveStep<'a> {
    let says_manual = claim.edited.policy == Some(UpdatePolicy::Manual);
    let asks_for_target = says_manual && claim.edited.revision.as_deref() == Some(target);
    match (claim.is_claimed(), claim.policy(), claim.current()) {
        (true, UpdatePolicy::Automatic, Some(current)) if !says_manual => MoveStep::Write(current),
        (true, UpdatePolicy::Automatic, _) | (true, _, None) => MoveStep::AwaitPin,
        (_, _, Some(current)) if current == target && claim.desired() != Some(target) => {
            MoveStep::AwaitReturn
        }
        _ if !asks_for_target => MoveStep::Write(target),
        _ if claim.current() == Some(target) => MoveStep::Arrived,
        _ => MoveStep::AwaitSync,
    }
}

/// What a move writes beside the pin: another Composition, and the word that admission asks for where keys have moved.
pub(crate) fn refactoring_patch(
    path: &[&str],
    composition: Option<&str>,
    fitting: Option<&str>,
) -> Value {
    let mut patch = composition.map_or(json!({}), |name| {
        FieldPath::of(path).nest(json!({"compositionRef": {"name": name}}))
    });
    if let Some(revision) = fitting {
        patch["metadata"] = json!({"annotations": {names::KEYS_FIT: revision}});
    }
    patch
}

/// A merge patch that sets Manual and `revision`, and remembers Automatic. It applies only to this very version of
/// the claim. `path` leads to Crossplane's fields.
pub fn pin_patch(claim: &Claim, resource_version: &str, path: &[&str], revision: &str) -> Value {
    let fields = json!({"compositionUpdatePolicy": UpdatePolicy::Manual, "compositionRevisionRef": {"name": revision}});
    let mut patch = FieldPath::of(path).nest(fields);
    patch["metadata"] = json!({"uid": claim.reference().uid, "resourceVersion": resource_version});
    if claim.policy() == UpdatePolicy::Automatic {
        patch["metadata"]["annotations"] = json!({names::PINNED_FROM: UpdatePolicy::Automatic});
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::claim::{Facet, fixtures::*};

    fn at(policy: Option<UpdatePolicy>, revision: &str) -> Facet {
        Facet {
            policy,
            revision: Some(revision.into()),
            ..facet("a")
        }
    }

    #[test]
    fn an_automatic_claim_is_pinned_before_it_moves() {
        let (automatic, manual) = (Some(UpdatePolicy::Automatic), Some(UpdatePolicy::Manual));
        assert_eq!(
            next_step(&claimed(at(None, "7"), at(automatic, "8")), "9"),
            MoveStep::Write("8")
        );
        assert_eq!(
            next_step(&claimed(at(manual, "8"), at(automatic, "8")), "9"),
            MoveStep::AwaitPin
        );
        assert_eq!(
            next_step(&claimed(at(manual, "8"), at(manual, "8")), "9"),
            MoveStep::Write("9")
        );
        assert_eq!(
            next_step(&claimed(at(manual, "9"), at(manual, "8")), "9"),
            MoveStep::AwaitSync
        );
        assert_eq!(
            next_step(&claimed(at(manual, "9"), at(manual, "9")), "9"),
            MoveStep::Arrived
        );
        assert_eq!(
            next_step(&claimed(at(manual, "8"), at(manual, "9")), "9"),
            MoveStep::AwaitReturn
        );
        assert_eq!(
            next_step(&unclaimed(at(automatic, "8")), "9"),
            MoveStep::Write("9")
        );
    }

    #[test]
    fn the_patch_is_guarded_and_remembers_automatic() {
        let claim = unclaimed(at(Some(UpdatePolicy::Automatic), "8"));
        assert_eq!(
            pin_patch(&claim, "41", &["spec", "crossplane"], "9"),
            json!({
                "metadata": {"uid": "uid-a", "resourceVersion": "41", "annotations": {names::PINNED_FROM: "Automatic"}},
                "spec": {"crossplane": {"compositionUpdatePolicy": "Manual", "compositionRevisionRef": {"name": "9"}}},
            })
        );
    }
}
