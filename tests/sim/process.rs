//! One controller process: the real reconcilers and cache, with a work queue and watches that the simulation steps.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicI64, Ordering::Relaxed},
        mpsc,
    },
    task::{self, Poll, Wake, Waker},
};

use futures::{FutureExt, future::LocalBoxFuture};
use jiff::Timestamp;
use revroll::{
    api::reference::Kind,
    controller::{
        Memory,
        cache::fixed_kinds,
        context::Context,
        queue::{Key, Next},
        reconcile,
        writer::GuardedWriter,
    },
    observe::{cluster::ApiError, fleet::Members},
    telemetry::Telemetry,
};

use crate::{
    api::{Api, Change, kind_of},
    client::{Call, Client},
    crossplane,
    gates::WitnessedGates,
    probes::{ModelInspector, Witness},
};

const RETRY_MILLIS: i64 = 100;

static TELEMETRY: LazyLock<Arc<Telemetry>> = LazyLock::new(Arc::default);

/// Timers need a runtime to register with. Nothing drives this one, so real time never reaches a schedule.
static IDLE_RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap()
});

pub struct Watch {
    pub kind: Kind,
    /// How many of the kind's changes it has reported.
    pub position: usize,
    /// How many there are.
    pub available: usize,
    pub is_stalled: bool,
}

struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

struct Pass {
    key: Key,
    work: LocalBoxFuture<'static, (Memory, Result<Next, ApiError>)>,
    is_ready: Arc<Flag>,
    /// Its key was woken again while it ran.
    is_outdated: bool,
}

pub struct Process {
    context: Arc<Context>,
    pub watches: Vec<Watch>,
    /// Keys that wait for a pass, with the time when it is due.
    pub queue: Vec<(i64, Key)>,
    memories: BTreeMap<Key, Memory>,
    passes: Vec<Pass>,
}

impl Process {
    /// It believes that it leads for as long as it lives. `wall` is its clock, in milliseconds.
    pub fn start(
        api: &Api,
        calls: mpsc::Sender<Call>,
        wall: Arc<AtomicI64>,
        witness: &Witness,
    ) -> Self {
        Self::start_hub(api, calls, wall, witness, Members::default())
    }

    pub fn start_hub(
        api: &Api,
        calls: mpsc::Sender<Call>,
        wall: Arc<AtomicI64>,
        witness: &Witness,
        members: Members,
    ) -> Self {
        let client = Arc::new(Client(calls));
        let writer = GuardedWriter {
            writer: client.clone(),
            reader: client.clone(),
            is_leader: Arc::new(|| true),
        };
        let context = Arc::new(Context {
            archive: None,
            reader: client.clone(),
            writer: Arc::new(writer),
            inspector: Arc::new(ModelInspector {
                reader: client,
                witness: witness.clone(),
            }),
            gates: Arc::new(WitnessedGates::new(witness.clone())),
            members,
            telemetry: TELEMETRY.clone(),
            cache: Arc::default(),
            wakeups: Default::default(),
            clock: Arc::new(move || Timestamp::from_millisecond(wall.load(Relaxed)).unwrap()),
            namespace: "revroll".to_owned(),
            relatives: Default::default(),
        });
        let kinds = fixed_kinds().into_iter().chain(crossplane::kinds());
        let watches = kinds
            .map(|kind| Watch {
                available: api.log(&kind.kind).len(),
                kind,
                position: 0,
                is_stalled: false,
            })
            .collect();
        let mut process = Self {
            context,
            watches,
            queue: Vec::new(),
            memories: BTreeMap::new(),
            passes: Vec::new(),
        };
        (0..process.watches.len()).for_each(|watch| process.relist(api, watch, 0));
        // A real leader always looks. Here that would only make the other schedules longer.
        process.context.wakeups.wake(
            api.all(crate::refactoring::BACKUP)
                .next()
                .map(|_| Key::Backups),
        );
        process
    }

    /// Lists a kind again, from a server that is `behind` by so many changes, and watches from there.
    pub fn relist(&mut self, api: &Api, watch: usize, behind: usize) {
        let watch = &mut self.watches[watch];
        watch.position = api.log(&watch.kind.kind).len().saturating_sub(behind);
        let objects = api.snapshot(&watch.kind.kind, watch.position);
        objects
            .iter()
            .for_each(|object| self.context.remember(object));
        let seen: BTreeSet<String> = objects
            .iter()
            .map(|object| object.reference().to_string())
            .collect();
        self.context.wakeups.wake(
            self.context
                .cache
                .write(|state| state.relisted(&watch.kind, &seen)),
        );
    }

    pub fn notice(&mut self, change: &Change) {
        let kind = kind_of(change.object());
        self.watches
            .iter_mut()
            .filter(|watch| watch.kind.kind == kind)
            .for_each(|watch| watch.available += 1);
    }

    pub fn deliver(&mut self, api: &Api, watch: usize) {
        let watch = &mut self.watches[watch];
        let change = &api.log(&watch.kind.kind)[watch.position];
        watch.position += 1;
        self.context.hear(
            change.after.as_ref().unwrap_or(change.object()),
            change.after.is_some(),
        );
    }

    pub fn begin_pass(&mut self, queued: usize) {
        let (context, (_, key)) = (self.context.clone(), self.queue.remove(queued));
        let (mut memory, own_key) = (self.memories.remove(&key).unwrap_or_default(), key.clone());
        let work = async move {
            let result = reconcile(&context, &own_key, &mut memory).await;
            (memory, result)
        };
        let is_ready = Arc::new(Flag(true.into()));
        self.passes.push(Pass {
            key,
            work: work.boxed_local(),
            is_ready,
            is_outdated: false,
        });
    }

    /// Runs each pass up to its next call, and queues the work that has been asked for.
    pub fn proceed(&mut self, now: i64) {
        self.take_wakeups(now);
        while let Some(index) = self
            .passes
            .iter()
            .position(|pass| pass.is_ready.0.swap(false, Relaxed))
        {
            let _runtime = IDLE_RUNTIME.enter();
            let pass = &mut self.passes[index];
            let polled = pass
                .work
                .poll_unpin(&mut task::Context::from_waker(&Waker::from(
                    pass.is_ready.clone(),
                )));
            self.take_wakeups(now);
            if let Poll::Ready((memory, result)) = polled {
                let pass = self.passes.remove(index);
                let pause = match result {
                    Err(_) => RETRY_MILLIS,
                    Ok(_) if pass.is_outdated => 0,
                    Ok(Next::After(pause)) => pause.as_millis().min(3_600_000) as i64,
                    Ok(Next::Done) => continue,
                };
                self.memories.insert(pass.key.clone(), memory);
                self.queue.push((now + pause, pass.key));
            }
        }
    }

    fn take_wakeups(&mut self, now: i64) {
        for key in self.context.wakeups.take() {
            if let Some(pass) = self.passes.iter_mut().find(|pass| pass.key == key) {
                pass.is_outdated = true;
            } else if let Some((due, _)) = self.queue.iter_mut().find(|(_, queued)| *queued == key)
            {
                *due = now.min(*due);
            } else {
                self.queue.push((now, key));
            }
        }
    }
}
