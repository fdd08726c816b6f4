//! `revroll plan` for a set of manifests, or for a Composition with no file.

use super::{
    args::{PlanArgs, PlanFormat},
    one_cluster::{print, shown},
};
use crate::{
    cli::{Answer, Usage, claims::require_published, connection::Connection, output},
    decide::plan::run_plan::Verdict,
    manifest::folder::Manifests,
    providers::knowledge::Knowledge,
    report::{plan::PlanReport, proposal::ReviewReport},
    review::{Brief, review},
};

pub(super) async fn run(
    args: &PlanArgs,
    manifests: &Manifests,
    knowledge: &Knowledge,
    connection: &Connection,
) -> anyhow::Result<Answer> {
    if connection.several_contexts().is_some() {
        return Err(Usage("only one file with a run can be planned in several clusters; plan these in each cluster".to_owned()).into());
    }
    let cluster = connection.cluster().await?;
    let composition = args.composition.as_deref();
    let is_in_manifests = |name: &&str| {
        manifests.documents().any(|document| {
            document.object.kind().kind == "Composition" && document.object.name() == *name
        })
    };
    if let Some(name) = composition.filter(|name| !is_in_manifests(name)) {
        require_published(&*cluster, name).await?;
    }
    let brief = Brief {
        manifests,
        composition,
        functions: &args.candidate_functions,
    };
    let review = review(brief, args.inspector(cluster.clone(), knowledge, false)).await?;

    let mut plans: Vec<PlanReport<'_>> = Vec::new();
    for one in &review.plans {
        let is_shown = shown(&*cluster, &one.plan, &args.filter).await?;
        let report = PlanReport::new(&one.plan, &one.composition, args.method(), is_shown)
            .with_inputs(&one.inputs);
        plans.push(if one.is_at_once {
            report.at_once()
        } else {
            report
        });
    }
    let report = ReviewReport {
        review: &review,
        plans,
    };
    let remark = || {
        review
            .notes
            .iter()
            .chain(&review.blockers)
            .for_each(output::note)
    };
    match (report.plans.as_slice(), args.format) {
        ([only], format) if args.paths.is_empty() => print(only, format).map(|()| remark()),
        (_, PlanFormat::Table | PlanFormat::Wide) => {
            output::out(report.text(args.format == PlanFormat::Wide))
        }
        (_, PlanFormat::Json) => output::json(&report.data()),
        (_, PlanFormat::Yaml) => output::yaml(&report.data()),
        (_, PlanFormat::Csv) => output::out(report.table().csv()).map(|()| remark()),
        (_, PlanFormat::Markdown) => output::out(report.markdown()),
    }?;
    Ok((review.verdict() == Verdict::Pass).into())
}
