//! What people do: set the cluster up, steer runs, and edit their claims.

use revroll::{
    api::{
        names::{API_VERSION, HOLD, WINDOW},
        rollout::RevisionRollout,
        rollout_status::WaitReason,
    },
    decide::{follow_up, object::Object},
};
use serde_json::{Value, json};

use crate::{
    api::{Api, kind_of},
    crossplane::{
        self, CLAIM, COMPOSITE, COMPOSITION, INSTANCE, PAUSED, Quality, REVISION, VERSION, edited,
    },
    probes::{OUTAGE, SOAK},
    refactoring::{JOURNAL, KEEP},
    schedule::{ClaimEdit, Feature, RunEdit, Setup, Shape},
};

pub const RUN: &str = "RevisionRollout";
pub const PROMOTION: &str = "ClaimPromotion";
pub const APPROVAL: &str = "RolloutApproval";
pub const POLICY: &str = "RolloutPolicy";
pub const LOCK: &str = "Lease";

pub struct Users<'a> {
    pub api: &'a mut Api,
    pub setup: &'a Setup,
}

/// The revision that the claims start on.
pub fn base(setup: &Setup) -> &'static str {
    if setup.has(Feature::Downgrade) {
        "r2"
    } else {
        "r1"
    }
}

fn strategy(setup: &Setup) -> Value {
    let mut strategy = json!({});
    json_patch::merge(&mut strategy, &strategy_with_nulls(setup));
    strategy
}

fn strategy_with_nulls(setup: &Setup) -> Value {
    let choose = |feature: Feature, with: Value, without: Value| {
        if setup.has(feature) { with } else { without }
    };
    let canary = setup
        .has(Feature::Canary)
        .then(|| json!({"name": "canary", "size": 1}));
    let rest = json!({
        "name": "rest",
        "maxInFlight": choose(Feature::Parallel, json!(2), json!(1)),
        "maxFailures": choose(Feature::Tolerant, json!(1), json!(0)),
        "approval": choose(Feature::Approval, json!("Required"), json!("None")),
        "soak": choose(Feature::Soak, json!(SOAK), json!("0s")),
    });
    let login = setup
        .has(Feature::LoginGate)
        .then(|| json!({"name": "login", "connectivity": {"tcp": {}}}));
    let job = setup
        .has(Feature::JobGate)
        .then(|| json!({"name": "smoke", "job": {"image": "smoke"}}));
    let snapshot = json!({"apiVersion": VERSION, "kind": crossplane::SNAPSHOT, "metadata": {"name": "{{ scratch }}"}});
    let backup = setup.has(Feature::Backup).then(|| json!({"name": "backup", "when": "Before", "backup": {"steps": [{"object": snapshot}], "keep": KEEP}}));
    json!({
        "cohorts": canary.into_iter().chain([rest]).collect::<Vec<Value>>(),
        "gates": login.into_iter().chain(backup).chain(job).collect::<Vec<Value>>(),
        "timeout": "5s",
        "errorGrace": "2s", "settle": "2s",
        "windows": choose(Feature::Windows, json!([{"kind": "Allow", "schedule": "*/2 * * * *", "duration": "1m", "timeZone": "UTC"}]), json!(null)),
        "onBlocked": choose(Feature::HoldBlocked, json!("Hold"), json!("Halt")),
        "onFailure": choose(Feature::RollBack, json!("RollBack"), json!("Halt")),
    })
}

impl Users<'_> {
    pub fn create_fleet(&mut self) {
        crossplane::install(self.api, self.setup);
        if self.setup.has(Feature::Downgrade) {
            crossplane::publish(self.api, self.setup.target);
        }
        crossplane::publish(self.api, Quality::default());
        for (number, shape) in self.setup.claims.iter().enumerate() {
            self.create_claim(&format!("c{number}"), *shape);
        }
        if self.setup.has(Feature::Pinning) {
            let start = if self.setup.has(Feature::OnPublish) {
                "OnPublish"
            } else {
                "Never"
            };
            self.create(
                POLICY,
                COMPOSITION,
                json!({"start": start, "template": strategy(self.setup)}),
            );
        }
    }

    pub fn release(&mut self) {
        if self.setup.has(Feature::Downgrade) {
            return self.create_run("r1", None);
        }
        self.follow(self.setup.target);
    }

    fn follow(&mut self, quality: Quality) {
        let target = crossplane::publish(self.api, quality);
        if !(self.setup.has(Feature::Pinning) && self.setup.has(Feature::OnPublish)) {
            self.create_run(&target, None);
        }
    }

    fn create(&mut self, kind: &str, name: &str, spec: Value) {
        let object = json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec});
        self.api.create(Object(object)).ok();
    }

    fn free_name(&self) -> String {
        format!(
            "run{}",
            self.api
                .log(RUN)
                .iter()
                .filter(|change| change.before.is_none())
                .count()
                + 1
        )
    }

    fn create_run(&mut self, target: &str, supersedes: Option<&str>) {
        let mut spec = strategy(self.setup);
        let own = json!({"composition": COMPOSITION, "target": {"name": target}, "supersedes": supersedes});
        json_patch::merge(&mut spec, &own);
        if let Some(key) = crossplane::key_of(self.api, target) {
            spec["moved"] = json!([{"from": if key == "odd" { "even" } else { "odd" }, "to": key}]);
        }
        if self.setup.has(Feature::Crossing) {
            let destination = crossplane::composition_of(self.api, target);
            spec["target"]["composition"] = json!(destination);
            spec["composition"] = json!(if destination == COMPOSITION {
                crossplane::SECOND_COMPOSITION
            } else {
                COMPOSITION
            });
        }
        self.create(RUN, &self.free_name(), spec);
    }

    /// Every run that was ever created has a number, deleted or not.
    pub fn edit_run(&mut self, number: u8, edit: RunEdit) -> Option<()> {
        let mut created = self
            .api
            .log(RUN)
            .iter()
            .rev()
            .filter(|change| change.before.is_none());
        let name = created.nth(number.into())?.object().name().to_owned();
        let last = self
            .api
            .log(RUN)
            .iter()
            .rfind(|change| change.object().name() == name)?
            .object()
            .clone();
        let (run, exists): (RevisionRollout, bool) =
            (last.parse().unwrap(), self.api.get(RUN, &name).is_some());
        let steer =
            |api: &mut Api, spec: Value| drop(api.merge(RUN, &name, &json!({"spec": spec})));
        match edit {
            RunEdit::Suspend => steer(self.api, json!({"suspend": true})),
            RunEdit::Resume => steer(self.api, json!({"suspend": null})),
            RunEdit::Approve => self.approve(&run)?,
            RunEdit::Skip(number) => self.skip(
                &run,
                &edited(self.api, &format!("c{number}"))?
                    .reference()
                    .to_string(),
            ),
            RunEdit::Abort => steer(self.api, json!({"abort": true})),
            RunEdit::Recreate if !exists => {
                let mut spec = last.0["spec"].clone();
                json_patch::merge(&mut spec, &json!({"abort": null, "suspend": null}));
                self.create(RUN, &name, spec);
            }
            RunEdit::Delete | RunEdit::Recreate => self.api.delete(&last.reference()).ok()?,
            RunEdit::Retry => self.create(
                RUN,
                &self.free_name(),
                json!(follow_up::retry(&run, "").spec),
            ),
            RunEdit::RollBack | RunEdit::RollBackUnsafe => {
                let mut spec = follow_up::rollback(&run, "").spec;
                let first = edited(self.api, "c0").filter(|_| edit == RunEdit::RollBackUnsafe);
                spec.allow_unsafe
                    .extend(first.map(|claim| claim.reference().to_string()));
                self.create(RUN, &self.free_name(), json!(spec));
            }
            RunEdit::Supersede(quality) => {
                let target = crossplane::publish(self.api, quality);
                self.create_run(&target, Some(&name));
            }
            RunEdit::Follow(quality) => self.follow(quality),
            RunEdit::DeleteTarget => {
                let target = self.api.get(REVISION, run.spec.target.name.as_ref()?)?;
                // Crossplane leaves no Composition without a revision.
                self.api.all(REVISION).nth(1)?;
                self.api.delete(&target.reference()).ok()?;
            }
        }
        Some(())
    }

    pub fn skip(&mut self, run: &RevisionRollout, claim: &str) {
        let skip = [run.spec.skip.as_slice(), &[claim.to_owned()]].concat();
        self.api
            .merge(RUN, run.name(), &json!({"spec": {"skip": skip}}))
            .ok();
    }

    pub fn change_xrd(&mut self) {
        let tier = self.api.log("CompositeResourceDefinition").len();
        self.api
            .merge(
                "CompositeResourceDefinition",
                COMPOSITION,
                &json!({"spec": {"defaultTier": tier}}),
            )
            .unwrap();
        for name in self.names() {
            for kind in [CLAIM, COMPOSITE] {
                self.api
                    .merge(
                        kind,
                        &name,
                        &json!({"spec": {"parameters": {"tier": tier}}}),
                    )
                    .ok();
            }
        }
    }

    fn names(&self) -> Vec<String> {
        self.api
            .all(COMPOSITE)
            .map(|composite| composite.name().to_owned())
            .collect()
    }

    /// Owners take back all that keeps their claims where they are, and mend them.
    pub fn make_way(&mut self) {
        let annotations = json!({"metadata": {"annotations": {HOLD: null, PAUSED: null, WINDOW: null, OUTAGE: null}}});
        for name in self.names() {
            let journal = self.api.get(COMPOSITE, &name).and_then(|composite| {
                serde_json::from_str::<Value>(composite.annotation(JOURNAL)?).ok()
            });
            // What the journal itself advises.
            if let Some(journal) = journal.filter(|journal| {
                journal["trouble"]
                    .as_str()
                    .is_some_and(|trouble| trouble.contains("put it on"))
            }) {
                let kind = kind_of(&edited(self.api, &name).unwrap()).to_owned();
                self.api
                    .merge(
                        &kind,
                        &name,
                        &json!({"spec": pin(journal["from"].as_str().unwrap())}),
                    )
                    .unwrap();
            }
            for kind in [CLAIM, COMPOSITE, INSTANCE] {
                let Some(object) = self.api.get(kind, &name) else {
                    continue;
                };
                let mut annotations = annotations.clone();
                if object.annotation(JOURNAL).is_some() {
                    annotations["metadata"]["annotations"][PAUSED] = json!("true");
                }
                if [HOLD, PAUSED, WINDOW, OUTAGE]
                    .iter()
                    .any(|key| object.annotation(key).is_some())
                {
                    self.api.merge(kind, &name, &annotations).unwrap();
                }
            }
            if let Some(claim) = edited(self.api, &name)
                .filter(|claim| claim.0["spec"]["parameters"]["custom"] == true)
            {
                self.api
                    .merge(
                        kind_of(&claim),
                        &name,
                        &json!({"spec": {"parameters": {"custom": false}}}),
                    )
                    .unwrap();
            }
        }
    }

    /// Approves the plan that the run shows, if it waits for that.
    pub fn approve(&mut self, run: &RevisionRollout) -> Option<()> {
        let status = run.status.as_ref()?;
        let waiting = status
            .waiting_for
            .as_ref()
            .filter(|waiting| waiting.reason == WaitReason::Approval)?;
        let awaited = status
            .cohorts
            .iter()
            .find(|cohort| cohort.name == waiting.subject);
        let (cohort, uid) = (awaited.or(status.cohorts.last())?, run.run_ref().uid);
        let rollout = json!({"kind": RUN, "name": run.name(), "uid": uid});
        let spec = json!({"rollout": rollout, "cohort": cohort.name, "planDigest": cohort.plan_digest, "approver": "a"});
        self.create(APPROVAL, &format!("{uid}-{}", cohort.plan_digest), spec);
        Some(())
    }

    fn create_claim(&mut self, name: &str, shape: Shape) {
        let mut spec = json!({"compositionRef": {"name": crossplane::composition_of(self.api, base(self.setup))}, "parameters": {"size": 1}});
        if matches!(shape, Shape::Claim | Shape::Composite) {
            json_patch::merge(&mut spec, &pin(base(self.setup)));
        }
        let (kind, metadata) = match shape {
            Shape::Claim | Shape::AutomaticClaim => {
                (CLAIM, json!({"namespace": "apps", "name": name}))
            }
            Shape::Composite | Shape::AutomaticComposite
                if name == "c1" && self.setup.has(Feature::Family) =>
            {
                let parent = json!({"apiVersion": VERSION, "kind": COMPOSITE, "name": "c0", "uid": "parent", "controller": true});
                (
                    COMPOSITE,
                    json!({"name": name, "ownerReferences": [parent], "annotations": {"crossplane.io/composition-resource-name": "child"}}),
                )
            }
            Shape::Composite | Shape::AutomaticComposite => (COMPOSITE, json!({"name": name})),
        };
        self.api
            .create(Object(
                json!({"apiVersion": VERSION, "kind": kind, "metadata": metadata, "spec": spec}),
            ))
            .ok();
    }

    pub fn edit_claim(&mut self, number: u8, edit: ClaimEdit) -> Option<()> {
        let name = format!("c{number}");
        if matches!(edit, ClaimEdit::Delete | ClaimEdit::Create(_)) {
            for object in [CLAIM, COMPOSITE, INSTANCE]
                .map(|kind| self.api.get(kind, &name))
                .into_iter()
                .flatten()
            {
                self.api.delete(&object.reference()).ok()?;
            }
        }
        if let ClaimEdit::Create(shape) = edit {
            self.create_claim(&name, shape);
        }
        let object = if edit == ClaimEdit::Outage {
            self.api.get(INSTANCE, &name)
        } else {
            edited(self.api, &name)
        }?;
        let toggle = |key: &str| json!({"metadata": {"annotations": {key: object.annotation(key).xor(Some("true"))}}});
        let parameters = &object.0["spec"]["parameters"];
        let patch = match edit {
            ClaimEdit::Hold => toggle(HOLD),
            ClaimEdit::Window => {
                json!({"metadata": {"annotations": {WINDOW: object.annotation(WINDOW).xor(Some("*/4 * * * *;1m"))}}})
            }
            // Admission refuses that.
            ClaimEdit::Pause if object.annotation(JOURNAL).is_some() => return None,
            ClaimEdit::Pause => toggle(PAUSED),
            ClaimEdit::Outage => toggle(OUTAGE),
            ClaimEdit::Customise => {
                json!({"spec": {"parameters": {"custom": parameters["custom"] != true}}})
            }
            ClaimEdit::Resize => {
                json!({"spec": {"parameters": {"size": parameters["size"].as_u64()? + 1}}})
            }
            ClaimEdit::Pin(number) => {
                json!({"spec": pin(self.api.get(REVISION, &format!("r{number}"))?.name())})
            }
            ClaimEdit::Automate => json!({"spec": {"compositionUpdatePolicy": "Automatic"}}),
            ClaimEdit::Delete | ClaimEdit::Create(_) => return Some(()),
        };
        self.api
            .merge(kind_of(&object), &name, &patch)
            .ok()
            .map(drop)
    }
}

fn pin(revision: &str) -> Value {
    json!({"compositionUpdatePolicy": "Manual", "compositionRevisionRef": {"name": revision}})
}
