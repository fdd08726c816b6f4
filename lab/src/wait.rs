//! Waiting for conditions.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};

use crate::Process;

/// Long enough for a heavily loaded machine. `REVROLL_LAB_PATIENCE` overrides it, in seconds.
fn patience() -> Duration {
    let seconds = std::env::var("REVROLL_LAB_PATIENCE")
        .ok()
        .and_then(|text| text.parse().ok());
    Duration::from_secs(seconds.unwrap_or(180))
}

/// Repeats `attempt` until it succeeds. Past the deadline, the error names `what` and the last failure.
pub fn retry<T>(what: &str, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(30));
    loop {
        // A frozen or starved test still gets one fresh look past the deadline.
        let overdue = started.elapsed() > patience();
        match attempt() {
            Ok(value) => return Ok(value),
            Err(error) if overdue => bail!(
                "gave up after {:.0?} waiting for {what}: {error:#}",
                started.elapsed()
            ),
            Err(_) => std::thread::sleep(pause),
        }
        pause = pause.mul_f32(1.4).min(Duration::from_millis(400));
    }
}

/// Like [`retry`], but fails at once, with its log, if the server being waited for exits.
pub fn started<T>(
    name: &str,
    server: &Process,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    retry(&format!("{name} to start"), || match server.exit_code() {
        Some(code) => Ok(Err(anyhow!("{name} exited with code {code}"))),
        None => attempt().map(Ok),
    })
    .flatten()
    .map_err(|error| anyhow!("{error:#}\n{}", server.log_tail()))
}

/// Waits until a server accepts connections on a loopback port.
pub fn listening(name: &str, server: &Process, port: u16) -> Result<()> {
    started(name, server, || {
        Ok(std::net::TcpStream::connect(("127.0.0.1", port)).map(drop)?)
    })
}
