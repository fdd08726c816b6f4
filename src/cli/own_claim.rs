//! Finding one claim with no more rights than its owner has.

use anyhow::bail;
use futures::{StreamExt, stream};
use serde_json::Value;

use super::connection::Connection;
use crate::{
    api::{
        reference::{Kind, ObjectRef},
        text::some_of,
    },
    cluster::access::{ApiError, Reader},
    model::object::Object,
};

const AT_ONCE: usize = 16;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct OwnClaim {
    /// The claim or composite resource, as NAME, KIND/NAME or KIND.GROUP/NAME
    #[arg(value_name = "CLAIM")]
    claim: String,
    /// Its namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
}

impl OwnClaim {
    pub async fn namespace(&self, connection: &Connection) -> anyhow::Result<String> {
        Ok(match &self.namespace {
            Some(namespace) => namespace.clone(),
            None => connection.config().await?.default_namespace,
        })
    }

    /// Whether a reference is to this claim, for someone who may not read the claim itself.
    pub async fn matcher(
        &self,
        cluster: &dyn Reader,
    ) -> Result<impl Fn(&ObjectRef) -> bool, ApiError> {
        let (kinds, name) = match self.claim.split_once('/') {
            Some((wanted, name)) => (
                Some(claim_kinds(cluster, &wanted.to_lowercase()).await?),
                name,
            ),
            None => (None, self.claim.as_str()),
        };
        Ok(move |claim: &ObjectRef| {
            claim.name == name
                && kinds
                    .as_ref()
                    .is_none_or(|kinds| kinds.iter().any(|kind| kind.same_as(&claim.kind())))
        })
    }
    pub async fn find(
        &self,
        cluster: &dyn Reader,
        connection: &Connection,
    ) -> anyhow::Result<Object> {
        let namespace = self.namespace(connection).await?;
        let (wanted, name) = self.claim.split_once('/').unwrap_or(("", &self.claim));
        let (mut found, mut refusal): (Vec<Object>, Option<ApiError>) = (Vec::new(), None);
        for kind in claim_kinds(cluster, &wanted.to_lowercase()).await? {
            match cluster.get(&kind.named(Some(&namespace), name)).await {
                // Who names a namespace does not mean a cluster-scoped composite of the same name.
                Ok(object) => found.extend(
                    object.filter(|one| one.namespace().is_some() || self.namespace.is_none()),
                ),
                // An owner may read only some kinds.
                Err(error) if error.code() == Some(403) => refusal = Some(error),
                Err(error) => return Err(error.into()),
            }
        }
        let spelled: Vec<String> = found
            .iter()
            .map(|one| format!("{}/{name}", one.kind().to_string().to_lowercase()))
            .collect();
        match (found.pop(), refusal) {
            (Some(_), _) if spelled.len() > 1 => {
                bail!("{name:?} could be {}; name one", some_of(&spelled))
            }
            (Some(object), _) => match (
                object.text("/spec/claimRef/namespace"),
                object.text("/spec/claimRef/name"),
            ) {
                (Some(home), Some(claim)) => {
                    bail!("{name} belongs to a claim; name that instead: {claim} -n {home}")
                }
                _ => Ok(object),
            },
            (None, Some(error)) => bail!(
                "found no claim {:?} that you may read in {namespace}: {error}",
                self.claim
            ),
            (None, None) => bail!(
                "there is no claim {:?} in the namespace {namespace}; give NAME or KIND/NAME, and -n",
                self.claim
            ),
        }
    }
}

/// From discovery, which anyone may read, unlike XRDs. `wanted` is empty, or a kind as kubectl takes it.
async fn claim_kinds(cluster: &dyn Reader, wanted: &str) -> Result<Vec<Kind>, ApiError> {
    let (word, group) = wanted.split_once('.').unwrap_or((wanted, ""));
    let groups = Object(cluster.document("/apis").await?);
    let versions = groups
        .items("/groups")
        .iter()
        .filter(|one| group.is_empty() || one["name"] == group);
    let versions = versions.filter_map(|one| one["preferredVersion"]["groupVersion"].as_str());
    let reads = versions.map(|version| async move {
        (version, cluster.document(&format!("/apis/{version}")).await)
    });
    let mut kinds: Vec<Kind> = Vec::new();
    for (version, listing) in stream::iter(reads)
        .buffered(AT_ONCE)
        .collect::<Vec<_>>()
        .await
    {
        let listing = match listing {
            // An aggregated API that is down, such as metrics, serves no claims.
            Err(error) if matches!(error.code(), Some(404 | 503)) => continue,
            other => Object(other?),
        };
        let matching = listing
            .items("/resources")
            .iter()
            .filter(|resource| is_claim_kind(resource, word));
        kinds.extend(
            matching.filter_map(|resource| Some(Kind::new(version, resource["kind"].as_str()?))),
        );
    }
    Ok(kinds)
}

fn is_claim_kind(resource: &Value, word: &str) -> bool {
    let lists = |field: &str, item: &str| {
        resource[field]
            .as_array()
            .is_some_and(|items| items.contains(&item.into()))
    };
    let is_called = |field: &str| {
        resource[field]
            .as_str()
            .is_some_and(|name| name.eq_ignore_ascii_case(word))
    };
    (lists("categories", "claim") || lists("categories", "composite"))
        && (word.is_empty() || is_called("kind") || is_called("name") || lists("shortNames", word))
}
