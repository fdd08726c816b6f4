//! A ClaimNotice as its owner reads it.

use super::terminal::{faint, line, strong};
use crate::api::{
    claim_notice::{ClaimNoticeSpec, NoticeState},
    promotion::HoldReason,
    text::counted,
};

/// What the owner can do now: each command, and what it is for.
pub fn commands(notice: &ClaimNoticeSpec, revroll: &str) -> Vec<(String, &'static str)> {
    let claim = notice.claim.kubectl_args().replacen(' ', "/", 1);
    let is_held_for = |reason: HoldReason| {
        notice.state == NoticeState::Held && notice.reason == reason.to_string()
    };
    let is_planned = notice.state == NoticeState::Planned;
    let offers = [
        (
            is_planned,
            format!("hold {claim} --reason WHY --until 7d"),
            "keep it where it is",
        ),
        (
            is_planned,
            format!("hold {claim} --window '0 2 * * SAT;4h'"),
            "choose when it may move",
        ),
        (
            is_held_for(HoldReason::Conflict),
            format!("accept {claim} {}", notice.target_name),
            "move it despite the conflict",
        ),
        (
            is_held_for(HoldReason::OwnerHold),
            format!("release {claim}"),
            "lift the hold",
        ),
        (
            is_held_for(HoldReason::OutsideWindow),
            format!("release {claim} --window"),
            "remove its window",
        ),
    ];
    offers
        .into_iter()
        .filter(|(applies, ..)| *applies)
        .map(|(_, command, why)| (format!("{revroll} {command}"), why))
        .collect()
}

pub fn text(notice: &ClaimNoticeSpec, revroll: &str) -> String {
    let place = match notice.revision {
        Some(revision) if revision == notice.target => format!("on revision {revision}"),
        Some(revision) => format!(
            "on revision {revision}, and the target is {}",
            notice.target
        ),
        None => format!("the target is revision {}", notice.target),
    };
    let reason = if notice.reason.is_empty() {
        String::new()
    } else {
        format!(" ({})", notice.reason)
    };
    let mut lines = vec![
        strong(format!(
            "{} {}: {}{reason}, {place}",
            notice.claim.kind, notice.claim, notice.state
        )),
        line(&notice.message),
    ];
    lines.extend(
        notice
            .not_before
            .map(|earliest| format!("It moves no earlier than {earliest:.0}.")),
    );
    lines.push(format!("\n{}", strong("Changes:")));
    lines.extend(
        notice
            .changes
            .iter()
            .map(|change| format!("  {}", line(change))),
    );
    lines.extend(match (notice.more_changes, notice.rollback) {
        (0, None) => Some("  not planned".to_owned()),
        (0, _) => notice
            .changes
            .is_empty()
            .then(|| "  none to its resources".to_owned()),
        (more, _) => Some(format!("  and {}", counted(more as usize, "more change"))),
    });
    lines.extend(
        notice
            .rollback
            .map(|verdict| format!("Rollback: {verdict}")),
    );
    let commands = commands(notice, revroll);
    lines.extend((!commands.is_empty()).then(|| format!("\n{}", strong("You can:"))));
    lines.extend(
        commands
            .iter()
            .map(|(command, why)| format!("  {}  {}", line(command), faint(format!("# {why}")))),
    );
    lines.push(faint(format!(
        "As of {:.0}, in the run {}.",
        notice.updated_at, notice.rollout.name
    )));
    lines.join("\n") + "\n"
}
