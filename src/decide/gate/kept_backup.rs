//! How long a backup stays.

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    api::{
        claim_backup::ClaimBackup,
        promotion::{ClaimPromotion, PromotionPhase},
    },
    model::promotion_index::attempted_at,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
pub(crate) enum BackupState {
    /// Its time has not passed.
    Kept,
    /// Its time has passed, and its claim is failed or unverified.
    Needed,
    Expired,
}

/// `revision` is the one that the claim is on, if it still exists. `promotions` include all of the claim's.
pub(crate) fn state(
    backup: &ClaimBackup,
    revision: Option<&str>,
    promotions: &[ClaimPromotion],
    now: Timestamp,
) -> BackupState {
    if now < backup.keep_until() {
        return BackupState::Kept;
    }
    let spec = &backup.spec;
    let mut own = promotions
        .iter()
        .filter(|promotion| promotion.spec.claim.uid == spec.claim.uid);
    let attempts = own.clone().filter_map(|promotion| {
        Some((attempted_at(promotion.status.as_ref()?)?, promotion.phase()))
    });
    let is_settled = match attempts.max_by_key(|(started, _)| *started) {
        Some((_, PromotionPhase::Verified)) | None if revision == Some(&spec.revision) => true,
        // A verdict from before the backup says nothing of where the claim has gone since.
        Some((started, PromotionPhase::Verified)) => spec.started_at <= started,
        _ => false,
    };
    let is_open =
        own.any(|promotion| promotion.name() == spec.promotion && !promotion.phase().is_final());
    if revision.is_none() || (is_settled && !is_open) {
        BackupState::Expired
    } else {
        BackupState::Needed
    }
}

#[cfg(test)]
mod tests {
    use super::{BackupState::*, *};
    use crate::api::{
        claim_backup::ClaimBackupSpec,
        duration::Duration,
        promotion::{PromotionPhase::*, PromotionStatus},
    };

    #[test]
    fn a_backup_goes_only_after_its_time_and_a_good_verdict() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let spec = ClaimBackupSpec {
            promotion: "0".to_owned(),
            revision: "r1".to_owned(),
            started_at: at(10),
            usable_at: Some(at(20)),
            keep: Duration::from_secs(100),
            ..Default::default()
        };
        let backup = ClaimBackup::new("b", spec);
        for (now, revision, history, expected) in [
            (119, Some("r2"), vec![(Verified, Some(30))], Kept),
            (119, None, vec![], Kept),
            (120, Some("r2"), vec![(Verified, Some(30))], Expired),
            (120, Some("r2"), vec![(Failed, Some(30))], Needed),
            (120, Some("r2"), vec![(Verifying, Some(30))], Needed),
            (120, Some("r2"), vec![(Held, Some(30))], Needed),
            (120, Some("r1"), vec![(Planned, None)], Needed),
            (120, Some("r1"), vec![(Held, None)], Expired),
            (
                120,
                Some("r1"),
                vec![(Failed, Some(30)), (Verified, Some(40))],
                Expired,
            ),
            (120, Some("r2"), vec![], Needed),
            (120, Some("r2"), vec![(Verified, Some(5))], Needed),
            (120, None, vec![(Failed, Some(30))], Expired),
        ] {
            let promotion =
                |(index, &(phase, started)): (usize, &(PromotionPhase, Option<i64>))| {
                    ClaimPromotion {
                        status: Some(PromotionStatus {
                            phase,
                            started_at: started.map(at),
                            moved_generation: started,
                            ..Default::default()
                        }),
                        ..ClaimPromotion::new(&index.to_string(), Default::default())
                    }
                };
            let promotions: Vec<ClaimPromotion> =
                history.iter().enumerate().map(promotion).collect();
            assert_eq!(
                state(&backup, revision, &promotions, at(now)),
                expected,
                "{history:?} on {revision:?} at {now}"
            );
        }
    }
}
