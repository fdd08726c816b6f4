//! What all claims of a cluster share: schemas, revisions, functions and Crossplane's version.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::Value;

use super::openapi;
use crate::{
    api::reference::Kind,
    cluster::{
        access::{ApiError, Reader, SecretData},
        ttl_cache::TtlCache,
    },
    crossplane::{
        catalog::{Catalog, xrd_kind},
        functions::call::Functions,
        proposal::Proposal,
        revision::{Revision, active_functions},
    },
    model::{field_path::FieldPath, object::Object, schema::Schema},
    providers::knowledge::Knowledge,
};

const BRIEF: Duration = Duration::from_secs(5);
/// For schemas, which are large and change only with a provider's or Crossplane's version.
const LONGER: Duration = Duration::from_secs(60);
const JUST_READ: Duration = Duration::from_secs(1);
const CLIENT_SECRET: &str = "crossplane-tls-client";

/// What the cluster's Crossplane offers its functions, which may act differently for each.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Edition {
    One,
    /// 2.0 adds required resources.
    Two,
    /// 2.2 adds capabilities and required schemas.
    TwoWithCapabilities,
}

pub struct Platform {
    pub reader: Arc<dyn Reader>,
    pub functions: Functions,
    pub knowledge: Knowledge,
    pub dry_run: DryRun,
    /// Where a plan's target side is rendered, if that is to be after a proposal.
    pub(super) proposed: Option<Box<Proposed>>,
    schemas: TtlCache<Kind, Arc<Schema>>,
    published: TtlCache<Kind, Arc<Value>>,
    edition: TtlCache<(), Edition>,
    revisions: TtlCache<String, Arc<Revision>>,
    active: TtlCache<(), Arc<BTreeMap<String, Object>>>,
    identities: TtlCache<String, Arc<SecretData>>,
}

pub(super) struct Proposed {
    pub platform: Platform,
    pub catalog: Catalog,
    pub proposal: Proposal,
}

impl Platform {
    pub fn new(
        reader: Arc<dyn Reader>,
        functions: Functions,
        knowledge: Knowledge,
        dry_run: DryRun,
    ) -> Self {
        Self {
            reader,
            functions,
            knowledge,
            dry_run,
            proposed: None,
            schemas: TtlCache::new(LONGER),
            published: TtlCache::new(LONGER),
            edition: TtlCache::new(LONGER),
            revisions: TtlCache::new(BRIEF),
            active: TtlCache::new(BRIEF),
            identities: TtlCache::new(BRIEF),
        }
    }

    /// This platform as it would be after the proposal.
    pub(crate) fn after(&self, proposal: &Proposal) -> Self {
        let functions = Functions {
            observer: None,
            client: self.functions.client.clone(),
            namespace: self.functions.namespace.clone(),
            addresses: [self.functions.addresses.as_slice(), &proposal.functions].concat(),
            connections: Default::default(),
            ..self.functions
        };
        Self::new(
            proposal.reader(Arc::clone(&self.reader)),
            functions,
            self.knowledge.clone(),
            self.dry_run,
        )
    }

    pub(crate) async fn propose(&mut self, proposal: Proposal) -> Result<(), ApiError> {
        let platform = self.after(&proposal);
        let catalog = Catalog::load(&*platform.reader).await?;
        self.proposed = Some(Box::new(Proposed {
            platform,
            catalog,
            proposal,
        }));
        Ok(())
    }

    /// Whether anything was old enough to have changed.
    pub fn forget_old_reads(&self) -> bool {
        self.schemas.forget_older_than(JUST_READ)
            | self.published.forget_older_than(JUST_READ)
            | self.revisions.forget_older_than(JUST_READ)
            | self.active.forget_older_than(JUST_READ)
            | self.identities.forget_older_than(JUST_READ)
    }

    pub async fn schema(&self, kind: &Kind) -> Result<Arc<Schema>, ApiError> {
        self.schemas
            .get(kind.clone(), async {
                openapi::schema(&*self.reader, kind).await.map(Arc::new)
            })
            .await
    }

    /// The kind's schema as the API server publishes it, or null.
    pub async fn published_schema(&self, kind: &Kind) -> Result<Arc<Value>, ApiError> {
        self.published
            .get(kind.clone(), async {
                openapi::published(&*self.reader, kind).await.map(Arc::new)
            })
            .await
    }

    /// The lack of one is not remembered.
    pub async fn revision(&self, name: &str) -> Result<Option<Arc<Revision>>, ApiError> {
        let read =
            async { Ok::<_, ApiError>(Revision::get(&*self.reader, name).await?.map(Arc::new)) };
        self.revisions.find(name.to_owned(), read).await
    }

    /// The active FunctionRevision of each Function.
    pub async fn active_functions(&self) -> Result<Arc<BTreeMap<String, Object>>, ApiError> {
        self.active
            .get((), async {
                active_functions(&*self.reader).await.map(Arc::new)
            })
            .await
    }

    /// The active functions, read anew if they lack `needed`, which may just have been installed.
    pub(super) async fn functions_with(
        &self,
        needed: &str,
    ) -> Result<Arc<BTreeMap<String, Object>>, ApiError> {
        let known = self.active_functions().await?;
        if known.contains_key(needed) || self.functions.given_address(needed).is_some() {
            return Ok(known);
        }
        self.active.forget_older_than(Duration::ZERO);
        self.active_functions().await
    }

    /// The certificates with which Crossplane calls functions.
    pub async fn identity(&self, namespace: &str) -> Result<Arc<SecretData>, ApiError> {
        let read = async {
            Ok::<_, ApiError>(
                self.reader
                    .secret(namespace, CLIENT_SECRET)
                    .await?
                    .map(Arc::new),
            )
        };
        self.identities.find(namespace.to_owned(), read).await?.ok_or_else(|| ApiError::Refused {
            code: 404,
            message: format!("there is no Secret {namespace}/{CLIENT_SECRET}; give Crossplane's namespace with --crossplane-namespace"),
        })
    }

    /// No API gives Crossplane's version, so this goes by what its XRDs can say.
    pub async fn edition(&self) -> Result<Edition, ApiError> {
        let read = async {
            let schema = self.schema(&xrd_kind()).await?;
            let declares = |field: &str| !schema.at(&FieldPath::of(&["spec", field])).is_null();
            let serves_two = match self
                .reader
                .served(&Kind::new(
                    "apiextensions.crossplane.io/v2",
                    &xrd_kind().kind,
                ))
                .await
            {
                Err(ApiError::UnknownKind(_)) => false,
                other => other.map(|_| true)?,
            };
            Ok(match serves_two || declares("scope") {
                false => Edition::One,
                true if declares("versions") && !declares("defaultCompositionRevisionSelector") => {
                    Edition::Two
                }
                true => Edition::TwoWithCapabilities,
            })
        };
        self.edition.get((), read).await
    }
}

/// Whether the API server is asked for its own verdict on each change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DryRun {
    Never,
    Required,
    WhereAllowed,
}
