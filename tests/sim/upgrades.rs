//! Every build must resume the runs that earlier builds stored, in tests/sim/upgrades/. Never edit those files.

use std::{collections::BTreeSet, fs, path::PathBuf};

use jiff::Timestamp;
use revroll::{
    api::{
        promotion::{ClaimPromotion, PromotionPhase},
        rollout::RevisionRollout,
        rollout_status::Phase,
    },
    decide::object::Object,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    api::kind_of,
    crossplane::{COMPOSITE, Flaw, Quality, revision_of},
    ledger::{Author, Ledger},
    promises::status,
    schedule::{Feature, Moment, RunEdit, Schedule, Setup, Shape},
    users::{APPROVAL, PROMOTION, RUN},
    world::World,
};

/// A cluster in mid-run.
#[derive(Serialize, Deserialize)]
struct Fixture {
    setup: Setup,
    now: Timestamp,
    /// The checks that had passed.
    seen: BTreeSet<[String; 3]>,
    objects: Vec<Object>,
}

fn directory() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "sim", "upgrades"]
        .iter()
        .collect()
}

/// Those of one name, from every version.
fn fixtures(name: &str) -> Vec<Fixture> {
    let paths = fs::read_dir(directory())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.to_string_lossy().ends_with(&format!("-{name}.json")));
    let found: Vec<Fixture> = paths
        .map(|path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap())
        .collect();
    assert!(!found.is_empty(), "no fixture is named {name}");
    found
}

fn resume(fixture: &Fixture) -> World {
    let mut world = World::empty(&fixture.setup, Ledger::default());
    world.jump(fixture.now.as_millisecond() - world.api.now.as_millisecond());
    fixture
        .objects
        .iter()
        .cloned()
        .for_each(|object| world.api.restore(object));
    world.adopt();
    world
        .ledger
        .witness
        .0
        .lock()
        .unwrap()
        .clone_from(&fixture.seen);
    world.start_process();
    world.digest(Author::User).unwrap();
    finish(&mut world);
    world
}

fn finish(world: &mut World) {
    world
        .end(&Schedule {
            setup: world.setup.clone(),
            steps: Vec::new(),
        })
        .unwrap();
}

fn phases(world: &World) -> Vec<Phase> {
    world
        .api
        .all(RUN)
        .map(|run| world.ledger.runs[run.uid()].phase())
        .collect()
}

fn revisions(world: &World) -> Vec<&str> {
    world
        .api
        .all(COMPOSITE)
        .filter_map(|composite| revision_of(composite))
        .collect()
}

fn is_within(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(fields), _) => fields
            .iter()
            .all(|(key, value)| is_within(value, &whole[key])),
        (Value::Array(items), _) => items
            .iter()
            .enumerate()
            .all(|(index, item)| is_within(item, &whole[index])),
        _ => part == whole,
    }
}

#[test]
fn a_run_under_way_completes_on_its_old_approval() {
    for fixture in fixtures("under-way") {
        let world = resume(&fixture);
        assert_eq!(
            (phases(&world), revisions(&world)),
            (vec![Phase::Completed], vec!["r2"; 4])
        );
        assert_eq!(world.api.all(APPROVAL).count(), 1);
        let previous = world
            .ledger
            .promotions
            .values()
            .filter_map(|promotion| status(promotion).previous.as_ref());
        assert_eq!(
            previous
                .map(|revision| revision.name.as_str())
                .collect::<Vec<_>>(),
            ["r1"; 4]
        );
    }
}

#[test]
fn a_halted_run_keeps_its_lock_and_can_be_rolled_back() {
    for fixture in fixtures("halted") {
        let mut world = resume(&fixture);
        assert_eq!(
            (phases(&world), revisions(&world)),
            (vec![Phase::Halted], vec!["r2", "r1", "r1", "r1"])
        );
        world.users().edit_run(0, RunEdit::RollBack).unwrap();
        world.digest(Author::User).unwrap();
        finish(&mut world);
        assert_eq!(
            (phases(&world), revisions(&world)),
            (vec![Phase::Aborted, Phase::Completed], vec!["r1"; 4])
        );
    }
}

#[test]
fn no_stored_field_is_lost_in_reading() {
    for object in ["under-way", "halted"]
        .into_iter()
        .flat_map(fixtures)
        .flat_map(|fixture| fixture.objects)
    {
        let reread = match kind_of(&object) {
            RUN => json!(object.parse::<RevisionRollout>().unwrap()),
            PROMOTION => json!(object.parse::<ClaimPromotion>().unwrap()),
            _ => continue,
        };
        assert!(
            is_within(&object.0["status"], &reread["status"]),
            "{}\nreads as\n{reread}",
            object.0
        );
    }
}

fn record(name: &str, target: Quality, is_halfway: impl Fn(&World) -> bool) {
    use Feature::*;
    let claims = vec![Shape::Claim, Shape::Claim, Shape::Claim, Shape::Claim];
    let setup = Setup {
        claims,
        target,
        options: vec![Canary, Parallel, Approval, Soak, LoginGate, JobGate],
    };
    let mut world = World::empty(&setup, Ledger::default());
    world.begin().unwrap();
    for tick in 0.. {
        assert!(tick < 5000, "the run never got halfway");
        if is_halfway(&world) {
            break;
        }
        for run in world.ledger.runs.values().cloned().collect::<Vec<_>>() {
            world.users().approve(&run);
        }
        world.digest(Author::User).unwrap();
        world.work_until(Moment::Ticks(2), 1).unwrap();
    }
    let (seen, objects) = (
        world.ledger.witness.0.lock().unwrap().clone(),
        world.api.dump(),
    );
    let json = serde_json::to_string_pretty(&Fixture {
        setup,
        now: world.api.now,
        seen,
        objects,
    })
    .unwrap();
    let path = directory().join(format!("{}-{name}.json", env!("CARGO_PKG_VERSION")));
    assert!(!path.exists(), "{} is recorded already", path.display());
    fs::create_dir_all(directory())
        .and_then(|()| fs::write(path, json + "\n"))
        .unwrap();
}

#[test]
#[ignore = "adds this version's fixtures; run it for each release"]
fn record_fixtures() {
    record("under-way", Quality::default(), |world| {
        use PromotionPhase::*;
        let has = |phase: &PromotionPhase| {
            world
                .ledger
                .promotions
                .values()
                .any(|promotion| promotion.phase() == *phase)
        };
        [Planned, Moving, Verifying, Verified].iter().all(has)
    });
    let bad = Quality {
        flaw: Some(Flaw::Unreachable),
        ..Quality::default()
    };
    record("halted", bad, |world| phases(world) == [Phase::Halted]);
}
