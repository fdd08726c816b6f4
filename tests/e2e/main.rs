//! End-to-end tests: the built `revroll` against the lab. They are one binary so that they can share one lab.

mod bad_revisions;
mod chaos;
mod checks;
mod cli_fleet;
mod cli_offline;
mod cli_steering;
mod conformance;
mod demo;
mod drill;
mod families;
mod fleet;
mod fleet_bench;
mod foresight;
mod functions;
mod gates;
mod install;
mod install_composed;
mod install_families;
mod install_files;
mod lifecycle;
mod manifests;
mod monitoring;
mod neighbours;
mod owners;
mod pair;
mod plan;
mod plan_after;
mod platform;
mod playbooks;
mod policy;
mod policy_gitops;
mod provider_conformance;
mod provider_sql;
mod pull_requests;
mod refactoring;
mod release;
mod report;
mod report_browser;
mod resources_mode;
mod runs;
mod support;
mod taking_part;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
