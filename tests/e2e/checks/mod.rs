//! No check is skipped, cut or forgotten, whatever is large or missing.

mod large_plans;
mod missing_inputs;
mod secrets;
mod untrusted_labels;

use crate::{
    gates::servers::{Scripted, respond},
    manifests::merged,
    pair::*,
    runs::*,
    support::*,
};

/// One of the lab's managed resources, which takes any settings.
pub fn bucket(settings: Value) -> Value {
    json!({"apiVersion": "{{ provider }}", "kind": "Bucket", "spec": {"forProvider": settings}})
}

pub fn files(size: u32) -> Value {
    json!({"files": bucket(json!({"size": size}))})
}

/// So many ConfigMaps, under the keys `note-0` and so on.
fn notes(count: usize, text: &str) -> Value {
    let note = |index| {
        let metadata = json!({"name": format!("{NAME}-{index}")});
        (
            format!("note-{index}"),
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"text": text}}),
        )
    };
    (0..count).map(note).collect()
}

/// A template with one more resource, which it renders only while a condition holds.
pub fn with_resource_if(resources: Value, condition: &str, key: &str, resource: Value) -> String {
    let always = resources.to_string();
    let always = &always[1..always.len() - 1];
    format!(
        "{{\"resources\": {{ {always} {{% if {condition} %}}, \"{key}\": {resource} {{% endif %}} }} }}"
    )
}

pub fn follow_up(run: &Run, verb: &str, more: &[&str]) -> Run {
    let name = format!("{}-{verb}{}", run.name, more.len());
    run.command(verb, &[&["--name", &name], more].concat())
        .success();
    Run::named(&name)
}
