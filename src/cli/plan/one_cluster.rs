//! `revroll plan` in one cluster.

use std::{collections::HashSet, path::Path, sync::Arc};

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;

use super::args::{Files, PlanArgs, PlanFormat};
use crate::{
    api::{plan::Method, reference::Kind, rollout::RevisionRollout},
    cli::{Answer, Usage, connection::Connection, filter::Filter, output},
    cluster::{access::Reader, cached_reader::CachedReader, live::LiveCluster},
    crossplane::{
        render::platform::DryRun,
        revision::Revision,
        target::{self, Resolution},
    },
    decide::plan::run_plan::{RunPlan, Verdict},
    manifest::{Document, Manifest},
    model::problem::Problem,
    planner::{live_inspector::LiveInspector, whole_run::Planner},
    report::plan::PlanReport,
};

pub(super) async fn run(
    args: &PlanArgs,
    files: &Files,
    connection: &Connection,
) -> anyhow::Result<Answer> {
    let (run, document) = files.manifest.run()?;
    let show = |report: &PlanReport| match args.format {
        PlanFormat::Table | PlanFormat::Wide => {
            output::out(report.text(args.format == PlanFormat::Wide))
        }
        PlanFormat::Json => output::json(&report.data()),
        PlanFormat::Yaml => output::yaml(&report.data()),
        PlanFormat::Csv => output::out(report.table().csv()),
        PlanFormat::Markdown => output::out(report.markdown()),
    };
    let (verdict, _) = plan_in(args, files, document, run, connection.cluster(), show).await?;
    Ok((verdict == Verdict::Pass).into())
}

/// Plans in one cluster, hands the result to `show`, and returns its verdict and target.
pub(super) async fn plan_in(
    args: &PlanArgs,
    Files {
        manifest,
        separate,
        knowledge,
    }: &Files,
    document: &Document,
    mut run: RevisionRollout,
    cluster: impl Future<Output = anyhow::Result<Arc<LiveCluster>>>,
    show: impl FnOnce(&PlanReport) -> anyhow::Result<()>,
) -> anyhow::Result<(Verdict, Option<Revision>)> {
    let candidate = args
        .candidate
        .as_deref()
        .map(|file| composition_of(&run, separate.as_ref().unwrap_or(manifest), file))
        .transpose()?;

    let cluster = cluster.await?;
    let reader: Arc<dyn Reader> = Arc::new(CachedReader::new(Arc::clone(&cluster)));
    let (dry_run, method) = if args.server_dry_run {
        (DryRun::Required, Method::ServerDryRun)
    } else {
        (DryRun::Never, Method::Predicted)
    };
    let inspector = LiveInspector::new(
        cluster,
        args.inspector.options.clone(),
        knowledge.clone(),
        dry_run,
    )
    .reading_from(Arc::clone(&reader));
    // A file from `kubectl get` carries the status of a run that is over.
    run.status = None;
    manifest.refuse(document, target::prepare(&*reader, &mut run).await?)?;
    let target = match candidate {
        Some(candidate) => Some(
            inspector
                .candidate(candidate.with_sound_metadata()?)
                .await?
                .map_err(|problem| candidate.invalid(&problem))?,
        ),
        None => resolve(&*reader, &run, document).await?,
    };
    let plan = plan(
        Planner {
            reader: &*reader,
            inspector: &inspector,
            now: Timestamp::now(),
        },
        &run,
        target.as_ref(),
    )
    .await?;

    let shown = shown(&*reader, &plan, &args.filter).await?;
    let report = PlanReport::new(&plan, &run.spec.composition, method, |claim| {
        shown
            .as_ref()
            .is_none_or(|uids| uids.contains(&claim.claim.uid))
    });
    show(&report)?;
    Ok((plan.verdict(), target))
}

/// The run's Composition, from a file that may hold others too.
fn composition_of<'a>(
    run: &RevisionRollout,
    manifest: &'a Manifest,
    file: &Path,
) -> anyhow::Result<&'a Document> {
    if run.is_rollback() {
        return Err(Usage(format!(
            "--candidate {} makes no sense for a rollback",
            file.display()
        ))
        .into());
    }
    let wanted = &run.spec.composition;
    let named: Vec<&Document> = manifest
        .of_kind("Composition")
        .filter(|document| document.object.name() == wanted)
        .collect();
    if let [document] = named[..] {
        return Ok(document);
    }
    let other = manifest.only("Composition")?;
    let message = format!(
        "is {:?}, but the run is for the Composition {wanted}",
        other.object.name()
    );
    Err(other
        .invalid(&Problem::new("metadata.name", message))
        .into())
}

/// `None` for a rollback.
async fn resolve(
    reader: &dyn Reader,
    run: &RevisionRollout,
    document: &Document,
) -> anyhow::Result<Option<Revision>> {
    match target::resolve(reader, run).await? {
        Resolution::Revision(revision) => Ok(Some(*revision)),
        Resolution::Rollback => Ok(None),
        Resolution::Invalid(problem) => Err(document.invalid(&problem).into()),
        Resolution::Awaited(Problem { field, message }) => {
            let message = format!(
                "{message}. To plan a Composition before it is published, pass --candidate"
            );
            Err(document.invalid(&Problem::new(field, message)).into())
        }
    }
}

async fn plan(
    planner: Planner<'_>,
    run: &RevisionRollout,
    target: Option<&Revision>,
) -> anyhow::Result<RunPlan> {
    let style = ProgressStyle::with_template("Planning {bar:30} {pos}/{len} claims, {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style);
    let on_progress = |done: usize, total: usize| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    };
    let plan = planner.plan(run, target, &on_progress).await;
    bar.finish_and_clear();
    plan.context("cannot plan")
}

/// The UIDs of the claims that the filter admits. `None` without a filter.
async fn shown(
    reader: &dyn Reader,
    plan: &RunPlan,
    filter: &Filter,
) -> anyhow::Result<Option<HashSet<String>>> {
    if filter.is_empty() {
        return Ok(None);
    }
    let mut uids = HashSet::new();
    for kind in plan
        .claims
        .iter()
        .map(|claim| claim.claim.kind())
        .collect::<HashSet<Kind>>()
    {
        let claims = reader.list(&kind, filter.namespace.as_deref(), "").await?;
        let admitted = claims
            .iter()
            .filter(|claim| filter.admits(claim.namespace(), &claim.labels()));
        uids.extend(admitted.map(|claim| claim.uid().to_owned()));
    }
    Ok(Some(uids))
}
