//! Proves on scratch claims that a run halts on a bad revision.

mod cleanup;
mod fault;
mod original;
mod play;
mod progress;
mod script;
mod verdict;

pub(crate) use self::{
    cleanup::remove as clean_up,
    fault::{BuiltIn, Replacement, Sabotage},
    original::Original,
    play::Play,
    progress::DrillProgress,
    script::{Script, minimal_claim, name_for},
    verdict::DrillVerdict,
};
