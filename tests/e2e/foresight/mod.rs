//! What a plan knows beforehand: replacements, the way to the end, and a team's own rules.

mod passage;
mod precedents;
mod team_rules;
mod verdicts;

use crate::{manifests::*, pair::*, runs::*, support::*};

fn bucket(settings: Value) -> Value {
    json!({"apiVersion": "{{ provider }}", "kind": "Bucket", "spec": {"forProvider": settings}})
}

fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

/// Two namespaced XRs, on a template in YAML.
fn templated(name: &str, template: &str) -> Pair {
    Pair::templated(
        Layout::Namespaced,
        name,
        Behaviour::default(),
        template.to_owned(),
    )
}

/// The canary's part of the plan.
fn canary_plan(pair: &Pair, target: &Revision) -> Value {
    pair.run_plan(target, json!({}), "json").json()["claims"][0].take()
}
