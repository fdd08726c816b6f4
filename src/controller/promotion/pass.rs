//! One pass over one promotion: carries out what the state machine says, until it has nothing more to ask.

use super::{PromotionMemory, record::StoredPromotion};
use crate::{
    api::{
        gate::{Gate, GateRecord},
        promotion::{ClaimPromotion, PromotionPhase},
        rollout::RevisionRollout,
    },
    cluster::{access::ApiError, stored_plans::try_to_make_whole},
    controller::{context::Context, recent_revisions, sightings::SightedReader},
    crossplane::{
        catalog::Catalog,
        claim_reader,
        revision::Revision,
        subject::Subject,
        target::{self, TargetCheck},
    },
    decide::{
        gate::stage::{CohortGate, Stage},
        plan::{claim_plan::Assessment, deferral, refactoring, team_rules::Ruling},
        promotion::{
            machine::{
                self, Feedback, FreshPlan, LookResult, NextAction, Observation, PassEnd, SickChild,
                TargetState, is_witness,
            },
            patch::{pin_patch, refactoring_patch},
        },
        spec::rules::RunRules,
    },
    gates::contract::GateContext,
    model::{
        claim::Claim,
        claim_index::{Kin, short_id},
        health::Health,
        inspection::MoveProgress,
        key_map::KeyMap,
        promotion_index::PromotionGroup,
        rekeying::Rekeying,
    },
    planner::{
        inspector::{Aids, Move},
        one_claim::{Case, assess_with, variables},
    },
};

pub(super) struct PromotionPass<'a, 'b> {
    pub context: &'a Context,
    /// It asks the API server each time.
    pub reader: &'a SightedReader,
    pub memory: &'a mut PromotionMemory,
    pub record: &'a mut StoredPromotion<'b>,
    pub run: &'a RevisionRollout,
    pub rules: &'a RunRules,
    /// Those of the claim's cohort.
    pub gates: &'a [Gate],
    pub catalog: &'a Catalog,
    pub subject: &'a Subject,
    pub claim: &'a Claim,
    pub rekeying: Option<&'a Rekeying>,
}

impl PromotionPass<'_, '_> {
    pub(super) async fn run(&mut self) -> Result<PassEnd, ApiError> {
        let gates: Vec<CohortGate> = self.gates.iter().map(|gate| self.describe(gate)).collect();

        let (settings, kin) = (self.subject.settings(), self.kin());
        let has_repaired = self.context.cache.read(|state| {
            state
                .tally(&self.run.run_ref())
                .size(&PromotionGroup::Repaired)
                > 0
        });
        self.remember_as_planned(&settings);
        let mut feedback = Feedback::None;
        loop {
            let observation = Observation {
                spec: &self.record.stored.spec,
                run: self.run,
                rules: self.rules,
                gates: &gates,
                claim: self.claim,
                claim_version: self.subject.claim.resource_version(),
                settings: &settings,
                kin: &kin,
                rekeying: self.rekeying,
                has_repaired,
                feedback,
            };
            let action = machine::step(
                &mut self.record.status,
                &mut self.memory.machine,
                observation,
                self.context.now(),
            );
            feedback = match action {
                NextAction::Finish(end) => return Ok(end),
                NextAction::ReadTarget { afresh } => {
                    Feedback::Target(self.read_target(afresh).await?)
                }
                NextAction::ConfirmTarget => {
                    Feedback::TargetConfirmed(self.read_target(true).await?)
                }
                NextAction::StepGate {
                    index,
                    stage,
                    store_first,
                } => self.step_gate(index, stage, store_first).await?,
                NextAction::PlanAgain { is_health_judged } => {
                    Feedback::Plan(self.plan_again(is_health_judged).await?.into())
                }
                NextAction::FindSickChildren => Feedback::SickChildren(self.sick_children().await?),
                NextAction::Store => self.record.store().await.map(|()| Feedback::Stored)?,
                NextAction::Patch(revision) => {
                    self.patch(&revision).await.map(|()| Feedback::Patched)?
                }
                NextAction::Pause => Feedback::Paused(self.pause().await?),
                NextAction::TurnBack => self.turn_back().await.map(|()| Feedback::TurnedBack)?,
                NextAction::Look => Feedback::Look(self.look().await?.into()),
                NextAction::AskControls(check) => {
                    Feedback::Controls(self.ask_controls(&check).await?)
                }
            };
        }
    }

    /// After an edit, this shows what the target would have done without it.
    fn remember_as_planned(&mut self, settings: &str) {
        let is_planned = self
            .record
            .status
            .plan
            .as_ref()
            .is_some_and(|plan| plan.settings == settings);
        if is_planned
            && self
                .memory
                .as_planned
                .as_ref()
                .is_none_or(|(known, _)| known != settings)
        {
            self.memory.as_planned = self
                .subject
                .composite
                .clone()
                .map(|composite| (settings.to_owned(), composite));
        }
    }

    fn describe(&self, gate: &Gate) -> CohortGate {
        let gates = self.context.gates.as_ref();
        CohortGate::new(
            gate,
            |stage| gates.acts(gate, stage),
            gates.creates_objects(gate, &self.rules.probes),
        )
    }

    pub(super) async fn read_target(&mut self, afresh: bool) -> Result<TargetState, ApiError> {
        if self.record.status.phase == PromotionPhase::Planned {
            // So that the watches are up by the time that it moves.
            self.context
                .cache
                .composed
                .follow(self.subject, self.catalog);
        }
        if self.memory.target.is_some() && !afresh {
            return Ok(TargetState::AsPlanned);
        }
        let (reader, spec) = (self.context.reader.as_ref(), self.record.spec());
        if let Some(name) = &spec.undoes {
            let undone = reader.get_typed::<ClaimPromotion>(None, name).await?;
            self.memory.undone = undone.and_then(|promotion| promotion.status?.plan);
            try_to_make_whole(reader, self.memory.undone.as_mut()).await?;
            self.memory.undone = self.memory.undone.take().map(KeyMap::undone);
        }
        let fixed = self
            .run
            .status
            .as_ref()
            .and_then(|status| status.target.as_ref());
        let check = async {
            let checked = match fixed {
                Some(fixed) => target::check(reader, fixed).await?,
                None => {
                    target::check_digest(reader, &spec.target.name, &spec.target.digest).await?
                }
            };
            Ok(match checked {
                TargetCheck::Changed(how) => Err(how),
                TargetCheck::Unchanged(revision) => Ok(revision),
            })
        };
        let question = format!(
            "{} {} {}",
            spec.rollout.uid, spec.target.name, spec.target.digest
        );
        let checked = recent_revisions::shared(self.context, question, check).await?;
        self.memory.target = checked.as_ref().ok().cloned();
        Ok(checked
            .err()
            .map_or(TargetState::AsPlanned, TargetState::Changed))
    }

    /// The machine reads the target before it asks for anything that needs one.
    pub(super) fn change(&self) -> Result<Move<'_>, ApiError> {
        let target = self.memory.target.as_deref();
        let target = target
            .ok_or_else(|| ApiError::Unavailable("the target has not been read".to_owned()))?;
        Ok(Move {
            catalog: self.catalog,
            subject: self.subject,
            target,
            undoes: self.memory.undone.as_ref(),
            measures: &self.rules.measures,
            moved: &self.run.spec.moved,
        })
    }

    fn kin(&self) -> Kin {
        self.context.cache.read(|state| state.kin(self.claim))
    }

    /// The holds of the claims that compose this one count as its own, so they are not taken from the cache.
    async fn fresh_kin(&self) -> Result<Kin, ApiError> {
        let mut kin = self.kin();
        for composer in &mut kin.composers {
            let subject = Subject::load(
                self.context.reader.as_ref(),
                self.catalog,
                composer.reference(),
            )
            .await?;
            if let Some(fresh) =
                subject.and_then(|subject| claim_reader::claim_of(&subject, self.catalog))
            {
                *composer = fresh;
            }
        }
        Ok(kin)
    }

    async fn step_gate(
        &mut self,
        index: usize,
        stage: Stage,
        store_first: bool,
    ) -> Result<Feedback, ApiError> {
        if store_first {
            self.record.store().await?;
        }
        let (context, gate, status) = (self.context, &self.gates[index], &self.record.status);
        let stored = status.gates.iter().find(|record| record.name == gate.name);
        let mut record = stored.cloned().unwrap_or(GateRecord::named(&gate.name));
        let changes = status.plan.as_ref().map_or(&[][..], |plan| &plan.changes);
        let about = GateContext {
            reader: context.reader.as_ref(),
            writer: context.writer.as_ref(),
            catalog: self.catalog,
            promotion: &ClaimPromotion {
                status: Some(status.clone()),
                ..self.record.stored.clone()
            },
            subject: self.subject,
            variables: &variables(self.run, self.subject, self.change()?.target, changes),
            probes: &self.rules.probes,
            error_grace: self.run.spec.strategy.error_grace,
            now: context.now(),
        };
        let progress = context
            .gates
            .advance(gate, stage, &mut record, about)
            .await?;
        Ok(Feedback::Gate {
            index,
            stage,
            record: record.into(),
            progress,
        })
    }

    async fn plan_again(&self, is_health_judged: bool) -> Result<FreshPlan, ApiError> {
        let (inspector, change) = (self.context.inspector.as_ref(), self.change()?);
        let name = self.claim.current().unwrap_or_default();
        let read = async {
            Ok(Revision::get(self.context.reader.as_ref(), name)
                .await?
                .ok_or(()))
        };
        let current = recent_revisions::shared(self.context, name.to_owned(), read)
            .await?
            .ok();
        let kin = self.fresh_kin().await?;
        let case = Case {
            run: self.run,
            course: self.rules,
            change,
            claim: self.claim,
            kin: &kin,
            current: current.as_deref(),
            repair: self.record.spec().repair || self.record.status.broken_before,
            last_run: None,
            is_health_judged,
            now: self.context.now(),
        };
        // Without precedents, so that no claim moves on another's word.
        let aids = Aids {
            reader: Some(self.reader),
            precedents: None,
        };
        let Assessment { preview, hold, .. } = assess_with(inspector, &case, aids).await?;
        Ok(FreshPlan {
            objection: inspector
                .judge(change, &preview, self.gates)
                .or_else(|| preview.denial.clone())
                .or_else(|| deferral::objection(self.run, self.rules, &preview, case.now)),
            is_healthy: preview.is_healthy,
            is_provisional: preview.is_provisional,
            current_fails_too: preview.current_fails_too,
            failure: preview.objection,
            record: preview.record,
            hold,
            current: current.map(|revision| revision.reference.clone()),
        })
    }

    async fn patch(&self, revision: &str) -> Result<(), ApiError> {
        let (target, path) = (self.change()?.target, self.subject.layout.path());
        let mut patch = pin_patch(
            self.claim,
            self.subject.claim.resource_version(),
            path,
            revision,
        );
        if revision == target.name() {
            let enforced = self.catalog.enforced_for(&self.subject.claim.kind());
            let composition = refactoring::new_ref(self.run, target.composition(), enforced);
            json_patch::merge(
                &mut patch,
                &refactoring_patch(
                    path,
                    composition,
                    self.are_keys_guarded().then_some(revision),
                ),
            );
        }
        self.context
            .writer
            .merge(self.claim.reference(), &patch)
            .await
            .map(drop)
    }

    /// Whether admission may ask that the claim's keys fit. Its plan has shown that they do.
    fn are_keys_guarded(&self) -> bool {
        let composition = self.claim.composition().unwrap_or_default();
        self.rekeying.is_some()
            || self.context.cache.read(|state| {
                state
                    .runs_of(composition)
                    .any(|run| !run.spec.moved.is_empty())
            })
    }

    async fn look(&self) -> Result<LookResult, ApiError> {
        let (context, status) = (self.context, &self.record.status);
        let plan = status.plan.clone().unwrap_or_default();
        let progress = MoveProgress {
            moved_generation: status.moved_generation.unwrap_or_default(),
            started_at: status.started_at.unwrap_or_else(|| context.now()),
            has_converged: status.converged_at.is_some(),
            previous: status
                .previous
                .as_ref()
                .map(|previous| previous.name.as_str()),
            is_edited: !status.edited_to.is_empty(),
            as_planned: self
                .memory
                .as_planned
                .as_ref()
                .filter(|(settings, _)| *settings == plan.settings)
                .map(|(_, composite)| composite),
        };
        // Asked before the look, so that no change can fall between the two.
        let is_watched = context.cache.composed.follow(self.subject, self.catalog);
        let change = self.change()?;
        let (mut convergence, mut outlook) = context
            .inspector
            .look(change, &plan, progress, self.gates, context.now())
            .await?;
        // What the target makes of an owner's edit is subject to the rules too.
        if let Some(anew) = convergence
            .plan
            .as_ref()
            .filter(|_| outlook.is_planned_anew)
        {
            let variables = variables(self.run, self.subject, change.target, &anew.changes);
            convergence.objection =
                Ruling::on(&self.rules.rules, &anew.changes, &variables, change.undoes).denial;
            outlook.is_planned_anew = convergence.objection.is_none();
        }
        let sick_child = match convergence.health {
            Health::Healthy => self.sick_children().await?.pop(),
            _ => None,
        };
        Ok(LookResult {
            convergence,
            outlook,
            sick_child,
            is_watched,
        })
    }

    async fn sick_children(&self) -> Result<Vec<SickChild>, ApiError> {
        let (reader, inspector) = (
            self.context.reader.as_ref(),
            self.context.inspector.as_ref(),
        );
        let mut sick: Vec<SickChild> = Vec::new();
        for child in self
            .kin()
            .children
            .iter()
            .filter(|child| is_witness(child, &self.record.status))
        {
            if let Some(subject) = Subject::load(reader, self.catalog, child.reference()).await?
                && let Some(trouble) = inspector.health(self.catalog, &subject).await?.trouble()
            {
                sick.push(SickChild {
                    claim: child.reference().clone(),
                    id: short_id(child.kin_id()),
                    trouble: trouble.clone(),
                });
            }
        }
        Ok(sick)
    }
}
