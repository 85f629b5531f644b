//! Exponential back-off: the delays between the attempts of a retry loop.
//!
//! It has no clock, runtime or random numbers, so the replication state machine can use it too.
//! The caller does the waiting, and decides when to give up.

use std::time::Duration;

/// Delays that start at `first`, and double up to `max`.
#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    max: Duration,
    growth_percent: u32,
    next: Duration,
}

impl Backoff {
    pub const fn new(first: Duration, max: Duration) -> Self {
        Self { first, max, growth_percent: 100, next: first }
    }

    /// Makes each delay this much longer than the last, instead of doubling it.
    pub const fn with_growth_percent(self, growth_percent: u32) -> Self {
        Self { growth_percent, ..self }
    }

    /// How long to wait before the next attempt.
    pub fn next_delay(&mut self) -> Duration {
        let delay = self.next;
        let growth = delay.saturating_mul(self.growth_percent) / 100;
        self.next = delay.saturating_add(growth).min(self.max);
        delay
    }

    /// Starts again from the first delay, as after a success.
    pub fn reset(&mut self) {
        self.next = self.first;
    }
}

/// From half of `delay` to one and a half times it, so that clients do not retry in step.
/// `random` is from 0 to 1.
pub fn jitter(delay: Duration, random: f32) -> Duration {
    delay.mul_f32(0.5 + random)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    fn millis<const N: usize>(backoff: &mut Backoff) -> [u128; N] {
        std::array::from_fn(|_| backoff.next_delay().as_millis())
    }

    #[test]
    fn delays_double_up_to_the_maximum_until_a_reset() {
        let mut backoff = Backoff::new(MS * 100, MS * 500);
        assert_eq!(millis(&mut backoff), [100, 200, 400, 500, 500]);
        backoff.reset();
        assert_eq!(millis(&mut backoff), [100, 200]);
    }

    #[test]
    fn delays_can_grow_more_slowly() {
        let mut backoff = Backoff::new(MS * 8, MS * 30).with_growth_percent(50);
        assert_eq!(millis(&mut backoff), [8, 12, 18, 27, 30]);
    }

    #[test]
    fn an_unbounded_delay_saturates() {
        let mut backoff = Backoff::new(MS, Duration::MAX);
        assert_eq!((0..1_000).map(|_| backoff.next_delay()).last(), Some(Duration::MAX));
    }

    #[test]
    fn jitter_is_centred_on_the_delay() {
        let delays = [0.0, 0.5, 1.0].map(|random| jitter(MS * 2_000, random).as_millis());
        assert_eq!(delays, [1_000, 2_000, 3_000]);
    }
}
