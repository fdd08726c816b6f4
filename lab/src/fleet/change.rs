//! The stock Composition, and the good and bad revisions of it.

use serde::Deserialize;

pub const STOCK: &str = include_str!("database.yaml.j2");

const RETENTION: &str = "backupRetentionDays: 14";
const NETWORKS: &str = "127.0.0.0/8, 10.20.0.0/16";

/// A revision of the stock Composition. Every one but `Cosmetic` includes `Good`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Change {
    /// Renders exactly what the first revision does.
    Cosmetic,
    /// Keeps backups for 14 days instead of 7, and admits another network.
    Good,
    /// Locks applications out, while everything stays Ready.
    BrokenNetwork,
    /// Asks for a longer retention than the provider allows.
    RefusedUpdate,
    /// Retains no backups, so a restore has no rows.
    EmptyBackups,
    /// Ends the pipeline with a fatal result.
    FailingFunction,
    /// Breaks the Instance's schema.
    InvalidResource,
    /// Renames the key `instance`, which deletes the database and creates an empty one.
    RenamedKey,
    /// Deletes the database.
    DroppedInstance,
    /// Moves to engine 16, from which the provider has no way back.
    EngineUpgrade,
    /// Changes the region, which the provider cannot do in place.
    ImmutableField,
}

impl Change {
    pub fn template(self) -> String {
        let good = STOCK
            .replace("backupRetentionDays: 7", RETENTION)
            .replace("127.0.0.0/8", NETWORKS);
        match self {
            Self::Cosmetic => format!("{{# Reworded. #}}\n{STOCK}"),
            Self::Good => good,
            Self::BrokenNetwork => good.replace(NETWORKS, "10.20.0.0/16"),
            Self::RefusedUpdate => good.replace(RETENTION, "backupRetentionDays: 90"),
            Self::EmptyBackups => good.replace(RETENTION, "backupRetentionDays: 0"),
            Self::FailingFunction => good + "fatal: cannot look up the backup vault\n",
            Self::InvalidResource => good.replace("storageGB: 20", "storageGB: 0"),
            Self::RenamedKey => good
                .replace("\n  instance:", "\n  database:")
                .replace("connection.instance", "connection.database"),
            Self::DroppedInstance => good
                .replace("\n  instance:", "\n{% if false %}")
                .replace("\n  network:", "\n{% endif %}\n  network:"),
            Self::EngineUpgrade => good.replace("engineVersion or 15", "engineVersion or 16"),
            Self::ImmutableField => good.replace("region: eu-1", "region: eu-2"),
        }
    }
}
