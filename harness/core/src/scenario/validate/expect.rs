//! Bounds that could not mean what their author meant.
//!
//! `delivered: 100` reads as "all hundred arrive", but a bare value is a maximum and losing every
//! event would meet it. Such a bound is refused, as is one in the wrong unit.

use super::Checker;
use crate::facts::Measure;
use crate::scenario::spec::{Bound, Range};
use crate::units::{Amount, Name};

impl Checker<'_> {
    pub(super) fn expect(&mut self) {
        let spec = self.spec;
        for (&measure, bound) in &spec.expect.overall {
            self.bound(format!("expect/{measure}"), measure, bound);
        }
        let sinks = spec.sinks();
        for (sink, bounds) in &spec.expect.sinks {
            self.one_of(
                &format!("expect/sinks/{sink}"),
                sink,
                "a sink",
                sinks.iter().map(|name| &**name),
            );
            for (&measure, bound) in bounds {
                let path = format!("expect/sinks/{sink}/{measure}");
                let is_bounded_overall =
                    spec.bounds().any(|(bounded, range)| bounded == measure && range.max.is_some());
                let is_rate = measure == Measure::PeakBusRate;
                if is_rate && spec.place(sink).is_some() && !spec.speaks_http(sink) {
                    let help = "only the requests to an endpoint that the drill plays are counted; remove it";
                    self.refuse(&path, format!("`{sink}` has no `{measure}`"), help);
                } else if !measure.can_bound_a_sink() {
                    let help = "bound it straight under `expect`";
                    self.refuse(&path, format!("`{measure}` is about the whole drill"), help);
                } else if *bound == Bound::Any
                    && is_bounded_overall
                    && (!is_rate || **sink == *Name::BUS)
                {
                    let help = format!(
                        "write `{measure}: any` straight under `expect`, and bound it for each of the other sinks"
                    );
                    self.refuse(
                        &path,
                        format!("this cannot lift the bound on `{measure}` for the whole drill"),
                        help,
                    );
                }
                self.bound(path, measure, bound);
            }
        }
        for (index, measure) in spec.should_fail.iter().enumerate() {
            let mut bounded = spec
                .bounds()
                .map(|(bounded, _)| bounded)
                .chain(spec.sink_bounds().map(|(_, bounded, _)| bounded));
            if !bounded.any(|bounded| bounded == *measure) {
                let message = format!("`{measure}` has no bound, so it cannot fail");
                self.refuse(&format!("should_fail/{index}"), message, "bound it under `expect`");
            }
        }
    }

    fn bound(&mut self, path: String, measure: Measure, bound: &Bound) {
        let spec = self.spec;
        if matches!(bound, Bound::AtMost(_)) && measure.needs_direction() {
            let message =
                format!("a bare value is a maximum, which `{measure}` would meet by accident");
            let help = format!("write `{measure}: {{ min: … }}`, with `max` too if you mean it");
            self.refuse(&path, message, help);
        }
        let Some(Range { min, max }) = bound.range() else { return };
        for (end, amount) in [("min", min), ("max", max)] {
            let path = if matches!(bound, Bound::AtMost(_)) {
                path.clone()
            } else {
                format!("{path}/{end}")
            };
            if let Some(amount) = amount {
                self.unit(&path, measure, amount);
            }
        }
        match [min, max].map(|end| end.map(|amount| amount.value(spec.event_count()))) {
            [None, None] => {
                self.refuse(&path, "this bounds nothing", "give `min` or `max`, or write `any`")
            }
            [Some(min), Some(max)] if min > max => {
                self.refuse(&path, "`min` is above `max`", "swap them")
            }
            _ => {}
        }
    }

    /// Refuses an amount of the wrong kind for `measure`. Zero needs no unit.
    fn unit(&mut self, path: &str, measure: Measure, amount: Amount) {
        match amount {
            Amount::Count(0) => {}
            Amount::Span(_) if measure.is_duration() => {}
            _ if measure.is_duration() => {
                let help = "write it with a unit, like 30s or 5m";
                self.refuse(path, format!("`{measure}` is a length of time"), help);
            }
            Amount::Count(_) | Amount::Share(_) => {}
            Amount::PerSecond(_) if measure == Measure::PeakBusRate => {}
            _ => self.refuse(
                path,
                format!("`{measure}` is a count"),
                "write a number, or a share like 1%",
            ),
        }
    }
}
