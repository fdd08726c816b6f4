//! A claim's relatives, where some kinds may not have been listed.

use crate::{
    api::reference::Kind,
    crossplane::{
        catalog::{Catalog, Xrd},
        claim_reader::parent_kinds,
    },
    model::{
        claim::Claim,
        claim_index::{ClaimIndex, Kin},
    },
};

/// A relative that nobody can see counts as unavailable.
pub(crate) fn kin_of(
    claim: &Claim,
    roster: &ClaimIndex,
    catalog: &Catalog,
    is_unlisted: impl Fn(&Kind) -> bool,
) -> Kin {
    let mut kin = roster.kin(claim);
    let defines = |xrd: &Xrd, kind: &Kind| xrd.kinds().any(|own| own.same_as(kind));
    let own = catalog.defining(&claim.reference().kind());
    let may_be_related = |xrd: &&Xrd| {
        let parents = std::iter::once(claim)
            .chain(&kin.composers)
            .flat_map(Claim::parents);
        parents
            .flat_map(|parent| &parent.kinds)
            .any(|kind| defines(xrd, kind))
            || own.is_some_and(|own| parent_kinds(xrd).iter().any(|kind| defines(own, kind)))
    };
    let mut unlisted = catalog
        .xrds
        .iter()
        .filter(|xrd| xrd.kinds().any(&is_unlisted));
    if let Some(xrd) = unlisted.find(may_be_related) {
        kin.trouble = Some(format!(
            "its parents or children cannot be told, since the objects of {} cannot be listed",
            xrd.name
        ));
    }
    kin
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{crossplane::claim_reader::read, model::object::Object};

    fn xrd(kind: &str, parameters: serde_json::Value) -> Xrd {
        let schema = json!({"properties": {"spec": {"properties": {"parameters": {"properties": parameters}}}}});
        let version =
            json!({"name": "v1", "referenceable": true, "schema": {"openAPIV3Schema": schema}});
        let spec = json!({"group": "example.org", "names": {"kind": kind}, "versions": [version]});
        Xrd::read(&Object(json!({"metadata": {"name": kind}, "spec": spec}))).unwrap()
    }

    #[test]
    fn a_kind_that_cannot_be_listed_holds_only_the_claims_that_it_may_be_related_to() {
        let tag = json!({"parentKinds": [{"apiVersion": "example.org/v1", "kind": "Server"}]});
        let catalog = Catalog {
            xrds: vec![
                xrd("Server", json!({})),
                xrd("Schema", json!({"server": {"x-sco-parent-ref": tag}})),
                xrd("Queue", json!({})),
            ],
        };
        let is_held = |index: usize, unlisted: &str| {
            let xrd = &catalog.xrds[index];
            let spec = json!({"parameters": {"server": {"name": "main"}}});
            let object = json!({"apiVersion": "example.org/v1", "kind": xrd.name, "metadata": {"name": "main", "uid": index.to_string()}, "spec": spec});
            let facet = std::sync::Arc::new(read(&Object(object), xrd));
            let claim = Claim {
                edited: facet.clone(),
                composite: Some(facet),
            };
            let kin = kin_of(&claim, &ClaimIndex::default(), &catalog, |kind| {
                kind.kind == unlisted
            });
            kin.trouble
                .is_some_and(|trouble| trouble.contains("cannot be listed"))
        };
        assert!(is_held(0, "Schema") && is_held(1, "Server"));
        assert!(!is_held(0, "Queue") && !is_held(1, "Queue") && !is_held(2, "Schema"));
    }
}
