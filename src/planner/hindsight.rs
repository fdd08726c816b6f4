//! Rendering a moved claim's previous revision, to see what the target is not to blame for.

use std::sync::Arc;

use super::{preview, verify::Verification};
use crate::{
    api::{blame::MisgivingCause, plan::PlanRecord},
    cluster::access::ApiError,
    crossplane::{render::simulate::Simulator, render_error::RenderError, revision::Revision},
    decide::resources::{
        blame::{Hindsight, Replanned},
        convergence::Planned,
        fingerprint::unplanned_knowing,
        forecast::Simulation,
        health::ailing,
        invent::Inventor,
    },
    model::{health::Trouble, inspection::MoveProgress, reason::Reason, tree::Tree},
};

impl Verification<'_> {
    /// True too for a plan from format 1, which does not say.
    pub(super) fn has_new_settings(&self) -> bool {
        self.plan.settings != self.change.subject.settings()
    }

    /// Why the trouble of an unhealthy tree may not be the revision's doing.
    pub(super) async fn excuse(
        &self,
        live: &Tree,
        trouble: &Trouble,
        progress: MoveProgress<'_>,
    ) -> Result<Option<(MisgivingCause, String)>, ApiError> {
        let (ailing, resources) = (
            ailing(live, &self.look.platform.knowledge),
            live.resources(),
        );
        if ailing.is_empty() {
            let previous = progress
                .previous
                .filter(|name| *name != self.change.target.name());
            if preview::renders(self.look, live, previous).await? {
                // Crossplane backs off, so its error outlasts the function's absence.
                let is_over = live.object.is_unsynced()
                    && Reason::FunctionFailed.is(&trouble.reason)
                    && preview::renders(self.look, live, Some(self.change.target.name())).await?;
                return Ok(is_over.then(|| {
                    (
                        MisgivingCause::Outage,
                        "the target renders now, and Crossplane has yet to try it again".to_owned(),
                    )
                }));
            }
            let is_owners = progress.is_edited && !self.look.has_met_silence();
            let cause = if is_owners {
                MisgivingCause::Edit
            } else {
                MisgivingCause::Outage
            };
            return Ok(Some((
                cause,
                "its previous revision does not render now either".to_owned(),
            )));
        }
        let is_moved = |key: &String| {
            resources
                .get(key)
                .is_some_and(|tree| Planned::of(self.plan, key, &tree.object).is_touched())
        };
        let is_owners = progress.is_edited && !ailing.iter().any(is_moved);
        Ok(is_owners.then(|| {
            (
                MisgivingCause::Edit,
                format!(
                    "its owner has edited it, and the move does not change {}",
                    ailing.join(", ")
                ),
            )
        }))
    }

    /// The claim's plan, made again from how it is now. A claim that was not moved is compared with the target itself.
    pub(super) async fn plan_in_hindsight(
        &self,
        live: &Tree,
        progress: MoveProgress<'_>,
        surroundings: String,
    ) -> Result<Replanned, RenderError> {
        let (look, goal) = (self.look, self.change.target);
        let name = progress.previous.unwrap_or(goal.name());
        let previous = look.platform.revision(name).await?;
        let previous = previous.ok_or_else(|| {
            RenderError::cannot_compose(format!("its previous revision {name} does not exist"))
        })?;
        let (target, old) = (
            self.render_whole(live, goal).await?,
            self.render_whole(live, &previous).await?,
        );
        let again = preview::again(look, live, &previous, &old).await?;
        let has_new_settings = self.has_new_settings();
        let unedited = match progress.as_planned.filter(|_| has_new_settings) {
            Some(composite) => {
                let mut then = live.clone();
                let root = &mut Arc::make_mut(&mut then.object).0;
                root["spec"] = composite.0["spec"].clone();
                root["metadata"]["labels"] = composite.0["metadata"]["labels"].clone();
                Some(self.render_whole(&then, goal).await?.tree)
            }
            None => None,
        };
        let knowledge = &look.platform.knowledge;
        let hindsight = Hindsight {
            plan: self.plan,
            live,
            target: &target,
            previous: &old,
            previous_again: &again.tree,
            unedited: unedited.as_ref(),
            has_new_settings,
            is_edited: progress.is_edited || has_new_settings,
            knowledge,
            now: self.now,
        };
        let redactor = look.redactor(&[live, &target.tree, &old.tree]);
        let replanned = hindsight.replan(
            unplanned_knowing(self.plan, &target.tree, knowledge),
            &redactor,
        );
        let plan = PlanRecord {
            settings: self.change.subject.settings(),
            surroundings,
            ..replanned.plan
        };
        Ok(Replanned { plan, ..replanned })
    }

    async fn render_whole(
        &self,
        live: &Tree,
        revision: &Revision,
    ) -> Result<Simulation, RenderError> {
        Simulator::new(self.look, Inventor::First)
            .descending(&|_, _| true)
            .run(live, revision)
            .await
    }
}
