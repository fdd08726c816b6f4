//! `revroll approve`.

use anyhow::{Context, bail};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;

use super::{Answer, Connection, fleets, output, runs};
use crate::{
    api::{
        approval::{RolloutApproval, RolloutApprovalSpec},
        fleet::FleetRollout,
        promotion::PromotionPhase,
        rollout::RevisionRollout,
        rollout_status::CohortStatus,
        text::some_of,
    },
    cluster::{access::Writer, live::LiveCluster, stored_plans::make_whole},
    decide::run::approval::{approval, choose},
    model::object::Object,
    report::{approval::briefing, fleet::status::briefing as wave_briefing, terminal::line},
};

/// Show the waiting cohort's plan and the evidence so far, and open it in your name
///
/// The approval holds for this run, this cohort and this plan only.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll approve postgres-r9 --dry-run                  # read first
  revroll approve postgres-r9 --plan-digest sha256:...   # then approve exactly that
  revroll approve postgres-r9 --cohort remaining         # ahead of its turn")]
pub struct ApproveArgs {
    /// The RevisionRollout or FleetRollout
    run: String,
    /// The cohort, or a fleet's wave [default: the one that the run is waiting for]
    #[arg(long, visible_alias = "wave")]
    cohort: Option<String>,
    /// Approve only if the cohort's plan still has this digest
    #[arg(long, value_name = "DIGEST")]
    plan_digest: Option<String>,
    /// Show the plan and the evidence, and approve nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: ApproveArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let cluster = connection.cluster().await?;
    match fleets::find(&*cluster, &args.run).await? {
        Some(fleet) => approve_wave(&args, &cluster, &fleet).await,
        None => approve_cohort(&args, &cluster, &runs::load(&*cluster, &args.run).await?).await,
    }
}

async fn approve_cohort(
    args: &ApproveArgs,
    cluster: &LiveCluster,
    run: &RevisionRollout,
) -> anyhow::Result<Answer> {
    runs::refuse_stopped(run, "approve")?;
    let cohort = choose(run, args.cohort.as_deref()).map_err(anyhow::Error::msg)?;
    if args.reviewed_another_plan(&cohort) {
        bail!(
            "the plan of {} has the digest {}; review it again with --dry-run",
            cohort.name,
            cohort.plan_digest
        );
    }
    let mut promotions = runs::promotions(cluster, run).await?;
    for promotion in &mut promotions {
        if promotion.spec.cohort == cohort.name && promotion.phase() == PromotionPhase::Planned {
            let cannot = format!("cannot show the whole plan of {}", promotion.spec.claim);
            make_whole(cluster, promotion.plan_mut())
                .await
                .context(cannot)?;
        }
    }
    output::out(briefing(&cohort, &promotions))?;
    if args.dry_run {
        return Ok(Answer::Yes);
    }
    submit(cluster, &approval(run, &cohort, &whoami(cluster).await?)).await
}

async fn approve_wave(
    args: &ApproveArgs,
    hub: &LiveCluster,
    fleet: &FleetRollout,
) -> anyhow::Result<Answer> {
    runs::refuse_stopped(fleet, "approve")?;
    if fleet
        .status
        .as_ref()
        .is_none_or(|status| status.digest.is_none())
    {
        bail!(
            "{} has fixed no revision, so there is nothing to approve yet",
            fleet.name()
        );
    }
    let wave = choose(fleet, args.cohort.as_deref()).map_err(anyhow::Error::msg)?;
    if args.reviewed_another_plan(&wave) {
        bail!(
            "the wave {} has the digest {}; review it again with --dry-run",
            wave.name,
            wave.plan_digest
        );
    }
    let members = fleets::membership(hub, fleet).await?;
    let of_wave = members
        .waves
        .iter()
        .filter(|listed| listed.name == wave.name)
        .flat_map(|listed| &listed.clusters);
    let clusters: Vec<&str> = of_wave.map(|member| member.name.as_str()).collect();
    output::out(wave_briefing(fleet, &wave, &some_of(&clusters)))?;
    if args.dry_run {
        return Ok(Answer::Yes);
    }
    submit(hub, &approval(fleet, &wave, &whoami(hub).await?)).await
}

impl ApproveArgs {
    fn reviewed_another_plan(&self, batch: &CohortStatus) -> bool {
        self.plan_digest
            .as_ref()
            .is_some_and(|reviewed| *reviewed != batch.plan_digest)
    }
}

async fn submit(cluster: &LiveCluster, approval: &RolloutApproval) -> anyhow::Result<Answer> {
    let RolloutApprovalSpec {
        rollout,
        cohort,
        approver,
        ..
    } = &approval.spec;
    let done = match cluster.create(&Object::from_typed(approval)).await {
        Ok(_) => "approved",
        Err(error) if error.is_conflict() => "was already approved",
        Err(error) => return Err(error).context(format!("cannot approve as {approver}")),
    };
    output::out(format!(
        "\n{}\n",
        line(format!("{cohort} of {} {done} by {approver}", rollout.name))
    ))?;
    Ok(Answer::Yes)
}

/// The name that the API server knows the caller by.
async fn whoami(cluster: &LiveCluster) -> anyhow::Result<String> {
    let review = cluster
        .create(&Object::from_typed(&SelfSubjectReview::default()))
        .await;
    let review = review.context("cannot ask the API server who you are")?;
    review
        .text("/status/userInfo/username")
        .map(str::to_owned)
        .context("the API server knows you by no name")
}
