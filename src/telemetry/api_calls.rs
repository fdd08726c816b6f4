//! Measures every request of a Kubernetes client, watches included.

use std::{
    sync::Arc,
    task::{Context, Poll},
    time::Instant,
};

use futures::{FutureExt, future::BoxFuture};
use http::{Request, Response};
use tower::{Layer, Service};

use super::Telemetry;

pub struct ApiCalls(pub Arc<Telemetry>);

pub struct Measured<S> {
    inner: S,
    telemetry: Arc<Telemetry>,
}

impl<S> Layer<S> for ApiCalls {
    type Service = Measured<S>;

    fn layer(&self, inner: S) -> Measured<S> {
        Measured {
            inner,
            telemetry: self.0.clone(),
        }
    }
}

impl<S, In, Out> Service<Request<In>> for Measured<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send + 'static>,
{
    type Response = Response<Out>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Response<Out>, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let is_watch = request
            .uri()
            .query()
            .is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"));
        let verb = if is_watch {
            "WATCH".to_owned()
        } else {
            request.method().to_string()
        };
        let (telemetry, began) = (self.telemetry.clone(), Instant::now());
        let record = move |answer: &Result<Response<Out>, S::Error>| {
            let code = answer
                .as_ref()
                .ok()
                .map(|response| response.status().as_u16());
            telemetry.metrics.api_called(&verb, code, began.elapsed());
        };
        self.inner.call(request).inspect(record).boxed()
    }
}
