//! Runs each piece of work when it is due, never twice at once, and backs off when it fails.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    fmt,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use jiff::Timestamp;
use tokio::{
    sync::Notify,
    task::{Id, JoinSet},
    time::Instant,
};

use crate::{api::reference::ObjectRef, cluster::access::ApiError};

/// Bounds the requests that promotions have under way. Other work never waits for them.
const PROMOTIONS_AT_ONCE: usize = 32;
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    Run(String),
    Promotion(String),
    Fleet(String),
    /// By Composition.
    Policy(String),
    /// Pruning, by Composition.
    History(String),
    /// Planning claims against their own revisions, by Composition.
    Recheck(String),
    /// A composite resource that is paused for its keys.
    Rekeying(Box<ObjectRef>),
    /// Deleting the backups that have expired.
    Backups,
    /// Telling owners, by Composition.
    Notices(String),
}

impl Key {
    pub fn reconciler(&self) -> &'static str {
        match self {
            Self::Run(_) => "rollout",
            Self::Promotion(_) => "promotion",
            Self::Fleet(_) => "fleet",
            Self::Policy(_) => "policy",
            Self::History(_) => "history",
            Self::Recheck(_) => "recheck",
            Self::Rekeying(_) => "rekeying",
            Self::Backups => "backups",
            Self::Notices(_) => "notices",
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.reconciler())?;
        match self {
            Self::Run(name)
            | Self::Promotion(name)
            | Self::Fleet(name)
            | Self::Policy(name)
            | Self::History(name)
            | Self::Notices(name)
            | Self::Recheck(name) => write!(formatter, " {name}"),
            Self::Rekeying(composite) => write!(formatter, " {composite}"),
            Self::Backups => Ok(()),
        }
    }
}

/// When to look again, if nothing changes before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    /// Not at all. What the reconciler remembered is dropped.
    Done,
    After(Duration),
}

impl Next {
    pub const NOW: Self = Self::After(Duration::ZERO);

    pub fn at(moment: Timestamp, now: Timestamp) -> Self {
        Self::After(crate::api::duration::Duration::between(now, moment).std())
    }
}

/// The work that has been asked for and not yet picked up.
#[derive(Default)]
pub struct Wakeups {
    keys: Mutex<BTreeSet<Key>>,
    bell: Notify,
}

impl Wakeups {
    pub fn wake(&self, keys: impl IntoIterator<Item = Key>) {
        self.keys
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(keys);
        self.bell.notify_one();
    }

    pub fn take(&self) -> BTreeSet<Key> {
        std::mem::take(&mut self.keys.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[derive(Default)]
struct QueueEntry<M> {
    memory: M,
    failures: u32,
    timer: Option<Instant>,
    /// Queued or running.
    is_busy: bool,
    is_woken: bool,
}

struct Queue<M> {
    slots: HashMap<Key, QueueEntry<M>>,
    timers: BTreeSet<(Instant, Key)>,
    promotions: VecDeque<Key>,
    others: VecDeque<Key>,
    running: HashMap<Id, Key>,
}

/// Never returns. `M` is what a reconciler remembers from one call to the next. Dropping the future stops all work.
pub async fn serve<M, F>(wakeups: &Wakeups, reconcile: impl Fn(Key, M) -> F)
where
    M: Default + Send + 'static,
    F: Future<Output = (M, Result<Next, ApiError>)> + Send + 'static,
{
    let mut queue: Queue<M> = Queue {
        slots: HashMap::new(),
        timers: BTreeSet::new(),
        promotions: VecDeque::new(),
        others: VecDeque::new(),
        running: HashMap::new(),
    };
    let mut tasks: JoinSet<(M, Result<Next, ApiError>)> = JoinSet::new();
    loop {
        wakeups.take().into_iter().for_each(|key| queue.wake(key));
        while let Some((key, memory)) = queue.next_due() {
            queue
                .running
                .insert(tasks.spawn(reconcile(key.clone(), memory)).id(), key);
        }
        let alarm = queue.timers.first().map(|(at, _)| *at);
        tokio::select! {
            biased;
            Some(ended) = tasks.join_next_with_id() => match ended {
                Ok((task, (memory, result))) => queue.finish(task, memory, result.ok()),
                Err(panic) => queue.finish(panic.id(), M::default(), None),
            },
            () = wakeups.bell.notified() => {}
            () = tokio::time::sleep_until(alarm.unwrap_or_else(Instant::now)), if alarm.is_some() => {}
        }
    }
}

impl<M: Default> Queue<M> {
    fn wake(&mut self, key: Key) {
        let slot = self.slots.entry(key.clone()).or_default();
        slot.is_woken = true;
        if let Some(at) = slot.timer.take() {
            self.timers.remove(&(at, key.clone()));
        }
        if !std::mem::replace(&mut slot.is_busy, true) {
            match key {
                Key::Promotion(_) => self.promotions.push_back(key),
                _ => self.others.push_back(key),
            }
        }
    }

    fn next_due(&mut self) -> Option<(Key, M)> {
        while let Some((_, key)) = self
            .timers
            .first()
            .filter(|(at, _)| *at <= Instant::now())
            .cloned()
        {
            self.wake(key);
        }
        let busy = self
            .running
            .values()
            .filter(|key| matches!(key, Key::Promotion(_)))
            .count();
        let key = self
            .others
            .pop_front()
            .or_else(|| self.promotions.pop_front_if(|_| busy < PROMOTIONS_AT_ONCE))?;
        let slot = self.slots.get_mut(&key)?;
        slot.is_woken = false;
        Some((key, std::mem::take(&mut slot.memory)))
    }

    /// `next` is `None` after a failure.
    fn finish(&mut self, task: Id, memory: M, next: Option<Next>) {
        let Some((key, old)) = self
            .running
            .remove(&task)
            .and_then(|key| self.slots.remove_entry(&key))
        else {
            return;
        };
        let failures = if next.is_some() {
            0
        } else {
            old.failures.saturating_add(1)
        };
        let pause = match next {
            Some(_) if old.is_woken => Duration::ZERO,
            Some(Next::Done) => return,
            Some(Next::After(pause)) => pause,
            None => backoff(failures),
        };
        let at = Instant::now() + pause.min(Duration::from_secs(3600));
        self.timers.insert((at, key.clone()));
        self.slots.insert(
            key,
            QueueEntry {
                memory,
                failures,
                timer: Some(at),
                is_busy: false,
                is_woken: false,
            },
        );
    }
}

pub(super) fn backoff(failures: u32) -> Duration {
    let ceiling = FIRST_RETRY
        .saturating_mul(2_u32.saturating_pow(failures))
        .min(LONGEST_RETRY);
    ceiling.mul_f64(rand::random_range(0.5..1.0))
}
