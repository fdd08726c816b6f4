//! The arguments of `revroll status`.

use crate::{api::duration::Duration, cli::output::Output};

/// Show how far a run has come, or with no run where every Composition stands
///
/// Exits with 3 if the run is halted, aborted or stalled. `-o wide` and `-o csv` list every claim.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll status
  revroll status postgres-r9
  revroll status postgres-r9 --watch --timeout 2h
  revroll status postgres-r9 -o json | jq .status.counts")]
pub struct StatusArgs {
    /// The RevisionRollout or FleetRollout
    pub(super) run: Option<String>,
    /// Follow the run until it stops
    #[arg(short, long, requires = "run")]
    pub(super) watch: bool,
    /// Stop watching after this long, with an error
    #[arg(long, requires = "watch", value_name = "DURATION")]
    pub(super) timeout: Option<Duration>,
    #[command(flatten)]
    pub(super) output: Output,
}
