//! provider-helm's Release. The provider upgrades before it stamps `Synced`, and turns Ready on only at its next poll.

use super::{
    conditions,
    family::{Confirmation, Expectation, Family, Intent, PlannedUpdate, ResourceView},
    managed::runtime,
};
use crate::{
    api::{
        plan::{Expect, Fate},
        reference::Kind,
    },
    model::{
        field_path::FieldPath,
        health::{Health, Trouble, pending},
        object::Object,
        reason::Reason,
        tree::EXTERNAL_NAME,
    },
};

pub(super) struct HelmRelease;

/// The settings that the provider compares with the release, and so upgrades for.
const UPGRADING: [&[&str]; 7] = [
    &["chart", "name"],
    &["chart", "version"],
    &["chart", "digest"],
    &["values"],
    &["valuesFrom"],
    &["set"],
    &["patchesFrom"],
];

impl HelmRelease {
    pub fn is(kind: &Kind) -> bool {
        kind.kind == "Release"
            && matches!(kind.group(), "helm.crossplane.io" | "helm.m.crossplane.io")
    }
}

/// A release is known by its name and namespace, and an upgrade to another chart removes all that the old one made.
pub(super) fn displacement(
    before: &Object,
    after: &Object,
    path: &FieldPath,
) -> Option<(Fate, String)> {
    let differs = |keys: &[&str], default: Option<&str>| {
        let field = FieldPath::of(keys);
        let [old, new] = [before, after].map(|release| {
            field
                .get(&release.0)
                .and_then(|value| value.as_str())
                .or(default)
        });
        HelmRelease::is(&before.kind())
            && path.overlaps(&field)
            && old.is_some()
            && new.is_some()
            && old != new
    };
    if differs(&["spec", "forProvider", "namespace"], before.namespace())
        || differs(
            &["metadata", "annotations", EXTERNAL_NAME],
            Some(before.name()),
        )
    {
        return Some((
            Fate::Abandoned,
            "the provider installs a second release, and leaves the first abandoned".to_owned(),
        ));
    }
    let chart_at = |release: &Object| {
        let file = release
            .text("/spec/forProvider/chart/url")?
            .rsplit('/')
            .next()?;
        let name = file
            .split([':', '@'])
            .next()?
            .split('-')
            .take_while(|part| !part.trim_start_matches('v').starts_with(char::is_numeric));
        Some(name.collect::<Vec<&str>>().join("-"))
    };
    let is_another_file = differs(&["spec", "forProvider", "chart", "url"], None)
        && chart_at(before) != chart_at(after);
    (is_another_file || differs(&["spec", "forProvider", "chart", "name"], None)).then(|| {
        (
            Fate::Deleted,
            "the upgrade to another chart deletes what the old one installed".to_owned(),
        )
    })
}

fn state(release: &Object) -> &str {
    release
        .text("/status/atProvider/state")
        .unwrap_or("not installed")
}

fn revision(release: &Object) -> Option<i64> {
    release.0["status"]["atProvider"]["revision"].as_i64()
}

fn deployed(release: &Object, note: &str) -> Expectation {
    let caveat = "`wait` is off, so Helm calls it deployed whether or not its Pods start";
    match release.0["spec"]["forProvider"]["wait"].as_bool() {
        Some(true) => Expectation::new(Expect::Observed, note),
        _ => Expectation {
            warning: Some(format!(
                "{caveat}; set spec.forProvider.wait, or add a gate"
            )),
            ..Expectation::new(Expect::Observed, format!("{note}; {caveat}"))
        },
    }
}

impl Family for HelmRelease {
    fn health(&self, resource: ResourceView<'_>) -> Health {
        let (release, title) = (resource.object(), resource.title);
        // The provider counts a failed upgrade as up to date, so its conditions only say that it is not Ready.
        if state(release) == "failed" && runtime::unseen(resource).is_none() {
            let description = release
                .text("/status/atProvider/releaseDescription")
                .unwrap_or("no description");
            return Health::Failing(Trouble::new(
                Reason::RolloutFailed,
                format!("{title} has failed: {description}"),
            ));
        }
        match conditions::of_titled(title, resource.tree) {
            Health::Pending(_) if self.awaits_poll(resource) => pending(
                Reason::NotObserved,
                format!("{title} is deployed, and becomes Ready at provider-helm's next poll"),
            ),
            other => other,
        }
    }

    fn expect_creation(&self, resource: ResourceView<'_>) -> Expectation {
        deployed(resource.object(), "the release is deployed")
    }

    fn expect_update(&self, update: PlannedUpdate<'_>) -> Expectation {
        let settings = FieldPath::of(&["spec", "forProvider"]);
        let upgrades = UPGRADING
            .iter()
            .any(|keys| settings.join(&FieldPath::of(keys).0).overlaps(update.path));
        if !upgrades {
            return runtime::expect_other(update, "the release does not show it");
        }
        if let Some(never) = runtime::never_updated(update.after) {
            return never;
        }
        let expectation = deployed(
            update.after,
            "the release is deployed with the new chart and values",
        );
        if runtime::stamps(update.before.object()) {
            return expectation;
        }
        // Without a stamp, only a higher revision tells this upgrade's report from the last one's.
        Expectation {
            provider_revision: revision(update.before.object()),
            ..expectation
        }
    }

    fn confirm(&self, resource: ResourceView<'_>, intent: &Intent<'_>) -> Confirmation {
        let (release, title) = (resource.object(), resource.title);
        if let Some(unseen) = runtime::unseen(resource) {
            return unseen.into();
        }
        let wanted = release.text("/spec/forProvider/chart/version");
        let running = release.text("/status/atProvider/version");
        let before = intent
            .changes_at(&FieldPath::of(&["spec"]))
            .filter_map(|change| change.provider_revision)
            .max();
        let shortfall = if state(release) != "deployed" {
            format!("is {}", state(release))
        } else if let Some((wanted, running)) = wanted.zip(running)
            && wanted != running
            && wanted != ">0.0.0-0"
            && runtime::never_updated(release).is_none()
        {
            format!("runs the chart's version {running}, not {wanted}")
        } else if before.is_some() && revision(release) <= before {
            "has not been upgraded yet".to_owned()
        } else {
            let has_evidence = runtime::stamps(release) || before.is_some() || intent.is_creation;
            return Confirmation::settling(!has_evidence && intent.changes_spec(release));
        };
        pending(Reason::NotObserved, format!("{title} {shortfall}")).into()
    }

    fn awaits_poll(&self, resource: ResourceView<'_>) -> bool {
        let release = resource.object();
        let holds = |kind| {
            release
                .condition(kind)
                .is_some_and(|condition| condition.is_true())
        };
        state(release) == "deployed"
            && holds("Synced")
            && !holds("Ready")
            && runtime::unseen(resource).is_none()
    }
}
