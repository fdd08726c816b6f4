//! The loop behind the stand-in, the provider and the kubelet: watches, a cache, and one task per object.
//!
//! kube's own controller fixes its kinds at start, and these learn theirs from XRDs and composed resources.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::Write,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use futures::StreamExt;
use kube::{
    api::DynamicObject,
    runtime::watcher::{self, Event},
};
use serde_json::{Value, json};
use tokio::{
    runtime::Handle,
    sync::mpsc,
    task::AbortHandle,
    time::{sleep, timeout},
};

use super::{
    api::{Api, refusal},
    object::Ref,
};
use crate::sync::{Brake, lock};

/// Lets one pass answer a burst of events.
const DEBOUNCE: Duration = Duration::from_millis(25);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(10);
pub const RESYNC: Duration = Duration::from_secs(3600);

#[tonic::async_trait]
pub trait Reconciler: Send + Sync + 'static {
    /// The objects to look at again now that `changed` was written or removed.
    fn affected(&self, _controller: &Controller, changed: &Value) -> Vec<Ref> {
        vec![Ref::of(changed)]
    }

    /// Takes one pass over a freshly read object, and says when to take the next if nothing happens.
    async fn reconcile(&self, controller: &Arc<Controller>, object: Value) -> Result<Duration>;
}

type Kind = (String, String);
type Store = BTreeMap<Ref, Arc<Value>>;

pub struct Controller {
    pub api: Api,
    pub brake: Brake,
    reconciler: Arc<dyn Reconciler>,
    runtime: Handle,
    stores: Mutex<HashMap<Kind, Store>>,
    workers: Mutex<HashMap<Ref, mpsc::Sender<()>>>,
    watches: Mutex<Vec<AbortHandle>>,
    log: File,
}

impl Controller {
    pub fn new(api: Api, reconciler: Arc<dyn Reconciler>, runtime: Handle, log: File) -> Arc<Self> {
        let (brake, stores, workers, watches) = Default::default();
        Arc::new(Self {
            api,
            brake,
            reconciler,
            runtime,
            stores,
            workers,
            watches,
            log,
        })
    }

    pub fn cached(&self, of: &Ref) -> Option<Arc<Value>> {
        lock(&self.stores)
            .get(&(of.api_version.clone(), of.kind.clone()))?
            .get(of)
            .cloned()
    }

    pub fn all(&self, api_version: &str, kind: &str) -> Vec<Arc<Value>> {
        let stores = lock(&self.stores);
        stores
            .get(&(api_version.into(), kind.into()))
            .into_iter()
            .flat_map(Store::values)
            .cloned()
            .collect()
    }

    /// From the cache, or else from the API server.
    pub async fn find(&self, of: &Ref) -> Result<Option<Value>> {
        match self.cached(of) {
            Some(object) => Ok(Some(Value::clone(&object))),
            None => self.api.find(of).await,
        }
    }

    /// Starts to cache a kind and to react to it, unless that is already so.
    pub fn watch(self: &Arc<Self>, api_version: &str, kind: &str) {
        let kind = (api_version.to_owned(), kind.to_owned());
        let mut stores = lock(&self.stores);
        if !stores.contains_key(&kind) {
            stores.insert(kind.clone(), Store::new());
            lock(&self.watches).push(self.runtime.spawn(self.clone().follow(kind)).abort_handle());
        }
    }

    pub fn stop(&self) {
        self.brake.set(true);
        lock(&self.watches).iter().for_each(AbortHandle::abort);
    }

    async fn follow(self: Arc<Self>, kind: Kind) {
        let api = loop {
            match self.api.watchable(&kind.0, &kind.1).await {
                Ok(api) => break api,
                Err(_) => sleep(FIRST_RETRY).await,
            }
        };
        let plain = |object: DynamicObject| {
            let mut object = json!(object);
            object["apiVersion"] = json!(kind.0);
            object["kind"] = json!(kind.1);
            (Ref::of(&object), Arc::new(object))
        };
        let mut events = watcher::watcher(api, watcher::Config::default()).boxed();
        let mut listed = Store::new();
        while let Some(event) = events.next().await {
            let Ok(event) = event else {
                sleep(Duration::from_millis(500)).await;
                continue;
            };
            let mut changed = Store::new();
            {
                let mut stores = lock(&self.stores);
                let store = stores.entry(kind.clone()).or_default();
                match event {
                    Event::Init => listed.clear(),
                    Event::InitApply(object) => listed.extend([plain(object)]),
                    Event::InitDone => {
                        changed = std::mem::replace(store, listed.clone());
                        changed.append(&mut listed);
                    }
                    Event::Apply(object) => {
                        changed.extend([plain(object)]);
                        store.extend(changed.clone());
                    }
                    Event::Delete(object) => {
                        let (of, object) = plain(object);
                        store.remove(&of);
                        changed.insert(of, object);
                    }
                }
            }
            for object in changed.values() {
                self.reconciler
                    .affected(&self, object)
                    .into_iter()
                    .for_each(|of| self.wake(of));
            }
        }
    }

    pub fn wake(self: &Arc<Self>, of: Ref) {
        let mut workers = lock(&self.workers);
        let worker = workers.entry(of.clone()).or_insert_with(|| {
            let (sender, wakes) = mpsc::channel(1);
            self.runtime.spawn(self.clone().work(of, wakes));
            sender
        });
        // A full channel means that a pass is already due.
        let _ = worker.try_send(());
    }

    async fn work(self: Arc<Self>, of: Ref, mut wakes: mpsc::Receiver<()>) {
        let mut retry = FIRST_RETRY;
        loop {
            sleep(DEBOUNCE).await;
            self.brake.released().await;
            let _ = wakes.try_recv();
            let outcome = match self.api.find(&of).await {
                Ok(Some(object)) => self.reconciler.reconcile(&self, object).await,
                Ok(None) => {
                    let mut workers = lock(&self.workers);
                    if wakes.is_empty() {
                        workers.remove(&of);
                        return;
                    }
                    continue;
                }
                Err(error) => Err(error),
            };
            let pause = match outcome {
                Ok(pause) => {
                    retry = FIRST_RETRY;
                    pause
                }
                Err(error) if refusal(&error) == Some(409) => DEBOUNCE,
                Err(error) => {
                    let _ = (&self.log).write_all(
                        format!("{:.3} {of}: {error:#}\n", jiff::Timestamp::now()).as_bytes(),
                    );
                    let next = (retry * 2).min(LAST_RETRY);
                    std::mem::replace(&mut retry, next)
                }
            };
            let _ = timeout(pause, wakes.recv()).await;
        }
    }
}
