use std::sync::Arc;

use serde_json::{Value, from_value, json};

use super::{
    collect::{Collection, collection},
    pins::{FIGHT_WINDOW, Pin, PinLedger, pin},
    proven::{Proven, proven},
    publish::{Publication, publication},
    status::{Obstacles, status},
    *,
};
use crate::{
    api::{
        duration::Duration,
        reference::{ObjectRef, RevisionRef},
        selector::Labels,
    },
    model::{
        claim::{
            AppliedEvidence, Facet, FacetRole,
            UpdatePolicy::{self, *},
            Wishes,
        },
        findings::RevisionSummary,
    },
};

type Fields = (Option<UpdatePolicy>, Option<&'static str>);

fn facet(name: &str, role: FacetRole, (policy, revision): Fields) -> Facet {
    Facet {
        object: ObjectRef {
            name: name.into(),
            uid: name.into(),
            ..ObjectRef::default()
        },
        role,
        generation: 1,
        policy,
        revision: revision.map(str::to_owned),
        applied: Some(AppliedEvidence::Stamped),
        ready: true,
        ..Facet::default()
    }
}

fn claim(name: &str, edited: Fields, composite: Fields) -> Claim {
    let composite = Some(Arc::new(facet(name, FacetRole::Composite, composite)));
    Claim {
        edited: Arc::new(facet(name, FacetRole::Claim, edited)),
        composite,
    }
}

fn pinned(name: &str, revision: &'static str) -> Claim {
    claim(
        name,
        (Some(Manual), Some(revision)),
        (Some(Manual), Some(revision)),
    )
}

fn edit(mut claim: Claim, change: impl FnOnce(&mut Facet)) -> Claim {
    change(Arc::make_mut(&mut claim.edited));
    claim
}

fn at(minute: u64) -> Timestamp {
    Duration::from_secs(minute * 60).after(Timestamp::UNIX_EPOCH)
}

/// A run to `pg-NUMBER`, or a rollback for 0, that finished at this minute.
fn run(name: &str, number: u32, phase: &str, minute: u64) -> RevisionRollout {
    let revision = format!("pg-{number}");
    let mut run = json!({"metadata": {"name": name, "uid": name},
        "spec": {"composition": "pg", "target": {"name": revision}},
        "status": {"phase": phase, "finishedAt": at(minute), "counts": {"verified": 1, "held": 1},
            "target": {"name": revision, "revision": number, "uid": "", "digest": ""}}});
    if number == 0 {
        (run["spec"]["target"], run["status"]["target"]) =
            (json!({"before": "earlier"}), Value::Null);
    }
    from_value(run).unwrap()
}

fn promotion(run: &str, claim: &str, target: &str, status: Value) -> ClaimPromotion {
    let spec = json!({"rollout": {"name": run, "uid": run}, "composition": "pg", "claimGeneration": 1,
        "claim": {"apiVersion": "", "kind": "", "name": claim, "uid": claim},
        "target": {"name": target, "revision": 0, "digest": ""}});
    from_value(json!({"metadata": {}, "spec": spec, "status": status})).unwrap()
}

#[derive(Default)]
struct World {
    /// Merged over a policy with `start: OnPublish`.
    policy: Value,
    claims: Vec<Claim>,
    runs: Vec<RevisionRollout>,
    promotions: Vec<ClaimPromotion>,
    minute: u64,
}

impl World {
    fn with_status(status: Value) -> Self {
        Self {
            policy: json!({"status": status}),
            ..Self::default()
        }
    }

    fn look<T>(&self, decide: impl FnOnce(&Situation<'_>) -> T) -> T {
        let mut policy = json!({"metadata": {"name": "pg"}, "spec": {"start": "OnPublish"}});
        if self.policy.is_object() {
            json_patch::merge(&mut policy, &self.policy);
        }
        let summary = |number: u32| RevisionSummary {
            name: format!("pg-{number}"),
            composition: "pg".into(),
            number,
            created: at(0),
        };
        decide(&Situation {
            policy: &from_value(policy).unwrap(),
            claims: &self.claims,
            revisions: &(7..=9)
                .map(summary)
                .map(|revision| (revision.name.clone(), revision))
                .collect(),
            runs: &self.runs.iter().collect::<Vec<_>>(),
            promotions: &self.promotions.iter().collect::<Vec<_>>(),
            now: at(self.minute),
        })
    }

    fn proven(&self) -> String {
        self.look(proven).revision.unwrap_or_default()
    }

    fn publication(&self, proven: Option<&str>) -> Publication {
        let newest = RevisionRef {
            name: "pg-9".into(),
            revision: 9,
            digest: "sha256:9".into(),
        };
        let labels = Labels::from([("release".into(), "backups".into())]);
        self.look(|situation| publication(situation, (&newest, &labels), proven, |_| false))
    }

    fn follow_up(&self) -> Option<RevisionRollout> {
        match self.look(|situation| collection(situation, Some("pg-9"), |_| true, |_| false)) {
            Collection::Start(run) => Some(*run),
            _ => None,
        }
    }
}

#[test]
fn a_claim_is_pinned_where_it_is_and_a_new_one_on_the_proven_revision() {
    let (automatic, manual) = (Some(Automatic), Some(Manual));
    for (edited, composite, expected) in [
        (
            (None, Some("stale")),
            (automatic, Some("old")),
            Pin::Write("old"),
        ),
        ((None, None), (automatic, None), Pin::Write("proven")),
        (
            (automatic, Some("ignored")),
            (automatic, None),
            Pin::Write("proven"),
        ),
        ((manual, None), (manual, None), Pin::Write("proven")),
        (
            (manual, Some("old")),
            (automatic, Some("old")),
            Pin::Syncing,
        ),
        ((manual, Some("proven")), (automatic, None), Pin::Syncing),
        ((manual, Some("own")), (manual, None), Pin::Relay("own")),
        ((None, Some("own")), (manual, None), Pin::Relay("own")),
        ((None, None), (manual, Some("old")), Pin::Done),
    ] {
        assert_eq!(
            pin(&claim("a", edited, composite), Some("proven")),
            expected,
            "{edited:?} {composite:?}"
        );
    }
}

#[test]
fn a_claim_that_gitops_manages_or_that_is_leaving_is_not_written_to() {
    let automatic = claim("a", (Some(Automatic), None), (Some(Automatic), Some("old")));
    assert_eq!(
        pin(
            &edit(automatic.clone(), |a| a.manager = Some("flux".into())),
            None
        ),
        Pin::Managed("flux")
    );
    assert_eq!(
        pin(&edit(automatic, |a| a.deleting = true), None),
        Pin::Nothing
    );
}

#[test]
fn pinning_rests_after_three_writes_and_resumes_an_hour_after_the_first() {
    let mut ledger = PinLedger::default();
    for minute in 0..3 {
        assert_eq!(ledger.resting_until("a"), None);
        ledger.record("a", at(minute));
    }
    assert_eq!(ledger.resting_until("a"), Some(FIGHT_WINDOW.after(at(0))));
    ledger.forget_old(at(60));
    assert_eq!(ledger.resting_until("a"), None);
}

#[test]
fn proven_starts_where_most_claims_are_unless_a_run_to_there_halted() {
    let claims = vec![
        pinned("a", "pg-8"),
        pinned("b", "pg-9"),
        pinned("c", "pg-9"),
        pinned("d", "pg-7"),
    ];
    let mut world = World {
        claims,
        ..World::default()
    };
    assert_eq!(world.proven(), "pg-9");
    world.runs.push(run("r9", 9, "Halted", 1));
    assert_eq!(world.proven(), "pg-7");
    assert_eq!(World::default().proven(), "");
}

#[test]
fn only_a_completed_run_that_verified_a_claim_proves_its_target() {
    let mut world = World::with_status(json!({"proven": "pg-8"}));
    for (phase, verified, expected) in [
        ("Halted", 30, "pg-8"),
        ("Completed", 0, "pg-8"),
        ("Completed", 1, "pg-9"),
    ] {
        world.runs = vec![run("r9", 9, phase, 1)];
        world.runs[0].status.as_mut().unwrap().counts.verified = verified;
        assert_eq!(world.proven(), expected, "{phase} {verified}");
    }
}

#[test]
fn a_rollback_takes_proven_back_for_good_but_only_from_the_revision_that_it_left() {
    let mut world = World::with_status(json!({"proven": "pg-8"}));
    world.runs = vec![run("r9", 9, "Halted", 1), run("back", 0, "Completed", 2)];
    world.promotions = vec![promotion(
        "back",
        "a",
        "pg-7",
        json!({"phase": "Verified", "from": "pg-9"}),
    )];
    assert_eq!(world.proven(), "pg-8");

    world.runs[0] = run("r9", 9, "Completed", 1);
    let Proven { revision, after } = world.look(proven);
    assert_eq!(revision.as_deref(), Some("pg-7"));

    world.policy = json!({"status": {"proven": revision, "provenAfter": after}});
    world.runs.pop();
    assert_eq!(world.proven(), "pg-7");
}

#[test]
fn a_deleted_revision_is_no_longer_proven() {
    let world = World {
        claims: vec![pinned("a", "pg-8")],
        ..World::with_status(json!({"proven": "pg-1"}))
    };
    assert_eq!(world.proven(), "pg-8");
}

#[test]
fn a_new_revision_gets_a_run_from_the_template_that_supersedes_nothing() {
    let policy = json!({"spec": {"template": {"timeout": "5m", "cohorts": [{"name": "canary"}]}}});
    let world = World {
        policy,
        runs: vec![run("r8", 8, "Halted", 1)],
        ..World::default()
    };
    let Publication::Start(started) = world.publication(Some("pg-7")) else {
        panic!("no run")
    };
    assert_eq!(
        (started.name(), started.spec.target.name.as_deref()),
        ("pg-r9", Some("pg-9"))
    );
    assert_eq!(
        (
            started.spec.strategy.timeout.to_string().as_str(),
            &started.spec.supersedes
        ),
        ("5m", &None)
    );
    assert!(started.spec.strategy.rules.cohorts.is_some());
}

#[test]
fn a_revision_that_has_a_run_in_any_spelling_gets_no_second() {
    for target in [
        json!({"revision": 9}),
        json!({"digest": "sha256:9"}),
        json!({"matchLabels": {"release": "backups"}}),
    ] {
        let waiting =
            from_value(json!({"metadata": {}, "spec": {"composition": "pg", "target": target}}))
                .unwrap();
        assert_eq!(
            World {
                runs: vec![waiting],
                ..World::default()
            }
            .publication(Some("pg-8")),
            Publication::Settled
        );
    }
    assert_eq!(
        World::default().publication(Some("pg-9")),
        Publication::Settled
    );
    let never = World {
        policy: json!({"spec": {"start": "Never"}}),
        ..World::default()
    };
    assert_eq!(never.publication(Some("pg-8")), Publication::Open);
}

#[test]
fn a_revert_to_the_proven_revision_gets_a_run_only_if_some_claim_left_it() {
    let mut world = World {
        claims: vec![pinned("a", "pg-9")],
        ..World::with_status(json!({"published": "pg-8@8"}))
    };
    assert_eq!(world.publication(Some("pg-9")), Publication::Settled);
    world.claims.push(pinned("canary", "pg-8"));
    assert!(matches!(
        world.publication(Some("pg-9")),
        Publication::Start(_)
    ));
}

fn held(reason: &str, claim: Claim) -> World {
    let promotions = vec![promotion(
        "r9",
        "a",
        "pg-9",
        json!({"phase": "Held", "reason": reason, "from": "pg-8"}),
    )];
    World {
        claims: vec![claim],
        runs: vec![run("r9", 9, "Completed", 0)],
        promotions,
        ..World::default()
    }
}

#[test]
fn a_follow_up_starts_once_a_reason_has_cleared_and_not_before() {
    let plain = || pinned("a", "pg-8");
    let wishing = |wishes: Wishes| edit(plain(), |a| a.wishes = Some(Box::new(wishes)));
    let managed = |claim: Claim| edit(claim, |a| a.manager = Some("flux".into()));
    for (reason, before, after) in [
        (
            "OwnerHold",
            wishing(Wishes {
                hold: Some("audit".into()),
                ..Wishes::default()
            }),
            plain(),
        ),
        (
            "Conflict",
            plain(),
            wishing(Wishes {
                accept: Some("pg-9".into()),
                ..Wishes::default()
            }),
        ),
        ("Conflict", plain(), edit(plain(), |a| a.generation = 2)),
        (
            "ManagedElsewhere",
            managed(plain()),
            managed(pinned("a", "pg-9")),
        ),
        ("Paused", edit(plain(), |a| a.paused = true), plain()),
    ] {
        assert_eq!(held(reason, before).follow_up(), None, "{reason}");
        assert_eq!(
            held(reason, after).follow_up().unwrap().name(),
            "pg-r9-holdouts",
            "{reason}"
        );
    }
}

#[test]
fn no_follow_up_starts_behind_a_halt_or_after_a_rollback() {
    for later in [
        run("r8", 8, "Halted", 0),
        run("back", 0, "Completed", 0),
        run("again", 9, "Aborted", 0),
    ] {
        let mut world = held("OwnerHold", pinned("a", "pg-8"));
        world.runs.push(later);
        assert_eq!(world.follow_up(), None);
    }
}

#[test]
fn follow_ups_that_free_nobody_come_ever_more_rarely() {
    let mut world = held("UnhealthyBefore", pinned("a", "pg-8"));
    for minutes in [10, 20, 40, 80] {
        world.minute = minutes - 1;
        assert_eq!(world.follow_up(), None);
        world.minute = minutes;
        world.runs[0].metadata.annotations = world.follow_up().unwrap().metadata.annotations;
    }
}

#[test]
fn unpinned_counts_what_would_jump_and_a_gap_in_the_inventory_keeps_the_guard_shut() {
    let automatic = |name: &str| claim(name, (None, None), (Some(Automatic), Some("pg-8")));
    let syncing = claim(
        "b",
        (Some(Manual), Some("pg-8")),
        (Some(Automatic), Some("pg-8")),
    );
    let managed = edit(automatic("c"), |c| c.manager = Some("flux".into()));
    let mut world = World {
        claims: vec![automatic("a"), syncing, managed, pinned("d", "pg-8")],
        ..World::default()
    };
    let look = |world: &World, obstacles: Obstacles| {
        let status = world.look(|situation| status(situation, Proven::default(), None, &obstacles));
        (
            status.unpinned,
            status.conditions[0].status.clone(),
            status.conditions[0].message.clone(),
        )
    };
    assert_eq!(
        look(&world, Obstacles::default()),
        (2, "False".into(), "still on Automatic: a, b".into())
    );
    world.policy = json!({"spec": {"pin": false}});
    assert_eq!(look(&world, Obstacles::default()).0, 3);
    let gap = Obstacles {
        unlisted: Some("forbidden".into()),
        refusal: None,
    };
    assert_eq!(
        look(&World::default(), gap),
        (1, "False".into(), "forbidden".into())
    );
}
