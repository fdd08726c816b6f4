//! Checks that the controller may read what the claims compose. Crossplane's own roles cover only managed resources
//! and composites.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{
    account::{Account, Right},
    composed_kinds::{ComposedKinds, KindsInUse},
    diagnosis::{Diagnosis, Level, or_ok},
};
use crate::{
    api::text::counted,
    cluster::{
        access::{ApiError, Reader},
        live::LiveCluster,
    },
    crossplane::catalog::Catalog,
};

const TOPIC: &str = "composed";

pub(super) async fn check(
    cluster: &LiveCluster,
    account: &Account,
    catalog: &Catalog,
) -> Vec<Diagnosis> {
    let kinds = match ComposedKinds::load(cluster, catalog).await {
        Ok(kinds) => kinds,
        Err(error) => return Diagnosis::or_unknown(TOPIC, Err(error)),
    };
    let direct = async {
        let lacking = Unreadable::find(cluster, account, &kinds.direct).await?;
        Ok(lacking.diagnose(account, Level::Problem, "which claims compose"))
    };
    // An Object may be for another cluster, where this one's rights do not matter.
    let wrapped = async {
        let lacking = Unreadable::find(cluster, account, &kinds.wrapped(cluster).await?).await?;
        Ok(lacking.diagnose(
            account,
            Level::Warning,
            "which provider-kubernetes Objects hold",
        ))
    };
    let mut findings = Diagnosis::or_unknown(TOPIC, direct.await);
    findings.extend(Diagnosis::or_unknown(TOPIC, wrapped.await));
    let all = counted(kinds.direct.len(), "kind");
    or_ok(
        findings,
        Diagnosis::ok(
            TOPIC,
            format!("{account} may read what claims compose ({all})"),
        ),
    )
}

#[derive(Default)]
struct Unreadable {
    /// Resource names by API group.
    resources: BTreeMap<String, BTreeSet<String>>,
    /// The first namespace whose Secrets are out of reach. The chart grants those apart.
    secrets_in: Option<String>,
}

impl Unreadable {
    /// Only `get` is needed: a kind that cannot be watched is polled.
    async fn find(
        cluster: &LiveCluster,
        account: &Account,
        kinds: &KindsInUse,
    ) -> Result<Self, ApiError> {
        let mut found = Self::default();
        for (kind, namespaces) in kinds {
            let served = match cluster.served(kind).await {
                Err(ApiError::UnknownKind(_)) => continue,
                served => served?,
            };
            let get_in = |namespace: &str| Right {
                verb: "get",
                group: kind.group().to_owned(),
                resource: served.plural.clone(),
                namespace: if served.namespaced { namespace } else { "" }.to_owned(),
            };
            if account.may(cluster, &get_in("")).await? {
                continue;
            }
            for namespace in namespaces {
                let right = get_in(namespace);
                if !account.may(cluster, &right).await? {
                    found.add(right);
                    break;
                }
            }
        }
        Ok(found)
    }

    fn add(&mut self, lacking: Right) {
        if lacking.group.is_empty() && lacking.resource == "secrets" {
            self.secrets_in = Some(lacking.namespace);
        } else {
            self.resources
                .entry(lacking.group)
                .or_default()
                .insert(lacking.resource);
        }
    }

    fn diagnose(&self, account: &Account, level: Level, why: &str) -> Vec<Diagnosis> {
        let finding = |what: String, fix: String| Diagnosis {
            topic: TOPIC,
            level,
            message: format!("{account} may not read {what}, {why}"),
            fix,
        };
        let mut findings: Vec<Diagnosis> = Vec::new();
        if !self.resources.is_empty() {
            let fix = format!(
                "add to the chart's rbac.composedResources: {}",
                self.chart_value()
            );
            findings.push(finding(self.names().join(", "), fix));
        }
        findings.extend(self.secrets_in.iter().map(|namespace| {
            let fix =
                "add every namespace that has such Secrets to the chart's rbac.secretNamespaces";
            finding(format!("Secrets in {namespace}"), fix.to_owned())
        }));
        findings
    }

    /// As kubectl takes them.
    fn names(&self) -> Vec<String> {
        let all = self.resources.iter().flat_map(|(group, resources)| {
            resources.iter().map(move |resource| match group.as_str() {
                "" => resource.clone(),
                group => format!("{resource}.{group}"),
            })
        });
        all.collect()
    }

    fn chart_value(&self) -> Value {
        let rules = self.resources.iter();
        rules
            .map(|(group, resources)| json!({"apiGroups": [group], "resources": resources}))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_is_named_and_secrets_are_never_suggested_for_listing() {
        let account = Account::parse("revroll-system/revroll").unwrap();
        let mut lacking = Unreadable::default();
        assert!(lacking.diagnose(&account, Level::Problem, "why").is_empty());
        for (group, resource) in [
            ("apps", "statefulsets"),
            ("", "secrets"),
            ("", "services"),
            ("apps", "deployments"),
        ] {
            lacking.add(Right {
                verb: "get",
                group: group.into(),
                resource: resource.into(),
                namespace: "shop".into(),
            });
        }
        let found = lacking.diagnose(&account, Level::Problem, "why");
        assert_eq!(
            found[0].message,
            "revroll-system/revroll may not read services, deployments.apps, statefulsets.apps, why"
        );
        let value: Value = serde_json::from_str(found[0].fix.split_once(": ").unwrap().1).unwrap();
        let apps = json!({"apiGroups": ["apps"], "resources": ["deployments", "statefulsets"]});
        assert_eq!(
            value,
            json!([{"apiGroups": [""], "resources": ["services"]}, apps])
        );
        assert!(
            found[1].message.contains("Secrets in shop")
                && found[1].fix.ends_with("rbac.secretNamespaces")
        );
    }
}
