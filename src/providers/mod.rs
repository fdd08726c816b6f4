//! What each family of composed resources means: its health, what shows that a change has taken effect, and what
//! cannot be undone. Each family is one file or folder behind [`family::Family`]. Pure.

mod cloudnative_pg;
pub(crate) mod composite;
pub(crate) mod conditions;
mod custom;
pub(crate) mod error_text;
pub(crate) mod family;
mod helm;
pub(crate) mod irreversible;
pub(crate) mod knowledge;
mod kstatus;
pub(crate) mod managed;
pub(crate) mod object;
#[cfg(test)]
mod tests;
mod workload;
