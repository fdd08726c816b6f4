//! Which key of a connection Secret holds what, as providers and operators write them.
//!
//! Azure's SQL servers, RDS instances and CloudNativePG use the plain names.

use crate::{
    api::{gate::Keys, reference::Kind},
    model::address_keys,
};

/// What a managed resource is expected to publish besides its port, by the start of its API group.
const PUBLISHED: [(&str, &[&str]); 4] = [
    (
        "",
        &[
            "endpoint",
            "host",
            "address",
            "username",
            "password",
            "attribute.password",
        ],
    ),
    (
        "rds.aws.",
        &["master_username", "attribute.master_password"],
    ),
    (
        "elasticache.aws.",
        &[
            "configuration_endpoint_address",
            "primary_endpoint_address",
            "cluster_address",
            "attribute.auth_token",
        ],
    ),
    (
        "sql.gcp.",
        &["privateIP", "publicIP", "serverCACertificateCert"],
    ),
];

/// What a key of the Secret is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyRole {
    Host,
    Port,
    Username,
    Password,
    Database,
    Uri,
    Ca,
    SslMode,
    ClientCert,
    ClientKey,
}

impl KeyRole {
    /// The roles that have usual keys.
    pub const ALL: [Self; 8] = [
        Self::Host,
        Self::Port,
        Self::Username,
        Self::Password,
        Self::Database,
        Self::Uri,
        Self::Ca,
        Self::SslMode,
    ];

    /// Also those that a gate must name, since a `tls.crt` may as well be the server's.
    pub(crate) fn every() -> impl Iterator<Item = Self> {
        Self::ALL
            .into_iter()
            .chain([Self::ClientCert, Self::ClientKey])
    }

    /// In order of preference.
    pub fn usual_keys(self) -> &'static [&'static str] {
        match self {
            Self::Host => address_keys::HOST,
            Self::Port => address_keys::PORT,
            Self::Username => address_keys::USERNAME,
            Self::Password => &[
                "password",
                "attribute.password",
                "attribute.master_password",
                "attribute.auth_token",
            ],
            Self::Database => address_keys::DATABASE,
            Self::Uri => &["uri"],
            Self::Ca => &["ca.crt", "sslrootcert", "serverCACertificateCert"],
            Self::SslMode => address_keys::SSL_MODE,
            Self::ClientCert | Self::ClientKey => &[],
        }
    }

    pub(crate) fn of(key: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|role| role.usual_keys().contains(&key))
    }

    pub fn key_in(self, keys: &Keys) -> Option<&str> {
        match self {
            Self::Host => keys.host.as_deref(),
            Self::Port => keys.port.as_deref(),
            Self::Username => keys.username.as_deref(),
            Self::Password => keys.password.as_deref(),
            Self::Database => keys.database.as_deref(),
            Self::Uri => keys.uri.as_deref(),
            Self::Ca => keys.ca.as_deref(),
            Self::SslMode => None,
            Self::ClientCert => keys.client_cert.as_deref(),
            Self::ClientKey => keys.client_key.as_deref(),
        }
    }
}

/// The keys with text that a new resource of this kind may publish.
pub(crate) fn published_by(kind: &Kind) -> Vec<&'static str> {
    PUBLISHED
        .into_iter()
        .filter(|(group, _)| kind.group().starts_with(group))
        .flat_map(|(_, keys)| keys.iter().copied())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_published_key_has_a_role() {
        for key in PUBLISHED.into_iter().flat_map(|(_, keys)| keys) {
            assert!(KeyRole::of(key).is_some(), "{key}");
        }
    }

    #[test]
    fn a_clouds_keys_are_expected_of_its_kinds_only() {
        let has_private_ip =
            |api_version| published_by(&Kind::new(api_version, "Instance")).contains(&"privateIP");
        assert!(has_private_ip("sql.gcp.upbound.io/v1beta2"));
        assert!(has_private_ip("sql.gcp.m.upbound.io/v1beta1"));
        assert!(!has_private_ip("rds.aws.upbound.io/v1beta1"));
    }
}
