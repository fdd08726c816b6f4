//! `revroll approve`.

use anyhow::{Context, anyhow, bail};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::Resource;

use super::{Answer, Connection, output, runs};
use crate::{
    api::{
        approval::{ApprovedRun, RolloutApproval, RolloutApprovalSpec, RunKind},
        names::{COHORT_LABEL, ROLLOUT_LABEL},
        rollout::RevisionRollout,
        rollout_status::{CohortStatus, WaitReason},
        selector::Labels,
        strategy::Approval,
        text::unique_name,
    },
    cluster::{access::Writer, live::LiveCluster},
    decide::spec::rules::effective_rules,
    model::object::Object,
    report::{approval::briefing, terminal::line},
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
    pub(super) cohort: Option<String>,
    /// Approve only if the cohort's plan still has this digest
    #[arg(long, value_name = "DIGEST")]
    pub(super) plan_digest: Option<String>,
    /// Show the plan and the evidence, and approve nothing
    #[arg(long)]
    pub(super) dry_run: bool,
}

pub async fn run(args: ApproveArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let cluster = connection.cluster().await?;
    if let Some(fleet) = super::fleet::find(&*cluster, &args.run).await? {
        return super::fleet::approve::approve(&args, &cluster, &fleet).await;
    }
    let run = runs::load(&*cluster, &args.run).await?;
    runs::require_running(&run, "approve")?;
    let cohort = choose(&run, args.cohort.as_deref())?;
    if args
        .plan_digest
        .is_some_and(|reviewed| reviewed != cohort.plan_digest)
    {
        bail!(
            "the plan of {} has the digest {}; review it again with --dry-run",
            cohort.name,
            cohort.plan_digest
        );
    }
    output::out(briefing(cohort, &runs::promotions(&*cluster, &run).await?))?;
    if args.dry_run {
        return Ok(Answer::Yes);
    }
    submit(&cluster, &approval(&run, cohort, &whoami(&cluster).await?)).await
}

pub(super) async fn submit(
    cluster: &LiveCluster,
    approval: &RolloutApproval,
) -> anyhow::Result<Answer> {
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

/// The named cohort, or else the one that the run waits for. It must need an approval and have none.
pub(super) fn choose<'a>(
    run: &'a RevisionRollout,
    named: Option<&str>,
) -> anyhow::Result<&'a CohortStatus> {
    let name = run.name();
    let status = run
        .status
        .as_ref()
        .filter(|status| !status.cohorts.is_empty());
    let status = status.ok_or_else(|| {
        anyhow!("{name} has not planned its claims yet, so there is no plan to approve")
    })?;
    let rules = effective_rules(run).cohorts.unwrap_or_default();
    let mut closed = status.cohorts.iter().filter(|cohort| {
        let required = rules
            .iter()
            .any(|rule| rule.name == cohort.name && rule.approval == Approval::Required);
        required
            && cohort.approved_by.is_none()
            && cohort.opened_at.is_none()
            && !cohort.phase.is_stopped()
    });
    let is_waiting = status
        .waiting_for
        .as_ref()
        .is_some_and(|waiting| waiting.reason == WaitReason::Approval);
    match (named, closed.clone().next()) {
        (_, None) => bail!("no cohort of {name} needs an approval"),
        (None, Some(next)) if is_waiting => Ok(next),
        (None, Some(next)) => {
            bail!(
                "{name} is not waiting for an approval yet; `--cohort {}` gives one ahead",
                next.name
            )
        }
        (Some(named), Some(next)) => closed.find(|cohort| cohort.name == named).ok_or_else(|| {
            anyhow!(
                "{name} has no cohort {named:?} that needs an approval; the next is {}",
                next.name
            )
        }),
    }
}

/// The name that the API server knows the caller by.
pub async fn whoami(cluster: &LiveCluster) -> anyhow::Result<String> {
    let review = cluster
        .create(&Object::from_typed(&SelfSubjectReview::default()))
        .await;
    let review = review.context("cannot ask the API server who you are")?;
    review
        .text("/status/userInfo/username")
        .map(str::to_owned)
        .context("the API server knows you by no name")
}

pub(super) fn approval(
    run: &RevisionRollout,
    cohort: &CohortStatus,
    approver: &str,
) -> RolloutApproval {
    let of = run.run_ref();
    let identity = format!(
        "{}/{}/{}/{approver}",
        of.uid, cohort.name, cohort.plan_digest
    );
    let mut approval = RolloutApproval::new(
        &unique_name(&format!("{}-{}", of.name, cohort.name), &identity, 63),
        RolloutApprovalSpec {
            rollout: ApprovedRun {
                kind: RunKind::RevisionRollout,
                name: of.name.clone(),
                uid: of.uid,
            },
            cohort: cohort.name.clone(),
            plan_digest: cohort.plan_digest.clone(),
            approver: approver.to_owned(),
        },
    );
    let labels = [
        (ROLLOUT_LABEL.to_owned(), of.name),
        (COHORT_LABEL.to_owned(), cohort.name.clone()),
    ];
    approval.metadata.labels = Some(Labels::from(labels));
    approval.metadata.owner_references = run.owner_ref(&()).map(|owner| vec![owner]);
    approval
}
