//! Field paths in Crossplane's notation: `spec.forProvider.rules[0].tags[example.org/team]`.

use std::{fmt, str::FromStr};

use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Segment {
    Key(String),
    Index(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FieldPath(pub Vec<Segment>);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error(
    "{0:?} is not a field path; write it like spec.forProvider.rules[0].tags[example.org/team]"
)]
pub struct BadPath(String);

impl FieldPath {
    pub fn of(keys: &[&str]) -> Self {
        Self(
            keys.iter()
                .map(|key| Segment::Key((*key).to_owned()))
                .collect(),
        )
    }

    #[must_use]
    pub fn key(&self, key: &str) -> Self {
        self.join(&[Segment::Key(key.to_owned())])
    }

    #[must_use]
    pub fn index(&self, index: usize) -> Self {
        self.join(&[Segment::Index(index)])
    }

    #[must_use]
    pub fn join(&self, steps: &[Segment]) -> Self {
        Self([self.0.as_slice(), steps].concat())
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter_map(|step| match step {
            Segment::Key(key) => Some(key.as_str()),
            Segment::Index(_) => None,
        })
    }

    /// The steps that lead on from `prefix`, in which `*` stands for any step.
    pub fn below(&self, prefix: &Self) -> Option<&[Segment]> {
        let (head, rest) = self.0.split_at_checked(prefix.0.len())?;
        let matches = |(step, wanted): (&Segment, &Segment)| {
            step == wanted || matches!(wanted, Segment::Key(key) if key == "*")
        };
        head.iter().zip(&prefix.0).all(matches).then_some(rest)
    }

    pub fn is_under(&self, keys: &[&str]) -> bool {
        self.0.len() >= keys.len()
            && self
                .0
                .iter()
                .zip(keys)
                .all(|(step, wanted)| matches!(step, Segment::Key(key) if key == wanted))
    }

    /// Whether one of the two paths lies within the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0
            .iter()
            .zip(&other.0)
            .all(|(ours, theirs)| ours == theirs)
    }

    /// The path up to its first list.
    #[must_use]
    pub fn outside_lists(&self) -> Self {
        Self(
            self.0
                .iter()
                .take_while(|step| matches!(step, Segment::Key(_)))
                .cloned()
                .collect(),
        )
    }

    /// For an item of a list, the list.
    #[must_use]
    pub fn whole_list(&self) -> Self {
        let end = self
            .0
            .iter()
            .rposition(|step| matches!(step, Segment::Key(_)))
            .map_or(0, |last| last + 1);
        Self(self.0.iter().take(end).cloned().collect())
    }

    /// Where a provider reports the real value of a `spec.forProvider` field.
    pub fn mirror(&self) -> Option<Self> {
        Some(
            Self::of(&["status", "atProvider"])
                .join(self.below(&Self::of(&["spec", "forProvider"]))?),
        )
    }

    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        let found = self.0.iter().try_fold(root, |value, step| match step {
            Segment::Key(key) => value.get(key),
            Segment::Index(index) => value.get(index),
        });
        found.filter(|value| !value.is_null())
    }

    /// Sets the field, making the maps on the way. A list grows only by the item after its last.
    pub fn set(&self, root: &mut Value, new: Value) {
        if let Some(slot) = self.0.iter().try_fold(root, slot) {
            *slot = new;
        }
    }

    /// An object that holds nothing but `value`, at this path.
    pub(crate) fn nest(&self, value: Value) -> Value {
        let mut root = Value::Null;
        self.set(&mut root, value);
        root
    }

    pub fn remove(&self, root: &mut Value) {
        let Some((Segment::Key(last), parents)) = self.0.split_last() else {
            return;
        };
        let parent = parents.iter().try_fold(root, |value, step| match step {
            Segment::Key(key) => value.get_mut(key),
            Segment::Index(index) => value.get_mut(index),
        });
        parent
            .and_then(Value::as_object_mut)
            .map(|fields| fields.remove(last));
    }

    /// The path as a JSON pointer.
    pub fn pointer(&self) -> String {
        let part = |step: &Segment| match step {
            Segment::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
            Segment::Index(index) => format!("/{index}"),
        };
        self.0.iter().map(part).collect()
    }

    /// Every scalar, and every list of scalars, in `value`, which lies at this path.
    pub fn leaves<'a>(&self, value: &'a Value) -> Vec<(Self, &'a Value)> {
        match value {
            Value::Null => Vec::new(),
            Value::Object(fields) => fields
                .iter()
                .flat_map(|(key, field)| self.key(key).leaves(field))
                .collect(),
            Value::Array(items) if items.iter().any(Value::is_object) => items
                .iter()
                .enumerate()
                .flat_map(|(index, item)| self.index(index).leaves(item))
                .collect(),
            _ => vec![(self.clone(), value)],
        }
    }
}

fn slot<'a>(value: &'a mut Value, step: &Segment) -> Option<&'a mut Value> {
    if value.is_null() {
        *value = if matches!(step, Segment::Key(_)) {
            Value::Object(Map::new())
        } else {
            Value::Array(Vec::new())
        };
    }
    match (step, value) {
        (Segment::Key(key), Value::Object(fields)) => {
            Some(fields.entry(key.as_str()).or_insert(Value::Null))
        }
        (Segment::Index(index), Value::Array(items)) => {
            if *index == items.len() {
                items.push(Value::Null);
            }
            items.get_mut(*index)
        }
        _ => None,
    }
}

fn is_plain(key: &str) -> bool {
    !key.is_empty()
        && key
            .chars()
            .all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '*'))
}

impl fmt::Display for FieldPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(position, step)| match step {
                Segment::Key(key) if !is_plain(key) => write!(formatter, "[{key}]"),
                Segment::Key(key) if position == 0 => formatter.write_str(key),
                Segment::Key(key) => write!(formatter, ".{key}"),
                Segment::Index(index) => write!(formatter, "[{index}]"),
            })
    }
}

impl FromStr for FieldPath {
    type Err = BadPath;

    fn from_str(text: &str) -> Result<Self, BadPath> {
        let bad = || BadPath(text.to_owned());
        let (mut steps, mut rest) = (Vec::new(), text);
        while !rest.is_empty() || steps.is_empty() {
            if let Some(inner) = rest.strip_prefix('[') {
                let (inner, after) = inner
                    .split_once(']')
                    .filter(|(inner, _)| !inner.is_empty())
                    .ok_or_else(bad)?;
                steps.push(inner.parse().map_or_else(
                    |_| Segment::Key(inner.trim_matches(['"', '\'']).to_owned()),
                    Segment::Index,
                ));
                rest = after;
            } else {
                let start = if steps.is_empty() {
                    rest
                } else {
                    rest.strip_prefix('.').ok_or_else(bad)?
                };
                let (key, after) = start.split_at(start.find(['.', '[']).unwrap_or(start.len()));
                steps.push(Segment::Key(
                    is_plain(key).then(|| key.to_owned()).ok_or_else(bad)?,
                ));
                rest = after;
            }
        }
        Ok(Self(steps))
    }
}

/// Whether `text` matches `pattern`, in which `*` stands for any text.
pub fn glob(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text
        .strip_prefix(first)
        .and_then(|text| text.strip_suffix(last));
    between
        .and_then(|text| {
            middle
                .split('*')
                .try_fold(text, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_reads_back_as_it_prints() {
        for text in [
            "spec.rules[0].port",
            "metadata.annotations[crossplane.io/external-name]",
            "data[tls.crt]",
        ] {
            assert_eq!(text.parse::<FieldPath>().unwrap().to_string(), text);
        }
        for text in [
            "",
            ".spec",
            "spec.",
            "spec..a",
            "spec[",
            "spec[]",
            "spec[0]x",
            "/spec/size",
            "a b",
        ] {
            assert!(text.parse::<FieldPath>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_prefix_matches_whole_steps_and_wildcards() {
        let below = |path: &str, prefix: &str| {
            path.parse::<FieldPath>()
                .unwrap()
                .below(&prefix.parse().unwrap())
                .map(<[Segment]>::len)
        };
        assert_eq!(below("spec.rules[2].port", "spec.rules[*]"), Some(1));
        assert_eq!(below("spec.sizeGb", "spec.size"), None);
    }

    #[test]
    fn globs_match_any_text_at_each_star() {
        assert!(
            glob("subnet-*-private", "subnet-a-b-private")
                && glob("*", "")
                && glob("*.aws.*io", "rds.aws.m.io")
        );
        assert!(!glob("a*a", "a") && !glob("subnet", "subnet-a"));
    }
}
