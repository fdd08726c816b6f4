//! Says what each difference means: what becomes of the old resource, and whether a rollback undoes it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::diff::{Difference, content};
#[doc(hidden)]
pub use crate::released::decide::resources::classify::*;
use crate::{
    api::{
        plan::{Action, Change, Fate, NOT_YET_KNOWN, Rollback, RollbackVerdict},
        text::clip,
    },
    model::{
        field_path::FieldPath,
        redact::Redactor,
        stand_in::mask_key,
        tree::{Resources, Tree},
    },
    providers::{conditions::is_in_use, deletion, irreversible::Effect, knowledge::Knowledge},
};

pub struct Classifier<'a> {
    pub before: Resources<'a>,
    pub after: Resources<'a>,
    /// The keys whose live objects Crossplane would forget rather than delete.
    pub abandoned: &'a BTreeSet<String>,
    pub knowledge: &'a Knowledge,
    pub redactor: &'a Redactor,
}

/// A change, and what a rollback would make of it.
pub struct Classified {
    pub change: Change,
    pub undo: RollbackVerdict,
}

impl Classifier<'_> {
    pub fn classify(&self, difference: &Difference) -> Classified {
        let key = &difference.resource;
        let (old, new) = (self.before.get(key).copied(), self.after.get(key).copied());
        let kind = new
            .or(old)
            .map(|tree| tree.object.kind())
            .unwrap_or_default();
        let redacted = |tree: Option<&Tree>, value: &Option<Value>| {
            Some(
                self.redactor
                    .value(&tree?.object.0, &difference.path, value.as_ref()?),
            )
        };
        let mut change = Change {
            resource: mask_key(key),
            group: kind.group().to_owned(),
            kind: kind.kind,
            action: difference.action,
            path: difference.path.to_string(),
            from: redacted(old, &difference.from),
            to: redacted(new, &difference.to),
            ..Change::default()
        };
        let (undo, note) = match (difference.action, old, new) {
            (Action::Update, Some(old), _) => self.update(difference, old, &mut change),
            (Action::Create, _, Some(new)) => self.creation(new),
            (_, Some(old), new) => self.removal(key, old, new, &mut change),
            _ => (RollbackVerdict::Unknown, String::new()),
        };
        change.reversible = undo != RollbackVerdict::Unsafe && change.fate.is_none();
        Classified {
            change: Change {
                note: self.redactor.text(&note),
                ..change
            },
            undo,
        }
    }

    fn update(
        &self,
        difference: &Difference,
        old: &Tree,
        change: &mut Change,
    ) -> (RollbackVerdict, String) {
        let (path, object) = (&difference.path, &old.object);
        let reported = |path: &FieldPath| path.mirror()?.get(&object.0);
        if difference.from.is_none() {
            change.provider_had =
                reported(path).map(|value| self.redactor.value(&object.0, path, value));
        }
        let Some(to) = &difference.to else {
            let note = if path.mirror().is_some() {
                "dropping a field is no reset: the provider may keep its value"
            } else {
                ""
            };
            return (RollbackVerdict::Safe, note.to_owned());
        };
        let current =
            |leaf: &FieldPath| FieldPath(leaf.below(path)?.to_vec()).get(difference.from.as_ref()?);
        let leaves = path.leaves(to);
        let rules = leaves.iter().filter_map(|(leaf, to)| {
            self.knowledge.rule(
                &object.kind(),
                leaf,
                current(leaf).or_else(|| reported(leaf)),
                to,
            )
        });
        match rules.max_by_key(|rule| rule.effect) {
            Some(rule) if rule.effect == Effect::Uncertain => {
                (RollbackVerdict::Unknown, rule.because.clone())
            }
            Some(rule) if rule.effect == Effect::Refused => (
                RollbackVerdict::Unsafe,
                format!("the provider will refuse: {}", rule.because),
            ),
            Some(rule) => (
                RollbackVerdict::Unsafe,
                format!("cannot be undone: {}", rule.because),
            ),
            None if leaves.iter().any(|(_, value)| *value == NOT_YET_KNOWN) => {
                (RollbackVerdict::Unknown, String::new())
            }
            None if self.stops_orphaning(difference, old) => (
                RollbackVerdict::Safe,
                "from now on, deleting it deletes the external resource".to_owned(),
            ),
            None => (RollbackVerdict::Safe, String::new()),
        }
    }

    fn stops_orphaning(&self, difference: &Difference, old: &Tree) -> bool {
        ["deletionPolicy", "managementPolicies"]
            .iter()
            .any(|field| difference.path.is_under(&["spec", field]))
            && deletion::is_orphaned(&old.object)
            && self
                .after
                .get(&difference.resource)
                .is_some_and(|new| !deletion::is_orphaned(&new.object))
    }

    fn creation(&self, new: &Tree) -> (RollbackVerdict, String) {
        if self.knowledge.holds_data(&new.object.kind()) && !deletion::is_orphaned(&new.object) {
            (
                RollbackVerdict::Unknown,
                "a rollback deletes it, with any data written to it".to_owned(),
            )
        } else {
            (RollbackVerdict::Safe, String::new())
        }
    }

    fn removal(
        &self,
        key: &str,
        old: &Tree,
        new: Option<&Tree>,
        change: &mut Change,
    ) -> (RollbackVerdict, String) {
        let successor = new.map(|new| (key, new)).or_else(|| self.successor(old));
        // A successor under the same name is applied to the object that is being deleted, policy and all.
        let overwritten = successor.is_some_and(|(_, new)| {
            new.object.reference().same_name_as(&old.object.reference())
                && !deletion::is_orphaned(&new.object)
        });
        let is_abandoned = |parent: &String| {
            key.strip_prefix(parent)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let fate = if self.abandoned.iter().any(is_abandoned) {
            Fate::Abandoned
        } else if deletion::is_orphaned(&old.object) && !overwritten {
            Fate::Orphaned
        } else {
            Fate::Deleted
        };
        let cause = match successor {
            Some((_, new)) if !new.object.kind().same_as(&old.object.kind()) => {
                Some(format!("it was a {}", old.object.kind()))
            }
            Some((other, _)) if other != key => {
                Some(format!("its key is renamed to {}", mask_key(other)))
            }
            Some(_) => Some("a new object takes its place".to_owned()),
            None => None,
        };
        let remarks = [
            cause,
            Some(self.consequence(fate, old, successor.is_some()).to_owned()),
            (overwritten && deletion::is_orphaned(&old.object)).then(|| {
                "the new key reuses the object's name, which overwrites its Orphan policy"
                    .to_owned()
            }),
            (is_in_use(&old.object) && fate != Fate::Abandoned).then(|| {
                "a Usage will block the deletion, and with it every other change".to_owned()
            }),
        ];
        change.fate = Some(fate);
        let undo = if fate == Fate::Deleted {
            RollbackVerdict::Unsafe
        } else {
            RollbackVerdict::Unknown
        };
        (
            undo,
            remarks
                .into_iter()
                .flatten()
                .collect::<Vec<String>>()
                .join("; "),
        )
    }

    fn consequence(&self, fate: Fate, old: &Tree, has_successor: bool) -> &'static str {
        let holds_data = self.knowledge.holds_data(&old.object.kind());
        match fate {
            Fate::Abandoned => {
                "the old object stays alive, abandoned: no composite resource lists it"
            }
            Fate::Orphaned => {
                "the external resource is abandoned: it stays, with nothing to manage it"
            }
            Fate::Deleted if old.is_composite => "everything that it composes goes with it",
            Fate::Deleted if has_successor => {
                "the old resource is deleted and an empty one created: this drops your data"
            }
            Fate::Deleted if holds_data => {
                "the external resource is deleted with it: this drops your data"
            }
            Fate::Deleted if old.is_managed() => "the external resource is deleted with it",
            Fate::Deleted => "the object is deleted",
        }
    }

    /// The new resource that is the old one under another key: of the same kind, and mostly alike.
    fn successor(&self, old: &Tree) -> Option<(&str, &Tree)> {
        let content = content(&old.object);
        let fields = FieldPath::default().leaves(&content);
        let candidates = self.after.iter().filter(|(key, new)| {
            !self.before.contains_key(*key) && new.object.kind().same_as(&old.object.kind())
        });
        let scored = candidates.map(|(key, new)| {
            let shared = fields
                .iter()
                .filter_map(|(path, value)| Some(path.get(&new.object.0)? == *value));
            let score: i64 = shared.map(|is_equal| if is_equal { 1 } else { -1 }).sum();
            (
                if new.object.name() == old.object.name() {
                    i64::MAX
                } else {
                    score
                },
                key.as_str(),
                *new,
            )
        });
        scored
            .filter(|(score, ..)| *score >= 0)
            .max_by_key(|(score, ..)| *score)
            .map(|(_, key, new)| (key, new))
    }
}

/// The worst verdict among the changes, with the first few that decide it.
pub fn rollback_verdict(changes: &[Classified], doubts: Vec<String>) -> Rollback {
    const MAX_REASONS: usize = 3;
    let deciding = |verdict| {
        let changes = changes
            .iter()
            .filter(move |classified| classified.undo == verdict);
        changes.map(|classified| clip(&classified.change.to_string(), 200))
    };
    let certain: Vec<String> = deciding(RollbackVerdict::Unsafe)
        .take(MAX_REASONS)
        .collect();
    let doubtful: Vec<String> = deciding(RollbackVerdict::Unknown)
        .chain(doubts)
        .take(MAX_REASONS)
        .collect();
    match (certain.is_empty(), doubtful.is_empty()) {
        (false, _) => Rollback {
            verdict: RollbackVerdict::Unsafe,
            because: certain,
        },
        (true, false) => Rollback {
            verdict: RollbackVerdict::Unknown,
            because: doubtful,
        },
        (true, true) => Rollback {
            verdict: RollbackVerdict::Safe,
            because: Vec::new(),
        },
    }
}
