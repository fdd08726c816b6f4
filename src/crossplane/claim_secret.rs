//! Reads what it takes to choose a claim's connection Secret.

use super::{subject::Subject, tree_reader::owned_by};
use crate::{
    cluster::access::{ApiError, Reader, SecretData},
    decide::gate::secret_choice::{
        SecretCandidate, SecretChoice, SecretNeeds, choose, places, written_by,
    },
    model::name::is_object_name,
};

/// The Secret that the claim names, or else the one in its tree. `namespace` confines the search.
pub(crate) async fn find(
    reader: &dyn Reader,
    subject: &Subject,
    namespace: Option<&str>,
    needs: &SecretNeeds<'_>,
) -> Result<SecretChoice, ApiError> {
    if let Some(named) = written_by(&subject.claim) {
        return Ok(SecretChoice::Found(named));
    }
    let trees = match &subject.composite {
        Some(composite) => owned_by(reader, composite).await?,
        None => Vec::new(),
    };
    let found = trees
        .first()
        .map(|tree| places(tree, namespace))
        .unwrap_or_default();
    let mut candidates = Vec::new();
    for (place, origin) in found {
        if !is_object_name(&place.namespace) || !is_object_name(&place.name) {
            continue;
        }
        let secret = reader.secret(&place.namespace, &place.name).await?;
        let keys = secret.map(|SecretData(values)| {
            let filled = values.into_iter().filter(|(_, value)| !value.is_empty());
            filled.map(|(key, _)| key).collect()
        });
        candidates.push(SecretCandidate {
            place,
            origin,
            keys,
        });
    }
    Ok(choose(&candidates, needs))
}
