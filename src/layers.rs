//! Holds the source to the order of the layers in `lib.rs`, and keeps the deciding ones free of clients and clocks.

use std::path::{Path, PathBuf};

use regex::Regex;

const PURE_LAYERS: [&str; 3] = ["api", "expr", "decide"];
const IMPURE: &str = r"\b(tokio|reqwest|tonic|Client)::|kube::(Client|Api|runtime)|std::(fs|net|env|process)|::now\(\)";

fn source_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn layers() -> Vec<String> {
    let lib = std::fs::read_to_string(source_dir().join("lib.rs")).unwrap();
    lib.lines()
        .filter_map(|line| Some(line.strip_prefix("pub mod ")?.strip_suffix(';')?.to_owned()))
        .collect()
}

/// Each Rust file below a directory, without its comments.
fn sources(dir: &Path) -> Vec<(PathBuf, String)> {
    let mut found: Vec<(PathBuf, String)> = Vec::new();
    for path in std::fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.is_dir() {
            found.extend(sources(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let code: Vec<&str> = text
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect();
            found.push((path, code.join("\n")));
        }
    }
    found
}

/// Whether the file's parent module declares it under `#[cfg(test)]`.
fn is_test_module(path: &Path) -> bool {
    let (dir, name) = (path.parent().unwrap(), path.file_stem().unwrap().display());
    let declaration = Regex::new(&format!(r"#\[cfg\(test\)\]\s+(pub\S* )?mod {name};")).unwrap();
    let parents = [dir.join("mod.rs"), dir.with_extension("rs")];
    parents
        .iter()
        .any(|parent| std::fs::read_to_string(parent).is_ok_and(|code| declaration.is_match(&code)))
}

/// The top-level modules that code names through `crate::x` or `crate::{x, y::z}`.
fn imports(code: &str) -> Vec<String> {
    let first_word = |text: &str| {
        text.trim_start()
            .chars()
            .take_while(|c| c.is_alphanumeric() || *c == '_')
            .collect()
    };
    let mut modules: Vec<String> = Vec::new();
    for path in code.split("crate::").skip(1) {
        let Some(group) = path.strip_prefix('{') else {
            modules.push(first_word(path));
            continue;
        };
        modules.push(first_word(group));
        let mut depth: usize = 0;
        for (index, character) in group.char_indices() {
            match character {
                '{' => depth += 1,
                '}' if depth == 0 => break,
                '}' => depth -= 1,
                ',' if depth == 0 => modules.push(first_word(&group[index + 1..])),
                _ => {}
            }
        }
    }
    modules
}

#[test]
fn imports_are_found_in_paths_and_in_groups() {
    assert_eq!(
        imports("use crate::{api::{a, b}, cli::c}; crate::report::d()"),
        ["api", "cli", "report"]
    );
}

#[test]
fn each_layer_imports_only_from_those_before_it() {
    let layers = layers();
    assert!(layers.len() > PURE_LAYERS.len(), "{layers:?}");
    for (index, layer) in layers.iter().enumerate() {
        for (path, code) in sources(&source_dir().join(layer)) {
            let later = imports(&code)
                .into_iter()
                .find(|module| layers[index + 1..].contains(module));
            assert_eq!(later, None, "{} imports from a later layer", path.display());
            assert!(
                !code.contains("revroll_lab"),
                "{} imports the lab",
                path.display()
            );
        }
    }
}

#[test]
fn the_deciding_layers_use_no_client_and_no_clock() {
    let impure = Regex::new(IMPURE).unwrap();
    for (path, code) in PURE_LAYERS
        .iter()
        .flat_map(|layer| sources(&source_dir().join(layer)))
    {
        let product = code
            .split("#[cfg(test)]\nmod tests {")
            .next()
            .filter(|_| !is_test_module(&path))
            .unwrap_or_default();
        assert_eq!(
            impure.find(product).map(|found| found.as_str()),
            None,
            "{}",
            path.display()
        );
    }
}
