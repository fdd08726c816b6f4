//! `revroll status`.

mod args;
mod many_clusters;
mod one_cluster;
mod present;

pub use self::args::StatusArgs;
use super::{Answer, Connection, spread::Spread};

pub async fn run(args: StatusArgs, connection: &Connection) -> anyhow::Result<Answer> {
    match Spread::of(connection, &args.run).await? {
        Some(spread) => many_clusters::run(&args, spread, connection).await,
        None => one_cluster::run(&args, connection).await,
    }
}
