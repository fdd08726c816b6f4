//! Files and folders of manifests, among which other files may lie.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use walkdir::{DirEntry, WalkDir};

use super::{Document, MAX_FILE_BYTES, Manifest, encoding, load, node::Node};
use crate::model::problem::Problem;

const MOST_FILES: usize = 20_000;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

#[derive(Debug, Default)]
pub(crate) struct Manifests {
    /// In the order of the paths, and within a folder by name.
    pub files: Vec<Manifest>,
}

impl Manifests {
    pub fn read(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let mut found: Vec<PathBuf> = Vec::new();
        for path in paths {
            if path.is_dir() {
                walk(path, &mut found)?;
            } else {
                found.push(path.clone());
            }
        }
        let files = found
            .iter()
            .map(|path| read_file(path, paths.contains(path)));
        let files = files.collect::<anyhow::Result<Vec<Manifest>>>()?;
        let has_objects = |given: &Path| {
            found
                .iter()
                .zip(&files)
                .any(|(path, file)| path.starts_with(given) && !file.documents.is_empty())
        };
        if let Some(given) = paths.iter().find(|path| !has_objects(path)) {
            bail!(
                "{} holds no Kubernetes manifest; check the path, and the step that should have filled it",
                given.display()
            );
        }
        Ok(Self { files })
    }

    pub fn documents(&self) -> impl Iterator<Item = &Document> {
        self.files.iter().flat_map(|file| &file.documents)
    }

    /// The files that hold no Kubernetes object.
    pub fn strays(&self) -> impl Iterator<Item = &str> {
        self.files
            .iter()
            .filter(|file| file.documents.is_empty())
            .map(|file| file.file.as_str())
    }
}

fn walk(folder: &Path, found: &mut Vec<PathBuf>) -> anyhow::Result<()> {
    let is_shown = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    for entry in WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_shown)
    {
        let entry = entry.with_context(|| format!("cannot read {}", folder.display()))?;
        let extension = entry.path().extension().unwrap_or_default();
        if entry.file_type().is_file()
            && EXTENSIONS
                .iter()
                .any(|known| extension.eq_ignore_ascii_case(known))
        {
            found.push(entry.into_path());
        }
        if found.len() > MOST_FILES {
            bail!(
                "{} has more than {MOST_FILES} YAML and JSON files; name the folders that hold the manifests",
                folder.display()
            );
        }
    }
    Ok(())
}

/// A file that was only found and does not parse is a mistake if it may be a manifest, and otherwise someone else's.
fn read_file(path: &Path, was_named: bool) -> anyhow::Result<Manifest> {
    let (file, bytes) = load(path)?;
    let text = encoding::decode(&bytes).ok();
    if text.as_ref().is_some_and(|text| text.trim().is_empty()) {
        bail!("{file} is empty, as a failed export leaves it; fill it or delete it");
    }
    let is_foreign = || {
        !was_named
            && bytes.len() <= MAX_FILE_BYTES
            && text
                .as_ref()
                .is_some_and(|text| !text.contains("apiVersion"))
    };
    match Manifest::collect(&file, &bytes, Node::collect_manifests) {
        Err(_) if is_foreign() => Ok(Manifest {
            file,
            documents: Vec::new(),
        }),
        read => Ok(read?),
    }
}

/// Each object once. Two that differ under one name, as a base and its patch do, are a mistake.
pub(crate) fn distinct<'a>(
    documents: impl IntoIterator<Item = &'a Document>,
) -> anyhow::Result<Vec<&'a Document>> {
    let mut first: std::collections::HashMap<String, &Document> = std::collections::HashMap::new();
    let mut kept: Vec<&Document> = Vec::new();
    for document in documents {
        let object = document.with_sound_metadata()?;
        match first.insert(
            format!("{} {}", object.kind(), object.reference()),
            document,
        ) {
            None => kept.push(document),
            Some(earlier) if earlier.object == *object => {}
            Some(earlier) => {
                let message = format!(
                    "{}:{} has another {} of this name. Keep one, or pass what `kustomize build` makes of them",
                    earlier.file,
                    earlier.node.line,
                    object.kind().kind
                );
                return Err(document
                    .invalid(&Problem::new("metadata.name", message))
                    .into());
            }
        }
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: one}\n";

    fn read(files: &[(&str, &str)]) -> anyhow::Result<(Vec<String>, usize)> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let read = Manifests::read(&[folder.path().to_owned()])?;
        let names = distinct(read.documents())?
            .iter()
            .map(|found| found.object.name().to_owned())
            .collect();
        Ok((names, read.strays().count()))
    }

    #[test]
    fn a_folder_gives_its_objects_in_order_and_passes_over_other_files() {
        let two = ONE.replace("one", "two");
        let files = [
            ("z.YML", ONE),
            ("copy/z.yaml", ONE),
            ("a/b/c.yaml", &two),
            (".git/x.yaml", "{"),
            ("README.md", "{"),
            ("values.yaml", "replicas: 2"),
            ("tsconfig.json", "{ // no\n"),
            ("patch.yaml", "- {op: add}"),
        ];
        assert_eq!(
            read(&files).unwrap(),
            (vec!["two".to_owned(), "one".to_owned()], 3)
        );
    }

    #[test]
    fn a_named_file_without_manifests_is_an_error_beside_others_too() {
        let folder = tempfile::tempdir().unwrap();
        let paths = [("a.yaml", ONE), ("b.yaml", "# nothing\n")].map(|(name, text)| {
            let path = folder.path().join(name);
            std::fs::write(&path, text).unwrap();
            path
        });
        let error = Manifests::read(&paths).unwrap_err().to_string();
        assert!(
            error.contains("b.yaml holds no Kubernetes manifest"),
            "{error}"
        );
    }

    #[test]
    fn a_folder_without_manifests_is_an_error() {
        for files in [&[][..], &[("values.yaml", "replicas: 2")]] {
            let error = read(files).unwrap_err().to_string();
            assert!(error.contains("holds no Kubernetes manifest"), "{error}");
        }
    }

    #[test]
    fn a_manifest_that_is_broken_or_given_twice_is_never_passed_over() {
        for (text, expected) in [
            (format!("{ONE}data: {{"), "b.yaml:"),
            ("\n".to_owned(), "b.yaml is empty"),
            ("\u{feff}\r\n".to_owned(), "b.yaml is empty"),
            (ONE.replace("kind: ConfigMap\n", ""), "it has no `kind`"),
            (format!("{ONE}data: {{}}"), "a.yaml:1 has another ConfigMap"),
        ] {
            let error = read(&[("a.yaml", ONE), ("b.yaml", &text)])
                .unwrap_err()
                .to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
