//! What each family of composed resources means. Pure.

pub(crate) mod error_text;
pub(crate) mod irreversible;
