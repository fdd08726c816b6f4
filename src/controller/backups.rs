//! Deletes the backups whose time has passed and that no claim needs.

use super::{context::Context, events::Event, queue::Next};
use crate::{
    api::{claim_backup::ClaimBackup, duration::Duration, names::BACKUP_LABEL},
    cluster::access::ApiError,
    crossplane::kept_backups,
    decide::gate::kept_backup::BackupState,
    model::{backoff::Backoff, object::Object},
};

/// For a backup that is past its time, and still there.
const LOOKS: Backoff = Backoff {
    divisor: 2,
    shortest: Duration::from_secs(2),
    longest: Duration::from_secs(3600),
};

pub async fn reconcile(context: &Context) -> Result<Next, ApiError> {
    let backups = match kept_backups::read(context.reader.as_ref(), context.now()).await {
        // An installation from before there were backups has neither the kind nor the right.
        Err(error) if matches!(error, ApiError::UnknownKind(_)) || error.code() == Some(403) => {
            return Ok(Next::Done);
        }
        backups => backups?,
    };
    for (backup, _) in backups
        .iter()
        .filter(|(_, state)| *state == BackupState::Expired)
    {
        match delete(context, backup).await {
            Err(error) if !error.is_transient() => {
                let event =
                    Event::warning("CleanupStuck", format!("cannot delete the backup: {error}"));
                event
                    .publish(context, &Object::from_typed(backup).reference())
                    .await;
            }
            deleted => deleted?,
        }
    }
    let now = context.now();
    let next_look = |backup: &ClaimBackup| match backup.keep_until() {
        end if now < end => end,
        end => LOOKS.next(end, now),
    };
    let soonest = backups.iter().map(|(backup, _)| next_look(backup)).min();
    Ok(soonest.map_or(Next::Done, |moment| Next::at(moment, now)))
}

/// From the last step to the first, each once the one after it has gone, and the record last.
async fn delete(context: &Context, backup: &ClaimBackup) -> Result<(), ApiError> {
    for place in backup.spec.objects.iter().rev() {
        let found = match context.reader.get(place).await {
            Err(ApiError::UnknownKind(_)) => None,
            found => found?,
        };
        if let Some(object) =
            found.filter(|object| object.label(BACKUP_LABEL) == Some(backup.name()))
        {
            return if object.is_deleting() {
                Ok(())
            } else {
                context.writer.delete(&object.reference()).await
            };
        }
    }
    context
        .writer
        .delete(&Object::from_typed(backup).reference())
        .await
}
