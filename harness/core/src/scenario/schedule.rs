//! A CronJob's five-field schedule, on the scenario's calendar.
//!
//! Every scenario starts at the same Monday midnight in UTC, so a schedule gives the same ticks on
//! every machine and in every season.

use chrono::DateTime;
use croner::parser::{CronParser, Seconds, Year};
use serde::{Deserialize, Deserializer, de::Error};

use crate::text::quote;
use crate::time::{EPOCH, Millis};

/// A cron expression that ticks at least once.
#[derive(Clone, Debug)]
pub struct Schedule(Box<croner::Cron>);

impl Schedule {
    /// The first tick later than `time`.
    pub fn tick_after(&self, time: Millis) -> Option<Millis> {
        let second = DateTime::from_timestamp(((EPOCH + time) / 1000) as i64, 0)?;
        let tick = self.0.find_next_occurrence(&second, false).ok()?;
        Some(tick.timestamp_millis() as u64 - EPOCH)
    }
}

impl<'de> Deserialize<'de> for Schedule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let refuse = |why: String| {
            let help =
                r#"write minute, hour, day, month and weekday in quotes, like "*/5 * * * *""#;
            D::Error::custom(format!("{} is not a cron schedule: {why}\n{help}", quote(&text)))
        };
        // Kubernetes reads `5/15` as "from 5, every 15".
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .sloppy_ranges(true);
        let cron = parser.build().parse(&text).map_err(|error| refuse(error.to_string()))?;
        let schedule = Self(Box::new(cron));
        schedule.tick_after(0).ok_or_else(|| refuse("that day never comes".into()))?;
        Ok(schedule)
    }
}
