//! Gathers what a plan or a verification rests on, and hands it to `decide`. It only reads.

pub(crate) mod conflicts;
mod detours;
mod dry_run;
mod hindsight;
pub(crate) mod in_place;
pub(crate) mod inspector;
pub(crate) mod live_inspector;
pub(crate) mod one_claim;
pub(crate) mod precedents;
pub(crate) mod preview;
mod read_ahead;
pub(crate) mod recheck;
pub(crate) mod survey;
pub(crate) mod unpinned;
pub(crate) mod verify;
pub(crate) mod whole_run;
