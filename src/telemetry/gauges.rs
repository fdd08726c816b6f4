//! Gauges, built anew at each scrape, so they are right after a restart and go when their subject does.

use std::collections::BTreeMap;

use jiff::Timestamp;
use prometheus::proto::{Gauge, LabelPair, Metric, MetricFamily, MetricType};
use strum::IntoEnumIterator;

use super::snapshot::{CompositionState, Snapshot};
use crate::api::{
    fleet::FleetRollout,
    promotion::HoldReason,
    rollout::RevisionRollout,
    rollout_status::{Counts, HoldoutGroup, Phase, RolloutStatus},
};

type LabelValues<'a> = [(&'a str, &'a str)];

#[derive(Default)]
struct Gauges(BTreeMap<&'static str, MetricFamily>);

impl Gauges {
    fn set(&mut self, name: &'static str, help: &str, labels: &LabelValues, value: impl Into<f64>) {
        let family = self.0.entry(name).or_insert_with(|| {
            let mut family = MetricFamily::default();
            family.set_name(format!("revroll_{name}"));
            family.set_help(help.to_owned());
            family.set_field_type(MetricType::GAUGE);
            family
        });
        let pair = |(name, value): &(&str, &str)| {
            let mut pair = LabelPair::default();
            pair.set_name((*name).to_owned());
            pair.set_value((*value).to_owned());
            pair
        };
        let mut gauge = Gauge::default();
        gauge.set_value(value.into());
        let mut metric = Metric::from_gauge(gauge);
        metric.set_label(labels.iter().map(pair).collect());
        family.mut_metric().push(metric);
    }

    fn composition(&mut self, name: &str, state: &CompositionState) {
        let of = ("composition", name);
        for (claim, count) in &state.claims {
            let revision = claim
                .revision
                .map_or_else(|| "unknown".to_owned(), |number| number.to_string());
            let labels = [
                of,
                ("revision", &revision),
                ("ready", if claim.ready { "true" } else { "false" }),
            ];
            self.set(
                "claims",
                "Claims, by the revision that their composite refers to and by Ready.",
                &labels,
                *count,
            );
        }
        let behind = state
            .claims
            .iter()
            .filter(|(claim, _)| claim.revision != state.newest_revision);
        let behind: u32 = behind.map(|(_, count)| count).sum();
        self.set(
            "claims_outdated",
            "Claims that are not on the newest revision.",
            &[of],
            behind,
        );
        self.set(
            "claims_unsupported",
            "Claims on a revision that the policy does not support.",
            &[of],
            state.unsupported,
        );
        if let Some(unpinned) = state.unpinned {
            self.set(
                "claims_unpinned",
                "Claims under a policy that would jump to a new revision.",
                &[of],
                unpinned,
            );
        }
        if let Some(found) = &state.recheck {
            let help = "Claims whose resources are not what their own revision renders now.";
            self.set("claims_drifted", help, &[of], found.drifted);
            self.set(
                "claims_unchecked",
                "Claims that the latest recheck could not plan.",
                &[of],
                found.unchecked,
            );
            let help = "Unpinned inputs that have changed within the last day.";
            self.set(
                "inputs_changed",
                help,
                &[of],
                found.changed_inputs.len() as f64,
            );
            self.set(
                "recheck_time_seconds",
                "When the latest recheck ended.",
                &[of],
                unix_seconds(found.checked_at),
            );
        }
        let help = "Composite resources that revroll has paused for their keys and cannot resume.";
        self.set("composites_left_paused", help, &[of], state.left_paused);
        let help = "Finished promotions whose scratch objects are not gone.";
        self.set("scratch_leftovers", help, &[of], state.scratch_leftovers);
    }

    fn run(&mut self, run: &RevisionRollout, status: &RolloutStatus) {
        let of = [
            ("composition", run.spec.composition.as_str()),
            ("rollout", run.name()),
        ];
        let (phase, revision) = (
            status.phase.to_string(),
            status.target.as_ref().map(|to| to.revision.to_string()),
        );
        let labels = [
            &of[..],
            &[
                ("phase", &phase),
                ("revision", revision.as_deref().unwrap_or_default()),
            ],
        ]
        .concat();
        self.set(
            "rollout_info",
            "One for each run, with its phase and target.",
            &labels,
            1,
        );
        for (state, count) in by_state(status.counts) {
            self.set(
                "rollout_claims",
                "A run's claims, by state.",
                &[&of[..], &[("state", state)]].concat(),
                count,
            );
        }
        for total in &status.measures {
            for (stage, value) in [
                ("before", total.before),
                ("planned", total.planned),
                ("observed", total.observed),
            ] {
                let labels = [&of[..], &[("measure", &total.name), ("stage", stage)]].concat();
                self.set(
                    "rollout_measure",
                    "A measure's sum over a run's claims.",
                    &labels,
                    value,
                );
            }
        }
        if let Some(waiting) = &status.waiting_for {
            let reason = waiting.reason.to_string();
            self.set(
                "rollout_waiting",
                "One for each waiting run.",
                &[&of[..], &[("reason", &reason)]].concat(),
                1,
            );
            if waiting.overdue {
                let help = "One for each run whose wait has outlasted its deadline.";
                self.set(
                    "rollout_overdue",
                    help,
                    &[&of[..], &[("reason", &reason)]].concat(),
                    1,
                );
            }
        }
        if let Some(halt) = status
            .halt
            .as_ref()
            .filter(|_| status.phase == Phase::Halted)
        {
            let cause = [
                ("reason", halt.reason.as_str()),
                ("gate", &halt.gate),
                ("cohort", &halt.cohort),
            ];
            self.set(
                "rollout_halted",
                "One for each halted run, with the cause.",
                &[&of[..], &cause].concat(),
                1,
            );
        }
        if matches!(status.phase, Phase::Progressing | Phase::Halted) {
            let help = "Claims on a run's target that revroll neither moved nor verified.";
            self.set("rollout_escaped_claims", help, &of, status.escaped);
        }
        if let Some(started) = status.started_at {
            self.set(
                "rollout_start_time_seconds",
                "When a run took its lock.",
                &of,
                unix_seconds(started),
            );
        }
        if let Some(finished) = status.finished_at {
            let labels = [&of[..], &[("phase", &phase)]].concat();
            self.set(
                "rollout_finish_time_seconds",
                "When a run stopped.",
                &labels,
                unix_seconds(finished),
            );
        }
    }

    fn fleet(&mut self, fleet: &FleetRollout) {
        let Some(status) = &fleet.status else { return };
        let of = [
            ("composition", fleet.spec.template.composition.as_str()),
            ("fleet", fleet.name()),
        ];
        let mut set = |name: &'static str, help: &str, more: &LabelValues, value: u32| {
            self.set(name, help, &[&of[..], more].concat(), value);
        };
        set(
            "fleet_info",
            "One for each fleet, with its phase.",
            &[("phase", &status.phase.to_string())],
            1,
        );
        for wave in &status.waves {
            for (state, count) in by_state(wave.counts) {
                set(
                    "fleet_clusters",
                    "A fleet's clusters, by wave and state.",
                    &[("wave", &wave.name), ("state", state)],
                    count,
                );
            }
        }
        for (state, count) in by_state(status.claims) {
            set(
                "fleet_claims",
                "The claims of a fleet's started clusters, by state.",
                &[("state", state)],
                count,
            );
        }
        set(
            "fleet_unreachable_clusters",
            "Clusters that hold a slot and do not answer.",
            &[],
            status.unreachable,
        );
        for (reason, outsiders) in [
            ("Unmatched", &status.unmatched),
            ("JoinedLater", &status.joined_later),
        ] {
            set(
                "fleet_left_out_clusters",
                "Clusters that take no part in a fleet.",
                &[("reason", reason)],
                outsiders.count,
            );
        }
        if let Some(waiting) = &status.waiting_for {
            set(
                "fleet_waiting",
                "One for each waiting fleet.",
                &[("reason", &waiting.reason.to_string())],
                1,
            );
        }
        if let Some(halt) = status
            .halt
            .as_ref()
            .filter(|_| status.phase == Phase::Halted)
        {
            let cause = [("reason", halt.reason.as_str()), ("wave", &halt.wave)];
            set(
                "fleet_halted",
                "One for each halted fleet, with the cause.",
                &cause,
                1,
            );
        }
    }

    fn holdouts(&mut self, composition: &str, groups: &[&HoldoutGroup]) {
        for reason in HoldReason::iter() {
            let count = groups
                .iter()
                .rfind(|group| group.reason == reason)
                .map_or(0, |group| group.count);
            let labels = [
                ("composition", composition),
                ("reason", &reason.to_string()),
            ];
            self.set(
                "holdouts",
                "Claims that the Composition's latest run left behind, by reason.",
                &labels,
                count,
            );
        }
    }
}

fn by_state(counts: Counts) -> [(&'static str, u32); 5] {
    let Counts {
        verified,
        in_flight,
        pending,
        held,
        failed,
        total: _,
    } = counts;
    [
        ("verified", verified),
        ("inFlight", in_flight),
        ("pending", pending),
        ("held", held),
        ("failed", failed),
    ]
}

fn unix_seconds(time: Timestamp) -> f64 {
    time.as_duration().as_secs_f64()
}

pub fn measure(snapshot: &Snapshot, leader: bool) -> Vec<MetricFamily> {
    let mut gauges = Gauges::default();
    gauges.set(
        "build_info",
        "Always one, with the version.",
        &[("version", env!("CARGO_PKG_VERSION"))],
        1,
    );
    gauges.set(
        "leader",
        "One on the replica that leads, zero on the others.",
        &[],
        u8::from(leader),
    );
    for (name, state) in snapshot.compositions.iter().flatten() {
        gauges.composition(name, state);
    }
    let mut runs: Vec<(&RevisionRollout, &RolloutStatus)> = snapshot
        .runs
        .iter()
        .filter_map(|run| Some((&**run, run.status.as_ref()?)))
        .collect();
    runs.sort_by_key(|(_, status)| status.started_at);
    let mut latest: BTreeMap<&str, Vec<&HoldoutGroup>> = BTreeMap::new();
    for (run, status) in runs {
        gauges.run(run, status);
        if !status.cohorts.is_empty() {
            // A rollback is about a few claims, so it adds to the picture of the fleet rather than replacing it.
            let groups = latest.entry(&run.spec.composition).or_default();
            groups.retain(|group| run.is_rollback() && group.reason != HoldReason::RollbackUnsafe);
            let is_news = |group: &&HoldoutGroup| {
                !run.is_rollback() || group.reason == HoldReason::RollbackUnsafe
            };
            groups.extend(status.holdouts.iter().filter(is_news));
        }
    }
    for (composition, groups) in latest {
        gauges.holdouts(composition, &groups);
    }
    snapshot.fleets.iter().for_each(|fleet| gauges.fleet(fleet));
    gauges.0.into_values().collect()
}
