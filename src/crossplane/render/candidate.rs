//! The revision that a Composition would become if it were published.

use serde_json::json;

use super::Platform;
use crate::{
    cluster::access::ApiError,
    crossplane::{
        catalog::EXTENSIONS,
        revision::{COMPOSITION_LABEL, Revision, composition_kind, revision_kind},
    },
    model::{object::Object, problem::Problem},
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum CandidateError {
    /// The API server would refuse the Composition, or it would move no claim.
    #[error(transparent)]
    Refused(#[from] Problem),
    #[error(transparent)]
    Api(#[from] ApiError),
}

pub(crate) async fn candidate(
    platform: &Platform,
    composition: &Object,
) -> Result<Revision, CandidateError> {
    match unpublished(platform, composition).await? {
        (revision, Some(_)) => Ok(revision),
        (_, None) => {
            let message = format!(
                "the cluster has no Composition {}, so no claim would move",
                composition.name()
            );
            Err(Problem::new("metadata.name", message).into())
        }
    }
}

/// With the newest published revision, unless the Composition is new.
pub(crate) async fn unpublished(
    platform: &Platform,
    composition: &Object,
) -> Result<(Revision, Option<Revision>), CandidateError> {
    let (name, schema) = (
        composition.name(),
        platform.schema(&composition_kind()).await?,
    );
    let mut stored = json!({"spec": composition.0["spec"]});
    schema.fill_defaults(&mut stored);
    if let Some(violation) = schema.violations(&stored).first() {
        return Err(Problem::new(violation.path.to_string(), &violation.flaw).into());
    }
    let Some(mut spec) = stored["spec"].as_object().cloned() else {
        return Err(Problem::new("spec", "is missing").into());
    };
    let newest = Revision::of(&*platform.reader, name).await?.pop();
    let mode = if spec.contains_key("pipeline") {
        "Pipeline"
    } else {
        "Resources"
    };
    spec.entry("mode").or_insert_with(|| mode.into());
    spec.insert(
        "revision".to_owned(),
        newest
            .as_ref()
            .map_or(1, |newest| newest.reference.revision.saturating_add(1))
            .into(),
    );
    let mut labels = composition.labels();
    labels.insert(COMPOSITION_LABEL.to_owned(), name.to_owned());
    let metadata = json!({"name": format!("{name}-candidate"), "labels": labels});
    let revision = Revision::new(Object(
        json!({"apiVersion": EXTENSIONS, "kind": revision_kind().kind, "metadata": metadata, "spec": spec}),
    ));
    if let Some(composes) = newest
        .as_ref()
        .map(Revision::composes)
        .filter(|composes| *composes != revision.composes())
    {
        let message = format!(
            "cannot be changed; it is {} {}",
            composes.api_version, composes.kind
        );
        return Err(Problem::new("spec.compositeTypeRef", message).into());
    }
    Ok((revision, newest))
}
