//! Sort key readers, like Lucene's `FieldComparator`: each reads one sort key from one segment as a
//! `u64`, where lower sorts first. They handle missing values, sort modes and nested sorts.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::ops::Range;
use std::rc::Rc;

use sakuin_plan::geo::{Area, Point};
use sakuin_plan::number::{decode_f64, decode_i64, encode_f64, encode_i64};
use sakuin_plan::{
    Cast, DocId, IndexSortKey, NestedSort, NumberFormat, SearchAfter, SortKey, SortMode,
    SortSource, SortValue,
};
use smallvec::SmallVec;

use super::hits::long_bytes;
use crate::search::{Breaker, ComputedStrings, Evaluator, Result, ScriptFailure, Searcher};
use crate::segment::{AnyColumn, Bits, NumericColumn, StringColumn};
use crate::simd::select::ascends;
use crate::simd::vectorized;

/// A term's key is a multiple of this. The keys between two terms are for strings that the
/// segment lacks: those below the key's `missing` value, that value, and those above it.
const TERM_STEP: u64 = 4;
/// Terms are read in chunks of this size, and their memory is counted after each.
const TERMS_AT_ONCE: usize = 256;

/// Keys of byte strings are comparable only within their segment. All others are comparable across
/// the view.
pub struct SortKeyReader<'a> {
    sort: &'a SortKey,
    column: Option<AnyColumn<'a>>,
    strings: Option<StringColumn<'a>>,
    script: Option<SortScript<'a>>,
    /// The documents, and the nested objects that count.
    nested: Option<(&'a Bits, Bits)>,
    base: DocId,
    /// The key of `sort.missing`, before `flip`.
    missing: u64,
    flip: u64,
    breaker: Rc<Breaker>,
}

enum SortScript<'a> {
    Numbers(Box<RefCell<Evaluator<'a>>>),
    Strings(Rc<ComputedStrings>),
}

impl<'a> SortKeyReader<'a> {
    pub fn new(searcher: &Searcher<'a>, sort: &'a SortKey, ord: usize) -> Result<Self> {
        let segment = searcher.view().segment(ord);
        let script = match &sort.script {
            Some(values) if values.output.is_bytes() => {
                Some(SortScript::Strings(searcher.computed_strings(values, ord)?))
            }
            Some(values) => Some(SortScript::Numbers(
                RefCell::new(Evaluator::new(searcher, values, ord)?).into(),
            )),
            None => None,
        };
        let (column, strings) = match &sort.source {
            _ if let Some(SortScript::Strings(computed)) = &script => {
                (Some(computed.column().into()), Some(computed.column()))
            }
            _ if script.is_some() => (None, None),
            SortSource::Number { field, .. } | SortSource::Distance { field, .. } => {
                (segment.numbers(field)?.map(AnyColumn::Stored), None)
            }
            SortSource::Bytes { field } => {
                let strings = searcher.byte_strings(ord, field)?;
                (strings.clone().map(AnyColumn::from), strings)
            }
            _ => (None, None),
        };
        let nested = sort.nested.as_deref().zip(segment.rows_at(None));
        let nested =
            nested.map(|(nested, roots)| Result::<_>::Ok((roots, objects(searcher, nested, ord)?)));
        let (base, flip) = (searcher.view().base(ord), if sort.descending { u64::MAX } else { 0 });
        let (nested, breaker) = (nested.transpose()?, searcher.breaker().clone());
        let mut reader =
            Self { sort, column, strings, script, nested, base, missing: 0, flip, breaker };
        reader.missing = reader.locate(&sort.missing)?.0 ^ flip;
        Ok(reader)
    }

    pub fn all(searcher: &Searcher<'a>, keys: &'a [SortKey], ord: usize) -> Result<Vec<Self>> {
        keys.iter().map(|key| Self::new(searcher, key, ord)).collect()
    }

    #[inline]
    pub fn key(&self, doc: DocId, score: f32) -> u64 {
        let unflipped = match self.sort.source {
            SortSource::Score => encode_f64(score.into()),
            SortSource::Doc { base } => encode_i64(base.wrapping_add((self.base + doc).into())),
            _ if let Some(script) = &self.script => {
                self.computed(script, doc, score).unwrap_or(self.missing)
            }
            _ => self
                .column
                .as_deref()
                .and_then(|column| self.read(column, doc))
                .unwrap_or(self.missing),
        };
        unflipped ^ self.flip
    }

    /// Replaces `keys` with one for each of `docs`. `scores` may be empty unless it is the key.
    pub(crate) fn read_many(&self, docs: &[DocId], scores: &[f32], keys: &mut Vec<u64>) {
        if let (Some(SortScript::Numbers(evaluator)), None) = (&self.script, &self.sort.nested) {
            return self.compute_many(&mut evaluator.borrow_mut(), docs, scores, keys);
        }
        match self.column.as_deref().filter(|_| self.keeps_order()) {
            Some(column) if column.is_dense() && ascends(docs) => {
                column.read_dense(docs, keys);
                self.convert_all(keys);
            }
            Some(column)
                if !column.is_multivalued()
                    || matches!(self.sort.mode, SortMode::Min | SortMode::Max) =>
            {
                keys.clear();
                keys.resize(docs.len(), self.missing ^ self.flip);
                let (keys, is_greatest) = (&mut keys[..], self.sort.mode == SortMode::Max);
                column.each_end(docs, is_greatest, |at, value| {
                    keys[at] = self.convert(value) ^ self.flip
                });
            }
            _ => {
                let scores = scores.iter().copied().chain(std::iter::repeat(0.0));
                keys.clear();
                keys.extend(docs.iter().zip(scores).map(|(doc, score)| self.key(*doc, score)));
            }
        }
    }

    /// Like `read_many`, but a key that is above `worst` may be any that is.
    pub(super) fn read_up_to(
        &self,
        worst: u64,
        docs: &[DocId],
        scores: &[f32],
        keys: &mut Vec<u64>,
    ) {
        let (SortSource::Distance { origins, unit_meters, .. }, Some(column)) =
            (&self.sort.source, self.column.as_deref())
        else {
            return self.read_many(docs, scores, keys);
        };
        let is_plain =
            self.script.is_none() && self.sort.nested.is_none() && !column.is_multivalued();
        let (&[center], true) = (&origins[..], is_plain) else {
            return self.read_many(docs, scores, keys);
        };
        // Testing a box is many times quicker than computing a distance.
        let meters =
            Some(decode_f64(worst) * unit_meters).filter(|it| it.is_finite() && self.flip == 0);
        let near = meters.map(|meters| Area::Circle { center, meters }.bounds());
        keys.clear();
        keys.resize(docs.len(), self.missing ^ self.flip);
        column.each_end(docs, false, |at, point| {
            keys[at] = match near.is_none_or(|near| near.contains(point)) {
                true => {
                    encode_f64(center.meters_to(Point::decode(point)) / unit_meters) ^ self.flip
                }
                false => u64::MAX,
            }
        });
    }

    fn convert_all(&self, values: &mut [u64]) {
        match self.sort.source {
            _ if self.is_key_as_stored() => flip_all(values, self.flip),
            SortSource::Number { .. } => {
                values.iter_mut().for_each(|it| *it = self.convert(*it) ^ self.flip)
            }
            _ => values
                .iter_mut()
                .for_each(|ordinal| *ordinal = ((*ordinal + 1) * TERM_STEP) ^ self.flip),
        }
    }

    fn compute_many(
        &self,
        evaluator: &mut Evaluator,
        docs: &[DocId],
        scores: &[f32],
        keys: &mut Vec<u64>,
    ) {
        let scores: Vec<_> = scores.iter().map(|score| f64::from(*score)).collect();
        let (mut owners, mut values) = (Vec::new(), Vec::new());
        let stop = &mut |_, failure| {
            self.fail(failure);
            self.breaker.check_intact()
        };
        keys.clear();
        keys.resize(docs.len(), self.missing ^ self.flip);
        let mut set = |at: usize, values: &[u64]| {
            keys[at] = self.combine(values.into()).unwrap_or(self.missing) ^ self.flip;
        };
        match self
            .breaker
            .check_intact()
            .and_then(|()| evaluator.read((docs, &scores), (&mut owners, &mut values), stop))
        {
            Ok(true) if self.is_key_as_stored() => {
                keys.iter_mut().zip(values).for_each(|(key, value)| *key = value ^ self.flip)
            }
            Ok(true) => values.chunks(1).enumerate().for_each(|(at, value)| set(at, value)),
            Ok(false) => {
                let mut rest = &values[..];
                for run in owners.chunk_by(u32::eq) {
                    set(run[0] as usize, rest.split_off(..run.len()).unwrap_or_default());
                }
            }
            Err(_) => self.breaker.note_wrong_key(),
        }
    }

    fn computed(&self, script: &SortScript, doc: DocId, score: f32) -> Option<u64> {
        self.breaker.check_intact().inspect_err(|_| self.breaker.note_wrong_key()).ok()?;
        let rows: SmallVec<[DocId; 8]> = match (&self.nested, &self.sort.nested) {
            (Some((roots, objects)), Some(nested)) => {
                let most = nested.max_children.map_or(usize::MAX, |most| most as usize);
                objects.iter_in(roots.gap_before(doc)).take(most).collect()
            }
            (None, Some(_)) => return None,
            (_, None) => [doc].into_iter().collect(),
        };
        let mut values = Vec::new();
        let outcome = match script {
            SortScript::Strings(computed) => {
                return computed
                    .check(&rows)
                    .map_err(|it| self.fail(it))
                    .ok()
                    .and_then(|()| self.read(self.column.as_deref()?, doc));
            }
            SortScript::Numbers(evaluator) => rows.iter().try_for_each(|row| {
                evaluator.borrow_mut().numbers(*row, score.into(), &mut values)
            }),
        };
        outcome
            .map_err(|failure| self.fail(failure))
            .ok()
            .and_then(|()| self.combine(values.into()))
    }

    fn fail(&self, failure: ScriptFailure) {
        self.breaker.fail(failure);
        self.breaker.note_wrong_key();
    }

    /// The least and greatest key that these documents may have, by the zone map.
    #[inline]
    pub(crate) fn bounds_in(&self, docs: Range<DocId>) -> (u64, u64) {
        let (first, second) = match (&self.sort.source, self.column.as_deref()) {
            (SortSource::Doc { .. }, _) => {
                let (first, last) = (docs.start, docs.end.saturating_sub(1));
                (self.key(first, 0.0) ^ self.flip, self.key(last, 0.0) ^ self.flip)
            }
            _ if !self.keeps_order() => (0, u64::MAX),
            (_, column) => match column.and_then(|c| Some((c.is_dense(), c.bounds_in(docs)?))) {
                Some((true, (min, max))) => (self.convert(min), self.convert(max)),
                Some((_, (min, max))) => {
                    (self.convert(min).min(self.missing), self.convert(max).max(self.missing))
                }
                None => (self.missing, self.missing),
            },
        };
        let (first, second) = (first ^ self.flip, second ^ self.flip);
        (first.min(second), first.max(second))
    }

    /// Whether these keys order the segment's documents exactly as the index's key does.
    pub(super) fn sorts_like(&self, index: &IndexSortKey) -> bool {
        let (SortSource::Number { field, .. } | SortSource::Bytes { field }) = &self.sort.source
        else {
            return false;
        };
        let is_plain = self.keeps_order() && (self.is_key_as_stored() || self.strings.is_some());
        let Some(column) = self.column.as_deref().filter(|_| is_plain) else { return false };
        let mode = if index.by_max { SortMode::Max } else { SortMode::Min };
        let [first, last] = [column.min(), column.max()].map(|it| self.convert(it) ^ self.flip);
        let places_missing_alike = match (self.missing ^ self.flip, index.missing_first) {
            (missing, true) => missing == 0 || missing < first.min(last),
            (missing, false) => missing == u64::MAX || missing > first.max(last),
        };
        *field == index.field
            && self.sort.descending == index.descending
            && (self.sort.mode == mode || !column.is_multivalued())
            && (places_missing_alike || column.is_dense())
    }

    fn is_key_as_stored(&self) -> bool {
        let SortSource::Number { format, cast, .. } = self.sort.source else { return false };
        cast == Cast::None && !matches!(format, NumberFormat::Scaled(_))
    }

    /// Whether a document's key lies between those of its own least and greatest value.
    fn keeps_order(&self) -> bool {
        let is_computed =
            matches!(self.sort.source, SortSource::Score | SortSource::Distance { .. });
        !is_computed
            && self.script.is_none()
            && self.sort.nested.is_none()
            && self.sort.mode != SortMode::Sum
    }

    fn read(&self, column: &NumericColumn, doc: DocId) -> Option<u64> {
        if self.keeps_order() {
            match self.sort.mode {
                SortMode::Min => return column.values(doc).next().map(|value| self.convert(value)),
                SortMode::Max => {
                    return column.values(doc).next_back().map(|value| self.convert(value));
                }
                _ => {}
            }
        }
        if self.breaker.has_wrong_keys() {
            return None;
        }
        let values: SmallVec<[u64; 8]> = match (&self.nested, &self.sort.nested) {
            (Some((roots, objects)), Some(nested)) => {
                let most = nested.max_children.map_or(usize::MAX, |most| most as usize);
                let rows = objects.iter_in(roots.gap_before(doc)).take(most);
                rows.flat_map(|row| column.values(row)).collect()
            }
            (None, Some(_)) => return None,
            (_, None) => column.values(doc).collect(),
        };
        let origins = match &self.sort.source {
            SortSource::Distance { origins, .. } => origins.len(),
            _ => 0,
        };
        let count = values.len() * origins.max(1);
        if count > values.inline_size() {
            return self.combine_many(values, count);
        }
        self.combine(values)
    }

    /// Like `combine`, but counts the work and memory. `count` is how many numbers will be
    /// combined.
    fn combine_many(&self, values: SmallVec<[u64; 8]>, count: usize) -> Option<u64> {
        let kept = if self.sort.mode == SortMode::Median { count } else { 0 };
        let bytes = (values.len() + 2 * kept) * size_of::<u64>();
        let key = self.breaker.tracker.scoped(|| {
            let is_refused = self.breaker.trips(count) || self.breaker.trips_on_bytes(bytes);
            if is_refused { None } else { self.combine(values) }
        });
        if self.breaker.check_intact().is_err() {
            self.breaker.note_wrong_key();
        }
        key
    }

    fn combine(&self, mut values: SmallVec<[u64; 8]>) -> Option<u64> {
        if let SortSource::Distance { origins, unit_meters, .. } = &self.sort.source {
            let goes_on = |_: &&u64| origins.len() == 1 || !self.trips(origins.len());
            let points = values.iter().take_while(goes_on).map(|value| Point::decode(*value));
            let meters =
                points.flat_map(|point| origins.iter().map(move |from| from.meters_to(point)));
            return select_by_mode(meters, self.sort.mode)
                .map(|meters| encode_f64(meters / unit_meters));
        }
        values.iter_mut().for_each(|value| *value = self.convert(*value));
        values.sort_unstable();
        let (first, last) = (*values.first()?, *values.last()?);
        let middle = &values[(values.len() - 1) / 2..=values.len() / 2];
        let (zero, summed) = match (self.domain(), self.sort.mode) {
            (_, SortMode::Max) => return Some(last),
            (KeyDomain::Terms | KeyDomain::Constant, _) | (_, SortMode::Min) => return Some(first),
            (KeyDomain::Float, mode) => {
                return select_by_mode(values.into_iter().map(decode_f64), mode).map(encode_f64);
            }
            (KeyDomain::Integer { zero }, SortMode::Median) => (i128::from(zero), middle),
            (KeyDomain::Integer { zero }, _) => (i128::from(zero), &values[..]),
        };
        let sum: i128 = summed.iter().map(|value| i128::from(*value) - zero).sum();
        let count = if self.sort.mode == SortMode::Sum { 1 } else { summed.len() as i128 };
        let rounded = (2 * sum + count).div_euclid(2 * count);
        Some((rounded + zero).clamp(0, u64::MAX.into()) as u64)
    }

    fn trips(&self, steps: usize) -> bool {
        let has_tripped = self.breaker.trips(steps);
        if has_tripped {
            self.breaker.note_wrong_key();
        }
        has_tripped
    }

    /// From a column's value to its key, before `flip`.
    #[inline]
    fn convert(&self, value: u64) -> u64 {
        let SortSource::Number { format, cast, .. } = self.sort.source else {
            return (value + 1) * TERM_STEP;
        };
        match (cast, format) {
            (Cast::Float, _) | (Cast::None, NumberFormat::Scaled(_)) => {
                encode_f64(format.to_f64(value))
            }
            (Cast::None, _) => value,
            (Cast::Integer { multiply, divide }, _) => {
                let whole = match format {
                    NumberFormat::Signed => decode_i64(value),
                    NumberFormat::Unsigned => value.try_into().unwrap_or(i64::MAX),
                    _ => format.to_f64(value) as i64,
                };
                encode_i64(whole.saturating_mul(multiply).div_euclid(divide.max(1)))
            }
        }
    }

    fn domain(&self) -> KeyDomain {
        KeyDomain::of(&self.sort.source)
    }

    /// The key nearest to `value`, and on which side of it `value` sorts.
    pub(super) fn locate(&self, value: &SortValue) -> Result<(u64, Ordering)> {
        let (key, side) = match (self.domain(), value) {
            (KeyDomain::Constant, _) => (0, value.cmp(&self.sort.missing)),
            (KeyDomain::Terms, SortValue::Bytes(term)) => {
                let found =
                    self.strings.as_ref().map(|strings| strings.locate(term)).transpose()?;
                let key = match found.unwrap_or(Err(0)) {
                    Ok(ordinal) => self.convert(ordinal),
                    Err(next) => (next * TERM_STEP + 2)
                        .wrapping_add_signed(value.cmp(&self.sort.missing) as i64),
                };
                (key, Ordering::Equal)
            }
            (KeyDomain::Terms, SortValue::Highest) => (u64::MAX, Ordering::Equal),
            (KeyDomain::Terms, _) => (0, value.cmp(&SortValue::Lowest)),
            (domain, _) => {
                // A score is a float, which a client sends back in its shortest decimal form.
                let value = match (&self.sort.source, value) {
                    (SortSource::Score, SortValue::Float(score)) => {
                        &SortValue::Float(f64::from(*score as f32))
                    }
                    _ => value,
                };
                let key = domain.nearest(value);
                (key, value.cmp(&number_at(self.sort, key ^ self.flip)))
            }
        };
        Ok((key ^ self.flip, if self.sort.descending { side.reverse() } else { side }))
    }

    pub fn value(&self, key: u64) -> Result<SortValue> {
        Ok(self.values(&[key])?.swap_remove(0))
    }

    /// The values of documents' keys, which must ascend.
    pub fn values(&self, keys: &[u64]) -> Result<Vec<SortValue>> {
        if !matches!(self.domain(), KeyDomain::Terms) {
            return Ok(keys.iter().map(|key| number_at(self.sort, *key)).collect());
        }
        let is_term = |key: &u64| key.is_multiple_of(TERM_STEP) && *key > 0;
        let unflipped = || keys.iter().map(|key| key ^ self.flip);
        let mut ordinals: Vec<_> =
            unflipped().filter(is_term).map(|key| key / TERM_STEP - 1).collect();
        ordinals.sort_unstable();
        let mut terms = Vec::with_capacity(ordinals.len());
        if let Some(strings) = &self.strings {
            for ordinals in ordinals.chunks(TERMS_AT_ONCE) {
                let known = terms.len();
                strings.terms(ordinals, |term| terms.push(SortValue::Bytes(term.to_vec())))?;
                self.breaker.tracker.take(terms[known..].iter().map(long_bytes).sum())?;
            }
        }
        if !self.sort.descending {
            terms.reverse();
        }
        let value = |key| is_term(&key).then(|| terms.pop()).flatten();
        Ok(unflipped().map(value).map(|v| v.unwrap_or_else(|| self.sort.missing.clone())).collect())
    }
}

vectorized! {
    fn flip_all(keys: &mut [u64], flip: u64) {
        keys.iter_mut().for_each(|key| *key ^= flip);
    }
}

/// Writes the lowest keys that sort after `after`, and returns the first document number that is a
/// hit among those that tie with them.
pub(super) fn first_after(
    readers: &[SortKeyReader<'_>],
    after: &SearchAfter,
    keys: &mut [u64],
) -> Result<DocId> {
    for (at, (reader, value)) in readers.iter().zip(&after.values).enumerate() {
        let (key, side) = reader.locate(value)?;
        keys[at] = key;
        if side.is_ne() {
            keys[at + 1..].fill(if side.is_lt() { 0 } else { u64::MAX });
            return Ok(if side.is_lt() { 0 } else { DocId::MAX });
        }
    }
    Ok(after.ties_from)
}

/// The type of value that keys encode.
#[derive(Clone, Copy)]
enum KeyDomain {
    Integer { zero: u64 },
    Float,
    Terms,
    Constant,
}

impl KeyDomain {
    fn of(source: &SortSource) -> Self {
        match source {
            SortSource::Doc { .. }
            | SortSource::Number { cast: Cast::Integer { .. }, .. }
            | SortSource::Number { cast: Cast::None, format: NumberFormat::Signed, .. } => {
                Self::Integer { zero: encode_i64(0) }
            }
            SortSource::Number { cast: Cast::None, format: NumberFormat::Unsigned, .. } => {
                Self::Integer { zero: 0 }
            }
            SortSource::Number { .. } | SortSource::Score | SortSource::Distance { .. } => {
                Self::Float
            }
            SortSource::Bytes { .. } => Self::Terms,
            SortSource::Constant => Self::Constant,
        }
    }

    fn nearest(self, value: &SortValue) -> u64 {
        let whole = |value: i128, zero: u64| {
            value.saturating_add(zero.into()).clamp(0, u64::MAX.into()) as u64
        };
        match (self, value) {
            (Self::Integer { zero }, SortValue::Integer(value)) => whole(*value, zero),
            (Self::Integer { zero }, SortValue::Float(value)) => whole(*value as i128, zero),
            (_, SortValue::Integer(value)) => encode_f64(*value as f64),
            (_, SortValue::Float(value)) => encode_f64(*value),
            (_, SortValue::Lowest) => 0,
            (_, SortValue::Bytes(_) | SortValue::Highest) => u64::MAX,
        }
    }
}

/// The value of a key that is not a byte string's.
pub(super) fn number_at(sort: &SortKey, key: u64) -> SortValue {
    let key = if sort.descending { !key } else { key };
    let is_field = !matches!(sort.source, SortSource::Score | SortSource::Doc { .. });
    match (KeyDomain::of(&sort.source), &sort.missing, key) {
        (_, SortValue::Lowest, 0) | (_, SortValue::Highest, u64::MAX) if is_field => {
            sort.missing.clone()
        }
        // Among indices of integers and of floats, a missing value lies beyond every integer.
        (KeyDomain::Integer { .. }, SortValue::Float(f64::NEG_INFINITY), 0)
        | (KeyDomain::Integer { .. }, SortValue::Float(f64::INFINITY), u64::MAX) => {
            sort.missing.clone()
        }
        (KeyDomain::Integer { zero }, ..) => SortValue::Integer(i128::from(key) - i128::from(zero)),
        (KeyDomain::Float, ..) => SortValue::Float(decode_f64(key)),
        (KeyDomain::Terms | KeyDomain::Constant, ..) => sort.missing.clone(),
    }
}

pub(in crate::search) fn select_by_mode(
    values: impl Iterator<Item = f64>,
    mode: SortMode,
) -> Option<f64> {
    match mode {
        SortMode::Min => values.min_by(f64::total_cmp),
        SortMode::Max => values.max_by(f64::total_cmp),
        SortMode::Sum | SortMode::Average => {
            let (sum, count) = values.fold((0.0, 0.0), |(sum, count), it| (sum + it, count + 1.0));
            (count > 0.0).then(|| if mode == SortMode::Sum { sum } else { sum / count })
        }
        SortMode::Median => {
            let mut values: SmallVec<[f64; 8]> = values.collect();
            let (middle, is_even) =
                (values.len().checked_sub(1)? / 2, values.len().is_multiple_of(2));
            let (_, &mut lower, above) = values.select_nth_unstable_by(middle, f64::total_cmp);
            let upper = above.iter().copied().min_by(f64::total_cmp).filter(|_| is_even);
            Some(lower.midpoint(upper.unwrap_or(lower)))
        }
    }
}

/// The objects at the innermost path that pass the filter of every level.
fn objects(searcher: &Searcher<'_>, nested: &NestedSort, ord: usize) -> Result<Bits> {
    let segment = searcher.view().segment(ord);
    let mut outer: Option<(&Bits, Bits)> = None;
    for (path, filter) in &nested.levels {
        let Some(rows) = segment.rows_at(Some(path)) else { return Ok(Bits::default()) };
        let filter = filter.as_ref().map(|filter| searcher.matches(filter, ord)).transpose()?;
        let mut passing = rows.clone();
        filter.iter().for_each(|filter| passing.intersect(filter));
        if let Some((parents, passed)) = &outer {
            let mut kept = Bits::new(segment.max_doc());
            let rows = passing
                .iter()
                .filter(|row| parents.next(*row).is_some_and(|it| passed.contains(it)));
            rows.for_each(|row| kept.insert(row));
            passing = kept;
        }
        outer = Some((rows, passing));
    }
    Ok(outer.map(|(_, passing)| passing).unwrap_or_default())
}
