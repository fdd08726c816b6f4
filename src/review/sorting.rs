//! Tells the manifests that a plan has a use for from the rest.

use crate::{
    api::text::{counted, some_of},
    crossplane::{catalog::Catalog, proposal::ProposedXrd},
    manifest::{
        Document,
        folder::{Manifests, distinct},
    },
};

#[derive(Default)]
pub(super) struct Sorted<'a> {
    pub xrds: Vec<ProposedXrd>,
    /// The cluster's XRDs, with those in their places.
    pub catalog: Catalog,
    pub compositions: Vec<&'a Document>,
    pub environments: Vec<&'a Document>,
    pub functions: Vec<&'a Document>,
    pub claims: Vec<&'a Document>,
    pub policies: Vec<&'a Document>,
    pub runs: Vec<&'a Document>,
}

impl<'a> Sorted<'a> {
    pub fn of(
        manifests: &'a Manifests,
        installed: &Catalog,
        notes: &mut Vec<String>,
    ) -> anyhow::Result<Self> {
        let mut rest: Vec<&Document> = manifests.documents().collect();
        let mut take = |is_wanted: &dyn Fn(&Document) -> bool| {
            distinct(rest.extract_if(.., |document| is_wanted(document)))
        };
        let crossplane = |wanted: &'static str| {
            move |document: &Document| {
                let kind = document.object.kind();
                kind.kind == wanted
                    && (kind.group().ends_with(".crossplane.io") || kind.api_version.is_empty())
            }
        };
        let ours = |wanted: &'static str| {
            move |document: &Document| document.is_ours() && document.object.kind().kind == wanted
        };

        let mut sorted = Self {
            catalog: installed.clone(),
            ..Self::default()
        };
        for document in take(&crossplane("CompositeResourceDefinition"))? {
            let proposed = ProposedXrd::read(&document.object)
                .map_err(|problem| document.invalid(&problem))?;
            sorted
                .catalog
                .xrds
                .retain(|xrd| xrd.name != proposed.xrd.name);
            sorted.catalog.xrds.push(proposed.xrd.clone());
            sorted.xrds.push(proposed);
        }
        sorted.compositions = take(&crossplane("Composition"))?;
        sorted.environments = take(&crossplane("EnvironmentConfig"))?;
        sorted.functions = take(&crossplane("Function"))?;
        sorted.policies = take(&ours("RolloutPolicy"))?;
        sorted.runs = take(&ours("RevisionRollout"))?;
        sorted.claims =
            take(&|document| sorted.catalog.defining(&document.object.kind()).is_some())?;

        let unrelated = rest
            .iter()
            .map(|document| format!("{} {}", document.object.kind().kind, document.object.name()));
        let unrelated: Vec<String> = unrelated
            .map(|name| name.trim_end().to_owned())
            .chain(manifests.strays().map(str::to_owned))
            .collect();
        notes.extend((!unrelated.is_empty()).then(|| {
            format!(
                "ignored {}: {}",
                counted(unrelated.len(), "unrelated manifest"),
                some_of(&unrelated)
            )
        }));
        Ok(sorted)
    }
}
