use serde_json::json;

use super::*;
use crate::providers::irreversible::Effect::*;

fn resource(kind: &str, path: &FieldPath, value: &Value, more: &Value) -> Object {
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    let version = if group.is_empty() {
        "v1".to_owned()
    } else {
        format!("{group}/v1")
    };
    let mut object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": "own"}});
    json_patch::merge(&mut object, more);
    path.set(&mut object, value.clone());
    if value.is_null() {
        path.remove(&mut object);
    }
    Object(object)
}

/// Each line is `Kind field from to => effect basis`, and then what else the resource has. `-` is no value.
fn check(cases: &str) {
    let knowledge = Knowledge::shipped().unwrap();
    let mut wrong = Vec::new();
    for line in cases.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let words: Vec<&str> = line.split_whitespace().collect();
        let [kind, field, from, to, "=>", effect, basis, more @ ..] = words.as_slice() else {
            panic!("{line}")
        };
        let path: FieldPath = field
            .strip_prefix('.')
            .map_or(format!("spec.forProvider.{field}"), str::to_owned)
            .parse()
            .unwrap();
        let value = |text: &str| {
            if text == "-" {
                Value::Null
            } else {
                serde_json::from_str(text).unwrap_or(json!(text))
            }
        };
        let (from, to, more) = (
            value(from),
            value(to),
            more.first().map_or(json!({}), |more| value(more)),
        );
        let (before, after) = (
            resource(kind, &path, &from, &more),
            resource(kind, &path, &to, &more),
        );
        let change = FieldChange {
            before: &before,
            after: &after,
            path: &path,
            from: path.get(&before.0),
            to: path.get(&after.0),
        };
        let found = match change.displacement() {
            Some((fate, _)) => format!("Replace {fate}"),
            None => {
                let found = change.prognosis(&knowledge);
                format!("{:?} {}", found.effect, found.basis)
            }
        };
        if found != format!("{effect} {basis}") {
            wrong.push(format!("{line}, but {found}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_tables_know_replacements_in_both_scopes_and_in_nested_blocks() {
    check(
        r#"
        NodeGroup.eks.aws.upbound.io instanceTypes[0] t3.large m5.large => Refused Table
        NodeGroup.eks.aws.m.upbound.io instanceTypes ["a"] ["a","b"] => Refused Table
        NodeGroup.eks.aws.upbound.io remoteAccess[0].ec2SshKey one two => Refused Table
        NodeGroup.eks.aws.m.upbound.io remoteAccess - {"ec2SshKey":"one"} => Refused Table
        SecurityGroupRule.ec2.aws.upbound.io cidrBlocks[0] a b => Refused Table
        Instance.rds.aws.upbound.io availabilityZone a b => Refused Table
        Cluster.eks.aws.upbound.io encryptionConfig - [{"resources":["secrets"]}] => OneWay Table
        Function.lambda.aws.upbound.io packageType Zip Image => Refused Table
        Account.storage.azure.upbound.io accountReplicationType LRS ZRS => Refused Table
        Account.storage.azure.m.upbound.io isHnsEnabled - true => Refused Table
        KubernetesCluster.containerservice.azure.upbound.io dnsPrefix a b => Refused Table
        DatabaseInstance.sql.gcp.upbound.io settings[0].diskType PD_HDD PD_SSD => Refused Table
    "#,
    );
}

#[test]
fn harmless_changes_pass_and_say_what_that_rests_on() {
    check(
        r#"
        Instance.rds.aws.upbound.io instanceClass small large => Reversible Rule
        Instance.rds.aws.upbound.io tags.appVersion "2" "1" => Reversible Rule
        Instance.rds.aws.upbound.io storageType gp2 gp3 => Reversible Table
        Instance.rds.aws.upbound.io storageEncrypted - false => Reversible Table
        Instance.rds.aws.upbound.io availabilityZone - a => Reversible Rule {"status":{"atProvider":{"availabilityZone":"a"}}}
        NodeGroup.eks.aws.upbound.io scalingConfig.maxSize 3 5 => Reversible Rule
        NodeGroup.eks.aws.upbound.io subnetIds ["a","b"] ["b","a"] => Reversible Table
        Account.storage.azure.upbound.io accountReplicationType LRS GRS => Reversible Table
        Role.iam.aws.upbound.io path / - => Reversible Table
        Widget.example.org colour red blue => Reversible Nothing
    "#,
    );
}

#[test]
fn a_reference_is_judged_as_its_field() {
    check(
        r#"
        Instance.rds.aws.upbound.io kmsKeyIdRef.name one two => Refused Rule
        Instance.rds.aws.m.upbound.io kmsKeyIdSelector - {"matchLabels":{"a":"b"}} => Refused Rule
        Instance.rds.aws.upbound.io kmsKeyIdRef - {"name":"one"} => Uncertain Rule {"spec":{"forProvider":{"kmsKeyId":"k"}}}
        Instance.rds.aws.upbound.io kmsKeyId k - => Uncertain Rule {"spec":{"forProvider":{"kmsKeyIdRef":{"name":"one"}}}}
        Instance.rds.aws.upbound.io kmsKeyIdRef.policy.resolve - Always => Reversible Table {"spec":{"forProvider":{"kmsKeyIdRef":{"name":"one"}}}}
        NodeGroup.eks.aws.upbound.io subnetIdRefs [{"name":"a"},{"name":"b"}] [{"name":"a"}] => Refused Table
        NodeGroup.eks.aws.upbound.io nodeRoleArnSelector.matchLabels.role a b => Refused Table
    "#,
    );
}

#[test]
fn dropped_values_and_falling_versions_are_judged() {
    check(
        r#"
        Instance.rds.aws.upbound.io .metadata.annotations[crossplane.io/external-name] legacy - => OneWay Rule
        Instance.rds.aws.upbound.io .metadata.annotations[crossplane.io/external-name] own - => Reversible Rule
        Instance.rds.aws.upbound.io replicateSourceDb main - => OneWay Rule
        Instance.rds.aws.upbound.io storageEncrypted true - => Refused Table
        Instance.rds.aws.upbound.io engineVersion "15.4" - => Uncertain Rule
        Instance.rds.aws.upbound.io engineVersion "15.7" "15.4" => Refused Rule
        Role.iam.aws.upbound.io path /team/ - => Refused Table
        Cluster.eks.aws.upbound.io version "1.30" "1.31" => OneWay Rule
        Cluster.eks.aws.upbound.io version "1.30" "1.29" => Refused Rule
        KubernetesCluster.containerservice.azure.upbound.io kubernetesVersion "1.30" "1.31" => OneWay Rule
        Addon.eks.aws.upbound.io addonVersion v1.19.0 v1.18.3 => Uncertain Rule
        Widget.example.org runtime.version "3.2" "3.1" => Uncertain Rule
    "#,
    );
}

#[test]
fn kubernetes_kinds_are_judged_alike_directly_and_inside_an_object() {
    let cases = [
        (
            "PersistentVolumeClaim",
            "spec.resources.requests.storage 1Gi 2Gi => OneWay",
        ),
        (
            "PersistentVolumeClaim",
            "spec.resources.requests.storage 2Gi 500Mi => Refused",
        ),
        (
            "PersistentVolumeClaim",
            "spec.storageClassName slow fast => Refused",
        ),
        (
            "StatefulSet.apps",
            "spec.volumeClaimTemplates[0].spec.resources.requests.storage 1Gi 2Gi => Refused",
        ),
        (
            "Deployment.apps",
            "spec.selector.matchLabels.app a b => Refused",
        ),
        (
            "Deployment.apps",
            "spec.template.spec.containers[0].image web:2 web:1 => Reversible",
        ),
        (
            "Job.batch",
            "spec.template.spec.containers[0].image web:1 web:2 => Refused",
        ),
        ("ConfigMap", "data.version 2 1 => Reversible"),
        (
            "RoleBinding.rbac.authorization.k8s.io",
            "roleRef.name a b => Refused",
        ),
        (
            "Cluster.postgresql.cnpg.io",
            "spec.imageName r.example.org:5000/postgresql:16.4-3 r.example.org:5000/postgresql:18 => OneWay",
        ),
        (
            "Cluster.postgresql.cnpg.io",
            "spec.imageName postgresql:16.4-3-bookworm postgresql:16.6-1-bookworm => Reversible",
        ),
        (
            "Cluster.postgresql.cnpg.io",
            "spec.storage.size 10Gi 20Gi => OneWay",
        ),
    ];
    for (kind, change) in cases {
        let inner = resource(kind, &FieldPath::of(&["spec"]), &json!({}), &json!({}));
        let wrapper = json!({"spec": {"forProvider": {"manifest": inner.0}}});
        check(&format!(
            "{kind} .{change} Rule\nObject.kubernetes.crossplane.io manifest.{change} Rule {wrapper}"
        ));
    }
    check(r#"ConfigMap .data.level a b => Refused Rule {"immutable":true}"#);
}

#[test]
fn a_size_or_version_that_cannot_be_read_is_not_taken_for_harmless() {
    check(
        r#"
        Cluster.postgresql.cnpg.io .spec.imageName postgresql:16.4 postgresql:latest => Uncertain Rule
        Cluster.postgresql.cnpg.io .spec.imageName postgresql:16.4 postgresql@sha256:16ab => Uncertain Rule
        Cluster.postgresql.cnpg.io .spec.imageName - postgresql:17 => Uncertain Rule
        Cluster.postgresql.cnpg.io .spec.imageName postgresql:16.4 postgresql:16.5@sha256:17ab => Reversible Rule
        Cluster.postgresql.cnpg.io .spec.storage.size 10Gi 5GB => Uncertain Rule
        Instance.rds.aws.upbound.io engineVersion "15.4" latest => Uncertain Rule
        Release.helm.crossplane.io values.image.tag stable "2.0" => Uncertain Rule
        Bucket.storage.azure.upbound.io minTlsVersion default TLS1_2 => Reversible Rule
    "#,
    );
}

#[test]
fn the_rest_of_a_resource_can_decide() {
    check(
        r#"
        Instance.rds.aws.upbound.io engineVersion "10.6" "10.11" => OneWay Rule {"spec":{"forProvider":{"engine":"mariadb"}}}
        Instance.rds.aws.upbound.io .spec.managementPolicies ["Observe"] ["*"] => Uncertain Rule
        Instance.rds.aws.upbound.io backupRetentionPeriod 7 0 => OneWay Rule
        Instance.rds.aws.upbound.io backupRetentionPeriod 14 7 => Uncertain Rule
        Group.cloudwatchlogs.aws.upbound.io retentionInDays 0 30 => OneWay Rule
        Cluster.rds.aws.upbound.io availabilityZones ["a","b"] ["b","a"] => Reversible Table
        Deployment.apps .spec.template.spec.containers[0].image postgres:15 postgres:latest => Uncertain Rule {"spec":{"template":{"spec":{"volumes":[{"persistentVolumeClaim":{}}]}}}}
        Cluster.postgresql.cnpg.io .spec.imageName - postgresql:17 => OneWay Rule {"status":{"image":"postgresql:16.4"}}
        Object.kubernetes.crossplane.io manifest.type - Opaque => Reversible Rule {"spec":{"forProvider":{"manifest":{"apiVersion":"v1","kind":"Secret"}}}}
        Object.kubernetes.crossplane.io manifest.spec.storageClassName - fast => Reversible Rule {"status":{"atProvider":{"manifest":{"apiVersion":"v1","kind":"PersistentVolumeClaim","metadata":{"name":"a"},"spec":{"storageClassName":"fast"}}}}}
        Release.helm.crossplane.io values.primary.persistence.size 20Gi 8Gi => Refused Rule
        Release.helm.crossplane.io values.persistence.enabled true false => OneWay Rule
        Release.helm.crossplane.io values.replicaCount 2 3 => Reversible Nothing
        Release.helm.crossplane.io chart.url https://example.org/web-1.0.0.tgz https://example.org/web-1.1.0.tgz => Reversible Nothing
        Release.helm.crossplane.io chart.url https://example.org/web-1.0.0.tgz https://example.org/web-ha-1.0.0.tgz => Replace Deleted
    "#,
    );
}

#[test]
fn a_wrapper_has_the_identity_of_the_thing_inside() {
    check(
        r#"
        Object.kubernetes.m.crossplane.io manifest.metadata.name data store => Replace Abandoned
        Object.kubernetes.crossplane.io manifest.metadata.namespace a b => Replace Abandoned
        Object.kubernetes.crossplane.io manifest.kind Deployment StatefulSet => Replace Abandoned
        Object.kubernetes.crossplane.io manifest.metadata.name - own => Reversible Nothing
        Object.kubernetes.crossplane.io manifest.apiVersion batch/v1beta1 batch/v1 => Reversible Nothing
        Release.helm.crossplane.io namespace a b => Replace Abandoned
        Release.helm.m.crossplane.io chart.name postgresql postgresql-ha => Replace Deleted
    "#,
    );
}

#[test]
fn creating_something_can_be_undone_only_if_it_is_known_to_hold_no_data() {
    let knowledge = Knowledge::shipped().unwrap();
    for (kind, inner, effect, basis) in [
        (
            "Object.kubernetes.crossplane.io",
            "PersistentVolumeClaim",
            Uncertain,
            Basis::Rule,
        ),
        (
            "Object.kubernetes.crossplane.io",
            "ConfigMap",
            Reversible,
            Basis::Rule,
        ),
        ("Release.helm.crossplane.io", "", Uncertain, Basis::Rule),
        ("Key.kms.aws.upbound.io", "", Uncertain, Basis::Rule),
        ("Service.ecs.aws.upbound.io", "", Reversible, Basis::Nothing),
    ] {
        let manifest = json!({"apiVersion": "v1", "kind": inner});
        let found = of_creation(
            &resource(
                kind,
                &"spec.forProvider.manifest".parse().unwrap(),
                &manifest,
                &json!({}),
            ),
            &knowledge,
        );
        assert_eq!(
            (found.effect, found.basis),
            (effect, basis),
            "{kind} {inner}"
        );
    }
}
