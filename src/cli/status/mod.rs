//! `revroll status`.

mod args;
mod many_clusters;
mod one_cluster;
mod present;

use super::{Answer, Connection, spread::Spread};

pub use self::args::StatusArgs;

pub async fn run(args: StatusArgs, connection: &Connection) -> anyhow::Result<Answer> {
    match Spread::of(connection, &args.run).await? {
        Some(spread) => many_clusters::run(&args, spread, connection).await,
        None => one_cluster::run(&args, connection).await,
    }
}
