use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    difference, follow_up,
    membership::{self, Candidate},
    orders::{self, Order},
    slots::{self, Sighting},
    summary, validate,
    waves::{Doubt, Need, WaveProgress},
};
use crate::{
    api::{
        approval::RolloutApprovalSpec,
        duration::Duration,
        fleet::FleetRollout,
        fleet_membership::{MAX_MEMBERS, Member, Membership, SecretName},
        fleet_status::{ClusterPhase, FleetStatus},
        rollout::RevisionRollout,
        rollout_status::{Phase, ResolvedTarget, WaitReason},
    },
    model::object::Object,
};

pub fn fleet(spec: Value) -> FleetRollout {
    let mut object = json!({
        "metadata": {"name": "pg", "uid": "fleet-uid", "generation": 1},
        "spec": {
            "template": {"composition": "postgres", "target": {"matchLabels": {"release": "backups"}}},
            "waves": [{"name": "staging", "selector": {"matchLabels": {"env": "staging"}}}, {"name": "prod", "maxInFlight": 2}],
            "timeout": "1h",
        },
    });
    json_patch::merge(&mut object["spec"], &spec);
    Object(object).parse().unwrap()
}

/// Its `env` label is its name up to the first dash.
fn candidate(name: &str) -> Candidate {
    let secret = SecretName {
        namespace: "hub".into(),
        name: name.into(),
    };
    let labels = [("env".to_owned(), name.split('-').next().unwrap().to_owned())].into();
    Candidate {
        member: Member {
            name: name.into(),
            secret,
        },
        labels,
        refusal: None,
    }
}

fn revision(digest: &str, package: &str) -> ResolvedTarget {
    let functions = [("render".to_owned(), package.to_owned())].into();
    ResolvedTarget {
        name: "postgres-abc".into(),
        revision: 4,
        uid: "u".into(),
        digest: digest.into(),
        functions,
    }
}

fn has(digest: &str, package: &str) -> Sighting {
    Sighting::Has {
        revision: revision(digest, package),
        differences: String::new(),
    }
}

fn run(changes: Value) -> RevisionRollout {
    let mut object = json!({
        "metadata": {"name": "pg-1", "uid": "run-uid", "resourceVersion": "7", "labels": {"revroll.dev/fleet": "pg"}},
        "spec": {"composition": "postgres", "target": {"digest": "sha256:good"}},
        "status": {"phase": "Progressing", "target": revision("sha256:good", "render:v1"), "counts": {"total": 3, "verified": 3}},
    });
    json_patch::merge(&mut object, &changes);
    Object(object).parse().unwrap()
}

fn seen(status: Value) -> Sighting {
    Sighting::Run(Box::new(run(json!({"status": status}))))
}

/// A fleet over one staging cluster and three others, stepped by hand.
pub struct Case {
    pub fleet: FleetRollout,
    pub members: Membership,
    pub status: FleetStatus,
    approvals: Vec<RolloutApprovalSpec>,
    now: Timestamp,
}

impl Case {
    pub fn new(spec: Value) -> Self {
        Self::over(
            spec,
            &["prod-a", "prod-b", "prod-c", "staging-a"].map(candidate),
        )
    }

    fn over(spec: Value, candidates: &[Candidate]) -> Self {
        let (fleet, now) = (fleet(spec), "2027-01-04T12:00:00Z".parse().unwrap());
        let members = membership::assign(&fleet, candidates).unwrap();
        let mut status = FleetStatus::default();
        membership::begin(&mut status, &fleet, &members, now);
        let mut case = Self {
            fleet,
            members,
            status,
            approvals: Vec::new(),
            now,
        };
        if let Need::Target(first) = case.advance() {
            case.step(|progress, status| {
                progress.fix_target(status, &first, &has("sha256:good", "render:v1"))
            });
            case.advance();
        }
        case
    }

    fn step<T>(&mut self, step: impl FnOnce(&WaveProgress, &mut FleetStatus) -> T) -> T {
        let progress = WaveProgress {
            fleet: &self.fleet,
            membership: &self.members,
            approvals: &self.approvals,
            now: self.now,
        };
        let result = step(&progress, &mut self.status);
        summary::describe(&mut self.status, 1, None, self.now);
        self.fleet.status = Some(self.status.clone());
        result
    }

    fn advance(&mut self) -> Need {
        self.step(|progress, status| progress.advance(status))
    }

    pub fn see(&mut self, cluster: &str, sighting: Sighting) -> Need {
        slots::observe(&mut self.status, &self.fleet, cluster, &sighting, self.now);
        self.advance()
    }

    pub fn complete(&mut self, cluster: &str) -> Need {
        self.see(cluster, seen(json!({"phase": "Completed"})))
    }

    fn wait(&mut self, duration: &str) {
        self.now = duration.parse::<Duration>().unwrap().after(self.now);
    }

    fn slots(&self) -> Vec<&str> {
        self.status
            .slots
            .iter()
            .map(|slot| slot.cluster.name.as_str())
            .collect()
    }

    fn halt(&self) -> (&str, &str) {
        self.status
            .halt
            .as_ref()
            .map_or(("", ""), |halt| (&halt.cluster, &halt.reason))
    }

    fn waits_for(&self) -> Option<WaitReason> {
        self.status
            .waiting_for
            .as_ref()
            .map(|waiting| waiting.reason)
    }
}

fn with_staging(extra: Value) -> Value {
    let mut wave = json!({"name": "staging", "selector": {"matchLabels": {"env": "staging"}}});
    json_patch::merge(&mut wave, &extra);
    json!({"waves": [wave, {"name": "prod"}]})
}

#[test]
fn waves_open_in_order_and_never_exceed_their_slots() {
    let mut case = Case::new(json!({}));
    assert_eq!(case.slots(), ["staging-a"]);
    case.complete("staging-a");
    assert_eq!(case.slots(), ["prod-a", "prod-b"]);
    case.complete("prod-b");
    assert_eq!(case.slots(), ["prod-a", "prod-c"]);
    let phases: Vec<ClusterPhase> = membership::standings(&case.status, &case.members)
        .iter()
        .map(|it| it.phase)
        .collect();
    assert_eq!(
        phases,
        [
            ClusterPhase::Completed,
            ClusterPhase::Starting,
            ClusterPhase::Completed,
            ClusterPhase::Starting
        ]
    );
    case.complete("prod-a");
    case.complete("prod-c");
    assert_eq!(
        (
            case.status.phase,
            case.status.counts.verified,
            case.status.claims.verified
        ),
        (Phase::Completed, 4, 12)
    );
}

#[test]
fn a_halt_in_one_cluster_starts_no_other_and_suspends_the_running_ones() {
    let mut case = Case::new(json!({}));
    case.complete("staging-a");
    let halt = json!({"claim": "shop/orders", "reason": "Refused", "message": "no login. See playbooks/rollout-halted.md"});
    case.see("prod-a", seen(json!({"phase": "Halted", "halt": halt})));
    assert_eq!(case.halt(), ("prod-a", "Refused"));
    assert_eq!(
        case.status.conditions[0].message,
        "prod-a: shop/orders: no login. See playbooks/fleet-halted.md"
    );
    assert_eq!(
        orders::order(&case.fleet, &case.status.slots[1]),
        Order::Halt
    );
    case.complete("prod-b");
    let counts = case.status.counts;
    assert_eq!(
        (case.slots(), counts.verified, counts.failed, counts.held),
        (vec!["prod-a"], 2, 1, 1)
    );
}

#[test]
fn whatever_ends_a_run_without_completing_it_halts_the_fleet() {
    let invalid = json!([{"type": "Ready", "status": "False", "reason": "InvalidSpec", "message": "m", "lastTransitionTime": "2027-01-01T00:00:00Z"}]);
    for (sighting, reason) in [
        (seen(json!({"phase": "Aborted"})), "RunAborted"),
        (
            seen(json!({"phase": "Aborted", "halt": {"reason": "Refused"}})),
            "Refused",
        ),
        (
            seen(json!({"phase": "Pending", "conditions": invalid})),
            "InvalidSpec",
        ),
        (
            seen(json!({"phase": "Completed", "target": revision("sha256:good", "render:v2")})),
            "RevisionDiffers",
        ),
        (has("sha256:good", "render:v1"), "RunLost"),
        (
            Sighting::Run(Box::new(run(
                json!({"metadata": {"uid": "another"}, "status": {"phase": "Completed"}}),
            ))),
            "RunLost",
        ),
    ] {
        let mut case = Case::new(json!({}));
        case.see("staging-a", seen(json!({"phase": "Pending"})));
        case.see("staging-a", sighting);
        assert_eq!(
            (case.halt(), case.status.counts.verified),
            (("staging-a", reason), 0)
        );
    }
}

#[test]
fn another_revision_or_package_halts_before_a_run_is_released_and_a_missing_one_waits() {
    for (sighting, shown) in [
        (
            has("sha256:other", "render:v1"),
            "has the digest sha256:other, not sha256:good",
        ),
        (
            has("sha256:good", "render:v2"),
            "its Function render is render:v2, not render:v1",
        ),
    ] {
        let mut case = Case::new(json!({}));
        case.see("staging-a", Sighting::Lacks("not yet".into()));
        assert_eq!(
            (case.waits_for(), case.status.phase),
            (Some(WaitReason::Target), Phase::Progressing)
        );
        case.see("staging-a", sighting);
        assert!(
            case.status.halt.as_ref().unwrap().message.contains(shown)
                && !case.status.slots[0].released
        );
    }
}

#[test]
fn an_unreachable_cluster_keeps_its_slot_until_its_deadline_which_a_suspension_restarts() {
    let mut case = Case::new(json!({}));
    let away = || Sighting::Unreachable("refused".into());
    case.wait("59m");
    case.see("staging-a", away());
    assert_eq!(
        (case.slots(), case.status.unreachable, case.waits_for()),
        (vec!["staging-a"], 1, Some(WaitReason::Cluster))
    );
    for (suspend, pause) in [(true, "2h"), (false, "2h"), (false, "59m")] {
        case.fleet.spec.suspend = suspend;
        case.wait(pause);
        case.see("staging-a", away());
        assert_eq!(case.status.phase, Phase::Progressing);
    }
    case.wait("1m");
    case.see("staging-a", away());
    assert_eq!(
        (case.halt(), case.slots()),
        (("staging-a", "Unreachable"), vec!["staging-a"])
    );
}

#[test]
fn a_hub_that_was_away_past_the_deadline_fails_no_cluster_that_completed() {
    let mut case = Case::new(json!({}));
    case.wait("3d");
    case.complete("staging-a");
    assert_eq!(
        (case.status.phase, case.slots().len()),
        (Phase::Progressing, 2)
    );
}

#[test]
fn an_approval_opens_only_its_own_fleet_wave_and_plan() {
    let mut case = Case::new(with_staging(json!({"approval": "Required"})));
    let digest = case.status.waves[0].plan_digest.clone();
    assert_ne!(digest, case.status.waves[1].plan_digest);
    for (changes, opens) in [
        (json!({"rollout": {"uid": "earlier"}}), false),
        (json!({"rollout": {"kind": "RevisionRollout"}}), false),
        (json!({"cohort": "prod"}), false),
        (json!({"planDigest": "sha256:old"}), false),
        (json!({}), true),
    ] {
        let rollout = json!({"kind": "FleetRollout", "name": "pg", "uid": "fleet-uid"});
        let mut approval = json!({"rollout": rollout, "cohort": "staging", "planDigest": digest, "approver": "lead"});
        json_patch::merge(&mut approval, &changes);
        case.approvals = vec![Object(approval).parse().unwrap()];
        case.advance();
        assert_eq!(case.slots().len(), usize::from(opens), "{changes}");
    }
    assert_eq!(case.status.waves[0].approved_by.as_deref(), Some("lead"));
}

#[test]
fn a_cluster_starts_only_where_the_fleets_windows_and_the_waves_overlap() {
    let mut spec = with_staging(json!({"windows": [{"schedule": "0 22 * * *", "duration": "4h"}]}));
    spec["windows"] = json!([{"schedule": "0 0 * * WED", "duration": "1d"}]);
    let mut case = Case::new(spec.clone());
    assert_eq!(
        case.status
            .waiting_for
            .as_ref()
            .unwrap()
            .until
            .unwrap()
            .to_string(),
        "2027-01-06T00:00:00Z"
    );
    case.wait("36h");
    case.advance();
    assert_eq!(case.slots(), ["staging-a"]);
    spec["template"] = json!({"overrideWindows": "incident"});
    assert_eq!(Case::new(spec).slots(), ["staging-a"]);
}

#[test]
fn a_soak_ends_only_when_its_clusters_answer_and_none_was_rolled_back() {
    for (doubt, pause, halt) in [
        (Doubt::RolledBack("undo".into()), "10m", "RolledBack"),
        (Doubt::Unreachable("away".into()), "10m", ""),
        (Doubt::Unreachable("away".into()), "70m", "Unreachable"),
    ] {
        let mut case = Case::new(with_staging(json!({"soak": "10m"})));
        assert_eq!(
            (case.complete("staging-a"), case.waits_for()),
            (Need::Nothing, Some(WaitReason::Soak))
        );
        case.wait(pause);
        assert_eq!(case.advance(), Need::Review(0));
        let member = candidate("staging-a").member;
        assert!(!case.step(|progress, status| progress.end_soak(
            status,
            0,
            Some((&member, doubt))
        )));
        assert_eq!((case.halt().1, case.slots().len()), (halt, 0));
    }
}

#[test]
fn a_wave_that_proves_nothing_halts_unless_it_is_optional() {
    assert_eq!(
        Case::over(json!({}), &[candidate("prod-a")]).halt(),
        ("", "EmptyWave")
    );
    assert_eq!(
        Case::over(
            with_staging(json!({"optional": true})),
            &[candidate("prod-a")]
        )
        .slots(),
        ["prod-a"]
    );
    let mut case = Case::new(json!({}));
    case.see(
        "staging-a",
        seen(json!({"phase": "Completed", "counts": {"verified": 0, "held": 3}})),
    );
    assert_eq!(case.halt(), ("", "EmptyWave"));
}

#[test]
fn clusters_outside_the_waves_are_reported_and_refused_credentials_matter_only_inside() {
    let staging = fleet(
        json!({"waves": [{"name": "staging", "selector": {"matchLabels": {"env": "staging"}}}]}),
    );
    let refused = |name: &str| Candidate {
        refusal: Some("runs a program".into()),
        ..candidate(name)
    };
    let members =
        membership::assign(&staging, &[candidate("staging-a"), refused("prod-a")]).unwrap();
    assert_eq!(members.unmatched, [candidate("prod-a").member]);
    let now = ["prod-a", "staging-a", "staging-b"].map(candidate);
    assert_eq!(membership::joined_later(&members, &now), [&now[2].member]);
    let problem = membership::assign(&staging, &[refused("staging-a")]).unwrap_err();
    assert_eq!(problem.to_string(), "spec.waves[0]: runs a program");
    assert!(membership::assign(&staging, &[candidate("prod-a")]).is_err());
}

#[test]
fn a_rollback_takes_the_clusters_that_were_released_last_first() {
    let mut case = Case::new(json!({}));
    case.complete("staging-a");
    case.complete("prod-a");
    case.see("prod-b", seen(json!({})));
    case.see(
        "prod-b",
        seen(json!({"phase": "Halted", "halt": {"reason": "Refused"}})),
    );
    let back = follow_up::rollback(&case.fleet, "back");
    assert_eq!(
        (
            back.spec.supersedes.as_deref(),
            validate::problems(&back.spec)
        ),
        (Some("pg"), vec![])
    );
    let members = membership::reverse(
        &case.fleet,
        &case.members,
        &["prod-b", "prod-c", "staging-a"].map(candidate),
    );
    assert_eq!(
        members
            .members()
            .map(|member| &member.name)
            .collect::<Vec<_>>(),
        ["prod-b", "staging-a"]
    );
    assert_eq!(members.unmatched, [candidate("prod-a").member]);
    assert_eq!(
        orders::member_run(&back, &members, None).spec.target.before,
        Some(case.fleet.part_name())
    );
    assert_eq!(
        follow_up::retry(&case.fleet, "again")
            .spec
            .template
            .target
            .digest
            .as_deref(),
        Some("sha256:good")
    );
}

#[test]
fn an_order_reaches_only_the_fleets_own_run_and_never_undoes_a_later_one() {
    let told = |order: &str, generation: &str| {
        let annotations =
            json!({"revroll.dev/fleet-order": order, "revroll.dev/fleet-generation": generation});
        json!({"metadata": {"annotations": annotations}, "spec": {"suspend": true}})
    };
    let halted = json!({"status": {"phase": "Halted"}});
    for (state, order, expected) in [
        (
            json!({"spec": {"suspend": true}}),
            Order::Run,
            json!({"suspend": false}),
        ),
        (
            json!({"spec": {"suspend": true}}),
            Order::Halt,
            json!({"suspend": true}),
        ),
        (told("Suspend", "1"), Order::Run, json!({"suspend": false})),
        (told("Suspend", "2"), Order::Run, Value::Null),
        (told("Halt", "1"), Order::Run, Value::Null),
        (told("Halt", "1"), Order::Halt, Value::Null),
        (told("Run", "1"), Order::Run, Value::Null),
        (halted.clone(), Order::Withdraw, Value::Null),
        (halted, Order::Abort, json!({"abort": true})),
        (
            json!({"status": {"phase": "Completed"}}),
            Order::Abort,
            Value::Null,
        ),
        (
            json!({"metadata": {"labels": null}}),
            Order::Abort,
            Value::Null,
        ),
    ] {
        let patch =
            orders::patch(&fleet(json!({})), &run(state.clone()), order).unwrap_or_default();
        assert_eq!(patch["spec"], expected, "{order} to {state}");
        assert!(patch.is_null() || patch["metadata"]["resourceVersion"] == "7");
    }
}

#[test]
fn only_the_halt_of_a_superseded_fleet_is_taken_over() {
    let halted = [run(json!({"status": {"phase": "Halted"}}))];
    let local = [run(
        json!({"metadata": {"labels": null}, "status": {"phase": "Halted"}}),
    )];
    let (successor, stranger) = (fleet(json!({"supersedes": "pg"})), fleet(json!({})));
    assert_eq!(
        orders::inherited_halt(&successor, &[], &halted).as_deref(),
        Some("pg-1")
    );
    assert_eq!(
        orders::inherited_halt(&stranger, std::slice::from_ref(&successor), &halted).as_deref(),
        Some("pg-1")
    );
    assert_eq!(orders::inherited_halt(&stranger, &[], &halted), None);
    assert_eq!(orders::inherited_halt(&successor, &[], &local), None);
}

#[test]
fn the_status_stays_small_with_the_most_clusters_all_failing_at_length() {
    let all: Vec<Candidate> = (0..MAX_MEMBERS)
        .map(|index| candidate(&format!("prod-{index:040}")))
        .collect();
    let mut case = Case::over(
        json!({"waves": [{"name": "all", "maxInFlight": "100%"}]}),
        &all,
    );
    for slot in case.status.slots.clone() {
        let halt = json!({"reason": "R".repeat(9000), "message": "m".repeat(9000)});
        case.see(
            &slot.cluster.name,
            seen(json!({"phase": "Halted", "halt": halt})),
        );
    }
    assert_eq!(
        (case.status.counts.failed, case.status.counts.held),
        (100, 4900)
    );
    assert!(
        json!(case.status).to_string().len() < 100_000
            && json!(case.members).to_string().len() < 1_000_000
    );
}

#[test]
fn mistakes_name_their_field() {
    let waves = json!([{"name": "a", "maxInFlight": 101}, {"name": "a", "windows": [{"schedule": "soon", "duration": "1h"}]}]);
    let spec = fleet(json!({"timeout": "0", "template": {"cohorts": []}, "waves": waves})).spec;
    let fields: Vec<String> = validate::problems(&spec)
        .into_iter()
        .map(|problem| problem.field)
        .collect();
    let expected = [
        "template.cohorts",
        "timeout",
        "waves[1].name",
        "waves[0].maxInFlight",
        "waves[0].selector",
        "waves[1].windows[0]",
    ];
    assert_eq!(fields, expected.map(|field| format!("spec.{field}")));
}

#[test]
fn a_difference_names_the_field_and_the_line() {
    let wanted = json!({"pipeline": [{"input": {"template": "a\n  days: 14\nc"}}]});
    let found = json!({"pipeline": [{"input": {"template": "a\n  days: 30\nc"}, "step": "x"}]});
    assert_eq!(
        difference::of_specs(&wanted, &found),
        r#"spec.pipeline[0].input.template, line 2, is "days: 30", not "days: 14"; spec.pipeline[0].step is "x", not absent"#
    );
}
