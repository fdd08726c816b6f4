//! A client that outlives its certificate. kube renews an exec plugin's token, but only notes when its certificate ends.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kube::{Client, Config, client::Body};
use tokio::sync::Mutex;
use tower::BoxError;

const MARGIN: SignedDuration = SignedDuration::from_secs(10);

pub fn renewing_client(config: Config) -> Result<Client, kube::Error> {
    let first = super::transport::client(config.clone())?;
    if first.valid_until().is_none() {
        return Ok(first);
    }
    let namespace = config.default_namespace.clone();
    let shared = Arc::new((config, Mutex::new(first)));
    let send = move |request: http::Request<Body>| {
        let shared = shared.clone();
        async move { Ok::<_, BoxError>(current(&shared.0, &shared.1).await?.send(request).await?) }
    };
    Ok(Client::new(tower::service_fn(send), namespace))
}

async fn current(config: &Config, latest: &Mutex<Client>) -> Result<Client, BoxError> {
    let mut client = latest.lock().await;
    if client
        .valid_until()
        .is_some_and(|end| end.duration_since(Timestamp::now()) < MARGIN)
    {
        // Making a client runs the credential program.
        let config = config.clone();
        *client = tokio::task::spawn_blocking(|| Client::try_from(config)).await??;
    }
    Ok(client.clone())
}
