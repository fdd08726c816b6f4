//! Reads that every claim needs, shared for a short while.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::sync::OnceCell;

type CachedValue<V> = (Instant, Arc<OnceCell<V>>);

/// Callers that ask at once share one read. An error is not kept.
pub struct TtlCache<K, V> {
    lifetime: Duration,
    slots: Mutex<HashMap<K, CachedValue<V>>>,
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<K: Hash + Eq, V: Clone> TtlCache<K, V> {
    pub fn new(lifetime: Duration) -> Self {
        Self {
            lifetime,
            slots: Mutex::default(),
        }
    }

    pub async fn get<E>(&self, key: K, read: impl Future<Output = Result<V, E>>) -> Result<V, E> {
        self.forget_older_than(self.lifetime);
        let cell = Arc::clone(
            &locked(&self.slots)
                .entry(key)
                .or_insert_with(|| (Instant::now(), Arc::default()))
                .1,
        );
        cell.get_or_try_init(|| read).await.cloned()
    }

    /// Whether there was anything to forget.
    pub fn forget_older_than(&self, age: Duration) -> bool {
        let mut slots = locked(&self.slots);
        let before = slots.len();
        slots.retain(|_, (asked, _)| asked.elapsed() < age);
        slots.len() < before
    }
}
