//! The HTTP probe.

use serde_json::{Value, json};
use url::Url;

use super::{Endpoint, MAX_REPLY_BYTES, ProbeFault, Reach, Reply};
use crate::{
    api::gate::SslMode,
    gates::net::{
        dial::{bounded_body, request_fault},
        tls,
    },
    model::reason::Reason,
};

/// A path on the Secret's own host, which alone is sent the Secret's user and password.
pub async fn get_path(path: &str, with_body: bool, endpoint: &Endpoint, reach: &Reach) -> Reply {
    let scheme = if endpoint.ssl_mode >= SslMode::Require {
        "https"
    } else {
        "http"
    };
    let host = if endpoint.host.contains(':') {
        format!("[{}]", endpoint.host)
    } else {
        endpoint.host.clone()
    };
    let port = endpoint
        .port
        .map(|port| format!(":{port}"))
        .unwrap_or_default();
    let url = parse(&format!("{scheme}://{host}{port}{path}"))?;
    let mut request = client(
        &url,
        endpoint.ssl_mode,
        endpoint.ca.as_deref(),
        endpoint.certificate.as_ref(),
        reach,
    )
    .await?
    .get(url);
    if let Some(username) = &endpoint.username {
        request = request.basic_auth(username, endpoint.password.as_ref());
    }
    send(request, with_body).await
}

pub async fn get_url(
    url: &str,
    with_body: bool,
    mode: Option<SslMode>,
    ca: Option<&str>,
    reach: &Reach,
) -> Reply {
    let url = parse(url)?;
    send(
        client(&url, mode.unwrap_or(SslMode::VerifyFull), ca, None, reach)
            .await?
            .get(url),
        with_body,
    )
    .await
}

fn parse(url: &str) -> Result<Url, ProbeFault> {
    Url::parse(url).map_err(|error| {
        ProbeFault::new(
            Reason::SecretInvalid,
            format!("the URL is not valid: {error}"),
        )
    })
}

async fn client(
    url: &Url,
    mode: SslMode,
    ca: Option<&str>,
    own: Option<&tls::ClientCertificate>,
    reach: &Reach,
) -> Result<reqwest::Client, ProbeFault> {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let addresses = reach
        .resolve(host, url.port_or_known_default().unwrap_or_default())
        .await?;
    tls::http_client(url, mode, ca, own)?
        .no_proxy()
        .resolve_to_addrs(host, &addresses)
        .build()
        .map_err(request_fault)
}

async fn send(request: reqwest::RequestBuilder, with_body: bool) -> Reply {
    let response = request.send().await.map_err(request_fault)?;
    let status = response.status();
    if !status.is_success() {
        let reason = if status == reqwest::StatusCode::UNAUTHORIZED {
            Reason::BadPassword
        } else {
            Reason::HttpStatus
        };
        let note = if status.is_redirection() {
            ", and probes follow no redirect"
        } else {
            ""
        };
        return Err(ProbeFault::new(
            reason,
            format!("the server answered {status}{note}"),
        ));
    }
    if !with_body {
        return Ok(json!({"status": status.as_u16()}));
    }
    let bytes = bounded_body(response, MAX_REPLY_BYTES).await?;
    let body = serde_json::from_slice(&bytes)
        .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&bytes).trim()));
    Ok(json!({"status": status.as_u16(), "body": body}))
}
