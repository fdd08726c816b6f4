//! Status conditions, as kstatus reads them.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
pub(crate) enum Truth {
    True,
    False,
    Unknown,
}

/// Builds an object's conditions anew. Each keeps its time for as long as its status stays the same.
pub struct Conditions<'a> {
    pub before: &'a [Condition],
    pub generation: Option<i64>,
    pub now: Timestamp,
}

impl Conditions<'_> {
    pub fn one(&self, kind: &str, is_true: bool, reason: &str, message: &str) -> Condition {
        self.of_truth(
            kind,
            if is_true { Truth::True } else { Truth::False },
            reason,
            message,
        )
    }

    pub(crate) fn of_truth(
        &self,
        kind: &str,
        truth: Truth,
        reason: &str,
        message: &str,
    ) -> Condition {
        let status: &str = truth.into();
        let unchanged = self
            .before
            .iter()
            .find(|old| old.type_ == kind && old.status == status);
        let now = Timestamp::from_second(self.now.as_second()).unwrap_or(self.now);
        Condition {
            type_: kind.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message.to_owned(),
            observed_generation: self.generation,
            last_transition_time: unchanged
                .map_or(Time(now), |old| old.last_transition_time.clone()),
        }
    }
}
