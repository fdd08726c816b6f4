//! The real control plane, a client for it, and what the lab's own controllers share.

pub mod api;
pub mod cluster;
pub mod controller;
pub mod crd;
pub mod kubelet;
pub mod object;
pub mod workloads;
