//! Tables, Markdown and HTML.

pub mod approval;
pub(crate) mod backups;
mod bars;
pub mod fleet;
pub mod holdouts;
pub mod inventory;
pub mod markdown;
pub(crate) mod notice;
pub mod plan;
mod plan_data;
mod plan_groups;
mod plan_markdown;
mod plan_text;
pub(crate) mod platform;
pub(crate) mod proposal;
pub(crate) mod revisions;
pub mod run;
#[cfg(test)]
mod samples;
pub mod status;
pub mod table;
pub mod terminal;
mod unpinned;
mod value_diff;
