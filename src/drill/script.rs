//! Every object that a drill creates. Nothing here talks to the cluster.

use std::fmt;

use anyhow::Context;
use serde_json::{Value, json};

use crate::{
    api::{
        duration::Duration,
        gate::Check,
        names::{DRILL_LABEL, SCRATCH_LABEL},
        rollout::{RevisionRollout, RevisionRolloutSpec, Target},
        selector::{Labels, Selector},
        strategy::{Approval, Cohort, OnFailure},
        text::{counted, unique_name},
    },
    crossplane::{
        catalog::{Layout, Xrd},
        revision::composition_kind,
    },
    decide::spec::validate_gates,
    expr::{Template, Variables},
    model::object::Object,
};

const COHORT_LABEL: &str = "revroll.dev/drill-cohort";
const STAGE_LABEL: &str = "revroll.dev/drill-stage";
/// What ties a claim to a Composition or to existing resources. None of it is copied from a template.
const BINDINGS: [&str; 8] = [
    "compositionRef",
    "compositionSelector",
    "compositionRevisionRef",
    "compositionRevisionSelector",
    "resourceRef",
    "resourceRefs",
    "claimRef",
    "publishConnectionDetailsTo",
];

/// The same for every drill of a Composition, so that two cannot run at once and leftovers can be found.
pub fn name_for(composition: &str) -> String {
    unique_name(&format!("drill-{composition}"), composition, 32)
}

/// Each stage publishes a revision and starts a run to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DrillStage {
    /// The Composition as it is. It shows that the gates can pass at all.
    Good,
    Broken,
    /// A revision that is published while the run is halted.
    Next,
}

impl fmt::Display for DrillStage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

pub struct Parts {
    /// With what it inherits from its policy.
    pub run: RevisionRolloutSpec,
    /// The specs of the two Compositions.
    pub good: Value,
    pub broken: Value,
    pub fault: String,
    pub xrd: Xrd,
    /// The plural of the composite kind.
    pub composites: String,
    pub template: Object,
    pub is_namespaced: bool,
    /// An existing namespace to use.
    pub namespace: Option<String>,
}

pub struct Script {
    pub name: String,
    pub parts: Parts,
    pub cohorts: Vec<Cohort>,
    /// In the order of their cohorts.
    pub claims: Vec<Object>,
}

impl Script {
    pub fn new(parts: Parts) -> anyhow::Result<Self> {
        let cohorts = parts
            .run
            .strategy
            .rules
            .cohorts
            .clone()
            .filter(|cohorts| !cohorts.is_empty());
        let cohorts = cohorts.unwrap_or_else(|| vec![Cohort::of_all("all")]);
        let mut script = Self {
            name: name_for(&parts.run.composition),
            parts,
            cohorts,
            claims: Vec::new(),
        };
        // A run of one cohort needs a second claim, or none could stay behind.
        let members = script
            .cohorts
            .iter()
            .cycle()
            .take(script.cohorts.len().max(2))
            .enumerate();
        let claims = members.map(|(index, cohort)| {
            script.claim(&format!("{}-{}", script.name, index + 1), &cohort.name)
        });
        script.claims = claims.collect::<anyhow::Result<Vec<Object>>>()?;
        Ok(script)
    }

    pub(super) fn metadata(&self, name: &str) -> Value {
        json!({"name": name, "labels": {DRILL_LABEL: self.name}})
    }

    pub fn namespace(&self) -> &str {
        self.parts.namespace.as_deref().unwrap_or(&self.name)
    }

    /// `None` where the user named one.
    pub fn new_namespace(&self) -> Option<Object> {
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": self.metadata(&self.name)});
        self.parts.namespace.is_none().then_some(Object(namespace))
    }

    /// It has none of the original's labels, which a `compositionSelector` could match.
    pub fn composition(&self, stage: DrillStage) -> Object {
        let (kind, mut metadata) = (composition_kind(), self.metadata(&self.name));
        metadata["labels"][STAGE_LABEL] = json!(stage.to_string());
        let spec = if stage == DrillStage::Broken {
            &self.parts.broken
        } else {
            &self.parts.good
        };
        Object(
            json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": spec}),
        )
    }

    fn claim(&self, name: &str, cohort: &str) -> anyhow::Result<Object> {
        let (template, layout) = (&self.parts.template, self.parts.xrd.layout);
        let spec = Template::render_document(
            &template.0["spec"],
            &Variables::default().with("scratch", &json!(name)),
        );
        let mut claim = json!({
            "apiVersion": template.kind().api_version, "kind": template.kind().kind,
            "metadata": {"labels": template.labels()}, "spec": spec.context("cannot fill in the claim template")?,
        });
        let mut metadata = self.metadata(name);
        metadata["labels"][COHORT_LABEL] = json!(cohort);
        metadata["namespace"] = json!(self.parts.is_namespaced.then(|| self.namespace()));
        // Crossplane finds a claim's composite and its resources by these labels.
        for inherited in template
            .labels()
            .keys()
            .filter(|key| key.starts_with("crossplane.io/") || *key == SCRATCH_LABEL)
        {
            metadata["labels"][inherited] = Value::Null;
        }
        let mut fields: Value = BINDINGS
            .into_iter()
            .map(|field| (field, Value::Null))
            .collect();
        fields["compositionRef"] = json!({"name": self.name});
        fields["compositionUpdatePolicy"] = json!("Manual");
        json_patch::merge(&mut claim, &json!({"metadata": metadata}));
        json_patch::merge(&mut claim, &layout.patch(fields));
        if layout == Layout::Legacy || claim["spec"].get("writeConnectionSecretToRef").is_some() {
            let namespace = (!self.parts.is_namespaced).then(|| self.namespace());
            json_patch::merge(
                &mut claim,
                &json!({"spec": {"writeConnectionSecretToRef": {"name": name, "namespace": namespace}}}),
            );
        }
        Ok(Object(claim))
    }

    pub fn cohort_of<'a>(&self, claim: &'a Object) -> &'a str {
        claim.label(COHORT_LABEL).unwrap_or_default()
    }

    /// The user's run, less what would stop it for another reason than the revision: approvals, windows, conflicts.
    pub fn run(&self, stage: DrillStage) -> Object {
        let mut strategy = self.parts.run.strategy.clone();
        let cohorts = self.cohorts.iter().map(|cohort| Cohort {
            selector: Some(Selector {
                match_labels: Labels::from([(COHORT_LABEL.to_owned(), cohort.name.clone())]),
                ..Selector::default()
            }),
            namespace_selector: None,
            when: None,
            size: None,
            approval: Approval::None,
            soak: if stage == DrillStage::Broken {
                cohort.soak
            } else {
                Duration::ZERO
            },
            ..cohort.clone()
        });
        strategy.rules.cohorts = Some(cohorts.collect());
        strategy.rules.windows = None;
        strategy.rules.conflicts = None;
        strategy.on_failure = OnFailure::Halt;
        if let Some(namespace) = strategy
            .rules
            .probes
            .as_mut()
            .and_then(|probes| probes.namespace.as_mut())
        {
            self.namespace().clone_into(namespace);
        }
        let target = Target {
            match_labels: Some(Labels::from([(STAGE_LABEL.to_owned(), stage.to_string())])),
            ..Target::default()
        };
        let spec = RevisionRolloutSpec {
            composition: self.name.clone(),
            target,
            strategy,
            ..RevisionRolloutSpec::default()
        };
        let mut run = Object::from_typed(&RevisionRollout::new("", spec));
        run.0["metadata"] = self.metadata(&format!("{}-{stage}", self.name));
        run
    }

    pub fn objects(&self) -> Vec<Object> {
        let (policy, binding) = self.fence();
        let stages = [DrillStage::Good, DrillStage::Broken, DrillStage::Next]
            .into_iter()
            .flat_map(|stage| [self.composition(stage), self.run(stage)]);
        [policy, binding]
            .into_iter()
            .chain(self.new_namespace())
            .chain(self.claims.clone())
            .chain(stages)
            .collect()
    }

    pub fn summary(&self) -> String {
        let (name, parts) = (&self.name, &self.parts);
        let mut lines = vec![
            format!(
                "the Composition {name}, a copy of {}, and a broken revision of it: {}",
                parts.run.composition, parts.fault
            ),
            "an admission policy that keeps every other claim off that copy".to_owned(),
            format!(
                "{} of kind {}, with real resources behind them",
                counted(self.claims.len(), "claim"),
                parts.template.kind()
            ),
            format!(
                "three runs, of which {name}-broken should halt, and set off any alert that a halt does"
            ),
        ];
        lines.extend(
            self.new_namespace()
                .map(|_| format!("the namespace {name}")),
        );
        let rules = &parts.run.strategy.rules;
        for gate in rules.gates.iter().flatten() {
            let mut effects =
                validate_gates::creates(gate, &rules.probes.clone().unwrap_or_default());
            effects.extend(
                matches!(gate.check(), Some(Check::Webhook(_)))
                    .then(|| "calls to its webhook".to_owned()),
            );
            lines.extend(
                (!effects.is_empty())
                    .then(|| format!("for the gate {}: {}", gate.name, effects.join(", "))),
            );
        }
        format!(
            "The drill creates, and afterwards deletes:\n  - {}",
            lines.join("\n  - ")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{api::reference::Kind, drill::minimal_claim::minimal_claim};

    fn xrd(spec: Value) -> Xrd {
        Xrd {
            name: "xdbs.example.org".to_owned(),
            composite: Kind::new("example.org/v1", "XDb"),
            claim: Some(Kind::new("example.org/v1", "Db")),
            layout: Layout::Legacy,
            schema: json!({"properties": {"spec": spec}}),
            default_composition: None,
            enforced_composition: None,
            default_revision_selector: serde_json::Value::Null,
        }
    }

    fn script(template: Value, run: Value) -> Script {
        let parts = Parts {
            run: serde_json::from_value(run).unwrap(),
            good: json!({}),
            broken: json!({}),
            fault: String::new(),
            xrd: xrd(json!({})),
            composites: "xdbs".to_owned(),
            template: Object(template),
            is_namespaced: true,
            namespace: None,
        };
        Script::new(parts).unwrap()
    }

    #[test]
    fn nothing_that_binds_a_real_claim_is_copied_from_it() {
        let real = json!({
            "apiVersion": "example.org/v1", "kind": "Db", "status": {"ready": true},
            "metadata": {
                "name": "orders", "namespace": "shop", "uid": "1", "annotations": {"crossplane.io/external-name": "orders"},
                "labels": {"team": "shop", "crossplane.io/composite": "orders-x"},
            },
            "spec": {
                "database": "{{ scratch }}", "resourceRef": {"name": "orders-x"}, "compositionRevisionRef": {"name": "pg-1"},
                "writeConnectionSecretToRef": {"name": "orders"},
            },
        });
        let script = script(real, json!({"composition": "pg", "target": {}}));
        let (drill, name) = (&script.name, format!("{}-2", script.name));
        let expected = json!({
            "apiVersion": "example.org/v1", "kind": "Db",
            "metadata": {"name": name, "namespace": drill, "labels": {"team": "shop", DRILL_LABEL: drill, COHORT_LABEL: "all"}},
            "spec": {
                "database": name, "compositionRef": {"name": drill}, "compositionUpdatePolicy": "Manual",
                "writeConnectionSecretToRef": {"name": name},
            },
        });
        assert_eq!(script.claims[1].0, expected);
    }

    #[test]
    fn only_the_revision_can_stop_a_drills_run() {
        let cohorts = json!([{"name": "a", "approval": "Required", "soak": "5m", "when": "false"}, {"name": "b"}, {"name": "c"}]);
        let run = json!({"composition": "pg", "target": {"revision": 9}, "cohorts": cohorts, "onFailure": "RollBack", "supersedes": "pg-r8", "suspend": true});
        let script = script(json!({"spec": {}}), run);
        let spec = &script.run(DrillStage::Broken).0["spec"];

        assert_eq!(
            script
                .claims
                .iter()
                .map(|claim| script.cohort_of(claim))
                .collect::<Vec<&str>>(),
            ["a", "b", "c"]
        );
        assert_eq!(
            (&spec["composition"], &spec["onFailure"]),
            (&json!(script.name), &json!("Halt"))
        );
        assert_eq!(
            (&spec["cohorts"][0]["approval"], &spec["cohorts"][0]["soak"]),
            (&json!("None"), &json!("5m"))
        );
        assert_eq!(
            [
                spec["cohorts"][0].get("when"),
                spec.get("supersedes"),
                spec.get("suspend")
            ],
            [None; 3]
        );
    }

    #[test]
    fn a_minimal_claim_takes_defaults_and_guesses_nothing_else() {
        let parameters = |size: Value| {
            let inner = json!({"type": "object", "required": ["size"], "properties": {"size": size, "name": {"type": "string"}}});
            minimal_claim(&xrd(
                json!({"required": ["parameters"], "properties": {"parameters": inner}}),
            ))
        };
        assert_eq!(
            parameters(json!({"enum": ["small", "large"]})).unwrap().0["spec"],
            json!({"parameters": {"size": "small"}})
        );
        assert!(
            parameters(json!({"type": "string"}))
                .unwrap_err()
                .to_string()
                .contains("spec.parameters.size")
        );
    }
}
