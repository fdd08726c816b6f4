//! The hub benchmark: the real controller on a real API server, over members that one loopback server simulates.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Instant,
};

use axum::{
    Json, Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri},
};

use crate::support::*;

/// Members are told apart by their tokens. A run plans as it is created, and completes as it is resumed.
#[derive(Default)]
struct Members {
    runs: HashMap<String, Value>,
    requests: usize,
    started: usize,
    completed: usize,
    most_at_once: usize,
}

fn served(resources: &[(&str, &str)]) -> Value {
    json!({"resources": resources.iter().map(|(name, kind)| json!({"name": name, "kind": kind})).collect::<Vec<Value>>()})
}

async fn answer(
    State(members): State<Arc<Mutex<Members>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, Json<Value>) {
    let (mut members, member) = (
        members.lock().unwrap(),
        headers["authorization"].to_str().unwrap().to_owned(),
    );
    members.requests += 1;
    let path: Vec<&str> = uri.path().split('/').skip(2).collect();
    let found = match (method.as_str(), &path[..]) {
        (_, ["revroll.dev", _]) => Some(served(&[("revisionrollouts", "RevisionRollout")])),
        (_, [_, _]) => Some(served(&[
            ("compositions", "Composition"),
            ("compositionrevisions", "CompositionRevision"),
        ])),
        (_, [.., "compositions", _]) => Some(json!({})),
        (_, [.., "compositionrevisions"]) => Some(
            json!({"metadata": {}, "items": [{"metadata": {"name": "pg-2", "labels": {"release": "next"}}, "spec": {"revision": 2}}]}),
        ),
        ("GET", [.., "revisionrollouts"]) => Some(json!({"metadata": {}, "items": []})),
        ("GET", _) => members.runs.get(&member).cloned(),
        ("POST", _) => {
            let mut run: Value = serde_json::from_slice(&body).unwrap();
            json_patch::merge(
                &mut run,
                &json!({"metadata": {"uid": "run"}, "status": {"phase": "Progressing"}}),
            );
            members.started += 1;
            members.most_at_once = members
                .most_at_once
                .max(members.started - members.completed);
            members.runs.insert(member, run.clone());
            Some(run)
        }
        _ => {
            members.completed += 1;
            let run = members.runs.get_mut(&member).unwrap();
            json_patch::merge(run, &serde_json::from_slice(&body).unwrap());
            run["status"] =
                json!({"phase": "Completed", "counts": {"total": 100, "verified": 100}});
            Some(run.clone())
        }
    };
    let missing = json!({"kind": "Status", "status": "Failure", "code": 404, "reason": "NotFound", "message": "not found"});
    found.map_or((StatusCode::NOT_FOUND, Json(missing)), |found| {
        (StatusCode::OK, Json(found))
    })
}

/// The requests that the hub's API server has answered about fleets and Secrets, watches apart.
fn hub_requests(lab: &Lab) -> usize {
    let metrics = lab.kubectl(&["get", "--raw", "/metrics"]).success().stdout;
    let counts = metrics
        .lines()
        .filter(|line| line.starts_with("apiserver_request_total{") && !line.contains("WATCH"));
    let ours = counts
        .filter(|line| line.contains("resource=\"fleet") || line.contains("resource=\"secrets\""));
    ours.map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap())
        .sum()
}

fn peak_kibibytes(controller: &Controller) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", controller.id())).unwrap();
    let line = status
        .lines()
        .find(|line| line.starts_with("VmHWM:"))
        .unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

/// Prints a row, and returns the requests to members, the requests to the hub, and the growth of memory.
fn measure(size: usize) -> [usize; 3] {
    let (lab, members) = (
        Lab::start(Options::default()),
        Arc::new(Mutex::new(Members::default())),
    );
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(
        axum::serve(
            listener,
            Router::new().fallback(answer).with_state(members.clone()),
        )
        .into_future(),
    );
    let hub = lab.start_controller(&[], &[]);
    for index in 0..size {
        let kubeconfig = json!({
            "contexts": [{"name": "member", "context": {"cluster": "member", "user": "member"}}],
            "clusters": [{"name": "member", "cluster": {"server": server}}],
            "users": [{"name": "member", "user": {"token": format!("{index:01000}")}}],
        });
        let mut secret = Ref::new("v1", "Secret", &format!("member-{index:04}"))
            .within("revroll-system")
            .stub();
        secret["stringData"] = json!({"kubeconfig": kubeconfig.to_string()});
        lab.create(&secret);
    }
    let (idle, before, began) = (peak_kibibytes(&hub), hub_requests(&lab), Instant::now());
    let mut fleet = Ref::revroll("FleetRollout", "bench").stub();
    let template = json!({"composition": "pg", "target": {"matchLabels": {"release": "next"}}});
    fleet["spec"] = json!({"template": template, "waves": [{"name": "all", "maxInFlight": 25}]});
    lab.create(&fleet);
    for done in 1..=size {
        lab.wait_until("a member to complete", || {
            members.lock().unwrap().completed >= done
        });
    }
    let stored = lab.wait_for(&Ref::of(&fleet), "completion", |fleet| {
        fleet["status"]["phase"] == "Completed"
    });
    let (took, peak, to_hub) = (
        began.elapsed().as_secs_f64(),
        peak_kibibytes(&hub),
        hub_requests(&lab) - before,
    );
    let Members {
        requests,
        most_at_once,
        ..
    } = *members.lock().unwrap();
    assert_eq!(
        (most_at_once, &stored["status"]["counts"]["verified"]),
        (25, &json!(size))
    );
    let [idle_mib, peak_mib] = [idle, peak].map(|kibibytes| kibibytes as f64 / 1024.0);
    let status = stored["status"].to_string().len();
    println!(
        "| {size} | {requests} | {to_hub} | {idle_mib:.1} | {peak_mib:.1} | {status} | {took:.1} |"
    );
    [requests, to_hub, peak - idle]
}

#[test]
#[ignore = "a benchmark; docs/fleet.md has the command"]
fn the_hubs_requests_and_memory_grow_at_most_linearly() {
    println!(
        "| Members | Requests to members | Requests to the hub | Idle MiB | Peak MiB | Status bytes | Seconds |"
    );
    let [small, _, large] = [100, 300, 1000].map(measure);
    assert!(
        small
            .iter()
            .zip(large)
            .all(|(small, large)| large <= small * 11),
        "{small:?} grew to {large:?}"
    );
}
