//! Who uses each revision of a Composition, how it fared, and which revisions and stamped Functions can go.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    api::{
        promotion::{ClaimPromotion, PromotionPhase},
        reference::{ObjectRef, RevisionRef},
        rollout::RevisionRollout,
        rollout_status::Phase,
        selector::{Labels, has_all},
    },
    model::claim::Claim,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct StoredRevision {
    pub object: ObjectRef,
    pub reference: RevisionRef,
    pub labels: Labels,
    pub created: Timestamp,
    pub functions: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct StampedFunction {
    pub object: ObjectRef,
    /// The name that it was stamped from.
    pub base: String,
    pub created: Timestamp,
}

/// All that the cluster says about one Composition's revisions.
#[derive(Default)]
pub(crate) struct Uses {
    /// Oldest first.
    pub revisions: Vec<StoredRevision>,
    /// Of every Composition of the XRD, since a claim can refer to another's revision.
    pub claims: Vec<Claim>,
    pub proven: Option<String>,
    /// The Composition's own, oldest first.
    pub runs: Vec<RevisionRollout>,
    pub promotions: Vec<ClaimPromotion>,
    /// The labels by which an XRD or a claim chooses a revision.
    pub selectors: Vec<Labels>,
    /// The revisions whose names another Composition's text has.
    pub mentioned: BTreeSet<String>,
    pub stamped: Vec<StampedFunction>,
    /// The Functions that anything but these revisions calls.
    pub called_elsewhere: BTreeSet<String>,
}

/// Why a revision stays.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
pub(crate) enum KeptFor {
    Newest,
    Proven,
    InUse,
    Targeted,
    Rollback,
    Selected,
    Mentioned,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RevisionUse {
    #[serde(skip)]
    pub object: ObjectRef,
    #[serde(flatten)]
    pub reference: RevisionRef,
    pub created: Timestamp,
    pub claims: Vec<String>,
    pub functions: Vec<String>,
    /// Those that went to it, oldest first.
    pub runs: Vec<RunOutcome>,
    pub kept_for: Vec<KeptFor>,
}

#[derive(Debug, Serialize)]
pub(crate) struct RunOutcome {
    pub name: String,
    pub phase: Phase,
    pub verified: u32,
    pub failed: u32,
    /// Why it halted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Uses {
    /// Newest first.
    pub fn by_revision(&self) -> Vec<RevisionUse> {
        let mut users: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for claim in &self.claims {
            for revision in [claim.current(), claim.desired()]
                .into_iter()
                .flatten()
                .collect::<BTreeSet<&str>>()
            {
                users
                    .entry(revision)
                    .or_default()
                    .push(claim.reference().to_string());
            }
        }
        let returns = self.returns();
        let of_revision = |revision: &StoredRevision| {
            let name = revision.reference.name.as_str();
            let claims = users.get(name).cloned().unwrap_or_default();
            let is_newest_with = |labels: &Labels| {
                self.revisions
                    .iter()
                    .rfind(|other| has_all(&other.labels, labels))
                    .is_some_and(|newest| newest.reference.name == name)
            };
            let reasons = [
                (KeptFor::Newest, is_newest_with(&Labels::new())),
                (KeptFor::Proven, self.proven.as_deref() == Some(name)),
                (KeptFor::InUse, !claims.is_empty()),
                (
                    KeptFor::Targeted,
                    self.runs.iter().any(|run| self.may_go_to(run, revision)),
                ),
                (KeptFor::Rollback, returns.contains(name)),
                (KeptFor::Selected, self.selectors.iter().any(is_newest_with)),
                (KeptFor::Mentioned, self.mentioned.contains(name)),
            ];
            RevisionUse {
                object: revision.object.clone(),
                reference: revision.reference.clone(),
                created: revision.created,
                claims,
                functions: revision.functions.clone(),
                runs: self
                    .runs
                    .iter()
                    .filter_map(|run| outcome(run, name))
                    .collect(),
                kept_for: reasons
                    .into_iter()
                    .filter_map(|(reason, holds)| holds.then_some(reason))
                    .collect(),
            }
        };
        self.revisions.iter().rev().map(of_revision).collect()
    }

    /// A halted run can be retried, and so can the latest one for its holdouts.
    fn may_go_to(&self, run: &RevisionRollout, revision: &StoredRevision) -> bool {
        let is_latest = self
            .runs
            .last()
            .is_some_and(|latest| latest.name() == run.name());
        if matches!(run.phase(), Phase::Completed | Phase::Aborted) && !is_latest {
            return false;
        }
        let (asked, own) = (&run.spec.target, &revision.reference);
        match super::target_name(run) {
            Some(resolved) => resolved == own.name,
            None => {
                asked.name.as_ref() == Some(&own.name)
                    || asked
                        .revision
                        .is_some_and(|number| number.0 == own.revision)
                    || asked.digest.as_ref() == Some(&own.digest)
                    || asked
                        .match_labels
                        .as_ref()
                        .is_some_and(|labels| has_all(&revision.labels, labels))
            }
        }
    }

    /// The revisions that a rollback would take some claim to, or that a move under way has to do with.
    fn returns(&self) -> BTreeSet<&str> {
        let places: BTreeSet<(&str, &str)> = self
            .claims
            .iter()
            .flat_map(|claim| {
                [claim.current(), claim.desired()]
                    .map(|revision| Some((claim.reference().uid.as_str(), revision?)))
            })
            .flatten()
            .collect();
        let mut needed: BTreeSet<&str> = BTreeSet::new();
        for promotion in &self.promotions {
            let (spec, phase) = (&promotion.spec, promotion.phase());
            let is_running = self
                .runs
                .iter()
                .any(|run| run.run_ref() == spec.rollout && !run.phase().is_stopped());
            let is_open = matches!(phase, PromotionPhase::Moving | PromotionPhase::Verifying)
                || (is_running && !phase.is_final());
            needed.extend(is_open.then_some(spec.target.name.as_str()));
            if is_open || places.contains(&(&spec.claim.uid, &spec.target.name)) {
                needed.extend(
                    promotion
                        .status
                        .iter()
                        .filter_map(|status| Some(status.previous.as_ref()?.name.as_str())),
                );
            }
        }
        needed
    }

    /// The versions of this Composition's Functions that nothing calls once only `kept` are left. One that is younger
    /// than the newest revision may have been applied just ahead of its Composition.
    pub fn unused_functions(&self, kept: &[&RevisionUse]) -> Vec<&StampedFunction> {
        let is_called = |function: &StampedFunction| {
            self.revisions
                .iter()
                .any(|revision| revision.functions.contains(&function.object.name))
        };
        let own: BTreeSet<&str> = self
            .stamped
            .iter()
            .filter(|function| is_called(function))
            .map(|function| function.base.as_str())
            .collect();
        let newest = self.revisions.iter().map(|revision| revision.created).max();
        let is_unused = |function: &&StampedFunction| {
            let name = &function.object.name;
            (is_called(function)
                || (own.contains(function.base.as_str()) && Some(function.created) < newest))
                && !self.called_elsewhere.contains(name)
                && !kept
                    .iter()
                    .any(|revision| revision.functions.contains(name))
        };
        self.stamped.iter().filter(is_unused).collect()
    }
}

fn outcome(run: &RevisionRollout, revision: &str) -> Option<RunOutcome> {
    let status = run
        .status
        .as_ref()
        .filter(|_| super::target_name(run) == Some(revision))?;
    Some(RunOutcome {
        name: run.name().to_owned(),
        phase: status.phase,
        verified: status.counts.verified,
        failed: status.counts.failed,
        reason: status.halt.as_ref().map(|halt| halt.reason.clone()),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::{
        api::{
            promotion::{ClaimPromotionSpec, PromotionStatus},
            reference::Kind,
        },
        model::claim::{
            Facet,
            fixtures::{facet, unclaimed},
        },
    };

    fn at(second: u32) -> Timestamp {
        Timestamp::from_second(second.into()).unwrap()
    }

    fn reference(number: u32) -> RevisionRef {
        RevisionRef {
            name: format!("r{number}"),
            revision: number,
            digest: number.to_string(),
        }
    }

    fn run(name: &str, target: Value, phase: &str) -> RevisionRollout {
        from_value(json!({"metadata": {"name": name}, "spec": {"composition": "db", "target": target}, "status": {"phase": phase}})).unwrap()
    }

    fn uses() -> Uses {
        let revision = |number: u32| StoredRevision {
            reference: reference(number),
            labels: [(
                "channel".to_owned(),
                if number < 3 { "stable" } else { "beta" }.to_owned(),
            )]
            .into(),
            created: at(number * 10),
            functions: vec![format!("f-{number}")],
            ..StoredRevision::default()
        };
        let claim = unclaimed(Facet {
            revision: Some("r7".into()),
            ..facet("a")
        });
        let moved = |from: u32, to: u32| {
            let spec = ClaimPromotionSpec {
                claim: claim.reference().clone(),
                target: reference(to),
                ..ClaimPromotionSpec::default()
            };
            let status = PromotionStatus {
                phase: PromotionPhase::Verified,
                previous: Some(reference(from)),
                ..PromotionStatus::default()
            };
            ClaimPromotion {
                status: Some(status),
                ..ClaimPromotion::new("", spec)
            }
        };
        let stamped = |name: &str, second: u32| StampedFunction {
            object: Kind::default().named(None, name),
            base: name.split('-').next().unwrap().to_owned(),
            created: at(second),
        };
        Uses {
            revisions: (1..=10).map(revision).collect(),
            promotions: vec![moved(1, 6), moved(6, 7)],
            claims: vec![claim],
            proven: Some("r8".into()),
            runs: vec![
                run("old", json!({"revision": 3}), "Completed"),
                run("halted", json!({"name": "r4"}), "Halted"),
                run("next", json!({"digest": "9"}), "Pending"),
            ],
            selectors: vec![[("channel".to_owned(), "stable".to_owned())].into()],
            mentioned: ["r5".to_owned()].into(),
            stamped: vec![
                stamped("f-1", 1),
                stamped("f-3", 1),
                stamped("f-7", 1),
                stamped("f-lost", 50),
                stamped("f-early", 101),
                stamped("g-1", 1),
            ],
            called_elsewhere: ["f-3".to_owned()].into(),
        }
    }

    #[test]
    fn a_revision_stays_for_each_thing_that_needs_it() {
        use KeptFor::*;
        let kept: Vec<Vec<KeptFor>> = uses()
            .by_revision()
            .into_iter()
            .rev()
            .map(|revision| revision.kept_for)
            .collect();
        let expected: [&[KeptFor]; 10] = [
            &[],
            &[Selected],
            &[],
            &[Targeted],
            &[Mentioned],
            &[Rollback],
            &[InUse],
            &[Proven],
            &[Targeted],
            &[Newest],
        ];
        assert_eq!(kept, expected);
    }

    #[test]
    fn a_stamped_function_goes_with_the_last_revision_that_calls_it() {
        let uses = uses();
        let all = uses.by_revision();
        let kept: Vec<&RevisionUse> = all
            .iter()
            .filter(|revision| !revision.kept_for.is_empty())
            .collect();
        let unused: Vec<&str> = uses
            .unused_functions(&kept)
            .iter()
            .map(|function| function.object.name.as_str())
            .collect();
        assert_eq!(unused, ["f-1", "f-lost"]);
    }
}
