//! The kinds that the lab's upjet provider serves, and their CRDs.

use std::{collections::BTreeMap, sync::LazyLock};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{kubernetes::crd::strings, provider::kinds::Served};

static KINDS: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("kinds.yaml")).expect("kinds.yaml is valid")
});

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Kind {
    pub kind: String,
    pub service: String,
    cluster_version: String,
    /// How the ID begins, if the cloud chooses it. Otherwise it is the object's name.
    pub id_prefix: Option<String>,
    pub arguments: BTreeMap<String, Argument>,
    /// Strings that only `atProvider` has.
    #[serde(default)]
    attributes: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Argument {
    pub shape: Shape,
    /// What the cloud chooses. Such an argument keeps its value when a spec drops it, and any other is reset.
    pub computed: Option<Value>,
    /// Waits for the maintenance window, unless `applyImmediately` is set.
    pub deferred: bool,
    /// Terraform would replace the resource to change it.
    pub force_new: bool,
    pub late_init: LateInit,
    pub reference: Option<Reference>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Shape {
    #[default]
    String,
    Number,
    Boolean,
    Set,
    Map,
    /// Given as `<name>SecretRef`, and never reported.
    Secret,
    /// A set of objects, each with `name`, `value` and `applyMethod`.
    Parameters,
    /// An object with `minSize`, `maxSize` and `desiredSize`.
    Scaling,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum LateInit {
    #[default]
    Always,
    Never,
    UnlessInitProvider,
}

/// The two fields from which an argument may be resolved to the external names of another kind.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reference {
    pub kind: String,
    pub field: String,
    pub selector: String,
}

pub fn definitions() -> Vec<Value> {
    KINDS.iter().flat_map(Kind::definitions).collect()
}

impl Kind {
    pub fn named(name: &str) -> Result<&'static Self> {
        let found = KINDS.iter().find(|kind| kind.kind == name);
        found.with_context(|| format!("the lab's cloud has no {name}"))
    }

    pub fn api_version(&self, namespaced: bool) -> String {
        self.served(&format!("{}.aws", self.service))
            .api_version(namespaced)
    }

    fn served<'a>(&'a self, prefix: &'a str) -> Served<'a> {
        Served {
            kind: &self.kind,
            prefix,
            domain: "upbound.io",
            cluster_version: &self.cluster_version,
            namespaced_version: "v1beta1",
        }
    }

    fn definitions(&self) -> Vec<Value> {
        let prefix = format!("{}.aws", self.service);
        self.served(&prefix).definitions(|namespaced| {
            let settings = self.settings(namespaced);
            json!({
                "spec": {"forProvider": settings, "initProvider": settings},
                "status": {"atProvider": self.observation()},
            })
        })
    }

    fn settings(&self, namespaced: bool) -> Value {
        let mut fields = json!({});
        for (name, argument) in &self.arguments {
            if argument.shape == Shape::Secret {
                let keys = ["key", "name", "namespace"];
                let keys = if namespaced { &keys[..2] } else { &keys };
                fields[format!("{name}SecretRef")] = strings(keys, &[]);
                continue;
            }
            fields[name] = argument.shape.schema();
            if let Some(reference) = &argument.reference {
                reference.declare(argument.shape, &mut fields);
            }
        }
        json!({"type": "object", "properties": fields})
    }

    fn observation(&self) -> Value {
        let attributes = self.attributes.iter().map(String::as_str);
        let mut schema = strings(&[], &attributes.chain(["arn", "id"]).collect::<Vec<_>>());
        for (name, argument) in &self.arguments {
            if argument.shape != Shape::Secret {
                schema["properties"][name] = argument.shape.schema();
            }
        }
        schema["properties"]["tagsAll"] = Shape::Map.schema();
        schema
    }
}

impl Shape {
    /// What Terraform holds for an argument that nobody has set.
    pub fn zero(self) -> Value {
        match self {
            Self::String | Self::Secret => json!(""),
            Self::Number => json!(0),
            Self::Boolean => json!(false),
            Self::Set | Self::Parameters => json!([]),
            Self::Map | Self::Scaling => json!({}),
        }
    }

    fn schema(self) -> Value {
        let (string, number) = (json!({"type": "string"}), json!({"type": "number"}));
        match self {
            Self::String | Self::Secret => string,
            Self::Number => number,
            Self::Boolean => json!({"type": "boolean"}),
            Self::Set => json!({"type": "array", "items": string, "x-kubernetes-list-type": "set"}),
            Self::Map => {
                json!({"type": "object", "additionalProperties": string, "x-kubernetes-map-type": "granular"})
            }
            Self::Parameters => {
                json!({"type": "array", "items": strings(&[], &["applyMethod", "name", "value"])})
            }
            Self::Scaling => {
                json!({"type": "object", "properties": {"desiredSize": number, "maxSize": number, "minSize": number}})
            }
        }
    }
}

impl Reference {
    fn declare(&self, shape: Shape, fields: &mut Value) {
        let policy = json!({"type": "object", "properties": {
            "resolution": {"type": "string", "enum": ["Required"], "default": "Required"},
            "resolve": {"type": "string", "enum": ["Always", "IfNotPresent"]},
        }});
        let mut one = strings(&["name"], &[]);
        one["properties"]["policy"] = policy.clone();
        fields[&self.field] = match shape {
            Shape::Set => json!({"type": "array", "items": one}),
            _ => one,
        };
        fields[&self.selector] = json!({"type": "object", "properties": {
            "matchControllerRef": {"type": "boolean"},
            "matchLabels": {"type": "object", "additionalProperties": {"type": "string"}},
            "policy": policy,
        }});
    }
}
