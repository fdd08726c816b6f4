//! The API server's own verdict on a simulated move: admission, validation and immutability.

use std::{collections::BTreeSet, sync::Arc};

use futures::{StreamExt, stream};

use crate::{
    cluster::access::ApiError,
    crossplane::render::{Look, platform::DryRun},
    decide::resources::diff::content,
    model::{
        field_path::FieldPath,
        health::Trouble,
        reason::Reason,
        stand_in::is_invented,
        tree::{Applied, Tree},
    },
    providers::error_text::recognise,
};

/// How the API server refuses a user who may write an object, but not its owner reference or the rights that it grants.
const LACKING_RIGHTS: [&str; 3] = [
    "cannot set blockOwnerDeletion",
    "cannot set an ownerRef",
    "attempting to grant RBAC permissions",
];

const DRY_RUNS_AT_ONCE: usize = 8;

/// `future` with each of `keys` as a dry run returned or refused it. `None` if no dry run is wanted or allowed.
pub async fn confirm(
    look: &Look<'_>,
    future: &Tree,
    keys: BTreeSet<&str>,
    current: Option<&Tree>,
) -> Result<Option<Tree>, ApiError> {
    let mode = look.platform.dry_run;
    if mode == DryRun::Never || (keys.is_empty() && mode != DryRun::Required) {
        return Ok(None);
    }
    let (mut confirmed, current) = (
        future.clone(),
        current.map(Tree::resources).unwrap_or_default(),
    );
    let resources = future.resources();
    let requests: Vec<_> = keys
        .into_iter()
        .filter_map(|key| {
            Some((
                key,
                resources.get(key)?.applied.clone().filter(is_fully_known)?,
            ))
        })
        .map(|(key, applied)| async move {
            let answer = look
                .reader()
                .dry_run_apply(&applied.desired, &applied.manager)
                .await;
            (key, applied, answer)
        })
        .collect();
    let mut answers = stream::iter(requests).buffered(DRY_RUNS_AT_ONCE);
    while let Some((key, applied, answer)) = answers.next().await {
        let Some(tree) = confirmed.find_mut(key) else {
            continue;
        };
        let refusal = match answer {
            Ok(stored) => {
                if tree
                    .origin
                    .as_ref()
                    .is_some_and(|read| read.resource_version() != stored.resource_version())
                {
                    look.note_overtaken();
                }
                // What the API server adds to a new object may be new each time, such as a Service's address.
                if !tree.is_new() {
                    tree.object = Arc::new(stored);
                }
                applied.refusal.clone().filter(|trouble| {
                    tree.is_composite && !Reason::InvalidResource.is(&trouble.reason)
                })
            }
            // Its namespace may be another of the resources that are yet to be created.
            Err(error) if error.code() == Some(404) => continue,
            Err(error) if error.is_transient() && !error.is_schema_mismatch() => return Err(error),
            Err(error)
                if is_about_us(
                    look,
                    &error,
                    current.get(key).and_then(|tree| tree.applied.as_ref()),
                )
                .await =>
            {
                let message = format!(
                    "--server-dry-run needs the right to patch and create composed resources: {error}"
                );
                return if mode == DryRun::Required {
                    Err(ApiError::Refused { code: 403, message })
                } else {
                    Ok(None)
                };
            }
            Err(error) => {
                let reason = recognise(&error.to_string()).filter(|reason| {
                    matches!(
                        reason,
                        Reason::PolicyDenied | Reason::QuotaExceeded | Reason::ImmutableField
                    )
                });
                let message = format!(
                    "the API server refuses {key} ({}): {error}",
                    applied.desired.kind().kind
                );
                Some(Trouble::new(
                    reason.unwrap_or(Reason::InvalidResource),
                    message,
                ))
            }
        };
        tree.applied = Some(Applied { refusal, ..applied });
    }
    Ok(Some(confirmed))
}

fn is_fully_known(applied: &Applied) -> bool {
    !FieldPath::default()
        .leaves(&content(&applied.desired))
        .iter()
        .any(|(_, value)| is_invented(value))
}

/// Whether a refusal is of the user rather than of the change: by RBAC, or by a policy that refuses today's apply too.
async fn is_about_us(look: &Look<'_>, error: &ApiError, today: Option<&Applied>) -> bool {
    let message = error.to_string();
    let is_rbac = message.contains("User \"") && message.contains("\" cannot ");
    if error.is_forbidden()
        && (is_rbac || LACKING_RIGHTS.iter().any(|phrase| message.contains(phrase)))
    {
        return true;
    }
    match today.filter(|_| recognise(&message) == Some(Reason::PolicyDenied)) {
        Some(today) => look
            .reader()
            .dry_run_apply(&today.desired, &today.manager)
            .await
            .is_err_and(|same| same == *error),
        None => false,
    }
}
