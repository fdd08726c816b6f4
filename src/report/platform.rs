//! Where every Composition stands, and what needs a person.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::{
    status::ControllerState,
    table::Table,
    terminal::{faint, line, strong},
};
use crate::{
    api::{
        approval::RunKind,
        duration::Duration,
        fleet::FleetRollout,
        policy::RolloutPolicy,
        rollout::RevisionRollout,
        rollout_status::{Counts, Phase, WaitReason},
        text::counted,
    },
    decide::run::rollout::Rollout,
    model::{
        claim::Claim,
        findings::{RevisionSummary, Revisions},
    },
};

pub struct PlatformFacts {
    pub claims: Vec<Claim>,
    pub revisions: Revisions,
    pub runs: Vec<RevisionRollout>,
    pub fleets: Vec<FleetRollout>,
    pub policies: Vec<RolloutPolicy>,
    pub controller: ControllerState,
    /// What could not be read.
    pub gaps: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlatformStatus {
    pub complete: bool,
    pub gaps: Vec<String>,
    compositions: Vec<CompositionStanding>,
    fleets: Vec<RunLine>,
    attention: Vec<Attention>,
    generated_at: Timestamp,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CompositionStanding {
    name: String,
    claims: usize,
    newest: Option<u32>,
    /// Newest first, used or not.
    revisions: Vec<RevisionShare>,
    /// The claims that are not on the newest revision.
    behind: usize,
    /// How many revisions have followed the oldest one in use, and when the first of them came.
    revisions_behind: usize,
    behind_since: Option<Timestamp>,
    /// Newest first.
    runs: Vec<RunLine>,
}

#[derive(Serialize)]
struct RevisionShare {
    revision: u32,
    name: String,
    created: Timestamp,
    claims: usize,
}

#[derive(Serialize)]
struct RunLine {
    name: String,
    composition: String,
    phase: Phase,
    revision: Option<u32>,
    counts: Counts,
    created: Option<Timestamp>,
}

#[derive(Serialize)]
struct Attention {
    /// RevisionRollout, FleetRollout, Composition or Controller.
    kind: &'static str,
    name: String,
    message: String,
    /// The arguments of the command to start with.
    command: String,
    /// It has halted or stalled, and does not merely wait.
    stuck: bool,
}

impl PlatformStatus {
    pub fn new(facts: &PlatformFacts, now: Timestamp) -> Self {
        let mut members: BTreeMap<&str, Vec<&Claim>> = facts
            .revisions
            .values()
            .map(|revision| (revision.composition.as_str(), Vec::new()))
            .collect();
        members.extend(
            facts
                .runs
                .iter()
                .map(|run| (run.spec.composition.as_str(), Vec::new())),
        );
        for claim in &facts.claims {
            members
                .entry(claim.composition().unwrap_or("(none)"))
                .or_default()
                .push(claim);
        }
        let compositions: Vec<CompositionStanding> = members
            .into_iter()
            .map(|(name, claims)| standing(name, &claims, facts))
            .collect();
        let mut attention: Vec<Attention> = facts
            .runs
            .iter()
            .filter_map(of_run)
            .chain(facts.fleets.iter().filter_map(of_run))
            .collect();
        attention.extend(
            facts
                .policies
                .iter()
                .filter_map(of_policy)
                .chain(compositions.iter().filter_map(left_behind)),
        );
        attention.extend(of_controller(facts));
        attention.sort_by_key(|item| !item.stuck);
        Self {
            complete: facts.gaps.is_empty(),
            gaps: facts.gaps.clone(),
            compositions,
            fleets: newest_first(facts.fleets.iter()),
            attention,
            generated_at: now,
        }
    }

    pub fn is_fine(&self) -> bool {
        self.complete && !self.attention.iter().any(|item| item.stuck)
    }

    pub fn table(&self) -> Table {
        let mut table = Table::new(&[
            "COMPOSITION",
            "CLAIMS",
            "NEWEST",
            "IN-USE",
            "BEHIND",
            "LAG",
            "LATEST-RUN",
            "PHASE",
        ])
        .wide(&["VERIFIED", "HELD", "FAILED"]);
        for one in &self.compositions {
            let in_use: Vec<String> = one
                .revisions
                .iter()
                .filter(|share| share.claims > 0)
                .map(|share| format!("{} on {}", share.claims, share.revision))
                .collect();
            let lag = one.behind_since.map(|since| {
                format!(
                    "{}, {}",
                    counted(one.revisions_behind, "revision"),
                    roughly(Duration::between(since, self.generated_at))
                )
            });
            let latest =
                |cell: fn(&RunLine) -> String| one.runs.first().map(cell).unwrap_or_default();
            table.row([
                one.name.clone(),
                one.claims.to_string(),
                one.newest
                    .map(|number| number.to_string())
                    .unwrap_or_default(),
                in_use.join(", "),
                one.behind.to_string(),
                lag.unwrap_or_default(),
                latest(|run| run.name.clone()),
                latest(|run| run.phase.to_string()),
                latest(|run| run.counts.verified.to_string()),
                latest(|run| run.counts.held.to_string()),
                latest(|run| run.counts.failed.to_string()),
            ]);
        }
        table
    }

    /// What follows the table.
    pub fn needs(&self, revroll: &str) -> String {
        let item = |item: &Attention| {
            format!(
                "  {}\n    {}\n",
                line(format!("{}: {}", item.name, item.message)),
                faint(format!("{revroll} {}", item.command))
            )
        };
        match self.attention.as_slice() {
            [] if !self.complete => String::new(),
            [] if self.compositions.is_empty() => "The cluster has no Composition.\n".to_owned(),
            [] => "\nNothing needs a person.\n".to_owned(),
            items => format!(
                "\n{}\n{}",
                strong("Needs a person:"),
                items.iter().map(item).collect::<String>()
            ),
        }
    }
}

fn roughly(span: Duration) -> String {
    let seconds = span.std().as_secs();
    let (size, unit) = [(86_400, "d"), (3600, "h"), (60, "m")]
        .into_iter()
        .find(|(size, _)| seconds >= 2 * size)
        .unwrap_or((1, "s"));
    format!("{}{unit}", seconds / size)
}

fn standing(name: &str, claims: &[&Claim], facts: &PlatformFacts) -> CompositionStanding {
    let mut own: Vec<&RevisionSummary> = facts
        .revisions
        .values()
        .filter(|revision| revision.composition == name)
        .collect();
    own.sort_by_key(|revision| std::cmp::Reverse(revision.number));
    let mut users: BTreeMap<&str, usize> = BTreeMap::new();
    claims
        .iter()
        .filter_map(|claim| claim.current())
        .for_each(|revision| *users.entry(revision).or_default() += 1);
    let share = |revision: &RevisionSummary| RevisionShare {
        revision: revision.number,
        name: revision.name.clone(),
        created: revision.created,
        claims: users
            .get(revision.name.as_str())
            .copied()
            .unwrap_or_default(),
    };
    let revisions: Vec<RevisionShare> = own.into_iter().map(share).collect();
    let revisions_behind = revisions
        .iter()
        .rposition(|share| share.claims > 0)
        .unwrap_or_default();
    CompositionStanding {
        name: name.to_owned(),
        claims: claims.len(),
        newest: revisions.first().map(|newest| newest.revision),
        behind: claims.len() - revisions.first().map_or(0, |newest| newest.claims),
        revisions_behind,
        behind_since: revisions
            .iter()
            .take(revisions_behind)
            .map(|share| share.created)
            .min(),
        runs: newest_first(facts.runs.iter().filter(|run| run.spec.composition == name)),
        revisions,
    }
}

fn newest_first<'a, R: Rollout + 'a>(runs: impl Iterator<Item = &'a R>) -> Vec<RunLine> {
    let describe = |run: &R| {
        let overview = run.overview();
        let created = run.meta().creation_timestamp.as_ref().map(|time| time.0);
        RunLine {
            name: run.name().to_owned(),
            composition: run.steering().composition.to_owned(),
            phase: overview.phase,
            revision: overview.revision,
            counts: overview.counts,
            created,
        }
    };
    let mut lines: Vec<RunLine> = runs.map(describe).collect();
    // Creation times are whole seconds.
    lines.sort_by_key(|run| {
        std::cmp::Reverse((run.created, run.phase != Phase::Aborted, run.revision))
    });
    lines
}

fn of_run<R: Rollout>(run: &R) -> Option<Attention> {
    let overview = run.overview();
    let (verb, message, stuck) = match (overview.phase, overview.waiting, overview.stall()) {
        (Phase::Completed | Phase::Aborted, ..) => return None,
        (Phase::Halted, ..) => (
            "status",
            overview.halt.map_or_else(
                || "halted".to_owned(),
                |halt| format!("halted, {}: {}", halt.reason, halt.message),
            ),
            true,
        ),
        (_, _, Some(why)) => ("status", why.to_owned(), true),
        (_, Some(waiting), _) => match waiting.reason {
            WaitReason::Approval => ("approve --dry-run", waiting.message.clone(), false),
            WaitReason::Resume => ("resume", waiting.message.clone(), false),
            WaitReason::Owner | WaitReason::Candidate | WaitReason::Policy => {
                ("status", waiting.message.clone(), false)
            }
            _ => (
                "status",
                waiting.overdue.then(|| waiting.message.clone())?,
                false,
            ),
        },
        _ if overview.observed_generation == 0 => (
            "status",
            "no controller has taken it up yet".to_owned(),
            false,
        ),
        _ => return None,
    };
    let kind = if R::KIND == RunKind::FleetRollout {
        "FleetRollout"
    } else {
        "RevisionRollout"
    };
    Some(Attention {
        kind,
        name: run.name().to_owned(),
        message,
        command: format!("{verb} {}", run.name()),
        stuck,
    })
}

/// Without runs or policies, nothing needs one.
fn of_controller(facts: &PlatformFacts) -> Option<Attention> {
    let is_needed = !facts.policies.is_empty()
        || facts.runs.iter().any(|run| !run.phase().is_stopped())
        || facts
            .fleets
            .iter()
            .any(|fleet| !fleet.overview().phase.is_stopped());
    let (message, stuck) = match &facts.controller {
        ControllerState::Running => return None,
        ControllerState::Stopped => (
            "none is running, so no run goes on and no new claim is pinned".to_owned(),
            true,
        ),
        ControllerState::Unknown(why) => {
            (format!("whether one is running is unknown: {why}"), false)
        }
    };
    is_needed.then(|| Attention {
        kind: "Controller",
        name: "controller".to_owned(),
        message,
        command: "doctor".to_owned(),
        stuck,
    })
}

fn of_policy(policy: &RolloutPolicy) -> Option<Attention> {
    let stalled = policy
        .status
        .as_ref()?
        .conditions
        .iter()
        .find(|condition| condition.type_ == "Stalled" && condition.status == "True")?;
    Some(Attention {
        kind: "Composition",
        name: policy.metadata.name.clone()?,
        message: format!("its policy is stalled: {}", stalled.message),
        command: "doctor".to_owned(),
        stuck: true,
    })
}

/// Claims that lag while no run is at work on them.
fn left_behind(one: &CompositionStanding) -> Option<Attention> {
    if one.revisions_behind == 0
        || one
            .runs
            .iter()
            .any(|run| !matches!(run.phase, Phase::Completed | Phase::Aborted))
    {
        return None;
    }
    let (message, command) = match one.runs.iter().find(|run| run.revision == one.newest) {
        Some(run) if run.phase == Phase::Completed && run.counts.held > 0 => (
            format!(
                "{} left {} behind",
                run.name,
                counted(run.counts.held as usize, "claim")
            ),
            format!("holdouts {} -o wide", run.name),
        ),
        Some(run) if run.phase == Phase::Aborted => (
            format!(
                "{} was called off, and no other run has taken revision {} up; publish a fix, or try it again",
                run.name, one.newest?
            ),
            format!("status {}", run.name),
        ),
        _ => (
            format!(
                "{} not on revision {}, and no run is under way",
                counted(one.behind, "claim"),
                one.newest?
            ),
            format!("plan --composition {}", one.name),
        ),
    };
    Some(Attention {
        kind: "Composition",
        name: one.name.clone(),
        message,
        command,
        stuck: false,
    })
}
