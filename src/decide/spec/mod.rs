//! A run's spec: its compiled rules, its windows and its mistakes.

pub(crate) mod rules;
pub(crate) mod team_rules;
pub(crate) mod validate;
pub(crate) mod validate_allow;
pub(crate) mod validate_gates;
pub(crate) mod validate_moved;
pub(crate) mod warnings;
pub(crate) mod windows;
