//! One run on one screen.

use jiff::Timestamp;

use super::{
    table::Table,
    terminal::{bad, caution, faint, good, line, strong},
};
use crate::{
    api::{
        duration::Duration,
        plan::RollbackVerdict,
        promotion::{ClaimPromotion, PromotionPhase},
        reference::ObjectRef,
        rollout::RevisionRollout,
        rollout_status::{CohortStatus, Counts, Halt, Phase, RolloutStatus, WaitReason},
        text::{clip, counted, some_of},
    },
    decide::run::playbook,
    model::reason::Reason,
};

const BAR_WIDTH: usize = 24;
const SHOWN_COHORTS: usize = 8;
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
            self.waiting(&status),
            self.in_flight(),
            halt.map(|halt| self.halt(halt, &status))
                .unwrap_or_default(),
            held(&status),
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
        let destination = match (&status.target, &self.run.spec.target.before) {
            (_, Some(undone)) => format!(" back to where it was before {undone}"),
            (Some(target), _) => format!(" to revision {} ({})", target.revision, target.name),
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
        if let Some(stall) = stall(self.run).filter(|_| status.halt.is_none()) {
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
            let plan = promotion
                .status
                .as_ref()
                .and_then(|status| status.plan.as_ref());
            plan.into_iter()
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
                "  and {} more, in status.plan.notRestored of the run's ClaimPromotions",
                all.len() - SHOWN_LEFTOVERS
            )
        });
        titled("Not restored:", shown.chain(more).collect())
    }

    fn halt(&self, halt: &Halt, status: &RolloutStatus) -> Vec<String> {
        let failed = self.in_phase(|phase| phase == PromotionPhase::Failed);
        let places = [
            ("cohort", &halt.cohort),
            ("claim", &halt.claim),
            ("gate", &halt.gate),
        ];
        let places = places
            .iter()
            .filter(|(_, name)| !name.is_empty())
            .map(|(what, name)| format!(", {what} {name}"));
        let mut lines = vec![format!(
            "{} {}",
            bad("Halted:"),
            line(halt.reason.clone() + &places.collect::<String>())
        )];
        let said_below = |promotion: &&ClaimPromotion| {
            promotion
                .status
                .as_ref()
                .is_some_and(|own| !own.message.is_empty() && halt.message.contains(&own.message))
        };
        if !failed.iter().take(SHOWN_CLAIMS).any(said_below) {
            lines.push(format!("  {}", line(&halt.message)));
        }
        if status.phase == Phase::Halted {
            lines.push(if failed.is_empty() {
                "Failed: no claim".to_owned()
            } else {
                bad("Failed:")
            });
        }
        lines.extend(
            failed
                .iter()
                .take(SHOWN_CLAIMS)
                .flat_map(|promotion| self.failure(promotion)),
        );
        if failed.len() > SHOWN_CLAIMS {
            lines.push(format!(
                "  and {} more; `-o wide` lists every claim",
                failed.len() - SHOWN_CLAIMS
            ));
        }
        lines.extend(self.exposure(status));
        lines
    }

    fn failure(&self, promotion: &ClaimPromotion) -> Vec<String> {
        let (claim, status) = (
            &promotion.spec.claim,
            promotion.status.clone().unwrap_or_default(),
        );
        let now = self
            .present
            .failed
            .iter()
            .find(|(failed, _)| failed == claim);
        let now = now.map(|(_, state)| format!("    now: {}", line(clip(state, MESSAGE_BYTES))));
        std::iter::once(format!("  {}: {}", strong(claim), line(&status.message)))
            .chain(now)
            .collect()
    }

    fn moved(&self) -> impl Iterator<Item = &ClaimPromotion> {
        self.promotions
            .iter()
            .filter(|promotion| was_moved(promotion))
    }

    /// Who is on the revision that halted the run.
    fn exposure(&self, status: &RolloutStatus) -> Option<String> {
        let target = status
            .target
            .as_ref()
            .filter(|_| status.phase == Phase::Halted)?;
        let (label, claims): (String, Vec<&ObjectRef>) = match &self.present.on_target {
            Some(claims) => (
                format!("On revision {} now:", target.revision),
                claims.iter().collect(),
            ),
            None => (
                format!("Moved to revision {}:", target.revision),
                self.moved().map(|one| &one.spec.claim).collect(),
            ),
        };
        let mut text = match claims.len() {
            0 => "no claim".to_owned(),
            count => format!(
                "{count} of {}: {}",
                status.counts.total,
                line(some_of(&claims))
            ),
        };
        if status.escaped > 0 {
            text = format!(
                "{text}; {}",
                bad(format!("{} got there without revroll", status.escaped))
            );
        }
        Some(format!("{} {text}", strong(label)))
    }

    fn next(&self, status: &RolloutStatus) -> Vec<String> {
        let name = self.run.name();
        let steps: Vec<(String, String)> = match (
            status.phase,
            status.waiting_for.as_ref().map(|wait| wait.reason),
        ) {
            _ if self.run.status.is_none() => {
                vec![("doctor".to_owned(), "check the installation".to_owned())]
            }
            _ if status.superseded_by.is_some() => {
                vec![step(
                    "status",
                    status.superseded_by.as_deref().unwrap_or(name),
                    "the run that took over",
                )]
            }
            (Phase::Halted, _) => self.ways_out(status),
            (Phase::Completed | Phase::Aborted, _) if status.counts.held > 0 => vec![
                step(
                    "holdouts",
                    name,
                    "who stayed; `-o wide` says what clears each reason",
                ),
                step("retry", name, "collect those whose reason has cleared"),
            ],
            (_, Some(WaitReason::Approval)) => {
                vec![step("approve", name, "`--dry-run` shows the plan first")]
            }
            (_, Some(WaitReason::Resume)) => vec![step("resume", name, "start claims again")],
            _ => Vec::new(),
        };
        let width = steps
            .iter()
            .map(|(command, _)| command.len())
            .max()
            .unwrap_or(0);
        let command = |text: &str| line(format!("{} {text:width$}", self.invocation));
        let lines = steps
            .iter()
            .map(|(text, why)| format!("  {}  {}", command(text), faint(format!("# {why}"))));
        let mut lines = titled("Next:", lines.collect());
        if let Some(halt) = status
            .halt
            .as_ref()
            .filter(|_| status.phase == Phase::Halted && !lines.is_empty())
        {
            lines.push(line(format!(
                "  To fix forward, publish a revision and start a run with `supersedes: {name}`."
            )));
            lines.push(format!(
                "{} {}",
                strong("Playbook:"),
                playbook::for_halt(&halt.reason)
            ));
        }
        lines
    }

    fn ways_out(&self, status: &RolloutStatus) -> Vec<(String, String)> {
        let name = self.run.name();
        let moved = self.moved().count();
        let safe = self
            .moved()
            .filter(|promotion| rollback_verdict(promotion) == RollbackVerdict::Safe)
            .count();
        let rollback = (moved > 0 && !self.run.is_rollback()).then(|| {
            step(
                "rollback",
                name,
                &format!("safe for {safe} of {}", counted(moved, "moved claim")),
            )
        });
        let retry = match &status.halt {
            Some(halt) if Reason::Escaped.is(&halt.reason) => {
                step("retry --adopt", name, "verify them where they are")
            }
            _ => step("retry", name, "if the cause was not the revision"),
        };
        rollback
            .into_iter()
            .chain([retry, step("abort", name, "release the lock; move nothing")])
            .collect()
    }
}

fn step(verb: &str, run: &str, why: &str) -> (String, String) {
    (format!("{verb} {run}"), why.to_owned())
}

fn titled(title: &str, lines: Vec<String>) -> Vec<String> {
    if lines.is_empty() {
        lines
    } else {
        std::iter::once(strong(title)).chain(lines).collect()
    }
}

/// Whether the run took the claim off its previous revision, or set out to.
pub fn was_moved(promotion: &ClaimPromotion) -> bool {
    promotion.status.as_ref().is_some_and(|status| {
        let left = status
            .previous
            .as_ref()
            .is_some_and(|previous| previous.name != promotion.spec.target.name);
        let called_off = status.phase == PromotionPhase::Held && status.moved_generation.is_none();
        left && status.started_at.is_some() && !called_off
    })
}

pub fn rollback_verdict(promotion: &ClaimPromotion) -> RollbackVerdict {
    let plan = promotion
        .status
        .as_ref()
        .and_then(|status| status.plan.as_ref());
    plan.map(|plan| plan.rollback.verdict).unwrap_or_default()
}

/// Why the run cannot go on without a person, if it cannot.
pub fn stall(run: &RevisionRollout) -> Option<&str> {
    let conditions = &run.status.as_ref()?.conditions;
    let stalled = conditions
        .iter()
        .find(|condition| condition.type_ == "Stalled" && condition.status == "True")?;
    Some(&stalled.message)
}

pub(super) fn phase(phase: Phase) -> String {
    match phase {
        Phase::Completed => good(phase),
        Phase::Halted | Phase::Aborted => bad(phase),
        Phase::Progressing => caution(phase),
        Phase::Pending => faint(phase),
    }
}

pub(super) fn cohorts(status: &RolloutStatus) -> Vec<String> {
    let open = status
        .cohorts
        .iter()
        .position(|cohort| cohort.phase != Phase::Completed)
        .unwrap_or(usize::MAX);
    let skipped = open
        .saturating_sub(1)
        .min(status.cohorts.len().saturating_sub(SHOWN_COHORTS));
    let shown: Vec<&CohortStatus> = status
        .cohorts
        .iter()
        .skip(skipped)
        .take(SHOWN_COHORTS)
        .collect();
    let name_width = shown
        .iter()
        .map(|cohort| cohort.name.len())
        .max()
        .unwrap_or(0);
    let fraction = |counts: &Counts| format!("{}/{}", counts.verified, counts.total);
    let count_width = shown
        .iter()
        .map(|cohort| fraction(&cohort.counts).len())
        .max()
        .unwrap_or(0);
    let row = |cohort: &&CohortStatus| {
        let (name, counts) = (line(&cohort.name), &cohort.counts);
        let approver = cohort
            .approved_by
            .as_ref()
            .map(|approver| format!(", approved by {}", line(approver)));
        let state = format!(
            "{}{}{}",
            phase(cohort.phase),
            details(counts),
            approver.unwrap_or_default()
        );
        format!(
            "  {name:name_width$}  {}  {:>count_width$}  {state}",
            bar(counts),
            fraction(counts)
        )
    };
    let mut lines: Vec<String> = shown.iter().map(row).collect();
    if status.cohorts.len() > shown.len() {
        lines.push(faint(format!(
            "  and {} more; `-o yaml` has them all",
            status.cohorts.len() - shown.len()
        )));
    }
    if status.counts.total > 0 {
        lines.push(format!("  {}", totals(&status.counts)));
    }
    lines
}

fn details(counts: &Counts) -> String {
    let named = [
        (counts.in_flight, "in flight"),
        (counts.held, "held"),
        (counts.failed, "failed"),
    ];
    named
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, name)| format!(", {count} {name}"))
        .collect()
}

fn totals(counts: &Counts) -> String {
    format!(
        "{} of {} verified{}",
        counts.verified,
        counted(counts.total as usize, "claim"),
        details(counts)
    )
}

/// Each state has its own character, so that the bar reads without colour, and at least one cell if any claim is in it.
fn bar(counts: &Counts) -> String {
    let amounts = [
        counts.verified,
        counts.failed,
        counts.in_flight,
        counts.held,
        counts.pending,
    ]
    .map(|n| n as usize);
    let total: usize = amounts.iter().sum();
    if total == 0 {
        return " ".repeat(BAR_WIDTH);
    }
    let mut cells = amounts.map(|amount| (amount * BAR_WIDTH / total).max(usize::from(amount > 0)));
    let filled: usize = cells.iter().sum();
    if let Some(widest) = cells.iter_mut().max() {
        *widest = *widest + BAR_WIDTH - filled;
    }
    let [verified, failed, in_flight, held, pending] = cells;
    let parts = [
        good("█".repeat(verified)),
        bad("✗".repeat(failed)),
        caution("▒".repeat(in_flight)),
    ];
    parts.concat() + &faint("-".repeat(held) + &"·".repeat(pending))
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

/// Every claim of a run.
pub fn claims_table(promotions: &[ClaimPromotion]) -> Table {
    let headers = [
        "NAMESPACE",
        "NAME",
        "COHORT",
        "PHASE",
        "CHANGES",
        "ROLLBACK",
        "GATE",
        "REASON",
        "MESSAGE",
    ];
    let mut table = Table::new(&headers);
    for promotion in promotions {
        let (spec, status) = (
            promotion.spec.clone(),
            promotion.status.clone().unwrap_or_default(),
        );
        let plan = status
            .plan
            .map(|plan| (plan.count.to_string(), plan.rollback.verdict.to_string()));
        let (changes, rollback) = plan.unwrap_or_default();
        let (namespace, phase) = (
            spec.claim.namespace.unwrap_or_default(),
            status.phase.to_string(),
        );
        let (gate, reason, message) = (status.gate, status.reason, status.message);
        table.row([
            namespace,
            spec.claim.name,
            spec.cohort,
            phase,
            changes,
            rollback,
            gate,
            reason,
            message,
        ]);
    }
    table
}

#[cfg(test)]
mod tests {
    use console::{measure_text_width, strip_ansi_codes};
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

    #[test]
    fn a_bar_keeps_its_width_and_never_hides_a_failure() {
        for (verified, pending) in [(0, 0), (1, 1), (9999, 0), (3, 5000)] {
            let bar = bar(&Counts {
                verified,
                pending,
                failed: 1,
                in_flight: 1,
                held: 1,
                total: 0,
            });
            assert!(
                measure_text_width(&bar) == BAR_WIDTH && bar.contains('✗'),
                "{bar}"
            );
        }
    }
}
