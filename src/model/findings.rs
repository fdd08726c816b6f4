//! What the inventory flags about a claim.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::claim::{Claim, UpdatePolicy};

pub(crate) const REKEYING: &str = "revroll has paused its composite resource to rewrite keys; if that lasts, see `revroll docs composite-left-paused`";

#[derive(Clone, Debug, PartialEq)]
pub struct RevisionSummary {
    pub name: String,
    pub composition: String,
    pub number: u32,
    pub created: Timestamp,
}

/// Every CompositionRevision, by name.
pub type Revisions = BTreeMap<String, RevisionSummary>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
pub enum FindingKind {
    MissingRevision,
    ForeignRevision,
    IgnoredSelector,
    Paused,
    Unbound,
    Deleting,
    ManagedElsewhere,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub reason: FindingKind,
    pub message: String,
}

pub fn findings(claim: &Claim, revisions: &Revisions) -> Vec<Finding> {
    let mut found: Vec<Finding> = Vec::new();
    let mut flag = |reason: FindingKind, message: String| found.push(Finding { reason, message });
    if let Some(name) = claim.desired() {
        match revisions.get(name) {
            None => flag(
                FindingKind::MissingRevision,
                format!("it refers to revision {name}, which does not exist"),
            ),
            Some(revision)
                if claim
                    .composition()
                    .is_some_and(|own| own != revision.composition) =>
            {
                flag(
                    FindingKind::ForeignRevision,
                    format!(
                        "it refers to {name}, a revision of the Composition {}",
                        revision.composition
                    ),
                )
            }
            Some(_) => {}
        }
    }
    if claim.policy() == UpdatePolicy::Manual && !claim.revision_selector().is_empty() {
        flag(
            FindingKind::IgnoredSelector,
            "its compositionRevisionSelector has no effect under Manual".to_owned(),
        );
    }
    if claim.is_paused() {
        flag(FindingKind::Paused, PAUSED.to_owned());
    }
    if claim.rekeying().is_some() {
        flag(FindingKind::Paused, REKEYING.to_owned());
    }
    if claim.is_unbound() {
        flag(FindingKind::Unbound, why_unbound(claim));
    }
    if claim.is_deleting() {
        flag(FindingKind::Deleting, DELETING.to_owned());
    }
    if let Some(manager) = claim.manager() {
        flag(
            FindingKind::ManagedElsewhere,
            format!("{manager} declares its revision or Automatic"),
        );
    }
    found
}

pub const PAUSED: &str = "it or its composite has the annotation crossplane.io/paused";
pub const DELETING: &str = "it is being deleted";

pub fn why_unbound(claim: &Claim) -> String {
    match (&claim.composite, &claim.edited.partner) {
        (None, _) => "it is bound to no composite resource".to_owned(),
        (Some(_), Some(lost)) if !claim.is_claimed() => {
            format!("it names the claim {lost}, which is not bound to it")
        }
        _ => "its composite has selected no revision yet".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::claim::{Facet, fixtures::*};

    fn flagged(facet: Facet) -> Vec<FindingKind> {
        let revision = |name: &str, composition: &str| {
            let (name, composition) = (name.to_owned(), composition.to_owned());
            (
                name.clone(),
                RevisionSummary {
                    name,
                    composition,
                    number: 1,
                    created: Timestamp::UNIX_EPOCH,
                },
            )
        };
        let revisions = Revisions::from([
            revision("postgres-8", "postgres"),
            revision("mysql-1", "mysql"),
        ]);
        findings(&unclaimed(facet), &revisions)
            .iter()
            .map(|finding| finding.reason)
            .collect()
    }

    #[test]
    fn flags_each_oddity_and_nothing_else() {
        let selector = [("channel".to_owned(), "stable".to_owned())].into();
        assert_eq!(flagged(facet("a")), []);
        assert_eq!(
            flagged(Facet {
                revision: Some("gone".into()),
                ..facet("a")
            }),
            [FindingKind::MissingRevision]
        );
        assert_eq!(
            flagged(Facet {
                revision: Some("mysql-1".into()),
                ..facet("a")
            }),
            [FindingKind::ForeignRevision]
        );
        assert_eq!(
            flagged(Facet {
                revision_selector: selector,
                ..facet("a")
            }),
            [FindingKind::IgnoredSelector]
        );
        assert_eq!(
            flagged(Facet {
                revision: None,
                ..facet("a")
            }),
            [FindingKind::Unbound]
        );
        assert_eq!(
            flagged(Facet {
                paused: true,
                deleting: true,
                ..facet("a")
            }),
            [FindingKind::Paused, FindingKind::Deleting]
        );
    }
}
