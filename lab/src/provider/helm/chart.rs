//! The lab's one chart: a Deployment whose image's tag is the value `tag`.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use axum::{Router, routing::get};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{
    Output,
    host::process::Supervisor,
    kubernetes::object::{Ref, parse_yaml, text},
};

const NAME: &str = "web";
const VERSIONS: [&str; 2] = ["1.0.0", "1.1.0"];
const DEFAULT_TAG: &str = "1";
const TEMPLATE: &str = include_str!("deployment.yaml");

/// Serves a chart repository on loopback until the runtime ends, and returns its URL.
pub async fn serve(host: &Supervisor) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let (mut router, mut entries) = (Router::new(), Vec::new());
    for version in VERSIONS {
        let mut entry = json!({"apiVersion": "v2", "name": NAME, "version": version});
        let (path, archive) = (format!("/{NAME}-{version}.tgz"), pack(host, &entry)?);
        router = router.route(&path, get(move || std::future::ready(archive.clone())));
        entry["urls"] = json!([format!("{url}{path}")]);
        entries.push(entry);
    }
    let index = json!({"apiVersion": "v1", "entries": {NAME: entries}}).to_string();
    let router = router.route(
        "/index.yaml",
        get(move || std::future::ready(index.clone())),
    );
    tokio::spawn(axum::serve(listener, router).into_future());
    Ok(url)
}

fn pack(host: &Supervisor, metadata: &Value) -> Result<Vec<u8>> {
    let files = [
        ("Chart.yaml", metadata.to_string()),
        ("values.yaml", json!({"tag": DEFAULT_TAG}).to_string()),
        ("templates/deployment.yaml", TEMPLATE.to_owned()),
    ];
    for (file, content) in files {
        host.write(&format!("chart/{NAME}/{file}"), content)?;
    }
    let mut tar = Command::new("tar");
    tar.args(["-czf", "chart.tgz", NAME]);
    Output::of(tar.current_dir(host.path("chart"))).success();
    Ok(std::fs::read(host.path("chart/chart.tgz"))?)
}

/// What Helm would apply for this chart and these values.
pub fn render(release: &Ref, chart: &Value, values: &Value) -> Result<Value> {
    let (name, version) = (text(&chart["name"]), text(&chart["version"]));
    ensure!(
        name == NAME && VERSIONS.contains(&version),
        "failed to pull chart: chart {name:?} version {version:?} not found in {} repository",
        text(&chart["repository"])
    );
    let tag = values["tag"].as_str().unwrap_or(DEFAULT_TAG);
    let yaml = TEMPLATE
        .replace("{{ .Release.Name }}", &release.name)
        .replace("{{ .Release.Namespace }}", &release.namespace)
        .replace("{{ .Chart.Version }}", version)
        .replace("{{ .Values.tag }}", tag);
    let mut deployment = parse_yaml(&yaml)?.pop().context("the chart is empty")?;
    deployment["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "Helm"});
    deployment["metadata"]["annotations"] = json!({
        "meta.helm.sh/release-name": release.name,
        "meta.helm.sh/release-namespace": release.namespace,
    });
    Ok(deployment)
}
