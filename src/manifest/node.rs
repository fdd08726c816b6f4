//! A YAML value that remembers its lines and how its scalars were written.

use serde_json::Value;

use super::Mistake;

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

    /// The line of a field such as `spec.gates[1].expect`, or of as much of that path as exists.
    pub fn line_of(&self, path: &str) -> usize {
        let (mut node, mut line, mut rest) = (self, self.line, path);
        while let Some(step) = node.step(rest.trim_start_matches('.')) {
            (node, line, rest) = step;
        }
        line
    }

    /// The child that a path starts with, its line, and the rest of the path. Keys may hold dots, as labels do.
    fn step<'p>(&self, path: &'p str) -> Option<(&Self, usize, &'p str)> {
        if let Content::List(items) = &self.content {
            let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
            return items
                .get(index.parse::<usize>().ok()?)
                .map(|item| (item, item.line, rest));
        }
        let steps = self
            .entries()
            .iter()
            .filter(|entry| !entry.key.is_empty())
            .filter_map(|entry| {
                let rest = path
                    .strip_prefix(&entry.key)
                    .filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))?;
                Some((&entry.value, entry.line, rest))
            });
        steps.min_by_key(|(_, _, rest)| rest.len())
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
