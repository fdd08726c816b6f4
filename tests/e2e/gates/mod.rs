//! The gates, against real servers and through the controller.

mod connectivity;
mod custom;
mod harness;
mod metrics;
mod pods;
mod protocols;
mod restore;
pub mod servers;
