//! `revroll drill`.

use std::{
    io::IsTerminal,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};

use super::{
    Answer, Usage,
    connection::Connection,
    output::{self, Output},
    runs,
};
use crate::{
    api::{duration::Duration, reference::Kind, rollout::RevisionRollout},
    cluster::access::{ApiError, Reader},
    decide::spec::validate,
    drill::{
        BuiltIn, DrillProgress, DrillVerdict, Original, Play, Replacement, Sabotage, Script,
        clean_up, minimal_claim, name_for,
    },
    manifest::Manifest,
    model::object::Object,
    report::{table::Table, terminal},
};

/// Prove on scratch claims that a run halts on a bad revision
///
/// Copies the run's Composition, creates a claim for each cohort, and rolls a good, a broken and a further revision
/// out to them. Real claims can neither select the copy nor be selected. Exits with 3 if a check fails.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll drill -f rollout.yaml
  revroll drill -f rollout.yaml --claim small-db.yaml --replace 10.0.0.0/8=192.0.2.0/24
  revroll drill -f rollout.yaml --revision broken-composition.yaml --yes
  revroll drill -f rollout.yaml --clean-up")]
pub struct DrillArgs {
    /// The RevisionRollout whose cohorts and gates are tried, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    file: PathBuf,
    /// A claim to copy, in which {{ scratch }} is each copy's name. Default: only the XRD's required fields
    #[arg(long, value_name = "FILE")]
    claim: Option<PathBuf>,
    /// Create the claims in this namespace, which must exist. Default: a new one
    #[arg(short, long)]
    namespace: Option<String>,
    /// A fault that works on any pipeline [default: no-input]
    #[arg(long, group = "broken")]
    fault: Option<BuiltIn>,
    /// Break the Composition by replacing text in its values; may be repeated
    #[arg(long, value_name = "OLD=NEW", group = "broken")]
    replace: Vec<Replacement>,
    /// A broken Composition of your own
    #[arg(long, value_name = "FILE", group = "broken")]
    revision: Option<PathBuf>,
    /// Leave out a gate that cannot judge a scratch claim; may be repeated
    #[arg(long, value_name = "NAME")]
    without_gate: Vec<String>,
    /// How long each stage may take
    #[arg(long, default_value = "2h")]
    timeout: Duration,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Print the objects that the drill would create, and stop
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Only delete what an interrupted drill of this Composition left
    #[arg(long, conflicts_with_all = ["broken", "claim", "dry_run", "without_gate"])]
    clean_up: bool,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: DrillArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let manifest = Manifest::read(&args.file)?;
    let (run, document) = manifest.run()?;
    manifest.refuse(document, validate::problems(&run.spec))?;
    let cluster = connection.cluster().await?;
    let name = name_for(&run.spec.composition);
    if args.clean_up {
        return clean_up(&cluster, &name, args.timeout, &show)
            .await
            .map(|()| Answer::Yes);
    }

    let script = prepare(&args, run, cluster.as_ref()).await?;
    if args.dry_run {
        let documents = script
            .objects()
            .into_iter()
            .map(|object| Ok(format!("---\n{}", output::to_yaml(&object)?)));
        return output::out(documents.collect::<anyhow::Result<String>>()?).map(|()| Answer::Yes);
    }
    if cluster.get(&script.fence().0.reference()).await?.is_some() {
        bail!(
            "the drill {name} is running, or was interrupted; wait for it, or run this command with --clean-up"
        );
    }
    output::note(terminal::block(script.summary()));
    if !args.yes && !confirmed()? {
        bail!("nothing was created");
    }

    let mut play = Play::new(&cluster, &script, args.timeout, &show);
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    let played = tokio::select! {
        verdict = play.all_stages() => verdict,
        _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("the drill was interrupted")),
        _ = terminate.recv() => Err(anyhow::anyhow!("the drill was interrupted")),
    };
    let printed = played.and_then(|verdict| {
        args.output
            .print(&verdict, &table(&verdict))
            .map(|()| verdict.passed)
    });
    if play.has_begun() {
        let cleaned = tokio::select! {
            cleaned = clean_up(&cluster, &name, args.timeout, &show) => cleaned,
            _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
            _ = terminate.recv() => Err(anyhow::anyhow!("interrupted")),
        };
        if let (Err(first), Err(_)) = (&printed, &cleaned) {
            output::note(terminal::block(format!("error: {first:#}")));
        }
        cleaned.context(
            "the drill's objects are not all gone; run this command again with --clean-up",
        )?;
    }
    printed.map(Answer::from)
}

async fn prepare(
    args: &DrillArgs,
    run: RevisionRollout,
    cluster: &dyn Reader,
) -> anyhow::Result<Script> {
    let mut original = Original::load(cluster, run.spec).await.map_err(|error| {
        match error.downcast::<ApiError>() {
            Ok(error) => runs::explain(error),
            Err(other) => other,
        }
    })?;
    let gates = original.run.strategy.rules.gates.get_or_insert_default();
    if let Some(unknown) = args
        .without_gate
        .iter()
        .find(|name| !gates.iter().any(|gate| gate.name == **name))
    {
        return Err(Usage(format!("--without-gate: the run has no gate {unknown}")).into());
    }
    gates.retain(|gate| !args.without_gate.contains(&gate.name));
    for gate in gates.extract_if(.., |gate| gate.backup.is_some()) {
        output::note(format!(
            "note: the gate {} is left out, since its backups would outlive the drill",
            gate.name
        ));
    }

    let template = match &args.claim {
        Some(path) => only_of(path, original.xrd.kinds())?,
        None => minimal_claim(&original.xrd)?,
    };
    let fault = match (&args.revision, args.replace.as_slice()) {
        (Some(path), _) => Sabotage::Own(
            Manifest::read(path)?
                .only("Composition")?
                .with_sound_metadata()?
                .clone(),
        ),
        (None, []) => Sabotage::BuiltIn(args.fault.unwrap_or(BuiltIn::NoInput)),
        (None, replacements) => Sabotage::Replace(replacements.to_vec()),
    };
    original
        .script(cluster, template, &fault, args.namespace.clone())
        .await
}

fn show(progress: DrillProgress) {
    match progress {
        DrillProgress::Begins(stage) => output::note(stage),
        DrillProgress::Waits(state) => output::note(terminal::faint(format!("  {state}"))),
    }
}

fn table(verdict: &DrillVerdict) -> Table {
    let mut table = Table::new(&["CHECK", "PASSED", "DETAIL"]);
    for check in &verdict.checks {
        table.row([
            check.name,
            if check.passed { "yes" } else { "no" },
            &check.detail,
        ]);
    }
    table
}

fn only_of<'a>(path: &Path, kinds: impl Iterator<Item = &'a Kind>) -> anyhow::Result<Object> {
    let (manifest, kinds) = (Manifest::read(path)?, kinds.collect::<Vec<&Kind>>());
    let mut found = manifest.documents.iter().filter(|document| {
        kinds
            .iter()
            .any(|kind| kind.same_as(&document.object.kind()))
    });
    match (found.next(), found.next()) {
        (Some(only), None) => Ok(only.with_sound_metadata()?.clone()),
        _ => bail!(
            "{} must hold exactly one {}",
            manifest.file,
            kinds.last().map(ToString::to_string).unwrap_or_default()
        ),
    }
}

fn confirmed() -> anyhow::Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Err(
            Usage("there is no terminal to ask on; pass --yes to go ahead".to_owned()).into(),
        );
    }
    output::note("Go ahead? [y/N]");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
