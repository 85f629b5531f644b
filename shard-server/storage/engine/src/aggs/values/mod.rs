//! Value sources for aggregations: reads a field's column values for a batch of rows as keys, which
//! are `u64`s that sort as the values do in every segment.

mod batch;
mod dates;
mod filter;
mod keys;
mod ordinals;

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use sakuin_limits::cache::Entry;
use sakuin_plan::aggs::{Column, Source};
use sakuin_plan::geo::Point;
use sakuin_plan::number::{decode_f64, decode_i64, encode_f64, encode_i64};
use sakuin_plan::{NumberFormat, SortValue};

use super::{AggContext, Budget, CHUNK_VALUES, Chunk, Rows};
use crate::search::{ComputedStrings, Evaluator, Result, Searcher};
use crate::segment::{AnyColumn, NumericColumn};
use crate::simd::vectorized;
pub(super) use batch::Batch;
pub(super) use dates::DateBins;
pub(super) use filter::passes_filter;
pub(super) use keys::Keys;
pub(crate) use ordinals::OrdinalsCache;
use ordinals::{Dictionary, hash_term, term_hashes};

const NANOS_PER_MILLI: i64 = 1_000_000;
/// Terms are read in chunks of this size, and their memory is counted after each.
const TERMS_AT_ONCE: usize = 256;
/// Reading a term from the dictionary costs about as much as counting this many rows.
const ROWS_PER_TERM: u64 = 16;
/// One past the greatest key.
const KEYS_END: u128 = 1 << 64;

pub(super) struct Values<'a> {
    searcher: Rc<Searcher<'a>>,
    budget: Rc<Budget>,
    source: &'a Source,
    domain: KeyDomain<'a>,
    missing: Option<u64>,
    segment: usize,
    column: Option<AnyColumn<'a>>,
    /// For the segment, if a script gives the values.
    evaluator: Option<Box<Evaluator<'a>>>,
    computed: Option<Rc<ComputedStrings>>,
    pub batch: Batch,
}

enum KeyDomain<'a> {
    /// Never `Scaled`.
    Numbers(NumberFormat),
    /// Keys are ordinals. A `missing` term that no document has is `inserted` among them.
    Terms { dictionary: Dictionary<'a>, inserted: Option<(u64, &'a [u8])> },
    /// Keys are the hashes of terms, which this holds for the segment's ordinals.
    Hashes(Option<Arc<Entry<Vec<u64>>>>),
}

impl<'a> Values<'a> {
    pub fn new(context: &AggContext<'a>, source: &'a Source) -> Result<Self> {
        let terms = |dictionary| KeyDomain::Terms { dictionary, inserted: None };
        let mut domain = match (&source.column, &source.missing) {
            (Column::Bytes { field } | Column::Intervals { field, .. }, _) => {
                terms(match &source.script {
                    Some(script) => Dictionary::computed(&context.searcher, script)?,
                    None => Dictionary::open(&context.searcher, field)?,
                })
            }
            (Column::Unmapped, Some(SortValue::Bytes(_))) => terms(Dictionary::empty()),
            (_, Some(SortValue::Float(_)))
            | (Column::Numbers { format: NumberFormat::Scaled(_), .. }, _)
            | (Column::Distances { .. }, _) => KeyDomain::Numbers(NumberFormat::Float),
            (Column::Numbers { format, .. }, _) => KeyDomain::Numbers(*format),
            _ => KeyDomain::Numbers(NumberFormat::Signed),
        };
        let missing = match (&mut domain, &source.missing) {
            (KeyDomain::Terms { dictionary, inserted }, Some(SortValue::Bytes(term))) => {
                Some(dictionary.locate(term)?.unwrap_or_else(|at| inserted.insert((at, term)).0))
            }
            (KeyDomain::Numbers(format), Some(value)) => {
                Some(locate(value, |key| number(*format, key)).start.min(KEYS_END - 1) as u64)
            }
            _ => None,
        };
        Ok(Self::of(context, source, domain, missing))
    }

    /// For reading only [`Self::hashes`]. Terms are then not numbered across the segments.
    pub fn hashed(context: &AggContext<'a>, source: &'a Source) -> Result<Self> {
        if !matches!(source.column, Column::Bytes { .. } | Column::Intervals { .. }) {
            return Self::new(context, source);
        }
        let missing = match &source.missing {
            Some(SortValue::Bytes(term)) => Some(hash_term(term)),
            _ => None,
        };
        Ok(Self::of(context, source, KeyDomain::Hashes(None), missing))
    }

    /// Keys are a column of strings' ordinals in the current segment. `missing` is not applied.
    pub fn segment_ordinals(context: &AggContext<'a>, source: &'a Source) -> Self {
        Self::of(context, source, KeyDomain::Numbers(NumberFormat::Unsigned), None)
    }

    fn of(
        context: &AggContext<'a>,
        source: &'a Source,
        domain: KeyDomain<'a>,
        missing: Option<u64>,
    ) -> Self {
        let (searcher, budget, batch) =
            (context.searcher.clone(), context.budget.clone(), Batch::default());
        Self {
            searcher,
            budget,
            source,
            domain,
            missing,
            segment: 0,
            column: None,
            evaluator: None,
            computed: None,
            batch,
        }
    }

    pub fn enter_segment(&mut self, ord: usize) -> Result<()> {
        let Some(field) = self.field() else { return Ok(()) };
        self.segment = ord;
        match &self.source.script {
            Some(script) if script.output.is_bytes() => {
                self.computed = Some(self.searcher.computed_strings(script, ord)?)
            }
            Some(script) => {
                self.evaluator = Some(Box::new(Evaluator::new(&self.searcher, script, ord)?));
                return Ok(());
            }
            None => {}
        }
        let computed = self.computed.as_ref().map(|it| it.column());
        if let KeyDomain::Hashes(hashes) = &mut self.domain {
            let strings = if computed.is_some() {
                computed
            } else {
                self.searcher.byte_strings(ord, field)?
            };
            *hashes = strings.as_ref().map(|it| term_hashes(it, &self.searcher)).transpose()?;
            self.column = strings.map(AnyColumn::from);
        } else if let Some(computed) = computed {
            self.column = Some(computed.into());
        } else {
            self.column = self.searcher.any_column(ord, field)?;
        }
        Ok(())
    }

    /// The first of `rows`, whose values are few enough to read at once.
    #[inline]
    pub fn next_chunk(&self, rows: &Rows) -> Chunk {
        let column = self.column.as_deref().filter(|column| column.is_multivalued());
        let (Some(column), Some(&first), Some(&last)) =
            (column, rows.docs.first(), rows.docs.last())
        else {
            return Chunk::all(rows);
        };
        let mut at_most = column.max_values() * rows.docs.len();
        if rows.ascends {
            at_most = at_most.min(column.values_in(first..last + 1));
        }
        if at_most <= CHUNK_VALUES {
            return Chunk { rows: rows.docs.len(), values: at_most };
        }
        let mut chunk = Chunk { rows: 0, values: 0 };
        for &doc in rows.docs {
            let values = chunk.values + column.values(doc).len();
            if values > CHUNK_VALUES && chunk.rows > 0 {
                break;
            }
            chunk = Chunk { rows: chunk.rows + 1, values };
        }
        chunk
    }

    /// The most values that any row of the view has.
    pub fn max_values(&self) -> Result<usize> {
        let Some(field) = self.field() else { return Ok(0) };
        if self.source.script.is_some() {
            // That is not known before the script runs.
            return Ok(usize::MAX);
        }
        (0..self.searcher.view().segments().len()).try_fold(0, |most, ord| {
            Ok(self.searcher.any_column(ord, field)?.map_or(0, |it| it.max_values()).max(most))
        })
    }

    /// Fills `self.batch`.
    #[inline]
    pub fn read(&mut self, rows: &Rows) {
        let breaker = self.searcher.breaker();
        match &mut self.evaluator {
            Some(evaluator) => self.batch.compute(evaluator, rows, breaker),
            None => self.batch.read(self.column.as_deref(), rows),
        }
        if let Some(Err(failure)) = self.computed.as_ref().map(|it| it.check(rows.docs)) {
            breaker.fail(failure);
        }
        let mut keys = std::mem::take(&mut self.batch.keys);
        self.to_keys(&mut keys);
        self.batch.keys = keys;
        if let Some(missing) = self.missing {
            self.batch.fill_gaps(rows.docs.len(), missing);
        }
    }

    /// Turns what the segment's column holds into keys.
    #[inline]
    fn to_keys(&self, values: &mut [u64]) {
        match &self.domain {
            KeyDomain::Numbers(format) => convert(&self.source.column, *format, values),
            KeyDomain::Terms { dictionary, inserted } => {
                dictionary.globalize(self.segment, values);
                if let Some((at, _)) = inserted {
                    values.iter_mut().for_each(|key| *key += u64::from(*key >= *at));
                }
            }
            KeyDomain::Hashes(hashes) => {
                let hashes = hashes.as_ref().map_or(&[][..], |hashes| hashes);
                values.iter_mut().for_each(|key| *key = hashes[*key as usize]);
            }
        }
    }

    /// The column that the keys come from, if they are in the order of its values.
    fn ordered_column(&self) -> Option<&NumericColumn> {
        let is_ordered = matches!(
            self.source.column,
            Column::Numbers { .. } | Column::Nanos { .. } | Column::Bytes { .. }
        ) && !matches!(self.domain, KeyDomain::Hashes(_));
        self.column.as_deref().filter(|_| is_ordered && self.source.script.is_none())
    }

    /// Bounds on the keys of `rows` from the zone map, if each has exactly one.
    #[inline]
    pub fn bounds_of(&self, rows: &Rows) -> Option<(u64, u64)> {
        let column = self
            .ordered_column()
            .filter(|it| it.is_dense() && rows.ascends && rows.docs.len() > 1)?;
        let mut ends: [_; 2] = column.bounds_in(*rows.docs.first()?..rows.docs.last()? + 1)?.into();
        self.to_keys(&mut ends);
        Some(ends.into())
    }

    /// How many numbers the segment has, and if there are any, the least and the greatest. `None` if
    /// that is not known without reading them.
    pub fn segment_summary(&self) -> Option<(u64, Option<[f64; 2]>)> {
        let column = self.ordered_column().filter(|it| it.is_dense() || self.missing.is_none())?;
        let zones = column.zones().iter().flatten().copied();
        let ends =
            zones.reduce(|left, right| (left.0.min(right.0), left.1.max(right.1))).map(|ends| {
                let mut ends: [_; 2] = ends.into();
                self.to_keys(&mut ends);
                ends.map(|key| self.format().to_f64(key))
            });
        Some((column.value_count().into(), ends))
    }

    /// Fills `self.batch` with each of the segment's terms, and returns how many rows have each. `None`
    /// if its dictionary does not say, or is so large that the rows are quicker to read.
    pub fn read_terms(&mut self) -> Result<Option<Vec<u32>>> {
        let segment = self.searcher.view().segment(self.segment);
        let (Column::Bytes { field }, None) = (&self.source.column, &self.source.script) else {
            return Ok(None);
        };
        let Some((column, postings)) =
            segment.column_of_postings(field)?.zip(segment.inverted(field)?)
        else {
            return Ok(None);
        };
        let count = column.term_count();
        let is_quicker = count * ROWS_PER_TERM <= column.ordinals().value_count().into();
        if !is_quicker
            || count > CHUNK_VALUES as u64
            || self.missing.is_some() && !column.ordinals().is_dense()
        {
            return Ok(None);
        }
        let (mut terms, mut counts) = (postings.terms.stream()?, Vec::new());
        while let Some((term, info)) = terms.next()? {
            self.budget.step(term.len())?;
            counts.push(info.doc_freq);
        }
        let mut keys: Vec<_> = (0..count).collect();
        self.to_keys(&mut keys);
        self.batch.set_aligned(keys);
        Ok(Some(counts))
    }

    /// The segment's ordinals and the hash of each, if the keys are those hashes and nothing else.
    pub fn hashed_terms(&self) -> Option<(&NumericColumn, &[u64])> {
        let KeyDomain::Hashes(Some(hashes)) = &self.domain else { return None };
        let is_plain = self.missing.is_none() && self.source.script.is_none();
        self.column.as_deref().filter(|_| is_plain).map(|column| (column, &hashes[..]))
    }

    /// Replaces `floats` with the numbers in `self.batch`.
    #[inline]
    pub fn floats(&self, floats: &mut Vec<f64>) {
        floats.resize(self.batch.keys.len(), 0.0);
        decode_all(self.format(), &self.batch.keys, floats);
    }

    /// Replaces each key in `self.batch` with its hash. Needs [`Self::hashed`].
    pub fn hashes(&mut self) {
        match &self.domain {
            KeyDomain::Numbers(_) => self.batch.keys.iter_mut().for_each(|key| *key = mix(*key)),
            // The field is not mapped, so every key is that of `missing`.
            KeyDomain::Terms { inserted: Some((_, term)), .. } => {
                self.batch.keys.fill(hash_term(term))
            }
            KeyDomain::Terms { .. } | KeyDomain::Hashes(_) => {}
        }
    }

    /// How keys encode numbers. Ordinals are unsigned.
    pub fn format(&self) -> NumberFormat {
        match self.domain {
            KeyDomain::Numbers(format) => format,
            KeyDomain::Terms { .. } | KeyDomain::Hashes(_) => NumberFormat::Unsigned,
        }
    }

    /// The least and greatest key that any row can have, if that is known.
    pub fn bounds(&self) -> Result<Option<(u64, u64)>> {
        let mut ends = match (&self.domain, &self.source.column) {
            (KeyDomain::Terms { dictionary, .. }, _) => return Ok(Some((0, dictionary.count()))),
            _ if self.source.script.is_some() => return Ok(None),
            (_, Column::Numbers { field, .. } | Column::Nanos { field }) => self
                .searcher
                .view()
                .number_range(field)?
                .map_or(Vec::new(), |(min, max)| vec![min, max]),
            _ => return Ok(None),
        };
        convert(&self.source.column, self.format(), &mut ends);
        ends.extend(self.missing);
        Ok(ends.iter().copied().min().zip(ends.iter().copied().max()))
    }

    /// The keys that stand for `value`. If none does, the range is empty and lies where one would.
    pub fn locate(&self, value: &SortValue) -> Result<Range<u128>> {
        Ok(match (&self.domain, value) {
            (KeyDomain::Numbers(format), _) => locate(value, |key| number(*format, key)),
            (KeyDomain::Terms { inserted: Some((at, term)), .. }, SortValue::Bytes(wanted))
                if term == wanted =>
            {
                u128::from(*at)..u128::from(*at) + 1
            }
            (KeyDomain::Terms { dictionary, inserted }, SortValue::Bytes(wanted)) => {
                let found = dictionary.locate(wanted)?;
                let shift = inserted.is_some_and(|(_, term)| term < &wanted[..]);
                let start = u128::from(found.unwrap_or_else(|at| at)) + u128::from(shift);
                start..start + u128::from(found.is_ok())
            }
            (_, SortValue::Highest) => KEYS_END..KEYS_END,
            _ => 0..0,
        })
    }

    /// The value that each key stands for.
    pub fn resolve(&self, keys: &[u64]) -> Result<Vec<SortValue>> {
        let KeyDomain::Terms { dictionary, inserted } = &self.domain else {
            return Ok(keys.iter().map(|&key| number(self.format(), key)).collect());
        };
        let (at, term) = inserted.unwrap_or((u64::MAX, &[]));
        let mut indexes: Vec<_> = (0..keys.len()).filter(|&index| keys[index] != at).collect();
        indexes.sort_unstable_by_key(|&index| keys[index]);
        let ordinals: Vec<_> =
            indexes.iter().map(|&index| keys[index] - u64::from(keys[index] > at)).collect();
        self.budget.take_for_result((keys.len() - indexes.len()) * term.len())?;
        let placeholder =
            |&key: &u64| SortValue::Bytes(if key == at { term.to_vec() } else { Vec::new() });
        let mut values: Vec<_> = keys.iter().map(placeholder).collect();
        for (ordinals, indexes) in ordinals.chunks(TERMS_AT_ONCE).zip(indexes.chunks(TERMS_AT_ONCE))
        {
            let mut bytes = 0;
            dictionary.terms(ordinals, |nth, term| {
                bytes += term.len();
                values[indexes[nth]] = SortValue::Bytes(term.to_vec());
            })?;
            self.budget.take_for_result(bytes)?;
        }
        Ok(values)
    }

    /// A row can hold a number twice, but not a term.
    fn has_distinct_keys(&self) -> bool {
        matches!(self.domain, KeyDomain::Terms { .. })
    }

    /// Whether `test` accepts each term, by key. Empty if the values are numbers.
    fn test_terms(&self, test: impl Fn(&[u8]) -> bool) -> Result<Vec<bool>> {
        let KeyDomain::Terms { dictionary, inserted } = &self.domain else { return Ok(Vec::new()) };
        self.budget.take(dictionary.count() as usize)?;
        let mut accepted = dictionary.map_terms(&self.budget, &test)?;
        if let Some((at, term)) = inserted {
            accepted.insert(*at as usize, test(term));
        }
        Ok(accepted)
    }

    fn field(&self) -> Option<&'a str> {
        match &self.source.column {
            Column::Unmapped => None,
            Column::Numbers { field, .. }
            | Column::Nanos { field }
            | Column::Bytes { field }
            | Column::Distances { field, .. }
            | Column::Intervals { field, .. } => Some(field),
        }
    }
}

vectorized! {
    fn decode_all(format: NumberFormat, keys: &[u64], floats: &mut [f64]) {
        let pairs = floats.iter_mut().zip(keys);
        match format {
            NumberFormat::Float => pairs.for_each(|(float, key)| *float = decode_f64(*key)),
            NumberFormat::Signed => pairs.for_each(|(float, key)| *float = decode_i64(*key) as f64),
            _ => pairs.for_each(|(float, key)| *float = *key as f64),
        }
    }
}

/// Turns what a column holds into keys of the format `to`.
#[inline]
fn convert(column: &Column, to: NumberFormat, values: &mut [u64]) {
    let values = values.iter_mut();
    match column {
        Column::Numbers { format, .. } if *format != to => {
            values.for_each(|value| *value = encode_f64(format.to_f64(*value)));
        }
        Column::Nanos { .. } => {
            values.for_each(|value| *value = encode_i64(decode_i64(*value) / NANOS_PER_MILLI));
        }
        Column::Distances { origin, unit_meters, is_plane, .. } => {
            let meters = if *is_plane { Point::plane_meters_to } else { Point::meters_to };
            values
                .for_each(|it| *it = encode_f64(meters(*origin, Point::decode(*it)) / unit_meters));
        }
        _ => {}
    }
}

fn number(format: NumberFormat, key: u64) -> SortValue {
    match format {
        NumberFormat::Signed => SortValue::Integer(decode_i64(key).into()),
        NumberFormat::Unsigned => SortValue::Integer(key.into()),
        _ => SortValue::Float(decode_f64(key)),
    }
}

/// The keys that `decode`, which keeps their order, turns into `value`.
fn locate(value: &SortValue, decode: impl Fn(u64) -> SortValue) -> Range<u128> {
    let first_not = |is_before: fn(&SortValue, &SortValue) -> bool| {
        let (mut low, mut high) = (0, KEYS_END);
        while low < high {
            let middle = u128::midpoint(low, high);
            if is_before(&decode(middle as u64), value) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    };
    first_not(SortValue::lt)..first_not(SortValue::le)
}

/// Stafford's ninth mixer, which also decides the partitions of numbers in Elasticsearch.
#[inline]
pub(super) fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 32).wrapping_mul(0x4cd6_944c_5cc2_0b6d);
    let value = (value ^ value >> 29).wrapping_mul(0xfc12_c5b1_9d32_59e9);
    value ^ value >> 32
}
