//! What one step of a gate comes to, and what that leaves on the gate's record.

use jiff::Timestamp;

use super::{
    retry::{Sequel, Setback},
    stage::{Progress, Stage},
};
use crate::{
    api::{
        duration::Duration,
        gate::{GateRecord, Outcome},
        text::clip,
    },
    model::{health::Trouble, reason::Reason},
};

const MAX_MESSAGE_BYTES: usize = 360;

/// Why a step has not passed.
#[derive(Debug)]
pub(crate) enum Unfinished {
    /// Nothing new is known yet.
    Wait(Timestamp),
    /// All is well so far, and this is what goes on.
    Busy {
        doing: String,
        again_at: Timestamp,
    },
    Setback(Setback, Sequel),
}

/// Readies the record for a step. False if there is no need for one.
pub(crate) fn begin(record: &mut GateRecord, stage: Stage, now: Timestamp) -> bool {
    if stage == Stage::After && record.started_at.is_none() {
        *record = GateRecord {
            started_at: Some(now),
            ..record.baseline_only()
        };
    }
    stage != Stage::Before || record.baseline.is_none()
}

/// `found` is the evidence of a pass, or why there is none. While a claim soaks, only trouble and its end change
/// the record.
pub(crate) fn conclude(
    record: &mut GateRecord,
    found: Result<String, Unfinished>,
    stage: Stage,
    now: Timestamp,
) -> Progress {
    match found {
        Ok(evidence) => {
            if !matches!(stage, Stage::Soak { .. }) || record.trouble_since.is_some() {
                note(record, None, &evidence, None);
            }
            if stage == Stage::After {
                finish(record, Outcome::Passed, now);
            }
            Progress::Passed
        }
        Err(Unfinished::Wait(again_at)) => Progress::Running { again_at },
        Err(Unfinished::Busy { doing, again_at }) => {
            // A copy that keeps composing another revision is busy between setbacks, and must still time out.
            if !Reason::ScratchOnOtherRevision.is(&record.reason) {
                note(record, None, &doing, None);
                record.outcome = record.outcome.filter(|outcome| *outcome == Outcome::Passed);
            }
            Progress::Running { again_at }
        }
        Err(Unfinished::Setback(setback, Sequel::Retry { at, trouble_since })) => {
            // Messages differ in small ways from one attempt to the next, and each change is a write.
            if !setback.reason.is(&record.reason) || record.trouble_since.is_none() {
                note(
                    record,
                    Some(setback.reason),
                    &setback.message,
                    Some(trouble_since),
                );
            }
            if stage == Stage::After {
                record.outcome = Some(Outcome::Inconclusive);
            }
            Progress::Running { again_at: at }
        }
        Err(Unfinished::Setback(setback, Sequel::GiveUp)) => {
            note(record, Some(setback.reason), &setback.message, None);
            if stage != Stage::Before {
                finish(record, Outcome::Failed, now);
            }
            Progress::Failed(Trouble::new(setback.reason, record.message.as_str()))
        }
    }
}

fn note(
    record: &mut GateRecord,
    reason: Option<Reason>,
    message: &str,
    trouble_since: Option<Timestamp>,
) {
    record.reason = reason.map(|reason| reason.to_string()).unwrap_or_default();
    record.message = clip(message, MAX_MESSAGE_BYTES);
    record.trouble_since = trouble_since;
}

fn finish(record: &mut GateRecord, outcome: Outcome, now: Timestamp) {
    record.outcome = Some(outcome);
    record.took = record
        .started_at
        .map(|started| Duration::between(started, now));
    record.passing_since = None;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        decide::gate::{retry::Sequel, stage::Stage},
        model::health::Trouble,
    };

    #[test]
    fn only_a_step_after_the_move_gives_a_gate_its_outcome() {
        let now = Timestamp::UNIX_EPOCH;
        let refused = |sequel| {
            Err(Unfinished::Setback(
                Reason::LoginRefused.error("no"),
                sequel,
            ))
        };
        let retry = Sequel::Retry {
            at: now,
            trouble_since: now,
        };
        let (running, failed) = (
            Progress::Running { again_at: now },
            Progress::Failed(Trouble::new(Reason::LoginRefused, "no")),
        );
        let soak = Stage::Soak { since: now };
        let table = [
            (
                Stage::Before,
                Ok("fine".to_owned()),
                Progress::Passed,
                None,
                "fine",
            ),
            (
                Stage::Before,
                refused(Sequel::GiveUp),
                failed.clone(),
                None,
                "no",
            ),
            (
                Stage::After,
                Ok("fine".to_owned()),
                Progress::Passed,
                Some(Outcome::Passed),
                "fine",
            ),
            (
                Stage::After,
                Err(Unfinished::Wait(now)),
                running.clone(),
                None,
                "",
            ),
            (
                Stage::After,
                refused(retry),
                running.clone(),
                Some(Outcome::Inconclusive),
                "no",
            ),
            (
                Stage::After,
                refused(Sequel::GiveUp),
                failed.clone(),
                Some(Outcome::Failed),
                "no",
            ),
            (soak, Ok("fine".to_owned()), Progress::Passed, None, ""),
            (soak, refused(retry), running, None, "no"),
            (
                soak,
                refused(Sequel::GiveUp),
                failed,
                Some(Outcome::Failed),
                "no",
            ),
        ];
        for (row, (stage, found, progress, outcome, message)) in table.into_iter().enumerate() {
            let mut record = GateRecord::named("login");
            assert!(begin(&mut record, stage, now));
            assert_eq!(
                conclude(&mut record, found, stage, now),
                progress,
                "row {row}"
            );
            assert_eq!(
                (record.outcome, record.message.as_str()),
                (outcome, message),
                "row {row}"
            );
        }
    }
}
