//! The steps of a restore or a backup: create each object once, and see whether it is ready.

use serde_json::{Map, Value, json};

use super::{
    scratch::{self, title},
    scratch_errors::{self, StepTrouble},
    step::{GateStep, NotPassed, compile},
};
use crate::{
    api::{gate::Step, reference::ObjectRef, text::clip},
    crossplane::render::openapi,
    decide::gate::retry::Setback,
    expr::{Expression, ExpressionError, Variables},
    model::{object::Object, reason::Reason, redact::Redactor, tree::Tree},
};

pub(super) struct Steps<'a> {
    turn: &'a GateStep<'a>,
    /// The gate's, with `scratch` and the `steps` that are ready.
    pub variables: Variables,
    named: Map<String, Value>,
}

impl<'a> Steps<'a> {
    pub fn new(turn: &'a GateStep<'a>, id: &str) -> Self {
        let variables = turn
            .context
            .variables
            .clone()
            .with("scratch", &json!(id))
            .with("steps", &json!({}));
        Self {
            turn,
            variables,
            named: Map::new(),
        }
    }

    /// Lets later steps see this one's object.
    pub fn note_ready(&mut self, step: &Step, object: &Object) {
        self.named
            .extend(step.name.clone().map(|name| (name, object.0.clone())));
        self.variables = self
            .variables
            .clone()
            .with("steps", &Value::Object(self.named.clone()));
    }

    /// `None` if it has yet to be created.
    pub async fn find(&self, place: &ObjectRef) -> Result<Option<Object>, NotPassed> {
        match self.turn.context.reader.get(place).await? {
            Some(object) if !scratch::is_ours(&object, self.turn.context.promotion) => {
                Err(Reason::NameTaken
                    .failure(format!(
                        "{} exists, and revroll did not create it",
                        title(&object)
                    ))
                    .into())
            }
            Some(object) if object.is_deleting() => Err(Reason::StepFailed
                .inconclusive(format!("{} is being deleted", title(&object)))
                .into()),
            found => Ok(found),
        }
    }

    pub async fn create(
        &self,
        step: &Step,
        place: &ObjectRef,
        metadata: &Value,
    ) -> Result<Object, NotPassed> {
        scratch::create(self.turn, step, place, &self.variables, metadata)
            .await
            .map_err(|refusal| match refusal {
                NotPassed::Setback(setback) => Setback {
                    message: self.quoted(setback.message),
                    ..setback
                }
                .into(),
                other => other,
            })
    }

    /// What the step still waits for. `trees` are the object's, and `redactor` is awaited only for an error.
    pub async fn awaited(
        &self,
        step: &Step,
        object: &Object,
        trees: &[Tree],
        redactor: impl Future<Output = Result<Redactor, NotPassed>>,
    ) -> Result<Option<String>, NotPassed> {
        let variables = self.variables.clone().with("object", &object.0);
        let holds = |source: &str| {
            compile(source, &variables).and_then(|expression| expression.is_true(&variables))
        };
        if let Some(source) = step
            .fail_when
            .as_deref()
            .filter(|source| holds(source) == Ok(true))
        {
            return Err(Reason::StepFailed
                .failure(format!(
                    "{}: `{}` is true",
                    title(object),
                    clip(source, 120)
                ))
                .into());
        }
        if let Some(trouble) = StepTrouble::of(scratch_errors::health_of(trees)) {
            return Err(trouble.setback(&redactor.await?).into());
        }
        let awaited = match step.wait_for.as_ref().and_then(|wait| wait.when.as_deref()) {
            Some(source) => match holds(source) {
                Ok(true) => None,
                Ok(false) => Some(format!("awaits `{}`", clip(source, 120))),
                Err(error) => Some(format!("awaits {}", self.quoted(error.to_string()))),
            },
            None => awaited_condition(step, object)
                .filter(|kind| !object.condition(kind).is_some_and(|found| found.is_true()))
                .map(|kind| format!("is not {kind} yet")),
        };
        if let Some(source) = step.fail_when.as_deref().filter(|_| awaited.is_none())
            && let Err(error) = holds(source)
        {
            self.excuse(&compile(source, &variables)?, &variables, object, &error)
                .await?;
        }
        Ok(awaited)
    }

    /// A field that reports a failure is often absent on success. Any other error in `failWhen` means that nothing was
    /// checked, and so does a field that the kind cannot have.
    async fn excuse(
        &self,
        expression: &Expression,
        variables: &Variables,
        object: &Object,
        error: &ExpressionError,
    ) -> Result<(), NotPassed> {
        let fail = |why: String| {
            Err(Reason::ExpressionError
                .failure(format!("failWhen {why}"))
                .into())
        };
        let Some(missing) = expression.missing_field(variables) else {
            return fail(self.quoted(error.to_string()));
        };
        let schema = openapi::schema(self.turn.context.reader, &object.kind()).await?;
        match schema.unknown_field(&expression.fields_of("object"), &missing) {
            Some(unknown) => fail(format!(
                "reads {}, which a {} never has",
                self.quoted(unknown),
                object.kind().kind
            )),
            None => Ok(()),
        }
    }

    /// For text that may repeat what a step took from an earlier one, such as a Secret.
    pub fn redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        redactor.learn_object(&json!({"steps": self.named}));
        redactor
    }

    fn quoted(&self, message: String) -> String {
        scratch_errors::quoted(&message.into(), &self.redactor())
    }
}

pub(super) fn awaited_condition<'a>(step: &'a Step, object: &Object) -> Option<&'a str> {
    let kind = object.kind();
    match (&step.wait_for, kind.group(), kind.kind.as_str()) {
        (Some(wait), ..) => wait.condition.as_deref(),
        (None, "", "ConfigMap" | "Secret") => None,
        (None, "batch", "Job") => Some("Complete"),
        (None, ..) => Some("Ready"),
    }
}
