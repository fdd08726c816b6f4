//! Checks that the controller's service account may do its work.

use futures::{StreamExt, TryStreamExt, stream};

use super::{
    account::{Account, Right},
    composed,
    diagnosis::Diagnosis,
};
use crate::{
    api::{names::GROUP, text::some_of},
    cluster::{
        access::{ApiError, Reader},
        live::LiveCluster,
    },
    crossplane::catalog::Catalog,
};

const REVIEWS_AT_ONCE: usize = 8;
const READ: &[&str] = &["get", "list", "watch"];
/// Group, resource and verbs that every run needs, in all namespaces.
const NEEDS: [(&str, &str, &[&str]); 10] = [
    (GROUP, "revisionrollouts", &["list", "watch", "create"]),
    (GROUP, "revisionrollouts/status", &["update"]),
    (
        GROUP,
        "claimpromotions",
        &["list", "watch", "create", "update"],
    ),
    (GROUP, "promotionplans", &["get", "create", "patch"]),
    (GROUP, "rolloutpolicies", READ),
    (GROUP, "rolloutpolicies/status", &["update"]),
    (GROUP, "rolloutapprovals", READ),
    (
        "apiextensions.crossplane.io",
        "compositeresourcedefinitions",
        READ,
    ),
    ("apiextensions.crossplane.io", "compositionrevisions", READ),
    ("pkg.crossplane.io", "functionrevisions", &["list"]),
];

fn rights(group: &str, resource: &str, verbs: &[&'static str], namespace: &str) -> Vec<Right> {
    let right = |verb: &&'static str| Right {
        verb,
        group: group.to_owned(),
        resource: resource.to_owned(),
        namespace: namespace.to_owned(),
    };
    verbs.iter().map(right).collect()
}

pub async fn controller(
    cluster: &LiveCluster,
    given: Option<Account>,
    catalog: &Catalog,
) -> Result<Vec<Diagnosis>, ApiError> {
    let account = if given.is_some() {
        given
    } else {
        Account::of_deployment(cluster).await?
    };
    let Some(account) = account else {
        let message =
            "not checked: found no Deployment of revroll to take the service account from";
        return Ok(vec![Diagnosis::warning(
            "rights",
            message,
            "give --service-account, if the controller uses one",
        )]);
    };
    let (account, who) = (&account, account.to_string());
    let reviews = needed(cluster, account, catalog)
        .await?
        .into_iter()
        .map(|right| async move {
            let allowed = account.may(cluster, &right).await?;
            Ok::<_, ApiError>(
                (!allowed).then(|| format!("{} {} ({})", right.verb, right.resource, right.group)),
            )
        });
    let lacking: Vec<Option<String>> = stream::iter(reviews)
        .buffered(REVIEWS_AT_ONCE)
        .try_collect()
        .await?;
    let lacking: Vec<String> = lacking.into_iter().flatten().collect();
    let mut checks = vec![if lacking.is_empty() {
        Diagnosis::ok(
            "rights",
            format!("{who} may run rollouts, and read and patch every kind of claim"),
        )
    } else {
        let fix = "upgrade the Helm chart; without Crossplane's RBAC manager, add these to rbac.extraRules";
        Diagnosis::problem(
            "rights",
            format!("{who} may not {}", some_of(&lacking)),
            fix,
        )
    }];
    for approving in rights(GROUP, "rolloutapprovals", &["create"], "") {
        if account.may(cluster, &approving).await? {
            checks.push(Diagnosis::warning(
                "rights",
                format!("{who} may approve its own runs"),
                "take that right away",
            ));
        }
    }
    checks.extend(composed::check(cluster, account, catalog).await);
    Ok(checks)
}

async fn needed(
    cluster: &dyn Reader,
    account: &Account,
    catalog: &Catalog,
) -> Result<Vec<Right>, ApiError> {
    let mut needed: Vec<Right> = NEEDS
        .iter()
        .flat_map(|(group, resource, verbs)| rights(group, resource, verbs, ""))
        .collect();
    needed.extend(rights(
        "coordination.k8s.io",
        "leases",
        &["get", "create", "update"],
        &account.namespace,
    ));
    for kind in catalog.xrds.iter().flat_map(|xrd| xrd.kinds()) {
        match cluster.served(kind).await {
            Err(ApiError::UnknownKind(_)) => {}
            served => needed.extend(rights(
                kind.group(),
                &served?.plural,
                &["list", "watch", "patch"],
                "",
            )),
        }
    }
    Ok(needed)
}
