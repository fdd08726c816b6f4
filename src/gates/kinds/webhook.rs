//! The `webhook` gate.

use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use crate::{
    api::{
        gate::{GateTime, Webhook},
        text::clip,
    },
    decide::gate::retry::Setback,
    expr::{Escape, Template, Variables},
    gates::{
        attempts::{AttemptResult, Judged, pursue},
        net::http::HttpService,
        step::{GateStep, NotPassed, expect, render},
    },
    model::reason::Reason,
};

#[derive(Clone)]
struct Call {
    service: HttpService,
    id: String,
    body: Value,
    expect: Option<String>,
    variables: Variables,
}

pub async fn step(gate: &Webhook, turn: &GateStep<'_>) -> Result<String, NotPassed> {
    let (variables, spec) = (turn.context.variables, &turn.context.promotion.spec);
    let data = gate
        .data
        .as_ref()
        .map(|data| Template::render_document(data, variables))
        .transpose()?;
    // A claim that is verified again is another question, which must not get the stored answer to the first.
    let id = turn.retried_at().map_or_else(
        || turn.id(),
        |at| format!("{}-{}", turn.id(), at.as_millisecond()),
    );
    let call = Call {
        service: HttpService::new(
            turn,
            &render(&gate.url, variables, Escape::Url)?,
            &gate.access,
        )
        .await?,
        id: id.clone(),
        body: json!({
            "id": id, "gate": turn.gate.name, "rollout": spec.rollout, "composition": spec.composition,
            "cohort": spec.cohort, "claim": spec.claim, "target": spec.target, "changes": variables.get("changes"),
            "data": data,
                "when": turn.gate.when.unwrap_or(GateTime::After),
        }),
        expect: gate.expect.clone(),
        variables: variables.clone(),
    };
    let series = turn
        .runtime
        .tasks
        .series(turn, "webhook", || call.clone().send());
    pursue(turn, &series, |finding, _| {
        Ok(Judged::Accept(
            finding?.as_str().unwrap_or_default().to_owned(),
        ))
    })
    .await
}

impl Call {
    async fn send(self) -> AttemptResult {
        // The path and query are left out, since many services keep a token there.
        let subject = format!(
            "POST {}",
            clip(&self.service.url.origin().ascii_serialization(), 80)
        );
        self.exchange()
            .await
            .map(|seen| Value::from(format!("{subject}: {seen}")))
            .map_err(|setback| setback.of(&subject))
    }

    async fn exchange(&self) -> Result<String, Setback> {
        let service = &self.service;
        let answer = service
            .call(Method::POST, |request| {
                request.header("Idempotency-Key", &self.id).json(&self.body)
            })
            .await?;

        if !answer.status.is_success() || answer.status == StatusCode::ACCEPTED {
            let refusal = service.refusal(&answer, &answer.body);
            let is_verdict =
                refusal.reason == Reason::HttpStatus && answer.status.is_client_error();
            return Err(if is_verdict {
                Reason::Rejected.failure(refusal.message)
            } else {
                refusal
            });
        }
        let seen = format!("{} {}", answer.status, service.quote(&answer.body))
            .trim_end()
            .to_owned();
        if self.expect.is_none() {
            return Ok(seen);
        }
        let response: Value = answer
            .body
            .parse()
            .ok_or_else(|| Reason::BadReply.inconclusive(format!("{seen} is not JSON")))?;
        let variables = self
            .variables
            .clone()
            .with("response", &service.redactor.result(response));
        expect(
            self.expect.as_deref(),
            &variables,
            seen,
            Reason::ExpectationFailed,
        )
    }
}
