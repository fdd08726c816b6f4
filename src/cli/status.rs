//! `revroll status`.

use std::{sync::Arc, time::Instant};

use anyhow::bail;
use console::Term;
use jiff::Timestamp;

use super::{
    Answer, Connection,
    output::{self, Format, Output},
    runs,
};
use crate::{
    api::{
        duration::Duration,
        promotion::{ClaimPromotion, PromotionPhase},
        rollout::RevisionRollout,
        rollout_status::Phase,
    },
    cluster::{
        access::{ApiError, Reader},
        live::LiveCluster,
    },
    crossplane::{
        catalog::Catalog, inventory::list_claims, render::platform::DryRun, subject::Subject,
    },
    model::health::Health,
    planner::{
        inspector::Inspector,
        live_inspector::{InspectorOptions, LiveInspector},
    },
    providers::knowledge::Knowledge,
    report::status::{Present, SHOWN_CLAIMS, StatusView, claims_table, progress_line, stall},
};

const POLL: Duration = Duration::from_millis(500);

/// Show how far a run has come, or why it halted
///
/// Exits with 3 if the run is halted, aborted or stalled. `-o wide` and `-o csv` list every claim.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll status postgres-r9
  revroll status postgres-r9 --watch --timeout 2h
  revroll status postgres-r9 -o json | jq .status.counts")]
pub struct StatusArgs {
    /// The RevisionRollout or FleetRollout
    pub(super) run: String,
    /// Follow the run until it stops
    #[arg(short, long)]
    pub(super) watch: bool,
    /// Stop watching after this long, with an error
    #[arg(long, requires = "watch", value_name = "DURATION")]
    pub(super) timeout: Option<Duration>,
    #[command(flatten)]
    pub(super) output: Output,
}

pub async fn run(args: StatusArgs, connection: &Connection) -> anyhow::Result<Answer> {
    if let Some(spread) = super::fleet::Spread::of(connection, &args.run).await? {
        return super::fleet::status::run(&args, spread, connection).await;
    }
    let cluster = connection.cluster().await?;
    let mut screen = Screen {
        cluster,
        invocation: connection.invocation(),
        format: args.output.format,
        shown: None,
    };
    let mut run = runs::load(&*screen.cluster, &args.run).await?;
    if args.watch {
        run = watch(&mut screen, run, args.timeout).await?;
    }
    screen.finish(&run).await?;
    Ok(Answer::from(
        !matches!(run.phase(), Phase::Halted | Phase::Aborted) && stall(&run).is_none(),
    ))
}

/// Polls rather than watches, which needs only `get` and outlasts a restart of the API server.
async fn watch(
    screen: &mut Screen,
    mut run: RevisionRollout,
    timeout: Option<Duration>,
) -> anyhow::Result<RevisionRollout> {
    let (started, cluster) = (Instant::now(), screen.cluster.clone() as Arc<dyn Reader>);
    let mut outage: Option<ApiError> = None;
    while !has_settled(&run) && screen.update(&run, outage.as_ref()).await? {
        if let Some(timeout) = timeout.filter(|timeout| started.elapsed() >= timeout.std()) {
            bail!(
                "{} is still {} after {timeout}; the run itself goes on",
                run.name(),
                run.phase()
            );
        }
        tokio::time::sleep(POLL.std()).await;
        match cluster.get_typed::<RevisionRollout>(None, run.name()).await {
            Ok(Some(newer)) if newer.run_ref() == run.run_ref() => (run, outage) = (newer, None),
            Ok(_) => bail!("{} was deleted", run.name()),
            Err(error) if error.is_transient() => outage = Some(error),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(run)
}

pub(super) fn has_settled(run: &RevisionRollout) -> bool {
    let is_current = |generation: i64| generation >= run.metadata.generation.unwrap_or_default();
    let answered = run
        .status
        .as_ref()
        .is_some_and(|status| is_current(status.observed_generation));
    run.phase().is_stopped() || answered && stall(run).is_some()
}

struct Screen {
    cluster: Arc<LiveCluster>,
    invocation: String,
    format: Format,
    /// The last frame of a watch.
    shown: Option<String>,
}

impl Screen {
    fn redraws(&self) -> bool {
        self.format.is_text()
            && Term::stdout().is_term()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
    }

    /// Shows a run that is still going, if anything changed. False once nobody reads the output.
    async fn update(
        &mut self,
        run: &RevisionRollout,
        outage: Option<&ApiError>,
    ) -> anyhow::Result<bool> {
        let warning =
            outage.map(|error| format!("{}; trying again\n", crate::report::terminal::line(error)));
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
                fit(&(self.view(run, &moving, &Present::default()) + &warning.unwrap_or_default()))
            }
            _ => warning.unwrap_or_else(|| progress_line(run) + "\n"),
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

    async fn finish(&self, run: &RevisionRollout) -> anyhow::Result<()> {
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
        let present = self.look(run, &promotions).await.unwrap_or_default();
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

    /// What is true now of a halted run's claims. `None` for someone who may read runs but not claims.
    async fn look(&self, run: &RevisionRollout, promotions: &[ClaimPromotion]) -> Option<Present> {
        let status = run
            .status
            .as_ref()
            .filter(|status| status.phase == Phase::Halted)?;
        let catalog = Catalog::load(&*self.cluster).await.ok()?;
        let mut present = Present::default();
        let failed = promotions
            .iter()
            .filter(|promotion| promotion.phase() == PromotionPhase::Failed);
        for promotion in failed.take(SHOWN_CLAIMS) {
            let state = self
                .state_of(&catalog, promotion)
                .await
                .unwrap_or_else(|error| format!("unknown: {error}"));
            present.failed.push((promotion.spec.claim.clone(), state));
        }
        let own = promotions
            .first()
            .and_then(|promotion| catalog.defining(&promotion.spec.claim.kind()));
        let (roster, unlisted) = list_claims(
            &*self.cluster,
            own.map_or(&catalog.xrds, std::slice::from_ref),
            None,
        )
        .await;
        present.on_target = status
            .target
            .as_ref()
            .filter(|_| unlisted.is_empty())
            .map(|target| {
                let on_target = roster
                    .claims()
                    .filter(|claim| claim.current() == Some(&target.name));
                on_target.map(|claim| claim.reference().clone()).collect()
            });
        Some(present)
    }

    async fn state_of(
        &self,
        catalog: &Catalog,
        promotion: &ClaimPromotion,
    ) -> Result<String, ApiError> {
        let Some(subject) = Subject::load(&*self.cluster, catalog, &promotion.spec.claim).await?
        else {
            return Ok("deleted".to_owned());
        };
        let inspector = LiveInspector::new(
            self.cluster.clone(),
            InspectorOptions::default(),
            Knowledge::default(),
            DryRun::Never,
        );
        let status = promotion.status.clone().unwrap_or_default();
        let probed = status.gates.iter().any(|gate| gate.name == status.gate);
        let health = match inspector.health(catalog, &subject).await? {
            Health::Healthy if probed => format!(
                "its resources look healthy; {} was not run again",
                status.gate
            ),
            other => match other.trouble() {
                Some(trouble) if status.message.contains(&trouble.message) => {
                    "the same error".to_owned()
                }
                Some(trouble) => trouble.message.clone(),
                None => "its resources look healthy".to_owned(),
            },
        };
        Ok(
            match subject
                .revision()
                .filter(|revision| *revision != promotion.spec.target.name)
            {
                Some(other) => format!("on {other}; {health}"),
                None => health,
            },
        )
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
