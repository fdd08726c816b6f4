//! The hub's exchanges with one member. These are the only writes that it makes there.

use serde_json::Value;

use super::live_fleets;
use crate::{
    api::{
        fleet::FleetRollout,
        fleet_membership::{Member, Membership},
        fleet_status::{ClusterPhase, Slot},
        reference::ObjectRef,
        rollout::RevisionRollout,
        rollout_status::Phase,
    },
    cluster::{
        access::ApiError,
        members::{Link, patiently},
    },
    controller::context::Context,
    crossplane::member,
    decide::fleet::{
        difference,
        orders::{self, Order},
        slots::Sighting,
        waves::{self, Doubt},
    },
    model::object::Object,
};

#[derive(Clone, Copy)]
pub struct Hub<'a> {
    pub context: &'a Context,
    pub fleet: &'a FleetRollout,
    pub membership: &'a Membership,
}

/// A look at a cluster, with the connection if it worked.
pub struct Visit {
    pub sighting: Sighting,
    pub link: Option<Link>,
}

pub enum MemberWrite {
    Create,
    Steer(ObjectRef, Value),
}

impl MemberWrite {
    /// What a cluster needs, given the fleet as it is stored.
    pub fn due(fleet: &FleetRollout, slot: &Slot, sighting: &Sighting) -> Option<Self> {
        let order = orders::order(fleet, slot);
        match sighting {
            Sighting::Run(run) => {
                orders::patch(fleet, run, order).map(|patch| Self::Steer(run.reference(), patch))
            }
            _ => (order == Order::Prepare && slot.phase == ClusterPhase::Starting)
                .then_some(Self::Create),
        }
    }
}

impl Hub<'_> {
    async fn connect(self, member: &Member) -> Result<Option<Link>, ApiError> {
        self.context
            .members
            .connect(self.context.reader.as_ref(), member)
            .await
    }

    /// Without a `link` the Secret is read anew, which picks up rotated credentials.
    pub async fn visit(self, member: &Member, link: Option<Link>) -> Visit {
        let look = async {
            let Some(link) = (if link.is_some() {
                link
            } else {
                self.connect(member).await?
            }) else {
                return Ok(Visit {
                    sighting: Sighting::Forgotten,
                    link: None,
                });
            };
            let sighting = match member::run(link.reader.as_ref(), self.fleet).await? {
                Some(run) => Sighting::Run(Box::new(run)),
                None if self.fleet.is_rollback() || self.fleet.phase().is_stopped() => {
                    Sighting::NoRun
                }
                None => member::revision(link.reader.as_ref(), self.fleet).await?,
            };
            Ok(Visit {
                sighting,
                link: Some(link),
            })
        };
        let mut visit = patiently(look).await.unwrap_or_else(|error| Visit {
            sighting: Sighting::Unreachable(error.to_string()),
            link: None,
        });
        if let (
            Sighting::Has {
                revision,
                differences,
            },
            Some(link),
        ) = (&mut visit.sighting, &visit.link)
        {
            // The digests alone are enough to halt on.
            *differences = patiently(self.differences(link, &revision.digest))
                .await
                .unwrap_or_default();
        }
        visit
    }

    async fn differences(self, link: &Link, digest: &str) -> Result<String, ApiError> {
        let fixed = self
            .fleet
            .status
            .as_ref()
            .and_then(|status| status.digest.as_deref());
        let Some((fixed, first)) = fixed
            .filter(|fixed| *fixed != digest)
            .zip(self.membership.members().next())
        else {
            return Ok(String::new());
        };
        let Some(first) = self.connect(first).await? else {
            return Ok(String::new());
        };
        let composition = &self.fleet.spec.template.composition;
        let wanted = member::behaviour(first.reader.as_ref(), composition, fixed).await?;
        let found = member::behaviour(link.reader.as_ref(), composition, digest).await?;
        Ok(wanted
            .zip(found)
            .map(|(wanted, found)| difference::of_specs(&wanted, &found))
            .unwrap_or_default())
    }

    pub async fn review(self, member: &Member) -> Option<Doubt> {
        let look = async {
            match self.connect(member).await? {
                Some(link) => runs(&link).await,
                None => Err(ApiError::Unavailable(format!(
                    "its Secret {} is gone",
                    member.secret
                ))),
            }
        };
        match patiently(look).await {
            Ok(runs) => waves::doubt(self.fleet, &runs),
            Err(error) => Some(Doubt::Unreachable(error.to_string())),
        }
    }

    pub async fn write(self, link: &Link, write: &MemberWrite) -> Result<(), ApiError> {
        match write {
            MemberWrite::Steer(run, patch) => {
                patiently(link.writer.merge(run, patch)).await.map(drop)
            }
            MemberWrite::Create => patiently(self.create(link)).await,
        }
    }

    async fn create(self, link: &Link) -> Result<(), ApiError> {
        let mut runs = runs(link).await?;
        runs.retain(|run| orders::fleet_of(run).is_some() && run.name() != self.fleet.part_name());
        let is_open =
            |run: &RevisionRollout| !matches!(run.phase(), Phase::Completed | Phase::Aborted);
        let fleets = match runs.iter().any(is_open) {
            true => live_fleets(self.context, &self.fleet.spec.template.composition).await?,
            false => Vec::new(),
        };
        // A create that was lost on its way can arrive after its fleet has ended, and would keep the lock for ever.
        for ended in fleets
            .iter()
            .filter(|other| other.phase() == Phase::Aborted)
        {
            if let Some(run) = runs.iter().find(|run| run.name() == ended.part_name())
                && let Some(patch) = orders::patch(ended, run, Order::Withdraw)
            {
                link.writer.merge(&run.reference(), &patch).await?;
            }
        }
        let run = orders::member_run(
            self.fleet,
            self.membership,
            orders::inherited_halt(self.fleet, &fleets, &runs),
        );
        link.writer
            .create(&Object::from_typed(&run))
            .await
            .map(drop)
    }
}

async fn runs(link: &Link) -> Result<Vec<RevisionRollout>, ApiError> {
    link.reader.list_runs(None).await
}
