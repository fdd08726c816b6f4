//! Reduces a claim or composite to the record that decisions need.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::{
    catalog::{Catalog, Layout, Xrd},
    subject::{self, Subject},
};
use crate::{
    api::{names, reference::Kind, text::clip},
    cluster::projection::Outline::{self, Nothing, Only, Trimmed, Whole},
    decide::resources::ownership::managers,
    model::{
        claim::{
            AppliedEvidence, Claim, Declarations, Facet, FacetRole, ParentRef, UpdatePolicy, Wishes,
        },
        field_path::FieldPath,
        object::Object,
        rekeying::{PAUSE_ANNOTATION, Rekeying},
    },
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const COMPOSED_MANAGER: &str = "apiextensions.crossplane.io/composed";
/// These only carry a claim's own settings to its composite.
const RELAYING_MANAGERS: [&str; 3] = [
    names::FIELD_MANAGER,
    "apiextensions.crossplane.io/claim",
    "apiextensions.crossplane.io/composite",
];
/// Without server-side apply these leave no manifest on the object, and own what their chart declares.
const HELM_MANAGERS: [&str; 2] = ["helm", "helm-controller"];
const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const OWNER_TEXT_BYTES: usize = 300;

/// All that `read` looks at. A parent's status block may be anywhere, so only what is known to be unread is left out.
pub const OUTLINE: Outline = {
    const KEY: Outline = Only(&[]);
    const OWNED: Outline = Only(&[
        ("f:compositionRevisionRef", KEY),
        ("f:compositionUpdatePolicy", KEY),
    ]);
    const OWNED_SPEC: Outline = Only(&[
        ("f:compositionRevisionRef", KEY),
        ("f:compositionUpdatePolicy", KEY),
        ("f:crossplane", OWNED),
    ]);
    const OWNED_METADATA: Outline = Only(&[(
        "f:annotations",
        Only(&[
            ("f:kubectl.kubernetes.io/last-applied-configuration", KEY),
            ("f:crossplane.io/paused", KEY),
        ]),
    )]);
    const FIELDS: Outline = Only(&[("f:metadata", OWNED_METADATA), ("f:spec", OWNED_SPEC)]);
    const ENTRY: Outline = Only(&[
        ("manager", Whole),
        ("operation", Whole),
        ("fieldsV1", FIELDS),
    ]);
    const CONDITION: Outline = Only(&[
        ("type", Whole),
        ("status", Whole),
        ("observedGeneration", Whole),
    ]);
    Trimmed(&[
        (
            "metadata",
            Trimmed(&[("managedFields", ENTRY), ("finalizers", Nothing)]),
        ),
        (
            "spec",
            Trimmed(&[
                ("resourceRefs", Nothing),
                ("crossplane", Trimmed(&[("resourceRefs", Nothing)])),
            ]),
        ),
        ("status", Trimmed(&[("conditions", CONDITION)])),
    ])
};

pub fn read(object: &Object, xrd: &Xrd) -> Facet {
    let role = if xrd.composite.same_as(&object.kind()) {
        FacetRole::Composite
    } else {
        FacetRole::Claim
    };
    let fields = xrd.layout.fields(object);
    let name_in = |field: &str| {
        fields[field]["name"]
            .as_str()
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
    };
    let partner = match (role, xrd.layout) {
        (FacetRole::Claim, _) => {
            name_in("resourceRef").map(|name| xrd.composite.named(None, &name))
        }
        (FacetRole::Composite, Layout::Legacy) => subject::claim_of(object),
        (FacetRole::Composite, Layout::Modern) => None,
    };
    Facet {
        object: object.reference(),
        role,
        generation: object.generation(),
        created: object.created().unwrap_or_default(),
        labels: object.labels(),
        partner: partner.map(Box::new),
        parents: if role == FacetRole::Composite {
            parents(object, xrd)
        } else {
            Vec::new()
        },
        composition: name_in("compositionRef"),
        policy: UpdatePolicy::deserialize(&fields["compositionUpdatePolicy"]).ok(),
        revision: name_in("compositionRevisionRef"),
        revision_selector: Deserialize::deserialize(
            &fields["compositionRevisionSelector"]["matchLabels"],
        )
        .unwrap_or_default(),
        applied: applied(object),
        ready: object
            .condition("Ready")
            .is_some_and(|ready| ready.is_true()),
        paused: is_paused_by_owner(object),
        rekeying: Rekeying::state_of(object).filter(|_| role == FacetRole::Composite),
        resuming: role == FacetRole::Composite && object.annotation(names::RESUMED).is_some(),
        deleting: object.is_deleting(),
        scratch: object.label(names::SCRATCH_LABEL).is_some(),
        manager: manager(object, xrd.layout, role),
        pinned_from: object
            .annotation(names::PINNED_FROM)
            .map(|policy| clip(policy, OWNER_TEXT_BYTES)),
        wishes: wishes(object).map(Box::new),
    }
}

/// `None` if no XRD defines the claim's kind.
pub fn claim_of(subject: &Subject, catalog: &Catalog) -> Option<Claim> {
    let xrd = catalog.defining(&subject.claim.kind())?;
    Some(Claim {
        edited: Arc::new(read(&subject.claim, xrd)),
        composite: subject
            .composite
            .as_ref()
            .map(|composite| Arc::new(read(composite, xrd))),
    })
}

/// Under revroll's own pause, an owner's shows only in who else has applied the annotation.
fn is_paused_by_owner(object: &Object) -> bool {
    let path = FieldPath::of(&["metadata", "annotations", PAUSE_ANNOTATION]);
    let is_shared = || {
        managers(object)
            .any(|manager| manager.name != names::FIELD_MANAGER && manager.owns(object, &path))
            || last_applied(object)
                .is_some_and(|manifest| manifest.annotation(PAUSE_ANNOTATION) == Some("true"))
    };
    object.annotation(PAUSE_ANNOTATION) == Some("true")
        && (object.annotation(names::REKEYING).is_none() || is_shared())
}

pub(crate) fn last_applied(object: &Object) -> Option<Object> {
    serde_json::from_str(object.annotation(LAST_APPLIED)?).ok()
}

pub(crate) fn declarations(subject: &Subject) -> Declarations {
    let (layout, field) = (subject.layout, "compositionRef");
    let objects = || std::iter::once(&subject.claim).chain(&subject.composite);
    let declares = |object: &Object| {
        declarer(
            object,
            layout,
            |owned, _| owned.get(format!("f:{field}")).is_some(),
            |manifest| layout.fields(manifest)[field].is_object(),
        )
    };
    Declarations {
        composition_manager: objects().find_map(declares),
        composition_selector: Deserialize::deserialize(
            &layout.fields(&subject.claim)["compositionSelector"]["matchLabels"],
        )
        .unwrap_or_default(),
        mentions_pause: objects().any(|object| object.annotation(PAUSE_ANNOTATION).is_some()),
    }
}

/// A pass on the old revision can stamp `Synced` with the new generation. `Responsive` is stamped as a pass begins.
fn applied(composite: &Object) -> Option<AppliedEvidence> {
    let synced = composite
        .condition("Synced")
        .filter(|synced| synced.is_true())?;
    let began = composite
        .condition("Responsive")
        .and_then(|responsive| responsive.generation);
    match synced.generation.into_iter().chain(began).min() {
        None => Some(AppliedEvidence::Unstamped),
        Some(oldest) => (oldest >= composite.generation()).then_some(AppliedEvidence::Stamped),
    }
}

fn wishes(object: &Object) -> Option<Wishes> {
    let said = |key: &str| {
        object
            .annotation(key)
            .map(|text| clip(text.trim(), OWNER_TEXT_BYTES))
    };
    let wishes = Wishes {
        hold: said(names::HOLD),
        hold_until: said(names::HOLD_UNTIL),
        accept: said(names::ACCEPT),
        window: said(names::WINDOW),
    };
    (wishes != Wishes::default()).then_some(wishes)
}

/// Whoever applies a manifest that declares the revision or Automatic. Declaring only Manual takes nothing back.
fn manager(object: &Object, layout: Layout, role: FacetRole) -> Option<String> {
    let options = object.annotation(ARGO_OPTIONS).unwrap_or_default();
    if options
        .split(',')
        .any(|option| option.trim() == "Replace=true")
    {
        return Some("Argo CD, with Replace=true,".to_owned());
    }
    let is_automatic =
        |object: &Object| layout.fields(object)["compositionUpdatePolicy"] == "Automatic";
    let owns = |owned: &Value, is_update: bool| {
        let has = |field: &str| owned.get(field).is_some();
        // Whoever creates a composite also owns the policy that its schema fills in.
        let may_be_default = is_update && role == FacetRole::Composite;
        has("f:compositionRevisionRef")
            || (has("f:compositionUpdatePolicy") && is_automatic(object) && !may_be_default)
    };
    // Under RespectIgnoreDifferences, a copied value looks just like one that Git declares. Only the owner knows.
    let only_copies = |name: &String| {
        name.starts_with("argocd")
            && object.annotation(names::SYNC_IGNORES_REVISION) == Some("true")
    };
    declarer(object, layout, owns, |manifest| {
        is_automatic(manifest) || layout.fields(manifest)["compositionRevisionRef"].is_object()
    })
    .filter(|name| !only_copies(name))
}

/// Whoever `owns` something among Crossplane's fields by a server-side apply or Helm's update, or applied a manifest that `says` it.
fn declarer(
    object: &Object,
    layout: Layout,
    owns: impl Fn(&Value, bool) -> bool,
    says: impl Fn(&Object) -> bool,
) -> Option<String> {
    let entries = object.items("/metadata/managedFields");
    let name = |entry: &Value| entry["manager"].as_str().unwrap_or_default().to_owned();
    let applier = entries
        .iter()
        .filter(|entry| {
            entry["operation"] == "Apply"
                || HELM_MANAGERS.iter().any(|helm| entry["manager"] == *helm)
        })
        .find(|entry| {
            let owned = layout
                .path()
                .iter()
                .fold(&entry["fieldsV1"], |fields, key| {
                    &fields[format!("f:{key}")]
                });

            !RELAYING_MANAGERS
                .iter()
                .any(|relay| entry["manager"] == *relay)
                && owns(owned, entry["operation"] == "Update")
        });
    if let Some(applier) = applier.map(name) {
        let parent = object
            .controller()
            .filter(|_| applier.starts_with(COMPOSED_MANAGER));
        return Some(parent.map_or(applier, |parent| {
            format!("its parent {} {}", parent.kind, parent.name)
        }));
    }
    let manifest = last_applied(object)?;
    let writer = entries.iter().find(|entry| {
        entry["operation"] == "Update"
            && entry["fieldsV1"]["f:metadata"]["f:annotations"]
                .get(format!("f:{LAST_APPLIED}"))
                .is_some()
    });
    says(&manifest).then(|| writer.map_or_else(|| "kubectl apply".to_owned(), name))
}

/// The parameters that name a parent, each with its tag.
fn parent_parameters(xrd: &Xrd) -> impl Iterator<Item = (&String, &Value)> {
    let parameters =
        xrd.schema["properties"]["spec"]["properties"]["parameters"]["properties"].as_object();
    parameters
        .into_iter()
        .flatten()
        .filter_map(|(field, schema)| Some((field, schema.get("x-sco-parent-ref")?)))
}

fn tagged_kinds(tag: &Value) -> Vec<Kind> {
    Deserialize::deserialize(&tag["parentKinds"]).unwrap_or_default()
}

/// The kinds that this XRD's objects can name as a parent.
pub(super) fn parent_kinds(xrd: &Xrd) -> Vec<Kind> {
    parent_parameters(xrd)
        .flat_map(|(_, tag)| tagged_kinds(tag))
        .collect()
}

fn parents(composite: &Object, xrd: &Xrd) -> Vec<ParentRef> {
    let named = parent_parameters(xrd).filter_map(|(field, tag)| {
        named_parent(composite, &composite.0["spec"]["parameters"][field], tag)
    });
    let is_composed = composite
        .annotation("crossplane.io/composition-resource-name")
        .is_some();
    let composer = composite
        .controller()
        .filter(|_| is_composed)
        .map(|owner| ParentRef {
            kinds: vec![owner.kind()],
            name: owner.name,
            available: None,
            message: String::new(),
            composes: true,
        });
    named.chain(composer).collect()
}

fn named_parent(composite: &Object, value: &Value, tag: &Value) -> Option<ParentRef> {
    let name = value["name"].as_str().filter(|name| !name.is_empty())?;
    let path: Option<FieldPath> = tag["statusPath"]
        .as_str()
        .and_then(|path| path.parse().ok());
    let block = path
        .and_then(|path| path.get(&composite.0))
        .unwrap_or(&Value::Null);
    // A block about an earlier parent says nothing about this one.
    let block = if block["name"].as_str().is_none_or(|about| about == name) {
        block
    } else {
        &Value::Null
    };
    let mut kinds = tagged_kinds(tag);
    kinds.sort_by_key(|kind| block["kind"] != kind.kind.as_str());
    Some(ParentRef {
        name: name.to_owned(),
        kinds,
        available: block["available"].as_bool(),
        message: clip(
            block["message"].as_str().unwrap_or_default(),
            OWNER_TEXT_BYTES,
        ),
        composes: false,
    })
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeSeed;
    use serde_json::json;

    use super::*;

    /// Every test reads its objects as a list hands them over.
    fn listed(object: Value) -> Object {
        Object(OUTLINE.deserialize(&object).unwrap())
    }

    fn manager(object: &Object, layout: Layout) -> Option<String> {
        super::manager(object, layout, FacetRole::Claim)
    }

    #[test]
    fn helm_without_server_side_apply_and_argo_cds_options_are_understood() {
        let object = |name: &str, operation: &str, field: &str, annotations: Value| {
            let entry = json!({"manager": name, "operation": operation, "fieldsV1": {"f:spec": {field: {}}}});
            listed(
                json!({"metadata": {"managedFields": [entry], "annotations": annotations}, "spec": {"compositionUpdatePolicy": "Automatic"}}),
            )
        };
        let (policy, reference) = ("f:compositionUpdatePolicy", "f:compositionRevisionRef");
        let ignored = || json!({names::SYNC_IGNORES_REVISION: "true"});
        for (object, role, is_managed) in [
            (
                object("helm", "Update", policy, json!({})),
                FacetRole::Claim,
                true,
            ),
            (
                object("helm-controller", "Update", reference, json!({})),
                FacetRole::Composite,
                true,
            ),
            (
                object("helm", "Update", policy, json!({})),
                FacetRole::Composite,
                false,
            ),
            (
                object("kubectl-edit", "Update", policy, json!({})),
                FacetRole::Claim,
                false,
            ),
            (
                object("argocd-controller", "Apply", reference, json!({})),
                FacetRole::Claim,
                true,
            ),
            (
                object("argocd-controller", "Apply", reference, ignored()),
                FacetRole::Claim,
                false,
            ),
            (
                object("kustomize-controller", "Apply", reference, ignored()),
                FacetRole::Claim,
                true,
            ),
            (
                object(
                    "argocd-controller",
                    "Update",
                    "f:other",
                    json!({ARGO_OPTIONS: "Prune=false, Replace=true"}),
                ),
                FacetRole::Claim,
                true,
            ),
        ] {
            assert_eq!(
                super::manager(&object, Layout::Legacy, role).is_some(),
                is_managed,
                "{object:?}"
            );
        }
    }

    fn stamped(synced: Value, responsive: Value) -> Option<AppliedEvidence> {
        applied(&listed(
            json!({"metadata": {"generation": 5}, "status": {"conditions": [
                {"type": "Synced", "status": "True", "observedGeneration": synced},
                {"type": "Responsive", "status": "True", "observedGeneration": responsive},
            ]}}),
        ))
    }

    #[test]
    fn a_pass_that_began_before_the_move_shows_nothing() {
        assert_eq!(stamped(json!(5), json!(5)), Some(AppliedEvidence::Stamped));
        assert_eq!(stamped(json!(5), json!(4)), None);
        assert_eq!(stamped(json!(4), json!(5)), None);
        assert_eq!(
            stamped(Value::Null, Value::Null),
            Some(AppliedEvidence::Unstamped)
        );
    }

    #[test]
    fn names_whoever_declares_the_revision_or_automatic() {
        let applied_by = |name: &str, field: &str, policy: &str| {
            let entry =
                json!({"manager": name, "operation": "Apply", "fieldsV1": {"f:spec": {field: {}}}});
            let claim = json!({"metadata": {"managedFields": [entry]}, "spec": {"compositionUpdatePolicy": policy}});
            manager(&listed(claim), Layout::Legacy)
        };
        assert_eq!(
            applied_by("flux", "f:compositionRevisionRef", "Manual").unwrap(),
            "flux"
        );
        assert_eq!(
            applied_by("flux", "f:compositionUpdatePolicy", "Automatic").unwrap(),
            "flux"
        );
        assert_eq!(
            applied_by("flux", "f:compositionUpdatePolicy", "Manual"),
            None
        );
        assert_eq!(
            applied_by(
                "apiextensions.crossplane.io/claim",
                "f:compositionRevisionRef",
                "Manual"
            ),
            None
        );

        let last_applied = |policy: &str| {
            let manifest =
                json!({"spec": {"crossplane": {"compositionUpdatePolicy": policy}}}).to_string();
            manager(
                &listed(json!({"metadata": {"annotations": {LAST_APPLIED: manifest}}})),
                Layout::Modern,
            )
        };
        assert_eq!(last_applied("Automatic").unwrap(), "kubectl apply");
        assert_eq!(last_applied("Manual"), None);
    }

    #[test]
    fn names_the_manager_under_the_layout_of_version_two_and_of_a_client_side_apply() {
        let owned =
            json!({"f:spec": {"f:crossplane": {"f:compositionRevisionRef": {"f:name": {}}}}});
        let entry = json!({"manager": "flux", "operation": "Apply", "fieldsV1": owned});
        assert_eq!(
            manager(
                &listed(json!({"metadata": {"managedFields": [entry]}})),
                Layout::Modern
            )
            .unwrap(),
            "flux"
        );

        let owned = json!({"f:metadata": {"f:annotations": {format!("f:{LAST_APPLIED}"): {}}}});
        let entry = json!({"manager": "argocd", "operation": "Update", "fieldsV1": owned});
        let manifest = json!({"spec": {"compositionUpdatePolicy": "Automatic"}}).to_string();
        let claim = json!({"metadata": {"managedFields": [entry], "annotations": {LAST_APPLIED: manifest}}});
        assert_eq!(manager(&listed(claim), Layout::Legacy).unwrap(), "argocd");
    }
}
