//! When a gate is asked, and what it can answer.

use jiff::Timestamp;

use crate::model::health::Trouble;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Before the move: does the probe work at all, and what does it see?
    Before,
    /// After convergence.
    After,
    /// After the gate has passed, while the claim soaks. A pass must rest on a look taken at or after `since`.
    Soak { since: Timestamp },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    /// Running, or inconclusive and within its timeout. Ask again then, or sooner if a scratch object changes.
    Running {
        again_at: Timestamp,
    },
    Passed,
    Failed(Trouble),
}
