//! The mistakes that can be found in an allow list without a cluster.

use crate::{
    api::plan::{Action, Allow, ProviderDiff},
    model::{field_path::FieldPath, problem::Problem},
};

/// Mistakes in an allow list that show without a cluster. `field` is the path of the `providerDiff`.
pub fn problems(diff: &ProviderDiff, field: &str) -> Vec<Problem> {
    let of_entry = |(index, entry)| {
        entry_problems(entry)
            .into_iter()
            .map(move |(part, message)| {
                Problem::new(format!("{field}.allow[{index}]{part}"), message)
            })
    };
    diff.allow
        .iter()
        .flatten()
        .enumerate()
        .flat_map(of_entry)
        .collect()
}

fn entry_problems(entry: &Allow) -> Vec<(&'static str, String)> {
    let path = entry.path.as_ref().map(|path| path.parse::<FieldPath>());
    let lacks_root =
        |path: &FieldPath| path.is_under(&["forProvider"]) || path.is_under(&["atProvider"]);
    let is_claim = |name: &String| {
        name.split('/').count() <= 2 && name.split('/').all(|part| !part.is_empty())
    };
    let checks = [
        (
            *entry == Allow::default(),
            "",
            "is empty; name a resource, kind, path or action",
        ),
        (
            entry.resource.as_deref() == Some(""),
            ".resource",
            "is empty; leave it out to match any resource",
        ),
        (
            entry.kind.as_deref() == Some(""),
            ".kind",
            "is empty; leave it out to match any kind",
        ),
        (
            path.iter().flatten().any(lacks_root),
            ".path",
            "must start at the top of the resource, as spec.forProvider.size does",
        ),
        (
            path.is_some() && entry.action.is_some_and(|action| action != Action::Update),
            ".path",
            "goes only with the action Update",
        ),
        (entry.to.is_some() && path.is_none(), ".to", "needs a path"),
        (
            entry.fate.is_some() && !matches!(entry.action, Some(Action::Delete | Action::Replace)),
            ".fate",
            "needs the action Delete or Replace",
        ),
        (
            entry.claims.as_ref().is_some_and(Vec::is_empty),
            ".claims",
            "is empty; leave it out to match every claim",
        ),
        (
            !entry.claims.iter().flatten().all(is_claim),
            ".claims",
            "must each be namespace/name, or a name",
        ),
    ];
    let failed = checks
        .into_iter()
        .filter(|(fails, ..)| *fails)
        .map(|(_, part, message)| (part, message.to_owned()));
    failed
        .chain(
            path.and_then(Result::err)
                .map(|error| (".path", error.to_string())),
        )
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_entry_that_could_never_match_is_a_mistake() {
        let allow = json!({"allow": [{}, {"path": "forProvider.size"}, {"path": "a..b"}, {"path": "spec", "action": "Delete"},
            {"resource": "a", "to": 1}, {"claims": ["a/b/c"]}, {"resource": "fine", "path": "spec.rules[*].port"}]});
        let found = problems(&serde_json::from_value(allow).unwrap(), "d");
        let fields: Vec<&str> = found.iter().map(|problem| problem.field.as_str()).collect();
        assert_eq!(
            fields,
            [
                "d.allow[0]",
                "d.allow[1].path",
                "d.allow[2].path",
                "d.allow[3].path",
                "d.allow[4].to",
                "d.allow[5].claims"
            ]
        );
    }
}
