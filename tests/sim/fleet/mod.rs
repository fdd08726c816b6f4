//! The real hub over model member clusters, with crashes, rival leaders, lost and late calls, and members cut off.

mod member;
mod promises;
mod world;

use std::collections::BTreeSet;

use self::world::World;
use crate::setting;

const SCHEDULES: u64 = 200;

#[test]
fn random_fleet_schedules_keep_every_bound() {
    let (first, count) = (
        setting("SIM_FIRST_SEED", 0),
        setting("SIM_FLEET_SCHEDULES", SCHEDULES),
    );
    let mut endings: BTreeSet<String> = BTreeSet::new();
    for seed in first..first + count {
        let mut world = World::new(seed);
        if let Err(breach) = world.play() {
            panic!("seed {seed}: {breach}\n{}", world.story.join("\n"));
        }
        endings.extend(world.endings());
    }
    // Bounds are easy to keep for a hub that does nothing.
    for ending in ["Completed", "Aborted", "Refused"] {
        assert!(
            count < SCHEDULES || endings.contains(ending),
            "no fleet ended as {ending}: {endings:?}"
        );
    }
}
