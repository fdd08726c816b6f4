//! Real Crossplane, functions and providers, where the environment names their binaries.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Syncer, Version};
use crate::{
    free_port,
    host::{
        pki::Pki,
        process::{Process, Supervisor},
        tools::path_from_env,
    },
    kubernetes::object::{name, parse_yaml, remove, text},
    wait,
};

/// A binary and the folder with its CRDs.
pub struct Program {
    binary: PathBuf,
    crds: PathBuf,
}

impl Program {
    pub fn crossplane() -> Result<Option<Self>> {
        Self::named_by("REVROLL_LAB_CROSSPLANE")
    }

    pub fn provider_sql() -> Result<Option<Self>> {
        Self::named_by("REVROLL_LAB_PROVIDER_SQL")
    }

    pub fn named_by(variable: &str) -> Result<Option<Self>> {
        let Some(binary) = path_from_env(variable) else {
            return Ok(None);
        };
        ensure!(
            binary.is_file(),
            "{variable} names {}, which is not a file",
            binary.display()
        );
        let crds = path_from_env(&format!("{variable}_CRDS")).filter(|folder| folder.is_dir());
        let crds = crds.with_context(|| {
            format!("with {variable}, set {variable}_CRDS to the folder that holds its CRDs")
        })?;
        Ok(Some(Self { binary, crds }))
    }

    pub fn crossplane_version(&self) -> Version {
        let since_v2 = self
            .crds
            .join("apiextensions.crossplane.io_managedresourcedefinitions.yaml");
        if since_v2.exists() {
            Version::V2
        } else {
            Version::V1_20
        }
    }

    pub fn definitions(&self) -> Result<Vec<Value>> {
        let mut definitions = Vec::new();
        for entry in self.crds.read_dir()? {
            let path = entry?.path();
            if path
                .extension()
                .is_some_and(|extension| extension == "yaml")
            {
                definitions.extend(read_definitions(&path)?);
            }
        }
        Ok(definitions)
    }

    pub fn start_core(
        &self,
        host: &Supervisor,
        pki: &Pki,
        kubeconfig: &Path,
        syncer: Syncer,
    ) -> Result<Process> {
        let (health, cache) = (free_port(), host.path("packages"));
        std::fs::create_dir_all(&cache)?;
        let mut command = Command::new(&self.binary);
        // Its field manager is named after the program.
        std::os::unix::process::CommandExt::arg0(&mut command, "crossplane");
        command.args(["core", "start", "--max-reconcile-rate=200"]);
        command.args((syncer == Syncer::ClientSide).then_some("--enable-ssa-claims=false"));
        command
            .env("KUBECONFIG", kubeconfig)
            .env("TLS_CLIENT_CERTS_DIR", &pki.client.dir);
        command
            .env("XPKG_CACHE_DIR", &cache)
            .env("CACHE_DIR", &cache);
        command
            .env("ENABLE_WEBHOOKS", "false")
            .env("WEBHOOK_ENABLED", "false")
            .env("PACKAGE_RUNTIME", "External");
        command
            .env("METRICS_PORT", free_port().to_string())
            .env("HEALTH_PROBE_PORT", health.to_string());
        let process = host.spawn("crossplane", &mut command)?;
        wait::listening("Crossplane", &process, health)?;
        Ok(process)
    }

    pub fn start_provider_sql(&self, host: &Supervisor, kubeconfig: &Path) -> Result<Process> {
        let (metrics, mut command) = (free_port(), Command::new(&self.binary));
        command
            .env("KUBECONFIG", kubeconfig)
            .arg("--poll=10s")
            .arg(format!("--metrics-bind-address=127.0.0.1:{metrics}"));
        let process = host.spawn("provider-sql", &mut command)?;
        wait::listening("provider-sql", &process, metrics)?;
        Ok(process)
    }

    /// Starts provider-kubernetes or provider-helm, with its default poll. The former also takes the ports 8080 and 9443.
    pub fn start_deployer(
        &self,
        host: &Supervisor,
        pki: &Pki,
        kubeconfig: &Path,
        name: &str,
    ) -> Result<Process> {
        let (health, mut command) = (free_port(), Command::new(&self.binary));
        std::os::unix::process::CommandExt::arg0(&mut command, name);
        command
            .env("KUBECONFIG", kubeconfig)
            .env("HOME", host.path(name))
            .env("TLS_SERVER_CERTS_DIR", &pki.server.dir)
            .env("WEBHOOK_PORT", free_port().to_string())
            .env("METRICS_BIND_ADDRESS", "0")
            .env("HEALTH_PROBE_BIND_ADDRESS", format!("127.0.0.1:{health}"));
        let process = host.spawn(name, &mut command)?;
        // Both serve their metrics on a fixed port whatever they are told, and end if a function has taken it first.
        wait::listening(name, &process, 8080)?;
        Ok(process)
    }
}

/// Leaves out conversion webhooks, which only the package manager could point at a server.
fn read_definitions(path: &Path) -> Result<Vec<Value>> {
    let read = || parse_yaml(&std::fs::read_to_string(path)?);
    let mut definitions = read().with_context(|| path.display().to_string())?;
    for definition in &mut definitions {
        remove(&mut definition["spec"], "conversion");
    }
    Ok(definitions)
}

/// The real counterparts of these CRDs, from a provider's `package/crds` folder.
pub fn same_definitions(folder: &Path, own: &[Value]) -> Result<Vec<Value>> {
    let mut definitions = Vec::new();
    for crd in own {
        let plural = name(crd).split('.').next().unwrap_or_default();
        let file = format!("{}_{plural}.yaml", text(&crd["spec"]["group"]));
        definitions.extend(read_definitions(&folder.join(file))?);
    }
    Ok(definitions)
}

/// The binaries in `REVROLL_LAB_FUNCTIONS`, a list like `PATH`, each under its file's name.
pub fn function_binaries() -> Vec<(String, PathBuf)> {
    let list = std::env::var_os("REVROLL_LAB_FUNCTIONS").unwrap_or_default();
    std::env::split_paths(&list)
        .filter_map(|path| Some((path.file_name()?.to_str()?.to_owned(), path)))
        .collect()
}

/// Returns the function with its port.
pub fn start_function(
    host: &Supervisor,
    pki: &Pki,
    name: &str,
    binary: &Path,
) -> Result<(Process, u16)> {
    let (port, mut command) = (free_port(), Command::new(binary));
    command
        .arg(format!("--address=127.0.0.1:{port}"))
        .arg("--tls-certs-dir")
        .arg(&pki.server.dir);
    let process = host.spawn(name, &mut command)?;
    wait::listening(name, &process, port)?;
    Ok((process, port))
}
