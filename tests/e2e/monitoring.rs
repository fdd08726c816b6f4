//! Rules, dashboards, logs, traces and notifications, against a real Prometheus after a drill.

use std::{
    collections::BTreeSet,
    fs,
    future::IntoFuture,
    process::Command,
    sync::{Arc, Mutex},
};

use axum::{Json, Router, http::Uri};

use crate::{
    install::{await_approval, claims_with_a_conflict, project, story},
    install_files::{of_kind, render},
    support::*,
};

fn read(path: &str) -> String {
    fs::read_to_string(project(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

fn promtool(args: &[&str]) {
    let promtool = tools::install("promtool").unwrap().join("promtool");
    Output::of(Command::new(promtool).current_dir(project("")).args(args)).success();
}

/// Every string under `key`, at any depth.
fn strings_at<'a>(value: &'a Value, key: &str) -> Vec<&'a str> {
    let children = value
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.values());
    let below = children
        .chain(value.as_array().into_iter().flatten())
        .flat_map(|child| strings_at(child, key));
    value[key].as_str().into_iter().chain(below).collect()
}

#[test]
fn the_rules_pass_their_own_tests() {
    promtool(&["test", "rules", "grafana/tests/rules.yaml"]);
}

#[test]
fn each_alert_links_to_a_playbook_that_names_it_and_the_chart_sets_the_objectives() {
    let settings = [
        "monitoring.rules.enabled=true",
        "monitoring.serviceMonitor.enabled=true",
        "monitoring.rules.objectives.promotionSuccess=90",
        "playbooksUrl=https://wiki.example.org/",
    ];
    let rendered = render(&project("deploy/chart"), &settings).success().stdout;
    assert_eq!(of_kind(&rendered, "ServiceMonitor").len(), 1);
    let spec = of_kind(&rendered, "PrometheusRule").remove(0)["spec"].clone();
    assert!(strings_at(&spec, "expr").contains(&"vector(90 / 100)"));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, spec.to_string()).unwrap();
    promtool(&["check", "rules", file.path().to_str().unwrap()]);

    let rules = spec["groups"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|group| group["rules"].as_array().unwrap());
    for rule in rules.filter(|rule| rule["alert"].is_string()) {
        let (alert, url) = (
            rule["alert"].as_str().unwrap(),
            rule["annotations"]["runbook_url"].as_str().unwrap(),
        );
        for page in [
            url.replace("https://wiki.example.org", "playbooks"),
            "playbooks/README.md".to_owned(),
        ] {
            assert!(read(&page).contains(alert), "{page} does not name {alert}");
        }
    }
}

/// Keeps what is posted to it, by path.
struct Inbox {
    url: String,
    received: Arc<Mutex<Vec<(String, Value)>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Inbox {
    fn open() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let (url, received) = (
            format!("http://{}", listener.local_addr().unwrap()),
            Arc::new(Mutex::new(Vec::new())),
        );
        let kept = received.clone();
        let keep = async move |uri: Uri, Json(body): Json<Value>| {
            kept.lock().unwrap().push((uri.path().to_owned(), body))
        };
        runtime.spawn(axum::serve(listener, Router::new().fallback(keep)).into_future());
        Self {
            url,
            received,
            _runtime: runtime,
        }
    }

    fn at(&self, path: &str) -> Value {
        self.received
            .lock()
            .unwrap()
            .iter()
            .filter(|(to, _)| to == path)
            .map(|(_, body)| body.clone())
            .collect()
    }
}

fn scrape(controller: &Controller) -> String {
    http_get(&format!("http://{}/metrics", controller.address))
        .unwrap()
        .1
}

/// The gauges that describe the fleet.
fn fleet_gauges(controller: &Controller) -> BTreeSet<String> {
    let wanted = |line: &&str| {
        ["revroll_claims", "revroll_holdouts", "revroll_rollout_"]
            .iter()
            .any(|name| line.starts_with(name))
    };
    scrape(controller)
        .lines()
        .filter(wanted)
        .map(str::to_owned)
        .collect()
}

#[test]
fn a_drill_shows_in_every_panel_and_alert_log_trace_and_notification() {
    let (lab, inbox) = (Lab::start(Options::default()), Inbox::open());
    let fleet = lab.fleet("watched");
    fleet.populate(claims_with_a_conflict(2));
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (hook, dead) = (
        format!("{}/hook", inbox.url),
        format!("http://{}/s3cret", silent.local_addr().unwrap()),
    );
    let controller = lab.start_controller(
        &[
            "--notify-webhook",
            &hook,
            "--notify-slack",
            &dead,
            "--otlp-endpoint",
            &inbox.url,
        ],
        &[],
    );
    let rules = ["recording", "alerts"].map(|name| project(&format!("grafana/rules/{name}.yaml")));
    let prometheus = lab.prometheus(&[&rules[0], &rules[1]], &[("revroll", &controller.address)]);
    let policy = json!({"supported": {"last": 1}});
    lab.create(&json!({"apiVersion": "revroll.dev/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": "watched"}, "spec": policy}));
    lab.wait_until("the first scrape", || {
        !prometheus.query("revroll_promotions_total").is_empty()
    });

    lab.create(&story("good", &fleet, &fleet.publish(Change::Good)));
    await_approval(&lab, "good");
    lab.revroll(&["approve", "good"]).success();
    lab.wait_for_phase("good", "Completed");
    lab.create(&story("bad", &fleet, &fleet.publish(Change::BrokenNetwork)));
    lab.wait_for_phase("bad", "Halted");
    lab.create(&story("next", &fleet, &fleet.publish(Change::Cosmetic)));

    for expected in [
        r#"ALERTS{alertname="RevrollRolloutHalted", alertstate="firing", severity="page", rollout="bad"}"#,
        r#"revroll_rollout_waiting{rollout="next", reason="Lock"}"#,
        r#"revroll_promotions_total{outcome="Verified"} == 2"#,
        r#"revroll_promotions_total{outcome="Failed"} == 1"#,
        r#"revroll_holdouts{reason="Conflict"} == 1"#,
        r#"count(revroll_claims{revision=~"1|2|3"} == 1) == 3"#,
        "revroll_claims_unsupported == 2",
        "revroll_restore_duration_seconds_count == 1",
        "revroll_scratch_leftovers == 0",
    ] {
        lab.wait_until(expected, || !prometheus.query(expected).is_empty());
    }
    assert_eq!(
        prometheus
            .query(r#"ALERTS{alertstate="firing", severity="page"}"#)
            .len(),
        1
    );
    every_panel_has_data(&lab, &prometheus);
    every_metric_is_documented_and_names_no_claim(&scrape(&controller));
    people_were_told(&lab, &inbox, &controller.log());

    let before = fleet_gauges(&controller);
    controller.terminate();
    let restarted = lab.start_controller(&[], &[]);
    lab.wait_until("the same gauges after a restart", || {
        fleet_gauges(&restarted) == before
    });
    lab.delete(&Ref::revroll("RevisionRollout", "next"));
    lab.wait_until("the deleted run's series to go", || {
        !scrape(&restarted).contains(r#"rollout="next""#)
    });
}

#[test]
fn a_panel_over_thirty_days_says_that_prometheus_may_keep_less() {
    let dashboard: Value =
        serde_json::from_str(&read("grafana/dashboards/executive.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let long: Vec<&Value> = panels
        .filter(|panel| panel["targets"].to_string().contains("30d"))
        .collect();
    assert!(!long.is_empty());
    for panel in long {
        crate::pair::assert_says(&panel["description"], "if Prometheus keeps less");
    }
}

/// The queries of all dashboards, with their variables filled in.
pub fn panel_queries(composition: &str) -> Vec<String> {
    let variables = [
        ("$cluster", ".*"),
        ("$composition", composition),
        ("$__range", "1h"),
        ("$__rate_interval", "1h"),
    ];
    let filled = |query: &str| {
        variables
            .iter()
            .fold(query.to_owned(), |query, (name, value)| {
                query.replace(name, value)
            })
    };
    let of_dashboard = |name: &str| {
        let dashboard: Value =
            serde_json::from_str(&read(&format!("grafana/dashboards/{name}.json"))).unwrap();
        let queries: Vec<String> = strings_at(&dashboard, "expr")
            .into_iter()
            .map(filled)
            .collect();
        assert!(queries.len() > 10);
        queries
    };
    ["executive", "on-call", "debug"]
        .into_iter()
        .flat_map(of_dashboard)
        .collect()
}

fn every_panel_has_data(lab: &Lab, prometheus: &Prometheus) {
    for query in panel_queries("watched") {
        lab.wait_until(&query, || {
            prometheus
                .query(&query)
                .iter()
                .any(|series| series["value"][1] != "NaN")
        });
    }
}

fn every_metric_is_documented_and_names_no_claim(metrics: &str) {
    let manual = read("docs/metrics.md");
    for name in metrics
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next())
    {
        assert!(
            manual.contains(&format!("`{name}`")),
            "docs/metrics.md lacks {name}"
        );
    }
    assert!(
        !metrics.contains("db-0") && !metrics.contains("ledger"),
        "{metrics}"
    );
}

fn people_were_told(lab: &Lab, inbox: &Inbox, log: &str) {
    lab.wait_until("three notices and three traces", || {
        inbox.at("/hook")[2].is_object() && inbox.at("/v1/traces")[2].is_object()
    });
    assert_eq!(
        strings_at(&inbox.at("/hook"), "event"),
        ["ApprovalNeeded", "Completed", "Halted"]
    );
    let traces = inbox.at("/v1/traces");
    let canary = &traces[0]["resourceSpans"][0]["scopeSpans"][0]["spans"];
    let spans = strings_at(canary, "name");
    assert!(
        ["promotion", "converge", "gate app-login", "gate restore"]
            .iter()
            .all(|name| spans.contains(name)),
        "{spans:?}"
    );

    let lines: Vec<Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).expect(line))
        .collect();
    let failure = lines
        .iter()
        .find(|line| line["message"] == "claim failed")
        .unwrap();
    assert_eq!(
        [&failure["claim"], &failure["gate"]],
        ["watched/db-0", "app-login"]
    );
    assert_eq!(failure["trace_id"], strings_at(&traces[2], "traceId")[0]);
    assert!(!log.contains("s3cret"));
}
