//! `FleetMembership`: the clusters of one fleet, kept apart so that the fleet's status need not list them.

use std::fmt;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The most clusters in one fleet. That many fit one object, at the name lengths of real clusters.
pub const MAX_MEMBERS: usize = 5000;

/// The clusters that a FleetRollout found when it started. The controller writes it once.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "revroll.dev",
    version = "v1alpha1",
    kind = "FleetMembership",
    derive = "PartialEq",
    doc = "The clusters of one FleetRollout, in the order in which they start. It goes when the fleet does.",
    printcolumn = r#"{"name":"Fleet","type":"string","jsonPath":".metadata.ownerReferences[0].name"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct Membership {
    /// In the order in which they open.
    #[schemars(length(max = 32))]
    pub waves: Vec<WaveMembers>,
    /// Clusters that were there at the start, and take no part.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmatched: Vec<Member>,
    /// For a rollback: the run that it undoes in each cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaveMembers {
    /// The wave's name.
    pub name: String,
    /// In the order in which they start.
    #[serde(default)]
    pub clusters: Vec<Member>,
}

/// One cluster, and the Secret that reaches it.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Member {
    /// Unique within the fleet.
    pub name: String,
    /// Where its credentials are.
    pub secret: SecretName,
}

#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct SecretName {
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for SecretName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.name)
    }
}

impl Membership {
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.waves.iter().flat_map(|wave| &wave.clusters)
    }

    pub fn of_wave(&self, index: usize) -> &[Member] {
        self.waves.get(index).map_or(&[], |wave| &wave.clusters)
    }
}
