//! The names by which a user of the crate can write its items, and those of its dependencies.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use serde_json::Value;

use super::{list, tagged, text};

/// Stands for a type that appears in a signature but has no public path.
pub const UNNAMEABLE: &str = "<unnameable>";

/// rustdoc knows where a dependency defines an item, which may be a private module. The first match counts.
const PUBLIC_HOMES: &[(&str, &str)] = &[
    ("alloc::collections", "std::collections"),
    ("std::collections", "std::collections"),
    ("kube_client::config", "kube::config"),
    ("kube_client", "kube"),
    ("kube_core::crd", "kube"),
    ("kube_core::object", "kube::core::object"),
    ("kube_core", "kube::core"),
    ("clap_builder", "clap"),
    ("serde_core::de", "serde::de"),
    ("serde_core", "serde"),
    ("tokio::sync", "tokio::sync"),
    ("futures_core::future", "futures::future"),
    ("futures_core", "futures::stream"),
    ("tower_", "tower"),
    ("tracing_subscriber::filter", "tracing_subscriber::filter"),
    ("tokio::runtime", "tokio::runtime"),
    ("tokio::net", "tokio::net"),
    ("tokio::time", "tokio::time"),
    ("tokio_util::sync", "tokio_util::sync"),
];

const PRELUDE: &str = "AsRef Box Clone Copy Default Eq ExactSizeIterator Fn FnMut FnOnce From FromIterator Future \
    Into IntoIterator Iterator Option Ord PartialEq PartialOrd Result Send Sized String Sync TryFrom Vec";

pub struct Names<'a> {
    document: &'a Value,
    /// Every public path, without the crate's name.
    pub public: BTreeMap<String, &'a Value>,
    /// The full path of each type and trait, by its id.
    homes: BTreeMap<String, String>,
    /// The paths that are written by their last part alone.
    pub imported: RefCell<BTreeSet<String>>,
}

impl<'a> Names<'a> {
    pub fn new(document: &'a Value) -> Self {
        let mut names = Self {
            document,
            public: BTreeMap::new(),
            homes: BTreeMap::new(),
            imported: RefCell::default(),
        };
        names.walk("", names.item(&document["root"]));
        for (path, item) in &names.public {
            if matches!(
                tagged(&item["inner"]).0,
                "struct" | "enum" | "trait" | "type_alias"
            ) {
                names
                    .homes
                    .entry(item["id"].to_string())
                    .or_insert(path.clone());
            }
        }
        names
    }

    pub fn item(&self, id: &Value) -> &'a Value {
        &self.document["index"][id.to_string()]
    }

    fn walk(&mut self, prefix: &str, module: &'a Value) {
        for id in list(&module["inner"]["module"]["items"]) {
            let (item, import) = (self.item(id), &self.item(id)["inner"]["use"]);
            let (name, item) = match import {
                Value::Null => (&item["name"], item),
                _ => (&import["name"], self.item(&import["id"])),
            };
            assert!(!item.is_null(), "teach the generator the import {import}");
            if import["is_glob"] == true {
                self.walk(prefix, item);
                continue;
            }
            let path = format!("{prefix}{}", text(name));
            if tagged(&item["inner"]).0 == "module" {
                self.walk(&format!("{path}::"), item);
                // A function may share its module's name.
                self.public.insert(format!("{path}::{{self as _}}"), item);
            } else {
                self.public.insert(path, item);
            }
        }
    }

    pub fn home(&self, id: &Value) -> Option<&str> {
        self.homes.get(&id.to_string()).map(String::as_str)
    }

    /// The shortest way to write a type or a trait.
    pub fn of(&self, id: &Value) -> String {
        let summary = &self.document["paths"][id.to_string()];
        let path = match self.home(id) {
            Some(path) => path.to_owned(),
            None if summary.is_null() || summary["crate_id"] == 0 => return UNNAMEABLE.into(),
            None => foreign(&list(&summary["path"]).iter().map(text).collect::<Vec<_>>()),
        };
        let Some((_, name)) = path.rsplit_once("::") else {
            return path;
        };
        let is_rival = |other: &String| *other != path && other.ends_with(&format!("::{name}"));
        let mut imported = self.imported.borrow_mut();
        if in_prelude(name)
            || name == "Error"
            || self.homes.values().chain(&*imported).any(is_rival)
        {
            return path;
        }
        imported.insert(path.clone());
        name.into()
    }
}

fn in_prelude(name: &str) -> bool {
    PRELUDE.split_whitespace().any(|known| known == name)
}

fn foreign(parts: &[&str]) -> String {
    let (defined, name) = (parts.join("::"), parts[parts.len() - 1]);
    if let Some((_, home)) = PUBLIC_HOMES
        .iter()
        .find(|(prefix, _)| defined.starts_with(prefix))
    {
        return format!("{home}::{name}");
    }
    match parts[0] {
        "core" | "alloc" | "std" if in_prelude(name) && !["fmt", "io"].contains(&parts[1]) => {
            name.into()
        }
        "core" | "alloc" | "std" => format!("std::{}::{name}", parts[1]),
        "k8s_openapi" if parts.len() > 3 => format!(
            "k8s_openapi::{}::{name}",
            parts[2..parts.len() - 2].join("::")
        ),
        library => format!("{library}::{name}"),
    }
}
