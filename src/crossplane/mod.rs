//! Reading Crossplane, and playing its pipeline. Only this folder knows its versions.

pub(crate) mod catalog;
pub(crate) mod claim_reader;
pub(crate) mod claim_secret;
pub(crate) mod functions;
pub(crate) mod inventory;
pub(crate) mod kept_backups;
pub(crate) mod member;
pub(crate) mod proposal;
pub(crate) mod relatives;
pub(crate) mod render;
pub(crate) mod render_error;
pub(crate) mod revision;
pub(crate) mod revision_uses;
pub(crate) mod stamp;
pub(crate) mod subject;
pub(crate) mod target;
pub(crate) mod tree_reader;
pub(crate) mod unpinned;
