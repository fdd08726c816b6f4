//! Probes: what they connect to, and where they run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{exactly_one_of, only};
use crate::api::{duration::Duration, schema::is_default, selector::Labels};

/// Where and how probes run. The Pod settings also apply to `job` gates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Probes {
    /// Job: in the claim's namespace, where its application is. Controller: in the controller's own process.
    #[serde(default)]
    pub run_in: RunIn,
    /// How long one probe, webhook call or Prometheus query may take. Omitted: 10s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// Where the Secrets and Jobs of cluster-scoped composite resources are. Omitted: where each writes its Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub namespace: Option<String>,
    /// An image whose entrypoint is revroll. Omitted: the controller's --probe-image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512))]
    pub image: Option<String>,
    /// Labels that make NetworkPolicies and meshes treat the Pod like the application. Values may contain `{{ CEL }}`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 32))]
    pub pod_labels: Labels,
    /// Values may contain `{{ CEL }}`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 32))]
    pub pod_annotations: Labels,
    /// The Pod's identity, for meshes. Its token is never mounted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub service_account_name: Option<String>,
    /// Secrets in the Pod's namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 8), inner(length(min = 1, max = 253)))]
    pub image_pull_secrets: Vec<String>,
    /// The labels of the nodes that the Pod may run on.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 32))]
    pub node_selector: Labels,
    /// The taints that the Pod tolerates.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 16))]
    pub tolerations: Vec<Toleration>,
    /// The Pod's PriorityClass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub priority_class_name: Option<String>,
    /// The container's request and limit, such as 200m. Omitted: 50m to 200m for a probe, 100m to 1 for a `job` gate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16), regex(pattern = "^[1-9][0-9]*m?$"))]
    pub cpu: Option<String>,
    /// The container's memory, unless a `job` gate has its own. Omitted: 64Mi for a probe, 256Mi for a `job` gate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16), regex(pattern = "^[1-9][0-9]*(Mi|Gi)$"))]
    pub memory: Option<String>,
    /// How long a probe waits in its Pod before it dials, for networks whose policies reach a new Pod late.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start_delay: Duration,
}

/// As in a Pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Toleration {
    /// The taint's key. Omitted: any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 317))]
    pub key: Option<String>,
    /// Equal or Exists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 6), regex(pattern = "^(Equal|Exists)$"))]
    pub operator: Option<String>,
    /// The taint's value, for Equal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub value: Option<String>,
    /// NoSchedule, PreferNoSchedule or NoExecute. Omitted: any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(
        length(max = 16),
        regex(pattern = "^(NoSchedule|PreferNoSchedule|NoExecute)$")
    )]
    pub effect: Option<String>,
}

impl Probes {
    pub fn timeout_or_default(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(10))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum RunIn {
    #[default]
    Job,
    Controller,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [exactly_one_of(&Probe::PROTOCOLS)]))]
pub struct Connectivity {
    #[serde(flatten)]
    pub probe: Probe,
    /// A CEL expression over `result` and `before`, the result from before the move.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub expect: Option<String>,
    /// Pass although the revision renames a key of the Secret or changes the credentials in it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_secret_change: bool,
}

/// One fresh connection, in exactly one protocol.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    /// The Secret to connect with, in the claim's namespace. May contain `{{ CEL }}`. Omitted: the claim's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub secret: Option<String>,
    /// The Secret's keys, where they are not the usual ones.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys: Keys,
    /// Overrides the Secret's database. May contain `{{ CEL }}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub database: Option<String>,
    /// Overrides the Secret's sslmode. Without either: verify-ca if the Secret has a CA, else prefer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ssl_mode: Option<SslMode>,
    /// A Secret in the controller's namespace whose key `ca.crt` is trusted instead of the CA in the claim's Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub ca_secret: Option<String>,
    /// Logs in to PostgreSQL and runs a read-only query.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub postgres: Option<Sql>,
    /// Logs in to MySQL or MariaDB and runs a read-only query.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mysql: Option<Sql>,
    /// Logs in to Redis or Valkey and runs a command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redis: Option<Redis>,
    /// Opens a TCP connection.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tcp: Option<Tcp>,
    /// Sends a GET request, which must answer 2xx.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http: Option<Http>,
}

#[derive(Clone, Copy, Debug)]
pub enum Protocol<'a> {
    Postgres(&'a Sql),
    Mysql(&'a Sql),
    Redis(&'a Redis),
    Tcp,
    Http(&'a Http),
}

impl Probe {
    pub const PROTOCOLS: [&str; 5] = ["postgres", "mysql", "redis", "tcp", "http"];

    /// `None` unless exactly one is set.
    pub fn protocol(&self) -> Option<Protocol<'_>> {
        only([
            self.postgres.as_ref().map(Protocol::Postgres),
            self.mysql.as_ref().map(Protocol::Mysql),
            self.redis.as_ref().map(Protocol::Redis),
            self.tcp.as_ref().map(|_| Protocol::Tcp),
            self.http.as_ref().map(Protocol::Http),
        ])
    }

    pub fn sql(&self) -> Option<&Sql> {
        self.postgres.as_ref().or(self.mysql.as_ref())
    }
}

impl Protocol<'_> {
    /// The field that selects it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres(_) => "postgres",
            Self::Mysql(_) => "mysql",
            Self::Redis(_) => "redis",
            Self::Tcp => "tcp",
            Self::Http(_) => "http",
        }
    }
}

/// Which key of the Secret holds what. A key that is named here must exist.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Keys {
    /// Omitted: endpoint, host or address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub host: Option<String>,
    /// Omitted: port.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub port: Option<String>,
    /// Omitted: username or user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub username: Option<String>,
    /// Omitted: password or attribute.password.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub password: Option<String>,
    /// Omitted: database or dbname.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub database: Option<String>,
    /// A connection URI, which supplies whatever the other keys do not. Omitted: uri.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub uri: Option<String>,
    /// PEM certificates that the server's must chain to. Omitted: ca.crt, sslrootcert or serverCACertificateCert.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub ca: Option<String>,
    /// A PEM certificate to present to the server. Omitted: none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub client_cert: Option<String>,
    /// Its PEM key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub client_key: Option<String>,
}

/// As in libpq.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum SslMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sql {
    /// One statement, whose rows are the result. It is never interpolated; use `params`. Omitted: select 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4096))]
    pub query: Option<String>,
    /// Bound as text to $1, $2 (PostgreSQL) or ? (MySQL). May contain `{{ CEL }}`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 16), inner(length(max = 1024)))]
    pub params: Vec<String>,
    /// Run the claim's revroll.dev/query annotation instead, where it has one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_owner_query: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Redis {
    /// A command and its arguments, whose reply is the result. Arguments may contain `{{ CEL }}`. Omitted: PING.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 16), inner(length(max = 1024)))]
    pub command: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tcp {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Http {
    /// A URL, or a path on the Secret's host and port. Path and query may contain `{{ CEL }}`.
    #[schemars(length(min = 1, max = 2048))]
    pub url: String,
}
