//! `revroll plan` in one cluster.

use std::{collections::HashSet, path::Path, sync::Arc};

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;

use super::args::{Files, PlanArgs, PlanFormat};
use crate::{
    api::{reference::Kind, rollout::RevisionRollout, text::some_of},
    cli::{Answer, Usage, connection::Connection, filter::Filter, output},
    cluster::{access::Reader, live::LiveCluster},
    crossplane::{
        functions::dial::FunctionAddress,
        proposal::{Proposal, for_versions},
        revision::Revision,
        target::{self, Resolution},
    },
    decide::plan::run_plan::{ClaimPlan, RunPlan, Verdict},
    manifest::{Document, Manifest},
    model::problem::Problem,
    planner::{live_inspector::LiveInspector, unpinned, whole_run::Planner},
    report::plan::PlanReport,
};

pub(super) async fn run(
    args: &PlanArgs,
    files: &Files,
    connection: &Connection,
) -> anyhow::Result<Answer> {
    let (run, document) = files.manifest.run()?;
    let show = |report: &PlanReport| print(report, args.format);
    let (verdict, _) = plan_in(args, files, document, run, connection.cluster(), show).await?;
    Ok((verdict == Verdict::Pass).into())
}

pub(super) fn print(report: &PlanReport, format: PlanFormat) -> anyhow::Result<()> {
    match format {
        PlanFormat::Table | PlanFormat::Wide => {
            output::out(report.text(format == PlanFormat::Wide))
        }
        PlanFormat::Json => output::json(report),
        PlanFormat::Yaml => output::yaml(report),
        PlanFormat::Csv => output::out(report.table().csv()),
        PlanFormat::Markdown => output::out(report.markdown()),
    }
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

    let mut inspector = args.inspector(cluster.await?, knowledge, true);
    let reader = Arc::clone(&inspector.platform().reader);
    // A file from `kubectl get` carries the status of a run that is over.
    run.status = None;
    manifest.refuse(document, target::prepare(&*reader, &mut run).await?)?;
    let mut target = match candidate {
        Some(candidate) => Some(
            inspector
                .candidate(candidate.with_sound_metadata()?)
                .await?
                .map_err(|problem| candidate.invalid(&problem))?,
        ),
        None => resolve(&*reader, &run, document).await?,
    };
    if !args.candidate_functions.is_empty() {
        target = Some(with_new_code(&mut inspector, target, &args.candidate_functions).await?);
    }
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

    let is_shown = shown(&*reader, &plan, &args.filter).await?;
    let inputs = unpinned::of_plan(inspector.platform(), &plan, target.as_ref()).await?;
    show(
        &PlanReport::new(&plan, &run.spec.composition, args.method(), is_shown)
            .with_inputs(&inputs),
    )?;
    Ok((plan.verdict(), target))
}

/// New code makes the target another revision, or the claims that are on it would have nothing to move to.
async fn with_new_code(
    inspector: &mut LiveInspector,
    target: Option<Revision>,
    functions: &[FunctionAddress],
) -> anyhow::Result<Revision> {
    let target = target
        .ok_or_else(|| Usage("--candidate-function makes no sense for a rollback".to_owned()))?;
    let active = inspector.platform().active_functions().await?;
    let mut proposal = Proposal::default();
    for given in functions {
        let versions = for_versions(
            given,
            active.keys().map(String::as_str).chain(target.functions()),
        );
        let called: Vec<&str> = target.functions().collect();
        anyhow::ensure!(
            !versions.is_empty(),
            "--candidate-function names {}, but the target calls {}",
            given.name,
            some_of(&called)
        );
        proposal.functions.extend(versions);
    }
    inspector.propose(proposal).await?;
    Ok(if target.object.uid().is_empty() {
        target
    } else {
        target.republished()
    })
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
    let wanted = run.spec.destination();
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
    let plan = planner.plan_to_show(run, target, &on_progress).await;
    bar.finish_and_clear();
    plan.context("cannot plan")
}

/// Which claims the filter admits.
pub(super) async fn shown(
    reader: &dyn Reader,
    plan: &RunPlan,
    filter: &Filter,
) -> anyhow::Result<impl Fn(&ClaimPlan) -> bool + use<>> {
    let (shows_all, mut uids) = (filter.is_empty(), HashSet::new());
    for kind in plan
        .claims
        .iter()
        .filter(|_| !shows_all)
        .map(|claim| claim.claim.kind())
        .collect::<HashSet<Kind>>()
    {
        let claims = reader.list(&kind, filter.namespace.as_deref(), "").await?;
        let admitted = claims
            .iter()
            .filter(|claim| filter.admits(claim.namespace(), &claim.labels()));
        uids.extend(admitted.map(|claim| claim.uid().to_owned()));
    }
    Ok(move |claim: &ClaimPlan| shows_all || uids.contains(&claim.claim.uid))
}
