//! Every decision, as pure functions: no client and no clock.

pub mod fleet;
pub(crate) mod gate;
pub(crate) mod plan;
pub mod policy;
pub mod promotion;
pub mod resources;
pub(crate) mod run;
pub(crate) mod spec;
#[doc(hidden)]
pub use crate::released::decide::*;
