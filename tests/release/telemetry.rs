//! Metric names and labels, and what notifications carry, from stored objects.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

use axum::{Json, Router, http::Uri};
use http::{Request, Response};
use jiff::Timestamp;
use regex::Regex;
use revroll::{
    api::{fleet::FleetRollout, promotion::ClaimPromotion, rollout::RevisionRollout},
    telemetry::{
        Snapshot, Telemetry, TelemetryOptions,
        api_calls::ApiCalls,
        snapshot::{ClaimState, CompositionState},
    },
};
use serde_json::Value;
use tokio::{net::TcpListener, sync::mpsc, time::timeout};
use tower::{Layer, ServiceExt, service_fn};

use crate::{
    facts::{self, Facts, keys},
    stored,
};

const PATIENCE: Duration = Duration::from_secs(60);

/// Telemetry that notifies a local server, and the path and body of each request that arrives there.
async fn start() -> (Telemetry, mpsc::UnboundedReceiver<(Uri, Value)>) {
    let (sender, posts) = mpsc::unbounded_channel();
    let keep =
        move |uri: Uri, Json(body): Json<Value>| async move { sender.send((uri, body)).unwrap() };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(keep)).into_future());
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let options = TelemetryOptions {
        log_level: Some("off".into()),
        notify_slack: Some(format!("{url}/slack").into()),
        notify_teams: Some(format!("{url}/teams").into()),
        notify_webhook: Some(format!("{url}/webhook").into()),
        cluster_name: Some("lab".into()),
        playbooks_url: Some(url.parse().unwrap()),
        ..TelemetryOptions::default()
    };
    (Telemetry::start(options).unwrap(), posts)
}

/// Tells of every stored object as if it had just got its status.
fn replay(telemetry: &Telemetry) -> Snapshot {
    let runs: Vec<RevisionRollout> = stored::all("RevisionRollout");
    let fleets: Vec<FleetRollout> = stored::all("FleetRollout");
    for run in &runs {
        telemetry.run_changed(
            &RevisionRollout {
                status: None,
                ..run.clone()
            },
            run,
        );
    }
    for fleet in &fleets {
        telemetry.fleet_changed(
            &FleetRollout {
                status: None,
                ..fleet.clone()
            },
            fleet,
        );
    }
    for promotion in stored::all::<ClaimPromotion>("ClaimPromotion") {
        let before = ClaimPromotion {
            status: Some(Default::default()),
            ..promotion.clone()
        };
        telemetry.promotion_changed(Some(&before), &promotion, &[], Some(Timestamp::UNIX_EPOCH));
    }
    let state = CompositionState {
        claims: BTreeMap::from([(
            ClaimState {
                revision: Some(1),
                ready: true,
            },
            1,
        )]),
        unpinned: Some(0),
        ..CompositionState::default()
    };
    let compositions = runs
        .iter()
        .map(|run| (run.spec.composition.clone(), state.clone()));
    let mut snapshot = Snapshot::default();
    snapshot.compositions.replace(compositions.collect());
    snapshot.runs.extend(runs.into_iter().map(Arc::new));
    snapshot.fleets.extend(fleets.into_iter().map(Arc::new));
    snapshot
}

/// Each metric's type and labels, and the values of the labels that alerts select by.
fn metrics(scrape: &str) -> Facts {
    let label = Regex::new(r#"(\w+)="([^"]*)""#).unwrap();
    let (mut found, mut name) = (Facts::new(), "");
    for line in scrape.lines() {
        if let Some(declaration) = line.strip_prefix("# TYPE ") {
            name = declaration.split(' ').next().unwrap();
            found.insert(declaration.replace(' ', " is a "));
        }
        for (_, [label, value]) in label.captures_iter(line).map(|it| it.extract()) {
            found.insert(match label {
                "outcome" | "phase" | "reason" | "stage" | "state" => {
                    format!("{name} has {label}: `{value}`")
                }
                _ => format!("{name} has {label}"),
            });
        }
    }
    found
}

/// One test, since a process can start its telemetry once.
#[tokio::test]
async fn metrics_and_notifications_keep_their_names() {
    let (telemetry, mut posts) = start().await;
    let telemetry = Arc::new(telemetry);
    let snapshot = replay(&telemetry);

    let released = facts::released("notifications");
    let mut notifications = Facts::new();
    while facts::is_pinning() || !facts::missing(&released, &notifications).is_empty() {
        let Ok(Some((uri, body))) = timeout(PATIENCE, posts.recv()).await else {
            break;
        };
        notifications.extend(keys(&format!("{} ", &uri.path()[1..]), &body));
        notifications.extend(
            body.get("event")
                .map(|event| format!("webhook {} {event}", body["kind"])),
        );
    }
    facts::assert_kept("notifications", &notifications);

    telemetry.set_leader(true);
    telemetry.reconciled("rollout", Duration::ZERO, true);
    telemetry.function_called("function", Duration::ZERO, true);
    let server = service_fn(|_: Request<()>| async { Ok::<_, Infallible>(Response::new(())) });
    ApiCalls(telemetry.clone())
        .layer(server)
        .oneshot(Request::new(()))
        .await
        .unwrap();
    facts::assert_kept("metrics", &metrics(&telemetry.scrape(&snapshot).unwrap()));
}
