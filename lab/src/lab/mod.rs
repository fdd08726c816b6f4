//! A running lab, and the switches for its faults.

mod commands;
mod objects;
mod start;
mod waits;

use std::{
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::Result;
use clap::ValueEnum;
use tokio::runtime::Runtime;

pub(crate) use self::commands::CONTROLLER_NAMESPACE;
pub use self::commands::{Controller, Output, revroll_binary};
use crate::{
    Postgres, Syncer, Version,
    crossplane::real::Program,
    function::Function,
    host::{
        pki::Pki,
        process::{Process, Supervisor},
    },
    kubernetes::{api::Api, cluster::Cluster, controller::Controller as Loop},
    provider::{Families, Provider},
};

#[derive(Clone, Debug)]
pub struct Options {
    /// Real Crossplane runs if `REVROLL_LAB_CROSSPLANE` is of this version, and the stand-in otherwise.
    pub crossplane: Version,
    pub syncer: Syncer,
    pub api_server_args: Vec<String>,
    pub etcd_args: Vec<String>,
    /// How often Crossplane composes an XR again when nothing happens.
    pub poll: Duration,
}

impl Default for Options {
    fn default() -> Self {
        let real = Program::crossplane()
            .or_panic()
            .map(|program| program.crossplane_version());
        Self {
            crossplane: real
                .or_else(|| choice("REVROLL_LAB_VERSION"))
                .unwrap_or(Version::V2),
            syncer: choice("REVROLL_LAB_SYNCER").unwrap_or(Syncer::ServerSide),
            api_server_args: Vec::new(),
            etcd_args: Vec::new(),
            poll: Duration::from_secs(60),
        }
    }
}

fn choice<T: ValueEnum>(variable: &str) -> Option<T> {
    let value = std::env::var(variable)
        .ok()
        .filter(|value| !value.is_empty())?;
    let known: Vec<_> = T::value_variants()
        .iter()
        .filter_map(T::to_possible_value)
        .map(|v| v.get_name().to_owned())
        .collect();
    Some(
        T::from_str(&value, true)
            .unwrap_or_else(|_| panic!("{variable} is {value:?}; use {}", known.join(" or "))),
    )
}

pub(crate) trait OrPanic<T> {
    fn or_panic(self) -> T;
}

impl<T> OrPanic<T> for Result<T> {
    #[track_caller]
    fn or_panic(self) -> T {
        match self {
            Ok(value) => value,
            Err(error) => panic!("{error:#}"),
        }
    }
}

/// A handle to a lab. Everything that the lab started ends with the last handle, or with the process.
#[derive(Clone)]
pub struct Lab(pub(crate) Arc<Parts>);

/// Dropped in this order: revroll and the lab's own tasks first, the folder last.
pub(crate) struct Parts {
    shared_controller: OnceLock<Controller>,
    crds_installed: OnceLock<()>,
    pub runtime: Runtime,
    pub options: Options,
    pub api: Api,
    pub function: Arc<Function>,
    pub provider: Arc<Provider>,
    provider_loop: Arc<Loop>,
    pub families: Families,
    core: Core,
    /// Real functions and providers.
    guests: std::sync::Mutex<Vec<Process>>,
    pub cluster: Cluster,
    pub pki: Pki,
    pub host: Arc<Supervisor>,
}

enum Core {
    StandIn(Arc<Loop>),
    Real(Process),
}

impl Lab {
    /// The one lab that the tests of a process share. Fleets keep them out of each other's way.
    pub fn shared() -> &'static Self {
        match SHARED.get_or_init(|| Self::try_start(Options::default())) {
            Ok(lab) => lab,
            Err(error) => panic!("the shared lab did not start: {error:#}"),
        }
    }

    #[track_caller]
    pub fn start(options: Options) -> Self {
        Self::try_start(options).or_panic()
    }

    pub(crate) fn is_shared(&self) -> bool {
        matches!(SHARED.get(), Some(Ok(shared)) if Arc::ptr_eq(&shared.0, &self.0))
    }

    pub fn options(&self) -> &Options {
        &self.0.options
    }

    pub fn is_stand_in(&self) -> bool {
        matches!(self.0.core, Core::StandIn(_))
    }

    /// Which Crossplane this is, for people.
    pub fn crossplane(&self) -> String {
        let version = if self.0.options.crossplane == Version::V2 {
            "2.x"
        } else {
            "1.20"
        };
        if self.is_stand_in() {
            format!("the lab's stand-in for Crossplane {version}")
        } else {
            format!("real Crossplane {version}")
        }
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.0.cluster.kubeconfig
    }

    /// The folder with a log for each program.
    pub fn logs(&self) -> std::path::PathBuf {
        self.0.host.path("logs")
    }

    /// The authority behind the API server, PostgreSQL and the functions, as PEM.
    pub fn ca(&self) -> &str {
        &self.0.pki.ca
    }

    pub fn postgres(&self) -> &Postgres {
        self.0.provider.postgres()
    }

    pub fn pause_crossplane(&self, paused: bool) {
        match &self.0.core {
            Core::StandIn(stand_in) => stand_in.brake.set(paused),
            Core::Real(process) => process.set_paused(paused),
        }
    }

    pub fn pause_provider(&self, paused: bool) {
        self.0.provider_loop.brake.set(paused);
    }

    /// Ends Crossplane, the provider and Kubernetes' own controllers for good.
    pub(crate) fn stop_platform(&self) {
        match &self.0.core {
            Core::StandIn(stand_in) => stand_in.stop(),
            Core::Real(process) => process.kill(),
        }
        self.0.provider_loop.stop();
        self.0.cluster.controller_manager.stop();
    }

    /// While paused, the lab's function accepts calls and answers none.
    pub fn pause_function(&self, paused: bool) {
        self.0.function.brake.set(paused);
    }

    /// Shuts PostgreSQL down, or starts it again.
    #[track_caller]
    pub fn stop_postgres(&self, stopped: bool) {
        if stopped {
            self.postgres().stop();
        } else {
            self.postgres()
                .start_again(self.0.runtime.handle())
                .or_panic();
        }
    }

    /// Kills the API server, until [`Lab::restart_api_server`].
    pub fn stop_api_server(&self) {
        self.0.cluster.api_server.stop();
    }

    #[track_caller]
    pub fn restart_api_server(&self) {
        self.0
            .cluster
            .api_server
            .restart()
            .and_then(|()| start::await_api(&self.0.runtime, &self.0.api))
            .or_panic();
    }

    #[track_caller]
    pub fn restart_etcd(&self) {
        self.0
            .cluster
            .etcd
            .restart()
            .and_then(|()| start::await_api(&self.0.runtime, &self.0.api))
            .or_panic();
    }

    pub(crate) fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.0.runtime.block_on(future)
    }
}

static SHARED: OnceLock<Result<Lab>> = OnceLock::new();
