//! One fresh connection to a claim's service. The same code runs in the controller and in `revroll probe`.

mod credentials;
mod http;
mod mysql;
mod postgres;
mod redis;
mod tcp;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::credentials::Credentials;
use self::credentials::Endpoint;
pub use super::net::dial::{ProbeFault, Reach};
pub use crate::providers::connection_keys::KeyRole;
#[doc(hidden)]
pub use crate::released::gates::probe::*;
use crate::{
    api::{duration::Duration, gate::SslMode, text::clip},
    model::reason::Reason,
};

/// Holds the request of a probe Job.
pub const REQUEST_VARIABLE: &str = "REVROLL_PROBE";
/// A result must fit a container's termination message, of which Kubernetes may keep as little as 2 KiB.
const MAX_RESULT_BYTES: usize = 1500;
/// The most that a server may send, since a claim's owner chooses it.
const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_ROWS: usize = 100;

/// What to do, with every `{{ }}` filled in. It holds no credential.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub action: ProbeAction,
    pub database: Option<String>,
    pub ssl_mode: Option<SslMode>,
    pub timeout: Duration,
    /// Trusted instead of the Secret's CA.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
    /// Set in a Pod, whose network may not be ready: wait this long, and then dial until `timeout`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_delay: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ProbeAction {
    Postgres(Query),
    Mysql(Query),
    Redis(Vec<String>),
    Tcp,
    Http {
        url: String,
        /// Whether the result includes the body.
        body: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub text: String,
    #[serde(default)]
    pub params: Vec<String>,
    pub marker: Option<Marker>,
}

/// The one row of the table `revroll_marker`, handled before the query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Marker {
    Write(String),
    Require(String),
}

pub type Reply = Result<Value, ProbeFault>;

/// Connects, and answers with the Secret's values taken out.
pub async fn run(request: &Request, credentials: &Credentials, reach: &Reach) -> Reply {
    let redactor = credentials.redactor();
    let result = persist(request, credentials, reach)
        .await
        .map_err(|fault| {
            ProbeFault::new(fault.reason, clip(&redactor.text(&fault.message), 240))
        })?;
    let result = redactor.result(result);
    if result.to_string().len() > MAX_RESULT_BYTES {
        return Err(too_large());
    }
    Ok(result)
}

/// A NetworkPolicy or a sidecar can start after the container, and a new Pod would meet the same race.
async fn persist(request: &Request, credentials: &Credentials, reach: &Reach) -> Reply {
    const PAUSE: std::time::Duration = std::time::Duration::from_millis(250);
    if let Some(delay) = request.start_delay {
        tokio::time::sleep(delay.std()).await;
    }
    let (began, patience) = (tokio::time::Instant::now(), request.timeout.std());
    let silent = |_| {
        Err(ProbeFault::new(
            Reason::TimedOut,
            format!("no answer within {}", request.timeout),
        ))
    };
    loop {
        let reply = tokio::time::timeout(patience, try_hosts(request, credentials, reach))
            .await
            .unwrap_or_else(silent);
        if request.start_delay.is_none()
            || !found_no_server(&reply)
            || began.elapsed() + PAUSE >= patience
        {
            return reply;
        }
        tokio::time::sleep(PAUSE).await;
    }
}

fn found_no_server(reply: &Reply) -> bool {
    reply.as_ref().is_err_and(|fault| {
        matches!(
            fault.reason,
            Reason::ConnectionRefused | Reason::Unreachable | Reason::NameNotFound
        )
    })
}

/// The first host that takes a connection decides.
async fn try_hosts(request: &Request, credentials: &Credentials, reach: &Reach) -> Reply {
    let mut reply: Reply = Err(KeyRole::Host.missing());
    for one in credentials.per_host()? {
        reply = perform(request, &one, reach).await;
        if !found_no_server(&reply) {
            break;
        }
    }
    reply
}

async fn perform(request: &Request, credentials: &Credentials, reach: &Reach) -> Reply {
    let endpoint = || Endpoint::read(credentials, request);
    match &request.action {
        ProbeAction::Postgres(query) => {
            postgres::run(query, &endpoint()?, request.timeout, reach).await
        }
        ProbeAction::Mysql(query) => mysql::run(query, &endpoint()?, request.timeout, reach).await,
        ProbeAction::Redis(command) => redis::run(command, &endpoint()?, reach).await,
        ProbeAction::Tcp => tcp::run(&endpoint()?, request.timeout, reach).await,
        ProbeAction::Http { url, body } if url.starts_with('/') => {
            http::get_path(url, *body, &endpoint()?, reach).await
        }
        ProbeAction::Http { url, body } => {
            http::get_url(
                url,
                *body,
                request.ssl_mode,
                request.ca.as_deref().or(credentials.get(KeyRole::Ca)),
                reach,
            )
            .await
        }
    }
}

impl ProbeAction {
    /// What the probe does, for evidence.
    pub fn describe(&self) -> String {
        let quoted = |text: &str| {
            format!(
                "`{}`",
                clip(
                    &text.split_whitespace().collect::<Vec<&str>>().join(" "),
                    60
                )
            )
        };
        match self {
            Self::Postgres(query) => format!("postgres {}", quoted(&query.text)),
            Self::Mysql(query) => format!("mysql {}", quoted(&query.text)),
            Self::Redis(command) => format!("redis {}", quoted(&command.join(" "))),
            Self::Tcp => "tcp connect".to_owned(),
            Self::Http { url, .. } => format!("GET {}", quoted(url)),
        }
    }
}

/// One column is its value and several are a list; one row is itself, several are a list, and none is null.
fn shape(rows: Vec<Vec<Value>>) -> Reply {
    fn unwrapped(mut values: Vec<Value>) -> Value {
        if values.len() > 1 {
            Value::Array(values)
        } else {
            values.pop().unwrap_or_default()
        }
    }
    if rows.len() > MAX_ROWS {
        return Err(too_large());
    }
    Ok(unwrapped(rows.into_iter().map(unwrapped).collect()))
}

fn too_large() -> ProbeFault {
    let limits = format!("{MAX_ROWS} rows or {MAX_RESULT_BYTES} bytes");
    ProbeFault::new(
        Reason::ResultTooLarge,
        format!("the result exceeds {limits}; ask for a count or a hash"),
    )
}

fn marker_missing() -> ProbeFault {
    ProbeFault::new(
        Reason::MarkerMissing,
        "the row written after the move is not in the copy: the backup is empty or older",
    )
}
