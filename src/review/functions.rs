//! Finds the Functions whose code changes, and where that code can be called.

use std::collections::BTreeSet;

use anyhow::bail;

use super::{Brief, Review, differences::Differences, policy_after, sorting::Sorted};
use crate::{
    api::{
        names::{ALLOW_PACKAGE, STAMPED_FROM},
        policy::Guard,
        text::some_of,
    },
    cluster::access::{ApiError, if_served},
    crossplane::{
        inventory::Inventory, proposal::for_versions, render::Platform, revision::function_kind,
        stamp::called,
    },
    manifest::Document,
    model::{claim::Claim, object::Object, package::Package, problem::Problem, unpinned},
};

pub(super) async fn compare(
    platform: &Platform,
    brief: Brief<'_>,
    sorted: &Sorted<'_>,
    inventory: &Inventory,
    differences: &mut Differences,
    review: &mut Review,
) -> anyhow::Result<()> {
    let active = platform.active_functions().await?;
    let objects = || sorted.functions.iter().map(|document| &document.object);
    for given in brief.functions {
        // Stamped code goes beside what is installed, and replaces none of it.
        let is_stamped =
            objects().any(|function| function.label(STAMPED_FROM) == Some(&given.name));
        let called = differences.proposal.objects.iter().flat_map(called);
        let known: BTreeSet<&str> = active
            .keys()
            .map(String::as_str)
            .chain(objects().map(Object::name))
            .chain(called)
            .collect();
        let mut versions = for_versions(given, known.into_iter());
        if versions.is_empty() {
            bail!(
                "--candidate-function names {}, but the installed Functions are {}",
                given.name,
                some_of(&Vec::from_iter(active.keys()))
            );
        }
        versions.retain(|version| !(is_stamped && active.contains_key(&version.name)));
        let installed = versions
            .iter()
            .filter(|version| active.contains_key(&version.name));
        differences
            .upgraded
            .extend(installed.map(|version| version.name.clone()));
        differences.proposal.functions.extend(versions);
    }
    for document in &sorted.functions {
        let (function, name) = (&document.object, document.object.name());
        let package = package_of(document)?;
        let has_address = differences
            .proposal
            .functions
            .iter()
            .any(|given| given.name == name)
            || platform.functions.given_address(name).is_some();
        let flag = format!(
            "--candidate-function {}=ADDRESS",
            function.label(STAMPED_FROM).unwrap_or(name)
        );
        let Some(revision) = active.get(name) else {
            review.notes.extend((!has_address).then(|| format!("the Function {name} is not installed. To plan what calls it, run it and pass {flag}")));
            continue;
        };
        if is_installed(platform, revision, function, package).await? {
            continue;
        }
        differences.changes_code = true;
        let callers = callers(inventory, name);
        if !callers.is_empty() && !differences.upgraded.contains(name) {
            let callers = some_of(&Vec::from_iter(&callers));
            review.blockers.push(format!("the Function {name} gets new code, which every claim of {callers} would run at once. To plan that, run it and pass {flag}"));
        }
        for composition in callers
            .into_iter()
            .filter(|_| function.annotation(ALLOW_PACKAGE) != Some(package.0))
        {
            let policy = policy_after(&*platform.reader, sorted, &composition).await?;
            review.blockers.extend(policy.filter(|policy| policy.spec.guard_functions == Guard::Deny).map(|_| {
                format!(
                    "the RolloutPolicy {composition} refuses new code in the Function {name}. `revroll stamp` installs it beside the old code; for an urgent fix, add the annotation {ALLOW_PACKAGE}: {}",
                    package.0
                )
            }));
        }
    }
    Ok(())
}

fn package_of(document: &Document) -> anyhow::Result<Package<'_>> {
    let package = document.object.text("/spec/package").map(Package);
    Ok(package.ok_or_else(|| document.invalid(&Problem::new("spec.package", "is missing")))?)
}

/// The revision may name the package otherwise than its Function, with a default registry before it.
async fn is_installed(
    platform: &Platform,
    revision: &Object,
    function: &Object,
    package: Package<'_>,
) -> Result<bool, ApiError> {
    if Package(revision.text("/spec/image").unwrap_or_default())
        .is_same_code(revision.name(), package)
    {
        return Ok(true);
    }
    let reference = function_kind().named(None, function.name());
    let stored = if_served(platform.reader.get(&reference).await)?;
    Ok(stored.is_some_and(|stored| stored.text("/spec/package") == Some(package.0)))
}

/// The Compositions with a claim whose revision calls the Function.
fn callers(inventory: &Inventory, function: &str) -> BTreeSet<String> {
    let calling = inventory
        .roster
        .claims()
        .filter(|claim| calls(inventory, claim, |name| name == function));
    calling
        .filter_map(|claim| claim.composition().map(str::to_owned))
        .collect()
}

pub(super) fn calls(
    inventory: &Inventory,
    claim: &Claim,
    is_wanted: impl Fn(&str) -> bool,
) -> bool {
    let inputs = claim
        .current()
        .and_then(|revision| inventory.inputs.get(revision));
    inputs.is_some_and(|inputs| unpinned::functions(inputs).any(is_wanted))
}
