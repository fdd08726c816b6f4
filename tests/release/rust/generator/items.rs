//! Turns one public item into the lines that pin it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    list,
    names::{Names, UNNAMEABLE},
    syntax::{Syntax, angle, param_names},
    tagged, text,
};

/// The compiler's own markers, and auto traits that no caller asks for.
const UNPINNED_TRAITS: &str =
    "Freeze RefUnwindSafe StructuralPartialEq TrivialClone Unpin UnsafeUnpin UnwindSafe";

pub fn pins(names: &Names, path: &str, item: &Value) -> Vec<String> {
    let syntax = Syntax {
        names,
        this: "Self",
        elided: None,
    };
    let (kind, inner) = tagged(&item["inner"]);
    let params = &inner["generics"]["params"];
    let applied = |name: &str| angle(name, &param_names(params));
    let generics = syntax.params(params).join(", ");
    match kind {
        "module" => vec![format!("use revroll::{path};")],
        "function" => vec![call(syntax, &Value::Null, path, inner)],
        "constant" | "static" => vec![format!(
            "values!([] {}: {path});",
            syntax.of(&inner["type"])
        )],
        "type_alias" => vec![format!(
            "same!([{generics}] {} = {});",
            applied(path),
            syntax.of(&inner["type"])
        )],
        "trait" => trait_pins(syntax, path, item),
        "struct" | "enum" => {
            let name = names.of(&item["id"]);
            let this = &applied(&name);
            if names.home(&item["id"]) != Some(path) {
                return vec![format!("same!([{generics}] {} = {this});", applied(path))];
            }
            let syntax = Syntax { this, ..syntax };
            let mut lines = match kind {
                "struct" => struct_pins(syntax, &name, inner),
                _ => enum_pins(syntax, &name, inner),
            };
            lines.extend(impl_pins(syntax, &inner["impls"]));
            lines
        }
        _ => panic!("teach the generator the {kind} {path}"),
    }
}

fn clause(predicates: &[String]) -> String {
    match predicates {
        [] => String::new(),
        _ => format!(", where {}", predicates.join(", ")),
    }
}

fn arguments(types: impl Iterator<Item = String>) -> String {
    let named: Vec<String> = ('a'..)
        .zip(types)
        .map(|(name, ty)| format!("{name}: {ty}"))
        .collect();
    named.join(", ")
}

/// `outer` is the generics of the impl or trait around the function.
fn call(syntax: Syntax, outer: &Value, callee: &str, function: &Value) -> String {
    let (own, inputs) = (&function["generics"], list(&function["sig"]["inputs"]));
    let receiver = inputs.first().filter(|input| input[0] == "self");
    let borrow = receiver.and_then(|input| input[1].get("borrowed_ref"));
    let lifetime = borrow.map(|borrow| borrow["lifetime"].as_str().unwrap_or("'s"));
    let tied = Syntax {
        elided: lifetime,
        ..syntax
    };
    let output = tied.output(&function["sig"]["output"]);
    let is_tied = output != syntax.output(&function["sig"]["output"]);

    let mut params = [
        syntax.params(&outer["params"]),
        syntax.params(&own["params"]),
    ]
    .concat();
    if is_tied && lifetime == Some("'s") {
        params.push("'s".into());
    }
    params.sort_by_key(|param| !param.starts_with('\''));
    let inputs = arguments(
        inputs
            .iter()
            .map(|input| match input[0] == "self" && is_tied {
                true => tied.of(&input[1]),
                false => syntax.of(&input[1]),
            }),
    );
    let mut explicit = param_names(&own["params"]);
    explicit.retain(|name| !name.starts_with('\''));
    let called = angle(&format!("{callee}::"), &explicit);
    let called = called.trim_end_matches(':');
    if inputs.contains(UNNAMEABLE) {
        // No user can write its argument, so only the path is pinned.
        return format!("values!([{}] _: {called});", params.join(", "));
    }
    let output = output.replace(UNNAMEABLE, "impl Sized");
    let kind = match &function["header"] {
        header if header["is_async"] == true => "async fn",
        header if header["is_const"] == true => "const fn",
        _ => "fn",
    };
    let clause = clause(&[syntax.predicates(outer), syntax.predicates(own)].concat());
    format!(
        "call!({kind} [{}] {{{called}}} ({inputs}){output}{clause});",
        params.join(", ")
    )
}

/// The name and type of each public field.
fn fields<'a>(syntax: Syntax<'a>, ids: &Value) -> Vec<(&'a str, String)> {
    let public = list(ids).iter().filter(|id| !id.is_null());
    public
        .map(|id| syntax.names.item(id))
        .map(|field| {
            (
                text(&field["name"]),
                syntax.of(&field["inner"]["struct_field"]),
            )
        })
        .collect()
}

fn braced(fields: &[(&str, String)]) -> String {
    let print = |(name, ty): &(&str, String)| {
        let raw = if ["type", "for", "match", "ref"].contains(name) {
            "r#"
        } else {
            ""
        };
        let ty = if ty.contains(UNNAMEABLE) { "_" } else { ty };
        format!("{raw}{name}: {ty}")
    };
    format!(
        "{{{}}}",
        fields.iter().map(print).collect::<Vec<_>>().join(", ")
    )
}

fn constructor(syntax: Syntax, generics: &str, name: &str, ids: &Value) -> String {
    let inputs = arguments(fields(syntax, ids).into_iter().map(|(_, ty)| ty));
    format!(
        "call!(fn [{generics}] {{{name}}} ({inputs}) -> {});",
        syntax.this
    )
}

fn struct_pins(syntax: Syntax, name: &str, inner: &Value) -> Vec<String> {
    let generics = syntax.params(&inner["generics"]["params"]).join(", ");
    let this = syntax.this;
    let public = |ids| {
        format!(
            "fields!([{generics}] {this} {});",
            braced(&fields(syntax, ids))
        )
    };
    match tagged(&inner["kind"]) {
        ("unit", _) => vec![format!("values!([{generics}] {this}: {name});")],
        ("tuple", ids) if list(ids).contains(&Value::Null) => vec![public(ids)],
        ("tuple", ids) => vec![public(ids), constructor(syntax, &generics, name, ids)],
        (_, plain) => vec![public(&plain["fields"])],
    }
}

fn enum_pins(syntax: Syntax, name: &str, inner: &Value) -> Vec<String> {
    let generics = syntax.params(&inner["generics"]["params"]).join(", ");
    let this = syntax.this;
    let (mut lines, mut units) = (Vec::new(), Vec::new());
    for variant in list(&inner["variants"])
        .iter()
        .map(|id| syntax.names.item(id))
    {
        let path = format!("{name}::{}", text(&variant["name"]));
        match tagged(&variant["inner"]["variant"]["kind"]) {
            ("plain", _) => units.push(path),
            ("tuple", ids) => lines.push(constructor(syntax, &generics, &path, ids)),
            (_, named) => {
                let fields = braced(&fields(syntax, &named["fields"]));
                lines.push(format!("variant!([{generics}] {this}: {path} {fields});"));
            }
        }
    }
    if !units.is_empty() {
        lines.insert(
            0,
            format!("values!([{generics}] {this}: {});", units.join(", ")),
        );
    }
    lines
}

fn impl_pins(syntax: Syntax, ids: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    let mut traits: BTreeMap<(String, String), Vec<String>> = BTreeMap::new();
    for block in list(ids)
        .iter()
        .map(|id| &syntax.names.item(id)["inner"]["impl"])
    {
        let trait_name = block["trait"]["path"]
            .as_str()
            .and_then(|path| path.rsplit("::").next());
        let is_unpinned = UNPINNED_TRAITS
            .split(' ')
            .any(|name| Some(name) == trait_name);
        if is_unpinned || block["is_negative"] == true || !block["blanket_impl"].is_null() {
            continue;
        }
        let this = &syntax.of(&block["for"]);
        let syntax = Syntax { this, ..syntax };
        let members = list(&block["items"]).iter().map(|id| syntax.names.item(id));
        let members = members.map(|member| (text(&member["name"]), tagged(&member["inner"])));
        let mut params = syntax.params(&block["generics"]["params"]);
        let bound = match trait_name {
            None => {
                let owner = if this.contains('<') {
                    format!("<{this}>")
                } else {
                    this.clone()
                };
                lines.extend(members.map(|(name, (kind, inner))| match kind {
                    "function" => call(
                        syntax,
                        &block["generics"],
                        &format!("{owner}::{name}"),
                        inner,
                    ),
                    _ => format!(
                        "values!([] {}: {owner}::{name});",
                        syntax.of(&inner["type"])
                    ),
                }));
                continue;
            }
            Some("Deserialize") => {
                params.retain(|param| param != "'de");
                "DeserializeOwned".into()
            }
            Some(_) => {
                let types = members.filter(|(_, (kind, _))| *kind == "assoc_type");
                let types = types
                    .map(|(name, (_, inner))| format!("{name} = {}", syntax.of(&inner["type"])));
                syntax.path_with(&block["trait"], types.collect())
            }
        };
        let head = format!("[{}] {this}", params.join(", "));
        let clause = clause(&syntax.predicates(&block["generics"]));
        if !bound.contains(UNNAMEABLE) {
            traits.entry((head, clause)).or_default().push(bound);
        }
    }
    for ((head, clause), mut bounds) in traits {
        bounds.sort();
        lines.push(format!("impls!({head}: [{}]{clause});", bounds.join(" + ")));
    }
    lines
}

/// An implementation with only the required methods, and a call of every method.
fn trait_pins(syntax: Syntax, path: &str, item: &Value) -> Vec<String> {
    let (inner, name) = (&item["inner"]["trait"], syntax.names.of(&item["id"]));
    if syntax.names.home(&item["id"]) != Some(path) {
        return vec![format!("impls!([T: {path}] T: [{name}]);")];
    }
    let implementor = json!({"params": [{"name": format!("Z: {name}"), "kind": {"type": {}}}]});
    let (mut required, mut calls) = (Vec::new(), Vec::new());
    for member in list(&inner["items"]).iter().map(|id| syntax.names.item(id)) {
        let (method, function) = (text(&member["name"]), &member["inner"]["function"]);
        assert!(!function.is_null(), "teach the generator {path}::{method}");
        let callee = format!("<Z as {name}>::{method}");
        calls.push(call(
            Syntax {
                this: "Z",
                ..syntax
            },
            &implementor,
            &callee,
            function,
        ));
        if function["has_body"] == false {
            required.push(format!(
                "    {} {{ unreachable!() }}",
                declaration(syntax, method, function)
            ));
        }
    }
    if inner["is_dyn_compatible"] == true {
        calls.push(format!("impls!([] dyn {name}: [{name}]);"));
    }
    if !list(&inner["bounds"]).is_empty() {
        calls.push(format!(
            "impls!([Z: {name}] Z: [{}]);",
            syntax.bounds(&inner["bounds"])
        ));
    }
    [
        vec![format!("impl {name} for Implementor {{")],
        required,
        vec!["}".into()],
        calls,
    ]
    .concat()
}

fn declaration(syntax: Syntax, name: &str, function: &Value) -> String {
    let inputs = list(&function["sig"]["inputs"]).iter().map(|input| {
        let name = if input[0] == "self" { "self" } else { "_" };
        format!("{name}: {}", syntax.of(&input[1]))
    });
    format!(
        "{}fn {}({}){}{}",
        if function["header"]["is_async"] == true {
            "async "
        } else {
            ""
        },
        angle(name, &syntax.params(&function["generics"]["params"])),
        inputs.collect::<Vec<_>>().join(", "),
        syntax.output(&function["sig"]["output"]),
        clause(&syntax.predicates(&function["generics"])).trim_start_matches(','),
    )
}
