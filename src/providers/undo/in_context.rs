//! Changes whose meaning depends on more of the resource than a rule can name.

use serde_json::Value;

use super::{Prognosis, field::Leaf};
use crate::{
    api::plan::Basis,
    model::object::Object,
    providers::{
        irreversible::{Effect, When, version},
        managed::runtime::never_updated,
    },
};

impl Leaf<'_> {
    pub(super) fn in_context(self) -> Option<Prognosis> {
        let (before, after) = (self.change.before, self.change.after);
        let keys: Vec<&str> = self.path.keys().collect();
        let (effect, because) = match keys.as_slice() {
            ["spec", "managementPolicies"]
                if never_updated(before).is_some() && never_updated(after).is_none() =>
            {
                (
                    Effect::Uncertain,
                    "from now on, the provider applies the whole spec to what exists",
                )
            }
            ["spec", "template", "spec", "containers", "image"]
                if has_volume(before) && may_be_another_major(self.from?, self.to?) =>
            {
                (
                    Effect::Uncertain,
                    "the earlier version may not read what this one writes to its volumes",
                )
            }
            ["spec", "forProvider", "engineVersion"]
                if before.text("/spec/forProvider/engine") == Some("mariadb") =>
            {
                let mut parts = version(self.from?)
                    .into_iter()
                    .zip(version(self.to?))
                    .take(2);
                parts.any(|(from, to)| from != to).then_some((
                    Effect::OneWay,
                    "a database cannot return to an earlier major version",
                ))?
            }
            ["spec", "imageName"] | ["spec", "imageCatalogRef", "major"]
                if before.kind().group() == "postgresql.cnpg.io" =>
            {
                match postgres_major(before).zip(postgres_major(after)) {
                    Some((from, to)) if from == to => return None,
                    Some(_) => (
                        Effect::OneWay,
                        "the data is upgraded in place, and CloudNativePG refuses an earlier major version",
                    ),
                    None => (Effect::Uncertain, "this may be another major version"),
                }
            }
            _ => return None,
        };
        Some(Prognosis::new(effect, Basis::Rule, because))
    }
}

fn has_volume(workload: &Object) -> bool {
    let mut volumes = workload.items("/spec/template/spec/volumes").iter();
    !workload.items("/spec/volumeClaimTemplates").is_empty()
        || volumes.any(|volume| volume.get("persistentVolumeClaim").is_some())
}

/// A tag such as `latest` may be any version.
fn may_be_another_major(from: &Value, to: &Value) -> bool {
    version(from).is_empty()
        || version(to).is_empty()
        || When::MajorVersionChanges.holds(Some(from), to)
}

/// Of a CloudNativePG Cluster, which can name it in either of two fields, or leave it to the operator.
fn postgres_major(cluster: &Object) -> Option<u64> {
    let places = [
        "/spec/imageCatalogRef/major",
        "/spec/imageName",
        "/status/image",
    ];
    let named = places.iter().find_map(|place| cluster.0.pointer(place))?;
    version(named).first().copied()
}
