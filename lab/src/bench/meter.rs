//! The time and memory that programs take. Linux only, with GNU time.

use std::{fs, process::Stdio, time::Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{Lab, Process};

/// Linux reports processor time in these, whatever its own tick.
const TICKS_A_SECOND: f64 = 100.0;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// For a pipeline, that of its largest program.
    pub peak_mib: f64,
}

/// Runs a shell command that must exit with `code`, and returns what it took and printed.
pub fn shell(lab: &Lab, command: &str, code: i32) -> Result<(Usage, String)> {
    let [report, output] = ["usage", "output"].map(|name| lab.write(name, ""));
    let mut time = lab.command("time");
    time.args([
        "--quiet", "-f", "%U %S %M", "-o", &report, "sh", "-c", command,
    ]);
    time.stdin(Stdio::null())
        .stdout(fs::File::create(&output)?)
        .stderr(Stdio::piped());
    let began = Instant::now();
    let ended = time
        .output()
        .context("the benchmark needs GNU time and jq: apt-get install time jq")?;
    let seconds = began.elapsed().as_secs_f64();
    let complaint = String::from_utf8_lossy(&ended.stderr);
    ensure!(
        ended.status.code() == Some(code),
        "`{command}` ended with {}: {complaint:.2000}",
        ended.status
    );
    let figures: Vec<f64> = fs::read_to_string(&report)?
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<_, _>>()?;
    let [user, system, kib] = figures[..] else {
        anyhow::bail!("GNU time reported {figures:?}")
    };
    Ok((
        Usage {
            seconds,
            cpu_seconds: user + system,
            peak_mib: kib / 1024.0,
        },
        fs::read_to_string(output)?,
    ))
}

pub fn cpu_seconds(process: &Process) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.id()))?;
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let ticks: Result<f64, _> = after_name
        .split_whitespace()
        .skip(11)
        .take(2)
        .map(str::parse::<f64>)
        .sum();
    Ok(ticks? / TICKS_A_SECOND)
}

pub fn resident_mib(process: &Process) -> Result<f64> {
    mebibytes(process, "VmRSS:")
}

pub fn peak_mib(process: &Process) -> Result<f64> {
    mebibytes(process, "VmHWM:")
}

fn mebibytes(process: &Process, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id()))?;
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    Ok(kib.with_context(|| format!("no {field}"))?.parse::<f64>()? / 1024.0)
}

/// By nearest rank. NaN for no values.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    let rank = (values.len() as f64 * share).ceil() as usize;
    values
        .get(rank.saturating_sub(1))
        .copied()
        .unwrap_or(f64::NAN)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

impl Usage {
    pub fn median(all: &[Self]) -> Self {
        Self {
            seconds: median(all.iter().map(|usage| usage.seconds)),
            cpu_seconds: median(all.iter().map(|usage| usage.cpu_seconds)),
            peak_mib: median(all.iter().map(|usage| usage.peak_mib)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_go_by_nearest_rank() {
        assert_eq!(quantile((1..=200).rev().map(f64::from), 0.99), 198.0);
        assert_eq!(quantile([4.0, 1.0], 0.99), 4.0);
        assert_eq!(median([3.0, 9.0, 1.0]), 3.0);
    }
}
