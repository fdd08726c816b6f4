//! The `RolloutPolicy` reconciler: pins claims, starts runs, and keeps the status that the admission guards read.

mod inputs;
mod pinning;
mod starting;

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;

use self::{
    inputs::{PolicyInputs, load_promotions, unlisted},
    starting::start_run,
};
use super::{context::Context, events::Event, queue::Next};
use crate::{
    api::{
        duration::Duration,
        policy::{PolicyStatus, RolloutPolicy},
        promotion::ClaimPromotion,
        rollout::RevisionRollout,
    },
    cluster::access::ApiError,
    decide::{
        policy::{
            Situation, functions,
            pins::PinLedger,
            proven::proven,
            status::{Obstacles, status},
        },
        spec::validate,
    },
    model::object::Object,
};

const RESYNC: Duration = Duration::from_secs(600);
const AFTER_REFUSAL: Duration = Duration::from_secs(15);
/// Every claim event wakes the policy, and a pass reads every claim. So a large fleet rests between passes.
const CLAIMS_PER_MILLISECOND_OF_REST: usize = 20;
/// A longer one means that the clock was set back.
const LONGEST_REST: Duration = Duration::from_secs(5);
/// A leader that is on its way out may see things differently, and the two would answer each other's every write.
const STATUS_WRITES_A_SECOND: u32 = 10;

#[derive(Default)]
pub struct PolicyMemory {
    pins: PinLedger,
    /// By run UID. Those of a completed run never change.
    promotions: HashMap<String, Vec<ClaimPromotion>>,
    rests_until: Option<Timestamp>,
    /// The second of the last status write, and how many it has had.
    writes: (i64, u32),
}

impl PolicyMemory {
    fn count_write(&mut self, now: Timestamp) {
        let (second, count) = self.writes;
        self.writes = (
            now.as_second(),
            if second == now.as_second() {
                count + 1
            } else {
                1
            },
        );
        if self.writes.1 >= STATUS_WRITES_A_SECOND {
            self.rests_until = Some(Duration::from_secs(1).after(now));
        }
    }
}

/// What one pass has found out, beyond the snapshot.
struct Findings {
    obstacles: Obstacles,
    published: Option<String>,
    wake: Timestamp,
}

impl Findings {
    fn wake_by(&mut self, moment: Timestamp) {
        self.wake = self.wake.min(moment);
    }

    /// A write that fails for good is reported in the status, and holds up nothing else.
    fn report(&mut self, what: impl std::fmt::Display, error: &ApiError, now: Timestamp) {
        let is_passing = error.is_transient();
        if !is_passing {
            self.obstacles
                .refusal
                .get_or_insert_with(|| format!("cannot {what}: {error}"));
        }
        self.wake_by(
            if is_passing {
                Duration::from_secs(1)
            } else {
                AFTER_REFUSAL
            }
            .after(now),
        );
    }
}

pub async fn reconcile(
    context: &Context,
    name: &str,
    memory: &mut PolicyMemory,
) -> Result<Next, ApiError> {
    let now = context.now();
    if let Some(until) = memory
        .rests_until
        .filter(|until| now < *until && *until <= LONGEST_REST.after(now))
    {
        return Ok(Next::at(until, now));
    }
    let Some(snapshot) = context.cache.read(|state| PolicyInputs::take(state, name)) else {
        let malformed = context
            .cache
            .read(|state| state.malformed_policies.get(name).cloned());
        return malformed.map_or(Ok(Next::Done), Err);
    };
    let rest =
        Duration::from_millis((snapshot.claims.len() / CLAIMS_PER_MILLISECOND_OF_REST) as u64);
    memory.rests_until = Some(rest.after(now));
    load_promotions(context, &snapshot, &mut memory.promotions).await?;
    let situation = Situation {
        policy: &snapshot.policy,
        claims: &snapshot.claims,
        revisions: &snapshot.revisions,
        runs: &snapshot
            .runs
            .iter()
            .map(Arc::as_ref)
            .collect::<Vec<&RevisionRollout>>(),
        promotions: &memory
            .promotions
            .values()
            .flatten()
            .collect::<Vec<&ClaimPromotion>>(),
        now,
    };
    let mut findings = Findings {
        obstacles: Obstacles {
            unlisted: unlisted(context, &snapshot).await?,
            refusal: None,
        },
        published: snapshot
            .policy
            .status
            .as_ref()
            .and_then(|status| status.published.clone()),
        wake: RESYNC.after(now),
    };
    let proven = proven(&situation);
    if snapshot.policy.spec.pin {
        let claims = snapshot.scratch.iter().chain(&snapshot.claims);
        pinning::pin_all(
            context,
            claims,
            proven.revision.as_deref(),
            &mut memory.pins,
            &mut findings,
        )
        .await;
    }
    if findings.obstacles.unlisted.is_none()
        && validate::policy_problems(&snapshot.policy.spec).is_empty()
    {
        start_run(
            context,
            &situation,
            proven.revision.as_deref(),
            &mut findings,
        )
        .await?;
    }
    let functions = functions::guarded(
        &situation,
        &snapshot.declared,
        proven.revision.as_deref(),
        findings.obstacles.unlisted.is_none(),
    );
    let status = PolicyStatus {
        functions,
        ..status(&situation, proven, findings.published, &findings.obstacles)
    };
    if snapshot.policy.status.as_ref() != Some(&status) {
        memory.count_write(now);
        store(context, &snapshot.policy, status).await?;
    }
    Ok(Next::at(findings.wake, now))
}

async fn store(
    context: &Context,
    policy: &RolloutPolicy,
    status: PolicyStatus,
) -> Result<(), ApiError> {
    let was = policy
        .status
        .as_ref()
        .and_then(|status| status.proven.as_ref());
    let news = status
        .proven
        .as_ref()
        .filter(|now| Some(*now) != was)
        .map(|now| format!("new claims start on {now}"));
    let updated = RolloutPolicy {
        status: Some(status),
        ..policy.clone()
    };
    let stored = context
        .writer
        .replace_status(&Object::from_typed(&updated))
        .await?;
    context.wakeups.wake(context.cache.write(|state| {
        // The watch may have told of an edit or a deletion since, which the answer must not undo.
        let is_newest = state
            .policies
            .get(policy.name())
            .is_some_and(|known| known.metadata == policy.metadata);
        if is_newest {
            state.observe(&stored)
        } else {
            Vec::new()
        }
    }));
    if let Some(news) = news {
        Event::normal("RevisionProven", news)
            .publish(context, &stored.reference())
            .await;
    }
    Ok(())
}
