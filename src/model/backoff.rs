//! How long to pause before looking again: briefly at first, then longer.

use jiff::Timestamp;

use crate::api::duration::Duration;

pub(crate) struct Backoff {
    /// The pause is the time waited so far, divided by this.
    pub divisor: u32,
    pub shortest: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// When to look again at what has been going on `since`.
    pub fn next(&self, since: Timestamp, now: Timestamp) -> Timestamp {
        let pause = Duration::from(Duration::between(since, now).std() / self.divisor);
        pause.clamp(self.shortest, self.longest).after(now)
    }
}
