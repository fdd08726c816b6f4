//! The `RolloutPolicy` reconciler: pins claims, starts runs, and keeps the status that the admission guards read.

mod pinning;

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use jiff::Timestamp;

use super::{cache::State, context::Context, events::Event, queue::Next};
use crate::{
    api::{
        duration::Duration,
        names::ROLLOUT_LABEL,
        policy::{PolicyStatus, RolloutPolicy, Start},
        promotion::{ClaimPromotion, PromotionPhase},
        reference::Kind,
        rollout::RevisionRollout,
        rollout_status::Phase,
    },
    cluster::access::ApiError,
    crossplane::revision::Revision,
    decide::{
        policy::{
            Situation,
            collect::{Collection, collection},
            pins::PinLedger,
            proven::{is_unread_rollback, proven},
            publish::{Publication, marker, publication},
            status::{Obstacles, status},
            support::newest_first,
        },
        spec::validate,
    },
    model::{
        claim::{Claim, FacetRole},
        findings::Revisions,
        object::Object,
    },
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

/// A copy of what the cache knows of one Composition.
struct PolicyInputs {
    policy: Arc<RolloutPolicy>,
    claims: Vec<Claim>,
    /// What gates created is not counted, but admission holds it back like any claim.
    scratch: Vec<Claim>,
    revisions: Revisions,
    /// Oldest first.
    runs: Vec<Arc<RevisionRollout>>,
}

impl PolicyInputs {
    fn take(state: &State, name: &str) -> Option<Self> {
        let policy = state.policies.get(name)?.clone();
        let composites = state
            .roster
            .facets()
            .filter(|facet| facet.role == FacetRole::Composite);
        let own = composites.filter(|facet| facet.composition.as_deref() == Some(name));
        let (scratch, claims) = own
            .filter_map(|facet| state.roster.claim(&facet.object))
            .partition(|claim| state.roster.is_scratch(claim));
        let revisions = newest_first(&state.revisions, name)
            .into_iter()
            .map(|one| (one.name.clone(), one.clone()));
        let mut runs: Vec<Arc<RevisionRollout>> = state.runs_of(name).cloned().collect();
        runs.sort_by_key(|run| {
            let started = run
                .status
                .as_ref()
                .and_then(|status| status.started_at)
                .unwrap_or(Timestamp::MAX);
            (run.metadata.creation_timestamp.clone(), started)
        });
        Some(Self {
            policy,
            claims,
            scratch,
            revisions: revisions.collect(),
            runs,
        })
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
        return Ok(Next::Done);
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
    let status = status(&situation, proven, findings.published, &findings.obstacles);
    if snapshot.policy.status.as_ref() != Some(&status) {
        memory.count_write(now);
        store(context, &snapshot.policy, status).await?;
    }
    Ok(Next::at(findings.wake, now))
}

/// The promotions that a policy reads: a new rollback's verified ones, and the latest run's holdouts.
async fn load_promotions(
    context: &Context,
    snapshot: &PolicyInputs,
    loaded: &mut HashMap<String, Vec<ClaimPromotion>>,
) -> Result<(), ApiError> {
    let policy = &snapshot.policy;
    let rollbacks = snapshot
        .runs
        .iter()
        .filter(|run| is_unread_rollback(policy, run));
    let latest = snapshot.runs.last().filter(|run| {
        let has_holdouts = run
            .status
            .as_ref()
            .is_some_and(|status| status.counts.held > 0);
        policy.spec.start == Start::OnPublish
            && run.phase() == Phase::Completed
            && has_holdouts
            && !run.is_rollback()
    });
    let wanted: Vec<&Arc<RevisionRollout>> = rollbacks.chain(latest).collect();
    loaded.retain(|uid, _| wanted.iter().any(|run| run.run_ref().uid == *uid));
    for run in wanted {
        if let Entry::Vacant(slot) = loaded.entry(run.run_ref().uid) {
            let phase = if run.is_rollback() {
                PromotionPhase::Verified
            } else {
                PromotionPhase::Held
            };
            let selector = format!("{ROLLOUT_LABEL}={}", run.name());
            let mut kept: Vec<ClaimPromotion> = Vec::new();
            let mut keep = |object: Object| {
                kept.extend(
                    object
                        .parse()
                        .ok()
                        .filter(|one: &ClaimPromotion| one.phase() == phase),
                )
            };
            context
                .reader
                .for_each(&Kind::of::<ClaimPromotion>(), None, &selector, &mut keep)
                .await?;
            slot.insert(kept);
        }
    }
    Ok(())
}

/// Which of the Composition's kinds the cache has not listed, if any.
async fn unlisted(context: &Context, snapshot: &PolicyInputs) -> Result<Option<String>, ApiError> {
    let kind = match (snapshot.claims.first(), snapshot.revisions.keys().next()) {
        (Some(claim), _) => claim.reference().kind(),
        (None, Some(name)) => match Revision::get(&*context.reader, name).await? {
            Some(revision) => revision.composes(),
            None => return Ok(None),
        },
        (None, None) => return Ok(None),
    };
    Ok(context.cache.read(|state| {
        let missing = state
            .catalog
            .defining(&kind)?
            .kinds()
            .find(|kind| !state.listed.contains(kind))?;
        Some(format!(
            "{missing} has not been listed yet; `revroll doctor` checks the controller's rights"
        ))
    }))
}

/// Starts the run of a new revision, or else a follow-up, if one is due.
async fn start_run(
    context: &Context,
    situation: &Situation<'_>,
    proven: Option<&str>,
    findings: &mut Findings,
) -> Result<(), ApiError> {
    let is_taken = |name: &str| context.cache.read(|state| state.runs.contains_key(name));
    let newest = newest_first(situation.revisions, situation.policy.name())
        .first()
        .copied();
    let Some(newest) = newest else { return Ok(()) };
    let mark = Some(marker(&newest.name, newest.number));
    if findings.published != mark {
        let Some(revision) = Revision::get(&*context.reader, &newest.name).await? else {
            return Ok(());
        };
        let is_settled = match publication(
            situation,
            (&revision.reference, &revision.object.labels()),
            proven,
            is_taken,
        ) {
            Publication::Settled => true,
            Publication::Open => false,
            Publication::Start(run) => create(context, situation, &run, findings).await,
        };
        if is_settled {
            findings.published = mark;
        }
        return Ok(());
    }
    let parents_available = |claim: &Claim| {
        context
            .cache
            .read(|state| state.roster.kin(claim).trouble.is_none())
    };
    match collection(situation, proven, parents_available, is_taken) {
        Collection::Nothing => {}
        Collection::Later(moment) => findings.wake_by(moment),
        Collection::Start(run) => drop(create(context, situation, &run, findings).await),
    }
    Ok(())
}

/// A run that the cache has not seen yet has the same name, so a second attempt ends in a conflict and not in a twin.
async fn create(
    context: &Context,
    situation: &Situation<'_>,
    run: &RevisionRollout,
    findings: &mut Findings,
) -> bool {
    let created = context.create(run).await;
    match &created {
        Ok(_) => {
            let policy = Object::from_typed(situation.policy).reference();
            Event::normal("RolloutStarted", format!("started the run {}", run.name()))
                .publish(context, &policy)
                .await;
        }
        Err(error) => findings.report(
            format_args!("create the run {}", run.name()),
            error,
            situation.now,
        ),
    }
    created.is_ok()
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
