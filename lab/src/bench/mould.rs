//! Copies of one claim that Crossplane really composed, with all its objects and their managed fields.

use serde_json::Value;

use super::etcd::Put;
use crate::{
    Ref,
    kubernetes::object::{name, remove, sha256, text},
};

const PREFIX: &str = "db-";

pub fn claim_name(index: usize) -> String {
    format!("{PREFIX}{index:06}")
}

pub fn index_of(claim: &Value) -> Option<usize> {
    name(claim).strip_prefix(PREFIX)?.parse().ok()
}

pub fn key_of(object: &Value) -> String {
    let Ref {
        api_version,
        kind,
        namespace,
        name,
    } = Ref::of(object);
    let group = api_version.split('/').next().unwrap_or_default();
    let scope = if namespace.is_empty() {
        String::new()
    } else {
        format!("{namespace}/")
    };
    format!("/registry/{group}/{}s/{scope}{name}", kind.to_lowercase())
}

/// The objects of the claim at index 0, at one moment.
#[derive(Clone)]
pub struct Snapshot {
    pub claim: Value,
    pub composite: Value,
    pub resources: Vec<Value>,
}

impl Snapshot {
    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        [&self.claim, &self.composite]
            .into_iter()
            .chain(&self.resources)
    }

    /// A mould for these objects, which belong to this snapshot's claim.
    pub fn mould<'a>(&self, objects: impl IntoIterator<Item = &'a Value>) -> Mould {
        let Ref {
            api_version,
            kind,
            name: composite,
            ..
        } = Ref::of(&self.composite);
        let owner = format!(
            "{composite}{kind}.{}",
            api_version.split('/').next().unwrap_or_default()
        );
        let mut blanks = vec![
            (sha256(&owner), Piece::Manager),
            (claim_name(0), Piece::Name),
        ];
        let uids = self
            .objects()
            .map(|object| format!("{:.8}", text(&object["metadata"]["uid"])));
        blanks.extend(uids.map(|start| {
            (
                start.clone(),
                Piece::Uid(u32::from_str_radix(&start, 16).unwrap_or(0)),
            )
        }));
        let shape = |object: &Value| {
            let mut stored = object.clone();
            remove(&mut stored["metadata"], "resourceVersion");
            [key_of(object), stored.to_string()].map(|text| cut(&text, &blanks))
        };
        Mould {
            shapes: objects.into_iter().map(shape).collect(),
            owner,
        }
    }
}

#[derive(Clone)]
enum Piece {
    Text(String),
    Name,
    /// The first eight digits of a UID.
    Uid(u32),
    /// The hash in the name of the composed resources' field manager.
    Manager,
}

pub struct Mould {
    /// The key and the value of each object.
    shapes: Vec<[Vec<Piece>; 2]>,
    /// What the manager's hash is of.
    owner: String,
}

fn cut(text: &str, blanks: &[(String, Piece)]) -> Vec<Piece> {
    let Some(((mark, blank), others)) = blanks.split_first() else {
        return vec![Piece::Text(text.into())];
    };
    text.split(mark)
        .map(|part| cut(part, others))
        .collect::<Vec<_>>()
        .join(blank)
}

impl Mould {
    pub fn cast(&self, index: usize) -> Vec<Put> {
        let name = claim_name(index);
        let manager = sha256(&self.owner.replace(&claim_name(0), &name));
        let fill = |pieces: &[Piece]| {
            let mut filled = String::new();
            for piece in pieces {
                match piece {
                    Piece::Text(text) => filled += text,
                    Piece::Name => filled += &name,
                    Piece::Uid(first) => filled += &format!("{:08x}", first ^ index as u32),
                    Piece::Manager => filled += &manager,
                }
            }
            filled
        };
        self.shapes
            .iter()
            .map(|[key, value]| Put {
                key: fill(key),
                value: fill(value),
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_copy_has_its_own_names_and_uids_and_still_hangs_together() {
        let object = |kind: &str, metadata: Value| json!({"apiVersion": "a.org/v1", "kind": kind, "metadata": metadata});
        let snapshot = Snapshot {
            claim: object(
                "Database",
                json!({"name": "db-000000", "namespace": "n", "uid": "aaaaaaa0-1"}),
            ),
            composite: object(
                "XDatabase",
                json!({"name": "db-000000-x", "uid": "bbbbbbb0-1", "resourceVersion": "7"}),
            ),
            resources: vec![object(
                "Bucket",
                json!({"name": "db-000000-x-y", "uid": "ccccccc0-1", "of": "bbbbbbb0-1"}),
            )],
        };
        let copies = snapshot.mould(snapshot.objects()).cast(3);
        let metadata = |at: usize| {
            serde_json::from_str::<Value>(&copies[at].value).unwrap()["metadata"].take()
        };
        assert_eq!(copies[0].key, "/registry/a.org/databases/n/db-000003");
        assert_eq!(
            metadata(1),
            json!({"name": "db-000003-x", "uid": "bbbbbbb3-1"})
        );
        assert_eq!(
            metadata(2),
            json!({"name": "db-000003-x-y", "uid": "ccccccc3-1", "of": "bbbbbbb3-1"})
        );
    }
}
