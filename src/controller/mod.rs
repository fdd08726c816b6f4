//! One reconciler for each kind, the one guarded writer, the lock, and leadership.

mod archiving;
mod backups;
pub mod cache;
mod composed;
pub mod context;
pub mod events;
mod fleet;
mod gauges;
mod history;
pub mod leader;
pub mod lock;
mod notices;
mod policy;
mod promotion;
pub mod queue;
mod recent_revisions;
mod recheck;
mod rekeying;
mod rollout;
pub(crate) mod run;
mod sightings;
mod stored_plans;
mod term;
mod watch;
pub mod writer;

use std::time::Instant;

pub use self::term::lead;
use self::{
    context::Context,
    queue::{Key, Next},
};
/// What an `Inspector` outside this crate needs for its looks.
pub use crate::model::inspection::{MoveProgress, Outlook};
use crate::{api::names::FINALIZER, cluster::access::ApiError};

/// What the reconciler of one key keeps between passes.
#[derive(Default)]
pub struct Memory {
    run: rollout::RunMemory,
    fleet: Option<Box<fleet::FleetMemory>>,
    promotion: promotion::PromotionMemory,
    policy: policy::PolicyMemory,
    recheck: recheck::RecheckMemory,
    notices: notices::NoticeMemory,
}

/// One pass over one piece of work.
pub async fn reconcile(
    context: &Context,
    key: &Key,
    memory: &mut Memory,
) -> Result<Next, ApiError> {
    let began = Instant::now();
    let result = match key {
        Key::Run(name) => Box::pin(rollout::reconcile(context, name, &mut memory.run)).await,
        Key::Promotion(name) => {
            Box::pin(promotion::reconcile(context, name, &mut memory.promotion)).await
        }
        Key::Policy(name) => Box::pin(policy::reconcile(context, name, &mut memory.policy)).await,
        Key::Fleet(name) => {
            Box::pin(fleet::reconcile(
                context,
                name,
                memory.fleet.get_or_insert_default(),
            ))
            .await
        }
        Key::History(composition) => history::reconcile(context, composition).await,
        Key::Rekeying(composite) => Box::pin(rekeying::reconcile(context, composite)).await,
        Key::Notices(composition) => {
            Box::pin(notices::reconcile(
                context,
                composition,
                &mut memory.notices,
            ))
            .await
        }
        Key::Backups => Box::pin(backups::reconcile(context)).await,
        Key::Recheck(name) => {
            Box::pin(recheck::reconcile(context, name, &mut memory.recheck)).await
        }
    };
    // Losing a compare-and-swap is how concurrent edits are meant to go.
    let failure = result.as_ref().err().filter(|error| !error.is_conflict());
    if let Some(error) = failure {
        tracing::warn!(?key, %error, "a pass failed, and will be retried");
    }
    context
        .telemetry
        .reconciled(key.reconciler(), began.elapsed(), failure.is_none());
    result
}

/// The guarded patch that adds or removes revroll's finalizer, unless that is done.
fn finalizer_patch(
    metadata: &kube::core::ObjectMeta,
    is_wanted: bool,
) -> Option<serde_json::Value> {
    let old = || metadata.finalizers.iter().flatten().map(String::as_str);
    let finalizers: Vec<&str> = old()
        .filter(|name| *name != FINALIZER)
        .chain(is_wanted.then_some(FINALIZER))
        .collect();
    let patch = serde_json::json!({"metadata": {"resourceVersion": metadata.resource_version, "finalizers": finalizers}});
    (old().any(|name| name == FINALIZER) != is_wanted).then_some(patch)
}
