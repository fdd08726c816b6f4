//! A second Composition for the demo: a Deployment for each claim, and a revision whose Pods never start.

use serde_json::{Value, json};

use crate::{Claim, Fleet, FleetOptions, Lab, Layout, Ref, Version};

const IMAGE: &str = "registry.example.org/pooler:1.4";
const MISSING_IMAGE: &str = "registry.example.org/pooler:no-such-tag";

pub struct Poolers {
    lab: Lab,
    fleet: Fleet,
    pub claims: Vec<Ref>,
}

impl Poolers {
    /// Ends with three claims on revision 1, each with a Pod that is ready.
    pub fn stage(lab: &Lab) -> Self {
        let layout = match lab.options().crossplane {
            Version::V2 => Layout::Namespaced,
            Version::V1_20 => Layout::Claim,
        };
        let options = FleetOptions {
            layout,
            template: Some(template(lab, IMAGE, 600)),
            ..FleetOptions::default()
        };
        let fleet = lab.fleet_with("pooler", options);
        let claims = fleet.populate(["carts", "orders", "stock"].map(Claim::new));
        let poolers = Self {
            lab: lab.clone(),
            fleet,
            claims,
        };
        lab.wait_until("the poolers to run", || {
            poolers.untouched() == poolers.claims.len()
        });
        poolers
    }

    /// Publishes the broken revision, and returns its run.
    pub fn broken_run(&self) -> Value {
        let target = self
            .fleet
            .publish_template(&template(&self.lab, MISSING_IMAGE, 3));
        let mut run = Ref::revroll("RevisionRollout", &format!("pooler-r{}", target.number)).stub();
        run["spec"] = json!({
            "composition": self.fleet.composition,
            "target": {"revision": target.number},
            "cohorts": [{"name": "canary", "size": 1}, {"name": "rest"}],
            "errorGrace": "3s",
        });
        run
    }

    /// How many claims have the working image, and a Pod that is ready.
    pub fn untouched(&self) -> usize {
        let is_untouched = |claim: &&Ref| {
            let of = Ref::new("apps/v1", "Deployment", &claim.name).within(&claim.namespace);
            let live = self.lab.find(&of).unwrap_or_default();
            live["spec"]["template"]["spec"]["containers"][0]["image"] == IMAGE
                && live["status"]["availableReplicas"] == 1
        };
        self.claims.iter().filter(is_untouched).count()
    }
}

fn template(lab: &Lab, image: &str, deadline_seconds: u32) -> String {
    let name = "{{ (xr.spec.claimRef or xr.metadata).name }}";
    let mut pooler = json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": name, "namespace": "pooler"},
        "spec": {
            "progressDeadlineSeconds": deadline_seconds,
            "selector": {"matchLabels": {"app": name}},
            "template": {
                "metadata": {"labels": {"app": name}},
                "spec": {"containers": [{"name": "pooler", "image": image}]},
            },
        },
    });
    // Before 2.0, an XR can reach into a namespace only through provider-kubernetes.
    if lab.options().crossplane == Version::V1_20 {
        lab.start_provider_kubernetes();
        pooler = json!({
            "apiVersion": "kubernetes.crossplane.io/v1alpha2", "kind": "Object",
            "spec": {"forProvider": {"manifest": pooler}},
        });
    }
    json!({"resources": {"pooler": pooler}}).to_string()
}
