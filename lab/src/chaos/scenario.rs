//! Scenarios as they are written in chaos/.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::{Change, parse_yaml};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Scenario {
    pub name: String,
    pub about: String,
    #[serde(default)]
    pub quick: bool,
    #[serde(default = "five")]
    pub claims: usize,
    #[serde(default = "good")]
    pub revision: Change,
    /// To the template of the new revision.
    #[serde(default)]
    pub edits: Vec<Edit>,
    /// To the templates of both revisions.
    #[serde(default)]
    pub base_edits: Vec<Edit>,
    /// Exist for as long as the scenario runs.
    #[serde(default)]
    pub objects: Vec<Value>,
    /// Merged into the spec of the common run.
    #[serde(default)]
    pub run: serde_json::Map<String, Value>,
    /// From the moment that the run is created.
    #[serde(default)]
    pub interference: Interference,
    #[serde(default)]
    pub steps: Vec<Step>,
    /// Makes it a scenario over three clusters, with these steps instead.
    pub fleet: Option<super::fleet_trial::FleetScenario>,
    pub expect: Expectation,
    /// Of its random steps. Each repetition has another.
    #[serde(default)]
    pub seed: u64,
}

fn five() -> usize {
    5
}

fn good() -> Change {
    Change::Good
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    replace: String,
    with: String,
}

pub fn edited(template: String, edits: &[Edit]) -> Result<String> {
    edits.iter().try_fold(template, |template, edit| {
        ensure!(
            template.contains(&edit.replace),
            "the template has no {:?} to replace",
            edit.replace
        );
        Ok(template.replace(&edit.replace, &edit.with))
    })
}

/// What goes wrong between the controller and the API server. A number n means every nth request; zero means none.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Interference {
    /// Answered with 429.
    pub throttle: u64,
    /// Answered with 500.
    pub fail: u64,
    /// Of the writes: carried out, and then answered with 500.
    pub lose_reply: u64,
    /// Each watch ends with 410 after this many seconds.
    pub expire_watches: u64,
    /// SIGKILL after each write that changed something, before its reply.
    pub kill_after_writes: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Step {
    /// Waits until this many claims refer to the target.
    AwaitMoved(usize),
    /// Waits until a claim has passed all its gates and soaks.
    AwaitSoak,
    /// Waits until the run is over.
    AwaitEnd,
    /// Waits until the run says that it needs a person.
    AwaitAlert,
    /// Owners and outages strike at random for this many seconds, or until the run is over.
    Turbulence(u64),
    /// Lets a fault last this many seconds.
    Endure(u64),
    Stop(Part),
    Start(Part),
    RestartEtcd,
    /// Starts a second controller, and waits until it leads.
    Takeover,
    Delete(Victim),
    /// Puts the Composition back as it was, which renumbers the first revision.
    RevertComposition,
    /// Annotates the first claim.
    Annotate(BTreeMap<String, String>),
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Part {
    ApiServer,
    Crossplane,
    Function,
    Provider,
    Postgres,
    /// The first controller, frozen with SIGSTOP.
    Leader,
    /// The controller's role binding.
    Rights,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Victim {
    TargetRevision,
    PreviousRevision,
    Xrd,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Expectation {
    /// Omitted where a race decides how the run ends.
    pub phase: Option<String>,
    pub verified: Option<u64>,
    pub moved_at_most: Option<usize>,
    /// The only reasons for which a claim may stay behind.
    pub holdouts: Option<Vec<String>>,
    pub gate: Option<String>,
    /// Words in the reason or message of the halt.
    pub says: Option<String>,
}

pub fn load(folder: &Path) -> Result<Vec<Scenario>> {
    let entries = folder
        .read_dir()
        .with_context(|| format!("cannot read {}", folder.display()))?;
    let mut files = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension == "yaml" || extension == "yml")
    });
    files.sort();
    let mut scenarios = Vec::<Scenario>::new();
    for file in files {
        let documents = std::fs::read_to_string(&file)
            .map_err(Into::into)
            .and_then(|text| parse_yaml(&text));
        for document in documents.with_context(|| file.display().to_string())? {
            let place = format!("{}: scenario {}", file.display(), document["name"]);
            let scenario: Scenario = serde_json::from_value(document).context(place.clone())?;
            ensure!(
                scenarios.iter().all(|other| other.name != scenario.name),
                "{place}: the name is taken"
            );
            scenarios.push(scenario);
        }
    }
    Ok(scenarios)
}
