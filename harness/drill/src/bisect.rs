//! Narrowing a range to the value at which an answer turns, for `limit` and for a scan's figures.

use crate::quantity::Quantity;

/// Two values whose answers differ. If there are several turns between them, one is found.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Range {
    pub low: Quantity,
    pub high: Quantity,
}

impl Range {
    /// Values near its middle, the roundest first. There are none once its ends are within 1%.
    pub fn middles(self) -> impl Iterator<Item = Quantity> {
        let is_close = self.high.value - self.low.value <= self.low.value / 100;
        self.low.halfway_to(self.high).filter(move |_| !is_close)
    }

    /// Moves one end to each value that `next` gives: the low end, if the value `answers_as_low`.
    pub fn narrow<E>(
        &mut self,
        next: impl Fn(Self) -> Option<Quantity>,
        mut answers_as_low: impl FnMut(Self, Quantity) -> Result<bool, E>,
    ) -> Result<(), E> {
        while let Some(value) = next(*self) {
            *if answers_as_low(*self, value)? { &mut self.low } else { &mut self.high } = value;
        }
        Ok(())
    }
}
