//! Puts other claims through a read-only check, to tell an outage from a bad revision.

use crate::{
    api::{
        duration::Duration,
        gate::{Gate, GateRecord},
        promotion::{ClaimPromotion, PromotionStatus},
    },
    cluster::access::ApiError,
    controller::promotion::pass::PromotionPass,
    crossplane::{claim_reader, subject::Subject},
    decide::{
        gate::stage::{Progress, Stage},
        promotion::{
            controls,
            machine::{ControlCheck, ControlFinding},
        },
    },
    gates::contract::GateContext,
    model::{
        claim_index::short_id,
        health::{Health, Trouble},
    },
    planner::one_claim::variables,
};

impl PromotionPass<'_, '_> {
    pub(super) async fn ask_controls(
        &mut self,
        check: &ControlCheck,
    ) -> Result<ControlFinding, ApiError> {
        if check.probe.is_none() && !check.health {
            return Ok(ControlFinding::Unavailable);
        }
        if check.store_first {
            self.record.store().await?;
        }
        self.read_target(false).await?;
        let (context, now) = (self.context, self.context.now());
        let chosen = context.cache.read(|state| {
            controls::choose(
                self.run,
                state.tally(&self.run.run_ref()),
                &state.roster,
                now,
            )
        });
        let mut finding = ControlFinding::Unavailable;
        for entry in chosen
            .iter()
            .filter(|entry| entry.name != self.record.name())
        {
            let Some(subject) =
                Subject::load(context.reader.as_ref(), self.catalog, &entry.claim).await?
            else {
                continue;
            };
            if !claim_reader::claim_of(&subject, self.catalog)
                .is_some_and(|claim| controls::may_serve(&claim, &[], now))
            {
                continue;
            }
            match self.examine(&subject, check).await? {
                Progress::Running { again_at } => return Ok(ControlFinding::Running(again_at)),
                Progress::Passed => return Ok(ControlFinding::Well),
                // Only the reason, since this ends up in another claim's record.
                Progress::Failed(trouble) => {
                    finding =
                        ControlFinding::Failing(format!("{} ({})", entry.claim, trouble.reason))
                }
            }
        }
        Ok(finding)
    }

    async fn examine(&self, control: &Subject, check: &ControlCheck) -> Result<Progress, ApiError> {
        let context = self.context;
        if check.health
            && let Health::Failing(trouble) =
                context.inspector.health(self.catalog, control).await?
        {
            return Ok(Progress::Failed(trouble));
        }
        let Some(gate) = check
            .probe
            .and_then(|index| self.gates.get(index))
            .map(|gate| read_only(gate, control))
        else {
            return Ok(Progress::Passed);
        };
        let status = PromotionStatus {
            retried_at: Some(check.since),
            converged_at: self.record.status.converged_at,
            ..PromotionStatus::default()
        };
        let mut promotion = ClaimPromotion {
            status: Some(status),
            ..self.record.stored.clone()
        };
        promotion.spec.claim = control.claim.reference();
        let about = GateContext {
            reader: context.reader.as_ref(),
            writer: context.writer.as_ref(),
            catalog: self.catalog,
            promotion: &promotion,
            subject: control,
            variables: &variables(self.run, control, self.change()?.target, &[]),
            probes: &self.rules.probes,
            error_grace: Duration::ZERO,
            now: context.now(),
        };
        let stage = if gate.connectivity.is_some() {
            Stage::Before
        } else {
            Stage::Soak { since: check.since }
        };
        let mut record = GateRecord::named(&gate.name);
        let trouble = match context
            .gates
            .advance(&gate, stage, &mut record, about)
            .await?
        {
            Progress::Failed(trouble) => trouble,
            Progress::Running { .. } if record.trouble_since.is_some() => {
                Trouble::new(record.reason, record.message)
            }
            other => return Ok(other),
        };
        let counts = check.only.is_none_or(|reason| reason.is(&trouble.reason));
        Ok(if counts {
            Progress::Failed(trouble)
        } else {
            Progress::Passed
        })
    }
}

/// Under a name of its own, which keeps its attempts apart. `expect` may describe what the revision brings about, and a
/// Redis command may write.
fn read_only(gate: &Gate, control: &Subject) -> Gate {
    let mut gate = Gate {
        name: format!("control-{}-{}", short_id(control.claim.uid()), gate.name),
        ..gate.clone()
    };
    if let Some(login) = &mut gate.connectivity {
        login.expect = None;
        login
            .probe
            .redis
            .iter_mut()
            .for_each(|redis| redis.command.clear());
    }
    gate
}
