//! Whether one claim may move now. Planning asks it, and the move asks it again.

use jiff::Timestamp;

use super::{
    holds::{self, Disagreements, Hold},
    refactoring,
};
use crate::{
    api::{
        blame::LastRun,
        plan::{Rollback, RollbackVerdict},
        promotion::HoldReason,
        promotion_plan::MAX_PLAN_BYTES,
        rollout::RevisionRollout,
        selector::Labels,
    },
    decide::{
        plan::rollback_target::verdict_hold,
        spec::rules::{RunRules, skips_windows},
    },
    expr::Variables,
    model::{
        claim::{Claim, Declarations},
        claim_index::Kin,
        health::Health,
        inspection::Preview,
    },
};

pub(crate) struct Eligibility<'a> {
    pub run: &'a RevisionRollout,
    pub rules: &'a RunRules,
    pub claim: &'a Claim,
    pub kin: &'a Kin,
    pub target: &'a str,
    pub target_labels: &'a Labels,
    /// The Composition of the revision that the claim is on. `None` if that revision does not exist.
    pub current_composition: Option<&'a str>,
    pub declared: &'a Declarations,
    /// The Composition that its ref would be set to.
    pub new_composition: Option<&'a str>,
    /// Its last move failed.
    pub is_repair: bool,
    pub is_health_judged: bool,
    pub last_run: Option<LastRun>,
    pub now: Timestamp,
}

fn too_large(preview: &Preview) -> Option<Hold> {
    let bytes = serde_json::to_vec(&preview.record).map_or(usize::MAX, |json| json.len());
    (bytes > MAX_PLAN_BYTES).then(|| {
        let message = format!("its plan takes {bytes} bytes, and {MAX_PLAN_BYTES} can be stored; spread the change over several revisions");
        Hold::new(HoldReason::PlanTooLarge, message)
    })
}

impl Eligibility<'_> {
    /// Whether there is anything to render.
    pub fn has_resources(&self) -> bool {
        self.claim.current().is_some() && !self.claim.is_deleting()
    }

    /// Whether `hold` can depend on the claim's health. Claims are often rolled back because they are unhealthy.
    pub fn rests_on_health(&self) -> bool {
        !self.is_repair
            && !self.is_health_judged
            && !self.run.is_rollback()
            && !self.claim.is_on(self.target)
            && self.standing().is_none()
    }

    fn standing(&self) -> Option<Hold> {
        holds::standing_among(self.claim, &self.kin.composers, self.target, self.now)
    }

    /// Whether the claim is broken, and this move is taken for its fix. After a run that completed, many things can
    /// have broken it, so the move must change what is wrong.
    pub fn is_fix(&self, preview: &Preview, health: &Health) -> bool {
        if self.run.is_rollback() {
            return self.last_run.is_some() && !preview.is_healthy;
        }
        let is_broken = !matches!(
            health,
            Health::Healthy | Health::Throttled(_) | Health::BreakerOpen(_)
        );
        is_broken
            && preview.objection.is_none()
            && match self.last_run {
                _ if self.run.spec.repair => true,
                Some(LastRun::Stopped) => true,
                Some(LastRun::Completed) => preview.reaches_trouble,
                None => false,
            }
    }

    /// The first reason for the claim to stay where it is.
    pub fn hold(&self, preview: &Preview, variables: &Variables, health: &Health) -> Option<Hold> {
        let standing = self.standing().or_else(|| too_large(preview));
        if standing.is_some() || self.claim.is_on(self.target) {
            return standing;
        }
        if !self.is_repair && self.is_fix(preview, health) {
            return Eligibility {
                is_repair: true,
                ..*self
            }
            .hold(preview, variables, health);
        }
        // No claim is healthy on a revision that does not render, and by here its owner has accepted that.
        let unhealthy = || {
            self.unhealthy(health)
                .filter(|_| self.unchecked(preview).is_none())
        };
        let calendar = Some(&self.rules.calendar).filter(|_| !skips_windows(self.run));
        let held_child = || {
            preview
                .reached
                .iter()
                .find_map(|child| holds::of_reached(child, calendar, self.now))
        };
        self.lost_data(preview)
            .or_else(|| refactoring::hold(self.claim, self.declared, self.new_composition, preview))
            .or_else(held_child)
            .or_else(|| self.conflict(preview, variables))
            .or_else(unhealthy)
            .or_else(|| self.bad_time())
    }

    fn lost_data(&self, preview: &Preview) -> Option<Hold> {
        let mut rollback = Rollback {
            verdict: RollbackVerdict::Safe,
            ..Rollback::default()
        };
        rollback.worsen(RollbackVerdict::Unsafe, &preview.losses);
        verdict_hold(self.claim, &rollback, &self.run.spec.allow_unsafe)
    }

    /// A conflict that nobody could look for counts as one, unless the move repairs that very revision. One that does
    /// not exist has a hold of its own.
    fn unchecked<'p>(&self, preview: &'p Preview) -> Option<&'p String> {
        preview
            .unchecked
            .as_ref()
            .filter(|_| !self.is_repair && self.current_composition.is_some())
    }

    /// A rollback returns to what the owner had, so it overrides nothing.
    fn conflict(&self, preview: &Preview, variables: &Variables) -> Option<Hold> {
        let unselected = self
            .new_composition
            .filter(|wanted| self.claim.composition() != Some(wanted))
            .and_then(|wanted| refactoring::unselected(self.declared, wanted, self.target_labels));
        let rendered: Vec<String> = preview
            .conflicts
            .iter()
            .chain(self.unchecked(preview))
            .cloned()
            .chain(unselected)
            .collect();
        let found = Disagreements {
            rules: &self.rules.conflicts,
            variables,
            rendered: &rendered,
            foreign: self
                .current_composition
                .filter(|owner| !self.run.spec.compositions().contains(owner)),
            target_labels: self.target_labels,
        };
        holds::conflict(self.claim, self.target, &found).filter(|_| !self.run.is_rollback())
    }

    fn unhealthy(&self, health: &Health) -> Option<Hold> {
        let message = match self.current_composition {
            _ if !self.rests_on_health() => return None,
            None => "the revision that it refers to does not exist",
            Some(_) => &health.trouble()?.message,
        };
        Some(Hold::new(HoldReason::UnhealthyBefore, message))
    }

    fn bad_time(&self) -> Option<Hold> {
        let parent = self
            .kin
            .trouble
            .as_ref()
            .map(|trouble| Hold::new(HoldReason::ParentUnavailable, trouble));
        let window = || {
            holds::outside_windows_among(
                self.claim,
                &self.kin.composers,
                &self.rules.calendar,
                self.now,
            )
        };
        parent.or_else(|| window().filter(|_| !skips_windows(self.run)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::{promotion::HoldReason, promotion_plan::MAX_PLAN_BYTES};

    #[test]
    fn a_plan_past_the_limit_holds_its_claim() {
        let of_size = |bytes: usize| {
            let mut preview = Preview::default();
            preview
                .record
                .fingerprints
                .insert("db".into(), "x".repeat(bytes));
            too_large(&preview).map(|hold| hold.reason)
        };
        assert_eq!(of_size(MAX_PLAN_BYTES - 200), None);
        assert_eq!(of_size(MAX_PLAN_BYTES), Some(HoldReason::PlanTooLarge));
    }
    use crate::{
        decide::run::progress::fixtures::run,
        model::{
            claim::{
                Facet,
                fixtures::{facet, unclaimed},
            },
            health::Trouble,
            reason::Reason,
        },
    };

    #[derive(Default)]
    struct Given {
        is_paused: bool,
        is_on_target: bool,
        is_rollback: bool,
        is_repair: bool,
        is_sick: bool,
        overrides: bool,
        lost_revision: bool,
        lost_parent: bool,
    }

    fn hold(given: &Given) -> Option<HoldReason> {
        let (mut run, rules) = run(json!({}));
        if given.is_rollback {
            run.spec.target = serde_json::from_value(json!({"before": "r8"})).unwrap();
        }
        let claim = unclaimed(Facet {
            paused: given.is_paused,
            ..facet("a")
        });
        let kin = Kin {
            trouble: given.lost_parent.then(|| "gone".to_owned()),
            ..Kin::default()
        };
        let eligibility = Eligibility {
            run: &run,
            rules: &rules,
            claim: &claim,
            kin: &kin,
            target: if given.is_on_target {
                "postgres-8"
            } else {
                "postgres-9"
            },
            target_labels: &Labels::new(),
            current_composition: (!given.lost_revision).then_some("postgres"),
            declared: &Declarations::default(),
            new_composition: None,
            is_repair: given.is_repair,
            is_health_judged: false,
            last_run: None,
            now: Timestamp::UNIX_EPOCH,
        };
        let conflicts = given
            .overrides
            .then(|| "size".to_owned())
            .into_iter()
            .collect();
        let sick = Health::Failing(Trouble::new(Reason::ProviderError, "down"));
        let health = if given.is_sick { sick } else { Health::Healthy };
        let hold = eligibility.hold(
            &Preview {
                conflicts,
                ..Preview::default()
            },
            &Variables::default(),
            &health,
        );
        hold.map(|hold| hold.reason)
    }

    #[test]
    fn a_claim_is_held_for_the_first_reason_that_applies() {
        use HoldReason::{Conflict, ParentUnavailable, Paused, UnhealthyBefore};
        let none = Given::default;
        let all_wrong = || Given {
            is_sick: true,
            overrides: true,
            lost_parent: true,
            ..none()
        };
        let table = [
            (none(), None),
            (
                Given {
                    is_paused: true,
                    ..all_wrong()
                },
                Some(Paused),
            ),
            (all_wrong(), Some(Conflict)),
            (
                Given {
                    overrides: false,
                    ..all_wrong()
                },
                Some(UnhealthyBefore),
            ),
            (
                Given {
                    lost_revision: true,
                    ..none()
                },
                Some(UnhealthyBefore),
            ),
            (
                Given {
                    is_on_target: true,
                    ..all_wrong()
                },
                None,
            ),
            (
                Given {
                    is_repair: true,
                    is_sick: true,
                    lost_revision: true,
                    ..none()
                },
                None,
            ),
            (
                Given {
                    is_repair: true,
                    ..all_wrong()
                },
                Some(Conflict),
            ),
            (
                Given {
                    is_rollback: true,
                    ..all_wrong()
                },
                Some(ParentUnavailable),
            ),
            (
                Given {
                    is_rollback: true,
                    lost_parent: false,
                    ..all_wrong()
                },
                None,
            ),
        ];
        for (row, (given, expected)) in table.iter().enumerate() {
            assert_eq!(hold(given), *expected, "row {row}");
        }
    }
}
