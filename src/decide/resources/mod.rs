//! What a move does to a claim's composed resources: predicted before it, checked after it.

pub mod apply;
pub(crate) mod blame;
pub mod classify;
pub mod conflict;
pub mod convergence;
pub mod diff;
pub mod fingerprint;
#[cfg(test)]
pub(crate) mod fixtures;
pub mod forecast;
pub mod health;
pub mod invent;
pub(crate) mod measure;
pub(crate) mod moves;
pub(crate) mod names;
pub mod ownership;
pub(crate) mod passage;
pub mod rollback;
#[cfg(test)]
mod tests;
#[doc(hidden)]
pub use crate::released::decide::resources::*;
pub(crate) mod likeness;
