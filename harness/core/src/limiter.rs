//! A limit on calls, refilled at each whole second.
//!
//! It is a token bucket that counts in millionths of a call, so that a rate below one a second
//! needs no floating point. Both the `throttle` fault and a bus's `capacity` are such limits.

use crate::time::{Millis, SECOND};
use crate::units::Rate;

/// One call, in millionths.
const ONE: u128 = 1_000_000;

/// At `20/s` it lets the first 20 calls of each second through. What is left of a fraction carries
/// over, so that `3/m` lets one through each 20 seconds.
#[derive(Debug)]
pub struct Limiter {
    rate: Rate,
    /// None until the first call, which finds a full allowance.
    last: Option<Allowance>,
}

/// What was left after the last call.
#[derive(Clone, Copy, Debug)]
struct Allowance {
    /// The start of the second in which that call came.
    second: Millis,
    millionths: u128,
}

impl Limiter {
    pub fn new(rate: Rate) -> Self {
        Self { rate, last: None }
    }

    /// Whether a call at `now` gets through. A refused call uses up nothing.
    pub fn admits(&mut self, now: Millis) -> bool {
        let second = now - now % SECOND;
        let most = self.rate.millionths_in(SECOND).next_multiple_of(ONE).max(ONE);
        let earned = |since| self.rate.millionths_in(second) - self.rate.millionths_in(since);
        let left = self.last.map_or(most, |last| (last.millionths + earned(last.second)).min(most));
        self.last = Some(Allowance { second, millionths: left.checked_sub(ONE).unwrap_or(left) });
        left >= ONE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times at which calls get through, when one is made each 100 ms for `seconds`.
    fn admitted(rate: &str, seconds: u64) -> Vec<Millis> {
        let mut limiter = Limiter::new(rate.parse().unwrap());
        (0..seconds * 10).map(|call| call * 100).filter(|now| limiter.admits(*now)).collect()
    }

    #[test]
    fn each_second_admits_its_share() {
        assert_eq!(admitted("2/s", 2), [0, 100, 1000, 1100]);
        assert_eq!(admitted("3/m", 41), [0, 20_000, 40_000]);
        assert_eq!(admitted("1.5/s", 3), [0, 100, 1000, 2000, 2100]);
    }
}
