//! `revroll unpin`.

use anyhow::bail;

use super::{
    Answer, Connection,
    claim_edits::{Edit, EditOutcome, Selection},
};
use crate::{
    api::{policy::RolloutPolicy, selector::has_all},
    cluster::access::{ApiError, Reader},
    crossplane::{catalog::Layout, revision::Revision},
    decide::policy::pins::unpin_patch,
    model::claim::{Claim, UpdatePolicy},
};

/// Give Automatic back to the claims that revroll pinned
///
/// A claim that is not on the newest revision would jump to it with no gate. It stays pinned, with a warning and exit
/// status 3, unless --force is given.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll unpin postgres --dry-run
  revroll unpin postgres -l env=sandbox --force")]
pub struct UnpinArgs {
    #[command(flatten)]
    selection: Selection,
    /// Also unpin the claims that will jump to another revision
    #[arg(long)]
    force: bool,
}

pub async fn run(args: UnpinArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let (cluster, composition) = (connection.cluster().await?, &args.selection.composition);
    if !args.selection.dry_run && is_pinned_by_policy(&*cluster, composition).await? {
        bail!(
            "the RolloutPolicy {composition} would pin them again; set its `pin` to false, or delete it, first"
        );
    }
    let (inventory, claims) = args.selection.load(&*cluster).await?;
    let revisions = Revision::of(&*cluster, composition).await?;
    let decide = |claim: &Claim, resource_version: &str, layout: Layout| {
        let unpin = |message: String| {
            Edit::Patch(unpin_patch(claim, resource_version, layout.path()), message)
        };
        match (
            claim.pinned_from(),
            claim.manager(),
            jump(claim, &revisions),
        ) {
            (None, ..) if claim.policy() == UpdatePolicy::Automatic => {
                Edit::Leave(EditOutcome::Unchanged, "already Automatic".to_owned())
            }
            (None, ..) => Edit::Leave(
                EditOutcome::Unchanged,
                "Manual by its owner's choice".to_owned(),
            ),
            (_, Some(manager), _) => Edit::Leave(
                EditOutcome::Skipped,
                format!("{manager} declares its revision"),
            ),
            (.., None) => unpin("unpinned".to_owned()),
            (.., Some(to)) if args.force => unpin(format!("unpinned; jumps to {}", to.reference)),
            (.., Some(to)) => Edit::Leave(
                EditOutcome::Skipped,
                format!(
                    "would jump to {} with no gate; --force allows it",
                    to.reference
                ),
            ),
        }
    };
    Ok(args
        .selection
        .edit_all(&cluster, &inventory, &claims, &decide)
        .await?
        .into())
}

async fn is_pinned_by_policy(cluster: &dyn Reader, composition: &str) -> Result<bool, ApiError> {
    match cluster.get_typed::<RolloutPolicy>(None, composition).await {
        Err(ApiError::UnknownKind(_)) => Ok(false),
        other => Ok(other?.is_some_and(|policy| policy.spec.pin)),
    }
}

/// The revision that Automatic would choose, if the claim is not on it.
fn jump<'a>(claim: &Claim, revisions: &'a [Revision]) -> Option<&'a Revision> {
    let chosen = revisions
        .iter()
        .rev()
        .find(|revision| has_all(&revision.object.labels(), claim.revision_selector()));
    chosen.filter(|revision| claim.current() != Some(revision.name()))
}
