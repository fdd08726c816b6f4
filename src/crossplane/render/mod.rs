//! Rendering a revision for one claim as Crossplane would, through the cluster's own functions.

pub(crate) mod candidate;
mod composed;
mod look;
pub(crate) mod openapi;
pub(crate) mod pipeline;
pub(crate) mod platform;
mod routing;
pub(crate) mod simulate;
mod templates;
mod written;

pub(crate) use self::look::own_annotations;
pub use self::{look::Look, platform::Platform};
