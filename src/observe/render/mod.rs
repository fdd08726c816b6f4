//! Rendering a revision for one claim as Crossplane would, through the cluster's own functions.

mod cache;
mod candidate;
mod composed;
mod conflicts;
mod dial;
mod dry_run;
mod functions;
mod look;
mod openapi;
mod pipeline;
mod platform;
pub mod preview;
mod simulate;
mod templates;
pub mod verify;

pub use candidate::candidate;
pub use dial::FunctionAddress;
pub use functions::{CallObserver, Functions};
pub use look::Look;
pub use platform::Platform;

use super::cluster::ApiError;
use crate::decide::{assessment::Trouble, resources::trouble::Reason};

/// Why a render has no result.
#[derive(Clone, Debug)]
pub enum Stop {
    /// revroll could not read the cluster, which says nothing about the revision.
    Api(ApiError),
    /// The revision cannot be composed.
    Cannot(Trouble),
}

impl Stop {
    fn cannot_compose(message: impl Into<String>) -> Self {
        Self::Cannot(Trouble::new(Reason::CannotCompose, message))
    }

    fn function_failed(message: impl Into<String>) -> Self {
        Self::Cannot(Trouble::new(Reason::FunctionFailed, message))
    }

    /// For a read whose kind and name come from a revision, which is to blame if they make no sense.
    fn of_read(what: &str, error: ApiError) -> Self {
        match error {
            ApiError::UnknownKind(_)
            | ApiError::Malformed(_)
            | ApiError::Refused { code: 400, .. } => {
                Self::cannot_compose(format!("{what}: {error}"))
            }
            _ => Self::Api(error),
        }
    }
}

impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

/// Separates a verdict on the revision from an error that is worth retrying.
fn verdict<T>(result: Result<T, Stop>) -> Result<Result<T, Trouble>, ApiError> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Cannot(trouble)) => Ok(Err(trouble)),
        Err(Stop::Api(error)) => Err(error),
    }
}
