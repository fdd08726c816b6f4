//! Plays many schedules, and shrinks one that breaks a promise.

use std::{
    collections::BTreeMap,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use crate::{
    crossplane::Quality,
    ledger::{Breach, Ledger},
    schedule::{Action, Moment, Schedule, Shape},
    world::World,
};

pub fn play(schedule: &Schedule, ledger: Ledger) -> (Result<(), Breach>, World) {
    let mut world = World::empty(&schedule.setup, ledger);
    let played = catch_unwind(AssertUnwindSafe(|| {
        world.begin()?;
        schedule
            .steps
            .iter()
            .try_for_each(|step| world.play(step))?;
        world.end(schedule)
    }));
    (
        played.unwrap_or_else(|_| Err(Breach::new("liveness", "a pass panicked"))),
        world,
    )
}

pub fn check(schedule: &Schedule) -> Result<(), Breach> {
    play(schedule, Ledger::default()).0
}

/// The lowest seed for each kind of breach. It stops early once it has found `enough` kinds, or its time is up.
pub fn explore(seeds: Range<u64>, enough: usize, limit: Duration) -> Vec<(u64, Breach)> {
    let (began, first) = (Instant::now(), seeds.start);
    let (seeds, found) = (
        Mutex::new(seeds),
        Mutex::new(BTreeMap::<String, (u64, Breach)>::new()),
    );
    let goes_on = || found.lock().unwrap().len() < enough && began.elapsed() < limit;
    let next = || goes_on().then(|| seeds.lock().unwrap().next())?;
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    if seed % 10_000 == 9_999 {
                        eprintln!("at seed {seed}");
                    }
                    if let Err(breach) = check(&Schedule::random(seed)) {
                        let mut found = found.lock().unwrap();
                        let (lowest, _) =
                            found.entry(breach.what.clone()).or_insert((seed, breach));
                        *lowest = seed.min(*lowest);
                    }
                }
            });
        }
    });
    println!(
        "played {} schedules in {:.0?}",
        seeds.into_inner().unwrap().start - first,
        began.elapsed()
    );
    found.into_inner().unwrap().into_values().collect()
}

/// Simplifies a schedule for as long as it ends in the same breach.
pub fn shrink(mut schedule: Schedule, breach: &Breach) -> Schedule {
    while let Some(smaller) =
        simplifications(&schedule).find(|smaller| check(smaller).as_ref() == Err(breach))
    {
        schedule = smaller;
    }
    schedule
}

fn simplifications(schedule: &Schedule) -> impl Iterator<Item = Schedule> + use<> {
    let mut all: Vec<Schedule> = Vec::new();
    let mut add = |change: &dyn Fn(&mut Schedule)| {
        let mut changed = schedule.clone();
        change(&mut changed);
        all.extend((changed != *schedule).then_some(changed));
    };
    let steps = 0..schedule.steps.len();
    steps
        .clone()
        .for_each(|index| add(&|it| it.steps.truncate(index)));
    steps
        .clone()
        .rev()
        .for_each(|index| add(&|it| _ = it.steps.remove(index)));
    add(&|it| it.setup.claims.truncate(it.setup.claims.len().max(2) - 1));
    (0..schedule.setup.options.len())
        .for_each(|index| add(&|it| _ = it.setup.options.remove(index)));
    (0..schedule.setup.claims.len())
        .for_each(|index| add(&|it| it.setup.claims[index] = Shape::Composite));
    add(&|it| it.setup.target = Quality::default());
    for index in steps {
        add(&|it| it.steps[index].then = Action::Nothing);
        add(&|it| it.steps[index].until = Moment::Ticks(0));
        add(&|it| it.steps[index].order = 0);
    }
    all.into_iter()
}

/// The breach, the schedule as a line for regressions.jsonl, and every write that led there.
pub fn report(schedule: &Schedule, breach: &Breach) -> String {
    let story = play(schedule, Ledger::telling())
        .1
        .ledger
        .story
        .unwrap_or_default();
    let last = &story[story.len().saturating_sub(150)..];
    let line = serde_json::to_string(schedule).unwrap();
    format!(
        "BROKEN {}: {}\n{line}\n  {}\n",
        breach.promise,
        breach.what,
        last.join("\n  ")
    )
}
