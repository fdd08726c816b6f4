//! The JSON keys, CSV columns and exit statuses of the commands that read a cluster.

use std::{fs, sync::mpsc};

use axum::{Json, Router};
use tokio::{net::TcpListener, runtime::Runtime};

use super::{
    facts::{self, Facts, keys},
    store, stored_objects,
};
use crate::support::*;

const POLICY: &str = r#"
apiVersion: revroll.dev/v1alpha1
kind: RolloutPolicy
metadata: {name: kept-run}
spec:
  supported: {last: 1}
  template:
    cohorts:
      - {name: canary, selector: {matchLabels: {env: sandbox}}}
      - {name: rest, approval: Required}
    conflicts: [{name: custom, when: claim.metadata.name == 'custom', message: ask its owner}]
    gates:
      - {name: login, connectivity: {postgres: {query: select count(*) from orders}, expect: result >= before}}
      - {name: hook, webhook: {url: "$WEBHOOK", data: {team: shop}}}
      - name: restore
        cohorts: [canary]
        backupRestore:
          steps:
            - object:
                apiVersion: kept-run.example.org/v1
                kind: Database
                metadata: {name: "{{ scratch }}"}
                spec:
                  parameters: {restoreFrom: "{{ claim.metadata.name }}"}
                  writeConnectionSecretToRef: {name: "{{ scratch }}"}
          verify:
            secret: "{{ scratch }}"
            postgres: {query: select count(*) from orders}
            expect: restored == source
    probes: {runIn: Controller}
"#;

/// Sees Crossplane's own kinds, and no claim.
const OUTSIDER: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kept-outsider}
rules: [{apiGroups: [apiextensions.crossplane.io], resources: ['*'], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kept-outsider}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kept-outsider}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: kept-outsider}]";

/// Runs commands and notes the shape of what they print.
struct Shapes {
    lab: &'static Lab,
    kubeconfig: String,
    facts: Facts,
}

impl Shapes {
    /// Beside the lab's own context there is `outsider`, so that one lab serves as several clusters.
    fn new(name: &str) -> Self {
        let lab = Lab::shared();
        lab.controller();
        let mut config: Value =
            serde_json::from_slice(&fs::read(lab.kubeconfig()).unwrap()).unwrap();
        let (mut user, mut context) = (config["users"][0].clone(), config["contexts"][0].clone());
        json_patch::merge(
            &mut user,
            &json!({"name": "outsider", "user": {"as": "kept-outsider"}}),
        );
        json_patch::merge(
            &mut context,
            &json!({"name": "outsider", "context": {"user": "outsider"}}),
        );
        config["users"].as_array_mut().unwrap().push(user);
        config["contexts"].as_array_mut().unwrap().push(context);
        let kubeconfig = lab.write(&format!("{name}-contexts"), config.to_string());
        Self {
            lab,
            kubeconfig,
            facts: Facts::new(),
        }
    }

    #[track_caller]
    fn run(&self, line: &str, code: i32) -> Output {
        let mut command = self.lab.revroll_command();
        let output = Output::of(
            command
                .args(line.split(' '))
                .env("KUBECONFIG", &self.kubeconfig),
        );
        assert_eq!(output.code, code, "{line}: {output:#?}");
        output
    }

    fn note(&mut self, form: &str, document: &Value) {
        self.facts.extend(keys(&format!("{form} "), document));
    }

    /// `variant` tells apart the forms of one command.
    #[track_caller]
    fn read(&mut self, variant: &str, line: &str, code: i32) {
        let form = format!("{variant}{}", line.split(' ').next().unwrap());
        self.note(&form, &self.run(&format!("{line} -o json"), code).json());
        let csv = self.run(&format!("{line} -o csv"), code).stdout;
        self.facts.extend(facts::columns(&form, &csv));
    }

    #[track_caller]
    fn read_run(&mut self, variant: &str, name: &str, status_code: i32) {
        self.read(variant, &format!("status {name}"), status_code);
        self.read(variant, &format!("holdouts {name}"), 0);
        self.read(variant, &format!("report {name}"), 0);
    }

    fn file(&self, kind: &str, name: &str, spec: Value) -> String {
        let mut object = Ref::revroll(kind, name).stub();
        object["spec"] = spec;
        self.lab.write(&format!("{name}.json"), object.to_string())
    }

    fn apply(&self, file: &str) -> Ref {
        Ref::of(&self.lab.apply(&fs::read_to_string(file).unwrap())[0])
    }

    fn wait_for_approval(&self, of: &Ref) {
        let waits = |object: &Value| object["status"]["waitingFor"]["reason"] == "Approval";
        self.lab.wait_for(of, "a call for approval", waits);
    }
}

/// The server's runtime, its address, and the bodies that it has got.
fn webhook() -> (Runtime, String, mpsc::Receiver<Value>) {
    let (runtime, (sender, bodies)) = (Runtime::new().unwrap(), mpsc::channel());
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let keep = async move |Json(body): Json<Value>| sender.send(body).unwrap();
    runtime.spawn(axum::serve(listener, Router::new().fallback(keep)).into_future());
    (runtime, url, bodies)
}

#[test]
fn the_commands_on_a_run_keep_their_output() {
    let mut shapes = Shapes::new("kept-run");
    let (lab, (_server, url, calls)) = (shapes.lab, webhook());
    let fleet = lab.fleet("kept-run");
    let claims = fleet.populate(
        Claim::sample(2)
            .into_iter()
            .chain(["custom", "paused"].map(Claim::new)),
    );
    lab.patch(
        &claims[3],
        json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}}),
    );
    lab.apply(&POLICY.replace("$WEBHOOK", &url));
    lab.apply(OUTSIDER);
    let run_file = |shapes: &Shapes, change: Change| {
        let number = fleet.publish(change).number;
        let spec =
            json!({"composition": "kept-run", "target": {"revision": number}, "errorGrace": "2s"});
        shapes.file("RevisionRollout", &format!("kept-run-r{number}"), spec)
    };

    let good = run_file(&shapes, Change::Good);
    shapes.read("", "inventory kept-run", 0);
    lab.wait_until("the outsider's role", || {
        lab.revroll(&["inventory", "kept-run", "--as", "kept-outsider"])
            .code
            == 3
    });
    shapes.read("", "inventory kept-run --context outsider", 3);
    shapes.read("", "pin kept-run -l env=prod --dry-run", 0);
    shapes.read("", "doctor --service-account default/powerless", 3);
    shapes.read("", &format!("plan -f {good}"), 0);

    shapes.wait_for_approval(&shapes.apply(&good));
    shapes.read_run("", "kept-run-r2", 0);
    store("awaiting-approval", stored_objects(lab, "kept-run"));
    shapes.run("status kept-run-r2 --watch --timeout 1s", 1);
    shapes.run("approve kept-run-r2", 0);
    lab.wait_for_phase("kept-run-r2", "Completed");
    shapes.read_run("", "kept-run-r2", 0);
    shapes.note("webhook gate", &calls.try_recv().unwrap());

    // The outsider is refused, which each of these reports with exit status 3.
    for command in [
        "inventory kept-run",
        "status kept-run-r2",
        "holdouts kept-run-r2",
        "report kept-run-r2",
    ] {
        shapes.read(
            "several ",
            &format!("{command} --context lab --context outsider"),
            3,
        );
    }

    let bad = run_file(&shapes, Change::BrokenNetwork);
    shapes.read(
        "several ",
        &format!("plan -f {bad} --context lab --context outsider"),
        3,
    );
    lab.wait_for_phase(&shapes.apply(&bad).name, "Halted");
    shapes.read_run("", "kept-run-r3", 3);
    store("halted", stored_objects(lab, "kept-run"));

    let back = shapes.run("rollback kept-run-r3", 0).stdout;
    lab.wait_for_phase(back.trim(), "Completed");
    shapes.read_run("", back.trim(), 0);
    shapes.run("status kept-run-r3", 3);
    store("rolled-back", stored_objects(lab, "kept-run"));

    let destructive = run_file(&shapes, Change::RenamedKey);
    shapes.read("", &format!("plan -f {destructive}"), 3);
    lab.delete(&Ref::revroll("RolloutPolicy", "kept-run"));
    shapes.read("", "unpin kept-run --dry-run", 0);
    facts::assert_kept("run-output", &shapes.facts);
}

#[test]
fn the_commands_on_a_fleet_keep_their_output() {
    let mut shapes = Shapes::new("kept-fleet");
    let lab = shapes.lab;
    let fleet = lab.fleet("kept-fleet");
    fleet.populate([
        Claim::new("moved"),
        Claim::new("held").annotation("revroll.dev/hold", "audit"),
    ]);
    // The hub is its own only member.
    let mut member = Ref::secret("revroll-system", "kept-fleet").stub();
    member["metadata"]["labels"] = json!({"member": "kept-fleet"});
    member["stringData"] = json!({"kubeconfig": fs::read_to_string(lab.kubeconfig()).unwrap()});
    let member = Ref::of(&lab.create(&member));
    let fleet_file = |shapes: &Shapes, change: Change, approval: &str| {
        let number = fleet.publish(change).number;
        let spec = json!({
            "template": {
                "composition": "kept-fleet", "target": {"revision": number}, "errorGrace": "2s",
                "gates": [{"name": "login", "connectivity": {"postgres": {}}}], "probes": {"runIn": "Controller"},
            },
            "waves": [{"name": "all", "selector": {"matchLabels": {"member": "kept-fleet"}}, "approval": approval}],
        });
        shapes.file("FleetRollout", &format!("kept-fleet-r{number}"), spec)
    };

    let good = fleet_file(&shapes, Change::Good, "Required");
    shapes.read("fleet ", &format!("plan -f {good}"), 0);
    shapes.wait_for_approval(&shapes.apply(&good));
    shapes.read("fleet ", "status kept-fleet-r2", 0);
    store("fleet-awaiting-approval", stored_objects(lab, "kept-fleet"));
    shapes.run("approve kept-fleet-r2 --wave all", 0);
    shapes.run("status kept-fleet-r2 --watch --timeout 3m", 0);
    shapes.read_run("fleet ", "kept-fleet-r2", 0);
    shapes.read("fleet ", "inventory --fleet kept-fleet-r2", 0);

    shapes.apply(&fleet_file(&shapes, Change::BrokenNetwork, "None"));
    shapes.run("status kept-fleet-r3 --watch --timeout 3m", 3);
    shapes.read_run("fleet ", "kept-fleet-r3", 3);
    store("fleet-halted", stored_objects(lab, "kept-fleet"));
    lab.delete(&member);
    facts::assert_kept("fleet-output", &shapes.facts);
}

#[test]
fn drill_keeps_its_keys() {
    let mut shapes = Shapes::new("kept-drill");
    let fleet = shapes.lab.fleet("kept-drill");
    fleet.populate(Claim::sample(1));
    let spec = json!({
        "composition": "kept-drill", "target": {"revision": 2}, "errorGrace": "2s",
        "cohorts": [{"name": "canary", "size": 1}, {"name": "rest"}],
    });
    let file = shapes.file("RevisionRollout", "kept-drill", spec);
    let verdict = shapes
        .run(&format!("drill -f {file} --yes --timeout 3m -o json"), 0)
        .json();
    shapes.note("drill", &verdict);
    facts::assert_kept("drill-output", &shapes.facts);
}
