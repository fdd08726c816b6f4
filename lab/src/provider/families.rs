//! Installing the providers that only some tests need, each on first use.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    Behaviour, helm, object,
    runtime::{Client, Managed},
    upjet::{self, Aws, Upjet},
};
use crate::{
    Lab, Process,
    crossplane::{
        NAMESPACE, aggregated_roles,
        real::{self, Program},
    },
    host::{pki::random_token, tools::path_from_env},
    kubernetes::{
        api::Api,
        controller::Controller,
        object::{Ref, items, name, text},
    },
    lab::OrPanic,
};

/// A process is held where the real provider runs.
#[derive(Default)]
pub struct Families {
    aws: OnceLock<Aws>,
    kubernetes: OnceLock<Option<Process>>,
    helm: OnceLock<Option<Process>>,
    chart_repository: OnceLock<String>,
}

/// A provider that deploys to a cluster, for which the lab has a stand-in.
struct Deployer {
    /// Its API groups are `<name>.crossplane.io` and `<name>.m.crossplane.io`.
    name: &'static str,
    /// The file's name in the provider's image, which is also its field manager.
    program: &'static str,
    config_version: &'static str,
    definitions: fn() -> Vec<Value>,
}

impl Deployer {
    /// The variable that names the real one's binary.
    fn variable(&self) -> String {
        format!("REVROLL_LAB_PROVIDER_{}", self.name.to_uppercase())
    }
}

const KUBERNETES: Deployer = Deployer {
    name: "kubernetes",
    program: "crossplane-kubernetes-provider",
    config_version: "v1alpha1",
    definitions: object::definitions,
};

const HELM: Deployer = Deployer {
    name: "helm",
    program: "provider-helm",
    config_version: "v1beta1",
    definitions: helm::definitions,
};

impl Lab {
    /// Installs the provider that behaves as upjet does, and returns its cloud.
    #[track_caller]
    pub fn aws(&self) -> &Aws {
        let start = || {
            let definitions = match path_from_env("REVROLL_LAB_AWS_CRDS") {
                Some(folder) => real::same_definitions(&folder, &upjet::definitions())?,
                None => upjet::definitions(),
            };
            let upjet = Upjet::default();
            let provider = self.stand_in("provider", &definitions, Arc::new(upjet.clone()))?;
            Ok(Aws { upjet, provider })
        };
        self.0.families.aws.get_or_init(|| start().or_panic())
    }

    /// Installs the provider-kubernetes in `REVROLL_LAB_PROVIDER_KUBERNETES`, or else its stand-in.
    #[track_caller]
    pub fn start_provider_kubernetes(&self) {
        let start = || self.start_deployer(&KUBERNETES, Arc::new(object::Objects));
        self.0
            .families
            .kubernetes
            .get_or_init(|| start().or_panic());
    }

    /// Installs the provider-helm in `REVROLL_LAB_PROVIDER_HELM`, or else its stand-in.
    /// Returns the URL of a repository with the chart `web`, in the versions 1.0.0 and 1.1.0.
    #[track_caller]
    pub fn start_provider_helm(&self) -> &str {
        let families = &self.0.families;
        let start = || self.start_deployer(&HELM, Arc::new(helm::Releases::default()));
        families.helm.get_or_init(|| start().or_panic());
        let serve = || self.block_on(helm::chart::serve(&self.0.host));
        families.chart_repository.get_or_init(|| serve().or_panic())
    }

    /// Installs provider-kubernetes and provider-helm where the environment names their binaries.
    #[track_caller]
    pub fn start_real_deployers(&self) {
        if path_from_env(&KUBERNETES.variable()).is_some() {
            self.start_provider_kubernetes();
        }
        if path_from_env(&HELM.variable()).is_some() {
            self.start_provider_helm();
        }
    }

    /// Has a provider look at a resource now, as it would at its next poll. This works on real ones too.
    #[track_caller]
    pub fn poll(&self, resource: &Ref) {
        let annotations = json!({"lab.example.org/poll": random_token()});
        self.patch(resource, json!({"metadata": {"annotations": annotations}}));
    }

    /// Like [`crate::Fleet::provider`], for the managed resources of a namespace that no XR controls.
    pub fn provider_in(&self, namespace: &str, behaviour: Behaviour) {
        self.0.provider.behave(namespace, behaviour);
    }

    fn start_deployer(
        &self,
        deployer: &Deployer,
        client: Arc<dyn Client>,
    ) -> Result<Option<Process>> {
        let Some(program) = Program::named_by(&deployer.variable())? else {
            self.stand_in(deployer.program, &(deployer.definitions)(), client)?;
            return Ok(None);
        };
        self.define_provider(deployer.program, &program.definitions()?)?;
        self.configure(deployer)?;
        let (host, pki) = (&self.0.host, &self.0.pki);
        let process = program.start_deployer(host, pki, self.kubeconfig(), deployer.program)?;
        Ok(Some(process))
    }

    /// Points the default configuration of both scopes at the lab's own cluster.
    fn configure(&self, deployer: &Deployer) -> Result<()> {
        let mut secret = Ref::secret(NAMESPACE, deployer.program).stub();
        secret["stringData"] = json!({"kubeconfig": std::fs::read_to_string(self.kubeconfig())?});
        self.try_apply_object(&secret)?;
        let source = json!({"namespace": NAMESPACE, "name": deployer.program, "key": "kubeconfig"});
        for (scope, kind) in [("", "ProviderConfig"), (".m", "ClusterProviderConfig")] {
            let api_version = format!(
                "{}{scope}.crossplane.io/{}",
                deployer.name, deployer.config_version
            );
            let mut config = Ref::new(&api_version, kind, "default").stub();
            config["spec"] = json!({"credentials": {"source": "Secret", "secretRef": source}});
            crate::wait::retry(kind, || self.try_apply_object(&config))?;
        }
        Ok(())
    }

    fn define_provider(&self, program: &str, definitions: &[Value]) -> Result<()> {
        let groups = definitions.iter().map(|crd| text(&crd["spec"]["group"]));
        let roles = aggregated_roles(
            &format!("provider:{program}"),
            &groups.collect::<Vec<_>>(),
            false,
        );
        definitions
            .iter()
            .chain(&roles)
            .try_for_each(|object| self.try_apply_object(object).map(drop))
    }

    fn stand_in(
        &self,
        program: &'static str,
        definitions: &[Value],
        client: Arc<dyn Client>,
    ) -> Result<Arc<Controller>> {
        self.define_provider(program, definitions)?;
        let controller = Controller::new(
            self.block_on(Api::connect(self.kubeconfig(), program))?,
            Managed::new(client, self.0.provider.clone()),
            self.0.runtime.handle().clone(),
            self.0.host.new_log(program)?.1,
        );
        for crd in definitions {
            let spec = &crd["spec"];
            for version in items(&spec["versions"])
                .iter()
                .filter(|version| version["storage"] == true)
            {
                let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
                let kind = text(&spec["names"]["kind"]);
                crate::wait::retry(name(crd), || self.try_list(&api_version, kind, ""))?;
                controller.watch(&api_version, kind);
            }
        }
        Ok(controller)
    }
}
