//! The gates that act on the world: probes, restores, Jobs, webhooks and Prometheus queries.

pub mod contract;
mod kinds;
pub mod probe;
mod runtime;
mod step;

mod attempts;
mod jobs;
mod live;
mod net;
mod prober;
mod redact;
mod scratch;
mod secret;

pub use self::scratch::{error_of, resource_tree};
pub use self::{live::LiveGates, runtime::GateOptions};
