//! Taking claims off Automatic without moving them, and back.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    api::{duration::Duration, names},
    decide::promotion::patch::MAX_WRITES,
    model::{
        claim::{Claim, UpdatePolicy},
        field_path::FieldPath,
    },
};

/// How long a claim's own ref gets to reach its new composite before revroll carries it there.
pub const RELAY_AFTER: Duration = Duration::from_secs(5);
/// A claim that was pinned `MAX_WRITES` times within this long is left alone for the rest of it.
pub const FIGHT_WINDOW: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pin<'a> {
    /// Its composite is Manual and has a revision.
    Done,
    /// Set Manual and this revision on the claim.
    Write(&'a str),
    /// The claim asks for this revision, and its Manual composite has none. Admission cannot tell Crossplane's
    /// client-side claim syncer from its choice of the newest revision, so it may be refusing both.
    Relay(&'a str),
    /// The claim says Manual, and its composite does not yet.
    Syncing,
    /// This manager declares Automatic or the ref, and would take a pin back.
    Managed(&'a str),
    /// It is being deleted, or has no revision to stay on.
    Nothing,
}

/// A claim stays on the revision that it has. A new one starts on `proven`.
pub fn pin<'a>(claim: &'a Claim, proven: Option<&'a str>) -> Pin<'a> {
    let is_manual = claim.policy() == UpdatePolicy::Manual;
    let says_manual = claim.edited.policy == Some(UpdatePolicy::Manual);
    let asked = claim
        .edited
        .revision
        .as_deref()
        .filter(|_| says_manual || is_manual);
    // A gate's copy exists to try the target, which it names even while it selects it under Automatic.
    let tried = claim
        .edited
        .revision
        .as_deref()
        .filter(|_| claim.edited.scratch);
    match (claim.current(), asked, claim.manager()) {
        _ if claim.is_deleting() || claim.composite.is_none() => Pin::Nothing,
        (Some(_), ..) if is_manual => Pin::Done,
        (None, Some(asked), _) if is_manual => Pin::Relay(asked),
        (Some(_), ..) | (_, Some(_), _) if says_manual => Pin::Syncing,
        (.., Some(manager)) => Pin::Managed(manager),
        (current, ..) => current
            .or(tried)
            .or(proven)
            .map_or(Pin::Nothing, Pin::Write),
    }
}

/// Whether Crossplane would move the claim to a new revision by itself.
pub fn would_jump(claim: &Claim) -> bool {
    claim.composite.is_some() && claim.policy() == UpdatePolicy::Automatic && !claim.is_deleting()
}

/// A merge patch that gives a pinned claim Automatic back. It leaves the ref, since removing it can block the claim's
/// sync, and writes the policy out, since the client-side syncer would fill an absent one in from the composite.
pub fn unpin_patch(claim: &Claim, resource_version: &str, path: &[&str]) -> Value {
    let fields = json!({"compositionUpdatePolicy": UpdatePolicy::Automatic});
    let mut patch = FieldPath::of(path).nest(fields);
    patch["metadata"] = json!({
        "uid": claim.reference().uid,
        "resourceVersion": resource_version,
        "annotations": {names::PINNED_FROM: null},
    });
    patch
}

/// Recent pins by claim UID, so that revroll does not fight something that keeps writing Automatic back.
#[derive(Debug, Default)]
pub struct PinLedger(HashMap<String, Vec<Timestamp>>);

impl PinLedger {
    pub fn record(&mut self, uid: &str, now: Timestamp) {
        self.0.entry(uid.to_owned()).or_default().push(now);
    }

    pub fn forget_old(&mut self, now: Timestamp) {
        self.0.retain(|_, times| {
            times.retain(|time| FIGHT_WINDOW.after(*time) > now);
            !times.is_empty()
        });
    }

    /// When the claim may be pinned again, if it may not be now.
    pub fn resting_until(&self, uid: &str) -> Option<Timestamp> {
        let times = self
            .0
            .get(uid)
            .filter(|times| times.len() >= MAX_WRITES as usize)?;
        times.first().map(|first| FIGHT_WINDOW.after(*first))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::claim::{Facet, fixtures::*};

    #[test]
    fn a_new_scratch_claim_is_pinned_to_its_target_and_not_to_the_proven_revision() {
        let automatic = Facet {
            policy: Some(UpdatePolicy::Automatic),
            revision: None,
            ..facet("copy")
        };
        let new = |scratch| {
            claimed(
                Facet {
                    scratch,
                    revision: Some("target".into()),
                    ..automatic.clone()
                },
                automatic.clone(),
            )
        };
        assert!(matches!(
            pin(&new(true), Some("proven")),
            Pin::Write("target")
        ));
        assert!(matches!(
            pin(&new(false), Some("proven")),
            Pin::Write("proven")
        ));
    }
}
