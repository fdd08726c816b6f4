//! A local platform for revroll's demo, tests and drills: Kubernetes, Crossplane, a function, a provider and PostgreSQL.
//!
//! The API blocks, and panics with context unless a function returns a `Result`: a lab that misbehaves fails the test.
//! It shares no code with revroll, which it runs as a program.

pub mod bench;
pub mod chaos;
mod crossplane;
mod fleet;
mod function;
mod host;
mod kubernetes;
mod lab;
mod prometheus;
mod provider;
mod standin;
pub mod story;
mod sync;
mod wait;

pub use crossplane::{Syncer, Version};
pub use fleet::{Change, Claim, Fleet, FleetOptions, Layout, Revision};
pub use host::{ports::free_port, process::Process, tools};
pub use kubernetes::object::{Ref, condition, parse_yaml};
pub use lab::{Controller, Lab, Options, Output, revroll_binary};
pub use prometheus::{Prometheus, http_get};
pub use provider::{Aws, Behaviour, Postgres};
