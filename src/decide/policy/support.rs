//! Which revisions a policy still supports.

use crate::{
    api::policy::RolloutPolicy,
    model::findings::{RevisionSummary, Revisions},
};

/// The names of the Composition's revisions that are older than its policy's `supported.last`.
///
/// The proven revision stays supported however many drafts were published after it, since new claims start there.
pub fn unsupported<'a>(policy: &RolloutPolicy, revisions: &'a Revisions) -> Vec<&'a str> {
    let Some(supported) = policy.spec.supported else {
        return Vec::new();
    };
    let proven = policy
        .status
        .as_ref()
        .and_then(|status| status.proven.as_deref());
    let older = newest_first(revisions, policy.name())
        .into_iter()
        .skip(supported.last as usize);
    older
        .map(|revision| revision.name.as_str())
        .filter(|name| Some(*name) != proven)
        .collect()
}

pub fn newest_first<'a>(revisions: &'a Revisions, composition: &str) -> Vec<&'a RevisionSummary> {
    let mut own: Vec<&RevisionSummary> = revisions
        .values()
        .filter(|one| one.composition == composition)
        .collect();
    own.sort_by_key(|revision| std::cmp::Reverse(revision.number));
    own
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn the_newest_revisions_and_the_proven_one_are_supported() {
        let revision = |composition: &str, number: u32| {
            let name = format!("{composition}-{number}");
            (
                name.clone(),
                RevisionSummary {
                    name,
                    composition: composition.into(),
                    number,
                    created: Timestamp::MIN,
                },
            )
        };
        let revisions: Revisions = [1, 2, 7, 9, 10]
            .map(|n| revision("pg", n))
            .into_iter()
            .chain([revision("x", 3)])
            .collect();
        let policy = json!({"metadata": {"name": "pg"}, "spec": {"supported": {"last": 2}}, "status": {"proven": "pg-2"}});
        assert_eq!(
            unsupported(&from_value(policy).unwrap(), &revisions),
            ["pg-7", "pg-1"]
        );
    }
}
