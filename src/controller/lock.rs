//! The Lease that names the one run of a Composition that may move claims. It never expires.

use k8s_openapi::api::coordination::v1::Lease;
use serde_json::{Value, json};

use crate::{
    api::{
        names,
        reference::{Kind, RunRef},
        rollout::RevisionRollout,
    },
    cluster::access::{ApiError, Reader, Writer},
    model::{name::is_name_for_label, object::Object},
};

const HOLDER_UID: &str = "revroll.dev/holder-uid";

/// The lock as it was read. Changing it fails if anyone else has since.
pub struct Lock(Object);

impl Lock {
    pub async fn read(
        reader: &dyn Reader,
        namespace: &str,
        composition: &str,
    ) -> Result<Self, ApiError> {
        let lease =
            Kind::of::<Lease>().named(Some(namespace), &format!("revroll-lock-{composition}"));
        Ok(Self(reader.get(&lease).await?.unwrap_or_else(|| {
            Object(json!({
                "apiVersion": lease.api_version,
                "kind": lease.kind,
                "metadata": {"namespace": namespace, "name": lease.name, "labels": {names::LOCK_LABEL: "true"}},
            }))
        })))
    }

    /// Those that a run needs, in the order in which they are taken. A name that no Composition can have has none.
    pub(super) async fn read_all<'a>(
        reader: &dyn Reader,
        namespace: &str,
        run: &'a RevisionRollout,
    ) -> Result<Vec<(&'a str, Self)>, ApiError> {
        let mut locks: Vec<(&str, Self)> = Vec::new();
        for composition in run.spec.compositions() {
            if is_name_for_label(composition) {
                locks.push((
                    composition,
                    Self::read(reader, namespace, composition).await?,
                ));
            }
        }
        Ok(locks)
    }

    pub fn holder(&self) -> Option<RunRef> {
        let uid = self.0.annotation(HOLDER_UID).unwrap_or_default().to_owned();
        Some(RunRef {
            name: self.0.text("/spec/holderIdentity")?.to_owned(),
            uid,
        })
    }

    /// Gives the lock to `holder`, or to nobody.
    pub async fn hand_to(
        self,
        writer: &dyn Writer,
        holder: Option<&RunRef>,
    ) -> Result<(), ApiError> {
        let (name, uid) = (holder.map(|run| &run.name), holder.map(|run| &run.uid));
        self.write(writer, &json!({"metadata": {"annotations": {HOLDER_UID: uid}}, "spec": {"holderIdentity": name}}))
            .await
    }

    /// Keeps the holder, and makes any earlier write on behalf of `run` fail.
    pub async fn fence(self, writer: &dyn Writer, run: &RunRef) -> Result<(), ApiError> {
        self.write(
            writer,
            &json!({"metadata": {"annotations": {names::CALLED_OFF: run.uid}}}),
        )
        .await
    }

    async fn write(self, writer: &dyn Writer, patch: &Value) -> Result<(), ApiError> {
        let mut lease = self.0;
        json_patch::merge(&mut lease.0, patch);
        if lease.resource_version().is_empty() {
            writer.create(&lease).await
        } else {
            writer.replace(&lease).await
        }
        .map(drop)
    }
}

/// Releases the lock that a deleted run of this name left behind. False if there is none.
/// Call it only after finding that no such run exists.
pub async fn release_abandoned(
    reader: &dyn Reader,
    writer: &dyn Writer,
    run_name: &str,
) -> Result<bool, ApiError> {
    let mut released = false;
    for lock in reader
        .list(&Kind::of::<Lease>(), None, names::LOCK_LABEL)
        .await?
        .into_iter()
        .map(Lock)
    {
        if lock.holder().is_some_and(|holder| holder.name == run_name) {
            lock.hand_to(writer, None).await?;
            released = true;
        }
    }
    Ok(released)
}
