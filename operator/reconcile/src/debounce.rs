//! Debounces updates of index health, so that they do not compete with a failover for the state
//! store.
//!
//! The loss of a pod changes the health of most indices at once, just when clients' writes are
//! waiting for the same store to record new primaries. The pod's return does the same.

use std::time::{Duration, Instant};

/// Up to this many updates are written at once, with no delay.
const MAX_UNDELAYED: usize = 16;
const QUIET_PERIOD: Duration = Duration::from_secs(3);
const LONGEST_DELAY: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(crate) struct Debouncer(Option<Delay>);

struct Delay {
    since: Instant,
    last_change: Instant,
}

impl Debouncer {
    /// How much longer the pending health updates should wait, if at all.
    pub fn wait(&mut self, reports: usize, maps_changed: bool, now: Instant) -> Option<Duration> {
        if reports <= MAX_UNDELAYED {
            self.0 = None;
            return None;
        }
        let delay = self.0.get_or_insert(Delay { since: now, last_change: now });
        if maps_changed {
            delay.last_change = now;
        }
        let end = (delay.last_change + QUIET_PERIOD).min(delay.since + LONGEST_DELAY);
        if now >= end {
            self.0 = None;
        }
        (now < end).then(|| end - now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The waits in seconds, for passes at these times with these reports due and maps changed.
    fn waits(passes: &[(u64, usize, bool)]) -> Vec<u64> {
        let (mut debouncer, start) = (Debouncer::default(), Instant::now());
        let wait = |&(second, reports, maps_changed): &(u64, usize, bool)| {
            let wait = debouncer.wait(reports, maps_changed, start + Duration::from_secs(second));
            wait.map_or(0, |wait| wait.as_secs())
        };
        passes.iter().map(wait).collect()
    }

    #[test]
    fn a_few_reports_never_wait() {
        assert_eq!(waits(&[(0, MAX_UNDELAYED, true), (1, 200, true), (2, 1, true)]), [0, 3, 0]);
    }

    #[test]
    fn many_reports_wait_until_the_maps_are_quiet() {
        let passes = [(0, 200, false), (2, 200, true), (4, 200, false), (5, 200, false)];
        assert_eq!(waits(&passes), [3, 3, 1, 0]);
    }

    #[test]
    fn maps_that_keep_changing_delay_reports_only_up_to_a_limit() {
        let passes = [(0, 200, true), (14, 200, true), (15, 200, true), (16, 200, true)];
        assert_eq!(waits(&passes), [3, 1, 0, 3]);
    }
}
