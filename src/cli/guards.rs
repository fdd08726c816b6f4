//! `revroll guards`.

use super::{Answer, output};

const GUARDS: &str = include_str!("guards.yaml");

/// Print the admission policies that guard publishing, new claims, Functions and approvals
///
/// They need Kubernetes 1.30 and no webhook server. Install the CRDs first: without them, the API server refuses every
/// edit of a Composition or Function. The Helm chart includes both.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll guards | kubectl apply --server-side -f -
  revroll guards | kubectl delete -f -")]
pub struct GuardsArgs {}

pub fn run(_: &GuardsArgs) -> anyhow::Result<Answer> {
    output::out(GUARDS)?;
    Ok(Answer::Yes)
}
