//! Gives each version of a Function a name of its own, so that a revision which names it keeps its code.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    api::{names::STAMPED_FROM, text::sha256_hex},
    model::{
        name::{is_label_value, is_object_name},
        object::Object,
        package::Package,
        problem::Problem,
    },
};

/// Crossplane cuts a Function's name to 50 characters to name its revision.
const LONGEST_STEM: usize = 39;
const STAMP_DIGITS: usize = 10;
/// Where each kind keeps the steps that call Functions.
const PIPELINES: [&str; 2] = ["/spec/pipeline", "/spec/operationTemplate/spec/pipeline"];

#[derive(Debug, Default)]
pub(crate) struct Stamped {
    pub objects: Vec<Object>,
    pub warnings: Vec<String>,
}

/// The error has the index of the object that is at fault.
pub(crate) fn stamp(objects: &[&Object]) -> Result<Stamped, (usize, Problem)> {
    let mut result = Stamped::default();
    let mut names: BTreeMap<String, String> = BTreeMap::new();
    for (index, object) in objects.iter().enumerate() {
        if !is_function(object) {
            result.objects.push((*object).clone());
            continue;
        }
        let function = of_function(object, objects, &mut result.warnings)
            .map_err(|problem| (index, problem))?;
        if names
            .insert(object.name().to_owned(), function.name().to_owned())
            .is_some_and(|other| other != function.name())
        {
            return Err((
                index,
                Problem::new(
                    "metadata.name",
                    "another Function has this name and another package; keep one",
                ),
            ));
        }
        result.objects.push(function);
    }
    for object in result
        .objects
        .iter_mut()
        .filter(|object| object.kind().group().ends_with(".crossplane.io"))
    {
        let caller = format!("{} {}", object.kind().kind, object.name());
        for name in called_mut(object) {
            match name.as_str().map(|old| (old, names.get(old))) {
                Some((_, Some(new))) => *name = new.as_str().into(),
                Some((old, None)) => result.warnings.push(format!("{caller} calls {old}, which is not among the manifests, so its code is not held")),
                None => {}
            }
        }
    }
    result.warnings.sort();
    result.warnings.dedup();
    Ok(result)
}

/// Whether `name` is `given`, or a version that was stamped from it.
pub(crate) fn is_version_of(name: &str, given: &str) -> bool {
    let stamp = name.strip_prefix(&format!("{}-", stem(given)));
    name == given
        || stamp.is_some_and(|stamp| {
            stamp.len() == STAMP_DIGITS && stamp.bytes().all(|byte| byte.is_ascii_hexdigit())
        })
}

pub(crate) fn is_function(object: &Object) -> bool {
    let kind = object.kind();
    (kind.group(), kind.kind.as_str()) == ("pkg.crossplane.io", "Function")
}

/// The Functions that a Composition, a revision or an Operation of any kind calls.
pub(crate) fn called(object: &Object) -> impl Iterator<Item = &str> {
    PIPELINES
        .iter()
        .flat_map(|steps| object.items(steps))
        .filter_map(|step| step["functionRef"]["name"].as_str())
}

fn called_mut(object: &mut Object) -> impl Iterator<Item = &mut Value> {
    let place = PIPELINES
        .into_iter()
        .find(|steps| object.0.pointer(steps).is_some());
    let steps = place.and_then(|steps| object.0.pointer_mut(steps)?.as_array_mut());
    steps
        .into_iter()
        .flatten()
        .filter_map(|step| step.pointer_mut("/functionRef/name"))
}

fn of_function(
    function: &Object,
    all: &[&Object],
    warnings: &mut Vec<String>,
) -> Result<Object, Problem> {
    let base = function.label(STAMPED_FROM).unwrap_or(function.name());
    if !is_object_name(base) || !is_label_value(base) {
        return Err(Problem::new(
            "metadata.name",
            "must be at most 63 lower-case letters, digits, dashes and dots",
        ));
    }
    let package = Package(
        function
            .text("/spec/package")
            .ok_or_else(|| Problem::new("spec.package", "is missing"))?,
    );
    if package.digest().is_none() {
        if package.tag().is_none_or(|tag| tag == "latest") {
            return Err(Problem::new(
                "spec.package",
                "names no version, so its code can change under the same name; give a version's tag or a digest",
            ));
        }
        if function.text("/spec/packagePullPolicy") == Some("Always") {
            return Err(Problem::new(
                "spec.packagePullPolicy",
                "Always follows the tag to new code; remove it, or name the package by digest",
            ));
        }
        warnings.push(format!(
            "{base} names its package by a tag. Never push other code under that tag, or name it by digest"
        ));
    }
    let runtime = function
        .text("/spec/runtimeConfigRef/name")
        .filter(|name| *name != "default");
    if let Some(field) = all
        .iter()
        .filter(|other| Some(other.name()) == runtime)
        .find_map(|other| fixed_name(other))
    {
        let message = format!(
            "that DeploymentRuntimeConfig sets {field}, which two versions cannot share; remove it"
        );
        return Err(Problem::new("spec.runtimeConfigRef.name", message));
    }
    let stamp = sha256_hex(json!([package.digest().unwrap_or(package.0), runtime]).to_string());
    let name = format!(
        "{}-{}",
        stem(base),
        stamp.get(..STAMP_DIGITS).unwrap_or(&stamp)
    );

    let mut stamped = function.clone();
    let sync_options = function
        .annotation("argocd.argoproj.io/sync-options")
        .into_iter()
        .flat_map(|options| options.split(','));
    let sync_options: Vec<&str> = sync_options
        .filter(|option| !option.trim().starts_with("Prune="))
        .chain(["Prune=false"])
        .collect();
    json_patch::merge(
        &mut stamped.0,
        &json!({
            "metadata": {
                "name": name,
                "labels": {STAMPED_FROM: base},
                // The next stamp leaves this version out of Git, while pinned claims still call it.
                "annotations": {
                    "kustomize.toolkit.fluxcd.io/prune": "disabled",
                    "argocd.argoproj.io/sync-options": sync_options.join(","),
                    "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
                    "helm.sh/resource-policy": "keep",
                },
            },
            // Crossplane's Lock has room for one package of each repository. With two, it resolves no package at all.
            "spec": {"skipDependencyResolution": true},
        }),
    );
    Ok(stamped)
}

/// A Function's Service has its name, and so it must be a DNS label that starts with a letter.
fn stem(base: &str) -> String {
    let start = if base.starts_with(|c: char| c.is_ascii_lowercase()) {
        ""
    } else {
        "f-"
    };
    let stem: String = start
        .chars()
        .chain(base.chars())
        .map(|c| if c == '.' { '-' } else { c })
        .take(LONGEST_STEM)
        .collect();
    stem.trim_end_matches('-').to_owned()
}

fn fixed_name(config: &Object) -> Option<String> {
    (config.kind().kind == "DeploymentRuntimeConfig").then_some(())?;
    let is_named = |template: &&str| {
        config
            .text(&format!("/spec/{template}/metadata/name"))
            .is_some()
    };
    ["deploymentTemplate", "serviceTemplate"]
        .into_iter()
        .find(is_named)
        .map(|template| format!("spec.{template}.metadata.name"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn function(name: &str, spec: Value) -> Object {
        Object(
            json!({"apiVersion": "pkg.crossplane.io/v1", "kind": "Function", "metadata": {"name": name}, "spec": spec}),
        )
    }

    fn name_of(name: &str, spec: Value) -> Result<String, String> {
        let config = Object(
            json!({"kind": "DeploymentRuntimeConfig", "metadata": {"name": "named"}, "spec": {"serviceTemplate": {"metadata": {"name": "a"}}}}),
        );
        let stamped =
            stamp(&[&function(name, spec), &config]).map_err(|(_, problem)| problem.field)?;
        Ok(stamped.objects[0].name().to_owned())
    }

    #[test]
    fn callers_name_the_stamped_function_and_a_second_stamp_changes_nothing() {
        let steps = json!([{"functionRef": {"name": "db"}}, {"functionRef": {"name": "other"}}]);
        let composition = Object(
            json!({"apiVersion": "apiextensions.crossplane.io/v1", "kind": "Composition", "spec": {"pipeline": steps}}),
        );
        let cron = Object(
            json!({"apiVersion": "ops.crossplane.io/v1alpha1", "kind": "CronOperation", "spec": {"operationTemplate": {"spec": {"pipeline": steps}}}}),
        );
        let foreign = Object(
            json!({"apiVersion": "lambda.aws.upbound.io/v1", "kind": "Function", "spec": {"pipeline": steps}}),
        );
        let once = stamp(&[
            &composition,
            &cron,
            &foreign,
            &function("db", json!({"package": "r.io/db:v1"})),
        ])
        .unwrap();
        let name = once.objects[3].name();
        assert_eq!(name, "db-8236597ced");
        assert!(
            once.objects[..2]
                .iter()
                .all(|caller| called(caller).eq([name, "other"]))
        );
        assert_eq!(once.objects[2], foreign);
        assert!(
            once.warnings
                .iter()
                .any(|warning| warning.contains("calls other"))
        );
        assert_eq!(
            stamp(&Vec::from_iter(&once.objects)).unwrap().objects,
            once.objects
        );
    }

    #[test]
    fn the_name_follows_the_code_and_fits_a_service() {
        let digest = "0".repeat(64);
        let of = |package: &str| name_of("db", json!({"package": package})).unwrap();
        assert_ne!(of("r.io/db:v1"), of("r.io/db:v2"));
        assert_eq!(
            of(&format!("r.io/db:v1@sha256:{digest}")),
            of(&format!("mirror.io/db@sha256:{digest}"))
        );
        assert_ne!(
            of("r.io/db:v1"),
            name_of(
                "db",
                json!({"package": "r.io/db:v1", "runtimeConfigRef": {"name": "large"}})
            )
            .unwrap()
        );
        let long = name_of(
            &format!("1.{}", "a".repeat(60)),
            json!({"package": "r.io/db:v1"}),
        )
        .unwrap();
        assert!(long.starts_with("f-1-a") && long.len() == 50, "{long}");
    }

    #[test]
    fn what_could_change_under_its_stamp_or_cannot_run_twice_is_refused() {
        for (spec, field) in [
            (json!({}), "spec.package"),
            (json!({"package": "r.io:5000/db"}), "spec.package"),
            (json!({"package": "r.io/db:latest"}), "spec.package"),
            (
                json!({"package": "r.io/db:v1", "packagePullPolicy": "Always"}),
                "spec.packagePullPolicy",
            ),
            (
                json!({"package": "r.io/db:v1", "runtimeConfigRef": {"name": "named"}}),
                "spec.runtimeConfigRef.name",
            ),
        ] {
            assert_eq!(name_of("db", spec), Err(field.to_owned()));
        }
    }
}
