//! Finding a fleet and its members.

use super::runs::bare_name;
use crate::{
    api::{
        fleet::FleetRollout,
        fleet_membership::{FleetMembership, Membership},
        reference::Kind,
        rollout::RevisionRollout,
    },
    cluster::access::{ApiError, Reader},
};

/// The fleet that a command's argument names. A run of the same name wins, unless it is written `fleetrollout/NAME`.
pub async fn find(cluster: &dyn Reader, argument: &str) -> anyhow::Result<Option<FleetRollout>> {
    let name = bare_name(argument);
    if let Some((kind, _)) = argument.rsplit_once('/') {
        let is_fleet = kind == "fr" || kind.to_lowercase().starts_with("fleet");
        return if is_fleet {
            load(cluster, name).await.map(Some)
        } else {
            Ok(None)
        };
    }
    // Whatever is wrong with the name or the cluster, the search for a run says it.
    let Ok(Some(fleet)) = cluster.get_typed::<FleetRollout>(None, name).await else {
        return Ok(None);
    };
    Ok(cluster
        .get(&Kind::of::<RevisionRollout>().named(None, name))
        .await?
        .is_none()
        .then_some(fleet))
}

pub async fn load(cluster: &dyn Reader, name: &str) -> anyhow::Result<FleetRollout> {
    let found = cluster
        .get_typed(None, bare_name(name))
        .await
        .map_err(super::runs::explain)?;
    found.ok_or_else(|| {
        anyhow::anyhow!("there is no fleet named {name:?}; see `kubectl get fleetrollouts`")
    })
}

/// Empty for a fleet that has not started.
pub async fn membership(hub: &dyn Reader, fleet: &FleetRollout) -> Result<Membership, ApiError> {
    Ok(hub
        .get_typed::<FleetMembership>(None, &fleet.part_name())
        .await?
        .map(|stored| stored.spec)
        .unwrap_or_default())
}
