//! Playing one scenario.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{
    SCRATCH_LABEL,
    arena::Arena,
    folder,
    promises::Replay,
    scenario::{Expectation, Interference, Part, Scenario, Step, Victim, edited},
    turbulence::{Surroundings, Turbulence},
};
use crate::{
    Claim, Fleet, FleetOptions, Lab, Ref, Revision,
    fleet::STOCK,
    kubernetes::object::{items, text},
    parse_yaml,
    sync::lock,
};

/// How a scenario that kept every promise went.
pub struct Outcome {
    pub status: Value,
    pub moved: usize,
    pub most_in_flight: usize,
    /// How often the proxy interfered.
    pub faults: u64,
}

struct Trial<'a> {
    arena: &'a Arena,
    lab: &'a Lab,
    fleet: Fleet,
    claims: Vec<Ref>,
    first_template: String,
    target: Revision,
    run: Ref,
    weather: Mutex<Turbulence>,
}

pub fn play(arena: &Arena, scenario: &Scenario) -> Result<Outcome> {
    let objects: Vec<_> = scenario
        .objects
        .iter()
        .map(|object| arena.lab.apply_object(object))
        .collect();
    let trial = Trial::stage(arena, scenario)?;
    let (mut databases, faults_before) = (trial.fleet.databases(), arena.proxy.faults());
    arena.add_controller();
    arena.proxy.interfere(scenario.interference.clone());
    trial.start_run(scenario)?;
    for step in &scenario.steps {
        trial
            .take(step)
            .with_context(|| format!("at step {step:?}"))?;
    }
    let status = trial.await_end();
    let weather = lock(&trial.weather).clone();
    weather
        .created
        .iter()
        .for_each(|claim| arena.lab.delete(claim));
    databases.retain(|database| {
        !weather
            .deleted
            .iter()
            .any(|claim| database.ends_with(&format!(".{}", claim.name)))
    });
    trial.await_tidiness(&databases);
    let faults = arena.proxy.faults() - faults_before + weather.strikes;
    ensure!(
        faults > 0 || scenario.interference == Interference::default(),
        "the interference never struck"
    );
    arena.proxy.interfere(Interference::default());

    let replay = Replay::check(
        &arena.recorder.history(),
        &trial.run.name,
        &trial.claims,
        &trial.target.name,
        &weather.edits,
    )?;
    trial.check_data(&databases, trial.claims.len() - weather.deleted.len())?;
    check_ending(&scenario.expect, &status, replay.moved.len())
        .with_context(|| format!("the run has {}", summary(&status)))?;

    // The next scenario gets a controller of its own, with nothing left to do.
    arena.lab.delete(&trial.run);
    trial.wait("the deleted run to go", || {
        arena.lab.find(&trial.run).is_none()
    });
    arena.kill_controllers();
    objects
        .iter()
        .for_each(|object| arena.lab.delete(&Ref::of(object)));
    trial
        .claims
        .iter()
        .for_each(|claim| arena.lab.delete(claim));
    Ok(Outcome {
        status,
        moved: replay.moved.len(),
        most_in_flight: replay.most_in_flight,
        faults,
    })
}

fn summary(status: &Value) -> Value {
    ["phase", "counts", "halt", "holdouts"]
        .into_iter()
        .map(|field| (field, status[field].clone()))
        .collect()
}

pub fn check_ending(expect: &Expectation, status: &Value, moved: usize) -> Result<()> {
    let (halt, count) = (&status["halt"], |name: &str| {
        status["counts"][name].as_u64().unwrap_or_default()
    });
    let accounted: u64 = ["verified", "held", "failed", "pending", "inFlight"]
        .map(count)
        .iter()
        .sum();
    ensure!(accounted == count("total"), "the counts do not add up");
    ensure!(
        expect
            .phase
            .as_ref()
            .is_none_or(|phase| status["phase"] == *phase),
        "expected the phase {:?}",
        expect.phase
    );
    ensure!(
        expect
            .verified
            .is_none_or(|verified| verified == count("verified")),
        "expected {:?} verified",
        expect.verified
    );
    ensure!(
        expect
            .holdouts
            .as_ref()
            .is_none_or(|allowed| items(&status["holdouts"])
                .iter()
                .all(|group| allowed.iter().any(|reason| group["reason"] == *reason))),
        "expected no holdouts but {:?}",
        expect.holdouts
    );
    ensure!(
        expect.moved_at_most.is_none_or(|most| moved <= most),
        "{moved} claims moved"
    );
    ensure!(
        expect
            .gate
            .as_ref()
            .is_none_or(|gate| halt["gate"] == *gate),
        "expected the gate {:?}",
        expect.gate
    );
    let said = format!("{}: {}", text(&halt["reason"]), text(&halt["message"]));
    ensure!(
        expect
            .says
            .as_ref()
            .is_none_or(|words| said.contains(words)),
        "expected the halt to say {:?}",
        expect.says
    );
    Ok(())
}

impl<'a> Trial<'a> {
    fn stage(arena: &'a Arena, scenario: &Scenario) -> Result<Self> {
        let (lab, first_template) = (&arena.lab, edited(STOCK.into(), &scenario.base_edits)?);
        let options = FleetOptions {
            template: Some(first_template.clone()),
            ..FleetOptions::default()
        };
        let fleet = lab.fleet_with(&scenario.name, options);
        arena.watches.watch(&fleet.api_version, &fleet.kind);
        let claims = fleet.populate(Claim::sample(scenario.claims));
        let template = edited(
            edited(scenario.revision.template(), &scenario.base_edits)?,
            &scenario.edits,
        )?;
        let (target, run) = (
            fleet.publish_template(&template),
            Ref::revroll("RevisionRollout", &scenario.name),
        );
        Ok(Self {
            arena,
            lab,
            fleet,
            claims,
            first_template,
            target,
            run,
            weather: Mutex::new(Turbulence::new(scenario.seed)),
        })
    }

    fn start_run(&self, scenario: &Scenario) -> Result<()> {
        let common = std::fs::read_to_string(folder().join("run.yaml"))
            .context("cannot read chaos/run.yaml")?;
        let mut run = parse_yaml(&common.replace("$NAME", &scenario.name))?
            .pop()
            .context("chaos/run.yaml is empty")?;
        json_patch::merge(&mut run["spec"], &json!(scenario.run));
        self.lab.try_apply_object(&run).map(drop)
    }

    fn take(&self, step: &Step) -> Result<()> {
        let (lab, arena) = (self.lab, self.arena);
        if matches!(
            step,
            Step::Stop(_)
                | Step::RestartEtcd
                | Step::Delete(_)
                | Step::RevertComposition
                | Step::Annotate(_)
        ) {
            ensure!(
                self.final_status().is_none(),
                "the run ended before the fault, with {:#}",
                lab.get(&self.run)["status"]
            );
        }
        match step {
            Step::AwaitMoved(count) => self.wait("claims to move", || {
                self.moved() >= *count || self.final_status().is_some()
            }),
            Step::AwaitSoak => self.wait("a soak", || {
                lab.promotions(&self.run.name).iter().any(is_soaking)
                    || self.final_status().is_some()
            }),
            Step::AwaitEnd => drop(self.await_end()),
            Step::AwaitAlert => self.wait("an alert", || {
                lab.get(&self.run)["status"]["waitingFor"]["overdue"] == true
            }),
            Step::Turbulence(seconds) => {
                let (end, mut weather) = (
                    Instant::now() + Duration::from_secs(*seconds),
                    lock(&self.weather),
                );
                let stage = Surroundings {
                    arena,
                    fleet: &self.fleet,
                    claims: &self.claims,
                    run: &self.run.name,
                };
                while Instant::now() < end && self.final_status().is_none() {
                    let next = weather.strike(&stage);
                    self.wait("the next strike", || Instant::now() >= next);
                }
                weather.calm(&stage, None);
            }
            Step::Endure(seconds) => {
                let end = Instant::now() + Duration::from_secs(*seconds);
                self.wait("the fault to have lasted", || Instant::now() >= end);
            }
            Step::Stop(part) => self.switch(*part, false),
            Step::Start(part) => self.switch(*part, true),
            Step::RestartEtcd => lab.restart_etcd(),
            Step::Takeover => {
                let former = arena.leader();
                arena.add_controller();
                self.wait("a new leader", || {
                    arena.leader().is_some_and(|leader| Some(leader) != former)
                });
            }
            Step::Delete(Victim::TargetRevision) => lab.delete(&self.target.reference()),
            Step::Delete(Victim::PreviousRevision) => lab.delete(
                &self
                    .fleet
                    .revisions()
                    .first()
                    .context("no revision")?
                    .reference(),
            ),
            Step::Delete(Victim::Xrd) => lab.delete(&self.fleet.xrd()),
            Step::RevertComposition => drop(
                self.fleet
                    .publish_object(self.fleet.composition_for(&self.first_template)),
            ),
            Step::Annotate(annotations) => {
                lab.try_patch(
                    self.claims.first().context("no claim")?,
                    json!({"metadata": {"annotations": annotations}}),
                )?;
            }
        }
        Ok(())
    }

    fn switch(&self, part: Part, on: bool) {
        match part {
            Part::ApiServer if on => self.lab.restart_api_server(),
            Part::ApiServer => self.lab.stop_api_server(),
            Part::Crossplane => self.lab.pause_crossplane(!on),
            Part::Function => self.lab.pause_function(!on),
            Part::Provider => self.lab.pause_provider(!on),
            Part::Postgres => self.lab.stop_postgres(!on),
            Part::Leader => self.arena.freeze_first_controller(!on),
            Part::Rights => self.arena.grant_rights(on),
        }
    }

    /// Waits, and keeps the controller running meanwhile.
    fn wait(&self, what: &str, mut holds: impl FnMut() -> bool) {
        self.lab.wait_until(what, || {
            self.arena.supervise();
            holds()
        });
    }

    fn moved(&self) -> usize {
        let on_target =
            |claim: Value| claim["spec"]["compositionRevisionRef"]["name"] == self.target.name;
        self.claims
            .iter()
            .filter(|claim| self.lab.try_get(claim).is_ok_and(on_target))
            .count()
    }

    /// The run's status, once it has stopped and decided every claim that it started.
    fn final_status(&self) -> Option<Value> {
        let status = self.lab.try_get(&self.run).ok()?["status"].take();
        let stopped = ["Completed", "Halted", "Aborted"].contains(&text(&status["phase"]));
        (stopped && status["counts"]["inFlight"].as_u64().unwrap_or_default() == 0)
            .then_some(status)
    }

    fn await_end(&self) -> Value {
        self.lab.eventually("the run to end", || {
            self.arena.supervise();
            self.final_status().context("it has not")
        })
    }

    fn await_tidiness(&self, databases: &[String]) {
        let kinds = [
            (self.fleet.api_version.as_str(), self.fleet.kind.as_str()),
            ("batch/v1", "Job"),
            ("v1", "Secret"),
        ];
        self.lab.eventually("every scratch object to go", || {
            self.arena.supervise();
            // A kind whose XRD was removed cannot be listed, and has no objects.
            let objects = kinds.iter().flat_map(|(api, kind)| {
                self.lab
                    .try_list(api, kind, SCRATCH_LABEL)
                    .unwrap_or_default()
            });
            let mut left: Vec<_> = objects.map(|object| Ref::of(&object).to_string()).collect();
            left.extend(
                self.fleet
                    .databases()
                    .into_iter()
                    .filter(|database| !databases.contains(database)),
            );
            ensure!(left.is_empty(), "left: {left:?}");
            Ok(())
        });
    }

    fn check_data(&self, databases: &[String], claims: usize) -> Result<()> {
        ensure!(
            databases.len() == claims,
            "{claims} claims had the databases {databases:?}"
        );
        databases.iter().try_for_each(|database| {
            let orders = self
                .lab
                .block_on(self.lab.postgres().orders_in(database))
                .with_context(|| format!("{database} is lost"))?;
            ensure!(orders == "25", "{database} has {orders} of its 25 orders");
            Ok(())
        })
    }
}

fn is_soaking(promotion: &Value) -> bool {
    let (status, passed) = (&promotion["status"], |gate: &Value| {
        gate["outcome"] == "Passed"
    });
    status["phase"] == "Verifying"
        && status["convergedAt"].is_string()
        && items(&status["gates"]).iter().all(passed)
}
