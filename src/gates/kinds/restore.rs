//! The `backupRestore` gate: read the source, take the steps, read the copy.

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    api::{
        duration::Duration,
        gate::{BackupRestore, GateRecord, Keys, Step},
        reference::ObjectRef,
    },
    crossplane::tree_reader::owned_by,
    decide::gate::{
        retry::{Setback, next_poll},
        stage::Stage,
    },
    expr::Variables,
    gates::{
        comparison::BaselineCheck,
        probe::Marker,
        prober::{Errand, Prober, mentions, storable},
        scratch::{self, title},
        scratch_errors,
        step::{GateStep, NotPassed, brief, compile},
        steps::{Steps, awaited_condition},
    },
    model::{object::Object, reason::Reason, redact::Redactor, tree::Tree},
};

pub async fn step(
    gate: &BackupRestore,
    turn: &GateStep<'_>,
    record: &mut GateRecord,
) -> Result<String, NotPassed> {
    let mut restore = Restore {
        gate,
        turn,
        steps: Steps::new(turn, &turn.id()),
    };
    match turn.stage {
        Stage::Before => restore.try_source(record).await,
        Stage::After => {
            if record.passing_since.is_none() {
                return Err(restore.read_source(record).await?);
            }
            let objects = restore.take_steps(record).await?;
            if record.restore_time.is_none() {
                restore.check_times(&objects, record)?;
                return Err(NotPassed::Busy {
                    doing: "reading the restored copy".to_owned(),
                    again_at: turn.now(),
                });
            }
            restore.read_copy(record).await
        }
        // The verdict is stored by now, and the copy need not last as long as the soak.
        Stage::Soak { .. } => {
            sweep(turn).await;
            Ok(String::new())
        }
    }
}

/// Starts deleting the gate's objects. The cleanup at the promotion's end finishes that, and reports what it cannot.
pub async fn sweep(turn: &GateStep<'_>) {
    let context = turn.context;
    let _ = turn
        .runtime
        .sweeper
        .sweep(turn.gate, context.promotion, context.reader, context.writer)
        .await;
}

/// Whether the gate connects to the database that is backed up.
fn reads_source(gate: &BackupRestore, variables: &Variables) -> bool {
    gate.verify.marker
        || ["source", "before"]
            .iter()
            .any(|name| mentions(gate.verify.expectation(), name, variables))
}

struct Restore<'a> {
    gate: &'a BackupRestore,
    turn: &'a GateStep<'a>,
    steps: Steps<'a>,
}

impl<'a> Restore<'a> {
    fn compares(&self, variable: &str) -> bool {
        mentions(
            self.gate.verify.expectation(),
            variable,
            &self.steps.variables,
        )
    }

    async fn prober(
        &self,
        secret: Option<&str>,
        keys: &Keys,
        marker: Marker,
    ) -> Result<Prober<'a>, NotPassed> {
        let verify = &self.gate.verify;
        let errand = Errand {
            secret,
            keys,
            baseline: None,
            marker: verify.marker.then_some(marker),
            expect: verify.expectation(),
        };
        Prober::prepare(self.turn, &verify.probe, errand, &self.steps.variables).await
    }

    async fn source(&self, marker: String) -> Result<Prober<'a>, NotPassed> {
        let verify = &self.gate.verify;
        let keys = verify.source_keys.as_ref().unwrap_or(&verify.probe.keys);
        self.prober(verify.source_secret.as_deref(), keys, Marker::Write(marker))
            .await
    }

    /// A source that cannot be read or marked before the move is no verdict on the revision.
    async fn try_source(&self, record: &mut GateRecord) -> Result<String, NotPassed> {
        if !reads_source(self.gate, &self.steps.variables) {
            return Ok(String::new());
        }
        let prober = self.source("before the move".to_owned()).await?;
        let is_needed = self.compares("before") || self.compares("source");
        record.before = prober
            .result("before", |result| storable(result, is_needed))
            .await?
            .filter(|_| self.compares("before"));
        record.baseline = Some(Default::default());
        Ok(format!(
            "{} worked on the source before the move",
            prober.describe()
        ))
    }

    /// Always stops, so that what it read is stored before any backup is taken.
    async fn read_source(&self, record: &mut GateRecord) -> Result<NotPassed, NotPassed> {
        self.await_earlier_copy().await?;
        // The wait for room comes first, or the source would have moved on by the time of the backup.
        self.wait_for_room(record).await?;
        if reads_source(self.gate, &self.steps.variables) {
            let is_needed = self.compares("source") || self.compares("before");
            record.source = self
                .source(self.turn.id())
                .await?
                .result("source", |result| storable(result, is_needed))
                .await?;
        }
        record.passing_since = Some(self.turn.now());
        Ok(NotPassed::Busy {
            doing: "starting the restore".to_owned(),
            again_at: self.turn.now(),
        })
    }

    /// A copy from before the claim was edited, or from an attempt in an outage, says nothing now.
    async fn await_earlier_copy(&self) -> Result<(), NotPassed> {
        let (turn, context) = (self.turn, self.turn.context);
        let Some(since) = turn.retried_at() else {
            return Ok(());
        };
        let left = turn
            .runtime
            .sweeper
            .sweep(turn.gate, context.promotion, context.reader, context.writer)
            .await?;
        if left.is_empty() {
            return Ok(());
        }
        let message = format!(
            "an earlier copy is still being deleted: {}",
            left.join(", ")
        );
        if turn.now() < turn.gate.timeout_or_default().after(since) {
            return Err(NotPassed::Busy {
                doing: message,
                again_at: next_poll(since, turn.now()),
            });
        }
        Err(Reason::StuckDeletion.failure(message).into())
    }

    async fn wait_for_room(&self, record: &GateRecord) -> Result<(), NotPassed> {
        let turn = self.turn;
        let Some(others) = scratch::crowd(turn, &self.gate.steps).await? else {
            return Ok(());
        };
        // A queue that moves is no reason to fail, however long it is.
        let started = record.started_at.unwrap_or(turn.now());
        let last_move = others
            .iter()
            .filter_map(Object::created)
            .fold(started, Timestamp::max);
        let doing = format!(
            "waiting for one of {} other restores to end (--max-restores)",
            turn.runtime.options.max_restores
        );
        if Duration::between(last_move, turn.now()).std() > 2 * turn.gate.timeout_or_default().std()
        {
            let example = others.first().map(title).unwrap_or_default();
            return Err(Reason::ScratchLimit
                .failure(format!("gave up {doing}; is {example} left over?"))
                .into());
        }
        Err(NotPassed::Busy {
            doing,
            again_at: next_poll(last_move, turn.now()),
        })
    }

    /// The steps' objects, once all are ready.
    async fn take_steps(&mut self, record: &mut GateRecord) -> Result<Vec<Object>, NotPassed> {
        let turn = self.turn;
        let mut objects: Vec<Object> = Vec::new();
        for (index, step) in self.gate.steps.iter().enumerate() {
            let object = self.ensure(step, index == 0, record).await?;
            let began = objects
                .first()
                .unwrap_or(&object)
                .created()
                .unwrap_or(turn.now());
            if record.restore_time.is_none()
                && let Some(awaited) = self.awaited(step, &object, &objects).await?
            {
                let doing = format!(
                    "step {} of {}: {} {awaited}",
                    index + 1,
                    self.gate.steps.len(),
                    title(&object)
                );
                self.check_duration(Duration::between(began, turn.now()), &doing)?;
                return Err(NotPassed::Busy {
                    doing,
                    again_at: next_poll(object.created().unwrap_or(began), turn.now()),
                });
            }
            self.steps.note_ready(step, &object);
            objects.push(object);
        }
        Ok(objects)
    }

    async fn ensure(
        &self,
        step: &Step,
        is_first: bool,
        record: &mut GateRecord,
    ) -> Result<Object, NotPassed> {
        let turn = self.turn;
        let place: ObjectRef = scratch::reference(step, &turn.id(), turn.context.promotion)?;
        if let Some(object) = self.steps.find(&place).await? {
            return Ok(object);
        }
        record.restore_time = None;
        // Counting and creating are one act, or claims that arrive together would all find room.
        let _alone = turn.runtime.admission.lock().await;
        if is_first {
            self.wait_for_room(record).await?;
        }
        self.steps.create(step, &place, &turn.ownership()).await
    }

    /// What the step still waits for.
    async fn awaited(
        &self,
        step: &Step,
        object: &Object,
        earlier: &[Object],
    ) -> Result<Option<String>, NotPassed> {
        let trees = owned_by(self.turn.context.reader, object).await?;
        self.check_revision(&trees).await?;
        self.steps
            .awaited(step, object, &trees, self.redactor(object, earlier))
            .await
    }

    /// Knows the secrets of the steps so far, and those of the source, which a copy often shares.
    async fn redactor(&self, object: &Object, earlier: &[Object]) -> Result<Redactor, NotPassed> {
        let context = self.turn.context;
        let roots = [earlier, &[object.clone(), context.subject.claim.clone()]].concat();
        let mut redactor = scratch_errors::secrets_of(context.reader, &roots).await?;
        match self.source(String::new()).await {
            Ok(source) => redactor.absorb(source.credentials().redactor()),
            Err(NotPassed::Api(error)) => return Err(NotPassed::Api(error)),
            // A gate that never reads the source needs no Secret for it.
            Err(_) => {}
        }
        Ok(redactor)
    }

    /// A copy that another revision composed proves nothing about the target, so it is made again.
    async fn check_revision(&self, trees: &[Tree]) -> Result<(), NotPassed> {
        let Some(root) = trees.first().map(|tree| &*tree.object) else {
            return Ok(());
        };
        let Some(xrd) = scratch::own_xrd(self.turn, &root.kind()) else {
            return Ok(());
        };
        let composite = trees
            .iter()
            .map(|tree| &*tree.object)
            .find(|member| xrd.composite.same_as(&member.kind()));
        let revision = composite.and_then(|composite| {
            xrd.layout.fields(composite)["compositionRevisionRef"]["name"].as_str()
        });
        let Some(other) =
            revision.filter(|name| *name != self.turn.context.promotion.spec.target.name)
        else {
            return Ok(());
        };
        self.turn.context.writer.delete(&root.reference()).await?;
        Err(Reason::ScratchOnOtherRevision
            .inconclusive(format!("{} composed {other}, not the target", title(root)))
            .into())
    }

    fn check_duration(&self, elapsed: Duration, doing: &str) -> Result<(), Setback> {
        let timeout = self.turn.gate.timeout_or_default();
        match self.gate.max_restore_time {
            Some(limit) if elapsed > limit => {
                Err(Reason::RestoreTooSlow.failure(format!("after the limit of {limit}, {doing}")))
            }
            _ if elapsed > timeout => {
                Err(Reason::RestoreTimedOut.failure(format!("after {timeout}, {doing}")))
            }
            _ => Ok(()),
        }
    }

    /// Ends when the last object says that it became ready, since the controller may have been away.
    fn restore_time(&self, objects: &[Object]) -> Duration {
        let ready_at = self
            .gate
            .steps
            .last()
            .zip(objects.last())
            .and_then(|(step, object)| {
                let kind = awaited_condition(step, object)?;
                let condition = object
                    .items("/status/conditions")
                    .iter()
                    .find(|condition| condition["type"] == kind)?;
                condition["lastTransitionTime"]
                    .as_str()?
                    .parse::<Timestamp>()
                    .ok()
            });
        let began = objects
            .first()
            .and_then(Object::created)
            .unwrap_or(self.turn.now());
        Duration::between(began, ready_at.unwrap_or(self.turn.now())).whole_seconds()
    }

    /// Records how long the restore took and how old the backup was when the last step began, and checks both.
    fn check_times(&self, objects: &[Object], record: &mut GateRecord) -> Result<(), Setback> {
        let took = *record.restore_time.insert(self.restore_time(objects));
        if let Some(limit) = self.gate.max_restore_time.filter(|limit| took > *limit) {
            return Err(Reason::RestoreTooSlow
                .failure(format!("the restore took {took}; the limit is {limit}")));
        }
        let Some(source) = &self.gate.backup_time else {
            return Ok(());
        };
        let value = compile(source, &self.steps.variables)?.evaluate(&self.steps.variables)?;
        let taken = value
            .as_str()
            .and_then(|text| text.parse::<Timestamp>().ok());
        let taken = taken.ok_or_else(|| {
            Reason::ExpressionError
                .failure(format!("backupTime gave {}, not a time", brief(&value)))
        })?;
        let age = Duration::between(
            taken,
            objects
                .last()
                .and_then(Object::created)
                .unwrap_or(self.turn.now()),
        )
        .whole_seconds();
        record.backup_age = Some(age);
        match self.gate.max_backup_age.filter(|limit| age > *limit) {
            Some(limit) => Err(Reason::BackupTooOld
                .failure(format!("the backup is {age} old; the limit is {limit}"))),
            None => Ok(()),
        }
    }

    async fn copy(&self) -> Result<Prober<'a>, NotPassed> {
        let (verify, marker) = (&self.gate.verify, Marker::Require(self.turn.id()));
        let mut copy = self
            .prober(verify.probe.secret.as_deref(), &verify.probe.keys, marker)
            .await?;
        let source = match self.source(String::new()).await {
            Err(NotPassed::Setback(_))
                if !verify.source_login && !reads_source(self.gate, &self.steps.variables) =>
            {
                return Ok(copy);
            }
            source => source?,
        };
        if verify.source_login {
            copy.borrow_login(&source);
        }
        if copy.credentials().same_target_as(&source.credentials()) {
            return Err(Reason::NotACopy
                .failure("verify.secret leads to the source itself, not to a restored copy")
                .into());
        }
        Ok(copy)
    }

    async fn read_copy(&self, record: &GateRecord) -> Result<String, NotPassed> {
        let (verify, copy) = (&self.gate.verify, self.copy().await?);
        let source = record.source.clone().unwrap_or_default();
        let before = record
            .baseline
            .as_ref()
            .map(|_| record.before.clone().unwrap_or_default());
        let judge = |restored: Value| {
            let mut seen = format!("restored in {}", record.restore_time.unwrap_or_default());
            if verify.marker {
                seen += ", with the marker";
            }
            if verify.expectation().is_some() {
                seen += &format!(
                    "; {} gave {} on the copy",
                    copy.describe(),
                    brief(&restored)
                );
            }
            if self.compares("source") {
                seen += &format!(" (source: {})", brief(&source));
            }
            let variables = self
                .steps
                .variables
                .clone()
                .with("restored", &restored)
                .with("source", &source);
            let comparison = BaselineCheck {
                before: before.as_ref(),
                now: &restored,
                was_moved: self.turn.was_moved(),
            };
            comparison.expect(
                verify.expectation(),
                variables,
                seen,
                Reason::RestoreMismatch,
            )
        };
        copy.result("copy", judge).await
    }
}
