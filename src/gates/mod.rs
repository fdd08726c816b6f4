//! The gates that act on the world: probes, restores, Jobs, webhooks and Prometheus queries.

pub mod contract;
mod kinds;
pub mod probe;
mod runtime;
mod step;

mod attempts;
mod comparison;
mod ended_jobs;
mod jobs;
mod live;
mod net;
mod pod;
mod prober;
mod scratch;
mod scratch_errors;
mod secret;
mod steps;

pub use self::{live::LiveGates, runtime::GateOptions, scratch_errors::error_of};
pub use crate::crossplane::tree_reader::resource_tree;
