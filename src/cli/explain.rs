//! `revroll explain`.

use anyhow::{Context, bail};
use serde_json::json;

use super::{
    Answer,
    connection::Connection,
    output::{self, Output},
    own_claim::OwnClaim,
    runs,
};
use crate::{
    api::{claim_notice::ClaimNotice, reference::Kind, text::some_of},
    cluster::access::{Reader, typed},
    report::{notice, table::Table},
};

/// Tell a claim's owner what is coming, roughly when, and how it went
///
/// Reads the claim's ClaimNotice, for which the view role in its namespace is enough.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  revroll explain orders -n shop\n  revroll explain database/orders -n shop -o json"
)]
pub struct ExplainArgs {
    #[command(flatten)]
    claim: OwnClaim,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: ExplainArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let (cluster, namespace) = (
        connection.cluster().await?,
        args.claim.namespace(connection).await?,
    );
    let listed = cluster
        .list(&Kind::of::<ClaimNotice>(), Some(&namespace), "")
        .await
        .map_err(runs::explain);
    let mut notices: Vec<ClaimNotice> = listed
        .context("cannot read ClaimNotices")?
        .iter()
        .map(typed)
        .collect::<Result<_, _>>()?;
    let named = args.claim.matcher(&*cluster).await?;
    notices.retain(|notice| named(&notice.spec.claim));
    let kinds: Vec<String> = notices
        .iter()
        .map(|notice| notice.spec.claim.kubectl_args().replacen(' ', "/", 1))
        .collect();
    let Some(ClaimNotice { spec, .. }) = notices.pop() else {
        let claim = args.claim.find(&*cluster, connection).await?;
        bail!(
            "{} has no notice: no run has planned to move it, or its RolloutPolicy does not say `notices: true`",
            claim.reference()
        );
    };
    if kinds.len() > 1 {
        bail!("that could be {}; name one", some_of(&kinds));
    }
    let revroll = connection.invocation();
    if args.output.format.is_text() {
        output::out(notice::text(&spec, &revroll))?;
        return Ok(Answer::Yes);
    }
    let mut data = json!(spec);
    (data["revision"], data["reason"]) = (json!(spec.revision), json!(spec.reason));
    data["commands"] = notice::commands(&spec, &revroll)
        .into_iter()
        .map(|(command, _)| command)
        .collect();
    let mut table = Table::new(&[
        "REVISION", "TARGET", "STATE", "REASON", "MESSAGE", "CHANGES",
    ]);
    let revision = spec
        .revision
        .map(|number| number.to_string())
        .unwrap_or_default();
    table.row([
        revision,
        spec.target.to_string(),
        spec.state.to_string(),
        spec.reason,
        spec.message,
        spec.changes.join("; "),
    ]);
    args.output.print(&data, &table)?;
    Ok(Answer::Yes)
}
