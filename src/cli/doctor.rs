//! `revroll doctor`.

use serde_json::json;

use super::{
    Answer, Connection,
    output::{self, Output},
};
use crate::{
    api::text::counted,
    doctor::{Account, Diagnosis, Invocation, Level, examine},
    report::{
        table::Table,
        terminal::{bad, caution, faint, good, line},
    },
};

/// Check that a cluster is ready for rollouts, and print a fix for each finding
///
/// Checks versions, CRDs, the controller and its rights, functions, claims and the admission guards. It changes
/// nothing: the guards are probed with dry runs. Exits with 3 on a problem; warnings alone exit with 0.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  revroll doctor
  revroll doctor -o json | jq '.checks[] | select(.level != \"Ok\")'")]
pub struct DoctorArgs {
    /// The controller's service account, as NAMESPACE/NAME [default: that of revroll's Deployment]
    #[arg(long, value_name = "ACCOUNT", value_parser = Account::parse)]
    service_account: Option<Account>,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: DoctorArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let cluster = connection.cluster().await?;
    let invocation = Invocation {
        program: super::program(),
        flags: connection.flags(),
    };
    let checks = examine(&cluster, args.service_account, &invocation).await?;
    let count = |level: Level| checks.iter().filter(|check| check.level == level).count();
    let healthy = count(Level::Problem) == 0;
    if args.output.format.is_text() {
        output::out(checks.iter().map(text).collect::<String>())?;
        output::note(format!(
            "\n{}, {}.",
            counted(count(Level::Problem), "problem"),
            counted(count(Level::Warning), "warning")
        ));
    } else {
        args.output.print(
            &json!({"healthy": healthy, "checks": checks}),
            &table(&checks),
        )?;
    }
    Ok(healthy.into())
}

fn text(check: &Diagnosis) -> String {
    let mark = match check.level {
        Level::Ok => good("ok     "),
        Level::Warning => caution("warning"),
        Level::Problem => bad("problem"),
    };
    let fix = if check.fix.is_empty() {
        String::new()
    } else {
        format!("{:21}{} {}\n", "", faint("fix:"), line(&check.fix))
    };
    format!(
        "{mark}  {:10}  {}\n{fix}",
        check.topic,
        line(&check.message)
    )
}

fn table(checks: &[Diagnosis]) -> Table {
    let mut table = Table::new(&["TOPIC", "LEVEL", "MESSAGE", "FIX"]);
    for check in checks {
        table.row([
            check.topic,
            &check.level.to_string(),
            &check.message,
            &check.fix,
        ]);
    }
    table
}
