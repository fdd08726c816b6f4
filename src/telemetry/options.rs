//! The flags that say where logs, traces and notifications go.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::{destination::Destination, receivers::Receiver};

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Logs, traces and notifications")]
pub struct TelemetryOptions {
    /// How log lines are written to stderr
    #[arg(long, value_enum, default_value_t, env = "REVROLL_LOG_FORMAT")]
    pub log_format: LogFormat,
    /// The least severe level to log, or a filter such as `warn,revroll=debug` [default: info]
    #[arg(long, value_name = "FILTER", env = "REVROLL_LOG")]
    pub log_level: Option<String>,
    /// An OTLP collector, such as http://collector:4318, that gets one trace per moved claim
    #[arg(
        long,
        value_name = "URL",
        env = "OTEL_EXPORTER_OTLP_ENDPOINT",
        hide_env_values = true
    )]
    pub otlp_endpoint: Option<SecretString>,
    /// Headers for the collector, as `name=value,name=value`
    #[arg(
        long,
        value_name = "HEADERS",
        env = "OTEL_EXPORTER_OTLP_HEADERS",
        hide_env_values = true
    )]
    pub otlp_headers: Option<SecretString>,
    /// A Slack incoming webhook to tell of halts, needed approvals and completed runs
    #[arg(
        long,
        value_name = "URL",
        env = "REVROLL_NOTIFY_SLACK",
        hide_env_values = true
    )]
    pub notify_slack: Option<SecretString>,
    /// A Microsoft Teams workflow webhook to tell the same
    #[arg(
        long,
        value_name = "URL",
        env = "REVROLL_NOTIFY_TEAMS",
        hide_env_values = true
    )]
    pub notify_teams: Option<SecretString>,
    /// Any other receiver, which gets the same as JSON
    #[arg(
        long,
        value_name = "URL",
        env = "REVROLL_NOTIFY_WEBHOOK",
        hide_env_values = true
    )]
    pub notify_webhook: Option<SecretString>,
    /// What notifications and traces call this cluster
    #[arg(long, value_name = "NAME", env = "REVROLL_CLUSTER_NAME")]
    pub cluster_name: Option<String>,
    /// Where your copy of the playbooks is served, so that a halt's notification can link to one
    #[arg(long, value_name = "URL", env = "REVROLL_PLAYBOOKS_URL")]
    pub playbooks_url: Option<Url>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, PartialEq)]
pub enum LogFormat {
    /// Text on a terminal, JSON anywhere else
    #[default]
    Auto,
    Json,
    Text,
}

/// No message quotes a URL or a header, since both can hold a credential.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0} must be an http:// or https:// URL")]
    Url(&'static str),
    #[error("--otlp-headers must be `name=value` pairs, separated by commas")]
    Headers,
    #[error("--log-level must be a level such as debug, or a filter such as warn,revroll=debug")]
    Level(#[source] tracing_subscriber::filter::ParseError),
    #[error("cannot set up the HTTP client for traces and notifications")]
    Client(#[source] reqwest::Error),
    #[error("traces and notifications need an async runtime")]
    Runtime(#[from] tokio::runtime::TryCurrentError),
    #[error("cannot send traces: {0}")]
    Traces(&'static str),
}

impl TelemetryOptions {
    pub(super) fn receivers(&self) -> Result<Vec<(Receiver, Destination)>, StartError> {
        let given = [
            (Receiver::Slack, "--notify-slack", &self.notify_slack),
            (Receiver::Teams, "--notify-teams", &self.notify_teams),
            (Receiver::Webhook, "--notify-webhook", &self.notify_webhook),
        ];
        let mut receivers = Vec::new();
        for (receiver, flag, text) in given {
            if let Some(url) = http_url(flag, text.as_ref())? {
                receivers.push((receiver, Destination::new(receiver.name(), url)?));
            }
        }
        Ok(receivers)
    }
}

/// An empty value, as an unset key of a Secret gives, means none.
pub(super) fn http_url(
    flag: &'static str,
    text: Option<&SecretString>,
) -> Result<Option<Url>, StartError> {
    let Some(text) = text
        .map(|text| text.expose_secret().trim())
        .filter(|text| !text.is_empty())
    else {
        return Ok(None);
    };
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(Some).ok_or(StartError::Url(flag))
}

/// OpenTelemetry's format, whose values are percent-encoded.
pub(super) fn headers(text: &str) -> Option<HeaderMap> {
    let header = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        let decoded: Vec<u8> = percent_encoding::percent_decode_str(value.trim()).collect();
        let mut value = HeaderValue::from_bytes(&decoded).ok()?;
        value.set_sensitive(true);
        Some((name.trim().parse::<HeaderName>().ok()?, value))
    };
    text.split(',')
        .filter(|pair| !pair.trim().is_empty())
        .map(header)
        .collect()
}
