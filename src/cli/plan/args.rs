//! The arguments of `revroll plan`, and the files that they name.

use std::path::PathBuf;

use crate::{
    cli::{filter::Filter, inspector::InspectorArgs},
    manifest::Manifest,
    providers::knowledge::Knowledge,
};

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum PlanFormat {
    #[default]
    Table,
    Wide,
    Json,
    Yaml,
    Csv,
    Markdown,
}

/// Show what a run would change for each claim, and whether it would be let through
///
/// Renders the target through the cluster's own functions and compares it with the live resources. It changes nothing,
/// runs no probes and needs no controller. Exits with 3 if the plan is blocked. -n and -l narrow what is shown; the
/// verdict is always that of the whole run.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll plan -f rollout.yaml
  revroll plan -f rollout.yaml --server-dry-run
  revroll plan -f rollout.yaml --candidate composition.yaml -o markdown
  revroll plan -f rollout.yaml --function function-kcl=localhost:9443")]
pub struct PlanArgs {
    /// The file that holds the RevisionRollout or FleetRollout, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    pub(super) file: PathBuf,
    /// Plan the unpublished Composition in this file instead of the run's target
    #[arg(long, value_name = "FILE")]
    pub(super) candidate: Option<PathBuf>,
    /// Also have the API server judge each change. Needs the right to patch and create composed resources
    #[arg(long)]
    pub(super) server_dry_run: bool,
    /// The output format
    #[arg(short = 'o', long = "output", value_enum, default_value_t)]
    pub(super) format: PlanFormat,
    /// For a FleetRollout: the namespace of the hub's controller, which holds the members' Secrets
    #[arg(long, value_name = "NAMESPACE", default_value = "revroll-system")]
    pub(super) hub_namespace: String,
    #[command(flatten)]
    pub(super) filter: Filter,
    #[command(flatten)]
    pub(super) inspector: InspectorArgs,
}

/// Read once for all clusters, since a file may be a pipe.
pub(super) struct Files {
    pub manifest: Manifest,
    /// What --candidate names, if that is another file.
    pub(super) separate: Option<Manifest>,
    pub(super) knowledge: Knowledge,
}

impl Files {
    pub fn read(args: &PlanArgs) -> anyhow::Result<Self> {
        let manifest = Manifest::read(&args.file)?;
        let separate = args
            .candidate
            .as_deref()
            .filter(|file| *file != args.file)
            .map(Manifest::read)
            .transpose()?;
        Ok(Self {
            manifest,
            separate,
            knowledge: args.inspector.knowledge()?,
        })
    }
}
