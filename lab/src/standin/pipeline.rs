//! Running a revision's functions.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use axum::http::{Request, Uri};
use function_sdk_rust::proto::v1::{
    RunFunctionRequest, function_runner_service_client::FunctionRunnerServiceClient,
};
use serde_json::{Value, json};
use tonic::transport::{Certificate, Channel, ClientTlsConfig};
use tower::ServiceExt;

use super::{Pass, composed::Resources};
use crate::{
    crossplane::{PACKAGE_API, Version},
    function::protocol::{self, map_or_empty},
    host::pki::Pki,
    kubernetes::object::{Ref, base64, entries, items, text},
    sync::lock,
};

const MAX_CALLS: usize = 6;
const CAPABILITIES: [&str; 3] = [
    "CAPABILITY_CAPABILITIES",
    "CAPABILITY_REQUIRED_RESOURCES",
    "CAPABILITY_CREDENTIALS",
];

pub struct Outcome {
    pub desired: Value,
    pub ttl: Option<Duration>,
}

/// Connections to functions, by endpoint.
pub struct Functions {
    tls: ClientTlsConfig,
    channels: Mutex<HashMap<String, Channel>>,
}

impl Functions {
    pub fn new(pki: &Pki) -> Self {
        let tls = ClientTlsConfig::new()
            .ca_certificate(Certificate::from_pem(&pki.ca))
            .identity(pki.client.for_grpc());
        Self {
            tls,
            channels: Mutex::default(),
        }
    }

    fn channel(&self, endpoint: &str) -> Result<Channel> {
        let mut channels = lock(&self.channels);
        if let Some(channel) = channels.get(endpoint) {
            return Ok(channel.clone());
        }
        let target = Channel::from_shared(endpoint.replace("dns:///", "https://"))?
            .tls_config(self.tls.clone())?;
        let channel = target
            .user_agent(protocol::STAND_IN_AGENT)?
            .timeout(Duration::from_secs(120))
            .connect_lazy();
        channels.insert(endpoint.into(), channel.clone());
        Ok(channel)
    }

    async fn call(&self, endpoint: &str, request: &Value) -> Result<Value> {
        let request: RunFunctionRequest = protocol::from_json(request.clone())?;
        let channel = self.channel(endpoint)?;
        let reply = match FunctionRunnerServiceClient::new(channel.clone())
            .run_function(request.clone())
            .await
        {
            Err(status) if status.code() == tonic::Code::Unimplemented => {
                FunctionRunnerServiceClient::new(channel.map_request(as_v1beta1))
                    .run_function(request)
                    .await
            }
            reply => reply,
        };
        let reply = reply.map_err(|status| {
            anyhow!(
                "rpc error: code = {:?} desc = {}",
                status.code(),
                status.message()
            )
        })?;
        protocol::to_json(reply.get_ref())
    }
}

fn as_v1beta1(mut request: Request<tonic::body::Body>) -> Request<tonic::body::Body> {
    *request.uri_mut() = Uri::from_static(protocol::V1BETA1);
    request
}

fn fatal(response: &Value) -> Option<&str> {
    let result = items(&response["results"])
        .iter()
        .find(|result| result["severity"] == "SEVERITY_FATAL");
    result.map(|result| text(&result["message"]))
}

impl Pass<'_> {
    pub(super) async fn run_pipeline(
        &self,
        revision: &Value,
        observed: &Resources,
    ) -> Result<Outcome> {
        ensure!(
            revision["mode"] == "Pipeline",
            "the lab's stand-in for Crossplane composes only in Pipeline mode"
        );
        let mut state =
            json!({"composite": self.with_details(&self.object).await?, "resources": {}});
        for (key, resource) in observed {
            state["resources"][key] = self.with_details(resource).await?;
        }
        let capabilities: &[&str] = if self.core.version == Version::V2 {
            &CAPABILITIES
        } else {
            &[]
        };
        let (mut outcome, mut context) = (
            Outcome {
                desired: json!({}),
                ttl: None,
            },
            json!({}),
        );
        for step in items(&revision["pipeline"]) {
            let name = text(&step["step"]);
            let request = json!({
                "meta": {"capabilities": capabilities},
                "observed": state, "desired": outcome.desired, "context": context, "input": step["input"],
            });
            let response = self.run_step(step, request).await;
            let response = response.with_context(|| {
                format!("cannot compose resources: cannot run Composition pipeline step {name:?}")
            })?;
            if let Some(message) = fatal(&response) {
                bail!(
                    "cannot compose resources: pipeline step {name:?} returned a fatal result: {message}"
                );
            }
            outcome.desired = map_or_empty(&response["desired"]);
            context = map_or_empty(&response["context"]);
            let seconds = text(&response["meta"]["ttl"])
                .trim_end_matches('s')
                .parse()
                .unwrap_or_default();
            let ttl = Duration::try_from_secs_f64(seconds)
                .ok()
                .filter(|ttl| !ttl.is_zero());
            outcome.ttl = outcome.ttl.into_iter().chain(ttl).min();
        }
        Ok(outcome)
    }

    async fn with_details(&self, resource: &Value) -> Result<Value> {
        let details = self.api.connection_details(resource).await?;
        let details: Value = details
            .into_iter()
            .map(|(key, value)| (key, base64(value)))
            .collect();
        Ok(json!({"resource": resource, "connectionDetails": details}))
    }

    /// Calls the step's function until what it requires stops changing.
    async fn run_step(&self, step: &Value, mut request: Value) -> Result<Value> {
        let endpoint = self.endpoint(text(&step["functionRef"]["name"]))?;
        for credential in items(&step["credentials"])
            .iter()
            .filter(|credential| credential["source"] == "Secret")
        {
            let source = &credential["secretRef"];
            let secret = self
                .api
                .get(&Ref::secret(
                    text(&source["namespace"]),
                    text(&source["name"]),
                ))
                .await?;
            request["credentials"][text(&credential["name"])] =
                json!({"credentialData": {"data": map_or_empty(&secret["data"])}});
        }
        let mut declared = json!({});
        for wanted in items(&step["requirements"]["requiredResources"]) {
            let found = self
                .fetch(wanted, &wanted["name"], &wanted["matchLabels"])
                .await?;
            declared[text(&wanted["requirementName"])] = found;
        }
        let mut requirements = Value::Null;
        for _ in 0..MAX_CALLS {
            (request["requiredResources"], request["extraResources"]) =
                (declared.clone(), json!({}));
            for (asked, answered) in [
                ("resources", "requiredResources"),
                ("extraResources", "extraResources"),
            ] {
                for (key, wanted) in entries(&requirements[asked]) {
                    request[answered][key] = self
                        .fetch(
                            wanted,
                            &wanted["matchName"],
                            &wanted["matchLabels"]["labels"],
                        )
                        .await?;
                }
            }
            let response = self.core.functions.call(&endpoint, &request).await?;
            if fatal(&response).is_some() || response["requirements"] == requirements {
                return Ok(response);
            }
            requirements = response["requirements"].clone();
            request["context"] = map_or_empty(&response["context"]);
        }
        bail!("requirements didn't stabilize after the maximum number of iterations")
    }

    fn endpoint(&self, function: &str) -> Result<String> {
        let revisions = self.controller.all(PACKAGE_API, "FunctionRevision");
        let active = revisions.iter().find(|revision| {
            revision["metadata"]["labels"]["pkg.crossplane.io/package"] == function
                && revision["spec"]["desiredState"] == "Active"
        });
        let active = active.with_context(|| {
            format!("cannot find an active FunctionRevision of Function {function:?}")
        })?;
        Ok(text(&active["status"]["endpoint"]).into())
    }

    async fn fetch(&self, wanted: &Value, name: &Value, labels: &Value) -> Result<Value> {
        let namespace = if self.core.version == Version::V2 {
            text(&wanted["namespace"])
        } else {
            ""
        };
        let (api_version, kind) = (text(&wanted["apiVersion"]), text(&wanted["kind"]));
        let found = match name.as_str() {
            Some(name) => self
                .api
                .find(&Ref::new(api_version, kind, name).within(namespace))
                .await?
                .into_iter()
                .collect(),
            None => {
                let selector: Vec<_> = entries(labels)
                    .map(|(key, value)| format!("{key}={}", text(value)))
                    .collect();
                self.api
                    .list(api_version, kind, namespace, &selector.join(","))
                    .await?
            }
        };
        Ok(
            json!({"items": found.iter().map(|resource| json!({"resource": resource})).collect::<Value>()}),
        )
    }
}
