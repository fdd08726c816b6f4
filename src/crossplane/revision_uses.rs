//! Reads everything that may need one of a Composition's revisions, or one of its stamped Functions.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{
    catalog::Catalog,
    inventory::{Inventory, Unlisted},
    revision::{COMPOSITION_LABEL, Revision, composition_kind, function_kind, revision_kind},
    stamp::called,
};
use crate::{
    api::{
        names, policy::RolloutPolicy, promotion::ClaimPromotion, reference::Kind,
        rollout::RevisionRollout, selector::Labels,
    },
    cluster::access::{ApiError, Reader, if_served},
    decide::policy::usage::{StampedFunction, StoredRevision, Uses},
    model::{claim::Claim, object::Object},
};

const OPERATIONS: [&str; 3] = ["Operation", "CronOperation", "WatchOperation"];

/// With the kinds of claims that could not be listed. The claims are read last, so that none can have moved onto a
/// revision by a run that is not seen.
pub(crate) async fn read(
    cluster: &dyn Reader,
    composition: &str,
) -> Result<(Uses, Vec<Unlisted>), ApiError> {
    let revisions = Revision::of(cluster, composition).await?;
    let mut runs: Vec<RevisionRollout> = if_served(cluster.list_runs(Some(composition)).await)?;
    runs.sort_by_key(|run| run.metadata.creation_timestamp.clone());
    let promotions = cluster
        .list_typed::<ClaimPromotion>(&format!("{}={composition}", names::COMPOSITION_LABEL))
        .await;
    let policy = if_served(cluster.get_typed::<RolloutPolicy>(None, composition).await)?;
    let (catalog, kind) = (
        Catalog::load(cluster).await?,
        revisions.last().map(Revision::composes).unwrap_or_default(),
    );
    let xrd = catalog.defining(&kind);
    let inventory = Inventory::of_kind(cluster, &catalog, kind).await?;

    let claims = inventory
        .roster
        .facets()
        .filter_map(|facet| inventory.roster.claim(&facet.object));
    let mut seen: BTreeSet<String> = BTreeSet::new();
    let claims: Vec<Claim> = claims
        .filter(|claim| seen.insert(claim.reference().uid.clone()))
        .collect();

    let default =
        xrd.and_then(|xrd| Labels::deserialize(&xrd.default_revision_selector["matchLabels"]).ok());
    let own = claims
        .iter()
        .filter(|claim| claim.composition() == Some(composition));
    let selectors: BTreeSet<Labels> = own
        .map(|claim| claim.revision_selector().clone())
        .chain(default)
        .filter(|labels| !labels.is_empty())
        .collect();
    let uses = Uses {
        revisions: revisions.iter().map(stored).collect(),
        claims,
        proven: policy.and_then(|policy| policy.status?.proven),
        runs,
        promotions: if_served(promotions)?,
        selectors: selectors.into_iter().collect(),
        mentioned: mentioned(cluster, composition, &revisions).await?,
        ..Uses::default()
    };
    Ok((uses, inventory.unlisted))
}

/// Adds the stamped Functions, and who else calls them.
pub(crate) async fn read_functions(
    cluster: &dyn Reader,
    composition: &str,
    uses: &mut Uses,
) -> Result<(), ApiError> {
    let stamped = |function: &Object| StampedFunction {
        object: function.reference(),
        base: function
            .label(names::STAMPED_FROM)
            .unwrap_or_default()
            .to_owned(),
        created: function.created().unwrap_or_default(),
    };
    uses.stamped = if_served(
        cluster
            .list(&function_kind(), None, names::STAMPED_FROM)
            .await,
    )?
    .iter()
    .map(stamped)
    .collect();
    if uses.stamped.is_empty() {
        return Ok(());
    }
    let known: BTreeSet<&str> = uses
        .revisions
        .iter()
        .map(|revision| revision.object.uid.as_str())
        .collect();
    let mut note = |caller: Object| {
        if caller.label(COMPOSITION_LABEL) != Some(composition) || !known.contains(caller.uid()) {
            uses.called_elsewhere
                .extend(called(&caller).map(str::to_owned));
        }
    };
    let operations = OPERATIONS.map(|kind| Kind::new("ops.crossplane.io/v1alpha1", kind));
    for kind in [composition_kind(), revision_kind()]
        .iter()
        .chain(&operations)
    {
        if_served(cluster.for_each(kind, None, "", &mut note).await)?;
    }
    Ok(())
}

/// A parent's template can pin its children to a revision by name.
async fn mentioned(
    cluster: &dyn Reader,
    composition: &str,
    revisions: &[Revision],
) -> Result<BTreeSet<String>, ApiError> {
    let mut found: BTreeSet<String> = BTreeSet::new();
    let mut search = |other: Object| {
        let text = other.0["spec"].to_string();
        found.extend(
            revisions
                .iter()
                .map(Revision::name)
                .filter(|name| text.contains(name))
                .map(str::to_owned),
        );
    };
    cluster
        .for_each(
            &revision_kind(),
            None,
            &format!("{COMPOSITION_LABEL}!={composition}"),
            &mut search,
        )
        .await?;
    Ok(found)
}

fn stored(revision: &Revision) -> StoredRevision {
    StoredRevision {
        object: revision.object.reference(),
        reference: revision.reference.clone(),
        labels: revision.object.labels(),
        created: revision.object.created().unwrap_or_default(),
        functions: revision.functions().map(str::to_owned).collect(),
    }
}
