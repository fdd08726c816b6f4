//! `revroll plan` over clusters, one after another.

use std::sync::Arc;

use anyhow::Context;
use serde_json::{Value, json};

use super::{
    args::{Files, PlanArgs, PlanFormat},
    one_cluster::plan_in,
};
use crate::{
    api::{
        fleet::FleetRollout,
        fleet_membership::Membership,
        fleet_status::{FleetStatus, Slot},
        rollout::RevisionRollout,
        text::{error_chain, some_of},
    },
    cli::{Answer, Connection, fleets, output, spread::Spread},
    cluster::{
        live::LiveCluster,
        members::{MemberOptions, Members},
    },
    crossplane::{member, revision::behaviour},
    decide::{
        fleet::{difference, membership, validate},
        plan::run_plan::Verdict,
    },
    manifest::Document,
    report::{
        fleet::{
            plan::{self, ClusterPlan},
            tagged,
        },
        table::Table,
    },
};

/// What is planned in every cluster.
struct Job<'a> {
    args: &'a PlanArgs,
    files: &'a Files,
    document: &'a Document,
    run: RevisionRollout,
    /// Whether all clusters must have the first one's revision.
    is_fleet: bool,
    /// That revision, and the spec behind its digest.
    first: Option<(FleetStatus, Value)>,
}

/// `None` for a plan of one cluster.
pub(super) async fn run(
    args: &PlanArgs,
    files: &Files,
    connection: &Connection,
) -> anyhow::Result<Option<Answer>> {
    let manifest = &files.manifest;
    let (contexts, has) = (Spread::of_contexts(connection), |kind: &str| {
        manifest.of_kind(kind).next().is_some()
    });
    let is_fleet = has("FleetRollout") && !has("RevisionRollout");
    let (spread, run, document) = if is_fleet {
        let (fleet, document) = manifest.one::<FleetRollout>()?;
        manifest.refuse(document, validate::problems(&fleet.spec))?;
        let mut run = RevisionRollout::new(fleet.name(), fleet.spec.template.to_spec());
        let spread = match contexts {
            Some(spread) => spread,
            None => from_hub(args, &fleet, &mut run, connection).await?,
        };
        (spread, run, document)
    } else if let Some(spread) = contexts {
        let (run, document) = manifest.run()?;
        (spread, run, document)
    } else {
        return Ok(None);
    };
    let mut job = Job {
        args,
        files,
        document,
        run,
        is_fleet,
        first: None,
    };
    let mut plans: Vec<ClusterPlan> = Vec::new();
    for site in &spread.sites {
        let mut plan = ClusterPlan {
            cluster: site.cluster.name.clone(),
            wave: site.wave.clone(),
            ..ClusterPlan::default()
        };
        if let Err(error) =
            async { job.plan(spread.open(&site.cluster).await?, &mut plan).await }.await
        {
            plan.message = error_chain(error.as_ref());
        }
        plans.push(plan);
    }
    print(args.format, plans).map(Some)
}

/// The clusters that the hub would find now. A rollback's `run` gets the name that it undoes in them.
async fn from_hub(
    args: &PlanArgs,
    fleet: &FleetRollout,
    run: &mut RevisionRollout,
    connection: &Connection,
) -> anyhow::Result<Spread> {
    let hub = connection.cluster().await?;
    let found = Members::live(MemberOptions::from_environment())
        .discover(&*hub, &args.hub_namespace)
        .await;
    let mut candidates = found
        .context("cannot list the members' Secrets; name the clusters with --context instead")?;
    // The hub may allow programs that this machine does not, and a context of the user's own needs none.
    candidates
        .iter_mut()
        .for_each(|candidate| candidate.refusal = None);
    let members: Membership = match &fleet.spec.template.target.before {
        Some(name) => {
            let earlier = fleets::load(&*hub, name).await?;
            membership::reverse(
                &earlier,
                &fleets::membership(&*hub, &earlier).await?,
                &candidates,
            )
        }
        None => membership::assign(fleet, &candidates)?,
    };
    run.spec.target.before = members.undoes.clone();
    let mut status = FleetStatus::default();
    membership::begin(&mut status, fleet, &members, jiff::Timestamp::now());
    if let Some(halt) = status.halt {
        anyhow::bail!("{}", halt.message);
    }
    if !members.unmatched.is_empty() {
        let names: Vec<&str> = members
            .unmatched
            .iter()
            .map(|member| member.name.as_str())
            .collect();
        output::note(format!("In no wave: {}", some_of(&names)));
    }
    let sites: Vec<Slot> = membership::standings(&status, &members);
    Ok(Spread::over(connection, Some(hub), sites))
}

impl Job<'_> {
    async fn plan(
        &mut self,
        cluster: Arc<LiveCluster>,
        into: &mut ClusterPlan,
    ) -> anyhow::Result<()> {
        let mut run = self.run.clone();
        if let Some((first, _)) = &self.first {
            run.spec.target = member::local_target(&run.spec.target, first.digest.as_deref());
        }
        let (verdict, target) = &plan_in(
            self.args,
            self.files,
            self.document,
            run,
            async { Ok(cluster.clone()) },
            |report| {
                into.claims = tagged(&into.cluster, report.data()["claims"].take());
                into.table = report.table();
                into.detail = match self.args.format {
                    PlanFormat::Markdown => report.markdown(),
                    format => report.text(format == PlanFormat::Wide),
                };
                Ok(())
            },
        )
        .await?;
        into.verdict = Some(*verdict);
        let Some(target) = target else { return Ok(()) };
        let found = crate::crossplane::target::fix(&*cluster, target).await?;
        into.revision = Some(found.revision);
        into.digest = Some(found.digest.clone());
        match &self.first {
            Some((first, spec)) => {
                if let Some(how) = difference::of_target(first, &found) {
                    let fields = difference::of_specs(spec, &behaviour(&target.object));
                    into.message = if fields.is_empty() {
                        how
                    } else {
                        format!("{how}: {fields}")
                    };
                    into.verdict = Some(Verdict::Blocked);
                }
            }
            None if self.is_fleet => {
                let first = FleetStatus {
                    digest: Some(found.digest),
                    functions: found.functions,
                    ..FleetStatus::default()
                };
                self.first = Some((first, behaviour(&target.object)));
            }
            None => {}
        }
        Ok(())
    }
}

fn print(format: PlanFormat, plans: Vec<ClusterPlan>) -> anyhow::Result<Answer> {
    let passes = plans.iter().all(|plan| plan.verdict == Some(Verdict::Pass));
    let claims: Vec<&Value> = plans.iter().flat_map(|plan| &plan.claims).collect();
    let data = json!({"verdict": if passes { Verdict::Pass } else { Verdict::Blocked }, "clusters": plans, "claims": claims});
    match format {
        PlanFormat::Table | PlanFormat::Wide => output::out(plan::text(&plans)),
        PlanFormat::Markdown => output::out(plan::markdown(&plans)),
        PlanFormat::Json => output::json(&data),
        PlanFormat::Yaml => output::yaml(&data),
        PlanFormat::Csv => {
            let remarks = plans.iter().filter(|plan| !plan.message.is_empty());
            remarks.for_each(|plan| output::note(format!("{}: {}", plan.cluster, plan.message)));
            output::out(
                Table::stack(
                    "CLUSTER",
                    plans.into_iter().map(|plan| (plan.cluster, plan.table)),
                )
                .csv(),
            )
        }
    }?;
    Ok(passes.into())
}
