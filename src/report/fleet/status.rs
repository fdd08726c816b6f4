//! A fleet on one screen, from the hub alone.

use jiff::Timestamp;

use crate::{
    api::{
        duration::Duration,
        fleet::FleetRollout,
        fleet_status::{ClusterPhase, FleetStatus, Slot},
        rollout_status::{CohortStatus, Phase, WaitReason},
        text::counted,
    },
    decide::{
        fleet::{difference::short_digest, summary::progress},
        run::rollout::Rollout,
    },
    report::{
        bars::{phase, rows},
        terminal::{bad, caution, faint, line, shell_word, strong},
    },
};

const SHOWN_CLUSTERS: usize = 8;

/// `invocation` is how a suggested command starts.
pub fn view(fleet: &FleetRollout, invocation: &str, now: Timestamp) -> String {
    let status = fleet.status.clone().unwrap_or_default();
    let sections = [
        vec![title(fleet, &status, now)],
        waves(fleet),
        trouble(fleet, &status),
        slots(&status),
        next(fleet, &status, invocation),
    ];
    let filled = sections.iter().filter(|section| !section.is_empty());
    filled
        .map(|section| section.join("\n") + "\n")
        .collect::<Vec<String>>()
        .join("\n")
}

/// What an approver sees: the wave's clusters, the revision, and how the waves before it went.
pub fn briefing(fleet: &FleetRollout, wave: &CohortStatus, clusters: &str) -> String {
    let status = fleet.status.clone().unwrap_or_default();
    let facts = [
        format!(
            "Wave {}, {}: {clusters}",
            wave.name,
            counted(wave.counts.total as usize, "cluster")
        ),
        format!("Revision: {}", status.digest.as_deref().unwrap_or_default()),
    ];
    let packages = status
        .functions
        .iter()
        .map(|(name, package)| format!("Function {name}: {package}"));
    let facts = facts
        .into_iter()
        .chain(packages)
        .chain([format!("Plan digest: {}", wave.plan_digest)])
        .map(line);
    facts
        .chain([String::new()])
        .chain(waves(fleet))
        .map(|text| text + "\n")
        .collect()
}

fn title(fleet: &FleetRollout, status: &FleetStatus, now: Timestamp) -> String {
    let template = &fleet.spec.template;
    let destination = match (&template.target.before, &status.digest) {
        (Some(undone), _) => format!(" back to where it was before {undone}"),
        (None, Some(digest)) => format!(" to {}", short_digest(digest)),
        (None, None) => String::new(),
    };
    let word = if status.phase.is_stopped() {
        "after"
    } else {
        "for"
    };
    let took = status
        .started_at
        .map(|start| Duration::between(start, status.finished_at.unwrap_or(now)));
    let took = took
        .map(|took| format!(" {word} {}", took.whole_seconds()))
        .unwrap_or_default();
    let subject = line(format!("{}{destination}", template.composition));
    format!(
        "{}: {subject}: {}{took}",
        strong(fleet.name()),
        phase(status.phase)
    )
}

/// A bar of clusters for each wave, and the totals.
fn waves(fleet: &FleetRollout) -> Vec<String> {
    let Some(status) = &fleet.status else {
        return Vec::new();
    };
    let bars = rows(&fleet.overview().batches).into_iter();
    bars.chain(status.started_at.map(|_| format!("  {}", progress(status))))
        .collect()
}

fn trouble(fleet: &FleetRollout, status: &FleetStatus) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    if fleet.status.is_none() {
        lines.push(caution("The controller has not seen this fleet yet."));
    } else if let Some(halt) = &status.halt {
        let places = [
            ("wave", &halt.wave),
            ("cluster", &halt.cluster),
            ("claim", &halt.claim),
            ("gate", &halt.gate),
        ];
        let places = places
            .iter()
            .filter(|(_, name)| !name.is_empty())
            .map(|(what, name)| format!(", {what} {name}"));
        lines.push(format!(
            "{} {}",
            bad("Halted:"),
            line(halt.reason.clone() + &places.collect::<String>())
        ));
        lines.push(format!("  {}", line(&halt.message)));
    } else if let Some(waiting) = &status.waiting_for {
        lines.push(format!(
            "{} {}",
            caution(format!("Waiting for {}:", waiting.reason)),
            line(&waiting.message)
        ));
    } else if let Some(stall) = fleet
        .overview()
        .stall()
        .filter(|_| status.phase == Phase::Pending)
    {
        lines.push(format!("{} {}", bad("Stalled:"), line(stall)));
    }
    lines.extend(
        status
            .superseded_by
            .as_ref()
            .map(|successor| line(format!("{successor} took over."))),
    );
    for (outsiders, why) in [
        (&status.unmatched, "In no wave"),
        (&status.joined_later, "Joined later"),
    ] {
        let more = if outsiders.count as usize > outsiders.examples.len() {
            ", …"
        } else {
            ""
        };
        let text = format!(
            "{why} ({}): {}{more}",
            outsiders.count,
            outsiders.examples.join(", ")
        );
        lines.extend((outsiders.count > 0).then(|| caution(text)));
    }
    lines
}

fn slots(status: &FleetStatus) -> Vec<String> {
    let mut slots: Vec<&Slot> = status.slots.iter().collect();
    slots.sort_by_key(|slot| {
        (
            slot.phase != ClusterPhase::Failed,
            slot.phase != ClusterPhase::Unreachable,
        )
    });
    let mut lines: Vec<String> = slots
        .first()
        .map(|_| "Clusters with a slot:".to_owned())
        .into_iter()
        .collect();
    for slot in slots.iter().take(SHOWN_CLUSTERS) {
        let is_said = status
            .halt
            .as_ref()
            .is_some_and(|halt| halt.cluster == slot.cluster.name);
        let message = if is_said {
            String::new()
        } else {
            faint(&slot.message)
        };
        let (name, claims) = (line(&slot.cluster.name), slot.claims);
        let text = format!(
            "  {name}  {}  {}/{} claims  {message}",
            slot.phase, claims.verified, claims.total
        );
        lines.push(text.trim_end().to_owned());
    }
    let more = slots.len().saturating_sub(SHOWN_CLUSTERS);
    lines.extend((more > 0).then(|| format!("  and {more} more; `-o wide` lists every cluster")));
    lines
}

fn next(fleet: &FleetRollout, status: &FleetStatus, invocation: &str) -> Vec<String> {
    let step = |verb: &str, why: &str| {
        format!(
            "  {}  {}",
            line(format!("{invocation} {verb} {}", fleet.name())),
            faint(format!("# {why}"))
        )
    };
    let steps = match (
        status.phase,
        status.waiting_for.as_ref().map(|waiting| waiting.reason),
    ) {
        (Phase::Halted, _) => {
            let culprit = status.halt.as_ref().and_then(|halt| {
                status
                    .slots
                    .iter()
                    .find(|slot| slot.cluster.name == halt.cluster)
            });
            let closer = culprit.filter(|slot| slot.run_uid.is_some()).map(|slot| {
                let command = format!(
                    "revroll status {} --context {}",
                    fleet.part_name(),
                    shell_word(&slot.cluster.name)
                );
                format!(
                    "  {}  {}",
                    line(command),
                    faint("# the run in that cluster")
                )
            });
            let has_moved =
                status.counts.verified > 0 || status.slots.iter().any(|slot| slot.released);
            let back =
                has_moved.then(|| step("rollback", "take the started clusters back, last first"));
            let others = [
                step("retry", "once the cause is gone"),
                step("abort", "give up, and move nothing back"),
            ];
            closer.into_iter().chain(back).chain(others).collect()
        }
        (_, Some(WaitReason::Approval)) => vec![step("approve", "open the wave")],
        (_, Some(WaitReason::Resume)) => vec![step("resume", "go on")],
        (Phase::Completed, _) if status.claims.held > 0 => {
            vec![step("holdouts", "who stayed, and why")]
        }
        (Phase::Completed, _) if status.joined_later.count > 0 => {
            vec![step("retry", "take in the new clusters")]
        }
        _ => return Vec::new(),
    };
    ["Next:".to_owned()].into_iter().chain(steps).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::decide::fleet::{slots::Sighting, tests::Case};

    #[test]
    fn a_halt_names_the_cluster_and_offers_a_rollback_only_if_something_moved() {
        for (has_moved, cluster) in [(false, "staging-a"), (true, "prod-a")] {
            let mut case = Case::new(json!({"timeout": "0"}));
            if has_moved {
                case.complete("staging-a");
            }
            case.see(cluster, Sighting::Unreachable("refused\u{1b}[2J".into()));
            let shown = view(&case.fleet, "revroll", Timestamp::UNIX_EPOCH);
            assert!(
                shown.contains(&format!(", cluster {cluster}")) && !shown.contains("\u{1b}[2J"),
                "{shown}"
            );
            assert_eq!(shown.contains("revroll rollback pg"), has_moved, "{shown}");
        }
    }
}
