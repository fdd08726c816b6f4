//! `revroll drill`.

use crate::support::*;

struct Drill {
    lab: &'static Lab,
    fleet: Fleet,
    real: Ref,
    file: String,
}

impl Drill {
    fn new(name: &str, layout: Layout, gates: Value) -> Self {
        let lab = Lab::shared();
        lab.controller();
        let fleet = lab.fleet_with(
            name,
            FleetOptions {
                layout,
                ..FleetOptions::default()
            },
        );
        let real = fleet.populate(Claim::sample(1)).remove(0);
        let cohorts = json!([
            {"name": "canary", "selector": {"matchLabels": {"env": "sandbox"}}, "size": 1},
            {"name": "rest", "approval": "Required"},
        ]);
        let run = json!({
            "apiVersion": "revroll.dev/v1alpha1", "kind": "RevisionRollout", "metadata": {"name": "next"},
            "spec": {
                "composition": name, "target": {"revision": 2}, "cohorts": cohorts, "gates": gates,
                "errorGrace": "5s", "probes": {"runIn": "Controller", "timeout": "60s"},
            },
        });
        Self {
            lab,
            file: lab.write(&format!("{name}.json"), run.to_string()),
            fleet,
            real,
        }
    }

    fn run(&self, args: &[&str]) -> Output {
        self.lab.revroll(
            &[
                &["drill", "-f", &self.file, "--timeout", "3m", "-o", "json"][..],
                args,
            ]
            .concat(),
        )
    }

    fn leftovers(&self) -> Vec<String> {
        let kinds = "compositions,compositionrevisions,namespaces,validatingadmissionpolicies,validatingadmissionpolicybindings,revroll,leases";
        let all = self
            .lab
            .kubectl(&["get", kinds, "--all-namespaces", "-o", "name"])
            .success()
            .stdout;
        all.lines()
            .filter(|name| name.contains(&format!("drill-{}", self.fleet.composition)))
            .map(str::to_owned)
            .collect()
    }

    fn left_no_trace(&self) {
        self.lab
            .wait_until("the garbage collector", || self.leftovers().is_empty());
        assert_eq!(self.fleet.claims(), std::slice::from_ref(&self.real));
        assert_eq!(self.fleet.databases().len(), 1);
        assert_eq!(
            (
                self.fleet.history(&self.real),
                self.fleet.orders(&self.real).unwrap()
            ),
            (vec![1], 25)
        );
        assert_eq!(self.fleet.revisions().len(), 1);
    }
}

fn login() -> Value {
    json!({"name": "login", "connectivity": {"postgres": {"query": "select count(*) from orders"}}})
}

/// Each check as `name: passed: detail`.
#[track_caller]
fn checks(output: &Output, code: i32) -> Vec<String> {
    assert_eq!(output.code, code, "{output:#?}");
    let line = |check: &Value| {
        format!(
            "{}: {}: {}",
            check["name"].as_str().unwrap(),
            check["passed"],
            check["detail"].as_str().unwrap()
        )
    };
    output.json()["checks"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[test]
fn a_drill_shows_that_a_gate_halts_the_run_and_that_without_it_nothing_does() {
    let drill = Drill::new("catch", Layout::Claim, json!([login()]));
    let lock_out = ["--yes", "--replace", "127.0.0.0/8=10.20.0.0/16"];

    let caught = checks(&drill.run(&lock_out), 0);
    assert!(
        caught[1]
            .starts_with("broken-revision-halts: true: LoginRefused, cohort canary, gate login"),
        "{caught:#?}"
    );
    assert_eq!(
        caught[2],
        "later-claims-stay: true: 1 of 2 claims stayed on the good revision"
    );
    assert!(
        caught[3].starts_with("next-revision-waits: true"),
        "{caught:#?}"
    );
    drill.left_no_trace();

    let missed = checks(
        &drill.run(&[&lock_out[..], &["--without-gate", "login"]].concat()),
        3,
    );
    assert_eq!(
        missed[1],
        "broken-revision-halts: false: Completed, with 2 of 2 claims verified"
    );
    drill.left_no_trace();
}

#[test]
fn the_built_in_faults_halt_before_any_claim_moves() {
    let layout = if Lab::shared().options().crossplane == Version::V2 {
        Layout::Namespaced
    } else {
        Layout::LegacyComposite
    };
    let drill = Drill::new("built-in", layout, json!([]));
    for fault in [&[][..], &["--fault", "missing-function"]] {
        let found = checks(&drill.run(&[&["--yes"][..], fault].concat()), 0);
        assert_eq!(
            found[2],
            "later-claims-stay: true: 2 of 2 claims stayed on the good revision"
        );
    }
    drill.left_no_trace();
}

#[test]
fn a_drill_asks_first_and_a_gate_that_fails_everything_proves_nothing() {
    let never = json!({"name": "never", "connectivity": {"tcp": {}, "expect": "false"}});
    let drill = Drill::new("asks", Layout::Claim, json!([never]));

    let unasked = drill.run(&[]);
    assert!(
        unasked.code == 2
            && unasked
                .stderr
                .contains("2 claims of kind Database.asks.example.org"),
        "{unasked:#?}"
    );
    assert_eq!(
        parse_yaml(&drill.run(&["--dry-run"]).success().stdout)
            .unwrap()
            .len(),
        11
    );
    assert_eq!(drill.leftovers(), [""; 0]);

    let [only] = checks(&drill.run(&["--yes"]), 3).try_into().unwrap();
    assert!(
        only.starts_with("good-revision-passes: false: ExpectationFailed, gate never"),
        "{only}"
    );
    drill.left_no_trace();
}

#[test]
fn no_real_claim_can_use_the_copy_and_a_killed_drill_is_cleaned_up() {
    let endless = json!({"name": "endless", "job": {"image": "example.org/shell:1", "command": ["sleep", "600"]}});
    let drill = Drill::new("killed", Layout::Claim, json!([endless]));
    let lab = drill.lab;
    let start = || {
        let process = lab.spawn(
            "drill",
            lab.revroll_command()
                .args(["drill", "-f", &drill.file, "--yes"]),
        );
        lab.wait_until("the first run", || {
            drill
                .leftovers()
                .iter()
                .any(|name| name.starts_with("claimpromotion"))
        });
        process
    };

    let process = start();
    let copy = drill
        .leftovers()
        .iter()
        .find_map(|name| Some(name.strip_prefix("namespace/")?.to_owned()))
        .unwrap();
    let composite = Ref::of(&drill.fleet.composite(&drill.real));
    let refusal = lab
        .try_patch(
            &composite,
            json!({"spec": {"compositionRef": {"name": copy}}}),
        )
        .unwrap_err();
    assert!(
        format!("{refusal:#}").contains("only a drill's own claims"),
        "{refusal:#}"
    );
    process.kill();
    assert!(drill.run(&["--yes"]).stderr.contains("--clean-up"));
    drill.run(&["--clean-up"]).success();
    drill.left_no_trace();

    let process = start();
    process.terminate();
    lab.wait_until("the drill to end", || process.exit_code() == Some(1));
    drill.left_no_trace();
}

#[test]
fn a_drill_that_adopts_a_real_resource_neither_breaks_nor_deletes_it() {
    let drill = Drill::new("shared", Layout::Claim, json!([]));
    let (lab, fleet) = (drill.lab, &drill.fleet);
    let bucket = "resources:\n  logs:\n    apiVersion: {{ provider }}\n    kind: Bucket\n    \
                  metadata: {annotations: {crossplane.io/external-name: shared-logs}}\n    spec: {forProvider: {}}\n";
    let revision = fleet.publish_template(&Change::Cosmetic.template().replacen(
        "resources:\n",
        bucket,
        1,
    ));
    fleet.move_to(&drill.real, &revision);
    lab.wait_until("the real bucket", || {
        fleet.resources(&drill.real).contains_key("logs")
    });

    let output = drill.run(&["--yes"]);

    assert!(
        output.code == 1 && output.stderr.contains("the same external resource"),
        "{output:#?}"
    );
    assert_eq!(fleet.claims().len(), 3);
    assert!(
        !drill
            .leftovers()
            .iter()
            .any(|name| name.starts_with("revisionrollout"))
    );
}
