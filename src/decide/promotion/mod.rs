//! How one claim goes from Planned to a verdict.

pub(crate) mod controls;
pub(crate) mod deadlines;
pub(crate) mod machine;
pub(crate) mod outage;
pub(crate) mod patch;
pub(crate) mod record;
pub(crate) mod rekeying;
#[doc(hidden)]
pub use crate::released::decide::promotion::*;
