//! `moved`: resources that keep their place under a new key.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reference::ObjectRef;

/// The most resources of one claim whose keys one move rewrites. They are listed in an annotation meanwhile.
pub(crate) const MAX_REKEYS: usize = 500;

/// A key that the target spells differently.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Moved {
    /// The key in the claim's present revision. One `*` stands for any text.
    #[schemars(length(min = 1, max = 253))]
    pub from: String,
    /// The key in the target. Its `*` is the text that the one in `from` matched.
    #[schemars(length(min = 1, max = 253))]
    pub to: String,
}

/// One live resource whose key a move rewrites.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rekey {
    pub object: ObjectRef,
    pub from: String,
    pub to: String,
}

impl Moved {
    /// What `key` becomes. With `user-*` to `user-v2-*`, a key that fits both has been renamed already.
    pub(crate) fn rename(&self, key: &str) -> Option<String> {
        let variable = capture(&self.from, key)?;
        let is_renamed = self.to.len() > self.from.len() && capture(&self.to, key).is_some();
        (!is_renamed).then(|| self.to.replacen('*', variable, 1))
    }

    pub(crate) fn is_pattern(&self) -> bool {
        self.from.contains('*')
    }

    /// The entries that undo these.
    pub(crate) fn undoing(entries: &[Self]) -> Vec<Self> {
        let reversed = |entry: &Self| Self {
            from: entry.to.clone(),
            to: entry.from.clone(),
        };
        entries.iter().rev().map(reversed).collect()
    }
}

fn capture<'a>(pattern: &str, key: &'a str) -> Option<&'a str> {
    match pattern.split_once('*') {
        Some((start, end)) => key.strip_prefix(start)?.strip_suffix(end),
        None => (pattern == key).then_some(""),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_renamed_once() {
        for (from, to, key, renamed) in [
            ("data", "database", "data", Some("database")),
            ("data", "database", "database", None),
            (
                "user-*",
                "account-*-main",
                "user-bob",
                Some("account-bob-main"),
            ),
            ("user-*", "user-v2-*", "user-bob", Some("user-v2-bob")),
            ("user-*", "user-v2-*", "user-v2-bob", None),
            ("user-v2-*", "user-*", "user-v2-bob", Some("user-bob")),
            ("a*a", "b*", "a", None),
        ] {
            let entry = Moved {
                from: from.to_owned(),
                to: to.to_owned(),
            };
            assert_eq!(
                entry.rename(key).as_deref(),
                renamed,
                "{from} to {to}: {key}"
            );
        }
    }
}
