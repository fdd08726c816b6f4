use serde_json::json;

use super::*;

const STEP: &str =
    r#"{object: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ scratch }}"}}}"#;
const VERIFY: &str = r#"{secret: "{{ scratch }}", postgres: {query: select 1}}"#;
const BURN: &str = r#"address: "http://p", errorRatio: "r{{ window }}""#;

fn gate(yaml: &str) -> Gate {
    let yaml = yaml
        .replace("STEP", STEP)
        .replace("VERIFY", VERIFY)
        .replace("BURN", BURN);
    serde_saphyr::from_str(&format!("{{name: g, {yaml}}}")).unwrap()
}

#[track_caller]
fn refuses(yaml: &str, field: &str, words: &str) {
    let found = problems(&gate(yaml), "g");
    assert!(
        matches!(&found[..], [only] if only.field == field && only.message.contains(words)),
        "{yaml}: {found:#?}"
    );
}

#[test]
fn sound_gates_have_no_problems() {
    for yaml in [
        "connectivity: {tcp: {}}",
        r#"connectivity: {postgres: {query: "select '{{1,2}}'::int[], $1", params: ["{{ claim.kind }}"]}, expect: result >= before}"#,
        r#"connectivity: {http: {url: "/db/{{ claim.metadata.name }}"}}"#,
        "backupRestore: {steps: [STEP], verify: VERIFY}",
        "burnRate: {BURN, objective: 99.9}",
        r#"prometheus: {address: "https://p/x", query: 'lag{db="{{ claim.metadata.name }}"}', expect: value < 5}"#,
        r#"job: {image: i, args: ["{{ target.name }}"], env: {P: {connectionKey: password}}}"#,
        r#"webhook: {url: "https://c?claim={{ claim.metadata.name }}", expect: response.approved}"#,
    ] {
        assert_eq!(problems(&gate(yaml), "g"), [], "{yaml}");
    }
}

#[test]
fn a_claim_never_chooses_a_host_an_image_a_kind_or_a_namespace() {
    for url in [
        "{{ claim.x }}",
        "https://{{ claim.x }}/",
        "https://c{{ claim.x }}",
        "https://c:{{ claim.x }}/",
        "https:///{{ claim.x }}",
    ] {
        refuses(
            &format!("webhook: {{url: \"{url}\"}}"),
            "g.webhook.url",
            "must not choose the host",
        );
    }
    refuses(
        r#"connectivity: {http: {url: "http://a.{{ claim.x }}/"}}"#,
        "g.connectivity.http.url",
        "host",
    );
    refuses(
        r#"prometheus: {address: "http://p/{{ claim.x }}", query: up, expect: "true"}"#,
        "g.prometheus.address",
        "{{ }}",
    );
    refuses(r#"job: {image: "{{ claim.x }}"}"#, "g.job.image", "{{ }}");
    refuses(
        r#"webhook: {url: "http://c", tokenSecret: "{{ claim.x }}"}"#,
        "g.webhook.tokenSecret",
        "{{ }}",
    );
    for (field, patch) in [
        ("kind", json!({"kind": "{{ claim.x }}"})),
        (
            "metadata.namespace",
            json!({"metadata": {"namespace": "{{ claim.x }}"}}),
        ),
        (
            "spec.containers[0].image",
            json!({"spec": {"containers": [{"image": "{{ claim.x }}"}]}}),
        ),
    ] {
        let mut step: Value = serde_saphyr::from_str(STEP).unwrap();
        json_patch::merge(&mut step["object"], &patch);
        let field = format!("g.backupRestore.steps[0].object.{field}");
        refuses(
            &format!("backupRestore: {{steps: [{step}], verify: VERIFY}}"),
            &field,
            "must not choose",
        );
    }
}

#[test]
fn a_claims_text_never_becomes_sql_or_a_script() {
    refuses(
        r#"connectivity: {mysql: {query: "select {{claim.x}}"}}"#,
        "g.connectivity.mysql.query",
        "params",
    );
    refuses(
        r#"job: {image: i, command: [sh, -c, "echo {{ claim.x }}"]}"#,
        "g.job.command[2]",
        "args or env",
    );
}

#[test]
fn a_restore_that_could_prove_nothing_is_refused() {
    let with = |verify: &str| format!("backupRestore: {{steps: [STEP], verify: {verify}}}");
    refuses(
        &with("{secret: s, postgres: {}}"),
        "g.backupRestore.verify",
        "empty copy",
    );
    refuses(
        &with("{secret: s, tcp: {}}"),
        "g.backupRestore.verify",
        "empty copy",
    );
    refuses(
        &with("{postgres: {}, marker: true}"),
        "g.backupRestore.verify.secret",
        "restored copy",
    );
    refuses(
        &with("{secret: s, redis: {command: [DBSIZE]}, marker: true}"),
        "g.backupRestore.verify.marker",
        "postgres or mysql",
    );
    refuses(
        "backupRestore: {steps: [STEP], verify: VERIFY, maxBackupAge: 1h}",
        "g.backupRestore.maxBackupAge",
        "backupTime",
    );
    refuses(
        "backupRestore: {steps: [STEP, STEP], verify: VERIFY}",
        "g.backupRestore.steps[1].object.metadata.name",
        "suffix",
    );
    let fixed_name = STEP.replace("{{ scratch }}", "copy");
    refuses(
        &format!("backupRestore: {{steps: [{fixed_name}], verify: VERIFY}}"),
        "g.backupRestore.steps[0].object.metadata.name",
        "scratch",
    );
}

#[test]
fn other_mistakes_name_their_field() {
    refuses("advisory: true", "g", "exactly one");
    refuses(
        "connectivity: {tcp: {}, redis: {}}",
        "g.connectivity",
        "exactly one",
    );
    refuses(
        "connectivity: {tcp: {}, expect: value > 1}",
        "g.connectivity.expect",
        "unknown name `value`",
    );
    refuses(
        "connectivity: {tcp: {}, sslMode: require}",
        "g.connectivity.sslMode",
        "no TLS",
    );
    refuses(
        "timeout: 0s, connectivity: {tcp: {}}",
        "g.timeout",
        "longer",
    );
    refuses(
        "burnRate: {BURN, objective: 100}",
        "g.burnRate.objective",
        "below 100",
    );
    refuses(
        "burnRate: {BURN, objective: 90}",
        "g.burnRate.windows[0].factor",
        "cannot be reached",
    );
    refuses(
        "burnRate: {BURN, objective: 99, windows: [{long: 5m, short: 1h, factor: 2}]}",
        "g.burnRate.windows[0].short",
        "no longer",
    );
    refuses(
        r#"burnRate: {address: "http://p", objective: 99, errorRatio: r5m}"#,
        "g.burnRate.errorRatio",
        "window",
    );
    refuses(
        r#"webhook: {url: "https://u:p@c/"}"#,
        "g.webhook.url",
        "credentials",
    );
    refuses(
        r#"webhook: {url: "http://c", headers: {Authorization: x}}"#,
        "g.webhook.headers.Authorization",
        "tokenSecret",
    );
}

#[test]
fn a_plan_can_say_what_a_gate_creates() {
    let restore =
        gate("backupRestore: {steps: [STEP], verify: {secret: s, postgres: {}, marker: true}}");
    let expected = [
        "a row in the claim's table revroll_marker",
        "a scratch ConfigMap",
        "probe Jobs in the claim's namespace",
    ];
    assert_eq!(creates(&restore, &Probes::default()), expected);
    let in_controller = Probes {
        run_in: RunIn::Controller,
        ..Probes::default()
    };
    assert!(creates(&gate("connectivity: {tcp: {}}"), &in_controller).is_empty());
}
