//! The changes of a run that people are told about.

use serde::Serialize;
use url::Url;

use crate::{
    api::{
        approval::RunKind,
        fleet::FleetRollout,
        rollout::RevisionRollout,
        rollout_status::{Counts, Halt, Phase, WaitReason},
        text::sha256_hex,
    },
    decide::{
        fleet::summary::progress,
        run::{
            playbook,
            rollout::{Overview, Rollout},
        },
    },
};

/// Where notices and traces come from.
#[derive(Default)]
pub struct Origin {
    pub cluster: Option<String>,
    pub playbooks_url: Option<Url>,
}

impl Origin {
    /// The address of a playbook, given its path in the project.
    pub fn link(&self, playbook: &str) -> Option<String> {
        let base = self.playbooks_url.as_ref()?.as_str().trim_end_matches('/');
        Some(format!(
            "{base}/{}",
            playbook.trim_start_matches("playbooks/")
        ))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum NoticeKind {
    Halted,
    ApprovalNeeded,
    Completed,
    NeedsAttention,
}

/// The generic webhook gets it as it is, so its fields are a public contract.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    /// The same for every delivery of one event, so that a receiver can ignore repeats.
    pub id: String,
    pub event: NoticeKind,
    pub kind: RunKind,
    pub rollout: String,
    pub composition: String,
    pub title: String,
    pub message: String,
    pub counts: Counts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cohort: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halt: Option<Halt>,
    /// What to run next.
    pub command: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub playbook: Option<&'static str>,
}

impl Notice {
    pub fn of_run(before: &RevisionRollout, after: &RevisionRollout) -> Option<Self> {
        let Counts {
            total,
            verified,
            held,
            failed,
            ..
        } = after.status.as_ref()?.counts;
        let progress =
            format!("{verified} of {total} claims verified, {held} held, {failed} failed");
        Self::of_change(before, after, &progress)
    }

    /// Its counts are of clusters, and its cohort is a wave.
    pub fn of_fleet(before: &FleetRollout, after: &FleetRollout) -> Option<Self> {
        Self::of_change(before, after, &progress(after.status.as_ref()?))
    }

    fn of_change<R: Rollout>(before: &R, after: &R, progress: &str) -> Option<Self> {
        let notice = Self::standing(after, progress)?;
        Self::standing(before, progress)
            .is_none_or(|told| told.id != notice.id)
            .then_some(notice)
    }

    /// What there is to tell about a run or a fleet as it stands.
    fn standing<R: Rollout>(run: &R, progress: &str) -> Option<Self> {
        let (status, name) = (run.overview(), run.name());
        let notice = |event: NoticeKind, detail: &str, title: String, command: &str| Self {
            id: sha256_hex(format!("{} {event:?} {detail}", run.run_ref().uid)),
            event,
            kind: R::KIND,
            rollout: name.to_owned(),
            composition: run.steering().composition.to_owned(),
            title,
            message: format!("{progress}."),
            counts: status.counts,
            cohort: None,
            halt: None,
            command: format!("revroll {command} {name}"),
            playbook: None,
        };
        match status.phase {
            Phase::Halted => {
                let halt = status.halt.clone().unwrap_or_default();
                Some(Self {
                    message: halt.message.clone(),
                    cohort: Some(halt.cohort.clone()).filter(|cohort| !cohort.is_empty()),
                    playbook: Some(match R::KIND {
                        RunKind::RevisionRollout => playbook::for_halt(&halt.reason),
                        RunKind::FleetRollout => playbook::FLEET_HALTED,
                    }),
                    halt: Some(halt.clone()),
                    ..notice(
                        NoticeKind::Halted,
                        "",
                        format!("{name} halted: {}", halt.reason),
                        "status",
                    )
                })
            }
            Phase::Completed => {
                let command = if status.counts.held > 0 {
                    "holdouts"
                } else {
                    "report"
                };
                Some(notice(
                    NoticeKind::Completed,
                    "",
                    format!("{name} completed"),
                    command,
                ))
            }
            Phase::Pending | Phase::Progressing if status.is_overdue() => {
                let waiting = status.waiting?;
                let (detail, title) = (
                    format!("{} {}", waiting.reason, waiting.subject),
                    format!("{name} needs a person"),
                );
                Some(Self {
                    message: waiting.message.clone(),
                    playbook: Some(playbook::WAITING),
                    ..notice(NoticeKind::NeedsAttention, &detail, title, "status")
                })
            }
            Phase::Pending | Phase::Progressing => {
                let (cohort, digest) = awaiting_approval(&status)?;
                let title = format!("{name} needs approval for {} {cohort}", R::BATCH);
                let notice = notice(
                    NoticeKind::ApprovalNeeded,
                    &format!("{cohort} {digest}"),
                    title,
                    "approve",
                );
                Some(Self {
                    cohort: Some(cohort.to_owned()),
                    ..notice
                })
            }
            Phase::Aborted => None,
        }
    }
}

/// The name and plan digest of the cohort or wave that waits for an approval.
fn awaiting_approval<'a>(status: &'a Overview) -> Option<(&'a str, &'a str)> {
    let named = status.batches.iter().find(|batch| {
        status
            .waiting
            .is_some_and(|waiting| waiting.subject == batch.name)
    });
    let next = named.or_else(|| {
        status
            .batches
            .iter()
            .find(|batch| batch.phase == Phase::Pending)
    })?;
    status
        .waits_for(WaitReason::Approval)
        .then_some((&next.name, &next.plan_digest))
}
