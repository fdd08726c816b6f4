//! Which playbook helps with which halt.

use crate::{api::text::clip, model::reason::Reason};

pub(crate) const WAITING: &str = "playbooks/rollout-waiting.md";
pub const FLEET_HALTED: &str = "playbooks/fleet-halted.md";

/// The playbook's path in the project.
pub fn for_halt(reason: &str) -> &'static str {
    match reason.parse() {
        Ok(Reason::Escaped) => "playbooks/claims-escaped.md",
        _ => "playbooks/rollout-halted.md",
    }
}

/// A halt's message as it is stored: at most `max_bytes`, and ending with its playbook.
pub(crate) fn with_link(message: &str, playbook: &str, max_bytes: usize) -> String {
    let link = link(playbook);
    clip(message.trim_end_matches('.'), max_bytes - link.len()) + &link
}

/// Undoes [`with_link`].
pub(crate) fn without_link<'a>(message: &'a str, playbook: &str) -> &'a str {
    message.strip_suffix(&link(playbook)).unwrap_or(message)
}

fn link(playbook: &str) -> String {
    format!(". See {playbook}")
}
