//! `revroll probe`: what a probe Job runs.

use std::path::PathBuf;

use anyhow::Context;

use super::{Answer, Usage, output};
use crate::gates::probe::{self, Credentials, REQUEST_VARIABLE, Reach, Request};

/// Connect once and report the result; this is what a probe Job runs
#[derive(clap::Args)]
#[command(
    after_help = "The Secret's values come from REVROLL_PROBE_HOST, _PORT, _USERNAME, _PASSWORD, _DATABASE, _URI, _CA, \
_SSLMODE, _CLIENTCERT and _CLIENTKEY.\nExit 0: it worked. Exit 3: it did not, and the output says why.\n\nExamples:\n  \
REVROLL_PROBE_URI=postgres://app@localhost/shop revroll probe \\\n    \
--request '{\"action\": {\"postgres\": {\"text\": \"select 1\"}}, \"timeout\": \"10s\"}'"
)]
pub struct ProbeArgs {
    /// What to do, as JSON
    #[arg(long, value_name = "JSON", env = REQUEST_VARIABLE, hide_env_values = true)]
    request: String,
    /// Write the result here instead of to standard output
    #[arg(long, value_name = "FILE")]
    result_file: Option<PathBuf>,
}

pub async fn run(args: ProbeArgs) -> anyhow::Result<Answer> {
    let request: Request = serde_json::from_str(&args.request).map_err(|error| {
        Usage(format!(
            "the request is not one that this version of revroll knows: {error}"
        ))
    })?;
    let reply = probe::run(&request, &Credentials::from_environment(), &Reach::Anywhere).await;
    let text = serde_json::to_string(&reply)?;
    match &args.result_file {
        Some(path) => std::fs::write(path, text)
            .with_context(|| format!("cannot write {}", path.display()))?,
        None => output::out(format!("{text}\n"))?,
    }
    Ok(reply.is_ok().into())
}
