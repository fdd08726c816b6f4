//! `revroll crds`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Context;

use super::{Answer, output};
use crate::api;

/// Print the CustomResourceDefinitions
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll crds | kubectl apply --server-side -f -
  revroll crds --dir crds")]
pub struct CrdsArgs {
    /// Write one file for each definition into this directory instead
    #[arg(long)]
    dir: Option<PathBuf>,
}

pub fn run(args: &CrdsArgs) -> anyhow::Result<Answer> {
    match &args.dir {
        Some(dir) => write(dir)?,
        None => output::out(files()?.into_values().collect::<String>())?,
    }
    Ok(Answer::Yes)
}

/// Each definition as a YAML document, by file name.
fn files() -> anyhow::Result<BTreeMap<String, String>> {
    let mut files: BTreeMap<String, String> = BTreeMap::new();
    for crd in api::crds() {
        files.insert(
            format!("{}.yaml", crd.spec.names.plural),
            format!("---\n{}", output::to_yaml(&crd)?),
        );
    }
    Ok(files)
}

fn write(dir: &Path) -> anyhow::Result<()> {
    std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    for (name, text) in files()? {
        let path = dir.join(name);
        std::fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_crds_directory_is_current() {
        let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("crds");
        if std::env::var_os("UPDATE_CRDS").is_some() {
            write(&dir).unwrap();
        }
        let entries = std::fs::read_dir(&dir).unwrap().map(|entry| entry.unwrap());
        let stored: BTreeMap<String, String> = entries
            .map(|entry| {
                (
                    entry.file_name().into_string().unwrap(),
                    std::fs::read_to_string(entry.path()).unwrap(),
                )
            })
            .filter(|(name, _)| name != "Kustomization")
            .collect();
        let listed = std::fs::read_to_string(dir.join("Kustomization")).unwrap();
        assert!(
            stored.keys().all(|name| listed.contains(name)),
            "add the new file to crds/Kustomization"
        );
        assert!(
            stored == files().unwrap(),
            "crds/ is stale; run `UPDATE_CRDS=1 cargo test --lib crds`"
        );
    }
}
