//! Whose turn it is, among the runs, or the fleets, of one Composition.

use super::rollout::Rollout;
use crate::api::{
    reference::RunRef,
    rollout::RevisionRollout,
    rollout_status::{Phase, WaitReason},
};

#[derive(Clone, Debug, PartialEq)]
pub enum LockTurn<'a, R> {
    /// The lock names this run already.
    Held,
    Free,
    /// End this halted run first. Its lock passes on once its claims are at rest.
    Supersede(&'a R),
    Wait(String),
}

/// `others` are the Composition's other runs.
pub(crate) fn turn<'a, R: Rollout>(
    run: &R,
    holder: Option<&RunRef>,
    others: &'a [R],
) -> LockTurn<'a, R> {
    if holder == Some(&run.run_ref()) {
        return LockTurn::Held;
    }
    let steering = run.steering();

    // A run that is under way keeps its turn even if someone deletes the Lease.
    let blocker = others
        .iter()
        .find(is_active)
        .or(others.iter().find(|other| Some(&other.run_ref()) == holder));
    let Some(blocker) = blocker else {
        return match holder {
            Some(gone) if steering.supersedes == Some(gone.name.as_str()) => LockTurn::Free,
            Some(gone) => LockTurn::Wait(after_halt(&gone.name, "halted and was deleted")),
            None => unless_newer_waits(run, others),
        };
    };
    let name = blocker.name();
    let takes_over = steering.supersedes == Some(name)
        || (steering.undoes.is_some() && steering.undoes == blocker.steering().undoes);
    match blocker.phase() {
        Phase::Pending | Phase::Progressing => {
            LockTurn::Wait(format!("the run {name} holds the lock"))
        }
        Phase::Halted if takes_over => LockTurn::Supersede(blocker),
        Phase::Halted => LockTurn::Wait(after_halt(name, "is halted")),
        _ if blocker.overview().is_busy => {
            LockTurn::Wait(format!("the run {name} is ending its moves"))
        }
        _ if takes_over => LockTurn::Free,
        _ if releases_lock(blocker) => unless_newer_waits(run, others),
        _ => LockTurn::Wait(after_halt(name, "halted")),
    }
}

/// Whether `other`, which locks one of the same Compositions, counts in this run's turn for that lock. Of the runs that
/// only wait, those for other claims do not, and none does once this run has a lock that they may be waiting for.
pub(crate) fn is_rival(
    run: &RevisionRollout,
    other: &RevisionRollout,
    holder: Option<&RunRef>,
    has_a_lock: bool,
) -> bool {
    let only_waits = other.phase() == Phase::Pending && holder != Some(&other.run_ref());
    other.name() != run.name()
        && (!only_waits || (!has_a_lock && other.spec.composition == run.spec.composition))
}

/// The name of the run that is in the way.
pub(crate) fn blocker_name<'a, R: Rollout>(
    holder: Option<&'a RunRef>,
    others: &'a [R],
) -> Option<&'a str> {
    let waiting = || {
        others
            .iter()
            .find(|other| other.overview().waits_for(WaitReason::Lock))
            .map(R::name)
    };
    others
        .iter()
        .find(is_active)
        .map(R::name)
        .or(holder.map(|holder| holder.name.as_str()))
        .or_else(waiting)
}

fn is_active<R: Rollout>(other: &&R) -> bool {
    matches!(other.phase(), Phase::Progressing | Phase::Halted) || other.overview().is_busy
}

fn after_halt(name: &str, state: &str) -> String {
    format!(
        "the run {name} {state}, and keeps the lock. Create a run with `supersedes: {name}`, or run `revroll abort {name}`"
    )
}

/// Taking the lock aborts the older runs that wait, so letting one of those go first would only add a move.
fn unless_newer_waits<'a, R: Rollout>(run: &R, others: &[R]) -> LockTurn<'a, R> {
    let goes_first =
        |other: &&R| other.overview().waits_for(WaitReason::Lock) && is_older(run, other);
    match others.iter().find(goes_first) {
        Some(newer) => LockTurn::Wait(format!("the newer run {} goes first", newer.name())),
        None => LockTurn::Free,
    }
}

/// Creation times are whole seconds. Within one, a run that supersedes or aims higher counts as the later.
pub(crate) fn is_older<R: Rollout>(run: &R, other: &R) -> bool {
    let age = |run: &R| {
        (
            run.meta().creation_timestamp.clone(),
            run.steering().supersedes.is_some(),
            run.overview().revision.unwrap_or(u32::MAX),
        )
    };
    age(run) < age(other)
}

const TOGETHER_SECONDS: i64 = 60;

fn created(run: &RevisionRollout) -> Option<i64> {
    Some(run.metadata.creation_timestamp.as_ref()?.0.as_second())
}

/// A run may come just before its own revision.
pub(crate) fn has_had_its_time(waiting: &RevisionRollout, now: jiff::Timestamp) -> bool {
    created(waiting).is_some_and(|created| now.as_second() - created >= TOGETHER_SECONDS)
}

/// A cluster that is rebuilt from Git gets the runs of all past releases at once, and only the last one's revision, as
/// its first. This is the run that has replaced one whose target will therefore never be published.
pub(crate) fn successor_on_rebuilt_cluster<'a>(
    waiting: &RevisionRollout,
    others: &'a [RevisionRollout],
    now: jiff::Timestamp,
) -> Option<&'a RevisionRollout> {
    if !has_had_its_time(waiting, now) {
        return None;
    }
    let came_together = |other: &RevisionRollout| {
        created(waiting)
            .zip(created(other))
            .is_some_and(|(one, two)| (one - two).abs() <= TOGETHER_SECONDS)
    };
    others.iter().find(|other| {
        let has_started = other
            .status
            .as_ref()
            .is_some_and(|status| status.started_at.is_some());
        let is_first_release =
            other.overview().revision == Some(1) && other.steering().undoes.is_none();
        has_started
            && is_first_release
            && other.spec.composition == waiting.spec.composition
            && came_together(other)
    })
}

/// A halt is lifted only by an abort, or by handing the lock to the run that supersedes it.
pub(crate) fn releases_lock(run: &impl Rollout) -> bool {
    let overview = run.overview();
    let has_halted = overview.halt.is_some();
    matches!(overview.phase, Phase::Completed | Phase::Aborted)
        && !overview.is_busy
        && (!has_halted || run.steering().abort)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::rollout::RevisionRollout;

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
    fn only_a_first_release_that_came_with_it_replaces_a_run_that_awaits_its_target() {
        let started = |revision: u32| json!({"phase": "Completed", "startedAt": "2027-01-01T00:00:30Z", "target": {"name": "x", "uid": "x", "revision": revision, "digest": "d"}});
        let (waiting, mut next_day) = (run(9, None, json!({})), run(9, None, json!({})));
        next_day.metadata.creation_timestamp =
            serde_json::from_value(json!("2027-01-02T00:00:00Z")).unwrap();
        let is_replaced = |waiting: &RevisionRollout, status: Value| {
            successor_on_rebuilt_cluster(
                waiting,
                &[run(1, None, status)],
                "2027-01-03T00:00:00Z".parse().unwrap(),
            )
            .is_some()
        };
        assert!(is_replaced(&waiting, started(1)));
        let soon = "2027-01-01T00:01:00Z".parse().unwrap();
        assert!(
            successor_on_rebuilt_cluster(&waiting, &[run(1, None, started(1))], soon).is_none()
        );
        assert!(
            !is_replaced(&waiting, started(2))
                && !is_replaced(&waiting, json!({}))
                && !is_replaced(&next_day, started(1))
        );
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
