//! Plays a schedule. Each tick does one small thing: serve a call, answer one, report an event, or begin a pass.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering::Relaxed},
    mpsc,
};

use futures::channel::oneshot;
use jiff::Timestamp;
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use revroll::api::names::PREFIX;

use crate::{
    api::{Answer, Api, Request},
    client::Call,
    crossplane::{self, CLAIM, COMPOSITE, Chore},
    ledger::{Author, Breach, Ledger},
    process::Process,
    schedule::{Action, Fault, Feature, Moment, Part, PlatformEdit, Rng, Setup, Step, Topic},
    users::{LOCK, PROMOTION, RUN, Users},
};

/// 2027-01-01, in milliseconds.
const EPOCH: i64 = 1_798_761_600_000;
/// Timers may fire late, and firing them a second apart saves many passes that only poll.
const SHORTEST_SLEEP: i64 = 1000;
/// How long a step waits for a moment that may never come.
const SLEEPS_PER_STEP: usize = 6;
/// More ticks than this without a pause is a busy loop.
const LONGEST_BURST: usize = 20_000;

pub enum Flight {
    Out(Request),
    Back(Answer),
}

/// A call between a process and the API server.
pub struct Packet {
    pub flight: Flight,
    /// Dropping it tells the caller that the call timed out.
    pub reply: Option<oneshot::Sender<Answer>>,
    pub is_held: bool,
}

#[derive(Clone, Copy)]
enum Work {
    Packet(usize),
    Event { process: usize, watch: usize },
    Pass { process: usize, queued: usize },
    Chore(usize),
}

pub struct World {
    pub setup: Setup,
    pub api: Api,
    pub ledger: Ledger,
    pub processes: Vec<Process>,
    pub packets: Vec<Packet>,
    chores: Vec<(Chore, String)>,
    calls: (mpsc::Sender<Call>, mpsc::Receiver<Call>),
    /// Milliseconds on the monotonic clock, which timers follow.
    elapsed: i64,
    wall: Arc<AtomicI64>,
    rng: Rng,
    /// How eager packets, events, passes and chores are.
    weights: [u32; 4],
}

impl Topic {
    pub fn covers(self, kind: &str) -> bool {
        match self {
            Self::Claim => kind == CLAIM || kind == COMPOSITE,
            Self::Promotion => kind == PROMOTION,
            Self::Run => kind == RUN,
            Self::Lock => kind == LOCK,
            // A list of XRDs from the past would stop the real watches of their kinds, which is not modelled.
            Self::Any => kind != "CompositeResourceDefinition",
        }
    }
}

impl World {
    /// A cluster with nothing in it and no controller.
    pub fn empty(setup: &Setup, ledger: Ledger) -> Self {
        let mut world = Self {
            setup: setup.clone(),
            api: Api::default(),
            ledger,
            processes: Vec::new(),
            packets: Vec::new(),
            chores: Vec::new(),
            calls: mpsc::channel(),
            elapsed: 0,
            wall: Arc::default(),
            rng: Rng::seed_from_u64(0),
            weights: [1; 4],
        };
        world.jump(EPOCH);
        world
    }

    /// Creates the fleet, lets it settle, and releases the first revision.
    pub fn begin(&mut self) -> Result<(), Breach> {
        self.users().create_fleet();
        self.digest(Author::User)?;
        self.work_until(Moment::Rest, 0)?;
        self.start_process();
        if self.setup.has(Feature::Pinning) {
            self.work_until(Moment::Rest, 0)?;
        }
        self.sleep(SHORTEST_SLEEP);
        self.users().release();
        self.digest(Author::User)
    }

    /// Takes in restored objects. The promises hold for the whole of them, not for each part, so nothing is checked.
    pub fn adopt(&mut self) {
        for change in self.api.take_news() {
            self.ledger.review(&self.api, &change, Author::User).ok();
            self.ledger.created.extend(
                change
                    .object()
                    .labels()
                    .keys()
                    .any(|key| key.starts_with(PREFIX))
                    .then(|| change.object().uid().to_owned()),
            );
            self.chores.extend(crossplane::chores(&self.api, &change));
        }
    }

    pub fn users(&mut self) -> Users<'_> {
        Users {
            api: &mut self.api,
            setup: &self.setup,
        }
    }

    pub fn start_process(&mut self) {
        let mut process = Process::start(
            &self.api,
            self.calls.0.clone(),
            self.wall.clone(),
            &self.ledger.witness,
        );
        process.proceed(self.elapsed);
        self.processes.push(process);
    }

    pub fn jump(&mut self, milliseconds: i64) {
        self.ledger.set_back_from = self
            .ledger
            .set_back_from
            .max((milliseconds < 0).then_some(self.api.now));
        self.api.now =
            Timestamp::from_millisecond(self.wall.fetch_add(milliseconds, Relaxed) + milliseconds)
                .unwrap();
    }

    pub fn sleep(&mut self, milliseconds: i64) {
        self.elapsed += milliseconds;
        self.jump(milliseconds);
    }

    /// False if no timer is set.
    pub fn sleep_until_timer(&mut self) -> bool {
        let next = self
            .processes
            .iter()
            .flat_map(|process| &process.queue)
            .map(|(due, _)| *due)
            .min();
        next.map(|due| self.sleep((due - self.elapsed).max(SHORTEST_SLEEP)))
            .is_some()
    }

    pub fn play(&mut self, step: &Step) -> Result<(), Breach> {
        self.rng = Rng::seed_from_u64(step.order.into());
        self.weights = [(); 4].map(|()| {
            if step.order == 0 {
                1
            } else {
                4_u32.pow(self.rng.random_range(0..3))
            }
        });
        let awaited = self.work_until(step.until, SLEEPS_PER_STEP)?;
        self.ledger.note(|| format!("-- {:?}", step.then));
        match step.then {
            Action::Nothing => {}
            Action::Fault(fault) => self.inject(fault, awaited)?,
            Action::Run(number, edit) => drop(self.users().edit_run(number, edit)),
            Action::Claim(number, edit) => drop(self.users().edit_claim(number, edit)),
            Action::Platform(PlatformEdit::Outage(part)) => self
                .ledger
                .witness
                .set_away(part, !self.ledger.witness.is_away(part)),
            Action::Platform(PlatformEdit::ChangeXrd) => {
                self.users().change_xrd();
                self.digest(Author::User)?;
                self.inject(Fault::Drop(Topic::Claim), None)?;
            }
        }
        self.digest(Author::User)
    }

    /// Returns the packet that the moment is about. Gives up after so many `sleeps`.
    pub fn work_until(
        &mut self,
        moment: Moment,
        mut sleeps: usize,
    ) -> Result<Option<usize>, Breach> {
        let mut passed: u8 = 0;
        for tick in 0..LONGEST_BURST {
            if matches!(moment, Moment::Ticks(ticks) if tick >= ticks.into()) {
                return Ok(None);
            }
            let Some(work) = self.choose() else {
                if sleeps == 0 || !self.sleep_until_timer() {
                    return Ok(None);
                }
                sleeps -= 1;
                continue;
            };
            if let (
                Moment::Before(topic, others) | Moment::After(topic, others),
                Work::Packet(index),
            ) = (moment, work)
                && matches!(&self.packets[index].flight, Flight::Out(sent) if sent.is_write() && topic.covers(sent.kind()))
            {
                if passed == others {
                    if matches!(moment, Moment::After(..)) {
                        self.serve(index)?;
                    }
                    return Ok(Some(index));
                }
                passed += 1;
            }
            self.tick(work)?;
        }
        Err(Breach::new("liveness", "the controller is in a busy loop"))
    }

    fn choose(&mut self) -> Option<Work> {
        let packets = self
            .packets
            .iter()
            .enumerate()
            .filter(|(_, packet)| !packet.is_held);
        let mut open: Vec<Work> = packets.map(|(index, _)| Work::Packet(index)).collect();
        for (process, running) in self.processes.iter().enumerate() {
            for (watch, state) in running.watches.iter().enumerate() {
                if !state.is_stalled && state.position < state.available {
                    open.push(Work::Event { process, watch });
                }
            }
            for (queued, (due, _)) in running.queue.iter().enumerate() {
                if *due <= self.elapsed {
                    open.push(Work::Pass { process, queued });
                }
            }
        }
        if !self.chores.is_empty() {
            // The provider is a program of its own.
            let is_away = self.ledger.witness.is_away(Part::Crossplane);
            let goes_on = |index: &usize| {
                !is_away || matches!(self.chores[*index].0, Chore::Provide | Chore::Snapshot)
            };
            open.extend((0..self.chores.len()).filter(goes_on).map(Work::Chore));
        }
        if open.len() < 2 {
            return open.pop();
        }
        let [packet, event, pass, chore] = self.weights;
        let weight = |work: &Work| match work {
            Work::Packet(_) => packet,
            Work::Event { .. } => event,
            Work::Pass { .. } => pass,
            Work::Chore(_) => chore,
        };
        open.choose_weighted(&mut self.rng, weight).ok().copied()
    }

    fn tick(&mut self, work: Work) -> Result<(), Breach> {
        self.sleep(1);
        match work {
            Work::Packet(index) if matches!(self.packets[index].flight, Flight::Out(_)) => {
                return self.serve(index);
            }
            Work::Packet(index) => {
                if let Packet {
                    flight: Flight::Back(answer),
                    reply: Some(reply),
                    ..
                } = self.packets.remove(index)
                {
                    reply.send(answer).ok();
                }
            }
            Work::Event { process, watch } => self.processes[process].deliver(&self.api, watch),
            Work::Pass { process, queued } => self.processes[process].begin_pass(queued),
            Work::Chore(index) => {
                let (chore, name) = self.chores.remove(index);
                chore.run(&mut self.api, &name);
            }
        }
        self.digest(Author::Crossplane)
    }

    /// Gives a call its effect, unless it has had it.
    pub fn serve(&mut self, index: usize) -> Result<(), Breach> {
        let flight = &mut self.packets[index].flight;
        *flight = match std::mem::replace(flight, Flight::Back(Ok(Vec::new()))) {
            Flight::Out(request) => {
                self.ledger.writes += usize::from(request.is_write());
                Flight::Back(self.api.serve(request))
            }
            back => back,
        };
        self.review(Author::Controller)
    }

    /// Checks the promises against the writes just made, and lets the processes go on to their next calls.
    pub fn digest(&mut self, author: Author) -> Result<(), Breach> {
        self.review(author)?;
        self.processes
            .iter_mut()
            .for_each(|process| process.proceed(self.elapsed));
        for Call { request, reply } in self.calls.1.try_iter() {
            self.packets.push(Packet {
                flight: Flight::Out(request),
                reply: Some(reply),
                is_held: false,
            });
        }
        Ok(())
    }

    fn review(&mut self, author: Author) -> Result<(), Breach> {
        for change in self.api.take_news() {
            self.ledger.review(&self.api, &change, author)?;
            self.processes
                .iter_mut()
                .for_each(|process| process.notice(&change));
            for chore in crossplane::chores(&self.api, &change) {
                if !self.chores.contains(&chore) {
                    self.chores.push(chore);
                }
            }
        }
        Ok(())
    }
}
