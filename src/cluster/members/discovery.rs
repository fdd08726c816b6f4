//! Listing the clusters that the hub has Secrets for.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Secret;

use super::{MemberOptions, credentials::Source};
use crate::{
    api::{
        fleet_membership::{Member, SecretName},
        reference::Kind,
        selector::Labels,
    },
    cluster::access::{ApiError, Reader},
    decide::fleet::membership::Candidate,
    model::object::Object,
};

pub async fn discover(
    hub: &dyn Reader,
    home: &str,
    options: &MemberOptions,
) -> Result<Vec<Candidate>, ApiError> {
    let further = options
        .namespaces
        .iter()
        .map(String::as_str)
        .filter(|namespace| !namespace.is_empty());
    let mut candidates: Vec<Candidate> = Vec::new();
    for namespace in further.chain([home]).collect::<BTreeSet<&str>>() {
        candidates.extend(in_namespace(hub, namespace, &options.programs).await?);
    }
    let mut uses: BTreeMap<String, u32> = BTreeMap::new();
    for candidate in &candidates {
        *uses.entry(candidate.member.name.clone()).or_default() += 1;
    }
    for Candidate { member, .. } in &mut candidates {
        // Argo CD allows any name, so one with a slash could pass for another's qualified name.
        if uses.get(&member.name) > Some(&1) || member.name.contains('/') {
            member.name = member.secret.to_string();
        }
    }
    candidates.sort_by(|one, other| one.member.cmp(&other.member));
    Ok(candidates)
}

async fn in_namespace(
    hub: &dyn Reader,
    namespace: &str,
    programs: &[String],
) -> Result<Vec<Candidate>, ApiError> {
    let mut found: Vec<(Candidate, bool)> = Vec::new();
    let mut visit = |object: Object| {
        let Some(source) = Source::read(&object) else {
            return;
        };
        let secret = SecretName {
            namespace: namespace.to_owned(),
            name: object.name().to_owned(),
        };
        let (member, is_cluster_api) = (
            Member {
                name: source.cluster.clone(),
                secret,
            },
            source.is_cluster_api,
        );
        let refusal = source
            .vet(programs)
            .err()
            .map(|why| format!("the Secret {} {why}", member.secret));
        found.push((
            Candidate {
                member,
                labels: object.labels(),
                refusal,
            },
            is_cluster_api,
        ));
    };
    hub.for_each(&Kind::of::<Secret>(), Some(namespace), "", &mut visit)
        .await?;
    if found.iter().any(|(_, is_cluster_api)| *is_cluster_api) {
        let mut labels = cluster_api_labels(hub, namespace).await?;
        for (candidate, _) in found
            .iter_mut()
            .filter(|(_, is_cluster_api)| *is_cluster_api)
        {
            candidate
                .labels
                .extend(labels.remove(&candidate.member.name).unwrap_or_default());
        }
    }
    Ok(found.into_iter().map(|(candidate, _)| candidate).collect())
}

/// Cluster API writes the Secret, so people label the Cluster.
async fn cluster_api_labels(
    hub: &dyn Reader,
    namespace: &str,
) -> Result<BTreeMap<String, Labels>, ApiError> {
    for version in ["cluster.x-k8s.io/v1beta2", "cluster.x-k8s.io/v1beta1"] {
        match hub
            .list(&Kind::new(version, "Cluster"), Some(namespace), "")
            .await
        {
            Err(ApiError::UnknownKind(_)) => {}
            listed => {
                return Ok(listed?
                    .iter()
                    .map(|cluster| (cluster.name().to_owned(), cluster.labels()))
                    .collect());
            }
        }
    }
    Ok(BTreeMap::new())
}
