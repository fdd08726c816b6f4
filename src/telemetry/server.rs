//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::get,
};
use tokio::net::TcpListener;

use super::Telemetry;
pub use super::snapshot::{GaugeSource, Snapshot};

type Shared = State<(Arc<Telemetry>, Arc<dyn GaugeSource>)>;

pub async fn serve(
    listener: TcpListener,
    telemetry: Arc<Telemetry>,
    source: Arc<dyn GaugeSource>,
) -> std::io::Result<()> {
    let routes = Router::new()
        .route("/healthz", get(healthy))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics));
    axum::serve(listener, routes.with_state((telemetry, source))).await
}

async fn healthy(State((telemetry, _)): Shared) -> (StatusCode, String) {
    match telemetry.supervisor().loss() {
        None => (StatusCode::OK, "ok\n".to_owned()),
        Some(loss) => (StatusCode::SERVICE_UNAVAILABLE, format!("{loss}\n")),
    }
}

async fn ready(State((telemetry, _)): Shared) -> (StatusCode, &'static str) {
    if telemetry.is_ready() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
    }
}

async fn metrics(State((telemetry, source)): Shared) -> Response {
    match telemetry.scrape(&*source) {
        Ok(text) => (
            [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
            text,
        )
            .into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
