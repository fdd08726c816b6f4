//! One value that changes, judged by the team's rules, the shipped ones and the table of replacements.

use serde_json::{Value, json};

use super::{FieldChange, Prognosis};
use crate::{
    api::plan::Basis,
    model::{
        field_path::{FieldPath, Segment},
        tree::EXTERNAL_NAME,
        value::is_zero,
    },
    providers::{
        irreversible::{Effect, When},
        knowledge::Knowledge,
        managed::reference::{self, Twin},
        replacements::Replacements,
    },
};

/// A scalar, or a list of scalars, within a change.
#[derive(Clone, Copy)]
pub(super) struct Leaf<'a> {
    pub change: FieldChange<'a>,
    pub path: &'a FieldPath,
    pub from: Option<&'a Value>,
    pub to: Option<&'a Value>,
    pub knowledge: &'a Knowledge,
}

impl<'a> Leaf<'a> {
    pub fn prognosis(self) -> Prognosis {
        let FieldChange { before, after, .. } = self.change;
        // Inside a wrapper, the objects also have what the API server fills in.
        let reported = || {
            self.path
                .get(&before.0)
                .or_else(|| self.path.mirror()?.get(&before.0))
        };
        let leaf = Leaf {
            from: self.from.or_else(reported),
            to: self.to.or_else(|| self.path.get(&after.0)),
            ..self
        };
        // Without the annotation, a provider takes the object's name.
        let is_same_name = self
            .path
            .is_under(&["metadata", "annotations", EXTERNAL_NAME])
            && self.from.unwrap_or(&json!(before.name()))
                == self.to.unwrap_or(&json!(before.name()));
        if leaf.from == leaf.to || is_same_name {
            return Prognosis::harmless(Basis::Rule);
        }
        if self.is_only_reordered() {
            return Prognosis::harmless(Basis::Table);
        }
        let own = leaf.as_field();
        if let Some(twin) = Twin::around(self.path) {
            return self.as_reference(&twin, own);
        }
        if self.to.is_none() && reference::has_twin(self.path, after) {
            return doubted(
                own,
                "a reference now gives this value, and may give another",
            );
        }
        match leaf
            .from
            .and_then(Value::as_str)
            .zip(self.to.and_then(Value::as_str))
        {
            Some((from, to)) if self.path.mirror().is_some() && plain(from) == plain(to) => {
                doubted(own, "the provider may take this spelling for another value")
            }
            _ => own,
        }
    }

    /// The team's own rule decides, and so does one about a special case. The table can make any other's answer graver.
    fn as_field(self) -> Prognosis {
        let (rule, undecided) =
            self.knowledge
                .rules_for(self.change.before, self.path, self.from, self.to);
        let by_rule = rule.map(|rule| {
            let is_implied = self.to.is_none()
                && rule.when == When::Changes
                && rule.effect != Effect::Reversible;
            match rule.effect {
                Effect::Reversible => Prognosis::harmless(Basis::Rule),
                effect if is_implied => doubted(
                    Prognosis::new(effect, Basis::Rule, &rule.because),
                    "the provider may reset a dropped value",
                ),
                effect => Prognosis::new(effect, Basis::Rule, &rule.because),
            }
        });
        let by_table = self
            .by_table()
            .filter(|_| rule.is_none_or(|rule| rule.is_shipped && rule.conditions.is_empty()));
        let found = match (by_rule, by_table) {
            (Some(rule), Some(table)) if table.effect > rule.effect => table,
            (rule, table) => rule
                .or(table)
                .unwrap_or(Prognosis::harmless(Basis::Nothing)),
        };
        let in_context = self
            .in_context()
            .filter(|_| rule.is_none_or(|rule| rule.is_shipped));
        let possible = undecided.map(|rule| {
            doubted(
                Prognosis::new(rule.effect, Basis::Rule, &rule.because),
                "the two values cannot be compared",
            )
        });
        in_context
            .into_iter()
            .chain(possible)
            .fold(found, Prognosis::or_worse)
    }

    /// The paths of the fields that it lies in, and its own.
    fn fields_above(self) -> impl Iterator<Item = FieldPath> + 'a {
        let ends = self
            .path
            .0
            .iter()
            .enumerate()
            .filter(|(_, step)| matches!(step, Segment::Key(_)));
        ends.map(move |(end, _)| FieldPath(self.path.0.iter().take(end + 1).cloned().collect()))
    }

    fn is_only_reordered(self) -> bool {
        let FieldChange { before, after, .. } = self.change;
        let is_unordered = |path: &FieldPath| {
            Some(
                Replacements::of(&before.kind())?
                    .fact(&table_name(path)?)?
                    .is_unordered(),
            )
        };
        self.fields_above().any(|path| {
            is_reordered(path.get(&before.0), path.get(&after.0))
                && is_unordered(&path) == Some(true)
        })
    }

    /// A reference or a selector is judged as the field that it resolves into.
    fn as_reference(self, twin: &Twin, own: Prognosis) -> Prognosis {
        let FieldChange { before, after, .. } = self.change;
        // The resolved value stays when its reference goes.
        if twin.path.get(&after.0).is_none() || self.path.keys().any(|key| key == "policy") {
            return own;
        }
        let mut fields = twin.fields();
        let table = Replacements::of(&before.kind()).zip(table_name(&twin.stem));
        let irregular = table.and_then(|(table, stem)| table.resolved(&stem)?.rsplit('.').next());
        fields.extend(irregular.map(|name| twin.parent.key(name)));
        let (old, new) = (json!("one"), json!("another"));
        let of_field = |path: &FieldPath| {
            let value = path
                .get(&before.0)
                .or_else(|| path.mirror()?.get(&before.0));
            let was_referred = twin.path.get(&before.0).is_some();
            let had_value = was_referred || value.is_some_and(|value| !is_zero(value));
            let found = Leaf {
                path,
                from: had_value.then_some(&old),
                to: Some(&new),
                ..self
            }
            .as_field();
            if had_value && !was_referred {
                doubted(found, "the new reference may give another value")
            } else {
                found
            }
        };
        let found = fields.iter().map(of_field).chain([own]);
        found
            .max_by_key(|found| (found.effect, found.basis))
            .unwrap_or(Prognosis::harmless(Basis::Nothing))
    }

    fn by_table(self) -> Option<Prognosis> {
        let FieldChange {
            before,
            after,
            path: changed,
            ..
        } = self.change;
        let table = Replacements::of(&before.kind())?;
        let mut worst: Option<Effect> = None;
        self.path.mirror()?;
        for path in self.fields_above() {
            let Some(fact) = table_name(&path).and_then(|name| table.fact(&name)) else {
                continue;
            };
            let (old, new) = (path.get(&before.0), path.get(&after.0));

            let effect = if fact.is_unanswered() {
                if path.keys().eq(self.path.keys()) {
                    return None;
                } else {
                    continue;
                }
            } else if fact.is_block() {
                let reported = || path.mirror()?.get(&before.0);
                let (old, new) = (items(old.or_else(reported)), items(new));
                (path.0.len() >= changed.0.len() && old != new)
                    .then(|| fact.effect(old.as_ref(), new.as_ref()))
                    .flatten()
            } else if path == *self.path {
                fact.effect(self.from, self.to)
            } else {
                // An entry of a map, or an item of a list.
                fact.effect(old.or_else(|| path.mirror()?.get(&before.0)), new)
            };
            worst = worst.max(effect);
        }
        let because = match worst {
            Some(Effect::Refused) => "this takes a new resource",
            Some(Effect::OneWay) => "going back takes a new resource",
            Some(Effect::Uncertain) => "this can take a new resource",
            Some(Effect::Reversible) | None => return Some(Prognosis::harmless(Basis::Table)),
        };
        Some(Prognosis::new(
            worst?,
            Basis::Table,
            format!("{because} ({})", table.source),
        ))
    }
}

/// Where the value may turn out to be the same, harm is only possible.
fn doubted(found: Prognosis, doubt: &str) -> Prognosis {
    if found.effect == Effect::Reversible {
        return found;
    }
    Prognosis::new(
        Effect::Uncertain,
        found.basis,
        format!("{doubt}; {}", found.because),
    )
}

fn plain(text: &str) -> String {
    text.to_lowercase().replace(' ', "")
}

fn table_name(path: &FieldPath) -> Option<String> {
    let steps = path
        .below(&FieldPath::of(&["spec", "forProvider"]))
        .filter(|steps| !steps.is_empty())?;
    Some(
        FieldPath(steps.to_vec())
            .keys()
            .collect::<Vec<&str>>()
            .join("."),
    )
}

/// A block of at most one item is a list in one API version, and an object in the next.
fn items(block: Option<&Value>) -> Option<Value> {
    let count = block?.as_array().map_or(1, Vec::len);
    (count > 0).then(|| count.into())
}

fn is_reordered(old: Option<&Value>, new: Option<&Value>) -> bool {
    let sorted = |list: Option<&Value>| {
        let mut items: Vec<String> = list?.as_array()?.iter().map(Value::to_string).collect();
        items.sort();
        Some(items)
    };
    old != new && sorted(old).is_some_and(|old| Some(old) == sorted(new))
}
