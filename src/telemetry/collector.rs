//! Sending spans with OpenTelemetry's exporter, which reads most `OTEL_*` variables by itself.

use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry_otlp::{
    Protocol, RetryPolicy, SpanExporter, WithExportConfig, WithHttpConfig, WithTonicConfig,
};
use opentelemetry_sdk::{
    Resource,
    resource::EnvResourceDetector,
    trace::{SpanData, SpanExporter as _},
};
use reqwest::header::HeaderMap;
use secrecy::{ExposeSecret, SecretString};
use tonic::{
    metadata::MetadataMap,
    transport::{Certificate, ClientTlsConfig},
};

use super::{
    destination::http_client,
    options::{StartError, TelemetryOptions, headers, http_url},
    outbox::Courier,
};

/// For one trace, with its retries.
const PATIENCE: Duration = Duration::from_secs(60);

fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .filter(|value| !value.trim().is_empty())
}

/// The variable for traces wins over the general one.
fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

pub struct TraceCollector(SpanExporter);

impl TraceCollector {
    /// A platform may inject these variables into every Pod, so settings that cannot be used only turn traces off.
    /// A wrong flag is an error.
    pub fn of(options: &TelemetryOptions) -> Result<Option<Self>, StartError> {
        let given = options
            .otlp_endpoint
            .as_ref()
            .map(ExposeSecret::expose_secret)
            .filter(|text| !text.trim().is_empty());
        let flag =
            given.filter(|text| variable("OTEL_EXPORTER_OTLP_ENDPOINT").as_deref() != Some(text));
        let is_off = variable("OTEL_SDK_DISABLED")
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
            || variable("OTEL_TRACES_EXPORTER").is_some_and(|value| value == "none");
        if is_off || (flag.is_none() && setting("ENDPOINT").is_none()) {
            return Ok(None);
        }
        match exporter(options, flag) {
            Ok(mut exporter) => {
                exporter.set_resource(&resource(options.cluster_name.as_deref()));
                Ok(Some(Self(exporter)))
            }
            Err(error) if flag.is_none() => {
                tracing::warn!(%error, "sending no traces, since the OTEL_EXPORTER_OTLP variables cannot be used");
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

fn exporter(options: &TelemetryOptions, flag: Option<&str>) -> Result<SpanExporter, StartError> {
    let headers: HeaderMap = headers(
        options
            .otlp_headers
            .as_ref()
            .map_or("", ExposeSecret::expose_secret),
    )
    .ok_or(StartError::Headers)?;
    let ca = setting("CERTIFICATE")
        .map(std::fs::read)
        .transpose()
        .map_err(|_| StartError::Traces("OTEL_EXPORTER_OTLP_CERTIFICATE names no readable file"))?;
    let retries = RetryPolicy::recommended()
        .with_max_retries(6)
        .with_initial_delay(Duration::from_millis(500))
        .with_max_delay(PATIENCE / 2);
    let patience = setting("TIMEOUT")
        .and_then(|millis| millis.parse().ok())
        .map_or(PATIENCE, Duration::from_millis);
    // The exporter's own messages quote the endpoint.
    let unusable =
        |_| StartError::Traces("the endpoint, or the compression, is not one that OTLP knows");
    let protocol = match setting("PROTOCOL").as_deref() {
        None | Some("http/json") => Protocol::HttpJson,
        Some("http/protobuf") => Protocol::HttpBinary,
        Some("grpc") => {
            let mut builder = SpanExporter::builder()
                .with_tonic()
                .with_retry_policy(retries)
                .with_timeout(patience)
                .with_metadata(MetadataMap::from_headers(headers));
            let endpoint = flag
                .map(str::to_owned)
                .or_else(|| setting("ENDPOINT"))
                .unwrap_or_default();
            if !endpoint.starts_with("http://")
                && setting("INSECURE").is_none_or(|value| !value.eq_ignore_ascii_case("true"))
            {
                builder = builder.with_tls_config(match ca {
                    Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
                    None => ClientTlsConfig::new().with_native_roots(),
                });
            }
            return flag
                .into_iter()
                .fold(builder, WithExportConfig::with_endpoint)
                .build()
                .map_err(unusable);
        }
        Some(_) => {
            return Err(StartError::Traces(
                "OTEL_EXPORTER_OTLP_PROTOCOL must be grpc, http/protobuf or http/json",
            ));
        }
    };
    let mut client = http_client().default_headers(headers);
    if let Some(pem) = ca {
        client = client.tls_certs_only(
            reqwest::Certificate::from_pem_bundle(&pem).map_err(StartError::Client)?,
        );
    }
    let builder = SpanExporter::builder()
        .with_http()
        .with_protocol(protocol)
        .with_endpoint(traces_url(options, flag.is_some())?);
    builder
        .with_http_client(client.build().map_err(StartError::Client)?)
        .with_retry_policy(retries)
        .with_timeout(patience)
        .build()
        .map_err(unusable)
}

fn traces_url(options: &TelemetryOptions, is_from_flag: bool) -> Result<String, StartError> {
    const EXACT: &str = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT";
    const FLAG: &str = "--otlp-endpoint";
    let exact = variable(EXACT)
        .filter(|_| !is_from_flag)
        .map(SecretString::from);
    if let Some(url) = http_url(EXACT, exact.as_ref())? {
        return Ok(url.into());
    }
    let mut url = http_url(FLAG, options.otlp_endpoint.as_ref())?.ok_or(StartError::Url(FLAG))?;
    let base = url
        .path()
        .trim_end_matches('/')
        .trim_end_matches("/v1/traces")
        .to_owned();
    url.set_path(&format!("{base}/v1/traces"));
    Ok(url.into())
}

fn resource(cluster: Option<&str>) -> Resource {
    let own = [
        KeyValue::new("service.name", "revroll"),
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
    ];
    Resource::builder_empty()
        .with_attributes(own)
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(
            variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)),
        )
        .with_attributes(cluster.map(|name| KeyValue::new("k8s.cluster.name", name.to_owned())))
        .build()
}

impl Courier for TraceCollector {
    type Item = Vec<SpanData>;

    fn name(&self) -> &'static str {
        "otlp"
    }

    async fn deliver(&self, spans: Vec<SpanData>) -> Result<(), String> {
        self.0
            .export(spans)
            .await
            .map_err(|error| error.to_string())
    }
}
