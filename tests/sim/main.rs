//! A deterministic simulation of the real reconcilers against an API server in memory. See docs/guarantees.md.

mod api;
mod blame;
mod client;
mod crossplane;
mod ending;
mod faults;
mod fleet;
mod gates;
mod ledger;
mod probes;
mod process;
mod promises;
mod refactoring;
mod safeguards;
mod schedule;
mod search;
mod upgrades;
mod users;
mod world;

use std::time::Duration;

use ledger::Ledger;
use schedule::Schedule;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number"))
    })
}

#[test]
fn random_schedules_keep_every_promise() {
    let (first, count) = (setting("SIM_FIRST_SEED", 0), setting("SIM_SCHEDULES", 1500));
    let (enough, limit) = (
        setting("SIM_BREACHES", 1) as usize,
        Duration::from_secs(setting("SIM_SECONDS", u64::MAX)),
    );
    let found = search::explore(first..first + count, enough, limit);
    for (seed, breach) in &found {
        println!(
            "seed {seed}: {}",
            search::report(&search::shrink(Schedule::random(*seed), breach), breach)
        );
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn recorded_schedules_keep_every_promise() {
    let mut broken: Vec<serde_json::Value> = Vec::new();
    for line in include_str!("regressions.jsonl").lines() {
        let schedule: Schedule = serde_json::from_str(line).unwrap();
        if let Err(breach) = search::check(&schedule) {
            println!("{}", search::report(&schedule, &breach));
            broken.push(serde_json::from_str::<serde_json::Value>(line).unwrap()["name"].take());
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn a_seed_always_tells_the_same_story() {
    for seed in 0..20 {
        let [first, second] = [(); 2].map(|()| {
            search::play(&Schedule::random(seed), Ledger::telling())
                .1
                .ledger
                .story
        });
        assert!(first.as_ref().is_some_and(|story| story.len() > 10));
        assert_eq!(first, second, "seed {seed}");
    }
}
