//! The promises about renamed keys, a second Composition and kept backups, as checks on a single write.

use jiff::Timestamp;
use revroll::{
    api::{
        duration::Duration,
        promotion::{ClaimPromotion, PromotionPhase},
        rollout::RevisionRollout,
    },
    decide::object::Object,
};

use crate::{
    api::{Api, Change},
    crossplane::{
        COMPOSITE, INSTANCE, KEY, PAUSED, composition_of, edited, has_stopped, key_of, revision_of,
    },
    ledger::{Author, Breach, Ledger, require},
    promises::status,
};

pub const JOURNAL: &str = "revroll.dev/rekeying";
pub const BACKUP: &str = "ClaimBackup";
pub const KEEP: Duration = Duration::from_secs(3);

fn fits(api: &Api, name: &str, revision: Option<&str>) -> bool {
    api.get(INSTANCE, name).is_none_or(|instance| {
        instance.annotation(KEY) == revision.and_then(|revision| key_of(api, revision))
    })
}

/// A controller's write to a composite.
pub fn pause_changed(
    ledger: &Ledger,
    api: &Api,
    before: &Object,
    after: &Object,
) -> Result<(), Breach> {
    let [was_paused, is_paused] = [before, after].map(|side| side.annotation(PAUSED).is_some());
    let [was_own, is_own] = [before, after].map(|side| side.annotation(JOURNAL).is_some());
    require(
        !(is_own && !was_own && was_paused),
        "P5",
        "it took over an owner's pause",
    )?;
    require(
        was_paused == is_paused || was_own != is_own,
        "P8",
        "it paused or resumed a composite with no journal",
    )?;
    // Until a key is written, the composite is as its owner has left it.
    let is_untouched = before
        .annotation(JOURNAL)
        .is_some_and(|journal| journal.contains("\"Pausing\""))
        && ledger.jumped.contains(after.name());
    let is_replaced = before.annotation(JOURNAL).is_some_and(|journal| {
        api.get(INSTANCE, after.name())
            .is_some_and(|instance| !journal.contains(instance.uid()))
    });
    require(
        !was_paused
            || is_paused
            || fits(api, after.name(), revision_of(after))
            || is_untouched
            || (is_replaced && ledger.jumped.contains(after.name())),
        "moved",
        "it resumed a composite whose keys do not fit its revision",
    )
}

/// Any write to an instance. Crossplane deletes one whose key the revision lacks.
pub fn instance_changed(
    ledger: &Ledger,
    api: &Api,
    change: &Change,
    author: Author,
) -> Result<(), Breach> {
    let name = change.object().name();
    match (author, &change.before, &change.after) {
        (Author::Crossplane, _, None) => {
            require(ledger.jumped.contains(name), "moved", "a database was lost")
        }
        (Author::Controller, Some(before), Some(after)) => {
            require(
                before.0["spec"] == after.0["spec"],
                "P8",
                "it changed a resource's spec",
            )?;
            let is_at_rest = api.get(COMPOSITE, name).is_some_and(|composite| {
                composite.annotation(JOURNAL).is_some() && has_stopped(&composite)
            });
            require(
                before.annotation(KEY) == after.annotation(KEY) || is_at_rest,
                "moved",
                "it rewrote a key while Crossplane was running",
            )
        }
        _ => Ok(()),
    }
}

/// A controller's move of a claim.
pub fn claim_moved(
    ledger: &Ledger,
    api: &Api,
    claim: &Object,
    promotion: &ClaimPromotion,
    run: &RevisionRollout,
) -> Result<(), Breach> {
    let target = promotion.spec.target.name.as_str();
    require(
        fits(api, claim.name(), Some(target)) || ledger.jumped.contains(claim.name()),
        "moved",
        "it moved a claim that has the old key",
    )?;
    if run.spec.target.composition.is_some() {
        require(
            ledger.second_lock == Some(run.run_ref()),
            "P1",
            "it moved a claim without the other Composition's lock",
        )?;
        require(
            claim.0["spec"]["compositionRef"]["name"] == composition_of(api, target),
            "P1",
            "it moved a claim to another Composition's revision alone",
        )?;
    }
    let mut gates = run.spec.strategy.rules.gates.iter().flatten();
    let backup = status(promotion)
        .gates
        .iter()
        .find_map(|gate| api.get(BACKUP, gate.backup.as_ref()?));
    let has_backup = backup.is_some_and(|backup| backup.text("/spec/usableAt").is_some());
    require(
        has_backup || run.is_rollback() || gates.all(|gate| gate.backup.is_none()),
        "backup",
        "it moved a claim that has no usable backup",
    )
}

/// A controller's deletion of what a gate keeps.
pub fn backup_deleted(ledger: &Ledger, api: &Api, snapshot: &Object) -> Result<(), Breach> {
    let backup = api
        .get(BACKUP, snapshot.name())
        .ok_or_else(|| Breach::new("backup", "a backup outlived its record"))?;
    let since: Timestamp = backup
        .text("/spec/usableAt")
        .or(backup.text("/spec/startedAt"))
        .unwrap()
        .parse()
        .unwrap();
    require(
        Some(KEEP.after(since)) <= ledger.set_back_from.max(Some(api.now)),
        "backup",
        "it deleted a backup early",
    )?;
    let claim = edited(api, backup.text("/spec/claim/name").unwrap())
        .filter(|claim| backup.0["spec"]["claim"]["uid"] == claim.uid());
    let latest = claim.and_then(|claim| ledger.promotions.get(ledger.moved.get(claim.uid())?));
    let is_needed = latest.is_some_and(|latest| {
        let is_verified_since = |other: &ClaimPromotion| {
            other.spec.claim == latest.spec.claim && other.phase() == PromotionPhase::Verified
        };
        backup.0["spec"]["promotion"] == latest.name()
            && !ledger.promotions.values().any(is_verified_since)
    });
    require(
        !is_needed,
        "backup",
        "it deleted the backup of a claim that is failed or unverified",
    )
}
