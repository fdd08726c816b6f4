//! Whether two clusters have the same revision, and how they differ if not.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    api::{fleet_status::FleetStatus, rollout_status::ResolvedTarget, text::clip},
    model::field_path::FieldPath,
};

const SHOWN: usize = 3;
const VALUE_BYTES: usize = 80;

/// How a cluster's revision is not the fleet's. Names and numbers are local, and do not count.
pub fn of_target(status: &FleetStatus, found: &ResolvedTarget) -> Option<String> {
    let digest = status.digest.as_deref()?;
    if digest != found.digest {
        let [theirs, ours] = [found.digest.as_str(), digest].map(short_digest);
        return Some(format!(
            "its revision {} ({}) has the digest {theirs}, not {ours}",
            found.revision, found.name
        ));
    }
    let names: BTreeSet<&String> = status
        .functions
        .keys()
        .chain(found.functions.keys())
        .collect();
    let name = names
        .into_iter()
        .find(|name| status.functions.get(*name) != found.functions.get(*name))?;
    let package =
        |of: &BTreeMap<String, String>| of.get(name).cloned().unwrap_or_else(|| "none".to_owned());
    Some(format!(
        "its Function {name} is {}, not {}",
        package(&found.functions),
        package(&status.functions)
    ))
}

/// Enough of a digest for people to tell it from another.
pub fn short_digest(digest: &str) -> &str {
    digest.get(.."sha256:".len() + 12).unwrap_or(digest)
}

/// The first few fields in which the spec `found` is not the spec `wanted`.
pub fn of_specs(wanted: &Value, found: &Value) -> String {
    let mut differences: Vec<String> = Vec::new();
    compare(&FieldPath::of(&["spec"]), wanted, found, &mut differences);
    let more = differences.len().saturating_sub(SHOWN);
    differences.truncate(SHOWN);
    differences.extend((more > 0).then(|| format!("and {more} more")));
    differences.join("; ")
}

fn compare(path: &FieldPath, wanted: &Value, found: &Value, differences: &mut Vec<String>) {
    match (wanted, found) {
        _ if wanted == found => {}
        (Value::Object(ours), Value::Object(theirs)) => {
            for key in ours
                .keys()
                .chain(theirs.keys())
                .collect::<BTreeSet<&String>>()
            {
                compare(&path.key(key), &wanted[key], &found[key], differences);
            }
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            for index in 0..ours.len().max(theirs.len()) {
                compare(
                    &path.index(index),
                    &wanted[index],
                    &found[index],
                    differences,
                );
            }
        }
        (Value::String(ours), Value::String(theirs))
            if ours.contains('\n') || theirs.contains('\n') =>
        {
            let same = ours
                .split('\n')
                .zip(theirs.split('\n'))
                .take_while(|(one, other)| one == other)
                .count();
            let [ours, theirs] =
                [ours, theirs].map(|text| Value::from(text.split('\n').nth(same).map(str::trim)));
            differences.push(format!(
                "{path}, line {}, is {}, not {}",
                same + 1,
                shown(&theirs),
                shown(&ours)
            ));
        }
        _ => differences.push(format!("{path} is {}, not {}", shown(found), shown(wanted))),
    }
}

fn shown(value: &Value) -> String {
    if value.is_null() {
        "absent".to_owned()
    } else {
        clip(&value.to_string(), VALUE_BYTES)
    }
}
