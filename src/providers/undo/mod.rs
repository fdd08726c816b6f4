//! Whether a change to a resource can be undone, and what that rests on.

mod field;
mod in_context;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde_json::Value;

use self::field::Leaf;
use super::{deletion, helm, irreversible::Effect, knowledge::Knowledge, object, running};
use crate::{
    api::plan::{Basis, Fate, NOT_YET_KNOWN},
    model::{field_path::FieldPath, object::Object},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Prognosis {
    pub effect: Effect,
    pub basis: Basis,
    /// Empty where there is nothing to warn of.
    pub because: String,
}

impl Prognosis {
    pub fn new(effect: Effect, basis: Basis, because: impl Into<String>) -> Self {
        Self {
            effect,
            basis,
            because: because.into(),
        }
    }

    pub fn harmless(basis: Basis) -> Self {
        Self::new(Effect::Reversible, basis, "")
    }

    /// The graver of the two. Harm is taken on the best authority, and its absence on the weakest.
    #[must_use]
    pub fn or_worse(self, other: Self) -> Self {
        let is_worse = match self.effect {
            effect if effect != other.effect => other.effect > effect,
            Effect::Reversible => other.basis < self.basis,
            _ => other.basis > self.basis,
        };
        if is_worse { other } else { self }
    }
}

/// One changed field, which may hold many values.
#[derive(Clone, Copy)]
pub(crate) struct FieldChange<'a> {
    pub before: &'a Object,
    pub after: &'a Object,
    pub path: &'a FieldPath,
    pub from: Option<&'a Value>,
    pub to: Option<&'a Value>,
}

impl FieldChange<'_> {
    pub fn prognosis(self, knowledge: &Knowledge) -> Prognosis {
        if let Some((before, after, path)) = self.inside() {
            let mut found = FieldChange {
                before: &before,
                after: &after,
                path: &path,
                ..self
            }
            .prognosis(knowledge);
            if let Some(default) = path
                .get(&after.0)
                .filter(|_| self.to.is_none() && found.because.is_empty())
            {
                found.because = format!("it returns to its default, {default}");
            }
            return found;
        }
        let mut values: BTreeMap<FieldPath, [Option<&Value>; 2]> = BTreeMap::new();
        for (side, whole) in [self.from, self.to].into_iter().enumerate() {
            for (path, value) in whole.iter().flat_map(|whole| self.path.leaves(whole)) {
                values.entry(path).or_default()[side] = Some(value);
            }
        }
        if values.is_empty() {
            values.insert(self.path.clone(), [self.from, self.to]);
        }
        let changed = values.iter().filter(|(_, [from, to])| from != to);
        let of_leaf = |(path, [from, to]): (&FieldPath, &[Option<&Value>; 2])| {
            let found = Leaf {
                change: self,
                path,
                from: *from,
                to: *to,
                knowledge,
            }
            .prognosis();
            let is_unknown = to.is_some_and(|to| to == NOT_YET_KNOWN) && found.basis != Basis::Rule;
            if is_unknown {
                found.or_worse(Prognosis::new(Effect::Uncertain, Basis::Nothing, ""))
            } else {
                found
            }
        };
        changed
            .map(of_leaf)
            .reduce(Prognosis::or_worse)
            .unwrap_or(Prognosis::harmless(Basis::Nothing))
    }

    /// The object inside a wrapper before and after, and the field within it.
    fn inside(self) -> Option<(Object, Object, FieldPath)> {
        let path = object::within(self.path)?;
        let (before, after) = (
            object::inner_as_stored(self.before)?,
            object::inner(self.after)?,
        );
        Some((
            running::with_defaults(before),
            running::with_defaults(after),
            path,
        ))
    }

    /// What becomes of the thing inside a wrapper and why, if this change gives the wrapper another.
    pub fn displacement(self) -> Option<(Fate, String)> {
        object::displacement(self.before, self.after, self.path)
            .or_else(|| helm::displacement(self.before, self.after, self.path))
    }
}

/// A rollback deletes what the move has created.
pub(crate) fn of_creation(new: &Object, knowledge: &Knowledge) -> Prognosis {
    let kind = object::essential_kind(new);
    if knowledge.holds_no_data(&kind) {
        Prognosis::harmless(Basis::Rule)
    } else if knowledge.holds_data(&kind) && !deletion::is_orphaned(new) {
        Prognosis::new(
            Effect::Uncertain,
            Basis::Rule,
            "a rollback deletes it, with any data written to it",
        )
    } else {
        Prognosis::harmless(Basis::Nothing)
    }
}
