//! A bounded queue for one destination, so that a slow or dead one delays nobody else.

use prometheus::IntCounterVec;
use tokio::sync::mpsc;

use super::{
    options::StartError,
    supervisor::{Supervisor, TaskKind},
};

/// Room for a full set of slots to finish at once, twice over.
pub const CAPACITY: usize = 1024;

pub trait Courier: Send + Sync + 'static {
    type Item: Send + 'static;

    fn name(&self) -> &'static str;

    /// With its retries. An error holds no URL, since that can be a password.
    fn deliver(&self, item: Self::Item) -> impl Future<Output = Result<(), String>> + Send;
}

pub struct Outbox<Item> {
    queue: mpsc::Sender<Item>,
    dropped: prometheus::IntCounter,
}

impl<Item: Send + 'static> Outbox<Item> {
    pub fn open(
        courier: impl Courier<Item = Item>,
        deliveries: &IntCounterVec,
        supervisor: Supervisor,
    ) -> Result<Self, StartError> {
        let name = courier.name();
        let [sent, failed, dropped] = ["sent", "failed", "dropped"]
            .map(|result| deliveries.with_label_values(&[name, result]));
        let (queue, mut queued) = mpsc::channel::<Item>(CAPACITY);
        tokio::runtime::Handle::try_current()?.spawn(async move {
            while let Some(item) = queued.recv().await {
                match supervisor
                    .survive(TaskKind::Delivery, name, courier.deliver(item))
                    .await
                {
                    Some(Ok(())) => sent.inc(),
                    Some(Err(error)) => {
                        tracing::warn!(destination = name, error, "gave up on a delivery");
                        failed.inc();
                    }
                    None => failed.inc(),
                }
            }
        });
        Ok(Self { queue, dropped })
    }

    pub fn post(&self, item: Item) {
        if self.queue.try_send(item).is_err() {
            self.dropped.inc();
        }
    }
}
