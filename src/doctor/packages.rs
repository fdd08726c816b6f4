//! Checks Crossplane's package Lock for what stamped and guarded Functions can do to it.

use super::diagnosis::Diagnosis;
use crate::{
    api::{names::STAMPED_FROM, reference::Kind},
    cluster::access::{ApiError, Reader, if_served},
    crossplane::revision::function_kind,
    model::{object::Object, package::Package},
};

const TOPIC: &str = "packages";

pub(super) async fn check(cluster: &dyn Reader) -> Result<Vec<Diagnosis>, ApiError> {
    let lock = Kind::new("pkg.crossplane.io/v1beta1", "Lock").named(None, "lock");
    let Some(lock) = if_served(cluster.get(&lock).await)? else {
        return Ok(Vec::new());
    };
    Ok(findings(
        &lock,
        &cluster.list(&function_kind(), None, STAMPED_FROM).await?,
    ))
}

fn findings(lock: &Object, stamped: &[Object]) -> Vec<Diagnosis> {
    let unresolved = lock.condition("Resolved").filter(|resolved| resolved.status == "False").map(|resolved| {
        let fix = "no Configuration gets its dependencies meanwhile; `revroll docs functions` has the causes that concern revroll";
        Diagnosis::warning(TOPIC, resolved.message, fix)
    });
    let dependencies = lock
        .items("/packages")
        .iter()
        .filter_map(|package| package["dependencies"].as_array())
        .flatten();
    let dependencies: Vec<&str> = dependencies
        .filter_map(|dependency| dependency["package"].as_str())
        .collect();
    let shared = stamped.iter().filter_map(|function| {
        let repository = Package(function.text("/spec/package")?).repository();
        dependencies.contains(&repository).then(|| {
            let message = format!("a package depends on {repository}. With dependency upgrades on, Crossplane may upgrade the stamped {} in its place", function.name());
            Diagnosis::warning(TOPIC, message, "stamp a copy of the package in another repository")
        })
    });
    unresolved.into_iter().chain(shared).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unresolved_lock_and_a_stamped_dependency_are_named() {
        let lock = Object(json!({
            "packages": [{"dependencies": [{"package": "r.io:5000/db"}]}, {}],
            "status": {"conditions": [{"type": "Resolved", "status": "False", "message": "denied request"}]},
        }));
        let function = |name: &str, package: &str| {
            Object(json!({"metadata": {"name": name}, "spec": {"package": package}}))
        };
        let found = findings(
            &lock,
            &[
                function("db-1", "r.io:5000/db:v1@sha256:0"),
                function("copy-1", "r.io:5000/copy:v1"),
            ],
        );
        let [unresolved, shared] = found.as_slice() else {
            panic!("{found:?}")
        };
        assert_eq!(unresolved.message, "denied request");
        assert!(shared.message.contains("the stamped db-1"));
    }
}
