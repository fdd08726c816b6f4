use serde_json::json;

use super::*;
use crate::api::rollout::RevisionRolloutSpec;

const CLEAN: &str = "\
apiVersion: revroll.dev/v1alpha1
kind: RevisionRollout
metadata:
  name: postgres-r9
spec:
  composition: postgres
  target: {revision: 9}
  cohorts:
    - name: first
      selector:
        matchLabels: {env: prod}
      soak: 168h
    - name: rest
      selector:
        matchLabels: {env: prod}
      soak: 168h
";

fn load(bytes: impl AsRef<[u8]>) -> Result<RevisionRolloutSpec, String> {
    let manifest =
        Manifest::parse("run.yaml", bytes.as_ref()).map_err(|error| error.to_string())?;
    manifest
        .run()
        .map(|(run, _)| run.spec)
        .map_err(|error| error.to_string())
}

fn refusal(from: &str, to: &str) -> String {
    load(CLEAN.replacen(from, to, 1)).unwrap_err()
}

#[test]
fn every_encoding_and_line_end_reads_like_the_clean_file() {
    let marked = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    for text in [CLEAN, &marked, &CLEAN.replace('\n', "\r")] {
        let units = || [0xfeff].into_iter().chain(text.encode_utf16());
        for bytes in [
            text.as_bytes().to_vec(),
            units().flat_map(u16::to_le_bytes).collect(),
            units().flat_map(u16::to_be_bytes).collect(),
        ] {
            assert_eq!(load(bytes).unwrap(), load(CLEAN).unwrap());
        }
    }
}

#[test]
fn utf_32_and_unmarked_utf_16_are_refused_with_the_fix() {
    let wide = || {
        format!("\u{feff}{CLEAN}")
            .chars()
            .map(u32::from)
            .collect::<Vec<u32>>()
            .into_iter()
    };
    let files: [Vec<u8>; 4] = [
        CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        CLEAN.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        wide().flat_map(u32::to_le_bytes).collect(),
        wide().flat_map(u32::to_be_bytes).collect(),
    ];
    for bytes in files {
        let refusal = load(bytes).unwrap_err();
        assert!(
            refusal.ends_with("UTF-32, or UTF-16 with no byte order mark; save it as UTF-8"),
            "{refusal}"
        );
    }
}

#[test]
fn every_way_to_write_the_run_reads_like_the_clean_file() {
    let object = Manifest::parse("", CLEAN.as_bytes())
        .unwrap()
        .documents
        .remove(0)
        .object
        .0;
    let other = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: x}\ndata: {on: no}\n";
    let head = CLEAN.split("    - name: first").next().unwrap();
    for text in [
        object.to_string(),
        serde_json::to_string_pretty(&object)
            .unwrap()
            .replace("  ", "\t"),
        json!([object]).to_string(),
        json!({"apiVersion": "v1", "kind": "List", "items": [{"kind": "Secret"}, object]})
            .to_string(),
        format!("---\n# nothing\n---\n{other}---\n\u{feff}{CLEAN}---\n"),
        CLEAN.replace(
            "  name: postgres-r9",
            "  name: postgres-r9\n  uid: a\n  creationTimestamp: null",
        ) + "status: {phase: FromTheFuture}\n",
        CLEAN
            .replace("revision: 9", "revision: \"9\"")
            .replace("168h", "7d")
            + "  gates:\n  timeout:\n",
        format!(
            "{head}    - &a {{name: first, selector: {{matchLabels: {{env: prod}}}}, soak: 7d}}\n    - {{<<: *a, name: rest}}"
        ),
    ] {
        assert_eq!(load(&text), Ok(load(CLEAN).unwrap()), "{text}");
    }
}

#[test]
fn a_mistake_is_named_with_its_line_and_its_fix() {
    for (from, to, expected) in [
        (
            "soak",
            "saok",
            "run.yaml:12: spec.cohorts[0].saok: unknown field; did you mean `soak`?",
        ),
        (
            "cohorts",
            "Cohort",
            ":8: spec.Cohort: unknown field; did you mean `cohorts`?",
        ),
        (
            "prod",
            "no",
            ":11: spec.cohorts[0].selector.matchLabels.env: YAML reads no as the boolean false",
        ),
        (
            "prod",
            "1.10",
            "as the number 1.1, but this must be text; write \"1.10\"",
        ),
        (
            "env: prod",
            "on: prod",
            ":11: spec.cohorts[0].selector.matchLabels.on: YAML reads this key as true",
        ),
        ("env: prod", "env: ", "env: is empty"),
        (
            "168h",
            "-5m",
            ":12: spec.cohorts[0].soak: \"-5m\" is negative",
        ),
        ("168h", "30", "30 is not a duration"),
        (
            "{revision: 9}",
            "{revision: 9, name: x}",
            ":7: spec.target: give exactly one of",
        ),
        (
            "env: prod",
            "example.org/env: 1",
            ":11: spec.cohorts[0].selector.matchLabels[example.org/env]: YAML reads 1",
        ),
        (
            "soak: 168h",
            "size: 2147483648",
            "above the limit of 2147483647",
        ),
        ("postgres-r9", "unknown0_", "is not a name"),
        ("168h", "1 hour", "is not a duration"),
        (
            "soak: 168h",
            "size: 120%",
            "is not a count from 1 or a percentage",
        ),
        ("soak: 168h", "size: 0", "below the minimum of 1"),
        ("soak: 168h", "approval: required", "write None or Required"),
        (
            "soak: 168h",
            "when: !has(claim.spec)",
            ":12: YAML takes `!has(claim.spec)` for a tag",
        ),
        ("soak: 168h", "when: {{ claim }}", ":12: a key must be text"),
        ("soak: 168h", "name: again", ":12: `name` is given twice"),
        (
            "revision: 9",
            "revision: postgres-1a2b3c4",
            "for a revision's name, use `name`",
        ),
        (
            "  composition: postgres\n",
            "",
            ":5: spec.composition: is required",
        ),
        (
            "v1alpha1",
            "v1",
            ":1: apiVersion: \"revroll.dev/v1\" is not allowed; write revroll.dev/v1alpha1",
        ),
        (
            "soak: 168h",
            "maxFailures: '2'",
            "is text because of its quotes; write 2",
        ),
        (
            "apiVersion",
            "```yaml\napiVersion",
            "remove the Markdown code fence",
        ),
        (
            "apiVersion: ",
            "apiVersion:\u{a0}",
            "replace the no-break space",
        ),
        ("  target", "\ttarget", "indent with spaces"),
        (
            "postgres-r9",
            "Postgres_R9",
            ":4: metadata.name: \"Postgres_R9\" is not a name",
        ),
        (
            "kind: RevisionRollout\n",
            "",
            ":1: this is not a Kubernetes object",
        ),
    ] {
        assert!(
            refusal(from, to).contains(expected),
            "{to}: {}",
            refusal(from, to)
        );
    }
}

#[test]
fn a_misspelt_required_field_is_one_mistake() {
    assert_eq!(refusal("composition", "compostion").lines().count(), 1);
}

#[test]
fn a_file_must_hold_exactly_one_run() {
    assert!(load("# nothing\n").unwrap_err().contains("is empty"));
    assert!(
        refusal("RevisionRollout", "Rollout")
            .contains("holds no RevisionRollout, but Rollout postgres-r9")
    );
    assert!(
        load(format!("{CLEAN}---\n{CLEAN}"))
            .unwrap_err()
            .contains("postgres-r9 (line 18)")
    );
}

#[test]
fn a_run_takes_what_it_omits_from_the_policy_beside_it() {
    let policy = "apiVersion: revroll.dev/v1alpha1\nkind: RolloutPolicy\nmetadata: {name: postgres}
spec: {template: {cohorts: [{name: other}], conflicts: [{name: own, when: 'true'}]}}";
    let rules = load(format!("{CLEAN}---\n{policy}"))
        .unwrap()
        .strategy
        .rules;
    assert_eq!(
        (rules.cohorts.unwrap().len(), rules.conflicts.unwrap().len()),
        (2, 1)
    );
    assert_eq!(
        load(format!(
            "{CLEAN}---\n{}",
            policy.replace("postgres", "redis")
        )),
        load(CLEAN)
    );
}

#[test]
fn bytes_that_are_not_text_are_refused_at_their_line() {
    assert!(
        load(b"kind: A\nname: caf\xe9\n")
            .unwrap_err()
            .contains(":2: this is not UTF-8")
    );
    assert!(
        load(format!("{CLEAN}\0  abort: true"))
            .unwrap_err()
            .contains(":17: this is not a text file")
    );
}

#[test]
fn a_problem_gets_the_line_of_its_field_or_the_nearest_above() {
    let manifest = Manifest::parse("run.yaml", CLEAN.as_bytes()).unwrap();
    let line = |field: &str| manifest.documents[0].locate(&Problem::new(field, "")).line;
    assert_eq!(
        [
            line("spec.cohorts[1].soak"),
            line("spec.cohorts[1].when"),
            line("spec.gates[0]")
        ],
        [16, 13, 5]
    );
}

#[test]
fn files_past_a_limit_are_refused_with_that_limit() {
    let laughs: String = (1..30)
        .map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)))
        .collect();
    let tower: String = (1..200)
        .map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1))
        .collect();
    let cohorts: String = (0..40).map(|n| format!("    - name: c{n}\n")).collect();
    for (text, limit) in [
        (format!("a0: &a0 x\n{laughs}"), "limit of 1000000 values"),
        (
            format!("a0: &a0 {}\n{laughs}", "x".repeat(100_000)),
            "limit of 32 MiB",
        ),
        (format!("a0: &a0 x\n{tower}"), "limit of 100 levels"),
        (format!("{}x", "- ".repeat(100_000)), "limit of 100 levels"),
        ("[".repeat(100_000), "limit"),
        ("a: &a [*a]".to_owned(), "inside the value that it names"),
        ("#".repeat(MAX_FILE_BYTES + 1), "limit of 16 MiB"),
        (
            format!("{CLEAN}{cohorts}"),
            "has 42 entries; the limit is 32",
        ),
    ] {
        let refusal = load(text).unwrap_err();
        assert!(refusal.contains(limit), "{limit}: {refusal}");
    }
}

#[test]
fn unquoted_scalars_mean_what_they_mean_to_kubectl() {
    let read = [
        "0755",
        "0x1f",
        "1_000",
        "15.0",
        "1e3",
        "-0.5",
        "Off",
        "~",
        "1.2.3",
        "2026-01-01",
        "-inf",
        "7d",
        "+",
    ];
    let expected = json!([
        493,
        31,
        1000,
        15,
        1000,
        -0.5,
        false,
        null,
        "1.2.3",
        "2026-01-01",
        "-inf",
        "7d",
        "+"
    ]);
    assert_eq!(json!(read.map(scalar::resolve)), expected);
}

#[test]
fn a_misread_label_is_refused_on_any_kind() {
    let check = |metadata: &str| {
        let text = format!(
            "kind: Composition\nmetadata:\n  name: postgres\n  {metadata}\nspec: {{any: no}}"
        );
        let manifest = Manifest::parse("new.yaml", text.as_bytes()).unwrap();
        manifest.documents[0]
            .with_sound_metadata()
            .err()
            .map(|error| error.to_string())
    };
    assert_eq!(check("labels: {channel: '1.10'}"), None);
    assert_eq!(
        check("labels: {channel: 1.10}").unwrap(),
        r#"new.yaml:4: metadata.labels.channel: YAML reads 1.10 as the number 1.1, but this must be text; write "1.10""#
    );
    assert_eq!(
        check("lables: {}").unwrap(),
        "new.yaml:4: metadata.lables: unknown field; did you mean `labels`?"
    );
}
