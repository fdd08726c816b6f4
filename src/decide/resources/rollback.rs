//! Rolling back: which changes undo a recorded move, and what did not come back.

use serde_json::{Value, json};

use super::fingerprint::Print;
use crate::{
    api::plan::{
        Action, Change, Expect, Fate, NotRestored, PlanRecord, Rollback, RollbackVerdict, TOO_LONG,
        is_stand_in, shown,
    },
    model::{
        field_path::{FieldPath, Segment},
        key_map::KeyMap,
        redact::{Redactor, is_secret_field},
        tree::{Resources, Tree},
    },
    providers::managed::equal::agrees,
};

/// Whether `change` is the inverse of something that the recorded move did.
pub fn is_inverse(undone: &PlanRecord, change: &Change) -> bool {
    let print = Print::of(undone, &change.resource, None);
    let path: Option<FieldPath> = change.path.parse().ok();
    let is_recorded = |action: Action| {
        let same_field = |old: &Change| {
            old.path
                .parse()
                .ok()
                .zip(path.as_ref())
                .is_none_or(|(old, path): (FieldPath, _)| old.overlaps(path))
        };
        undone
            .changes
            .iter()
            .any(|old| old.resource == change.resource && old.action == action && same_field(old))
    };
    match change.action {
        Action::Move => is_recorded(Action::Move),
        Action::Update => {
            is_recorded(Action::Update)
                || print
                    .zip(path.as_ref())
                    .is_some_and(|(print, path)| print.is_planned(path))
        }
        Action::Delete => is_recorded(Action::Create) || print.is_some_and(Print::is_new),
        Action::Replace => is_recorded(Action::Replace) || print.is_some_and(Print::is_new),
        // Only an incomplete record can hide the deletion that a creation undoes.
        Action::Create => {
            is_recorded(Action::Delete)
                || (print.is_none() && undone.changes.len() < undone.count as usize)
        }
    }
}

/// The record of a move that follows one that was never verified. A rollback goes back over both, so it is only as
/// safe as the worse of them, and the values to return to are those from before the first.
pub fn after_unsettled_move(mut record: PlanRecord, earlier: PlanRecord) -> PlanRecord {
    let earlier = KeyMap::of(&record.rekeys).plan(earlier);
    record.moved.splice(..0, earlier.moved.iter().cloned());
    record.rollback.include(&earlier.rollback);
    record.count += earlier.count.saturating_sub(earlier.changes.len() as u32);
    for old in earlier.changes {
        let is_same = |new: &&mut Change| {
            (&new.resource, new.action, &new.path) == (&old.resource, old.action, &old.path)
        };
        match record.changes.iter_mut().find(is_same) {
            Some(_) if old.from.as_ref().is_some_and(|from| from == TOO_LONG) => {}
            Some(new) => {
                new.from = old.from;
                new.provider_had = old.provider_had;
            }
            None => {
                record.count += 1;
                record.changes.push(old);
            }
        }
    }
    record
}

/// The record of a move that follows an unverified one, of which only the verdict is left.
pub(crate) fn after_unknown_move(mut record: PlanRecord, earlier: Rollback) -> PlanRecord {
    record.rollback.worsen(
        RollbackVerdict::Unknown,
        &["the plan of an earlier move is lost".to_owned()],
    );
    record.rollback.include(&earlier);
    record
}

/// A stored plan, with the state before the move as a `fresh` one with the same digest has found it.
pub(crate) fn refreshed(stored: PlanRecord, fresh: PlanRecord) -> PlanRecord {
    if !stored.is_whole() {
        return completed(stored, fresh);
    }
    let PlanRecord {
        fingerprints,
        settings,
        surroundings,
        rekeys,
        ..
    } = fresh;
    PlanRecord {
        rekeys,
        fingerprints,
        settings,
        surroundings,
        ..stored
    }
}

/// A plan that format 1 cut to fit its promotion, made whole by a `fresh` one with the same digest. Its verdict stands.
fn completed(mut cut: PlanRecord, fresh: PlanRecord) -> PlanRecord {
    let (rollback, count) = (cut.rollback.clone(), cut.count);
    cut.count = 0;
    let whole = after_unsettled_move(fresh, cut);
    PlanRecord {
        rollback,
        count: count.max(whole.count),
        ..whole
    }
}

/// What the undone move left waiting at the provider, and what the rollback's own changes will never bring back.
pub(crate) fn not_cancelled(undone: &PlanRecord, rollback: &PlanRecord) -> Vec<NotRestored> {
    let left = |change: &Change, message: String| NotRestored {
        resource: change.resource.clone(),
        message,
        patch: String::new(),
    };
    // Had the change been applied, going back would wait for a window too.
    let is_applied = |change: &Change| {
        let is_its_undoing =
            |back: &&Change| back.resource == change.resource && back.path == change.path;
        change.evidence.is_some()
            || rollback
                .changes
                .iter()
                .filter(is_its_undoing)
                .any(|back| back.expect == Some(Expect::Deferred))
    };
    let pending = undone
        .changes
        .iter()
        .filter(|change| change.expect == Some(Expect::Deferred) && !is_applied(change));
    let pending = pending.map(|change| {
        let (path, to) = (&change.path, shown(change.to.as_ref()));
        left(change, format!("{path} may still become {to} in the maintenance window. The provider cannot cancel that; do it in the cloud"))
    });
    let ignored = rollback
        .changes
        .iter()
        .filter(|change| change.expect == Some(Expect::Never));
    pending
        .chain(ignored.map(|change| {
            left(
                change,
                format!(
                    "{} is set back, but the provider never applies that",
                    change.path
                ),
            )
        }))
        .collect()
}

/// Compares the tree after a rollback with the values stored before the move.
pub fn not_restored(
    undone: &PlanRecord,
    live: &Resources<'_>,
    redactor: &Redactor,
) -> Vec<NotRestored> {
    let of_change = |change: &Change| {
        let (message, patch) = match (change.action, change.fate) {
            (Action::Update, _) => field_not_restored(change, live.get(&change.resource)?)?,
            (_, Some(Fate::Deleted)) if live.contains_key(&change.resource) => (
                "it was deleted, and a new resource has none of its data".to_owned(),
                None,
            ),
            _ => return None,
        };
        Some(NotRestored {
            resource: change.resource.clone(),
            message: redactor.text(&message),
            patch: patch.unwrap_or_default(),
        })
    };
    let mut found: Vec<NotRestored> = undone.changes.iter().filter_map(of_change).collect();
    let unrecorded = (undone.count as usize).saturating_sub(undone.changes.len());
    if unrecorded > 0 {
        let message = format!(
            "not compared: the promotion had no room for {unrecorded} of the move's changes"
        );
        found.push(NotRestored {
            resource: "others".to_owned(),
            message,
            patch: String::new(),
        });
    }
    found
}

fn field_not_restored(change: &Change, tree: &Tree) -> Option<(String, Option<String>)> {
    let (path, object): (FieldPath, _) = (change.path.parse().ok()?, &tree.object.0);
    let (set, reported) = (
        path.get(object),
        path.mirror().and_then(|mirror| mirror.get(object)),
    );
    let was = change.from.as_ref().or(change.provider_had.as_ref());
    match (was, set.or(reported)) {
        _ if path
            .leaves(set.unwrap_or(&Value::Null))
            .iter()
            .any(|(leaf, _)| is_secret_field(object, leaf)) =>
        {
            None
        }
        (Some(was), _)
            if FieldPath::default()
                .leaves(was)
                .iter()
                .any(|(_, leaf)| leaf.as_str().is_some_and(is_stand_in)) =>
        {
            None
        }
        (Some(was), Some(now)) if was == now || (set.is_none() && agrees(was, now)) => None,
        (Some(was), now) => Some((
            format!("{path} is {}, and was {}", shown(now), shown(Some(was))),
            Some(patch(tree, &path, was)),
        )),
        (None, Some(now)) => {
            let message = format!(
                "{path} is still {}, and was unset; patch it to the provider's default",
                shown(Some(now))
            );
            Some((message, Some(patch(tree, &path, &json!("DEFAULT")))))
        }
        (None, None)
            if path.mirror().is_some()
                && object["status"]
                    .get("atProvider")
                    .is_none_or(crate::model::value::is_zero) =>
        {
            Some((
                format!(
                    "{path} is unset again, but the provider does not say whether it kept {}",
                    shown(change.to.as_ref())
                ),
                None,
            ))
        }
        (None, None) => None,
    }
}

fn patch(tree: &Tree, path: &FieldPath, value: &Value) -> String {
    let (kind, body) = if path.0.iter().any(|step| matches!(step, Segment::Index(_))) {
        let operation = if *path == path.whole_list() {
            "add"
        } else {
            "replace"
        };
        (
            "json",
            json!([{"op": operation, "path": path.pointer(), "value": value}]),
        )
    } else {
        let mut body = Value::Null;
        path.set(&mut body, value.clone());
        ("merge", body)
    };
    let quoted = body.to_string().replace('\'', r"'\''");
    format!(
        "kubectl patch {} --type {kind} -p '{quoted}'",
        tree.object.reference().kubectl_args()
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::plan::Rollback;

    #[test]
    fn a_plan_that_format_1_cut_is_made_whole_and_keeps_its_verdict() {
        let change = |index: u32| Change {
            resource: format!("db-{index}"),
            from: Some(json!(index)),
            ..Change::default()
        };
        let fresh = PlanRecord {
            count: 30,
            changes: (0..30).map(change).collect(),
            fingerprints: [("db-0".to_owned(), "uidsum~".to_owned())].into(),
            ..PlanRecord::default()
        };
        let rollback = Rollback {
            backup: None,
            basis: None,
            verdict: RollbackVerdict::Safe,
            because: Vec::new(),
        };
        let mut cut = PlanRecord {
            rollback: rollback.clone(),
            ..fresh.summary(None)
        };
        cut.changes[0].from = Some(TOO_LONG.into());
        assert!(fresh.is_whole() && !cut.is_whole());
        assert_eq!(
            completed(cut, fresh.clone()),
            PlanRecord { rollback, ..fresh }
        );
    }
}
