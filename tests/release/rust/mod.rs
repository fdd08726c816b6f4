//! Every public Rust path and signature, as code that compiles only while they exist.
//!
//! `pinned/` is generated, at a release and at no other time:
//!
//! ```sh
//! RUSTC_BOOTSTRAP=1 cargo rustdoc --lib -- -Zunstable-options --output-format json --document-hidden-items
//! cargo test --test release -- --ignored generate_rust_pins
//! ```

#[macro_use]
mod macros;

mod generator;
#[rustfmt::skip]
#[allow(unused, clippy::all, reason = "generated, and mostly there to be compiled")]
mod pinned;

use revroll::{
    api::number::Amount,
    gates::probe::{Action, Marker, Query, Request},
};
use serde_json::{from_value, json};

use crate::{
    facts,
    values::{leaves, unversioned},
};

/// Each leaf of a pretty `Debug` text, under its field names. Type names are left out, since an old name may be an alias.
fn fields(name: &str, debug: &str) -> Vec<String> {
    let (mut path, mut found) = (vec![name], Vec::new());
    for line in debug.lines().map(str::trim) {
        if line.ends_with(['{', '(', '[']) {
            path.extend([line.split_once(": ").map_or("", |(field, _)| field)]);
        } else if line.starts_with(['}', ')', ']']) {
            path.pop();
        } else {
            let named: Vec<&str> = path
                .iter()
                .copied()
                .filter(|step| !step.is_empty())
                .collect();
            found.push(format!(
                "{} has `{}`",
                named.join("."),
                line.trim_end_matches(',')
            ));
        }
    }
    found
}

#[test]
fn defaults_and_variants_keep_their_forms() {
    let forms = pinned::forms::all().into_iter().flatten();
    facts::assert_kept("rust-forms", &forms.map(unversioned).collect());
}

#[test]
fn variants_with_a_payload_keep_their_forms() {
    let query = |marker| Query {
        marker: Some(marker),
        ..from_value(json!({"text": "q"})).unwrap()
    };
    let actions = [
        Action::Postgres(query(Marker::Write("w".into()))),
        Action::Mysql(query(Marker::Require("r".into()))),
        Action::Redis(vec!["PING".into()]),
        from_value(json!({"http": {"url": "/", "body": true}})).unwrap(),
    ];
    let amounts = [Amount::Count(2), Amount::Percent(25)];
    let request =
        json!({"action": "tcp", "database": "shop", "sslMode": "require", "timeout": "1s"});
    let request: Request = from_value(request).unwrap();
    let forms = json!({"Action": actions, "Amount": amounts, "Request": request});
    facts::assert_kept("rust-payloads", &leaves("", &forms).into_iter().collect());
}
