//! The `connectivity` gate, in Jobs and in the controller.

use super::harness::{Trial, advisory};
use crate::support::*;

const COUNT: &str = "select count(*) from orders";

fn login() -> Value {
    json!({"name": "login", "connectivity": {"postgres": {"query": COUNT}, "expect": "result >= before"}})
}

fn tcp() -> Value {
    json!({"name": "port", "connectivity": {"tcp": {}}})
}

#[test]
fn probe_jobs_pass_a_good_revision_and_catch_a_broken_network() {
    let trial = Trial::of_one("probe-jobs");
    let (lab, namespace) = (trial.lab, trial.fleet.composition.as_str());
    let enforce =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    lab.patch(&Ref::new("v1", "Namespace", namespace), enforce);
    let probes = json!({"runIn": "Job", "podLabels": {"app": "{{ claim.metadata.name }}"}});

    let good = trial.run(Change::Good, json!({"probes": probes, "gates": [login()]}));
    let mut pod = None;
    lab.wait_until("a probe's Pod", || {
        pod = trial.scratch("v1", "Pod").pop();
        pod.is_some()
    });
    let pod = pod.unwrap();
    assert_eq!(pod["metadata"]["labels"]["app"], "db-0");
    assert_eq!(pod["spec"]["automountServiceAccountToken"], false);
    assert_eq!(
        pod["spec"]["readinessGates"][0]["conditionType"],
        "revroll.dev/never-ready"
    );
    good.completes().shows(
        "login",
        "Passed",
        "postgres `select count(*) from orders` gave 25 (before: 25)",
    );
    trial.wait_clean();

    let bad = trial.run(
        Change::BrokenNetwork,
        json!({"probes": probes, "gates": [tcp(), login()]}),
    );
    assert!(bad.halts("login", "LoginRefused").contains("pg_hba.conf"));
    bad.shows("port", "Passed", "tcp");
    trial.wait_clean();
    let password = &lab.secret(namespace, "db-0")["password"];
    assert!(!pod.to_string().contains(password));
    bad.never_shows(password);
}

#[test]
fn a_claim_that_fails_its_probe_before_the_move_stays_and_owners_bring_their_own_query() {
    let query = |claim: &str, text: &str| Claim::new(claim).annotation("revroll.dev/query", text);
    let claims = vec![
        query("db-0", "select max(id) - 20 from orders"),
        query("db-1", "delete from orders"),
    ];
    let trial = Trial::shared(
        "probe-owners",
        FleetOptions {
            layout: Layout::LegacyComposite,
            ..FleetOptions::default()
        },
        claims,
    );
    let own = json!({"name": "own", "connectivity": {"postgres": {"allowOwnerQuery": true}}});

    let run = trial
        .run(Change::Good, json!({"gates": [login(), own]}))
        .completes();

    run.shows("login", "Passed", "gave 25");
    run.shows("own", "Passed", "gave 5");
    let held = run.promotion("db-1");
    assert_eq!(held["reason"], "UnhealthyBefore");
    assert!(
        held["message"].as_str().unwrap().contains("read-only"),
        "{held:#}"
    );
    assert_eq!(
        (
            trial.fleet.observed(&trial.claims[1]),
            trial.fleet.orders(&trial.claims[1]).unwrap()
        ),
        (Some(1), 25)
    );
}

#[test]
fn data_that_goes_missing_during_the_soak_fails_the_claim() {
    let trial = Trial::of_one("probe-soak");
    let run = trial.run(
        Change::Good,
        json!({"gates": [login()], "cohorts": [{"name": "all", "soak": "20s"}]}),
    );
    trial.lab.wait_until("the gate to pass", || {
        run.record("login")["outcome"] == "Passed"
    });

    trial
        .fleet
        .sql(&trial.claims[0], "delete from orders")
        .unwrap();

    assert!(
        run.halts("login", "ExpectationFailed")
            .contains("gave 0 (before: 25)")
    );
}

/// The revision composes the claim's Secret anew, with `edit` applied to its entries.
fn changing_the_secret(
    trial: &Trial<'static>,
    edit: (&str, &str),
    gates: Value,
) -> super::harness::Run<'static> {
    let details = "{% for key in connection.instance %}{{ key }}: \"{{ connection.instance[key] }}\", {% endfor %}";
    let changed = format!("{{ {} }}", details.replacen(edit.0, edit.1, 1));
    let template = Change::Good
        .template()
        .replace("{{ (connection.instance or {}) | tojson }}", &changed);
    let soak = json!([{"name": "all", "soak": "5s"}]);
    trial.start(
        &trial.fleet.publish_template(&template),
        json!({"gates": gates, "cohorts": soak}),
    )
}

#[test]
fn a_revision_that_changes_the_password_fails_although_tcp_connects() {
    let edit = (
        "connection.instance[key] }}",
        "'planted-rotation' if key == 'password' else connection.instance[key] }}",
    );
    let allowed = advisory(
        "allowed",
        json!({"connectivity": {"postgres": {}, "allowSecretChange": true}}),
    );
    let port = json!({"name": "port", "connectivity": {"tcp": {}, "allowSecretChange": true}});
    let trial = Trial::of_one("probe-rotation");
    let run = changing_the_secret(&trial, edit, json!([port, allowed, login()]));

    assert!(run.halts("login", "CredentialsChanged").contains("stale"));
    run.shows("port", "Passed", "tcp");
    run.never_shows("planted-rotation");
}

#[test]
fn a_key_that_is_renamed_fails_although_the_new_name_is_a_usual_one() {
    let trial = Trial::of_one("probe-renamed");
    let data = trial.lab.get(&trial.secret(0))["data"].clone();
    let copy = json!({"apiVersion": "v1", "kind": "Secret", "data": data, "metadata": {"name": "app", "namespace": trial.fleet.composition}});
    let copy = Ref::of(&trial.lab.create(&copy));
    let gate = json!({"name": "login", "connectivity": {"secret": "app", "postgres": {}}});
    let run = trial.run(
        Change::Good,
        json!({"gates": [gate], "cohorts": [{"name": "all", "soak": "20s"}]}),
    );
    trial.lab.wait_until("the probe before the move", || {
        run.record("login")["baseline"].is_object()
    });

    trial.lab.patch(
        &copy,
        json!({"data": {"password": null, "attribute.password": data["password"]}}),
    );

    assert!(run.halts("login", "KeyMissing").contains("no key password"));
}

#[test]
fn a_probe_passes_over_a_password_secret_keeps_to_what_it_found_and_lists_candidates_in_doubt() {
    if Lab::shared().options().crossplane != Version::V2 {
        return;
    }
    let options = FleetOptions {
        layout: Layout::Namespaced,
        ..FleetOptions::default()
    };
    let trial = Trial::shared("probe-finds", options, Claim::sample(1));
    let composing = |template: &str, name: &str, data: &str| {
        let secret = format!(
            "  {name}:\n    apiVersion: v1\n    kind: Secret\n    metadata: {{name: {name}}}\n    data: {data}\n"
        );
        template.replace("  network:\n", &format!("{secret}  network:\n"))
    };
    let run_to = |template: &str| {
        trial.start(
            &trial.fleet.publish_template(template),
            json!({"gates": [login()]}),
        )
    };
    let seeded = composing(&Change::Good.template(), "seed", "{password: c2VlZGVk}");
    trial
        .fleet
        .move_to(&trial.claims[0], &trial.fleet.publish_template(&seeded));
    let seed = Ref::new("v1", "Secret", "seed").within(&trial.fleet.composition);
    trial
        .lab
        .wait_until("the password's Secret", || trial.lab.find(&seed).is_some());

    // The revision adds a second Secret with a host, and the probe stays with the one from before.
    let rivalled = composing(&seeded, "rival", "{host: ZGI=}");
    let run = run_to(&rivalled).completes();
    run.shows("login", "Passed", "gave 25");
    assert_eq!(run.record("login")["baseline"]["secret"], "db-0");

    let run = run_to(&format!("{{# Reworded. #}}\n{rivalled}"));
    trial.lab.wait_until("the candidates to be listed", || {
        let status = run.promotion("db-0").to_string();
        status.contains("name it in the gate's `secret`. Candidates: ")
            && status.contains("db-0, ")
            && status.contains("rival")
    });
}

#[test]
fn a_probe_finds_the_secret_that_a_composed_resource_writes() {
    if Lab::shared().options().crossplane != Version::V2 {
        return;
    }
    let options = FleetOptions {
        layout: Layout::Namespaced,
        ..FleetOptions::default()
    };
    let trial = Trial::shared("probe-published", options, Claim::sample(1));
    let good = Change::Good.template();
    let (without_secret, _) = good.split_once("{% if xr.spec.crossplane %}").unwrap();
    trial.fleet.move_to(
        &trial.claims[0],
        &trial.fleet.publish_template(without_secret),
    );
    trial.lab.wait_until("the composed Secret to go", || {
        let listed =
            trial.fleet.composite(&trial.claims[0])["spec"]["crossplane"]["resourceRefs"].clone();
        listed
            .as_array()
            .unwrap()
            .iter()
            .all(|item| item["kind"] != "Secret")
    });

    let reworded = trial
        .fleet
        .publish_template(&format!("{{# Reworded. #}}\n{without_secret}"));
    let run = trial
        .start(&reworded, json!({"gates": [login()]}))
        .completes();

    run.shows("login", "Passed", "gave 25");
    let instance = &trial.fleet.resources(&trial.claims[0])["instance"];
    assert_eq!(
        run.record("login")["baseline"]["secret"],
        instance["spec"]["writeConnectionSecretToRef"]["name"]
    );
}
