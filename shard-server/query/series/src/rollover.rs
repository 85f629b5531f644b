//! Rollover conditions (`max_age`, `max_docs`, `max_size` and so on) and calendar periods: decides
//! when a write index rolls over.

use jiff::{SignedDuration, Timestamp, ToSpan, tz::TimeZone};
use sakuin_cluster::{IndexSize, JsonObject, Period, Rollover};
use sakuin_dsl::date::time_zone;
use sakuin_dsl::{Error, Result, json};
use serde_json::{Value, json};

/// The quantity that a rollover condition tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    AgeMillis,
    Docs,
    Bytes,
    ShardDocs,
    ShardBytes,
}

#[derive(Debug, Clone)]
pub struct Condition {
    /// Such as `max_docs`.
    pub name: String,
    pub measure: Measure,
    pub threshold: u64,
    /// As it was written: `[max_docs: 5]`.
    label: String,
    is_minimum: bool,
}

/// An index rolls over once it has reached any maximum and every minimum, or its period has ended.
#[derive(Debug, Clone)]
pub struct RolloverTrigger {
    pub conditions: Vec<Condition>,
    period: Option<Period>,
    pub(crate) zone: TimeZone,
}

impl Condition {
    fn read(name: &str, value: &Value) -> Result<Self> {
        let unknown = || Error::x_content_parse(format!("[conditions] unknown field [{name}]"));
        let (bound, what) = name
            .split_once('_')
            .filter(|(bound, _)| matches!(*bound, "min" | "max"))
            .ok_or_else(unknown)?;
        let text = json::text(name, value)?;
        let (measure, threshold) = match what {
            "age" => {
                (Measure::AgeMillis, sakuin_units::parse_duration(name, &text)?.as_millis() as u64)
            }
            "docs" => (Measure::Docs, json::integer(name, value)?),
            "size" => (Measure::Bytes, sakuin_units::parse_byte_size(name, &text)?),
            "primary_shard_docs" => (Measure::ShardDocs, json::integer(name, value)?),
            "primary_shard_size" => {
                (Measure::ShardBytes, sakuin_units::parse_byte_size(name, &text)?)
            }
            _ => return Err(unknown()),
        };
        Ok(Self {
            name: name.into(),
            label: format!("[{name}: {text}]"),
            measure,
            threshold,
            is_minimum: bound == "min",
        })
    }

    pub fn is_reached(&self, age: SignedDuration, size: &IndexSize) -> bool {
        self.threshold
            <= match self.measure {
                Measure::AgeMillis => age.as_millis().max(0) as u64,
                Measure::Docs => size.docs,
                Measure::Bytes => size.bytes,
                Measure::ShardDocs => size.shard_docs,
                Measure::ShardBytes => size.shard_bytes,
            }
    }

    fn reached_at(&self, created: Timestamp) -> Option<Timestamp> {
        let millis = (self.measure == Measure::AgeMillis).then_some(self.threshold)?;
        created.checked_add(SignedDuration::from_millis(millis.try_into().ok()?)).ok()
    }
}

impl RolloverTrigger {
    /// Reads Elasticsearch's conditions. With none, it is always due.
    pub fn read(written: &JsonObject) -> Result<Self> {
        let given = written.iter().filter(|(_, value)| !value.is_null());
        let conditions = given.map(|(name, value)| Condition::read(name, value));
        let conditions = conditions.collect::<Result<Vec<_>>>()?;
        if !conditions.is_empty() && conditions.iter().all(|condition| condition.is_minimum) {
            return Err(Error::validation("at least one max_* rollover condition must be set"));
        }
        Ok(Self { conditions, period: None, zone: TimeZone::UTC })
    }

    pub(crate) fn from_manifest(rollover: &Rollover) -> Result<Self> {
        let written = json!({
            "max_age": rollover.max_age,
            "max_docs": rollover.max_docs,
            "max_size": rollover.max_size,
            "max_primary_shard_docs": rollover.max_shard_docs,
            "max_primary_shard_size": rollover.max_shard_size,
        });
        let zone = rollover.time_zone.as_deref().map_or(Ok(TimeZone::UTC), time_zone)?;
        let trigger = Self::read(json::object("rollover", &written)?)?;
        Self { period: rollover.every, zone, ..trigger }.for_automatic_rollover()
    }

    /// Prepares it for repeated, automatic checks: requires a condition, and adds `min_docs: 1` so
    /// that it does not create one empty index after another.
    pub(crate) fn for_automatic_rollover(mut self) -> Result<Self> {
        if self.conditions.is_empty() && self.period.is_none() {
            return Err(Error::illegal_argument("rollover needs at least one condition"));
        }
        if let Some(zero) = self.maximums().find(|it| it.threshold == 0) {
            return Err(Error::illegal_argument(format!("{} must be above zero", zero.label)));
        }
        let counts_docs = |it: &Condition| matches!(it.measure, Measure::Docs | Measure::ShardDocs);
        if !self.conditions.is_empty() && !self.minimums().any(counts_docs) {
            self.conditions.push(Condition::read("min_docs", &1.into())?);
        }
        Ok(self)
    }

    /// Why an index should roll over now, if it should.
    pub fn reason(&self, created: Timestamp, now: Timestamp, size: &IndexSize) -> Option<String> {
        if self.period_end(created).is_some_and(|end| end <= now) {
            return self.period_label();
        }
        if self.conditions.is_empty() && self.period.is_none() {
            return Some("a request".into());
        }
        let is_reached = |it: &Condition| it.is_reached(now.duration_since(created), size);
        let maximum = self.maximums().find(|it| is_reached(it))?;
        self.minimums().all(is_reached).then(|| maximum.label.clone())
    }

    /// The time at which it rolls over at the latest, given enough documents.
    pub fn deadline(&self, created: Timestamp) -> Option<Timestamp> {
        let ages = self.maximums().filter_map(|it| it.reached_at(created));
        ages.chain(self.period_end(created)).min()
    }

    /// The next moment at which time alone can change [`Self::reason`].
    pub fn next_change(&self, created: Timestamp, now: Timestamp) -> Option<Timestamp> {
        let ages = self.conditions.iter().filter_map(|it| it.reached_at(created));
        ages.chain(self.period_end(created)).filter(|at| *at > now).min()
    }

    /// Whether [`Self::reason`] can tell these two sizes apart.
    pub fn distinguishes(&self, left: &IndexSize, right: &IndexSize) -> bool {
        let age = SignedDuration::ZERO;
        self.conditions.iter().any(|it| it.is_reached(age, left) != it.is_reached(age, right))
    }

    /// For a message: `[max_docs: 5] or the end of the day, given [min_docs: 1]`.
    pub fn describe(&self) -> String {
        let maximums: Vec<_> = self.maximums().map(|it| it.label.as_str()).collect();
        let minimums: Vec<_> = self.minimums().map(|it| it.label.as_str()).collect();
        let sizes = (!maximums.is_empty())
            .then(|| format!("{}, given {}", maximums.join(" or "), minimums.join(" and ")));
        self.period_label().into_iter().chain(sizes).collect::<Vec<_>>().join(", or at ")
    }

    fn maximums(&self) -> impl Iterator<Item = &Condition> {
        self.conditions.iter().filter(|condition| !condition.is_minimum)
    }

    fn minimums(&self) -> impl Iterator<Item = &Condition> {
        self.conditions.iter().filter(|condition| condition.is_minimum)
    }

    fn period_label(&self) -> Option<String> {
        Some(format!("the end of its {:?}", self.period?).to_lowercase())
    }

    fn period_end(&self, created: Timestamp) -> Option<Timestamp> {
        let day = self.zone.to_datetime(created).date();
        let next = match self.period? {
            Period::Day => day.tomorrow(),
            Period::Week => day.checked_add((7 - day.weekday().to_monday_zero_offset()).days()),
            Period::Month => day.last_of_month().tomorrow(),
        };
        Some(next.ok()?.to_zoned_datetime(self.zone.clone()).ok()?.timestamp())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trigger(rollover: Value) -> Result<RolloverTrigger> {
        RolloverTrigger::from_manifest(&serde_json::from_value(rollover).unwrap())
    }

    fn at(text: &str) -> Timestamp {
        text.parse().unwrap()
    }

    #[test]
    fn a_period_ends_at_midnight_in_its_zone() {
        for (every, zone, created, end) in [
            ("Day", "Asia/Tokyo", "2024-12-30T14:59:59Z", "2024-12-30T15:00:00Z"),
            ("Day", "Asia/Tokyo", "2024-12-30T15:00:00Z", "2024-12-31T15:00:00Z"),
            // A day of 23 hours, and one whose midnight is skipped.
            ("Day", "Europe/Berlin", "2024-03-30T23:00:00Z", "2024-03-31T22:00:00Z"),
            ("Day", "America/Sao_Paulo", "2017-10-14T12:00:00Z", "2017-10-15T03:00:00Z"),
            ("Week", "UTC", "2024-12-29T23:00:00Z", "2024-12-30T00:00:00Z"),
            ("Week", "UTC", "2024-12-30T00:00:00Z", "2025-01-06T00:00:00Z"),
            ("Month", "-05:00", "2024-03-01T04:00:00Z", "2024-03-01T05:00:00Z"),
        ] {
            let trigger = trigger(json!({"every": every, "timeZone": zone})).unwrap();
            let (created, end, empty) = (at(created), at(end), IndexSize::default());
            assert_eq!(trigger.deadline(created), Some(end), "{zone} {created}");
            assert_eq!(trigger.reason(created, end - 1.millisecond(), &empty), None);
            assert!(trigger.reason(created, end, &empty).is_some());
        }
    }

    #[test]
    fn any_maximum_is_enough_for_an_index_that_is_not_empty() {
        let trigger = trigger(json!({"maxAge": "1h", "maxDocs": 10, "maxSize": "1kb"})).unwrap();
        let created = at("2024-01-01T00:00:00Z");
        let reason = |minutes: i64, docs, bytes| {
            let size = IndexSize { docs, bytes, ..IndexSize::default() };
            trigger.reason(created, created + minutes.minutes(), &size).unwrap_or_default()
        };
        assert_eq!([reason(59, 9, 1023), reason(600, 0, 0)], ["", ""]);
        assert_eq!(reason(60, 1, 1), "[max_age: 1h]");
        assert_eq!(reason(0, 10, 1), "[max_docs: 10]");
        assert_eq!(reason(0, 1, 1024), "[max_size: 1kb]");
    }

    #[test]
    fn a_rollover_that_would_never_or_always_happen_is_refused() {
        for rollover in [
            json!({}),
            json!({"maxDocs": 0}),
            json!({"maxAge": "1 week"}),
            json!({"every": "Day", "timeZone": "Mars/Olympus"}),
        ] {
            assert!(trigger(rollover.clone()).is_err(), "{rollover}");
        }
    }
}
