//! A pending fleet: validate it, take its turn, and fix its clusters.

use std::time::Duration;

use kube::Resource;

use super::{FleetPass, live_fleets, store};
use crate::{
    api::{
        fleet::FleetRollout,
        fleet_membership::{FleetMembership, Membership},
        rollout_status::{Phase, WaitReason, Waiting},
    },
    cluster::access::ApiError,
    controller::queue::Next,
    decide::{
        fleet::{self, membership, validate},
        run::lock_order::{LockTurn, is_older, turn},
    },
    model::problem::Problem,
};

/// Leases and Secrets are not watched.
const RECHECK: Next = Next::After(Duration::from_secs(5));

enum MemberSearch {
    Found(Membership),
    /// A person has to change the fleet or the controller's rights.
    Refused(Problem),
}

impl FleetPass<'_> {
    pub(super) async fn start(&mut self) -> Result<Next, ApiError> {
        self.set_finalizer(true).await?;
        self.status.waiting_for = None;
        let problems: Vec<String> = validate::problems(&self.fleet.spec)
            .iter()
            .map(Problem::to_string)
            .collect();
        if !problems.is_empty() {
            return self
                .store(Some(&problems.join("; ")))
                .await
                .map(|()| Next::Done);
        }
        // The lock is read first: whoever it names is then in the list, unless it is really gone.
        let lock = self.lock().await?;
        let mut others = live_fleets(self.context, &self.fleet.spec.template.composition).await?;
        others.retain(|other| other.name() != self.fleet.name());
        let turn = turn(&self.fleet, lock.holder().as_ref(), &others);
        if let LockTurn::Wait(why) = turn {
            return self.wait_for_lock(why).await;
        }
        // A fleet that cannot start must not lift a halt.
        let members = match self.find_members(&others).await? {
            MemberSearch::Found(members) => members,
            MemberSearch::Refused(problem) => {
                return self
                    .store(Some(&problem.to_string()))
                    .await
                    .map(|()| RECHECK);
            }
        };
        if let LockTurn::Supersede(halted) = turn {
            self.replace(others.iter().filter(|other| other.name() == halted.name()))
                .await?;
            return self
                .wait_for_lock(format!("taking over from the fleet {}", halted.name()))
                .await;
        } else if turn == LockTurn::Free {
            lock.hand_to(self.context.writer.as_ref(), Some(&self.fleet.run_ref()))
                .await?;
        }
        self.replace(
            others
                .iter()
                .filter(|other| other.phase() == Phase::Pending && is_older(*other, &self.fleet)),
        )
        .await?;
        let members = self.fix_members(members).await?;
        membership::begin(&mut self.status, &self.fleet, &members, self.context.now());
        self.memory.last_census = Some(self.context.now());
        self.store(None).await.map(|()| Next::NOW)
    }

    async fn wait_for_lock(&mut self, why: String) -> Result<Next, ApiError> {
        self.status.waiting_for = Some(Waiting::new(WaitReason::Lock, why));
        self.store(None).await.map(|()| RECHECK)
    }

    async fn find_members(&self, others: &[FleetRollout]) -> Result<MemberSearch, ApiError> {
        let (context, hub) = (self.context, self.context.reader.as_ref());
        let candidates = match context.members.discover(hub, &context.namespace).await {
            Err(error) if error.is_forbidden() => {
                return Ok(MemberSearch::Refused(Problem::new("spec.waves", error)));
            }
            listed => listed?,
        };
        let Some(name) = &self.fleet.spec.template.target.before else {
            let assigned = membership::assign(&self.fleet, &candidates);
            return Ok(assigned.map_or_else(MemberSearch::Refused, MemberSearch::Found));
        };
        if let Some(earlier) = others.iter().find(|other| other.name() == name)
            && let Some(was) = hub
                .get_typed::<FleetMembership>(None, &earlier.part_name())
                .await?
        {
            return Ok(MemberSearch::Found(membership::reverse(
                earlier,
                &was.spec,
                &candidates,
            )));
        }
        let message = format!(
            "no fleet {name} of this Composition has started; see `kubectl get fleetrollouts`"
        );
        Ok(MemberSearch::Refused(Problem::new(
            "spec.template.target.before",
            message,
        )))
    }

    /// Whichever list is stored first is the fleet's.
    async fn fix_members(&self, members: Membership) -> Result<Membership, ApiError> {
        let name = self.fleet.part_name();
        if let Some(stored) = self
            .context
            .reader
            .get_typed::<FleetMembership>(None, &name)
            .await?
        {
            return Ok(stored.spec);
        }
        let mut record = FleetMembership::new(&name, members);
        record.metadata.owner_references = self.fleet.owner_ref(&()).map(|owner| vec![owner]);
        Ok(self.context.create(&record).await?.spec)
    }

    /// Ends other fleets in favour of this one.
    async fn replace(&self, others: impl Iterator<Item = &FleetRollout>) -> Result<(), ApiError> {
        for other in others {
            let mut status = other.status.clone().unwrap_or_default();
            fleet::stop(&mut status, Phase::Aborted, self.context.now());
            status.superseded_by = Some(self.fleet.name().to_owned());
            store(self.context, other, status, None).await?;
        }
        Ok(())
    }
}
