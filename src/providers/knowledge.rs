//! What no schema says about a kind. revroll ships some, and a team adds its own.

use serde::Deserialize;
use serde_json::Value;

use super::{
    custom::CustomKind,
    habits::{HabitEntry, Habits},
    irreversible::{Effect, Rule},
};
use crate::{
    api::reference::Kind,
    model::{
        field_path::{FieldPath, glob},
        object::Object,
        problem::Problem,
    },
};

const SHIPPED: &str = concat!(
    include_str!("irreversible.yaml"),
    include_str!("habits.yaml")
);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Knowledge {
    /// The first rule that applies to a change decides.
    #[serde(default)]
    rules: Vec<Rule>,
    /// Kinds whose deletion loses data.
    #[serde(default)]
    holds_data: Vec<String>,
    /// The first entry that names a kind decides its health.
    #[serde(default)]
    health: Vec<CustomKind>,
    #[serde(default)]
    habits: Vec<HabitEntry>,
}

impl Knowledge {
    pub fn shipped() -> Result<Self, Problem> {
        Self::read(
            &serde_saphyr::from_str(SHIPPED)
                .map_err(|error| Problem::new("the built-in rules", error))?,
        )
    }

    #[must_use]
    pub fn followed_by(mut self, later: Self) -> Self {
        self.rules.extend(later.rules);
        self.holds_data.extend(later.holds_data);
        self.health.extend(later.health);
        self.habits.extend(later.habits);
        self
    }

    /// One document of a file of rules.
    pub fn read(document: &Object) -> Result<Self, Problem> {
        let knowledge: Self = document.parse()?;
        let health = knowledge
            .health
            .iter()
            .position(|entry| entry.kinds.is_empty())
            .map(|index| ("health", index));
        let habits = knowledge
            .habits
            .iter()
            .position(|entry| entry.kinds.is_empty())
            .map(|index| ("habits", index));
        if let Some((list, index)) = health.or(habits) {
            return Err(Problem::new(
                format!("{list}[{index}].kinds"),
                "needs at least one kind",
            ));
        }
        match knowledge
            .rules
            .iter()
            .position(|rule| rule.kinds.is_empty() || rule.fields.is_empty())
        {
            Some(index) => Err(Problem::new(
                format!("rules[{index}]"),
                "needs at least one of kinds and of fields",
            )),
            None => Ok(knowledge),
        }
    }

    pub(super) fn custom_kind(&self, kind: &Kind) -> Option<&CustomKind> {
        self.health.iter().find(|entry| names(&entry.kinds, kind))
    }

    pub(super) fn habits(&self, kind: &Kind) -> Habits<'_> {
        Habits(
            self.habits
                .iter()
                .filter(|entry| names(&entry.kinds, kind))
                .collect(),
        )
    }

    pub fn holds_data(&self, kind: &Kind) -> bool {
        names(&self.holds_data, kind)
    }

    /// The rule for giving a field a new value. `from` is what the provider has now, if that is known.
    pub fn rule(
        &self,
        kind: &Kind,
        path: &FieldPath,
        from: Option<&Value>,
        to: &Value,
    ) -> Option<&Rule> {
        let applies = |rule: &&Rule| from != Some(to) && rule.when.holds(from, to);
        self.rules_on(kind, path)
            .find(applies)
            .filter(|rule| rule.effect != Effect::Reversible)
    }

    /// Whether some change of this field cannot be undone.
    pub fn is_delicate(&self, kind: &Kind, path: &FieldPath) -> bool {
        self.rules_on(kind, path)
            .next()
            .is_some_and(|rule| rule.effect != Effect::Reversible)
    }

    fn rules_on(&self, kind: &Kind, path: &FieldPath) -> impl Iterator<Item = &Rule> {
        let on_field = move |rule: &&Rule| rule.fields.iter().any(|field| field.holds(path));
        self.rules
            .iter()
            .filter(on_field)
            .filter(|rule| names(&rule.kinds, kind))
    }
}

fn names(patterns: &[String], kind: &Kind) -> bool {
    let full = kind.to_string();
    patterns
        .iter()
        .any(|pattern| glob(pattern, &full) || *pattern == kind.kind)
}
