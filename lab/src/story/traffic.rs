//! The applications behind the claims. They keep logging in, and count their failures for Prometheus.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio_postgres::Config;

use crate::{Fleet, Lab, Ref, provider::postgres, sync::lock};

/// Between two requests in one namespace, whose applications take turns.
const PACE: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Counts {
    requests: u64,
    errors: u64,
}

type ByNamespace = Arc<Mutex<BTreeMap<String, Counts>>>;

/// Runs until the lab ends. Returns the address of the metrics.
pub fn start(lab: &Lab, fleet: &Fleet, claims: &[Ref]) -> Result<String> {
    let mut logins = BTreeMap::<String, Vec<Config>>::new();
    for claim in claims {
        logins
            .entry(claim.namespace.clone())
            .or_default()
            .push(fleet.login(claim)?);
    }
    let counts = ByNamespace::default();
    lab.block_on(async {
        for (namespace, logins) in logins {
            tokio::spawn(serve_customers(namespace, logins, counts.clone()));
        }
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?.to_string();
        let metrics = axum::Router::new().route(
            "/metrics",
            get(move || std::future::ready(exposition(&counts))),
        );
        tokio::spawn(axum::serve(listener, metrics).into_future());
        Ok(address)
    })
}

async fn serve_customers(namespace: String, logins: Vec<Config>, counts: ByNamespace) {
    for login in logins.iter().cycle() {
        let request = async {
            postgres::rows(
                &postgres::connect(login).await?,
                "select count(*) from orders",
            )
            .await
        };
        let failed = request.await.is_err();
        {
            let mut counts = lock(&counts);
            let own = counts.entry(namespace.clone()).or_default();
            own.requests += 1;
            own.errors += u64::from(failed);
        }
        tokio::time::sleep(PACE).await;
    }
}

fn exposition(counts: &ByNamespace) -> String {
    let series = |(namespace, Counts { requests, errors }): (&String, &Counts)| {
        let labels = format!("{{namespace=\"{namespace}\"}}");
        format!("app_requests_total{labels} {requests}\napp_errors_total{labels} {errors}\n")
    };
    lock(counts).iter().map(series).collect()
}
