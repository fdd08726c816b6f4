//! Asks the API server whether the controller's service account may do its work.

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::{apps::v1::Deployment, authorization::v1::SubjectAccessReview};
use serde_json::json;

use super::diagnosis::Diagnosis;
use crate::{
    api::{names::GROUP, reference::Kind, text::some_of},
    cluster::{
        access::{ApiError, Reader, Writer},
        live::LiveCluster,
    },
    crossplane::catalog::Catalog,
    model::object::Object,
};

const REVIEWS_AT_ONCE: usize = 8;
const READ: &[&str] = &["get", "list", "watch"];
/// Group, resource and verbs that every run needs, in all namespaces.
const NEEDS: [(&str, &str, &[&str]); 9] = [
    (GROUP, "revisionrollouts", &["list", "watch", "create"]),
    (GROUP, "revisionrollouts/status", &["update"]),
    (
        GROUP,
        "claimpromotions",
        &["list", "watch", "create", "update"],
    ),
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

#[derive(Clone, Debug)]
pub struct Account {
    namespace: String,
    name: String,
}

impl Account {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (namespace, name) = text.split_once('/').ok_or("write NAMESPACE/NAME")?;
        Ok(Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        })
    }

    async fn of_deployment(cluster: &dyn Reader) -> Result<Option<Self>, ApiError> {
        let deployments = cluster
            .list(
                &Kind::of::<Deployment>(),
                None,
                "app.kubernetes.io/name=revroll",
            )
            .await?;
        Ok(deployments.first().map(|deployment| Self {
            namespace: deployment.namespace().unwrap_or_default().to_owned(),
            name: deployment
                .text("/spec/template/spec/serviceAccountName")
                .unwrap_or("default")
                .to_owned(),
        }))
    }

    async fn may(&self, cluster: &LiveCluster, right: &Right) -> Result<bool, ApiError> {
        let (resource, subresource) = right
            .resource
            .split_once('/')
            .unwrap_or((&right.resource, ""));
        let mut review = Object::from_typed(&SubjectAccessReview::default());
        review.0["spec"] = json!({
            "user": format!("system:serviceaccount:{}:{}", self.namespace, self.name),
            "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{}", self.namespace)],
            "resourceAttributes": {"verb": right.verb, "group": right.group, "resource": resource,
                "subresource": subresource, "namespace": right.namespace},
        });
        Ok(cluster.create(&review).await?.0["status"]["allowed"] == true)
    }
}

struct Right {
    verb: &'static str,
    group: String,
    resource: String,
    /// Empty for all.
    namespace: String,
}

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
    let (account, who) = (&account, format!("{}/{}", account.namespace, account.name));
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
