//! `revroll ui`.

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, ensure};
use async_trait::async_trait;
use serde::Serialize;
use tokio::{net::TcpListener, process::Command};

use super::{
    Answer,
    connection::Connection,
    fleets, output,
    records::{self, ArchiveArgs},
    report, runs,
    spread::Spread,
    status::platform,
};
use crate::{
    api::text::error_chain,
    archive::Archive,
    cluster::live::LiveCluster,
    report::{fleet::document::FleetReport, platform::PlatformStatus, run::RunReport},
    ui::{
        self, Backend, ConsoleView, Reading,
        actions::{Offer, offers},
    },
};

/// Open a live console of the platform and its runs, until interrupted
///
/// It reads and acts with your kubeconfig. Each address that it prints admits one browser.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  revroll ui\n  revroll ui --listen 8080 --archive s3://bucket/revroll"
)]
pub struct UiArgs {
    /// Where to listen. A port alone means loopback [default: a free port]
    #[arg(long, value_name = "ADDR", default_value = "0", hide_default_value = true, value_parser = report::serve::address)]
    listen: SocketAddr,
    #[command(flatten)]
    archive: ArchiveArgs,
}

pub async fn run(args: UiArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let backend = ClusterBackend {
        cluster: connection.cluster().await?,
        connection: connection.clone(),
        archive: args.archive.open()?,
    };
    let listener = TcpListener::bind(args.listen)
        .await
        .with_context(|| format!("cannot listen on {}", args.listen))?;
    if !args.listen.ip().is_loopback() {
        output::note(
            "warning: the console speaks plain HTTP, so whoever sees its traffic can act with your rights; prefer an SSH tunnel",
        );
    }
    ui::serve(listener, backend).await?;
    Ok(Answer::Yes)
}

struct ClusterBackend {
    cluster: Arc<LiveCluster>,
    connection: Connection,
    archive: Option<Archive>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum ViewData {
    Platform {
        platform: PlatformStatus,
        archived: Vec<String>,
    },
    Run {
        report: Box<RunReport>,
        offers: Vec<Offer>,
    },
    Fleet {
        fleet: Box<FleetReport>,
        offers: Vec<Offer>,
    },
}

impl ClusterBackend {
    async fn platform(&self) -> anyhow::Result<ViewData> {
        let (mut platform, mut archived) = (platform::read(&*self.cluster).await?, Vec::new());
        if let Some(archive) = &self.archive {
            match archive.runs().await {
                Ok(names) => archived = names,
                Err(error) => platform.gaps.push(error_chain(&error)),
            }
        }
        Ok(ViewData::Platform { platform, archived })
    }

    async fn run(&self, name: &str) -> anyhow::Result<ViewData> {
        if let Some(fleet) = fleets::find(&*self.cluster, name).await? {
            let offers = offers(&fleet);
            let spread = Spread::of_fleet(&self.connection, self.cluster.clone(), fleet).await?;
            return Ok(ViewData::Fleet {
                fleet: Box::new(report::of_clusters(&spread).await?),
                offers,
            });
        }
        let (report, run) = records::by_name(&*self.cluster, self.archive.as_ref(), name).await?;
        Ok(ViewData::Run {
            report: Box::new(report),
            offers: run.as_ref().map(offers).unwrap_or_default(),
        })
    }
}

#[async_trait]
impl Backend for ClusterBackend {
    async fn read(&self, view: &ConsoleView) -> Reading {
        Ok(serde_json::to_vec(&match view {
            ConsoleView::Platform => self.platform().await?,
            ConsoleView::Run(name) => self.run(name).await?,
        })?)
    }

    async fn offers(&self, run: &str) -> anyhow::Result<Vec<Offer>> {
        Ok(match fleets::find(&*self.cluster, run).await? {
            Some(fleet) => offers(&fleet),
            None => offers(&runs::load(&*self.cluster, run).await?),
        })
    }

    /// The command itself runs, so the console can neither do more than it nor check less.
    async fn perform(&self, arguments: &[String]) -> anyhow::Result<String> {
        let mut command = Command::new(std::env::current_exe()?);
        let ended = command
            .args(self.connection.arguments())
            .args(arguments)
            .env("NO_COLOR", "1")
            .output()
            .await?;
        let [printed, noted] =
            [&ended.stdout, &ended.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        ensure!(
            ended.status.success(),
            "{}",
            noted.trim().trim_start_matches("error: ")
        );
        Ok(format!("{noted}{printed}"))
    }

    fn announce(&self, address: &str) {
        output::note(
            "Open this address. It admits one browser, and another follows once it is used:",
        );
        // With nobody left to read it, the console still serves the browsers that it has admitted.
        let _ = output::out(format!("{address}\n"));
    }
}
