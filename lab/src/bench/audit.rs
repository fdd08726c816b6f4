//! What revroll asked of the API server, according to the API server's audit log.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use crate::{Lab, Options, host::pki::random_token, kubernetes::cluster::AUDITED_USER};

const LEADER_LEASE: &str = "revroll-leader";

/// A lab that audits the requests made with `kubeconfig`.
pub struct Audit {
    pub kubeconfig: String,
    log: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    stage: String,
    pub verb: String,
    #[serde(rename = "requestURI")]
    uri: String,
    #[serde(default)]
    pub object_ref: Target,
    #[serde(default)]
    response_status: Answer,
    #[serde(rename = "requestReceivedTimestamp")]
    pub received: Timestamp,
    #[serde(rename = "stageTimestamp")]
    pub answered: Timestamp,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Target {
    pub resource: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    code: u16,
}

impl Entry {
    /// A watch has a second entry for its end.
    pub fn is_request(&self) -> bool {
        (self.verb == "watch") == (self.stage == "ResponseStarted")
            && self.object_ref.name != LEADER_LEASE
    }

    /// Counts a write that changed nothing too, and leaves out the leader's Lease.
    pub fn is_stored_write(&self) -> bool {
        self.is_request()
            && ["create", "update", "patch", "delete"].contains(&self.verb.as_str())
            && self.response_status.code < 300
            && !self.uri.contains("dryRun=")
    }
}

/// How many requests there were of each verb and resource.
pub fn by_kind(entries: &[Entry]) -> BTreeMap<String, usize> {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for entry in entries.iter().filter(|entry| entry.is_request()) {
        *counts
            .entry(format!("{} {}", entry.verb, entry.object_ref.resource))
            .or_default() += 1;
    }
    counts
}

pub fn stored_writes(entries: &[Entry]) -> usize {
    entries
        .iter()
        .filter(|entry| entry.is_stored_write())
        .count()
}

pub fn open_watches(entries: &[Entry]) -> usize {
    let count = |stage: &str| {
        entries
            .iter()
            .filter(|entry| entry.verb == "watch" && entry.stage == stage)
            .count()
    };
    count("ResponseStarted").saturating_sub(count("ResponseComplete"))
}

impl Audit {
    pub fn start_lab() -> Result<(Lab, Self)> {
        let policy =
            std::env::temp_dir().join(format!("revroll-audit-{:.12}.json", random_token()));
        let rules = json!([{"level": "Metadata", "users": [AUDITED_USER], "omitStages": ["RequestReceived"]}]);
        fs::write(
            &policy,
            json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}).to_string(),
        )?;
        let api_server_args = vec![
            format!("--audit-policy-file={}", policy.display()),
            "--audit-log-path=-".into(),
        ];
        // This etcd is too old to tell the API server's cache on demand that it is up to date, so it says so often.
        let etcd_args = vec!["--experimental-watch-progress-notify-interval=100ms".into()];
        let started = Lab::try_start(Options {
            api_server_args,
            etcd_args,
            poll: Duration::from_secs(3600),
            ..Options::default()
        });
        fs::remove_file(&policy)?;
        let lab = started?;
        let mut logs = fs::read_dir(lab.logs())?
            .flatten()
            .map(|entry| entry.path());
        let log = logs
            .find(|log| log.to_string_lossy().ends_with("kube-apiserver.log"))
            .context("no audit log")?;
        let kubeconfig = lab.0.cluster.audited_kubeconfig.display().to_string();
        Ok((lab, Self { kubeconfig, log }))
    }

    /// The place in the log from which [`Audit::since`] reads.
    pub fn mark(&self) -> Result<u64> {
        Ok(self.log.metadata()?.len())
    }

    pub fn since(&self, mark: u64) -> Result<Vec<Entry>> {
        let mut log = BufReader::new(File::open(&self.log)?);
        log.seek(SeekFrom::Start(mark))?;
        // The API server's own messages are in between.
        Ok(log
            .lines()
            .map_while(Result::ok)
            .filter_map(|line| serde_json::from_str(&line).ok())
            .collect())
    }
}
