//! What looking at a claim's resources can conclude.

use super::reason::Reason;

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
    /// The last attempt ended in an error, and another is under way.
    Retrying(Trouble),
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
            | Self::Retrying(trouble)
            | Self::Failing(trouble) => Some(trouble),
        }
    }
}

pub fn pending(reason: Reason, message: impl Into<String>) -> Health {
    Health::Pending(Trouble::new(reason, message))
}

/// The most serious of these; among equals, the first.
pub fn worst(findings: impl IntoIterator<Item = Health>) -> Health {
    let rank = |health: &Health| match health {
        Health::Failing(_) => 0,
        Health::Throttled(_) => 1,
        Health::Retrying(_) => 2,
        Health::BreakerOpen(_) => 3,
        Health::Pending(trouble) if !Reason::NotReady.is(&trouble.reason) => 4,
        Health::Pending(_) => 5,
        Health::Healthy => 6,
    };
    findings
        .into_iter()
        .min_by_key(rank)
        .unwrap_or(Health::Healthy)
}
