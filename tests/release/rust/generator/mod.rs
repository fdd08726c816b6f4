//! Writes `pinned/` from rustdoc's JSON.

mod forms;
mod items;
mod names;
mod syntax;

use std::{collections::BTreeMap, fs, path::Path};

use serde_json::Value;

use names::Names;

const HEADER: &str = concat!(
    "// @generated from revroll ",
    env!("CARGO_PKG_VERSION"),
    " by ../generator. Never edit it.\n"
);

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not text"))
}

/// The variant and the payload of one of rustdoc's enums.
fn tagged(value: &Value) -> (&str, &Value) {
    match value.as_object().and_then(|fields| fields.iter().next()) {
        Some((variant, payload)) => (variant, payload),
        None => (text(value), &Value::Null),
    }
}

#[test]
#[ignore = "pins this version's Rust items; run it for each release"]
fn generate_rust_pins() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let json = fs::read(root.join("target/doc/revroll.json")).expect("run cargo rustdoc first");
    let document = serde_json::from_slice(&json).unwrap();
    let names = Names::new(&document);

    let mut files: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (path, item) in &names.public {
        let lines = files.entry(path.split("::").next().unwrap()).or_default();
        lines.extend(items::pins(&names, path, item));
    }

    let mut index: Vec<String> = files.keys().map(|name| format!("mod in_{name};")).collect();
    index.push("pub mod forms;\n\nstruct Implementor;\n\nuse revroll::*;\nuse serde::de::DeserializeOwned;".into());
    let imported = names.imported.take();
    let imports = imported
        .iter()
        .filter(|path| !path.ends_with("::DeserializeOwned"));
    index.extend(imports.map(|path| format!("use {path};")));

    let write = |name: &str, text: String| {
        let path = root.join(format!("tests/release/rust/pinned/{name}.rs"));
        fs::write(path, format!("{HEADER}{text}\n")).unwrap();
    };
    write("mod", index.join("\n"));
    let forms: Vec<String> = names
        .public
        .iter()
        .flat_map(|(path, item)| forms::pins(&names, path, item))
        .collect();
    write(
        "forms",
        format!(
            "use revroll::*;\npub fn all() -> Vec<Vec<String>> {{ vec![\n{}\n] }}",
            forms.join("\n")
        ),
    );
    for (name, lines) in files {
        write(
            &format!("in_{name}"),
            format!("use super::*;\n{}", lines.join("\n")),
        );
    }
}
