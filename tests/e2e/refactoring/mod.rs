//! Renamed keys, another Composition, and gates before the move.

mod backups;
mod compositions;
mod crashes;
mod keys;

use crate::{runs::*, support::*};

/// For `Change::RenamedKey`.
fn moved() -> Value {
    json!({"moved": [{"from": "instance", "to": "database"}]})
}

/// Publishes the Composition `<fleet>-large`, labelled `size: large`.
fn large(fleet: &Fleet, change: Change) -> (String, Revision) {
    let (name, mut composition) = (
        format!("{}-large", fleet.composition),
        fleet.composition_for(&change.template()),
    );
    composition["metadata"] = json!({"name": name, "labels": {"size": "large"}});
    (name, fleet.publish_object(composition))
}

fn uid_under(fleet: &Fleet, claim: &Ref, key: &str) -> Value {
    fleet.resources(claim).remove(key).unwrap_or_default()["metadata"]["uid"].take()
}

/// The Composition and the revision that the claim's composite refers to.
fn place(fleet: &Fleet, claim: &Ref) -> [String; 2] {
    let spec = fleet.composite(claim)["spec"].take();
    let fields = spec.get("crossplane").unwrap_or(&spec);
    ["compositionRef", "compositionRevisionRef"]
        .map(|field| text(&fields[field]["name"]).to_owned())
}

/// Requires that each claim has the very Instance that it had, under this key, with every row, and is not paused.
#[track_caller]
fn assert_kept(fleet: &Fleet, claims: &[Ref], uids: &[Value], key: &str) {
    for (claim, uid) in claims.iter().zip(uids) {
        assert_eq!(uid_under(fleet, claim, key), *uid, "{claim}");
        assert_eq!(fleet.orders(claim).unwrap(), 25, "{claim}");
        let annotations = fleet.composite(claim)["metadata"]["annotations"].take();
        assert!(
            annotations["crossplane.io/paused"].is_null()
                && annotations["revroll.dev/rekeying"].is_null(),
            "{annotations}"
        );
    }
}

fn instances(fleet: &Fleet, claims: &[Ref]) -> Vec<Value> {
    claims
        .iter()
        .map(|claim| uid_under(fleet, claim, "instance"))
        .collect()
}

fn plan(fleet: &Fleet, target: Value, spec: Value) -> Output {
    let lab = Lab::shared();
    let file = lab.write(
        &format!("{}-plan.json", fleet.composition),
        Run::object(fleet, "plan", target, spec).to_string(),
    );
    lab.revroll(&["plan", "-f", &file])
}

/// Applies these of Crossplane's fields as a GitOps tool would.
fn declare(lab: &Lab, fleet: &Fleet, claim: &Ref, fields: Value) {
    let manifest = crate::manifests::merged(claim.stub(), fleet.machinery(fields));
    let apply = [
        "apply",
        "--server-side",
        "--force-conflicts",
        "--field-manager=flux",
        "-f",
        "-",
    ];
    Output::with_input(lab.kubectl_command().args(apply), manifest.to_string()).success();
}
