//! Prints rustdoc's types, bounds and generics as Rust.

use serde_json::Value;

use super::{list, names::Names, tagged, text};

#[derive(Clone, Copy)]
pub struct Syntax<'a> {
    pub names: &'a Names<'a>,
    /// What `Self` stands for.
    pub this: &'a str,
    /// What an elided lifetime stands for. A free function has no `&self` to take it from.
    pub elided: Option<&'a str>,
}

fn joined(items: &Value, separator: &str, print: impl Fn(&Value) -> String) -> String {
    let printed: Vec<String> = list(items).iter().map(print).collect();
    printed.join(separator)
}

impl Syntax<'_> {
    pub fn of(self, ty: &Value) -> String {
        match tagged(ty) {
            ("resolved_path", path) => self.path(path),
            ("generic", name) if name == "Self" => self.this.into(),
            ("generic" | "primitive", name) => text(name).replace("never", "!"),
            ("tuple", items) if list(items).len() == 1 => format!("({},)", self.of(&items[0])),
            ("tuple", items) => format!("({})", joined(items, ", ", |item| self.of(item))),
            ("slice", item) => format!("[{}]", self.of(item)),
            ("array", array) => format!("[{}; {}]", self.of(&array["type"]), text(&array["len"])),
            ("impl_trait", bounds) => format!("impl {}", self.bounds(bounds)),
            ("borrowed_ref", reference) => self.reference(reference),
            ("function_pointer", pointer) => format!("fn{}", self.parenthesized(&pointer["sig"])),
            ("dyn_trait", object) => {
                let traits = joined(&object["traits"], " + ", |one| self.trait_bound(one));
                match object["lifetime"].as_str() {
                    Some(lifetime) => format!("dyn {traits} + {}", self.lifetime(lifetime)),
                    None => format!("dyn {traits}"),
                }
            }
            ("qualified_path", path) => {
                let (owner, name) = (self.of(&path["self_type"]), text(&path["name"]));
                format!("<{owner} as {}>::{name}", self.path(&path["trait"]))
            }
            _ => panic!("teach the generator the type {ty}"),
        }
    }

    fn lifetime(self, name: &str) -> String {
        self.elided.filter(|_| name == "'_").unwrap_or(name).into()
    }

    fn reference(self, reference: &Value) -> String {
        let lifetime = self.lifetime(reference["lifetime"].as_str().unwrap_or("'_"));
        let mut head = format!("&{lifetime} ").replace("'_ ", "");
        if reference["is_mutable"] == true {
            head += "mut ";
        }
        let target = self.of(&reference["type"]);
        match tagged(&reference["type"]).0 {
            "dyn_trait" | "impl_trait" if target.contains('+') => format!("{head}({target})"),
            _ => head + &target,
        }
    }

    pub fn path(self, path: &Value) -> String {
        self.path_with(path, Vec::new())
    }

    /// `constraints` are further associated types, such as `Err = String`.
    pub fn path_with(self, path: &Value, constraints: Vec<String>) -> String {
        let name = self.names.of(&path["id"]);
        if let Some(call) = path["args"].get("parenthesized") {
            return name + &self.parenthesized(call);
        }
        let angled = &path["args"]["angle_bracketed"];
        let own = list(&angled["args"]).iter().map(|arg| match tagged(arg) {
            ("lifetime", name) => self.lifetime(text(name)),
            ("type", ty) => self.of(ty),
            (_, constant) => text(&constant["expr"]).into(),
        });
        let bound = list(&angled["constraints"]).iter().map(|constraint| {
            let name = text(&constraint["name"]);
            match tagged(&constraint["binding"]) {
                ("equality", term) => format!("{name} = {}", self.of(&term["type"])),
                (_, bounds) => format!("{name}: {}", self.bounds(bounds)),
            }
        });
        angle(
            &name,
            &own.chain(bound).chain(constraints).collect::<Vec<_>>(),
        )
    }

    fn parenthesized(mut self, call: &Value) -> String {
        self.elided = None;
        // A function pointer's inputs are pairs of name and type.
        let inputs = joined(&call["inputs"], ", ", |input| {
            self.of(input.get(1).unwrap_or(input))
        });
        format!("({inputs}){}", self.output(&call["output"]))
    }

    pub fn output(self, ty: &Value) -> String {
        match ty {
            Value::Null => String::new(),
            _ => format!(" -> {}", self.of(ty)),
        }
    }

    fn trait_bound(self, bound: &Value) -> String {
        let binder = match self.params(&bound["generic_params"]).as_slice() {
            [] => String::new(),
            params => angle("for", params) + " ",
        };
        let maybe = if bound["modifier"] == "maybe" {
            "?"
        } else {
            ""
        };
        format!("{binder}{maybe}{}", self.path(&bound["trait"]))
    }

    pub fn bounds(self, bounds: &Value) -> String {
        joined(bounds, " + ", |bound| match tagged(bound) {
            ("trait_bound", bound) => self.trait_bound(bound),
            ("outlives", name) => self.lifetime(text(name)),
            (_, captured) => {
                let names = joined(captured, ", ", |one| self.lifetime(text(tagged(one).1)));
                format!("use<{names}>")
            }
        })
    }

    /// Declarations, without those that stand for an `impl Trait` argument.
    pub fn params(self, params: &Value) -> Vec<String> {
        let declare = |param: &Value| {
            let name = text(&param["name"]);
            let declared = match tagged(&param["kind"]) {
                ("const", kind) => format!("const {name}: {}", self.of(&kind["type"])),
                ("type", kind) => format!("{name}: {}", self.bounds(&kind["bounds"])),
                (_, kind) => format!(
                    "{name}: {}",
                    joined(&kind["outlives"], " + ", |one| text(one).into())
                ),
            };
            declared.trim_end_matches(": ").to_owned()
        };
        written(params).map(declare).collect()
    }

    pub fn predicates(self, generics: &Value) -> Vec<String> {
        let print = |predicate| match tagged(predicate) {
            ("bound_predicate", it) => {
                format!("{}: {}", self.of(&it["type"]), self.bounds(&it["bounds"]))
            }
            (_, it) => {
                let outlives = joined(&it["outlives"], " + ", |one| text(one).into());
                format!("{}: {outlives}", text(&it["lifetime"]))
            }
        };
        list(&generics["where_predicates"])
            .iter()
            .map(print)
            .collect()
    }
}

fn written(params: &Value) -> impl Iterator<Item = &Value> {
    list(params)
        .iter()
        .filter(|param| param["kind"]["type"]["is_synthetic"] != true)
}

pub fn param_names(params: &Value) -> Vec<String> {
    written(params)
        .map(|param| text(&param["name"]).into())
        .collect()
}

pub fn angle(name: &str, args: &[String]) -> String {
    match args {
        [] => name.into(),
        _ => format!("{name}<{}>", args.join(", ")),
    }
}
