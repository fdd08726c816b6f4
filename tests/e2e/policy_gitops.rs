//! Claims that GitOps manages, and the health checks in deploy/gitops.

use std::process::Command;

use revroll::expr::{Expression, Variables};

use crate::support::*;

const ARGO: &str = include_str!("../../deploy/gitops/argocd-cm.yaml");
const FLUX: &str = include_str!("../../deploy/gitops/flux-kustomization.yaml");

fn lua_literal(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    let text = |text: &str| {
        format!(
            "'{}'",
            text.bytes()
                .map(|byte| format!("\\{byte:03}"))
                .collect::<String>()
        )
    };
    match value {
        Value::Null => "nil".to_owned(),
        Value::String(string) => text(string),
        Value::Array(items) => table(items.iter().map(lua_literal).collect()),
        Value::Object(fields) => table(
            fields
                .iter()
                .map(|(k, v)| format!("[{}]={}", text(k), lua_literal(v)))
                .collect(),
        ),
        other => other.to_string(),
    }
}

/// Runs the shipped script with `obj` and none of Lua's libraries, which Argo CD leaves out by default.
fn argo_health(object: &Value) -> String {
    let settings: Value = serde_saphyr::from_str(ARGO).unwrap();
    let key = format!(
        "resource.customizations.health.revroll.dev_{}",
        object["kind"].as_str().unwrap()
    );
    let (script, object) = (lua_literal(&settings["data"][key]), lua_literal(object));
    let program = format!(
        "io.write(assert(load({script}, 'health', 't', {{obj = {object}, ipairs = ipairs}}))().status)"
    );
    let lua = tools::install("lua").unwrap().join("lua");
    Output::with_input(Command::new(lua).arg("-"), &program)
        .success()
        .stdout
}

fn flux_health(run: &Value) -> &'static str {
    let kustomization: Value = serde_saphyr::from_str(FLUX).unwrap();
    let holds = |name: &str| {
        let source = kustomization["spec"]["healthCheckExprs"][0][name]
            .as_str()
            .unwrap();
        Expression::compile(source, &["status"])
            .unwrap()
            .is_true(&Variables::default().with("status", &run["status"]))
            .unwrap()
    };
    ["failed", "current"]
        .into_iter()
        .find(|name| holds(name))
        .unwrap_or("inProgress")
}

#[test]
fn argo_cd_and_flux_read_every_state_of_a_run() {
    let stalled =
        json!([{"type": "Stalled", "status": "True", "message": "spec.target: no such revision"}]);
    for (mut status, argo, flux) in [
        (json!({"phase": "Pending"}), "Progressing", "inProgress"),
        (json!({"phase": "Progressing"}), "Progressing", "current"),
        (
            json!({"phase": "Pending", "waitingFor": {"reason": "Lock"}}),
            "Progressing",
            "current",
        ),
        (
            json!({"phase": "Progressing", "waitingFor": {"reason": "Approval"}}),
            "Suspended",
            "current",
        ),
        (
            json!({"phase": "Pending", "conditions": stalled}),
            "Degraded",
            "failed",
        ),
        (json!({"phase": "Halted"}), "Degraded", "failed"),
        (json!({"phase": "Aborted"}), "Degraded", "failed"),
        (
            json!({"phase": "Aborted", "supersededBy": "fix", "conditions": stalled}),
            "Healthy",
            "current",
        ),
        (json!({"phase": "Completed"}), "Healthy", "current"),
    ] {
        status["observedGeneration"] = 1.into();
        let mut run =
            json!({"kind": "RevisionRollout", "metadata": {"generation": 1}, "status": status});
        assert_eq!(
            (argo_health(&run).as_str(), flux_health(&run)),
            (argo, flux),
            "{status}"
        );
        run["metadata"]["generation"] = 2.into();
        assert_eq!(argo_health(&run), "Progressing");
    }
    let policy = |status: Value| {
        argo_health(&json!({"kind": "RolloutPolicy", "metadata": {}, "status": status}))
    };
    assert_eq!(
        [policy(Value::Null), policy(json!({"conditions": stalled}))],
        ["Progressing", "Degraded"]
    );
}

#[test]
fn a_claim_whose_manifest_declares_its_revision_moves_by_the_printed_patch() {
    let lab = Lab::shared();
    let fleet = lab.fleet("declared");
    let claims = fleet.populate(Claim::sample(2));
    let mut manifest = fleet.object_for(Claim::sample(2).remove(1));
    manifest["spec"]["compositionRevisionRef"] = json!({"name": fleet.revisions()[0].name});
    let sync = |manifest: &Value| {
        let file = lab.write("declared.json", manifest.to_string());
        lab.kubectl(&[
            "apply",
            "--server-side",
            "--force-conflicts",
            "--field-manager=flux",
            "-f",
            &file,
        ])
        .success();
    };
    sync(&manifest);
    lab.controller();
    let policy = "apiVersion: revroll.dev/v1alpha1\nkind: RolloutPolicy\nmetadata: {name: declared}\nspec: {start: OnPublish}";
    let policy = Ref::of(&lab.apply(policy)[0]);
    lab.wait_for(&policy, "a proven revision", |policy| {
        policy["status"]["proven"].is_string()
    });
    fleet.publish(Change::Good);
    lab.wait_for(&policy, "its run", |policy| {
        policy["status"]["lastRollout"] == "declared-r2"
    });
    let run = lab.wait_for_phase("declared-r2", "Completed");
    assert_eq!(
        (argo_health(&run).as_str(), flux_health(&run)),
        ("Healthy", "current")
    );
    assert_eq!(
        (
            argo_health(&lab.get(&policy)).as_str(),
            fleet.desired(&claims[1])
        ),
        ("Healthy", Some(1))
    );

    let patch = lab
        .revroll(&["holdouts", "declared-r2", "-o", "patch"])
        .success()
        .stdout;
    assert!(patch.contains("# Declared by flux"), "{patch}");
    json_patch::merge(&mut manifest, &serde_saphyr::from_str(&patch).unwrap());
    sync(&manifest);
    lab.wait_for(&policy, "its follow-up", |policy| {
        policy["status"]["lastRollout"] == "declared-r2-holdouts"
    });
    let collected = lab.wait_for_phase("declared-r2-holdouts", "Completed");
    assert_eq!(
        (
            &collected["status"]["counts"]["verified"],
            fleet.observed(&claims[1])
        ),
        (&json!(2), Some(2))
    );
}
