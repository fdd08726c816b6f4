//! Plans what happens to a claim that no run moves: on its own revision, or as it is created.

use super::{inspector::Move, one_claim::variables, whole_run::Planner};
use crate::{
    api::{reference::ObjectRef, rollout::RevisionRollout},
    cluster::access::ApiError,
    crossplane::{catalog::Catalog, revision::Revision, subject::Subject},
    decide::{
        plan::{allow_list::DEFAULT_GATE, run_plan::ClaimPlan, team_rules::apply_rules},
        spec::rules::{ONLY_COHORT, RunRules},
    },
    model::{
        health::Trouble,
        inspection::{Objection, Preview},
        reason::Reason,
    },
};

/// `None` for a claim that has gone.
pub(super) async fn preview_in_place(
    planner: Planner<'_>,
    catalog: &Catalog,
    claim: &ObjectRef,
) -> Result<Option<Preview>, ApiError> {
    let Some(subject) = Subject::load(planner.reader, catalog, claim).await? else {
        return Ok(None);
    };
    let target = revision_named(planner, subject.revision()).await?;
    let change = Move {
        catalog,
        subject: &subject,
        target: &target,
        undoes: None,
        measures: &[],
        moved: &[],
    };
    planner.inspector.preview(change).await.map(Some)
}

pub(crate) async fn revision_named(
    planner: Planner<'_>,
    name: Option<&str>,
) -> Result<Revision, ApiError> {
    let name = name.ok_or_else(|| ApiError::Malformed("it has no revision".to_owned()))?;
    let revision = Revision::get(planner.reader, name).await?;
    revision.ok_or_else(|| ApiError::Malformed(format!("its revision {name} does not exist")))
}

/// Judges claims by the allow lists and rules of `run`, which has no cohorts.
#[derive(Clone, Copy)]
pub(crate) struct InPlace<'a> {
    pub planner: Planner<'a>,
    pub catalog: &'a Catalog,
    pub run: &'a RevisionRollout,
    pub rules: &'a RunRules,
}

impl InPlace<'_> {
    /// No hold keeps such a change from a claim, so one that cannot be planned is blocked.
    pub async fn plan(
        self,
        subject: &Subject,
        target: Result<Revision, ApiError>,
    ) -> Result<ClaimPlan, ApiError> {
        let outline = ClaimPlan {
            claim: subject.claim.reference(),
            from: subject.revision().unwrap_or_default().to_owned(),
            cohort: ONLY_COHORT.to_owned(),
            ..ClaimPlan::default()
        };
        let judged = match &target {
            Ok(target) => self.judge(subject, target).await,
            Err(error) => Err(error.clone()),
        };
        let target = target.map(|target| target.reference).unwrap_or_default();
        let from_revision = Some(target.clone()).filter(|target| target.name == outline.from);
        let (preview, objection) = match judged {
            Ok(judged) => judged,
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => {
                let trouble = Trouble::new(
                    Reason::PlanIncomplete,
                    format!("it cannot be planned: {error}"),
                );
                (
                    Preview::default(),
                    Some(Objection {
                        gate: DEFAULT_GATE.to_owned(),
                        trouble,
                    }),
                )
            }
        };
        Ok(ClaimPlan {
            from_revision,
            target,
            preview,
            objection,
            ..outline
        })
    }

    async fn judge(
        self,
        subject: &Subject,
        target: &Revision,
    ) -> Result<(Preview, Option<Objection>), ApiError> {
        let inspector = self.planner.inspector;
        let change = Move {
            catalog: self.catalog,
            subject,
            target,
            undoes: None,
            measures: &[],
            moved: &[],
        };
        let mut preview = inspector.preview(change).await?;
        apply_rules(
            &self.rules.rules,
            &variables(self.run, subject, target, &preview.changes),
            None,
            &mut preview,
        );
        let objection = inspector
            .judge(change, &preview, &self.rules.gates_of(ONLY_COHORT))
            .or_else(|| preview.objection.clone())
            .or_else(|| preview.denial.clone());
        Ok((preview, objection))
    }
}
