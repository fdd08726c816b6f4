//! What a run would do to each claim, and who would stay.

pub(crate) mod allow_list;
pub(crate) mod claim_plan;
pub(crate) mod cohorts;
pub(crate) mod collisions;
pub(crate) mod deferral;
pub(crate) mod eligibility;
pub(crate) mod history;
pub(crate) mod holds;
pub(crate) mod provisional;
pub(crate) mod refactoring;
pub(crate) mod rollback_target;
pub(crate) mod run_plan;
pub(crate) mod team_rules;
