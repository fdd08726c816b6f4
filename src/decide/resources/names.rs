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
    names.flatten().collect()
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

/// Whether a setting says where a resource is, or what it is part of.
fn is_place(key: &str) -> bool {
    let stem = key.trim_end_matches("Ref").trim_end_matches("Selector");
    let parents = [
        "resourceGroupName",
        "serverName",
        "serverId",
        "clusterName",
        "virtualNetworkName",
        "storageAccountName",
        "namespaceId",
        "keyVaultId",
    ];
    parents.contains(&stem)
        || [
            "region",
            "location",
            "zone",
            "namespace",
            "project",
            "instance",
            "database",
            "cluster",
        ]
        .contains(&stem)
}

/// A name means one thing only under the same ProviderConfig, and in the same place.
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
            let name = resource
                .text("/spec/forProvider/identifier")
                .or(resource.annotation(EXTERNAL_NAME))?;
            let settings = FieldPath::default().leaves(resource.0["spec"].get("forProvider")?);
            let place: Vec<_> = settings
                .iter()
                .filter(|(path, _)| path.keys().next().is_some_and(is_place))
                .collect();
            // Such a selector finds another parent for each claim.
            (!place
                .iter()
                .any(|(path, _)| path.keys().any(|key| key == "matchControllerRef")))
            .then_some(())?;
            let place: String = place
                .iter()
                .map(|(path, value)| format!(", {path} {value}"))
                .collect();
            format!("the external {} {name}{place}", resource.kind())
        }
    };
    Some(format!("{thing}, through the ProviderConfig {config}"))
        .filter(|name| !name.contains(MARK) && !deletion::is_orphaned(resource))
}
