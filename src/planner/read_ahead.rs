//! Tells a reader which kinds a plan of many claims is going to read, so that it can list them from the start.

use crate::{
    api::reference::{Kind, ObjectRef},
    cluster::{access::Reader, cached_reader::MIN_GETS},
    crossplane::{catalog::Catalog, subject::Subject, tree_reader::references},
};

/// A composed kind that the first claim and the last both have is taken to be every claim's.
pub(super) async fn announce(reader: &dyn Reader, catalog: &Catalog, claims: &[&ObjectRef]) {
    let count = claims.len() as u64;
    let [first, .., last] = claims else { return };
    if count <= MIN_GETS {
        return;
    }
    let xrd = catalog.defining(&first.kind());
    for kind in xrd.iter().flat_map(|xrd| xrd.kinds()) {
        reader.expect_gets(kind, count);
    }
    for kind in common_kinds(reader, catalog, first, last).await {
        reader.expect_gets(&kind, count);
    }
}

async fn common_kinds(
    reader: &dyn Reader,
    catalog: &Catalog,
    one: &ObjectRef,
    other: &ObjectRef,
) -> Vec<Kind> {
    let mut kinds = composed_kinds(reader, catalog, one).await;
    let others = composed_kinds(reader, catalog, other).await;
    kinds.retain(|kind| others.contains(kind));
    kinds
}

/// None for a claim that cannot be read, which its own plan then reports.
async fn composed_kinds(reader: &dyn Reader, catalog: &Catalog, claim: &ObjectRef) -> Vec<Kind> {
    let Ok(Some(Subject {
        composite: Some(composite),
        layout,
        ..
    })) = Subject::load(reader, catalog, claim).await
    else {
        return Vec::new();
    };
    references(&composite, layout)
        .iter()
        .flatten()
        .map(ObjectRef::kind)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{cluster::fixtures::Stored, crossplane::catalog::Xrd, model::object::Object};

    #[tokio::test]
    async fn a_kind_that_only_one_claim_composes_is_not_expected_of_all() {
        let app = |name: &str, kinds: &[&str]| {
            let listed: Vec<_> = kinds
                .iter()
                .map(|kind| json!({"apiVersion": "v1", "kind": kind, "name": name}))
                .collect();
            json!({"apiVersion": "example.org/v1", "kind": "App", "metadata": {"name": name, "uid": name}, "spec": {"resourceRefs": listed}})
        };
        let apps = [
            app("a", &["ConfigMap", "Service"]),
            app("b", &["Service"]),
            app("gone", &["Service"]),
        ];
        let [a, b, gone] = apps.clone().map(|app| Object(app).reference());
        let spec = json!({"group": "example.org", "names": {"kind": "App"}, "versions": [{"name": "v1", "referenceable": true}]});
        let xrd = Xrd::read(&Object(json!({"metadata": {"name": "apps"}, "spec": spec}))).unwrap();
        let (cluster, catalog) = (
            Stored::of(apps.into_iter().take(2)),
            Catalog { xrds: vec![xrd] },
        );

        assert_eq!(
            common_kinds(&cluster, &catalog, &a, &b).await,
            [Kind::new("v1", "Service")]
        );
        assert_eq!(common_kinds(&cluster, &catalog, &a, &gone).await, []);
    }
}
