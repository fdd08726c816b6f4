//! The connections that gates make.

pub(crate) mod dial;
pub(crate) mod http;
mod oauth;
mod plain_certificates;
pub(crate) mod prometheus;
pub(crate) mod tls;
