//! What the last release offered. These tests fail when any of it is lost, and pass when something is added.
//!
//! To pin a new release, follow `rust/mod.rs`, and then run these with `UPDATE_PINS=1`. That refuses a loss too.
//!
//! ```sh
//! cargo test --test e2e -- release::
//! cargo test --test release
//! ```

mod chart;
mod commands;
mod crds;
mod facts;
mod labels;
mod program;
mod rust;
mod schema;
mod stored;
mod telemetry;
mod values;
