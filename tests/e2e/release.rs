//! The pins of the last release that need a cluster. tests/release/main.rs has the others, and says how to renew them.

#[path = "../release/facts.rs"]
mod facts;
mod outputs;
mod resume;

use std::{fs, path::PathBuf};

use crate::support::*;

/// The format version that this build stores.
const FORMAT: &str = "v1";

const KINDS: [&str; 6] = [
    "RolloutPolicy",
    "FleetRollout",
    "FleetMembership",
    "RevisionRollout",
    "ClaimPromotion",
    "RolloutApproval",
];

fn stored_file(name: &str) -> PathBuf {
    facts::folder().join(format!("stored/{FORMAT}/{name}.json"))
}

/// What revroll has stored about a Composition, whose name must occur in no other test.
fn stored_objects(lab: &Lab, composition: &str) -> Vec<Value> {
    let ours = KINDS
        .iter()
        .flat_map(|kind| lab.list("revroll.dev/v1alpha1", kind, ""));
    let locks = lab.list("coordination.k8s.io/v1", "Lease", "revroll.dev/lock");
    let all = ours.chain(locks);
    all.filter(|object| object.to_string().contains(composition))
        .collect()
}

/// Writes an object a line, unless this format version has the file already.
fn store(name: &str, objects: Vec<Value>) {
    let path = stored_file(name);
    if facts::is_pinning() && !path.exists() {
        let line = |mut object: Value| {
            object["metadata"]
                .as_object_mut()
                .unwrap()
                .remove("managedFields");
            object.to_string()
        };
        let lines: Vec<String> = objects.into_iter().map(line).collect();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("[\n{}\n]\n", lines.join(",\n"))).unwrap();
    }
}
