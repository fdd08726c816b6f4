//! How long a claim that cannot be read or written keeps its slot.

use jiff::Timestamp;

use super::record::Ending;
use crate::{
    api::{duration::Duration, strategy::Strategy},
    model::{health::Trouble, reason::Reason},
};

/// However short the run's `errorGrace`, the API gets this long to answer again.
const SHORTEST_OUTAGE: Duration = Duration::from_secs(10);

/// The claim's ending, once the API server has refused for too long.
pub(crate) fn give_up(
    strategy: &Strategy,
    is_transient: bool,
    error: &str,
    since: Timestamp,
    now: Timestamp,
) -> Option<Ending> {
    let patience = if is_transient {
        strategy.timeout
    } else {
        strategy.error_grace
    };
    let patience = patience.max(SHORTEST_OUTAGE);
    let message = format!("revroll could not read or move it for {patience}: {error}");
    (patience.after(since) <= now)
        .then(|| Ending::failed(Trouble::new(Reason::ApiRefused, message)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_borne_longer_than_a_refusal() {
        let strategy = Strategy {
            timeout: Duration::from_secs(60),
            error_grace: Duration::ZERO,
            ..Strategy::default()
        };
        for (is_transient, seconds, gives_up) in [
            (false, 9, false),
            (false, 10, true),
            (true, 59, false),
            (true, 60, true),
        ] {
            let now = Timestamp::from_second(seconds).unwrap();
            let ending = give_up(&strategy, is_transient, "no", Timestamp::UNIX_EPOCH, now);
            assert_eq!(ending.is_some(), gives_up, "{is_transient} {seconds}");
        }
    }
}
