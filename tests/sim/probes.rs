//! A model inspector. It tells the truth about the model's instances, and leaves the verdict to the real allow lists.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use jiff::Timestamp;
use revroll::{
    api::{
        blame::MisgivingCause,
        duration::Duration,
        gate::Gate,
        moved::{Moved, Rekey},
        plan::{Action, Change, Evidence, PlanRecord, Rollback, RollbackVerdict},
        reference::Kind,
    },
    controller::{MoveProgress, Outlook},
    decide::{
        allow::DiffGate,
        assessment::{Convergence, Health, Objection, Preview, Trouble},
        object::Object,
    },
    observe::{
        catalog::Catalog,
        cluster::{ApiError, Reader},
        inspect::{Inspector, Move},
        subject::Subject,
    },
};

use crate::{
    crossplane::{Flaw, INSTANCE, Quality, VERSION},
    schedule::Part,
};

pub const SCRATCH: &str = "Job";
pub const SOAK: Duration = Duration::from_secs(2);
/// On an instance: it is down, whatever its revision.
pub const OUTAGE: &str = "outage";
pub const CONVERGENCE: &str = "convergence";
pub const SOAKED: &str = "the end of the soak";

pub const CUT_PLAN: &str = "a part of its plan";

/// The checks that have passed: by claim UID, revision and check.
#[derive(Clone, Default)]
pub struct Witness(pub Arc<Mutex<BTreeSet<[String; 3]>>>);

impl Witness {
    pub fn note(&self, claim: &str, revision: &str, check: &str) {
        self.0
            .lock()
            .unwrap()
            .insert([claim, revision, check].map(str::to_owned));
    }

    pub fn saw(&self, claim: &str, revision: &str, check: &str) -> bool {
        self.0
            .lock()
            .unwrap()
            .contains(&[claim, revision, check].map(str::to_owned))
    }

    pub fn is_away(&self, part: Part) -> bool {
        self.saw("", "", &format!("{part:?}"))
    }

    pub fn set_away(&self, part: Part, is_away: bool) {
        let key = ["", "", &format!("{part:?}")].map(str::to_owned);
        let mut seen = self.0.lock().unwrap();
        if is_away {
            seen.insert(key)
        } else {
            seen.remove(&key)
        };
    }

    pub fn note_cut_plan(&self) {
        self.note("", "", CUT_PLAN);
    }

    /// What was seen before a move says nothing about it.
    pub fn forget(&self, claim: &str) {
        self.0.lock().unwrap().retain(|[of, ..]| of != claim);
    }
}

pub async fn instance(reader: &dyn Reader, subject: &Subject) -> Result<Object, ApiError> {
    Ok(reader
        .get(&Kind::new(VERSION, INSTANCE).named(None, subject.claim.name()))
        .await?
        .unwrap_or_default())
}

fn health_of(instance: &Object) -> Health {
    let (spec, status) = (&instance.0["spec"], &instance.0["status"]);
    if instance.annotation(OUTAGE).is_some()
        || Quality::of(spec).flaw_for(instance.name()) == Some(Flaw::Refused)
    {
        Health::Failing(Trouble::new(
            "ProviderError",
            "the provider reports an error",
        ))
    } else if spec.is_null() || spec != status {
        Health::Pending(Trouble::new("Timeout", "the provider has not finished"))
    } else {
        Health::Healthy
    }
}

/// An asynchronous provider's refusal takes this long, which is less than `settle`.
const REFUSAL_TAKES: Duration = Duration::from_secs(1);

fn is_unanswered(instance: &Object, now: Timestamp) -> bool {
    let since = instance
        .text("/spec/since")
        .and_then(|since| since.parse::<Timestamp>().ok());
    since.is_some_and(|since| since <= now && now < REFUSAL_TAKES.after(since))
}

impl ModelInspector {
    fn health_of(&self, instance: &Object) -> Health {
        if self.witness.is_away(Part::Database) || self.witness.is_away(Part::Function) {
            return Health::Failing(Trouble::new("ProviderError", "nothing answers"));
        }
        health_of(instance)
    }
}

fn flaw_of(change: Move<'_>) -> Option<Flaw> {
    Quality::of(&change.target.object.0["spec"]).flaw_for(change.subject.claim.name())
}

fn instance_change(action: Action) -> Change {
    Change {
        resource: "instance".to_owned(),
        action,
        ..Change::default()
    }
}

/// Adds harmless changes, and says in the digest how many.
fn bulked(mut record: PlanRecord, bulk: u16) -> PlanRecord {
    let keys = (0..bulk).map(|index| format!("resource-{index}"));
    record.changes = keys
        .clone()
        .map(|resource| Change {
            resource,
            path: "spec.size".to_owned(),
            reversible: true,
            ..Change::default()
        })
        .collect();
    record.fingerprints = keys.map(|key| (key, "uidsum~detail".to_owned())).collect();
    record.count = bulk.into();
    record.digest = format!("{bulk} changes {}", record.digest);
    record
}

pub fn bulk_of(plan: &PlanRecord) -> usize {
    plan.digest
        .split_once(" changes ")
        .map_or(0, |(bulk, _)| bulk.parse().unwrap())
}

pub fn is_cut(plan: &PlanRecord) -> bool {
    plan.changes.len().min(plan.fingerprints.len()) < bulk_of(plan)
}

pub struct ModelInspector {
    pub reader: Arc<dyn Reader>,
    pub witness: Witness,
}

#[async_trait]
impl Inspector for ModelInspector {
    async fn health(&self, _: &Catalog, subject: &Subject) -> Result<Health, ApiError> {
        Ok(self.health_of(&instance(&*self.reader, subject).await?))
    }

    async fn preview(&self, change: Move<'_>) -> Result<Preview, ApiError> {
        let (from, to) = (
            change.subject.revision().unwrap_or_default(),
            change.target.name(),
        );
        let parameters = &change.subject.claim.0["spec"]["parameters"];
        if self.witness.is_away(Part::Function) {
            let objection = Some(Objection {
                gate: String::new(),
                trouble: Trouble::new("FunctionFailed", "it cannot be reached"),
            });
            return Ok(Preview {
                objection,
                is_provisional: true,
                current_fails_too: true,
                ..Preview::default()
            });
        }
        let instance = instance(&*self.reader, change.subject).await?;
        let is_healthy = self.health_of(&instance) == Health::Healthy;
        let keys = instance
            .annotation(crate::crossplane::KEY)
            .zip(change.target.object.text("/spec/key"))
            .filter(|(old, new)| old != new && from != to);
        let entry = keys.map(|(old, new)| Moved {
            from: old.to_owned(),
            to: new.to_owned(),
        });
        let moved = entry
            .clone()
            .filter(|entry| change.moved.contains(entry) || change.undoes.is_some());
        let is_unsafe = Quality::of(&change.target.object.0["spec"]).irreversible && from != to;
        let verdict = if is_unsafe {
            RollbackVerdict::Unsafe
        } else {
            RollbackVerdict::Safe
        };
        let record = PlanRecord {
            digest: format!("{from} to {to} at size {}", parameters["size"]),
            rekeys: Vec::from_iter(moved.clone().map(|Moved { from, to }| Rekey {
                object: instance.reference(),
                from,
                to,
            })),
            count: u32::from(from != to),
            changes: Vec::from_iter((from != to).then(|| Change {
                reversible: true,
                ..instance_change(Action::Update)
            })),
            rollback: Rollback {
                verdict,
                ..Rollback::default()
            },
            settings: change.subject.settings(),
            settles: Quality::of(&change.target.object.0["spec"]).asynchronous && from != to,
            ..PlanRecord::default()
        };
        let record = match Quality::of(&change.target.object.0["spec"])
            .bulk
            .filter(|_| from != to)
        {
            Some(bulk) => bulked(record, bulk),
            None => record,
        };
        if change.undoes.is_some_and(is_cut) {
            self.witness.note_cut_plan();
        }
        let conflicts =
            (parameters["custom"] == true).then(|| "it would override a custom setting".to_owned());
        let deletion = (flaw_of(change) == Some(Flaw::Destructive) || entry != moved)
            .then(|| instance_change(Action::Delete));
        Ok(Preview {
            changes: deletion.into_iter().collect(),
            record,
            conflicts: conflicts.into_iter().collect(),
            is_healthy,
            reaches_trouble: !is_healthy && from != to,
            ..Preview::default()
        })
    }

    async fn convergence(
        &self,
        change: Move<'_>,
        plan: &PlanRecord,
        moved_generation: i64,
        gates: &[Gate],
        now: Timestamp,
    ) -> Result<Convergence, ApiError> {
        let instance = instance(&*self.reader, change.subject).await?;
        let stamp = change
            .subject
            .composite
            .as_ref()
            .and_then(|composite| composite.condition("Synced")?.generation);
        let has_stopped = change
            .subject
            .composite
            .as_ref()
            .is_some_and(crate::crossplane::has_stopped);
        let has_run = stamp >= Some(moved_generation)
            && !has_stopped
            && instance.0["spec"]["revision"] == change.target.name();
        let health = if has_run {
            self.health_of(&instance)
        } else {
            Health::Pending(Trouble::new("NotApplied", "not run"))
        };
        let is_surprising = health == Health::Healthy && flaw_of(change) == Some(Flaw::Surprising);
        if health == Health::Healthy && !is_surprising {
            self.witness.note(
                change.subject.claim.uid(),
                change.target.name(),
                CONVERGENCE,
            );
        }
        if is_cut(plan) {
            self.witness.note_cut_plan();
        }
        let is_refused = flaw_of(change) == Some(Flaw::Refused);
        let health = if has_run && is_refused && plan.settles && is_unanswered(&instance, now) {
            Health::Healthy
        } else {
            health
        };
        let mut confirmed = plan.clone();
        confirmed
            .changes
            .iter_mut()
            .for_each(|change| change.evidence = Some(Evidence::Observed));
        let unplanned = Vec::from_iter(is_surprising.then(|| instance_change(Action::Replace)));
        let diff_gates = DiffGate::among(gates, &change.subject.claim.reference(), change.undoes);
        // In the stored fixtures, the model counted its one change without listing it.
        let listed = PlanRecord {
            count: plan.count.min(bulk_of(plan) as u32),
            ..plan.clone()
        };
        let gates: Vec<_> = diff_gates
            .iter()
            .map(|gate| gate.record(&listed, &unplanned, now))
            .collect();
        let objection = diff_gates
            .iter()
            .zip(&gates)
            .find_map(|(gate, record)| gate.objection(record));
        Ok(Convergence {
            health,
            plan: Some(confirmed),
            gates,
            objection,
        })
    }

    async fn look(
        &self,
        change: Move<'_>,
        plan: &PlanRecord,
        progress: MoveProgress<'_>,
        gates: &[Gate],
        now: Timestamp,
    ) -> Result<(Convergence, Outlook), ApiError> {
        let mut found = self
            .convergence(change, plan, progress.moved_generation, gates, now)
            .await?;
        let is_untried = found
            .health
            .trouble()
            .is_some_and(|trouble| trouble.reason == "NotApplied");
        let is_shared = is_untried || self.witness.is_away(Part::Function);
        let settings = change.subject.settings();
        let is_planned_anew = found.health == Health::Healthy
            && found.objection.is_none()
            && !plan.settings.is_empty()
            && plan.settings != settings;
        found
            .plan
            .iter_mut()
            .filter(|_| is_planned_anew)
            .for_each(|plan| plan.settings = settings.clone());
        let excuse = is_shared.then(|| {
            (
                MisgivingCause::Outage,
                "the previous revision would fare no better".to_owned(),
            )
        });
        Ok((
            found,
            Outlook {
                settles: plan.settles,
                is_planned_anew,
                excuse,
                ..Outlook::default()
            },
        ))
    }
}
