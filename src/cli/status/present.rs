//! Looks at the claims of a halted run as they are now.

use std::sync::Arc;

use crate::{
    api::{
        promotion::{ClaimPromotion, PromotionPhase},
        rollout::RevisionRollout,
        rollout_status::Phase,
    },
    cluster::{
        access::{ApiError, Reader},
        leadership::leaderships,
        live::LiveCluster,
    },
    crossplane::{
        catalog::Catalog, inventory::list_claims, render::platform::DryRun, subject::Subject,
    },
    decide::run::rollout::Rollout,
    model::health::Health,
    planner::{
        inspector::Inspector,
        live_inspector::{InspectorOptions, LiveInspector},
    },
    providers::knowledge::Knowledge,
    report::status::{ControllerState, Present, SHOWN_CLAIMS},
};

/// What is true now of a halted run's claims. `None` for someone who may read runs but not claims.
pub(super) async fn look(
    cluster: &Arc<LiveCluster>,
    run: &RevisionRollout,
    promotions: &[ClaimPromotion],
) -> Option<Present> {
    let status = run
        .status
        .as_ref()
        .filter(|status| status.phase == Phase::Halted)?;
    let catalog = Catalog::load(&**cluster).await.ok()?;
    let mut present = Present::default();
    let failed = promotions
        .iter()
        .filter(|promotion| promotion.phase() == PromotionPhase::Failed);
    for promotion in failed.take(SHOWN_CLAIMS) {
        let state = state_of(cluster, &catalog, promotion)
            .await
            .unwrap_or_else(|error| format!("unknown: {error}"));
        present.failed.push((promotion.spec.claim.clone(), state));
    }
    let own = promotions
        .first()
        .and_then(|promotion| catalog.defining(&promotion.spec.claim.kind()));
    let (roster, unlisted) = list_claims(
        &**cluster,
        own.map_or(&catalog.xrds, std::slice::from_ref),
        None,
    )
    .await;
    present.on_target = status
        .target
        .as_ref()
        .filter(|_| unlisted.is_empty())
        .map(|target| {
            let on_target = roster
                .claims()
                .filter(|claim| claim.current() == Some(&target.name));
            on_target.map(|claim| claim.reference().clone()).collect()
        });
    Some(present)
}

pub(super) async fn controller_state(
    cluster: &dyn Reader,
    run: &RevisionRollout,
) -> ControllerState {
    if run.phase().is_stopped() && !run.overview().is_busy {
        return ControllerState::Running;
    }
    leadership(cluster).await
}

pub(super) async fn leadership(cluster: &dyn Reader) -> ControllerState {
    match leaderships(cluster, jiff::Timestamp::now()).await {
        Ok(leases) if leases.iter().any(|lease| lease.is_held) => ControllerState::Running,
        Ok(_) => ControllerState::Stopped,
        Err(error) if error.is_forbidden() => {
            ControllerState::Unknown("you may not list Leases".to_owned())
        }
        Err(error) => ControllerState::Unknown(error.to_string()),
    }
}

async fn state_of(
    cluster: &Arc<LiveCluster>,
    catalog: &Catalog,
    promotion: &ClaimPromotion,
) -> Result<String, ApiError> {
    let Some(subject) = Subject::load(&**cluster, catalog, &promotion.spec.claim).await? else {
        return Ok("deleted".to_owned());
    };
    let inspector = LiveInspector::new(
        cluster.clone(),
        InspectorOptions::default(),
        Knowledge::default(),
        DryRun::Never,
    );
    let status = promotion.status.clone().unwrap_or_default();
    let probed = status.gates.iter().any(|gate| gate.name == status.gate);
    let health = match inspector.health(catalog, &subject).await? {
        Health::Healthy if probed => format!(
            "its resources look healthy; {} was not run again",
            status.gate
        ),
        other => match other.trouble() {
            Some(trouble) if status.message.contains(&trouble.message) => {
                "the same error".to_owned()
            }
            Some(trouble) => trouble.message.clone(),
            None => "its resources look healthy".to_owned(),
        },
    };
    Ok(
        match subject
            .revision()
            .filter(|revision| *revision != promotion.spec.target.name)
        {
            Some(other) => format!("on {other}; {health}"),
            None => health,
        },
    )
}
