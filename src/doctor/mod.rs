//! Checks that a cluster is ready for rollouts. None of them changes anything.

mod account;
mod claims;
mod composed;
mod composed_kinds;
mod diagnosis;
mod functions;
mod guards;
mod install;
mod packages;
mod rights;
mod runs;
mod stalls;
mod unpinned;

pub(crate) use self::{
    account::Account,
    diagnosis::{Diagnosis, Invocation, Level},
};
use crate::{
    api::policy::RolloutPolicy,
    cluster::{
        access::{ApiError, Reader},
        live::LiveCluster,
    },
    crossplane::inventory::Inventory,
};

/// An error means that the cluster cannot be reached at all. Without `account`, that of revroll's Deployment is checked.
pub(crate) async fn examine(
    cluster: &LiveCluster,
    account: Option<Account>,
    invocation: &Invocation,
) -> Result<Vec<Diagnosis>, ApiError> {
    let reader: &dyn Reader = cluster;
    let mut checks = vec![install::kubernetes(reader).await?];
    checks.extend(Diagnosis::or_unknown(
        "crossplane",
        install::crossplane(reader).await,
    ));
    checks.extend(Diagnosis::or_unknown(
        "crds",
        install::crds(reader, invocation).await,
    ));
    checks.extend(Diagnosis::or_unknown(
        "controller",
        install::controller(reader).await,
    ));
    match Inventory::load(reader, None).await {
        Ok(inventory) => {
            // Without them, the check of the CRDs has said why.
            let policies: Vec<RolloutPolicy> = reader.list_typed("").await.unwrap_or_default();
            let rights = rights::controller(cluster, account, &inventory.catalog).await;
            checks.extend(Diagnosis::or_unknown("rights", rights));
            checks.extend(Diagnosis::or_unknown(
                "functions",
                functions::check(reader, &inventory).await,
            ));
            checks.extend(Diagnosis::or_unknown(
                "inputs",
                unpinned::check(reader, &inventory, &policies).await,
            ));
            checks.extend(Diagnosis::or_unknown(
                "packages",
                packages::check(reader).await,
            ));
            checks.extend(claims::check(&inventory, &policies, invocation));
            checks.extend(stalls::check(
                &inventory.roster,
                &policies,
                jiff::Timestamp::now(),
                invocation,
            ));
            checks.extend(Diagnosis::or_unknown(
                "runs",
                runs::check(reader, &policies, invocation).await,
            ));
            checks.extend(Diagnosis::or_unknown(
                "guards",
                guards::probe(reader, &inventory, &policies, invocation).await,
            ));
        }
        Err(ApiError::UnknownKind(_)) => {}
        Err(error) => checks.extend(Diagnosis::or_unknown("claims", Err(error))),
    }
    Ok(checks)
}
