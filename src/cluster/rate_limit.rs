//! Bounds the rate of requests to one API server.

use std::{
    num::NonZeroU32,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

/// After a lull, this much of the rate may be spent at once.
const BURST: Duration = Duration::from_secs(1);

pub struct Pace {
    interval: Duration,
    /// When the requests so far would be over, had they kept the interval.
    paid_until: Mutex<Instant>,
}

impl Pace {
    pub fn new(per_second: NonZeroU32) -> Self {
        Self {
            interval: Duration::from_secs(1) / per_second.get(),
            paid_until: Mutex::new(Instant::now()),
        }
    }

    /// Turns come in the order of asking.
    pub async fn turn(&self) {
        let wait = self.book(Instant::now());
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
    }

    fn book(&self, now: Instant) -> Duration {
        let mut paid_until = self
            .paid_until
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        *paid_until = now.max(*paid_until) + self.interval;
        paid_until.saturating_duration_since(now + BURST)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seconds_worth_goes_at_once_and_a_lull_saves_up_no_more() {
        let pace = Pace::new(NonZeroU32::new(4).unwrap());
        for lull in [0, 60] {
            let now = Instant::now() + Duration::from_secs(lull);
            assert_eq!(
                [(); 6].map(|()| pace.book(now).as_millis()),
                [0, 0, 0, 0, 250, 500]
            );
        }
    }
}
