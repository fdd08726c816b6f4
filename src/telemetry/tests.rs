use std::{collections::BTreeMap, future::IntoFuture, sync::Arc};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode, Uri},
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc};

use super::{
    snapshot::{ClaimState, CompositionState},
    *,
};

fn run(name: &str, status: Value) -> RevisionRollout {
    let spec = json!({"composition": "postgres", "target": {"revision": 9}});
    serde_json::from_value(
        json!({"metadata": {"name": name, "uid": "run"}, "spec": spec, "status": status}),
    )
    .unwrap()
}

fn progressing() -> RevisionRollout {
    run("r9", json!({"phase": "Progressing"}))
}

fn halted() -> RevisionRollout {
    let halt =
        json!({"claim": "shop/orders", "reason": "Refused", "message": "<!channel> [x](http://y)"});
    run("r9", json!({"phase": "Halted", "halt": halt}))
}

fn awaiting(digest: &str) -> RevisionRollout {
    let cohort = |name: &str, phase: &str| json!({"name": name, "phase": phase, "counts": {}, "planDigest": digest});
    let cohorts = [
        cohort("first", "Completed"),
        cohort("prod", "Pending"),
        cohort("rest", "Pending"),
    ];
    run(
        "r9",
        json!({"phase": "Progressing", "waitingFor": {"reason": "Approval", "message": ""}, "cohorts": cohorts}),
    )
}

fn promotion(status: Value) -> ClaimPromotion {
    let spec = json!({
        "rollout": {"name": "r9", "uid": "run"}, "composition": "postgres", "cohort": "first",
        "claim": {"apiVersion": "example.org/v1", "kind": "Database", "namespace": "shop", "name": "orders"},
        "target": {"name": "postgres-9", "revision": 9, "digest": ""},
    });
    serde_json::from_value(json!({"metadata": {"name": "p"}, "spec": spec, "status": status}))
        .unwrap()
}

fn ended(phase: &str, outcome: &str) -> ClaimPromotion {
    promotion(json!({
        "phase": phase, "reason": if phase == "Failed" { "UnexpectedChange" } else { "" }, "message": "port changed",
        "gate": if phase == "Failed" { "diff" } else { "" },
        "startedAt": "2026-01-01T00:01:00Z", "convergedAt": "2026-01-01T00:01:20Z", "finishedAt": "2026-01-01T00:02:00Z",
        "gates": [{"name": "diff", "outcome": outcome, "startedAt": "2026-01-01T00:01:20Z", "took": "3s"}],
    }))
}

fn fleet(names: &[&str]) -> Snapshot {
    let claims = [(Some(8), true, 3), (Some(9), true, 30), (None, false, 1)];
    let claims: BTreeMap<_, _> = claims
        .map(|(revision, ready, count)| (ClaimState { revision, ready }, count))
        .into();
    let state = CompositionState {
        claims,
        newest_revision: Some(9),
        ..CompositionState::default()
    };
    Snapshot {
        compositions: Some(
            names
                .iter()
                .map(|name| ((*name).to_owned(), state.clone()))
                .collect(),
        ),
        ..Snapshot::default()
    }
}

fn leading(options: &TelemetryOptions) -> Telemetry {
    let telemetry = Telemetry::connect(options).unwrap();
    telemetry.set_leader(true);
    telemetry
}

#[track_caller]
fn assert_lines(text: &str, lines: &[&str]) {
    for line in lines {
        assert!(
            text.lines().any(|found| found == *line),
            "no line {line} in\n{text}"
        );
    }
}

/// A loopback server that answers 503 to its first `refusals` requests, and passes on the rest.
async fn receiver(
    refusals: usize,
) -> (String, mpsc::UnboundedReceiver<(String, HeaderMap, Value)>) {
    let (sender, received) = mpsc::unbounded_channel();
    let seen = Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let routes = Router::new().fallback(
        async move |uri: Uri, headers: HeaderMap, Json(body): Json<Value>| {
            if seen.fetch_add(1, Ordering::SeqCst) < refusals {
                return StatusCode::SERVICE_UNAVAILABLE;
            }
            sender.send((uri.path().to_owned(), headers, body)).unwrap();
            StatusCode::OK
        },
    );
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    (url, received)
}

#[test]
fn an_ending_is_counted_once_and_a_carried_over_verdict_not_at_all() {
    let telemetry = leading(&TelemetryOptions::default());
    let (verifying, verified) = (
        promotion(json!({"phase": "Verifying"})),
        ended("Verified", "Passed"),
    );
    let published = "2026-01-01T00:00:00Z".parse().ok();
    telemetry.promotion_changed(Some(&verifying), &verified, &[], published);
    telemetry.promotion_changed(Some(&verified), &verified, &[], published);
    telemetry.promotion_changed(None, &verified, &[], published);
    telemetry.promotion_changed(Some(&verifying), &ended("Failed", "Failed"), &[], published);
    assert_lines(
        &telemetry.scrape(&fleet(&["postgres"])).unwrap(),
        &[
            r#"revroll_promotions_total{composition="postgres",outcome="Verified"} 1"#,
            r#"revroll_promotions_total{composition="postgres",outcome="Held"} 0"#,
            r#"revroll_promotion_failures_total{composition="postgres",reason="UnexpectedChange"} 1"#,
            r#"revroll_unexpected_diffs_total{composition="postgres",stage="move"} 1"#,
            r#"revroll_gate_outcomes_total{composition="postgres",gate="diff",outcome="Passed",type="providerDiff"} 1"#,
            r#"revroll_adoption_seconds_sum{composition="postgres"} 120"#,
            r#"revroll_convergence_seconds_sum{composition="postgres"} 40"#,
        ],
    );
}

#[test]
fn series_go_with_their_composition_but_not_while_the_cache_is_empty() {
    let telemetry = leading(&TelemetryOptions::default());
    telemetry.promotion_changed(None, &ended("Failed", "Failed"), &[], None);
    telemetry.run_changed(&progressing(), &halted());
    assert!(
        telemetry
            .scrape(&Snapshot::default())
            .unwrap()
            .contains("postgres")
    );
    let text = telemetry.scrape(&fleet(&["redis"])).unwrap();
    assert!(
        !text.contains("postgres") && text.contains("redis"),
        "{text}"
    );
}

#[test]
fn only_the_leader_describes_the_fleet_and_holdouts_come_from_the_latest_run() {
    let finished = |name: &str, started: &str, count: u32| {
        let cohorts =
            json!([{"name": "all", "phase": "Completed", "counts": {}, "planDigest": ""}]);
        let holdouts = json!([{"reason": "Conflict", "count": count, "examples": []}]);
        Arc::new(run(
            name,
            json!({"phase": "Completed", "startedAt": started, "cohorts": cohorts, "holdouts": holdouts}),
        ))
    };
    let runs = vec![
        finished("b", "2026-02-01T00:00:00Z", 2),
        finished("a", "2026-01-01T00:00:00Z", 7),
        halted().into(),
    ];
    let (telemetry, snapshot) = (
        leading(&TelemetryOptions::default()),
        Snapshot {
            runs,
            ..fleet(&["postgres"])
        },
    );
    assert_lines(
        &telemetry.scrape(&snapshot).unwrap(),
        &[
            r#"revroll_claims{composition="postgres",revision="unknown",ready="false"} 1"#,
            r#"revroll_claims_outdated{composition="postgres"} 4"#,
            r#"revroll_holdouts{composition="postgres",reason="Conflict"} 2"#,
            r#"revroll_rollout_halted{composition="postgres",rollout="r9",reason="Refused",gate="",cohort=""} 1"#,
        ],
    );
    telemetry.set_leader(false);
    let text = telemetry.scrape(&snapshot).unwrap();
    assert!(
        text.contains("revroll_leader 0") && !text.contains("revroll_claims"),
        "{text}"
    );
}

#[test]
fn people_are_told_once_and_again_for_a_changed_plan() {
    let told = |before: &RevisionRollout, after: &RevisionRollout| {
        Notice::of_run(before, after).map(|told| told.title)
    };
    assert_eq!(
        told(&progressing(), &awaiting("a")).unwrap(),
        "r9 needs approval for cohort prod"
    );
    assert_eq!(told(&awaiting("a"), &awaiting("a")), None);
    assert!(told(&awaiting("a"), &awaiting("b")).is_some());
    assert_eq!(told(&halted(), &halted()), None);
    assert_eq!(
        told(&halted(), &run("r9", json!({"phase": "Aborted"}))),
        None
    );
    assert_eq!(
        told(&progressing(), &run("r9", json!({"phase": "Completed"}))).unwrap(),
        "r9 completed"
    );
}

#[tokio::test]
async fn a_halt_reaches_each_receiver_as_plain_text_even_after_a_refusal() {
    let (url, mut received) = receiver(1).await;
    let at = |path: &str| Some(format!("{url}/{path}").into());
    let telemetry = leading(&TelemetryOptions {
        notify_slack: at("slack"),
        notify_teams: at("teams"),
        notify_webhook: at("hook"),
        cluster_name: Some("eu-1".to_owned()),
        playbooks_url: "https://wiki.example.org/revroll/".parse().ok(),
        ..TelemetryOptions::default()
    });
    telemetry.run_changed(&progressing(), &halted());
    let mut got = json!({});
    for _ in 0..3 {
        let (path, _, body) = received.recv().await.unwrap();
        got[path] = body;
    }
    let message = halted().status.unwrap().halt.unwrap().message;
    assert_eq!(got["/slack"]["text"], "eu-1: r9 halted: Refused");
    assert_eq!(
        got["/slack"]["blocks"][1]["text"],
        json!({"type": "plain_text", "text": message, "emoji": false})
    );
    let card = &got["/teams"]["attachments"][0]["content"];
    assert_eq!(
        card["body"][1]["inlines"][0],
        json!({"type": "TextRun", "text": message})
    );
    assert_eq!(
        card["actions"][0]["url"],
        "https://wiki.example.org/revroll/rollout-halted.md"
    );
    assert_eq!(
        [&got["/hook"]["event"], &got["/hook"]["halt"]["claim"]],
        ["Halted", "shop/orders"]
    );
}

#[tokio::test]
async fn a_receiver_that_never_answers_costs_a_bounded_queue_and_delays_no_other() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, mut received) = receiver(0).await;
    let telemetry = leading(&TelemetryOptions {
        notify_slack: Some(format!("http://{}", silent.local_addr().unwrap()).into()),
        notify_webhook: Some(url.into()),
        ..TelemetryOptions::default()
    });
    for _ in 0..outbox::CAPACITY + 5 {
        telemetry.run_changed(&progressing(), &halted());
    }
    let text = telemetry.scrape(&Snapshot::default()).unwrap();
    assert_lines(
        &text,
        &[r#"revroll_deliveries_total{destination="slack",result="dropped"} 5"#],
    );
    assert_eq!(received.recv().await.unwrap().2["event"], "Halted");
}

#[tokio::test]
async fn a_promotion_becomes_one_trace_with_its_stored_times() {
    let (url, mut received) = receiver(0).await;
    let telemetry = leading(&TelemetryOptions {
        otlp_endpoint: Some(url.into()),
        otlp_headers: Some("authorization=Basic%20a+b==, x-tenant=platform".into()),
        ..TelemetryOptions::default()
    });
    telemetry.promotion_changed(None, &promotion(json!({"phase": "Held"})), &[], None);
    telemetry.promotion_changed(
        Some(&promotion(json!({"phase": "Verifying"}))),
        &ended("Failed", "Failed"),
        &[],
        None,
    );
    let (path, headers, body) = received.recv().await.unwrap();
    assert_eq!(
        (path.as_str(), headers["authorization"].to_str().unwrap()),
        ("/v1/traces", "Basic a+b==")
    );
    let spans = body["resourceSpans"][0]["scopeSpans"][0]["spans"]
        .as_array()
        .unwrap();
    assert_eq!(
        Vec::from_iter(spans.iter().map(|span| &span["name"])),
        ["promotion", "converge", "gate diff"]
    );
    assert_eq!(
        spans[0]["status"],
        json!({"code": 2, "message": "port changed"})
    );
    assert_eq!(spans[2]["parentSpanId"], spans[0]["spanId"]);
    assert_eq!(spans[2]["endTimeUnixNano"], "1767225683000000000");
}

#[test]
fn a_bad_url_is_refused_without_being_shown() {
    let options = TelemetryOptions {
        notify_slack: Some("hooks.example.org/s3cret".into()),
        ..Default::default()
    };
    let error = Telemetry::connect(&options).err().unwrap().to_string();
    assert_eq!(error, "--notify-slack must be an http:// or https:// URL");
    assert!(!format!("{options:?}").contains("s3cret"));
}

#[tokio::test]
async fn the_server_is_ready_when_told_and_healthy_until_a_watch_dies() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, telemetry) = (
        listener.local_addr().unwrap(),
        Arc::new(Telemetry::default()),
    );
    tokio::spawn(server::serve(
        listener,
        telemetry.clone(),
        Arc::new(Snapshot::default()),
    ));
    let get = async |path: &str| {
        reqwest::get(format!("http://{address}{path}"))
            .await
            .unwrap()
    };
    assert_eq!(
        [
            get("/healthz").await.status(),
            get("/readyz").await.status()
        ],
        [200, 503]
    );
    telemetry.set_ready(true);
    assert_eq!(get("/readyz").await.status(), 200);
    let watch = async { panic!("broken") };
    telemetry
        .supervisor()
        .depend_on(supervisor::TaskKind::Watch, "Pods", watch)
        .await;
    let health = get("/healthz").await;
    assert_eq!(health.status(), 503);
    assert_eq!(
        health.text().await.unwrap(),
        "the watch of Pods has stopped\n"
    );
    assert!(
        get("/metrics")
            .await
            .text()
            .await
            .unwrap()
            .contains("revroll_build_info")
    );
}
