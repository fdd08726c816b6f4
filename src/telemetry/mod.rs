//! Metrics, logs, traces and notifications. Nothing here can block or fail a run.

pub mod api_calls;
mod collector;
mod destination;
mod gauges;
mod log;
mod metrics;
mod notice;
mod options;
mod outbox;
mod receivers;
pub mod server;
pub mod snapshot;
pub(crate) mod supervisor;
#[cfg(test)]
mod tests;
mod trace;
mod transition;

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use jiff::Timestamp;

use self::{
    collector::TraceCollector,
    metrics::Metrics,
    notice::{Notice, Origin},
    outbox::Outbox,
    receivers::Receiver,
    supervisor::Supervisor,
    transition::Transition,
};
pub use self::{
    options::{StartError, TelemetryOptions},
    snapshot::{GaugeSource, Snapshot},
};
use crate::api::{
    fleet::FleetRollout, gate::Gate, promotion::ClaimPromotion, rollout::RevisionRollout,
};

/// The default counts, but sets up no logging and sends nothing.
#[derive(Default)]
pub struct Telemetry {
    metrics: Metrics,
    origin: Origin,
    receivers: Vec<(Receiver, Outbox<serde_json::Value>)>,
    collector: Option<Outbox<Vec<opentelemetry_sdk::trace::SpanData>>>,
    leader: AtomicBool,
    ready: AtomicBool,
}

impl Telemetry {
    /// Sets up logging, also of panics, and starts a task on the current runtime for each destination.
    pub fn start(options: TelemetryOptions) -> Result<Self, StartError> {
        log::install(options.log_format, options.log_level.as_deref())?;
        let telemetry = Self::connect(&options)?;
        telemetry.supervisor().install_hook();
        Ok(telemetry)
    }

    fn connect(options: &TelemetryOptions) -> Result<Self, StartError> {
        let metrics = Metrics::default();
        let open = |destination| {
            Outbox::open(destination, &metrics.deliveries, metrics.supervisor.clone())
        };
        let receivers = options
            .receivers()?
            .into_iter()
            .map(|(receiver, to)| Ok((receiver, open(to)?)));
        Ok(Self {
            receivers: receivers.collect::<Result<_, StartError>>()?,
            collector: TraceCollector::of(options)?
                .map(|collector| {
                    Outbox::open(collector, &metrics.deliveries, metrics.supervisor.clone())
                })
                .transpose()?,
            origin: Origin {
                cluster: options.cluster_name.clone(),
                playbooks_url: options.playbooks_url.clone(),
            },
            metrics,
            ..Self::default()
        })
    }

    /// Call once after each stored change of a run.
    pub fn run_changed(&self, before: &RevisionRollout, after: &RevisionRollout) {
        log::run_changed(before, after);
        self.metrics.run_changed(before, after);
        if let Some(notice) = Notice::of_run(before, after) {
            self.notify(&notice);
        }
    }

    /// Call once after each stored change of a fleet.
    pub fn fleet_changed(&self, before: &FleetRollout, after: &FleetRollout) {
        if before.phase() != after.phase() {
            let halt = after
                .status
                .as_ref()
                .and_then(|status| status.halt.as_ref());
            let (cluster, reason) = (
                halt.map(|halt| &halt.cluster),
                halt.map(|halt| &halt.reason),
            );
            tracing::info!(fleet = after.name(), phase = %after.phase(), cluster, reason, "a fleet changed phase");
        }
        if let Some(notice) = Notice::of_fleet(before, after) {
            self.notify(&notice);
        }
    }

    fn notify(&self, notice: &Notice) {
        for (receiver, outbox) in &self.receivers {
            outbox.post(receiver.message(notice, &self.origin));
        }
    }

    /// Call once after each stored change of a promotion. `published` is when its target revision was created.
    pub fn promotion_changed(
        &self,
        before: Option<&ClaimPromotion>,
        after: &ClaimPromotion,
        gates: &[Gate],
        published: Option<Timestamp>,
    ) {
        let Some(transition) = Transition::new(before, after, gates) else {
            return;
        };
        log::promotion_changed(&transition);
        self.metrics.promotion_changed(&transition, published);
        if let Some(collector) = &self.collector
            && let Some(spans) = trace::spans(&transition)
        {
            collector.post(spans);
        }
    }

    pub fn reconciled(&self, reconciler: &'static str, took: Duration, ok: bool) {
        self.metrics.reconciled(reconciler, took, ok);
    }

    pub(crate) fn archived(&self, ok: bool) {
        self.metrics
            .deliveries
            .with_label_values(&["archive", if ok { "sent" } else { "failed" }])
            .inc();
    }

    pub fn function_called(&self, function: &str, took: Duration, ok: bool) {
        self.metrics.function_called(function, took, ok);
    }

    /// A plan found a claim whose resources differ from what its current revision renders.
    pub fn drift_found(&self, composition: &str) {
        self.metrics.drift_found(composition);
    }

    pub(crate) fn supervisor(&self) -> &Supervisor {
        &self.metrics.supervisor
    }

    pub fn set_leader(&self, leader: bool) {
        self.leader.store(leader, Ordering::Relaxed);
    }

    pub fn set_ready(&self, ready: bool) {
        self.ready.store(ready, Ordering::Relaxed);
    }

    pub fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Relaxed)
    }

    /// Every metric, in Prometheus's text format. Only the leader describes the fleet, so nothing counts twice.
    pub fn scrape(&self, source: &dyn GaugeSource) -> Result<String, prometheus::Error> {
        let leader = self.leader.load(Ordering::Relaxed);
        let snapshot = if leader {
            source.snapshot()
        } else {
            Snapshot::default()
        };
        if let Some(compositions) = &snapshot.compositions {
            self.metrics
                .follow(&compositions.keys().map(String::as_str).collect());
        }
        let mut families = self.metrics.gather();
        families.extend(gauges::measure(&snapshot, leader));
        prometheus::TextEncoder::new().encode_to_string(&families)
    }
}
