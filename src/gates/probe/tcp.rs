//! The TCP probe.

use serde_json::Value;
use tokio::io::AsyncReadExt;

use super::{Endpoint, KeyRole, ProbeFault, Reach, Reply};
use crate::{api::duration::Duration, model::reason::Reason};

/// A proxy accepts any connection, and hangs up once the server behind it has refused.
const LINGER: std::time::Duration = std::time::Duration::from_millis(400);

pub async fn run(endpoint: &Endpoint, timeout: Duration, reach: &Reach) -> Reply {
    let port = endpoint.port.ok_or_else(|| KeyRole::Port.missing())?;
    let mut stream = reach.connect(&endpoint.host, port).await?;
    match tokio::time::timeout(LINGER.min(timeout.std() / 2), stream.read_u8()).await {
        Ok(Err(_)) => Err(ProbeFault::new(
            Reason::ConnectionRefused,
            "the connection was accepted and closed at once, as by a proxy with no server behind it",
        )),
        Ok(Ok(_)) | Err(_) => Ok(Value::Bool(true)),
    }
}
