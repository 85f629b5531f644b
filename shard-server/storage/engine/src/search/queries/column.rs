//! Weights for the queries that read columns (doc values) and not postings: numeric ranges and
//! sets, `exists`, geo areas, byte values and range fields.

use std::cell::OnceCell;
use std::io;
use std::ops::{Bound, Range};

use sakuin_plan::geo::{Area, Bounds, Point, polygon_contains};
use sakuin_plan::{Interval, Relation, TermMatcher};

use super::term_set::TERM_STEPS;
use super::{BoxWeight, Setup, Weight};
use crate::search::scorers::{Accepts, BoxScorer, ColumnScorer};
use crate::search::{Result, Searcher};
use crate::segment::{Bits, ByteStrings, NumericColumn, StringColumn};

/// A set of values that span at most this many is tested with a bit set.
const MAX_BIT_SET_SPAN: u64 = 1 << 16;

/// Some of a column's values.
#[derive(Default)]
pub(super) struct Selection<'a> {
    /// Inclusive and ascending. They hold all the selected values.
    ranges: Vec<(u64, u64)>,
    /// Unless there is just one range, and all of it is selected.
    accepts: Option<Accepts<'a>>,
}

impl<'a> Selection<'a> {
    pub fn of_run(ordinals: Range<u64>) -> Self {
        let range = (!ordinals.is_empty()).then(|| (ordinals.start, ordinals.end - 1));
        Self { ranges: range.into_iter().collect(), accepts: None }
    }

    fn of_values(mut values: Vec<u64>) -> Self {
        values.sort_unstable();
        let runs = values.chunk_by(|left, right| right - left <= 1);
        let ranges: Vec<_> = runs.map(|run| (run[0], run[run.len() - 1])).collect();
        let [(min, _), .., (_, max)] = ranges[..] else { return Self { ranges, accepts: None } };
        if max - min >= MAX_BIT_SET_SPAN {
            let accepts = Box::new(move |value| values.binary_search(&value).is_ok());
            return Self { ranges, accepts: Some(accepts) };
        }
        let mut set = Bits::new((max - min) as u32 + 1);
        values.iter().for_each(|value| set.insert((value - min) as u32));
        Self { ranges, accepts: Some(Box::new(move |value| set.contains((value - min) as u32))) }
    }

    pub fn of_ordinals(ordinals: Bits, term_count: u64) -> Self {
        let Some(first) = ordinals.next(0) else { return Self::default() };
        let end = ordinals.gap_before(term_count as u32).start;
        let has_gaps = ordinals.count() < end - first;
        let accepts = has_gaps.then(|| Box::new(move |it: u64| ordinals.contains(it as u32)) as _);
        Self { accepts, ..Self::of_run(first.into()..end.into()) }
    }

    fn of_points(bounds: Bounds, contains: impl Fn(Point) -> bool + 'a) -> Self {
        let accepts =
            Box::new(move |point| bounds.contains(point) && contains(Point::decode(point)));
        Self { ranges: bounds.encoded_ranges(), accepts: Some(accepts) }
    }

    pub fn scorer<'s>(
        &'s self,
        searcher: &'s Searcher<'_>,
        column: &'s NumericColumn,
        candidates: u64,
    ) -> Result<Option<BoxScorer<'s>>> {
        let accepts = self.accepts.as_deref().map(|accepts| Box::new(accepts) as _);
        ColumnScorer::boxed(column, &self.ranges, accepts, candidates, searcher.breaker())
    }
}

pub(super) fn range<'a>(
    searcher: &'a Searcher<'a>,
    field: &'a str,
    min: u64,
    max: u64,
) -> BoxWeight<'a> {
    let selection = Selection { ranges: vec![(min, max)], accepts: None };
    Box::new(NumericColumnWeight { searcher, field, selection })
}

pub(super) fn set<'a>(searcher: &'a Searcher<'a>, field: &'a str, values: &[u64]) -> BoxWeight<'a> {
    Box::new(NumericColumnWeight {
        searcher,
        field,
        selection: Selection::of_values(values.to_vec()),
    })
}

pub(super) fn within<'a>(
    searcher: &'a Searcher<'a>,
    field: &'a str,
    area: &'a Area,
) -> BoxWeight<'a> {
    let selection = Selection::of_points(area.bounds(), move |point| match *area {
        Area::Box { .. } => true,
        Area::Circle { center, meters } => center.meters_to(point) <= meters,
    });
    Box::new(NumericColumnWeight { searcher, field, selection })
}

pub(super) fn within_polygon<'a>(
    searcher: &'a Searcher<'a>,
    field: &'a str,
    corners: &'a [Point],
) -> BoxWeight<'a> {
    let selection = Selection::of_points(Bounds::around(corners), move |point| {
        !searcher.breaker().trips(corners.len()) && polygon_contains(corners, point)
    });
    Box::new(NumericColumnWeight { searcher, field, selection })
}

struct NumericColumnWeight<'a> {
    searcher: &'a Searcher<'a>,
    field: &'a str,
    selection: Selection<'a>,
}

impl Weight for NumericColumnWeight<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        self.scorer_for(ord, u64::MAX)
    }

    fn scorer_for(&self, ord: usize, candidates: u64) -> Result<Option<BoxScorer<'_>>> {
        let column = self.searcher.view().segment(ord).any_column(self.field)?;
        column.map_or(Ok(None), |column| self.selection.scorer(self.searcher, column, candidates))
    }

    fn setup(&self) -> Setup {
        Setup::Index
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        (format!("{}: has a matching value", self.field), Vec::new())
    }
}

/// The ordinals that a matcher accepts, if it is of a kind whose terms are adjacent.
pub(super) fn adjacent_ordinals(
    column: &ByteStrings,
    matcher: &TermMatcher,
) -> io::Result<Option<Range<u64>>> {
    let before = |term: &[u8]| Ok(column.locate(term)?.unwrap_or_else(|next| next));
    let after = |term: &[u8]| Ok(column.locate(term)?.map_or_else(|next| next, |found| found + 1));
    let (start, end): (io::Result<_>, _) = match matcher {
        TermMatcher::AnyOf(_) | TermMatcher::Automaton(_) => return Ok(None),
        TermMatcher::Prefix(prefix) => {
            let last = prefix.iter().rposition(|byte| *byte < u8::MAX);
            let beyond = last.map(|last| [&prefix[..last], &[prefix[last] + 1]].concat());
            (before(prefix), beyond.map_or(Ok(column.term_count()), |term| before(&term)))
        }
        TermMatcher::Range { lower, upper } => (
            match lower {
                Bound::Included(term) => before(term),
                Bound::Excluded(term) => after(term),
                Bound::Unbounded => Ok(0),
            },
            match upper {
                Bound::Included(term) => after(term),
                Bound::Excluded(term) => before(term),
                Bound::Unbounded => Ok(column.term_count()),
            },
        ),
    };
    Ok(Some(start?..end?))
}

pub(super) fn byte_values<'a>(
    searcher: &'a Searcher<'a>,
    field: &'a str,
    matcher: &'a TermMatcher,
) -> BoxWeight<'a> {
    BytesColumnWeight::boxed(searcher, field, move |column| {
        if let Some(ordinals) = adjacent_ordinals(column, matcher)? {
            return Ok(Selection::of_run(ordinals));
        }
        let TermMatcher::AnyOf(terms) = matcher else {
            return accepted(searcher, column, |term| matcher.matches(term));
        };
        let mut ordinals = Vec::new();
        for term in terms {
            searcher.tracker().step(TERM_STEPS)?;
            ordinals.extend(column.locate(term)?);
        }
        searcher.tracker().take(3 * size_of_val(&ordinals[..]))?;
        Ok(Selection::of_values(ordinals))
    })
}

pub(super) fn interval<'a>(searcher: &'a Searcher<'a>, wanted: &'a Interval) -> BoxWeight<'a> {
    let (from, to) = (wanted.lower.as_slice(), wanted.upper.as_slice());
    let accepts = move |value: &[u8]| {
        let (lower, upper) = value.split_at(value.len() / 2);
        match wanted.relation {
            Relation::Intersects => lower <= to && upper >= from,
            Relation::Contains => lower <= from && upper >= to,
            Relation::Within => lower >= from && upper <= to,
        }
    };
    BytesColumnWeight::boxed(searcher, &wanted.field, move |column| {
        accepted(searcher, column, accepts)
    })
}

/// Tests every term.
fn accepted(
    searcher: &Searcher<'_>,
    column: &ByteStrings,
    accepts: impl Fn(&[u8]) -> bool,
) -> Result<Selection<'static>> {
    searcher.tracker().take(column.term_count() as usize / 8)?;
    let mut ordinals = Bits::new(column.term_count() as u32);
    column.all_terms(|ordinal, term| -> Result<()> {
        if accepts(term) {
            ordinals.insert(ordinal as u32);
        }
        Ok(searcher.tracker().step(term.len())?)
    })?;
    Ok(Selection::of_ordinals(ordinals, column.term_count()))
}

type Select<'a> = dyn Fn(&ByteStrings) -> Result<Selection<'static>> + 'a;

/// Selects ordinals from each segment's dictionary, then finds the documents that have one.
struct BytesColumnWeight<'a> {
    searcher: &'a Searcher<'a>,
    field: &'a str,
    select: Box<Select<'a>>,
    selected: Vec<OnceCell<(StringColumn<'a>, Selection<'static>)>>,
}

impl<'a> BytesColumnWeight<'a> {
    fn boxed(
        searcher: &'a Searcher<'a>,
        field: &'a str,
        select: impl Fn(&ByteStrings) -> Result<Selection<'static>> + 'a,
    ) -> BoxWeight<'a> {
        let selected = searcher.view().segments().iter().map(|_| OnceCell::new()).collect();
        Box::new(Self { searcher, field, select: Box::new(select), selected })
    }
}

impl Weight for BytesColumnWeight<'_> {
    fn scorer(&self, ord: usize) -> Result<Option<BoxScorer<'_>>> {
        self.scorer_for(ord, u64::MAX)
    }

    fn scorer_for(&self, ord: usize, candidates: u64) -> Result<Option<BoxScorer<'_>>> {
        let (column, selection) = match self.selected[ord].get() {
            Some(selected) => selected,
            None => {
                let Some(column) = self.searcher.byte_strings(ord, self.field)? else {
                    return Ok(None);
                };
                let selection = (self.select)(&column)?;
                self.selected[ord].get_or_init(|| (column, selection))
            }
        };
        selection.scorer(self.searcher, column.ordinals(), candidates)
    }

    fn setup(&self) -> Setup {
        Setup::Index
    }

    fn describe(&self) -> (String, Vec<&dyn Weight>) {
        (format!("{}: has a matching value", self.field), Vec::new())
    }
}
