//! Probes each admission guard with a dry run that it must refuse. One that exists may still not be in force: the API
//! server takes up to a minute to notice a reinstalled CRD.

use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use serde_json::{Value, json};

use super::diagnosis::{Diagnosis, Invocation};
use crate::{
    api::{
        approval::RolloutApproval,
        policy::{Guard, RolloutPolicy},
        reference::{Kind, ObjectRef},
        text::digest,
    },
    cluster::access::{ApiError, Reader},
    crossplane::{
        inventory::Inventory,
        revision::{composition_kind, function_kind},
    },
    model::{claim::UpdatePolicy, object::Object},
};

const PROBE: &str = "revroll-doctor";
const PUBLISH_DENY: &str = "revroll-publish-deny";
const PUBLISH_WARN: &str = "revroll-publish-warn";
const PROVEN_ONLY: &str = "revroll-proven-only";
const APPROVER: &str = "revroll-approver";
const FUNCTIONS_DENY: &str = "revroll-functions-deny";
const FUNCTIONS_WARN: &str = "revroll-functions-warn";
const MOVED_KEYS: &str = "revroll-moved-keys";
const REKEYING: &str = "revroll-rekeying";

pub async fn probe(
    cluster: &dyn Reader,
    inventory: &Inventory,
    policies: &[RolloutPolicy],
    invocation: &Invocation,
) -> Result<Vec<Diagnosis>, ApiError> {
    let install = format!(
        "{} guards | kubectl{} apply --server-side -f -",
        invocation.program, invocation.flags
    );
    let guards_functions = policies
        .iter()
        .any(|policy| policy.spec.guard_functions == Guard::Deny);
    // Guards from before there were any for Functions keep all that a policy without Deny promises.
    let lacking = missing(cluster, &[FUNCTIONS_DENY, FUNCTIONS_WARN]).await?;
    let for_keys = missing(cluster, &[MOVED_KEYS, REKEYING]).await?;
    let mut missing = missing(
        cluster,
        &[PUBLISH_DENY, PUBLISH_WARN, PROVEN_ONLY, APPROVER],
    )
    .await?;
    if guards_functions || !missing.is_empty() {
        missing.extend(&lacking);
    }
    if !missing.is_empty() {
        let message = format!("not installed: {}", missing.join(", "));
        // A policy promises what only the guards can keep.
        let check = if policies.is_empty() {
            Diagnosis::warning("guards", message, install)
        } else {
            Diagnosis::problem("guards", message, install)
        };
        return Ok(vec![check]);
    }
    let mut checks: Vec<Diagnosis> = Vec::new();
    if !for_keys.is_empty() {
        checks.push(Diagnosis::warning(
            "guards",
            format!(
                "not installed, and needed for a run with `moved`: {}",
                for_keys.join(", ")
            ),
            &install,
        ));
    }
    for (name, bait, what) in [
        (
            APPROVER,
            Some(false_approval()),
            "an approval in someone else's name",
        ),
        (
            PUBLISH_DENY,
            publication(inventory, policies),
            "an edit of a guarded Composition",
        ),
        (
            PROVEN_ONLY,
            jump(inventory, policies),
            "a jump to an unproven revision",
        ),
        (
            FUNCTIONS_DENY,
            upgrade(cluster, policies).await?,
            "new code in a Function that pinned claims call",
        ),
    ] {
        if lacking.contains(&name) {
            checks.push(Diagnosis::warning(
                "guards",
                format!("not installed: {}", lacking.join(", ")),
                &install,
            ));
            continue;
        }
        let Some(bait) = bait else {
            checks.push(Diagnosis::ok(
                "guards",
                format!("{name} is installed; no RolloutPolicy uses it yet, so it was not probed"),
            ));
            continue;
        };
        checks.extend(match cluster.dry_run_apply(&bait, PROBE).await {
            Err(error) if error.to_string().contains(name) => {
                vec![Diagnosis::ok("guards", format!("{name} refused {what}"))]
            }
            Err(error) => Diagnosis::or_unknown("guards", Err(error)),
            Ok(_) => {
                let fix = format!("wait a minute if it was just installed; otherwise {install}");
                vec![Diagnosis::problem(
                    "guards",
                    format!("{name} let {what} through"),
                    fix,
                )]
            }
        });
    }
    Ok(checks)
}

async fn upgrade(
    cluster: &dyn Reader,
    policies: &[RolloutPolicy],
) -> Result<Option<Object>, ApiError> {
    let denying = policies
        .iter()
        .filter(|policy| policy.spec.guard_functions == Guard::Deny);
    for name in denying
        .flat_map(|policy| &policy.status)
        .flat_map(|status| &status.functions)
    {
        let function = function_kind().named(None, name);
        if cluster.get(&function).await?.is_some() {
            let package = json!({"spec": {"package": format!("{PROBE}.invalid/probe:v0")}});
            return Ok(Some(manifest(&function, package)));
        }
    }
    Ok(None)
}

async fn missing(
    cluster: &dyn Reader,
    names: &[&'static str],
) -> Result<Vec<&'static str>, ApiError> {
    let mut missing: Vec<&str> = Vec::new();
    for &name in names {
        let policy = cluster
            .get(&Kind::of::<ValidatingAdmissionPolicy>().named(None, name))
            .await?;
        let binding = cluster
            .get(&Kind::of::<ValidatingAdmissionPolicyBinding>().named(None, name))
            .await?;
        if policy.is_none() || binding.is_none() {
            missing.push(name);
        }
    }
    Ok(missing)
}

fn manifest(object: &ObjectRef, fields: Value) -> Object {
    let mut manifest = json!({"apiVersion": object.api_version, "kind": object.kind});
    json_patch::merge(
        &mut manifest,
        &json!({"metadata": {"name": object.name, "namespace": object.namespace}}),
    );
    json_patch::merge(&mut manifest, &fields);
    Object(manifest)
}

fn false_approval() -> Object {
    let spec = json!({"rollout": {"name": PROBE, "uid": PROBE}, "cohort": PROBE, "planDigest": digest(&Value::Null), "approver": PROBE});
    manifest(
        &Kind::of::<RolloutApproval>().named(None, PROBE),
        json!({"spec": spec}),
    )
}

fn publication(inventory: &Inventory, policies: &[RolloutPolicy]) -> Option<Object> {
    let exists = |name: &str| {
        inventory
            .revisions
            .values()
            .any(|revision| revision.composition == name)
    };
    let policy = policies
        .iter()
        .find(|policy| policy.spec.guard == Guard::Deny && exists(policy.name()))?;
    let annotated = json!({"metadata": {"annotations": {"revroll.dev/probe": "true"}}});
    Some(manifest(
        &composition_kind().named(None, policy.name()),
        annotated,
    ))
}

fn jump(inventory: &Inventory, policies: &[RolloutPolicy]) -> Option<Object> {
    let is_proven = |policy: &&RolloutPolicy| {
        policy
            .status
            .as_ref()
            .is_some_and(|status| status.proven.is_some())
    };
    let pinning = policies
        .iter()
        .filter(|policy| policy.spec.pin)
        .filter(is_proven);
    let composite = pinning
        .flat_map(|policy| inventory.roster.of_composition(policy.name()))
        .find_map(|claim| claim.composite)?;
    let layout = inventory.catalog.defining(&composite.object.kind())?.layout;
    let fields = json!({"compositionUpdatePolicy": UpdatePolicy::Automatic, "compositionRevisionRef": {"name": PROBE}});
    Some(manifest(&composite.object, layout.patch(fields)))
}
