//! The names that a move's new resources take.

use std::collections::BTreeMap;

use crate::{
    model::{
        field_path::FieldPath,
        health::Trouble,
        inspection::TakenName,
        object::Object,
        reason::Reason,
        stand_in::{MARK, mask_key},
        tree::{EXTERNAL_NAME, Tree},
    },
    providers::{deletion, object},
};

/// Those that are not generated.
pub(crate) fn taken(future: &Tree) -> Vec<TakenName> {
    let new = future
        .resources()
        .into_values()
        .filter(|tree| tree.is_new());
    let names = new.flat_map(|tree| {
        [
            of_object(&tree.object).map(TakenName::Object),
            external(&tree.object).map(TakenName::External),
        ]
    });
    let mut names: Vec<TakenName> = names.flatten().collect();
    names.sort();
    names.dedup();
    names
}

/// Two keys for one object. Crossplane would apply each over the other for ever.
pub(crate) fn collision(future: &Tree) -> Option<Trouble> {
    let mut seen: BTreeMap<String, (String, bool)> = BTreeMap::new();
    future.resources().into_iter().find_map(|(key, tree)| {
        let name = of_object(&tree.object)?;
        let (other, is_new) = seen.insert(name.clone(), (key.clone(), tree.is_new()))?;
        let message = format!(
            "{} and {} would both be {name}",
            mask_key(&other),
            mask_key(&key)
        );
        (is_new || tree.is_new()).then(|| Trouble::new(Reason::NameTaken, message))
    })
}

fn of_object(object: &Object) -> Option<String> {
    Some(format!("the {} {}", object.kind(), object.reference()))
        .filter(|name| !name.contains(MARK))
}

/// A name means one thing only under the same ProviderConfig and parents, so all that could name a parent must agree.
fn external(resource: &Object) -> Option<String> {
    let config = &resource.0["spec"]["providerConfigRef"];
    let scope = resource
        .namespace()
        .filter(|_| config["kind"] == "ProviderConfig")
        .map(|namespace| format!("{namespace}/"))
        .unwrap_or_default();
    let config = format!("{scope}{}", config["name"].as_str().unwrap_or("default"));
    let thing = match object::inner(resource) {
        Some(inner) => of_object(&inner).filter(|_| !inner.name().is_empty())?,
        None => {
            let settings = FieldPath::default().leaves(resource.0["spec"].get("forProvider")?);
            let is_parent = |key: &str| {
                ["Id", "Name", "Ref", "Selector"]
                    .iter()
                    .any(|ending| key.ends_with(ending))
                    || ["instance", "database", "cluster", "project"].contains(&key)
            };
            (!settings
                .iter()
                .any(|(path, _)| path.keys().next().is_some_and(is_parent)))
            .then_some(())?;
            let region = resource
                .text("/spec/forProvider/region")
                .map(|region| format!(" in {region}"))
                .unwrap_or_default();
            format!(
                "the external {} {}{region}",
                resource.kind(),
                resource.annotation(EXTERNAL_NAME)?
            )
        }
    };
    Some(format!("{thing}, through the ProviderConfig {config}"))
        .filter(|name| !name.contains(MARK) && !deletion::is_orphaned(resource))
}
