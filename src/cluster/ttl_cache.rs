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

    /// As `get`, for something that may not exist. The lack of it is not kept.
    pub(crate) async fn find<E>(
        &self,
        key: K,
        read: impl Future<Output = Result<Option<V>, E>>,
    ) -> Result<Option<V>, E> {
        match self
            .get(key, async { read.await.map_err(Some)?.ok_or(None) })
            .await
        {
            Ok(found) => Ok(Some(found)),
            Err(failure) => failure.map_or(Ok(None), Err),
        }
    }

    /// Whether there was anything to forget.
    pub fn forget_older_than(&self, age: Duration) -> bool {
        let mut slots = locked(&self.slots);
        let before = slots.len();
        slots.retain(|_, (asked, _)| asked.elapsed() < age);
        slots.len() < before
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use super::*;

    #[tokio::test]
    async fn only_what_was_found_is_kept() {
        let cache = TtlCache::new(Duration::MAX);
        for (read, expected) in [
            (Ok(None), Ok(None)),
            (Err("down"), Err("down")),
            (Ok(Some(1)), Ok(Some(1))),
            (Ok(None), Ok(Some(1))),
        ] {
            assert_eq!(cache.find("key", ready(read)).await, expected);
        }
    }
}
