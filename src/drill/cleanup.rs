//! Deletes a drill. It goes by the drill's label alone, so it also finishes one that was killed.

use std::{collections::BTreeSet, ops::ControlFlow};

use anyhow::bail;
use serde_json::{Value, json};

use super::{
    fence::fence_kinds,
    progress::{DrillProgress, OnDrillProgress, wait},
};
use crate::{
    api::{
        duration::Duration,
        names::{COMPOSITION_LABEL, DRILL_LABEL, LOCK_LABEL},
        promotion::ClaimPromotion,
        reference::Kind,
        rollout::RevisionRollout,
    },
    cluster::{
        access::{Reader, Writer, typed},
        live::LiveCluster,
    },
    crossplane::{
        catalog::Catalog,
        revision::{composition_kind, revision_kind},
    },
    gates::{error_of, resource_tree},
    model::object::Object,
    providers::deletion::is_orphaned,
};

const EXTERNAL_NAME: &str = "crossplane.io/external-name";

/// Each kind goes only when what depends on it is gone. The fence is last, and marks the drill as unfinished until then.
pub async fn remove(
    cluster: &LiveCluster,
    drill: &str,
    timeout: Duration,
    tell: OnDrillProgress<'_>,
) -> anyhow::Result<()> {
    tell(DrillProgress::Begins("Cleaning up."));
    let sweep = Sweep {
        cluster,
        drill,
        timeout,
        tell,
    };
    sweep.runs().await?;
    sweep.history().await?;
    sweep.lock().await?;
    sweep.claims().await?;
    let [policy, binding] = fence_kinds();
    for kind in [
        composition_kind(),
        revision_kind(),
        Kind::new("v1", "Namespace"),
        binding,
        policy,
    ] {
        let objects = sweep.find(&kind).await?;
        sweep.delete(&objects, &objects).await?;
    }
    Ok(())
}

struct Sweep<'a> {
    cluster: &'a LiveCluster,
    drill: &'a str,
    timeout: Duration,
    tell: OnDrillProgress<'a>,
}

impl Sweep<'_> {
    async fn find(&self, kind: &Kind) -> anyhow::Result<Vec<Object>> {
        Ok(self
            .cluster
            .list(kind, None, &format!("{DRILL_LABEL}={}", self.drill))
            .await?)
    }

    /// A halted run keeps its lock even when it is deleted, so it is aborted first; and before it, the run that waits.
    async fn runs(&self) -> anyhow::Result<()> {
        let mut runs = self.find(&Kind::of::<RevisionRollout>()).await?;
        runs.sort_by_key(|run| run.text("/status/phase") == Some("Halted"));
        for run in &runs {
            // Without a status, no controller has seen it, and none may be there to end it.
            if run.0.get("status").is_some() && !has_ended(run) {
                self.cluster
                    .merge(&run.reference(), &json!({"spec": {"abort": true}}))
                    .await?;
                wait(self.timeout, self.tell, || async {
                    let is_over = self
                        .cluster
                        .get(&run.reference())
                        .await?
                        .as_ref()
                        .is_none_or(has_ended);
                    Ok(if is_over {
                        ControlFlow::Break(())
                    } else {
                        ControlFlow::Continue(format!("aborting {}", run.name()))
                    })
                })
                .await?;
            }
        }
        self.delete(&runs, &runs).await
    }

    /// Promotions outlive their run, so that a claim can be rolled back.
    async fn history(&self) -> anyhow::Result<()> {
        let selector = format!("{COMPOSITION_LABEL}={}", self.drill);
        let promotions = self
            .cluster
            .list(&Kind::of::<ClaimPromotion>(), None, &selector)
            .await?;
        self.delete(&promotions, &promotions).await
    }

    /// The controller keeps a Composition's Lease for the next run, and the copy will have none.
    async fn lock(&self) -> anyhow::Result<()> {
        let mut locks = self
            .cluster
            .list(
                &Kind::new("coordination.k8s.io/v1", "Lease"),
                None,
                LOCK_LABEL,
            )
            .await?;
        locks.retain(|lock| lock.name().ends_with(self.drill));
        self.delete(&locks, &locks).await
    }

    async fn claims(&self) -> anyhow::Result<()> {
        let Some(copy) = self.find(&composition_kind()).await?.pop() else {
            return Ok(());
        };
        let composite: Kind = serde_json::from_value(copy.0["spec"]["compositeTypeRef"].clone())?;
        let catalog = Catalog::load(self.cluster).await?;
        let Some(xrd) = catalog.defining(&composite) else {
            return Ok(());
        };
        for kind in xrd.claim.iter().chain([&xrd.composite]) {
            let mut claims = self.find(kind).await?;
            // Anyone can copy a label.
            claims.retain(|claim| xrd.layout.fields(claim)["compositionRef"]["name"] == self.drill);
            let mut members: Vec<Object> = Vec::new();
            for claim in &claims {
                members.extend(resource_tree(self.cluster, claim).await?);
            }
            require_unshared(self.cluster, &members, self.drill).await?;
            self.delete(&claims, &members).await?;
        }
        Ok(())
    }

    /// Deletes `objects`, and waits until all of `awaited` are gone.
    async fn delete(&self, objects: &[Object], awaited: &[Object]) -> anyhow::Result<()> {
        for object in objects.iter().filter(|object| !object.is_deleting()) {
            self.cluster.delete(&object.reference()).await?;
        }
        wait(self.timeout, self.tell, || async {
            for object in awaited {
                if let Some(left) = (self.cluster as &dyn Reader)
                    .get_same(&object.reference())
                    .await?
                {
                    let what = error_of(&left)
                        .unwrap_or_else(|| format!("{} {}", left.kind().kind, left.reference()));
                    return Ok(ControlFlow::Continue(format!("deleting {what}")));
                }
            }
            Ok(ControlFlow::Break(()))
        })
        .await
    }
}

fn has_ended(run: &Object) -> bool {
    use crate::api::rollout_status::Phase::{Aborted, Completed};
    typed::<RevisionRollout>(run).is_ok_and(|run| matches!(run.phase(), Completed | Aborted))
}

/// A Composition that gives a resource a fixed external name makes the drill's claims adopt the real one, and breaking
/// or deleting them would then break or delete it.
pub async fn require_unshared(
    reader: &dyn Reader,
    members: &[Object],
    drill: &str,
) -> anyhow::Result<()> {
    let at_risk: Vec<&Object> = members
        .iter()
        .filter(|member| deletes_a_named_resource(member))
        .collect();
    for kind in at_risk
        .iter()
        .map(|member| member.kind())
        .collect::<BTreeSet<Kind>>()
    {
        let others = reader.list(&kind, None, "").await?;
        for other in others
            .iter()
            .filter(|other| members.iter().all(|member| member.uid() != other.uid()))
        {
            if let Some(own) = at_risk
                .iter()
                .find(|own| own.kind() == kind && identity(own) == identity(other))
            {
                bail!(
                    "{} {} of {drill} seems to manage the same external resource as {}, so the drill will neither break \
                     nor delete it. Pause its composite, and make it orphan that resource",
                    kind.kind,
                    own.reference(),
                    other.reference()
                );
            }
        }
    }
    Ok(())
}

/// A name that merely repeats the object's own is as unique as that is.
fn deletes_a_named_resource(resource: &Object) -> bool {
    resource
        .annotation(EXTERNAL_NAME)
        .is_some_and(|name| !name.is_empty() && name != resource.name())
        && !is_orphaned(resource)
}

/// A name is unique only within an account, a region, and for a database or a user its server.
fn identity(resource: &Object) -> (Option<&str>, &Value, Vec<&Value>) {
    const SCOPES: [&str; 8] = [
        "region",
        "location",
        "project",
        "resourceGroupName",
        "instance",
        "serverId",
        "clusterId",
        "database",
    ];
    let spec = &resource.0["spec"];
    (
        resource.annotation(EXTERNAL_NAME),
        &spec["providerConfigRef"]["name"],
        SCOPES
            .iter()
            .map(|scope| &spec["forProvider"][scope])
            .collect(),
    )
}
