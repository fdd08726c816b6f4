//! Composite resources, whose changes Crossplane carries out.

use super::{
    conditions::open_breaker,
    family::{Confirmation, Expectation, Family, Intent, PlannedUpdate, ResourceView},
};
use crate::{
    api::plan::Expect,
    model::{
        health::{Health, pending},
        object::Object,
        reason::Reason,
        rekeying::has_stopped,
    },
};

pub(super) struct Composite;

impl Family for Composite {
    fn expect_creation(&self, _: ResourceView<'_>) -> Expectation {
        Expectation::new(
            Expect::Observed,
            "it is Ready, and so is all that it composes",
        )
    }

    fn expect_update(&self, _: PlannedUpdate<'_>) -> Expectation {
        Expectation::new(
            Expect::Acknowledged,
            "Crossplane has composed it at its new generation",
        )
    }

    fn confirm(&self, resource: ResourceView<'_>, _: &Intent<'_>) -> Confirmation {
        composite_ran(
            resource.title,
            resource.object(),
            resource.object().generation(),
            false,
        )
        .into()
    }
}

/// Part one: a pass over the composite both began and ended at or after `generation`, where Crossplane stamps them.
/// `Synced` alone can be stamped by a pass that began on the old revision.
pub fn composite_ran(
    title: &str,
    composite: &Object,
    generation: i64,
    trust_responsive: bool,
) -> Health {
    let lags = |kind: &str| {
        composite
            .condition(kind)
            .and_then(|condition| condition.generation)
            .is_some_and(|stamp| stamp < generation)
    };
    // A pass that finds a pause stamps its generation too.
    if has_stopped(composite) || lags("Synced") || (trust_responsive && lags("Responsive")) {
        let waiting = || {
            pending(
                Reason::NotApplied,
                format!("Crossplane has not yet run {title} at generation {generation}"),
            )
        };
        open_breaker(title, composite).unwrap_or_else(waiting)
    } else {
        Health::Healthy
    }
}
