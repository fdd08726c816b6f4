//! A test's own way into the cloud, past the provider.

use std::sync::Arc;

use serde_json::Value;

use super::{Upjet, cloud::Resource, external};
use crate::{
    kubernetes::{controller::Controller, object::Ref},
    lab::OrPanic,
};

/// Each method takes a managed resource. Those that change the cloud also bring the provider's next poll forward.
pub struct Aws {
    pub(crate) upjet: Upjet,
    pub(crate) provider: Arc<Controller>,
}

impl Aws {
    /// The settings in force, whatever `atProvider` says.
    #[track_caller]
    pub fn actual(&self, resource: &Value) -> Value {
        self.with(resource, |live| live.actual.clone())
    }

    /// The settings that wait for the maintenance window.
    #[track_caller]
    pub fn pending(&self, resource: &Value) -> Value {
        self.with(resource, |live| live.pending.clone())
    }

    /// Whether the provider is in the middle of an operation.
    pub fn is_busy(&self, resource: &Value) -> bool {
        self.upjet.operation(resource).running
    }

    #[track_caller]
    pub fn open_maintenance_window(&self, resource: &Value) {
        self.with(resource, Resource::maintain);
        self.provider.wake(Ref::of(resource));
    }

    /// Replaces settings, as an autoscaler, an automatic upgrade or a person in the console would.
    #[track_caller]
    pub fn change(&self, resource: &Value, settings: Value) {
        self.with(resource, |live| live.put_in_force(&settings));
        self.provider.wake(Ref::of(resource));
    }

    #[track_caller]
    fn with<T>(&self, resource: &Value, act: impl FnOnce(&mut Resource) -> T) -> T {
        external(resource)
            .and_then(|of| self.upjet.change(&of, |live| Ok(act(live))))
            .or_panic()
    }
}
