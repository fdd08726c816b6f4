//! A pending run: validate it, resolve its target, and take the lock.

use std::time::Duration;

use super::{RunPass, store};
use crate::{
    api::{
        rollout::RevisionRollout,
        rollout_status::{Halt, Phase, WaitReason, Waiting},
    },
    cluster::access::ApiError,
    controller::{lock::Lock, queue::Next},
    crossplane::target::{self, Resolution, TargetCheck},
    decide::{
        run::{
            lock_order::{LockTurn, blocker_name, is_older, turn},
            progress,
        },
        spec::validate,
    },
    model::{name::is_name_for_label, problem::Problem, reason::Reason},
};

/// Leases and Compositions are not watched.
const RECHECK: Next = Next::After(Duration::from_secs(5));

impl RunPass<'_> {
    pub(super) async fn start(&mut self) -> Result<Next, ApiError> {
        self.set_finalizer(true).await?;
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
        self.status.waiting_for = Some(Waiting::new(WaitReason::Target, &problem));
        self.store(is_invalid.then_some(&problem))
            .await
            .map(|()| false)
    }

    /// A run takes the lock only once it has a target, and can be interrupted before it has stored which. Waiting for
    /// that target to return would keep every other run waiting too, with no halt to say so.
    async fn has_lost_its_target(&self) -> Result<bool, ApiError> {
        let (context, composition) = (self.context, &self.run.spec.composition);
        if !is_name_for_label(composition) {
            return Ok(false);
        }
        let lock = Lock::read(context.reader.as_ref(), &context.namespace, composition).await?;
        // Looked for again, since another leader may have found it and taken the lock in the meantime.
        Ok(lock.holder() == Some(self.run.run_ref())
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
        let context = self.context;
        // The lock is read first: whoever it names is then in the list, unless it is really gone.
        let lock = Lock::read(
            context.reader.as_ref(),
            &context.namespace,
            &self.run.spec.composition,
        )
        .await?;
        let mut others = context.live_runs_of(&self.run.spec.composition).await?;
        others.retain(|other| other.name() != self.run.name());
        let resolved = RevisionRollout {
            status: Some(self.status.clone()),
            ..self.run.clone()
        };
        let holder = lock.holder();
        let obstacle = match turn(&resolved, holder.as_ref(), &others) {
            LockTurn::Held => None,
            LockTurn::Free => self.take_lock(lock).await.map(|()| None)?,
            LockTurn::Supersede(halted) => {
                self.replace(halted).await?;
                Some(format!("taking over from the run {}", halted.name()))
            }
            LockTurn::Wait(why) => Some(why),
        };
        if let Some(why) = obstacle {
            let blocker = blocker_name(holder.as_ref(), &others).unwrap_or_default();
            self.status.waiting_for = Some(Waiting::new(WaitReason::Lock, why).about(blocker));
            return self.store(None).await.map(|()| false);
        }
        for older in others
            .iter()
            .filter(|other| other.phase() == Phase::Pending && is_older(*other, &resolved))
        {
            self.replace(older).await?;
        }
        Ok(true)
    }

    /// Ends another run in favour of this one.
    async fn replace(&self, other: &RevisionRollout) -> Result<(), ApiError> {
        let mut status = other.status.clone().unwrap_or_default();
        progress::stop(&mut status, Phase::Aborted, self.context.now());
        status.superseded_by = Some(self.run.name().to_owned());
        store(self.context, other, status, None).await.map(drop)
    }
}
