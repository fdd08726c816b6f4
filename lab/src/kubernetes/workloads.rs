//! Plays the kubelet for the Pods that run nothing: those of workloads, and those whose image cannot be pulled.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    api::Api,
    object::{Ref, controller_of, items, now, text},
};

/// No image has this tag.
const MISSING_TAG: &str = ":no-such-tag";

/// The one Node, for DaemonSets. No Pod is bound to it, so the API server deletes each at once.
pub async fn register_node(api: &Api) -> Result<()> {
    let node = Ref::new("v1", "Node", "lab");
    api.create(&node.stub()).await?;
    // Admission taints a new Node as not ready.
    api.merge(&node, "", &json!({"spec": {"taints": null}}))
        .await?;
    Ok(())
}

pub fn is_played(pod: &Value) -> bool {
    let owner = controller_of(pod).map(|owner| text(&owner["kind"]));
    match owner {
        Some("ReplicaSet" | "StatefulSet" | "DaemonSet") => true,
        Some("Job") => !can_pull(pod),
        _ => false,
    }
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["spec"]["containers"]).iter()
}

fn can_pull(pod: &Value) -> bool {
    !containers(pod).any(|container| text(&container["image"]).ends_with(MISSING_TAG))
}

/// Reports the Pod as ready after its readiness probes' initial delay, or as stuck without its image.
pub async fn start(api: &Api, pod: &Value) -> Result<()> {
    let ready = can_pull(pod);
    if ready {
        let delay = |container: &Value| container["readinessProbe"]["initialDelaySeconds"].as_u64();
        let seconds = containers(pod).filter_map(delay).max().unwrap_or_default();
        tokio::time::sleep(Duration::from_secs(seconds)).await;
    } else if pod["status"]["containerStatuses"].is_array() {
        return Ok(());
    }
    let state = if ready {
        json!({"running": {"startedAt": now()}})
    } else {
        json!({"waiting": {"reason": "ImagePullBackOff", "message": "Back-off pulling image"}})
    };
    let status_of = |container: &Value| {
        json!({
            "name": container["name"], "image": container["image"], "imageID": "",
            "ready": ready, "started": ready, "restartCount": 0, "state": state,
        })
    };
    // A StatefulSet's next Pod has the same name, and the UID keeps this report from it.
    let patch = json!({"metadata": {"uid": pod["metadata"]["uid"]}, "status": {
        "phase": if ready { "Running" } else { "Pending" },
        "startTime": pod["metadata"]["creationTimestamp"],
        "conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }, "lastTransitionTime": now()}],
        "containerStatuses": containers(pod).map(status_of).collect::<Value>(),
    }});
    api.merge(&Ref::of(pod), "/status", &patch).await.map(drop)
}
