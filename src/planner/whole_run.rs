//! The one planner, shared by `revroll plan` and the controller. It only reads.

use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::{
    inspector::{Aids, Inspector, Move},
    one_claim::{Case, assess_with},
    precedents::Precedents,
    read_ahead,
    survey::Survey,
};
use crate::{
    api::{gate::Gate, reference::ObjectRef, rollout::RevisionRollout, strategy::Cohort},
    cluster::{
        access::{ApiError, Reader},
        cached_reader::CachedReader,
        stored_plans::try_to_make_whole,
    },
    crossplane::{claim_reader, revision::Revision, subject::Subject},
    decide::{
        plan::{
            claim_plan::{ClaimInputs, Entrance, TargetRevision},
            cohorts, collisions,
            run_plan::{ClaimPlan, RunPlan, foreseen_halt},
        },
        promotion::record,
        spec::{
            rules::{RunRules, effective_rules},
            warnings::unguarded,
        },
    },
    model::{claim::Claim, inspection::Preview, key_map::KeyMap},
};

const CLAIMS_AT_ONCE: usize = 16;

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub reader: &'a dyn Reader,
    pub inspector: &'a dyn Inspector,
    pub now: Timestamp,
}

/// Told how many claims are planned, out of how many.
pub type OnProgress<'a> = &'a (dyn Fn(usize, usize) + Sync);

/// One run's view of the cluster.
struct Planning<'a> {
    planner: Planner<'a>,
    run: &'a RevisionRollout,
    rules: &'a RunRules,
    target: Option<&'a Revision>,
    survey: &'a Survey,
    entrants: Vec<(ObjectRef, Entrance)>,
    listed: Option<&'a CachedReader>,
    precedents: Precedents,
}

/// Drops what only a move is checked against.
fn to_show(mut plan: ClaimPlan) -> ClaimPlan {
    plan.preview.record.changes = Vec::new();
    plan.preview.record.fingerprints = Default::default();
    plan.preview.changes.shrink_to_fit();
    plan.fits.shrink_to_fit();
    plan
}

impl Planner<'_> {
    /// `run` has been through `target::prepare`. `target` is absent for a rollback, and need not be published.
    pub async fn plan(
        self,
        run: &RevisionRollout,
        target: Option<&Revision>,
        on_progress: OnProgress<'_>,
    ) -> Result<RunPlan, ApiError> {
        self.plan_keeping(run, target, None, on_progress, |plan| plan)
            .await
    }

    /// As `plan`, but keeps of each claim only what a report shows.
    pub(crate) async fn plan_to_show(
        self,
        run: &RevisionRollout,
        target: Option<&Revision>,
        on_progress: OnProgress<'_>,
    ) -> Result<RunPlan, ApiError> {
        self.plan_keeping(run, target, None, on_progress, to_show)
            .await
    }

    /// As `plan`, but keeps of each claim only what its promotion stores, so that a large fleet's plan stays small.
    pub async fn plan_to_store(
        self,
        run: &RevisionRollout,
        target: Option<&Revision>,
    ) -> Result<RunPlan, ApiError> {
        self.plan_keeping(run, target, None, &|_, _| {}, record::essentials)
            .await
    }

    /// A claim is read from `listed` first, and anew unless it then awaits its turn. `keep` gets each plan as it is made.
    pub(crate) async fn plan_keeping(
        self,
        run: &RevisionRollout,
        target: Option<&Revision>,
        listed: Option<&CachedReader>,
        on_progress: OnProgress<'_>,
        keep: impl FnMut(ClaimPlan) -> ClaimPlan,
    ) -> Result<RunPlan, ApiError> {
        let rules =
            RunRules::of(run).map_err(|problem| ApiError::Malformed(problem.to_string()))?;
        let mut survey = Survey::take(self.reader, run, &rules, target).await?;
        let planning = Planning {
            planner: self,
            run,
            rules: &rules,
            target,
            entrants: survey
                .take_claims(|claim| Some((claim.reference().clone(), Entrance::First))),
            survey: &survey,
            listed,
            precedents: Precedents::default(),
        };
        let entrants: Vec<&ObjectRef> = planning.entrants.iter().map(|(claim, _)| claim).collect();
        read_ahead::announce(
            listed.map_or(self.reader, |listed| listed),
            &survey.catalog,
            &entrants,
        )
        .await;
        let (mut claims, refusal) = planning.plan_each(on_progress, keep).await?;
        // What keeps revroll from every claim is a matter of its own rights, and no claim's.
        if let Some(error) = refusal.filter(|_| {
            claims
                .iter()
                .all(|claim| claim.preview.record.digest.is_empty())
        }) {
            return Err(error);
        }
        let shared = collisions::object(&mut claims);
        cohorts::assign(&rules.cohorts, run.spec.strategy.on_blocked, &mut claims);
        let halt = foreseen_halt(run, &rules, &claims);
        let target = target.map(|target| target.reference.clone());
        Ok(RunPlan {
            target,
            course: rules,
            claims,
            halt,
            warnings: unguarded(&effective_rules(run), &run.spec.target)
                .map(str::to_owned)
                .into_iter()
                .chain(survey.warnings)
                .chain(shared)
                .collect(),
        })
    }

    /// Plans the claims that `is_late` picks, for the last cohort.
    pub async fn plan_late(
        self,
        run: &RevisionRollout,
        rules: &RunRules,
        target: &Revision,
        is_late: &(dyn Fn(&Claim) -> bool + Sync),
    ) -> Result<Vec<ClaimPlan>, ApiError> {
        self.plan_under_way(run, rules, Some(target), &|claim| {
            is_late(claim).then_some(Entrance::Late)
        })
        .await
    }

    /// Plans the claims that `entrance` has a place for, in a run that has begun.
    pub(crate) async fn plan_under_way(
        self,
        run: &RevisionRollout,
        rules: &RunRules,
        target: Option<&Revision>,
        entrance: &(dyn Fn(&Claim) -> Option<Entrance> + Sync),
    ) -> Result<Vec<ClaimPlan>, ApiError> {
        let mut survey = Survey::take(self.reader, run, rules, target).await?;
        let planning = Planning {
            planner: self,
            run,
            rules,
            target,
            entrants: survey
                .take_claims(|claim| Some((claim.reference().clone(), entrance(claim)?))),
            survey: &survey,
            listed: None,
            precedents: Precedents::default(),
        };
        let (mut claims, _) = planning.plan_each(&|_, _| {}, record::essentials).await?;
        let roomy: Vec<Cohort> = rules
            .cohorts
            .iter()
            .map(|cohort| Cohort {
                size: None,
                ..cohort.clone()
            })
            .collect();
        collisions::object(&mut claims);
        cohorts::assign(&roomy, run.spec.strategy.on_blocked, &mut claims);
        Ok(claims)
    }
}

impl Planning<'_> {
    /// With one of the errors that made a claim inaccessible.
    async fn plan_each(
        &self,
        on_progress: OnProgress<'_>,
        mut keep: impl FnMut(ClaimPlan) -> ClaimPlan,
    ) -> Result<(Vec<ClaimPlan>, Option<ApiError>), ApiError> {
        let mut refusal: Option<ApiError> = None;
        let total = self.entrants.len();
        let mut planned = stream::iter(0..total)
            .map(|index| self.plan_claim(index))
            .buffer_unordered(CLAIMS_AT_ONCE);
        let (mut claims, mut done): (Vec<ClaimPlan>, usize) = (Vec::with_capacity(total), 0);
        while let Some(plan) = planned.next().await {
            if let Some((plan, error)) = plan? {
                claims.push(keep(plan));
                refusal = refusal.or(error);
            }
            done += 1;
            on_progress(done, total);
        }
        Ok((claims, refusal))
    }

    /// `None` for a claim that has gone since the survey. The error is why it is inaccessible.
    async fn plan_claim(
        &self,
        index: usize,
    ) -> Result<Option<(ClaimPlan, Option<ApiError>)>, ApiError> {
        if self.listed.is_some() {
            let planned = self.plan_as_read(index, self.listed).await?;
            // A list may be minutes old, so only a claim that its turn reads anew is planned from one.
            let awaits_turn = |plan: &ClaimPlan| {
                plan.hold.is_none()
                    && plan.legacy.verified_by.is_none()
                    && !plan.preview.is_provisional
                    && plan.fits.iter().all(|fit| fit.objection.is_none())
            };
            if planned.as_ref().is_some_and(|(plan, _)| awaits_turn(plan)) {
                return Ok(planned);
            }
        }
        self.plan_as_read(index, None).await
    }

    async fn plan_as_read(
        &self,
        index: usize,
        listed: Option<&CachedReader>,
    ) -> Result<Option<(ClaimPlan, Option<ApiError>)>, ApiError> {
        let Self {
            planner:
                Planner {
                    reader,
                    inspector,
                    now,
                },
            run,
            rules,
            survey,
            ..
        } = *self;
        let Some((reference, entrance)) = self.entrants.get(index) else {
            return Ok(None);
        };
        // A claim may be planned anew because its own trials have found what a precedent did not.
        let precedents = (*entrance == Entrance::First).then_some(&self.precedents);
        let aids = Aids {
            reader: listed.map(|listed| listed as _),
            precedents,
        };
        let source: &dyn Reader = listed.map_or(reader, |listed| listed);
        let Some(subject) = Subject::load(source, &survey.catalog, reference).await? else {
            return Ok(None);
        };
        let Some(claim) = claim_reader::claim_of(&subject, &survey.catalog) else {
            return Ok(None);
        };
        let uid = &claim.reference().uid;
        let (previous, undone) = (survey.returns.get(uid), survey.undone_move(uid));
        let target = self
            .target
            .or_else(|| survey.revisions.get(&previous?.name));
        let current = claim.current().and_then(|name| survey.revisions.get(name));
        let kin = survey.kin(&claim)?;
        let inputs = ClaimInputs {
            run,
            rules,
            history: &survey.history,
            claim: &claim,
            kin: &kin,
            namespace: claim
                .reference()
                .namespace
                .as_ref()
                .and_then(|name| survey.namespaces.get(name)),
            current: current.map(|revision| &revision.reference),
            target: target.map(|revision| TargetRevision {
                reference: &revision.reference,
                created: revision.object.created(),
                is_renumbered: revision.object.generation() > 1,
            }),
            previous,
            undone,
            entrance: *entrance,
            now,
        };
        let Some(mut outline) = inputs.outline() else {
            return Ok(None);
        };
        try_to_make_whole(reader, outline.legacy.plan.as_mut()).await?;
        let Some(target) = target else {
            return Ok(Some((outline, None)));
        };
        let mut undoes = undone.and_then(|undone| undone.plan.clone());
        try_to_make_whole(reader, undoes.as_mut()).await?;
        let undoes = undoes.map(KeyMap::undone);
        let change = Move {
            catalog: &survey.catalog,
            subject: &subject,
            target,
            undoes: undoes.as_ref(),
            measures: &rules.measures,
            moved: &run.spec.moved,
        };
        let case = Case {
            run,
            course: rules,
            change,
            claim: &claim,
            kin: &kin,
            current,
            repair: outline.legacy.repair,
            is_health_judged: false,
            last_run: outline.legacy.last_run,
            now,
        };
        let judge = |preview: &Preview, gates: &[Gate]| inspector.judge(change, preview, gates);
        match assess_with(inspector, &case, aids).await {
            Ok(assessment) => Ok(Some((inputs.complete(outline, assessment, judge), None))),
            Err(error) if error.is_transient() => Err(error),
            Err(error) => Ok(Some((
                inputs.inaccessible(outline, &error.to_string()),
                Some(error),
            ))),
        }
    }
}
