//! Between a spec and Terraform's state: what to send, what to report and what to fill in.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::schema::{Kind, LateInit, Shape};
use crate::kubernetes::object::{entries, items, text};

/// Every argument of a new resource.
pub fn initial(kind: &Kind, spec: &Value) -> Value {
    let mut settings = json!({});
    for part in ["initProvider", "forProvider"] {
        if spec[part].is_object() {
            json_patch::merge(&mut settings, &spec[part]);
        }
    }
    let arguments = kind.arguments.iter().map(|(name, argument)| {
        let value = settings.get(name).or(argument.computed.as_ref());
        (name, normalised(argument.shape, value))
    });
    arguments.collect()
}

/// The arguments that differ from the state, with their new values.
pub fn diff(kind: &Kind, spec: &Value, state: &Value) -> Value {
    let mut settings = spec["forProvider"].clone();
    follow_state(&mut settings, &spec["initProvider"], state);
    let changes = kind.arguments.iter().filter_map(|(name, argument)| {
        let wanted = normalised(argument.shape, settings.get(name));
        let is_kept = settings[name].is_null() && argument.computed.is_some();
        let is_change = !is_kept && wanted != state[name] && !is_suppressed(name, &settings, state);
        is_change.then_some((name, wanted))
    });
    changes.collect()
}

// crossplane/upjet, pkg/controller/external_tfpluginsdk.go, `filterInitExclusiveDiffs`.
fn follow_state(settings: &mut Value, init: &Value, state: &Value) {
    for (name, value) in entries(init) {
        if value.is_object() {
            follow_state(&mut settings[name], value, &state[name]);
        } else if settings[name].is_null() {
            settings[name] = state[name].clone();
        }
    }
}

/// A set comes back in an order of its own, and its objects with their defaults.
fn normalised(shape: Shape, value: Option<&Value>) -> Value {
    let value = value.cloned().unwrap_or_else(|| shape.zero());
    let mut members = items(&value).to_vec();
    match shape {
        Shape::Set => members.sort_by_key(Value::to_string),
        Shape::Parameters => {
            members.sort_by_key(|member| member["name"].to_string());
            for member in &mut members {
                member["applyMethod"] =
                    json!(member["applyMethod"].as_str().unwrap_or("immediate"));
            }
        }
        _ => return value,
    }
    json!(members)
}

pub fn version(value: &Value) -> Vec<u32> {
    text(value).split('.').flat_map(str::parse).collect()
}

fn is_suppressed(name: &str, settings: &Value, state: &Value) -> bool {
    let wanted = &settings[name];
    match name {
        // crossplane-contrib/provider-upjet-aws, config/namespaced/rds/config.go, `TerraformCustomDiff`.
        "engineVersion" => version(wanted) <= version(&state[name]),
        // hashicorp/terraform-provider-aws, internal/service/rds/instance.go, its `DiffSuppressFunc`.
        "allocatedStorage" => [&state[name], &settings["maxAllocatedStorage"]]
            .iter()
            .all(|size| size.as_f64() > wanted.as_f64()),
        _ => false,
    }
}

// crossplane/upjet, pkg/controller/external_tfpluginsdk.go, `assertNoForceNew`.
pub fn refuse_replacement(kind: &Kind, change: &Value, state: &Value) -> Result<()> {
    for (name, to) in entries(change) {
        if kind.arguments[name].force_new {
            bail!(
                "refuse to update the external resource because the following update requires replacing it: \
                 cannot change the value of the argument {:?} from {} to {to}",
                snake_case(name),
                state[name]
            );
        }
    }
    Ok(())
}

fn snake_case(name: &str) -> String {
    let spelled = |letter: char| {
        let gap = letter.is_ascii_uppercase().then_some('_');
        gap.into_iter().chain([letter.to_ascii_lowercase()])
    };
    name.chars().flat_map(spelled).collect()
}

// crossplane-contrib/provider-upjet-aws, apis/namespaced/rds/v1beta1/zz_instance_types.go, `InstanceObservation`:
// `omitempty` drops an empty list or map, and keeps a pointer to zero.
pub fn at_provider(kind: &Kind, state: &Value) -> Value {
    let is_secret = |name: &str| {
        let argument = kind.arguments.get(name);
        argument.is_some_and(|argument| argument.shape == Shape::Secret)
    };
    entries(state)
        .filter(|(name, value)| !is_secret(name) && ![json!([]), json!({})].contains(value))
        .map(|(name, value)| (name, value.clone()))
        .collect()
}

// crossplane/upjet, pkg/resource/lateinit.go, `LateInitialize` with `zeroValueJSONOmitEmptyFilter`.
pub fn late_initialise(kind: &Kind, spec: &mut Value, state: &Value) {
    for (name, argument) in &kind.arguments {
        let is_wanted = match argument.late_init {
            LateInit::Always => argument.shape != Shape::Secret,
            LateInit::Never => false,
            LateInit::UnlessInitProvider => spec["initProvider"][name].is_null(),
        };
        if is_wanted && spec["forProvider"][name].is_null() && state[name] != argument.shape.zero()
        {
            spec["forProvider"][name] = state[name].clone();
        }
    }
}
