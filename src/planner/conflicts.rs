//! Rendering with an owner's settings disturbed, to find those that the target stops honouring.

use std::sync::Arc;

use crate::{
    cluster::access::ApiError,
    crossplane::{
        render::{Look, simulate::Simulator},
        revision::Revision,
    },
    decide::resources::{
        conflict::{
            Disturbance, Setting, Trial, is_overridden, overridden_message, settings, suspects,
        },
        diff::Difference,
        invent::Inventor,
    },
    model::{object::Object, redact::Redactor, tree::Tree},
};

/// A revision, the tree that it starts from, and its first pass over that.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub look: &'a Look<'a>,
    pub revision: &'a Revision,
    pub start: &'a Tree,
    pub plain: &'a Tree,
}

pub struct Search<'a> {
    pub claim: &'a Object,
    pub live: &'a Tree,
    pub current: Side<'a>,
    pub target: Side<'a>,
    pub redactor: &'a Redactor,
}

impl Search<'_> {
    /// One sentence for each setting that decides one of `changes` today, and would not under the target.
    pub async fn overridden_settings(
        &self,
        changes: &[Difference],
    ) -> Result<Vec<String>, ApiError> {
        let (settings, suspects) = (
            settings(self.claim, self.live),
            suspects(changes, self.current.plain, self.target.plain),
        );
        if settings.is_empty() || suspects.is_empty() {
            return Ok(Vec::new());
        }
        // Most changes owe nothing to any setting, which one render with all of them disturbed can show.
        if settings.len() > 1 && self.is_independent(&settings, &suspects).await? {
            return Ok(Vec::new());
        }
        let mut found = Vec::new();
        for setting in &settings {
            found.extend(self.overridden(setting, &suspects).await?);
        }
        Ok(found)
    }

    async fn is_independent(
        &self,
        settings: &[Setting],
        suspects: &[&Difference],
    ) -> Result<bool, ApiError> {
        for probe in probes(settings) {
            let Some(disturbed) = self.render(self.current, settings, probe).await? else {
                return Ok(false);
            };
            let (trial, present) = (
                Trial {
                    plain: self.current.plain,
                    disturbed: &disturbed,
                },
                disturbed.resources(),
            );
            if suspects
                .iter()
                .any(|change| !present.contains_key(&change.resource) || trial.moves(change))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn overridden(
        &self,
        setting: &Setting,
        suspects: &[&Difference],
    ) -> Result<Option<String>, ApiError> {
        let one = std::slice::from_ref(setting);
        for probe in probes(one) {
            let today = self.render(self.current, one, probe).await?;
            let is_decided = |change: &&Difference| match &today {
                Some(disturbed) => Trial {
                    plain: self.current.plain,
                    disturbed,
                }
                .moves(change),
                None => change.from.as_ref() == Some(&setting.value),
            };
            let decided: Vec<&Difference> = suspects.iter().copied().filter(is_decided).collect();
            if !decided.is_empty() {
                let then = self.render(self.target, one, probe).await?;
                let trial = then.as_ref().map(|disturbed| Trial {
                    plain: self.target.plain,
                    disturbed,
                });
                let lost = decided
                    .into_iter()
                    .find(|change| is_overridden(setting, change, trial.as_ref()));
                return Ok(lost.map(|change| {
                    overridden_message(
                        self.claim,
                        setting,
                        change,
                        &self.live.resources(),
                        self.redactor,
                    )
                }));
            }
        }
        Ok(None)
    }

    /// `None` if the pipeline rejects the disturbed claim.
    async fn render(
        &self,
        side: Side<'_>,
        settings: &[Setting],
        probe: Disturbance,
    ) -> Result<Option<Tree>, ApiError> {
        let mut disturbed = side.start.clone();
        settings
            .iter()
            .filter(|setting| setting.allows(probe))
            .for_each(|setting| setting.disturb(Arc::make_mut(&mut disturbed.object), probe));
        disturbed
            .schema
            .fill_defaults(&mut Arc::make_mut(&mut disturbed.object).0);
        let simulation = Simulator::new(side.look, Inventor::First)
            .run_for(&disturbed, side.revision, Some(1))
            .await;
        match simulation {
            Ok(simulation) => Ok(Some(simulation.tree)),
            Err(error) => side.look.go_on_after(error).map(|_| None),
        }
    }
}

/// Removing a setting finds a pipeline that asks only whether it is there.
fn probes(settings: &[Setting]) -> Vec<Disturbance> {
    [Disturbance::Alter, Disturbance::Remove]
        .into_iter()
        .filter(|probe| settings.iter().any(|setting| setting.allows(*probe)))
        .collect()
}
