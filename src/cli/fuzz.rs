//! Seeded property tests of the parsers that read what people write: files, selectors, durations and templates.

use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use serde_json::{Value, json};

use super::{filter::parse_selector, output};
use crate::{
    api::duration::Duration,
    decide::spec::windows::Recurring,
    expr::{Escape, Template, Variables},
    manifest::{Manifest, lint},
};

const RUN: &str = "\
apiVersion: revroll.dev/v1alpha1
kind: RevisionRollout
metadata: {name: a, labels: {b: c}}
spec:
  composition: postgres
  target: {revision: 9}
  windows: [{schedule: 0 2 * * *, duration: 1h, timeZone: Europe/Berlin}]
  cohorts:
    - &first {name: first, size: 25%, soak: 1h30m, when: 'has(claim.spec)'}
    - {<<: *first, name: rest}
  conflicts: [{name: own, when: 'true', message: '{{ claim.metadata.name }} é'}]
  gates:
    - name: diff
      providerDiff: {allow: [{path: 'spec.a[0].b', to: 14}]}
    - name: login
      connectivity:
        postgres:
          query: |
            select 1
";
const YAML_TOKENS: [&str; 26] = [
    "",
    " ",
    "\n",
    "\t",
    "\r",
    ":",
    ": ",
    "- ",
    "---\n",
    "? ",
    "&first ",
    "*first",
    "<<: ",
    "!!int ",
    "|",
    ">-",
    "{",
    "}",
    "[",
    "]",
    "'",
    "\"",
    "#",
    "é",
    "\u{feff}",
    "99999999999999999999",
];

fn pieces(tokens: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(select(tokens), 0..10).prop_map(|pieces| pieces.concat())
}

fn any_json() -> impl Strategy<Value = Value> {
    let tricky = [
        "no", "Y", "1.10", "0755", "0x1f", "1_0", "1e3", "~", "", " ", "<<", "a\n", "\n a",
        "\u{85}", "\u{2028}",
    ];
    let text = prop_oneof![
        select(tricky.to_vec()).prop_map(str::to_owned),
        pieces(&YAML_TOKENS),
        any::<String>()
    ];
    let leaf = prop_oneof![
        text.prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<bool>().prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map("[a-z0-9. ]{0,3}", inner, 0..4)
                .prop_map(|fields| json!(fields)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_is_read_or_refused_at_a_line_that_it_has(
        edits in prop::collection::vec((any::<Index>(), 0..6_usize, select(&YAML_TOKENS[..])), 1..4),
    ) {
        let mut bytes = RUN.as_bytes().to_vec();
        for (position, removed, inserted) in edits {
            let start = position.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + removed), inserted.bytes());
        }
        let mistakes = match Manifest::parse("run.yaml", &bytes) {
            Ok(manifest) => lint::review(&manifest.documents.iter().collect::<Vec<_>>()).mistakes,
            Err(invalid) => invalid.0,
        };
        let lines = 1 + bytes.iter().filter(|byte| b"\r\n".contains(byte)).count();
        prop_assert!(mistakes.iter().all(|mistake| (1..=lines + 1).contains(&mistake.line)), "{mistakes:?}");
    }

    #[test]
    fn arbitrary_bytes_yield_no_object(bytes in prop::collection::vec(any::<u8>(), 0..64)) {
        prop_assert!(!Manifest::parse("noise", &bytes).is_ok_and(|manifest| !manifest.documents.is_empty()));
    }

    #[test]
    fn what_revroll_prints_it_reads_back_unchanged(data in any_json()) {
        let object = json!({"kind": "ConfigMap", "data": data});
        for text in [output::to_json(&object).unwrap(), output::to_yaml(&object).unwrap()] {
            let read = Manifest::parse("printed", text.as_bytes()).map_err(|error| error.to_string());
            prop_assert_eq!(read.map(|mut manifest| manifest.documents.remove(0).object.0), Ok(object.clone()), "{}", text);
        }
    }

    #[test]
    fn a_duration_that_parses_prints_as_itself(
        text in pieces(&["0", "1", "59", "3650", "99999999999", ".", "-", " ", "ms", "s", "m", "h", "d", "w", "P", "é"]),
    ) {
        if let Ok(duration) = text.parse::<Duration>() {
            let again: Duration = duration.to_string().parse().unwrap();
            prop_assert_eq!(again.std().as_millis(), duration.std().as_millis());
        }
    }

    #[test]
    fn every_duration_within_the_limit_survives_being_stored(milliseconds in 0..=3650 * 86_400_000_u64) {
        let duration = Duration::from_millis(milliseconds);
        prop_assert_eq!(duration.to_string().parse(), Ok(duration));
    }

    #[test]
    fn a_template_without_braces_is_its_own_text_and_none_panics(
        source in pieces(&["{{", "}}", "{", "}", "'", "\"", "\\", " name ", "é", ":", "[", "]", "1", "+", "r"]),
    ) {
        let variables = Variables::default().with("name", &json!("x"));
        let rendered = Template::compile(&source, &["name"]).and_then(|template| template.render(&variables, Escape::None));
        prop_assert!(source.contains("{{") || rendered.is_ok_and(|text| text == source));
    }

    #[test]
    fn an_interpolated_value_is_inserted_as_it_is(value in pieces(&["{{", "}}", " 1 ", "'", "\\", "é", "\n"])) {
        let template = Template::compile("<{{ name }}>", &["name"]).unwrap();
        let rendered = template.render(&Variables::default().with("name", &json!(value)), Escape::None).unwrap();
        prop_assert_eq!(rendered, format!("<{value}>"));
    }

    #[test]
    fn a_selector_that_parses_has_a_key_in_every_requirement(
        text in pieces(&["a", "/", "=", "!", ",", " in ", " notin ", "(", ")", " ", "é"]),
    ) {
        if let Ok(selector) = parse_selector(&text) {
            prop_assert_eq!(selector.match_expressions.is_empty(), text.trim().is_empty());
            let is_key = |key: &str| !key.is_empty() && !key.contains(['=', '!', ',', '(', ')', ' ']);
            prop_assert!(selector.match_expressions.iter().all(|requirement| is_key(&requirement.key)));
        }
    }

    #[test]
    fn an_owners_window_is_read_or_refused_with_a_reason(
        text in pieces(&["0 2 * * *", "* ", "*/0 ", "31 ", "L", "#", "-", ";", ";1h", ";UTC", "0s", "é"]),
    ) {
        prop_assert!(text.parse::<Recurring>().err().is_none_or(|reason| !reason.is_empty()));
    }
}
