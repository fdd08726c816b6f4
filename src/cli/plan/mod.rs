//! `revroll plan`.

mod args;
mod manifests;
mod many_clusters;
mod one_cluster;

pub use self::args::PlanArgs;
use self::args::PlanInput;
use super::{Answer, connection::Connection};

pub async fn run(args: PlanArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let files = match PlanInput::read(&args)? {
        PlanInput::Run(files) => files,
        PlanInput::Manifests(manifests, knowledge) => {
            return manifests::run(&args, &manifests, &knowledge, connection).await;
        }
    };
    match many_clusters::run(&args, &files, connection).await? {
        Some(answer) => Ok(answer),
        None => one_cluster::run(&args, &files, connection).await,
    }
}
