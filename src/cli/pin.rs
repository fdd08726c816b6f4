//! `revroll pin`.

use std::time::Instant;

use super::{
    Answer, Connection,
    claim_edits::{Edit, EditOutcome, Selection},
    output,
};
use crate::{
    api::{duration::Duration, text::some_of},
    cluster::access::Reader,
    crossplane::catalog::Layout,
    decide::{
        policy::pins::{Pin, pin, would_jump},
        promotion::patch::pin_patch,
    },
    model::claim::Claim,
};

const POLL: Duration = Duration::from_millis(500);

/// Take claims off Automatic without moving them
///
/// Returns once every composite shows Manual, so that it is then safe to publish. Exits with 3 if some claim would
/// still jump. A RolloutPolicy does the same for future claims too.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll pin postgres --dry-run
  revroll pin postgres && kubectl apply -f composition.yaml")]
pub struct PinArgs {
    #[command(flatten)]
    selection: Selection,
    /// How long to wait for Crossplane to carry the pins to the composites; 0 does not wait
    #[arg(long, default_value = "2m", value_name = "DURATION")]
    timeout: Duration,
}

pub async fn run(args: PinArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let cluster = connection.cluster().await?;
    let (inventory, claims) = args.selection.load(&*cluster).await?;
    let all_done = args
        .selection
        .edit_all(&cluster, &inventory, &claims, &decide)
        .await?;
    if args.selection.dry_run || args.timeout == Duration::ZERO {
        return Ok(all_done.into());
    }
    let lagging = wait_for_composites(&*cluster, &args).await?;
    if !lagging.is_empty() {
        output::note(format!(
            "After {} these still show Automatic on their composite, so do not publish yet: {}\nIs the claim paused, or \
             Crossplane down?",
            args.timeout,
            some_of(&lagging)
        ));
    }
    Ok((all_done && lagging.is_empty()).into())
}

fn decide(claim: &Claim, resource_version: &str, layout: Layout) -> Edit {
    match pin(claim, None) {
        Pin::Write(revision) => Edit::Patch(
            pin_patch(claim, resource_version, layout.path(), revision),
            "pinned".to_owned(),
        ),
        Pin::Managed(manager) => Edit::Leave(
            EditOutcome::Skipped,
            format!("{manager} declares Automatic or the revision"),
        ),
        Pin::Done | Pin::Syncing | Pin::Relay(_) => {
            Edit::Leave(EditOutcome::Unchanged, "already Manual".to_owned())
        }
        Pin::Nothing if claim.is_deleting() => {
            Edit::Leave(EditOutcome::Unchanged, "being deleted".to_owned())
        }
        Pin::Nothing => Edit::Leave(
            EditOutcome::Skipped,
            "it has no revision yet; try again".to_owned(),
        ),
    }
}

/// The claims whose pin has not arrived in time.
async fn wait_for_composites(cluster: &dyn Reader, args: &PinArgs) -> anyhow::Result<Vec<String>> {
    let started = Instant::now();
    loop {
        let (_, claims) = args.selection.load(cluster).await?;
        let lagging = claims
            .iter()
            .filter(|claim| would_jump(claim) && pin(claim, None) == Pin::Syncing);
        let lagging: Vec<String> = lagging.map(|claim| claim.reference().to_string()).collect();
        if lagging.is_empty() || started.elapsed() >= args.timeout.std() {
            return Ok(lagging);
        }
        tokio::time::sleep(POLL.std()).await;
    }
}
