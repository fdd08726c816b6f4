//! The reconciler of `FleetRollout`. Each pass looks at the clusters that hold a slot, stores what follows by
//! compare-and-swap, and only then writes to them.

mod events;
mod member;
mod progress;
mod start;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;

use super::{context::Context, lock::Lock, queue::Next};
use crate::{
    api::{
        fleet::FleetRollout, fleet_membership::Membership, fleet_status::FleetStatus,
        rollout_status::Phase, text::unique_name,
    },
    cluster::{
        access::{ApiError, typed},
        members::Link,
    },
    decide::fleet::summary,
    model::object::Object,
};

#[derive(Default)]
pub struct FleetMemory {
    /// The UID of the fleet that the rest is about.
    uid: String,
    membership: Option<Arc<Membership>>,
    /// The connections to clusters with a slot that worked last time.
    links: BTreeMap<String, Link>,
    /// Why the last write to a cluster failed.
    complaints: BTreeMap<String, String>,
    /// The clusters that have been reviewed since the soak ended.
    reviewed: BTreeSet<String>,
    last_census: Option<Timestamp>,
}

/// One pass over one fleet: `fleet` as stored, and `status` as it is to be.
struct FleetPass<'a> {
    context: &'a Context,
    memory: &'a mut FleetMemory,
    fleet: FleetRollout,
    status: FleetStatus,
}

pub async fn reconcile(
    context: &Context,
    name: &str,
    memory: &mut FleetMemory,
) -> Result<Next, ApiError> {
    let Some(fleet) = context
        .load::<FleetRollout, _>(name, summary::describe)
        .await?
    else {
        return Ok(Next::Done);
    };
    if memory.uid != fleet.run_ref().uid {
        *memory = FleetMemory {
            uid: fleet.run_ref().uid,
            ..FleetMemory::default()
        };
    }
    let mut pass = FleetPass {
        context,
        memory,
        status: fleet.status.clone().unwrap_or_default(),
        fleet,
    };
    if pass.status.phase == Phase::Pending && !pass.fleet.is_ending() {
        pass.start().await
    } else {
        pass.progress().await
    }
}

/// Writes a fleet's status unless it is stored already. It fails if the fleet has changed since it was read.
async fn store(
    context: &Context,
    fleet: &FleetRollout,
    mut status: FleetStatus,
    invalid: Option<&str>,
) -> Result<FleetRollout, ApiError> {
    summary::describe(
        &mut status,
        fleet.metadata.generation.unwrap_or_default(),
        invalid,
        context.now(),
    );
    if fleet.status.as_ref() == Some(&status) {
        return Ok(fleet.clone());
    }
    let wanted = Object::from_typed(&FleetRollout {
        status: Some(status),
        ..fleet.clone()
    });
    let object = context.writer.replace_status(&wanted).await?;
    context.remember(&object);
    let stored: FleetRollout = typed(&object)?;
    context.telemetry.fleet_changed(fleet, &stored);
    for event in events::of_fleet(fleet, &stored) {
        event.publish(context, &stored.reference()).await;
    }
    Ok(stored)
}

async fn live_fleets(context: &Context, composition: &str) -> Result<Vec<FleetRollout>, ApiError> {
    context.reader.list_runs(Some(composition)).await
}

impl FleetPass<'_> {
    async fn store(&mut self, invalid: Option<&str>) -> Result<(), ApiError> {
        self.fleet = store(self.context, &self.fleet, self.status.clone(), invalid).await?;
        self.status = self.fleet.status.clone().unwrap_or_default();
        Ok(())
    }

    /// Fleets of one Composition take turns, apart from the hub's own runs of it.
    async fn lock(&self) -> Result<Lock, ApiError> {
        let composition = &self.fleet.spec.template.composition;
        let name = unique_name(&format!("fleet-{composition}"), composition, 63);
        Lock::read(self.context.reader.as_ref(), &self.context.namespace, &name).await
    }

    async fn set_finalizer(&mut self, is_wanted: bool) -> Result<(), ApiError> {
        if let Some(patch) = super::finalizer_patch(&self.fleet.metadata, is_wanted) {
            self.fleet = self
                .context
                .writer
                .merge_typed(&self.fleet.reference(), &patch)
                .await?;
        }
        Ok(())
    }
}
