//! The `connectivity` gate.

use crate::{
    api::gate::{Connectivity, GateRecord},
    decide::gate::stage::Stage,
    gates::{
        comparison::BaselineCheck,
        prober::{Errand, Prober, mentions, storable},
        step::{GateStep, NotPassed, brief},
    },
    model::reason::Reason,
};

pub async fn step(
    gate: &Connectivity,
    turn: &GateStep<'_>,
    record: &mut GateRecord,
) -> Result<String, NotPassed> {
    let (variables, expectation) = (turn.context.variables, gate.expect.as_deref());
    let errand = Errand {
        secret: gate.probe.secret.as_deref(),
        keys: &gate.probe.keys,
        baseline: record
            .baseline
            .as_ref()
            .filter(|_| !gate.allow_secret_change),
        marker: None,
        expect: expectation,
    };
    let prober = Prober::prepare(turn, &gate.probe, errand, variables).await?;
    let compares = mentions(expectation, "before", variables);

    // `expect` is not judged before the move, since it may describe what the revision is meant to bring about.
    if turn.stage == Stage::Before {
        record.before = prober
            .result("before", |result| storable(result, compares))
            .await?;
        record.baseline = Some(prober.baseline());
        return Ok(format!("{} worked before the move", prober.describe()));
    }
    let before = record
        .baseline
        .as_ref()
        .map(|_| record.before.clone().unwrap_or_default());
    let judge = |result| {
        let seen = format!("{} gave {}", prober.describe(), brief(&result));
        let comparison = BaselineCheck {
            before: before.as_ref(),
            now: &result,
            was_moved: turn.was_moved(),
        };
        comparison.expect(
            expectation,
            variables.clone().with("result", &result),
            seen,
            Reason::ExpectationFailed,
        )
    };
    prober.result("after", judge).await
}
