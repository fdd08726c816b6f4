//! The log: one line for each change that a person might ask about.

use std::io::IsTerminal;

use tracing::{debug, info, warn};
use tracing_subscriber::EnvFilter;

use super::{
    options::{LogFormat, StartError},
    trace,
    transition::Transition,
};
use crate::api::{promotion::PromotionPhase, rollout::RevisionRollout, rollout_status::Phase};

/// Libraries log whole requests at debug level, and those can hold Secrets, so a bare level is for revroll alone.
fn filter(level: Option<&str>) -> Result<EnvFilter, StartError> {
    let level = level.filter(|level| !level.is_empty()).unwrap_or("info");
    let directives = if level.contains('=') {
        level.to_owned()
    } else {
        format!("warn,revroll={level}")
    };
    EnvFilter::try_new(directives).map_err(StartError::Level)
}

pub fn install(format: LogFormat, level: Option<&str>) -> Result<(), StartError> {
    let terminal = std::io::stderr().is_terminal();
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter(level)?)
        .with_writer(std::io::stderr);
    // This fails only where the process already has a logger, which then keeps the job.
    let _ = if format == LogFormat::Json || (format == LogFormat::Auto && !terminal) {
        logger
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .try_init()
    } else {
        logger
            .with_target(false)
            .with_ansi(terminal && std::env::var_os("NO_COLOR").is_none())
            .try_init()
    };
    Ok(())
}

pub fn run_changed(before: &RevisionRollout, after: &RevisionRollout) {
    let Some(status) = &after.status else { return };
    let (rollout, composition, counts) =
        (after.name(), after.spec.composition.as_str(), status.counts);
    let was = before.status.as_ref();
    if before.phase() != status.phase {
        match status
            .halt
            .as_ref()
            .filter(|_| status.phase == Phase::Halted)
        {
            Some(halt) => {
                warn!(
                    rollout,
                    composition,
                    halt.cohort,
                    halt.claim,
                    halt.gate,
                    halt.reason,
                    halt.message,
                    "run halted"
                )
            }
            None => info!(
                rollout, composition, phase = %status.phase, counts.total, counts.verified, counts.held, counts.failed,
                "run changed phase"
            ),
        }
    }
    for cohort in &status.cohorts {
        let known = was.and_then(|was| was.cohorts.iter().find(|known| known.name == cohort.name));
        if known.map_or(Phase::Pending, |known| known.phase) != cohort.phase {
            info!(rollout, composition, cohort = cohort.name, phase = %cohort.phase, "cohort changed phase");
        }
    }
    if let Some(waiting) = &status.waiting_for
        && was
            .and_then(|was| was.waiting_for.as_ref())
            .is_none_or(|known| known.reason != waiting.reason)
    {
        info!(rollout, composition, reason = %waiting.reason, detail = waiting.message, "run waits");
    }
}

pub fn promotion_changed(transition: &Transition) {
    let (spec, status) = (&transition.promotion.spec, transition.after);
    let (rollout, cohort, claim) = (
        spec.rollout.name.as_str(),
        spec.cohort.as_str(),
        &spec.claim,
    );
    let trace_id = || trace::trace_id(transition.promotion);
    for (record, outcome) in transition.new_verdicts() {
        let (gate, reason, detail) = (&record.name, &record.reason, &record.message);
        info!(rollout, %claim, gate, %outcome, reason, detail, trace_id = trace_id(), "gate answered");
    }
    let (gate, reason, detail) = (&status.gate, &status.reason, &status.message);
    match transition.entered() {
        None => {}
        Some(PromotionPhase::Planned) => debug!(rollout, cohort, %claim, "claim planned"),
        Some(PromotionPhase::Held) => info!(rollout, cohort, %claim, reason, detail, "claim held"),
        Some(PromotionPhase::Failed) => {
            warn!(rollout, cohort, %claim, gate, reason, detail, trace_id = trace_id(), "claim failed");
        }
        Some(phase) => {
            let revision = &spec.target.name;
            info!(rollout, cohort, %claim, %phase, revision, trace_id = trace_id(), "claim changed phase");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_level_leaves_libraries_at_warn_and_a_misspelt_one_is_refused() {
        assert_eq!(
            filter(Some("debug")).unwrap().to_string(),
            "revroll=debug,warn"
        );
        assert_eq!(
            filter(Some("kube=debug")).unwrap().to_string(),
            "kube=debug"
        );
        assert!(matches!(filter(Some("verbose")), Err(StartError::Level(_))));
    }
}
