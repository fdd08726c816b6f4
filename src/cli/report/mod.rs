//! `revroll report`.

pub(super) mod serve;

use std::{io::IsTerminal, net::SocketAddr, sync::Arc};

use jiff::Timestamp;

use super::{
    Answer,
    connection::Connection,
    output,
    records::{self, ArchiveArgs, of_run},
    spread::Spread,
};
use crate::{
    archive::Archive,
    cluster::access::Reader,
    report::{
        fleet::document::FleetReport,
        run::{RunReport, page::Mode},
    },
};

/// Write a run's evidence as a page, Markdown or data
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll report postgres-r9 -o html > postgres-r9.html
  revroll report postgres-r9 -o markdown
  revroll report postgres-r9 --serve")]
pub struct ReportArgs {
    /// The RevisionRollout or FleetRollout
    run: String,
    /// The output format [default: markdown on a terminal, html anywhere else]
    #[arg(short, long, value_enum, conflicts_with = "serve")]
    output: Option<ReportFormat>,
    /// Serve a live, read-only page until interrupted. A port alone means loopback [default: a free port]
    #[arg(long, value_name = "ADDR", num_args = 0..=1, default_missing_value = "0", value_parser = serve::address)]
    serve: Option<SocketAddr>,
    #[command(flatten)]
    archive: ArchiveArgs,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum ReportFormat {
    Html,
    #[value(alias = "md")]
    Markdown,
    Json,
    Yaml,
    Csv,
}

pub async fn run(args: ReportArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let subject = match Spread::of(connection, &args.run).await? {
        Some(spread) => ReportSource::Clusters(Box::new(spread)),
        None => ReportSource::Run(connection.cluster().await?, args.run, args.archive.open()?),
    };
    let report = subject.load().await?;
    if let Some(address) = args.serve {
        serve::serve(address, subject, report).await?;
        return Ok(Answer::Yes);
    }
    let usual = if std::io::stdout().is_terminal() {
        ReportFormat::Markdown
    } else {
        ReportFormat::Html
    };
    match args.output.unwrap_or(usual) {
        ReportFormat::Html => output::out(report.page(Mode::File)?),
        ReportFormat::Markdown => output::out(report.markdown()),
        ReportFormat::Json => output::json(&report),
        ReportFormat::Yaml => output::yaml(&report),
        ReportFormat::Csv => output::out(report.csv()),
    }?;
    Ok(Answer::from(
        !matches!(&report, Report::Fleet(fleet) if !fleet.complete),
    ))
}

enum ReportSource {
    Run(Arc<dyn Reader>, String, Option<Archive>),
    Clusters(Box<Spread>),
}

impl ReportSource {
    async fn load(&self) -> anyhow::Result<Report> {
        Ok(match self {
            Self::Run(cluster, name, archive) => Report::Run(Box::new(
                records::by_name(&**cluster, archive.as_ref(), name)
                    .await?
                    .0,
            )),
            Self::Clusters(spread) => Report::Fleet(Box::new(of_clusters(spread).await?)),
        })
    }
}

pub(super) async fn of_clusters(spread: &Spread) -> anyhow::Result<FleetReport> {
    let spread = spread.again().await?;
    let clusters = spread
        .gather_runs(|cluster, run| async move { of_run(&*cluster, &run).await })
        .await;
    Ok(FleetReport::new(
        spread.fleet.as_ref(),
        &spread.run,
        clusters,
        Timestamp::now(),
    ))
}

#[derive(serde::Serialize)]
#[serde(untagged)]
enum Report {
    Run(Box<RunReport>),
    Fleet(Box<FleetReport>),
}

impl Report {
    fn page(&self, mode: Mode) -> serde_json::Result<String> {
        match self {
            Self::Run(report) => report.page(mode),
            Self::Fleet(report) => report.page(mode),
        }
    }

    fn markdown(&self) -> String {
        match self {
            Self::Run(report) => report.markdown(),
            Self::Fleet(report) => report.markdown(),
        }
    }

    fn csv(&self) -> String {
        match self {
            Self::Run(report) => report.table().csv(),
            Self::Fleet(report) => report.csv(),
        }
    }
}
