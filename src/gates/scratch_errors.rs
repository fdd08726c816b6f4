//! The errors of scratch objects, judged as those of any claim and with no secret value left in them.

use std::sync::Arc;

use crate::{
    api::text::clip,
    cluster::access::{ApiError, Reader},
    crossplane::tree_reader::{apparent_layout, attach_connections, owned_by},
    decide::{
        gate::retry::Setback,
        resources::health::{of_tree, worst},
    },
    model::{
        health::{Health, Trouble},
        object::Object,
        reason::Reason,
        redact::{Redactor, Untrusted},
        tree::Tree,
    },
    providers::error_text::is_silent_function,
};

const MAX_ERROR_BYTES: usize = 300;

/// The health of a step's trees. A claim only repeats what its composite says, so it comes last.
pub fn health_of(trees: &[Tree]) -> Health {
    let members = trees.iter().flat_map(Tree::members);
    let given_up = members.filter_map(|(key, member)| given_up(&key, member));
    worst(trees.iter().rev().map(of_tree).chain(given_up))
}

/// A step may be of any kind, and Jobs, backups and kstatus kinds report an error by a condition that is true.
fn given_up(key: &str, member: &Tree) -> Option<Health> {
    let found = ["Failed", "Stalled"]
        .into_iter()
        .filter_map(|kind| member.object.condition(kind))
        .find(|condition| condition.is_true())?;
    let message = format!("{}: {} {}", member.title(key), found.reason, found.message);
    Some(Health::Failing(Trouble::new(Reason::StepFailed, message)))
}

/// What a step's health means for its gate.
pub struct StepTrouble {
    /// Why the trouble says nothing about the restore.
    excuse: Option<Reason>,
    message: Untrusted,
}

impl StepTrouble {
    pub fn of(health: Health) -> Option<Self> {
        let (excuse, trouble) = match health {
            // The claim itself has converged through the same functions.
            Health::Failing(trouble) if is_silent_function(&trouble.message) => {
                (Some(Reason::Unreachable), trouble)
            }
            Health::Failing(trouble) => (None, trouble),
            Health::Throttled(trouble) => (Some(Reason::Throttled), trouble),
            Health::Healthy | Health::Pending(_) | Health::Retrying(_) | Health::BreakerOpen(_) => {
                return None;
            }
        };
        Some(Self {
            excuse,
            message: trouble.message.into(),
        })
    }

    pub fn setback(&self, redactor: &Redactor) -> Setback {
        let message = quoted(&self.message, redactor);
        match self.excuse {
            Some(reason) => reason.inconclusive(message),
            None => Reason::StepFailed.error(message),
        }
    }
}

/// Knows the secret values of these objects and of all that they compose.
pub async fn secrets_of(reader: &dyn Reader, roots: &[Object]) -> Result<Redactor, ApiError> {
    let mut redactor = Redactor::default();
    for root in roots {
        for mut tree in owned_by(reader, root).await? {
            attach_connections(reader, &mut tree).await?;
            redactor.learn_tree(&tree);
        }
    }
    Ok(redactor)
}

pub fn quoted(message: &Untrusted, redactor: &Redactor) -> String {
    clip(&redactor.open(message), MAX_ERROR_BYTES)
}

/// The error that an object reports. A claim stays green when its provider fails, so look at the whole tree.
pub fn error_of(object: &Object) -> Option<String> {
    redacted_error_of(object, Redactor::default())
}

pub fn redacted_error_of(object: &Object, mut redactor: Redactor) -> Option<String> {
    let alone = Tree::live(
        object.clone(),
        Arc::default(),
        apparent_layout(object).is_some(),
    );
    let is_reported = |trouble: &Trouble| {
        [
            Reason::Paused,
            Reason::DependencyNotReady,
            Reason::ChangeDeferred,
        ]
        .into_iter()
        .any(|reason| reason.is(&trouble.reason))
    };
    let trouble = match health_of(&[alone]) {
        Health::Failing(trouble) | Health::Throttled(trouble) => trouble,
        Health::Pending(trouble) if is_reported(&trouble) => trouble,
        _ => return None,
    };
    redactor.learn_object(&object.0);
    Some(quoted(&trouble.message.into(), &redactor))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{cluster::fixtures::Stored, decide::gate::retry::Severity};

    fn reporting(kind: &str, status: &str, message: &str) -> Object {
        Object(json!({
            "apiVersion": "db.example.org/v1", "kind": "Instance",
            "metadata": {"namespace": "shop", "name": "copy", "uid": "1"},
            "spec": {"forProvider": {"masterPassword": "in-the-spec"}, "writeConnectionSecretToRef": {"name": "copy"}},
            "status": {"conditions": [{"type": kind, "status": status, "message": message}]},
        }))
    }

    #[test]
    fn a_throttled_restore_is_inconclusive_and_a_refused_one_in_error() {
        for (kind, status, message, expected) in [
            (
                "Synced",
                "False",
                "Throttling: Rate exceeded",
                Some(Severity::Inconclusive),
            ),
            ("Synced", "False", "no such snapshot", Some(Severity::Error)),
            (
                "Synced",
                "False",
                "cannot run Composition pipeline step \"render\": rpc error: code = Unavailable",
                Some(Severity::Inconclusive),
            ),
            (
                "Synced",
                "False",
                "pipeline step \"render\" returned a fatal result: no such backup",
                Some(Severity::Error),
            ),
            (
                "Failed",
                "True",
                "backoff limit reached",
                Some(Severity::Error),
            ),
            ("Stalled", "True", "no such bucket", Some(Severity::Error)),
            ("Ready", "False", "creating", None),
        ] {
            let tree = Tree::live(reporting(kind, status, message), Arc::default(), false);
            let found = StepTrouble::of(health_of(&[tree]))
                .map(|trouble| trouble.setback(&Redactor::default()).severity);
            assert_eq!(found, expected, "{message}");
        }
    }

    #[tokio::test]
    async fn an_error_quotes_no_secret_of_the_object_or_its_connection() {
        let copy = reporting(
            "Synced",
            "False",
            "cannot log in with hunter22 or in-the-spec",
        );
        let cluster = Stored::of([json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "shop", "name": "copy"},
            "data": {"password": "aHVudGVyMjI="},
        })]);
        let redactor = secrets_of(&cluster, std::slice::from_ref(&copy))
            .await
            .unwrap();
        let error = redacted_error_of(&copy, redactor).unwrap();
        assert!(
            error.ends_with("cannot log in with (redacted) or (redacted)"),
            "{error}"
        );
    }
}
