//! Which Functions a policy guards.

use std::collections::BTreeSet;

use super::{Situation, target_name};
use crate::model::{
    claim::UpdatePolicy,
    unpinned::{self, DeclaredInputs},
};

/// Those that a pinned claim calls, or soon will. While a claim or revision may be unknown, none is let go.
pub(crate) fn guarded(
    situation: &Situation<'_>,
    inputs: &DeclaredInputs,
    proven: Option<&str>,
    is_complete: bool,
) -> Vec<String> {
    let policy = situation.policy;
    let pinned = situation
        .claims
        .iter()
        .filter(|claim| policy.spec.pin || claim.policy() == UpdatePolicy::Manual);
    let under_way = situation
        .runs
        .iter()
        .filter(|run| !run.phase().is_stopped());
    let revisions: BTreeSet<&str> = pinned
        .flat_map(|claim| [claim.current(), claim.desired()])
        .chain(under_way.map(|run| target_name(run)))
        .chain([proven.filter(|_| policy.spec.pin)])
        .flatten()
        .collect();
    let is_complete = is_complete && revisions.iter().all(|name| inputs.contains_key(*name));
    let before = policy
        .status
        .iter()
        .flat_map(|status| &status.functions)
        .filter(|_| !is_complete);
    let called = revisions
        .iter()
        .filter_map(|name| inputs.get(*name))
        .flat_map(|inputs| unpinned::functions(inputs));
    let names: BTreeSet<&str> = called.chain(before.map(String::as_str)).collect();
    names.into_iter().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::{from_value, json};

    use super::*;
    use crate::model::{
        claim::fixtures::{facet, unclaimed},
        findings::Revisions,
        unpinned::{InputKind, UnpinnedInput},
    };

    #[test]
    fn a_function_is_let_go_only_when_no_claim_can_be_calling_it() {
        let claim = unclaimed(facet("a"));
        let calling = |revision: &str, function: &str| {
            (
                revision.to_owned(),
                vec![UnpinnedInput::new(InputKind::Function, function)],
            )
        };
        let known = DeclaredInputs::from([
            calling(claim.current().unwrap(), "now"),
            calling("next", "new"),
            calling("unused", "idle"),
        ]);
        let policy =
            from_value(json!({"metadata": {}, "spec": {}, "status": {"functions": ["old"]}}))
                .unwrap();
        let situation = Situation {
            policy: &policy,
            claims: &[claim],
            revisions: &Revisions::new(),
            runs: &[],
            promotions: &[],
            now: Timestamp::MIN,
        };
        assert_eq!(guarded(&situation, &known, None, true), ["now"]);
        assert_eq!(
            guarded(&situation, &known, Some("next"), true),
            ["new", "now"]
        );
        assert_eq!(guarded(&situation, &known, None, false), ["now", "old"]);
        assert_eq!(
            guarded(&situation, &DeclaredInputs::new(), None, true),
            ["old"]
        );
    }
}
