//! Owners and outages, striking a run at random.

use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};
use serde_json::{Value, json};

use super::arena::Arena;
use crate::{
    fleet::{Claim, Fleet},
    kubernetes::object::Ref,
};

/// What is struck.
pub(super) struct Surroundings<'a> {
    pub arena: &'a Arena,
    pub fleet: &'a Fleet,
    pub claims: &'a [Ref],
    pub run: &'a str,
}

/// Something that lasts a while.
#[derive(Clone, PartialEq)]
enum Trouble {
    Annotation(Ref, &'static str),
    Function,
    Postgres,
    Crossplane,
}

#[derive(Clone)]
pub(super) struct Turbulence {
    rng: Xoshiro256PlusPlus,
    /// With when each ends.
    troubles: Vec<(Trouble, Instant)>,
    pub strikes: u64,
    /// The parameters that owners have set.
    pub edits: Vec<Value>,
    pub created: Vec<Ref>,
    pub deleted: Vec<Ref>,
}

impl Turbulence {
    pub fn new(seed: u64) -> Self {
        let rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self {
            rng,
            troubles: Vec::new(),
            strikes: 0,
            edits: Vec::new(),
            created: Vec::new(),
            deleted: Vec::new(),
        }
    }

    /// Returns when the next strike is due.
    pub fn strike(&mut self, at: &Surroundings<'_>) -> Instant {
        self.calm(at, Some(Instant::now()));
        self.strikes += 1;
        let (lab, claim) = (&at.arena.lab, self.victim(at));
        match self.rng.random_range(0..14) {
            0..=3 => {
                let parameters = json!({"networkPolicy": {"cidrs": [format!("10.{}.0.0/16", 30 + self.strikes % 200)]}});
                lab.patch(&claim, json!({"spec": {"parameters": parameters}}));
                self.edits.push(parameters);
            }
            4 | 5 => self.begin(at, Trouble::Annotation(claim, "crossplane.io/paused")),
            6 | 7 => self.begin(at, Trouble::Annotation(claim, "revroll.dev/hold")),
            8 => self.created.push(
                at.fleet
                    .create(Claim::new(&format!("new-{}", self.strikes))),
            ),
            // Deleting a moved claim rightly frees its slot, after which a bad revision reaches a second.
            9 if claim != at.claims[0] => {
                lab.delete(&claim);
                self.troubles.retain(
                    |(trouble, _)| !matches!(trouble, Trouble::Annotation(of, _) if *of == claim),
                );
                lab.try_patch(
                    &claim,
                    json!({"metadata": {"annotations": {"crossplane.io/paused": null}}}),
                )
                .ok();
                self.deleted.push(claim);
            }
            9 | 10 => self.begin(at, Trouble::Function),
            11 => self.begin(at, Trouble::Postgres),
            12 => self.begin(at, Trouble::Crossplane),
            _ => {
                at.arena.kill_controllers();
                at.arena.add_controller();
            }
        }
        Instant::now() + Duration::from_millis(self.rng.random_range(200..2000))
    }

    /// Ends the troubles that are due by `now`, or all.
    pub fn calm(&mut self, at: &Surroundings<'_>, now: Option<Instant>) {
        for (trouble, _) in self
            .troubles
            .extract_if(.., |(_, end)| now.is_none_or(|now| *end <= now))
        {
            trouble.set(at, false);
        }
    }

    /// More often than not, a claim that is under way.
    fn victim(&mut self, at: &Surroundings<'_>) -> Ref {
        let living: Vec<&Ref> = at
            .claims
            .iter()
            .filter(|claim| !self.deleted.contains(claim))
            .collect();
        let promotions = at.arena.lab.promotions(at.run);
        let is_under_way = |claim: &&Ref| {
            let own = promotions
                .iter()
                .find(|promotion| promotion["spec"]["claim"]["name"] == claim.name);
            own.is_some_and(|own| {
                own["status"]["phase"] == "Moving" || own["status"]["phase"] == "Verifying"
            })
        };
        let under_way: Vec<&Ref> = living.iter().copied().filter(is_under_way).collect();
        let among = if !under_way.is_empty() && self.rng.random_bool(0.6) {
            under_way
        } else {
            living
        };
        among
            .choose(&mut self.rng)
            .copied()
            .unwrap_or(&at.claims[0])
            .clone()
    }

    fn begin(&mut self, at: &Surroundings<'_>, trouble: Trouble) {
        let end = Instant::now() + Duration::from_millis(self.rng.random_range(1000..8000));
        if self.troubles.iter().all(|(known, _)| *known != trouble) {
            trouble.set(at, true);
            self.troubles.push((trouble, end));
        }
    }
}

impl Trouble {
    fn set(&self, at: &Surroundings<'_>, on: bool) {
        let lab = &at.arena.lab;
        match self {
            Self::Annotation(claim, key) => drop(lab.patch(
                claim,
                json!({"metadata": {"annotations": {*key: on.then_some("true")}}}),
            )),
            Self::Function => at.fleet.stop_function(on),
            Self::Postgres => lab.stop_postgres(on),
            Self::Crossplane => lab.pause_crossplane(on),
        }
    }
}
