//! Global ordinals: numbers a keyword field's terms in sorted order across all the segments of a
//! view, and caches the mapping from each segment's ordinals.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use sakuin_limits::Tracker;
use sakuin_limits::cache::{Cached, Entry};
use sakuin_plan::ScriptValues;

use crate::aggs::Budget;
use crate::search::{Result, Searcher};
use crate::segment::{ByteStrings, StringColumn};

/// The cost of reading a term, besides its length, in steps between cancellation checks.
const TERM_STEPS: usize = 16;

/// Built on a field's first aggregation, and dropped with the view unless evicted before.
#[derive(Default)]
pub(crate) struct OrdinalsCache(Mutex<HashMap<String, Arc<Cached<GlobalOrdinals>>>>);

impl OrdinalsCache {
    pub fn clear(&self) {
        self.0.lock().clear();
    }

    /// Each field, and the memory of its global ordinals.
    pub fn bytes(&self) -> Vec<(String, usize)> {
        let slots = self.0.lock().clone();
        slots.into_iter().map(|(field, slot)| (field, slot.bytes())).collect()
    }
}

struct GlobalOrdinals {
    count: u64,
    /// For each segment, the global ordinal of each of its own. Empty where they are the same.
    maps: Vec<Vec<u32>>,
}

/// The byte strings of a field, and their global ordinals.
pub(super) struct Dictionary<'a> {
    segments: Vec<Option<StringColumn<'a>>>,
    /// `None` if no segment has the field.
    global: Option<Arc<Entry<GlobalOrdinals>>>,
}

impl<'a> Dictionary<'a> {
    pub fn empty() -> Self {
        Self { segments: Vec::new(), global: None }
    }

    pub fn open(searcher: &Searcher<'a>, field: &str) -> Result<Self> {
        let view = searcher.view();
        let segments = (0..view.segments().len()).map(|ord| searcher.byte_strings(ord, field));
        let segments = segments.collect::<Result<Vec<_>>>()?;
        if segments.iter().all(Option::is_none) {
            return Ok(Self::empty());
        }
        let slot = view.ordinals_cache().0.lock().entry(field.to_owned()).or_default().clone();
        let build = |tracker: &Tracker| GlobalOrdinals::build(&segments, tracker);
        let global = slot.get_or_build(searcher.breaker().cancellation(), build)?;
        Ok(Self { segments, global: Some(global) })
    }

    /// The strings that a script gives in this search.
    pub fn computed(searcher: &Searcher<'a>, script: &Arc<ScriptValues>) -> Result<Self> {
        let column = |ord| Ok(Some(searcher.computed_strings(script, ord)?.column()));
        let segments =
            (0..searcher.view().segments().len()).map(column).collect::<Result<Vec<_>>>()?;
        let build = |tracker: &Tracker| GlobalOrdinals::build(&segments, tracker);
        let global = Cached::default().get_or_build(searcher.breaker().cancellation(), build)?;
        Ok(Self { segments, global: Some(global) })
    }

    pub fn count(&self) -> u64 {
        self.global.as_ref().map_or(0, |global| global.count)
    }

    fn maps(&self) -> &[Vec<u32>] {
        self.global.as_ref().map_or(&[], |global| &global.maps)
    }

    /// Turns a segment's ordinals into global ones.
    #[inline]
    pub fn globalize(&self, ord: usize, ordinals: &mut [u64]) {
        if let Some(map) = self.maps().get(ord).filter(|map| !map.is_empty()) {
            ordinals.iter_mut().for_each(|ordinal| *ordinal = map[*ordinal as usize].into());
        }
    }

    /// The ordinal of `term`, or else the one that it would take.
    pub fn locate(&self, term: &[u8]) -> io::Result<Result<u64, u64>> {
        let mut next = self.count();
        for (strings, map) in self.each_segment() {
            match strings.locate(term)? {
                Ok(local) => return Ok(Ok(to_global(map, local))),
                Err(local) if local < strings.term_count() => {
                    next = next.min(to_global(map, local));
                }
                Err(_) => {}
            }
        }
        Ok(Err(next))
    }

    /// Calls `each` with every index into `ordinals`, which ascend, and its term.
    pub fn terms(&self, ordinals: &[u64], mut each: impl FnMut(usize, &[u8])) -> io::Result<()> {
        let mut pending: Vec<usize> = (0..ordinals.len()).collect();
        for (strings, map) in self.each_segment() {
            let (mut indexes, mut locals) = (Vec::new(), Vec::new());
            pending.retain(|&index| {
                let local = match map {
                    [] => Some(ordinals[index]).filter(|it| *it < strings.term_count()),
                    _ => map.binary_search(&(ordinals[index] as u32)).ok().map(|it| it as u64),
                };
                indexes.extend(local.map(|_| index));
                locals.extend(local);
                local.is_none()
            });
            let mut indexes = indexes.into_iter();
            strings
                .terms(&locals, |term| indexes.next().into_iter().for_each(|at| each(at, term)))?;
            if pending.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Applies `work` to each term. The results are indexed by global ordinal.
    pub fn map_terms<T: Clone + Default>(
        &self,
        budget: &Budget,
        work: impl Fn(&[u8]) -> T,
    ) -> Result<Vec<T>> {
        let mut results = vec![T::default(); self.count() as usize];
        for (strings, map) in self.each_segment() {
            strings.all_terms(|local, term| {
                results[to_global(map, local) as usize] = work(term);
                budget.step(TERM_STEPS + term.len())
            })?;
        }
        Ok(results)
    }

    fn each_segment(&self) -> impl Iterator<Item = (&ByteStrings, &[u32])> {
        let segments = self.segments.iter().zip(self.maps());
        segments.filter_map(|(strings, map)| Some((strings.as_deref()?, &map[..])))
    }
}

/// The hash of each of a segment's terms. They outlive a refresh, as the segment does.
pub(super) fn term_hashes(
    strings: &ByteStrings,
    searcher: &Searcher,
) -> Result<Arc<Entry<Vec<u64>>>> {
    strings.hashes.get_or_build(searcher.breaker().cancellation(), |tracker| {
        let count = strings.term_count() as usize;
        tracker.take(count * size_of::<u64>())?;
        let mut hashes = Vec::with_capacity(count);
        strings.all_terms(|_, term| -> Result<()> {
            hashes.push(hash_term(term));
            Ok(tracker.step(TERM_STEPS + term.len())?)
        })?;
        Ok(hashes)
    })
}

/// The same on every node, since their sketches merge.
pub(super) fn hash_term(term: &[u8]) -> u64 {
    murmur3::murmur3_x64_128_of_slice(term, 0) as u64
}

fn to_global(map: &[u32], local: u64) -> u64 {
    map.get(local as usize).map_or(local, |&global| global.into())
}

impl GlobalOrdinals {
    fn build(segments: &[Option<StringColumn>], tracker: &Tracker) -> Result<Self> {
        if let [only] = segments.iter().flatten().collect::<Vec<_>>()[..] {
            return Ok(Self { count: only.term_count(), maps: vec![Vec::new(); segments.len()] });
        }
        let lens =
            || segments.iter().map(|it| it.as_ref().map_or(0, |it| it.term_count() as usize));
        tracker.take(lens().sum::<usize>() * size_of::<u32>())?;
        let mut maps: Vec<_> = lens().map(Vec::with_capacity).collect();
        let streams = segments.iter().map(|it| it.as_deref().map(ByteStrings::stream).transpose());
        let mut streams = streams.collect::<io::Result<Vec<_>>>()?;
        let mut heads = BinaryHeap::new();
        let mut advance = |heads: &mut BinaryHeap<_>, ord: usize, mut term: Vec<u8>| {
            if let Some(stream) = &mut streams[ord]
                && stream.advance()?
            {
                stream.term().clone_into(&mut term);
                heads.push(Reverse((term, ord)));
            }
            io::Result::Ok(())
        };
        (0..segments.len()).try_for_each(|ord| advance(&mut heads, ord, Vec::new()))?;
        let mut count = 0;
        while let Some(Reverse((term, ord))) = heads.pop() {
            tracker.step(TERM_STEPS + term.len())?;
            maps[ord].push(count);
            count += u32::from(heads.peek().is_none_or(|Reverse((next, _))| *next != term));
            advance(&mut heads, ord, term)?;
        }
        for map in &mut maps {
            if map.last().is_some_and(|&last| last as usize + 1 == map.len()) {
                *map = Vec::new();
            }
        }
        tracker.release_to(maps.iter().map(|map| size_of_val(&map[..])).sum());
        Ok(Self { count: count.into(), maps })
    }
}
