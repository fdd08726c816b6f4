//! Publishing a fleet's Composition.

use anyhow::Context;
use serde_json::{Value, json};

use super::{Change, Fleet};
use crate::{
    Ref, Version, condition,
    crossplane::{API, COMPOSITION_LABEL, NAMESPACE},
    function,
    kubernetes::object::name,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision {
    pub name: String,
    pub number: i64,
}

impl Revision {
    pub fn reference(&self) -> Ref {
        Ref::new(API, "CompositionRevision", &self.name)
    }
}

impl Fleet {
    #[track_caller]
    pub fn publish(&self, change: Change) -> Revision {
        self.publish_template(&change.template())
    }

    #[track_caller]
    pub fn publish_template(&self, template: &str) -> Revision {
        self.publish_pipeline(json!([self.step("render", template)]))
    }

    /// Always makes a new revision, even of a pipeline that was published before.
    #[track_caller]
    pub fn publish_pipeline(&self, steps: Value) -> Revision {
        let mut composition = self.composition_for("");
        composition["spec"]["pipeline"] = steps;
        let next = self
            .revisions()
            .last()
            .map_or(1, |latest| latest.number + 1);
        composition["metadata"]["annotations"] =
            json!({"lab.example.org/publication": next.to_string()});
        self.publish_object(composition)
    }

    /// Applies the Composition as it is, and returns its current revision.
    #[track_caller]
    pub fn publish_object(&self, composition: Value) -> Revision {
        let lab = &self.lab;
        let content = |stored: &Value| {
            json!([
                stored["metadata"]["labels"],
                stored["metadata"]["annotations"],
                stored["spec"]
            ])
        };
        let before = lab.find(&Ref::of(&composition)).as_ref().map(content);
        let highest = self
            .revisions_of(name(&composition))
            .last()
            .map_or(0, |latest| latest.number);
        let changed = before != Some(content(&lab.apply_object(&composition)));
        let revision = lab.eventually("a new revision", || {
            let latest = self.revisions_of(name(&composition)).pop();
            latest
                .filter(|latest| latest.number > highest || !changed)
                .context("Crossplane made none")
        });
        if lab.options().crossplane == Version::V2 {
            lab.wait_for(&revision.reference(), "a checked pipeline", |stored| {
                condition(stored, "ValidPipeline").is_object()
            });
        }
        revision
    }

    /// The fleet's Composition with this template, unpublished.
    pub fn composition_for(&self, template: &str) -> Value {
        let mut composition = Ref::new(API, "Composition", &self.composition).stub();
        composition["spec"] = json!({
            "compositeTypeRef": {"apiVersion": self.api_version, "kind": self.composite_kind()},
            "mode": "Pipeline",
            "pipeline": [self.step("render", template)],
        });
        if self.layout.is_legacy() {
            composition["spec"]["writeConnectionSecretsToNamespace"] = json!(NAMESPACE);
        }
        composition
    }

    /// A pipeline step that has the lab's function render this template.
    pub fn step(&self, name: &str, template: &str) -> Value {
        json!({
            "step": name, "functionRef": {"name": function::NAME},
            "input": {"apiVersion": "lab.example.org/v1", "kind": "Template", "template": template},
        })
    }

    /// Oldest first.
    #[track_caller]
    pub fn revisions(&self) -> Vec<Revision> {
        self.revisions_of(&self.composition)
    }

    #[track_caller]
    fn revisions_of(&self, composition: &str) -> Vec<Revision> {
        let stored = self.lab.list(
            API,
            "CompositionRevision",
            &format!("{COMPOSITION_LABEL}={composition}"),
        );
        let revision = |stored: &Value| Revision {
            name: name(stored).into(),
            number: stored["spec"]["revision"].as_i64().unwrap_or_default(),
        };
        let mut revisions: Vec<_> = stored.iter().map(revision).collect();
        revisions.sort_by_key(|revision| revision.number);
        revisions
    }
}
