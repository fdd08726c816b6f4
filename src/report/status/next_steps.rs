//! The commands that a run's state calls for.

use super::{StatusView, titled};
use crate::{
    api::{
        plan::RollbackVerdict,
        rollout_status::{Phase, RolloutStatus, WaitReason},
        text::counted,
    },
    decide::run::{playbook, rollback::rollback_verdict},
    model::reason::Reason,
    report::terminal::{faint, line, strong},
};

impl StatusView<'_> {
    pub(super) fn next(&self, status: &RolloutStatus) -> Vec<String> {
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
