//! CEL, the one expression language: in `when`, in `expect`, and inside `{{ }}` in strings.

mod expression;
mod promql;
mod template;
mod variables;

pub use self::{
    expression::{Expression, ExpressionError},
    template::{Escape, Template},
    variables::{CLAIM_VARIABLES, Variables},
};
