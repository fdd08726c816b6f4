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
pub fn retry<T>(what: &str, attempt: impl FnMut() -> Result<T>) -> Result<T> {
    retry_while(what, || Ok(()), attempt)
}

/// Like [`retry`], but an error from `hopeful` ends the wait at once.
fn retry_while<T>(
    what: &str,
    hopeful: impl Fn() -> Result<()>,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let started = Instant::now();
    let mut pause = Duration::from_millis(30);
    loop {
        hopeful()?;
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
pub fn started<T>(name: &str, server: &Process, attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let running = || match server.exit_code() {
        Some(code) => bail!("{name} exited with code {code}"),
        None => Ok(()),
    };
    retry_while(&format!("{name} to start"), running, attempt)
        .map_err(|error| anyhow!("{error:#}\n{}", server.log_tail()))
}

/// Waits until a server accepts connections on a loopback port.
pub fn listening(name: &str, server: &Process, port: u16) -> Result<()> {
    started(name, server, || {
        Ok(std::net::TcpStream::connect(("127.0.0.1", port)).map(drop)?)
    })
}
