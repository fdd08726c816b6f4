//! The cluster's XRDs: which composite and claim kinds exist, and where each keeps Crossplane's fields.

use serde_json::Value;

use crate::{
    api::reference::Kind,
    cluster::access::{ApiError, Reader},
    model::{field_path::FieldPath, object::Object},
};

pub const EXTENSIONS: &str = "apiextensions.crossplane.io/v1";

pub fn xrd_kind() -> Kind {
    Kind::new(EXTENSIONS, "CompositeResourceDefinition")
}

/// Where an object keeps `compositionRef`, `compositionRevisionRef`, `resourceRefs` and the like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Under `spec`: claims and legacy cluster composites.
    Legacy,
    /// Under `spec.crossplane`.
    Modern,
}

impl Layout {
    /// The keys that lead to Crossplane's fields.
    pub fn path(self) -> &'static [&'static str] {
        match self {
            Self::Legacy => &["spec"],
            Self::Modern => &["spec", "crossplane"],
        }
    }

    pub fn fields(self, object: &Object) -> &Value {
        self.path()
            .iter()
            .fold(&object.0, |value, key| &value[*key])
    }

    /// A merge patch that sets these of Crossplane's fields.
    pub fn patch(self, fields: Value) -> Value {
        FieldPath::of(self.path()).nest(fields)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Xrd {
    pub name: String,
    /// At the referenceable version.
    pub composite: Kind,
    pub claim: Option<Kind>,
    pub layout: Layout,
    /// The OpenAPI schema of the referenceable version.
    pub schema: Value,
    /// The enforced one, where there is one.
    pub default_composition: Option<String>,
    pub enforced_composition: Option<String>,
    pub default_revision_selector: Value,
}

impl Xrd {
    /// `None` for an XRD with no referenceable version, which Crossplane does not serve either.
    pub fn read(xrd: &Object) -> Option<Self> {
        let version = xrd
            .items("/spec/versions")
            .iter()
            .find(|version| version["referenceable"] == true)?;
        let api_version = format!("{}/{}", xrd.text("/spec/group")?, version["name"].as_str()?);
        // Crossplane 1.x has no scope, and 2.x shows LegacyCluster through every API version.
        let layout = match xrd.text("/spec/scope") {
            None | Some("LegacyCluster") => Layout::Legacy,
            Some(_) => Layout::Modern,
        };
        let enforced = xrd.text("/spec/enforcedCompositionRef/name");
        let default = enforced.or(xrd.text("/spec/defaultCompositionRef/name"));
        Some(Self {
            name: xrd.name().to_owned(),
            composite: Kind::new(&api_version, xrd.text("/spec/names/kind")?),
            claim: xrd
                .text("/spec/claimNames/kind")
                .map(|kind| Kind::new(&api_version, kind)),
            layout,
            schema: version["schema"]["openAPIV3Schema"].clone(),
            default_composition: default.map(str::to_owned),
            enforced_composition: enforced.map(str::to_owned),
            default_revision_selector: xrd.0["spec"]["defaultCompositionRevisionSelector"].clone(),
        })
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        std::iter::once(&self.composite).chain(&self.claim)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalog {
    pub xrds: Vec<Xrd>,
}

impl Catalog {
    pub async fn load(cluster: &dyn Reader) -> Result<Self, ApiError> {
        Ok(Self {
            xrds: cluster
                .list(&xrd_kind(), None, "")
                .await?
                .iter()
                .filter_map(Xrd::read)
                .collect(),
        })
    }

    pub(crate) fn enforced_for(&self, kind: &Kind) -> Option<&str> {
        self.defining(kind)?.enforced_composition.as_deref()
    }

    /// The XRD that defines this composite or claim kind.
    pub fn defining(&self, kind: &Kind) -> Option<&Xrd> {
        self.xrds
            .iter()
            .find(|xrd| xrd.kinds().any(|defined| defined.same_as(kind)))
    }
}
