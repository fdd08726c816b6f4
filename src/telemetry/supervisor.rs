//! Notices panics, and the end of tasks that the controller cannot work without.

use std::{
    backtrace::{Backtrace, BacktraceStatus},
    fmt::Display,
    panic::AssertUnwindSafe,
    sync::{Arc, OnceLock},
};

use futures::FutureExt;
use prometheus::IntCounterVec;
use strum::IntoEnumIterator;

tokio::task_local! {
    /// Set where a panic will be caught and counted under its own task.
    static SUPERVISED: ();
}

/// The label `task` of `revroll_panics_total`.
#[derive(Clone, Copy, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum TaskKind {
    Reconciler,
    Watch,
    Delivery,
    Other,
}

#[derive(Clone)]
pub(crate) struct Supervisor {
    panics: IntCounterVec,
    /// The first vital task that ended. Only a restart clears it.
    lost: Arc<OnceLock<String>>,
}

impl Supervisor {
    pub(super) fn new(panics: IntCounterVec) -> Self {
        // Prometheus cannot see the increase that creates a series.
        for task in TaskKind::iter() {
            panics.with_label_values(&[<&str>::from(task)]).inc_by(0);
        }
        Self {
            panics,
            lost: Arc::default(),
        }
    }

    /// Logs where every panic of the process happens, and counts those that no supervised task will.
    pub(super) fn install_hook(&self) {
        let supervisor = self.clone();
        std::panic::set_hook(Box::new(move |panic| {
            // A formatted message can quote a secret value, and a literal cannot.
            let cause = panic.payload().downcast_ref::<&str>().copied();
            let location = panic.location().map(ToString::to_string);
            let backtrace = Backtrace::capture();
            let backtrace =
                (backtrace.status() == BacktraceStatus::Captured).then(|| backtrace.to_string());
            tracing::error!(location, cause, backtrace, "panicked");
            if SUPERVISED.try_with(|()| ()).is_err() {
                supervisor.count(TaskKind::Other);
            }
        }));
    }

    /// Runs work that can be tried again. `None` if it panicked.
    pub async fn survive<T>(
        &self,
        task: TaskKind,
        subject: impl Display,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let outcome = AssertUnwindSafe(SUPERVISED.scope((), work))
            .catch_unwind()
            .await;
        if outcome.is_err() {
            tracing::error!(task = <&str>::from(task), %subject, "a task ended in a panic");
            self.count(task);
        }
        outcome.ok()
    }

    /// Runs work that must never end. Dropping the future is no fault.
    pub async fn depend_on(
        &self,
        task: TaskKind,
        subject: impl Display,
        work: impl Future<Output = ()>,
    ) {
        self.survive(task, &subject, work).await;
        let loss = format!("the {} of {subject} has stopped", <&str>::from(task));
        tracing::error!("{loss}, so /healthz fails until the controller is restarted");
        self.lost.get_or_init(|| loss);
    }

    /// Why the controller must be restarted, if it must.
    pub fn loss(&self) -> Option<&str> {
        self.lost.get().map(String::as_str)
    }

    fn count(&self, task: TaskKind) {
        self.panics.with_label_values(&[<&str>::from(task)]).inc();
    }
}

#[cfg(test)]
mod tests {
    use std::{future::pending, sync::Mutex};

    use super::*;
    use crate::telemetry::metrics::Metrics;

    fn panics(supervisor: &Supervisor, task: &str) -> u64 {
        supervisor.panics.with_label_values(&[task]).get()
    }

    #[tokio::test]
    async fn a_vital_task_is_lost_when_it_panics_or_returns_but_not_when_it_is_dropped() {
        let [dropped, returned, panicked] = [(); 3].map(|()| Metrics::default().supervisor);
        let running = dropped.depend_on(TaskKind::Watch, "Pods", pending());
        assert_eq!(running.now_or_never(), None);
        returned.depend_on(TaskKind::Watch, "Pods", async {}).await;
        panicked
            .depend_on(TaskKind::Watch, "Pods", async { panic!("broken") })
            .await;
        let loss = Some("the watch of Pods has stopped");
        let found = [&dropped, &returned, &panicked].map(|one| (one.loss(), panics(one, "watch")));
        assert_eq!(found, [(None, 0), (loss, 0), (loss, 1)]);
    }

    #[tokio::test]
    async fn any_panic_is_logged_with_its_place_and_without_the_values_that_it_quotes() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let logger = tracing_subscriber::fmt()
            .json()
            .with_writer(Mutex::new(file.reopen().unwrap()));
        // With one subscriber, tracing lets whichever test's thread comes first decide whether a line is logged.
        let _second = tracing::Dispatch::new(tracing_subscriber::registry());
        let _logging = tracing::subscriber::set_default(logger.finish());
        let supervisor = Metrics::default().supervisor;
        let password = String::from("swordfish");

        let usual = std::panic::take_hook();
        supervisor.install_hook();
        let unsupervised =
            tokio::spawn(async move { assert!(password.is_empty(), "{password}") }).await;
        let supervised: Option<()> = supervisor
            .survive(TaskKind::Delivery, "slack", async { panic!("a literal") })
            .await;
        std::panic::set_hook(usual);

        assert!(unsupervised.is_err() && supervised.is_none());
        assert_eq!(
            ["other", "delivery"].map(|task| panics(&supervisor, task)),
            [1, 1]
        );
        assert_eq!(supervisor.loss(), None);
        let log = std::fs::read_to_string(file.path()).unwrap();
        assert_eq!(
            log.matches(r#""location":"src/telemetry/supervisor.rs:"#)
                .count(),
            2,
            "{log}"
        );
        assert!(
            log.contains("a literal") && log.contains(r#""subject":"slack""#),
            "{log}"
        );
        assert!(!log.contains("swordfish"), "{log}");
    }
}
