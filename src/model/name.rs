//! What Kubernetes accepts as an object's name and as a label. A name that passes is safe in a request's path.

use std::sync::LazyLock;

use regex::Regex;

pub(crate) const OBJECT_NAME_PATTERN: &str =
    r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
pub(crate) const MAX_OBJECT_NAME: usize = 253;
pub(crate) const LABEL_VALUE_PATTERN: &str = "^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$";
pub(crate) const MAX_LABEL_VALUE: usize = 63;

/// A DNS subdomain.
pub(crate) fn is_object_name(text: &str) -> bool {
    static FORM: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(OBJECT_NAME_PATTERN).ok());
    text.len() <= MAX_OBJECT_NAME && FORM.as_ref().is_some_and(|form| form.is_match(text))
}

/// It may be empty.
pub(crate) fn is_label_value(text: &str) -> bool {
    static FORM: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(LABEL_VALUE_PATTERN).ok());
    text.len() <= MAX_LABEL_VALUE && FORM.as_ref().is_some_and(|form| form.is_match(text))
}

pub(crate) fn is_label_key(text: &str) -> bool {
    let is_word = |word: &str| !word.is_empty() && is_label_value(word);
    match text.split_once('/') {
        Some((prefix, word)) => is_object_name(prefix) && is_word(word),
        None => is_word(text),
    }
}

/// The name of an object that others refer to by a label, such as a Composition or a run.
pub fn is_name_for_label(text: &str) -> bool {
    is_object_name(text) && is_label_value(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_lead_to_another_path_and_is_one_that_kubernetes_takes() {
        assert!(is_object_name("orders.db-1") && is_name_for_label("orders.db-1"));
        for bad in [
            "",
            "..",
            "../other/secrets/db",
            "db?x",
            "db%2F",
            "db-",
            "a..b",
            "Db",
            "db\n",
        ] {
            assert!(!is_object_name(bad) && !is_name_for_label(bad), "{bad:?}");
        }
        assert!(is_object_name(&"a".repeat(64)) && !is_name_for_label(&"a".repeat(64)));
        assert!(!is_object_name(&"a".repeat(254)));
    }

    #[test]
    fn labels_have_rules_of_their_own() {
        assert!(["", "Team_A.1"].into_iter().all(is_label_value));
        assert!(!["a b", "-a", "a/b"].into_iter().any(is_label_value));
        assert!(["env", "example.org/Team"].into_iter().all(is_label_key));
        assert!(!["", "a/", "/a", "a/b/c"].into_iter().any(is_label_key));
    }
}
