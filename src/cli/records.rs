//! A run's report, from the cluster or else from the archive.

use anyhow::Context;
use jiff::Timestamp;

use super::{Usage, runs};
use crate::{
    api::{promotion::ClaimPromotion, rollout::RevisionRollout},
    archive::{Archive, ArchiveError, RunRecord},
    cluster::{
        access::Reader, packed::Shelf, promotions::in_order, stored_plans::try_to_make_all_whole,
    },
    report::run::{ReportRows, RunReport, page::Mode},
};

/// The other promotions stay compressed meanwhile, since one takes several times the memory of its row.
const OPEN_AT_ONCE: usize = 100;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct ArchiveArgs {
    /// Where the records of finished runs are kept: s3://, gs://, az:// or file://
    #[arg(long, value_name = "URL", env = "REVROLL_ARCHIVE")]
    archive: Option<String>,
}

impl ArchiveArgs {
    pub fn open(&self) -> anyhow::Result<Option<Archive>> {
        let given = self.archive.as_deref().filter(|url| !url.is_empty());
        match given
            .map(|url| Archive::open(url, |record| of_record(record).page(Mode::File)))
            .transpose()
        {
            Err(error @ ArchiveError::Url) => Err(Usage(error.to_string()).into()),
            other => Ok(other?),
        }
    }
}

fn of_record(record: &RunRecord) -> RunReport {
    RunReport::new(
        &record.run,
        &record.promotions,
        &record.revisions(),
        Timestamp::now(),
    )
}

pub async fn of_run(cluster: &dyn Reader, run: &RevisionRollout) -> anyhow::Result<RunReport> {
    let mut shelf = Shelf::default();
    let put_away = |promotion: ClaimPromotion| {
        shelf.put(promotion.name(), &promotion);
        promotion.name().to_owned()
    };
    let names = in_order(cluster, run, put_away)
        .await
        .map_err(runs::explain)?;
    let revisions = runs::revisions(cluster, run).await;
    let mut rows = ReportRows::new(run, &revisions);
    for batch in names.chunks(OPEN_AT_ONCE) {
        let open = |name: &String| {
            shelf
                .get(name)
                .with_context(|| format!("cannot read the ClaimPromotion {name}"))
        };
        let mut promotions: Vec<ClaimPromotion> =
            batch.iter().map(open).collect::<Result<_, _>>()?;
        // The report counts the changes that it cannot list.
        try_to_make_all_whole(cluster, promotions.iter_mut().collect()).await?;
        rows.add(&promotions);
    }
    Ok(rows.into_report(Timestamp::now()))
}

async fn stored(
    archive: Option<&Archive>,
    name: &str,
    uid: Option<&str>,
) -> Result<Option<RunRecord>, ArchiveError> {
    match archive {
        Some(archive) => archive.get(name, uid).await,
        None => Ok(None),
    }
}

/// With the run, if the cluster still has it.
pub async fn by_name(
    cluster: &dyn Reader,
    archive: Option<&Archive>,
    argument: &str,
) -> anyhow::Result<(RunReport, Option<RevisionRollout>)> {
    let name = runs::bare_name(argument);

    let Some(run) = cluster
        .get_typed::<RevisionRollout>(None, name)
        .await
        .map_err(runs::explain)?
    else {
        return match stored(archive, name, None).await? {
            Some(record) => Ok((of_record(&record), None)),
            None => Err(runs::not_found(cluster, name).await),
        };
    };
    let mut report = of_run(cluster, &run).await?;
    if !report.is_whole()
        && let Some(record) = stored(archive, name, Some(&run.run_ref().uid)).await?
    {
        report = of_record(&record);
    }
    Ok((report, Some(run)))
}
