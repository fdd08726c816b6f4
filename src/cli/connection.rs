//! Finding the cluster the way kubectl does.

use std::{collections::BTreeSet, net::IpAddr, num::NonZeroU32, path::PathBuf, sync::Arc};

use anyhow::{Context, bail};
use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::{
    cluster::{live::LiveCluster, renewal::renewing_client},
    report::terminal::shell_word,
};

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Cluster", about = None, long_about = None)]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the Pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context; inventory, plan, status, holdouts and report take several [default: the current one]
    #[arg(long = "context", global = true, value_name = "NAME")]
    contexts: Vec<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    impersonate: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(
        long = "as-group",
        global = true,
        value_name = "GROUP",
        requires = "impersonate"
    )]
    impersonate_groups: Vec<String>,
    /// The most requests a second to send to the API server [default: 500]
    #[arg(long, global = true, value_name = "COUNT", env = "REVROLL_QPS")]
    pub qps: Option<NonZeroU32>,
}

impl Connection {
    /// The same kubeconfig and user, on another context.
    pub fn with_context(&self, context: &str) -> Self {
        Self {
            contexts: vec![context.to_owned()],
            ..self.clone()
        }
    }

    /// `None` where at most one was given.
    pub fn several_contexts(&self) -> Option<Vec<String>> {
        let mut seen: BTreeSet<&String> = BTreeSet::new();
        let distinct: Vec<String> = self
            .contexts
            .iter()
            .filter(|name| seen.insert(name))
            .cloned()
            .collect();
        (distinct.len() > 1).then_some(distinct)
    }

    pub fn known_contexts(&self) -> BTreeSet<String> {
        self.kubeconfig()
            .into_iter()
            .flatten()
            .flat_map(|known| known.contexts)
            .map(|context| context.name)
            .collect()
    }

    pub async fn config(&self) -> anyhow::Result<kube::Config> {
        if self.several_contexts().is_some() {
            return Err(super::Usage("this takes one --context".to_owned()).into());
        }
        let mut config = match (self.kubeconfig()?, self.contexts.first()) {
            (Some(kubeconfig), _) => self.select(kubeconfig).await?,
            (None, Some(context)) => bail!("there is no kubeconfig to find the context {context:?} in"),
            (None, None) => kube::Config::incluster().ok().context(
                "found no cluster: there is no ~/.kube/config and this is not a Pod; set KUBECONFIG or --kubeconfig",
            )?,
        };
        // Compressing a long list takes the API server longer than sending it to a Pod or to its own machine.
        config.disable_compression |= is_near(&config);
        if self.impersonate.is_some() {
            config.auth_info.impersonate = self.impersonate.clone();
            config.auth_info.impersonate_groups = Some(self.impersonate_groups.clone());
        }
        Ok(config)
    }

    pub async fn cluster(&self) -> anyhow::Result<Arc<LiveCluster>> {
        let client = renewing_client(self.config().await?)
            .context("cannot use the kubeconfig's credentials")?;
        Ok(Arc::new(LiveCluster::new(client).limited_to(self.qps)))
    }

    /// How a suggested command starts, so that pasting it reaches the same cluster.
    pub fn invocation(&self) -> String {
        format!("{}{}", super::program(), self.flags())
    }

    /// What makes another revroll process reach the same cluster as the same user.
    pub(super) fn arguments(&self) -> Vec<std::ffi::OsString> {
        let kubeconfig = self
            .kubeconfig
            .iter()
            .flat_map(|path| ["--kubeconfig".into(), path.into()]);
        let contexts = self.contexts.iter().map(|name| format!("--context={name}"));
        let user = self.impersonate.iter().map(|name| format!("--as={name}"));
        let groups = self
            .impersonate_groups
            .iter()
            .map(|name| format!("--as-group={name}"));
        kubeconfig
            .chain(contexts.chain(user).chain(groups).map(Into::into))
            .collect()
    }

    /// The flags that chose the cluster, each after a space. kubectl takes the same ones.
    pub fn flags(&self) -> String {
        let kubeconfig = self
            .kubeconfig
            .as_ref()
            .map(|path| path.to_string_lossy().into_owned());
        let given = [
            ("kubeconfig", kubeconfig),
            ("context", self.contexts.first().cloned()),
        ];
        given
            .into_iter()
            .filter_map(|(flag, value)| Some(format!(" --{flag} {}", shell_word(&value?))))
            .collect()
    }

    fn kubeconfig(&self) -> anyhow::Result<Option<Kubeconfig>> {
        let read = |path: &PathBuf| {
            Kubeconfig::read_from(path)
                .with_context(|| format!("cannot read the kubeconfig {}", path.display()))
        };
        if let Some(path) = &self.kubeconfig {
            return read(path).map(Some);
        }
        let Some(listed) = std::env::var_os("KUBECONFIG").filter(|listed| !listed.is_empty())
        else {
            let default = std::env::home_dir().map(|home| home.join(".kube").join("config"));
            return default
                .filter(|path| path.exists())
                .as_ref()
                .map(read)
                .transpose();
        };
        // kubectl passes over listed files that do not exist.
        let paths: Vec<PathBuf> = std::env::split_paths(&listed)
            .filter(|path| path.exists())
            .collect();
        if paths.is_empty() {
            bail!(
                "KUBECONFIG is {}, which names no file that exists",
                listed.display()
            );
        }
        paths
            .iter()
            .try_fold(Kubeconfig::default(), |merged, path| {
                Ok(merged.merge(read(path)?)?)
            })
            .map(Some)
    }

    async fn select(&self, kubeconfig: Kubeconfig) -> anyhow::Result<kube::Config> {
        let known: Vec<&str> = kubeconfig
            .contexts
            .iter()
            .map(|context| context.name.as_str())
            .collect();
        let choices = if known.is_empty() {
            "it has none".to_owned()
        } else {
            format!("it has {}", known.join(", "))
        };
        match self
            .contexts
            .first()
            .map(String::as_str)
            .or(kubeconfig.current_context.as_deref())
            .unwrap_or_default()
        {
            "" => bail!("the kubeconfig has no current context, so give --context; {choices}"),
            context if !known.contains(&context) => {
                bail!("the kubeconfig has no context {context:?}; {choices}")
            }
            _ => {}
        }
        let options = KubeConfigOptions {
            context: self.contexts.first().cloned(),
            ..KubeConfigOptions::default()
        };
        let proxies: Vec<http::Uri> = kubeconfig
            .clusters
            .iter()
            .filter_map(|named| named.cluster.as_ref()?.proxy_url.as_ref()?.parse().ok())
            .collect();
        let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &options)
            .await
            .context("cannot use the kubeconfig")?;
        // As with kubectl, HTTPS_PROXY does not apply to this machine, and `proxy-url` does.
        let is_local = is_loopback(&config);
        config
            .proxy_url
            .take_if(|proxy| is_local && !proxies.contains(proxy));
        Ok(config)
    }
}

fn host(config: &kube::Config) -> &str {
    config
        .cluster_url
        .host()
        .unwrap_or_default()
        .trim_matches(['[', ']'])
}

fn is_loopback(config: &kube::Config) -> bool {
    host(config) == "localhost"
        || host(config)
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}

fn is_near(config: &kube::Config) -> bool {
    is_loopback(config)
        || std::env::var("KUBERNETES_SERVICE_HOST").is_ok_and(|service| service == host(config))
}
