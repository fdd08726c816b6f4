//! The connections that gates make.

pub(crate) mod dial;
pub(crate) mod http;
pub(crate) mod prometheus;
pub(crate) mod tls;
