//! Reads the backups that gates keep, with what decides how long each stays.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{catalog::Catalog, subject::Subject};
use crate::{
    api::{claim_backup::ClaimBackup, promotion::ClaimPromotion, reference::Kind},
    cluster::access::{ApiError, Reader, typed},
    decide::gate::kept_backup::{self, BackupState},
    model::object::Object,
};

/// Oldest first. One whose claim cannot be read is needed.
pub(crate) async fn read(
    cluster: &dyn Reader,
    now: Timestamp,
) -> Result<Vec<(ClaimBackup, BackupState)>, ApiError> {
    let mut backups: Vec<ClaimBackup> = cluster.list_typed("").await?;
    backups.sort_by_key(|backup| backup.spec.started_at);
    let is_due = |backup: &ClaimBackup| backup.keep_until() <= now;
    let claims: BTreeSet<String> = backups
        .iter()
        .filter(|backup| is_due(backup))
        .map(|backup| backup.spec.claim.uid.clone())
        .collect();
    if claims.is_empty() {
        return Ok(backups
            .into_iter()
            .map(|backup| (backup, BackupState::Kept))
            .collect());
    }
    let (catalog, promotions) = (
        Catalog::load(cluster).await?,
        promotions_of(cluster, &claims).await?,
    );
    let mut found: Vec<(ClaimBackup, BackupState)> = Vec::new();
    for backup in backups {
        let state = match is_due(&backup) {
            false => BackupState::Kept,
            true => match Subject::load(cluster, &catalog, &backup.spec.claim).await {
                Ok(subject) => {
                    let revision = subject
                        .as_ref()
                        .map(|subject| subject.revision().unwrap_or_default());
                    kept_backup::state(&backup, revision, &promotions, now)
                }
                Err(error) if error.is_transient() => return Err(error),
                Err(_) => BackupState::Needed,
            },
        };
        found.push((backup, state));
    }
    Ok(found)
}

/// Under any Composition, since a claim may have gone to another.
async fn promotions_of(
    cluster: &dyn Reader,
    claims: &BTreeSet<String>,
) -> Result<Vec<ClaimPromotion>, ApiError> {
    let mut found: Vec<Result<ClaimPromotion, ApiError>> = Vec::new();
    let mut keep = |object: Object| {
        if object
            .text("/spec/claim/uid")
            .is_some_and(|uid| claims.contains(uid))
        {
            found.push(typed(&object));
        }
    };
    cluster
        .for_each(&Kind::of::<ClaimPromotion>(), None, "", &mut keep)
        .await?;
    found.into_iter().collect()
}
