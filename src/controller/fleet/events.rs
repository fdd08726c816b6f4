//! Kubernetes Events on fleets.

use crate::{
    api::{fleet::FleetRollout, text::counted},
    controller::events::{self, Event},
    decide::fleet::summary::as_run,
};

/// A run's events, with clusters for claims and waves for cohorts.
pub fn of_fleet(before: &FleetRollout, after: &FleetRollout) -> Vec<Event> {
    let (old, new) = (
        before.status.clone().unwrap_or_default(),
        after.status.clone().unwrap_or_default(),
    );
    let reworded = events::of_run(&as_run(before), &as_run(after))
        .into_iter()
        .map(|event| match event.reason {
            "Planned" => Event::normal(
                "Planned",
                format!("found {}", counted(new.counts.total as usize, "cluster")),
            ),
            "CohortOpened" => Event::normal("WaveOpened", event.note.replacen("cohort", "wave", 1)),
            _ => event,
        });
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
    reworded.chain(left_out).collect()
}
