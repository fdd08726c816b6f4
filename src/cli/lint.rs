//! `revroll lint`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::json;

use super::{
    Answer,
    output::{self, Output},
};
use crate::{
    api::text::counted,
    manifest::{
        Document, Invalid, Manifest, Mistake,
        lint::{LintReport, review},
    },
    report::{table::Table, terminal},
};

/// Check runs, policies and fleets in files, with no cluster
///
/// Prints FILE:LINE: FIELD: MESSAGE for each mistake, and exits with 3 if there is one. Other kinds are passed over.
/// A field that has no effect gets a warning, which does not change the exit code.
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
    let mut mistakes: Vec<Mistake> = Vec::new();
    let mut documents: Vec<Document> = Vec::new();
    for path in args
        .files
        .iter()
        .map(|path| files_in(path))
        .collect::<anyhow::Result<Vec<Vec<PathBuf>>>>()?
        .concat()
    {
        match Manifest::read(&path) {
            Ok(manifest) => {
                documents.extend(manifest.documents.into_iter().filter(Document::is_ours))
            }
            Err(error) => mistakes.extend(error.downcast::<Invalid>()?.0),
        }
    }
    let checked = documents.len();
    let LintReport {
        mistakes: found,
        warnings,
    } = review(&documents.iter().collect::<Vec<&Document>>());
    mistakes.extend(found);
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
            &json!({"valid": valid, "checked": checked, "mistakes": mistakes, "warnings": warnings}),
            &table(&mistakes),
        )?;
    }
    for warning in &warnings {
        output::note(format!("warning: {}", terminal::line(warning)));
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
