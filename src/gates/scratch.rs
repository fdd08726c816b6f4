//! The objects that steps create: making, watching, counting and deleting them.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Mutex,
};

use serde_json::{Value, json};

use super::{
    scratch_errors::{redacted_error_of, secrets_of},
    step::{GateStep, NotPassed, render, scratch_name, uid},
};
use crate::{
    api::{
        gate::{Gate, Step},
        names,
        promotion::ClaimPromotion,
        reference::{Kind, ObjectRef},
    },
    cluster::{
        access::{ApiError, Reader, Writer},
        promotions::{alleged_creators, readable_promotions},
        ttl_cache::locked,
    },
    crossplane::{
        catalog::{EXTENSIONS, Xrd},
        revision::Revision,
        tree_reader::resource_tree,
    },
    expr::{Escape, ExpressionError, Template, Variables},
    model::{object::Object, reason::Reason, redact::Redactor},
};

const HASH_LABEL: &str = "crossplane.io/composition-hash";

/// Where a step's object is, with `id` for `scratch`. It depends on nothing that the claim's owner can change or delete.
pub fn reference(
    step: &Step,
    id: &str,
    promotion: &ClaimPromotion,
) -> Result<ObjectRef, ExpressionError> {
    let template = Object(step.object.clone());
    let variables = Variables::default().with("scratch", &json!(id));
    let namespace = template
        .namespace()
        .or(promotion.spec.claim.namespace.as_deref());
    Ok(template.kind().named(
        namespace,
        &render(template.name(), &variables, Escape::None)?,
    ))
}

pub fn is_ours(object: &Object, promotion: &ClaimPromotion) -> bool {
    object.label(names::SCRATCH_LABEL) == Some(uid(promotion))
}

/// "Database shop/revroll-1a2b".
pub fn title(object: &Object) -> String {
    format!("{} {}", object.kind().kind, object.reference())
}

/// The XRD of a step that creates another claim of the kind that is being rolled out.
pub fn own_xrd<'a>(turn: &GateStep<'a>, kind: &Kind) -> Option<&'a Xrd> {
    let xrd = turn
        .context
        .catalog
        .defining(&turn.context.subject.claim.kind())?;
    xrd.kinds()
        .any(|defined| defined.same_as(kind))
        .then_some(xrd)
}

pub fn require_namespace(place: &ObjectRef, is_namespaced: bool) -> Result<(), NotPassed> {
    if is_namespaced && place.namespace.is_none() {
        let advice = format!(
            "the composite resource has no namespace, so the step's {} needs metadata.namespace",
            place.kind
        );
        return Err(Reason::InvalidGate.failure(advice).into());
    }
    Ok(())
}

pub async fn create(
    turn: &GateStep<'_>,
    step: &Step,
    place: &ObjectRef,
    variables: &Variables,
    metadata: &Value,
) -> Result<Object, NotPassed> {
    let mut object = Template::render_document(&step.object, variables)?;
    let is_namespaced = turn.context.reader.served(&place.kind()).await?.namespaced;
    require_namespace(place, is_namespaced)?;
    let namespace = place.namespace.as_ref().filter(|_| is_namespaced);
    json_patch::merge(&mut object, &json!({"metadata": {"namespace": namespace}}));
    json_patch::merge(&mut object, &json!({"metadata": metadata}));
    if let Some(xrd) = own_xrd(turn, &place.kind()) {
        json_patch::merge(
            &mut object,
            &xrd.layout.patch(pin(turn, xrd, &place.kind()).await?),
        );
    }
    turn.context
        .writer
        .create(&Object(object))
        .await
        .map_err(|error| match error.code() {
            Some(400 | 403 | 422) => Reason::StepFailed
                .error(format!("{} {place} was refused: {error}", place.kind))
                .into(),
            _ => error.into(),
        })
}

/// Crossplane's fields that make a scratch claim compose the target.
///
/// A new Manual claim composes the newest revision for a moment, whatever its ref. So where that is another one, the
/// claim is Automatic, with a selector that only the target matches.
async fn pin(turn: &GateStep<'_>, xrd: &Xrd, kind: &Kind) -> Result<Value, ApiError> {
    let spec = &turn.context.promotion.spec;
    let mut composition = spec.composition.clone();
    if spec.target_composition.is_some()
        && let Some(target) = Revision::get(turn.context.reader, &spec.target.name).await?
    {
        target.composition().clone_into(&mut composition);
    }
    let mut fields = json!({
        "compositionRef": {"name": composition}, "compositionSelector": null,
        "compositionRevisionRef": {"name": spec.target.name}, "compositionRevisionSelector": null,
        "compositionUpdatePolicy": "Manual",
    });
    if xrd.composite.same_as(kind) {
        return Ok(fields);
    }
    let selector = format!("crossplane.io/composition-name={composition}");
    let revisions = turn
        .context
        .reader
        .list(
            &Kind::new(EXTENSIONS, "CompositionRevision"),
            None,
            &selector,
        )
        .await?;
    let newest = revisions
        .iter()
        .max_by_key(|revision| revision.0["spec"]["revision"].as_i64());
    let target = revisions
        .iter()
        .find(|revision| revision.name() == spec.target.name);
    if let Some(hash) = target
        .filter(|_| target != newest)
        .and_then(|target| target.label(HASH_LABEL))
    {
        fields["compositionUpdatePolicy"] = json!("Automatic");
        fields["compositionRevisionSelector"] = json!({"matchLabels": {HASH_LABEL: hash}});
    }
    Ok(fields)
}

/// An object of a kind that is not served does not exist.
async fn find(reader: &dyn Reader, object: &ObjectRef) -> Result<Option<Object>, ApiError> {
    match reader.get(object).await {
        Err(ApiError::UnknownKind(_)) => Ok(None),
        found => found,
    }
}

/// The scratch objects of one kind that other promotions have, if those are as many as the limit allows.
pub async fn crowd(turn: &GateStep<'_>, steps: &[Step]) -> Result<Option<Vec<Object>>, ApiError> {
    // Secrets are never listed.
    let mut kinds = steps.iter().map(|step| Object(step.object.clone()).kind());
    let Some(kind) = kinds.find(|kind| !kind.is_secret()) else {
        return Ok(None);
    };
    let label = names::SCRATCH_LABEL;
    let mut others = turn
        .context
        .reader
        .list(
            &kind,
            None,
            &format!("{label},{label}!={}", uid(turn.context.promotion)),
        )
        .await?;
    // Otherwise a tenant could stop every restore, by labelling claims.
    let creators = readable_promotions(
        turn.context.reader,
        others.iter().flat_map(alleged_creators).collect(),
    )
    .await?;
    others.retain(|object| {
        creators.iter().any(|creator| {
            is_ours(object, creator)
                && creator
                    .scratch_names()
                    .iter()
                    .any(|part| object.name().contains(part))
        })
    });
    let promotions: BTreeSet<&str> = others
        .iter()
        .filter_map(|object| object.label(label))
        .collect();
    let is_full = promotions.len() >= turn.runtime.options.max_restores as usize;
    Ok(is_full.then_some(others))
}

/// Deletes scratch objects. A claim vanishes before its resources do, so it remembers those until they are gone too.
#[derive(Default)]
pub struct Sweeper(Mutex<HashMap<String, Leftovers>>);

#[derive(Clone, Default)]
struct Leftovers {
    members: Vec<ObjectRef>,
    /// Learnt before the deletion took the Secrets away. Without it, no error is quoted.
    redactor: Option<Redactor>,
}

impl Sweeper {
    /// Goes from the last step to the first, since a copy may need its backup to the end. Names what is still there.
    pub async fn sweep(
        &self,
        gate: &Gate,
        promotion: &ClaimPromotion,
        reader: &dyn Reader,
        writer: &dyn Writer,
    ) -> Result<Vec<String>, ApiError> {
        let key = scratch_name(gate, promotion);
        let mut left = self.lingering(&key, reader).await?;
        for step in gate
            .backup_restore
            .iter()
            .flat_map(|restore| restore.steps.iter().rev())
        {
            let Ok(place) = reference(step, &key, promotion) else {
                continue;
            };
            if !left.is_empty() {
                break;
            }
            if place.namespace.is_none()
                && reader
                    .served(&place.kind())
                    .await
                    .is_ok_and(|served| served.namespaced)
            {
                continue;
            }
            let Some(object) = find(reader, &place)
                .await?
                .filter(|object| is_ours(object, promotion))
            else {
                continue;
            };
            // Resources that cannot be read must not keep their claim alive.
            let members = resource_tree(reader, &object)
                .await
                .unwrap_or_else(|_| vec![object.clone()]);
            let redactor = secrets_near(&object, promotion, reader).await.ok();
            if !object.is_deleting() {
                writer.delete(&object.reference()).await?;
            }
            self.remember(&key, &members, redactor);
            left = self.lingering(&key, reader).await?;
        }
        Ok(left)
    }

    async fn lingering(&self, key: &str, reader: &dyn Reader) -> Result<Vec<String>, ApiError> {
        let remembered = locked(&self.0).get(key).cloned().unwrap_or_default();
        let mut alive: Vec<Object> = Vec::new();
        for member in &remembered.members {
            alive.extend(
                find(reader, member)
                    .await?
                    .filter(|found| found.uid() == member.uid),
            );
        }
        let describe = |object: &Object| {
            let error = remembered
                .redactor
                .clone()
                .and_then(|redactor| redacted_error_of(object, redactor));
            error.unwrap_or_else(|| title(object))
        };
        let left = alive.iter().map(describe).collect();
        self.remember(key, &alive, remembered.redactor);
        Ok(left)
    }

    fn remember(&self, key: &str, members: &[Object], redactor: Option<Redactor>) {
        let mut table = locked(&self.0);
        if members.is_empty() {
            table.remove(key);
        } else {
            let members = members.iter().map(Object::reference).collect();
            table.insert(key.to_owned(), Leftovers { members, redactor });
        }
    }
}

/// A copy often has the passwords of its source, so those are learnt too.
async fn secrets_near(
    scratch: &Object,
    promotion: &ClaimPromotion,
    reader: &dyn Reader,
) -> Result<Redactor, ApiError> {
    let mut roots = vec![scratch.clone()];
    roots.extend(find(reader, &promotion.spec.claim).await?);
    secrets_of(reader, &roots).await
}
