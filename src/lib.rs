//! revroll moves the claims of a Crossplane Composition to a new revision in gated cohorts.
//!
//! Each module imports only from those declared above it. The library exists for the `revroll` binary and its
//! tests; the stable interfaces are the command line and the Kubernetes API. A released Rust path keeps working, and
//! its type may gain fields and variants.

pub mod api;

pub mod expr;

mod model;

mod providers;

pub mod decide;

mod cluster;

mod archive;

mod crossplane;

mod planner;

pub mod gates;

pub mod telemetry;

pub mod controller;

mod manifest;

mod doctor;

mod draft;

mod drill;

mod review;

pub mod report;

mod ui;

pub mod cli;

mod released;

#[doc(hidden)]
pub use released::observe;

#[cfg(test)]
mod layers;
