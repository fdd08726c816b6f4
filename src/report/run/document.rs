//! The report as Markdown, short enough for a ticket at any size. CSV and JSON have every claim.

use super::{
    RunReport,
    changes::ChangeGroup,
    claims::{ClaimRow, or_empty},
};
use crate::{
    api::{
        promotion::{HoldReason, PromotionPhase},
        text::counted,
    },
    report::markdown::{code, table, text},
};

const LISTED_CLAIMS: usize = 50;
const LISTED_GROUPS: usize = 20;

impl RunReport {
    pub fn markdown(&self) -> String {
        let sections = [
            ("Halt", self.halt()),
            ("Failed claims", self.failed()),
            ("Cohorts", self.cohorts()),
            ("Gates", self.gates()),
            ("Measures", self.measures()),
            (
                "Changes",
                listed(&self.change_groups, LISTED_GROUPS, |groups| {
                    groups.iter().map(changes).collect()
                }),
            ),
            ("Holdouts", self.holdouts()),
            ("Rollback", self.rollback()),
            ("Timeline", self.timeline()),
            ("Claims", self.evidence()),
        ];
        let mut document = format!(
            "# {}: {}\n\n{}\n",
            text(&self.name),
            self.phase,
            text(&self.summary)
        );
        if let Some(waiting) = &self.waiting_for {
            document += &format!(
                "\nWaiting for {}: {}\n",
                waiting.reason,
                text(&waiting.message)
            );
        }
        if let Some(target) = &self.target {
            document += &format!(
                "\nTarget: {}, digest {}\n",
                code(&target.name),
                code(&target.digest)
            );
        }
        for (title, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
            document += &format!("\n## {title}\n\n{}\n", body.trim_end());
        }
        document
    }

    fn in_phase(&self, phase: PromotionPhase) -> Vec<&ClaimRow> {
        self.claims
            .iter()
            .filter(|claim| claim.phase == phase)
            .collect()
    }

    fn halt(&self) -> String {
        let Some(halt) = &self.halt else {
            return String::new();
        };
        let row = [
            &halt.reason,
            &halt.cohort,
            &halt.claim,
            &halt.gate,
            &halt.message,
        ]
        .map(String::clone);
        let facts = table(["Reason", "Cohort", "Claim", "Gate", "Message"], [row]);
        format!(
            "{facts}\nPlaybook: {}\n",
            code(self.playbook.unwrap_or_default())
        )
    }

    fn failed(&self) -> String {
        let row = |claim: &&ClaimRow| [claim.label(), claim.reason.clone(), claim.message.clone()];
        let failed = self.in_phase(PromotionPhase::Failed);
        listed(&failed, LISTED_CLAIMS, |claims| {
            table(["Claim", "Cause", "Message"], claims.iter().map(row))
        })
    }

    fn cohorts(&self) -> String {
        let rows = self.cohorts.iter().map(|cohort| {
            let counts = cohort.counts;
            let [total, verified, held, failed] =
                [counts.total, counts.verified, counts.held, counts.failed]
                    .map(|count| count.to_string());
            let approver = or_empty(cohort.approved_by.as_ref());
            [
                cohort.name.clone(),
                cohort.phase.to_string(),
                total,
                verified,
                held,
                failed,
                approver,
            ]
        });
        table(
            [
                "Cohort",
                "Phase",
                "Claims",
                "Verified",
                "Held",
                "Failed",
                "Approved by",
            ],
            rows,
        )
    }

    fn gates(&self) -> String {
        let rows = self.gates.iter().map(|gate| {
            let kind = format!(
                "{}{}",
                gate.r#type,
                if gate.advisory { ", advisory" } else { "" }
            );
            [
                gate.name.clone(),
                kind,
                gate.passed.to_string(),
                gate.failed.to_string(),
                gate.inconclusive.to_string(),
            ]
        });
        table(["Gate", "Type", "Passed", "Failed", "Inconclusive"], rows)
    }

    fn measures(&self) -> String {
        let rows = self.measures.iter().map(|total| {
            [
                total.name.clone(),
                total.before.to_string(),
                total.planned.to_string(),
                total.observed.to_string(),
                total.unmeasured.to_string(),
            ]
        });
        if self.measures.is_empty() {
            String::new()
        } else {
            table(
                [
                    "Measure",
                    "Before",
                    "Planned",
                    "Observed",
                    "Claims without a value",
                ],
                rows,
            )
        }
    }

    fn holdouts(&self) -> String {
        let item = |claim: &&ClaimRow| {
            let (name, next) = (code(claim.label()), code(&claim.next_step));
            format!(
                "- {name}, {}: {}  \n  Next: {next}\n",
                claim.reason,
                text(&claim.message)
            )
        };
        let (unreached, held): (Vec<&ClaimRow>, Vec<&ClaimRow>) = self
            .in_phase(PromotionPhase::Held)
            .into_iter()
            .partition(|claim| claim.reason == HoldReason::RolloutStopped.to_string());
        let mut body = listed(&held, LISTED_CLAIMS, |claims| {
            claims.iter().map(item).collect()
        });
        if !unreached.is_empty() {
            body += &format!(
                "- {} stayed because the run stopped (RolloutStopped)\n",
                counted(unreached.len(), "claim")
            );
        }
        body
    }

    fn rollback(&self) -> String {
        let Some(super::RollbackTally {
            safe,
            unknown,
            r#unsafe,
        }) = self.rollback
        else {
            return String::new();
        };
        if safe + unknown + r#unsafe == 0 {
            return String::new();
        }
        let lost = self
            .claims
            .iter()
            .flat_map(|claim| claim.not_restored.iter().map(move |lost| (claim, lost)));
        let lost: Vec<String> = lost
            .map(|(claim, lost)| {
                format!(
                    "- Not restored in {}: {} {}\n",
                    code(claim.label()),
                    text(&lost.message),
                    code(&lost.patch)
                )
            })
            .collect();
        let lost = listed(&lost, LISTED_CLAIMS, <[String]>::concat);
        format!(
            "Verdicts on undoing the moves: {safe} Safe, {unknown} Unknown, {unsafe} Unsafe.\n\n{lost}"
        )
    }

    fn timeline(&self) -> String {
        let rows = self
            .timeline
            .iter()
            .map(|moment| [moment.at.strftime("%F %T").to_string(), moment.text.clone()]);
        table(["Time (UTC)", "Event"], rows)
    }

    fn evidence(&self) -> String {
        let row = |claim: &ClaimRow| {
            let (phase, from) = (claim.phase.to_string(), or_empty(claim.from));
            [
                claim.label(),
                claim.cohort.clone(),
                phase,
                from,
                claim.verdicts(),
                or_empty(claim.rollback),
            ]
        };
        let headers = ["Claim", "Cohort", "Phase", "From", "Gates", "Rollback"];
        listed(&self.claims, LISTED_CLAIMS, |claims| {
            table(headers, claims.iter().map(row))
        })
    }
}

/// The first `limit` items, and a line about the rest.
fn listed<T>(items: &[T], limit: usize, render: impl Fn(&[T]) -> String) -> String {
    match items
        .split_at_checked(limit)
        .filter(|(_, rest)| !rest.is_empty())
    {
        Some((shown, rest)) => format!(
            "{}\nAnd {} more; `-o json` has them all.\n\n",
            render(shown),
            rest.len()
        ),
        None => render(items),
    }
}

fn changes(group: &ChangeGroup) -> String {
    let more = if group.claims > group.examples.len() {
        ", …"
    } else {
        ""
    };
    let who = format!(
        "**{}** ({}{more})",
        counted(group.claims, "claim"),
        text(group.examples.join(", "))
    );
    let mut items: Vec<String> = group.changes.iter().map(code).collect();
    if group.omitted > 0 {
        items.push(format!(
            "{}, too large to store",
            counted(group.omitted, "more change")
        ));
    }
    if items.is_empty() {
        items.push("no change".to_owned());
    }
    items.extend(group.counted_from.map(|revision| {
        format!("Counted from revision {revision}, since the move after it was never verified")
    }));
    items.extend(
        group
            .rollback
            .because
            .iter()
            .map(|why| format!("Rollback: {}", text(why))),
    );
    let items: String = items.iter().map(|item| format!("- {item}\n")).collect();
    format!("{who}, rollback {}:\n\n{items}\n", group.rollback.verdict)
}
