//! Says what each difference means: what becomes of the old resource, and whether a rollback undoes it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::diff::{Difference, content};
#[doc(hidden)]
pub use crate::released::decide::resources::classify::*;
use crate::{
    api::{
        plan::{Action, Basis, Change, Fate, Rollback, RollbackVerdict},
        text::clip,
    },
    model::{
        field_path::FieldPath,
        object::Object,
        redact::Redactor,
        stand_in::mask_key,
        tree::{Resources, Tree, is_below},
    },
    providers::{
        conditions::is_in_use,
        deletion,
        irreversible::Effect,
        knowledge::Knowledge,
        object::essential_kind,
        undo,
        undo::{FieldChange, Prognosis},
    },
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
        change.basis = Some(Basis::Rule);
        let (undo, note) = match (difference.action, old, new) {
            (Action::Update, Some(old), new) => {
                self.update(difference, old, new.unwrap_or(old), &mut change)
            }
            (Action::Create, _, Some(new)) if new.is_composite => {
                (RollbackVerdict::Safe, String::new())
            }
            (Action::Create, _, Some(new)) => {
                judged(undo::of_creation(&new.object, self.knowledge), &mut change)
            }
            (_, Some(old), new) => self.removal(key, old, new, &mut change),
            _ => judged(
                Prognosis::new(Effect::Uncertain, Basis::Nothing, ""),
                &mut change,
            ),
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
        new: &Tree,
        change: &mut Change,
    ) -> (RollbackVerdict, String) {
        let (path, before) = (&difference.path, new.origin.as_ref().unwrap_or(&old.object));
        if difference.from.is_none() {
            let reported = path.mirror().and_then(|mirror| mirror.get(&old.object.0));
            change.provider_had =
                reported.map(|value| self.redactor.value(&old.object.0, path, value));
        }
        let field = FieldChange {
            before,
            after: &new.object,
            path,
            from: difference.from.as_ref(),
            to: difference.to.as_ref(),
        };
        if let Some((fate, why)) = field.displacement() {
            change.action = Action::Replace;
            change.fate = Some(fate);
            return (undoing(fate), why);
        }
        let prognosis = match new.schema.refusal_of_return(&before.0, &new.object.0, path) {
            Some(why) => Prognosis::new(
                Effect::OneWay,
                Basis::Validation,
                format!("its CRD refuses the way back: {why}"),
            ),
            // What the field leads to is among the changes too.
            None if new.is_composite => Prognosis::harmless(Basis::Rule),
            None => field.prognosis(self.knowledge),
        };
        let (undo, warning) = judged(prognosis, change);
        let is_unset = new
            .applied
            .as_ref()
            .is_some_and(|applied| path.get(&applied.desired.0).is_none());
        let note = match (&difference.from, &difference.to) {
            _ if !warning.is_empty() => &warning,
            (_, None)
                if path.mirror().is_some()
                    && !path.keys().any(|key| matches!(key, "manifest" | "values")) =>
            {
                "dropping a field is no reset: the provider may keep its value"
            }
            _ if self.stops_orphaning(difference, old) => {
                "from now on, deleting it deletes the external resource"
            }
            (Some(_), Some(_))
                if is_unset && *path == path.outside_lists() && !path.is_under(&["data"]) =>
            {
                "the target no longer sets it, so it returns to its default"
            }
            _ => "",
        };
        (undo, note.to_owned())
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
        let is_abandoned = |parent: &String| key == parent || is_below(key, parent);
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
            successor.and_then(|(other, new)| self.advice(key, old, other, new)),
            (is_in_use(&old.object) && fate != Fate::Abandoned).then(|| {
                "a Usage will block the deletion, and with it every other change".to_owned()
            }),
        ];
        change.fate = Some(fate);
        (
            undoing(fate),
            remarks
                .into_iter()
                .flatten()
                .collect::<Vec<String>>()
                .join("; "),
        )
    }

    /// Only the root's own resources can be moved: the keys below are those of another Composition.
    fn advice(&self, key: &str, old: &Tree, other: &str, new: &Tree) -> Option<String> {
        let is_nested = |key: &str| {
            self.before
                .keys()
                .chain(self.after.keys())
                .any(|parent| is_below(key, parent))
        };
        let is_move = key != other
            && new.object.kind().same_as(&old.object.kind())
            && !is_nested(key)
            && !is_nested(other);
        let entry = serde_json::json!({"from": key, "to": mask_key(other)});
        is_move.then(|| format!("to keep it, give the run `moved: [{entry}]`"))
    }

    fn consequence(&self, fate: Fate, old: &Tree, has_successor: bool) -> &'static str {
        let holds_data = self.knowledge.holds_data(&essential_kind(&old.object));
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
        // Any two Objects are mostly alike, whatever they hold.
        let is_akin = |new: &Object| {
            new.kind().same_as(&old.object.kind())
                && (new.name() == old.object.name()
                    || essential_kind(new).same_as(&essential_kind(&old.object)))
        };
        let candidates = self
            .after
            .iter()
            .filter(|(key, new)| !self.before.contains_key(*key) && is_akin(&new.object));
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

fn undoing(fate: Fate) -> RollbackVerdict {
    if fate == Fate::Deleted {
        RollbackVerdict::Unsafe
    } else {
        RollbackVerdict::Unknown
    }
}

/// Records the basis, and returns the verdict and its note.
fn judged(
    Prognosis {
        effect,
        basis,
        because,
    }: Prognosis,
    change: &mut Change,
) -> (RollbackVerdict, String) {
    change.basis = Some(basis);
    match effect {
        Effect::Reversible => (RollbackVerdict::Safe, because),
        Effect::Uncertain => (RollbackVerdict::Unknown, because),
        Effect::OneWay => (
            RollbackVerdict::Unsafe,
            format!("cannot be undone: {because}"),
        ),
        Effect::Refused => (
            RollbackVerdict::Unsafe,
            format!("the provider will refuse: {because}"),
        ),
    }
}

/// The worst verdict among the changes, with the first few that decide it.
pub fn rollback_verdict(changes: &[Classified], doubts: Vec<String>) -> Rollback {
    const MAX_REASONS: usize = 3;
    let verdicts = changes
        .iter()
        .map(|classified| classified.undo)
        .chain((!doubts.is_empty()).then_some(RollbackVerdict::Unknown));
    let verdict = verdicts
        .max_by_key(|verdict| *verdict as u8)
        .unwrap_or(RollbackVerdict::Safe);
    let deciding = changes
        .iter()
        .filter(|classified| classified.undo == verdict)
        .map(|classified| &classified.change);
    let bases = deciding.clone().filter_map(|change| change.basis);
    if verdict == RollbackVerdict::Safe {
        let unproven =
            deciding.filter(|change| change.basis.is_some_and(|basis| basis != Basis::Rule));
        let because = unproven
            .take(MAX_REASONS)
            .map(|change| clip(&format!("no rule covers {}", change.subject()), 200));
        return Rollback {
            verdict,
            because: because.collect(),
            basis: bases.min(),
            backup: None,
        };
    }
    let doubts = doubts
        .into_iter()
        .filter(|_| verdict == RollbackVerdict::Unknown);
    let because = deciding
        .map(|change| clip(&change.to_string(), 200))
        .chain(doubts);
    Rollback {
        verdict,
        because: because.take(MAX_REASONS).collect(),
        basis: bases.max(),
        backup: None,
    }
}
