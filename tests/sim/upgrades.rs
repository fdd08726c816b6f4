//! Every build must resume the runs that earlier builds stored, in tests/sim/upgrades/. Never edit those files.

use std::{collections::BTreeSet, fs, path::PathBuf};

use jiff::Timestamp;
use revroll::{
    api::{
        approval::RolloutApproval,
        policy::RolloutPolicy,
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
    users::{APPROVAL, POLICY, PROMOTION, RUN},
    world::World,
};

/// The format version that this build stores.
const FORMAT: &str = "v1";

const FIXTURES: [&str; 5] = [
    "under-way",
    "by-policy",
    "halted",
    "rolling-back",
    "rolled-back",
];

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
    // The ledger learns of a takeover by watching the lock change hands, which a dump does not show.
    let runs = &world.ledger.runs;
    world.ledger.halted.take_if(|halted| {
        runs.values()
            .any(|run| run.spec.supersedes.as_ref() == Some(&halted.name))
    });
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
fn a_policy_lets_its_run_complete_and_starts_no_second_one() {
    for fixture in fixtures("by-policy") {
        let world = resume(&fixture);
        assert_eq!(
            (phases(&world), revisions(&world)),
            (vec![Phase::Completed], vec!["r2"; 4])
        );
        let policy = world.api.all(POLICY).next().unwrap();
        assert_eq!(policy.0["status"]["proven"], "r2");
    }
}

#[test]
fn a_rollback_completes_and_stays_so() {
    for fixture in ["rolling-back", "rolled-back"]
        .into_iter()
        .flat_map(fixtures)
    {
        let world = resume(&fixture);
        assert_eq!(
            (phases(&world), revisions(&world)),
            (vec![Phase::Aborted, Phase::Completed], vec!["r1"; 4])
        );
    }
}

#[test]
fn no_stored_field_is_lost_in_reading() {
    for object in FIXTURES
        .into_iter()
        .flat_map(fixtures)
        .flat_map(|fixture| fixture.objects)
    {
        let reread = match kind_of(&object) {
            RUN => json!(object.parse::<RevisionRollout>().unwrap()),
            PROMOTION => json!(object.parse::<ClaimPromotion>().unwrap()),
            POLICY => json!(object.parse::<RolloutPolicy>().unwrap()),
            APPROVAL => json!(object.parse::<RolloutApproval>().unwrap()),
            _ => continue,
        };
        assert!(
            ["spec", "status"]
                .iter()
                .all(|part| is_within(&object.0[part], &reread[part])),
            "{}\nreads as\n{reread}",
            object.0
        );
    }
}

fn begin(target: Quality, more: &[Feature]) -> World {
    use Feature::*;
    let setup = Setup {
        claims: vec![Shape::Claim; 4],
        target,
        options: [
            &[Canary, Parallel, Approval, Soak, LoginGate, JobGate],
            more,
        ]
        .concat(),
    };
    let mut world = World::empty(&setup, Ledger::default());
    world.begin().unwrap();
    world
}

/// Lets the world work, with approvals given, and stores it once it is as `name` says.
fn record(name: &str, world: &mut World, is_there: impl Fn(&World) -> bool) {
    for tick in 0.. {
        assert!(tick < 5000, "the run never got to be {name}");
        if is_there(world) {
            break;
        }
        for run in world.ledger.runs.values().cloned().collect::<Vec<_>>() {
            world.users().approve(&run);
        }
        world.digest(Author::User).unwrap();
        world.work_until(Moment::Ticks(2), 1).unwrap();
    }
    let fixture = Fixture {
        setup: world.setup.clone(),
        now: world.api.now,
        seen: world.ledger.witness.0.lock().unwrap().clone(),
        objects: world.api.dump(),
    };
    let path = directory().join(format!("{FORMAT}-{name}.json"));
    assert!(!path.exists(), "{} is recorded already", path.display());
    fs::write(path, serde_json::to_string_pretty(&fixture).unwrap() + "\n").unwrap();
}

fn has(world: &World, phase: PromotionPhase) -> bool {
    let mut promotions = world.ledger.promotions.values();
    promotions.any(|promotion| promotion.phase() == phase)
}

#[test]
#[ignore = "adds a new format version's fixtures; run it when one is released"]
fn record_fixtures() {
    use PromotionPhase::*;
    let is_halfway = |world: &World| {
        [Planned, Moving, Verifying, Verified]
            .iter()
            .all(|phase| has(world, *phase))
    };
    let good = Quality::default();
    record("under-way", &mut begin(good, &[]), is_halfway);
    record(
        "by-policy",
        &mut begin(good, &[Feature::Pinning, Feature::OnPublish]),
        is_halfway,
    );

    let world = &mut begin(
        Quality {
            flaw: Some(Flaw::Unreachable),
            ..good
        },
        &[],
    );
    record("halted", world, |world| phases(world) == [Phase::Halted]);
    world.users().edit_run(0, RunEdit::RollBack).unwrap();
    world.digest(Author::User).unwrap();
    record("rolling-back", world, |world| has(world, Moving));
    record("rolled-back", world, |world| {
        phases(world) == [Phase::Aborted, Phase::Completed]
    });
}
