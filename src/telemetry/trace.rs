//! One trace per promotion, as an OTLP/JSON export request.
//!
//! A promotion can outlive the process that began it. So its spans are not timed in memory, as a tracing SDK would
//! time them, but written when it ends, from the times that it stores.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{notice::Origin, transition::Transition};
use crate::api::{
    gate::Outcome,
    promotion::{ClaimPromotion, PromotionPhase},
    text::sha256_hex,
};

const INTERNAL: u8 = 1;
const ERROR: u8 = 2;

fn hex_id(identity: &str, digits: usize) -> String {
    sha256_hex(identity).chars().take(digits).collect()
}

pub fn trace_id(promotion: &ClaimPromotion) -> String {
    hex_id(
        &format!(
            "{} {}",
            promotion.spec.rollout.uid, promotion.spec.claim.uid
        ),
        32,
    )
}

fn attributes(pairs: &[(&str, &str)]) -> Value {
    let given = pairs.iter().filter(|(_, value)| !value.is_empty());
    given
        .map(|(key, value)| json!({"key": key, "value": {"stringValue": value}}))
        .collect()
}

fn span(
    trace: &str,
    name: &str,
    (start, end): (Timestamp, Timestamp),
    error: Option<&str>,
) -> Value {
    json!({
        "traceId": trace,
        "spanId": hex_id(&format!("{trace} {name}"), 16),
        "name": name,
        "kind": INTERNAL,
        "startTimeUnixNano": start.as_nanosecond().to_string(),
        "endTimeUnixNano": end.max(start).as_nanosecond().to_string(),
        "status": error.map_or_else(|| json!({}), |message| json!({"code": ERROR, "message": message})),
    })
}

/// The spans of a promotion that this change ends. `None` if it goes on, or never began.
pub fn export(transition: &Transition, origin: &Origin) -> Option<Value> {
    transition
        .entered()
        .filter(|phase| phase.is_final() && !transition.is_carried_over())?;
    let (spec, status) = (&transition.promotion.spec, transition.after);
    let (start, end) = (
        status.started_at.or(status.converged_at)?,
        status.finished_at?,
    );
    let trace = trace_id(transition.promotion);
    let error = (status.phase == PromotionPhase::Failed).then_some(status.message.as_str());

    let mut root = span(&trace, "promotion", (start, end), error);
    root["attributes"] = attributes(&[
        ("revroll.rollout", &spec.rollout.name),
        ("revroll.composition", &spec.composition),
        ("revroll.cohort", &spec.cohort),
        ("revroll.claim", &spec.claim.to_string()),
        ("revroll.from", &status.from),
        ("revroll.to", &spec.target.name),
        ("revroll.phase", &status.phase.to_string()),
        ("revroll.reason", &status.reason),
    ]);
    let unconverged = error.filter(|_| status.converged_at.is_none());
    let mut spans = vec![span(
        &trace,
        "converge",
        (start, status.converged_at.unwrap_or(end)),
        unconverged,
    )];
    spans.extend(gate_spans(&trace, transition));
    for child in &mut spans {
        child["parentSpanId"] = root["spanId"].clone();
    }
    spans.insert(0, root);

    let service = attributes(&[
        ("service.name", "revroll"),
        ("service.version", env!("CARGO_PKG_VERSION")),
        (
            "k8s.cluster.name",
            origin.cluster.as_deref().unwrap_or_default(),
        ),
    ]);
    let scoped = json!({"scope": {"name": "revroll"}, "spans": spans});
    Some(json!({"resourceSpans": [{"resource": {"attributes": service}, "scopeSpans": [scoped]}]}))
}

fn gate_spans(trace: &str, transition: &Transition) -> impl Iterator<Item = Value> {
    transition.after.gates.iter().filter_map(move |record| {
        let (outcome, start) = (
            record.outcome?,
            record.started_at.or(transition.after.converged_at)?,
        );
        let error = (outcome != Outcome::Passed).then_some(record.message.as_str());
        let times = (start, record.took.unwrap_or_default().after(start));
        let mut span = span(trace, &format!("gate {}", record.name), times, error);
        span["attributes"] = attributes(&[
            ("revroll.gate.type", transition.gate_type(&record.name)),
            ("revroll.gate.outcome", &outcome.to_string()),
            ("revroll.reason", &record.reason),
        ]);
        Some(span)
    })
}
