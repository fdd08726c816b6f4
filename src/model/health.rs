//! What looking at a claim's resources can conclude.

/// Something wrong, under a name.
#[derive(Clone, Debug, PartialEq)]
pub struct Trouble {
    /// One word from a closed set, since it becomes a metric label.
    pub reason: String,
    /// Names the resource and quotes the provider. It holds no secret value.
    pub message: String,
}

impl Trouble {
    pub fn new(reason: impl ToString, message: impl Into<String>) -> Self {
        Self {
            reason: reason.to_string(),
            message: message.into(),
        }
    }
}

/// How a claim's resource tree is doing.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Healthy,
    /// Not there yet, with no error. The trouble is what to report if it never gets there.
    Pending(Trouble),
    /// The provider is being rate limited, which says nothing about the revision.
    Throttled(Trouble),
    /// Crossplane's circuit breaker is delaying the composite's next pass.
    BreakerOpen(Trouble),
    /// An error, which fails the claim if it lasts.
    Failing(Trouble),
}

impl Health {
    pub fn trouble(&self) -> Option<&Trouble> {
        match self {
            Self::Healthy => None,
            Self::Pending(trouble)
            | Self::Throttled(trouble)
            | Self::BreakerOpen(trouble)
            | Self::Failing(trouble) => Some(trouble),
        }
    }
}
