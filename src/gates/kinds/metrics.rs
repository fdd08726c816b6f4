//! The `prometheus` and `burnRate` gates.

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    api::{
        duration::Duration,
        gate::{BurnRate, BurnWindow, GateRecord, PrometheusGate},
    },
    decide::gate::{
        burn_rate::{self, Burn},
        retry::{Setback, Span},
        stage::Stage,
    },
    expr::{Escape, ExpressionError},
    gates::{
        attempts::{AttemptResult, Attempts, Judged, pursue},
        net::prometheus::{Prometheus, quoted},
        step::{GateStep, NotPassed, expect, render},
    },
    model::reason::Reason,
};

/// Keeps the run's own reconciler waiting no longer than this.
const OPENING_TIMEOUT: Duration = Duration::from_secs(3);

pub async fn query_step(
    gate: &PrometheusGate,
    turn: &GateStep<'_>,
    record: &mut GateRecord,
) -> Result<String, NotPassed> {
    let delay = gate.delay_or_default();
    let scraped = delay.after(converged_at(turn, record));
    if turn.stage == Stage::After && delay > Duration::ZERO && turn.now() < scraped {
        return Err(NotPassed::Busy {
            doing: format!("letting {delay} pass after the move"),
            again_at: scraped,
        });
    }
    let prometheus = Prometheus::new(turn, &gate.address, &gate.access).await?;
    let query = render(&gate.query, turn.context.variables, Escape::PromQl)?;
    let series = turn.runtime.tasks.series(turn, "query", || {
        let (prometheus, query) = (prometheus.clone(), query.clone());
        async move { prometheus.number(&query).await.map(Value::from) }
    });
    let window = if turn.stage == Stage::After {
        gate.window
    } else {
        Duration::ZERO
    };
    let tenth =
        Duration::from(window.std() / 10).clamp(Duration::from_secs(1), Duration::from_secs(30));
    // Nobody asked while the controller was down, so the window starts again, as it does after a missing answer.
    let mut passing_since = series.latest().await?.and(record.passing_since);
    let judge = |finding: AttemptResult, span: Span| {
        let earlier = passing_since.take();
        let value = finding?;
        let seen = format!("{} gave {value}", quoted(&query));
        let variables = turn.context.variables.clone().with("value", &value);
        let seen = expect(
            Some(&gate.expect),
            &variables,
            seen,
            Reason::ExpectationFailed,
        )?;
        let end = window.after(*passing_since.insert(earlier.unwrap_or(span.started)));
        Ok(if span.started < end {
            Judged::AskAgain(gate.interval.unwrap_or(tenth).after(span.started).min(end))
        } else if window == Duration::ZERO {
            Judged::Accept(seen)
        } else {
            Judged::Accept(format!("{seen}, and passed throughout {window}"))
        })
    };
    let outcome = pursue(turn, &series, judge).await;
    record.passing_since = passing_since.filter(|_| outcome.is_err() && window > Duration::ZERO);
    outcome
}

fn converged_at(turn: &GateStep<'_>, record: &GateRecord) -> Timestamp {
    let status = turn.context.promotion.status.as_ref();
    status
        .and_then(|status| status.converged_at)
        .or(record.started_at)
        .unwrap_or(turn.now())
}

pub async fn burn_step(
    gate: &BurnRate,
    turn: &GateStep<'_>,
    record: &GateRecord,
) -> Result<String, NotPassed> {
    let status = turn.context.promotion.status.as_ref();
    let converged = converged_at(turn, record);
    let moved = status
        .and_then(|status| status.started_at)
        .unwrap_or(converged)
        .min(converged);
    let watch = burn_rate::shortest(gate.windows_or_default());
    if turn.now() < watch.after(converged) {
        return Err(NotPassed::Busy {
            doing: format!("letting {watch} pass after the move"),
            again_at: watch.after(converged),
        });
    }
    let budget = Budget::new(gate, turn, Some(Duration::between(moved, turn.now()))).await?;
    let series = turn
        .runtime
        .tasks
        .series(turn, "burn", || budget.clone().measure());
    pursue(turn, &series, |finding, _| {
        Ok(Judged::Accept(
            finding?.as_str().unwrap_or_default().to_owned(),
        ))
    })
    .await
}

/// Fails only for a budget that is seen to burn. Missing data is left for the gate to name after the first move.
pub async fn already_burning(
    gate: &BurnRate,
    turn: &GateStep<'_>,
) -> Result<Option<Setback>, NotPassed> {
    let mut budget = Budget::new(gate, turn, None).await?;
    budget.prometheus.0.timeout = budget.prometheus.0.timeout.min(OPENING_TIMEOUT);
    Ok(budget
        .measure()
        .await
        .err()
        .filter(|setback| setback.reason == Reason::BudgetBurning))
}

/// The queries for one look at one claim's budget.
#[derive(Clone)]
struct Budget {
    prometheus: Prometheus,
    objective: f64,
    since_move: Option<Duration>,
    /// Each pair, with its short and its long query.
    pairs: Vec<(BurnWindow, String, String)>,
}

impl Budget {
    async fn new(
        gate: &BurnRate,
        turn: &GateStep<'_>,
        since_move: Option<Duration>,
    ) -> Result<Self, NotPassed> {
        let query = |window: Duration| {
            let variables = turn
                .context
                .variables
                .clone()
                .with("window", &Value::from(window.to_string()));
            render(&gate.error_ratio, &variables, Escape::PromQl)
        };
        let pairs = burn_rate::measurable(gate.windows_or_default(), since_move).into_iter();
        let pairs = pairs.map(|pair| Ok((pair, query(pair.short)?, query(pair.long)?)));
        let pairs =
            pairs.collect::<Result<Vec<(BurnWindow, String, String)>, ExpressionError>>()?;
        let prometheus = Prometheus::new(turn, &gate.address, &gate.access).await?;
        Ok(Self {
            prometheus,
            objective: gate.objective,
            since_move,
            pairs,
        })
    }

    async fn measure(self) -> AttemptResult {
        let looks = futures::future::join_all(self.pairs.iter().map(|pair| self.burn(pair))).await;
        // A pair that burns decides, whatever another could not see.
        if let Some(burn) = looks
            .iter()
            .flatten()
            .find(|burn| burn.is_burning(self.since_move))
        {
            return Err(Reason::BudgetBurning.failure(format!(
                "the error budget of {}% burns at {burn}",
                self.objective
            )));
        }
        let burns = looks
            .into_iter()
            .map(|look| look.map(|burn| burn.to_string()))
            .collect::<Result<Vec<String>, Setback>>()?;
        Ok(Value::from(format!("burn rate {}", burns.join("; "))))
    }

    async fn burn(
        &self,
        (pair, short, long): &(BurnWindow, String, String),
    ) -> Result<Burn, Setback> {
        let (short, long) = tokio::join!(self.ratio(short), self.ratio(long));
        Ok(Burn::of(*pair, self.objective, short?, long?))
    }

    /// Subtracting from 1 can leave a rounding error below zero.
    async fn ratio(&self, query: &str) -> Result<f64, Setback> {
        match self.prometheus.number(query).await? {
            ratio if ratio < -1e-9 => Err(Reason::BadReply
                .inconclusive(format!("{ratio} is no share of events"))
                .of(&quoted(query))),
            ratio => Ok(ratio.max(0.0)),
        }
    }
}
