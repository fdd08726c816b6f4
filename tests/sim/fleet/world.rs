//! Plays one seed: each tick does one small piece of work, or now and then something that a user or a fault does.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering::Relaxed},
    mpsc,
};

use jiff::Timestamp;
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use revroll::{
    api::fleet::FleetRollout,
    decide::{fleet::follow_up, object::Object},
    observe::fleet::Members,
};
use serde_json::json;

use super::{
    member::{self, Member, RUN, Switchboard, phase},
    promises::{self, Verdict},
};
use crate::{
    api::{Api, kind_of},
    client::Call,
    probes::Witness,
    process::Process,
    schedule::Rng,
};

pub const FLEET: &str = "FleetRollout";
pub const MAX_IN_FLIGHT: usize = 2;
const WAVES: [&str; 5] = ["canary", "rest", "rest", "rest", "rest"];
/// The index of the hub among the API servers.
const HUB: usize = WAVES.len();
const STORMY_TICKS: usize = 700;
/// Long enough for several fleets in a row to run into their timeouts.
const CALM_MILLIS: i64 = 600_000;

struct Packet {
    server: usize,
    call: Call,
    is_held: bool,
}

#[derive(Clone, Copy)]
enum Work {
    Packet(usize),
    Event(usize, usize),
    Pass(usize, usize),
    Member(usize),
}

pub struct World {
    hub: Api,
    members: Vec<Member>,
    processes: Vec<Process>,
    lines: Vec<(mpsc::Sender<Call>, mpsc::Receiver<Call>)>,
    packets: Vec<Packet>,
    wall: Arc<AtomicI64>,
    rng: Rng,
    writes: usize,
    pub story: Vec<String>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut world = Self {
            hub: Api::default(),
            members: Vec::new(),
            processes: Vec::new(),
            lines: (0..=HUB).map(|_| mpsc::channel()).collect(),
            packets: Vec::new(),
            wall: Arc::new(1_798_761_600_000.into()),
            rng: Rng::seed_from_u64(seed),
            writes: 0,
            story: Vec::new(),
        };
        world.sleep(0);
        for (index, wave) in WAVES.into_iter().enumerate() {
            let [is_fragile, has_other_revision, is_late] =
                [0.1, 0.04, 0.1].map(|odds| world.rng.random_bool(odds));
            let mut member = Member {
                is_fragile,
                has_other_revision,
                ..Member::default()
            };
            if !is_late {
                member.publish(index + 2);
            }
            world.members.push(member);
            world.hub.create(member::secret(index, wave)).unwrap();
        }
        let canary = json!({"name": "canary", "selector": {"matchLabels": {"wave": "canary"}}, "soak": "3s"});
        let spec = json!({
            "template": {"composition": "postgres", "target": {"matchLabels": {"release": "backups"}}},
            "waves": [canary, {"name": "rest", "maxInFlight": MAX_IN_FLIGHT}],
            "timeout": "60s",
        });
        let fleet = FleetRollout::new("fleet-0", serde_json::from_value(spec).unwrap());
        world.hub.create(Object::from_typed(&fleet)).unwrap();
        world.hub.take_news();
        world.start_process();
        world
    }

    pub fn play(&mut self) -> Verdict {
        let storminess = self.rng.random_range(0.005..0.08);
        for _ in 0..STORMY_TICKS {
            if self.rng.random_bool(storminess) {
                if self.rng.random_bool(0.7) {
                    self.inject_fault()
                } else {
                    self.act_as_user()
                }?;
                self.review(false)?;
            }
            self.tick()?;
        }
        self.calm()?;
        self.work_for(CALM_MILLIS)?;
        promises::at_rest(&self.hub, &self.members)?;
        let writes = self.writes;
        self.work_for(30_000)?;
        if writes == self.writes {
            Ok(())
        } else {
            Err("the hub keeps writing".to_owned())
        }
    }

    /// How each fleet has stopped, at any time.
    pub fn endings(&self) -> impl Iterator<Item = String> {
        self.hub
            .log(FLEET)
            .iter()
            .map(|change| change.object())
            .filter_map(|fleet| {
                let is_rollback = fleet.text("/spec/template/target/before").is_some();
                let reason = fleet.condition("Ready")?.reason;
                Some(
                    if is_rollback && reason == "Completed" {
                        "RolledBack"
                    } else {
                        reason
                    }
                    .to_owned(),
                )
            })
    }

    fn now(&self) -> i64 {
        self.wall.load(Relaxed)
    }

    fn sleep(&mut self, milliseconds: i64) {
        self.wall.fetch_add(milliseconds, Relaxed);
        self.hub.now = Timestamp::from_millisecond(self.now()).unwrap();
    }

    fn start_process(&mut self) {
        let dialer = Arc::new(Switchboard(
            self.lines
                .iter()
                .map(|(sender, _)| sender.clone())
                .collect(),
        ));
        let (calls, members) = (
            self.lines[HUB].0.clone(),
            Members {
                options: Default::default(),
                dialer,
            },
        );
        self.processes.push(Process::start_hub(
            &self.hub,
            calls,
            self.wall.clone(),
            &Witness::default(),
            members,
        ));
    }

    fn work_for(&mut self, milliseconds: i64) -> Verdict {
        let end = self.now() + milliseconds;
        for _ in 0..50_000 {
            if self.now() >= end {
                return Ok(());
            }
            self.tick()?;
        }
        Err("the hub is in a busy loop".to_owned())
    }

    fn tick(&mut self) -> Verdict {
        let free = self
            .packets
            .iter()
            .enumerate()
            .filter(|(_, packet)| !packet.is_held);
        let mut open: Vec<Work> = free.map(|(index, _)| Work::Packet(index)).collect();
        for (index, process) in self.processes.iter().enumerate() {
            let lagging = process
                .watches
                .iter()
                .enumerate()
                .filter(|(_, watch)| watch.position < watch.available);
            open.extend(lagging.map(|(watch, _)| Work::Event(index, watch)));
            let due = process
                .queue
                .iter()
                .enumerate()
                .filter(|(_, (due, _))| *due <= self.now());
            open.extend(due.map(|(queued, _)| Work::Pass(index, queued)));
        }
        open.extend(
            (0..HUB)
                .filter(|index| self.members[*index].next_step().is_some())
                .map(Work::Member),
        );
        match open.choose(&mut self.rng).copied() {
            None => self.sleep(2000),
            Some(Work::Packet(index)) => return self.serve(index, true),
            Some(Work::Event(process, watch)) => self.processes[process].deliver(&self.hub, watch),
            Some(Work::Pass(process, queued)) => self.processes[process].begin_pass(queued),
            Some(Work::Member(index)) => self.members[index].step(),
        }
        self.review(false)
    }

    fn serve(&mut self, index: usize, is_answered: bool) -> Verdict {
        let Packet {
            server,
            call: Call { request, reply },
            ..
        } = self.packets.remove(index);
        self.writes += usize::from(request.is_write());
        let answer = match self.members.get_mut(server) {
            Some(member) if member.is_cut_off => None,
            Some(member) => Some(member.api.serve(request)),
            None => Some(self.hub.serve(request)),
        };
        match answer.filter(|_| is_answered) {
            Some(answer) => drop(reply.send(answer)),
            None => drop(reply),
        }
        self.review(true)
    }

    /// Checks the promises against the writes just made, and lets the hubs go on to their next calls.
    fn review(&mut self, by_hub: bool) -> Verdict {
        for change in self.hub.take_news() {
            self.note("hub", change.object());
            promises::after_hub_write(&self.hub, &self.members, &change)?;
            self.processes
                .iter_mut()
                .for_each(|process| process.notice(&change));
        }
        for index in 0..HUB {
            for change in self.members[index].api.take_news() {
                self.note(&index.to_string(), change.object());
                promises::after_member_write(&self.hub, &self.members, index, &change, by_hub)?;
            }
        }
        let now = self.now();
        self.processes
            .iter_mut()
            .for_each(|process| process.proceed(now));
        for (server, (_, calls)) in self.lines.iter().enumerate() {
            self.packets.extend(calls.try_iter().map(|call| Packet {
                server,
                call,
                is_held: false,
            }));
        }
        Ok(())
    }

    fn note(&mut self, place: &str, object: &Object) {
        if [FLEET, RUN].contains(&kind_of(object)) {
            let (name, spec) = (object.name(), &object.0["spec"]);
            let message = object.condition("Ready").map_or("", |ready| ready.message);
            let (suspend, abort) = (&spec["suspend"], &spec["abort"]);
            self.story.push(format!(
                "{place}: {name} {} suspend={suspend} abort={abort} {message}",
                phase(object)
            ));
        }
    }

    fn inject_fault(&mut self) -> Verdict {
        let faults = [
            "crash",
            "rival",
            "refuse",
            "lose answer",
            "delay",
            "time out",
            "release",
            "cut off",
            "jump",
        ];
        let (fault, member) = (
            *faults.choose(&mut self.rng).unwrap(),
            self.rng.random_range(0..HUB),
        );
        self.story.push(format!("-- {fault}"));
        let newest = self.packets.len().checked_sub(1);
        match (
            fault,
            self.packets
                .iter()
                .rposition(|packet| packet.call.request.is_write())
                .or(newest),
        ) {
            ("crash", _) => {
                self.packets
                    .iter_mut()
                    .for_each(|packet| packet.is_held = true);
                self.processes.clear();
                self.start_process();
            }
            ("rival", call) => {
                call.into_iter()
                    .for_each(|call| self.packets[call].is_held = true);
                self.processes.drain(..self.processes.len() - 1);
                self.start_process();
            }
            ("refuse", Some(call)) => drop(self.packets.remove(call)),
            ("lose answer", Some(call)) => self.serve(call, false)?,
            ("delay", Some(call)) => self.packets[call].is_held = true,
            ("time out", Some(call)) => {
                self.packets[call].is_held = true;
                self.packets[call].call.reply = futures::channel::oneshot::channel().0;
            }
            ("release", _) => self
                .packets
                .iter_mut()
                .for_each(|packet| packet.is_held = false),
            ("cut off", _) => self.members[member].is_cut_off ^= true,
            ("jump", _) => self.sleep(20_000),
            _ => {}
        }
        Ok(())
    }

    fn act_as_user(&mut self) -> Verdict {
        let acts = [
            "suspend",
            "resume",
            "resume",
            "abort",
            "delete",
            "retry",
            "retry",
            "rollback",
            "rollback",
            "repair",
            "upgrade",
            "delete run",
        ];
        let (act, index) = (
            *acts.choose(&mut self.rng).unwrap(),
            self.rng.random_range(0..HUB),
        );
        let Some(object) = self.hub.all(FLEET).last().cloned() else {
            return Ok(());
        };
        let (fleet, member): (FleetRollout, _) =
            (object.parse().unwrap(), &mut self.members[index]);
        let next = format!("fleet-{:04}", self.hub.log(FLEET).len());
        let follow = if act == "retry" {
            follow_up::retry
        } else {
            follow_up::rollback
        };
        self.story.push(format!("-- {act}"));
        match act {
            "suspend" | "abort" => drop(self.hub.merge(
                FLEET,
                fleet.name(),
                &json!({"spec": {act: true}}),
            )),
            "resume" => drop(self.hub.merge(
                FLEET,
                fleet.name(),
                &json!({"spec": {"suspend": null}}),
            )),
            "delete" => drop(self.hub.delete(&object.reference())),
            "retry" | "rollback" if fleet.phase().is_stopped() => {
                self.hub
                    .create(Object::from_typed(&follow(&fleet, &next)))
                    .unwrap();
            }
            "repair" => {
                member.is_fragile = false;
                member.publish(index + 2);
            }
            "upgrade" => drop(member.api.merge(
                "FunctionRevision",
                "render",
                &json!({"spec": {"image": "render:v2"}}),
            )),
            "delete run" => {
                let run = member.api.get(RUN, &fleet.part_name());
                run.into_iter()
                    .for_each(|run| drop(member.api.delete(&run.reference())));
            }
            _ => {}
        }
        Ok(())
    }

    fn calm(&mut self) -> Verdict {
        self.story.push("-- calm".to_owned());
        self.processes.drain(..self.processes.len() - 1);
        self.packets
            .iter_mut()
            .for_each(|packet| packet.is_held = false);
        self.members
            .iter_mut()
            .for_each(|member| member.is_cut_off = false);
        for fleet in self.hub.all(FLEET).cloned().collect::<Vec<Arc<Object>>>() {
            self.hub
                .merge(FLEET, fleet.name(), &json!({"spec": {"suspend": null}}))
                .unwrap();
        }
        self.review(false)
    }
}
