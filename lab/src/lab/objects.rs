//! Reading and writing objects as the cluster's administrator.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Lab, OrPanic, start::establish};
use crate::kubernetes::object::{Ref, parse_yaml, secret_data};

impl Lab {
    /// Applies each YAML document server-side, refusing unknown fields, and returns what was stored.
    #[track_caller]
    pub fn apply(&self, yaml: &str) -> Vec<Value> {
        self.try_apply(yaml).or_panic()
    }

    pub fn try_apply(&self, yaml: &str) -> Result<Vec<Value>> {
        parse_yaml(yaml)?
            .iter()
            .map(|object| self.try_apply_object(object))
            .collect()
    }

    #[track_caller]
    pub fn apply_object(&self, object: &Value) -> Value {
        self.try_apply_object(object).or_panic()
    }

    pub fn try_apply_object(&self, object: &Value) -> Result<Value> {
        let (api, of) = (&self.0.api, Ref::of(object));
        if of.kind == "CustomResourceDefinition" {
            establish(&self.0.runtime, api, std::slice::from_ref(object))?;
        }
        self.block_on(api.apply(object, "", "revroll-lab"))
            .with_context(|| format!("cannot apply {of}"))
    }

    /// Unlike an apply, this leaves no field looking as if a GitOps tool declared it.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.block_on(self.0.api.create(object))
            .with_context(|| format!("cannot create {}", Ref::of(object)))
            .or_panic()
    }

    #[track_caller]
    pub fn get(&self, of: &Ref) -> Value {
        self.try_get(of).or_panic()
    }

    pub fn try_get(&self, of: &Ref) -> Result<Value> {
        self.block_on(self.0.api.get(of))
            .with_context(|| format!("cannot get {of}"))
    }

    #[track_caller]
    pub fn find(&self, of: &Ref) -> Option<Value> {
        self.block_on(self.0.api.find(of)).or_panic()
    }

    /// Across all namespaces. An empty selector matches everything.
    #[track_caller]
    pub fn list(&self, api_version: &str, kind: &str, label_selector: &str) -> Vec<Value> {
        self.try_list(api_version, kind, label_selector).or_panic()
    }

    pub fn try_list(
        &self,
        api_version: &str,
        kind: &str,
        label_selector: &str,
    ) -> Result<Vec<Value>> {
        self.block_on(self.0.api.list(api_version, kind, "", label_selector))
    }

    /// A JSON merge patch.
    #[track_caller]
    pub fn patch(&self, of: &Ref, patch: Value) -> Value {
        self.try_patch(of, patch).or_panic()
    }

    pub fn try_patch(&self, of: &Ref, patch: Value) -> Result<Value> {
        self.block_on(self.0.api.merge(of, "", &patch))
            .with_context(|| format!("cannot patch {of}"))
    }

    /// A JSON merge patch, of the form `{"status": ...}`, to the status subresource.
    #[track_caller]
    pub fn patch_status(&self, of: &Ref, patch: Value) -> Value {
        self.block_on(self.0.api.merge(of, "/status", &patch))
            .or_panic()
    }

    /// Does not wait; see [`Lab::wait_gone`].
    #[track_caller]
    pub fn delete(&self, of: &Ref) {
        self.block_on(self.0.api.delete(of, "Background"))
            .or_panic();
    }

    /// Creates the namespace unless it exists.
    #[track_caller]
    pub fn namespace(&self, name: &str) {
        let namespace = Ref::new("v1", "Namespace", name);
        if self.find(&namespace).is_none() {
            self.apply_object(&namespace.stub());
        }
    }

    /// Binds a MutatingAdmissionPolicy with this spec. The API server takes a moment to enforce it.
    #[track_caller]
    pub fn mutate(&self, name: &str, policy: Value) {
        for (kind, spec) in [
            ("MutatingAdmissionPolicy", policy),
            (
                "MutatingAdmissionPolicyBinding",
                json!({"policyName": name}),
            ),
        ] {
            self.apply_object(&json!({"apiVersion": "admissionregistration.k8s.io/v1beta1", "kind": kind, "metadata": {"name": name}, "spec": spec}));
        }
    }

    #[track_caller]
    pub fn secret(&self, namespace: &str, name: &str) -> BTreeMap<String, String> {
        self.try_secret(namespace, name).or_panic()
    }

    pub fn try_secret(&self, namespace: &str, name: &str) -> Result<BTreeMap<String, String>> {
        let data = secret_data(&self.try_get(&Ref::secret(namespace, name))?);
        Ok(data
            .into_iter()
            .map(|(key, value)| (key, String::from_utf8_lossy(&value).into_owned()))
            .collect())
    }

    #[track_caller]
    pub fn promotions(&self, run: &str) -> Vec<Value> {
        self.list(
            "revroll.dev/v1alpha1",
            "ClaimPromotion",
            &format!("revroll.dev/rollout={run}"),
        )
    }

    /// The administrator's credentials, acting as another user.
    #[track_caller]
    pub fn kubeconfig_for(&self, user: &str, groups: &[&str]) -> std::path::PathBuf {
        let cluster = &self.0.cluster;
        cluster
            .kubeconfig_for(&json!({"token": cluster.admin_token, "as": user, "as-groups": groups}))
            .or_panic()
    }

    /// Creates the ServiceAccount unless it exists, and issues a real token for it.
    #[track_caller]
    pub fn kubeconfig_for_service_account(
        &self,
        namespace: &str,
        name: &str,
    ) -> std::path::PathBuf {
        self.namespace(namespace);
        let account = Ref::new("v1", "ServiceAccount", name).within(namespace);
        if self.find(&account).is_none() {
            self.apply_object(&account.stub());
        }
        let request = json!({"spec": {"expirationSeconds": 86_400}});
        let issued = self
            .block_on(self.0.api.post(&account, "/token", &request))
            .or_panic();
        self.0
            .cluster
            .kubeconfig_for(&json!({"token": issued["status"]["token"]}))
            .or_panic()
    }
}
