//! The keys of a connection Secret that say where and as whom to connect, each list in order of preference.
//!
//! Their values are no credentials: the resources' own names and fields show them anyway.

pub(crate) const HOST: &[&str] = &[
    "endpoint",
    "host",
    "address",
    "hostname",
    "privateIP",
    "publicIP",
    "configuration_endpoint_address",
    "primary_endpoint_address",
    "cluster_address",
];
pub(crate) const PORT: &[&str] = &["port"];
pub(crate) const USERNAME: &[&str] = &["username", "user", "master_username"];
pub(crate) const DATABASE: &[&str] = &["database", "dbname"];
pub(crate) const SSL_MODE: &[&str] = &["sslmode"];

pub(crate) fn is_address_key(key: &str) -> bool {
    [HOST, PORT, USERNAME, DATABASE, SSL_MODE]
        .into_iter()
        .flatten()
        .any(|known| known.eq_ignore_ascii_case(key))
}
