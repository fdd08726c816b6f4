//! The controller's service account, and asking the API server what it may do.

use std::fmt;

use k8s_openapi::api::{apps::v1::Deployment, authorization::v1::SubjectAccessReview};
use serde_json::json;

use crate::{
    api::reference::Kind,
    cluster::{
        access::{ApiError, Reader, Writer},
        live::LiveCluster,
    },
    model::object::Object,
};

#[derive(Clone, Debug)]
pub struct Account {
    pub(super) namespace: String,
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

    pub(super) async fn of_deployment(cluster: &dyn Reader) -> Result<Option<Self>, ApiError> {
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

    pub(super) async fn may(&self, cluster: &LiveCluster, right: &Right) -> Result<bool, ApiError> {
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

pub(super) struct Right {
    pub verb: &'static str,
    pub group: String,
    pub resource: String,
    /// Empty for all.
    pub namespace: String,
}

impl fmt::Display for Account {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.name)
    }
}
