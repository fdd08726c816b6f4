//! What no schema says about a kind. revroll ships some, and a team adds its own.

use serde::Deserialize;
use serde_json::Value;

use super::{
    custom::CustomKind,
    habits::{HabitEntry, Habits},
    irreversible::{Effect, Rule},
    replacements::Replacements,
};
use crate::{
    api::reference::Kind,
    model::{
        field_path::{FieldPath, glob},
        object::Object,
        problem::Problem,
    },
    providers::irreversible::When,
};

const SHIPPED: &str = concat!(
    include_str!("irreversible.yaml"),
    include_str!("reversible.yaml"),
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
    /// Kinds whose deletion loses nothing. It comes before `holds_data` of the same file, and of later ones.
    #[serde(default)]
    holds_no_data: Vec<String>,
    /// Both lists of every file, in the order in which they decide.
    #[serde(skip)]
    data_patterns: Vec<(String, bool)>,
    /// The first entry that names a kind decides its health.
    #[serde(default)]
    health: Vec<CustomKind>,
    #[serde(default)]
    habits: Vec<HabitEntry>,
}

impl Knowledge {
    pub fn shipped() -> Result<Self, Problem> {
        let mut shipped = Self::read(
            &serde_saphyr::from_str(SHIPPED)
                .map_err(|error| Problem::new("the built-in rules", error))?,
        )?;
        shipped
            .rules
            .iter_mut()
            .for_each(|rule| rule.is_shipped = true);
        Ok(shipped)
    }

    #[must_use]
    pub fn followed_by(mut self, later: Self) -> Self {
        self.rules.extend(later.rules);
        self.data_patterns.extend(later.data_patterns);
        self.health.extend(later.health);
        self.habits.extend(later.habits);
        self
    }

    /// One document of a file of rules.
    pub fn read(document: &Object) -> Result<Self, Problem> {
        let mut knowledge: Self = document.parse()?;
        let without = knowledge.holds_no_data.drain(..).map(|kind| (kind, false));
        knowledge.data_patterns = without
            .chain(knowledge.holds_data.drain(..).map(|kind| (kind, true)))
            .collect();
        let mut conditions = knowledge
            .rules
            .iter()
            .enumerate()
            .flat_map(|(index, rule)| rule.conditions.keys().map(move |field| (index, field)));
        if let Some((index, error)) =
            conditions.find_map(|(index, field)| Some((index, field.parse::<FieldPath>().err()?)))
        {
            return Err(Problem::new(format!("rules[{index}].where"), error));
        }
        drop(conditions);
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
        self.says_of_data(kind) == Some(true)
    }

    pub(crate) fn holds_no_data(&self, kind: &Kind) -> bool {
        self.says_of_data(kind) == Some(false)
    }

    fn says_of_data(&self, kind: &Kind) -> Option<bool> {
        let found = self
            .data_patterns
            .iter()
            .find(|(pattern, _)| names(std::slice::from_ref(pattern), kind));
        found.map(|(_, holds_data)| *holds_data)
    }

    /// The first rule that applies to a change of this resource, and the first warning before it that may apply.
    pub(super) fn rules_for(
        &self,
        resource: &Object,
        path: &FieldPath,
        from: Option<&Value>,
        to: Option<&Value>,
    ) -> (Option<&Rule>, Option<&Rule>) {
        let has = |(field, value): (&String, &Value)| {
            field
                .parse()
                .is_ok_and(|field: FieldPath| field.get(&resource.0) == Some(value))
        };
        let (kind, mut undecided) = (resource.kind(), None);
        for rule in self
            .rules_on(&kind, path)
            .filter(|rule| rule.conditions.iter().all(has))
        {
            let is_harmless = rule.effect == Effect::Reversible;
            if (is_harmless && rule.when == When::Changes)
                || rule.when.holds(from, to.unwrap_or(&Value::Null))
            {
                return (Some(rule), undecided);
            }
            if !is_harmless
                && from
                    .zip(to)
                    .is_some_and(|(from, to)| rule.when.is_undecided(from, to))
            {
                undecided = undecided.or(Some(rule));
            }
        }
        (None, undecided)
    }

    /// The rule for giving a field a new value. `from` is what the provider has now, if that is known.
    pub fn rule(
        &self,
        kind: &Kind,
        path: &FieldPath,
        from: Option<&Value>,
        to: &Value,
    ) -> Option<&Rule> {
        let applies = |rule: &&Rule| {
            from != Some(to) && rule.when.holds(from, to) && rule.conditions.is_empty()
        };
        self.rules_on(kind, path)
            .find(applies)
            .filter(|rule| rule.effect != Effect::Reversible)
    }

    /// Whether some change of this field cannot be undone.
    pub fn is_delicate(&self, kind: &Kind, path: &FieldPath) -> bool {
        let name = path.keys().skip(2).collect::<Vec<&str>>().join(".");
        let fact = Replacements::of(kind).and_then(|table| table.fact(&name));
        self.rules_on(kind, path)
            .find(|rule| rule.conditions.is_empty())
            .is_some_and(|rule| rule.effect != Effect::Reversible)
            || fact.is_some_and(|fact| !fact.is_unanswered())
    }

    fn rules_on(&self, kind: &Kind, path: &FieldPath) -> impl Iterator<Item = &Rule> {
        let on_field = move |rule: &&Rule| rule.fields.iter().any(|field| field.holds(path));
        let is_named = named_by(kind);
        self.rules
            .iter()
            .filter(move |rule| is_named(&rule.kinds))
            .filter(on_field)
    }
}

/// Whether a pattern names the kind: `Kind`, or `Kind.group` with `*` for any text. The core group is `core`.
pub(crate) fn names(patterns: &[String], kind: &Kind) -> bool {
    named_by(kind)(patterns)
}

fn named_by(kind: &Kind) -> impl Fn(&[String]) -> bool {
    let (full, is_core) = (kind.to_string(), kind.group().is_empty());
    let names = move |pattern: &String| {
        // Most patterns are ruled out by their first letter.
        (pattern.starts_with('*') || pattern.bytes().next() == full.bytes().next())
            && (glob(pattern, &full)
                || *pattern == kind.kind
                || (is_core && pattern.strip_suffix(".core") == Some(&kind.kind)))
    };
    move |patterns| patterns.iter().any(&names)
}
