//! What a run's `moved` means for one claim's resources.

use super::forecast::Simulation;
use crate::{
    api::{
        moved::{MAX_REKEYS, Moved, Rekey},
        plan::{Action, Basis, Change, Expect},
        text::digest,
    },
    model::{
        health::Trouble,
        inspection::Preview,
        reason::Reason,
        tree::{EXTERNAL_NAME, KEY_ANNOTATION, Tree},
    },
};

/// The live resources that the entries name, each taken through all of them in order. A key that is taken stays so.
pub(crate) fn candidates(entries: &[Moved], live: &Tree) -> Vec<Rekey> {
    let mut found: Vec<Rekey> = Vec::new();
    for (key, child) in &live.children {
        let to = entries
            .iter()
            .fold(key.clone(), |key, entry| entry.rename(&key).unwrap_or(key));
        let is_taken = live.children.contains_key(&to) || found.iter().any(|other| other.to == to);
        if !is_taken && child.object.annotation(KEY_ANNOTATION) == Some(key) {
            found.push(Rekey {
                object: child.object.reference(),
                from: key.clone(),
                to,
            });
        }
    }
    found
}

/// Why these are no moves, given what the target makes of the tree under its new keys.
pub(crate) fn misfit(rekeys: &[Rekey], target: &Simulation) -> Option<Trouble> {
    let why = |rekey: &Rekey| {
        let Rekey { object, from, to } = rekey;
        let Some(new) = target.tree.children.get(to) else {
            return Some(format!("the target does not compose {to}"));
        };
        let old = new.origin.as_ref();
        let names = [old, Some(&new.object)]
            .map(|side| side.and_then(|side| side.annotation(EXTERNAL_NAME)));
        if !new.object.kind().same_as(&object.kind()) {
            Some(format!(
                "{from} is a {}, and {to} a {}",
                object.kind(),
                new.object.kind()
            ))
        } else if let Some(asked) = target.asked_names.get(to) {
            Some(format!(
                "the target names it {asked}, and it is {}; keep its metadata.name",
                object.name
            ))
        } else if old.is_none() || names[0] != names[1] {
            Some(
                "the target gives it another identity; keep its name and its external name"
                    .to_owned(),
            )
        } else if target.tree.children.contains_key(from) {
            Some(format!(
                "the target uses the key {from} for something else; free it in one revision, and reuse it in the next"
            ))
        } else {
            None
        }
    };
    let too_many = || {
        (rekeys.len() > MAX_REKEYS).then(|| format!("{} of its keys would be rewritten, and the limit is {MAX_REKEYS}; spread them over several revisions", rekeys.len()))
    };
    let message = rekeys.iter().find_map(|rekey| {
        Some(format!(
            "{} to {} is no move: {}",
            rekey.from,
            rekey.to,
            why(rekey)?
        ))
    });
    Some(Trouble::new(Reason::NoMove, message.or_else(too_many)?))
}

/// Adds the moves to a plan that was made under the new keys.
pub(crate) fn record(preview: &mut Preview, entries: &[Moved], rekeys: Vec<Rekey>) {
    let (plan, changes) = (&mut preview.record, rekeys.iter().map(change));
    // A pattern also covers what an owner adds between the move and its rollback.
    plan.moved = entries
        .iter()
        .filter(|entry| entry.is_pattern() || !rekeys.is_empty())
        .cloned()
        .collect();
    if rekeys.is_empty() {
        return;
    }
    let keys: Vec<[&String; 2]> = rekeys
        .iter()
        .map(|rekey| [&rekey.from, &rekey.to])
        .collect();
    plan.digest = digest(&serde_json::json!([plan.digest, keys]));
    plan.count += rekeys.len() as u32;
    // A summary has room for only the first few.
    plan.changes.splice(
        ..0,
        changes.clone().map(|change| Change {
            expect_note: String::new(),
            ..change
        }),
    );
    preview.changes.splice(..0, changes);
    plan.rekeys = rekeys;
}

fn change(rekey: &Rekey) -> Change {
    Change {
        resource: rekey.to.clone(),
        kind: rekey.object.kind.clone(),
        group: rekey.object.kind().group().to_owned(),
        action: Action::Move,
        from: Some(rekey.from.as_str().into()),
        reversible: true,
        basis: Some(Basis::Rule),
        note: format!("its key was {}; the object stays", rekey.from),
        expect: Some(Expect::Observed),
        expect_note: "the same object has the new key".to_owned(),
        ..Change::default()
    }
}
