//! `revroll status` of one run.

use std::{sync::Arc, time::Instant};

use anyhow::bail;
use console::Term;
use jiff::Timestamp;

use super::{args::StatusArgs, present::look};
use crate::{
    api::{
        duration::Duration, promotion::ClaimPromotion, rollout::RevisionRollout,
        rollout_status::Phase,
    },
    cli::{
        Answer, Connection,
        output::{self, Format},
        runs,
        status::present::controller_state,
    },
    cluster::{
        access::{ApiError, Reader},
        live::LiveCluster,
    },
    decide::run::rollout::Rollout,
    report::status::{
        ControllerState, Present, SHOWN_CLAIMS, StatusView, claims_table, progress_line,
    },
};

const POLL: Duration = Duration::from_millis(500);
const LEASE_POLL: Duration = Duration::from_secs(5);

pub async fn run(name: &str, args: &StatusArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let cluster = connection.cluster().await?;
    let mut screen = Screen {
        cluster,
        invocation: connection.invocation(),
        format: args.output.format,
        shown: None,
        controller: None,
    };
    let mut run = runs::load(&*screen.cluster, name).await?;
    if args.watch {
        run = watch(&mut screen, run, args.timeout).await?;
    }
    screen.finish(&run).await?;
    Ok(run.is_fine().into())
}

/// Polls rather than watches, which needs only `get` and outlasts a restart of the API server.
async fn watch(
    screen: &mut Screen,
    mut run: RevisionRollout,
    timeout: Option<Duration>,
) -> anyhow::Result<RevisionRollout> {
    let (started, cluster) = (Instant::now(), screen.cluster.clone() as Arc<dyn Reader>);
    let mut outage: Option<ApiError> = None;
    while !run.has_settled() && screen.update(&run, outage.as_ref()).await? {
        if let Some(timeout) = timeout.filter(|timeout| started.elapsed() >= timeout.std()) {
            bail!(
                "{} is still {} after {timeout}; the run itself goes on",
                run.name(),
                run.phase()
            );
        }
        tokio::time::sleep(POLL.std()).await;
        match cluster.get_typed::<RevisionRollout>(None, run.name()).await {
            Ok(Some(newer)) if newer.run_ref() == run.run_ref() => {
                run = newer;
                outage = None;
            }
            Ok(_) => bail!("{} was deleted", run.name()),
            Err(error) if error.is_transient() => outage = Some(error),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(run)
}

struct Screen {
    cluster: Arc<LiveCluster>,
    invocation: String,
    format: Format,
    /// The last frame of a watch.
    shown: Option<String>,
    /// With when it was read.
    controller: Option<(Instant, ControllerState)>,
}

impl Screen {
    fn redraws(&self) -> bool {
        self.format.is_text()
            && Term::stdout().is_term()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }

    /// Formats for programs have no place for it, so there a change goes to standard error.
    async fn controller(&mut self, run: &RevisionRollout) -> ControllerState {
        if let Some((_, known)) = self
            .controller
            .as_ref()
            .filter(|(read, _)| read.elapsed() < LEASE_POLL.std() && !run.phase().is_stopped())
        {
            return known.clone();
        }
        let state = controller_state(&*self.cluster, run).await;
        let known = self.controller.replace((Instant::now(), state.clone()));
        if !self.format.is_text()
            && known.is_none_or(|(_, known)| known != state)
            && let Some(warning) = state.warning()
        {
            output::note(warning);
        }
        state
    }

    /// Shows a run that is still going, if anything changed. False once nobody reads the output.
    async fn update(
        &mut self,
        run: &RevisionRollout,
        outage: Option<&ApiError>,
    ) -> anyhow::Result<bool> {
        let warning =
            outage.map(|error| format!("{}; trying again\n", crate::report::terminal::line(error)));
        let controller = if outage.is_some() {
            ControllerState::Running
        } else {
            self.controller(run).await
        };
        let frame = match self.format {
            Format::Json => output::to_json(&without_managed_fields(run))?,
            Format::Yaml => format!("---\n{}", output::to_yaml(&without_managed_fields(run))?),
            Format::Csv => String::new(),
            _ if self.redraws() => {
                let moving = if outage.is_some() {
                    Vec::new()
                } else {
                    in_flight(&*self.cluster, run).await
                };
                fit(&(self.view(
                    run,
                    &moving,
                    &Present {
                        controller,
                        ..Present::default()
                    },
                ) + &warning.unwrap_or_default()))
            }
            _ => warning.unwrap_or_else(|| {
                let lines = std::iter::once(progress_line(run)).chain(controller.warning());
                lines
                    .map(|text| crate::report::terminal::line(text) + "\n")
                    .collect()
            }),
        };
        if self.shown.as_ref() == Some(&frame) {
            return Ok(true);
        }
        self.erase()?;
        output::out_while_read(self.shown.insert(frame))
    }

    fn erase(&self) -> std::io::Result<()> {
        let lines = self
            .shown
            .as_ref()
            .filter(|_| self.redraws())
            .map(|frame| frame.lines().count());
        lines.map_or(Ok(()), |lines| Term::stdout().clear_last_lines(lines))
    }

    async fn finish(&mut self, run: &RevisionRollout) -> anyhow::Result<()> {
        let controller = self.controller(run).await;
        let promotions = match self.format {
            Format::Json => return output::json(&without_managed_fields(run)),
            Format::Yaml => {
                return output::out(format!(
                    "---\n{}",
                    output::to_yaml(&without_managed_fields(run))?
                ));
            }
            // Only a halt and the end of a rollback need every promotion.
            Format::Table
                if run.phase() != Phase::Halted
                    && !(run.is_rollback() && run.phase().is_stopped()) =>
            {
                in_flight(&*self.cluster, run).await
            }
            _ => runs::promotions(&*self.cluster, run).await?,
        };
        if self.format == Format::Csv {
            return output::out(claims_table(&promotions).csv());
        }
        let present = Present {
            controller,
            ..look(&self.cluster, run, &promotions)
                .await
                .unwrap_or_default()
        };
        self.erase()?;
        output::out(self.view(run, &promotions, &present))?;
        if self.format == Format::Wide && !promotions.is_empty() {
            output::out(format!("\n{}", claims_table(&promotions).text(true)))?;
        }
        Ok(())
    }

    fn view(
        &self,
        run: &RevisionRollout,
        promotions: &[ClaimPromotion],
        present: &Present,
    ) -> String {
        StatusView {
            run,
            promotions,
            present,
            invocation: &self.invocation,
            now: Timestamp::now(),
        }
        .text()
    }
}

/// The first few claims that hold a slot. They are a detail, so one that cannot be read is left out.
async fn in_flight(cluster: &dyn Reader, run: &RevisionRollout) -> Vec<ClaimPromotion> {
    let slots = run
        .status
        .iter()
        .flat_map(|status| &status.slots)
        .take(SHOWN_CLAIMS);
    let found = futures::future::join_all(
        slots.map(|name| cluster.get_typed::<ClaimPromotion>(None, name)),
    )
    .await;
    found.into_iter().flatten().flatten().collect()
}

/// A frame that wraps or scrolls cannot be erased.
fn fit(frame: &str) -> String {
    let (rows, columns) = Term::stdout().size();
    let lines = frame.lines().take(usize::from(rows).saturating_sub(1));
    lines
        .map(|line| {
            format!(
                "{}\n",
                console::truncate_str(line, usize::from(columns).max(2) - 1, "…")
            )
        })
        .collect()
}

fn without_managed_fields(run: &RevisionRollout) -> RevisionRollout {
    let mut run = run.clone();
    run.metadata.managed_fields = None;
    run
}
