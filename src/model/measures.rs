//! Sums of a run's measures over its claims.

use std::collections::BTreeMap;

use crate::api::team_rules::{ClaimMeasure, MeasureTotal};

/// Sums are kept in whole parts, so that taking a claim out again leaves no trace.
const PARTS: f64 = 1e6;

/// Whether a hundred million such values can be summed in parts.
pub(crate) fn is_countable(value: f64) -> bool {
    value.abs() < 1e24
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Sum {
    before: i128,
    planned: i128,
    observed: i128,
    unmeasured: i128,
}

/// By the measure's name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MeasureSums(BTreeMap<String, Sum>);

impl MeasureSums {
    /// One claim's share. A claim that does not move stays as it was.
    pub(crate) fn of_claim(measures: &[ClaimMeasure], moves: bool) -> Self {
        let parts = |value: f64| is_countable(value).then(|| (value * PARTS).round() as i128);
        let sum = |measured: &ClaimMeasure| {
            let before = parts(measured.before?)?;
            let planned = if moves {
                parts(measured.planned?)?
            } else {
                before
            };
            Some(Sum {
                before,
                planned,
                observed: measured.observed.and_then(parts).unwrap_or(before),
                unmeasured: 0,
            })
        };
        let lacking = Sum {
            unmeasured: 1,
            ..Sum::default()
        };
        Self(
            measures
                .iter()
                .map(|measured| (measured.name.clone(), sum(measured).unwrap_or(lacking)))
                .collect(),
        )
    }

    pub(crate) fn add(&mut self, share: &Self) {
        self.count(share, 1);
    }

    pub(crate) fn subtract(&mut self, share: &Self) {
        self.count(share, -1);
    }

    fn count(&mut self, share: &Self, times: i128) {
        for (name, part) in &share.0 {
            let sum = self.0.entry(name.clone()).or_default();
            sum.before += times * part.before;
            sum.planned += times * part.planned;
            sum.observed += times * part.observed;
            sum.unmeasured += times * part.unmeasured;
        }
    }

    pub(crate) fn totals(&self) -> Vec<MeasureTotal> {
        let total = |(name, sum): (&String, &Sum)| MeasureTotal {
            name: name.clone(),
            before: sum.before as f64 / PARTS,
            planned: sum.planned as f64 / PARTS,
            observed: sum.observed as f64 / PARTS,
            unmeasured: sum.unmeasured.try_into().unwrap_or_default(),
        };
        self.0.iter().map(total).collect()
    }
}

impl FromIterator<Self> for MeasureSums {
    fn from_iter<I: IntoIterator<Item = Self>>(shares: I) -> Self {
        let mut sums = Self::default();
        shares.into_iter().for_each(|share| sums.add(&share));
        sums
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn total(before: f64, planned: f64) -> MeasureTotal {
        let measured = ClaimMeasure {
            before: Some(before),
            planned: Some(planned),
            ..ClaimMeasure::default()
        };
        MeasureSums::of_claim(&[measured], true).totals().remove(0)
    }

    #[test]
    fn tebibytes_in_bytes_keep_their_rise() {
        let tebibyte = 1024_f64.powi(4);
        let found = total(10.0 * tebibyte, 20.0 * tebibyte);
        assert_eq!(
            (found.before, found.planned),
            (10.0 * tebibyte, 20.0 * tebibyte)
        );
    }

    #[test]
    fn a_value_that_cannot_be_counted_leaves_its_claim_unmeasured() {
        for planned in [1e300, f64::INFINITY, f64::NAN] {
            assert_eq!(total(1.0, planned).unmeasured, 1, "{planned}");
        }
    }
}
