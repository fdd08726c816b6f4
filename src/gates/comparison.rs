//! An `expect` that may compare a result with the one from before the move, which not every claim has.

use serde_json::Value;

use super::{
    prober::mentions,
    step::{brief, compile, expect},
};
use crate::{decide::gate::retry::Setback, expr::Variables, model::reason::Reason};

const BEFORE: &str = "before";

pub(super) struct BaselineCheck<'a> {
    /// `None` where there was no move, or the probe did not work before it.
    pub before: Option<&'a Value>,
    pub now: &'a Value,
    pub was_moved: bool,
}

impl BaselineCheck<'_> {
    /// As [`expect`]. Where there was no move, all that needs no baseline must hold, and the evidence says what was left out.
    pub fn expect(
        &self,
        source: Option<&str>,
        variables: Variables,
        seen: String,
        otherwise: Reason,
    ) -> Result<String, Setback> {
        let Some(text) = source.filter(|_| mentions(source, BEFORE, &variables)) else {
            return expect(source, &variables, seen, otherwise);
        };
        if let Some(before) = self.before {
            let seen = format!("{seen} (before: {})", brief(before));
            return expect(source, &variables.with(BEFORE, before), seen, otherwise);
        }
        let seen = format!("{seen} (comparison not made: no result from before a move)");
        let stood_in = variables.clone().with(BEFORE, self.now);
        let expression = compile(text, &stood_in)?;
        // CEL gives a result despite an unbound name only if its value cannot matter. The stand-in shows whether the
        // expression has an error of its own.
        if expression.is_true(&variables).is_err() && expression.is_true(&stood_in).is_ok() {
            if self.was_moved {
                return Err(Reason::NoBaseline.failure(format!(
                    "{seen}. Look at its data; a retry verifies it where it is"
                )));
            }
            return Ok(seen);
        }
        expect(source, &stood_in, seen, otherwise)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn judge(source: &str, before: Option<Value>) -> Result<String, Reason> {
        judge_move(source, before, false)
    }

    #[test]
    fn a_moved_claim_without_a_baseline_does_not_pass_a_comparison() {
        assert_eq!(
            judge_move("result >= before", None, true),
            Err(Reason::NoBaseline)
        );
        assert!(judge_move("result == 0 || result >= before", None, true).is_ok());
    }

    fn judge_move(source: &str, before: Option<Value>, was_moved: bool) -> Result<String, Reason> {
        let now = json!(0);
        let variables = Variables::default().with("result", &now);
        let comparison = BaselineCheck {
            before: before.as_ref(),
            now: &now,
            was_moved,
        };
        comparison
            .expect(
                Some(source),
                variables,
                "0".into(),
                Reason::ExpectationFailed,
            )
            .map_err(|setback| setback.reason)
    }

    #[test]
    fn a_missing_baseline_is_not_the_result_itself() {
        let not_made = Ok("0 (comparison not made: no result from before a move)".to_owned());
        for source in [
            "result >= before",
            "result > before",
            "result == 0 && result != before",
        ] {
            assert_eq!(judge(source, None), not_made, "{source}");
        }
        for source in [
            "result > 0 && result >= before",
            "result >= before && result > 0",
        ] {
            assert_eq!(
                judge(source, None),
                Err(Reason::ExpectationFailed),
                "{source}"
            );
        }
        assert_eq!(
            judge("result.rows >= before", None),
            Err(Reason::ExpressionError)
        );
        assert_eq!(
            judge("result >= before", Some(json!(1))),
            Err(Reason::ExpectationFailed)
        );
        assert_eq!(
            judge("result >= before", Some(json!(0))),
            Ok("0 (before: 0)".to_owned())
        );
    }
}
