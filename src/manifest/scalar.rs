//! What an unquoted scalar means. kubectl reads YAML 1.1, where `no` is false and `0755` is octal, so revroll does too.

use serde_json::{Number, Value};

pub fn resolve(written: &str) -> Value {
    match written {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Value::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Value::Bool(false)
        }
        _ => number(written).map_or_else(|| written.into(), Value::Number),
    }
}

fn number(written: &str) -> Option<Number> {
    if !written.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let digits = written.replace('_', "");
    integer(&digits).or_else(|| float(&digits))
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (digits, radix) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (digits, 16),
        Some(("0o" | "0O", digits)) => (digits, 8),
        Some(("0b" | "0B", digits)) => (digits, 2),
        Some(_) if unsigned.starts_with('0') => (unsigned, 8),
        _ => (unsigned, 10),
    };
    let magnitude = i128::from(
        u64::from_str_radix(digits, radix)
            .ok()
            .filter(|_| !digits.starts_with('+'))?,
    );
    Number::from_i128(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

/// kubectl sends JSON, in which Go writes `15.0` as `15`.
fn float(text: &str) -> Option<Number> {
    const EXACT_INTEGERS: f64 = (1_u64 << 53) as f64;
    let number: f64 = text.parse().ok()?;
    if number.fract() == 0.0 && number.abs() < EXACT_INTEGERS {
        Some(Number::from(number as i64))
    } else {
        Number::from_f64(number)
    }
}
