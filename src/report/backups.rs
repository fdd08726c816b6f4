//! Kept backups as rows, and one with the way to restore it.

use jiff::Timestamp;
use serde::Serialize;

use super::{table::Table, terminal::line};
use crate::{
    api::claim_backup::{ClaimBackup, ClaimBackupSpec},
    decide::gate::kept_backup::BackupState,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BackupRow<'a> {
    name: &'a str,
    state: BackupState,
    keep_until: Timestamp,
    #[serde(flatten)]
    spec: &'a ClaimBackupSpec,
}

impl<'a> BackupRow<'a> {
    pub fn of(backup: &'a ClaimBackup, state: BackupState) -> Self {
        Self {
            name: backup.name(),
            state,
            keep_until: backup.keep_until(),
            spec: &backup.spec,
        }
    }

    fn usable(&self) -> String {
        self.spec
            .usable_at
            .map_or("no".to_owned(), |moment| format!("{moment:.0}"))
    }
}

pub(crate) fn table(rows: &[BackupRow<'_>]) -> Table {
    let mut table = Table::new(&[
        "NAME",
        "NAMESPACE",
        "CLAIM",
        "ROLLOUT",
        "USABLE",
        "KEEP-UNTIL",
        "STATE",
    ])
    .wide(&["REVISION", "OBJECTS"]);
    for row in rows {
        let spec = row.spec;
        table.row([
            row.name.to_owned(),
            spec.claim.namespace.clone().unwrap_or_default(),
            spec.claim.name.clone(),
            spec.rollout.clone(),
            row.usable(),
            format!("{:.0}", row.keep_until),
            row.state.to_string(),
            spec.revision.clone(),
            spec.titles(),
        ]);
    }
    table
}

pub(crate) fn description(row: &BackupRow<'_>) -> String {
    let spec = row.spec;
    let mut lines = vec![
        format!(
            "Backup:  {}, by the gate {} of {}",
            row.name, spec.gate, spec.rollout
        ),
        format!("Claim:   {}, on {}", spec.claim, spec.revision),
        format!("Usable:  {}", row.usable()),
        format!(
            "State:   {}; kept until {:.0}, and while the claim is failed or unverified",
            row.state, row.keep_until
        ),
        "Objects:".to_owned(),
    ];
    lines.extend(
        spec.objects
            .iter()
            .map(|object| format!("  kubectl get {} -o yaml", object.kubectl_args())),
    );
    lines.push("Restore:".to_owned());
    let advice = match (spec.usable_at, spec.restore.as_str()) {
        (None, _) => "It was not seen to become usable. Look at its objects before you rely on it.",
        (_, "") => {
            "Its gate has no `restore`. Restore the objects above with their provider, into a new database."
        }
        (_, text) => text,
    };
    lines.extend(advice.lines().map(|text| format!("  {text}")));
    lines.iter().map(|text| line(text) + "\n").collect()
}
