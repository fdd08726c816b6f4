//! Only the revision is blamed: owners keep working during a run, parts of the platform go away, and a halt has a way out.

mod edits;
mod families;
mod holdouts;
mod outages;
mod repairs;

use revroll_lab::{Behaviour, Lab, Layout, Output, Ref};
use serde_json::{Value, json};

use crate::{
    pair::Pair,
    runs::{Run, next_step, paste, paste_run},
};

/// The owner's `size` goes into a bucket, `extra` adds another, and `tier` is the revision's own.
fn store(tier: &str) -> String {
    format!(
        "resources:
  files: {{apiVersion: {{{{ provider }}}}, kind: Bucket, spec: {{forProvider: {{size: {{{{ params.size or 1 }}}}, tier: {tier} }} }} }}
{{% if params.extra %}}
  extra: {{apiVersion: {{{{ provider }}}}, kind: Bucket, spec: {{forProvider: {{tier: {tier} }} }} }}
{{% endif %}}
"
    )
}

fn stores(name: &str) -> Pair {
    Pair::templated(Layout::Namespaced, name, Behaviour::default(), store("a"))
}

/// Two claims of the stock database.
fn databases(name: &str) -> Pair {
    let lab = Lab::shared();
    let fleet = lab.fleet(name);
    let claims = fleet.populate(revroll_lab::Claim::sample(2));
    Pair { lab, fleet, claims }
}

fn login() -> Value {
    json!([{"name": "login", "connectivity": {"postgres": {"query": "select count(*) from orders"}}}])
}

fn soaking(soak: &str) -> Value {
    json!([{"name": "canary", "selector": {"matchLabels": {"env": "sandbox"}}, "size": 1, "soak": soak}, {"name": "rest"}])
}

fn set(claim: &Ref, parameters: Value) {
    Lab::shared().patch(claim, json!({"spec": {"parameters": parameters}}));
}

fn annotate(claim: &Ref, key: &str, value: Option<&str>) {
    Lab::shared().patch(claim, json!({"metadata": {"annotations": {key: value}}}));
}

fn await_soak(run: &Run, claim: &Ref) {
    Lab::shared().wait_until("the soak", || {
        let status = run.promotion(claim);
        status["convergedAt"].is_string()
            && status["gates"]
                .as_array()
                .unwrap()
                .iter()
                .all(|gate| gate["outcome"] == "Passed")
    });
}
