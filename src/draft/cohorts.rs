//! Cohorts from the labels in use: one claim that matters least, the other environments, a little production, the rest.

use std::collections::BTreeMap;

use super::word;
use crate::{
    api::{selector::Labels, text::counted},
    decide::run::follow_up::free_name,
};

pub const FIRST_COHORT: &str = "canary";
/// Words of label keys, best first.
const ENVIRONMENT_KEYS: [&str; 6] = ["env", "environment", "stage", "ring", "lifecycle", "tier"];
const MAX_ENVIRONMENTS: usize = 6;

/// How much it matters when a claim breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stakes {
    Disposable,
    Development,
    Staging,
    /// Also whatever is not recognised.
    Production,
}

/// The first match counts, so `prod-canary` is production.
const STAKES_WORDS: [(Stakes, &[&str]); 4] = [
    (Stakes::Production, &["prod", "production", "prd", "live"]),
    (
        Stakes::Disposable,
        &[
            "sandbox",
            "sbx",
            "scratch",
            "disposable",
            "preview",
            "ephemeral",
            "canary",
        ],
    ),
    (
        Stakes::Development,
        &["dev", "development", "test", "testing", "ci"],
    ),
    (
        Stakes::Staging,
        &[
            "staging",
            "stage",
            "stg",
            "qa",
            "uat",
            "preprod",
            "nonprod",
            "integration",
        ],
    ),
];

impl Stakes {
    fn of(value: &str) -> Self {
        let value = value
            .to_lowercase()
            .replace("pre-prod", "preprod")
            .replace("non-prod", "nonprod");
        let has = |words: &[&str]| {
            value
                .split(|c: char| !c.is_ascii_alphabetic())
                .any(|part| words.contains(&part))
        };
        let named = STAKES_WORDS.iter().find(|(_, words)| has(words));
        named.map_or(Self::Production, |(stakes, _)| *stakes)
    }
}

/// The items of a `cohorts` list, as YAML with comments. `claims` are the labels of those that can move.
pub fn draft(claims: &[&Labels], key: Option<&str>) -> String {
    let key = key.or_else(|| environment_key(claims));
    let environments = key
        .map(|key| lesser_environments(claims, key))
        .unwrap_or_default();
    let selector = |value: &str| {
        format!(
            "  selector: {{matchLabels: {{{}: {}}}}}",
            word(key.unwrap_or_default()),
            word(value)
        )
    };
    let mut text = match environments.first() {
        Some((value, _)) => format!("- name: {FIRST_COHORT}\n{}\n  size: 1\n", selector(value)),
        None => format!(
            "- name: {FIRST_COHORT}  # no label marks a claim as expendable; add a selector\n  size: 1\n"
        ),
    };
    let mut names: Vec<String> = [FIRST_COHORT, "early-production", "remaining"]
        .map(str::to_owned)
        .into();
    for (index, (value, count)) in environments.iter().enumerate() {
        let left = count - usize::from(index == 0);
        if left > 0 {
            let name = free_name(&cohort_name(value), |name| {
                names.iter().any(|taken| taken == name)
            });
            let head = format!(
                "- name: {}  # {} today",
                word(&name),
                counted(left, "claim")
            );
            text += &format!(
                "{head}\n{}\n  maxInFlight: 50%\n  optional: true\n",
                selector(value)
            );
            names.push(name);
        }
    }
    let taken = environments
        .iter()
        .map(|(_, count)| count)
        .sum::<usize>()
        .max(1);
    if claims.len() > taken + 1 {
        text += "- name: early-production\n  size: 10%\n  soak: 30m\n  approval: Required\n";
    }
    text + "- name: remaining\n  maxInFlight: 25%\n"
}

/// The key that marks some claims as less than production; among several, the one that sounds like an environment.
fn environment_key<'a>(claims: &[&'a Labels]) -> Option<&'a str> {
    let mut marked: BTreeMap<&str, usize> = BTreeMap::new();
    for (key, value) in claims.iter().copied().flatten() {
        if Stakes::of(value) != Stakes::Production
            && !key.contains("crossplane.io/")
            && !key.contains("kubernetes.io/")
        {
            *marked.entry(key).or_default() += 1;
        }
    }
    let rank = |key: &str| {
        ENVIRONMENT_KEYS
            .iter()
            .position(|known| key.rsplit(['/', '-', '.']).any(|part| part == *known))
    };
    let best = marked
        .into_iter()
        .min_by_key(|(key, count)| (rank(key).unwrap_or(usize::MAX), std::cmp::Reverse(*count)));
    best.map(|(key, _)| key)
}

/// The label's values below production, with their claim counts, lowest stakes first.
fn lesser_environments<'a>(claims: &[&'a Labels], key: &str) -> Vec<(&'a str, usize)> {
    let mut counts: BTreeMap<(Stakes, &str), usize> = BTreeMap::new();
    for value in claims.iter().filter_map(|labels| labels.get(key)) {
        *counts.entry((Stakes::of(value), value)).or_default() += 1;
    }
    let lesser = counts
        .into_iter()
        .filter(|((stakes, _), _)| *stakes != Stakes::Production);
    lesser
        .take(MAX_ENVIRONMENTS)
        .map(|((_, value), count)| (value, count))
        .collect()
}

fn cohort_name(value: &str) -> String {
    value
        .to_lowercase()
        .replace(|character: char| !character.is_ascii_alphanumeric(), "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drafted(labels: &[&[(&str, &str)]]) -> String {
        let owned = |pairs: &&[(&str, &str)]| {
            pairs
                .iter()
                .map(|(key, value)| ((*key).into(), (*value).into()))
                .collect()
        };
        draft(
            &labels
                .iter()
                .map(owned)
                .collect::<Vec<Labels>>()
                .iter()
                .collect::<Vec<&Labels>>(),
            None,
        )
    }

    #[test]
    fn environments_go_in_order_of_what_is_at_stake() {
        let key = "example.org/environment";
        let values = ["prod-eu", "pre-prod", "sandbox", "prod-test", "dev", "blue"];
        let labels = values.map(|value| [(key, value), ("team", "qa")]);
        let text = drafted(&labels.each_ref().map(|pairs| &pairs[..]));
        let names: Vec<&str> = text
            .lines()
            .filter_map(|line| line.strip_prefix("- name: ")?.split(' ').next())
            .collect();
        assert_eq!(
            names,
            ["canary", "dev", "pre-prod", "early-production", "remaining"]
        );
        assert!(
            text.contains("{example.org/environment: sandbox}}\n  size: 1"),
            "{text}"
        );
    }

    #[test]
    fn without_telling_labels_the_draft_says_so_and_has_no_cohort_that_would_be_empty() {
        let text = drafted(&[&[("team", "shop")], &[]]);
        assert!(
            text.contains("add a selector") && !text.contains("early-production"),
            "{text}"
        );
    }
}
