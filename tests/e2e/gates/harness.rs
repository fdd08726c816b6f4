//! A small fleet with a run over it.

use crate::support::*;

pub struct Trial<'a> {
    pub lab: &'a Lab,
    pub fleet: Fleet,
    pub claims: Vec<Ref>,
}

impl<'a> Trial<'a> {
    /// One claim in the shared lab.
    pub fn of_one(name: &str) -> Trial<'static> {
        Trial::shared(name, FleetOptions::default(), Claim::sample(1))
    }

    pub fn shared(name: &str, options: FleetOptions, claims: Vec<Claim>) -> Trial<'static> {
        Lab::shared().controller();
        Trial::new(Lab::shared(), name, options, claims)
    }

    pub fn new(lab: &'a Lab, name: &str, options: FleetOptions, claims: Vec<Claim>) -> Self {
        let fleet = lab.fleet_with(name, options);
        Self {
            lab,
            claims: fleet.populate(claims),
            fleet,
        }
    }

    /// Starts a run to `revision`, with `spec` merged over the defaults.
    pub fn start(&self, revision: &Revision, spec: Value) -> Run<'a> {
        let name = format!("{}-r{}", self.fleet.composition, revision.number);
        let mut run = json!({
            "apiVersion": "revroll.dev/v1alpha1", "kind": "RevisionRollout", "metadata": {"name": name},
            "spec": {
                "composition": self.fleet.composition, "target": {"name": revision.name},
                "errorGrace": "5s", "probes": {"runIn": "Controller", "timeout": "60s"},
            },
        });
        json_patch::merge(&mut run["spec"], &spec);
        self.lab.apply_object(&run);
        Run {
            lab: self.lab,
            name,
        }
    }

    pub fn run(&self, change: Change, spec: Value) -> Run<'a> {
        self.start(&self.fleet.publish(change), spec)
    }

    /// What gates have created in the fleet's namespace.
    pub fn scratch(&self, api_version: &str, kind: &str) -> Vec<Value> {
        let mut objects = self.lab.list(api_version, kind, "revroll.dev/scratch");
        objects.retain(|object| object["metadata"]["namespace"] == self.fleet.composition);
        objects
    }

    pub fn scratch_claims(&self) -> Vec<Value> {
        self.scratch(&self.fleet.api_version, &self.fleet.kind)
    }

    pub fn wait_clean(&self) {
        self.lab
            .wait_until("every Job, scratch claim and copy to go", || {
                self.scratch("batch/v1", "Job").is_empty()
                    && self.scratch("v1", "ConfigMap").is_empty()
                    && self.scratch_claims().is_empty()
                    && self.fleet.databases().len() == self.claims.len()
            });
    }

    pub fn secret(&self, claim: usize) -> Ref {
        Ref::new("v1", "Secret", &self.claims[claim].name).within(&self.fleet.composition)
    }

    /// The step that restores a claim into a scratch claim.
    pub fn restore_step(&self) -> Value {
        let mut object = self.fleet.object_for(
            Claim::new("{{ scratch }}").parameter("restoreFrom", "{{ claim.metadata.name }}"),
        );
        object["metadata"] = json!({"name": "{{ scratch }}"});
        json!({"name": "copy", "object": object})
    }
}

pub struct Run<'a> {
    lab: &'a Lab,
    pub name: String,
}

impl Run<'_> {
    pub fn reference(&self) -> Ref {
        Ref::revroll("RevisionRollout", &self.name)
    }

    #[track_caller]
    pub fn completes(self) -> Self {
        self.lab.wait_for_phase(&self.name, "Completed");
        self
    }

    /// Returns the halt's message.
    #[track_caller]
    pub fn halts(&self, gate: &str, reason: &str) -> String {
        let halt = self.lab.wait_for_phase(&self.name, "Halted")["status"]["halt"].clone();
        assert_eq!(
            (&halt["gate"], &halt["reason"]),
            (&json!(gate), &json!(reason)),
            "{halt:#}"
        );
        halt["message"].as_str().unwrap().to_owned()
    }

    /// The status of a claim's promotion. Null until there is one.
    pub fn promotion(&self, claim: &str) -> Value {
        let found = self
            .lab
            .promotions(&self.name)
            .into_iter()
            .find(|promotion| promotion["spec"]["claim"]["name"] == claim);
        found.unwrap_or_default()["status"].take()
    }

    /// What a gate recorded for the first claim.
    pub fn record(&self, gate: &str) -> Value {
        let status = self.promotion("db-0");
        status["gates"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|record| record["name"] == gate)
            .cloned()
            .unwrap_or_default()
    }

    /// Requires the gate's reason, or `Passed`, and words in its evidence.
    #[track_caller]
    pub fn shows(&self, gate: &str, verdict: &str, words: &str) {
        let record = self.record(gate);
        assert_eq!(
            record.get("reason").unwrap_or(&record["outcome"]),
            verdict,
            "{record:#}"
        );
        assert!(
            record["message"]
                .as_str()
                .unwrap_or_default()
                .contains(words),
            "no {words:?} in {record:#}"
        );
        assert!(
            record["startedAt"].is_string() && record["took"].is_string(),
            "{record:#}"
        );
    }

    /// Searches everything that revroll stores, logs, exports and prints about this run.
    #[track_caller]
    pub fn never_shows(&self, secret: &str) {
        let (lab, controller) = (self.lab, self.lab.controller());
        let mut places = vec![
            controller.log(),
            http_get(&format!("http://{}/metrics", controller.address))
                .unwrap()
                .1,
        ];
        places.push(
            lab.kubectl(&[
                "get",
                "revroll,events,jobs",
                "--all-namespaces",
                "-o",
                "json",
            ])
            .success()
            .stdout,
        );
        for command in [
            ["status", "-o", "json"],
            ["status", "-o", "wide"],
            ["holdouts", "-o", "wide"],
            ["report", "-o", "html"],
        ] {
            let output = lab.revroll(&[&command[..], &[&self.name]].concat());
            places.push(output.stdout + &output.stderr);
        }
        assert!(places.iter().any(|place| place.contains(&self.name)));
        for place in places {
            assert_eq!(place.lines().find(|line| line.contains(secret)), None);
        }
    }
}

/// An advisory gate, so that one run can show many verdicts.
pub fn advisory(name: &str, mut gate: Value) -> Value {
    json_patch::merge(&mut gate, &json!({"name": name, "advisory": true}));
    gate
}
