//! A view: several segments searched as one, like Lucene's `MultiReader`. Document numbers run
//! through the segments in order.

use std::io;
use std::sync::OnceLock;

use sakuin_limits::memory::Reservation;
use sakuin_plan::DocId;

use super::id_range::IdPrefix;
use super::{Bits, LiveSegment, Segment, StoredReader, StoredRecord, Versioning, invalid};
use crate::aggs::OrdinalsCache;

#[derive(Default)]
pub struct View {
    segments: Vec<LiveSegment>,
    bases: Vec<DocId>,
    visible: Vec<OnceLock<(Bits, Reservation)>>,
    max_doc: DocId,
    ordinals: OrdinalsCache,
}

impl View {
    pub fn new(segments: Vec<LiveSegment>) -> Self {
        let mut view = Self { segments, ..Self::default() };
        for live in &view.segments {
            view.bases.push(view.max_doc);
            view.visible.push(OnceLock::new());
            view.max_doc += live.segment.max_doc();
        }
        view
    }

    pub fn segments(&self) -> &[LiveSegment] {
        &self.segments
    }

    /// Fails if any read has met damage, and so may have given wrong values. Whatever answers from
    /// columns must call it last.
    #[inline]
    pub fn check_intact(&self) -> io::Result<()> {
        if !super::checksums::has_seen_damage() {
            return Ok(());
        }
        self.segments.iter().try_for_each(|live| live.segment.check_intact())
    }

    pub(crate) fn ordinals_cache(&self) -> &OrdinalsCache {
        &self.ordinals
    }

    /// The memory of each field's global ordinals and field data, for the fields that have any.
    pub fn field_data_bytes(&self) -> Vec<(String, usize)> {
        let mut sizes: std::collections::BTreeMap<_, _> =
            self.ordinals.bytes().into_iter().collect();
        for (field, bytes) in self.segments.iter().flat_map(|it| it.segment.field_data_bytes()) {
            *sizes.entry(field.to_owned()).or_default() += bytes;
        }
        sizes.into_iter().filter(|(_, bytes)| *bytes > 0).collect()
    }

    /// How many filters its segments have cached, and their memory.
    pub fn filter_cache_size(&self) -> (usize, usize) {
        let sizes = self.segments.iter().map(|live| live.segment.filter_cache().size());
        sizes.fold((0, 0), |sum, size| (sum.0 + size.0, sum.1 + size.1))
    }

    pub fn clear_global_ordinals(&self) {
        self.ordinals.clear();
    }

    pub fn clear_filter_caches(&self) {
        self.segments.iter().for_each(|live| live.segment.filter_cache().clear());
    }

    pub fn segment(&self, ord: usize) -> &Segment {
        &self.segments[ord].segment
    }

    /// The view's number for the first row of a segment.
    pub fn base(&self, ord: usize) -> DocId {
        self.bases[ord]
    }

    /// The segment that holds a row, and the row's number there.
    pub fn locate(&self, doc: DocId) -> io::Result<(usize, DocId)> {
        if doc >= self.max_doc {
            return Err(invalid(format!("document {doc} is not in this segment list")));
        }
        let ord = self.bases.partition_point(|base| *base <= doc) - 1;
        Ok((ord, doc - self.bases[ord]))
    }

    /// A segment's live documents, without nested objects. `None` if that is every row.
    pub fn visible(&self, ord: usize) -> Option<&Bits> {
        let LiveSegment { segment, live } = &self.segments[ord];
        let Some(deleted) = live.deleted() else { return segment.rows_at(None) };
        let subtract = || {
            let roots = segment.rows_at(None).cloned();
            let mut visible = roots.unwrap_or_else(|| Bits::full(segment.max_doc()));
            visible.subtract(deleted);
            let mut memory = Reservation::default();
            memory.set(segment.max_doc() as usize / 8);
            (visible, memory)
        };
        Some(&self.visible[ord].get_or_init(subtract).0)
    }

    /// Live documents in one segment, without nested objects.
    pub fn visible_count(&self, ord: usize) -> u32 {
        match self.segment(ord).rows_at(None) {
            Some(_) => self.visible(ord).map_or(0, Bits::count),
            None => self.segments[ord].live.live_count(),
        }
    }

    pub fn stored(&self, doc: DocId) -> io::Result<StoredRecord> {
        let (ord, doc) = self.locate(doc)?;
        self.segment(ord).stored(doc)
    }

    /// Calls `each` with an index into `docs` and its document, in the order that they lie on disk.
    /// Each block of documents is read only after `make_room` has been told its size.
    pub fn stored_many<E: From<io::Error>>(
        &self,
        docs: &[DocId],
        mut make_room: impl FnMut(usize) -> Result<(), E>,
        mut each: impl FnMut(usize, StoredRecord) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut wanted: Vec<_> = docs.iter().copied().zip(0..).collect();
        wanted.sort_unstable();
        let mut wanted = wanted.into_iter().peekable();
        while let Some(&(first, _)) = wanted.peek() {
            let (ord, _) = self.locate(first)?;
            let (mut reader, base) = (StoredReader::new(self.segment(ord)), self.bases[ord]);
            let end = base + self.segment(ord).max_doc();
            while let Some((doc, index)) = wanted.next_if(|(doc, _)| *doc < end) {
                each(index, reader.get_within(doc - base, &mut make_room)?)?;
            }
        }
        Ok(())
    }

    pub fn versioning(&self, doc: DocId) -> io::Result<Versioning> {
        let (ord, doc) = self.locate(doc)?;
        self.segment(ord).versioning(doc)
    }

    /// The nested objects at `path` that lie below a document or another object.
    pub fn objects(&self, parent: DocId, path: &str) -> io::Result<Vec<DocId>> {
        let (ord, parent) = self.locate(parent)?;
        Ok(self.segment(ord).objects(parent, path).map(|row| self.bases[ord] + row).collect())
    }

    /// The live document with this id.
    pub fn find(&self, id: &str) -> io::Result<Option<DocId>> {
        let prefix = IdPrefix::of(id.as_bytes());
        for (LiveSegment { segment, live }, base) in self.segments.iter().zip(&self.bases).rev() {
            if segment.may_hold(prefix)?
                && let Some(doc) = segment.find(id, live)?
            {
                return Ok(Some(base + doc));
            }
        }
        Ok(None)
    }

    /// Bounds on a column's values, or `None` if no document has one.
    pub fn number_range(&self, field: &str) -> io::Result<Option<(u64, u64)>> {
        let mut range = None;
        for live in &self.segments {
            let Some(column) = live.segment.numbers(field)? else { continue };
            let (min, max) = range.unwrap_or((u64::MAX, 0));
            range = Some((column.min().min(min), column.max().max(max)));
        }
        Ok(range)
    }
}
