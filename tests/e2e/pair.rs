//! A canary and one more claim on the shared lab, and what tests require of a run over them.

use crate::{manifests::*, runs::*, support::*};

/// The claim's name and namespace, in a template.
pub const NAME: &str = "{{ (xr.spec.claimRef or xr.metadata).name }}";
pub const HOME: &str = "{{ (xr.spec.claimRef or xr.metadata).namespace }}";

/// A canary and one more claim, on a Composition that is a map of resources.
pub struct Pair {
    pub lab: &'static Lab,
    pub fleet: Fleet,
    pub claims: Vec<Ref>,
}

pub fn template(resources: Value) -> String {
    json!({"resources": resources}).to_string()
}

/// One cohort, for a test that does not care who goes first.
pub fn together(spec: Value) -> Value {
    merged(
        json!({"cohorts": [{"name": "all", "maxInFlight": 2}]}),
        spec,
    )
}

impl Pair {
    /// Two namespaced XRs.
    pub fn new(name: &str, resources: Value) -> Self {
        Self::of(Layout::Namespaced, name, resources)
    }

    pub fn of(layout: Layout, name: &str, resources: Value) -> Self {
        Self::behaving(layout, name, Behaviour::default(), resources)
    }

    /// With a provider that behaves so from the start.
    pub fn behaving(layout: Layout, name: &str, behaviour: Behaviour, resources: Value) -> Self {
        Self::templated(layout, name, behaviour, template(resources))
    }

    pub fn templated(layout: Layout, name: &str, behaviour: Behaviour, template: String) -> Self {
        let lab = Lab::shared();
        let options = FleetOptions {
            layout,
            template: Some(template),
            ..FleetOptions::default()
        };
        let fleet = lab.fleet_with(name, options);
        fleet.provider(behaviour);
        let claims = fleet.populate(Claim::sample(2));
        Self { lab, fleet, claims }
    }

    /// Waits for each claim's workload of this kind, which a Ready claim does not vouch for.
    pub fn running(self, kind: &str) -> Self {
        for claim in &self.claims {
            self.lab
                .wait_for(&workload_of(claim, kind), "its rollout", is_rolled_out);
        }
        self
    }

    pub fn publish(&self, resources: Value) -> Revision {
        self.fleet.publish_template(&template(resources))
    }

    pub fn start(&self, target: &Revision, spec: Value) -> Run {
        Run::start(&self.fleet, &format!("r{}", target.number), target, spec)
    }

    pub fn resource(&self, claim: &Ref, key: &str) -> Value {
        self.fleet.resources(claim).remove(key).unwrap()
    }

    /// The settings in force in the cloud.
    pub fn actual(&self, claim: &Ref, key: &str) -> Value {
        self.lab.aws().actual(&self.resource(claim, key))
    }

    /// Whether the claim's workload runs this tag, and nothing else.
    pub fn runs(&self, claim: &Ref, kind: &str, tag: &str) -> bool {
        let live = self.lab.get(&workload_of(claim, kind));
        is_rolled_out(&live) && container(&live)["image"] == web(tag)["image"]
    }

    /// `revroll plan` for a run with this spec.
    pub fn run_plan(&self, target: &Revision, spec: Value, format: &str) -> Output {
        let run = Run::object(
            &self.fleet,
            "plan",
            json!({"revision": target.number}),
            spec,
        );
        let file = self.lab.write(
            &format!("{}-plan.json", self.fleet.composition),
            run.to_string(),
        );
        self.lab.revroll(&["plan", "-f", &file, "-o", format])
    }

    /// The canary's planned changes.
    pub fn plan(&self, target: &Revision) -> Vec<Value> {
        let mut plan = self.run_plan(target, json!({}), "json").json();
        serde_json::from_value(plan["claims"][0]["changes"].take()).unwrap()
    }

    /// Requires that the plan expects this of the canary's changes under `path`, and returns its note on the first.
    #[track_caller]
    pub fn expects(&self, target: &Revision, path: &str, expect: &str) -> String {
        let plan = self.plan(target);
        let changes: Vec<_> = plan
            .iter()
            .filter(|change| {
                change["path"]
                    .as_str()
                    .unwrap_or_default()
                    .starts_with(path)
            })
            .collect();
        assert!(
            !changes.is_empty(),
            "nothing changes under {path}: {plan:#?}"
        );
        assert!(
            changes.iter().all(|change| change["expect"] == expect),
            "{changes:#?}"
        );
        text(&changes[0]["expectNote"]).to_owned()
    }

    /// Requires that both claims are verified, and neither before `is_done` holds for it.
    #[track_caller]
    pub fn completes_only_after(&self, run: &Run, is_done: impl Fn(&Ref) -> bool) {
        self.completes_with(run, is_done, || {});
    }

    /// The same, while `meanwhile` plays the rest of the world.
    #[track_caller]
    pub fn completes_with(&self, run: &Run, is_done: impl Fn(&Ref) -> bool, meanwhile: impl Fn()) {
        run.until("its end", |status| {
            for claim in &self.claims {
                let verified = run.promotion(claim)["phase"] == "Verified";
                assert!(!verified || is_done(claim), "{claim} was verified too soon");
            }
            meanwhile();
            status["finishedAt"].is_string()
        });
        assert_eq!(run.wait("Completed")["counts"]["verified"], 2);
    }

    /// Requires that only the canary moved, and that it failed. Returns the status of its promotion.
    #[track_caller]
    pub fn halts_at_canary(&self, run: &Run) -> Value {
        let (status, canary) = (run.wait("Halted"), run.promotion(&self.claims[0]));
        assert_eq!(canary["phase"], "Failed", "{status:#}");
        assert_eq!(status["counts"]["verified"], 0);
        assert_eq!(revisions(&self.fleet, &self.claims), [2, 1]);
        canary
    }

    /// Requires that the plan stopped the run before anything moved. Returns its reasons.
    #[track_caller]
    pub fn is_blocked(&self, run: &Run) -> String {
        let status = run.wait("Halted");
        assert_eq!(status["halt"]["reason"], "PlanBlocked", "{status:#}");
        assert_eq!(status["counts"]["verified"], 0);
        assert_eq!(revisions(&self.fleet, &self.claims), [1, 1]);
        text(&status["halt"]["message"]).to_owned()
    }

    /// The evidence for the canary's first change.
    pub fn evidence(&self, run: &Run) -> Value {
        run.promotion(&self.claims[0])["plan"]["changes"][0]["evidence"].clone()
    }
}

pub fn workload_of(claim: &Ref, kind: &str) -> Ref {
    Ref::new("apps/v1", kind, &claim.name).within(&claim.namespace)
}

pub fn database(settings: Value) -> Value {
    json!({"db": instance(settings)})
}

#[track_caller]
pub fn assert_says(text: impl ToString, words: &str) {
    let text = text.to_string();
    assert!(text.contains(words), "{words:?} is not in: {text}");
}
