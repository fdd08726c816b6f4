//! A hub's member clusters: finding them, reaching them, and looking at them.

mod credentials;
mod discovery;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use k8s_openapi::api::core::v1::Secret;
use kube::config::{KubeConfigOptions, Kubeconfig};

use super::{
    access::{ApiError, Reader, Writer},
    live::LiveCluster,
};
use crate::{
    api::{fleet_membership::Member, reference::Kind},
    decide::fleet::membership::Candidate,
};

/// How long one exchange with a member may take, so that a silent one holds up the others no longer than this.
const PATIENCE: Duration = Duration::from_secs(10);
const NAMESPACES_VARIABLE: &str = "REVROLL_FLEET_NAMESPACES";
const PROGRAMS_VARIABLE: &str = "REVROLL_ALLOW_EXEC";

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Fleet", about = None, long_about = None)]
pub struct MemberOptions {
    /// A further namespace with member clusters' Secrets, such as Argo CD's or Cluster API's; may be repeated
    #[arg(long = "fleet-namespace", value_name = "NAMESPACE", env = NAMESPACES_VARIABLE, value_delimiter = ',')]
    pub namespaces: Vec<String>,
    /// A program that a member's kubeconfig may run for credentials, spelt as it is there; may be repeated
    #[arg(long = "allow-exec", value_name = "PROGRAM", env = PROGRAMS_VARIABLE, value_delimiter = ',')]
    pub programs: Vec<String>,
}

impl MemberOptions {
    /// For the commands that have no such flags.
    pub fn from_environment() -> Self {
        let listed = |name: &str| {
            std::env::var(name)
                .iter()
                .flat_map(|list| list.split(','))
                .map(str::to_owned)
                .collect()
        };
        Self {
            namespaces: listed(NAMESPACES_VARIABLE),
            programs: listed(PROGRAMS_VARIABLE),
        }
    }
}

/// One member's API.
#[derive(Clone)]
pub struct Link {
    pub reader: Arc<dyn Reader>,
    pub writer: Arc<dyn Writer>,
}

/// Turns vetted credentials into a member's API. Tests and benchmarks simulate members behind it.
#[async_trait]
pub trait Dialer: Send + Sync {
    async fn dial(&self, kubeconfig: Kubeconfig) -> Result<Link, ApiError>;
}

#[derive(Clone)]
pub struct Members {
    pub options: MemberOptions,
    pub dialer: Arc<dyn Dialer>,
}

impl Default for Members {
    fn default() -> Self {
        Self::live(MemberOptions::default())
    }
}

impl Members {
    pub fn live(options: MemberOptions) -> Self {
        Self {
            options,
            dialer: Arc::new(LiveDialer),
        }
    }

    /// Every cluster that has a Secret in the namespace `home` or in a further one, by name.
    pub async fn discover(&self, hub: &dyn Reader, home: &str) -> Result<Vec<Candidate>, ApiError> {
        discovery::discover(hub, home, &self.options).await
    }

    /// The member's credentials as its Secret has them now, vetted. `None` if that is gone.
    pub async fn kubeconfig(
        &self,
        hub: &dyn Reader,
        member: &Member,
    ) -> Result<Option<Kubeconfig>, ApiError> {
        let name = Kind::of::<Secret>().named(Some(&member.secret.namespace), &member.secret.name);
        let Some(secret) = hub.get(&name).await? else {
            return Ok(None);
        };
        let source = credentials::Source::read(&secret);
        let vetted = source
            .ok_or("holds no kubeconfig".to_owned())
            .and_then(|it| it.vet(&self.options.programs));
        vetted
            .map(Some)
            .map_err(|why| ApiError::Malformed(format!("the Secret {} {why}", member.secret)))
    }

    pub async fn connect(
        &self,
        hub: &dyn Reader,
        member: &Member,
    ) -> Result<Option<Link>, ApiError> {
        match self.kubeconfig(hub, member).await? {
            Some(kubeconfig) => self.dialer.dial(kubeconfig).await.map(Some),
            None => Ok(None),
        }
    }
}

/// Gives up on a member that is silent. The error is fit for a status.
pub async fn patiently<T>(
    exchange: impl Future<Output = Result<T, ApiError>>,
) -> Result<T, ApiError> {
    match tokio::time::timeout(PATIENCE, exchange).await {
        // The client quotes a failed program's environment and output, which may hold credentials.
        Ok(Err(ApiError::Unavailable(why))) if why.contains("auth exec") => Err(unusable()),
        Ok(result) => result,
        Err(_) => Err(ApiError::Unavailable(format!(
            "it did not answer within {PATIENCE:?}"
        ))),
    }
}

fn unusable() -> ApiError {
    ApiError::Unavailable(
        "its credentials are unusable: a certificate or key is malformed, or their program failed"
            .into(),
    )
}

/// The API behind a kubeconfig that has been vetted.
pub async fn open(kubeconfig: Kubeconfig) -> Result<Arc<LiveCluster>, ApiError> {
    let config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
    let mut config = config.map_err(|_| unusable())?;
    config.default_retry = false;
    // Making a client runs the credential program, if there is one.
    let client = tokio::task::spawn_blocking(|| super::renewal::renewing_client(config).ok()).await;
    Ok(Arc::new(LiveCluster::new(
        client.ok().flatten().ok_or_else(unusable)?,
    )))
}

struct LiveDialer;

#[async_trait]
impl Dialer for LiveDialer {
    async fn dial(&self, kubeconfig: Kubeconfig) -> Result<Link, ApiError> {
        open(kubeconfig).await.map(|cluster| Link {
            reader: cluster.clone(),
            writer: cluster,
        })
    }
}
