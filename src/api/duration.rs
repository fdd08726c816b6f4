//! Lengths of time as people write them.

use std::{borrow::Cow, fmt, str::FromStr};

use jiff::{SignedDuration, SpanRelativeTo, Timestamp};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A duration such as `90s`, `1h30m` or `7d`. Never negative, and a day is 24 hours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Duration(std::time::Duration);

const UNITS: [(&str, u128); 5] = [
    ("d", 86_400_000),
    ("h", 3_600_000),
    ("m", 60_000),
    ("s", 1_000),
    ("ms", 1),
];
const LONGEST: Duration = Duration::from_secs(3650 * 86_400);

impl Duration {
    /// HTTP's `Retry-After`: seconds, or a date.
    pub(crate) fn of_retry_after(header: &str, now: jiff::Timestamp) -> Option<Self> {
        let date = || {
            jiff::fmt::rfc2822::DateTimeParser::new()
                .parse_timestamp(header)
                .ok()
        };
        header
            .trim()
            .parse()
            .ok()
            .map(Self::from_secs)
            .or_else(|| date().map(|date| Self::between(now, date)))
    }
    pub const ZERO: Self = Self::from_secs(0);

    pub const fn from_secs(seconds: u64) -> Self {
        Self(std::time::Duration::from_secs(seconds))
    }

    pub const fn from_millis(milliseconds: u64) -> Self {
        Self(std::time::Duration::from_millis(milliseconds))
    }

    /// The time from `start` to `end`; zero if `end` comes first.
    pub fn between(start: Timestamp, end: Timestamp) -> Self {
        Self(end.duration_since(start).try_into().unwrap_or_default())
    }

    /// The moment this long after `start`.
    pub fn after(self, start: Timestamp) -> Timestamp {
        start.saturating_add(self.0).unwrap_or(Timestamp::MAX)
    }

    /// The moment this long before `end`.
    pub fn before(self, end: Timestamp) -> Timestamp {
        end.saturating_sub(self.0).unwrap_or(Timestamp::MIN)
    }

    pub fn whole_seconds(self) -> Self {
        Self::from_secs(self.0.as_secs())
    }

    pub const fn std(self) -> std::time::Duration {
        self.0
    }
}

impl From<std::time::Duration> for Duration {
    fn from(duration: std::time::Duration) -> Self {
        Self(duration)
    }
}

impl FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "0" {
            return Ok(Self::ZERO);
        }
        let signed: SignedDuration = text
            .parse::<jiff::Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .map_err(|_| format!("{text:?} is not a duration; write one like 90s, 1h30m or 7d, largest unit first"))?;
        let duration = Self(
            signed
                .try_into()
                .map_err(|_| format!("{text:?} is negative; a duration cannot be"))?,
        );
        if duration > LONGEST {
            return Err(format!("{text:?} is longer than the limit of {LONGEST}"));
        }
        Ok(duration)
    }
}

impl TryFrom<String> for Duration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Duration> for String {
    fn from(duration: Duration) -> Self {
        duration.to_string()
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0.as_millis();
        if rest == 0 {
            return formatter.write_str("0s");
        }
        for (unit, length) in UNITS {
            if rest >= length {
                write!(formatter, "{}{unit}", rest / length)?;
                rest %= length;
            }
        }
        Ok(())
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "maxLength": 32, "pattern": r"^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+)$"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_and_print_as_people_write_them() {
        for (text, printed) in [
            ("90s", "1m30s"),
            ("1.5h", "1h30m"),
            ("7d", "7d"),
            ("250ms", "250ms"),
            ("0", "0s"),
        ] {
            assert_eq!(text.parse::<Duration>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn negative_unitless_and_endless_durations_are_refused() {
        for (text, cause) in [
            ("-5m", "negative"),
            ("5", "not a duration"),
            ("", "not a duration"),
            ("9999d", "limit"),
        ] {
            assert!(
                text.parse::<Duration>().unwrap_err().contains(cause),
                "{text}"
            );
        }
    }
}
