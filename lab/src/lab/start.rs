//! Bringing a lab up.

use std::{
    panic::resume_unwind,
    sync::{Arc, Mutex, OnceLock},
};

use anyhow::{Result, ensure};
use axum::http::Method;
use futures::future::try_join_all;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{Core, Lab, Options, OrPanic, Parts, commands::revroll_binary};
use crate::{
    Postgres,
    crossplane::{
        self, NAMESPACE,
        real::{self, Program},
    },
    function::{self, Function, protocol},
    host::{pki::Pki, process::Supervisor},
    kubernetes::{
        api::Api,
        cluster::Cluster,
        controller::{Controller, Reconciler},
        kubelet::Kubelet,
        object::{Ref, condition, name, remove},
    },
    provider::{self, Provider},
    standin::{self, StandIn},
    sync::lock,
    wait,
};

impl Lab {
    pub fn try_start(options: Options) -> Result<Self> {
        let real = Program::crossplane()?
            .filter(|program| program.crossplane_version() == options.crossplane);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()?;
        let host = Arc::new(Supervisor::start()?);
        let pki = Pki::generate(&host)?;
        let cluster = Cluster::configure(&host, &pki, &options)?;
        let mut definitions = real.as_ref().map_or_else(
            || Ok(standin::definitions(options.crossplane)),
            Program::definitions,
        )?;
        definitions.extend(provider::definitions());

        let (api, postgres) = std::thread::scope(|scope| {
            let postgres = scope.spawn(|| Postgres::start(&host, &pki, runtime.handle()));
            let api = start_kubernetes(&runtime, &cluster, &definitions);
            (
                api,
                postgres.join().unwrap_or_else(|panic| resume_unwind(panic)),
            )
        });
        let api = api?;
        let provider = Provider::new(postgres?);

        let control =
            |agent: &'static str, reconciler: Arc<dyn Reconciler>| -> Result<Arc<Controller>> {
                let kubeconfig = if agent == "crossplane" {
                    &cluster.crossplane_kubeconfig
                } else {
                    &cluster.kubeconfig
                };
                let api = runtime.block_on(Api::connect(kubeconfig, agent))?;
                Ok(Controller::new(
                    api,
                    reconciler,
                    runtime.handle().clone(),
                    host.new_log(agent)?.1,
                ))
            };
        let provider_loop = control("provider-lab", provider.clone())?;
        for (kind, namespaced) in provider::KINDS
            .into_iter()
            .flat_map(|kind| [(kind, false), (kind, true)])
        {
            provider_loop.watch(&provider::api_version(namespaced), kind);
        }
        control(
            "kubelet",
            Arc::new(Kubelet {
                host: host.clone(),
                revroll: revroll_binary(),
            }),
        )?
        .watch("v1", "Pod");
        let core = match real {
            Some(real) => Core::Real(real.start_core(
                &host,
                &pki,
                &cluster.crossplane_kubeconfig,
                options.syncer,
            )?),
            None => {
                let stand_in = control(
                    "crossplane",
                    StandIn::new(options.crossplane, options.syncer, &pki),
                )?;
                StandIn::watch(&stand_in);
                Core::StandIn(stand_in)
            }
        };
        let lab = Self(Arc::new(Parts {
            shared_controller: OnceLock::new(),
            crds_installed: OnceLock::new(),
            function: Function::new(options.poll),
            guests: Mutex::default(),
            runtime,
            options,
            api,
            provider,
            provider_loop,
            families: provider::Families::default(),
            core,
            cluster,
            pki,
            host,
        }));
        lab.furnish()?;
        Ok(lab)
    }

    /// A loop of the caller's own, acting as the administrator.
    pub(crate) fn control(
        &self,
        name: &str,
        reconciler: Arc<dyn Reconciler>,
    ) -> Result<Arc<Controller>> {
        Ok(Controller::new(
            self.0.api.clone(),
            reconciler,
            self.0.runtime.handle().clone(),
            self.0.host.new_log(name)?.1,
        ))
    }

    /// Adds what an installation of Crossplane would have.
    fn furnish(&self) -> Result<()> {
        let Parts { pki, function, .. } = &*self.0;
        let mut client = Ref::secret(NAMESPACE, "crossplane-tls-client").stub();
        client["stringData"] =
            json!({"ca.crt": pki.ca, "tls.crt": pki.client.certificate, "tls.key": pki.client.key});
        let roles = crossplane::aggregated_roles(
            "provider:provider-lab",
            &[provider::group(false), provider::group(true)],
            false,
        );
        for object in roles.iter().chain([&client]) {
            self.try_apply_object(object)?;
        }
        for (name, path) in [
            (function::NAME, protocol::V1),
            (function::V1BETA1_NAME, protocol::V1BETA1),
        ] {
            self.register_function(name, self.block_on(function.serve(pki, path, ""))?)?;
        }
        Ok(())
    }

    /// Serves another version of the lab's function, whose templates see this `code`. Returns its port.
    #[track_caller]
    pub fn serve_function(&self, code: &str) -> u16 {
        self.block_on(self.0.function.serve(&self.0.pki, protocol::V1, code))
            .or_panic()
    }

    /// Does for a Function what the package manager would: its one active revision gets its package, and runs `code`.
    #[track_caller]
    pub fn install_function(&self, manifest: &Value, code: &str) {
        let mut paused = manifest.clone();
        paused["metadata"]["annotations"]["crossplane.io/paused"] = json!("true");
        self.apply_object(&paused);
        let name = Ref::of(manifest).name;
        let port = self.serve_function(code);
        let mut revision = crossplane::function_revision(&name, port, self.0.options.crossplane);
        // A run that saw another image first would rightly halt when it changed.
        revision["spec"]["image"] = manifest["spec"]["package"].clone();
        self.store_function_revision(revision).or_panic();
    }

    pub(crate) fn register_function(&self, name: &str, port: u16) -> Result<()> {
        let revision = crossplane::function_revision(name, port, self.0.options.crossplane);
        self.store_function_revision(revision)
    }

    fn store_function_revision(&self, mut revision: Value) -> Result<()> {
        let status = json!({"status": remove(&mut revision, "status")});
        self.try_apply_object(&revision)?;
        self.block_on(self.0.api.merge(&Ref::of(&revision), "/status", &status))
            .map(drop)
    }

    /// Starts the functions in `REVROLL_LAB_FUNCTIONS` that are not running yet, and returns the names of all of them.
    #[track_caller]
    pub fn start_real_functions(&self) -> Vec<String> {
        let (mut guests, binaries) = (lock(&self.0.guests), real::function_binaries());
        for (name, binary) in &binaries {
            if self
                .find(&Ref::new(
                    crossplane::PACKAGE_API,
                    "FunctionRevision",
                    &format!("{name}-1"),
                ))
                .is_none()
            {
                let (process, port) =
                    real::start_function(&self.0.host, &self.0.pki, name, binary).or_panic();
                guests.push(process);
                self.register_function(name, port).or_panic();
            }
        }
        binaries.into_iter().map(|(name, _)| name).collect()
    }

    /// Starts the provider-sql in `REVROLL_LAB_PROVIDER_SQL`, with a `default` ProviderConfig for the lab's PostgreSQL.
    /// False if the variable is not set. Roles whose name begins with `open-` can log in.
    #[track_caller]
    pub fn start_provider_sql(&self) -> bool {
        let Some(program) = Program::provider_sql().or_panic() else {
            return false;
        };
        let (mut guests, secret) = (lock(&self.0.guests), Ref::secret(NAMESPACE, "provider-sql"));
        if self.find(&secret).is_none() {
            program
                .definitions()
                .and_then(|all| establish(&self.0.runtime, &self.0.api, &all))
                .or_panic();
            let Postgres { port, password, .. } = self.postgres();
            let mut login = secret.stub();
            login["stringData"] = json!({"endpoint": "127.0.0.1", "port": port.to_string(), "username": "postgres", "password": password});
            self.apply_object(&login);
            let mut config = Ref::new(
                "postgresql.sql.crossplane.io/v1alpha1",
                "ProviderConfig",
                "default",
            )
            .stub();
            let source = json!({"namespace": secret.namespace, "name": secret.name});
            config["spec"] = json!({"sslMode": "disable", "credentials": {"source": "PostgreSQLConnectionSecret", "connectionSecretRef": source}});
            self.apply_object(&config);
            guests.push(
                program
                    .start_provider_sql(&self.0.host, self.kubeconfig())
                    .or_panic(),
            );
        }
        true
    }
}

fn start_kubernetes(runtime: &Runtime, cluster: &Cluster, definitions: &[Value]) -> Result<Api> {
    cluster.etcd.restart()?;
    cluster.api_server.restart()?;
    let api = runtime.block_on(Api::connect(&cluster.kubeconfig, "revroll-lab"))?;
    await_api(runtime, &api)?;
    establish(runtime, &api, definitions)?;
    runtime.block_on(api.create(&Ref::new("v1", "Namespace", NAMESPACE).stub()))?;
    runtime.block_on(crate::kubernetes::workloads::register_node(&api))?;
    // Last, so that its garbage collector knows these kinds from the start.
    cluster.controller_manager.restart()?;
    Ok(api)
}

pub fn await_api(runtime: &Runtime, api: &Api) -> Result<()> {
    wait::retry("the API server", || {
        runtime
            .block_on(api.send(Method::GET, "/readyz", "text/plain", None))
            .map(drop)
    })
}

/// Applies CRDs and waits until they are served.
pub fn establish(runtime: &Runtime, api: &Api, definitions: &[Value]) -> Result<()> {
    runtime.block_on(try_join_all(
        definitions
            .iter()
            .map(|crd| api.apply(crd, "", "revroll-lab")),
    ))?;
    definitions.iter().try_for_each(|crd| {
        wait::retry(&format!("CRD {}", name(crd)), || {
            let stored = runtime.block_on(api.get(&Ref::of(crd)))?;
            ensure!(
                condition(&stored, "Established")["status"] == "True",
                "{}",
                stored["status"]["conditions"]
            );
            Ok(())
        })
    })
}
