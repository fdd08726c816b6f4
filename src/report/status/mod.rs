//! One run on one screen.

mod claims;
mod halt;
mod next_steps;

use jiff::Timestamp;

pub use self::claims::claims_table;
use super::{
    bars::{phase, rows, totals},
    terminal::{bad, caution, faint, line, strong},
};
#[doc(hidden)]
pub use crate::released::report_status::*;
use crate::{
    api::{
        duration::Duration,
        promotion::{ClaimPromotion, PromotionPhase},
        reference::ObjectRef,
        rollout::RevisionRollout,
        rollout_status::{Phase, RolloutStatus},
        text::clip,
    },
    decide::run::{rollback, rollout::Rollout},
};

/// How many failed or moving claims get lines of their own.
pub const SHOWN_CLAIMS: usize = 3;
const SHOWN_LEFTOVERS: usize = 10;
const MESSAGE_BYTES: usize = 400;

/// What a look at the cluster adds to what a halted run recorded.
#[derive(Clone, Debug, Default)]
pub struct Present {
    /// The claims that are on the target now, whoever moved them. `None` if they could not be listed.
    pub on_target: Option<Vec<ObjectRef>>,
    /// How some of the failed claims are doing now.
    pub failed: Vec<(ObjectRef, String)>,
    pub controller: ControllerState,
}

/// Whether anything is there to carry a run on.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ControllerState {
    /// Or it does not matter, since the run is at rest.
    #[default]
    Running,
    Stopped,
    /// Why its Lease could not be read.
    Unknown(String),
}

impl ControllerState {
    pub(crate) fn warning(&self) -> Option<String> {
        match self {
            Self::Running => None,
            Self::Stopped => Some("No controller is running, so this run stands still.".to_owned()),
            Self::Unknown(why) => {
                Some(format!("Whether a controller is running is unknown: {why}"))
            }
        }
    }
}

pub struct StatusView<'a> {
    pub run: &'a RevisionRollout,
    /// All of a halted run's. For another, those in flight are enough.
    pub promotions: &'a [ClaimPromotion],
    pub present: &'a Present,
    /// How a suggested command starts.
    pub invocation: &'a str,
    pub now: Timestamp,
}

impl StatusView<'_> {
    pub fn text(&self) -> String {
        let status = self.run.status.clone().unwrap_or_default();
        let halt = status.halt.as_ref();
        let sections = [
            vec![self.title(&status)],
            cohorts(&status),
            self.present
                .controller
                .warning()
                .map(|warning| caution(line(warning)))
                .into_iter()
                .collect(),
            self.waiting(&status),
            self.in_flight(),
            halt.map(|halt| self.halt(halt, &status))
                .unwrap_or_default(),
            held(&status),
            titled(
                "Measures:",
                status
                    .measures
                    .iter()
                    .map(|total| format!("  {total}; observed {}", total.observed))
                    .collect(),
            ),
            self.not_restored(),
            self.next(&status),
        ];
        let filled = sections.iter().filter(|section| !section.is_empty());
        filled
            .map(|section| section.join("\n") + "\n")
            .collect::<Vec<String>>()
            .join("\n")
    }

    fn title(&self, status: &RolloutStatus) -> String {
        let other = self
            .run
            .spec
            .target
            .composition
            .as_ref()
            .map(|name| format!("{name}, "))
            .unwrap_or_default();
        let destination = match (&status.target, &self.run.spec.target.before) {
            (_, Some(undone)) => format!(" back to where it was before {undone}"),
            (Some(target), _) => {
                format!(" to {other}revision {} ({})", target.revision, target.name)
            }
            (None, None) => String::new(),
        };
        let took = status
            .started_at
            .map(|start| Duration::between(start, status.finished_at.unwrap_or(self.now)));
        let word = if status.phase.is_stopped() {
            "after"
        } else {
            "for"
        };
        let took = took
            .map(|took| format!(" {word} {}", took.whole_seconds()))
            .unwrap_or_default();
        let subject = line(format!("{}{destination}", self.run.spec.composition));
        format!(
            "{}: {subject}: {}{took}",
            strong(self.run.name()),
            phase(status.phase)
        )
    }

    fn waiting(&self, status: &RolloutStatus) -> Vec<String> {
        if self.run.status.is_none() {
            return vec![caution("The controller has not seen this run yet.")];
        }
        if let Some(stall) = self
            .run
            .overview()
            .stall()
            .filter(|_| status.halt.is_none())
        {
            return vec![format!("{} {}", bad("Stalled:"), line(stall))];
        }
        let waiting = status.waiting_for.iter().map(|waiting| {
            let left = waiting.until.map(|until| {
                format!(
                    " ({} left)",
                    Duration::between(self.now, until).whole_seconds()
                )
            });
            let label = caution(format!("Waiting for {}:", waiting.reason));
            format!(
                "{label} {}{}",
                line(&waiting.message),
                left.unwrap_or_default()
            )
        });
        waiting.collect()
    }

    fn in_phase(&self, wanted: impl Fn(PromotionPhase) -> bool) -> Vec<&ClaimPromotion> {
        self.promotions
            .iter()
            .filter(|promotion| wanted(promotion.phase()))
            .collect()
    }

    fn in_flight(&self) -> Vec<String> {
        let moving = self
            .in_phase(|phase| matches!(phase, PromotionPhase::Moving | PromotionPhase::Verifying));
        let lines = moving.iter().take(SHOWN_CLAIMS).map(|promotion| {
            let status = promotion.status.clone().unwrap_or_default();
            let doing = status
                .waiting_for
                .map_or(status.message, |waiting| waiting.message);
            format!(
                "  {}  {}  {}",
                line(&promotion.spec.claim),
                status.phase,
                faint(clip(&doing, MESSAGE_BYTES))
            )
        });
        titled("In flight:", lines.collect())
    }

    fn not_restored(&self) -> Vec<String> {
        let all = self.promotions.iter().flat_map(|promotion| {
            promotion
                .plan()
                .into_iter()
                .flat_map(|plan| &plan.not_restored)
                .map(|left| (&promotion.spec.claim, left))
        });
        let all: Vec<_> = all.collect();
        let shown = all.iter().take(SHOWN_LEFTOVERS).flat_map(|(claim, left)| {
            let patch = (!left.patch.is_empty()).then(|| format!("    {}", line(&left.patch)));
            std::iter::once(line(format!(
                "  {claim}: {} {}",
                left.resource, left.message
            )))
            .chain(patch)
        });
        let more = (all.len() > SHOWN_LEFTOVERS).then(|| {
            format!(
                "  and {} more, which `revroll report` lists",
                all.len() - SHOWN_LEFTOVERS
            )
        });
        titled("Not restored:", shown.chain(more).collect())
    }

    fn moved(&self) -> impl Iterator<Item = &ClaimPromotion> {
        self.promotions
            .iter()
            .filter(|promotion| rollback::was_moved(promotion))
    }
}

fn titled(title: &str, lines: Vec<String>) -> Vec<String> {
    if lines.is_empty() {
        lines
    } else {
        std::iter::once(strong(title)).chain(lines).collect()
    }
}

fn cohorts(status: &RolloutStatus) -> Vec<String> {
    let mut lines = rows(&status.cohorts);
    if status.counts.total > 0 {
        lines.push(format!("  {}", totals(&status.counts)));
    }
    lines
}

fn held(status: &RolloutStatus) -> Vec<String> {
    if status.phase == Phase::Halted {
        let groups: Vec<String> = status
            .holdouts
            .iter()
            .map(|held| format!("{} {}", held.count, held.reason))
            .collect();
        return (!groups.is_empty())
            .then(|| format!("{} {}", strong("Held:"), groups.join(", ")))
            .into_iter()
            .collect();
    }
    let lines = status.holdouts.iter().map(|group| {
        let more = if group.count as usize > group.examples.len() {
            ", …"
        } else {
            ""
        };
        format!(
            "  {} {}: {}{more}",
            group.count,
            group.reason,
            line(group.examples.join(", "))
        )
    });
    titled("Held:", lines.collect())
}

/// The run on one line, for a log. It changes only when the run does.
pub fn progress_line(run: &RevisionRollout) -> String {
    let status = run.status.clone().unwrap_or_default();
    let open = status
        .cohorts
        .iter()
        .find(|cohort| cohort.phase == Phase::Progressing);
    let open = open
        .map(|cohort| format!(" in {}", cohort.name))
        .unwrap_or_default();
    let waiting = status
        .waiting_for
        .map(|waiting| format!("; waiting for {}: {}", waiting.reason, waiting.message));
    line(format!(
        "{}: {}{open}: {}{}",
        run.name(),
        status.phase,
        totals(&status.counts),
        waiting.unwrap_or_default()
    ))
}

#[cfg(test)]
mod tests {
    use console::strip_ansi_codes;
    use serde_json::{Value, json};

    use super::*;
    use crate::report::samples::{promotion, run};

    fn view(status: Value, promotions: &[ClaimPromotion], present: &Present) -> String {
        let view = StatusView {
            run: &run(status),
            promotions,
            present,
            invocation: "revroll",
            now: Timestamp::MIN,
        };
        strip_ansi_codes(&view.text()).into_owned()
    }

    #[test]
    fn a_halt_fits_one_screen_however_many_claims_failed_and_names_cause_exposure_and_way_out() {
        let failed = json!({"phase": "Failed", "message": "Instance: \u{1b}[2Jquota", "startedAt": "2026-01-01T00:00:00Z"});
        let promotions: Vec<ClaimPromotion> = (0..50)
            .map(|n| promotion(&format!("db-{n}"), failed.clone()))
            .collect();
        let claims: Vec<ObjectRef> = promotions
            .iter()
            .map(|promotion| promotion.spec.claim.clone())
            .collect();
        let present = Present {
            controller: ControllerState::Running,
            failed: vec![(claims[0].clone(), "still refused".into())],
            on_target: Some(claims),
        };
        let cohort = |name: &str| json!({"name": name, "phase": "Halted", "counts": {"total": 1}, "planDigest": ""});
        let status = json!({"phase": "Halted", "counts": {"total": 90}, "cohorts": [cohort("a"), cohort("b")],
            "halt": {"reason": "ProviderError", "claim": "shop/db-0", "message": "Instance: \u{1b}[2Jquota"}});
        let text = view(status, &promotions, &present);
        assert!(text.lines().count() <= 24, "{text}");
        for expected in [
            "Halted: ProviderError, claim shop/db-0",
            "shop/db-0: Instance: \\u{1b}[2Jquota\n    now: still refused",
            "and 47 more",
            "On revision 9 now: 50 of 90: shop/db-0",
            "revroll rollback postgres-r9  # safe for 0 of 50 moved claims",
            "Playbook: playbooks/",
        ] {
            assert!(text.contains(expected), "{expected}\n{text}");
        }
    }

    #[test]
    fn a_run_that_moved_nothing_offers_no_rollback() {
        let status = json!({"phase": "Halted", "halt": {"reason": "PlanBlocked", "message": "deletes instance"}});
        let text = view(
            status,
            &[promotion("db", json!({"phase": "Planned"}))],
            &Present::default(),
        );
        assert!(
            text.contains("deletes instance") && text.contains("Moved to revision 9: no claim"),
            "{text}"
        );
        assert!(!text.contains("rollback"), "{text}");
    }

    #[test]
    fn a_waiting_run_names_the_command_that_ends_the_wait() {
        let status = json!({"phase": "Progressing", "waitingFor": {"reason": "Approval", "message": "for prod"}});
        let text = view(status, &[], &Present::default());
        assert!(
            text.contains("Waiting for Approval: for prod")
                && text.contains("revroll approve postgres-r9")
        );
    }
}
