//! Injects the faults that `schedule::Fault` describes.

use crate::{
    ledger::Breach,
    schedule::{Fault, Topic},
    world::{Flight, World},
};

impl World {
    pub fn inject(&mut self, fault: Fault, awaited: Option<usize>) -> Result<(), Breach> {
        let call = awaited.or_else(|| self.packets.iter().rposition(|packet| !packet.is_held));
        match (fault, call) {
            (Fault::Crash, _) => {
                self.packets.retain(|packet| packet.is_held);
                self.replace_leaders();
            }
            (Fault::Freeze, _) => {
                self.packets
                    .iter_mut()
                    .for_each(|packet| packet.is_held = true);
                self.replace_leaders();
            }
            (Fault::Rival, _) => {
                call.into_iter()
                    .for_each(|call| self.packets[call].is_held = true);
                self.keep_newest_leader();
                self.start_process();
            }
            (Fault::Refuse, Some(call)) => drop(self.packets.remove(call)),
            (Fault::LoseAnswer, Some(call)) => {
                self.serve(call)?;
                self.packets.remove(call);
            }
            (Fault::TimeOut, Some(call)) => {
                (self.packets[call].reply, self.packets[call].is_held) = (None, true)
            }
            (Fault::Delay, Some(call)) => self.packets[call].is_held = true,
            (Fault::DelayAnswer, Some(call)) => {
                self.serve(call)?;
                self.packets[call].is_held = true;
            }
            (
                Fault::Refuse
                | Fault::LoseAnswer
                | Fault::TimeOut
                | Fault::Delay
                | Fault::DelayAnswer,
                None,
            ) => {}
            (Fault::Stall(topic), _) => {
                let watches = self
                    .processes
                    .iter_mut()
                    .flat_map(|process| &mut process.watches);
                watches
                    .filter(|watch| topic.covers(&watch.kind.kind))
                    .for_each(|watch| watch.is_stalled = true);
            }
            (Fault::Drop(topic), _) => self.relist(topic, 0),
            (Fault::Rewind(topic, behind), _) => self.relist(topic, behind.into()),
            (Fault::Jump(seconds), _) => self.jump(i64::from(seconds) * 1000),
            (Fault::Release, _) => self.release(true),
        }
        Ok(())
    }

    pub fn replace_leaders(&mut self) {
        self.processes.clear();
        self.start_process();
    }

    pub fn keep_newest_leader(&mut self) {
        self.processes
            .drain(..self.processes.len().saturating_sub(1));
    }

    /// Lets watches and held calls go on. Writes whose callers have given up stay held unless `abandoned_too`.
    pub fn release(&mut self, abandoned_too: bool) {
        for packet in &mut self.packets {
            let is_abandoned = packet
                .reply
                .as_ref()
                .is_none_or(|reply| reply.is_canceled());
            packet.is_held &=
                is_abandoned && !abandoned_too && matches!(packet.flight, Flight::Out(_));
        }
        self.processes
            .iter_mut()
            .flat_map(|process| &mut process.watches)
            .for_each(|watch| watch.is_stalled = false);
    }

    fn relist(&mut self, topic: Topic, behind: usize) {
        for process in &mut self.processes {
            for watch in 0..process.watches.len() {
                if topic.covers(&process.watches[watch].kind.kind) {
                    process.relist(&self.api, watch, behind);
                }
            }
        }
    }
}
