//! Segment merger: writes the rows of several segments into one, in order, dropping deleted rows.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use sakuin_plan::{DocId, PostingsOptions};
use tantivy::columnar::{
    MergeRowOrder, RowAddr, ShuffleMergeOrder, StackMergeOrder, merge_columnar,
};
use tantivy::termdict::TermMerger;
use tantivy_common::{BitSet, ReadOnlyBitSet};

use super::doc_store::DocStoreWriter;
use super::format::{Components, FieldInfo, IndexedInfo, REDUCED_SOURCE_FIELD, Spool};
use super::postings_writer::{FieldWriter, InvertedIndexWriter};
use super::{InvertedIndex, LiveSegment, NO_MORE_DOCS, PostingsCursor, StoredDoc};

/// Smaller segments' stored documents are recompressed, not copied by block, or short blocks would
/// accumulate.
const KEEP_BLOCKS_FROM_BYTES: u64 = 128 << 10;

/// Returns the part of a `_source` that is to be stored.
pub type ReduceSource = dyn Fn(&[u8]) -> Vec<u8> + Send + Sync;

#[derive(Clone, Copy, Default)]
pub struct MergeOptions<'a> {
    /// Once it is set, the merge soon fails.
    pub cancel: Option<&'a AtomicBool>,
    /// Applied to the inputs that have whole sources.
    pub reduce: Option<&'a ReduceSource>,
}

impl MergeOptions<'_> {
    fn check_cancelled(&self) -> io::Result<()> {
        match self.cancel {
            Some(cancel) if cancel.load(Relaxed) => Err(io::Error::other("the merge is cancelled")),
            _ => Ok(()),
        }
    }
}

/// Maps each row of a merge's inputs to its number in the output.
pub struct DocMap {
    inputs: Vec<Renumbering>,
    max_doc: DocId,
}

enum Renumbering {
    Shift(DocId),
    /// `NO_MORE_DOCS` for a deleted row.
    Each(Vec<DocId>),
}

impl DocMap {
    fn new(inputs: &[LiveSegment]) -> Self {
        let mut map = Self { inputs: Vec::new(), max_doc: 0 };
        for LiveSegment { segment, live } in inputs {
            map.inputs.push(if live.deleted_count() == 0 {
                Renumbering::Shift(map.max_doc)
            } else {
                let mut rows = vec![NO_MORE_DOCS; segment.max_doc() as usize];
                live.iter().zip(map.max_doc..).for_each(|(old, new)| rows[old as usize] = new);
                Renumbering::Each(rows)
            });
            map.max_doc += live.live_count();
        }
        map
    }

    /// `None` if the row had been deleted when the merge began.
    #[inline]
    pub fn get(&self, input: usize, doc: DocId) -> Option<DocId> {
        match &self.inputs[input] {
            Renumbering::Shift(base) => Some(base + doc),
            Renumbering::Each(rows) => Some(rows[doc as usize]).filter(|doc| *doc != NO_MORE_DOCS),
        }
    }
}

/// Large components spill to unnamed files in `scratch`, so memory stays bounded.
pub fn merge(inputs: &[LiveSegment], scratch: &Path, out: &mut dyn Write) -> io::Result<DocMap> {
    merge_with(inputs, MergeOptions::default(), scratch, out)
}

pub fn merge_with(
    inputs: &[LiveSegment],
    options: MergeOptions,
    scratch: &Path,
    out: &mut dyn Write,
) -> io::Result<DocMap> {
    let map = DocMap::new(inputs);
    let spools = Components::spools(Some(scratch));
    merge_stores(inputs, options, &spools.store)?;
    merge_columns(inputs, &spools.columns)?;

    let mut fields = BTreeMap::<_, bool>::new();
    for info in inputs.iter().flat_map(|input| input.segment.field_infos()) {
        *fields.entry(info.name.as_str()).or_default() |= info.has_column;
    }
    if options.reduce.is_some() {
        fields.insert(REDUCED_SOURCE_FIELD, false);
    } else if inputs.iter().any(|input| input.segment.has_whole_sources()) {
        fields.remove(REDUCED_SOURCE_FIELD);
    }
    let mut writer = InvertedIndexWriter::new(&spools, map.max_doc);
    let mut infos = Vec::with_capacity(fields.len());
    for (number, (name, has_column)) in fields.into_iter().enumerate() {
        let indexed = merge_field(inputs, options, name, number, &map, &mut writer)?;
        infos.push(FieldInfo { name: name.into(), indexed, has_column });
    }
    writer.close()?;
    spools.write_file(map.max_doc, infos, out)?;
    Ok(map)
}

fn merge_stores(inputs: &[LiveSegment], options: MergeOptions, spool: &Spool) -> io::Result<()> {
    let (mut writer, mut record) = (DocStoreWriter::new(spool), Vec::new());
    for LiveSegment { segment, live } in inputs {
        options.check_cancelled()?;
        let reduce = options.reduce.filter(|_| segment.has_whole_sources());
        let is_unchanged = live.deleted_count() == 0 && reduce.is_none();
        if is_unchanged && segment.size_bytes() >= KEEP_BLOCKS_FROM_BYTES {
            writer.append(&segment.store)?;
            continue;
        }
        let mut docs = live.iter().peekable();
        while let Some(&first) = docs.peek() {
            options.check_cancelled()?;
            let mut block = segment.store.block_of(first)?;
            while let Some(doc) = docs.next_if(|doc| *doc < block.docs.end) {
                let stored = block.get(doc)?;
                // A nested object has an empty record.
                let Some(reduce) = reduce.filter(|_| !stored.0.is_empty()) else {
                    writer.add(&stored.0)?;
                    continue;
                };
                let whole = stored.doc()?;
                StoredDoc { source: &reduce(whole.source), ..whole }.encode(&mut record)?;
                writer.add(&record)?;
            }
        }
    }
    writer.close()
}

fn merge_columns(inputs: &[LiveSegment], spool: &Spool) -> io::Result<()> {
    let readers: Vec<_> = inputs.iter().map(|input| &input.segment.columns).collect();
    // Unless told, tantivy picks each column's type anew, and drops those left empty.
    let mut columns = BTreeMap::new();
    for reader in &readers {
        columns.extend(reader.iter_columns()?.map(|(name, column)| (name, column.column_type())));
    }
    let order = if inputs.iter().all(|input| input.live.deleted_count() == 0) {
        MergeRowOrder::Stack(StackMergeOrder::stack(&readers))
    } else {
        MergeRowOrder::Shuffled(surviving_rows(inputs))
    };
    let mut writer = spool.writer();
    merge_columnar(&readers, &Vec::from_iter(columns), order, &mut writer)?;
    writer.flush()
}

fn surviving_rows(inputs: &[LiveSegment]) -> ShuffleMergeOrder {
    let rows = Vec::with_capacity(inputs.iter().map(|it| it.live.live_count() as usize).sum());
    let mut order = ShuffleMergeOrder { new_row_id_to_old_row_id: rows, alive_bitsets: Vec::new() };
    for (segment_ord, LiveSegment { segment, live }) in (0..).zip(inputs) {
        let mut alive = BitSet::with_max_value(segment.max_doc());
        for row_id in live.iter() {
            alive.insert(row_id);
            order.new_row_id_to_old_row_id.push(RowAddr { segment_ord, row_id });
        }
        order.alive_bitsets.push(Some(ReadOnlyBitSet::from(&alive)));
    }
    order
}

fn merge_field(
    inputs: &[LiveSegment],
    options: MergeOptions,
    name: &str,
    number: usize,
    map: &DocMap,
    writer: &mut InvertedIndexWriter,
) -> io::Result<Option<IndexedInfo>> {
    let mut sources = Vec::new();
    for (input, live) in inputs.iter().enumerate() {
        sources.extend(live.segment.inverted(name)?.map(|field| (input, field)));
    }
    let Some(index_options) = sources.iter().map(|(_, field)| field.index_options()).min() else {
        return Ok(None);
    };
    let mut field = writer.field(number, index_options, merge_norms(&sources, map))?;
    let streams = sources.iter().map(|(_, source)| source.terms.stream());
    let mut terms = TermMerger::new(streams.collect::<io::Result<_>>()?);
    let (mut list, mut positions) = (Vec::new(), Vec::new());
    while terms.advance() {
        options.check_cancelled()?;
        field.term(terms.key(), &mut list, |field, list| {
            for (source, term) in terms.current_segment_ords_and_term_infos() {
                let (input, source) = sources[source];
                let positions =
                    (index_options == PostingsOptions::Positions).then_some(&mut positions);
                let cursor = &mut source.cursor_with_positions(&term);
                copy_postings(cursor, |doc| map.get(input, doc), positions, field, list);
            }
            Ok(())
        })?;
    }
    field.close().map(Some)
}

/// A field that has stopped keeping norms loses them all.
fn merge_norms(sources: &[(usize, &InvertedIndex)], map: &DocMap) -> Option<Vec<u8>> {
    let mut merged = vec![0; map.max_doc as usize];
    for (input, source) in sources {
        for (doc, norm) in (0..).zip(source.norms()?) {
            if let Some(doc) = map.get(*input, doc) {
                merged[doc as usize] = *norm;
            }
        }
    }
    Some(merged)
}

fn copy_postings(
    cursor: &mut PostingsCursor<'_>,
    renumber: impl Fn(DocId) -> Option<DocId>,
    mut positions: Option<&mut Vec<u32>>,
    field: &mut FieldWriter<'_>,
    list: &mut Vec<(DocId, u32)>,
) {
    let mut doc = cursor.seek(0);
    while doc != NO_MORE_DOCS {
        if let Some(renumbered) = renumber(doc) {
            list.push((renumbered, cursor.frequency()));
            if let Some(deltas) = &mut positions {
                deltas.clear();
                cursor.position_deltas(deltas);
                field.positions(deltas);
            }
        }
        doc = cursor.seek(doc + 1);
    }
}
