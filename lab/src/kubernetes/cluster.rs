//! etcd, kube-apiserver and kube-controller-manager, on loopback.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use serde_json::{Value, json};

use super::object::{base64, text};
use crate::{
    Options,
    host::{
        pki::{Pki, random_token},
        ports::free_port,
        process::{Process, Supervisor},
    },
    sync::lock,
    tools, wait,
};

/// APIs that nothing in the lab uses. Each would cost a cache, a watch and work for the garbage collector.
const UNUSED_APIS: &str = "autoscaling/v1=false,certificates.k8s.io/v1=false,\
    resource.k8s.io/v1=false,flowcontrol.apiserver.k8s.io/v1=false";
const EXTRA_APIS: &str = "admissionregistration.k8s.io/v1beta1=true";

const CONTROLLERS: &str = "garbagecollector,namespace,clusterrole-aggregation,job,ttl-after-finished,\
    deployment,replicaset,statefulset,daemonset";

/// An administrator that the benchmark tells from the lab's own.
pub const AUDITED_USER: &str = "revroll";

pub struct Cluster {
    pub bin: PathBuf,
    pub kubeconfig: PathBuf,
    pub crossplane_kubeconfig: PathBuf,
    pub audited_kubeconfig: PathBuf,
    pub admin_token: String,
    pub etcd_url: String,
    pub etcd: Server,
    pub api_server: Server,
    pub controller_manager: Server,
    host: Arc<Supervisor>,
    endpoint: Value,
}

/// A control plane program that can be stopped, and started again with the same arguments.
pub struct Server {
    name: &'static str,
    command: Mutex<Command>,
    port: Option<u16>,
    process: Mutex<Option<Process>>,
    host: Arc<Supervisor>,
}

impl Server {
    fn new(
        host: &Arc<Supervisor>,
        bin: &Path,
        name: &'static str,
        port: Option<u16>,
        args: Vec<String>,
    ) -> Self {
        let mut command = Command::new(bin.join(name));
        // Memory is cheaper than processor time, up to a point: 10,000 claims would let the API server grow to 12 GiB.
        command
            .args(args)
            .env("GOGC", "400")
            .env("GOMEMLIMIT", "6GiB");
        // etcd 3.4 wants to be told that Arm is fine.
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        Self {
            name,
            command: Mutex::new(command),
            port,
            process: Mutex::default(),
            host: host.clone(),
        }
    }

    pub fn stop(&self) {
        lock(&self.process).take();
    }

    pub fn restart(&self) -> Result<()> {
        self.stop();
        let process = self.host.spawn(self.name, &mut lock(&self.command))?;
        if let Some(port) = self.port {
            wait::listening(self.name, &process, port)?;
        }
        *lock(&self.process) = Some(process);
        Ok(())
    }
}

impl Cluster {
    /// Writes the configuration. The servers are the caller's to start.
    pub fn configure(host: &Arc<Supervisor>, pki: &Pki, options: &Options) -> Result<Self> {
        let bin = tools::install("kubernetes")?;
        let (etcd_port, peer_port, port) = (free_port(), free_port(), free_port());
        let (etcd_url, peer_url) = (
            format!("http://127.0.0.1:{etcd_port}"),
            format!("http://127.0.0.1:{peer_port}"),
        );
        let mut etcd = vec![
            format!("--data-dir={}", host.path("etcd").display()),
            format!("--listen-client-urls={etcd_url}"),
            format!("--advertise-client-urls={etcd_url}"),
            format!("--listen-peer-urls={peer_url}"),
            format!("--initial-advertise-peer-urls={peer_url}"),
            format!("--initial-cluster=default={peer_url}"),
            "--unsafe-no-fsync".into(),
            "--logger=zap".into(),
            "--log-level=error".into(),
        ];
        etcd.extend(options.etcd_args.iter().cloned());

        let (admin_token, crossplane_token, audited_token) =
            (random_token(), random_token(), random_token());
        let tokens = format!(
            "{admin_token},admin,1,system:masters\n\
             {crossplane_token},system:serviceaccount:crossplane-system:crossplane,2,system:masters\n\
             {audited_token},{AUDITED_USER},3,system:masters\n"
        );
        let signer = rcgen::KeyPair::generate()?;
        let file = |flag: &str, name: &str, content: String| -> Result<String> {
            Ok(format!("--{flag}={}", host.write(name, content)?.display()))
        };
        let mut api_server = vec![
            format!("--etcd-servers={etcd_url}"),
            format!("--secure-port={port}"),
            format!(
                "--tls-cert-file={}",
                pki.server.dir.join("tls.crt").display()
            ),
            format!(
                "--tls-private-key-file={}",
                pki.server.dir.join("tls.key").display()
            ),
            format!("--runtime-config={UNUSED_APIS},{EXTRA_APIS}"),
            file("token-auth-file", "tokens.csv", tokens)?,
            file(
                "service-account-key-file",
                "tls/accounts.pub",
                signer.public_key_pem(),
            )?,
            file(
                "service-account-signing-key-file",
                "tls/accounts.key",
                signer.serialize_pem(),
            )?,
        ];
        let fixed = [
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--authorization-mode=RBAC",
            // No controller creates default ServiceAccounts, and this plugin refuses Pods without one.
            "--disable-admission-plugins=ServiceAccount",
            "--enable-priority-and-fairness=false",
            "--feature-gates=MutatingAdmissionPolicy=true",
            "--profiling=false",
        ];
        api_server.extend(
            fixed
                .map(String::from)
                .into_iter()
                .chain(options.api_server_args.iter().cloned()),
        );

        let endpoint = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority-data": base64(pki.ca.clone())});
        let kubeconfig = write_kubeconfig(
            host,
            &endpoint,
            "kubeconfig",
            &json!({"token": admin_token}),
        )?;
        let crossplane_kubeconfig = write_kubeconfig(
            host,
            &endpoint,
            "kubeconfig-crossplane",
            &json!({"token": crossplane_token}),
        )?;
        let audited_kubeconfig = write_kubeconfig(
            host,
            &endpoint,
            "kubeconfig-audited",
            &json!({"token": audited_token}),
        )?;
        let controller_manager = vec![
            format!("--kubeconfig={}", kubeconfig.display()),
            format!("--controllers={CONTROLLERS}"),
            "--leader-elect=false".into(),
            "--secure-port=0".into(),
            "--kube-api-qps=200".into(),
            "--kube-api-burst=400".into(),
        ];
        Ok(Self {
            etcd: Server::new(host, &bin, "etcd", Some(etcd_port), etcd),
            api_server: Server::new(host, &bin, "kube-apiserver", Some(port), api_server),
            controller_manager: Server::new(
                host,
                &bin,
                "kube-controller-manager",
                None,
                controller_manager,
            ),
            host: host.clone(),
            bin,
            kubeconfig,
            crossplane_kubeconfig,
            audited_kubeconfig,
            admin_token,
            etcd_url,
            endpoint,
        })
    }

    pub fn url(&self) -> &str {
        text(&self.endpoint["server"])
    }

    pub fn kubeconfig_for(&self, user: &Value) -> Result<PathBuf> {
        write_kubeconfig(
            &self.host,
            &self.endpoint,
            &format!("kubeconfig-{:.8}", random_token()),
            user,
        )
    }
}

fn write_kubeconfig(
    host: &Supervisor,
    endpoint: &Value,
    file: &str,
    user: &Value,
) -> Result<PathBuf> {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": endpoint}],
        "users": [{"name": "lab", "user": user}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
    });
    host.write(file, serde_json::to_string_pretty(&config)?)
}
