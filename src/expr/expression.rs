//! Compiling and evaluating one CEL expression, within limits.

use std::sync::{Arc, LazyLock};

use cel::{
    Context, Env, ExecutionError, IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr},
    extensions,
};
use serde_json::Value;

use super::variables::{Variables, to_json};
use crate::api::text::clip;

const MAX_LENGTH: usize = 4096;
/// The crate has no cost limit, and each nested loop multiplies the work by a list's length.
const MAX_LOOP_DEPTH: usize = 2;
/// Evaluation recurses once for each level, also along a chain such as `a + b + c`.
const MAX_DEPTH: usize = 100;
const TYPE_NAMES: [&str; 10] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "type",
    "uint",
];

/// Words before a dot that name a group of functions, as in `math.abs(x)`.
const NAMESPACES: [&str; 4] = ["optional", "math", "strings", "base64"];

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib().with_optional_support(true);
    for extension in [
        extensions::strings,
        extensions::lists,
        extensions::math,
        extensions::encoders,
    ] {
        env.add_extension(extension)
            .expect("the crate's own extensions do not clash");
    }
    Arc::new(env)
});

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct ExpressionError(pub(super) String);

#[derive(Clone, Debug)]
pub struct Expression {
    source: String,
    tree: Arc<IdedExpr>,
    uses: Vec<String>,
}

impl Expression {
    /// Parses `source`, and refuses any name that is not in `variables`.
    pub fn compile(source: &str, variables: &[&str]) -> Result<Self, ExpressionError> {
        if source.len() > MAX_LENGTH {
            return Err(ExpressionError(format!(
                "the expression is longer than the limit of {MAX_LENGTH} bytes"
            )));
        }
        let tree = ENV.parser().parse(source).map_err(|errors| {
            let first = errors
                .errors
                .first()
                .map(|error| format!("{} at column {}", error.msg, error.pos.1));
            ExpressionError(format!(
                "not valid CEL: {}",
                clip(&first.unwrap_or_default(), 300)
            ))
        })?;
        let mut uses: Vec<String> = Vec::new();
        free_names(&tree, &mut Vec::new(), Depth::default(), &mut uses)?;
        if let Some(unknown) = uses.iter().find(|name| !variables.contains(&name.as_str())) {
            return Err(ExpressionError(format!(
                "unknown name `{unknown}`; here you can use {}",
                variables.join(", ")
            )));
        }
        Ok(Self {
            source: source.to_owned(),
            tree: Arc::new(tree),
            uses,
        })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn uses(&self, variable: &str) -> bool {
        self.uses.iter().any(|name| name == variable)
    }

    fn resolve(&self, variables: &Variables) -> Result<cel::Value, ExecutionError> {
        let mut context = Context::with_env(ENV.clone());
        for (name, value) in variables.0.iter().filter(|(name, _)| self.uses(name)) {
            context.add_variable_from_value(name.as_str(), value.clone());
        }
        context.resolve(&self.tree)
    }

    pub fn evaluate(&self, variables: &Variables) -> Result<Value, ExpressionError> {
        let value = self
            .resolve(variables)
            .map_err(|error| self.error(&clip(&error.to_string(), 200)))?;
        to_json(&value)
            .ok_or_else(|| self.error("the result is no string, number, boolean, list or map"))
    }

    pub fn is_true(&self, variables: &Variables) -> Result<bool, ExpressionError> {
        self.evaluate(variables)?
            .as_bool()
            .ok_or_else(|| self.error("the result is not true or false"))
    }

    /// The field that it reads and an object lacks, if that is why it has no result.
    pub(crate) fn missing_field(&self, variables: &Variables) -> Option<String> {
        match self.resolve(variables) {
            Err(ExecutionError::NoSuchKey(key)) => Some(key.to_string()),
            _ => None,
        }
    }

    /// Each chain of fields that it reads from a variable, such as `status`, `phase` for `object.status.phase`.
    pub(crate) fn fields_of(&self, variable: &str) -> Vec<Vec<String>> {
        let (mut open, mut chains) = (vec![&*self.tree], Vec::new());
        while let Some(mut node) = open.pop() {
            let mut chain: Vec<String> = Vec::new();
            while let Expr::Select(select) = &node.expr {
                chain.insert(0, select.field.clone());
                node = &select.operand;
            }
            match &node.expr {
                Expr::Ident(name) if name == variable => chains.push(chain),
                Expr::Comprehension(each) => open.extend([&each.iter_range, &each.loop_step]),
                other => open.extend(operands(other)),
            }
        }
        chains
    }

    fn error(&self, cause: &str) -> ExpressionError {
        ExpressionError(format!("`{}`: {cause}", clip(self.source.trim(), 120)))
    }
}

#[derive(Clone, Copy, Default)]
struct Depth {
    levels: usize,
    loops: usize,
}

/// Collects the names that no enclosing loop binds, and checks the nesting limits on the way.
fn free_names<'a>(
    node: &'a IdedExpr,
    bound: &mut Vec<&'a str>,
    depth: Depth,
    found: &mut Vec<String>,
) -> Result<(), ExpressionError> {
    if depth.levels > MAX_DEPTH || depth.loops > MAX_LOOP_DEPTH {
        return Err(ExpressionError(format!(
            "the expression nests deeper than the limit of {MAX_DEPTH} levels or {MAX_LOOP_DEPTH} loops; simplify it"
        )));
    }
    let inner = Depth {
        levels: depth.levels + 1,
        ..depth
    };
    let children: Vec<&IdedExpr> = match &node.expr {
        Expr::Ident(name) => {
            let is_known = bound.contains(&name.as_str()) || TYPE_NAMES.contains(&name.as_str());
            if !is_known && !found.contains(name) {
                found.push(name.clone());
            }
            Vec::new()
        }
        Expr::Comprehension(each) => {
            let outside = bound.len();
            bound.extend(
                [each.iter_var.as_str(), each.accu_var.as_str()]
                    .into_iter()
                    .chain(each.iter_var2.as_deref()),
            );
            for part in [&each.loop_cond, &each.loop_step, &each.result] {
                free_names(
                    part,
                    bound,
                    Depth {
                        loops: depth.loops + 1,
                        ..inner
                    },
                    found,
                )?;
            }
            bound.truncate(outside);
            vec![&each.iter_range, &each.accu_init]
        }
        Expr::Call(call) if !is_declared(call) => {
            let usage = if call.target.is_some() {
                "method"
            } else {
                "function"
            };
            return Err(ExpressionError(format!(
                "CEL has no {usage} `{}`",
                clip(&call.func_name, 80)
            )));
        }
        Expr::Call(call) if call.target.as_deref().is_some_and(is_namespace) => {
            call.args.iter().collect()
        }
        other => operands(other),
    };
    children
        .into_iter()
        .try_for_each(|child| free_names(child, bound, inner, found))
}

/// A loop's parts are left to the caller, since it binds names.
fn operands(expr: &Expr) -> Vec<&IdedExpr> {
    match expr {
        Expr::Call(call) => call
            .target
            .as_deref()
            .into_iter()
            .chain(&call.args)
            .collect(),
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => map
            .entries
            .iter()
            .flat_map(|entry| entry_parts(&entry.expr))
            .collect(),
        Expr::Struct(fields) => fields
            .entries
            .iter()
            .flat_map(|entry| entry_parts(&entry.expr))
            .collect(),
        Expr::Select(select) => vec![&select.operand],
        Expr::Ident(_) | Expr::Comprehension(_) | Expr::Literal(_) | Expr::Unspecified => {
            Vec::new()
        }
    }
}

/// `lists` is not one: its only function, `range`, would let a loop run a million times.
fn is_namespace(node: &IdedExpr) -> bool {
    matches!(&node.expr, Expr::Ident(name) if NAMESPACES.contains(&name.as_str()))
}

/// The crate has no checker. A call with stand-in operands fails in one way only if no function has its name.
fn is_declared(call: &CallExpr) -> bool {
    let stand_in = |operand: &IdedExpr| {
        if is_namespace(operand) {
            operand.clone()
        } else {
            IdedExpr {
                id: operand.id,
                expr: Expr::Ident("int".to_owned()),
            }
        }
    };
    let expr = Expr::Call(CallExpr {
        func_name: call.func_name.clone(),
        target: call.target.as_deref().map(stand_in).map(Box::new),
        args: call.args.iter().map(stand_in).collect(),
    });
    let is_operator = !call.func_name.starts_with(char::is_alphabetic);
    is_operator
        || !matches!(
            Context::with_env(ENV.clone()).resolve(&IdedExpr { id: 0, expr }),
            Err(ExecutionError::UndeclaredReference(_))
        )
}

fn entry_parts(entry: &EntryExpr) -> Vec<&IdedExpr> {
    match entry {
        EntryExpr::StructField(field) => vec![&field.value],
        EntryExpr::MapEntry(pair) => vec![&pair.key, &pair.value],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn strings_lists_and_numbers_have_the_functions_that_kubernetes_users_know() {
        for source in [
            "'16.2-RDS'.split('.')[0] == '16' && 'A b'.lowerAscii().replace(' ', '-').substring(1) == '-b'",
            "['b', 'a', 'b'].distinct().sort().join(',') == 'a,b'",
            "math.greatest(1, 2) == math.abs(-2) && base64.encode(b'a') == 'YQ==' && optional.of(1).hasValue()",
        ] {
            assert_eq!(
                Expression::compile(source, &[])
                    .unwrap()
                    .is_true(&Variables::default()),
                Ok(true),
                "{source}"
            );
        }
        for source in [
            "math.nothing(1)",
            "lists.range(9)",
            "math",
            "math.abs(other)",
        ] {
            assert!(Expression::compile(source, &[]).is_err(), "{source}");
        }
    }

    #[test]
    fn a_function_that_does_not_exist_is_refused_wherever_it_stands() {
        let compile = |source| {
            Expression::compile(source, &["result"])
                .map(drop)
                .map_err(|error| error.0)
        };
        assert_eq!(
            compile("result.atLeast(1)"),
            Err("CEL has no method `atLeast`".into())
        );
        assert_eq!(
            compile("true || result.all(row, len(row) > 0)"),
            Err("CEL has no function `len`".into())
        );
        assert_eq!(
            compile("optional.from(result).hasValue()"),
            Err("CEL has no method `from`".into())
        );
        for known in [
            "size(result) + result.size() > int('1') && !(1 in result) ? -1 : result[0]",
            "has(result.a) && result.a.matches('x') && result.a.startsWith('x') && result.a.contains('x')",
            "result.?a.or(optional.none()).orValue(1) == optional.of(result[?0]).value()",
            "timestamp(result).getFullYear() > 1 && duration('1s') > duration(string(result)) && type(dyn(1)) == int",
            "result.map(a, a).filter(a, a).exists_one(a, a)",
        ] {
            assert_eq!(compile(known), Ok(()), "{known}");
        }
    }

    fn check(source: &str) -> Result<bool, ExpressionError> {
        let claim = json!({"spec": {"size": 3, "zones": ["a", "b"]}});
        Expression::compile(source, &["claim"])?
            .is_true(&Variables::default().with("claim", &claim))
    }

    #[test]
    fn expressions_see_json_as_cel_values() {
        assert_eq!(
            check("claim.spec.size + 1 == 4 && !has(claim.spec.policy)"),
            Ok(true)
        );
        assert_eq!(
            check("claim.spec.zones.exists(zone, zone == 'c')"),
            Ok(false)
        );
        assert_eq!(check("claim.?status.ready.orValue(false)"), Ok(false));
    }

    #[test]
    fn mistakes_are_errors_that_say_what_is_wrong() {
        for (source, cause) in [
            ("claim.spec.size >", "not valid CEL"),
            ("clam.spec.size > 1", "unknown name `clam`"),
            ("claim.status.ready", "No such key: status"),
            ("claim.spec.size", "not true or false"),
        ] {
            assert!(
                check(source).unwrap_err().to_string().contains(cause),
                "{source}: {:?}",
                check(source)
            );
        }
    }

    #[test]
    fn costly_expressions_are_refused_before_they_run() {
        for source in [
            "[1].all(a, [1].all(b, [1].all(c, true)))".to_owned(),
            format!("{}true{}", "(".repeat(500), ")".repeat(500)),
            format!("1{} > 0", "+1".repeat(1500)),
            "true || ".repeat(600) + "true",
        ] {
            assert!(Expression::compile(&source, &[]).is_err(), "{source}");
        }
    }
}
