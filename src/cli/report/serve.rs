//! The live report. It only reads, and only while somebody looks.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, header::HOST, uri::Authority},
    response::{Html, IntoResponse, Response},
    routing::get,
};
use tokio::{net::TcpListener, sync::Mutex};

use super::{Report, ReportSource};
use crate::{api::text::error_chain, cli::output, report::run::page::Mode};

const FRESH_FOR: Duration = Duration::from_secs(2);
/// A large run is read less often, so that at most a fifth of the time goes on reading it.
const REST_PER_READ: u32 = 4;

type Refusal = (StatusCode, String);

struct Site {
    subject: ReportSource,
    loopback: bool,
    /// The last answer, and until when it serves every reader.
    latest: Mutex<(Result<Arc<Report>, String>, Instant)>,
}

pub fn address(text: &str) -> Result<SocketAddr, String> {
    match text
        .trim_start_matches("localhost")
        .trim_start_matches(':')
        .parse::<u16>()
    {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text
            .parse()
            .map_err(|_| "write a port, such as 8080, or an IP address and port".to_owned()),
    }
}

pub(super) async fn serve(
    address: SocketAddr,
    subject: ReportSource,
    first: Report,
) -> anyhow::Result<()> {
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))?;
    let loopback = address.ip().is_loopback();
    if !loopback {
        output::note(
            "warning: the page has no login, so anyone who can reach this address can read the report",
        );
    }
    output::note(format!(
        "Serving the report at http://{}/ until interrupted",
        listener.local_addr()?
    ));
    let latest = Mutex::new((Ok(Arc::new(first)), Instant::now() + FRESH_FOR));
    let routes = Router::new()
        .route("/", get(page))
        .route("/report.json", get(data));
    Ok(axum::serve(
        listener,
        routes.with_state(Arc::new(Site {
            subject,
            loopback,
            latest,
        })),
    )
    .await?)
}

impl Site {
    async fn report(&self, headers: &HeaderMap) -> Result<Arc<Report>, Refusal> {
        let host = headers
            .get(HOST)
            .and_then(|host| host.to_str().ok())
            .unwrap_or_default();
        if self.loopback && !names_loopback(host) {
            return Err((
                StatusCode::FORBIDDEN,
                "open this page as localhost or by its IP address".to_owned(),
            ));
        }
        let mut latest = self.latest.lock().await;
        let asked = Instant::now();
        if asked >= latest.1 {
            let read = self.subject.load().await;
            let until = Instant::now() + FRESH_FOR.max(asked.elapsed() * REST_PER_READ);
            *latest = (
                read.map(Arc::new)
                    .map_err(|error| error_chain(error.as_ref())),
                until,
            );
        }
        latest
            .0
            .clone()
            .map_err(|error| (StatusCode::BAD_GATEWAY, error))
    }
}

/// Otherwise any website could point its own name at loopback, and read the report through the visitor's browser.
fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let address = authority.host().trim_matches(['[', ']']).parse::<IpAddr>();
        authority.host() == "localhost" || address.is_ok_and(|address| address.is_loopback())
    })
}

async fn page(State(site): State<Arc<Site>>, headers: HeaderMap) -> Result<Html<String>, Refusal> {
    let page = site.report(&headers).await?.page(Mode::Live);
    page.map(Html)
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

async fn data(State(site): State<Arc<Site>>, headers: HeaderMap) -> Result<Response, Refusal> {
    Ok(Json(&*site.report(&headers).await?).into_response())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_alone_means_loopback() {
        for text in ["8080", ":8080", "localhost:8080", "127.0.0.1:8080"] {
            assert_eq!(address(text).unwrap().to_string(), "127.0.0.1:8080");
        }
        assert!(address("everywhere").is_err());
    }

    #[test]
    fn only_loopback_names_are_answered() {
        assert!(
            ["localhost:80", "127.0.0.1:8080", "[::1]:8080"]
                .into_iter()
                .all(names_loopback)
        );
        assert!(
            !["", "example.org", "localhost.example.org:80"]
                .into_iter()
                .any(names_loopback)
        );
    }
}
