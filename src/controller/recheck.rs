//! Rechecks a policy's claims when that is due. It is work of its own, so that a large fleet holds up no pin.

use super::{context::Context, events::Event, queue::Next};
use crate::{
    api::{
        duration::Duration,
        policy::{Recheck, RolloutPolicy},
        reference::Kind,
        text::some_of,
    },
    cluster::access::{ApiError, typed},
    decide::policy::recheck::due,
    planner::{recheck, whole_run::Planner},
};

/// A result that is not stored yet, so that a lost write does not cost another recheck.
pub type RecheckMemory = Option<Box<Recheck>>;

pub(super) async fn reconcile(
    context: &Context,
    name: &str,
    unstored: &mut RecheckMemory,
) -> Result<Next, ApiError> {
    let reference = Kind::of::<RolloutPolicy>().named(None, name);
    let Some(mut stored) = context.reader.get(&reference).await? else {
        return Ok(Next::Done);
    };
    let policy: RolloutPolicy = typed(&stored)?;
    let Some(every) = policy.spec.recheck.filter(|every| *every > Duration::ZERO) else {
        return Ok(Next::Done);
    };
    // Admission takes a status for the word that the claims have been counted. Its first write wakes this.
    let Some(status) = &policy.status else {
        return Ok(Next::Done);
    };
    let (last, now) = (status.recheck.as_ref(), context.now());
    let Some(found) = unstored else {
        let due = due(every, last, now);
        if now < due {
            return Ok(Next::at(due, now));
        }
        let planner = Planner {
            reader: context.reader.as_ref(),
            inspector: context.inspector.as_ref(),
            now,
        };
        let tally = recheck::survey(planner, name).await;
        *unstored = Some(tally.conclude(last, context.now()).into());
        return Ok(Next::NOW);
    };
    stored.0["status"]["recheck"] = serde_json::json!(found);
    context.writer.replace_status(&stored).await?;
    let news = found
        .changed_inputs
        .iter()
        .filter(|(_, seen)| **seen == found.checked_at);
    let news: Vec<&String> = news.map(|(input, _)| input).collect();
    if !news.is_empty() {
        let message = format!("changed under the pins: {}", some_of(&news));
        Event::warning("InputsChanged", message)
            .publish(context, &stored.reference())
            .await;
    }
    *unstored = None;
    Ok(Next::NOW)
}
