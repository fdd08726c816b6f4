//! A CompositionRevision for each state of a Composition.

use anyhow::Result;
use serde_json::{Value, json};

use super::StandIn;
use crate::{
    crossplane::{API, COMPOSITION_LABEL, Version},
    kubernetes::{
        api::Api,
        object::{Condition, Ref, controlled_by, is_deleting, name, sha256},
    },
};

const HASH_LABEL: &str = "crossplane.io/composition-hash";

pub fn number(revision: &Value) -> i64 {
    revision["spec"]["revision"].as_i64().unwrap_or_default()
}

impl StandIn {
    pub(super) async fn revise(&self, api: &Api, composition: &Value) -> Result<()> {
        if is_deleting(composition) {
            return Ok(());
        }
        let metadata = &composition["metadata"];
        let content = json!([
            metadata["labels"],
            metadata["annotations"],
            composition["spec"]
        ]);
        let hash = format!("{:.63}", sha256(&content.to_string()));
        let revisions = api
            .list(
                API,
                "CompositionRevision",
                "",
                &format!("{COMPOSITION_LABEL}={}", name(composition)),
            )
            .await?;
        let highest = revisions.iter().map(number).max().unwrap_or_default();

        let mut revision = match revisions
            .into_iter()
            .find(|other| other["metadata"]["labels"][HASH_LABEL] == hash)
        {
            Some(current) if number(&current) == highest => current,
            // A revert makes no new object: it renumbers the old one.
            Some(old) => {
                api.merge(
                    &Ref::of(&old),
                    "",
                    &json!({"spec": {"revision": highest + 1}}),
                )
                .await?
            }
            None => {
                api.create(&self.new_revision(composition, &hash, highest + 1))
                    .await?
            }
        };
        if self.version == Version::V2 {
            let mut stored = revision.clone();
            Condition::synced(&Ok(())).stamp(&mut revision);
            Condition::new("ValidPipeline", true, "ValidPipeline").stamp(&mut revision);
            api.save(&mut stored, &mut revision, "/status").await?;
        }
        Ok(())
    }

    fn new_revision(&self, composition: &Value, hash: &str, number: i64) -> Value {
        let mut revision = Ref::new(
            API,
            "CompositionRevision",
            &format!("{}-{hash:.7}", name(composition)),
        )
        .stub();
        let metadata = &mut revision["metadata"];
        metadata["labels"] = composition["metadata"]["labels"].clone();
        metadata["labels"][COMPOSITION_LABEL] = json!(name(composition));
        metadata["labels"][HASH_LABEL] = json!(hash);
        metadata["ownerReferences"] = controlled_by(composition);
        if self.version == Version::V2 {
            metadata["annotations"] = composition["metadata"]["annotations"].clone();
        }
        revision["spec"] = composition["spec"].clone();
        revision["spec"]["revision"] = json!(number);
        revision
    }
}
