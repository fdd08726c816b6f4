//! `revroll plan`.

mod args;
mod many_clusters;
mod one_cluster;

use self::args::Files;
pub use self::args::PlanArgs;
use super::{Answer, connection::Connection};

pub async fn run(args: PlanArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let files = Files::read(&args)?;
    match many_clusters::run(&args, &files, connection).await? {
        Some(answer) => Ok(answer),
        None => one_cluster::run(&args, &files, connection).await,
    }
}
