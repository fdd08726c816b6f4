//! Changes that a provider holds until its maintenance window, and whether a run can wait for them.

use jiff::Timestamp;

use super::allow_list::DEFAULT_GATE;
use crate::{
    api::{plan::Expect, rollout::RevisionRollout, strategy::OnDeferred},
    decide::spec::rules::RunRules,
    model::{
        health::Trouble,
        inspection::{Objection, Preview},
        reason::Reason,
    },
};

/// A rollback waits for whatever the move that it undoes had to wait for.
pub(crate) fn waits_for_windows(run: &RevisionRollout, rules: &RunRules) -> bool {
    rules.on_deferred == OnDeferred::Wait || run.is_rollback()
}

/// Moving a claim whose change cannot be verified in time would only fail it, and leave the change pending.
pub(crate) fn objection(
    run: &RevisionRollout,
    rules: &RunRules,
    preview: &Preview,
    now: Timestamp,
) -> Option<Objection> {
    let timeout = run.spec.strategy.timeout;
    let until = preview
        .deferred_until
        .filter(|until| timeout.after(now) < *until && !waits_for_windows(run, rules))?;
    let change = preview
        .changes
        .iter()
        .find(|change| change.expect == Some(Expect::Deferred))?;
    let message = format!(
        "{} {} waits for a maintenance window that ends at {until}, which the timeout of {timeout} cannot cover. Give \
         the run `onDeferred: Wait`, or have the Composition apply it immediately",
        change.resource, change.path
    );
    Some(Objection {
        gate: DEFAULT_GATE.to_owned(),
        trouble: Trouble::new(Reason::ChangeDeferred, message),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{api::plan::Change, decide::run::progress::fixtures::run};

    #[test]
    fn a_window_beyond_the_timeout_blocks_a_run_that_does_not_wait() {
        let changes = vec![Change {
            expect: Some(Expect::Deferred),
            ..Change::default()
        }];
        let preview = Preview {
            changes,
            deferred_until: Timestamp::from_second(3600).ok(),
            ..Preview::default()
        };
        for (spec, is_blocked) in [
            (json!({}), true),
            (json!({"timeout": "1h"}), false),
            (json!({"onDeferred": "Wait"}), false),
        ] {
            let (run, rules) = run(spec);
            assert_eq!(
                objection(&run, &rules, &preview, Timestamp::UNIX_EPOCH).is_some(),
                is_blocked
            );
        }
    }
}
