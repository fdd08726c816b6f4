//! Managed resources. A change has taken effect when `status.atProvider` shows it.

pub(crate) mod equal;
pub(super) mod reference;
mod report;
pub(super) mod runtime;

use serde_json::Value;

use self::{
    reference::FieldReference,
    report::{Agreement, ReportReader, SettingReport},
};
use super::{
    conditions,
    family::{Confirmation, Expectation, Family, Intent, PlannedUpdate, ResourceView},
};
use crate::{
    api::plan::{Expect, shown},
    model::{
        field_path::{FieldPath, Segment},
        health::{Health, pending},
        reason::Reason,
    },
};

pub(super) struct ManagedResource;

const SETTINGS: [&str; 2] = ["spec", "forProvider"];

fn shown_in_status() -> Expectation {
    Expectation::new(Expect::Observed, "status.atProvider shows it")
}

fn any(settings: &[SettingReport<'_>], agreement: Agreement) -> bool {
    settings
        .iter()
        .any(|setting| setting.agreement == agreement)
}

fn expect_reference(
    update: PlannedUpdate<'_>,
    reference: &FieldReference,
    reader: &ReportReader<'_>,
) -> Expectation {
    if !reference.is_set(update.after) {
        return Expectation::new(
            Expect::Stored,
            "the API server holds it; what the reference was resolved to stays",
        );
    }
    if !reference.is_resolved_anew(update.before.object(), update.after) {
        let note = "the provider resolves a reference only while its field is empty; give it `policy: {resolve: Always}`";
        return Expectation::new(Expect::Never, note);
    }
    // References are resolved before the stamp, so the field then has its new value.
    let is_shown = runtime::stamps(update.before.object())
        && reference
            .resolved
            .as_ref()
            .is_some_and(|field| reader.has_place_for(field));
    runtime::never_updated(update.after).unwrap_or_else(|| {
        if is_shown {
            Expectation::new(
                Expect::Observed,
                "status.atProvider shows what it resolves to",
            )
        } else {
            runtime::expect_other(
                update,
                "status.atProvider does not show what it resolves to",
            )
        }
    })
}

impl Family for ManagedResource {
    fn expect_creation(&self, _: ResourceView<'_>) -> Expectation {
        Expectation::new(Expect::Observed, "it is Ready")
    }

    fn expect_update(&self, update: PlannedUpdate<'_>) -> Expectation {
        let PlannedUpdate {
            before,
            after,
            path,
        } = update;
        if !path.is_under(&SETTINGS) {
            return runtime::expect_other(update, "status.atProvider does not show it");
        }
        let habits = before.knowledge.habits(&after.kind());
        let covers = |field: &FieldPath| field.overlaps(path);
        let reader = ReportReader {
            asked: after,
            answered: before.object(),
            schema: &before.tree.schema,
            habits: &habits,
            covers: &covers,
        };
        if let Some(reference) = FieldReference::around(path, &before.tree.schema) {
            return expect_reference(update, &reference, &reader);
        }
        let new = reader.settings();
        let is_set = path.get(&after.0).is_some();
        if is_set
            && !new.is_empty()
            && new
                .iter()
                .all(|setting| setting.agreement == Agreement::Exact)
        {
            return Expectation::new(Expect::Observed, "status.atProvider shows it already");
        }
        if let Some(never) = runtime::never_updated(after) {
            return never;
        }
        let mut lagging = new
            .iter()
            .filter(|setting| setting.agreement == Agreement::Lags);
        if let Some(window) = lagging.find_map(|setting| {
            habits.deferral(after, before.tree, &setting.path, setting.reported)
        }) {
            let note = "the provider holds it until the maintenance window; then status.atProvider shows it";
            return Expectation {
                window: Some(window),
                ..Expectation::new(Expect::Deferred, note)
            };
        }
        if any(&new, Agreement::Lags) {
            // If the old value never showed as it was set, neither will the new one. An error explains a lag too.
            let old = ReportReader {
                asked: before.object(),
                ..reader
            }
            .settings();
            let is_at_rest = conditions::of_titled("", before.tree) == Health::Healthy
                && runtime::unseen(before).is_none();
            let never_showed = old
                .iter()
                .any(|setting| setting.agreement == Agreement::Lags && setting.wanted.is_some());
            return match is_at_rest && never_showed {
                true => runtime::expect_other(
                    update,
                    "status.atProvider did not show the old value as it was set",
                ),
                false => shown_in_status(),
            };
        }
        if any(&new, Agreement::Surpassed) {
            return Expectation::new(
                Expect::Acknowledged,
                "the provider has more already, and ignores a lower value",
            );
        }
        let why = if !is_set {
            "nothing says what a dropped field becomes"
        } else if any(&new, Agreement::Equivalent) {
            "status.atProvider cannot tell it from the old value"
        } else {
            "status.atProvider does not show it"
        };
        runtime::expect_other(update, why)
    }

    fn confirm(&self, resource: ResourceView<'_>, intent: &Intent<'_>) -> Confirmation {
        let (object, schema) = (resource.object(), &*resource.tree.schema);
        if let Some(unseen) = runtime::unseen(resource) {
            return unseen.into();
        }
        let is_awaited = |path: &FieldPath| {
            intent.changes_at(path).all(|change| {
                matches!(
                    change.expect,
                    None | Some(Expect::Observed | Expect::Deferred)
                )
            })
        };
        let changed = FieldPath::of(&SETTINGS).leaves(&object.0["spec"]["forProvider"]);
        let changed = changed
            .iter()
            .map(|(path, _)| path)
            .filter(|path| intent.covers(path) && is_awaited(path));
        let resolved: Vec<FieldPath> = changed
            .filter_map(|path| FieldReference::around(path, schema)?.resolved)
            .collect();
        let covers = |path: &FieldPath| intent.covers(path) || resolved.contains(path);
        let habits = resource.knowledge.habits(&object.kind());
        let mut settings = ReportReader {
            asked: object,
            answered: object,
            schema,
            habits: &habits,
            covers: &covers,
        }
        .settings();
        settings.retain(|setting| is_awaited(&setting.path));
        // A reference has no report of its own, but what it resolves to has.
        let is_unconfirmed = |setting: &SettingReport<'_>| {
            setting.agreement == Agreement::Unreported
                && FieldReference::around(&setting.path, schema)
                    .is_none_or(|reference| reference.resolved.is_none())
        };
        let settles =
            runtime::doubt(resource.tree).is_some() && settings.iter().any(is_unconfirmed);
        let may_move = |setting: &SettingReport<'_>| {
            intent.was_confirmed && habits.is_self_moving(&setting.path)
        };
        settings.retain(|setting| setting.agreement == Agreement::Lags && !may_move(setting));
        let window_of = |setting: &SettingReport<'_>| {
            habits.deferral(object, resource.tree, &setting.path, setting.reported)
        };
        let Some(setting) = settings
            .iter()
            .find(|setting| window_of(setting).is_none())
            .or(settings.first())
        else {
            return Confirmation::settling(settles);
        };
        let message = format!(
            "{}: {} is {}, but the provider reports {}",
            resource.title,
            setting.path,
            shown(setting.wanted),
            shown(setting.reported)
        );
        match window_of(setting).or_else(|| habits.guess_deferral(object)) {
            Some(window) => Confirmation {
                window: Some(window),
                ..pending(
                    Reason::ChangeDeferred,
                    format!("{message}; it holds the change until its maintenance window"),
                )
                .into()
            },
            None => pending(Reason::NotObserved, message).into(),
        }
    }

    /// A changed resource answers only for its identity and for what the Composition sets, since the cloud moves other
    /// fields along with a change. An unchanged one answers for its other scalars too, but not for its lists, where
    /// other resources enter themselves.
    fn is_incidental(
        &self,
        resource: ResourceView<'_>,
        path: &FieldPath,
        is_touched: bool,
    ) -> bool {
        let (tree, object) = (resource.tree, resource.object());
        let reported = path.below(&FieldPath::of(&["status", "atProvider"]));
        let Some(steps) = reported.or_else(|| path.below(&FieldPath::of(&SETTINGS))) else {
            return false;
        };
        let setting = FieldPath::of(&SETTINGS).join(steps);
        if is_identity(steps) && reported.is_some() {
            return false;
        }
        let rendered = tree
            .applied
            .as_ref()
            .map_or(object, |applied| &applied.desired);
        let is_rendered = setting.get(&rendered.0).is_some();
        if reported.is_none() {
            return is_touched && !is_rendered;
        }
        let habits = resource.knowledge.habits(&object.kind());
        let is_borne_out =
            setting
                .get(&object.0)
                .zip(path.get(&object.0))
                .is_some_and(|(wanted, reported)| {
                    equal::agrees(wanted, reported)
                        || habits.is_surpassed(object, &setting, wanted, reported)
                });
        let is_initial = FieldPath::of(&["spec", "initProvider"])
            .join(steps)
            .get(&object.0)
            .is_some();
        let is_list =
            path.get(&object.0).is_some_and(Value::is_array) || *path != path.outside_lists();
        is_borne_out
            || habits.is_self_moving(&setting)
            || (!is_rendered && (is_touched || is_initial || is_list))
    }
}

/// Whether a field of `status.atProvider` changes only if the provider has made another resource.
pub(crate) fn is_identity(steps: &[Segment]) -> bool {
    const IDENTITY: [&str; 9] = [
        "id",
        "arn",
        "resourceId",
        "selfLink",
        "address",
        "host",
        "endpoint",
        "fqdn",
        "connectionName",
    ];
    matches!(steps, [Segment::Key(key)] if IDENTITY.contains(&key.as_str()))
}
