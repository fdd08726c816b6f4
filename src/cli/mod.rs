//! The command line: one file for each command.

pub mod connection;
pub mod filter;
pub mod output;
pub mod runs;

mod approve;
mod backups;
mod claim_edits;
mod claims;
mod completions;
mod controller;
mod crds;
mod docs;
mod doctor;
mod drill;
mod explain;
mod fleets;
mod follow_up;
#[cfg(test)]
mod fuzz;
mod guards;
mod holdouts;
mod init;
mod inspector;
mod inventory;
mod lint;
mod own_claim;
mod pin;
mod plan;
mod probe;
mod prune;
mod records;
mod report;
mod retry;
mod revisions;
mod rollback;
mod skip;
mod spread;
mod stamp;
mod status;
mod steer;
mod ui;
mod unpin;
mod wishes;

use std::{path::Path, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::connection::Connection;
#[doc(hidden)]
pub use crate::released::cli::*;

const AFTER_HELP: &str = "\
Examples:
  revroll doctor                          Check that the cluster is ready
  revroll inventory postgres              See which claim is on which revision
  revroll init postgres > rollout.yaml    Draft a policy and a run from the live fleet
  revroll plan -f rollout.yaml            See what the run would change
  kubectl apply -f rollout.yaml           Start it
  revroll status postgres-r9 --watch      Follow it

Exit status: 0 fine, 1 an error, 2 bad usage, 3 the answer is no (a blocked plan, a halted run, an
incomplete inventory, an invalid file under lint).";

/// Moves the claims of a Crossplane Composition to a new revision in gated cohorts.
#[derive(Parser)]
#[command(name = "revroll", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Command {
    Inventory(inventory::InventoryArgs),
    Pin(pin::PinArgs),
    Unpin(unpin::UnpinArgs),
    Init(init::InitArgs),
    Plan(plan::PlanArgs),
    Lint(lint::LintArgs),
    Stamp(stamp::StampArgs),
    Revisions(revisions::RevisionsArgs),
    Prune(prune::PruneArgs),
    Status(status::StatusArgs),
    Holdouts(holdouts::HoldoutsArgs),
    Ui(ui::UiArgs),
    Explain(explain::ExplainArgs),
    Hold(wishes::HoldArgs),
    Release(wishes::ReleaseArgs),
    Accept(wishes::AcceptArgs),
    Report(report::ReportArgs),
    Approve(approve::ApproveArgs),
    Suspend(steer::Suspend),
    Resume(steer::Resume),
    Skip(skip::SkipArgs),
    Abort(steer::Abort),
    Retry(retry::RetryArgs),
    Rollback(rollback::RollbackArgs),
    Backups(backups::BackupsArgs),
    Drill(drill::DrillArgs),
    Probe(probe::ProbeArgs),
    Controller(Box<controller::ControllerArgs>),
    Doctor(doctor::DoctorArgs),
    Crds(crds::CrdsArgs),
    Guards(guards::GuardsArgs),
    Docs(docs::DocsArgs),
    Completions(completions::CompletionsArgs),
}

impl Command {
    async fn run(self, connection: &Connection) -> anyhow::Result<Answer> {
        match self {
            Self::Inventory(args) => inventory::run(args, connection).await,
            Self::Pin(args) => pin::run(args, connection).await,
            Self::Unpin(args) => unpin::run(args, connection).await,
            Self::Init(args) => init::run(args, connection).await,
            Self::Doctor(args) => doctor::run(args, connection).await,
            Self::Plan(args) => plan::run(args, connection).await,
            Self::Lint(args) => lint::run(&args),
            Self::Stamp(args) => stamp::run(&args),
            Self::Revisions(args) => revisions::run(args, connection).await,
            Self::Prune(args) => prune::run(args, connection).await,
            Self::Status(args) => status::run(args, connection).await,
            Self::Holdouts(args) => holdouts::run(args, connection).await,
            Self::Ui(args) => ui::run(args, connection).await,
            Self::Explain(args) => explain::run(args, connection).await,
            Self::Docs(args) => docs::run(&args),
            Self::Hold(args) => wishes::hold(args, connection).await,
            Self::Release(args) => wishes::release(args, connection).await,
            Self::Accept(args) => wishes::accept(args, connection).await,
            Self::Report(args) => report::run(args, connection).await,
            Self::Approve(args) => approve::run(args, connection).await,
            Self::Suspend(args) => steer::suspend(args, connection).await,
            Self::Resume(args) => steer::resume(args, connection).await,
            Self::Skip(args) => skip::run(args, connection).await,
            Self::Abort(args) => steer::abort(args, connection).await,
            Self::Retry(args) => retry::run(args, connection).await,
            Self::Rollback(args) => rollback::run(args, connection).await,
            Self::Backups(args) => backups::run(args, connection).await,
            Self::Drill(args) => drill::run(args, connection).await,
            Self::Probe(args) => probe::run(args).await,
            Self::Controller(args) => controller::run(*args, connection).await,
            Self::Crds(args) => crds::run(&args),
            Self::Guards(args) => guards::run(&args),
            Self::Completions(args) => completions::run(&args),
        }
    }
}

/// What a command that ran to its end found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Yes,
    /// A blocked plan, a halted run, an incomplete inventory, an invalid file under `lint`.
    No,
}

impl From<bool> for Answer {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

/// Arguments that parse but make no sense together.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

pub fn main() -> ExitCode {
    let matches = Cli::command().bin_name(program()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // Fails only if a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let outcome = tokio::runtime::Runtime::new()
        .map_err(anyhow::Error::from)
        .and_then(|runtime| {
            let outcome = runtime.block_on(Box::pin(cli.command.run(&cli.connection)));
            runtime.shutdown_background();
            outcome
        });
    match outcome {
        Ok(Answer::Yes) => ExitCode::SUCCESS,
        Ok(Answer::No) => ExitCode::from(3),
        Err(error) => {
            output::note(format!(
                "error: {}",
                crate::api::text::error_chain(error.as_ref())
            ));
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
    }
}

/// The words that started this process. kubectl runs `kubectl-revroll` for `kubectl revroll`.
pub fn program() -> &'static str {
    let started_as = std::env::args_os().next().unwrap_or_default();
    if Path::new(&started_as)
        .file_stem()
        .is_some_and(|stem| stem == "kubectl-revroll")
    {
        "kubectl revroll"
    } else {
        "revroll"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_are_consistent_and_every_command_has_help_with_examples() {
        Cli::command().debug_assert();
        for command in Cli::command()
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
        {
            let help = command
                .get_after_help()
                .map(ToString::to_string)
                .unwrap_or_default();
            assert!(
                command.get_about().is_some() && help.contains("Example"),
                "{}",
                command.get_name()
            );
        }
    }
}
