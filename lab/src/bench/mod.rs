//! `cargo lab bench`: revroll beside its baselines, on the lab's API server. docs/performance.md has the method.

mod audit;
mod commands;
mod endurance;
mod etcd;
mod function;
mod grpc;
mod meter;
mod mould;
mod platform;
mod plot;
mod realistic;
mod run;
mod stage;
mod table;

use std::{
    collections::BTreeMap,
    fs,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use self::stage::Stage;

#[derive(clap::Args)]
pub struct Args {
    /// The sizes of the fleets
    #[arg(long, value_delimiter = ',', default_value = "100,1000,10000")]
    claims: Vec<NonZeroUsize>,
    /// What to measure
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "inventory,plan,plan-alone,run,halt,realistic,churn"
    )]
    only: Vec<Part>,
    /// How often a command and its baselines take turns
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
    #[command(flatten)]
    pace: run::Pace,
    /// Keep the figures in this JSON file. Those that it has and that are not measured again stay in the table
    #[arg(long, value_name = "FILE")]
    figures: Option<PathBuf>,
    /// Draw the scaling in this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
enum Part {
    Inventory,
    /// With a function that renders
    Plan,
    /// With a function that answers from memory
    PlanAlone,
    Run,
    /// A run in which every claim fails
    Halt,
    /// Claims of 4 and of 40 upjet resources, and a login gate, whatever the size
    Realistic,
    /// 200 runs and 50 XRDs, whatever the size
    Churn,
    /// Only print the table of --figures
    Nothing,
}

#[derive(Default, Serialize, Deserialize)]
struct Figures {
    /// By the number of claims.
    fleets: BTreeMap<usize, Fleet>,
    realistic: Option<realistic::Realistic>,
    churn: Option<endurance::Churn>,
}

#[derive(Default, Serialize, Deserialize)]
struct Fleet {
    inventory: Option<commands::Inventory>,
    plan: Option<commands::Plan>,
    plan_alone: Option<commands::Plan>,
    run: Option<run::Run>,
    halt: Option<endurance::Halt>,
}

pub fn run(mut args: Args) -> Result<()> {
    let mut figures = args
        .figures
        .as_deref()
        .map(load)
        .transpose()?
        .unwrap_or_default();
    // The later parts move claims, or leave a halted run.
    args.only.sort();
    args.only.dedup();
    let sized: Vec<Part> = args
        .only
        .iter()
        .copied()
        .filter(|part| *part < Part::Realistic)
        .collect();
    for size in args
        .claims
        .iter()
        .map(|size| size.get())
        .filter(|_| !sized.is_empty())
    {
        eprintln!("{size} claims: seeding");
        let stage = Stage::set(size)?;
        for part in &sized {
            eprintln!("{size} claims: {part:?}");
            measure(
                &stage,
                *part,
                &args,
                figures.fleets.entry(size).or_default(),
            )?;
            save(&args, &figures)?;
        }
    }
    if args.only.contains(&Part::Realistic) {
        eprintln!("Upjet resources, and a login gate");
        figures.realistic = Some(realistic::measure()?);
        save(&args, &figures)?;
    }
    if args.only.contains(&Part::Churn) {
        eprintln!("Runs and XRDs coming and going");
        figures.churn = Some(endurance::churn()?);
    }
    print!("{}", table::markdown(&figures));
    save(&args, &figures)
}

fn measure(stage: &Stage, part: Part, args: &Args, fleet: &mut Fleet) -> Result<()> {
    let rounds = args.rounds.get();
    match part {
        Part::Inventory => fleet.inventory = Some(commands::inventory(stage, rounds)?),
        Part::Plan => fleet.plan = Some(commands::plan(stage, true, rounds)?),
        Part::PlanAlone => fleet.plan_alone = Some(commands::plan(stage, false, rounds)?),
        Part::Run => fleet.run = Some(run::run(stage, args.pace)?),
        Part::Halt => fleet.halt = Some(endurance::halt(stage)?),
        Part::Realistic | Part::Churn | Part::Nothing => {}
    }
    Ok(())
}

fn load(file: &Path) -> Result<Figures> {
    let read = || {
        anyhow::Ok(if file.exists() {
            serde_json::from_slice(&fs::read(file)?)?
        } else {
            Figures::default()
        })
    };
    read().with_context(|| format!("cannot read the figures in {}", file.display()))
}

fn save(args: &Args, figures: &Figures) -> Result<()> {
    let contents = [
        serde_json::to_string_pretty(figures)? + "\n",
        plot::svg(figures),
    ];
    for (file, content) in [&args.figures, &args.plot].into_iter().zip(contents) {
        if let Some(file) = file {
            fs::write(file, content).with_context(|| format!("cannot write {}", file.display()))?;
        }
    }
    Ok(())
}
