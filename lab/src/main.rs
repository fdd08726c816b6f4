//! `cargo lab`: the demo, the chaos scenarios, the benchmark, and a lab to try revroll in.

use std::{
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, ExitCode},
};

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};
use revroll_lab::{
    Lab, Options, Syncer, Version, bench, chaos, revroll_binary,
    story::{self, Story},
    tools,
};

const BINARY_VARIABLE: &str = "REVROLL_LAB_REVROLL";

/// A local Crossplane platform for trying and testing revroll.
#[derive(Parser)]
#[command(bin_name = "cargo lab")]
struct Cli {
    /// The version of Crossplane [default: that of REVROLL_LAB_CROSSPLANE, or 2]
    #[arg(long, global = true)]
    crossplane: Option<Version>,
    /// How claims are synced with their XRs [default: server-side]
    #[arg(long, global = true)]
    syncer: Option<Syncer>,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Move 34 claims from revision 8 to 9, then halt on a bad revision
    Demo {
        /// Afterwards keep the lab running until Ctrl-C, with the console open on it
        #[arg(long)]
        console: bool,
    },
    /// Keep a lab running until Ctrl-C, with the demo's claims and revroll's controller
    Up {
        /// Only the platform: no claims and no controller
        #[arg(long)]
        empty: bool,
    },
    /// Run the scenarios in chaos/ against revroll, and print a table of results
    Chaos {
        /// The scenarios to run [default: all]
        names: Vec<String>,
        /// Only those that CI runs
        #[arg(long, conflicts_with = "names")]
        quick: bool,
        /// Play each this many times, with another seed each time
        #[arg(long, value_name = "N")]
        repeat: Option<u64>,
        /// Describe the scenarios instead of running them
        #[arg(long)]
        list: bool,
    },
    /// Measure revroll beside its baselines, and print a table
    Bench(bench::Args),
    /// Install the lab's programs ahead of time, and print their folders
    Install {
        /// Sets of programs, or conda-forge packages as NAME=VERSION
        #[arg(default_values = tools::sets())]
        sets: Vec<String>,
    },
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    // The lab's API reports trouble by panicking, with a message meant for people.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!(
            "error: {}",
            panic.payload_as_str().unwrap_or("the lab failed")
        )
    }));
    match run(cli) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> Result<()> {
    let mut options = Options::default();
    options.crossplane = cli.crossplane.unwrap_or(options.crossplane);
    options.syncer = cli.syncer.unwrap_or(options.syncer);
    match cli.action {
        Action::Demo { console } => build_revroll().and_then(|()| story::demo(options, console)),
        Action::Up { empty } => up(options, empty),
        Action::Chaos {
            names,
            quick,
            repeat,
            list,
        } => {
            let scenarios = chaos::choose(&names, quick)?;
            if list {
                scenarios
                    .iter()
                    .for_each(|scenario| println!("{:<26} {}", scenario.name, scenario.about));
                return Ok(());
            }
            let scenarios = repeat
                .map(|times| chaos::repeated(&scenarios, times))
                .unwrap_or(scenarios);
            build_revroll().and_then(|()| chaos::run(&scenarios, &options))
        }
        Action::Bench(args) => bench(args),
        Action::Install { sets } => sets
            .iter()
            .try_for_each(|set| tools::install(set).map(|bin| println!("{}", bin.display()))),
    }
}

/// Brings revroll up to date, if cargo started this program and no other binary was asked for.
fn build_revroll() -> Result<()> {
    build(&revroll_binary())
}

/// Starts over as an optimised build beside an optimised revroll, unless another binary was asked for.
fn bench(args: bench::Args) -> Result<()> {
    if std::env::var_os(BINARY_VARIABLE).is_some() {
        return bench::run(args);
    }
    let binary = revroll_binary().with_file_name("../release/revroll");
    build(&binary)?;
    let mut again = Command::new(binary.with_file_name("revroll-lab"));
    Err(again
        .args(std::env::args_os().skip(1))
        .env(BINARY_VARIABLE, binary)
        .exec()
        .into())
}

fn build(binary: &Path) -> Result<()> {
    if let (Some(cargo), None) = (std::env::var_os("CARGO"), std::env::var_os(BINARY_VARIABLE)) {
        let mut build = Command::new(cargo);
        build
            .args(["build", "--workspace", "--bins"])
            .current_dir(env!("CARGO_MANIFEST_DIR"));
        build.args(
            binary
                .parent()
                .is_some_and(|folder| folder.ends_with("release"))
                .then_some("--release"),
        );
        // Build scripts would take the variables that describe this crate for a change, and run again.
        for (name, _) in std::env::vars_os() {
            if ["CARGO_PKG_", "CARGO_MANIFEST_"]
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
            {
                build.env_remove(name);
            }
        }
        ensure!(build.status()?.success(), "revroll did not build");
    }
    ensure!(
        binary.is_file(),
        "{} is missing; run `cargo build`, or set REVROLL_LAB_REVROLL",
        binary.display()
    );
    Ok(())
}

fn up(options: Options, empty: bool) -> Result<()> {
    if !empty {
        build_revroll()?;
    }
    eprintln!("Starting the lab");
    let lab = Lab::try_start(options)?;
    // provider-kubernetes must get port 8080 before a function does.
    lab.start_real_deployers();
    lab.start_real_functions();
    lab.start_provider_sql();
    let story = (!empty).then(|| Story::stage(&lab));
    let examples = story
        .as_ref()
        .map(|story| write_examples(&lab, story))
        .unwrap_or_default();

    eprintln!(
        "It runs {}, until Ctrl-C. Logs are in {}.\n\nIn another shell:",
        lab.crossplane(),
        lab.logs().display()
    );
    let programs = [
        revroll_binary().with_file_name(""),
        tools::install("kubernetes")?,
    ];
    println!(
        "export PATH=\"{}:$PATH\"",
        std::env::join_paths(programs)?.display()
    );
    println!("export KUBECONFIG=\"{}\"", lab.kubeconfig().display());
    eprintln!("{examples}");
    loop {
        std::thread::park();
    }
}

/// Starts the controller, and returns commands to try.
fn write_examples(lab: &Lab, story: &Story) -> String {
    lab.controller();
    format!(
        "cd {}\nrevroll status\nrevroll docs tutorial",
        story.write_examples(lab).display()
    )
}
