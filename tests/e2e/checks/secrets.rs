//! Secrets that templates and functions repeat. Those that Jobs, servers and scratch resources repeat are planted in
//! the tests of their gates.

use super::*;

const PASSWORD: &str = "planted-Pa55>>word";
const IN_LOGIN: &str = "YXBwOnBsYW50ZWQtUGE1NT4+d29yZA==";

fn with_secret(more: Value) -> Value {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": NAME},
        "data": {"password": format!("{{{{ '{PASSWORD}' | b64encode }}}}")}});
    merged(json!({"login": secret}), more)
}

#[test]
fn a_password_inside_base64_or_a_functions_words_is_masked() {
    let pair = Pair::new("c-secret", with_secret(files(1)));
    let header = json!({"files": bucket(json!({"header": format!("Basic {IN_LOGIN}")}))});
    let says = |key: &str| {
        json!({"resources": with_secret(files(1)), key: format!("cannot log in as {IN_LOGIN} or with {PASSWORD}")}).to_string()
    };
    for (template, masked) in [
        (template(with_secret(header)), "Basic (redacted)"),
        (
            says("warning"),
            "cannot log in as (redacted) or with (redacted)",
        ),
        (
            says("fatal"),
            "cannot log in as (redacted) or with (redacted)",
        ),
    ] {
        let target = pair.fleet.publish_template(&template);
        for format in ["wide", "json"] {
            let output = pair.run_plan(&target, json!({}), format);
            let all = output.stdout + &output.stderr;
            assert_says(&all, masked);
            assert!(
                !all.contains(PASSWORD) && !all.contains(&IN_LOGIN[8..24]),
                "{all}"
            );
        }
    }
}
