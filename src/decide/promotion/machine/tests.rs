//! Each row plays some answers to the machine, and names every action that it must take.

use serde_json::json;

use super::*;
use crate::{
    api::{plan::PlanRecord, promotion::HoldReason},
    decide::run::progress::fixtures::run,
    model::{
        claim::{
            Facet, UpdatePolicy, Wishes,
            fixtures::{claimed, facet, unclaimed},
        },
        health::{Health, Trouble},
        reason::Reason,
    },
};

const FROM: &str = "postgres-8";
const TARGET: &str = "postgres-9";
const AS_PLANNED: Feedback = Feedback::Target(TargetState::AsPlanned);

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

struct Scene {
    status: PromotionStatus,
    memory: Recollection,
    spec: ClaimPromotionSpec,
    run: RevisionRollout,
    rules: RunRules,
    gates: Vec<CohortGate>,
    claim: Claim,
    claim_version: &'static str,
    settings: &'static str,
    now: Timestamp,
}

impl Scene {
    fn new(phase: PromotionPhase) -> Self {
        let (run, rules) = run(json!({"timeout": "60s", "errorGrace": "10s"}));
        let mut spec = ClaimPromotionSpec {
            cohort: "all".into(),
            ..ClaimPromotionSpec::default()
        };
        spec.target.name = TARGET.into();
        let status = PromotionStatus {
            phase,
            from: FROM.into(),
            plan: Some(PlanRecord {
                digest: "planned".into(),
                settings: "as planned".into(),
                ..PlanRecord::default()
            }),
            claim_version: "1".into(),
            deadline: Some(at(60)),
            ..PromotionStatus::default()
        };
        let revision = if phase == PromotionPhase::Verifying {
            TARGET
        } else {
            FROM
        };
        Self {
            status,
            memory: Recollection::default(),
            spec,
            run,
            rules,
            gates: Vec::new(),
            claim: unclaimed(on(revision)),
            claim_version: "1",
            settings: "as planned",
            now: at(0),
        }
    }

    fn with(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    fn gated(self, advisory: bool) -> Self {
        let gate = json!({"name": "login", "advisory": advisory, "connectivity": {"tcp": {}}});
        let gate = CohortGate::new(&serde_json::from_value(gate).unwrap(), |_| true, false);
        self.with(|scene| scene.gates.push(gate))
    }

    /// One pass: the actions that its start and each answer lead to, in short.
    fn pass(&mut self, answers: impl IntoIterator<Item = Feedback>) -> String {
        let steps = [Feedback::None].into_iter().chain(answers).map(|answer| {
            let observation = Observation {
                rekeying: None,
                spec: &self.spec,
                run: &self.run,
                gates: &self.gates,
                rules: &self.rules,
                claim: &self.claim,
                claim_version: self.claim_version,
                settings: self.settings,
                kin: &Kin::default(),
                has_repaired: false,
                feedback: answer,
            };
            in_short(step(
                &mut self.status,
                &mut self.memory,
                observation,
                self.now,
            ))
        });
        steps.collect::<Vec<_>>().join(", ")
    }
}

fn in_short(action: NextAction) -> String {
    let ending = |ending| match ending {
        Ending::Verified => "verified".to_owned(),
        Ending::Held(hold) | Ending::HeldByGate(_, hold) => format!("held {}", hold.reason),
        Ending::Blocked(found) => format!("blocked {}", found.trouble.reason),
        Ending::Failed(found) => format!("failed {}", found.trouble.reason),
    };
    match action {
        NextAction::ReadTarget { afresh: true } => "read target".into(),
        NextAction::ReadTarget { afresh: false } => "recall target".into(),
        NextAction::ConfirmTarget => "confirm target".into(),
        NextAction::StepGate {
            stage: Stage::Before,
            ..
        } => "probe".into(),
        NextAction::StepGate {
            stage: Stage::After,
            store_first: true,
            ..
        } => "store and gate".into(),
        NextAction::StepGate {
            stage: Stage::After,
            ..
        } => "gate".into(),
        NextAction::StepGate { .. } => "soak".into(),
        NextAction::PlanAgain { .. } => "plan".into(),
        NextAction::FindSickChildren => "children".into(),
        NextAction::Pause => "pause".into(),
        NextAction::TurnBack => "turn back".into(),
        NextAction::Store => "store".into(),
        NextAction::Patch(revision) => format!("patch {revision}"),
        NextAction::Look => "look".into(),
        NextAction::AskControls(_) => "controls".into(),
        NextAction::Finish(PassEnd::WaitUntil(_)) => "wait".into(),
        NextAction::Finish(PassEnd::LookAgain) => "look again".into(),
        NextAction::Finish(PassEnd::AskProviders(..)) => "ask providers".into(),
        NextAction::Finish(PassEnd::WakeRun(_)) => "wake run".into(),
        NextAction::Finish(PassEnd::End(end)) => ending(end),
        NextAction::Finish(PassEnd::CallOff(end)) => format!("fence and {}", ending(end)),
    }
}

fn on(revision: &str) -> Facet {
    Facet {
        revision: Some(revision.into()),
        ..facet("a")
    }
}

fn on_hold() -> Facet {
    Facet {
        wishes: Some(
            Wishes {
                hold: Some("sale".into()),
                ..Wishes::default()
            }
            .into(),
        ),
        ..on(FROM)
    }
}

const NO_CONTROLS: Feedback = Feedback::Controls(ControlFinding::Unavailable);
const CONTROL_IS_WELL: Feedback = Feedback::Controls(ControlFinding::Well);

fn controls_fail() -> Feedback {
    Feedback::Controls(ControlFinding::Failing("apps/b".into()))
}

fn changed() -> Feedback {
    Feedback::Target(TargetState::Changed("edited".into()))
}

fn trouble(reason: Reason) -> Trouble {
    Trouble::new(reason, "because")
}

fn objection(reason: Reason) -> Option<Objection> {
    Some(Objection {
        gate: "diff".into(),
        trouble: trouble(reason),
    })
}

fn plan(edit: impl FnOnce(&mut FreshPlan)) -> Feedback {
    let current = Some(RevisionRef {
        name: FROM.into(),
        ..RevisionRef::default()
    });
    let mut plan = FreshPlan {
        record: PlanRecord {
            digest: "planned".into(),
            ..PlanRecord::default()
        },
        current,
        ..FreshPlan::default()
    };
    edit(&mut plan);
    Feedback::Plan(plan.into())
}

fn same_plan() -> Feedback {
    plan(|_| {})
}

fn gate(stage: Stage, progress: Progress) -> Feedback {
    Feedback::Gate {
        index: 0,
        stage,
        record: GateRecord::named("login").into(),
        progress,
    }
}

fn refused(stage: Stage) -> Feedback {
    gate(stage, Progress::Failed(trouble(Reason::LoginRefused)))
}

fn sick_child() -> SickChild {
    SickChild {
        claim: ObjectRef::default(),
        id: "child".into(),
        trouble: trouble(Reason::NotReady),
    }
}

fn look_with(
    health: Health,
    objection: Option<Objection>,
    sick_child: Option<SickChild>,
) -> Feedback {
    let convergence = Convergence {
        health,
        plan: None,
        gates: Vec::new(),
        objection,
    };
    Feedback::Look(
        LookResult {
            convergence,
            outlook: Outlook::default(),
            sick_child,
            is_watched: false,
        }
        .into(),
    )
}

fn look(health: Health) -> Feedback {
    look_with(health, None, None)
}

fn check(table: Vec<(Scene, Vec<Feedback>, &str)>) {
    for (row, (mut scene, answers, expected)) in table.into_iter().enumerate() {
        assert_eq!(scene.pass(answers), expected, "row {row}");
    }
}

#[test]
#[rustfmt::skip]
fn a_planned_claim_starts_only_if_nothing_speaks_against_it() {
    let planned = || Scene::new(PromotionPhase::Planned);
    let erring = || planned().with(|it| it.status.error_since = Some(at(-10)));
    let sick = || plan(|it| it.hold = Some(Hold::new(HoldReason::UnhealthyBefore, "down")));
    let unrenderable = || plan(|it| it.failure = objection(Reason::FunctionFailed));
    check(vec![
        (planned().with(|it| it.run.spec.abort = true), vec![], "held RolloutStopped"),
        (planned().with(|it| it.claim = unclaimed(on_hold())), vec![], "held OwnerHold"),
        (planned(), vec![changed()], "read target, wake run"),
        (planned().with(|it| it.run.spec.target.before = Some("r8".into())), vec![changed()], "read target, held RollbackUnsafe"),
        (planned().gated(false), vec![AS_PLANNED, refused(Stage::Before), NO_CONTROLS], "read target, probe, controls, wait"),
        (erring().gated(false), vec![AS_PLANNED, refused(Stage::Before), NO_CONTROLS], "read target, probe, controls, held UnhealthyBefore"),
        (planned().gated(true), vec![AS_PLANNED, refused(Stage::Before)], "read target, probe, plan"),
        (planned().gated(false).with(|it| it.spec.repair = true), vec![AS_PLANNED, refused(Stage::Before)], "read target, probe, plan"),
        (planned().gated(false).with(|it| it.spec.first = true), vec![AS_PLANNED], "read target, probe"),
        (planned().with(|it| it.claim = unclaimed(on(TARGET))), vec![AS_PLANNED], "read target, children"),
        (planned(), vec![AS_PLANNED, plan(|it| it.record.digest = "other".into())], "read target, plan, held PlanChanged"),
        (planned(), vec![AS_PLANNED, plan(|it| it.objection = objection(Reason::DestructiveChange))], "read target, plan, blocked DestructiveChange"),
        (planned(), vec![AS_PLANNED, sick()], "read target, plan, wait"),
        (erring(), vec![AS_PLANNED, sick()], "read target, plan, held UnhealthyBefore"),
        (planned(), vec![AS_PLANNED, unrenderable()], "read target, plan, wait"),
        (erring(), vec![AS_PLANNED, unrenderable()], "read target, plan, blocked FunctionFailed"),
        (planned(), vec![AS_PLANNED, same_plan(), Feedback::SickChildren(vec![sick_child(); 33])], "read target, plan, children, held UnhealthyBefore"),
    ]);
}

#[test]
fn the_previous_revision_is_stored_in_a_pass_before_the_patch() {
    let mut scene = Scene::new(PromotionPhase::Planned);
    let answers = [
        AS_PLANNED,
        same_plan(),
        Feedback::SickChildren(vec![sick_child()]),
    ];
    assert_eq!(scene.pass(answers), "read target, plan, children, wait");
    assert_eq!(scene.status.phase, PromotionPhase::Moving);
    assert_eq!(scene.status.previous.as_ref().unwrap().name, FROM);
    assert_eq!(scene.status.unhealthy_children, ["child"]);
    assert_eq!(
        scene.pass([AS_PLANNED, Feedback::Patched]),
        "recall target, patch postgres-9, wait"
    );
}

#[test]
#[rustfmt::skip]
fn a_move_patches_only_a_planned_version_and_is_fenced_when_called_off() {
    let moving = || Scene::new(PromotionPhase::Moving);
    let written = || moving().with(|it| it.claim = claimed(on(TARGET), on(FROM)));
    let automatic = || Facet { policy: Some(UpdatePolicy::Automatic), ..on(FROM) };
    let halt = |it: &mut Scene| it.run.status.as_mut().unwrap().phase = Phase::Halted;
    check(vec![
        (moving(), vec![AS_PLANNED, same_plan()], "read target, plan, patch postgres-9"),
        (moving().with(|it| it.claim_version = "2"), vec![AS_PLANNED, same_plan(), Feedback::Stored], "read target, plan, store, patch postgres-9"),
        (moving(), vec![AS_PLANNED, plan(|it| it.record.digest = "other".into())], "read target, plan, fence and held PlanChanged"),
        (moving().with(|it| it.claim = claimed(automatic(), automatic())), vec![AS_PLANNED], "read target, patch postgres-8"),
        (moving(), vec![changed()], "read target, fence and failed TargetChanged"),
        (moving().with(halt), vec![], "fence and held RolloutStopped"),
        (moving().with(|it| it.claim = unclaimed(on_hold())), vec![], "fence and held OwnerHold"),
        (moving().with(|it| it.claim = unclaimed(on("postgres-3"))), vec![], "fence and held PlanChanged"),
        (moving().with(|it| it.status.writes = 3), vec![], "fence and held ManagedElsewhere"),
        (written(), vec![], "wait"),
        (written().with(halt), vec![], "wait"),
        (written().with(|it| it.run.spec.abort = true), vec![], "held RolloutStopped"),
        (written().with(|it| it.now = at(61)), vec![], "wait"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_moved_claim_is_verified_only_by_a_look_that_follows_its_gates() {
    let moved = || Scene::new(PromotionPhase::Verifying);
    let erring = || moved().with(|it| {
        it.status.error_since = Some(at(-10));
        it.status.waiting_for = Some(crate::api::rollout_status::Waiting::new(crate::api::rollout_status::WaitReason::Health, "down"));
    });
    let flee = |it: &mut Scene| it.claim = unclaimed(on(FROM));
    let (healthy, pending) = (|| look(Health::Healthy), || look(Health::Pending(trouble(Reason::NotObserved))));
    let failing = || look(Health::Failing(trouble(Reason::ProviderError)));
    check(vec![
        (moved(), vec![AS_PLANNED, healthy(), Feedback::TargetConfirmed(TargetState::AsPlanned)], "recall target, look, confirm target, verified"),
        (moved(), vec![AS_PLANNED, healthy(), Feedback::TargetConfirmed(TargetState::Changed(String::new()))], "recall target, look, confirm target, failed TargetChanged"),
        (moved().gated(false), vec![AS_PLANNED, pending()], "recall target, look, wait"),
        (moved().with(|it| it.now = at(61)), vec![AS_PLANNED, pending(), NO_CONTROLS], "recall target, look, controls, failed NotObserved"),
        (moved(), vec![AS_PLANNED, failing()], "recall target, look, wait"),
        (erring(), vec![AS_PLANNED, failing(), NO_CONTROLS], "recall target, look, controls, failed ProviderError"),
        (erring(), vec![AS_PLANNED, look_with(Health::Healthy, None, Some(sick_child())), NO_CONTROLS], "recall target, look, controls, failed ChildUnhealthy"),
        (moved(), vec![AS_PLANNED, look_with(Health::Healthy, objection(Reason::UnexpectedDiff), None)], "recall target, look, failed UnexpectedDiff"),
        (moved().gated(false), vec![AS_PLANNED, healthy(), gate(Stage::After, Progress::Passed)], "recall target, look, gate, look again"),
        (moved().gated(false), vec![AS_PLANNED, healthy(), refused(Stage::After), NO_CONTROLS], "recall target, look, gate, controls, failed LoginRefused"),
        (moved().gated(true), vec![AS_PLANNED, healthy(), refused(Stage::After)], "recall target, look, gate, look again"),
        (moved().gated(false).with(|it| it.gates[0].creates_objects = true), vec![AS_PLANNED, healthy()], "recall target, look, store and gate"),
        (moved().with(flee), vec![], "held ManagedElsewhere"),
        (erring().with(flee), vec![], "failed Reverted"),
        (moved().with(|it| it.run.spec.abort = true), vec![], "held RolloutStopped"),
    ]);
}

impl Scene {
    /// The action that follows a look at this second.
    fn sees(&mut self, second: i64, health: Health, outlook: &Outlook) -> String {
        let Feedback::Look(mut result) = look(health) else {
            unreachable!()
        };
        result.outlook = outlook.clone();
        self.now = at(second);
        let action = self
            .pass([AS_PLANNED, Feedback::Look(result)])
            .replace("recall target, look, ", "");
        if action == "controls" {
            self.pass([NO_CONTROLS]).replace("controls, ", "")
        } else {
            action
        }
    }

    /// The end of a pass in which a healthy claim fails its gate for this reason, and the controls say this if asked.
    fn fails(&mut self, stage: Stage, reason: Reason, controls: Feedback) -> String {
        self.now = Duration::from_secs(31).after(self.now);
        let look = (stage != Stage::Before).then(|| look(Health::Healthy));
        let mut actions = self.pass(
            [AS_PLANNED]
                .into_iter()
                .chain(look)
                .chain([gate(stage, Progress::Failed(trouble(reason)))]),
        );
        if actions.ends_with("controls") {
            actions = self.pass([controls]);
        }
        let waiting = self.status.waiting_for.iter().map(|waiting| {
            format!(
                " for {}{}",
                waiting.reason,
                if waiting.overdue { "!" } else { "" }
            )
        });
        let last = actions.rsplit(", ").next().unwrap().to_owned();
        if last == "wait" {
            last + &waiting.collect::<String>()
        } else {
            last
        }
    }
}

#[test]
fn an_unconfirmed_change_settles_outside_the_timeout_and_starts_over_after_an_error() {
    let mut scene = Scene::new(PromotionPhase::Verifying);
    let settles = Outlook {
        settles: true,
        ..Outlook::default()
    };
    let error = || Health::Failing(trouble(Reason::ProviderError));
    for (second, health) in [
        (0, Health::Healthy),
        (100, Health::Healthy),
        (110, error()),
        (115, Health::Healthy),
        (234, Health::Healthy),
    ] {
        assert_eq!(scene.sees(second, health, &settles), "wait", "at {second}");
    }
    assert_eq!(scene.status.deadline, Some(at(170)));
    assert_eq!(scene.sees(235, Health::Healthy, &settles), "confirm target");
}

#[test]
fn an_old_error_fails_nothing_while_another_attempt_runs() {
    let (none, error) = (Outlook::default(), trouble(Reason::ProviderError));
    let retried = || {
        let mut scene = Scene::new(PromotionPhase::Verifying);
        assert_eq!(scene.sees(0, Health::Failing(error.clone()), &none), "wait");
        assert_eq!(
            scene.sees(30, Health::Retrying(error.clone()), &none),
            "wait"
        );
        scene
    };
    assert_eq!(retried().sees(31, Health::Healthy, &none), "confirm target");
    assert_eq!(
        retried().sees(31, Health::Failing(error.clone()), &none),
        "failed ProviderError"
    );
    assert_eq!(
        retried().sees(61, Health::Retrying(error.clone()), &none),
        "failed ProviderError"
    );
}

#[test]
fn only_a_run_that_waits_has_its_deadline_after_the_window() {
    let deferred = || Health::Pending(trouble(Reason::ChangeDeferred));
    let outlook = Outlook {
        deferred_until: Some(at(1000)),
        ..Outlook::default()
    };
    assert_eq!(
        Scene::new(PromotionPhase::Verifying).sees(61, deferred(), &outlook),
        "failed ChangeDeferred"
    );
    let mut scene = Scene::new(PromotionPhase::Verifying);
    scene.rules.on_deferred = crate::api::strategy::OnDeferred::Wait;
    assert_eq!(scene.sees(1060, deferred(), &outlook), "wait");
    assert_eq!(
        scene.sees(1061, deferred(), &outlook),
        "failed ChangeDeferred"
    );
}

#[test]
fn providers_are_asked_to_look_again_but_not_at_every_look() {
    let mut scene = Scene::new(PromotionPhase::Verifying);
    let outlook = Outlook {
        awaiting_poll: vec![Default::default()],
        ..Outlook::default()
    };
    let actions = [0, 4, 5].map(|second| {
        scene.sees(
            second,
            Health::Pending(trouble(Reason::NotObserved)),
            &outlook,
        )
    });
    assert_eq!(actions, ["ask providers", "wait", "ask providers"]);
}

#[test]
fn a_soak_ends_with_a_round_of_probes_and_then_a_look() {
    let mut scene = Scene::new(PromotionPhase::Verifying).gated(false);
    scene.rules.cohorts[0].soak = Duration::from_secs(10);
    let passed = gate(Stage::After, Progress::Passed);
    assert_eq!(
        scene.pass([AS_PLANNED, look(Health::Healthy), passed]),
        "recall target, look, gate, wait"
    );
    scene.now = at(10);
    let passed = gate(Stage::Soak { since: at(10) }, Progress::Passed);
    assert_eq!(
        scene.pass([AS_PLANNED, look(Health::Healthy), passed]),
        "recall target, look, soak, wait"
    );
    assert_eq!(
        scene.pass([AS_PLANNED, look(Health::Healthy)]),
        "recall target, look, confirm target"
    );
}

#[test]
#[rustfmt::skip]
fn a_gate_fails_a_claim_only_after_another_claim_has_passed_it() {
    use Reason::{ExpectationFailed, Unreachable};
    let story = |reason, findings: Vec<Feedback>| {
        let mut scene = Scene::new(PromotionPhase::Verifying).gated(false);
        findings.into_iter().map(|finding| scene.fails(Stage::After, reason, finding)).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(story(Unreachable, vec![CONTROL_IS_WELL; 2]), "wait, failed Unreachable");
    assert_eq!(story(Unreachable, vec![controls_fail(); 3]), "wait for Outage, wait for Outage, wait for Outage!");
    assert_eq!(story(Unreachable, [vec![controls_fail()], vec![CONTROL_IS_WELL; 3]].concat()), "wait for Outage, wait, wait, failed Unreachable");
    assert_eq!(story(ExpectationFailed, vec![controls_fail()]), "failed ExpectationFailed");
}

#[test]
#[rustfmt::skip]
fn a_gate_that_fails_before_the_move_holds_the_claim_unless_it_is_an_outage_or_the_move_is_the_fix() {
    use Reason::{LoginRefused, Unreachable};
    use crate::api::blame::LastRun::{Completed, Stopped};
    for (last_run, reason, finding, expected, is_repair) in [
        (None, Unreachable, controls_fail(), "wait for Outage", false),
        (None, Unreachable, CONTROL_IS_WELL, "held UnhealthyBefore", false),
        (None, LoginRefused, controls_fail(), "held UnhealthyBefore", false),
        (Some(Completed), Unreachable, controls_fail(), "wait for Outage", false),
        (Some(Completed), LoginRefused, CONTROL_IS_WELL, "held UnhealthyBefore", false),
        (Some(Completed), LoginRefused, controls_fail(), "wait", true),
        (Some(Stopped), LoginRefused, CONTROL_IS_WELL, "wait", true),
    ] {
        let mut scene = Scene::new(PromotionPhase::Planned).gated(false).with(|it| it.spec.last_run = last_run);
        let mut last = scene.fails(Stage::Before, reason, finding.clone());
        if !scene.status.broken_before {
            last = scene.fails(Stage::Before, reason, finding);
        }
        assert_eq!((last.as_str(), scene.status.broken_before), (expected, is_repair), "{last_run:?} {reason}");
    }
}

#[test]
fn an_edit_has_the_claim_verified_again_and_what_then_fails_waits_for_its_owner() {
    let mut scene = Scene::new(PromotionPhase::Verifying).gated(false);
    scene.rules.cohorts[0].soak = Duration::from_secs(600);
    scene.pass([
        AS_PLANNED,
        look(Health::Healthy),
        gate(Stage::After, Progress::Passed),
    ]);
    scene.settings = "edited";
    assert_eq!(
        scene.fails(Stage::After, Reason::ExpectationFailed, CONTROL_IS_WELL),
        "wait for Owner"
    );
    assert_eq!(scene.status.converged_at, Some(at(31)));

    let mut unproven = Scene::new(PromotionPhase::Verifying)
        .gated(false)
        .with(|it| it.settings = "edited");
    assert_eq!(
        unproven.fails(Stage::After, Reason::ExpectationFailed, CONTROL_IS_WELL),
        "failed ExpectationFailed"
    );
}

#[test]
fn a_paused_claim_keeps_its_slot_past_its_deadline_and_starts_over_when_resumed() {
    let mut scene =
        Scene::new(PromotionPhase::Verifying).with(|it| it.status.converged_at = Some(at(0)));
    scene.claim = unclaimed(Facet {
        paused: true,
        ..on(TARGET)
    });
    for (second, is_overdue) in [(0, false), (59, false), (60, true)] {
        scene.now = at(second);
        assert_eq!(scene.pass([]), "wait");
        assert_eq!(
            scene.status.waiting_for.as_ref().unwrap().overdue,
            is_overdue
        );
    }
    scene.claim = unclaimed(on(TARGET));
    assert_eq!(scene.pass([]), "recall target");
    assert_eq!(
        (
            scene.status.converged_at,
            scene.status.deadline,
            &scene.status.waiting_for
        ),
        (None, Some(at(120)), &None)
    );
}

#[test]
fn a_claim_that_has_never_worked_is_held_and_not_failed() {
    let mut scene = Scene::new(PromotionPhase::Verifying)
        .gated(false)
        .with(|it| it.spec.newborn = true);
    assert_eq!(
        scene.fails(Stage::After, Reason::QueryFailed, CONTROL_IS_WELL),
        "held UnhealthyBefore"
    );
}

#[test]
fn an_error_that_outlasts_its_outage_gets_its_grace_from_when_that_was_seen() {
    let mut scene = Scene::new(PromotionPhase::Verifying);
    let (none, error) = (Outlook::default(), || {
        Health::Failing(trouble(Reason::ProviderError))
    });
    assert_eq!(scene.sees(0, error(), &none), "wait");
    scene.now = at(4);
    assert_eq!(
        scene.pass([AS_PLANNED, look(error()), controls_fail()]),
        "recall target, look, controls, wait"
    );
    assert_eq!(scene.status.error_since, Some(at(4)));
    scene.now = at(11);
    assert_eq!(
        scene.pass([AS_PLANNED, look(error()), CONTROL_IS_WELL]),
        "read target, look, controls, wait"
    );
}
