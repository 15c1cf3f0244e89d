//! Charts as SVG paths in a box of 100 by 100, which the page stretches. Labels are HTML, so that
//! they keep their size on any screen.
//!
//! All geometry is worked out here, and the template only places it, so the charts show with
//! scripts turned off. They share one [`Axis`], so that a fault's band lines up with its effect in
//! each.

use std::fmt::Write;

use dlq_drill_core::text::spell_count;
use serde::Serialize;
use serde_json::json;
use strum::IntoEnumIterator;

use super::axis::{Axis, Segment, Tick, spell_roughly};
use crate::outcome::{Chart, Detail, Series};

/// More shaded windows than this hide the lines.
const MOST_BANDS: usize = 12;

/// What `templates/charts.html` draws. It reads these fields, and those of their types, by name.
#[derive(Serialize)]
pub(super) struct Charts {
    plots: Vec<Plot>,
    ticks: Vec<Tick>,
    folds: Vec<Band>,
    faults: Vec<Band>,
    alarms: Vec<Band>,
    /// The numbers behind the lines, as JSON, for the script that shows them on hover.
    data: String,
}

/// One chart.
#[derive(Serialize)]
struct Plot {
    title: &'static str,
    /// The labels of the top and the middle.
    scale: [String; 2],
    lines: Vec<Line>,
}

/// One series, as an SVG path with its entry in the legend.
#[derive(Serialize)]
struct Line {
    name: String,
    /// Which colour and dash it has.
    style: usize,
    /// Its index among the result's series.
    series: usize,
    peak: String,
    path: String,
}

/// A labelled stretch of the axis: a fold, a fault's window or the moment of an alarm.
#[derive(Serialize)]
struct Band {
    label: String,
    left: f64,
    right: f64,
    /// Whether it is shaded over the charts too. One that lasts the whole run would say nothing.
    shaded: bool,
}

impl Charts {
    pub fn new(detail: &Detail) -> Self {
        let times = || detail.times_s.iter().map(|time| time.0);
        let axis = Axis::new(times().zip(detail.progress.iter().map(|moved| *moved > 0)));
        let xs: Vec<f64> = times().map(|time| axis.x(time)).collect();
        let band = |label, from: f64, to: f64, shaded| Band {
            label,
            left: axis.x(from),
            right: axis.x(to),
            shaded,
        };
        let fold = |segment: &Segment| {
            band(
                format!("{} folded", spell_roughly(segment.to_s - segment.from_s)),
                segment.from_s,
                segment.to_s,
                false,
            )
        };
        let faults = detail.faults.iter().take(MOST_BANDS).map(|fault| {
            let until =
                fault.end_s.map_or("to the end".into(), |end| format!("to {}", spell_roughly(end)));
            let idle = if fault.has_hit { "" } else { ", touched no event" };
            let label = format!("{}, {} {until}{idle}", fault.label, spell_roughly(fault.start_s));
            band(
                label,
                fault.start_s,
                fault.end_s.unwrap_or(f64::MAX),
                fault.end_s.is_some() || fault.start_s > 0.0,
            )
        });
        let alarms = detail.alarms.iter().filter_map(|alarm| {
            alarm.fired_s.map(|at| {
                band(
                    format!("alarm on {}, fired at {}", alarm.label, spell_roughly(at)),
                    at,
                    at,
                    true,
                )
            })
        });
        let series = detail
            .series
            .iter()
            .map(|series| json!({"values": series.values, "seconds": is_duration(series.chart)}));
        Self {
            plots: Chart::iter().filter_map(|chart| plot(chart, &detail.series, &xs)).collect(),
            ticks: axis.ticks(),
            folds: axis.segments.iter().filter(|segment| segment.folded).map(fold).collect(),
            faults: faults.collect(),
            alarms: alarms.take(MOST_BANDS).collect(),
            data: json!({"times": detail.times_s, "xs": xs, "segments": axis.segments, "series": series.collect::<Vec<_>>()}).to_string(),
        }
    }
}

fn is_duration(chart: Chart) -> bool {
    matches!(chart, Chart::Age | Chart::IteratorAge)
}

/// The chart of this kind, if it has any line. `xs` is where each reading ends.
fn plot(chart: Chart, all: &[Series], xs: &[f64]) -> Option<Plot> {
    let peak = |series: &Series| series.values.iter().map(|value| value.0).fold(0.0, f64::max);
    let mut series: Vec<_> =
        all.iter().enumerate().filter(|(_, series)| series.chart == chart).enumerate().collect();
    if chart == Chart::Replies {
        series.retain(|(_, (_, series))| peak(series) > 0.0);
    }
    let highest = series.iter().map(|(_, (_, series))| peak(series)).reduce(f64::max)?;
    let (top, scale) = match chart {
        // Each age is drawn against its own queue's retention, so the top means expiry.
        Chart::Age => (1.0, ["retention".into(), "half".into()]),
        Chart::IteratorAge => {
            let top = [86_400.0, 3600.0, 60.0, 1.0]
                .into_iter()
                .find(|unit| highest >= *unit)
                .map_or(1.0, |unit| round_up(highest / unit) * unit);
            (top, [top, top / 2.0].map(spell_roughly))
        }
        _ => (round_up(highest), [1.0, 0.5].map(|part| spell_count(round_up(highest) * part))),
    };
    let line = |(style, (index, series)): (usize, (usize, &Series))| {
        let most = if is_duration(chart) {
            spell_roughly(peak(series))
        } else {
            spell_count(peak(series))
        };
        let peak = match (chart, series.limit) {
            (Chart::Events, _) => most,
            (_, Some(limit)) => format!("peak {most} of {}", spell_roughly(limit)),
            _ => format!("peak {most}"),
        };
        Line {
            name: series.name.clone(),
            style,
            series: index,
            peak,
            path: path(series, xs, series.limit.unwrap_or(top)),
        }
    };
    let title = match chart {
        Chart::Events => "Events so far",
        Chart::Replies => "Bus replies in a second",
        Chart::Depth => "Messages in each queue",
        Chart::Age => "Oldest message, against its retention",
        Chart::IteratorAge => "Iterator age",
        Chart::Concurrency => "Lambda concurrency",
    };
    Some(Plot { title, scale, lines: series.into_iter().map(line).collect() })
}

/// The next round number whose half is whole.
fn round_up(value: f64) -> f64 {
    let magnitude = 10f64.powf(value.max(1.0).log10().floor());
    let tops = [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0].map(|step| step * magnitude);
    tops.into_iter().find(|top| *top >= value && top % 2.0 == 0.0).unwrap_or(value)
}

/// A reading is a step at its highest value. Only an age climbs within one.
fn path(series: &Series, xs: &[f64], top: f64) -> String {
    let mut path = String::from("M0 100");
    let mut last = 100.0;
    let mut points = series
        .values
        .iter()
        .zip(xs)
        .map(|(value, x)| (x, ((1.0 - (value.0 / top).min(1.0)) * 1000.0).round() / 10.0))
        .peekable();
    while let Some((x, y)) = points.next() {
        if series.chart == Chart::Age && y < last {
            let _ = write!(path, "L{x} {y}");
        } else {
            if y != last {
                let _ = write!(path, "V{y}");
            }
            if points.peek().is_none_or(|next| next.1 != y) {
                let _ = write!(path, "H{x}");
            }
        }
        last = y;
    }
    path
}
