//! Kinds that a team describes itself, in CEL.

use serde::Deserialize;

use super::{
    family::{Confirmation, Expectation, Family, Intent, PlannedUpdate, ResourceView},
    kstatus,
};
use crate::{
    api::plan::Expect,
    expr::{Expression, ExpressionError, Variables},
    model::{
        field_path::FieldPath,
        health::{Health, Trouble, pending, worst},
        reason::Reason,
    },
};

const VARIABLE: &str = "resource";

/// One entry of `health` in a file of knowledge.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CustomKind {
    /// As `Kind.group`, where `*` stands for any text.
    pub kinds: Vec<String>,
    ready: HealthTest,
    failed: Option<HealthTest>,
    progressing: Option<HealthTest>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct HealthTest(Expression);

impl TryFrom<String> for HealthTest {
    type Error = ExpressionError;

    fn try_from(source: String) -> Result<Self, ExpressionError> {
        Expression::compile(&source, &[VARIABLE]).map(Self)
    }
}

impl CustomKind {
    /// An expression that cannot be evaluated, as on an object with no status yet, never passes the resource.
    fn judge(&self, resource: ResourceView<'_>) -> Result<Health, ExpressionError> {
        let variables = Variables::default().with(VARIABLE, &resource.object().0);
        let says = |test: &HealthTest, truth: &str| {
            format!(
                "{}: `{}` is {truth}",
                resource.title,
                test.0.source().trim()
            )
        };
        if let Some(test) = &self.progressing
            && test.0.is_true(&variables)?
        {
            return Ok(pending(Reason::NotRolledOut, says(test, "true")));
        }
        if let Some(test) = &self.failed
            && test.0.is_true(&variables)?
        {
            return Ok(Health::Failing(Trouble::new(
                Reason::RolloutFailed,
                says(test, "true"),
            )));
        }
        let is_ready = self.ready.0.is_true(&variables)?;
        Ok(if is_ready {
            Health::Healthy
        } else {
            pending(Reason::NotRolledOut, says(&self.ready, "false"))
        })
    }

    /// The family that the kind would have without this entry. It still says whether a change has arrived.
    fn beneath(resource: ResourceView<'_>) -> &'static dyn Family {
        resource.built_in_family()
    }
}

impl Family for CustomKind {
    fn health(&self, resource: ResourceView<'_>) -> Health {
        let own = kstatus::unseen(resource).unwrap_or_else(|| {
            self.judge(resource).unwrap_or_else(|error| {
                pending(Reason::NotRolledOut, format!("{}: {error}", resource.title))
            })
        });
        // A provider's errors count, whatever the entry says.
        let is_owed = resource.tree.is_managed() || resource.object().is_deleting();
        worst(
            [own]
                .into_iter()
                .chain(is_owed.then(|| Self::beneath(resource).health(resource))),
        )
    }

    fn expect_creation(&self, _: ResourceView<'_>) -> Expectation {
        Expectation::new(
            Expect::RolledOut,
            format!("`{}` is true", self.ready.0.source().trim()),
        )
    }

    fn expect_update(&self, update: PlannedUpdate<'_>) -> Expectation {
        let mut expectation = Self::beneath(update.before).expect_update(update);
        if expectation.expect != Expect::Never {
            expectation.note += &format!("; and `{}` is true", self.ready.0.source().trim());
        }
        expectation
    }

    fn confirm(&self, resource: ResourceView<'_>, intent: &Intent<'_>) -> Confirmation {
        let confirmation = Self::beneath(resource).confirm(resource, intent);
        Confirmation {
            settles: confirmation.settles && !intent.is_creation,
            ..confirmation
        }
    }

    fn is_incidental(
        &self,
        resource: ResourceView<'_>,
        path: &FieldPath,
        is_touched: bool,
    ) -> bool {
        Self::beneath(resource).is_incidental(resource, path, is_touched)
    }

    fn awaits_poll(&self, resource: ResourceView<'_>) -> bool {
        Self::beneath(resource).awaits_poll(resource)
    }
}
