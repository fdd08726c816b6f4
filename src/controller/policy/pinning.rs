//! Writes a policy's pins. The cache says which claims to look at; each is then read, and patched as it was read.

use futures::{StreamExt, stream};

use super::Findings;
use crate::{
    api::names::HOLD,
    cluster::access::ApiError,
    controller::{context::Context, events::Event},
    crossplane::{claim_reader, subject::Subject},
    decide::{
        policy::pins::{Pin, PinLedger, RELAY_AFTER, pin},
        promotion::patch::pin_patch,
    },
    model::claim::Claim,
};

/// After this many the pass goes on to its status, so that a large fleet shows progress.
const PINS_PER_PASS: usize = 200;
const PINS_AT_ONCE: usize = 8;

pub async fn pin_all<'a>(
    context: &Context,
    claims: impl Iterator<Item = &'a Claim>,
    proven: Option<&str>,
    ledger: &mut PinLedger,
    findings: &mut Findings,
) {
    let now = context.now();
    ledger.forget_old(now);
    let mut due: Vec<&Claim> = Vec::new();
    for claim in claims {
        let not_before = match (pin(claim, proven), &claim.composite) {
            (Pin::Write(_), _) => ledger.resting_until(&claim.reference().uid),
            (Pin::Relay(_), Some(composite)) => Some(RELAY_AFTER.after(composite.created)),
            _ => continue,
        };
        match not_before.filter(|moment| *moment > now) {
            Some(moment) => findings.wake_by(moment),
            None => due.push(claim),
        }
    }
    // New claims cannot start until they are pinned.
    due.sort_by_key(|claim| claim.current().is_some());
    for batch in due.chunks(PINS_PER_PASS) {
        let attempts: Vec<_> = batch
            .iter()
            .map(|claim| pin_one(context, claim, proven))
            .collect();
        let outcomes: Vec<Result<bool, ApiError>> = stream::iter(attempts)
            .buffered(PINS_AT_ONCE)
            .collect()
            .await;
        for (claim, outcome) in batch.iter().zip(&outcomes) {
            match outcome {
                Ok(true) => ledger.record(&claim.reference().uid, now),
                Ok(false) => {}
                Err(error) => {
                    findings.report(format_args!("pin {}", claim.reference()), error, now)
                }
            }
        }
        // A write wakes the next pass. Claims that are refused must not keep those behind them from their turn.
        if outcomes.contains(&Ok(true)) {
            break;
        }
    }
}

/// Whether it wrote.
async fn pin_one(
    context: &Context,
    cached: &Claim,
    proven: Option<&str>,
) -> Result<bool, ApiError> {
    let catalog = context.cache.catalog();
    let Some(subject) = Subject::load(&*context.reader, &catalog, cached.reference()).await? else {
        return Ok(false);
    };
    let Some(claim) = claim_reader::claim_of(&subject, &catalog)
        .filter(|claim| claim.composition() == cached.composition())
    else {
        return Ok(false);
    };
    // The cache may have seen a composite before its claim, which is the one to write to.
    if let Some(owner) = claim
        .edited
        .partner
        .as_deref()
        .filter(|_| !claim.is_claimed())
        && context.reader.get(owner).await?.is_some()
    {
        return Ok(false);
    }
    let path = subject.layout.path();
    match (
        pin(&claim, proven),
        claim.composite.clone().zip(subject.composite.as_ref()),
    ) {
        (Pin::Write(revision), _) => {
            let patch = pin_patch(&claim, subject.claim.resource_version(), path, revision);
            context.writer.merge(claim.reference(), &patch).await?;
            told(&claim, revision)
                .publish(context, claim.reference())
                .await;
        }
        (Pin::Relay(revision), Some((composite, object))) => {
            let bare = Claim {
                edited: composite.clone(),
                composite: Some(composite),
            };
            let patch = pin_patch(&bare, object.resource_version(), path, revision);
            context.writer.merge(bare.reference(), &patch).await?;
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn told(claim: &Claim, revision: &str) -> Event {
    let (policy, place) = (
        claim.composition().unwrap_or_default(),
        claim.current().map_or("the proven", |_| "its"),
    );
    let note = format!(
        "the RolloutPolicy {policy} pinned it to {place} revision, {revision}. Rollouts move it from now on; the \
         annotation {HOLD} keeps it out of them"
    );
    Event::normal("RevisionPinned", note)
}
