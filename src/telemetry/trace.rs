//! One trace per promotion.
//!
//! A promotion can outlive the process that began it. So its spans are not timed in memory, as a tracing SDK would
//! time them, but written when it ends, from the times that it stores.

use jiff::Timestamp;
use opentelemetry::{
    InstrumentationScope, KeyValue,
    trace::{SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceId, TraceState},
};
use opentelemetry_sdk::trace::{SpanData, SpanEvents, SpanLinks};

use super::transition::Transition;
use crate::api::{
    gate::Outcome,
    promotion::{ClaimPromotion, PromotionPhase},
    text::sha256_hex,
};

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

fn attributes(pairs: &[(&str, &str)]) -> Vec<KeyValue> {
    let given = pairs.iter().filter(|(_, value)| !value.is_empty());
    given
        .map(|(key, value)| KeyValue::new((*key).to_owned(), (*value).to_owned()))
        .collect()
}

fn span(
    trace: &str,
    name: &str,
    (start, end): (Timestamp, Timestamp),
    error: Option<&str>,
) -> SpanData {
    let ids = (
        TraceId::from_hex(trace),
        SpanId::from_hex(&hex_id(&format!("{trace} {name}"), 16)),
    );
    SpanData {
        span_context: SpanContext::new(
            ids.0.unwrap_or(TraceId::INVALID),
            ids.1.unwrap_or(SpanId::INVALID),
            TraceFlags::SAMPLED,
            false,
            TraceState::NONE,
        ),
        parent_span_id: SpanId::INVALID,
        parent_span_is_remote: false,
        span_kind: SpanKind::Internal,
        name: name.to_owned().into(),
        start_time: start.into(),
        end_time: end.max(start).into(),
        attributes: Vec::new(),
        dropped_attributes_count: 0,
        events: SpanEvents::default(),
        links: SpanLinks::default(),
        status: error.map_or(Status::Unset, |message| Status::error(message.to_owned())),
        instrumentation_scope: InstrumentationScope::builder("revroll").build(),
    }
}

/// The spans of a promotion that this change ends. `None` if it goes on, or never began.
pub fn spans(transition: &Transition) -> Option<Vec<SpanData>> {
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
    root.attributes = attributes(&[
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
        child.parent_span_id = root.span_context.span_id();
    }
    spans.insert(0, root);

    Some(spans)
}

fn gate_spans(trace: &str, transition: &Transition) -> impl Iterator<Item = SpanData> {
    transition.after.gates.iter().filter_map(move |record| {
        let (outcome, start) = (
            record.outcome?,
            record.started_at.or(transition.after.converged_at)?,
        );
        let error = (outcome != Outcome::Passed).then_some(record.message.as_str());
        let times = (start, record.took.unwrap_or_default().after(start));
        let mut span = span(trace, &format!("gate {}", record.name), times, error);
        span.attributes = attributes(&[
            ("revroll.gate.type", transition.gate_type(&record.name)),
            ("revroll.gate.outcome", &outcome.to_string()),
            ("revroll.reason", &record.reason),
        ]);
        Some(span)
    })
}
