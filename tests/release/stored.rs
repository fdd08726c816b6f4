//! Objects as releases stored them in the lab, a folder for each format version. Never edit those files.
//!
//! tests/e2e/release.rs records them, and finishes the run that is half done.

use std::fs;

use revroll::api::{
    approval::RolloutApproval, fleet::FleetRollout, fleet_membership::FleetMembership,
    policy::RolloutPolicy, promotion::ClaimPromotion, rollout::RevisionRollout,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    crds,
    facts::{self, Facts},
    schema::Fields,
    values::leaves,
};

/// Every stored object of revroll's own kinds.
fn objects() -> Vec<Value> {
    let entries = |folder| {
        fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let mut files: Vec<_> = entries(facts::folder().join("stored"))
        .flat_map(entries)
        .collect();
    files.sort();
    let read = |file| serde_json::from_slice::<Vec<Value>>(&fs::read(file).unwrap()).unwrap();
    let is_ours = |object: &Value| {
        object["apiVersion"]
            .as_str()
            .unwrap()
            .starts_with("revroll.dev/")
    };
    files.into_iter().flat_map(read).filter(is_ours).collect()
}

pub fn all<K: DeserializeOwned>(kind: &str) -> Vec<K> {
    let found: Vec<Value> = objects()
        .into_iter()
        .filter(|object| object["kind"] == kind)
        .collect();
    assert!(!found.is_empty(), "no {kind} is stored");
    serde_json::from_value(found.into()).unwrap()
}

fn assert_whole<K: Serialize + DeserializeOwned>(kind: &str) {
    for (stored, read) in all::<Value>(kind).iter().zip(all::<K>(kind)) {
        let [mut stored, read] = [stored, &json!(read)].map(|it| Facts::from_iter(leaves("", it)));
        // A hub spells this default out, and the release itself left it out in writing.
        stored.remove(".spec.suspend = false;");
        assert_eq!(
            facts::missing(&stored, &read),
            [""; 0],
            "lost in reading a {kind}"
        );
    }
}

#[test]
fn reading_and_writing_back_loses_nothing() {
    assert_whole::<RevisionRollout>("RevisionRollout");
    assert_whole::<ClaimPromotion>("ClaimPromotion");
    assert_whole::<RolloutApproval>("RolloutApproval");
    assert_whole::<RolloutPolicy>("RolloutPolicy");
    assert_whole::<FleetRollout>("FleetRollout");
    assert_whole::<FleetMembership>("FleetMembership");
}

/// The paths at and below `path` that an API server would drop.
fn pruned(path: &str, value: &Value, fields: &Fields) -> Vec<String> {
    let Some(schema) = fields.get(path) else {
        return vec![path.to_owned()];
    };
    let any_key = format!("{path}.*");
    let below = |(key, field): (&String, &Value)| match fields.contains_key(&any_key) {
        true => pruned(&any_key, field, fields),
        false => pruned(&format!("{path}.{key}"), field, fields),
    };
    match value {
        _ if schema.contains_key("x-kubernetes-preserve-unknown-fields") => Vec::new(),
        Value::Object(object) => object.iter().flat_map(below).collect(),
        Value::Array(items) => items
            .iter()
            .flat_map(|item| pruned(&format!("{path}[]"), item, fields))
            .collect(),
        _ => Vec::new(),
    }
}

#[test]
fn todays_definitions_would_prune_nothing() {
    let fields = crds::fields();
    for object in objects() {
        let [kind, version] = ["kind", "apiVersion"].map(|key| object[key].as_str().unwrap());
        let root = format!("{kind}/{} ", version.trim_start_matches("revroll.dev/"));
        for part in ["spec", "status"]
            .into_iter()
            .filter(|part| !object[part].is_null())
        {
            assert_eq!(
                pruned(&format!("{root}.{part}"), &object[part], &fields),
                [""; 0]
            );
        }
    }
}
