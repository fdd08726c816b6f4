//! What is remembered of Jobs that were deleted before their claim was decided.
//!
//! A Pod with the application's labels, even one that has ended, keeps its PodDisruptionBudget from allowing any
//! eviction. So a Job goes as soon as its result is taken. After a restart the attempt is simply made again.

use std::{collections::HashMap, sync::Mutex, time::Instant};

use serde_json::json;

use crate::{cluster::ttl_cache::locked, model::object::Object};

/// For a promotion that was removed by force, and so never cleaned up.
const FORGET_AFTER: std::time::Duration = std::time::Duration::from_secs(3600);

/// A Job and its Pod.
pub type JobAndPod = (Object, Option<Object>);

/// By the promotion's UID and the series.
#[derive(Default)]
pub struct EndedJobs(Mutex<HashMap<(String, String), (Instant, JobAndPod)>>);

impl EndedJobs {
    pub fn keep(&self, key: (String, String), (job, pod): &JobAndPod) {
        let brief = |object: &Object| {
            Object(
                json!({"metadata": {"annotations": object.0["metadata"]["annotations"]}, "status": object.0["status"]}),
            )
        };
        let mut table = locked(&self.0);
        table.retain(|_, (asked, _)| asked.elapsed() < FORGET_AFTER);
        table.insert(key, (Instant::now(), (brief(job), pod.as_ref().map(brief))));
    }

    pub fn get(&self, key: &(String, String)) -> Option<JobAndPod> {
        locked(&self.0).get_mut(key).map(|(asked, ended)| {
            *asked = Instant::now();
            ended.clone()
        })
    }

    pub fn forget(&self, key: &(String, String)) {
        locked(&self.0).remove(key);
    }

    pub fn forget_promotion(&self, uid: &str) {
        locked(&self.0).retain(|(promotion, _), _| promotion != uid);
    }
}
