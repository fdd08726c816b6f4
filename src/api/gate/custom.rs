//! The gates that run a user's own check.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::exactly_one_of;
use crate::api::{
    schema::{any_object, is_default},
    selector::Labels,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobGate {
    /// Never interpolated.
    #[schemars(length(min = 1, max = 512))]
    pub image: String,
    /// Replaces the image's entrypoint. Never interpolated.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64), inner(length(max = 8192)))]
    pub command: Vec<String>,
    /// May contain `{{ CEL }}`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64), inner(length(max = 8192)))]
    pub args: Vec<String>,
    /// Environment variables by name.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 64))]
    pub env: BTreeMap<String, EnvSource>,
    /// The Secret that `connectionKey` reads. May contain `{{ CEL }}`. Omitted: the claim's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub secret: Option<String>,
    /// Omitted: 65532, or on OpenShift one of the namespace's range. Never root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub run_as_user: Option<u32>,
    /// The container's memory, such as 1Gi. Omitted: 256Mi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16), regex(pattern = "^[1-9][0-9]*(Mi|Gi)$"))]
    pub memory: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [exactly_one_of(&["value", "connectionKey"])]))]
pub struct EnvSource {
    /// May contain `{{ CEL }}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub value: Option<String>,
    /// A key of the claim's Secret. The Job refers to it, and never holds its value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub connection_key: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    /// Receives a POST. Path and query may contain `{{ CEL }}`.
    #[schemars(length(min = 1, max = 2048))]
    pub url: String,
    #[serde(flatten)]
    pub access: HttpAccess,
    /// Sent as `data`. Its string values may contain `{{ CEL }}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub data: Option<serde_json::Value>,
    /// A CEL expression over `response`, the JSON reply. Omitted: any 2xx but 202 passes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub expect: Option<String>,
}

/// Credentials for an HTTP service. The Secrets are in the controller's namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpAccess {
    /// A Secret whose key `token` is sent as a bearer token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub token_secret: Option<String>,
    /// A Secret with the keys `username` and `password`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub basic_auth_secret: Option<String>,
    /// A Secret with `tokenUrl`, `clientId`, `clientSecret` and optionally `scope`, for OAuth 2's client credentials.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub oauth_secret: Option<String>,
    /// A Secret whose key `ca.crt` replaces the system's trusted certificates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub ca_secret: Option<String>,
    /// Further headers, such as X-Scope-OrgID. Values may contain `{{ CEL }}`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 16))]
    pub headers: Labels,
}
