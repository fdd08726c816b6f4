//! Which Secret a claim's application reads.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    api::reference::Kind,
    model::{object::Object, redact::is_secret_name, tree::Tree},
    providers::connection_keys::KeyRole,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SecretPlace {
    pub namespace: String,
    pub name: String,
}

/// How a Secret comes to be in a tree. The application is likelier to read the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SecretOrigin {
    /// The composite resource composes it.
    Composed,
    /// One of its resources writes or composes it.
    Published,
}

pub(crate) struct SecretCandidate {
    pub place: SecretPlace,
    pub origin: SecretOrigin,
    /// Those that have a value. `None` if the Secret does not exist.
    pub keys: Option<BTreeSet<String>>,
}

/// What a gate is going to read from the Secret.
pub(crate) struct SecretNeeds<'a> {
    /// A host or a URI under one of the usual keys.
    pub address: bool,
    pub keys: Vec<&'a str>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum SecretChoice {
    Found(SecretPlace),
    /// Says what there is to choose from, and how.
    Unsure(String),
}

fn place(namespace: Option<&str>, name: &str) -> Option<SecretPlace> {
    Some(SecretPlace {
        namespace: namespace?.to_owned(),
        name: name.to_owned(),
    })
}

/// The Secret in `writeConnectionSecretToRef`. A namespaced object reaches no other namespace.
pub(crate) fn written_by(object: &Object) -> Option<SecretPlace> {
    let stated = object.text("/spec/writeConnectionSecretToRef/namespace");
    place(
        object.namespace().or(stated),
        object.text("/spec/writeConnectionSecretToRef/name")?,
    )
}

/// CloudNativePG generates `<name>-app`, unless the cluster's bootstrap brings a Secret.
fn of_postgres_cluster(object: &Object) -> Option<SecretPlace> {
    if !object
        .kind()
        .same_as(&Kind::new("postgresql.cnpg.io/v1", "Cluster"))
    {
        return None;
    }
    let brought = ["recovery", "pg_basebackup", "initdb"]
        .into_iter()
        .find_map(|method| object.text(&format!("/spec/bootstrap/{method}/secret/name")));
    place(
        object.namespace(),
        brought.unwrap_or(&format!("{}-app", object.name())),
    )
}

/// Every Secret that a composite resource's tree holds or leads to, within `namespace` if one is given.
pub(crate) fn places(
    composite: &Tree,
    namespace: Option<&str>,
) -> BTreeMap<SecretPlace, SecretOrigin> {
    let mut found = BTreeMap::new();
    // The composite comes first, so what it composes stays `Composed`.
    for (key, member) in composite.members() {
        let origin = if key.is_empty() {
            SecretOrigin::Composed
        } else {
            SecretOrigin::Published
        };
        let children = member
            .children
            .values()
            .map(|child| child.object.reference());
        let composed = children
            .chain(member.missing.iter().cloned())
            .filter(|child| child.kind().is_secret())
            .filter_map(|child| place(child.namespace.as_deref(), &child.name));
        let published = written_by(&member.object).or_else(|| of_postgres_cluster(&member.object));
        for place in composed.chain(published) {
            found.entry(place).or_insert(origin);
        }
    }
    found.retain(|place, _| namespace.is_none_or(|namespace| place.namespace == namespace));
    found
}

/// The one Secret that can be the connection. It never guesses between two, or past one that it cannot see into.
pub(crate) fn choose(candidates: &[SecretCandidate], needs: &SecretNeeds<'_>) -> SecretChoice {
    // A Job may well ask for nothing but the password in a claim's only Secret.
    let serious = || {
        candidates
            .iter()
            .filter(|candidate| candidates.len() == 1 || !candidate.is_mere_login())
    };
    let likeliest = serious().map(|candidate| candidate.origin).min();
    let possible: Vec<&SecretCandidate> = serious()
        .filter(|candidate| Some(candidate.origin) == likeliest)
        .filter(|candidate| candidate.lack(needs).is_none())
        .collect();
    match possible[..] {
        [only] if only.keys.is_some() => SecretChoice::Found(only.place.clone()),
        _ if candidates.is_empty() => SecretChoice::Unsure(
            "the claim names no connection Secret and has none in its namespace; name one in the gate's `secret`".to_owned(),
        ),
        _ => {
            let listed: Vec<String> = candidates.iter().map(|candidate| candidate.describe(needs)).collect();
            SecretChoice::Unsure(format!(
                "cannot tell which Secret is the connection; name it in the gate's `secret`. Candidates: {}",
                listed.join(", ")
            ))
        }
    }
}

impl SecretCandidate {
    /// Whether it holds only a user or passwords, as one that is fed to a database does.
    fn is_mere_login(&self) -> bool {
        let is_login = |key: &String| {
            is_secret_name(key)
                || matches!(
                    KeyRole::of(key),
                    Some(KeyRole::Username | KeyRole::Password)
                )
        };
        self.keys
            .as_ref()
            .is_some_and(|keys| !keys.is_empty() && keys.iter().all(is_login))
    }

    /// What it is known to lack.
    fn lack<'a>(&self, needs: &SecretNeeds<'a>) -> Option<&'a str> {
        let keys = self.keys.as_ref()?;
        let is_address =
            |key: &String| matches!(KeyRole::of(key), Some(KeyRole::Host | KeyRole::Uri));
        if needs.address && !keys.iter().any(is_address) {
            return Some("usual host key");
        }
        needs.keys.iter().copied().find(|key| !keys.contains(*key))
    }

    fn describe(&self, needs: &SecretNeeds<'_>) -> String {
        let name = &self.place.name;
        match self.lack(needs) {
            Some(lack) => format!("{name} (no {lack})"),
            None if self.keys.is_none() => format!("{name} (does not exist)"),
            None => name.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::{SecretOrigin::*, *};

    const LOGIN: Option<&[&str]> = Some(&["username", "password"]);
    const WHOLE: Option<&[&str]> = Some(&["endpoint", "username", "password"]);
    const CUSTOM: Option<&[&str]> = Some(&["DB_HOST", "DB_PASSWORD"]);

    type Given = (&'static str, SecretOrigin, Option<&'static [&'static str]>);

    /// The chosen name, or else the list of candidates.
    fn chosen(given: &[Given], keys: &[&str]) -> Result<String, String> {
        let candidate = |(name, origin, keys): &Given| SecretCandidate {
            place: place(Some("shop"), name).unwrap(),
            origin: *origin,
            keys: keys.map(|keys| keys.iter().map(|key| (*key).to_owned()).collect()),
        };
        let needs = SecretNeeds {
            address: keys.is_empty(),
            keys: keys.to_vec(),
        };
        match choose(&given.iter().map(candidate).collect::<Vec<_>>(), &needs) {
            SecretChoice::Found(place) => Ok(place.name),
            SecretChoice::Unsure(why) => Err(why.split_once("Candidates: ").unwrap().1.to_owned()),
        }
    }

    #[test]
    fn the_connection_is_the_one_secret_with_an_address() {
        for given in [
            [("seed", Composed, LOGIN), ("it", Published, WHOLE)],
            [("seed", Composed, LOGIN), ("it", Composed, WHOLE)],
            [("admin", Published, WHOLE), ("it", Composed, WHOLE)],
            [("other", Published, CUSTOM), ("it", Published, WHOLE)],
        ] {
            assert_eq!(chosen(&given, &[]).as_deref(), Ok("it"), "{given:?}");
        }
    }

    #[test]
    fn keys_that_a_gate_names_decide() {
        let given = [("it", Composed, CUSTOM), ("admin", Published, WHOLE)];
        assert_eq!(chosen(&given, &["DB_HOST"]).as_deref(), Ok("it"));
        let given = [("seed", Composed, LOGIN), ("it", Published, WHOLE)];
        assert_eq!(chosen(&given, &["password"]).as_deref(), Ok("it"));
        assert_eq!(chosen(&given[..1], &["password"]).as_deref(), Ok("seed"));
    }

    #[test]
    fn doubt_lists_the_candidates() {
        let listed = |given: &[Given]| chosen(given, &[]).unwrap_err();
        assert_eq!(
            listed(&[("seed", Composed, LOGIN)]),
            "seed (no usual host key)"
        );
        assert_eq!(
            listed(&[("a", Composed, WHOLE), ("b", Composed, WHOLE)]),
            "a, b"
        );
        assert_eq!(
            listed(&[("a", Composed, CUSTOM), ("b", Published, WHOLE)]),
            "a (no usual host key), b"
        );
        assert_eq!(
            listed(&[("a", Composed, None), ("b", Published, WHOLE)]),
            "a (does not exist), b"
        );
    }

    #[test]
    fn a_tree_leads_to_secrets_in_three_ways_and_only_in_the_namespace() {
        let member = |api_version: &str, kind: &str, name: &str, spec: Value| {
            let namespace = (kind != "Global").then_some("shop");
            let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}, "spec": spec});
            (
                name.to_owned(),
                Tree::live(Object(object), Arc::default(), false),
            )
        };
        let writes =
            |name: &str| json!({"writeConnectionSecretToRef": {"namespace": "bank", "name": name}});
        let brings = json!({"bootstrap": {"initdb": {"secret": {"name": "seed"}}}});
        let children = [
            member("v1", "Secret", "seed", Value::Null),
            member("db.example.org/v1", "Instance", "near", writes("near-conn")),
            member("db.example.org/v1", "Global", "far", writes("far-conn")),
            member("postgresql.cnpg.io/v1", "Cluster", "pg", json!({})),
            member("postgresql.cnpg.io/v1", "Cluster", "seeded", brings),
        ];
        let composite = Tree {
            children: children.into(),
            ..Tree::default()
        };
        let found = places(&composite, Some("shop"));
        let found: Vec<_> = found
            .iter()
            .map(|(place, origin)| (place.name.as_str(), *origin))
            .collect();
        assert_eq!(
            found,
            [
                ("near-conn", Published),
                ("pg-app", Published),
                ("seed", Composed)
            ]
        );
    }
}
