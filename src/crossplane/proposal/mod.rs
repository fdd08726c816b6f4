//! The cluster as it would be with a set of manifests applied, and with new code behind some functions.

mod definition;
mod edit;
mod reader;

use std::sync::Arc;

use self::reader::ProposedReader;
pub(crate) use self::{
    definition::ProposedXrd,
    edit::{edited, new_subject},
};
use super::{functions::dial::FunctionAddress, stamp::is_version_of};
use crate::{cluster::access::Reader, model::object::Object};

/// Only what differs from the cluster.
#[derive(Clone, Debug, Default)]
pub(crate) struct Proposal {
    pub functions: Vec<FunctionAddress>,
    pub xrds: Vec<ProposedXrd>,
    /// What functions and nested composite resources can read: EnvironmentConfigs, Compositions and their revisions.
    pub objects: Vec<Object>,
    /// The manifests of claims that exist.
    pub claims: Vec<Object>,
}

/// The address under each of `names` that it stands for: its own, and those of its stamped versions.
pub(crate) fn for_versions<'a>(
    given: &FunctionAddress,
    names: impl Iterator<Item = &'a str>,
) -> Vec<FunctionAddress> {
    let versions = names.filter(|name| is_version_of(name, &given.name));
    versions
        .map(|name| FunctionAddress {
            name: name.to_owned(),
            ..given.clone()
        })
        .collect()
}

impl Proposal {
    /// Answers as the API server would then.
    pub fn reader(&self, cluster: Arc<dyn Reader>) -> Arc<dyn Reader> {
        let definitions = self
            .xrds
            .iter()
            .flat_map(|xrd| [xrd.object.clone(), xrd.crd()]);
        Arc::new(ProposedReader {
            cluster,
            served: self
                .xrds
                .iter()
                .map(|xrd| (xrd.xrd.composite.clone(), xrd.served()))
                .collect(),
            objects: self.objects.iter().cloned().chain(definitions).collect(),
        })
    }

    /// The manifest that edits this claim.
    pub fn edit_of(&self, claim: &Object) -> Option<&Object> {
        let claim = claim.reference();
        self.claims
            .iter()
            .find(|manifest| manifest.reference().same_name_as(&claim))
    }
}
