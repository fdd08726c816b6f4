//! What revroll must survive of providers and workloads. No case runs revroll.
//!
//! Those for Object and Release hold on the stand-ins and on the real providers.

mod object;
mod release;
mod upjet;
mod workloads;

use crate::{manifests::*, support::*};

/// One object, which a case edits as a Composition would.
struct Subject {
    lab: &'static Lab,
    of: Ref,
}

impl Subject {
    /// Applies it in the namespace `home`, as `web` unless it has a name.
    fn new(home: &str, object: Value) -> Self {
        Lab::shared().namespace(home);
        let identity = json!({"metadata": {"name": "web", "namespace": home}});
        Self::of(&merged(identity, object))
    }

    fn of(object: &Value) -> Self {
        let lab = Lab::shared();
        let of = Ref::of(&lab.apply_object(object));
        Self { lab, of }
    }

    /// Replaces what was applied before, and returns the new generation.
    fn apply(&self, object: Value) -> Value {
        self.lab.apply_object(&merged(object, self.of.stub()))["metadata"]["generation"].clone()
    }

    fn now(&self) -> Value {
        self.lab.get(&self.of)
    }

    #[track_caller]
    fn until(&self, what: &str, holds: impl FnMut(&Value) -> bool) -> Value {
        self.lab.wait_for(&self.of, what, holds)
    }

    #[track_caller]
    fn ready(self) -> Self {
        self.until("Ready", |now| is(now, "Ready"));
        self
    }

    /// The resource as it is when the provider first reports success at this generation or a later one.
    #[track_caller]
    fn synced_at(&self, generation: &Value) -> Value {
        self.until("Synced at the new generation", |now| {
            is(now, "Synced") && stamp(now).as_i64() >= generation.as_i64()
        })
    }
}

fn is(object: &Value, kind: &str) -> bool {
    condition(object, kind)["status"] == "True"
}

fn stamp(object: &Value) -> &Value {
    &condition(object, "Synced")["observedGeneration"]
}

fn deployment(namespace: &str, name: &str) -> Ref {
    Ref::new("apps/v1", "Deployment", name).within(namespace)
}

#[track_caller]
fn wait_rolled_out(workload: &Ref) -> Value {
    Lab::shared().wait_for(workload, "its rollout", is_rolled_out)
}

fn is_past_deadline(deployment: &Value) -> bool {
    condition(deployment, "Progressing")["reason"] == "ProgressDeadlineExceeded"
}
