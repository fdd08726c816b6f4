//! All claims and composites, joined so that each claim appears once, with its relatives.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::claim::{Claim, Facet, FacetRole, ParentRef};
use crate::api::{
    promotion::{ClaimPromotion, is_named_as_scratch},
    reference::{Kind, ObjectRef},
};

/// Deeper chains of parents are not followed.
const MAX_ANCESTORS: usize = 16;

/// Group, kind, namespace and name. The version is left out, since references may use any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct ObjectKey(Box<str>);

impl ObjectKey {
    fn new(kind: &Kind, namespace: Option<&str>, name: &str) -> Self {
        Self(
            format!(
                "{}/{}/{}/{name}",
                kind.group(),
                kind.kind,
                namespace.unwrap_or_default()
            )
            .into(),
        )
    }

    fn of(object: &ObjectRef) -> Self {
        Self::new(&object.kind(), object.namespace.as_deref(), &object.name)
    }
}

#[derive(Clone, Debug, Default)]
pub struct ClaimIndex {
    facets: BTreeMap<ObjectKey, Arc<Facet>>,
    /// For each name that is given as a parent, the composites that give it.
    naming: BTreeMap<String, BTreeSet<ObjectKey>>,
    /// By promotion: what the names of its scratch objects contain. A tenant can set a label, but cannot rename a claim.
    scratch_names: BTreeMap<String, Vec<String>>,
}

/// A claim's relatives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kin {
    /// The `kin_id` of each parent, and of theirs.
    pub ancestors: Vec<String>,
    pub children: Vec<Claim>,
    /// The claim that composes it, the one that composes that, and so on.
    pub composers: Vec<Claim>,
    /// Why the claim cannot rely on its parents: one is unavailable, or they form a cycle.
    pub trouble: Option<String>,
}

/// Enough of a UID to tell relatives apart. A collision only makes two claims take turns.
pub fn short_id(uid: &str) -> String {
    uid.chars().take(8).collect()
}

/// The claim, then its ancestors. Empty for a claim with no relatives.
pub fn lineage(claim: &Claim, kin: &Kin) -> Vec<String> {
    if kin.ancestors.is_empty() && kin.children.is_empty() {
        return Vec::new();
    }
    [claim.kin_id()]
        .into_iter()
        .chain(kin.ancestors.iter().map(String::as_str))
        .map(short_id)
        .collect()
}

impl ClaimIndex {
    /// Returns what it replaces.
    pub fn insert(&mut self, facet: impl Into<Arc<Facet>>) -> Option<Arc<Facet>> {
        let facet: Arc<Facet> = facet.into();
        let (key, replaced) = (ObjectKey::of(&facet.object), self.remove(&facet.object));
        for parent in &facet.parents {
            self.naming
                .entry(parent.name.clone())
                .or_default()
                .insert(key.clone());
        }
        self.facets.insert(key, facet);
        replaced
    }

    pub fn remove(&mut self, object: &ObjectRef) -> Option<Arc<Facet>> {
        let key = ObjectKey::of(object);
        let removed = self.facets.remove(&key)?;
        for parent in &removed.parents {
            if self
                .naming
                .get_mut(&parent.name)
                .is_some_and(|keys| keys.remove(&key) && keys.is_empty())
            {
                self.naming.remove(&parent.name);
            }
        }
        Some(removed)
    }

    /// Takes a promotion's word for which claims its gates have created.
    pub(crate) fn note_scratch_of(&mut self, promotion: &ClaimPromotion) {
        match promotion.scratch_names() {
            names if names.is_empty() => self.forget_scratch_of(promotion.name()),
            names => drop(
                self.scratch_names
                    .insert(promotion.name().to_owned(), names),
            ),
        }
    }

    pub(crate) fn forget_scratch_of(&mut self, promotion: &str) {
        self.scratch_names.remove(promotion);
    }

    pub fn facets(&self) -> impl Iterator<Item = &Arc<Facet>> {
        self.facets.values()
    }

    /// Every claim once, by kind, namespace and name, without what gates created.
    pub fn claims(&self) -> impl Iterator<Item = Claim> {
        let joined = self.facets.values().map(|facet| (facet, self.join(facet)));
        joined
            .filter(|(facet, claim)| Arc::ptr_eq(facet, &claim.edited) && !self.is_scratch(claim))
            .map(|pair| pair.1)
    }

    pub fn of_composition(&self, composition: &str) -> impl Iterator<Item = Claim> {
        self.claims()
            .filter(move |claim| claim.composition() == Some(composition))
    }

    /// The claim that this claim or composite belongs to, whatever its UID.
    pub fn claim(&self, object: &ObjectRef) -> Option<Claim> {
        self.facets
            .get(&ObjectKey::of(object))
            .map(|facet| self.join(facet))
    }

    /// A tenant can write any name into a claim, so a pair counts only if each names the other.
    fn join(&self, facet: &Arc<Facet>) -> Claim {
        let partner = facet
            .partner
            .as_ref()
            .and_then(|partner| self.facets.get(&ObjectKey::of(partner)))
            .filter(|partner| {
                partner.role != facet.role
                    && partner
                        .partner
                        .as_ref()
                        .is_some_and(|back| back.same_name_as(&facet.object))
            });
        match facet.role {
            FacetRole::Claim => Claim {
                edited: facet.clone(),
                composite: partner.cloned(),
            },
            FacetRole::Composite => Claim {
                edited: partner.unwrap_or(facet).clone(),
                composite: Some(facet.clone()),
            },
        }
    }

    /// Created by a gate, or composed by something that was.
    pub fn is_scratch(&self, claim: &Claim) -> bool {
        let is_vouched_for = |name: &str| {
            self.scratch_names
                .values()
                .flatten()
                .any(|part| name.contains(part))
        };
        std::iter::once(claim.clone())
            .chain(self.composers(claim))
            // A composite outlives its claim for a moment, and with that the promotion's word for it.
            .any(|link| {
                let name = &link.edited.object.name;
                link.edited.scratch
                    && (is_vouched_for(name) || (link.is_deleting() && is_named_as_scratch(name)))
            })
    }

    /// The claim that composes this one, the one that composes that, and so on.
    pub(crate) fn composers(&self, claim: &Claim) -> impl Iterator<Item = Claim> {
        let composer = |child: &Claim| {
            self.parent(
                child,
                child.parents().iter().find(|parent| parent.composes)?,
            )
        };
        std::iter::successors(composer(claim), composer).take(MAX_ANCESTORS)
    }

    /// A named parent lives beside the child's claim, or has no namespace.
    fn parent(&self, child: &Claim, parent: &ParentRef) -> Option<Claim> {
        let namespaces = [child.reference().namespace.as_deref(), None];
        let keys = parent
            .kinds
            .iter()
            .flat_map(|kind| namespaces.map(|space| ObjectKey::new(kind, space, &parent.name)));
        keys.filter_map(|key| self.facets.get(&key))
            .map(|facet| self.join(facet))
            .next()
    }

    fn parents(&self, child: &Claim) -> Vec<Claim> {
        child
            .parents()
            .iter()
            .filter_map(|parent| self.parent(child, parent))
            .collect()
    }

    pub fn kin(&self, claim: &Claim) -> Kin {
        let mut ancestors: Vec<String> = Vec::new();
        let cycle = self.climb(claim, &mut vec![claim.clone()], &mut ancestors);
        let unavailable = || {
            claim
                .parents()
                .iter()
                .find_map(|parent| self.why_unavailable(claim, parent))
        };
        Kin {
            ancestors,
            children: self.children(claim),
            composers: self.composers(claim).collect(),
            trouble: cycle.or_else(unavailable),
        }
    }

    /// Collects the ancestors of the last claim of `path`, and describes a way back to `origin` if there is one.
    fn climb(
        &self,
        origin: &Claim,
        path: &mut Vec<Claim>,
        ancestors: &mut Vec<String>,
    ) -> Option<String> {
        for parent in self.parents(path.last()?) {
            if parent.kin_id() == origin.kin_id() {
                let names: Vec<String> = path
                    .iter()
                    .chain([origin])
                    .map(|link| link.reference().to_string())
                    .collect();
                return Some(format!("its parents form a cycle: {}", names.join(" -> ")));
            }
            if ancestors.len() < MAX_ANCESTORS
                && !ancestors.iter().any(|known| known == parent.kin_id())
            {
                ancestors.push(parent.kin_id().to_owned());
                path.push(parent);
                if let Some(cycle) = self.climb(origin, path, ancestors) {
                    return Some(cycle);
                }
                path.pop();
            }
        }
        None
    }

    fn why_unavailable(&self, child: &Claim, parent: &ParentRef) -> Option<String> {
        let why = match (parent.available, self.parent(child, parent)) {
            (Some(false), _) if parent.message.is_empty() => "is not available".to_owned(),
            (Some(false), _) => format!("is not available: {}", parent.message),
            (_, Some(found)) if found.is_deleting() => "is being deleted".to_owned(),
            // A composing parent is ready only after its children are, so it may be waiting for this very move.
            _ if parent.composes => return None,
            (_, Some(found)) if !found.is_ready() => "is not Ready".to_owned(),
            (None, None) => "was not found".to_owned(),
            _ => return None,
        };
        Some(format!("its parent {} {why}", parent.name))
    }

    fn children(&self, claim: &Claim) -> Vec<Claim> {
        let names = [Some(&claim.edited), claim.composite.as_ref()]
            .into_iter()
            .flatten();
        let keys: BTreeSet<&ObjectKey> = names
            .filter_map(|facet| self.naming.get(&facet.object.name))
            .flatten()
            .collect();
        let candidates = keys
            .into_iter()
            .filter_map(|key| self.facets.get(key))
            .map(|facet| self.join(facet));
        candidates
            .filter(|child| {
                self.parents(child)
                    .iter()
                    .any(|parent| parent.kin_id() == claim.kin_id())
            })
            .filter(|child| !self.is_scratch(child))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{api::promotion::ClaimPromotion, model::claim::fixtures::facet};

    fn roster(facets: impl IntoIterator<Item = Facet>) -> ClaimIndex {
        let mut roster = ClaimIndex::default();
        for facet in facets {
            roster.insert(facet);
        }
        roster
    }

    fn child(name: &str, parent: &str, composes: bool) -> Facet {
        let kinds = vec![facet(parent).object.kind()];
        let parent = ParentRef {
            name: parent.into(),
            kinds,
            available: None,
            message: String::new(),
            composes,
        };
        Facet {
            parents: vec![parent],
            ..facet(name)
        }
    }

    fn kin(roster: &ClaimIndex, name: &str) -> Kin {
        roster.kin(&roster.claim(&facet(name).object).unwrap())
    }

    #[test]
    fn a_claim_cannot_borrow_another_claims_composite() {
        let names = |name: &str| Some(Box::new(facet(name).object));
        let roster = roster([
            Facet {
                role: FacetRole::Claim,
                partner: names("x"),
                ..facet("owner")
            },
            Facet {
                role: FacetRole::Claim,
                partner: names("x"),
                ..facet("thief")
            },
            Facet {
                partner: names("owner"),
                ..facet("x")
            },
            Facet {
                partner: names("gone"),
                ..facet("y")
            },
        ]);
        let seen: Vec<_> = roster
            .claims()
            .map(|claim| (claim.reference().name.clone(), claim.is_unbound()))
            .collect();
        assert_eq!(
            seen,
            [
                ("owner".into(), false),
                ("thief".into(), true),
                ("y".into(), true)
            ]
        );
    }

    #[test]
    fn only_what_a_promotion_created_is_scratch_with_all_that_it_composes() {
        let mut promotion = ClaimPromotion::new("run-a", Default::default());
        promotion.metadata.uid = Some("1234".into());
        let status = promotion.status.get_or_insert_default();
        status
            .gates
            .push(crate::api::gate::GateRecord::named("restore"));
        status.needs_cleanup = true;
        let copy = promotion.scratch_name("restore") + "-copy";
        let labelled = |name| Facet {
            scratch: true,
            ..facet(name)
        };
        let mut roster = roster([
            labelled(&copy),
            child("part", &copy, true),
            labelled("forged"),
            facet("real"),
        ]);
        let names = |roster: &ClaimIndex| {
            roster
                .claims()
                .map(|claim| claim.reference().name.clone())
                .collect::<Vec<_>>()
        };
        assert_eq!(names(&roster).len(), 4);
        roster.note_scratch_of(&promotion);
        assert_eq!(names(&roster), ["forged", "real"]);
        promotion.status.get_or_insert_default().needs_cleanup = false;
        roster.note_scratch_of(&promotion);
        assert_eq!(names(&roster).len(), 4);
        roster.insert(Facet {
            deleting: true,
            ..labelled(&copy)
        });
        roster.insert(Facet {
            deleting: true,
            ..labelled("forged")
        });
        assert_eq!(names(&roster), ["forged", "real"]);
    }

    #[test]
    fn finds_ancestors_children_and_unavailable_parents() {
        let roster = roster([
            Facet {
                ready: false,
                ..facet("network")
            },
            child("server", "network", false),
            child("schema", "server", false),
            child("orphan", "nobody", false),
        ]);
        assert_eq!(
            kin(&roster, "schema").ancestors,
            ["uid-server", "uid-network"]
        );
        assert_eq!(kin(&roster, "schema").trouble, None);
        assert_eq!(
            kin(&roster, "server").children[0].reference().name,
            "schema"
        );
        assert_eq!(
            kin(&roster, "server").trouble.unwrap(),
            "its parent network is not Ready"
        );
        assert_eq!(
            kin(&roster, "orphan").trouble.unwrap(),
            "its parent nobody was not found"
        );
    }

    #[test]
    fn reports_a_cycle() {
        let roster = roster([
            child("a", "b", false),
            child("b", "a", false),
            child("c", "a", false),
        ]);
        assert_eq!(
            kin(&roster, "a").trouble.unwrap(),
            "its parents form a cycle: team/a -> team/b -> team/a"
        );
        assert_eq!(kin(&roster, "c").trouble, None);
    }
}
