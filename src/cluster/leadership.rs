//! Whether a controller is running, as its Lease shows it.

use jiff::Timestamp;

use crate::{
    api::{duration::Duration, names::LEADER_LEASE},
    cluster::{
        access::{ApiError, Reader},
        live::with_query,
    },
    model::object::Object,
};

/// A clock that is a little off raises no alarm.
const CLOCK_SKEW: Duration = Duration::from_secs(10);

/// The Lease of one installation.
pub(crate) struct Leadership {
    pub namespace: String,
    pub is_held: bool,
}

/// One for each namespace in which a controller has run.
pub(crate) async fn leaderships(
    cluster: &dyn Reader,
    now: Timestamp,
) -> Result<Vec<Leadership>, ApiError> {
    let by_name = format!("metadata.name={LEADER_LEASE}");
    let leases = cluster
        .document(&with_query(
            "/apis/coordination.k8s.io/v1/leases",
            &[("fieldSelector", &by_name)],
        ))
        .await?;
    Ok(Object(leases)
        .items("/items")
        .iter()
        .map(|lease| read(&Object(lease.clone()), now))
        .collect())
}

fn read(lease: &Object, now: Timestamp) -> Leadership {
    let renewed = lease
        .text("/spec/renewTime")
        .and_then(|time| time.parse::<Timestamp>().ok());
    let lasts = Duration::from_secs(
        lease.0["spec"]["leaseDurationSeconds"]
            .as_u64()
            .unwrap_or_default()
            .min(u32::MAX.into()),
    );
    let has_holder = lease
        .text("/spec/holderIdentity")
        .is_some_and(|holder| !holder.is_empty());
    Leadership {
        namespace: lease.namespace().unwrap_or_default().to_owned(),
        is_held: has_holder
            && renewed.is_some_and(|time| now < CLOCK_SKEW.after(lasts.after(time))),
    }
}
