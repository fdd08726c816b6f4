//! Holds the source to its layout: the order of the layers in `lib.rs`, no import circles between folders, no
//! clients or clocks in the deciding layers, and one type to a name.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

const PURE_LAYERS: [&str; 5] = ["api", "expr", "model", "providers", "decide"];
const IMPURE: &str = r"\b(tokio|reqwest|tonic|Client)::|kube::(Client|Api|runtime)|std::(fs|net|env|process)|::now\(\)|\basync fn\b";
const RELEASED: &str = "released";

/// A module's path below the crate.
type Module = Vec<String>;

struct SourceFile {
    module: Module,
    /// Without comments, tests, and the glob that keeps released paths.
    code: String,
}

static SOURCES: LazyLock<Vec<SourceFile>> = LazyLock::new(|| read(&source_dir(), &[]));

fn source_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn read(dir: &Path, parent: &[String]) -> Vec<SourceFile> {
    let own_file = dir.join(if parent.is_empty() {
        "lib.rs"
    } else {
        "mod.rs"
    });
    let own = std::fs::read_to_string(own_file).unwrap();
    let declaration = Regex::new(r"(?m)^(#\[cfg\(test\)\]\n)?(?:pub\S* )?mod (\w+);").unwrap();
    let mut found = vec![SourceFile {
        module: parent.to_vec(),
        code: product_code(&own),
    }];
    for child in declaration.captures_iter(&own) {
        let (module, path) = (
            [parent, &[child[2].to_owned()]].concat(),
            dir.join(&child[2]),
        );
        if child.get(1).is_some() || module == [RELEASED] {
            continue;
        } else if path.join("mod.rs").exists() {
            found.extend(read(&path, &module));
        } else {
            let text = std::fs::read_to_string(path.with_extension("rs")).unwrap();
            found.push(SourceFile {
                module,
                code: product_code(&text),
            });
        }
    }
    found
}

fn product_code(text: &str) -> String {
    let left_out = r"(?m)^\s*//.*$|^#\[doc\(hidden\)\]\npub use (crate::)?released::.*$|^#\[cfg\(test\)\]\n(pub\S* )?mod \w+ \{(?s:.*?)^\}";
    static LEFT_OUT: std::sync::OnceLock<Regex> = std::sync::OnceLock::new();
    LEFT_OUT
        .get_or_init(|| Regex::new(left_out).unwrap())
        .replace_all(text, "")
        .into_owned()
}

/// Every path that code in `module` names through `crate`, `super` or `self`, in full.
fn imports(module: &[String], code: &str) -> Vec<Module> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"::|\w+|\S").unwrap());
    let tokens: Vec<&str> = TOKEN.find_iter(code).map(|token| token.as_str()).collect();
    let (mut found, mut rest) = (Vec::new(), tokens.as_slice());
    while let [first, later @ ..] = rest {
        rest = match later {
            ["::", ..] if matches!(*first, "crate" | "super" | "self") => {
                follow(module.to_vec(), rest, &mut found)
            }
            _ => later,
        };
    }
    found
}

/// Reads one path or group, and returns the tokens after it.
fn follow<'a>(mut path: Module, tokens: &'a [&'a str], found: &mut Vec<Module>) -> &'a [&'a str] {
    let [first, rest @ ..] = tokens else {
        return tokens;
    };
    let mut rest = rest;
    match *first {
        "{" => {
            while rest[0] != "}" {
                rest = follow(path.clone(), rest, found);
                rest = &rest[rest
                    .iter()
                    .position(|token| matches!(*token, "," | "}"))
                    .unwrap()..];
                rest = rest.strip_prefix(&[","]).unwrap_or(rest);
            }
            return &rest[1..];
        }
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        "self" => {}
        name => path.push(name.to_owned()),
    }
    if let ["::", rest @ ..] = rest {
        return follow(path, rest, found);
    }
    found.push(path);
    rest
}

/// Which entry of a folder imports from which other.
fn edges() -> BTreeMap<Module, BTreeSet<Module>> {
    let modules: BTreeSet<&[String]> = SOURCES.iter().map(|file| file.module.as_slice()).collect();
    let mut edges: BTreeMap<Module, BTreeSet<Module>> = BTreeMap::new();
    for SourceFile { module, code } in SOURCES.iter() {
        for path in imports(module, code) {
            let shared = module
                .iter()
                .zip(&path)
                .take_while(|(ours, theirs)| ours == theirs)
                .count();
            if let (Some(from), Some(to)) = (module.get(..=shared), path.get(..=shared))
                && modules.contains(to)
            {
                edges.entry(from.to_vec()).or_default().insert(to.to_vec());
            }
        }
    }
    edges
}

/// A way along `edges` that leads from the end of `way` back to its start.
fn circle(
    edges: &BTreeMap<Module, BTreeSet<Module>>,
    way: &[&Module],
    seen: &mut BTreeSet<Module>,
) -> Option<String> {
    edges.get(*way.last()?)?.iter().find_map(|next| {
        let longer = [way, &[next]].concat();
        if next == way[0] {
            return Some(
                longer
                    .iter()
                    .map(|module| module.join("/"))
                    .collect::<Vec<_>>()
                    .join(" -> "),
            );
        }
        seen.insert(next.clone())
            .then(|| circle(edges, &longer, seen))?
    })
}

fn module(path: &str) -> Module {
    path.split("::").map(str::to_owned).collect()
}

#[test]
fn imports_are_found_in_paths_and_in_groups() {
    let code =
        "use crate::{api::{a, b as c}, cli::{self}}; use super::super::x; super::y::f(self.z)";
    let expected = ["api::a", "api::b", "cli", "decide::x", "decide::plan::y::f"].map(module);
    assert_eq!(imports(&module("decide::plan::holds"), code), expected);
}

#[test]
fn a_circle_is_found_through_any_number_of_steps() {
    let edges = [("a", "b"), ("b", "c"), ("c", "a"), ("d", "a")]
        .map(|(from, to)| (module(from), [module(to)].into()));
    let from = |start| {
        circle(
            &edges.clone().into(),
            &[&module(start)],
            &mut BTreeSet::new(),
        )
    };
    assert_eq!(
        (from("a").as_deref(), from("d")),
        (Some("a -> b -> c -> a"), None)
    );
}

#[test]
fn each_layer_imports_only_from_those_before_it() {
    let layers: Vec<&Module> = SOURCES
        .iter()
        .map(|file| &file.module)
        .filter(|module| module.len() == 1)
        .collect();
    assert!(layers.len() > PURE_LAYERS.len(), "{layers:?}");
    let edges = edges();
    for (index, layer) in layers.iter().enumerate() {
        let later = edges
            .get(*layer)
            .into_iter()
            .flatten()
            .find(|imported| layers[index..].contains(imported));
        assert_eq!(later, None, "{layer:?} imports from a later layer");
    }
    assert!(
        SOURCES
            .iter()
            .all(|file| !file.code.contains("revroll_lab"))
    );
}

#[test]
fn no_folder_is_part_of_an_import_circle() {
    let edges = edges();
    let folders = edges
        .keys()
        .filter(|module| source_dir().join(module.join("/")).join("mod.rs").exists());
    let circles: Vec<String> = folders
        .filter_map(|folder| circle(&edges, &[folder], &mut BTreeSet::new()))
        .collect();
    assert!(circles.is_empty(), "{circles:#?}");
}

/// An import through an old path would hide its true layer from the other tests.
#[test]
fn nothing_inside_uses_a_released_path() {
    let files: BTreeMap<&[String], &str> = SOURCES
        .iter()
        .map(|file| (&file.module[..], &file.code[..]))
        .collect();
    for SourceFile { module, code } in SOURCES.iter() {
        for path in imports(module, code) {
            let depth = (0..=path.len())
                .rfind(|depth| files.contains_key(&path[..*depth]))
                .unwrap();
            let mut words = files[&path[..depth]].split(|c: char| !c.is_alphanumeric() && c != '_');
            let is_there = path
                .get(depth)
                .is_none_or(|item| item == "*" || words.any(|word| word == item));
            assert!(is_there, "{} imports {}", module.join("/"), path.join("::"));
        }
    }
}

#[test]
fn the_deciding_layers_use_no_client_and_no_clock() {
    let impure = Regex::new(IMPURE).unwrap();
    for SourceFile { module, code } in SOURCES.iter() {
        let is_pure = module
            .first()
            .is_some_and(|layer| PURE_LAYERS.contains(&layer.as_str()));
        let found = impure.find(code).filter(|_| is_pure);
        assert_eq!(
            found.map(|found| found.as_str()),
            None,
            "{}",
            module.join("/")
        );
    }
}

#[test]
fn one_name_means_one_type() {
    let definition = Regex::new(r"(?m)^(?:pub\S* )?(?:struct|enum|trait|type) (\w+)").unwrap();
    let mut places: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for SourceFile { module, code } in SOURCES.iter() {
        for found in definition.captures_iter(code) {
            places
                .entry(found[1].to_owned())
                .or_default()
                .push(module.join("/"));
        }
    }
    assert!(places.len() > 100);
    places.retain(|_, modules| modules.len() > 1);
    assert!(places.is_empty(), "{places:#?}");
}
