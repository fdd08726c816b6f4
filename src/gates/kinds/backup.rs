//! The `backup` gate: record the backup, take the steps, and keep what they made.

use serde_json::json;

use crate::{
    api::{
        claim_backup::{ClaimBackup, ClaimBackupSpec},
        duration::Duration,
        gate::{Backup, GateRecord},
        names::{BACKUP_LABEL, SCRATCH_LABEL},
        reference::ObjectRef,
    },
    cluster::access::typed,
    crossplane::tree_reader::owned_by,
    decide::gate::retry::next_poll,
    expr::Escape,
    gates::{
        scratch::{self, title},
        scratch_errors::secrets_of,
        step::{GateStep, NotPassed, render, uid},
        steps::Steps,
    },
    model::{object::Object, reason::Reason},
};

pub async fn step(
    gate: &Backup,
    turn: &GateStep<'_>,
    record: &mut GateRecord,
) -> Result<String, NotPassed> {
    let (context, id) = (
        turn.context,
        turn.context.promotion.backup_name(&turn.gate.name),
    );
    let mut backup = match context.reader.get_typed::<ClaimBackup>(None, &id).await? {
        Some(backup) => backup,
        // Stored first, so that a crash cannot leave objects that nobody knows of.
        None => typed(
            &context
                .writer
                .create(&Object::from_typed(&outline(gate, turn, &id).await?))
                .await?,
        )?,
    };
    record.backup = Some(id.clone());
    // A step that the record lacks would be passed over.
    if backup.spec.objects.len() != gate.steps.len() {
        let message =
            format!("the ClaimBackup {id} does not list one object for each step; was it edited?");
        return Err(Reason::InvalidGate.failure(message).into());
    }
    let mut steps = Steps::new(turn, &id);
    // No owner, since the objects outlive the promotion.
    let metadata = json!({"labels": {SCRATCH_LABEL: uid(context.promotion), BACKUP_LABEL: id}});
    let mut roots = vec![context.subject.claim.clone()];
    for (index, (step, place)) in gate.steps.iter().zip(&backup.spec.objects).enumerate() {
        let object = match steps.find(place).await? {
            Some(object) => object,
            None => steps.create(step, place, &metadata).await?,
        };
        roots.push(object.clone());
        let trees = owned_by(context.reader, &object).await?;
        let redactor = async { Ok(secrets_of(context.reader, &roots).await?) };
        if let Some(awaited) = steps.awaited(step, &object, &trees, redactor).await? {
            let doing = format!(
                "step {} of {}: {} {awaited}",
                index + 1,
                gate.steps.len(),
                title(&object)
            );
            let (began, timeout) = (backup.spec.started_at, turn.gate.timeout_or_default());
            if Duration::between(began, turn.now()) > timeout {
                return Err(Reason::BackupTimedOut
                    .failure(format!("after {timeout}, {doing}"))
                    .into());
            }
            return Err(NotPassed::Busy {
                doing,
                again_at: next_poll(began, turn.now()),
            });
        }
        steps.note_ready(step, &object);
    }
    if backup.spec.usable_at.is_none() {
        let restore = gate
            .restore
            .as_deref()
            .map(|source| render(source, &steps.variables, Escape::None))
            .transpose()?;
        backup.spec.restore = steps.redactor().text(&restore.unwrap_or_default());
        backup.spec.usable_at = Some(turn.now());
        context.writer.replace(&Object::from_typed(&backup)).await?;
    }
    Ok(format!(
        "{} is usable, and kept for {} as the backup {id}",
        backup.spec.titles(),
        gate.keep
    ))
}

async fn outline(gate: &Backup, turn: &GateStep<'_>, id: &str) -> Result<ClaimBackup, NotPassed> {
    let (context, promotion) = (turn.context, turn.context.promotion);
    let mut objects: Vec<ObjectRef> = Vec::new();
    for step in &gate.steps {
        let mut place = scratch::reference(step, id, promotion)?;
        if scratch::own_xrd(turn, &place.kind()).is_some() {
            let advice = format!(
                "a kept {} would be one more claim to move; back up with the provider's own kind",
                place.kind
            );
            return Err(Reason::InvalidGate.failure(advice).into());
        }
        let is_namespaced = context.reader.served(&place.kind()).await?.namespaced;
        scratch::require_namespace(&place, is_namespaced)?;
        place.namespace.take_if(|_| !is_namespaced);
        objects.push(place);
    }
    let spec = ClaimBackupSpec {
        claim: promotion.spec.claim.clone(),
        composition: promotion.spec.composition.clone(),
        rollout: promotion.spec.rollout.name.clone(),
        promotion: promotion.name().to_owned(),
        gate: turn.gate.name.clone(),
        revision: context.subject.revision().unwrap_or_default().to_owned(),
        objects,
        started_at: turn.now(),
        usable_at: None,
        keep: gate.keep,
        restore: String::new(),
    };
    Ok(ClaimBackup::new(id, spec))
}
