//! How a run goes through its cohorts.

pub(crate) mod approval;
pub(crate) mod census;
pub(crate) mod conditions;
pub(crate) mod follow_up;
pub(crate) mod holdouts;
pub(crate) mod lock_order;
pub(crate) mod opening;
pub(crate) mod playbook;
pub(crate) mod progress;
pub(crate) mod rollback;
pub(crate) mod rollout;
pub(crate) mod slots;
pub(crate) mod status;
