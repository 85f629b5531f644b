//! A set of a segment's documents that is a sorted list while it is small, and a bit set otherwise.

use sakuin_plan::DocId;

use super::Bits;

/// A list may hold one document in this many. Beyond that, sorting it costs more than a bit set.
const LIST_DIVISOR: usize = 256;

pub(crate) enum DocIdSet {
    List(Vec<DocId>),
    Bits { bits: Bits, count: u32 },
}

impl DocIdSet {
    pub fn count(&self) -> u32 {
        match self {
            Self::List(docs) => docs.len() as u32,
            Self::Bits { count, .. } => *count,
        }
    }
}

pub(crate) struct DocIdSetBuilder {
    max_doc: DocId,
    list: Vec<DocId>,
    bits: Option<Bits>,
}

impl DocIdSetBuilder {
    pub fn new(max_doc: DocId) -> Self {
        Self { max_doc, list: Vec::new(), bits: None }
    }

    /// In any order, and with any repeats.
    #[inline]
    pub fn add(&mut self, docs: &[DocId]) {
        if self.bits.is_none()
            && self.list.len() + docs.len() <= self.max_doc as usize / LIST_DIVISOR
        {
            return self.list.extend_from_slice(docs);
        }
        let bits = self.bits.get_or_insert_with(|| Bits::new(self.max_doc));
        std::mem::take(&mut self.list).iter().for_each(|doc| bits.insert(*doc));
        docs.iter().for_each(|doc| bits.insert(*doc));
    }

    pub fn memory_used(&self) -> usize {
        self.bits
            .as_ref()
            .map_or(self.list.capacity() * size_of::<DocId>(), |_| self.max_doc as usize / 8)
    }

    pub fn finish(mut self) -> DocIdSet {
        if let Some(bits) = self.bits {
            return DocIdSet::Bits { count: bits.count(), bits };
        }
        self.list.sort_unstable();
        self.list.dedup();
        DocIdSet::List(self.list)
    }
}
