//! Live docs, as in Lucene: which rows of a segment have not been deleted.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use sakuin_plan::DocId;

use super::{Bits, Segment, StoredDoc, StoredReader, invalid};

/// Cheap to clone; the first delete after a clone copies the set.
#[derive(Clone, Debug)]
pub struct LiveDocs {
    max_doc: DocId,
    deleted: Option<Arc<Bits>>,
    deleted_count: u32,
}

impl LiveDocs {
    pub fn all(max_doc: DocId) -> Self {
        Self { max_doc, deleted: None, deleted_count: 0 }
    }

    /// Takes a set that was read from disk or sent by a peer.
    pub fn without(deleted: Bits, max_doc: DocId) -> io::Result<Self> {
        if !deleted.has_room_for(max_doc) {
            return Err(invalid("the deletes belong to a segment of another size"));
        }
        Ok(Self { max_doc, deleted_count: deleted.count(), deleted: Some(Arc::new(deleted)) })
    }

    pub fn delete(&mut self, rows: Range<DocId>) {
        let deleted = self.deleted.get_or_insert_with(|| Arc::new(Bits::new(self.max_doc)));
        let deleted = Arc::make_mut(deleted);
        for row in rows {
            self.deleted_count += u32::from(!deleted.contains(row));
            deleted.insert(row);
        }
    }

    #[inline]
    pub fn contains(&self, doc: DocId) -> bool {
        self.deleted.as_ref().is_none_or(|deleted| !deleted.contains(doc))
    }

    pub fn deleted(&self) -> Option<&Bits> {
        self.deleted.as_deref()
    }

    pub fn deleted_count(&self) -> u32 {
        self.deleted_count
    }

    pub fn live_count(&self) -> u32 {
        self.max_doc - self.deleted_count
    }

    pub fn iter(&self) -> impl Iterator<Item = DocId> + '_ {
        (0..self.max_doc).filter(|doc| self.contains(*doc))
    }
}

#[derive(Clone)]
pub struct LiveSegment {
    pub segment: Arc<Segment>,
    pub live: LiveDocs,
}

impl LiveSegment {
    pub fn new(segment: Arc<Segment>) -> Self {
        Self { live: LiveDocs::all(segment.max_doc()), segment }
    }

    /// About how many bytes the stored documents that are deleted take, and how many all take.
    pub fn deleted_stored_bytes(&self) -> io::Result<(u64, u64)> {
        let store = self.segment.store()?;
        let deleted = self.live.deleted().map_or(Ok(0), |deleted| store.bytes_of(deleted))?;
        Ok((deleted, store.block_bytes()))
    }

    /// The same segment, less the documents that are not wanted and their nested objects.
    pub fn retaining(&self, is_wanted: impl Fn(&StoredDoc) -> bool) -> io::Result<Self> {
        let (segment, mut live) = (self.segment.clone(), self.live.clone());
        let (roots, mut reader) = (segment.rows_at(None), StoredReader::new(&self.segment));
        for doc in self.live.iter().filter(|doc| roots.is_none_or(|roots| roots.contains(*doc))) {
            if !is_wanted(&reader.get(doc)?.doc()?) {
                live.delete(segment.block(doc));
            }
        }
        Ok(Self { segment, live })
    }
}
