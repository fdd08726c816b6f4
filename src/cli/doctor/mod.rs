//! `revroll doctor`.

mod fleet;
mod guards;
mod install;
mod rights;

use serde::Serialize;
use serde_json::json;

use super::{
    Answer, Connection,
    output::{self, Output},
};
use crate::{
    api::{policy::RolloutPolicy, text::counted},
    cluster::access::{ApiError, Reader},
    crossplane::inventory::Inventory,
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
    #[arg(long, value_name = "ACCOUNT", value_parser = rights::Account::parse)]
    service_account: Option<rights::Account>,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
enum Level {
    Ok,
    Warning,
    Problem,
}

#[derive(Debug, Serialize)]
struct Diagnosis {
    topic: &'static str,
    level: Level,
    message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    fix: String,
}

impl Diagnosis {
    fn ok(topic: &'static str, message: impl Into<String>) -> Self {
        Self {
            topic,
            level: Level::Ok,
            message: message.into(),
            fix: String::new(),
        }
    }

    fn warning(topic: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            topic,
            level: Level::Warning,
            message: message.into(),
            fix: fix.into(),
        }
    }

    fn problem(topic: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            level: Level::Problem,
            ..Self::warning(topic, message, fix)
        }
    }

    /// A check that could not be made is never reported as passed.
    fn or_unknown(topic: &'static str, checks: Result<Vec<Self>, ApiError>) -> Vec<Self> {
        checks.unwrap_or_else(|error| {
            let fix = if error.is_forbidden() {
                "run doctor as a cluster administrator"
            } else {
                "try again"
            };
            vec![Self::warning(topic, format!("not checked: {error}"), fix)]
        })
    }
}

pub async fn run(args: DoctorArgs, connection: &Connection) -> anyhow::Result<Answer> {
    let cluster = connection.cluster().await?;
    let reader: &dyn Reader = &*cluster;
    let mut checks = vec![install::kubernetes(reader).await?];
    checks.extend(Diagnosis::or_unknown(
        "crossplane",
        install::crossplane(reader).await,
    ));
    checks.extend(Diagnosis::or_unknown(
        "crds",
        install::crds(reader, connection).await,
    ));
    checks.extend(Diagnosis::or_unknown(
        "controller",
        install::controller(reader).await,
    ));
    match Inventory::load(reader, None).await {
        Ok(inventory) => {
            // Without them, the check of the CRDs has said why.
            let policies: Vec<RolloutPolicy> = reader.list_typed("").await.unwrap_or_default();
            let rights =
                rights::controller(&cluster, args.service_account, &inventory.catalog).await;
            checks.extend(Diagnosis::or_unknown("rights", rights));
            checks.extend(Diagnosis::or_unknown(
                "functions",
                fleet::functions(reader, &inventory).await,
            ));
            checks.extend(fleet::claims(&inventory, &policies, connection));
            checks.extend(Diagnosis::or_unknown(
                "runs",
                fleet::runs(reader, &policies, connection).await,
            ));
            checks.extend(Diagnosis::or_unknown(
                "guards",
                guards::probe(reader, &inventory, &policies, connection).await,
            ));
        }
        Err(ApiError::UnknownKind(_)) => {}
        Err(error) => checks.extend(Diagnosis::or_unknown("claims", Err(error))),
    }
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
