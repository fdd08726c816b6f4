//! The Pod of a probe or a `job` gate.

use serde_json::{Value, json};

use super::step::{GateStep, render, uid};
use crate::{
    api::{gate::Probes, names, selector::Labels},
    expr::{Escape, ExpressionError},
};

pub const CONTAINER: &str = "gate";
/// Nothing ever sets this condition, so the Pod is never Ready and no Service with its labels sends it traffic.
const NEVER_READY: &str = "revroll.dev/never-ready";

/// Limits stay near requests, since a LimitRange may bound their ratio.
#[derive(Clone, Copy)]
pub struct ContainerSize {
    cpu: [&'static str; 2],
    memory: &'static str,
}

pub const PROBE_SIZE: ContainerSize = ContainerSize {
    cpu: ["50m", "200m"],
    memory: "64Mi",
};
pub const JOB_SIZE: ContainerSize = ContainerSize {
    cpu: ["100m", "1"],
    memory: "256Mi",
};

/// Both requests and limits, since a ResourceQuota may demand either.
pub fn resources(probes: &Probes, usual: ContainerSize, memory: Option<&str>) -> Value {
    let [request, limit] = probes.cpu.as_deref().map_or(usual.cpu, |cpu| [cpu; 2]);
    let memory = memory.or(probes.memory.as_deref()).unwrap_or(usual.memory);
    json!({"requests": {"cpu": request, "memory": memory}, "limits": {"cpu": limit, "memory": memory}})
}

pub fn secret_variable(variable: &str, secret: &str, key: &str) -> Value {
    json!({"name": variable, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}})
}

/// Adds the container's name and restrictions.
pub fn template(
    turn: &GateStep<'_>,
    given: &Value,
    pull_secrets: &[String],
) -> Result<Value, ExpressionError> {
    let probes = turn.context.probes;
    let rendered = |entries: &Labels| -> Result<Value, ExpressionError> {
        entries
            .iter()
            .map(|(key, value)| Ok((key, render(value, turn.context.variables, Escape::None)?)))
            .collect()
    };
    let mut container = json!({
        "name": CONTAINER,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    json_patch::merge(&mut container, given);
    let mut labels = rendered(&probes.pod_labels)?;
    labels[names::SCRATCH_LABEL] = json!(uid(turn.context.promotion));
    let pull_secrets: Value = probes
        .image_pull_secrets
        .iter()
        .chain(pull_secrets)
        .map(|name| json!({"name": name}))
        .collect();
    Ok(json!({
        "metadata": {"labels": labels, "annotations": rendered(&probes.pod_annotations)?},
        "spec": {
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": 5,
            "serviceAccountName": probes.service_account_name.as_deref().unwrap_or("default"),
            "imagePullSecrets": pull_secrets,
            "nodeSelector": probes.node_selector,
            "tolerations": probes.tolerations,
            "priorityClassName": probes.priority_class_name.as_deref().unwrap_or_default(),
            "readinessGates": [{"conditionType": NEVER_READY}],
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [container],
        },
    }))
}
