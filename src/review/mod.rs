//! Plans what applying a set of manifests would do: the runs that it calls for, and what changes with no run.

mod at_once;
mod differences;
mod functions;
mod moves;
mod sorting;

use std::sync::Arc;

use jiff::Timestamp;

use self::{differences::Differences, sorting::Sorted};
use crate::{
    api::policy::RolloutPolicy,
    cluster::access::{Reader, if_served},
    crossplane::{functions::dial::FunctionAddress, inventory::Inventory},
    decide::{
        plan::run_plan::{RunPlan, Verdict},
        spec::validate,
    },
    manifest::{Invalid, folder::Manifests},
    model::unpinned::UnpinnedInput,
    planner::live_inspector::LiveInspector,
};

/// What is to be planned.
#[derive(Clone, Copy)]
pub(crate) struct Brief<'a> {
    pub manifests: &'a Manifests,
    /// Only this Composition, whose newest revision is planned even if no manifest changes it.
    pub composition: Option<&'a str>,
    pub functions: &'a [FunctionAddress],
}

#[derive(Default)]
pub(crate) struct Review {
    pub plans: Vec<ReviewedPlan>,
    /// What stands in the way, apart from the plans.
    pub blockers: Vec<String>,
    pub notes: Vec<String>,
}

pub(crate) struct ReviewedPlan {
    pub composition: String,
    /// It happens as the manifests are applied, and no run stands before it.
    pub is_at_once: bool,
    pub plan: RunPlan,
    pub inputs: Vec<UnpinnedInput>,
}

impl Review {
    pub fn verdict(&self) -> Verdict {
        let passes = self.blockers.is_empty()
            && self
                .plans
                .iter()
                .all(|one| one.plan.verdict() == Verdict::Pass);
        if passes {
            Verdict::Pass
        } else {
            Verdict::Blocked
        }
    }
}

/// One review under way.
struct Reviewing<'a> {
    brief: Brief<'a>,
    sorted: Sorted<'a>,
    differences: Differences,
    inventory: Inventory,
    /// The cluster as it is, and as it would be.
    reader: Arc<dyn Reader>,
    after: LiveInspector,
    /// Renders today's side with the first, and the target side with the second.
    inspector: LiveInspector,
    now: Timestamp,
}

pub(crate) async fn review(
    brief: Brief<'_>,
    mut inspector: LiveInspector,
) -> anyhow::Result<Review> {
    let reader = Arc::clone(&inspector.platform().reader);
    let inventory = Inventory::load(&*reader, None).await?;
    let mut review = Review::default();
    let sorted = Sorted::of(brief.manifests, &inventory.catalog, &mut review.notes)?;
    let mut differences = Differences::find(
        inspector.platform(),
        &inventory.catalog,
        &sorted,
        &mut review,
    )
    .await?;
    functions::compare(
        inspector.platform(),
        brief,
        &sorted,
        &inventory,
        &mut differences,
        &mut review,
    )
    .await?;
    let after = inspector.after(&differences.proposal);
    inspector.propose(differences.proposal.clone()).await?;
    let reviewing = Reviewing {
        brief,
        sorted,
        differences,
        inventory,
        reader,
        after,
        inspector,
        now: Timestamp::now(),
    };
    reviewing.plan_at_once(&mut review).await?;
    reviewing.plan_moves(&mut review).await?;
    Ok(review)
}

impl Reviewing<'_> {
    fn covers(&self, composition: &str) -> bool {
        self.brief
            .composition
            .is_none_or(|only| only == composition)
    }

    async fn policy(&self, composition: &str) -> anyhow::Result<Option<RolloutPolicy>> {
        policy_after(&*self.reader, &self.sorted, composition).await
    }
}

/// The Composition's policy, with its spec from the manifests if they have one.
async fn policy_after(
    reader: &dyn Reader,
    sorted: &Sorted<'_>,
    composition: &str,
) -> anyhow::Result<Option<RolloutPolicy>> {
    let stored: Option<RolloutPolicy> = if_served(reader.get_typed(None, composition).await)?;
    let Some(document) = sorted
        .policies
        .iter()
        .find(|policy| policy.object.name() == composition)
    else {
        return Ok(stored);
    };
    let policy: RolloutPolicy = document.typed()?;
    Invalid::unless_sound(document, &validate::policy_problems(&policy.spec))?;
    Ok(Some(RolloutPolicy {
        status: stored.and_then(|stored| stored.status),
        ..policy
    }))
}
