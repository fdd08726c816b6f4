//! The changes of a run that people are told about.

use serde::Serialize;
use url::Url;

use crate::{
    api::{
        fleet::FleetRollout,
        rollout::RevisionRollout,
        rollout_status::{Counts, Halt, Phase, RolloutStatus, WaitReason},
        text::sha256_hex,
    },
    decide::{
        fleet::summary::{as_run, progress},
        run::playbook,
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
}

/// The generic webhook gets it as it is, so its fields are a public contract.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    /// The same for every delivery of one event, so that a receiver can ignore repeats.
    pub id: String,
    pub event: NoticeKind,
    pub kind: &'static str,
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
        let notice = Self::standing(after)?;
        Self::standing(before)
            .is_none_or(|told| told.id != notice.id)
            .then_some(notice)
    }

    /// Its counts are of clusters, and its cohort is a wave.
    pub fn of_fleet(before: &FleetRollout, after: &FleetRollout) -> Option<Self> {
        let notice = Self {
            kind: "FleetRollout",
            ..Self::of_run(&as_run(before), &as_run(after))?
        };
        Some(match &notice.halt {
            Some(_) => Self {
                playbook: Some(playbook::FLEET_HALTED),
                ..notice
            },
            None => Self {
                title: notice.title.replace(" for cohort ", " for wave "),
                message: format!("{}.", progress(after.status.as_ref()?)),
                ..notice
            },
        })
    }

    /// What there is to tell about a run as it stands.
    fn standing(run: &RevisionRollout) -> Option<Self> {
        let (status, name) = (run.status.as_ref()?, run.name());
        let Counts {
            total,
            verified,
            held,
            failed,
            ..
        } = status.counts;
        let notice = |event: NoticeKind, detail: &str, title: String, command: &str| Self {
            id: sha256_hex(format!("{} {event:?} {detail}", run.run_ref().uid)),
            event,
            kind: "RevisionRollout",
            rollout: name.to_owned(),
            composition: run.spec.composition.clone(),
            title,
            message: format!(
                "{verified} of {total} claims verified, {held} held, {failed} failed."
            ),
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
                    playbook: Some(playbook::for_halt(&halt.reason)),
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
                let command = if held > 0 { "holdouts" } else { "report" };
                Some(notice(
                    NoticeKind::Completed,
                    "",
                    format!("{name} completed"),
                    command,
                ))
            }
            Phase::Pending | Phase::Progressing => {
                let (cohort, digest) = awaiting_approval(status)?;
                let title = format!("{name} needs approval for cohort {cohort}");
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

/// The name and plan digest of the cohort that waits for an approval.
fn awaiting_approval(status: &RolloutStatus) -> Option<(&str, &str)> {
    status
        .waiting_for
        .as_ref()
        .filter(|waiting| waiting.reason == WaitReason::Approval)?;
    let cohort = status
        .cohorts
        .iter()
        .find(|cohort| cohort.phase == Phase::Pending)?;
    Some((&cohort.name, &cohort.plan_digest))
}
