//! Whether a move has taken effect. Each of the three parts has been seen to lie on its own.

use super::{diff::Difference, fingerprint::Print};
#[doc(hidden)]
pub use crate::released::decide::resources::convergence::*;
use crate::{
    api::plan::{Action, Change, Evidence, Expect, PlanRecord},
    model::{
        field_path::{FieldPath, glob},
        health::{self, Health},
        object::Object,
        reason::Reason,
        tree::{Resources, Tree},
        value::is_zero,
    },
    providers::{
        conditions,
        family::{Confirmation, Intent, ResourceView},
        knowledge::Knowledge,
        managed::equal,
    },
};

/// Whether a difference between the live tree and a fresh render shows that the render is not applied yet.
pub fn is_outstanding(plan: &PlanRecord, live: &Resources<'_>, difference: &Difference) -> bool {
    let Some(tree) = live
        .get(&difference.resource)
        .filter(|_| difference.action == Action::Update)
    else {
        return true;
    };
    let drifts = Print::of(plan, &difference.resource, Some(&tree.object))
        .is_some_and(|print| print.is_drifting(&difference.path));
    // The API server adds defaults to the list items of built-in kinds, which their schemas do not give.
    let is_default = tree.schema.is_built_in
        && difference.to.is_none()
        && difference.path != difference.path.outside_lists();
    !drifts && !is_default
}

/// Part two: what to say of a change that a fresh render still calls for.
pub fn not_applied(root: &Tree, change: &Change) -> Health {
    let waiting = || {
        health::pending(
            Reason::NotApplied,
            format!("Crossplane has not yet applied the target: {change}"),
        )
    };
    conditions::open_breaker(&root.title(""), &root.object).unwrap_or_else(waiting)
}

/// What the plan says of one resource. Either source may have been cut for room.
pub struct Planned<'a> {
    print: Option<Print<'a>>,
    changes: Vec<&'a Change>,
    is_unrecorded: bool,
}

impl<'a> Planned<'a> {
    pub fn of(plan: &'a PlanRecord, key: &str, object: &Object) -> Self {
        Self {
            print: Print::of(plan, key, Some(object)),
            changes: plan
                .changes
                .iter()
                .filter(|change| change.resource == key && change.action != Action::Move)
                .collect(),
            is_unrecorded: plan.fingerprints_dropped && plan.changes.len() < plan.count as usize,
        }
    }

    pub fn is_touched(&self) -> bool {
        self.is_unrecorded || !self.changes.is_empty() || self.print.is_some_and(Print::is_touched)
    }

    fn covers(&self, path: &FieldPath) -> bool {
        let names = |change: &&Change| {
            change
                .path
                .parse()
                .is_ok_and(|planned: FieldPath| planned.overlaps(path))
        };
        self.is_unrecorded
            || self.changes.iter().any(names)
            || self.print.is_some_and(|print| print.is_planned(path))
    }
}

/// Part three: the family of each changed resource has seen its changes take effect.
pub(crate) fn confirmations(
    plan: &PlanRecord,
    root: &Tree,
    knowledge: &Knowledge,
    was_confirmed: bool,
) -> Vec<Confirmation> {
    let confirm = |(key, tree): (String, &Tree)| {
        let planned = Some(Planned::of(plan, &key, &tree.object)).filter(Planned::is_touched)?;
        let is_created = |change: &&Change| !change.is_to_field();
        let intent = Intent {
            covers: &|path| planned.covers(path),
            listed: &planned.changes,
            is_creation: planned
                .print
                .map_or_else(|| planned.changes.iter().any(is_created), Print::is_new),
            was_confirmed,
            within: FieldPath::default(),
        };
        let resource = ResourceView {
            tree,
            title: &tree.title(&key),
            knowledge,
        };
        Some(resource.family().confirm(resource, &intent))
    };
    root.resources().into_iter().filter_map(confirm).collect()
}

/// The evidence for one change of a tree that has converged. `None` for one that did not come about.
pub fn evidence(change: &Change, live: &Resources<'_>) -> Option<Evidence> {
    let tree = live
        .iter()
        .find(|(key, _)| glob(&change.resource, key))
        .map(|(_, tree)| tree);
    if change.action == Action::Delete {
        return tree.is_none().then_some(Evidence::Observed);
    }
    let tree = tree?;
    let is_reported = |path: FieldPath| {
        let reported = path.mirror().and_then(|mirror| mirror.get(&tree.object.0));
        path.get(&tree.object.0)
            .zip(reported)
            .is_some_and(|(wanted, reported)| equal::agrees(wanted, reported))
    };
    let has = |condition| tree.object.condition(condition).is_some();
    Some(match (change.expect, change.action) {
        (Some(Expect::Observed), Action::Update)
            if tree.is_managed() && is_zero(&tree.object.0["status"]["atProvider"]) =>
        {
            Evidence::Acknowledged
        }
        (Some(Expect::Observed | Expect::RolledOut | Expect::Deferred), _) => Evidence::Observed,
        (Some(Expect::Stored | Expect::Never), _) => Evidence::Stored,
        (_, Action::Create | Action::Replace) if has("Ready") => Evidence::Observed,
        // A provider may turn out to report a field that its CRD does not promise.
        (None | Some(Expect::Acknowledged), Action::Update)
            if change.path.parse().is_ok_and(is_reported) =>
        {
            Evidence::Observed
        }
        (None, _) if !has("Synced") => Evidence::Stored,
        _ => Evidence::Acknowledged,
    })
}
