//! From a request to a template's variables, and from its output to a response.

use anyhow::{Context, Result, ensure};
use minijinja::{Environment, UndefinedBehavior, value::Serde};
use serde_json::{Value, json};

use super::protocol::map_or_empty;
use crate::{
    kubernetes::object::{
        base64, condition, entries, items, namespace, parse_yaml, remove, secret_data, text,
    },
    provider,
};

pub fn render(request: &Value) -> Result<Value> {
    let template = request["input"]["template"]
        .as_str()
        .context("the step's input has no template")?;
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment.add_filter("b64encode", |plain: String| text(&base64(plain)).to_owned());
    let yaml = environment.render_str(template, Serde(&variables(request)))?;
    let output = parse_yaml(&yaml)?.pop().unwrap_or_else(|| json!({}));
    ensure!(output.is_object(), "the template must render a YAML map");
    Ok(output)
}

fn each(map: &Value, convert: impl Fn(&Value) -> Value) -> Value {
    entries(map)
        .map(|(key, value)| (key, convert(value)))
        .collect()
}

fn decoded(data: &Value) -> Value {
    secret_data(&json!({"data": data}))
        .iter()
        .map(|(key, bytes)| (key, String::from_utf8_lossy(bytes)))
        .collect()
}

fn variables(request: &Value) -> Value {
    let (xr, observed) = (
        &request["observed"]["composite"]["resource"],
        &request["observed"]["resources"],
    );
    let required =
        entries(&request["extraResources"]).chain(entries(&request["requiredResources"]));
    let resources = |list: &Value| {
        items(&list["items"])
            .iter()
            .map(|item| item["resource"].clone())
            .collect::<Value>()
    };
    json!({
        "code": request["code"],
        "xr": xr,
        "params": map_or_empty(&xr["spec"]["parameters"]),
        "observed": each(observed, |entry| entry["resource"].clone()),
        "connection": each(observed, |entry| decoded(&entry["connectionDetails"])),
        "context": map_or_empty(&request["context"]),
        "required": required.map(|(key, list)| (key, resources(list))).collect::<Value>(),
        "schemas": each(&request["requiredSchemas"], |entry| entry["openapiV3"].clone()),
        "credentials": each(&request["credentials"], |entry| decoded(&entry["credentialData"]["data"])),
        "provider": provider::api_version(!namespace(xr).is_empty()),
    })
}

pub fn respond(request: &Value, output: &Value) -> Value {
    let mut context = map_or_empty(&request["context"]);
    json_patch::merge(&mut context, &map_or_empty(&output["context"]));
    let results: Vec<_> = [("warning", "SEVERITY_WARNING"), ("fatal", "SEVERITY_FATAL")]
        .into_iter()
        .filter_map(|(key, severity)| {
            Some(json!({"severity": severity, "message": output[key].as_str()?}))
        })
        .collect();
    let mut response =
        json!({"desired": desired(request, output), "context": context, "results": results});
    if output["require"].is_object() {
        let current = items(&request["meta"]["capabilities"])
            .contains(&json!("CAPABILITY_REQUIRED_RESOURCES"));
        let field = if current {
            "resources"
        } else {
            "extraResources"
        };
        response["requirements"][field] = each(&output["require"], selector);
    }
    if output["requireSchemas"].is_object() {
        response["requirements"]["schemas"] = output["requireSchemas"].clone();
    }
    response
}

fn desired(request: &Value, output: &Value) -> Value {
    let mut desired = json!({"resources": map_or_empty(&request["desired"]["resources"])});
    desired["composite"] = map_or_empty(&request["desired"]["composite"]);
    for (key, resource) in entries(&output["resources"]) {
        if resource.is_null() {
            remove(&mut desired["resources"], key);
            continue;
        }
        let ready = output["ready"][key]
            .as_bool()
            .unwrap_or(is_ready(&request["observed"]["resources"][key]));
        let ready = if ready { "READY_TRUE" } else { "READY_FALSE" };
        desired["resources"][key] = json!({"resource": resource, "ready": ready});
    }
    if output["status"].is_object() {
        json_patch::merge(
            &mut desired["composite"]["resource"]["status"],
            &output["status"],
        );
    }
    for (key, value) in entries(&output["connection"]) {
        let plain = value
            .as_str()
            .map_or_else(|| value.to_string(), String::from);
        desired["composite"]["connectionDetails"][key] = base64(plain);
    }
    desired
}

/// Like function-auto-ready, this reads `Ready` and neither `Synced` nor the generation.
fn is_ready(observed: &Value) -> bool {
    let resource = &observed["resource"];
    let built_in = !text(&resource["apiVersion"]).contains('.')
        || text(&resource["apiVersion"]).contains("k8s.io/");
    resource.is_object() && (built_in || condition(resource, "Ready")["status"] == "True")
}

fn selector(wanted: &Value) -> Value {
    let mut selector =
        json!({"apiVersion": text(&wanted["apiVersion"]), "kind": text(&wanted["kind"])});
    match wanted["name"].as_str() {
        Some(name) => selector["matchName"] = json!(name),
        None => selector["matchLabels"] = json!({"labels": map_or_empty(&wanted["labels"])}),
    }
    if let Some(namespace) = wanted["namespace"].as_str() {
        selector["namespace"] = json!(namespace);
    }
    selector
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(template: &str, mut request: Value) -> Value {
        request["input"] = json!({"template": template});
        respond(&request, &render(&request).unwrap())
    }

    #[test]
    fn earlier_resources_carry_over_unless_set_to_null() {
        let request = json!({"desired": {"resources": {"kept": {"resource": {}}, "dropped": {"resource": {}}}}});
        let response = answer("resources: {dropped: null, added: {kind: Bucket}}", request);
        let keys: Vec<_> = entries(&response["desired"]["resources"])
            .map(|(key, _)| key.as_str())
            .collect();
        assert_eq!(keys.len(), 2);
        assert!(keys.contains(&"kept") && keys.contains(&"added"));
    }

    #[test]
    fn requirements_use_the_field_that_the_caller_understands() {
        let template = "require: {settings: {apiVersion: v1, kind: ConfigMap, name: settings}}";
        let current = json!({"meta": {"capabilities": ["CAPABILITY_REQUIRED_RESOURCES"]}});
        assert_eq!(
            answer(template, current)["requirements"]["resources"]["settings"]["matchName"],
            "settings"
        );
        assert_eq!(
            answer(template, json!({}))["requirements"]["extraResources"]["settings"]["kind"],
            "ConfigMap"
        );
    }
}
