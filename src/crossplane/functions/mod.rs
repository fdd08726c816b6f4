//! Reaching and calling composition functions.

pub(crate) mod call;
pub(crate) mod dial;
pub(crate) mod wire;
