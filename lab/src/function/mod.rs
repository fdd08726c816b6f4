//! The lab's composition function: real gRPC over mTLS, rendering the template in its input.

pub mod protocol;
mod template;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use axum::http::{HeaderValue, Request as HttpRequest, Uri};
use function_sdk_rust::proto::v1::{
    RunFunctionRequest, RunFunctionResponse,
    function_runner_service_server::{FunctionRunnerService, FunctionRunnerServiceServer},
};
use serde_json::{Value, json};
use tonic::{
    Request, Response, Status,
    transport::{Certificate, Server, ServerTlsConfig, server::TcpIncoming},
};
use tower::util::MapRequestLayer;

use crate::{
    host::pki::Pki,
    kubernetes::object::text,
    sync::{Brake, lock},
};

pub const NAME: &str = "function-lab";
pub const V1BETA1_NAME: &str = "function-lab-v1beta1";

#[derive(Default)]
pub struct Function {
    pub brake: Brake,
    /// How soon Crossplane should call again if nothing happens.
    ttl: Duration,
    /// The API versions of the XRs for which it acts as if it were restarting.
    pub away_for: Mutex<HashSet<String>>,
    /// By the XR's UID.
    calls: Mutex<HashMap<String, Calls>>,
}

/// What the function has been called with for one XR.
#[derive(Clone, Default)]
pub struct Calls {
    /// By Crossplane: in order, without immediate repeats.
    pub revisions: Vec<String>,
    /// The XR's, in the latest call.
    pub generation: i64,
    /// How often anything else has called it.
    pub previews: usize,
}

impl Function {
    pub fn new(ttl: Duration) -> Arc<Self> {
        Arc::new(Self {
            ttl,
            ..Self::default()
        })
    }

    /// Serves the protocol at `path` alone, until the runtime ends. Templates see `code`. Returns the port.
    pub async fn serve(self: &Arc<Self>, pki: &Pki, path: &'static str, code: &str) -> Result<u16> {
        let code = HeaderValue::from_str(code)?;
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into())?.with_nodelay(Some(true));
        let port = incoming.local_addr()?.port();
        let tls = ServerTlsConfig::new()
            .identity(pki.server.for_grpc())
            .client_ca_root(Certificate::from_pem(&pki.ca));
        let route = MapRequestLayer::new(move |mut request: HttpRequest<tonic::body::Body>| {
            let served = if request.uri().path() == path {
                protocol::V1
            } else {
                "/unimplemented"
            };
            *request.uri_mut() = Uri::from_static(served);
            request.headers_mut().insert("code", code.clone());
            request
        });
        let service = FunctionRunnerServiceServer::from_arc(self.clone());
        tokio::spawn(
            Server::builder()
                .tls_config(tls)?
                .layer(route)
                .serve_with_incoming(service, incoming),
        );
        Ok(port)
    }

    pub fn calls(&self, xr: &Value) -> Calls {
        lock(&self.calls)
            .get(text(&xr["metadata"]["uid"]))
            .cloned()
            .unwrap_or_default()
    }

    fn record(&self, xr: &Value) {
        let revision = text(&crate::crossplane::machinery(xr)["compositionRevisionRef"]["name"]);
        let mut all = lock(&self.calls);
        let calls = all.entry(text(&xr["metadata"]["uid"]).into()).or_default();
        calls.generation = xr["metadata"]["generation"].as_i64().unwrap_or_default();
        if calls.revisions.last().is_none_or(|last| last != revision) {
            calls.revisions.push(revision.into());
        }
    }
}

#[tonic::async_trait]
impl FunctionRunnerService for Function {
    async fn run_function(
        &self,
        call: Request<RunFunctionRequest>,
    ) -> Result<Response<RunFunctionResponse>, Status> {
        self.brake.released().await;
        let internal = |error: anyhow::Error| Status::internal(format!("{error:#}"));
        let mut request = protocol::to_json(call.get_ref()).map_err(internal)?;
        request["code"] = json!(
            call.metadata()
                .get("code")
                .and_then(|code| code.to_str().ok())
        );
        if lock(&self.away_for).contains(text(
            &request["observed"]["composite"]["resource"]["apiVersion"],
        )) {
            return Err(Status::unavailable("connection refused"));
        }
        // revroll's previews call this function too, and say nothing about what a claim observes.
        let agent = call
            .metadata()
            .get("user-agent")
            .and_then(|agent| agent.to_str().ok())
            .unwrap_or_default();
        let xr = &request["observed"]["composite"]["resource"];
        if agent.contains("grpc-go") || agent.contains(protocol::STAND_IN_AGENT) {
            self.record(xr);
        } else {
            lock(&self.calls)
                .entry(text(&xr["metadata"]["uid"]).into())
                .or_default()
                .previews += 1;
        }
        let output = template::render(&request)
            .unwrap_or_else(|error| json!({"fatal": format!("{error:#}")}));
        if let Some(seconds) = output["delay"].as_f64() {
            tokio::time::sleep(Duration::try_from_secs_f64(seconds).unwrap_or_default()).await;
        }
        if let Some(message) = output["error"].as_str() {
            return Err(Status::internal(message));
        }
        let mut response = template::respond(&request, &output);
        response["meta"] = json!({"tag": text(&request["meta"]["tag"]), "ttl": format!("{}s", self.ttl.as_secs())});
        protocol::from_json(response)
            .map(Response::new)
            .map_err(internal)
    }
}
