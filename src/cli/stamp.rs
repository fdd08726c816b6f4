//! `revroll stamp`.

use std::path::PathBuf;

use anyhow::ensure;

use super::{Answer, output};
use crate::{
    api::text::some_of,
    crossplane::stamp::{is_function, stamp},
    manifest::{Document, folder::Manifests},
    model::object::Object,
};

/// Print manifests with one Function for each version, and the Compositions that name them
///
/// New code then makes a new CompositionRevision, which a run moves claims to and can take them back from. The same
/// input always gives the same output. It needs no cluster.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll stamp -f platform/ | kubectl apply --server-side -f -
  kustomize build platform | revroll stamp -f - > rendered/platform.yaml")]
pub struct StampArgs {
    /// Files and folders of manifests, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1.., required = true)]
    paths: Vec<PathBuf>,
}

pub fn run(args: &StampArgs) -> anyhow::Result<Answer> {
    let manifests = Manifests::read(&args.paths)?;
    let (unbuilt, documents): (Vec<&Document>, Vec<&Document>) = manifests
        .documents()
        .partition(|document| document.object.kind().group() == "kustomize.config.k8s.io");
    let objects: Vec<&Object> = documents.iter().map(|document| &document.object).collect();
    // Applied with pruning, empty output would delete everything.
    ensure!(
        !objects.is_empty(),
        "there is no manifest in {}",
        some_of(&Vec::from_iter(
            args.paths.iter().map(|path| path.display())
        ))
    );
    let stamped = stamp(&objects).map_err(|(index, problem)| match documents.get(index) {
        Some(document) => anyhow::Error::from(document.invalid(&problem)),
        None => problem.into(),
    })?;
    let printed = stamped
        .objects
        .iter()
        .map(|object| Ok(format!("---\n{}", output::to_yaml(&object.0)?)));
    output::out(printed.collect::<anyhow::Result<String>>()?)?;

    let strays: Vec<&str> = manifests.strays().collect();
    let remarks = [
        (!objects.iter().any(|object| is_function(object))).then(|| "there is no Function among the manifests".to_owned()),
        (!unbuilt.is_empty()).then(|| "a kustomization was left out and not built; pipe `kustomize build` into `revroll stamp -f -`".to_owned()),
        (!strays.is_empty()).then(|| format!("left out, since they hold no manifest: {}", some_of(&strays))),
    ];
    for warning in remarks.into_iter().flatten().chain(stamped.warnings) {
        output::note(format!("warning: {warning}"));
    }
    Ok(Answer::Yes)
}
