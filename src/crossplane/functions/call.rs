//! Calling composition functions over gRPC.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use http::uri::PathAndQuery;
use tonic::{Code, Status, client::Grpc, transport::Channel};
use tonic_prost::ProstCodec;

use super::{
    dial::{Address, FunctionAddress, Lanes, Route},
    wire::{WireRequest, WireResponse},
};
use crate::{api::text::error_chain, cluster::ttl_cache::locked, model::redact::Untrusted};

const V1: &str = "/apiextensions.fn.proto.v1.FunctionRunnerService/RunFunction";
/// The same messages under an older name.
const V1_BETA1: &str = "/apiextensions.fn.proto.v1beta1.FunctionRunnerService/RunFunction";
/// The waits before trying again to reach a function that may be restarting.
const RETRY_AFTER: [Duration; 3] = [
    Duration::from_millis(100),
    Duration::from_millis(500),
    Duration::from_secs(2),
];
/// After this many calls in a row without an answer, others fail at once for a while, rather than each in its turn.
const MAX_SILENCES: u32 = 32;
const REST: Duration = Duration::from_secs(10);

/// Is told each call's function, how long it took, and whether it was answered without an error.
pub type CallObserver = Box<dyn Fn(&str, Duration, bool) + Send + Sync>;

pub struct Functions {
    pub observer: Option<CallObserver>,
    pub client: kube::Client,
    pub namespace: Option<String>,
    pub default_namespace: &'static str,
    pub addresses: Vec<FunctionAddress>,
    pub timeout: Duration,
    pub connections: Mutex<HashMap<String, FunctionConnection>>,
}

pub(crate) enum CallError {
    /// It may only be restarting.
    Silence(Untrusted),
    Answer(Untrusted),
}

pub struct FunctionConnection {
    route: Route,
    lanes: Lanes,
    silences: u32,
    last_silence: Option<(Instant, String)>,
}

impl Functions {
    pub fn given_address(&self, name: &str) -> Option<&Address> {
        self.addresses
            .iter()
            .rfind(|given| given.name == name)
            .map(|given| &given.address)
    }

    /// A connection is reused only while the endpoint and the certificates stay the same.
    fn channel(&self, name: &str, route: Route) -> Result<Channel, String> {
        let mut connections = locked(&self.connections);
        if connections
            .get(name)
            .is_some_and(|open| open.route != route)
        {
            connections.remove(name);
        }
        let open = connections
            .entry(name.to_owned())
            .or_insert_with(|| FunctionConnection {
                route,
                lanes: Lanes::default(),
                silences: 0,
                last_silence: None,
            });
        match &open.last_silence {
            Some((when, error)) if open.silences >= MAX_SILENCES && when.elapsed() < REST => {
                Err(error.clone())
            }
            _ => open
                .lanes
                .next(&open.route, &self.client)
                .map_err(|error| error_chain(&error)),
        }
    }

    fn record(&self, name: &str, silence: Option<&str>) {
        if let Some(open) = locked(&self.connections).get_mut(name) {
            open.silences = silence.map_or(0, |_| open.silences.saturating_add(1));
            open.last_silence = silence.map(|error| (Instant::now(), error.to_owned()));
        }
    }

    pub(crate) async fn call(
        &self,
        name: &str,
        route: Route,
        request: &WireRequest,
    ) -> Result<WireResponse, CallError> {
        let channel = self
            .channel(name, route)
            .map_err(|why| CallError::Silence(why.into()))?;
        let began = Instant::now();
        let answered = tokio::time::timeout(self.timeout, call_with_retries(&channel, request))
            .await
            .ok();
        let silence = match &answered {
            None => Some(format!("did not answer within {:?}", self.timeout)),
            Some(Err(status)) if is_unreachable(status) => {
                Some(format!("cannot be reached: {}", root_cause(status)))
            }
            Some(_) => None,
        };
        if let Some(observer) = &self.observer {
            observer(name, began.elapsed(), matches!(answered, Some(Ok(_))));
        }
        self.record(name, silence.as_deref());
        match answered.filter(|_| silence.is_none()) {
            Some(answer) => answer.map_err(|status| {
                CallError::Answer(
                    format!("failed with {:?}: {}", status.code(), status.message()).into(),
                )
            }),
            None => Err(CallError::Silence(silence.unwrap_or_default().into())),
        }
    }
}

async fn call_with_retries(
    channel: &Channel,
    request: &WireRequest,
) -> Result<WireResponse, Status> {
    let mut waits = RETRY_AFTER.into_iter();
    loop {
        let answer = match unary(channel, V1, request).await {
            Err(status) if status.code() == Code::Unimplemented => {
                unary(channel, V1_BETA1, request).await
            }
            other => other,
        };
        match (&answer, waits.next()) {
            (Err(status), Some(wait)) if is_unreachable(status) => tokio::time::sleep(wait).await,
            _ => return answer,
        }
    }
}

/// Like Crossplane, this takes replies of up to gRPC's default of 4 MiB.
async fn unary(
    channel: &Channel,
    method: &'static str,
    request: &WireRequest,
) -> Result<WireResponse, Status> {
    let mut client = Grpc::new(channel.clone());
    client
        .ready()
        .await
        .map_err(|error| Status::unavailable(error_chain(&error)))?;
    let call = client.unary(
        tonic::Request::new(request.clone()),
        PathAndQuery::from_static(method),
        ProstCodec::default(),
    );
    Ok(call.await?.into_inner())
}

/// A status that the function itself sent has no source.
fn is_unreachable(status: &Status) -> bool {
    status.code() == Code::Unavailable || std::error::Error::source(status).is_some()
}

fn root_cause(status: &Status) -> String {
    let causes = std::iter::successors(std::error::Error::source(status), |cause| cause.source());
    causes
        .last()
        .map_or_else(|| status.message().to_owned(), ToString::to_string)
}
