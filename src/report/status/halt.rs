//! Why a run halted, and which claims it reached.

use super::{MESSAGE_BYTES, SHOWN_CLAIMS, StatusView};
use crate::{
    api::{
        promotion::{ClaimPromotion, PromotionPhase},
        reference::ObjectRef,
        rollout_status::{Halt, Phase, RolloutStatus},
        text::{clip, some_of},
    },
    decide::run::rollback::changed_revision,
    report::terminal::{bad, line, strong},
};

impl StatusView<'_> {
    pub(super) fn halt(&self, halt: &Halt, status: &RolloutStatus) -> Vec<String> {
        let failed = self.in_phase(|phase| phase == PromotionPhase::Failed);
        let places = [
            ("cohort", &halt.cohort),
            ("claim", &halt.claim),
            ("gate", &halt.gate),
        ];
        let places = places
            .iter()
            .filter(|(_, name)| !name.is_empty())
            .map(|(what, name)| format!(", {what} {name}"));
        let mut lines = vec![format!(
            "{} {}",
            bad("Halted:"),
            line(halt.reason.clone() + &places.collect::<String>())
        )];
        let said_below = |promotion: &&ClaimPromotion| {
            promotion
                .status
                .as_ref()
                .is_some_and(|own| !own.message.is_empty() && halt.message.contains(&own.message))
        };
        if !failed.iter().take(SHOWN_CLAIMS).any(said_below) {
            lines.push(format!("  {}", line(&halt.message)));
        }
        if status.phase == Phase::Halted {
            lines.push(if failed.is_empty() {
                "Failed: no claim".to_owned()
            } else {
                bad("Failed:")
            });
        }
        lines.extend(
            failed
                .iter()
                .take(SHOWN_CLAIMS)
                .flat_map(|promotion| self.failure(promotion)),
        );
        if failed.len() > SHOWN_CLAIMS {
            lines.push(format!(
                "  and {} more; `-o wide` lists every claim",
                failed.len() - SHOWN_CLAIMS
            ));
        }
        lines.extend(self.exposure(status));
        lines
    }

    fn failure(&self, promotion: &ClaimPromotion) -> Vec<String> {
        let (claim, status) = (
            &promotion.spec.claim,
            promotion.status.clone().unwrap_or_default(),
        );
        let now = self
            .present
            .failed
            .iter()
            .find(|(failed, _)| failed == claim);
        let now = now.map(|(_, state)| format!("    now: {}", line(clip(state, MESSAGE_BYTES))));
        let advice = status
            .plan
            .map(|plan| plan.rollback.backup_advice())
            .unwrap_or_default();
        std::iter::once(format!(
            "  {}: {}",
            strong(claim),
            line(status.message + &advice)
        ))
        .chain(now)
        .collect()
    }

    /// Who is on the revision that halted the run.
    fn exposure(&self, status: &RolloutStatus) -> Option<String> {
        let target = status
            .target
            .as_ref()
            .filter(|_| status.phase == Phase::Halted)?;
        let (label, claims): (String, Vec<&ObjectRef>) = match &self.present.on_target {
            Some(claims) => (
                format!("On revision {} now:", target.revision),
                claims.iter().collect(),
            ),
            None => (
                format!("Moved to revision {}:", target.revision),
                self.promotions
                    .iter()
                    .filter(|one| changed_revision(one))
                    .map(|one| &one.spec.claim)
                    .collect(),
            ),
        };
        let mut text = match claims.len() {
            0 => "no claim".to_owned(),
            count => format!(
                "{count} of {}: {}",
                status.counts.total,
                line(some_of(&claims))
            ),
        };
        if status.escaped > 0 {
            text = format!(
                "{text}; {}",
                bad(format!("{} got there without revroll", status.escaped))
            );
        }
        Some(format!("{} {text}", strong(label)))
    }
}
