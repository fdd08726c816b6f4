//! A fleet that has started or is told to end: look, decide, store, and tell the members.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::join_all;

use super::{
    FleetPass,
    member::{Hub, MemberWrite, Visit},
};
use crate::{
    api::{
        approval::RolloutApprovalSpec,
        duration::Duration,
        fleet::{FleetRollout, MAX_CLUSTERS_IN_FLIGHT},
        fleet_membership::{FleetMembership, Member, Membership},
        fleet_status::{ClusterPhase, FleetHalt},
        rollout_status::Phase,
    },
    cluster::access::ApiError,
    controller::queue::Next,
    decide::{
        fleet::{
            self, membership,
            slots::{self, Sighting},
            waves::{Doubt, Need, WaveProgress},
        },
        run::{lock_order::releases_lock, rollout::Rollout},
    },
    model::reason::Reason,
};

/// Members are polled, since only the few with a slot matter.
const WHILE_RUNNING: Duration = Duration::from_secs(2);
const WHILE_IDLE: Duration = Duration::from_secs(10);

type Visits = BTreeMap<String, Visit>;

impl FleetPass<'_> {
    pub(super) async fn progress(&mut self) -> Result<Next, ApiError> {
        if self.status.phase == Phase::Pending {
            // Its bid for the lock may still be on its way. Landing after the fleet is gone, it would read as a halt.
            self.lock()
                .await?
                .fence(self.context.writer.as_ref(), &self.fleet.run_ref())
                .await?;
        }
        let members = self.membership().await?;
        let visits = self.look(&members).await;
        let was_running = !self.status.phase.is_stopped();
        self.advance(&members).await;
        let is_lifted = self.status.phase == Phase::Halted && self.fleet.spec.abort;
        if is_lifted || (self.fleet.is_ending() && !self.status.phase.is_stopped()) {
            fleet::stop(&mut self.status, Phase::Aborted, self.context.now());
        }
        if was_running && self.status.started_at.is_some() {
            self.census(&members).await;
        }
        self.store(None).await?;
        let is_told = self.tell(&members, &visits).await?;
        let has_newcomers = self
            .status
            .slots
            .iter()
            .any(|slot| !visits.contains_key(&slot.cluster.name));
        self.memory.links = visits
            .into_iter()
            .filter(|(name, _)| {
                self.status
                    .slots
                    .iter()
                    .any(|slot| slot.cluster.name == *name)
            })
            .filter_map(|(name, visit)| Some((name, visit.link?)))
            .collect();
        if has_newcomers {
            Ok(Next::NOW)
        } else {
            self.conclude(is_told).await
        }
    }

    /// A stopped fleet needs only its slots.
    async fn membership(&mut self) -> Result<Arc<Membership>, ApiError> {
        if self.status.phase != Phase::Progressing {
            return Ok(Arc::default());
        } else if let Some(known) = &self.memory.membership {
            return Ok(known.clone());
        }
        let name = self.fleet.part_name();
        let stored = self
            .context
            .reader
            .get_typed::<FleetMembership>(None, &name)
            .await?
            .map(|stored| stored.spec);
        let sizes = || {
            self.status
                .waves
                .iter()
                .map(|wave| wave.counts.total as usize)
        };
        match stored.filter(|stored| {
            stored
                .waves
                .iter()
                .map(|wave| wave.clusters.len())
                .eq(sizes())
        }) {
            Some(stored) => return Ok(self.memory.membership.insert(Arc::new(stored)).clone()),
            // Deleting a fleet in the foreground takes its membership first.
            None if self.fleet.is_ending() => {}
            None => {
                let message = format!(
                    "the FleetMembership {name} was deleted or edited, so the clusters are unknown"
                );
                let halt = FleetHalt {
                    reason: Reason::MembershipLost.to_string(),
                    message,
                    ..FleetHalt::default()
                };
                fleet::halt(&mut self.status, halt, self.context.now());
            }
        }
        Ok(Arc::default())
    }

    async fn look(&mut self, members: &Membership) -> Visits {
        let hub = Hub {
            context: self.context,
            fleet: &self.fleet,
            membership: members,
        };
        let looks = self.status.slots.iter().map(|slot| {
            let link = self.memory.links.remove(&slot.cluster.name);
            async move {
                (
                    slot.cluster.name.clone(),
                    hub.visit(&slot.cluster, link).await,
                )
            }
        });
        let visits: Visits = join_all(looks).await.into_iter().collect();
        for (name, visit) in &visits {
            slots::observe(
                &mut self.status,
                &self.fleet,
                name,
                &visit.sighting,
                self.context.now(),
            );
        }
        for (name, error) in &self.memory.complaints {
            slots::complain(&mut self.status, name, error);
        }
        visits
    }

    async fn advance(&mut self, members: &Membership) {
        let approvals: Vec<RolloutApprovalSpec> = self.context.cache.read(|state| {
            state
                .approvals
                .values()
                .filter(|approval| approval.rollout.name == self.fleet.name())
                .cloned()
                .collect()
        });
        let hub = Hub {
            context: self.context,
            fleet: &self.fleet,
            membership: members,
        };
        let progress = || WaveProgress {
            fleet: hub.fleet,
            membership: members,
            approvals: &approvals,
            now: hub.context.now(),
        };
        loop {
            let goes_on = match progress().advance(&mut self.status) {
                Need::Nothing => false,
                Need::Target(first) => {
                    let visit = hub.visit(&first, None).await;
                    progress().fix_target(&mut self.status, &first, &visit.sighting)
                }
                Need::Review(wave) => {
                    let doubt = review(hub, members.of_wave(wave), &mut self.memory.reviewed).await;
                    progress().end_soak(&mut self.status, wave, doubt)
                }
            };
            if !goes_on {
                return;
            }
        }
    }

    /// Looks for clusters that joined later: at the end, and before that the more rarely the longer the list is.
    async fn census(&mut self, members: &Membership) {
        let (context, now) = (self.context, self.context.now());
        let every = Duration::from_secs(u64::from(self.status.counts.total).max(60));
        let is_due = self
            .memory
            .last_census
            .is_none_or(|last| now >= every.after(last));
        if members.waves.is_empty() || !(self.status.phase == Phase::Completed || is_due) {
            return;
        }
        self.memory.last_census = Some(now);
        match context
            .members
            .discover(context.reader.as_ref(), &context.namespace)
            .await
        {
            Ok(found) => {
                self.status.joined_later =
                    membership::outsiders(membership::joined_later(members, &found).into_iter());
            }
            Err(error) => {
                tracing::warn!(%error, fleet = self.fleet.name(), "cannot look for new clusters")
            }
        }
    }

    /// Makes the writes that the stored status calls for. True if every member was seen to need none.
    async fn tell(&mut self, members: &Membership, visits: &Visits) -> Result<bool, ApiError> {
        let seen = || {
            self.status
                .slots
                .iter()
                .filter_map(|slot| Some((slot, visits.get(&slot.cluster.name)?)))
        };
        let due = seen().filter_map(|(slot, visit)| {
            Some((
                &slot.cluster.name,
                visit.link.as_ref()?,
                MemberWrite::due(&self.fleet, slot, &visit.sighting)?,
            ))
        });
        let due: Vec<_> = due.collect();
        let is_told = due.is_empty()
            && !seen().any(|(_, visit)| matches!(visit.sighting, Sighting::Unreachable(_)));
        if !due.is_empty() && self.status.phase == Phase::Progressing && !self.is_current().await? {
            return Ok(false);
        }
        let hub = Hub {
            context: self.context,
            fleet: &self.fleet,
            membership: members,
        };
        let results = join_all(due.iter().map(|(_, link, write)| hub.write(link, write))).await;
        let failed = due.iter().zip(results).filter_map(|((name, ..), result)| {
            Some((
                (*name).clone(),
                result
                    .err()
                    .filter(|error| !error.is_conflict())?
                    .to_string(),
            ))
        });
        self.memory.complaints = failed.collect();
        Ok(is_told)
    }

    /// Looking at members takes a while, and a status that did not change was not compared.
    async fn is_current(&self) -> Result<bool, ApiError> {
        let stored = self
            .context
            .reader
            .get_typed::<FleetRollout>(None, self.fleet.name())
            .await?;
        Ok(stored.is_some_and(|stored| {
            stored.metadata.resource_version == self.fleet.metadata.resource_version
        }))
    }

    async fn conclude(&mut self, is_told: bool) -> Result<Next, ApiError> {
        let now = self.context.now();
        if releases_lock(&self.fleet) {
            let lock = self.lock().await?;
            if lock.holder() == Some(self.fleet.run_ref()) {
                lock.hand_to(self.context.writer.as_ref(), None).await?;
            }
        }
        let is_busy = self.fleet.overview().is_busy;
        if self.status.phase.is_stopped() && is_told && !is_busy {
            if self.fleet.metadata.deletion_timestamp.is_some() {
                return self.set_finalizer(false).await.map(|()| Next::Done);
            } else if self
                .status
                .slots
                .iter()
                .all(|slot| slot.phase != ClusterPhase::Unreachable)
            {
                return Ok(Next::Done);
            }
        }
        let is_idle = self.status.slots.is_empty() || (self.status.phase.is_stopped() && !is_busy);
        let pause = if is_idle || (self.status.phase == Phase::Halted && is_told) {
            WHILE_IDLE
        } else {
            WHILE_RUNNING
        };
        let until = self
            .status
            .waiting_for
            .as_ref()
            .and_then(|waiting| waiting.until)
            .filter(|until| *until > now);
        Ok(Next::at(
            until.into_iter().fold(pause.after(now), Ord::min),
            now,
        ))
    }
}

/// The first cluster that gives cause for doubt, a rollback before any silence. Each that gives none is asked once.
async fn review<'a>(
    hub: Hub<'_>,
    members: &'a [Member],
    reviewed: &mut std::collections::BTreeSet<String>,
) -> Option<(&'a Member, Doubt)> {
    let open: Vec<&Member> = members
        .iter()
        .filter(|member| !reviewed.contains(&member.name))
        .collect();
    let mut doubts: Vec<(&Member, Doubt)> = Vec::new();
    for batch in open.chunks(MAX_CLUSTERS_IN_FLIGHT) {
        for (member, doubt) in batch
            .iter()
            .zip(join_all(batch.iter().map(|member| hub.review(member))).await)
        {
            match doubt {
                Some(doubt) => doubts.push((member, doubt)),
                None => drop(reviewed.insert(member.name.clone())),
            }
        }
    }
    doubts
        .into_iter()
        .min_by_key(|(_, doubt)| matches!(doubt, Doubt::Unreachable(_)))
}
