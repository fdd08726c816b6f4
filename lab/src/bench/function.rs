//! A front for the lab's function that records calls, and can answer them from memory.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Instant,
};

use anyhow::{Result, ensure};
use function_sdk_rust::proto::v1::{
    RunFunctionRequest, function_runner_service_server::FunctionRunnerService,
};
use futures::{StreamExt, TryStreamExt, stream};
use prost::{Message, bytes::Bytes};
use tonic::{
    Request, Response, Status,
    transport::{
        Certificate, Channel, ClientTlsConfig, Server, ServerTlsConfig, server::TcpIncoming,
    },
};

use super::grpc::{self, Raw};
use crate::{
    function::{Function, protocol},
    host::pki::Pki,
    sync::lock,
};

/// Further calls are only counted. They differ from these by the claim's name.
const KEPT_CALLS: usize = 1000;
/// As many as `revroll plan` has under way.
const CALLS_AT_ONCE: usize = 16;

/// The benchmark's templates read nothing of a request, so its input decides the answer.
#[derive(Clone, PartialEq, Message)]
struct Input {
    #[prost(bytes = "bytes", tag = "4")]
    input: Bytes,
}

#[derive(Default)]
struct Tape {
    renders: bool,
    count: usize,
    calls: Vec<Bytes>,
    answers: HashMap<Bytes, Bytes>,
}

pub struct Recorder {
    pub port: u16,
    function: Arc<Function>,
    channel: Channel,
    tape: Mutex<Tape>,
}

impl Recorder {
    pub async fn start(function: Arc<Function>, pki: &Pki) -> Result<Arc<Self>> {
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into())?.with_nodelay(Some(true));
        let (port, ca) = (
            incoming.local_addr()?.port(),
            Certificate::from_pem(&pki.ca),
        );
        let client = ClientTlsConfig::new()
            .ca_certificate(ca.clone())
            .identity(pki.client.for_grpc());
        let channel = Channel::from_shared(format!("https://127.0.0.1:{port}"))?
            .tls_config(client)?
            .connect_lazy();
        let recorder = Arc::new(Self {
            port,
            function,
            channel,
            tape: Mutex::default(),
        });
        let serving = recorder.clone();
        let service = tower::service_fn(move |request: axum::http::Request<tonic::body::Body>| {
            let recorder = serving.clone();
            let method = tower::service_fn(move |call| recorder.clone().answer(call));
            async move {
                Ok::<_, Infallible>(tonic::server::Grpc::new(Raw).unary(method, request).await)
            }
        });
        let tls = ServerTlsConfig::new()
            .identity(pki.server.for_grpc())
            .client_ca_root(ca);
        tokio::spawn(
            Server::builder()
                .tls_config(tls)?
                .serve_with_incoming(service, incoming),
        );
        Ok(recorder)
    }

    /// Starts a new recording. Unless it `renders`, each input is rendered only once.
    pub fn rewind(&self, renders: bool) {
        *lock(&self.tape) = Tape {
            renders,
            ..Tape::default()
        };
    }

    pub fn calls(&self) -> usize {
        lock(&self.tape).count
    }

    /// Makes `count` of the recorded calls, and returns the seconds that they took.
    pub async fn replay(&self, count: usize) -> Result<f64> {
        let calls = lock(&self.tape).calls.clone();
        ensure!(!calls.is_empty(), "the function was never called");
        let began = Instant::now();
        let replies = stream::iter(calls.into_iter().cycle().take(count))
            .map(|call| grpc::call(&self.channel, protocol::V1, call))
            .buffer_unordered(CALLS_AT_ONCE);
        replies.try_for_each(async |_| Ok(())).await?;
        Ok(began.elapsed().as_secs_f64())
    }

    async fn answer(self: Arc<Self>, call: Request<Bytes>) -> Result<Response<Bytes>, Status> {
        let (call, malformed) = (call.into_inner(), |error| {
            Status::invalid_argument(format!("{error}"))
        });
        let input = Input::decode(call.clone()).map_err(malformed)?.input;
        {
            let mut tape = lock(&self.tape);
            tape.count += 1;
            if tape.calls.len() < KEPT_CALLS {
                tape.calls.push(call.clone());
            }
            if let Some(known) = tape.answers.get(&input).filter(|_| !tape.renders) {
                return Ok(Response::new(known.clone()));
            }
        }
        let request = Request::new(RunFunctionRequest::decode(call).map_err(malformed)?);
        let answer = Bytes::from(
            self.function
                .run_function(request)
                .await?
                .get_ref()
                .encode_to_vec(),
        );
        lock(&self.tape).answers.insert(input, answer.clone());
        Ok(Response::new(answer))
    }
}
