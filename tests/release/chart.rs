//! The Helm chart's values.

use std::fs;

use revroll_lab::parse_yaml;

use crate::{facts, schema, values::leaves};

fn read(name: &str) -> String {
    fs::read_to_string(facts::folder().join("../../deploy/chart").join(name)).unwrap()
}

#[test]
fn every_value_keeps_its_default() {
    let values = parse_yaml(&read("values.yaml")).unwrap().remove(0);
    facts::assert_kept("chart-values", &leaves("", &values).into_iter().collect());
}

#[test]
fn every_value_accepts_what_it_did() {
    let root = serde_json::from_str(&read("values.schema.json")).unwrap();
    schema::assert_kept("chart-schema", &schema::fields("values", &root));
}
