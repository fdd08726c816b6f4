//! Further simulations of a move: under new keys, while its resources are not Ready, and back again.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::moved::{Moved, Rekey},
    crossplane::{
        render::{Look, simulate::Simulator},
        render_error::RenderError,
        revision::Revision,
    },
    decide::resources::{forecast::Forecast, invent::Inventor, moves, passage},
    model::{field_path::FieldPath, key_map::KeyMap, object::Object, tree::Tree},
};

/// The resources that `entries` name and whose new keys the target composes. A pattern may match others too.
pub(super) async fn rekeys(
    look: &Look<'_>,
    claim: &Object,
    live: &Tree,
    target: &Revision,
    entries: &[Moved],
) -> Result<Vec<Rekey>, RenderError> {
    let mut rekeys = moves::candidates(entries, live);
    if !rekeys.is_empty() {
        let renamed = KeyMap::of(&rekeys).tree(live);
        let proposed = look.proposed(claim, &renamed).await?;
        let (look, start) = proposed
            .as_ref()
            .map_or((look, &renamed), |(look, start)| (look, start));
        let future = Simulator::new(look, Inventor::First)
            .run(start, target)
            .await?;
        rekeys.retain(|rekey| future.tree.children.contains_key(&rekey.to));
    }
    Ok(rekeys)
}

/// The live resources that the target drops while others are being created or updated.
pub(super) async fn interruptions(
    look: &Look<'_>,
    target: &Revision,
    future: &Tree,
) -> Result<BTreeMap<String, String>, RenderError> {
    let (meanwhile, unready) = passage::while_unready(future);
    if unready.is_empty() {
        return Ok(BTreeMap::new());
    }
    let is_unready = |key: &str, _: &Tree| unready.contains(key);
    let simulator = Simulator::new(look, Inventor::First).descending(&is_unready);
    // A pipeline that fails meanwhile deletes nothing.
    let simulation = look
        .unless_refused(simulator.run_for(&meanwhile, target, Some(1)))
        .await?;
    Ok(simulation
        .map(|simulation| passage::dropped_meanwhile(future, &simulation.tree, &unready))
        .unwrap_or_default())
}

/// The overwritten secrets that a return to `current` would not bring back. It is `None` if it does not render.
pub(super) async fn unrestorable(
    look: &Look<'_>,
    forecast: &Forecast<'_>,
    current: Option<&Revision>,
) -> Result<BTreeSet<(String, FieldPath)>, RenderError> {
    let future = &forecast.target.tree;
    let changes = forecast.causes(future).changes;
    let at_risk = passage::overwritten_secrets(&changes, forecast.live);
    if at_risk.is_empty() {
        return Ok(BTreeSet::new());
    }
    let returned = match current {
        Some(current) => {
            look.unless_refused(Simulator::new(look, Inventor::First).run(future, current))
                .await?
        }
        None => None,
    };
    Ok(passage::not_returning(
        &at_risk,
        returned.as_ref().map_or(future, |returned| &returned.tree),
    ))
}
