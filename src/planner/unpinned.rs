//! What a plan rests on that no pin will hold.

use std::collections::BTreeSet;

use crate::{
    cluster::access::ApiError,
    crossplane::{catalog::Catalog, render::Platform, revision::Revision, unpinned},
    decide::plan::run_plan::RunPlan,
    model::unpinned::UnpinnedInput,
};

/// What its targets declare, and what their functions required while it was made.
pub(crate) async fn of_plan(
    platform: &Platform,
    plan: &RunPlan,
    target: Option<&Revision>,
) -> Result<Vec<UnpinnedInput>, ApiError> {
    let mut inputs: Vec<UnpinnedInput> = target
        .iter()
        .flat_map(|target| unpinned::declared(&target.object))
        .collect();
    let own_targets = plan
        .claims
        .iter()
        .map(|claim| claim.target.name.as_str())
        .filter(|name| target.is_none() && !name.is_empty());
    for name in own_targets.collect::<BTreeSet<&str>>() {
        inputs.extend(
            platform
                .revision(name)
                .await?
                .iter()
                .flat_map(|revision| unpinned::declared(&revision.object)),
        );
    }
    let required = plan.claims.iter().flat_map(|claim| &claim.preview.required);
    inputs.extend(
        required
            .map(|(input, _)| input)
            .collect::<BTreeSet<&UnpinnedInput>>()
            .into_iter()
            .cloned(),
    );
    let catalog = Catalog::load(&*platform.reader).await?;
    let xrd = plan
        .claims
        .first()
        .and_then(|claim| catalog.defining(&claim.claim.kind()));
    // Without the right to read them, Functions are named without their packages.
    let active = platform.active_functions().await.unwrap_or_default();
    Ok(unpinned::described(inputs, xrd, &active))
}
