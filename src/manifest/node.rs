//! A YAML value that remembers its lines and how its scalars were written.

use serde_json::Value;

use super::Mistake;
use crate::model::field_path::{FieldPath, Segment};

#[derive(Clone, Debug)]
pub struct Node {
    pub line: usize,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Text(String),
    /// A number, a boolean or null, and how it was written.
    Other(Value, String),
    List(Vec<Node>),
    Map(Vec<MapEntry>),
}

#[derive(Clone, Debug)]
pub struct MapEntry {
    /// As kubectl sends it: the unquoted key `no` is "false".
    pub key: String,
    /// How the key was written, where that differs.
    pub misread: Option<String>,
    pub line: usize,
    pub value: Node,
}

impl Node {
    pub fn value(&self) -> Value {
        match &self.content {
            Content::Text(text) => text.as_str().into(),
            Content::Other(value, _) => value.clone(),
            Content::List(items) => items.iter().map(Self::value).collect(),
            Content::Map(entries) => entries
                .iter()
                .map(|entry| (entry.key.clone(), entry.value.value()))
                .collect(),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Other(Value::Null, _))
    }

    pub fn entries(&self) -> &[MapEntry] {
        match &self.content {
            Content::Map(entries) => entries,
            _ => &[],
        }
    }

    /// The value at a key, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries()
            .iter()
            .find(|entry| entry.key == key)
            .map(|entry| &entry.value)
            .filter(|value| !value.is_null())
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn at(&self, path: &FieldPath) -> Option<&Self> {
        path.0
            .iter()
            .try_fold(self, |node, step| Some(node.child(step)?.0))
    }

    /// The line of a field, or of as much of its path as exists.
    pub fn line_of(&self, path: &FieldPath) -> usize {
        let mut reached = (self, self.line);
        for step in &path.0 {
            match reached.0.child(step) {
                Some(child) => reached = child,
                None => break,
            }
        }
        reached.1
    }

    /// With the line of its key, if it has one.
    fn child(&self, step: &Segment) -> Option<(&Self, usize)> {
        match (&self.content, step) {
            (Content::List(items), Segment::Index(index)) => {
                items.get(*index).map(|item| (item, item.line))
            }
            (Content::Map(entries), Segment::Key(key)) => {
                let entry = entries.iter().find(|entry| entry.key == *key)?;
                Some((&entry.value, entry.line))
            }
            _ => None,
        }
    }

    /// Adds this document, unless it is empty.
    pub fn collect_settings(self, settings: &mut Vec<Self>) -> Result<(), Mistake> {
        match self.content {
            Content::Other(Value::Null, _) => {}
            Content::Map(_) => settings.push(self),
            _ => {
                return Err(Mistake::new(
                    self.line,
                    "",
                    "this must be a map of fields, each written `name: value`",
                ));
            }
        }
        Ok(())
    }

    /// As `collect_objects`, but passes over what does not claim to be an object, such as a chart's values.
    pub fn collect_manifests(self, objects: &mut Vec<Self>) -> Result<(), Mistake> {
        match self.content {
            Content::List(items) => items
                .into_iter()
                .try_for_each(|item| item.collect_manifests(objects)),
            _ if self.get("apiVersion").or(self.get("kind")).is_none() => Ok(()),
            _ => self.collect_objects(objects),
        }
    }

    /// Adds the objects that this document holds: itself, or the items of a `List` or an array.
    pub fn collect_objects(self, objects: &mut Vec<Self>) -> Result<(), Mistake> {
        let is_list = self
            .get("kind")
            .and_then(Self::text)
            .is_some_and(|kind| kind.ends_with("List"))
            && self.entries().iter().any(|entry| entry.key == "items");
        match self.content {
            Content::Other(Value::Null, _) => Ok(()),
            Content::List(items) => items
                .into_iter()
                .try_for_each(|item| item.collect_objects(objects)),
            Content::Map(entries) if is_list => {
                let items = entries.into_iter().find(|entry| entry.key == "items");
                items.map_or(Ok(()), |items| items.value.collect_objects(objects))
            }
            _ if self.get("kind").and_then(Self::text).is_none() => Err(Mistake::new(
                self.line,
                "",
                "this is not a Kubernetes object: it has no `kind`",
            )),
            _ => {
                objects.push(self);
                Ok(())
            }
        }
    }
}
