//! The real Composition and run that a drill copies.

use anyhow::{Context, bail};

use super::{
    fault::Sabotage,
    script::{Parts, Script},
};
use crate::{
    api::{policy::RolloutPolicy, reference::Kind, rollout::RevisionRolloutSpec},
    cluster::access::Reader,
    crossplane::{
        catalog::{Catalog, Xrd, xrd_kind},
        revision::composition_kind,
    },
    decide::spec::rules::with_policy,
    model::object::Object,
};

pub(crate) struct Original {
    /// With the rules that it inherits from its policy.
    pub run: RevisionRolloutSpec,
    pub xrd: Xrd,
    composition: Object,
}

impl Original {
    pub async fn load(cluster: &dyn Reader, mut run: RevisionRolloutSpec) -> anyhow::Result<Self> {
        let name = run.composition.clone();
        let composition = cluster.get(&composition_kind().named(None, &name)).await?;
        let composition = composition.with_context(|| format!("there is no Composition {name}"))?;
        let type_of = |field: &str| {
            composition
                .text(&format!("/spec/compositeTypeRef/{field}"))
                .unwrap_or_default()
        };
        let composite = Kind::new(type_of("apiVersion"), type_of("kind"));
        let catalog = Catalog::load(cluster).await?;
        let xrd = catalog
            .defining(&composite)
            .with_context(|| format!("no XRD defines {composite}"))?;
        let definition = cluster.get(&xrd_kind().named(None, &xrd.name)).await?;
        if definition.is_some_and(|definition| {
            definition
                .text("/spec/enforcedCompositionRef/name")
                .is_some()
        }) {
            bail!(
                "the XRD {} enforces a Composition, so no claim could use a copy; drill in a cluster where it does not",
                xrd.name
            );
        }

        let policy = cluster.get_typed::<RolloutPolicy>(None, &name).await?;
        run.strategy.rules = with_policy(&run.strategy.rules, policy.as_ref());
        Ok(Self {
            run,
            xrd: xrd.clone(),
            composition,
        })
    }

    /// Each of the drill's claims is a copy of `template`. Without `namespace`, they get a new one.
    pub async fn script(
        self,
        cluster: &dyn Reader,
        template: Object,
        fault: &Sabotage,
        namespace: Option<String>,
    ) -> anyhow::Result<Script> {
        let is_namespaced = cluster.served(&template.kind()).await?.namespaced;
        let good = &self.composition.0["spec"];
        Script::new(Parts {
            run: self.run,
            broken: fault.apply(good)?,
            fault: fault.to_string(),
            good: good.clone(),
            composites: cluster.served(&self.xrd.composite).await?.plural,
            xrd: self.xrd,
            template,
            is_namespaced,
            namespace,
        })
    }
}
