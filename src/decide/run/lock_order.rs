//! Whose turn it is, among the runs of one Composition.

use crate::api::{
    reference::RunRef,
    rollout::RevisionRollout,
    rollout_status::{Phase, WaitReason},
};

#[derive(Clone, Debug, PartialEq)]
pub enum LockTurn<'a> {
    /// The lock names this run already.
    Held,
    Free,
    /// End this halted run first. Its lock passes on once its claims are at rest.
    Supersede(&'a RevisionRollout),
    Wait(String),
}

/// `others` are the Composition's other runs.
pub fn turn<'a>(
    run: &RevisionRollout,
    holder: Option<&RunRef>,
    others: &'a [RevisionRollout],
) -> LockTurn<'a> {
    if holder == Some(&run.run_ref()) {
        return LockTurn::Held;
    }
    let is_active = |other: &&RevisionRollout| {
        matches!(other.phase(), Phase::Progressing | Phase::Halted) || has_slots(other)
    };
    // A run that is under way keeps its turn even if someone deletes the Lease.
    let blocker = others
        .iter()
        .find(is_active)
        .or(others.iter().find(|other| Some(&other.run_ref()) == holder));
    let Some(blocker) = blocker else {
        return match holder {
            Some(gone) if run.spec.supersedes.as_ref() == Some(&gone.name) => LockTurn::Free,
            Some(gone) => LockTurn::Wait(after_halt(&gone.name, "halted and was deleted")),
            None => unless_newer_waits(run, others),
        };
    };
    let name = blocker.name();
    let takes_over = run.spec.supersedes.as_deref() == Some(name)
        || (run.is_rollback() && run.spec.target.before == blocker.spec.target.before);
    match blocker.phase() {
        Phase::Pending | Phase::Progressing => {
            LockTurn::Wait(format!("the run {name} holds the lock"))
        }
        Phase::Halted if takes_over => LockTurn::Supersede(blocker),
        Phase::Halted => LockTurn::Wait(after_halt(name, "is halted")),
        _ if has_slots(blocker) => LockTurn::Wait(format!("the run {name} is ending its moves")),
        _ if takes_over => LockTurn::Free,
        _ if releases_lock(blocker) => unless_newer_waits(run, others),
        _ => LockTurn::Wait(after_halt(name, "halted")),
    }
}

fn after_halt(name: &str, state: &str) -> String {
    format!(
        "the run {name} {state}, and keeps the lock. Create a run with `supersedes: {name}`, or run `revroll abort {name}`"
    )
}

/// Taking the lock aborts the older runs that wait, so letting one of those go first would only add a move.
fn unless_newer_waits<'a>(run: &RevisionRollout, others: &[RevisionRollout]) -> LockTurn<'a> {
    let waits_for_lock = |other: &RevisionRollout| {
        let waiting = other
            .status
            .as_ref()
            .and_then(|status| status.waiting_for.as_ref());
        waiting.is_some_and(|waiting| waiting.reason == WaitReason::Lock)
    };
    match others
        .iter()
        .find(|other| waits_for_lock(other) && is_older(run, other))
    {
        Some(newer) => LockTurn::Wait(format!("the newer run {} goes first", newer.name())),
        None => LockTurn::Free,
    }
}

/// Creation times are whole seconds. Within one, a run that supersedes or aims higher counts as the later.
pub fn is_older(run: &RevisionRollout, other: &RevisionRollout) -> bool {
    let age = |run: &RevisionRollout| {
        let revision = run
            .status
            .as_ref()
            .and_then(|status| status.target.as_ref())
            .map(|target| target.revision);
        (
            run.metadata.creation_timestamp.clone(),
            run.spec.supersedes.is_some(),
            revision.unwrap_or(u32::MAX),
        )
    };
    age(run) < age(other)
}

fn has_slots(run: &RevisionRollout) -> bool {
    run.status
        .as_ref()
        .is_some_and(|status| !status.slots.is_empty())
}

/// A halt is lifted only by an abort, or by handing the lock to the run that supersedes it.
pub fn releases_lock(run: &RevisionRollout) -> bool {
    let has_halted = run
        .status
        .as_ref()
        .is_some_and(|status| status.halt.is_some());
    matches!(run.phase(), Phase::Completed | Phase::Aborted)
        && !has_slots(run)
        && (!has_halted || run.spec.abort)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn run(number: u32, supersedes: Option<&str>, status: Value) -> RevisionRollout {
        let name = format!("r{number}");
        serde_json::from_value(json!({
            "metadata": {"name": name, "uid": name, "creationTimestamp": format!("2027-01-01T00:00:{number:02}Z")},
            "spec": {"composition": "postgres", "target": {"revision": number}, "supersedes": supersedes},
            "status": status,
        }))
        .unwrap()
    }

    fn decided(
        supersedes: Option<&str>,
        has_lease: bool,
        others: &[RevisionRollout],
    ) -> &'static str {
        let holder = RunRef {
            name: "r9".into(),
            uid: "r9".into(),
        };
        match turn(
            &run(10, supersedes, json!({})),
            has_lease.then_some(&holder),
            others,
        ) {
            LockTurn::Held => "held",
            LockTurn::Free => "free",
            LockTurn::Supersede(_) => "supersede",
            LockTurn::Wait(_) => "wait",
        }
    }

    #[test]
    fn a_halt_outlasts_the_deletion_of_its_run_or_its_lease() {
        let halted = [run(9, None, json!({"phase": "Halted", "halt": {}}))];
        assert_eq!(
            [
                decided(None, true, &halted),
                decided(None, false, &halted),
                decided(None, true, &[])
            ],
            ["wait"; 3]
        );
        assert_eq!(
            [
                decided(Some("r9"), true, &halted),
                decided(Some("r9"), true, &[])
            ],
            ["supersede", "free"]
        );
        assert_eq!(decided(Some("r8"), true, &halted), "wait");
    }

    #[test]
    fn a_superseded_run_hands_over_only_at_rest_and_only_to_a_successor() {
        let ending = [run(
            9,
            None,
            json!({"phase": "Aborted", "halt": {}, "slots": ["a"]}),
        )];
        let ended = [run(9, None, json!({"phase": "Aborted", "halt": {}}))];
        assert_eq!(decided(Some("r9"), true, &ending), "wait");
        assert_eq!(
            [
                decided(Some("r9"), true, &ended),
                decided(None, true, &ended)
            ],
            ["free", "wait"]
        );
    }

    #[test]
    fn the_newest_waiting_run_goes_first() {
        let waiting = |number| {
            run(
                number,
                None,
                json!({"waitingFor": {"reason": "Lock", "message": ""}}),
            )
        };
        assert_eq!(
            [
                decided(None, false, &[waiting(8)]),
                decided(None, false, &[waiting(11)])
            ],
            ["free", "wait"]
        );
    }
}
