//! `revroll lint`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};

use super::{
    Answer,
    output::{self, Output},
};
use crate::{
    api::{
        approval::RolloutApproval, fleet::FleetRollout, policy::RolloutPolicy,
        rollout::RevisionRollout, text::counted,
    },
    decide::{fleet, spec::validate},
    manifest::{Document, Invalid, Manifest, Mistake},
    model::problem::Problem,
    report::{table::Table, terminal},
};

const MAX_RUN_NAME: usize = 63;

/// Check runs, policies and fleets in files, with no cluster
///
/// Prints FILE:LINE: FIELD: MESSAGE for each mistake, and exits with 3 if there is one. Other kinds are passed over.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll lint -f rollout.yaml
  revroll lint -f rollouts/ -f policies/*.yaml
  kustomize build . | revroll lint -f - -o json")]
pub struct LintArgs {
    /// A file, a directory of .yaml, .yml and .json files, or - for standard input
    #[arg(short = 'f', long = "filename", required = true, num_args = 1.., value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: &LintArgs) -> anyhow::Result<Answer> {
    let (mut mistakes, mut checked): (Vec<Mistake>, usize) = (Vec::new(), 0);
    for path in args
        .files
        .iter()
        .map(|path| files_in(path))
        .collect::<anyhow::Result<Vec<Vec<PathBuf>>>>()?
        .concat()
    {
        match Manifest::read(&path) {
            Ok(manifest) => {
                let ours: Vec<&Document> = manifest
                    .documents
                    .iter()
                    .filter(|document| document.is_ours())
                    .collect();
                checked += ours.len();
                mistakes.extend(ours.into_iter().flat_map(check));
            }
            Err(error) => mistakes.extend(error.downcast::<Invalid>()?.0),
        }
    }
    let valid = mistakes.is_empty() && checked > 0;
    if args.output.format.is_text() {
        output::out(
            mistakes
                .iter()
                .map(|mistake| terminal::line(mistake) + "\n")
                .collect::<String>(),
        )?;
    } else {
        args.output.print(
            &json!({"valid": valid, "checked": checked, "mistakes": mistakes}),
            &table(&mistakes),
        )?;
    }
    output::note(match (mistakes.len(), checked) {
        (0, 0) => "Found no run, policy or other object of revroll.dev to check.".to_owned(),
        (0, _) => format!("No mistakes in {}.", counted(checked, "object")),
        (count, _) => format!("Found {}.", counted(count, "mistake")),
    });
    Ok(valid.into())
}

fn files_in(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = std::fs::read_dir(path)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> =
        entries.with_context(|| format!("cannot read {}", path.display()))?;
    files.retain(|file| {
        file.extension()
            .is_some_and(|end| end == "yaml" || end == "yml" || end == "json")
    });
    files.sort();
    Ok(files)
}

pub fn check(document: &Document) -> Vec<Mistake> {
    let problems = match document.object.kind().kind.as_str() {
        "RevisionRollout" => document.typed().map(|run: RevisionRollout| {
            [validate::problems(&run.spec), name_problems(run.name())].concat()
        }),
        "FleetRollout" => document.typed().map(|fleet: FleetRollout| {
            [
                fleet::validate::problems(&fleet.spec),
                name_problems(fleet.name()),
            ]
            .concat()
        }),
        "RolloutPolicy" => document
            .typed()
            .map(|policy: RolloutPolicy| validate::policy_problems(&policy.spec)),
        "RolloutApproval" => document.typed().map(|_: RolloutApproval| Vec::new()),
        _ => document.typed().map(|_: Value| Vec::new()),
    };
    let mut mistakes = match problems {
        Ok(problems) => problems
            .iter()
            .map(|problem| document.locate(problem))
            .collect(),
        Err(Invalid(mistakes)) => mistakes,
    };
    mistakes.sort();
    mistakes
}

fn name_problems(name: &str) -> Vec<Problem> {
    let message = format!("it becomes a label, so the limit is {MAX_RUN_NAME} characters");
    (name.len() > MAX_RUN_NAME)
        .then(|| Problem::new("metadata.name", message))
        .into_iter()
        .collect()
}

fn table(mistakes: &[Mistake]) -> Table {
    let mut table = Table::new(&["FILE", "LINE", "FIELD", "MESSAGE"]);
    for mistake in mistakes {
        table.row([
            &mistake.file,
            &mistake.line.to_string(),
            &mistake.field,
            &mistake.message,
        ]);
    }
    table
}
