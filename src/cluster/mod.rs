//! Talking to an API server.

pub(crate) mod access;
pub(crate) mod cached_reader;
#[cfg(test)]
pub(crate) mod fixtures;
pub(crate) mod leadership;
pub(crate) mod list_parser;
pub(crate) mod lists;
pub(crate) mod live;
pub(crate) mod members;
pub(crate) mod packed;
pub(crate) mod projection;
pub(crate) mod promotions;
pub(crate) mod rate_limit;
pub(crate) mod renewal;
pub(crate) mod retry;
pub(crate) mod stored_plans;
mod transport;
pub(crate) mod ttl_cache;
