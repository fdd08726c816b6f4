//! Checks of what is installed: Kubernetes, Crossplane, the CRDs and the controller.

use jiff::Timestamp;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

use super::diagnosis::{Diagnosis, Invocation};
use crate::{
    api::{self, reference::Kind},
    cluster::{
        access::{ApiError, Reader},
        leadership::leaderships,
    },
    crossplane::catalog::xrd_kind,
    model::object::Object,
};

/// Validating admission policies are generally available from this version on.
const OLDEST_KUBERNETES: (u32, u32) = (1, 30);

/// An error here means that the cluster cannot be reached at all.
pub async fn kubernetes(cluster: &dyn Reader) -> Result<Diagnosis, ApiError> {
    let version = Object(cluster.document("/version").await?);
    // Managed services report minor versions such as "31+".
    let number = |field: &str| {
        version
            .text(field)?
            .trim_end_matches('+')
            .parse::<u32>()
            .ok()
    };
    let name = version
        .text("/gitVersion")
        .unwrap_or("of an unknown version");
    let (major, minor) = OLDEST_KUBERNETES;
    Ok(
        if number("/major")
            .zip(number("/minor"))
            .is_some_and(|found| found >= OLDEST_KUBERNETES)
        {
            Diagnosis::ok("kubernetes", format!("Kubernetes {name}"))
        } else {
            Diagnosis::problem(
                "kubernetes",
                format!("Kubernetes {name} is too old"),
                format!("upgrade to {major}.{minor} or later"),
            )
        },
    )
}

pub async fn crossplane(cluster: &dyn Reader) -> Result<Vec<Diagnosis>, ApiError> {
    let second = Kind::new("apiextensions.crossplane.io/v2", &xrd_kind().kind);
    Ok(vec![match (
        serves(cluster, &xrd_kind()).await?,
        serves(cluster, &second).await?,
    ) {
        (false, _) => Diagnosis::problem(
            "crossplane",
            "Crossplane is not installed",
            "install it, or choose another --context",
        ),
        (true, true) => Diagnosis::ok("crossplane", "Crossplane 2.x"),
        (true, false) => Diagnosis::ok("crossplane", "Crossplane 1.x"),
    }])
}

async fn serves(cluster: &dyn Reader, kind: &Kind) -> Result<bool, ApiError> {
    match cluster.served(kind).await {
        Err(ApiError::UnknownKind(_)) => Ok(false),
        other => other.map(|_| true),
    }
}

pub async fn crds(
    cluster: &dyn Reader,
    invocation: &Invocation,
) -> Result<Vec<Diagnosis>, ApiError> {
    let (mut missing, mut stale): (Vec<String>, Vec<String>) = Default::default();
    for own in api::crds() {
        let name = own.metadata.name.as_deref().unwrap_or_default();
        let schema = |crd: &Value| crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone();
        match cluster
            .get(&Kind::of::<CustomResourceDefinition>().named(None, name))
            .await?
        {
            None => missing.push(own.spec.names.kind),
            Some(live) if !has_fields_of(&schema(&live.0), &schema(&json!(own))) => {
                stale.push(own.spec.names.kind)
            }
            Some(_) => {}
        }
    }
    let fix = format!(
        "{} crds | kubectl{} apply --server-side -f -",
        invocation.program, invocation.flags
    );
    Ok(vec![match (&missing[..], &stale[..]) {
        ([], []) => Diagnosis::ok(
            "crds",
            format!(
                "the CRDs have every field of revroll {}",
                env!("CARGO_PKG_VERSION")
            ),
        ),
        ([], _) => Diagnosis::problem(
            "crds",
            format!("older than this revroll: {}", stale.join(", ")),
            fix,
        ),
        _ => Diagnosis::problem(
            "crds",
            format!("not installed: {}", missing.join(", ")),
            fix,
        ),
    }])
}

/// The API server drops or refuses a field that the installed schema lacks.
fn has_fields_of(live: &Value, own: &Value) -> bool {
    let mut properties = own["properties"].as_object().into_iter().flatten();
    live.is_object()
        && properties.all(|(name, inner)| has_fields_of(&live["properties"][name], inner))
        && own
            .get("items")
            .is_none_or(|items| has_fields_of(&live["items"], items))
}

pub async fn controller(cluster: &dyn Reader) -> Result<Vec<Diagnosis>, ApiError> {
    let leases = leaderships(cluster, Timestamp::now()).await?;
    let live: Vec<&str> = leases
        .iter()
        .filter(|lease| lease.is_held)
        .map(|lease| lease.namespace.as_str())
        .collect();
    Ok(vec![
        match (&live[..], leases.first().map(|lease| &lease.namespace)) {
            ([namespace], _) => {
                Diagnosis::ok("controller", format!("a controller leads, in {namespace}"))
            }
            ([], None) => Diagnosis::problem(
                "controller",
                "no controller has run here",
                "install the Helm chart, or run `revroll controller`",
            ),
            ([], Some(namespace)) => Diagnosis::problem(
                "controller",
                "no controller is leading",
                format!("kubectl -n {namespace} logs deployment/revroll"),
            ),
            _ => Diagnosis::problem(
                "controller",
                format!(
                    "controllers lead in {}, and do not share their locks",
                    live.join(" and ")
                ),
                "remove all installations but one",
            ),
        },
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_is_stale_only_if_it_lacks_a_field() {
        let list_of =
            |fields: Value| json!({"properties": {"gates": {"items": {"properties": fields}}}});
        let (older, newer) = (
            list_of(json!({"name": {}})),
            list_of(json!({"name": {"description": "x"}, "job": {}})),
        );
        assert!(has_fields_of(&newer, &older) && !has_fields_of(&older, &newer));
    }
}
