//! Counters and histograms. No label names a claim or a run, so their number does not grow with the fleet.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry,
    core::{Collector, MetricVec, MetricVecBuilder},
    proto::MetricFamily,
};

use super::{
    supervisor::Supervisor,
    transition::{PROVIDER_DIFF, Transition},
};
use crate::{
    api::{
        duration::Duration as Elapsed, gate::Outcome, promotion::PromotionPhase,
        rollout::RevisionRollout, rollout_status::WaitReason,
    },
    model::reason::Reason,
};

const CALL_SECONDS: &[f64] = &[
    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0,
];
const STEP_SECONDS: &[f64] = &[
    0.25, 1.0, 2.5, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0, 14400.0,
];
const ADOPTION_SECONDS: &[f64] = &[
    60.0,
    300.0,
    900.0,
    3600.0,
    14400.0,
    43200.0,
    86400.0,
    259_200.0,
    604_800.0,
    2_592_000.0,
    7_776_000.0,
];

pub struct Metrics {
    registry: Registry,
    runs: IntCounterVec,
    promotions: IntCounterVec,
    failures: IntCounterVec,
    unexpected_diffs: IntCounterVec,
    drift: IntCounterVec,
    throttled: IntCounterVec,
    denials: IntCounterVec,
    gate_outcomes: IntCounterVec,
    reconciles: IntCounterVec,
    api_requests: IntCounterVec,
    function_calls: IntCounterVec,
    pub deliveries: IntCounterVec,
    pub supervisor: Supervisor,
    adoption: HistogramVec,
    convergence: HistogramVec,
    gate_duration: HistogramVec,
    restore_duration: HistogramVec,
    reconcile_duration: HistogramVec,
    api_duration: HistogramVec,
    function_duration: HistogramVec,
}

impl Default for Metrics {
    fn default() -> Self {
        let registry = Registry::new();
        let counter = |name: &str, labels: &[&str], help: &str| {
            register(
                &registry,
                IntCounterVec::new(Opts::new(format!("revroll_{name}_total"), help), labels),
            )
        };
        let seconds = |name: &str, labels: &[&str], buckets: &[f64], help: &str| {
            let options = HistogramOpts::new(format!("revroll_{name}_seconds"), help)
                .buckets(buckets.to_vec());
            register(&registry, HistogramVec::new(options, labels))
        };
        let composition = &["composition"];
        Self {
            runs: counter(
                "rollouts",
                &["composition", "phase"],
                "Runs that halted, completed or were aborted.",
            ),
            promotions: counter(
                "promotions",
                &["composition", "outcome"],
                "Claims that were verified, failed or held.",
            ),
            failures: counter(
                "promotion_failures",
                &["composition", "reason"],
                "Failed claims, by cause.",
            ),
            unexpected_diffs: counter(
                "unexpected_diffs",
                &["composition", "stage"],
                "Claims that a providerDiff gate stopped, in the plan or after the move.",
            ),
            drift: counter(
                "drift",
                composition,
                "Plans that found resources unlike their current revision.",
            ),
            throttled: counter(
                "throttled",
                composition,
                "Times that a throttled provider delayed a claim.",
            ),
            denials: counter(
                "policy_denials",
                composition,
                "Claims stopped by an admission or cloud policy.",
            ),
            gate_outcomes: counter(
                "gate_outcomes",
                &["composition", "gate", "type", "outcome"],
                "Verdicts of gates.",
            ),
            reconciles: counter(
                "reconciles",
                &["reconciler", "result"],
                "Reconciles, by whether they ended in error.",
            ),
            api_requests: counter(
                "api_requests",
                &["verb", "code"],
                "Requests to the Kubernetes API.",
            ),
            function_calls: counter(
                "function_calls",
                &["function", "result"],
                "Calls to composition functions.",
            ),
            deliveries: counter(
                "deliveries",
                &["destination", "result"],
                "Notifications and traces, by their fate.",
            ),
            supervisor: Supervisor::new(counter(
                "panics",
                &["task"],
                "Panics, by the task that they ended.",
            )),
            adoption: seconds(
                "adoption",
                composition,
                ADOPTION_SECONDS,
                "Time from publishing a revision to verifying a claim on it.",
            ),
            convergence: seconds(
                "convergence",
                composition,
                STEP_SECONDS,
                "Time from a claim's move to convergence.",
            ),
            gate_duration: seconds(
                "gate_duration",
                &["composition", "type"],
                STEP_SECONDS,
                "Time that gates took.",
            ),
            restore_duration: seconds(
                "restore_duration",
                composition,
                STEP_SECONDS,
                "Time that restores took.",
            ),
            reconcile_duration: seconds(
                "reconcile_duration",
                &["reconciler"],
                CALL_SECONDS,
                "Time per reconcile.",
            ),
            api_duration: seconds(
                "api_request_duration",
                &["verb"],
                CALL_SECONDS,
                "Time until the API answered.",
            ),
            function_duration: seconds(
                "function_duration",
                &["function"],
                CALL_SECONDS,
                "Time per function call.",
            ),
            registry,
        }
    }
}

fn register<C: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<C>,
) -> C {
    let metric = metric.expect("metric names and labels are valid constants");
    registry
        .register(Box::new(metric.clone()))
        .expect("metric names are unique constants");
    metric
}

fn result(ok: bool) -> &'static str {
    if ok { "ok" } else { "error" }
}

fn seconds_between(start: Option<Timestamp>, end: Option<Timestamp>) -> Option<f64> {
    Some(Elapsed::between(start?, end?).std().as_secs_f64())
}

impl Metrics {
    pub fn gather(&self) -> Vec<MetricFamily> {
        self.registry.gather()
    }

    pub fn run_changed(&self, before: &RevisionRollout, after: &RevisionRollout) {
        if after.phase().is_stopped() && after.phase() != before.phase() {
            self.runs
                .with_label_values(&[&after.spec.composition, &after.phase().to_string()])
                .inc();
        }
    }

    pub fn promotion_changed(&self, transition: &Transition, published: Option<Timestamp>) {
        let composition = transition.promotion.spec.composition.as_str();
        self.count_verdicts(composition, transition);
        if transition.began_waiting_for(WaitReason::Throttling) {
            self.throttled.with_label_values(&[composition]).inc();
        }
        if transition.entered().is_some_and(PromotionPhase::is_final)
            && !transition.is_carried_over()
        {
            self.count_ending(composition, transition, published);
        }
    }

    fn count_verdicts(&self, composition: &str, transition: &Transition) {
        for (record, outcome) in transition.new_verdicts() {
            let kind = transition.gate_type(&record.name);
            self.gate_outcomes
                .with_label_values(&[composition, &record.name, kind, &outcome.to_string()])
                .inc();
            let Some(took) = record.took.filter(|_| outcome != Outcome::Inconclusive) else {
                continue;
            };
            self.gate_duration
                .with_label_values(&[composition, kind])
                .observe(took.std().as_secs_f64());
            if let Some(took) = record.restore_time {
                self.restore_duration
                    .with_label_values(&[composition])
                    .observe(took.std().as_secs_f64());
            }
        }
    }

    fn count_ending(
        &self,
        composition: &str,
        transition: &Transition,
        published: Option<Timestamp>,
    ) {
        let status = transition.after;
        self.promotions
            .with_label_values(&[composition, &status.phase.to_string()])
            .inc();
        if let Some(seconds) = seconds_between(status.started_at, status.converged_at) {
            self.convergence
                .with_label_values(&[composition])
                .observe(seconds);
        }
        if status.phase == PromotionPhase::Verified {
            if let Some(seconds) = seconds_between(published, status.finished_at) {
                self.adoption
                    .with_label_values(&[composition])
                    .observe(seconds);
            }
            return;
        }
        if status.phase == PromotionPhase::Failed {
            self.failures
                .with_label_values(&[composition, &status.reason])
                .inc();
        }
        if Reason::PolicyDenied.is(&status.reason) {
            self.denials.with_label_values(&[composition]).inc();
        }
        if !status.gate.is_empty() && transition.gate_type(&status.gate) == PROVIDER_DIFF {
            let stage = if status.phase == PromotionPhase::Held {
                "plan"
            } else {
                "move"
            };
            self.unexpected_diffs
                .with_label_values(&[composition, stage])
                .inc();
        }
    }

    pub fn reconciled(&self, reconciler: &str, took: Duration, ok: bool) {
        self.reconciles
            .with_label_values(&[reconciler, "ok"])
            .inc_by(ok.into());
        self.reconciles
            .with_label_values(&[reconciler, "error"])
            .inc_by((!ok).into());
        self.reconcile_duration
            .with_label_values(&[reconciler])
            .observe(took.as_secs_f64());
    }

    /// `code` is `None` where the API server gave no answer.
    pub fn api_called(&self, verb: &str, code: Option<u16>, took: Duration) {
        let code = code.map_or_else(|| "none".to_owned(), |code| code.to_string());
        self.api_requests.with_label_values(&[verb, &code]).inc();
        self.api_duration
            .with_label_values(&[verb])
            .observe(took.as_secs_f64());
    }

    pub fn function_called(&self, function: &str, took: Duration, ok: bool) {
        self.function_calls
            .with_label_values(&[function, result(ok)])
            .inc();
        self.function_duration
            .with_label_values(&[function])
            .observe(took.as_secs_f64());
    }

    pub fn drift_found(&self, composition: &str) {
        self.drift.with_label_values(&[composition]).inc();
    }

    /// Drops the series of Compositions that are gone, and starts those of the others at zero, because
    /// Prometheus cannot see the increase that creates a series.
    pub fn follow(&self, compositions: &BTreeSet<&str>) {
        let plain = [&self.drift, &self.throttled, &self.denials];
        let split: [(&IntCounterVec, &[&str]); 3] = [
            (&self.runs, &["Halted", "Completed", "Aborted"]),
            (&self.promotions, &["Verified", "Failed", "Held"]),
            (&self.unexpected_diffs, &["plan", "move"]),
        ];
        let histograms = [&self.adoption, &self.convergence, &self.restore_duration];
        for &composition in compositions {
            plain
                .iter()
                .for_each(|counter| drop(counter.with_label_values(&[composition])));
            histograms
                .iter()
                .for_each(|histogram| drop(histogram.with_label_values(&[composition])));
            for (counter, values) in split {
                values
                    .iter()
                    .for_each(|value| drop(counter.with_label_values(&[composition, value])));
            }
        }
        let counters = split.iter().map(|(counter, _)| *counter).chain(plain);
        counters
            .chain([&self.failures, &self.gate_outcomes])
            .for_each(|counter| keep_only(counter, compositions));
        histograms
            .into_iter()
            .chain([&self.gate_duration])
            .for_each(|histogram| keep_only(histogram, compositions));
    }
}

fn keep_only<B: MetricVecBuilder>(metric: &MetricVec<B>, compositions: &BTreeSet<&str>) {
    for series in metric.collect().iter().flat_map(MetricFamily::get_metric) {
        let labels: std::collections::HashMap<&str, &str> = series
            .get_label()
            .iter()
            .map(|label| (label.name(), label.value()))
            .collect();
        if labels
            .get("composition")
            .is_some_and(|composition| !compositions.contains(composition))
        {
            // It fails only if another scrape has just removed the same series.
            let _ = metric.remove(&labels);
        }
    }
}
