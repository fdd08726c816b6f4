//! The revisions that promotions have just read, which those of a busy run share.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;

use super::context::Context;
use crate::{api::duration::Duration, cluster::access::ApiError, crossplane::revision::Revision};

/// A function's new code takes far longer to start, and a revision's watch ends the sharing at once.
const SHARED_FOR: Duration = Duration::from_millis(500);

/// By what was asked, with the time of asking.
#[derive(Default)]
pub(super) struct RecentRevisions(HashMap<String, (Timestamp, Arc<Revision>)>);

impl RecentRevisions {
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

fn is_recent(asked: Timestamp, now: Timestamp) -> bool {
    asked <= now && now < SHARED_FOR.after(asked)
}

/// What `read` gives, or has just given for the same `question`. Only a revision is shared, never the lack of one.
pub(super) async fn shared<Lack>(
    context: &Context,
    question: String,
    read: impl Future<Output = Result<Result<Revision, Lack>, ApiError>>,
) -> Result<Result<Arc<Revision>, Lack>, ApiError> {
    let now = context.now();
    let known = context.cache.read(|state| {
        let (asked, revision) = state.recent_revisions.0.get(&question)?;
        (is_recent(*asked, now) && state.revisions.contains_key(revision.name()))
            .then(|| revision.clone())
    });
    if let Some(revision) = known {
        return Ok(Ok(revision));
    }
    Ok(read.await?.map(Arc::new).inspect(|revision| {
        context.cache.write(|state| {
            let all = &mut state.recent_revisions.0;
            all.retain(|_, (asked, _)| is_recent(*asked, now));
            all.insert(question, (now, revision.clone()));
        });
    }))
}
