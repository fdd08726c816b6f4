//! Starting runs on the shared lab, and reading what became of them.

use crate::support::*;

pub struct Run {
    pub name: String,
}

impl Run {
    /// The run `<composition>-<suffix>`: the sandbox claim first, then the rest two at a time. `spec` overrides that.
    pub fn start(fleet: &Fleet, suffix: &str, target: &Revision, spec: Value) -> Self {
        let lab = Lab::shared();
        lab.controller();
        let object = Self::object(fleet, suffix, json!({"revision": target.number}), spec);
        Self::named(
            lab.apply_object(&object)["metadata"]["name"]
                .as_str()
                .unwrap(),
        )
    }

    pub fn object(fleet: &Fleet, suffix: &str, target: Value, overrides: Value) -> Value {
        let mut spec = json!({
            "composition": fleet.composition,
            "target": target,
            "cohorts": [
                {"name": "canary", "selector": {"matchLabels": {"env": "sandbox"}}, "size": 1},
                {"name": "rest", "maxInFlight": 2},
            ],
            "probes": {"runIn": "Controller"},
            "errorGrace": "30s",
        });
        json_patch::merge(&mut spec, &overrides);
        let name = format!("{}-{suffix}", fleet.composition);
        json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RevisionRollout", "metadata": {"name": name}, "spec": spec})
    }

    pub fn named(name: &str) -> Self {
        Self {
            name: name.trim().rsplit('/').next().unwrap().to_owned(),
        }
    }

    /// Runs `revroll <verb> <this run> <more>`.
    pub fn command(&self, verb: &str, more: &[&str]) -> Output {
        Lab::shared().revroll(&[&[verb, &self.name], more].concat())
    }

    pub fn reference(&self) -> Ref {
        Ref::revroll("RevisionRollout", &self.name)
    }

    /// The status, once the run is in this phase and none of its claims is in flight.
    #[track_caller]
    pub fn wait(&self, phase: &str) -> Value {
        Lab::shared().wait_for_phase(&self.name, phase);
        self.until("no claim in flight", |status| {
            status["counts"]["inFlight"] == 0
        })
    }

    /// Requires that the run completes with so many claims verified.
    #[track_caller]
    pub fn verifies(&self, claims: u32) {
        let status = self.wait("Completed");
        assert_eq!(
            status["counts"]["verified"],
            claims,
            "{}",
            self.command("holdouts", &[]).stdout
        );
    }

    #[track_caller]
    pub fn waiting_for(&self, reason: &str) -> Value {
        self.until(&format!("a wait for {reason}"), |status| {
            status["waitingFor"]["reason"] == reason
        })
    }

    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        Lab::shared().wait_for(&self.reference(), what, |run| holds(&run["status"]))["status"]
            .clone()
    }

    /// The status of a claim's promotion, or null.
    pub fn promotion(&self, claim: &Ref) -> Value {
        let found = Lab::shared()
            .promotions(&self.name)
            .into_iter()
            .find(|it| it["spec"]["claim"]["name"] == claim.name);
        found.map_or(Value::Null, |promotion| promotion["status"].clone())
    }

    #[track_caller]
    pub fn wait_promotion(&self, claim: &Ref, phase: &str) -> Value {
        Lab::shared().wait_until(&format!("{claim} to be {phase}"), || {
            self.promotion(claim)["phase"] == phase
        });
        self.promotion(claim)
    }
}

pub fn revisions(fleet: &Fleet, claims: &[Ref]) -> Vec<i64> {
    claims
        .iter()
        .map(|claim| fleet.desired(claim).unwrap())
        .collect()
}

/// Waits for an event with this reason about the object of this name, and returns its text.
#[track_caller]
pub fn event(about: &Ref, reason: &str) -> String {
    let lab = Lab::shared();
    lab.eventually(&format!("a {reason} event about {about}"), || {
        let is_it = |event: &Value| {
            let regarding = &event["regarding"];
            event["reason"] == reason
                && regarding["name"] == about.name
                && regarding["namespace"].as_str().unwrap_or_default() == about.namespace
        };
        let found = lab
            .list("events.k8s.io/v1", "Event", "")
            .into_iter()
            .find(is_it);
        Ok(text(&found.ok_or_else(|| anyhow::anyhow!("there is none"))?["note"]).to_owned())
    })
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is no string"))
}

pub fn time(value: &Value) -> jiff::Timestamp {
    text(value).parse().unwrap()
}

/// The next step that `revroll status` names and that has these words in it, as it is printed.
#[track_caller]
pub fn next_step(run: &Run, words: &str) -> std::process::Command {
    let shown = run.command("status", &[]).stdout;
    let mut steps = shown.lines().skip_while(|line| *line != "Next:");
    let step = steps.find(|line| line.split('#').next().unwrap().contains(words));
    Lab::shared().shell(step.unwrap_or_else(|| panic!("no next step has {words:?}:\n{shown}")))
}

/// Runs that step.
#[track_caller]
pub fn paste(run: &Run, words: &str) -> String {
    Output::of(&mut next_step(run, words)).success().stdout
}

/// The run that a pasted command has started.
#[track_caller]
pub fn paste_run(run: &Run, words: &str) -> Run {
    Run::named(paste(run, words).lines().last().unwrap())
}
