//! Plans each claim of a Composition against its own revision, and notes the versions of their inputs.

use futures::{StreamExt, stream};
use serde_json::json;

use super::{in_place::preview_in_place, survey::composed_kind, whole_run::Planner};
use crate::{
    api::text::brief_digest,
    cluster::access::ApiError,
    crossplane::{catalog::Catalog, inventory::Inventory, revision::active_functions, unpinned},
    decide::policy::recheck::RecheckTally,
    model::{claim::Claim, package::Package, unpinned::InputKind},
};

/// Few, since runs and Crossplane need the same functions.
const CLAIMS_AT_ONCE: usize = 4;

pub(crate) async fn survey(planner: Planner<'_>, composition: &str) -> RecheckTally {
    let mut tally = RecheckTally::default();
    if let Err(error) = count(planner, composition, &mut tally).await {
        tally.note_unchecked(composition, &error.to_string());
    }
    tally
}

async fn count(
    planner: Planner<'_>,
    composition: &str,
    tally: &mut RecheckTally,
) -> Result<(), ApiError> {
    let reader = planner.reader;
    let (catalog, kind) = (
        Catalog::load(reader).await?,
        composed_kind(reader, composition).await?,
    );
    let xrd = catalog
        .defining(&kind)
        .ok_or_else(|| ApiError::UnknownKind(kind.clone()))?;
    let inventory = Inventory::of_kind(reader, &catalog, kind).await?;
    if let Some(unlisted) = inventory.unlisted.first() {
        return Err(unlisted.error.clone());
    }
    let claims = inventory.roster.of_composition(composition);
    let claims: Vec<Claim> = claims
        .filter(|claim| !claim.is_deleting() && !claim.is_unbound())
        .collect();

    let active = active_functions(reader).await?;
    let inputs = inventory.unpinned(&claims, &active).into_values().flatten();
    for input in inputs.filter(|input| input.kind == InputKind::Function) {
        // One that is not installed shows as claims that do not render.
        if let Some(revision) = active.get(&input.name) {
            let code = Package(&input.detail).code(revision.name()).to_owned();
            tally.note_shared(format!("{} {}", input.kind, input.name), code);
        }
    }
    tally.note_shared(
        format!("the defaults of {}", xrd.name),
        brief_digest(&json!(unpinned::defaults(xrd))),
    );

    let (claims, catalog) = (&claims, &catalog);
    let mut previews = stream::iter(0..claims.len())
        .map(|index| async move {
            let claim = claims.get(index)?.reference();
            Some((
                claim,
                preview_in_place(planner, catalog, claim)
                    .await
                    .transpose()?,
            ))
        })
        .buffered(CLAIMS_AT_ONCE);
    while let Some(found) = previews.next().await {
        if let Some((claim, preview)) = found {
            tally.note_claim(claim, preview.map_err(|error| error.to_string()));
        }
    }
    Ok(())
}
