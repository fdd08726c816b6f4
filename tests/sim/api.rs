//! An API server in memory: resource versions, UIDs, generations, status subresources, finalizers and merge patches.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use revroll::{
    api::reference::{Kind, ObjectRef},
    decide::object::Object,
    observe::cluster::ApiError,
};
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub enum Request {
    Get(ObjectRef),
    /// With a label selector whose terms are `key` or `key=value`, or an empty one.
    List(Kind, String),
    Create(Object),
    Replace(Object),
    ReplaceStatus(Object),
    Merge(ObjectRef, Value),
    Delete(ObjectRef),
}

pub type Answer = Result<Vec<Arc<Object>>, ApiError>;

impl Request {
    pub fn is_write(&self) -> bool {
        !matches!(self, Self::Get(_) | Self::List(..))
    }

    pub fn kind(&self) -> &str {
        match self {
            Self::Get(object) | Self::Merge(object, _) | Self::Delete(object) => &object.kind,
            Self::List(kind, _) => &kind.kind,
            Self::Create(object) | Self::Replace(object) | Self::ReplaceStatus(object) => {
                kind_of(object)
            }
        }
    }
}

pub fn kind_of(object: &Object) -> &str {
    object.0["kind"].as_str().unwrap_or_default()
}

/// One stored write. At least one side is present.
#[derive(Clone, Debug)]
pub struct Change {
    pub before: Option<Arc<Object>>,
    pub after: Option<Arc<Object>>,
}

impl Change {
    pub fn object(&self) -> &Arc<Object> {
        self.after
            .as_ref()
            .or(self.before.as_ref())
            .expect("a change has a side")
    }
}

#[derive(Default)]
struct Shelf {
    objects: BTreeMap<String, Arc<Object>>,
    log: Vec<Change>,
}

/// Objects are told apart by kind and name alone.
#[derive(Default)]
pub struct Api {
    pub now: Timestamp,
    version: u64,
    shelves: BTreeMap<String, Shelf>,
    news: Vec<Change>,
}

impl Api {
    pub fn get(&self, kind: &str, name: &str) -> Option<Arc<Object>> {
        self.shelves.get(kind)?.objects.get(name).cloned()
    }

    pub fn all(&self, kind: &str) -> impl Iterator<Item = &Arc<Object>> + use<'_> {
        self.shelves
            .get(kind)
            .into_iter()
            .flat_map(|shelf| shelf.objects.values())
    }

    /// Every change to a kind, as a watch would report it.
    pub fn log(&self, kind: &str) -> &[Change] {
        self.shelves.get(kind).map_or(&[], |shelf| &shelf.log)
    }

    /// The objects of a kind after its first `changes` changes.
    pub fn snapshot(&self, kind: &str, changes: usize) -> Vec<Arc<Object>> {
        let latest: BTreeMap<&str, &Change> = self.log(kind)[..changes]
            .iter()
            .map(|change| (change.object().name(), change))
            .collect();
        latest
            .into_values()
            .filter_map(|change| change.after.clone())
            .collect()
    }

    /// Every object. Runs come before the lock and the promotions that refer to them.
    pub fn dump(&self) -> Vec<Object> {
        self.shelves
            .values()
            .rev()
            .flat_map(|shelf| shelf.objects.values())
            .map(|object| Object::clone(object))
            .collect()
    }

    /// Stores an object of a dump just as it is.
    pub fn restore(&mut self, object: Object) {
        self.version = self.version.max(object.resource_version().parse().unwrap());
        self.record(Change {
            before: None,
            after: Some(Arc::new(object)),
        });
    }

    /// The changes since the last call.
    pub fn take_news(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.news)
    }

    pub fn serve(&mut self, request: Request) -> Answer {
        let stored = match request {
            Request::Get(object) => {
                return Ok(self.get(&object.kind, &object.name).into_iter().collect());
            }
            Request::List(kind, selector) => {
                return Ok(self
                    .all(&kind.kind)
                    .filter(|object| selects(&selector, object))
                    .cloned()
                    .collect());
            }
            Request::Delete(object) => return self.delete(&object).map(|()| Vec::new()),
            Request::Create(object) => self.create(object),
            Request::Replace(object) => self.update(object, false),
            Request::ReplaceStatus(object) => self.update(object, true),
            Request::Merge(object, patch) => self.merge(&object.kind, &object.name, &patch),
        };
        Ok(vec![stored?])
    }

    pub fn create(&mut self, mut object: Object) -> Result<Arc<Object>, ApiError> {
        if self.get(kind_of(&object), object.name()).is_some() {
            return Err(refusal(409, "already exists"));
        }
        if has_status_subresource(&object) {
            set_status(&mut object, Value::Null);
        }
        let metadata = &mut object.0["metadata"];
        metadata["uid"] = format!("{:08}-uid", self.version).into();
        metadata["generation"] = 1.into();
        metadata["creationTimestamp"] = format!("{:.0}", self.now).into();
        Ok(self.commit(None, object))
    }

    pub fn merge(
        &mut self,
        kind: &str,
        name: &str,
        patch: &Value,
    ) -> Result<Arc<Object>, ApiError> {
        let mut object = Object::clone(
            &*self
                .get(kind, name)
                .ok_or_else(|| refusal(404, "not found"))?,
        );
        json_patch::merge(&mut object.0, patch);
        self.update(object, false)
    }

    /// A write that changes nothing keeps the resource version.
    fn update(&mut self, sent: Object, only_status: bool) -> Result<Arc<Object>, ApiError> {
        let old = self
            .get(kind_of(&sent), sent.name())
            .ok_or_else(|| refusal(404, "not found"))?;
        let differs = |sent: &str, stored: &str| !sent.is_empty() && sent != stored;
        if differs(sent.resource_version(), old.resource_version())
            || differs(sent.uid(), old.uid())
        {
            return Err(refusal(409, "the object has been modified"));
        }
        let (mut new, status) = match (only_status, has_status_subresource(&old)) {
            (true, _) => (Object::clone(&old), Some(sent.0["status"].clone())),
            (false, is_apart) => (sent, is_apart.then(|| old.0["status"].clone())),
        };
        let is_new_generation = new.0["spec"] != old.0["spec"]
            || (status.is_none() && new.0["status"] != old.0["status"]);
        status
            .into_iter()
            .for_each(|status| set_status(&mut new, status));
        for field in ["uid", "resourceVersion", "creationTimestamp"] {
            new.0["metadata"][field] = old.0["metadata"][field].clone();
        }
        new.0["metadata"]["generation"] = (old.generation() + i64::from(is_new_generation)).into();
        if new == *old {
            Ok(old)
        } else if new.is_deleting() && !has_finalizers(&new) {
            self.remove(old);
            Ok(Arc::new(new))
        } else {
            Ok(self.commit(Some(old), new))
        }
    }

    pub fn delete(&mut self, object: &ObjectRef) -> Result<(), ApiError> {
        match self
            .get(&object.kind, &object.name)
            .filter(|found| found.uid() == object.uid)
        {
            Some(old) if !has_finalizers(&old) => self.remove(old),
            Some(old) if !old.is_deleting() => {
                let mut new = Object::clone(&old);
                new.0["metadata"]["deletionTimestamp"] = format!("{:.0}", self.now).into();
                new.0["metadata"]["generation"] = (old.generation() + 1).into();
                self.commit(Some(old), new);
            }
            _ => {}
        }
        Ok(())
    }

    fn commit(&mut self, before: Option<Arc<Object>>, mut object: Object) -> Arc<Object> {
        self.version += 1;
        object.0["metadata"]["resourceVersion"] = self.version.to_string().into();
        let object = Arc::new(object);
        self.record(Change {
            before,
            after: Some(object.clone()),
        });
        object
    }

    fn remove(&mut self, object: Arc<Object>) {
        self.version += 1;
        self.record(Change {
            before: Some(object),
            after: None,
        });
    }

    fn record(&mut self, change: Change) {
        let shelf = self
            .shelves
            .entry(kind_of(change.object()).to_owned())
            .or_default();
        let name = change.object().name().to_owned();
        match &change.after {
            Some(object) => shelf.objects.insert(name, object.clone()),
            None => shelf.objects.remove(&name),
        };
        shelf.log.push(change.clone());
        self.news.push(change);
    }
}

fn has_status_subresource(object: &Object) -> bool {
    !matches!(kind_of(object), "ClaimPromotion" | "Instance")
}

fn has_finalizers(object: &Object) -> bool {
    object.0["metadata"]["finalizers"]
        .as_array()
        .is_some_and(|names| !names.is_empty())
}

fn set_status(object: &mut Object, status: Value) {
    json_patch::merge(&mut object.0, &json!({"status": null}));
    if !status.is_null() {
        object.0["status"] = status;
    }
}

fn selects(selector: &str, object: &Object) -> bool {
    selector.split(',').all(|term| match term.split_once('=') {
        Some((key, value)) => object.label(key) == Some(value),
        None => term.is_empty() || object.label(term).is_some(),
    })
}

fn refusal(code: u16, message: &str) -> ApiError {
    ApiError::Refused {
        code,
        message: message.to_owned(),
    }
}
