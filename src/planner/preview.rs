//! What moving one claim would do.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    conflicts::{Search, Side},
    detours::{interruptions, rekeys, unrestorable},
    dry_run,
    inspector::Move,
    precedents::{Passed, Precedent, Precedents},
    verify::of_all,
};
use crate::{
    api::{
        moved::{Moved, Rekey},
        plan::{Action, Change, PlanRecord, Rollback, RollbackVerdict},
        text::digest,
    },
    cluster::access::ApiError,
    crossplane::{
        claim_reader,
        render::{Look, simulate::Simulator},
        render_error::RenderError,
        revision::Revision,
    },
    decide::{
        plan::allow_list::DEFAULT_GATE,
        resources::{
            blame,
            conflict::takeovers,
            diff::differences,
            fingerprint::losses,
            forecast::{Forecast, Simulation},
            health::ailing,
            invent::Inventor,
            measure, moves, names,
        },
    },
    model::{
        claim::Claim,
        health::{Health, Trouble},
        inspection::{Objection, Preview},
        key_map::KeyMap,
        reason::Reason,
        redact::Redactor,
        stand_in::mask_key,
        tree::{Tree, is_below},
    },
};

/// The revision that a claim is on, and what that makes of its tree.
struct CurrentRender {
    revision: Arc<Revision>,
    simulation: Simulation,
}

pub async fn preview(look: &Look<'_>, change: Move<'_>) -> Result<Preview, ApiError> {
    preview_after(look, change, None).await
}

pub(super) async fn preview_after(
    look: &Look<'_>,
    change: Move<'_>,
    precedents: Option<&Precedents>,
) -> Result<Preview, ApiError> {
    let Some(composite) = &change.subject.composite else {
        return Ok(unrenderable(
            Trouble::new(
                Reason::CannotCompose,
                "the claim has no composite resource yet",
            ),
            &Redactor::default(),
        ));
    };
    let mut live = look.tree(composite).await?;
    let withheld = look.attach_connections(&mut live).await?;
    let entries = change.undoes.map_or_else(
        || change.moved.to_vec(),
        |undone| Moved::undoing(&undone.moved),
    );
    let planned = async {
        let mut found: Vec<Rekey> = Vec::new();
        if change.subject.revision() != Some(change.target.name()) {
            found = rekeys(look, &change.subject.claim, &live, change.target, &entries).await?;
        }
        live = KeyMap::of(&found).tree(&live);
        look.use_keys_of(change.target.name(), KeyMap::of(&found));
        let mut preview = plan(look, change, &live, &withheld, &found, precedents).await?;
        moves::record(&mut preview, &entries, found);
        Ok::<Preview, RenderError>(preview)
    };
    let preview = match planned.await {
        Ok(preview) => preview,
        Err(error) => {
            let redactor = look.redactor(&[&live]);
            let mut preview = unrenderable(error.into_trouble()?, &redactor);
            preview.current_fails_too = change.subject.revision() == Some(change.target.name())
                || !renders(look, &live, change.subject.revision()).await?;
            preview.record.measures = measure::of_move(change.measures, &live, None, &redactor).0;
            preview
        }
    };
    let knowledge = &look.platform.knowledge;
    let is_healthy = of_all(change.subject, &live, knowledge) == Health::Healthy;
    let reaches_trouble =
        !is_healthy && blame::reaches_trouble(&preview, &ailing(&live, knowledge));
    let losses = match change.undoes {
        Some(undone) if undone.fingerprints_dropped => {
            vec![
                "the state before its move is not stored, so a lost resource cannot be ruled out"
                    .to_owned(),
            ]
        }
        Some(undone) => losses(undone, &live, &look.platform.knowledge),
        None => Vec::new(),
    };
    Ok(Preview {
        required: look.inputs(),
        losses,
        is_healthy,
        reaches_trouble,
        is_provisional: preview.is_provisional || look.has_met_silence(),
        reached: reached(look, &live, &preview.changes),
        ..preview
    })
}

/// Whether the API server would take what this revision makes of the tree. One that is gone counts as if it would.
pub(super) async fn renders(
    look: &Look<'_>,
    live: &Tree,
    revision: Option<&str>,
) -> Result<bool, ApiError> {
    let Some(name) = revision else {
        return Ok(true);
    };
    let Some(revision) = look.platform.revision(name).await? else {
        return Ok(true);
    };
    match Simulator::new(look, Inventor::First)
        .run(live, &revision)
        .await
    {
        Ok(simulation) => Ok(refusal(&simulation.tree).is_none()),
        Err(error) => error.into_trouble().map(|_| false),
    }
}

/// The nested composites that have an owner's wishes, and that a change is to or under.
fn reached(look: &Look<'_>, live: &Tree, changes: &[Change]) -> Vec<Claim> {
    let is_reached = |key: &str| {
        changes
            .iter()
            .any(|change| change.resource == key || is_below(&change.resource, key))
    };
    let nested = live
        .resources()
        .into_iter()
        .filter(|(key, tree)| tree.is_composite && is_reached(key));
    let facets = nested.filter_map(|(_, tree)| {
        Some(claim_reader::read(
            &tree.object,
            look.catalog.defining(&tree.object.kind())?,
        ))
    });
    let wishing = facets.filter(|facet| facet.wishes.is_some()).map(Arc::new);
    wishing
        .map(|facet| Claim {
            edited: facet.clone(),
            composite: Some(facet),
        })
        .collect()
}

async fn plan(
    look: &Look<'_>,
    change: Move<'_>,
    live: &Tree,
    withheld: &[String],
    rekeys: &[Rekey],
    precedents: Option<&Precedents>,
) -> Result<Preview, RenderError> {
    let proposed = look.proposed(&change.subject.claim, live).await?;
    let (target_look, start) = proposed
        .as_ref()
        .map_or((look, live), |(look, start)| (look, start));
    let mut target = Simulator::new(target_look, Inventor::First)
        .run(start, change.target)
        .await?;
    let surroundings = look.surroundings(live);
    let is_in_place = proposed.is_none() && change.subject.revision() == Some(change.target.name());
    let is_stored = !live.object.resource_version().is_empty();
    // A target that leaves the tree as it is needs no second opinion, and no baseline to share the blame with.
    let is_quiet = target.passes == 0 && withheld.is_empty();
    let baseline = if is_quiet || is_in_place || !is_stored {
        None
    } else {
        Some(match baseline(look, change, live).await {
            Ok(rendered) => Ok(rendered),
            Err(error) => Err(error.into_trouble()?),
        })
    };
    let rendered = baseline
        .as_ref()
        .and_then(|baseline| baseline.as_ref().ok());
    let precedent = match precedents.zip(rendered) {
        Some((precedents, current)) => {
            let renders = [
                &target.after_first_pass,
                &target.tree,
                &current.simulation.tree,
            ];
            precedents
                .of(
                    look,
                    change.subject,
                    live,
                    [&current.revision, change.target],
                    renders,
                )
                .await
        }
        None => Precedent::default(),
    };
    let again = if is_quiet || precedent.passed.is_stable {
        target.clone()
    } else {
        again(target_look, start, change.target, &target).await?
    };
    if !is_quiet && !precedent.passed.is_uninterrupted {
        target.interrupted = interruptions(target_look, change.target, &target.tree).await?;
    }
    if baseline.is_some() {
        let forecast = Forecast {
            live,
            target: &target,
            again: &again.tree,
            current: rendered.map(|current| &current.simulation),
            now: Timestamp::now(),
        };
        let way_back = rendered.map(|current| &*current.revision);
        target.unrestorable = unrestorable(look, &forecast, way_back).await?;
    }
    let current = rendered
        .map(|baseline| &baseline.simulation)
        .or(is_in_place.then_some(&target));
    let caveat = without_secrets(withheld, live, current)?;

    let forecast = Forecast {
        live,
        target: &target,
        again: &again.tree,
        current,
        now: Timestamp::now(),
    };
    let changes = forecast.causes(&target.tree).changes;
    let keys = changes
        .iter()
        .map(|change| change.resource.as_str())
        .collect();
    let redactor = look.redactor(&[live, &target.tree]);
    // A rollback returns to what the owner had, so it overrides nothing.
    let overriding = if change.undoes.is_some() {
        &[]
    } else {
        changes.as_slice()
    };
    let overridden = match rendered.filter(|_| !precedent.passed.honours_settings) {
        Some(CurrentRender {
            revision,
            simulation,
        }) => {
            let search = Search {
                claim: &change.subject.claim,
                live,
                current: Side {
                    look,
                    revision,
                    start: live,
                    plain: &simulation.after_first_pass,
                },
                target: Side {
                    look: target_look,
                    revision: change.target,
                    start,
                    plain: &target.after_first_pass,
                },
                redactor: &redactor,
            };
            search.overridden_settings(overriding).await?
        }
        None => Vec::new(),
    };
    // A trial that failed has not said that there is nothing to find.
    precedent.set(if look.has_met_failure() {
        Passed::default()
    } else {
        Passed {
            is_stable: !target.tree.has_new_resources()
                && differences(live, &again.tree) == differences(live, &target.tree),
            is_uninterrupted: target.interrupted.is_empty(),
            honours_settings: overridden.is_empty(),
        }
    });
    let confirmed = dry_run::confirm(
        look,
        &target.tree,
        keys,
        current.map(|current| &current.tree),
    )
    .await?;
    let mut preview = forecast.preview(confirmed.as_ref(), &look.platform.knowledge, &redactor);
    preview.objection = moves::misfit(rekeys, &target)
        .or_else(|| names::collision(&target.tree))
        .or_else(|| refusal(confirmed.as_ref().unwrap_or(&target.tree)))
        .map(|trouble| objection(trouble, &redactor));
    preview.takes = names::taken(&target.tree);
    let (measures, unmeasured) = measure::of_move(
        change.measures,
        live,
        Some(measure::Futures {
            trees: [&target.tree, &again.tree],
            is_open_ended: target.is_cut_short,
        }),
        &redactor,
    );
    preview.record.measures = measures;
    preview.notes.extend(unmeasured);
    preview.notes.extend(caveat);
    preview.record.settings = change.subject.settings();
    preview.record.surroundings = surroundings;
    if let Some(CurrentRender { simulation, .. }) = rendered {
        let kept = simulation.tree.resources();
        preview.is_provisional = changes
            .iter()
            .any(|change| change.action == Action::Delete && !kept.contains_key(&change.resource));
        preview.current_fails_too =
            preview.objection.is_some() && refusal(&simulation.tree).is_some();
    }
    preview.conflicts = takeovers(overriding, &live.resources(), &redactor);
    preview.conflicts.extend(overridden);
    if let Some(Err(trouble)) = &baseline {
        let why = redactor.text(&format!("drift and overridden settings cannot be told, since the current revision does not render: {}", trouble.message));
        preview.notes.push(why.clone());
        preview.unchecked = Some(why);
    }
    Ok(preview)
}

/// The same simulation with other stand-in values, which shows what follows from them and what is random.
pub async fn again(
    look: &Look<'_>,
    live: &Tree,
    revision: &Revision,
    first: &Simulation,
) -> Result<Simulation, RenderError> {
    Simulator::new(look, Inventor::Second)
        .run_for(live, revision, Some(first.passes.max(1)))
        .await
}

async fn baseline(
    look: &Look<'_>,
    change: Move<'_>,
    live: &Tree,
) -> Result<CurrentRender, RenderError> {
    let name = change
        .subject
        .revision()
        .ok_or_else(|| RenderError::cannot_compose("the composite resource names none"))?;
    let revision = look
        .platform
        .revision(name)
        .await
        .map_err(|error| RenderError::of_read(name, error))?;
    let revision =
        revision.ok_or_else(|| RenderError::cannot_compose(format!("{name} does not exist")))?;
    let simulation = Simulator::new(look, Inventor::First)
        .run(live, &revision)
        .await?;
    Ok(CurrentRender {
        revision,
        simulation,
    })
}

/// A render without connection details is believed only if, for the current revision, it gives the live state.
fn without_secrets(
    withheld: &[String],
    live: &Tree,
    current: Option<&Simulation>,
) -> Result<Option<String>, RenderError> {
    let Some(secret) = withheld.first() else {
        return Ok(None);
    };
    if current.is_some_and(|current| differences(live, &current.tree).is_empty()) {
        return Ok(Some(
            "rendered without connection details, which you may not read; what the target makes of them is missing"
                .to_owned(),
        ));
    }
    let message =
        format!("a faithful render needs the connection Secret {secret}; grant `get` on it");
    Err(RenderError::Api(ApiError::Refused { code: 403, message }))
}

pub fn refusal(future: &Tree) -> Option<Trouble> {
    future
        .resources()
        .into_values()
        .find_map(|tree| tree.applied.as_ref()?.refusal.clone())
}

fn objection(trouble: Trouble, redactor: &Redactor) -> Objection {
    Objection {
        gate: DEFAULT_GATE.to_owned(),
        trouble: Trouble {
            message: redactor.text(&mask_key(&trouble.message)),
            ..trouble
        },
    }
}

/// Its digest is not that of a plan without changes, and nothing is known of going back.
fn unrenderable(trouble: Trouble, redactor: &Redactor) -> Preview {
    let rollback = Rollback {
        verdict: RollbackVerdict::Unknown,
        because: vec!["the target could not be rendered".to_owned()],
        basis: None,
        backup: None,
    };
    let record = PlanRecord {
        digest: digest(&trouble.reason.as_str().into()),
        rollback,
        fingerprints_dropped: true,
        ..PlanRecord::default()
    };
    Preview {
        record,
        objection: Some(objection(trouble, redactor)),
        ..Preview::default()
    }
}
