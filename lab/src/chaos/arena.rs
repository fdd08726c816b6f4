//! A lab whose controller has its own identity and talks through the proxy.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::{Value, json};

use super::{LOCK_LABEL, REVROLL_API, promises::Recorder, proxy::Proxy};
use crate::{
    Controller, Lab, Options, Ref,
    kubernetes::{controller::Controller as Loop, object::text},
    lab::CONTROLLER_NAMESPACE,
    sync::lock,
};

pub struct Arena {
    /// The first is the one that started first.
    controllers: Mutex<Vec<Controller>>,
    kubeconfig: String,
    pub proxy: Arc<Proxy>,
    pub recorder: Arc<Recorder>,
    pub watches: Arc<Loop>,
    pub lab: Lab,
}

impl Arena {
    pub fn start(options: &Options) -> Result<Self> {
        let lab = Lab::try_start(options.clone())?;
        lab.install_crds();
        let direct =
            std::fs::read(lab.kubeconfig_for_service_account(CONTROLLER_NAMESPACE, "revroll"))?;
        let mut config: Value = serde_json::from_slice(&direct)?;
        let cluster = &mut config["clusters"][0]["cluster"];
        let (proxy, url) = lab.block_on(Proxy::start(text(&cluster["server"]), lab.ca()))?;
        *cluster = json!({"server": url});
        let recorder = Arc::new(Recorder::default());
        let watches = lab.control("recorder", recorder.clone())?;
        ["RevisionRollout", "ClaimPromotion"]
            .iter()
            .for_each(|kind| watches.watch(REVROLL_API, kind));
        let kubeconfig = lab.write("kubeconfig-proxied", config.to_string());
        let arena = Self {
            controllers: Mutex::default(),
            kubeconfig,
            proxy,
            recorder,
            watches,
            lab,
        };
        arena.grant_rights(true);
        Ok(arena)
    }

    pub fn grant_rights(&self, granted: bool) {
        let binding = Ref::new(
            "rbac.authorization.k8s.io/v1",
            "ClusterRoleBinding",
            "revroll",
        );
        if !granted {
            return self.lab.delete(&binding);
        }
        let mut binding = binding.stub();
        binding["roleRef"] = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"});
        binding["subjects"] = json!([{"kind": "ServiceAccount", "namespace": CONTROLLER_NAMESPACE, "name": "revroll"}]);
        self.lab.apply_object(&binding);
    }

    pub fn add_controller(&self) {
        lock(&self.controllers).push(self.launch());
    }

    fn launch(&self) -> Controller {
        self.lab
            .start_controller(&[], &[("KUBECONFIG", &self.kubeconfig)])
    }

    pub fn freeze_first_controller(&self, frozen: bool) {
        lock(&self.controllers)
            .iter()
            .take(1)
            .for_each(|controller| controller.set_paused(frozen));
    }

    /// Kills all controllers. Deleting their Lease spares the next one the wait for it to expire.
    pub fn kill_controllers(&self) {
        lock(&self.controllers).clear();
        self.leader_leases()
            .iter()
            .for_each(|lease| self.lab.delete(&Ref::of(lease)));
        self.proxy.reset();
    }

    /// Replaces a controller that the proxy has doomed, and restarts one that exited, as a kubelet would.
    pub fn supervise(&self) {
        if self.proxy.is_tripped() {
            self.kill_controllers();
            self.add_controller();
        }
        for controller in lock(&self.controllers)
            .iter_mut()
            .filter(|controller| controller.exit_code().is_some())
        {
            assert!(
                !controller.log().contains("panicked"),
                "the controller panicked:\n{}",
                controller.log_tail()
            );
            // It may refuse to start while the API server is away, and is then tried again.
            if let Ok(fresh) = self
                .lab
                .try_start_controller(&[], &[("KUBECONFIG", &self.kubeconfig)])
            {
                *controller = fresh;
            }
        }
    }

    pub fn leader(&self) -> Option<String> {
        self.leader_leases()
            .iter()
            .find_map(|lease| lease["spec"]["holderIdentity"].as_str().map(String::from))
    }

    fn leader_leases(&self) -> Vec<Value> {
        let mut leases =
            self.lab
                .list("coordination.k8s.io/v1", "Lease", &format!("!{LOCK_LABEL}"));
        leases.retain(|lease| lease["metadata"]["namespace"] == CONTROLLER_NAMESPACE);
        leases
    }
}
