//! Kubernetes Events on fleets.

use crate::{
    api::{fleet::FleetRollout, text::counted},
    controller::events::{self, Event},
};

/// The events that a run has too, and one for each group of clusters that is left out.
pub fn of_fleet(before: &FleetRollout, after: &FleetRollout) -> Vec<Event> {
    let (old, new) = (
        before.status.clone().unwrap_or_default(),
        after.status.clone().unwrap_or_default(),
    );
    let shared = events::of_rollout(before, after).into_iter();
    let outsiders = [
        (&old.unmatched, &new.unmatched, "Unmatched", "in no wave"),
        (
            &old.joined_later,
            &new.joined_later,
            "JoinedLater",
            "joined after the start",
        ),
    ];
    let left_out = outsiders
        .into_iter()
        .filter(|(old, new, ..)| new.count > old.count)
        .map(|(_, new, reason, why)| {
            let count = counted(new.count as usize, "cluster");
            Event::warning(
                reason,
                format!(
                    "leaves out {count} ({why}), such as {}",
                    new.examples.join(", ")
                ),
            )
        });
    shared.chain(left_out).collect()
}
