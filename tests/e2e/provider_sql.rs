//! A run over a Composition made of other people's parts. docs/lab.md says how to provide them.

use crate::support::*;

const TEMPLATE: &str = r#"
{{ $name := printf "open-%s" .observed.composite.resource.metadata.name }}
apiVersion: postgresql.sql.crossplane.io/v1alpha1
kind: Role
metadata:
  name: {{ $name }}
  annotations: {gotemplating.fn.crossplane.io/composition-resource-name: role}
spec:
  forProvider: {privileges: {login: true}}
  writeConnectionSecretToRef: {namespace: crossplane-system, name: {{ $name }} }
---
apiVersion: postgresql.sql.crossplane.io/v1alpha1
kind: Database
metadata:
  name: {{ $name }}
  annotations: {gotemplating.fn.crossplane.io/composition-resource-name: database}
spec:
  forProvider: {owner: {{ $name }}, connectionLimit: $LIMIT}
---
apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1
kind: CompositeConnectionDetails
data:
  database: {{ $name | b64enc }}
  {{- range $key, $value := dig "resources" "role" "connectionDetails" dict .observed }}
  {{ $key }}: {{ $value }}
  {{- end }}
"#;

fn pipeline(connection_limit: u32) -> Value {
    let template = TEMPLATE.replace("$LIMIT", &connection_limit.to_string());
    let input = json!({
        "apiVersion": "gotemplating.fn.crossplane.io/v1beta1", "kind": "GoTemplate",
        "source": "Inline", "inline": {"template": template},
    });
    json!([
        {"step": "render", "functionRef": {"name": "function-go-templating"}, "input": input},
        {"step": "ready", "functionRef": {"name": "function-auto-ready"}},
    ])
}

fn start_run(lab: &Lab, revision: &Revision) -> String {
    let name = format!("sql-r{}", revision.number);
    lab.apply(&format!(
        "
apiVersion: revroll.dev/v1alpha1
kind: RevisionRollout
metadata: {{name: {name}}}
spec:
  composition: sql
  target: {{name: {}}}
  cohorts: [{{name: canary, selector: {{matchLabels: {{env: sandbox}}}}}}, {{name: rest, maxInFlight: 2}}]
  gates:
    - {{name: diff, providerDiff: {{allow: [{{resource: database, path: spec.forProvider.connectionLimit}}]}}}}
    - {{name: login, connectivity: {{postgres: {{query: select count(*) from orders}}, expect: result >= before}}}}
  errorGrace: 5s",
        revision.name
    ));
    name
}

#[test]
#[ignore = "needs the binaries of function-go-templating, function-auto-ready and provider-sql"]
fn a_good_revision_completes_and_one_that_allows_no_connections_halts() {
    let lab = Lab::shared();
    assert!(lab.start_provider_sql(), "set REVROLL_LAB_PROVIDER_SQL");
    assert!(
        lab.start_real_functions().len() >= 2,
        "set REVROLL_LAB_FUNCTIONS"
    );
    let fleet = lab.fleet_with(
        "sql",
        FleetOptions {
            template: Some("{}".into()),
            ..FleetOptions::default()
        },
    );
    let first = fleet.publish_pipeline(pipeline(10));
    let claims = fleet.populate(Claim::sample(3));
    let limit = |claim: &Ref| {
        let rows = fleet.sql(
            claim,
            "select datconnlimit from pg_database where datname = current_database()",
        );
        rows.map(|rows| rows.concat().concat())
    };
    for claim in &claims {
        lab.eventually("a login", || {
            fleet.sql(claim, "insert into orders values (1)")
        });
        assert_eq!(fleet.desired(claim), Some(first.number));
    }
    lab.controller();

    let good = fleet.publish_pipeline(pipeline(20));
    assert_eq!(
        lab.wait_for_phase(&start_run(lab, &good), "Completed")["status"]["counts"]["verified"],
        3
    );
    assert!(claims.iter().all(|claim| limit(claim).unwrap() == "20"));

    let halted = lab.wait_for_phase(
        &start_run(lab, &fleet.publish_pipeline(pipeline(0))),
        "Halted",
    );
    assert_eq!(
        [
            &halted["status"]["halt"]["claim"],
            &halted["status"]["halt"]["gate"]
        ],
        ["sql/db-0", "login"]
    );
    assert!(
        claims[1..]
            .iter()
            .all(|claim| limit(claim).unwrap() == "20")
    );
}
