//! `revroll approve` for a fleet.

use anyhow::bail;
use kube::Resource;

use crate::{
    api::{approval::RunKind, fleet::FleetRollout, strategy::Cohort, text::some_of},
    cli::{
        Answer,
        approve::{ApproveArgs, approval, choose, submit, whoami},
        output, runs,
    },
    cluster::live::LiveCluster,
    decide::fleet::{summary::as_run, waves::settings},
    report::fleet::status::briefing,
};

pub async fn approve(
    args: &ApproveArgs,
    hub: &LiveCluster,
    fleet: &FleetRollout,
) -> anyhow::Result<Answer> {
    let (mut outline, status) = (as_run(fleet), fleet.status.clone().unwrap_or_default());
    runs::require_running(&outline, "approve")?;
    if status.digest.is_none() {
        bail!(
            "{} has fixed no revision, so there is nothing to approve yet",
            fleet.name()
        );
    }
    let as_cohort = |name: &str| Cohort {
        approval: settings(fleet, name).approval,
        ..Cohort::of_all(name)
    };
    outline.spec.strategy.rules.cohorts = Some(
        status
            .waves
            .iter()
            .map(|wave| as_cohort(&wave.name))
            .collect(),
    );
    let wave = choose(&outline, args.cohort.as_deref())
        .map_err(|error| anyhow::anyhow!(error.to_string().replace("cohort ", "wave ")))?;
    if args
        .plan_digest
        .as_ref()
        .is_some_and(|reviewed| *reviewed != wave.plan_digest)
    {
        bail!(
            "the wave {} has the digest {}; review it again with --dry-run",
            wave.name,
            wave.plan_digest
        );
    }
    let members = super::membership(hub, fleet).await?;
    let of_wave = members
        .waves
        .iter()
        .filter(|listed| listed.name == wave.name)
        .flat_map(|listed| &listed.clusters);
    let clusters: Vec<&str> = of_wave.map(|member| member.name.as_str()).collect();
    output::out(briefing(fleet, wave, &some_of(&clusters)))?;
    if args.dry_run {
        return Ok(Answer::Yes);
    }
    let mut approval = approval(&outline, wave, &whoami(hub).await?);
    approval.spec.rollout.kind = RunKind::FleetRollout;
    approval.metadata.owner_references = fleet.owner_ref(&()).map(|owner| vec![owner]);
    submit(hub, &approval).await
}
