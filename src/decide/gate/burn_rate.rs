//! Multi-window error-budget burn.

use crate::api::{duration::Duration, gate::BurnWindow};

/// How fast the budget goes over one pair of windows, as multiples of the rate that would use it up exactly.
#[derive(Clone, Copy, Debug)]
pub struct Burn {
    pair: BurnWindow,
    short: f64,
    long: f64,
}

impl Burn {
    /// The ratios are shares of bad events, and `objective` is a percentage.
    pub fn of(pair: BurnWindow, objective: f64, short_ratio: f64, long_ratio: f64) -> Self {
        let budget = 1.0 - objective / 100.0;
        Self {
            pair,
            short: short_ratio / budget,
            long: long_ratio / budget,
        }
    }

    /// A long window that began before the move is diluted by the good time before it. So its threshold shrinks to
    /// the share of the window that lies after the move.
    pub fn is_burning(&self, since_move: Option<Duration>) -> bool {
        let share = since_move.map_or(1.0, |elapsed| {
            elapsed
                .std()
                .div_duration_f64(self.pair.long.std())
                .min(1.0)
        });
        self.short > self.pair.factor && self.long > self.pair.factor * share
    }
}

impl std::fmt::Display for Burn {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let BurnWindow {
            long,
            short,
            factor,
        } = self.pair;
        write!(
            formatter,
            "{:.1}x over {short} and {:.1}x over {long} (limit {factor}x)",
            self.short, self.long
        )
    }
}

/// How long a claim is watched before it can pass.
pub fn shortest(pairs: &[BurnWindow]) -> Duration {
    pairs
        .iter()
        .map(|pair| pair.short)
        .min()
        .unwrap_or_default()
}

/// The pairs whose short window lies wholly after the move. Before a move, all of them.
pub fn measurable(pairs: &[BurnWindow], since_move: Option<Duration>) -> Vec<BurnWindow> {
    pairs
        .iter()
        .copied()
        .filter(|pair| since_move.is_none_or(|elapsed| pair.short <= elapsed))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::gate::BurnRate;

    fn minutes(count: u64) -> Option<Duration> {
        Some(Duration::from_secs(count * 60))
    }

    fn burn(short_ratio: f64, long_ratio: f64) -> Burn {
        Burn::of(
            BurnRate::default().windows_or_default()[0],
            99.9,
            short_ratio,
            long_ratio,
        )
    }

    #[test]
    fn five_bad_minutes_after_a_move_are_not_hidden_by_the_good_hour_before() {
        let diluted = burn(0.02, 0.02 / 12.0);
        assert!(diluted.is_burning(minutes(5)));
        assert!(!diluted.is_burning(None));
        assert_eq!(
            diluted.to_string(),
            "20.0x over 5m and 1.7x over 1h (limit 14.4x)"
        );
    }

    #[test]
    fn both_windows_must_burn() {
        assert!(
            !burn(0.0, 0.5).is_burning(minutes(5)),
            "an outage that ended before the move"
        );
        assert!(
            !burn(0.02, 0.002).is_burning(minutes(120)),
            "a blip late in the soak"
        );
        assert!(burn(0.015, 0.015).is_burning(minutes(120)));
        assert!(!burn(0.014, 0.014).is_burning(minutes(120)));
    }

    #[test]
    fn a_pair_counts_once_its_short_window_has_passed() {
        let gate = BurnRate::default();
        let count = |elapsed| measurable(gate.windows_or_default(), elapsed).len();
        assert_eq!(
            [
                count(minutes(4)),
                count(minutes(5)),
                count(minutes(30)),
                count(None)
            ],
            [0, 1, 2, 2]
        );
    }
}
