//! The Kubernetes API: kinds, their names and their fields.

use revroll_lab::parse_yaml;
use serde_json::Value;

use crate::{
    facts::{self, Facts},
    program::revroll,
    schema::{self, Fields},
    values::leaves,
};

/// Each served version of each kind, as `Kind/version`, with its definition.
fn served() -> Vec<(String, Value, Value)> {
    let mut found = Vec::new();
    for crd in parse_yaml(&revroll(&["crds"]).success().stdout).unwrap() {
        let spec = &crd["spec"];
        let versions = spec["versions"].as_array().unwrap().iter();
        for version in versions.filter(|version| version["served"] == true) {
            let [kind, name] =
                [&spec["names"]["kind"], &version["name"]].map(|it| it.as_str().unwrap());
            found.push((format!("{kind}/{name}"), spec.clone(), version.clone()));
        }
    }
    found
}

pub fn fields() -> Fields {
    let of = |(name, _, version): (String, _, Value)| {
        schema::fields(&name, &version["schema"]["openAPIV3Schema"])
    };
    served().into_iter().flat_map(of).collect()
}

#[test]
fn every_field_accepts_what_it_did() {
    schema::assert_kept("crd-fields", &fields());
}

#[test]
fn every_kind_keeps_its_names_and_columns() {
    let mut today = Facts::new();
    for (kind, spec, version) in served() {
        let names = &spec["names"];
        let has_status = version["subresources"]["status"].is_object();
        today.insert(format!("{kind} has a status subresource: {has_status}"));
        for (key, value) in [
            ("group", &spec["group"]),
            ("scope", &spec["scope"]),
            ("plural", &names["plural"]),
            ("singular", &names["singular"]),
        ] {
            today.extend(leaves(&format!("{kind} {key}"), value));
        }
        for (key, list) in [
            ("short name", &names["shortNames"]),
            ("category", &names["categories"]),
            ("column", &version["additionalPrinterColumns"]),
            ("selectable field", &version["selectableFields"]),
        ] {
            let items = list.as_array().into_iter().flatten();
            today.extend(items.map(|item| format!("{kind} {key} {item}")));
        }
    }
    facts::assert_kept("crd-names", &today);
}
