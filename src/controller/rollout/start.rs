//! A pending run: validate it, resolve its target, and take the lock.

use std::time::Duration;

use super::{RunPass, store};
use crate::{
    api::{
        names::MOVES_KEYS_LABEL,
        rollout::RevisionRollout,
        rollout_status::{Halt, Phase, WaitReason, Waiting},
    },
    cluster::access::ApiError,
    controller::{lock::Lock, queue::Next},
    crossplane::target::{self, Resolution, TargetCheck},
    decide::{
        run::{
            lock_order::{
                LockTurn, blocker_name, has_had_its_time, is_older, is_rival,
                successor_on_rebuilt_cluster, turn,
            },
            progress,
        },
        spec::validate,
    },
    model::{problem::Problem, reason::Reason},
};

/// Leases and Compositions are not watched.
const RECHECK: Next = Next::After(Duration::from_secs(5));

impl RunPass<'_> {
    pub(super) async fn start(&mut self) -> Result<Next, ApiError> {
        self.set_finalizer(true).await?;
        self.invite_guard().await?;
        if self.status.started_at.is_none() {
            if !self.resolve().await? || !self.lock().await? {
                return Ok(RECHECK);
            }
            self.refix_functions().await?;
            self.status.started_at = Some(self.context.now());
            self.status.waiting_for = Some(Waiting::new(
                WaitReason::Planning,
                "planning every claim before any moves",
            ));
            self.store(None).await?;
        }
        self.plan().await
    }

    /// Admission reads only the runs with this label.
    async fn invite_guard(&mut self) -> Result<(), ApiError> {
        let is_labelled = self
            .run
            .metadata
            .labels
            .as_ref()
            .is_some_and(|labels| labels.contains_key(MOVES_KEYS_LABEL));
        if !self.run.spec.moved.is_empty() && !is_labelled {
            let patch = serde_json::json!({"metadata": {"resourceVersion": self.run.metadata.resource_version, "labels": {MOVES_KEYS_LABEL: "true"}}});
            self.run = self
                .context
                .writer
                .merge_typed(&self.run.reference(), &patch)
                .await?;
        }
        Ok(())
    }

    /// False while the run is invalid or its target does not exist, which its status then says.
    async fn resolve(&mut self) -> Result<bool, ApiError> {
        let reader = self.context.reader.as_ref();
        let policy = target::policy_of(reader, &self.run).await?;
        if let Some(problem) = validate::missing_policy(&self.run.spec, policy.as_ref()) {
            self.status.waiting_for = Some(Waiting::new(WaitReason::Policy, problem.message));
            return self.store(None).await.map(|()| false);
        }
        let mut prepared = self.run.clone();
        let problems = validate::take_policy(&mut prepared, policy.as_ref());
        self.status.inherited = prepared.status.unwrap_or_default().inherited;
        self.status.waiting_for = None;
        if !problems.is_empty() {
            let listed: Vec<String> = problems.iter().map(Problem::to_string).collect();
            return self.store(Some(&listed.join("; "))).await.map(|()| false);
        }
        if self.status.target.is_some() {
            return Ok(true);
        }
        let (problem, is_invalid) = match target::resolve(reader, &self.run).await? {
            Resolution::Rollback => return Ok(true),
            Resolution::Revision(revision) => {
                self.status.target = Some(target::fix(reader, &revision).await?);
                return Ok(true);
            }
            Resolution::Awaited(problem) => (problem.to_string(), false),
            Resolution::Invalid(problem) => (problem.to_string(), true),
        };
        if self.has_lost_its_target().await? {
            let halt = Halt {
                reason: Reason::TargetChanged.to_string(),
                message: problem,
                ..Halt::default()
            };
            progress::halt(&mut self.status, halt, self.context.now());
            return self.store(None).await.map(|()| false);
        }
        if !is_invalid
            && self.run.spec.target.match_labels.is_some()
            && has_had_its_time(&self.run, self.context.now())
        {
            let others = self
                .context
                .live_runs_of(&self.run.spec.composition)
                .await?;
            if let Some(successor) =
                successor_on_rebuilt_cluster(&self.run, &others, self.context.now())
            {
                progress::stop(&mut self.status, Phase::Aborted, self.context.now());
                self.status.superseded_by = Some(successor.name().to_owned());
                return self.store(None).await.map(|()| false);
            }
        }
        self.status.waiting_for = Some(Waiting::new(WaitReason::Target, &problem));
        self.store(is_invalid.then_some(&problem))
            .await
            .map(|()| false)
    }

    /// A run takes the lock only once it has a target, and can be interrupted before it has stored which. Waiting for
    /// that target to return would keep every other run waiting too, with no halt to say so.
    async fn has_lost_its_target(&self) -> Result<bool, ApiError> {
        let context = self.context;
        let has_a_lock = self
            .locks()
            .await?
            .iter()
            .any(|(_, lock)| lock.holder() == Some(self.run.run_ref()));
        // Looked for again, since another leader may have found it and taken the lock in the meantime.
        Ok(has_a_lock
            && matches!(
                target::resolve(context.reader.as_ref(), &self.run).await?,
                Resolution::Awaited(_) | Resolution::Invalid(_)
            ))
    }

    /// Functions may have been upgraded while the run waited. What counts is what it is planned with.
    async fn refix_functions(&mut self) -> Result<(), ApiError> {
        let reader = self.context.reader.as_ref();
        if let Some(fixed) = &mut self.status.target
            && let TargetCheck::Unchanged(revision) =
                target::check_digest(reader, &fixed.name, &fixed.digest).await?
        {
            fixed.functions = revision.function_packages(reader).await?;
        }
        Ok(())
    }

    /// False while it is another run's turn, which the status then says.
    async fn lock(&mut self) -> Result<bool, ApiError> {
        let Some(waiting) = self.take_turn().await? else {
            return Ok(true);
        };
        self.status.waiting_for = Some(waiting);
        self.store(None).await.map(|()| false)
    }

    /// Takes no lock until all that the run needs can be had. Says what it waits for otherwise.
    async fn take_turn(&self) -> Result<Option<Waiting>, ApiError> {
        let resolved = RevisionRollout {
            status: Some(self.status.clone()),
            ..self.run.clone()
        };
        // The locks are read first: whoever one names is then in the list, unless it is really gone.
        let locks = self.locks().await?;
        let has_a_lock = locks
            .iter()
            .any(|(_, lock)| lock.holder() == Some(self.run.run_ref()));
        let mut free: Vec<Lock> = Vec::new();
        let (mut halted, mut older): (Vec<RevisionRollout>, Vec<RevisionRollout>) =
            Default::default();
        for (composition, lock) in locks {
            let (holder, mut others) =
                (lock.holder(), self.context.live_runs_of(composition).await?);
            if composition == self.run.spec.composition {
                let is_overtaken = |other: &&RevisionRollout| {
                    other.phase() == Phase::Pending
                        && other.name() != resolved.name()
                        && other.spec.composition == composition
                        && is_older(*other, &resolved)
                };
                older.extend(others.iter().filter(is_overtaken).cloned());
            }
            others.retain(|other| is_rival(&resolved, other, holder.as_ref(), has_a_lock));
            match turn(&resolved, holder.as_ref(), &others) {
                LockTurn::Held => {}
                LockTurn::Free => free.push(lock),
                LockTurn::Supersede(other) => halted.push(other.clone()),
                LockTurn::Wait(why) => {
                    let blocker = blocker_name(holder.as_ref(), &others).unwrap_or_default();
                    return Ok(Some(Waiting::new(WaitReason::Lock, why).about(blocker)));
                }
            }
        }
        if let Some(other) = halted.first() {
            self.replace(other).await?;
            let why = format!("taking over from the run {}", other.name());
            return Ok(Some(
                Waiting::new(WaitReason::Lock, why).about(other.name()),
            ));
        }
        for lock in free {
            self.take_lock(lock).await?;
        }
        for other in &older {
            self.replace(other).await?;
        }
        Ok(None)
    }

    /// Ends another run in favour of this one.
    async fn replace(&self, other: &RevisionRollout) -> Result<(), ApiError> {
        let mut status = other.status.clone().unwrap_or_default();
        progress::stop(&mut status, Phase::Aborted, self.context.now());
        status.superseded_by = Some(self.run.name().to_owned());
        store(self.context, other, status, None).await.map(drop)
    }
}
