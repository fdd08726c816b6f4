//! Which playbook helps with which halt.

use crate::model::reason::Reason;

pub const FLEET_HALTED: &str = "playbooks/fleet-halted.md";

/// The playbook's path in the project.
pub fn for_halt(reason: &str) -> &'static str {
    match reason.parse() {
        Ok(Reason::Escaped) => "playbooks/claims-escaped.md",
        _ => "playbooks/rollout-halted.md",
    }
}
