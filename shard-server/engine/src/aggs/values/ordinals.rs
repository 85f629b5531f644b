//! Numbers the byte strings of a field in order, across all the segments of a view.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::segment::{ByteStrings, View};

/// Built on a field's first aggregation, and dropped with the view.
#[derive(Default)]
pub(crate) struct OrdinalsCache(Mutex<HashMap<String, Slot>>);

/// Locked while it is built, so that searches which come together build it once.
type Slot = Arc<Mutex<Option<Arc<GlobalOrdinals>>>>;

#[derive(Default)]
struct GlobalOrdinals {
    count: u64,
    /// For each segment, the global ordinal of each of its own. Empty where they are the same.
    maps: Vec<Vec<u32>>,
    hashes: OnceLock<Vec<u64>>,
}

/// The byte strings of a field, and their global ordinals.
pub(super) struct Dictionary<'a> {
    segments: Vec<Option<&'a ByteStrings>>,
    global: Arc<GlobalOrdinals>,
}

impl<'a> Dictionary<'a> {
    pub fn empty() -> Self {
        Self { segments: Vec::new(), global: Arc::default() }
    }

    pub fn open(view: &'a View, field: &str) -> io::Result<Self> {
        let segments = view.segments().iter().map(|live| live.segment.byte_strings(field));
        let segments = segments.collect::<io::Result<Vec<_>>>()?;
        if segments.iter().all(Option::is_none) {
            return Ok(Self::empty());
        }
        let slot = view.ordinals_cache().0.lock().entry(field.to_owned()).or_default().clone();
        let global = match &mut *slot.lock() {
            Some(built) => built.clone(),
            unbuilt => unbuilt.insert(Arc::new(GlobalOrdinals::build(&segments)?)).clone(),
        };
        Ok(Self { segments, global })
    }

    pub fn count(&self) -> u64 {
        self.global.count
    }

    /// Turns a segment's ordinals into global ones.
    #[inline]
    pub fn globalize(&self, ord: usize, ordinals: &mut [u64]) {
        if let Some(map) = self.global.maps.get(ord).filter(|map| !map.is_empty()) {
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

    /// Calls `each` with every place in `ordinals`, which ascend, and its term.
    pub fn terms(&self, ordinals: &[u64], mut each: impl FnMut(usize, &[u8])) -> io::Result<()> {
        let mut pending: Vec<usize> = (0..ordinals.len()).collect();
        for (strings, map) in self.each_segment() {
            let (mut places, mut locals) = (Vec::new(), Vec::new());
            pending.retain(|&place| {
                let local = match map {
                    [] => Some(ordinals[place]).filter(|it| *it < strings.term_count()),
                    _ => map.binary_search(&(ordinals[place] as u32)).ok().map(|it| it as u64),
                };
                places.extend(local.map(|_| place));
                locals.extend(local);
                local.is_none()
            });
            let mut places = places.into_iter();
            strings
                .terms(&locals, |term| places.next().into_iter().for_each(|at| each(at, term)))?;
            if pending.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// What `work` makes of each term, by ordinal.
    pub fn map_terms<T: Clone + Default>(&self, work: impl Fn(&[u8]) -> T) -> io::Result<Vec<T>> {
        let mut results = vec![T::default(); self.count() as usize];
        for (strings, map) in self.each_segment() {
            strings
                .all_terms(|local, term| results[to_global(map, local) as usize] = work(term))?;
        }
        Ok(results)
    }

    pub fn hashes(&self) -> io::Result<&[u64]> {
        if let Some(hashes) = self.global.hashes.get() {
            return Ok(hashes);
        }
        let hashes = self.map_terms(hash_term)?;
        Ok(self.global.hashes.get_or_init(|| hashes))
    }

    fn each_segment(&self) -> impl Iterator<Item = (&'a ByteStrings, &[u32])> {
        let segments = self.segments.iter().zip(&self.global.maps);
        segments.filter_map(|(strings, map)| Some(((*strings)?, &map[..])))
    }
}

/// The same on every node, since their sketches merge.
pub(super) fn hash_term(term: &[u8]) -> u64 {
    murmur3::murmur3_x64_128_of_slice(term, 0) as u64
}

fn to_global(map: &[u32], local: u64) -> u64 {
    map.get(local as usize).map_or(local, |&global| global.into())
}

impl GlobalOrdinals {
    fn build(segments: &[Option<&ByteStrings>]) -> io::Result<Self> {
        let mut maps = vec![Vec::new(); segments.len()];
        if let [only] = segments.iter().flatten().collect::<Vec<_>>()[..] {
            return Ok(Self { count: only.term_count(), maps, ..Self::default() });
        }
        let streams = segments.iter().map(|strings| strings.map(ByteStrings::stream).transpose());
        let mut streams = streams.collect::<io::Result<Vec<_>>>()?;
        let mut heads = BinaryHeap::new();
        let mut advance = |heads: &mut BinaryHeap<_>, ord: usize, mut term: Vec<u8>| {
            if let Some(stream) = &mut streams[ord]
                && stream.advance()
            {
                stream.key().clone_into(&mut term);
                heads.push(Reverse((term, ord)));
            }
        };
        (0..segments.len()).for_each(|ord| advance(&mut heads, ord, Vec::new()));
        let mut count = 0;
        while let Some(Reverse((term, ord))) = heads.pop() {
            maps[ord].push(count);
            count += u32::from(heads.peek().is_none_or(|Reverse((next, _))| *next != term));
            advance(&mut heads, ord, term);
        }
        for map in &mut maps {
            if map.last().is_some_and(|&last| last as usize + 1 == map.len()) {
                *map = Vec::new();
            }
        }
        Ok(Self { count: count.into(), maps, ..Self::default() })
    }
}
