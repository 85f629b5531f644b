//! The `auto_date_histogram` aggregation: picks the smallest interval that gives at most the
//! requested number of buckets.

use sakuin_limits::BUCKETS;
use sakuin_plan::SortValue;
use sakuin_plan::aggs::{AggKind, Bucket, CalendarUnit, Partial, Period, Rounding};

use super::date_histogram::{calendar_unit, next_key};
use super::histogram_options;
use crate::aggs::field::{FieldSpec, ValueType};
use crate::aggs::output::Layout;
use crate::aggs::parse::AggInput;
use crate::aggs::{AggOutput, Aggregation, Binder, Binding, Reducer, ResultShape, reduce};
use crate::date::TimeZone;
use crate::json::Object;
use crate::{Error, Result};

/// Each calendar unit, its abbreviation, and the multiples of it that can be an interval.
const SCALES: [(CalendarUnit, &str, &[usize]); 6] = [
    (CalendarUnit::Second, "s", &[1, 5, 10, 30]),
    (CalendarUnit::Minute, "m", &[1, 5, 10, 30]),
    (CalendarUnit::Hour, "h", &[1, 3, 12]),
    (CalendarUnit::Day, "d", &[1, 7]),
    (CalendarUnit::Month, "M", &[1, 3]),
    (CalendarUnit::Year, "y", &[1, 5, 10, 20, 50, 100]),
];
/// The largest multiple in `SCALES`. Before they are merged, the buckets may outnumber the target
/// by this factor.
const MAX_STEP: u64 = 100;

#[derive(Debug)]
pub struct AutoDateHistogram {
    field: FieldSpec,
    target: usize,
    /// The index in `SCALES` of `minimum_interval`.
    finest: usize,
}

impl AutoDateHistogram {
    pub fn parse(args: &mut Object, input: &mut AggInput) -> Result<Self> {
        let target = input.count(args, ("buckets", "buckets"), 1)?.unwrap_or(10);
        let most = BUCKETS.get() as u64 / MAX_STEP;
        if target > most {
            return Err(Error::illegal_argument(format!(
                "[buckets] must be at most [{most}], a hundredth of {BUCKETS}"
            )));
        }
        let name = args.string("minimum_interval")?.unwrap_or("second");
        let finest = SCALES.iter().position(|scale| Some(scale.0) == calendar_unit(name));
        let finest = finest.ok_or_else(|| {
            Error::illegal_argument(
                "minimum_interval must be one of [second, minute, hour, day, month, year]",
            )
        })?;
        Ok(Self { field: FieldSpec::read(input.kind, args)?, target: target as usize, finest })
    }

    /// The rounding for `SCALES[scale]`, and how many of its units the target number of buckets can
    /// cover.
    fn level(&self, scale: usize) -> (Rounding, usize) {
        let (unit, _, spans) = SCALES[scale];
        let zone = self.field.zone.clone().unwrap_or(TimeZone::UTC);
        let rounding = Rounding { period: Period::Calendar(unit), zone, offset: 0 };
        (rounding, self.target * spans[spans.len() - 1])
    }

    /// Whether the buckets, counting the empty ones between them, are few enough at this scale.
    fn fits(&self, scale: usize, buckets: &[Bucket]) -> bool {
        let (rounding, most) = self.level(scale);
        let Some((first, last)) = buckets.first().zip(buckets.last()) else { return true };
        let starts = std::iter::successors(Some(rounding.round(start(first))), |it| {
            Some(rounding.next(*it))
        });
        starts.into_iter().nth(most).is_some_and(|beyond| beyond > start(last))
    }
}

fn start(bucket: &Bucket) -> i64 {
    if let [SortValue::Integer(millis)] = bucket.key[..] { millis as i64 } else { 0 }
}

/// Merges consecutive buckets for which `group` returns the same number. The first one's key is
/// kept.
fn merge_runs(buckets: Vec<Bucket>, group: impl Fn(usize, &Bucket) -> i64) -> Vec<Bucket> {
    let mut joined: Vec<(i64, Bucket)> = Vec::new();
    for (index, bucket) in buckets.into_iter().enumerate() {
        match (group(index, &bucket), joined.last_mut()) {
            (number, Some((last, first))) if number == *last => first.merge(bucket),
            (number, _) => joined.push((number, bucket)),
        }
    }
    joined.into_iter().map(|(_, bucket)| bucket).collect()
}

impl Aggregation for AutoDateHistogram {
    fn shape(&self) -> ResultShape {
        ResultShape::Histogram
    }

    fn bind(&self, binder: &mut Binder) -> Result<Binding> {
        let (source, format) =
            self.field.bind(&binder.cx, &[ValueType::Date, ValueType::Integer])?;
        let roundings = (self.finest..SCALES.len()).map(|scale| self.level(scale)).collect();
        Ok(Binding::new(AggKind::AutoDateHistogram { source, roundings }, vec![format]))
    }

    fn reduce<'a>(&'a self, partial: Partial, reducer: &Reducer<'a>) -> Result<AggOutput<'a>> {
        let mut merged = reduce::buckets(partial);
        let mut scales = self.finest + usize::from(merged.coarsest)..SCALES.len();
        let scale = scales.find(|&it| self.fits(it, &merged.list)).unwrap_or(SCALES.len() - 1);
        let ((rounding, _), (_, letter, spans)) = (self.level(scale), SCALES[scale]);
        for bucket in &mut merged.list {
            bucket.key =
                smallvec::smallvec![SortValue::Integer(rounding.round(start(bucket)).into())];
        }
        let periods = merge_runs(merged.list, |_, bucket| start(bucket));
        let periods = histogram_options::fill_gaps(
            periods,
            [None, None],
            &|key| next_key(&rounding, key),
            reducer,
        )?;
        let fitting = spans.iter().find(|&&span| periods.len().div_ceil(span) <= self.target);
        let span = *fitting.unwrap_or(&spans[spans.len() - 1]);
        let buckets = merge_runs(periods, |index, _| (index / span) as i64);
        let label = |row| histogram_options::with_key(row, &reducer.formats[0]);
        let output = reducer.multi_bucket(("auto_date_histogram", Layout::List), buckets, label)?;
        Ok(output.with("interval", format!("{span}{letter}")))
    }
}
