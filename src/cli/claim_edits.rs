//! What `pin` and `unpin` share: choosing claims, patching each as it is now, and reporting.

use futures::{StreamExt, stream};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    claims,
    filter::Filter,
    output::{self, Output},
};
use crate::{
    api::text::counted,
    cluster::{
        access::{ApiError, Reader, Writer},
        live::LiveCluster,
    },
    crossplane::{
        catalog::{Catalog, Layout},
        claim_reader,
        inventory::Inventory,
        subject::Subject,
    },
    model::claim::Claim,
    report::table::Table,
};

const EDITS_AT_ONCE: usize = 8;
/// Crossplane writes to claims too, so a guarded patch may need another try.
const TRIES: usize = 5;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Selection {
    /// The Composition whose claims to change
    pub composition: String,
    #[command(flatten)]
    filter: Filter,
    /// Show what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    output: Output,
}

pub enum Edit {
    /// A merge patch, and what it does.
    Patch(Value, String),
    Leave(EditOutcome, String),
}

/// Decides from a claim, its resource version and its layout.
pub type Decide<'a> = dyn Fn(&Claim, &str, Layout) -> Edit + Sync + 'a;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
pub enum EditOutcome {
    Changed,
    WouldChange,
    Unchanged,
    Skipped,
    Failed,
}

#[derive(Serialize)]
struct EditRow<'a> {
    kind: &'a str,
    namespace: Option<&'a str>,
    name: &'a str,
    revision: Option<u32>,
    outcome: EditOutcome,
    message: String,
}

impl Selection {
    pub async fn load(&self, cluster: &dyn Reader) -> anyhow::Result<(Inventory, Vec<Claim>)> {
        let inventory =
            claims::load_for(cluster, &self.composition, self.filter.namespace.as_deref()).await?;
        let claims = claims::select(&inventory, Some(&self.composition), &self.filter)?;
        Ok((inventory, claims))
    }

    /// False if some claim was skipped, and an error if one failed. Either way every claim is tried and reported.
    pub async fn edit_all(
        &self,
        cluster: &LiveCluster,
        inventory: &Inventory,
        claims: &[Claim],
        decide: &Decide<'_>,
    ) -> anyhow::Result<bool> {
        let edits = claims.iter().map(|claim| async move {
            let edited = self.edit(cluster, &inventory.catalog, claim, decide).await;
            let (outcome, message) =
                edited.unwrap_or_else(|error| (EditOutcome::Failed, error.to_string()));
            let revision = claim
                .current()
                .and_then(|name| inventory.revisions.get(name))
                .map(|found| found.number);
            let object = claim.reference();
            EditRow {
                kind: &object.kind,
                namespace: object.namespace.as_deref(),
                name: &object.name,
                revision,
                outcome,
                message,
            }
        });
        let rows: Vec<EditRow> = stream::iter(edits).buffered(EDITS_AT_ONCE).collect().await;
        self.output.print(&json!({"claims": rows}), &table(&rows))?;
        let count = |outcome: EditOutcome| rows.iter().filter(|row| row.outcome == outcome).count();
        if rows.is_empty() {
            output::note("No claims found.");
        }
        if let Some(skipped) = rows.iter().find(|row| row.outcome == EditOutcome::Skipped) {
            let claims = counted(count(EditOutcome::Skipped), "claim");
            output::note(format!(
                "warning: skipped {claims}, such as {}: {}",
                skipped.name, skipped.message
            ));
        }
        anyhow::ensure!(
            count(EditOutcome::Failed) == 0,
            "could not change {}",
            counted(count(EditOutcome::Failed), "claim")
        );
        Ok(count(EditOutcome::Skipped) == 0)
    }

    async fn edit(
        &self,
        cluster: &LiveCluster,
        catalog: &Catalog,
        listed: &Claim,
        decide: &Decide<'_>,
    ) -> Result<(EditOutcome, String), ApiError> {
        match decide(listed, "", Layout::Legacy) {
            Edit::Leave(outcome, message) => return Ok((outcome, message)),
            Edit::Patch(_, message) if self.dry_run => {
                return Ok((EditOutcome::WouldChange, message));
            }
            Edit::Patch(..) => {}
        }
        let mut tries: usize = 1;
        loop {
            match edit_afresh(cluster, catalog, listed, decide).await {
                Err(error) if error.is_conflict() && tries < TRIES => tries += 1,
                other => return other,
            }
        }
    }
}

async fn edit_afresh(
    cluster: &LiveCluster,
    catalog: &Catalog,
    listed: &Claim,
    decide: &Decide<'_>,
) -> Result<(EditOutcome, String), ApiError> {
    let subject = Subject::load(cluster, catalog, listed.reference()).await?;
    let Some((claim, subject)) =
        subject.and_then(|subject| Some((claim_reader::claim_of(&subject, catalog)?, subject)))
    else {
        return Ok((EditOutcome::Unchanged, "deleted meanwhile".to_owned()));
    };
    match decide(&claim, subject.claim.resource_version(), subject.layout) {
        Edit::Leave(outcome, message) => Ok((outcome, message)),
        Edit::Patch(patch, message) => cluster
            .merge(claim.reference(), &patch)
            .await
            .map(|_| (EditOutcome::Changed, message)),
    }
}

fn table(rows: &[EditRow]) -> Table {
    let mut table =
        Table::new(&["NAMESPACE", "NAME", "REVISION", "OUTCOME", "MESSAGE"]).wide(&["KIND"]);
    for row in rows {
        let revision = row
            .revision
            .map(|number| number.to_string())
            .unwrap_or_default();
        table.row([
            row.namespace.unwrap_or_default(),
            row.name,
            &revision,
            &row.outcome.to_string(),
            &row.message,
            row.kind,
        ]);
    }
    table
}
