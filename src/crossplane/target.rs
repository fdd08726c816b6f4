//! Turning a run's spec into rules and a revision that exist.

use super::revision::{Revision, composition_kind, revision_kind};
use crate::{
    api::{
        names::ROLLOUT_LABEL,
        policy::RolloutPolicy,
        promotion::ClaimPromotion,
        reference::{Kind, RevisionRef},
        rollout::RevisionRollout,
        rollout_status::ResolvedTarget,
        selector::{as_query, has_all},
    },
    cluster::access::{ApiError, Reader},
    decide::spec::validate,
    model::{name::is_name_for_label, package::Package, problem::Problem},
};

const DESTINATION: &str = "spec.target.composition";

#[derive(Clone, Debug, PartialEq)]
pub enum Resolution {
    Revision(Box<Revision>),
    /// Each claim has its own.
    Rollback,
    /// The spec names a revision that may still be published.
    Awaited(Problem),
    Invalid(Problem),
}

/// Fills in what the run takes from its policy, and returns its mistakes.
pub async fn prepare(
    reader: &dyn Reader,
    run: &mut RevisionRollout,
) -> Result<Vec<Problem>, ApiError> {
    let policy = policy_of(reader, run).await?;
    Ok(match validate::missing_policy(&run.spec, policy.as_ref()) {
        Some(problem) => vec![problem],
        None => validate::take_policy(run, policy.as_ref()),
    })
}

pub(crate) async fn policy_of(
    reader: &dyn Reader,
    run: &RevisionRollout,
) -> Result<Option<RolloutPolicy>, ApiError> {
    match reader.get_typed(None, &run.spec.composition).await {
        // `plan` works where revroll is not installed, and a name that is none is reported by `resolve`.
        Err(ApiError::UnknownKind(_)) => Ok(None),
        Err(_) if !is_name_for_label(&run.spec.composition) => Ok(None),
        other => other,
    }
}

pub async fn resolve(reader: &dyn Reader, run: &RevisionRollout) -> Result<Resolution, ApiError> {
    let (composition, target) = (run.spec.destination(), &run.spec.target);
    let may_come = target.match_labels.is_some() || target.digest.is_some();
    let missing = |field: &str, message: String| {
        let problem = Problem::new(field, message);
        Ok(if may_come {
            Resolution::Awaited(problem)
        } else {
            Resolution::Invalid(problem)
        })
    };
    let mut kinds: Vec<Kind> = Vec::new();
    for name in run.spec.compositions() {
        let found = if is_name_for_label(name) {
            reader.get(&composition_kind().named(None, name)).await?
        } else {
            None
        };
        let Some(found) = found else {
            let field = if name == run.spec.composition {
                "spec.composition"
            } else {
                DESTINATION
            };
            return missing(
                field,
                format!("there is no Composition {name}; see `kubectl get compositions`"),
            );
        };
        kinds.push(Revision::new(found).composes());
    }
    if let [one, other] = &kinds[..]
        && !one.same_as(other)
    {
        let message = format!(
            "one Composition is for {one} and the other for {other}; a claim cannot change its kind"
        );
        return Ok(Resolution::Invalid(Problem::new(DESTINATION, message)));
    }
    if let Some(earlier) = &target.before {
        return check_rollback(reader, run, earlier).await;
    }
    let revisions = Revision::of(reader, composition).await?;
    let wanted = |revision: &&Revision| {
        target
            .revision
            .is_none_or(|number| number.0 == revision.reference.revision)
            && target
                .name
                .as_ref()
                .is_none_or(|name| name == revision.name())
            && target
                .digest
                .as_ref()
                .is_none_or(|digest| *digest == revision.reference.digest)
            && target
                .match_labels
                .as_ref()
                .is_none_or(|labels| has_all(&revision.object.labels(), labels))
    };
    if let Some(found) = revisions.iter().rfind(wanted) {
        return Ok(Resolution::Revision(Box::new(found.clone())));
    }
    let newest = revisions.last().map_or("it has none".to_owned(), |last| {
        format!("its newest is {}", last.reference)
    });
    let lacks =
        |what: String| format!("the Composition {composition} has no revision {what}; {newest}");
    match (&target.revision, &target.name, &target.match_labels) {
        (Some(number), ..) => missing("spec.target.revision", lacks(number.to_string())),
        (_, Some(name), _) => match reader.get(&revision_kind().named(None, name)).await {
            Ok(Some(other)) => {
                let owner = Revision::new(other).composition().to_owned();
                missing(
                    "spec.target.name",
                    format!("{name} belongs to the Composition {owner}, not to {composition}"),
                )
            }
            Ok(None) | Err(ApiError::Malformed(_)) => {
                missing("spec.target.name", lacks(name.clone()))
            }
            Err(error) => Err(error),
        },
        (.., Some(labels)) => missing(
            "spec.target.matchLabels",
            lacks(format!("labelled {} yet", as_query(labels))),
        ),
        _ => missing(
            "spec.target.digest",
            lacks("with that digest yet".to_owned()),
        ),
    }
}

/// A deleted run can still be rolled back, from the promotions that it left.
async fn check_rollback(
    reader: &dyn Reader,
    run: &RevisionRollout,
    earlier: &str,
) -> Result<Resolution, ApiError> {
    let undone = if is_name_for_label(earlier) && earlier != run.name() {
        match reader.get_typed::<RevisionRollout>(None, earlier).await? {
            Some(found) => Some(found),
            None => recover(reader, earlier).await?,
        }
    } else {
        None
    };
    let message = match undone.map(|undone| {
        (
            undone.spec.destination().to_owned(),
            undone.spec.composition,
        )
    }) {
        Some((destination, composition)) if composition == run.spec.composition => {
            let message = format!(
                "{earlier} moved claims to the Composition {destination}, so name that here"
            );
            let is_same = destination == run.spec.destination();
            return Ok(if is_same {
                Resolution::Rollback
            } else {
                Resolution::Invalid(Problem::new(DESTINATION, message))
            });
        }
        Some((_, other)) => format!("{earlier} is a run of the Composition {other}"),
        None => format!("there is no other run {earlier}; see `kubectl get revisionrollouts`"),
    };
    Ok(Resolution::Invalid(Problem::new(
        "spec.target.before",
        message,
    )))
}

/// As much of a deleted run as its promotions tell.
pub(crate) async fn recover(
    reader: &dyn Reader,
    name: &str,
) -> Result<Option<RevisionRollout>, ApiError> {
    let left: Vec<ClaimPromotion> = reader
        .list_typed(&format!("{ROLLOUT_LABEL}={name}"))
        .await?;
    let newest = left
        .into_iter()
        .max_by_key(|promotion| promotion.metadata.creation_timestamp.clone());
    Ok(newest.map(|ClaimPromotion { spec, .. }| {
        let mut run = RevisionRollout::new(name, Default::default());
        run.metadata.uid = Some(spec.rollout.uid);
        run.spec.composition = spec.composition;
        run.spec.target.composition = spec.target_composition;
        run
    }))
}

/// What is stored of the target, so that any later change to it shows.
pub async fn fix(reader: &dyn Reader, revision: &Revision) -> Result<ResolvedTarget, ApiError> {
    let RevisionRef {
        name,
        revision: number,
        digest,
    } = revision.reference.clone();
    let functions = revision.function_packages(reader).await?;
    Ok(ResolvedTarget {
        name,
        revision: number,
        uid: revision.object.uid().to_owned(),
        digest,
        functions,
    })
}

/// Whether a revision is still the one that was planned.
pub(crate) enum TargetCheck {
    Unchanged(Revision),
    /// A sentence on how.
    Changed(String),
}

pub(crate) async fn check_digest(
    reader: &dyn Reader,
    name: &str,
    digest: &str,
) -> Result<TargetCheck, ApiError> {
    Ok(match Revision::get(reader, name).await? {
        None => TargetCheck::Changed(format!("the revision {name} was deleted")),
        Some(revision) if revision.reference.digest != digest => {
            TargetCheck::Changed(format!("the revision {name} was edited in place"))
        }
        Some(revision) => TargetCheck::Unchanged(revision),
    })
}

/// As `check_digest`, and the Functions that it calls must be the same packages too.
pub(crate) async fn check(
    reader: &dyn Reader,
    fixed: &ResolvedTarget,
) -> Result<TargetCheck, ApiError> {
    let revision = match check_digest(reader, &fixed.name, &fixed.digest).await? {
        TargetCheck::Unchanged(revision) => revision,
        changed => return Ok(changed),
    };
    let now = revision.function_packages(reader).await?;
    // One that was not installed yet has run no code that a plan could rest on.
    let changed = fixed.functions.keys().find(|name| {
        let both = fixed.functions.get(*name).zip(now.get(*name));
        !both.is_some_and(|(was, is)| Package(was).is_same_code("", Package(is)))
    });
    Ok(changed.map_or(TargetCheck::Unchanged(revision), |name| {
        let [was, is] = [&fixed.functions, &now]
            .map(|packages| packages.get(name).map_or("none", String::as_str));
        TargetCheck::Changed(format!(
            "the package of the Function {name} changed from {was} to {is}"
        ))
    }))
}
