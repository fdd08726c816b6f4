//! A run under the controller: planning, a rest, the moves and a restart, beside patching the same claims by hand.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    audit::{self, Entry},
    meter::{self, Usage, median, quantile},
    platform::Platform,
    stage::{Stage, stop_controller},
};
use crate::{Controller, Ref};

const NAME: &str = "bench";
const PROMOTIONS: &str = "/apis/revroll.dev/v1alpha1/claimpromotions";
/// Longer than any of the controller's timers for a waiting run.
const REST: Duration = Duration::from_secs(35);

#[derive(Clone, Copy, clap::Args)]
pub struct Pace {
    /// The run's maxInFlight
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..=500))]
    in_flight: u16,
    /// The seconds that the provider takes over a change, on average
    #[arg(long, default_value_t = 3)]
    settle: u64,
    /// Plan every claim, but move at most this many
    #[arg(long, value_name = "COUNT")]
    moves: Option<usize>,
}

/// What one part of a run took.
#[derive(Serialize, Deserialize)]
pub struct Cost {
    pub claims: usize,
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
    pub stored_writes: usize,
    pub requests: BTreeMap<String, usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Spread {
    pub median: f64,
    pub p99: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub planning: Cost,
    pub moving: Cost,
    pub by_hand_seconds: f64,
    /// Seconds from a claim's last evidence until the next claim's patch arrives.
    pub handover: Spread,
    /// Seconds that the API server spent on one of those patches.
    pub write: Spread,
    pub idle_writes: usize,
    pub restart_seconds: f64,
    pub download_seconds: f64,
    /// The run's report, as a page.
    pub report: Usage,
}

pub fn run(stage: &Stage, pace: Pace) -> Result<Run> {
    // The last claim keeps the run open for the restart.
    let moves = pace.moves.unwrap_or(usize::MAX).min(stage.size - 1);
    ensure!(
        moves > pace.in_flight.into(),
        "a run needs more claims to move than --in-flight"
    );
    let by_hand_seconds = by_hand(stage, pace, moves)?;
    stage.seed(moves)?;

    let controller = stage.controller()?;
    let planning = plan(stage, &controller, pace, moves)?;
    let mark = stage.audit.mark()?;
    std::thread::sleep(REST);
    let idle_writes = audit::stored_writes(&stage.audit.since(mark)?);
    let platform = Platform::start(stage, Duration::from_secs(pace.settle))?;
    let (mark, cpu_before) = (stage.audit.mark()?, meter::cpu_seconds(&controller)?);
    stage.lab.revroll(&["approve", NAME]).success();
    let status = stage.await_status(NAME, |status| {
        status["cohorts"][0]["phase"] == "Completed" && awaits_approval(status)
    })?;
    ensure!(
        status["counts"]["verified"] == moves,
        "not every claim was verified: {status}"
    );
    let entries = stage.audit.since(mark)?;
    let (decided, ended) = status_writes(&entries)?;
    let mut moving = Cost::of(&controller, moves, &entries, seconds(decided, ended))?;
    moving.cpu_seconds -= cpu_before;
    stop_controller(controller)?;
    let (handover, write) = handovers(&entries, &platform.evidence(), pace);
    let (report, _) = meter::shell(&stage.lab, &format!("revroll report {NAME} -o html"), 0)?;

    let download_seconds =
        stage.download(&[stage.claim_lists(), vec![PROMOTIONS.into()]].concat())?;
    let restart_seconds = restart(stage)?;
    Ok(Run {
        planning,
        moving,
        by_hand_seconds,
        handover,
        write,
        idle_writes,
        restart_seconds,
        download_seconds,
        report,
    })
}

/// The seconds until a new controller has taken note that the run is suspended. The run is then ended.
fn restart(stage: &Stage) -> Result<f64> {
    stage.lab.revroll(&["suspend", NAME]).success();
    let (mark, restarted) = (stage.audit.mark()?, Timestamp::now());
    let controller = stage.controller()?;
    stage.await_status(NAME, |status| !awaits_approval(status))?;
    let (decided, _) = status_writes(&stage.audit.since(mark)?)?;
    stage.lab.patch(
        &Ref::revroll("RevisionRollout", NAME),
        json!({"spec": {"abort": true}}),
    );
    stage.await_status(NAME, |status| status["phase"] != "Progressing")?;
    stop_controller(controller)?;
    Ok(seconds(restarted, decided))
}

/// It is told of convergence by the platform itself, so it loses no time in finding out.
fn by_hand(stage: &Stage, pace: Pace, moves: usize) -> Result<f64> {
    let platform = Platform::start(stage, Duration::from_secs(pace.settle))?;
    let patch = json!({"spec": {"compositionRevisionRef": {"name": stage.target.name}}});
    let carry = async |index: usize| {
        stage
            .lab
            .0
            .api
            .merge(&stage.claim(index), "", &patch)
            .await?;
        platform.converged(index).await
    };
    let began = Instant::now();
    stage.lab.block_on(
        stream::iter(0..moves)
            .map(carry)
            .buffer_unordered(pace.in_flight.into())
            .try_collect::<()>(),
    )?;
    Ok(began.elapsed().as_secs_f64())
}

/// An approval keeps planning apart from moving.
fn plan(stage: &Stage, controller: &Controller, pace: Pace, moves: usize) -> Result<Cost> {
    let cohorts = json!([
        {"name": "moved", "size": moves, "maxInFlight": pace.in_flight, "approval": "Required"},
        {"name": "rest", "approval": "Required"},
    ]);
    let (mark, created) = (stage.audit.mark()?, Timestamp::now());
    stage
        .lab
        .create(&stage.rollout(NAME, &stage.target, cohorts));
    stage.await_status(NAME, awaits_approval)?;
    // The event that announces the wait follows the status.
    std::thread::sleep(Duration::from_secs(2));
    let entries = stage.audit.since(mark)?;
    Cost::of(
        controller,
        stage.size,
        &entries,
        seconds(created, status_writes(&entries)?.1),
    )
}

fn awaits_approval(status: &Value) -> bool {
    status["waitingFor"]["reason"] == "Approval"
}

impl Cost {
    pub fn of(
        controller: &Controller,
        claims: usize,
        entries: &[Entry],
        seconds: f64,
    ) -> Result<Self> {
        Ok(Self {
            claims,
            seconds,
            cpu_seconds: meter::cpu_seconds(controller)?,
            peak_mib: meter::peak_mib(controller)?,
            stored_writes: audit::stored_writes(entries),
            requests: audit::by_kind(entries),
        })
    }
}

fn writes_to<'a>(entries: &'a [Entry], resource: &'a str) -> impl Iterator<Item = &'a Entry> {
    entries
        .iter()
        .filter(move |entry| entry.is_stored_write() && entry.object_ref.resource == resource)
}

/// When the first and the last write to the run were stored.
fn status_writes(entries: &[Entry]) -> Result<(Timestamp, Timestamp)> {
    let times = || writes_to(entries, "revisionrollouts").map(|entry| entry.answered);
    times()
        .min()
        .zip(times().max())
        .context("the audit log has no write to the run")
}

/// Once the slots are full, the nth claim to converge makes room for the nth further patch.
fn handovers(entries: &[Entry], evidence: &[Timestamp], pace: Pace) -> (Spread, Spread) {
    let mut patches: Vec<&Entry> = writes_to(entries, "databases").collect();
    patches.sort_by_key(|patch| patch.received);
    let next = patches.iter().skip(pace.in_flight.into());
    let gaps = evidence
        .iter()
        .zip(next)
        .map(|(evidence, patch)| seconds(*evidence, patch.received));
    let spread = |values: Vec<f64>| Spread {
        median: median(values.clone()),
        p99: quantile(values, 0.99),
    };
    (
        spread(gaps.collect()),
        spread(
            patches
                .iter()
                .map(|patch| seconds(patch.received, patch.answered))
                .collect(),
        ),
    )
}

fn seconds(from: Timestamp, to: Timestamp) -> f64 {
    to.duration_since(from).as_secs_f64()
}
