//! What history is kept: the last runs of a Composition, and each living claim's latest move.

use std::{collections::HashMap, sync::Arc};

use super::target_name;
use crate::{
    api::{
        names::POLICY_LABEL, reference::ObjectRef, rollout::RevisionRollout, rollout_status::Phase,
    },
    model::promotion_index::PromotionEntry,
};

const KEPT_RUNS: usize = 3;

/// The promotions and runs to delete. Only runs that a policy created go, since GitOps would start another again.
pub fn expired(
    runs: &[RevisionRollout],
    entries: &[Arc<PromotionEntry>],
    is_living: impl Fn(&ObjectRef) -> bool,
) -> Vec<ObjectRef> {
    let started = |run: &RevisionRollout| run.status.as_ref().and_then(|status| status.started_at);
    // A rollback under way reads the promotions that it undoes.
    if runs
        .iter()
        .any(|run| !run.phase().is_stopped() && started(run).is_some())
    {
        return Vec::new();
    }
    let mut recent: Vec<&RevisionRollout> =
        runs.iter().filter(|run| started(run).is_some()).collect();
    recent.sort_by_key(|run| std::cmp::Reverse(started(run)));
    recent.truncate(KEPT_RUNS);
    let is_kept = |run: &RevisionRollout| {
        let is_newer = |kept: &&RevisionRollout| {
            run.metadata.creation_timestamp >= kept.metadata.creation_timestamp
        };
        let is_at_rest = run
            .status
            .as_ref()
            .is_some_and(|status| status.slots.is_empty());
        !(matches!(run.phase(), Phase::Completed | Phase::Aborted) && is_at_rest)
            || recent
                .iter()
                .any(|kept| kept.metadata.uid == run.metadata.uid)
            || (started(run).is_none() && recent.get(KEPT_RUNS - 1).is_none_or(is_newer))
    };
    let (kept, old): (Vec<&RevisionRollout>, Vec<&RevisionRollout>) =
        runs.iter().partition(|run| is_kept(run));

    let mut latest: HashMap<&str, &PromotionEntry> = HashMap::new();
    for entry in entries.iter().filter(|entry| entry.attempted.is_some()) {
        let known = latest.entry(&entry.claim.uid).or_insert(entry);
        *known = std::cmp::max_by_key(*known, entry, |entry| entry.attempted);
    }
    latest.retain(|_, entry| is_living(&entry.claim));
    let is_needed = |entry: &PromotionEntry| {
        entry.needs_cleanup
            || kept
                .iter()
                .any(|run| run.metadata.uid.as_ref() == Some(&entry.run.uid))
            || latest
                .get(entry.claim.uid.as_str())
                .is_some_and(|last| last.name == entry.name)
    };
    // Only a completed run vouches for a claim. Without it, a follow-up would put the whole fleet through the gates again.
    let vouches = |run: &RevisionRollout| {
        run.phase() == Phase::Completed
            && recent
                .first()
                .is_some_and(|newest| target_name(newest) == target_name(run))
            && latest
                .values()
                .any(|entry| run.metadata.uid.as_ref() == Some(&entry.run.uid))
    };
    let by_policy = |run: &&RevisionRollout| {
        run.metadata
            .labels
            .as_ref()
            .is_some_and(|all| all.contains_key(POLICY_LABEL))
    };
    let promotions = entries
        .iter()
        .filter(|entry| !is_needed(entry))
        .map(|entry| entry.promotion());
    promotions
        .chain(
            old.into_iter()
                .filter(by_policy)
                .filter(|run| !vouches(run))
                .map(RevisionRollout::reference),
        )
        .collect()
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::json;

    use super::*;
    use crate::{
        api::{promotion::PromotionPhase, rollout_status::ResolvedTarget},
        model::promotion_index::fixtures::entry,
    };

    fn run(number: i64, phase: &str, by_policy: bool) -> RevisionRollout {
        let labels = if by_policy {
            json!({POLICY_LABEL: "postgres"})
        } else {
            json!({})
        };
        serde_json::from_value(json!({
            "metadata": {"name": format!("r{number}"), "uid": number.to_string(), "labels": labels},
            "spec": {"composition": "postgres", "target": {}},
            "status": {"phase": phase, "startedAt": Timestamp::from_second(number).unwrap()},
        }))
        .unwrap()
    }

    fn moved(claim: &str, run: i64) -> Arc<PromotionEntry> {
        let mut entry = entry(claim, "all", PromotionPhase::Verified);
        entry.name = format!("{claim}{run}");
        entry.run.uid = run.to_string();
        Arc::new(PromotionEntry {
            attempted: Timestamp::from_second(run).ok(),
            ..entry
        })
    }

    #[test]
    fn keeps_three_runs_and_each_living_claims_latest_move() {
        let mut runs: Vec<_> = (1..=5)
            .map(|number| run(number, "Completed", number != 2))
            .collect();
        let entries = [
            moved("a", 1),
            moved("a", 2),
            moved("a", 3),
            moved("b", 1),
            moved("b", 2),
            moved("gone", 2),
        ];
        let names = |runs: &[RevisionRollout]| {
            expired(runs, &entries, |claim| claim.name != "gone")
                .into_iter()
                .map(|object| object.name)
                .collect::<Vec<_>>()
        };
        assert_eq!(names(&runs), ["a1", "a2", "b1", "gone2", "r1"]);
        runs.push(run(6, "Progressing", false));
        assert_eq!(names(&runs), [""; 0]);
    }

    #[test]
    fn a_run_stays_while_it_vouches_for_a_claim_on_the_latest_target() {
        let to = |target: &str, number| {
            let mut run = run(number, "Completed", true);
            run.status.as_mut().unwrap().target = Some(ResolvedTarget {
                name: target.into(),
                ..Default::default()
            });
            run
        };
        let mut runs: Vec<_> = (1..=5).map(|number| to("nine", number)).collect();
        let names = |runs: &[RevisionRollout]| -> Vec<String> {
            expired(runs, &[moved("a", 1)], |_| true)
                .into_iter()
                .map(|object| object.name)
                .collect()
        };
        assert_eq!(names(&runs), ["r2"]);
        runs.push(to("ten", 6));
        assert_eq!(names(&runs), ["r1", "r2", "r3"]);
    }
}
