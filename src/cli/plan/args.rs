//! The arguments of `revroll plan`, and the files that they name.

use std::{path::PathBuf, sync::Arc};

use crate::{
    api::plan::Method,
    cli::{filter::Filter, inspector::InspectorArgs},
    cluster::{cached_reader::CachedReader, live::LiveCluster},
    crossplane::{functions::dial::FunctionAddress, render::platform::DryRun},
    manifest::{Document, Manifest, folder::Manifests},
    planner::live_inspector::LiveInspector,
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
  revroll plan -f rollout.yaml --function function-kcl=localhost:9443
  revroll plan -f platform/ -o markdown
  revroll plan --composition postgres --candidate-function function-db=http://localhost:9443")]
pub struct PlanArgs {
    /// One file with a RevisionRollout or FleetRollout; or files and folders of manifests, to plan every Composition
    /// that they affect. - is standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1.., required_unless_present = "composition")]
    pub(super) paths: Vec<PathBuf>,
    /// Plan this Composition's newest revision under its policy, and no other Composition
    #[arg(long, value_name = "NAME")]
    pub(super) composition: Option<String>,
    /// Render the target side with the code at this address, and today's side with the installed code. Addresses are as
    /// for --function. Repeatable
    #[arg(long = "candidate-function", value_name = "NAME=ADDRESS")]
    pub(super) candidate_functions: Vec<FunctionAddress>,
    /// Plan the unpublished Composition in this file instead of the run's target
    #[arg(long, value_name = "FILE")]
    pub(super) candidate: Option<PathBuf>,
    /// Also have the API server judge each change. Needs the right to patch and create composed resources
    #[arg(long)]
    pub(super) server_dry_run: bool,
    /// Make the trial renders for every claim, also where a like claim has come through them
    #[arg(long)]
    pub(super) try_each: bool,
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

/// What is to be planned.
pub(super) enum PlanInput {
    Run(Files),
    Manifests(Manifests, Knowledge),
}

impl PlanInput {
    pub fn read(args: &PlanArgs) -> anyhow::Result<Self> {
        let knowledge = || args.inspector.knowledge();
        let mut manifests = match args.paths.as_slice() {
            [file] if !file.is_dir() && args.composition.is_none() => {
                let manifest = Manifest::read(file)?;
                if holds_a_run(&manifest) || !manifest.documents.iter().any(may_change_claims) {
                    let separate = args.candidate.as_deref().filter(|other| other != file);
                    let separate = separate.map(Manifest::read).transpose()?;
                    return Ok(Self::Run(Files {
                        manifest,
                        separate,
                        knowledge: knowledge()?,
                    }));
                }
                Manifests {
                    files: vec![manifest],
                }
            }
            paths => Manifests::read(paths)?,
        };
        let candidate = args
            .candidate
            .as_ref()
            .filter(|file| !args.paths.contains(file));
        manifests
            .files
            .extend(candidate.map(|file| Manifest::read(file)).transpose()?);
        Ok(Self::Manifests(manifests, knowledge()?))
    }
}

fn holds_a_run(manifest: &Manifest) -> bool {
    ["RevisionRollout", "FleetRollout"]
        .iter()
        .any(|kind| manifest.of_kind(kind).next().is_some())
}

/// Any custom resource may be a claim. A file with none was meant to hold a run, and gets told so.
fn may_change_claims(document: &Document) -> bool {
    document.object.kind().group().contains('.') && !document.is_ours()
}

impl PlanArgs {
    pub(super) fn method(&self) -> Method {
        if self.server_dry_run {
            Method::ServerDryRun
        } else {
            Method::Predicted
        }
    }

    pub(super) fn inspector(
        &self,
        cluster: Arc<LiveCluster>,
        knowledge: &Knowledge,
        is_for_one_run: bool,
    ) -> LiveInspector {
        let reader = Arc::new(CachedReader::over(cluster.clone(), is_for_one_run));
        let dry_run = if self.server_dry_run {
            DryRun::Required
        } else {
            DryRun::Never
        };
        LiveInspector::new(
            cluster,
            self.inspector.options.clone(),
            knowledge.clone(),
            dry_run,
        )
        .reading_from(reader)
        .following_precedents(!self.try_each)
    }
}
