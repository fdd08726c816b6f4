//! What the steps of all gates share.

use ipnet::IpNet;

use super::{attempts::Tasks, ended_jobs::EndedJobs, scratch::Sweeper};
use crate::cluster::ttl_cache::TtlCache;

const PROBE_IMAGE: &str = concat!("revroll:", env!("CARGO_PKG_VERSION"));

const MAX_RESTORES: u32 = 4;

#[derive(clap::Args, Clone, Debug)]
pub struct GateOptions {
    /// Networks that probes with `runIn: Controller` may dial. Without one, they dial nothing
    #[arg(
        long,
        value_name = "CIDR",
        value_delimiter = ',',
        env = "REVROLL_PROBE_CIDR"
    )]
    pub probe_cidr: Vec<IpNet>,
    /// The image of probe Jobs, unless a run names its own
    #[arg(long, value_name = "IMAGE", default_value = PROBE_IMAGE, env = "REVROLL_PROBE_IMAGE")]
    pub probe_image: String,
    /// A Secret, in each claim's namespace, with which that image is pulled
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        env = "REVROLL_PROBE_IMAGE_PULL_SECRET"
    )]
    pub probe_image_pull_secret: Vec<String>,
    /// How many claims may have scratch objects of one kind at once
    #[arg(long, value_name = "COUNT", default_value_t = MAX_RESTORES, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_restores: u32,
}

impl Default for GateOptions {
    fn default() -> Self {
        Self {
            probe_cidr: Vec::new(),
            probe_image_pull_secret: Vec::new(),
            probe_image: PROBE_IMAGE.to_owned(),
            max_restores: MAX_RESTORES,
        }
    }
}

#[derive(Default)]
pub(crate) struct GateRuntime {
    pub options: GateOptions,
    /// The controller's own.
    pub namespace: String,
    pub tasks: Tasks,
    pub ended_jobs: EndedJobs,
    pub tokens: AccessTokens,
    pub sweeper: Sweeper,
    /// Held while scratch objects are counted and one is created.
    pub admission: tokio::sync::Mutex<()>,
}

/// OAuth's, by a hash of the client that asked.
pub(crate) struct AccessTokens(pub TtlCache<String, String>);

impl Default for AccessTokens {
    fn default() -> Self {
        // Well within the five minutes that the shortest usual token lasts.
        Self(TtlCache::new(std::time::Duration::from_secs(60)))
    }
}
