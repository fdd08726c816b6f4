//! Finishes a run that a release left with one claim verified, one converging and one planned.
//!
//! An API server chooses its own UIDs, so the stored objects get the new ones, with what the release derived
//! from them, and their times are brought forward. All else is as it was stored, the plans included.

use std::{collections::BTreeSet, fs};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use regex::{Captures, Regex};
use sha2::{Digest, Sha256};

use super::{KINDS, facts, store, stored_objects};
use crate::support::*;

const NAME: &str = "half-finished";

/// The stored plans and digests describe this text, so it never changes. Nothing in it depends on a UID.
const TEMPLATE: &str = r#"{% set identifier = "half-finished." ~ xr.spec.claimRef.name %}
resources:
  instance:
    apiVersion: {{ provider }}
    kind: Instance
    spec:
      forProvider: {identifier: {{ identifier }}, engineVersion: "15", region: eu-1, storageGB: 20, backupRetentionDays: 7}
  network:
    apiVersion: {{ provider }}
    kind: NetworkRule
    spec:
      forProvider: {instance: {{ identifier }}, cidrs: [127.0.0.0/8]}
"#;

const RUN: &str = "
apiVersion: revroll.dev/v1alpha1
kind: RevisionRollout
metadata: {name: half-finished}
spec:
  composition: half-finished
  target: {revision: 2}
  cohorts: [{name: canary, selector: {matchLabels: {env: sandbox}}}, {name: rest, approval: Required}]
  gates: [{name: expected, providerDiff: {allow: [{path: spec.forProvider.backupRetentionDays}]}}]
  errorGrace: 5s";

/// A lab of its own, since no controller may see the objects before they are all there.
struct Stage {
    lab: Lab,
    fleet: Fleet,
    claims: Vec<Ref>,
    target: Revision,
}

impl Stage {
    fn new() -> Self {
        let lab = Lab::start(Options::default());
        lab.install_crds();
        let options = FleetOptions {
            template: Some(TEMPLATE.into()),
            ..FleetOptions::default()
        };
        let fleet = lab.fleet_with(NAME, options);
        let claims = fleet.populate(Claim::sample(3));
        let target = fleet.publish_template(&TEMPLATE.replace("Days: 7", "Days: 14"));
        Self {
            lab,
            fleet,
            claims,
            target,
        }
    }

    /// The identities of Crossplane's objects, always in the same order.
    fn surroundings(&self) -> Vec<Value> {
        let revisions = self.fleet.revisions();
        let mut objects: Vec<Value> = revisions
            .iter()
            .map(|one| self.lab.get(&one.reference()))
            .collect();
        for claim in &self.claims {
            objects.extend([self.lab.get(claim), self.fleet.composite(claim)]);
            objects.extend(self.fleet.resources(claim).into_values());
        }
        let identity = |object: &Value| {
            let mut stub = Ref::of(object).stub();
            stub["metadata"]["uid"] = uid(object).into();
            stub
        };
        objects.iter().map(identity).collect()
    }

    fn retention(&self, claim: &Ref) -> Value {
        self.fleet.resources(claim)["instance"]["status"]["atProvider"]["backupRetentionDays"]
            .clone()
    }
}

fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap()
}

fn is_moved(promotion: &Value) -> bool {
    promotion["status"]["phase"] == "Verifying"
        && promotion["status"]["movedGeneration"].is_number()
}

/// How the release wrote an object's identity: its UID, its name, the start of its fingerprint, and the end of
/// its promotion's name.
fn spellings(object: &Value, run: &Value) -> [String; 4] {
    let print = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(uid(object)));
    let promotion = hex::encode(Sha256::digest(format!("{}/{}", uid(run), uid(object))));
    [
        uid(object).to_owned(),
        object["metadata"]["name"].to_string(),
        format!("\":\"{}", &print[..3]),
        promotion[..10].to_owned(),
    ]
}

/// What an approval of each cohort names, as the release computed it from the claims' UIDs and plans.
fn cohort_digests(stored: &str) -> [String; 2] {
    let objects: Vec<Value> = serde_json::from_str(stored).unwrap();
    let of_claim = |promotion: &Value| {
        let parts = [
            "/spec/claim/uid",
            "/spec/target/digest",
            "/status/plan/digest",
        ];
        let parts = parts.map(|part| promotion.pointer(part).and_then(Value::as_str).unwrap());
        hex::encode(Sha256::digest(parts.join(" ")))
    };
    ["canary", "rest"].map(|cohort| {
        let is_member = |object: &&Value| {
            object["kind"] == "ClaimPromotion" && object["spec"]["cohort"] == cohort
        };
        let plans: BTreeSet<String> = objects.iter().filter(is_member).map(of_claim).collect();
        hex::encode(Sha256::digest(String::from_iter(plans)))
    })
}

/// Replaces in one pass, so that no replacement is replaced again.
fn transplant(text: &str, old: &[String], new: &[String]) -> String {
    let any: Vec<String> = old.iter().map(|spelling| regex::escape(spelling)).collect();
    let renew = |found: &Captures| &new[old.iter().position(|one| *one == found[0]).unwrap()];
    Regex::new(&any.join("|"))
        .unwrap()
        .replace_all(text, renew)
        .into_owned()
}

fn as_if_just_stored(text: &str, stored_at: Timestamp) -> String {
    let age = stored_at.duration_until(Timestamp::now());
    let shift = |found: &Captures| format!("{:.0}", found[0].parse::<Timestamp>().unwrap() + age);
    let time = Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z").unwrap();
    time.replace_all(text, shift).into_owned()
}

fn create(lab: &Lab, object: &Value) -> Value {
    let mut object = object.clone();
    json_patch::merge(
        &mut object,
        &json!({"metadata": {"uid": null, "resourceVersion": null}}),
    );
    lab.create(&object)
}

fn finish(stored: &str) {
    let stage @ Stage {
        lab,
        fleet,
        claims,
        target,
    } = &Stage::new();
    let objects: Vec<Value> = serde_json::from_str(stored).unwrap();
    let is_ours = |object: &Value| {
        object["kind"] == "Lease" || KINDS.iter().any(|kind| object["kind"] == *kind)
    };
    let moving = objects.iter().find(|object| is_moved(object)).unwrap();
    let moving_claim = Ref::from_field(&moving["spec"]["claim"], "");

    fleet.move_to(&claims[0], target);
    lab.wait_until("the canary to converge", || {
        stage.retention(&claims[0]) == 14
    });
    lab.pause_provider(true);
    fleet.move_to(&moving_claim, target);
    fleet.wait_observed(&moving_claim, 2);

    let old_run = objects
        .iter()
        .find(|object| object["kind"] == "RevisionRollout")
        .unwrap();
    let new_run = create(lab, old_run);
    let old = objects
        .iter()
        .filter(|object| !is_ours(object))
        .chain([old_run]);
    let old: Vec<String> = old.flat_map(|object| spellings(object, old_run)).collect();
    let new = stage.surroundings().into_iter().chain([new_run.clone()]);
    let new: Vec<String> = new
        .flat_map(|object| spellings(&object, &new_run))
        .collect();
    assert_eq!(old.len(), new.len());
    let stored_at = moving["status"]["startedAt"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    let text = transplant(stored, &old, &new);
    let text = transplant(&text, &cohort_digests(stored), &cohort_digests(&text));
    let text = as_if_just_stored(&text, stored_at);

    for mut object in serde_json::from_str::<Vec<Value>>(&text)
        .unwrap()
        .into_iter()
        .filter(is_ours)
    {
        if is_moved(&object) {
            object["status"]["movedGeneration"] =
                fleet.composite(&moving_claim)["metadata"]["generation"].take();
        }
        if object["kind"] == "RevisionRollout" {
            lab.patch_status(&Ref::of(&object), json!({"status": object["status"]}));
        } else {
            create(lab, &object);
        }
    }
    let _controller = lab.start_controller(&[], &[]);
    lab.pause_provider(false);

    let run = lab.wait_for_phase(NAME, "Completed");
    assert_eq!(run["status"]["counts"]["verified"], 3, "{run:#}");
    let promotions = lab.promotions(NAME);
    assert_eq!(promotions.len(), 3);
    for promotion in &promotions {
        let status = &promotion["status"];
        assert_eq!(status["previous"]["revision"], 1, "{status:#}");
        assert_eq!(
            status["plan"]["changes"][0]["evidence"], "Observed",
            "{status:#}"
        );
    }
    for claim in claims {
        assert_eq!(
            (fleet.history(claim), stage.retention(claim)),
            (vec![1, 2], json!(14))
        );
    }
}

#[test]
fn a_half_finished_run_of_each_format_version_completes() {
    if facts::is_pinning() && !super::stored_file(NAME).exists() {
        record();
    }
    for version in fs::read_dir(facts::folder().join("stored")).unwrap() {
        finish(&fs::read_to_string(version.unwrap().path().join(format!("{NAME}.json"))).unwrap());
    }
}

fn record() {
    let stage @ Stage { lab, .. } = &Stage::new();
    let controller = lab.start_controller(&[], &[]);
    let run = Ref::of(&lab.apply(RUN)[0]);
    lab.wait_for(&run, "a call for approval", |run| {
        run["status"]["waitingFor"]["reason"] == "Approval"
    });
    lab.pause_provider(true);
    lab.revroll(&["approve", NAME]).success();
    lab.wait_until("a claim to be moved", || {
        lab.promotions(NAME).iter().any(is_moved)
    });
    controller.kill();
    store(
        NAME,
        [stage.surroundings(), stored_objects(lab, NAME)].concat(),
    );
}
