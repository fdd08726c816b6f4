//! Finding the inputs that a revision names and a pin does not hold.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::catalog::Xrd;
use crate::{
    api::{selector::as_query, text::clip},
    model::{
        field_path::FieldPath,
        object::Object,
        unpinned::{InputKind, UnpinnedInput},
        value::spelt,
    },
};

const LONGEST_TEXT: usize = 200;
/// The fields of a step's input that say where code comes from.
const SOURCE_FIELDS: [&str; 6] = [
    "source",
    "dependencies",
    "url",
    "repository",
    "repo",
    "module",
];
/// Those that hold what is to be composed, where an address is only text.
const CONTENT_FIELDS: [&str; 3] = ["resources", "base", "params"];

/// What a Composition or a revision says that it calls and reads. A function may ask for more as it runs.
pub(crate) fn declared(revision: &Object) -> Vec<UnpinnedInput> {
    let mut found: BTreeSet<UnpinnedInput> = BTreeSet::new();
    let environment =
        |entry: &Value| UnpinnedInput::required("EnvironmentConfig", &selection(entry));
    found.extend(
        revision
            .items("/spec/environment/environmentConfigs")
            .iter()
            .map(environment),
    );
    let is_pipeline = revision.text("/spec/mode") != Some("Resources");
    for step in revision
        .items("/spec/pipeline")
        .iter()
        .filter(|_| is_pipeline)
    {
        let step = Object(step.clone());
        found.extend(
            step.text("/functionRef/name")
                .map(|name| UnpinnedInput::new(InputKind::Function, name)),
        );
        found.extend(
            step.items("/input/spec/environmentConfigs")
                .iter()
                .map(environment),
        );
        let required = [
            "/requirements/requiredResources",
            "/input/spec/extraResources",
        ];
        found.extend(
            required
                .into_iter()
                .flat_map(|list| step.items(list))
                .map(|entry| {
                    UnpinnedInput::required(
                        entry["kind"].as_str().unwrap_or_default(),
                        &selection(entry),
                    )
                }),
        );
        found.extend(
            step.items("/credentials")
                .iter()
                .filter(|entry| entry["secretRef"].is_object())
                .map(|entry| UnpinnedInput::required("Secret", &selection(&entry["secretRef"]))),
        );
        found.extend(sources(&step.0["input"]));
    }
    found.into_iter().collect()
}

fn selection(entry: &Value) -> String {
    let labels = BTreeMap::deserialize(&entry["matchLabels"]).map(|labels| as_query(&labels));
    selected(
        entry["namespace"].as_str(),
        entry["name"].as_str().or(entry["ref"]["name"].as_str()),
        labels.ok().as_deref(),
    )
}

/// How required objects are named to people.
pub(super) fn selected(
    namespace: Option<&str>,
    name: Option<&str>,
    labels: Option<&str>,
) -> String {
    let within = namespace
        .map(|namespace| format!("{namespace}/"))
        .unwrap_or_default();
    let text = match (name, labels) {
        (Some(name), _) => format!("{within}{name}"),
        (None, Some("")) => format!("{within}*"),
        (None, Some(labels)) => format!("{within}* with {labels}"),
        (None, None) => format!("{within}* by a selector"),
    };
    clip(&text, LONGEST_TEXT)
}

fn sources(input: &Value) -> impl Iterator<Item = UnpinnedInput> {
    let names_source = |path: &FieldPath| {
        path.keys()
            .next_back()
            .is_some_and(|key| SOURCE_FIELDS.contains(&key))
            && !path.keys().any(|key| CONTENT_FIELDS.contains(&key))
    };
    let fields = FieldPath::default()
        .leaves(input)
        .into_iter()
        .filter(move |(path, _)| names_source(path));
    let lines = fields.flat_map(|(path, value)| {
        let lines: Vec<&str> = value.as_str().unwrap_or_default().trim().lines().collect();
        // A list of dependencies has one to a line. Any other text of several lines is code.
        let is_code = lines.len() > 1 && path.keys().next_back() != Some("dependencies");
        lines.into_iter().filter(move |_| !is_code)
    });

    let files = input["fileSystem"]["dirPath"]
        .as_str()
        .filter(|_| input["source"] == "FileSystem");
    lines
        .map(str::trim)
        .filter(|line| is_mutable_address(line))
        .map(without_credentials)
        .chain(files.map(|folder| format!("the function's folder {folder}")))
        .map(|name| UnpinnedInput::new(InputKind::Source, clip(&name, LONGEST_TEXT)))
}

/// A password may stand before the host, and a token in the query.
fn without_credentials(line: &str) -> String {
    let line = line.split('?').next().unwrap_or(line);
    let Some((before, rest)) = line.split_once("://") else {
        return line.to_owned();
    };
    format!(
        "{before}://{}",
        rest.rsplit_once('@')
            .filter(|(login, _)| login.contains(':') || !login.contains('/'))
            .map_or(rest, |(_, place)| place)
    )
}

/// An address of OCI, Git or HTTP that has neither a digest nor a whole commit in it.
fn is_mutable_address(text: &str) -> bool {
    const COMMIT_DIGITS: usize = 40;
    let is_address = text.contains("://")
        || ["git@", "github.com/", "gitlab.com/"]
            .iter()
            .any(|start| text.starts_with(start));
    is_address
        && !text
            .split(|c: char| !c.is_ascii_hexdigit())
            .any(|digits| digits.len() >= COMMIT_DIGITS)
}

/// The defaults that an XRD gives its resources, on whichever revision they are.
pub(crate) fn defaults(xrd: &Xrd) -> Vec<UnpinnedInput> {
    let mut found: Vec<UnpinnedInput> = Vec::new();
    let mut open = vec![(FieldPath::of(&["spec"]), &xrd.schema["properties"]["spec"])];
    while let Some((path, schema)) = open.pop() {
        let is_empty =
            |default: &&Value| default.as_object().is_some_and(serde_json::Map::is_empty);
        found.extend(
            schema
                .get("default")
                .filter(|default| !is_empty(default))
                .map(|default| {
                    UnpinnedInput::new(InputKind::XrdDefault, path.to_string())
                        .with_detail(clip(&spelt(default), LONGEST_TEXT))
                }),
        );
        let fields = schema["properties"].as_object().into_iter().flatten();
        open.extend(fields.map(|(key, inner)| (path.key(key), inner)));
        let members = ["items", "additionalProperties"]
            .into_iter()
            .filter_map(|key| schema.get(key));
        open.extend(members.map(|inner| (path.key("*"), inner)));
    }
    found.sort();
    found
}

/// All of a Composition's inputs, each Function with its package where `active` has its revision.
pub(crate) fn described(
    inputs: impl IntoIterator<Item = UnpinnedInput>,
    xrd: Option<&Xrd>,
    active: &BTreeMap<String, Object>,
) -> Vec<UnpinnedInput> {
    let with_package = |input: UnpinnedInput| {
        let revision = active
            .get(&input.name)
            .filter(|_| input.kind == InputKind::Function);
        match revision.and_then(|revision| revision.text("/spec/image")) {
            Some(package) => input.with_detail(package),
            None => input,
        }
    };
    let all: BTreeSet<UnpinnedInput> = inputs
        .into_iter()
        .map(with_package)
        .chain(xrd.into_iter().flat_map(defaults))
        .collect();
    all.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn named(steps: Value) -> Vec<String> {
        declared(&Object(json!({"spec": {"pipeline": steps}})))
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    #[test]
    fn a_pipeline_names_its_functions_and_what_they_read() {
        let environments = json!([{"type": "Reference", "ref": {"name": "prod"}}, {"type": "Selector", "selector": {"matchLabels": [{"key": "a"}]}}]);
        let steps = json!([
            {"functionRef": {"name": "environment"}, "input": {"spec": {"environmentConfigs": environments}}},
            {"functionRef": {"name": "render"}, "credentials": [{"secretRef": {"namespace": "a", "name": "vault"}}],
                "requirements": {"requiredResources": [{"kind": "ConfigMap", "matchLabels": {"use": "tiers"}}]}},
        ]);
        assert_eq!(
            named(steps),
            [
                "Function environment",
                "Function render",
                "EnvironmentConfig * by a selector",
                "EnvironmentConfig prod",
                "RequiredResource ConfigMap * with use=tiers",
                "RequiredResource Secret a/vault",
            ]
        );
    }

    #[test]
    fn only_an_address_that_can_change_is_a_source() {
        let commit = "0123456789".repeat(4);
        for (input, expected) in [
            (
                json!({"spec": {"source": "oci://r.io/db:v1"}}),
                Some("oci://r.io/db:v1"),
            ),
            (
                json!({"spec": {"source": "github.com/acme/db?ref=main"}}),
                Some("github.com/acme/db"),
            ),
            (
                json!({"spec": {"dependencies": "k8s = \"1.31\"\ndb = { oci = \"oci://r.io/db\" }"}}),
                Some("oci://r.io/db"),
            ),
            (
                json!({"source": "FileSystem", "fileSystem": {"dirPath": "/templates"}}),
                Some("folder /templates"),
            ),
            (
                json!({"spec": {"source": "https://me:hunter22@git.io/db.git"}}),
                Some("git.io/db.git"),
            ),
            (
                json!({"spec": {"source": format!("oci://r.io/db@sha256:{commit}{commit}")}}),
                None,
            ),
            (
                json!({"spec": {"source": format!("github.com/acme/db?ref={commit}")}}),
                None,
            ),
            (
                json!({"spec": {"source": "chart = \"oci://r.io/chart\"\nitems = [chart]"}}),
                None,
            ),
            (
                json!({"resources": [{"base": {"spec": {"url": "https://example.org"}}}]}),
                None,
            ),
            (
                json!({"spec": {"source": "https://git.io/db.k?token=hunter22"}}),
                Some("https://git.io/db.k"),
            ),
            (json!({"source": "Inline"}), None),
        ] {
            let found = named(json!([{"input": input}])).join(" ");
            assert!(
                expected.map_or(found.is_empty(), |words| found.contains(words)),
                "{input}: {found}"
            );
            assert!(!found.contains("hunter22"), "{found}");
        }
    }
}
