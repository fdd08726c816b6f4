//! The commands that a run's state calls for. Each can be pasted as it is.

use super::{ControllerState, StatusView, titled};
use crate::{
    api::{
        names::AUTOMATIC,
        plan::RollbackVerdict,
        promotion::HoldReason,
        rollout_status::{Halt, Phase, RolloutStatus, WaitReason, Waiting},
        text::counted,
    },
    decide::run::{playbook, rollback::rollback_verdict, rollout::Rollout},
    model::reason::Reason,
    report::terminal::{faint, line, strong},
};

/// A command, and what it is for.
type NextStep = (String, String);

impl StatusView<'_> {
    pub(super) fn next(&self, status: &RolloutStatus) -> Vec<String> {
        let name = self.run.name();
        let steps: Vec<NextStep> = match (status.phase, &status.waiting_for, &status.halt) {
            _ if self.run.status.is_none()
                || self.present.controller == ControllerState::Stopped =>
            {
                vec![self.doctor()]
            }
            _ if status.superseded_by.is_some() => {
                vec![self.step(
                    "status",
                    status.superseded_by.as_deref().unwrap_or(name),
                    "the run that took over",
                )]
            }
            (Phase::Halted, _, halt) => self.ways_out(&halt.clone().unwrap_or_default()),
            (Phase::Completed | Phase::Aborted, ..) if status.counts.held > 0 => vec![
                self.step(
                    "holdouts",
                    name,
                    "who stayed; `-o wide` says what clears each reason",
                ),
                self.step("retry", name, "collect those whose reason has cleared"),
            ],
            (_, Some(waiting), _) => self.ways_on(waiting),
            (Phase::Pending, ..) if self.run.overview().stall().is_some() => {
                vec![self.step(
                    "abort",
                    name,
                    "a run cannot be edited; apply a corrected one under a new name",
                )]
            }
            _ => Vec::new(),
        };
        let width = steps
            .iter()
            .map(|(command, _)| command.len())
            .max()
            .unwrap_or(0);
        let lines = steps.iter().map(|(command, why)| {
            format!(
                "  {}  {}",
                line(format!("{command:width$}")),
                faint(format!("# {why}"))
            )
        });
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
                "{} {}  {}",
                strong("Playbook:"),
                playbook::for_halt(&halt.reason),
                faint("# `revroll docs` prints it, given this path")
            ));
        }
        lines
    }

    fn ways_out(&self, halt: &Halt) -> Vec<NextStep> {
        let name = self.run.name();
        let moved = self.moved().count();
        let safe = self
            .moved()
            .filter(|promotion| rollback_verdict(promotion) == RollbackVerdict::Safe)
            .count();
        let rollback = (moved > 0 && !self.run.is_rollback()).then(|| {
            self.step(
                "rollback",
                name,
                &format!("safe for {safe} of {}", counted(moved, "moved claim")),
            )
        });
        let retry = self.step("retry", name, "if the cause was not the revision");
        let adopt = |why: &str| self.step("retry --adopt", name, why);
        let holdouts = self.step("holdouts -o wide", name, "what clears each claim");
        let particular = match (halt.reason.parse(), &self.run.spec.target.before) {
            (_, Some(undone)) if halt.reason == HoldReason::RollbackUnsafe.to_string() => {
                let is_automatic = self
                    .run
                    .metadata
                    .annotations
                    .as_ref()
                    .is_some_and(|all| all.contains_key(AUTOMATIC));
                let by_hand = is_automatic.then(|| {
                    self.step(
                        "retry",
                        name,
                        "take back the Safe claims that no rule covers",
                    )
                });
                by_hand
                    .into_iter()
                    .chain([self.step(
                        &format!("rollback --allow-unsafe {}", halt.claim),
                        undone,
                        "go back although data may be lost",
                    )])
                    .collect()
            }
            (Ok(Reason::Escaped), _) => vec![adopt("verify them where they are")],
            (Ok(Reason::UnexpectedDiff | Reason::PlanIncomplete), None) => {
                vec![retry, adopt("once you have looked: verify it as it is now")]
            }
            (Ok(Reason::EmptyCohort), None) => {
                vec![
                    holdouts,
                    retry,
                    self.step(
                        "retry --repair",
                        name,
                        "if the revision is the fix for unhealthy claims",
                    ),
                ]
            }
            (Ok(Reason::MeasureExceeded), _) => vec![self.step(
                "report -o markdown",
                name,
                "the sums; a new run can have another limit",
            )],
            (Ok(Reason::PlanBlocked), _) => vec![holdouts, retry],
            _ => vec![retry],
        };
        rollback
            .into_iter()
            .chain(particular)
            .chain([self.step("abort", name, "release the lock; move nothing")])
            .collect()
    }

    fn ways_on(&self, waiting: &Waiting) -> Vec<NextStep> {
        use WaitReason::*;
        let (name, subject, composition) = (
            self.run.name(),
            waiting.subject.as_str(),
            &self.run.spec.composition,
        );
        let follow = self.step(
            "status --watch",
            name,
            "it goes on by itself once that is over",
        );
        let abort = self.step("abort", name, "end the run; move nothing");
        let instead = |verb: &str, why: &str| {
            (
                format!("{} && {}", abort.0, self.step(verb, name, "").0),
                why.to_owned(),
            )
        };
        let skip = (!subject.is_empty()).then(|| {
            self.step(
                "skip",
                &format!("{name} {subject}"),
                "go on without that claim",
            )
        });
        let back = (self.moved().count() > 0 && !self.run.is_rollback())
            .then(|| instead("rollback", "if the revision is the cause"));
        let steps = match waiting.reason {
            Approval => vec![Some(self.step(
                "approve",
                name,
                "`--dry-run` shows the plan first",
            ))],
            Resume => vec![Some(self.step("resume", name, "start claims again"))],
            Target => {
                let list = format!(
                    "get compositionrevisions -l crossplane.io/composition-name={}",
                    self.run.spec.destination()
                );
                vec![
                    Some(self.kubectl(&list, "the run starts once its target is among these")),
                    Some(abort.clone()),
                ]
            }
            Policy => {
                let (draft, (apply, why)) = (
                    self.step("init --only policy", composition, "").0,
                    self.kubectl("apply -f -", "draft a policy and apply it"),
                );
                vec![Some((format!("{draft} | {apply}"), why))]
            }
            Lock => vec![
                Some(self.kubectl("get revisionrollouts", "the run that is in the way")),
                (!subject.is_empty()).then(|| {
                    self.step(
                        "abort",
                        subject,
                        "release its lock, if it has halted or was deleted",
                    )
                }),
            ],
            Relative => vec![Some(self.step(
                "status",
                if subject.is_empty() { name } else { subject },
                "the run that moves the relative",
            ))],
            Window => vec![
                skip,
                Some(instead(
                    "retry --override-windows urgent",
                    "ignore every window, for the reason given",
                )),
            ],
            Candidate => vec![
                Some(self.step(
                    "holdouts -o wide",
                    name,
                    "clear one of them, and the run goes on",
                )),
                Some(abort.clone()),
            ],
            Planning | Pinning | Cluster => vec![Some(self.doctor()), skip, Some(abort.clone())],
            Owner => {
                let resume = waiting
                    .command
                    .strip_prefix("kubectl ")
                    .map(|rest| self.kubectl(rest, "for its owner: resume it"));
                vec![resume.or(Some(follow)), skip, back]
            }
            Outage | Health => vec![Some(follow), skip, back],
            ErrorBudget | Pace | Throttling | CircuitBreaker | Cleanup | Soak | Settling
            | MaintenanceWindow => vec![Some(follow)],
        };
        steps.into_iter().flatten().collect()
    }

    fn doctor(&self) -> NextStep {
        (
            format!("{} doctor", self.invocation),
            "check the installation".to_owned(),
        )
    }

    fn step(&self, verb: &str, object: &str, why: &str) -> NextStep {
        (
            format!("{} {verb} {object}", self.invocation),
            why.to_owned(),
        )
    }

    /// With the flags that chose the cluster, which kubectl shares.
    fn kubectl(&self, arguments: &str, why: &str) -> NextStep {
        let flags = self
            .invocation
            .find(" --")
            .map_or("", |start| &self.invocation[start..]);
        (format!("kubectl{flags} {arguments}"), why.to_owned())
    }
}
