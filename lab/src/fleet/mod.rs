//! A fleet: one XRD, one Composition and its claims, apart from every other fleet in the lab.

mod change;
mod claim;
mod claims;
mod revisions;

use std::{collections::BTreeSet, sync::Mutex};

use serde_json::{Value, json};

pub(crate) use self::change::STOCK;
pub use self::{change::Change, claim::Claim, revisions::Revision};
use crate::{
    Behaviour, Lab, Ref, condition,
    crossplane::{self, API},
    kubernetes::crd::{self, open_object},
    sync::lock,
};

/// What an owner edits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    #[default]
    Claim,
    LegacyComposite,
    Namespaced,
    Cluster,
}

impl Layout {
    fn is_legacy(self) -> bool {
        matches!(self, Self::Claim | Self::LegacyComposite)
    }

    fn is_namespaced(self) -> bool {
        matches!(self, Self::Claim | Self::Namespaced)
    }
}

#[derive(Clone, Debug, Default)]
pub struct FleetOptions {
    pub layout: Layout,
    /// Leaves claims on Automatic instead of Manual.
    pub automatic: bool,
    /// For the first revision, in place of the stock one.
    pub template: Option<String>,
    /// In place of `<name>.example.org`.
    pub group: Option<String>,
}

pub struct Fleet {
    pub composition: String,
    pub group: String,
    pub api_version: String,
    pub kind: String,
    pub layout: Layout,
    automatic: bool,
    /// Whether its claims are databases that an application can log in to.
    has_databases: bool,
    seeded: Mutex<BTreeSet<Ref>>,
    lab: Lab,
}

impl Lab {
    /// A fleet of claims, with the stock Composition as revision 1. The name must be unique in the lab.
    #[track_caller]
    pub fn fleet(&self, name: &str) -> Fleet {
        self.fleet_with(name, FleetOptions::default())
    }

    #[track_caller]
    pub fn fleet_with(&self, name: &str, options: FleetOptions) -> Fleet {
        let group = options
            .group
            .unwrap_or_else(|| format!("{name}.example.org"));
        let template = options.template.as_deref().unwrap_or(STOCK);
        let fleet = Fleet {
            composition: name.into(),
            api_version: format!("{group}/v1"),
            group,
            kind: "Database".into(),
            layout: options.layout,
            automatic: options.automatic,
            has_databases: template.contains("kind: NetworkRule")
                && template.contains("connection.instance"),
            seeded: Mutex::default(),
            lab: self.clone(),
        };
        fleet.define();
        fleet.publish_object(fleet.composition_for(template));
        fleet
    }
}

/// What finished tests leave would slow all later ones: each plan lists the claims of every XRD, and on this etcd each
/// list decodes every object of its kind.
impl Drop for Fleet {
    fn drop(&mut self) {
        if self.lab.is_shared() && self.lab.is_stand_in() && !std::thread::panicking() {
            // A test may have stopped the API server.
            drop(self.retire());
        }
    }
}

impl Fleet {
    /// The CRDs and claims stay, since deleting them would cost more than it saves.
    fn retire(&self) -> anyhow::Result<()> {
        let (lab, name) = (&self.lab, &self.composition);
        let delete = |of: &Ref, propagation| lab.block_on(lab.0.api.delete(of, propagation));
        let revroll = |kind, selector| {
            lab.try_list("revroll.dev/v1alpha1", kind, selector)
                .unwrap_or_default()
        };
        let mut runs = revroll("RevisionRollout", "");
        runs.retain(|run| run["spec"]["composition"] == *name);
        if !runs.is_empty() {
            delete(&Ref::revroll("RolloutPolicy", name), "Background")?;
            let selector = format!("revroll.dev/composition={name}");
            let mut promotions = revroll("ClaimPromotion", &selector);
            promotions.retain(|promotion| promotion["status"]["needsCleanup"] != true);
            for object in runs.iter().chain(&promotions) {
                delete(&Ref::of(object), "Background")?;
            }
        }
        delete(&self.xrd(), "Orphan")?;
        delete(&Ref::new(API, "Composition", name), "Background")
    }
}

impl Fleet {
    /// Changes how the provider treats this fleet's resources, from its next attempt on.
    pub fn provider(&self, behaviour: Behaviour) {
        self.lab.0.provider.behave(&self.group, behaviour);
    }

    /// While stopped, the lab's function is unavailable to this fleet alone.
    pub fn stop_function(&self, stopped: bool) {
        let mut away_for = lock(&self.lab.0.function.away_for);
        if stopped {
            away_for.insert(self.api_version.clone());
        } else {
            away_for.remove(&self.api_version);
        }
    }

    pub fn composite_kind(&self) -> &str {
        if self.layout == Layout::Claim {
            "XDatabase"
        } else {
            &self.kind
        }
    }

    pub fn xrd(&self) -> Ref {
        let api_version = if self.layout.is_legacy() {
            API
        } else {
            "apiextensions.crossplane.io/v2"
        };
        let name = format!("{}s.{}", self.composite_kind().to_lowercase(), self.group);
        Ref::new(api_version, "CompositeResourceDefinition", &name)
    }

    #[track_caller]
    fn define(&self) {
        let (lab, xrd) = (&self.lab, self.xrd());
        lab.namespace(&self.composition);
        lab.create(&self.definition());
        for role in
            crossplane::aggregated_roles(&format!("composite:{}", xrd.name), &[&self.group], true)
        {
            lab.apply_object(&role);
        }
        let last = if self.layout == Layout::Claim {
            "Offered"
        } else {
            "Established"
        };
        lab.wait_for(&xrd, last, |xrd| {
            ["Established", last]
                .iter()
                .all(|kind| condition(xrd, kind)["status"] == "True")
        });
        for kind in [self.composite_kind(), &self.kind] {
            lab.eventually(&format!("{kind} to be served"), || {
                lab.try_list(&self.api_version, kind, "")
            });
        }
    }

    fn definition(&self) -> Value {
        let spec = json!({"type": "object", "properties": {"parameters": open_object()}});
        let status = json!({"type": "object", "properties": {"outputs": open_object()}});
        let schema = json!({"type": "object", "properties": {"spec": spec, "status": status}});
        let mut xrd = self.xrd().stub();
        xrd["spec"] = json!({
            "group": self.group,
            "names": crd::names(self.composite_kind()),
            "defaultCompositionRef": {"name": self.composition},
            "versions": [{"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": schema}}],
        });
        match self.layout {
            Layout::Claim => xrd["spec"]["claimNames"] = crd::names(&self.kind),
            Layout::LegacyComposite => {}
            Layout::Namespaced => xrd["spec"]["scope"] = json!("Namespaced"),
            Layout::Cluster => xrd["spec"]["scope"] = json!("Cluster"),
        }
        xrd
    }

    /// An object with Crossplane's own fields, such as the revision ref, where this layout keeps them.
    pub fn machinery(&self, fields: Value) -> Value {
        if self.layout.is_legacy() {
            json!({"spec": fields})
        } else {
            json!({"spec": {"crossplane": fields}})
        }
    }
}
