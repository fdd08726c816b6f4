//! A member cluster, whose controller is a model that takes one step at a time.

use std::sync::{Arc, mpsc};

use async_trait::async_trait;
use k8s_openapi::ByteString;
use kube::config::Kubeconfig;
use revroll::{
    decide::object::Object,
    observe::{
        cluster::ApiError,
        fleet::{Dialer, Link},
        revision::Revision,
    },
};
use serde_json::{Value, json};

use crate::{
    api::{Api, Request},
    client::{Call, Client},
};

pub const RUN: &str = "RevisionRollout";
pub const PACKAGE: &str = "render:v1";
const CLAIMS: u64 = 2;
const EXTENSIONS: &str = "apiextensions.crossplane.io/v1";

#[derive(Default)]
pub struct Member {
    pub api: Api,
    pub is_cut_off: bool,
    /// A claim that moves to the target here fails.
    pub is_fragile: bool,
    /// It publishes something else under the label.
    pub has_other_revision: bool,
}

/// Reaches the member whose index is the kubeconfig's server.
pub struct Switchboard(pub Vec<mpsc::Sender<Call>>);

#[async_trait]
impl Dialer for Switchboard {
    async fn dial(&self, kubeconfig: Kubeconfig) -> Result<Link, ApiError> {
        let index: usize = json!(kubeconfig)["clusters"][0]["cluster"]["server"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        let client = Arc::new(Client(self.0[index].clone()));
        Ok(Link {
            reader: client.clone(),
            writer: client,
        })
    }
}

pub fn secret(index: usize, wave: &str) -> Object {
    let kubeconfig = json!({
        "contexts": [{"name": "only", "context": {"cluster": "only"}}],
        "clusters": [{"name": "only", "cluster": {"server": index.to_string()}}],
    });
    Object(json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": index.to_string(), "namespace": "revroll", "labels": {"wave": wave}},
        "data": {"kubeconfig": ByteString(kubeconfig.to_string().into_bytes())},
    }))
}

pub fn phase(object: &Object) -> &str {
    object.text("/status/phase").unwrap_or("Pending")
}

pub fn is_live(object: &Object) -> bool {
    matches!(phase(object), "Pending" | "Progressing")
}

impl Member {
    /// Does nothing the second time.
    pub fn publish(&mut self, number: usize) {
        let labels = json!({"crossplane.io/composition-name": "postgres", "release": "backups"});
        let step =
            json!({"functionRef": {"name": "render"}, "input": {"other": self.has_other_revision}});
        let objects = [
            json!({"apiVersion": EXTENSIONS, "kind": "Composition", "metadata": {"name": "postgres"}}),
            json!({
                "apiVersion": EXTENSIONS,
                "kind": "CompositionRevision",
                "metadata": {"name": "postgres-new", "labels": labels},
                "spec": {"revision": number, "mode": "Pipeline", "pipeline": [step]},
            }),
            json!({
                "apiVersion": "pkg.crossplane.io/v1",
                "kind": "FunctionRevision",
                "metadata": {"name": "render", "labels": {"pkg.crossplane.io/package": "render"}},
                "spec": {"desiredState": "Active", "image": PACKAGE},
            }),
        ];
        objects
            .into_iter()
            .for_each(|object| drop(self.api.create(Object(object))));
    }

    /// The next change that its controller would make to the status of one of its runs.
    pub fn next_step(&self) -> Option<(Arc<Object>, Value)> {
        self.api.all(RUN).find_map(|run| self.step_for(run))
    }

    pub fn step(&mut self) {
        let Some((run, changes)) = self.next_step() else {
            return;
        };
        let mut changed = Object::clone(&run);
        json_patch::merge(&mut changed.0, &json!({"status": changes}));
        self.api.serve(Request::ReplaceStatus(changed)).unwrap();
    }

    fn step_for(&self, run: &Arc<Object>) -> Option<(Arc<Object>, Value)> {
        let (spec, verified) = (
            &run.0["spec"],
            run.0["status"]["counts"]["verified"].as_u64().unwrap_or(0),
        );
        let is_rollback = spec["target"]["before"].is_string();
        let changes = match phase(run) {
            "Completed" | "Aborted" => return None,
            _ if spec["abort"] == true => json!({"phase": "Aborted"}),
            "Pending" => match self
                .api
                .all(RUN)
                .find(|other| matches!(phase(other), "Progressing" | "Halted"))
            {
                Some(holder)
                    if phase(holder) == "Halted" && spec["supersedes"] == holder.name() =>
                {
                    return Some((
                        holder.clone(),
                        json!({"phase": "Aborted", "supersededBy": run.name()}),
                    ));
                }
                Some(_) => return None,
                None if is_rollback => json!({"phase": "Progressing", "counts": {"total": CLAIMS}}),
                None => {
                    json!({"phase": "Progressing", "counts": {"total": CLAIMS}, "target": self.resolve(spec)?})
                }
            },
            "Progressing" if spec["suspend"] == true => return None,
            "Progressing" if self.is_fragile && !is_rollback => {
                json!({"phase": "Halted", "halt": {"reason": "Refused"}, "counts": {"failed": 1}})
            }
            "Progressing" if verified < CLAIMS => json!({"counts": {"verified": verified + 1}}),
            "Progressing" => json!({"phase": "Completed"}),
            _ => return None,
        };
        Some((run.clone(), changes))
    }

    fn resolve(&self, spec: &Value) -> Option<Value> {
        let found = Revision::new(Object::clone(
            &*self.api.get("CompositionRevision", "postgres-new")?,
        ))
        .reference;
        let package = self.api.get("FunctionRevision", "render")?.0["spec"]["image"].clone();
        let mut target = json!(found);
        json_patch::merge(
            &mut target,
            &json!({"uid": "revision", "functions": {"render": package}}),
        );
        (spec["target"]["digest"] == found.digest).then_some(target)
    }
}
