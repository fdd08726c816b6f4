//! The runs that follow another: a retry, and a rollback.

use crate::{
    api::{
        names::AUTOMATIC,
        rollout::{RevisionRollout, RevisionRolloutSpec, Target},
        rollout_status::Phase,
        strategy::{OnFailure, Strategy},
        text::unique_name,
    },
    decide::spec::rules::effective_rules,
};

const MAX_NAME: usize = 63;

/// The same run again, to the very revision that it resolved. It also collects holdouts whose reason has cleared.
pub fn retry(run: &RevisionRollout, name: &str) -> RevisionRollout {
    let mut spec = successor(run);
    if let Some(resolved) = run
        .status
        .as_ref()
        .and_then(|status| status.target.as_ref())
    {
        spec.target = Target {
            name: Some(resolved.name.clone()),
            ..run.spec.target.same_composition()
        };
    }
    RevisionRollout::new(name, spec)
}

/// A run that takes each claim that `run` moved back to its own previous revision.
pub fn rollback(run: &RevisionRollout, name: &str) -> RevisionRollout {
    let mut spec = successor(run);
    spec.target = Target {
        before: Some(run.name().to_owned()),
        ..run.spec.target.same_composition()
    };
    spec.strategy.on_failure = OnFailure::Halt;
    spec.allow_unsafe.clear();
    spec.moved.clear();
    spec.adopt = false;
    spec.repair = false;
    RevisionRollout::new(name, spec)
}

/// The rollback that `onFailure: RollBack` starts.
pub(crate) fn automatic_rollback(run: &RevisionRollout, name: &str) -> RevisionRollout {
    let mut back = rollback(run, name);
    back.metadata.annotations = Some([(AUTOMATIC.to_owned(), "true".to_owned())].into());
    back
}

fn successor(run: &RevisionRollout) -> RevisionRolloutSpec {
    RevisionRolloutSpec {
        strategy: Strategy {
            rules: effective_rules(run),
            ..run.spec.strategy.clone()
        },
        supersedes: (run.phase() == Phase::Halted).then(|| run.name().to_owned()),
        // A run that has started has taken its policy's rules, and they are spelt out here.
        require_policy: run.spec.require_policy
            && run
                .status
                .as_ref()
                .is_none_or(|status| status.started_at.is_none()),
        // An override was given for one run, by someone who knew why.
        override_windows: None,
        suspend: false,
        skip: Vec::new(),
        abort: false,
        ..run.spec.clone()
    }
}

/// `base`, or `base-2` and so on, shortened to fit a label.
pub fn free_name(base: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (1..u32::MAX).map(|count| {
        if count == 1 {
            base.to_owned()
        } else {
            format!("{base}-{count}")
        }
    });
    let mut fitted = numbered.map(|name| {
        if name.len() > MAX_NAME {
            unique_name(&name, &name, MAX_NAME)
        } else {
            name
        }
    });
    fitted.find(|name| !is_taken(name)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn run(phase: &str) -> RevisionRollout {
        serde_json::from_value(json!({
            "metadata": {"name": "r9"},
            "spec": {"composition": "postgres", "target": {"revision": 9}, "suspend": true, "onFailure": "RollBack"},
            "status": {
                "phase": phase,
                "target": {"name": "postgres-abc", "revision": 9, "uid": "u", "digest": "d"},
                "inherited": {"cohorts": [{"name": "canary"}]},
            },
        }))
        .unwrap()
    }

    #[test]
    fn a_retry_names_the_resolved_revision_and_supersedes_only_a_halt() {
        let spec = retry(&run("Halted"), "again").spec;
        assert_eq!(
            spec.target,
            Target {
                name: Some("postgres-abc".into()),
                ..Target::default()
            }
        );
        assert_eq!(
            (spec.supersedes.as_deref(), spec.suspend),
            (Some("r9"), false)
        );
        assert_eq!(spec.strategy.rules.cohorts.unwrap()[0].name, "canary");
        assert_eq!(retry(&run("Completed"), "again").spec.supersedes, None);
    }

    #[test]
    fn a_rollback_never_rolls_itself_back() {
        let spec = rollback(&run("Halted"), "back").spec;
        assert_eq!(
            (spec.target.before.as_deref(), spec.strategy.on_failure),
            (Some("r9"), OnFailure::Halt)
        );
    }

    #[test]
    fn names_are_free_and_fit_a_label() {
        assert_eq!(
            free_name("r9-retry", |name| name == "r9-retry"),
            "r9-retry-2"
        );
        assert_eq!(free_name(&"x".repeat(70), |_| false).len(), MAX_NAME);
    }
}
