//! Why a render has no result.

use crate::{
    cluster::access::ApiError,
    model::{health::Trouble, reason::Reason},
};

/// Why a render has no result.
#[derive(Clone, Debug)]
pub enum RenderError {
    /// revroll could not read the cluster, which says nothing about the revision.
    Api(ApiError),
    /// The revision cannot be composed.
    Cannot(Trouble),
}

impl RenderError {
    /// The verdict on the revision, unless this is an error that is worth retrying.
    pub(crate) fn into_trouble(self) -> Result<Trouble, ApiError> {
        match self {
            Self::Cannot(trouble) => Ok(trouble),
            Self::Api(error) => Err(error),
        }
    }
    pub(crate) fn cannot_compose(message: impl Into<String>) -> Self {
        Self::Cannot(Trouble::new(Reason::CannotCompose, message))
    }

    pub(crate) fn function_failed(message: impl Into<String>) -> Self {
        Self::Cannot(Trouble::new(Reason::FunctionFailed, message))
    }

    /// For a read whose kind and name come from a revision, which is to blame if they make no sense.
    pub(crate) fn of_read(what: &str, error: ApiError) -> Self {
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

impl From<ApiError> for RenderError {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}
