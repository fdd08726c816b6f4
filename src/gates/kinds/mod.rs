//! One file for each kind of gate.

pub(crate) mod backup;
pub(crate) mod connectivity;
pub(crate) mod job;
pub(crate) mod metrics;
pub(crate) mod restore;
pub(crate) mod webhook;
