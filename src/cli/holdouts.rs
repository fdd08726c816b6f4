//! `revroll holdouts`.

use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::{
    Answer, Connection, Usage, claims,
    filter::Filter,
    output::{self, Output},
    runs,
    spread::{Spread, note_gaps},
};
use crate::{
    api::{
        promotion::HoldReason,
        reference::ObjectRef,
        rollout::RevisionRollout,
        selector::Labels,
        text::{counted, some_of},
    },
    cluster::access::Reader,
    crossplane::{catalog::Layout, inventory::Inventory},
    model::claim::{Claim, UpdatePolicy},
    report::{
        fleet::{ClusterRow, tagged},
        holdouts::{Holdout, holdouts, table},
        table::Table,
        terminal::line,
    },
};

/// List the claims that a run left behind, and why
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll holdouts postgres-r9
  revroll holdouts postgres-r9 -n payments -o wide    # with what clears each reason
  revroll holdouts postgres-r9 -o patch               # the change to commit for claims that GitOps manages")]
pub struct HoldoutsArgs {
    /// The RevisionRollout or FleetRollout
    run: String,
    /// Only holdouts with this reason, such as Conflict; may be repeated
    #[arg(long, value_parser = parse_reason, value_delimiter = ',')]
    reason: Vec<HoldReason>,
    #[command(flatten)]
    filter: Filter,
    /// The output format
    #[arg(short, long, value_enum, default_value = "table")]
    output: HoldoutsFormat,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum HoldoutsFormat {
    Table,
    Wide,
    Json,
    Yaml,
    Csv,
    Patch,
}

impl HoldoutsFormat {
    fn plain(self) -> Option<output::Format> {
        Some(match self {
            Self::Table => output::Format::Table,
            Self::Wide => output::Format::Wide,
            Self::Json => output::Format::Json,
            Self::Yaml => output::Format::Yaml,
            Self::Csv => output::Format::Csv,
            Self::Patch => return None,
        })
    }
}

fn parse_reason(text: &str) -> Result<HoldReason, String> {
    let known = HoldReason::iter().find(|reason| reason.to_string().eq_ignore_ascii_case(text));
    known.ok_or_else(|| {
        format!(
            "the reasons are {}",
            HoldReason::iter()
                .map(|reason| reason.to_string())
                .collect::<Vec<String>>()
                .join(", ")
        )
    })
}

pub async fn run(args: HoldoutsArgs, connection: &Connection) -> anyhow::Result<Answer> {
    if let Some(spread) = Spread::of(connection, &args.run).await? {
        return over_clusters(&args, &spread).await;
    }
    let cluster = connection.cluster().await?;
    let run = runs::load(&*cluster, &args.run).await?;
    let (held, inventory) = select(&args, &*cluster, &run).await?;
    let Some(format) = args.output.plain() else {
        return print_patches(&held, &inventory, connection, &run);
    };
    Output { format }.print(&json!({"holdouts": held}), &table(&held))?;
    if held.is_empty()
        && run
            .status
            .as_ref()
            .is_none_or(|status| status.counts.total == 0)
    {
        output::note(format!(
            "{} is {} and has planned no claim.",
            run.name(),
            run.phase()
        ));
    } else if held.is_empty() && format.is_text() {
        output::note("No holdouts found.");
    }
    Ok(Answer::Yes)
}

async fn over_clusters(args: &HoldoutsArgs, spread: &Spread) -> anyhow::Result<Answer> {
    let one_cluster = format!(
        "-o patch takes one cluster: `revroll holdouts {} --context CLUSTER -o patch`",
        spread.run
    );
    let format = args.output.plain().ok_or(Usage(one_cluster))?;
    let gathered = spread
        .gather_runs(|cluster, run| async move { Ok(select(args, &*cluster, &run).await?.0) })
        .await;
    let rows: Vec<&ClusterRow> = gathered.iter().map(|(row, _)| row).collect();
    let held: Vec<(&str, &Vec<Holdout>)> = gathered
        .iter()
        .filter_map(|(row, held)| Some((row.cluster.as_str(), held.as_ref()?)))
        .collect();
    let all: Vec<_> = held
        .iter()
        .flat_map(|(cluster, held)| tagged(cluster, json!(held)))
        .collect();
    let stacked = Table::stack(
        "CLUSTER",
        held.iter().map(|(cluster, held)| (*cluster, table(held))),
    );
    let is_complete = note_gaps(rows.iter().copied());
    Output { format }.print(
        &json!({"complete": is_complete, "holdouts": all, "clusters": rows}),
        &stacked,
    )?;
    let unstarted: Vec<&str> = gathered
        .iter()
        .filter(|(row, held)| held.is_none() && row.error.is_none())
        .map(|(row, _)| &*row.cluster)
        .collect();
    if !unstarted.is_empty() {
        output::note(format!(
            "No run, so no claim has moved, in: {}",
            crate::api::text::some_of(&unstarted)
        ));
    } else if all.is_empty() && is_complete && format.is_text() {
        output::note("No holdouts found.");
    }
    Ok(is_complete.into())
}

/// The holdouts that the arguments ask for, and as much of the inventory as that took.
async fn select(
    args: &HoldoutsArgs,
    cluster: &dyn Reader,
    run: &RevisionRollout,
) -> anyhow::Result<(Vec<Holdout>, Inventory)> {
    let promotions = runs::promotions(cluster, run).await?;
    let revisions = runs::revisions(cluster, run).await;
    let mut inventory = Inventory::default();
    if args.filter.selector.is_some() || args.output == HoldoutsFormat::Patch {
        inventory = claims::load_for(
            cluster,
            &run.spec.composition,
            args.filter.namespace.as_deref(),
        )
        .await?;
    }
    let mut held = holdouts(run, &promotions, &revisions);
    held.retain(|holdout| {
        let labels: Labels = inventory
            .roster
            .claim(&holdout.claim)
            .map(|claim| claim.labels().clone())
            .unwrap_or_default();
        args.filter.admits(holdout.namespace.as_deref(), &labels)
            && (args.reason.is_empty() || args.reason.contains(&holdout.reason))
    });
    Ok((held, inventory))
}

fn print_patches(
    held: &[Holdout],
    inventory: &Inventory,
    connection: &Connection,
    run: &RevisionRollout,
) -> anyhow::Result<Answer> {
    let (mut printed, mut withheld): (usize, Vec<&ObjectRef>) = (0, Vec::new());
    for holdout in held
        .iter()
        .filter(|holdout| holdout.reason == HoldReason::ManagedElsewhere)
    {
        let claim = inventory
            .roster
            .claim(&holdout.claim)
            .filter(|claim| !claim.is_on(&holdout.target));
        let (Some(claim), Some(xrd)) = (claim, inventory.catalog.defining(&holdout.claim.kind()))
        else {
            continue;
        };
        let owner = inventory
            .revisions
            .get(&holdout.target)
            .map(|revision| revision.composition.as_str());
        let composition = owner
            .filter(|owner| run.spec.changes_composition() && claim.composition() != Some(owner));
        let mut fields =
            composition.map_or(json!({}), |name| json!({"compositionRef": {"name": name}}));
        // A pinned claim keeps its revision under another Composition, and the run can then move it.
        let advice = if composition.is_some()
            && claim.manager().is_none()
            && claim.policy() == UpdatePolicy::Manual
        {
            vec!["This leaves it on its revision, from which revroll moves it.".to_owned()]
        } else if holdout.moves_keys {
            withheld.push(&holdout.claim);
            continue;
        } else {
            json_patch::merge(
                &mut fields,
                &json!({"compositionUpdatePolicy": UpdatePolicy::Manual, "compositionRevisionRef": {"name": holdout.target}}),
            );
            advice(&claim)
        };
        let advice: String = advice
            .iter()
            .map(|text| format!("# {}\n", line(text)))
            .collect();
        output::out(format!(
            "---\n{advice}{}",
            output::to_yaml(&patch(&claim, xrd.layout, fields))?
        ))?;
        printed += 1;
    }
    if printed > 0 {
        output::note(format!(
            "Commit this for {}. Once it is applied, `{} retry {}` verifies them in place.",
            counted(printed, "claim"),
            connection.invocation(),
            run.name()
        ));
    } else if withheld.is_empty() {
        output::note("No holdout is waiting for a change to its manifest.");
    }
    if !withheld.is_empty() {
        output::note(format!(
            "No patch for {}: a resource has its old key, and the move would delete it. Hand the revision over to revroll, as `revroll docs refactoring` shows, and retry.",
            some_of(&withheld)
        ));
    }
    Ok(Answer::Yes)
}

fn advice(claim: &Claim) -> Vec<String> {
    let mut lines = vec![format!(
        "Declared by {}.",
        claim
            .manager()
            .unwrap_or("something that took the move back")
    )];
    if claim.is_claimed() && claim.policy() == UpdatePolicy::Automatic {
        lines.push("Crossplane drops a ref that arrives together with Manual, so this must be applied twice.".into());
        lines.push("Flux, and Argo CD with selfHeal, do that by themselves.".into());
    }
    lines
}

/// The fields to merge into the claim's manifest. It is also a kustomize patch.
fn patch(claim: &Claim, layout: Layout, fields: Value) -> Value {
    let object = claim.reference();
    let mut patch = json!({"apiVersion": object.api_version, "kind": object.kind, "metadata": {"name": object.name}});
    if let Some(namespace) = &object.namespace {
        patch["metadata"]["namespace"] = namespace.as_str().into();
    }

    json_patch::merge(&mut patch, &layout.patch(fields));
    patch
}
