//! `revroll rollback`.

use anyhow::bail;

use super::{
    Answer, Connection,
    follow_up::{FollowUp, require_stopped},
    output, runs,
};
use crate::{
    api::{
        plan::RollbackVerdict,
        promotion::ClaimPromotion,
        text::{counted, some_of},
    },
    decide::{
        fleet,
        run::{
            follow_up,
            rollback::{rollback_verdict, was_moved},
        },
    },
};

/// Take the claims that a run moved back to where each was, as a new run, and print its name
///
/// A claim whose move the provider may not be able to undo stays, as RollbackUnsafe, unless it is named.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll status --watch \"$(revroll rollback postgres-r9)\"
  revroll rollback postgres-r9 --allow-unsafe shop/orders")]
pub struct RollbackArgs {
    #[command(flatten)]
    follow_up: FollowUp,
    /// A claim, as NAMESPACE/NAME, that goes back although its rollback verdict is not Safe; may be repeated
    #[arg(long, value_name = "CLAIM", value_delimiter = ',')]
    allow_unsafe: Vec<String>,
}

pub async fn run(args: RollbackArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let cluster = connection.cluster().await?;
    if let Some((earlier, name)) = args
        .follow_up
        .earlier_fleet(&*cluster, connection, "rollback")
        .await?
    {
        let status = earlier.status.clone().unwrap_or_default();
        if status.counts.verified == 0 && !status.slots.iter().any(|slot| slot.released) {
            bail!(
                "{} let no cluster move a claim, so there is nothing to roll back",
                earlier.name()
            );
        }
        let mut rollback = fleet::follow_up::rollback(&earlier, &name);
        rollback.spec.template.allow_unsafe = args.allow_unsafe;
        return args.follow_up.create(&cluster, &rollback).await;
    }
    let earlier = runs::load_or_recover(&*cluster, &args.follow_up.run).await?;
    require_stopped(&earlier, connection)?;
    let mut moved = runs::promotions(&*cluster, &earlier).await?;
    moved.retain(|promotion| was_moved(promotion) || promotion.spec.repair);
    let (name, claims): (&str, Vec<String>) =
        (earlier.name(), moved.iter().map(claim_name).collect());
    if moved.is_empty() {
        bail!("{name} moved no claim, so there is nothing to roll back");
    }
    if let Some(unknown) = args
        .allow_unsafe
        .iter()
        .find(|claim| !claims.contains(claim))
    {
        bail!(
            "--allow-unsafe: {name} moved no claim {unknown:?}; it moved {}",
            some_of(&claims)
        );
    }
    let (going, staying): (Vec<&ClaimPromotion>, Vec<&ClaimPromotion>) =
        moved.iter().partition(|promotion| {
            rollback_verdict(promotion) == RollbackVerdict::Safe
                || args.allow_unsafe.contains(&claim_name(promotion))
        });
    tell_who_goes(&going);
    warn_of_unsafe(&staying);
    let mut rollback = follow_up::rollback(
        &earlier,
        &args.follow_up.name(&*cluster, &earlier, "rollback").await?,
    );
    rollback.spec.allow_unsafe = args.allow_unsafe;
    args.follow_up.create(&cluster, &rollback).await
}

fn claim_name(promotion: &ClaimPromotion) -> String {
    promotion.spec.claim.to_string()
}

fn tell_who_goes(going: &[&ClaimPromotion]) {
    let ways: Vec<String> = going
        .iter()
        .filter_map(|promotion| {
            let previous = promotion.status.as_ref()?.previous.as_ref()?;
            Some(format!(
                "{} to revision {}",
                claim_name(promotion),
                previous.revision
            ))
        })
        .collect();
    if !ways.is_empty() {
        output::note(format!(
            "To go back, unless a fresh plan objects: {}. {}",
            counted(ways.len(), "claim"),
            some_of(&ways)
        ));
    }
}

fn warn_of_unsafe(staying: &[&ClaimPromotion]) {
    let Some(first) = staying.first() else { return };
    let because = first
        .plan()
        .map(|plan| plan.rollback.because.join("; ") + &plan.rollback.backup_advice())
        .unwrap_or_default();
    let names: Vec<String> = staying.iter().copied().map(claim_name).collect();
    output::note(format!(
        "warning: {} will stay as RollbackUnsafe unless named with --allow-unsafe: {}\n  {} is {}: {because}",
        counted(staying.len(), "claim"),
        some_of(&names),
        claim_name(first),
        rollback_verdict(first),
    ));
}
