//! `revroll retry`.

use super::{
    Answer, Connection,
    follow_up::{FollowUp, require_stopped},
    runs,
};
use crate::decide::{fleet, run::follow_up};

/// Start a stopped run again as a new run, and print its name
///
/// The new run takes over from a halt, tries a failed claim first, and collects holdouts whose reason has cleared.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll status --watch \"$(revroll retry postgres-r9)\"
  revroll retry postgres-r9 --override-windows 'incident 4711'")]
pub struct RetryArgs {
    #[command(flatten)]
    follow_up: FollowUp,
    /// Verify claims that are on the target as they are now, even if they jumped there or differ from their plan
    #[arg(long)]
    adopt: bool,
    /// Take the revision for a fix: move unhealthy claims first, rather than hold them
    #[arg(long)]
    repair: bool,
    /// Ignore the run's and the owners' windows, recording this reason
    #[arg(long, value_name = "REASON")]
    override_windows: Option<String>,
}

pub async fn run(args: RetryArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let cluster = connection.cluster().await?;
    if let Some((earlier, name)) = args
        .follow_up
        .earlier_fleet(&*cluster, connection, "retry")
        .await?
    {
        if args.repair {
            return Err(super::Usage(
                "--repair is for one cluster's run; give it that run's name and --context"
                    .to_owned(),
            )
            .into());
        }
        let mut retry = fleet::follow_up::retry(&earlier, &name);
        retry.spec.template.adopt |= args.adopt;
        retry.spec.template.override_windows = args.override_windows;
        return args.follow_up.create(&cluster, &retry).await;
    }
    let earlier = runs::load(&*cluster, &args.follow_up.run).await?;
    require_stopped(&earlier, connection)?;
    let mut retry = follow_up::retry(
        &earlier,
        &args.follow_up.name(&*cluster, &earlier, "retry").await?,
    );
    retry.spec.adopt |= args.adopt;
    retry.spec.repair |= args.repair;
    retry.spec.override_windows = args.override_windows;
    args.follow_up.create(&cluster, &retry).await
}
