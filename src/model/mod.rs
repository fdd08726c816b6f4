//! What everything else speaks of: objects, claims, resource trees, field paths and reasons. Pure.

pub(crate) mod address_keys;
pub(crate) mod backoff;
mod base64_runs;
pub(crate) mod claim;
pub(crate) mod claim_index;
pub(crate) mod conditions;
pub(crate) mod field_path;
pub(crate) mod findings;
pub(crate) mod health;
pub(crate) mod inspection;
pub(crate) mod key_map;
pub(crate) mod measures;
pub(crate) mod name;
pub(crate) mod object;
pub(crate) mod package;
pub(crate) mod packed_plan;
pub(crate) mod problem;
pub(crate) mod promotion_index;
pub(crate) mod reason;
pub(crate) mod redact;
pub(crate) mod rekeying;
pub(crate) mod schema;
pub(crate) mod stand_in;
pub(crate) mod tree;
pub(crate) mod unpinned;
pub(crate) mod value;
