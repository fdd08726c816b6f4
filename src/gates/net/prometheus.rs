//! Instant queries that must give one finite number.

use reqwest::Method;
use serde_json::Value;

use super::http::HttpService;
use crate::{
    api::{gate::HttpAccess, text::clip},
    decide::gate::retry::Setback,
    gates::step::{GateStep, NotPassed},
    model::reason::Reason,
};

/// A longer query is posted. Encoding can triple it, and proxies refuse long URLs.
const LONGEST_IN_URL: usize = 1000;

#[derive(Clone)]
pub struct Prometheus(pub HttpService);

impl Prometheus {
    pub async fn new(
        turn: &GateStep<'_>,
        address: &str,
        access: &HttpAccess,
    ) -> Result<Self, NotPassed> {
        let mut service = HttpService::new(turn, address, access).await?;
        service.url.set_path(&format!(
            "{}/api/v1/query",
            service.url.path().trim_end_matches('/')
        ));
        Ok(Self(service))
    }

    /// Every setback names the query as it was sent.
    pub async fn number(&self, query: &str) -> Result<f64, Setback> {
        self.ask(query)
            .await
            .map_err(|setback| setback.of(&quoted(query)))
    }

    async fn ask(&self, query: &str) -> Result<f64, Setback> {
        // Otherwise Thanos answers with what it has while a store is down. Other servers pass over the parameter.
        let parameters = [("query", query), ("partial_response", "false")];
        let answer = if query.len() > LONGEST_IN_URL {
            self.0
                .call(Method::POST, |request| request.form(&parameters))
                .await?
        } else {
            self.0
                .call(Method::GET, |request| request.query(&parameters))
                .await?
        };
        let reply: Value = answer.body.parse().unwrap_or_default();
        if answer.status.is_success() && reply["status"] == "success" {
            return match partial(&reply) {
                Some(why) => Err(Reason::PartialAnswer.inconclusive(format!(
                    "the answer is partial: {}",
                    self.0.quote(&why.into())
                ))),
                None => read_number(&reply["data"]),
            };
        }
        let detail = reply["error"]
            .as_str()
            .map_or_else(|| answer.body.clone(), Into::into);
        Err(if reply["errorType"] == "bad_data" {
            Reason::BadQuery.failure(self.0.quote(&detail))
        } else if answer.status.is_success() {
            Reason::BadReply.inconclusive("the reply is not from Prometheus's query API")
        } else {
            self.0.refusal(&answer, &detail)
        })
    }
}

pub fn quoted(query: &str) -> String {
    format!(
        "`{}`",
        clip(
            &query.split_whitespace().collect::<Vec<&str>>().join(" "),
            180
        )
    )
}

/// Prometheus, Thanos and Mimir warn of a store that did not answer or of samples that were dropped, and
/// VictoriaMetrics sets a flag. Older versions put mere hints among the warnings, under a prefix.
fn partial(reply: &Value) -> Option<&str> {
    let mut warnings = reply["warnings"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let flagged = (reply["isPartial"] == true).then_some("the server says so");
    warnings
        .find(|warning| !warning.starts_with("PromQL info"))
        .or(flagged)
}

fn read_number(data: &Value) -> Result<f64, Setback> {
    let sample = match (
        data["resultType"].as_str(),
        data["result"].as_array().map(Vec::as_slice),
    ) {
        (Some("scalar"), _) => &data["result"],
        (Some("vector"), Some([series])) => &series["value"],
        (Some("vector"), None | Some([])) => {
            return Err(Reason::NoData.inconclusive("the result is empty"));
        }
        (Some("vector"), Some(several)) => {
            let advice = format!(
                "the result has {} series; aggregate them with sum or max",
                several.len()
            );
            return Err(Reason::SeveralSeries.inconclusive(advice));
        }
        _ => {
            return Err(Reason::BadQuery.failure("the result is a range or a string, not a number"));
        }
    };
    match sample[1].as_str().and_then(|text| text.parse::<f64>().ok()) {
        Some(number) if number.is_nan() => {
            Err(Reason::NotANumber.inconclusive("the result is NaN, as from 0/0 without traffic"))
        }
        Some(number) if number.is_infinite() => {
            Err(Reason::Infinite.inconclusive("the result is infinite"))
        }
        Some(number) => Ok(number),
        None => Err(Reason::BadReply.inconclusive("the sample holds no number")),
    }
}
