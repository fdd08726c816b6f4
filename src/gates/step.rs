//! One step of one gate for one claim, and the ways in which it can stop short of passing.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{contract::GateContext, runtime::GateRuntime};
use crate::{
    api::{duration::Duration, gate::Gate, names, promotion::ClaimPromotion, text::clip},
    cluster::access::ApiError,
    decide::gate::{
        evidence::Unfinished,
        retry::{RetryPolicy, Sequel, Setback, Span},
        stage::Stage,
    },
    expr::{Escape, Expression, ExpressionError, Template, Variables},
    model::reason::Reason,
};

/// A claim that fails its probe before the move holds a slot, so it gets less time to recover than a moved one.
const GRACE_BEFORE_MOVE: Duration = Duration::from_secs(15);

#[derive(Clone, Copy)]
pub struct GateStep<'a> {
    pub runtime: &'a GateRuntime,
    pub gate: &'a Gate,
    pub stage: Stage,
    pub context: GateContext<'a>,
    pub trouble_since: Option<Timestamp>,
}

#[derive(Debug)]
pub enum NotPassed {
    /// Nothing new is known yet.
    Wait(Timestamp),
    /// All is well so far, and this is what goes on.
    Busy {
        doing: String,
        again_at: Timestamp,
    },
    /// Seen just now.
    Setback(Setback),
    /// Seen by an attempt, and already weighed.
    Weighed(Setback, Sequel),
    Api(ApiError),
}

impl From<Setback> for NotPassed {
    fn from(setback: Setback) -> Self {
        Self::Setback(setback)
    }
}

impl From<ExpressionError> for NotPassed {
    fn from(error: ExpressionError) -> Self {
        Self::Setback(error.into())
    }
}

/// An API server that is away or busy is the controller's to retry. One that says no must not stall a claim for ever.
impl From<ApiError> for NotPassed {
    fn from(error: ApiError) -> Self {
        if error.is_transient() && error.code() != Some(500) {
            return Self::Api(error);
        }
        Self::Setback(Reason::ApiRefused.inconclusive(error.to_string()))
    }
}

impl GateStep<'_> {
    pub fn now(&self) -> Timestamp {
        self.context.now
    }

    pub fn weigh(&self, setback: &Setback, attempt: Span) -> Sequel {
        let grace = self.context.error_grace;
        let error_grace = if self.stage == Stage::Before {
            grace.min(GRACE_BEFORE_MOVE)
        } else {
            grace
        };
        let timeout = self.gate.timeout_or_default();
        RetryPolicy {
            error_grace,
            timeout,
            trouble_since: self.trouble_since.map(|since| since.min(self.now())),
        }
        .after(setback, attempt)
    }

    /// An error is the controller's to retry.
    pub(super) fn weighed(&self, not_passed: NotPassed) -> Result<Unfinished, ApiError> {
        Ok(match not_passed {
            NotPassed::Api(error) => return Err(error),
            NotPassed::Wait(again_at) => Unfinished::Wait(again_at),
            NotPassed::Busy { doing, again_at } => Unfinished::Busy { doing, again_at },
            NotPassed::Weighed(setback, sequel) => Unfinished::Setback(setback, sequel),
            NotPassed::Setback(setback) => {
                let sequel = self.weigh(
                    &setback,
                    Span {
                        started: self.now(),
                        ended: self.now(),
                    },
                );
                Unfinished::Setback(setback, sequel)
            }
        })
    }

    /// A pass must rest on an attempt that began at or after this.
    pub fn fresh_since(&self) -> Timestamp {
        match self.stage {
            Stage::Soak { since } => since,
            Stage::Before | Stage::After => Timestamp::MIN,
        }
    }

    /// When the promotion last set its gates' earlier attempts aside. A clock that was set back voids none.
    pub fn retried_at(&self) -> Option<Timestamp> {
        let retried_at = self.context.promotion.status.as_ref()?.retried_at;
        retried_at.filter(|at| *at <= self.now())
    }

    pub fn was_moved(&self) -> bool {
        let promotion = self.context.promotion;
        promotion
            .status
            .as_ref()
            .is_some_and(|status| !status.in_place && status.from != promotion.spec.target.name)
    }

    /// Tells this gate and promotion from every other. It is the same after a restart.
    pub fn id(&self) -> String {
        scratch_name(self.gate, self.context.promotion)
    }

    /// The metadata of everything that a gate creates. The owner is a backstop for a promotion that is removed by force.
    pub fn ownership(&self) -> Value {
        let promotion = self.context.promotion;
        let owner = json!({
            "apiVersion": names::API_VERSION, "kind": "ClaimPromotion", "name": promotion.name(), "uid": uid(promotion),
        });
        json!({"labels": {names::SCRATCH_LABEL: uid(promotion)}, "ownerReferences": [owner]})
    }
}

pub fn uid(promotion: &ClaimPromotion) -> &str {
    promotion.metadata.uid.as_deref().unwrap_or_default()
}

pub fn scratch_name(gate: &Gate, promotion: &ClaimPromotion) -> String {
    promotion.scratch_name(&gate.name)
}

pub fn render(
    source: &str,
    variables: &Variables,
    escape: Escape,
) -> Result<String, ExpressionError> {
    Template::compile(source, &variables.names())?.render(variables, escape)
}

pub fn compile(source: &str, variables: &Variables) -> Result<Expression, ExpressionError> {
    Expression::compile(source, &variables.names())
}

/// Passes `seen` on as evidence if the expression is true, and otherwise fails with it.
pub fn expect(
    source: Option<&str>,
    variables: &Variables,
    seen: String,
    otherwise: Reason,
) -> Result<String, Setback> {
    let Some(source) = source else {
        return Ok(seen);
    };
    match compile(source, variables).and_then(|expression| expression.is_true(variables)) {
        Ok(true) => Ok(seen),
        Ok(false) => Err(otherwise.failure(format!(
            "{seen}, but expected `{}`",
            clip(source.trim(), 80)
        ))),
        Err(error) => Err(Setback::from(error).of(&seen)),
    }
}

/// A value as evidence shows it.
pub fn brief(value: &Value) -> String {
    clip(&value.to_string(), 60)
}
