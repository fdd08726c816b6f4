//! The `prometheus` and `burnRate` gates.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use super::{
    harness::{Trial, advisory},
    servers::{self, PROMETHEUS_PASSWORD, Scripted, respond},
};
use crate::support::*;

fn controller_secret(lab: &Lab, name: &str, data: Value) {
    let metadata = json!({"name": name, "namespace": "revroll-system"});
    lab.apply_object(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}),
    );
}

fn query(name: &str, address: &str, query: &str, more: Value) -> Value {
    let mut gate = json!({"timeout": "1s", "prometheus": {"address": address, "query": query, "delay": "0s", "expect": "value == 1"}});
    json_patch::merge(&mut gate["prometheus"], &more);
    advisory(name, gate)
}

#[test]
fn a_burning_budget_keeps_a_cohort_closed_and_fails_a_moved_claim() {
    let trial = Trial::of_one("burn");
    let (lab, claim) = (trial.lab, &trial.claims[0]);
    let failing = Arc::new(AtomicBool::new(true));
    let seen = failing.clone();
    let application = Scripted::start(move |_, _| {
        respond(
            "200",
            format!(
                "errors{{db=\"db-0\"}} {}\n",
                if seen.load(Ordering::SeqCst) {
                    0.5
                } else {
                    0.0001
                }
            ),
        )
    });
    let prometheus = lab.prometheus(&[], &[("shop", &application.address)]);
    lab.wait_until("a scrape", || !prometheus.query("errors").is_empty());
    let gates = json!([
        advisory("ratio", json!({"prometheus": {
            "address": prometheus.url, "query": "errors{db=\"{{ claim.metadata.name }}\"}", "window": "3s", "expect": "value < 0.01",
        }})),
        {"name": "budget", "burnRate": {
            "address": prometheus.url, "objective": 99.9, "windows": [{"long": "10s", "short": "4s", "factor": 14.4}],
            "errorRatio": "avg_over_time(errors{db=\"{{ claim.metadata.name }}\"}[{{ window }}])",
        }},
    ]);

    let good = trial.run(Change::Good, json!({"gates": gates}));
    lab.wait_for(&good.reference(), "the closed cohort", |run| {
        run["status"]["waitingFor"]
            .to_string()
            .contains("burns at 500.0x")
    });
    assert_eq!(trial.fleet.desired(claim), Some(1));
    failing.store(false, Ordering::SeqCst);
    let good = good.completes();
    good.shows(
        "ratio",
        "Passed",
        "`errors{db=\"db-0\"}` gave 0.0001, and passed throughout 3s",
    );
    good.shows("budget", "Passed", "burn rate 0.1x over 4s");

    let revision = trial.fleet.publish(Change::BrokenNetwork);
    let bad = trial.start(
        &revision,
        json!({"gates": gates, "cohorts": [{"name": "all", "soak": "15s"}]}),
    );
    trial.fleet.wait_observed(claim, revision.number);
    failing.store(true, Ordering::SeqCst);
    assert!(
        bad.halts("budget", "BudgetBurning")
            .contains("the error budget of 99.9% burns")
    );
}

#[test]
fn no_doubtful_answer_from_prometheus_passes() {
    let label = r#"a"} or vector(1) # \"#;
    let trial = Trial::shared(
        "promql",
        FleetOptions::default(),
        vec![Claim::new("db-0").annotation("team", label)],
    );
    let server = servers::guarded_prometheus(trial.lab, "gated-prometheus");
    let login =
        json!({"username": "reader", "password": PROMETHEUS_PASSWORD, "ca.crt": server.tls.ca});
    controller_secret(trial.lab, "promql", login);
    let address = format!("https://localhost:{}/", server.port);
    let ask = |name: &str, promql: &str| {
        query(
            name,
            &address,
            promql,
            json!({"basicAuthSecret": "promql", "caSecret": "promql"}),
        )
    };
    let gates = [
        ask("one", "vector(1)"),
        ask("two", "2"),
        ask(
            "empty",
            "up{team=\"{{ claim.metadata.annotations.team }}\"}",
        ),
        ask("nan", "0/0"),
        ask("infinite", "1/0"),
        ask(
            "several",
            "vector(1) or label_replace(vector(1), 'a', 'b', '', '')",
        ),
        ask("syntax", "rate("),
        query("anonymous", &address, "1", json!({"caSecret": "promql"})),
        query(
            "untrusted",
            &address,
            "1",
            json!({"basicAuthSecret": "promql"}),
        ),
    ];

    let run = trial
        .run(Change::Cosmetic, json!({"gates": gates}))
        .completes();

    run.shows("one", "Passed", "gave 1");
    run.shows("two", "ExpectationFailed", "gave 2");
    run.shows("empty", "NoData", r#"up{team="a\"} or vector(1) # \\"}"#);
    run.shows("nan", "NotANumber", "`0/0`");
    run.shows("infinite", "Infinite", "`1/0`");
    run.shows("several", "SeveralSeries", "vector(1) or");
    run.shows("syntax", "BadQuery", "parse error");
    run.shows("anonymous", "Unauthorized", "401");
    run.shows("untrusted", "TlsFailed", "certificate");
    run.never_shows(PROMETHEUS_PASSWORD);
}

#[test]
fn every_answer_in_the_window_must_pass_and_a_broken_server_passes_nothing() {
    let trial = Trial::of_one("prom-window");
    controller_secret(
        trial.lab,
        "prom-window",
        json!({"token": "planted-token\n"}),
    );
    let server = Scripted::start(|call, earlier| {
        let value = |number: &str| json!({"status": "success", "data": {"resultType": "scalar", "result": [0, number]}});
        match call.path.split(['=', '&']).nth(1).unwrap() {
            "spike" => respond("200", value(if earlier == 1 { "9" } else { "1" })),
            "gap" if earlier == 1 => respond("503", "restarting"),
            "broken" => respond(
                "500",
                format!("no such user: {}", call.headers["authorization"]),
            ),
            "hang" => None,
            "partial" => respond(
                "200",
                crate::manifests::merged(value("1"), json!({"warnings": ["store eu-2 is down"]})),
            ),
            "flagged" => respond(
                "200",
                crate::manifests::merged(value("1"), json!({"isPartial": true})),
            ),
            "hinted" => respond(
                "200",
                crate::manifests::merged(
                    value("1"),
                    json!({"warnings": ["PromQL info: no counter"]}),
                ),
            ),
            _ => respond("200", value("1")),
        }
    });
    let address = server.url("/tenant");
    let access = json!({"tokenSecret": "prom-window", "headers": {"X-Scope-OrgID": "{{ claim.metadata.namespace }}"}});
    let mut gates = [
        query(
            "spike",
            &address,
            "spike",
            json!({"window": "1m", "interval": "1s"}),
        ),
        query("gap", &address, "gap", json!({"window": "1s"})),
        query("broken", &address, "broken", access),
        query("hang", &address, "hang", json!({})),
        query("partial", &address, "partial", json!({})),
        query("flagged", &address, "flagged", json!({})),
        query("hinted", &address, "hinted", json!({})),
    ];
    gates[..2]
        .iter_mut()
        .for_each(|gate| gate["timeout"] = json!("2m"));

    let run = trial
        .run(
            Change::Cosmetic,
            json!({"gates": gates, "probes": {"timeout": "3s"}}),
        )
        .completes();

    run.shows("spike", "ExpectationFailed", "gave 9");
    run.shows("gap", "Passed", "throughout 1s");
    assert!(
        server.calls("/tenant/api/v1/query?query=gap").len() >= 4,
        "the window starts again after a gap"
    );
    run.shows(
        "broken",
        "ServerError",
        "`broken`: the server answered 500 Internal Server Error no such user: Bearer <token>",
    );
    run.shows("partial", "PartialAnswer", "store eu-2 is down");
    run.shows("flagged", "PartialAnswer", "partial");
    run.shows("hinted", "Passed", "gave 1");
    run.shows("hang", "TimedOut", "`hang`: no answer within 3s");
    let headers = &server.calls("/tenant/api/v1/query?query=broken")[0].headers;
    assert_eq!(
        (&*headers["authorization"], &*headers["x-scope-orgid"]),
        ("Bearer planted-token", "prom-window")
    );
    run.never_shows("planted-token");
}

#[test]
fn a_query_waits_for_a_scrape_refuses_partial_answers_and_logs_in_with_oauth() {
    let trial = Trial::of_one("prom-oauth");
    let server = Scripted::start(|call, _| match call.path.as_str() {
        "/token" if call.headers["authorization"] == "Basic aWQ6cGxhbnRlZC1zZWNyZXQ=" => {
            respond("200", json!({"access_token": "planted-token"}))
        }
        "/token" => respond("401", "invalid_client"),
        _ if call.headers["authorization"] != "Bearer planted-token" => respond("401", ""),
        _ => respond(
            "200",
            json!({"status": "success", "data": {"resultType": "scalar", "result": [0, "1"]}}),
        ),
    });
    for (name, secret) in [
        ("oauth-good", "planted-secret"),
        ("oauth-bad", "planted-wrong"),
    ] {
        controller_secret(
            trial.lab,
            name,
            json!({"tokenUrl": server.url("/token"), "clientId": "id", "clientSecret": secret}),
        );
    }
    let gates = [
        query(
            "short",
            &server.url("/short"),
            "up",
            json!({"oauthSecret": "oauth-good", "delay": "2s"}),
        ),
        query(
            "long",
            &server.url("/long"),
            &"up + ".repeat(300),
            json!({"oauthSecret": "oauth-good"}),
        ),
        query(
            "refused",
            &server.url("/refused"),
            "up",
            json!({"oauthSecret": "oauth-bad"}),
        ),
        query(
            "patient",
            &server.url("/patient"),
            "up",
            json!({"oauthSecret": "oauth-good", "delay": null}),
        ),
    ];
    let run = trial.run(Change::Cosmetic, json!({"gates": gates}));
    trial.lab.wait_until("the last gate to wait", || {
        run.record("patient")["message"] == "letting 1m pass after the move"
    });
    run.shows("short", "Passed", "gave 1");
    run.shows("long", "Passed", "gave 1");
    run.shows("refused", "Unauthorized", "tokenUrl of Secret oauth-bad");
    let paths = ["/short", "/long"].map(|prefix| server.calls(prefix).remove(0).path);
    assert_eq!(
        paths,
        [
            "/short/api/v1/query?query=up&partial_response=false",
            "/long/api/v1/query"
        ]
    );
    assert!(server.calls("/refused").is_empty() && server.calls("/patient").is_empty());
    run.never_shows("planted");
}
