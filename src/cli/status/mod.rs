//! `revroll status`.

mod args;
mod many_clusters;
mod one_cluster;
pub(super) mod platform;
mod present;

pub use self::args::StatusArgs;
use super::{Answer, Connection, spread::Spread};

pub async fn run(args: StatusArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let Some(name) = &args.run else {
        return platform::run(args.output, connection).await;
    };
    match Spread::of(connection, name).await? {
        Some(spread) => many_clusters::run(&args, spread, connection).await,
        None => one_cluster::run(name, &args, connection).await,
    }
}
