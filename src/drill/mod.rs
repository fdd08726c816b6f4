//! Proves on scratch claims that a run halts on a bad revision.

mod cleanup;
mod fault;
mod fence;
mod minimal_claim;
mod original;
mod play;
mod progress;
mod script;
mod verdict;

pub(crate) use self::{
    cleanup::remove as clean_up,
    fault::{BuiltIn, Replacement, Sabotage},
    minimal_claim::minimal_claim,
    original::Original,
    play::Play,
    progress::DrillProgress,
    script::{Script, name_for},
    verdict::DrillVerdict,
};
