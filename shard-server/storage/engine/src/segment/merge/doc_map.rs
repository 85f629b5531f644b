//! The order of a merge's output: the inputs' own, or that of the index's sort.

use std::io;

use sakuin_plan::{DocId, IndexSortKey};

use super::term_merger::ColumnTermMerger;
use crate::segment::{LiveSegment, NO_MORE_DOCS};

/// A row's input, and its number there.
pub(super) type Row = (u32, DocId);

/// Maps each row of a merge's inputs to its number in the output.
pub struct DocMap {
    inputs: Vec<Renumbering>,
    pub(super) max_doc: DocId,
    /// The output's rows, if they are in another order than the inputs'.
    pub(super) reordered: Option<Vec<Row>>,
}

enum Renumbering {
    Shift(DocId),
    /// `NO_MORE_DOCS` for a deleted row.
    Each(Vec<DocId>),
}

impl DocMap {
    pub(super) fn new(inputs: &[LiveSegment], sort: &[IndexSortKey]) -> io::Result<Self> {
        let reordered = if sort.is_empty() { None } else { sorted_rows(inputs, sort)? };
        let mut map = Self { inputs: Vec::new(), max_doc: 0, reordered };
        for LiveSegment { segment, live } in inputs {
            map.inputs.push(if live.deleted_count() == 0 && map.reordered.is_none() {
                Renumbering::Shift(map.max_doc)
            } else {
                let mut rows = vec![NO_MORE_DOCS; segment.max_doc() as usize];
                live.iter().zip(map.max_doc..).for_each(|(old, new)| rows[old as usize] = new);
                Renumbering::Each(rows)
            });
            map.max_doc += live.live_count();
        }
        for (new, &(input, old)) in (0..).zip(map.reordered.iter().flatten()) {
            if let Renumbering::Each(rows) = &mut map.inputs[input as usize] {
                rows[old as usize] = new;
            }
        }
        Ok(map)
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

/// Documents with equal keys keep their order, and each stays after its nested objects. `None` if
/// the rows are in order already.
fn sorted_rows(inputs: &[LiveSegment], sort: &[IndexSortKey]) -> io::Result<Option<Vec<Row>>> {
    let mut docs = Vec::new();
    for (input, LiveSegment { segment, live }) in (0..).zip(inputs) {
        let is_root = |doc: &DocId| segment.rows_at(None).is_none_or(|roots| roots.contains(*doc));
        docs.extend(live.iter().filter(is_root).map(|doc| (input, doc)));
    }
    let keys =
        sort.iter().map(|key| keys_of(inputs, &docs, key)).collect::<io::Result<Vec<_>>>()?;
    let keys_at = |at: u32| keys.iter().map(move |keys| keys[at as usize]);
    let mut order: Vec<_> = (0..docs.len() as u32).collect();
    order.sort_by(|left, right| keys_at(*left).cmp(keys_at(*right)));
    drop(keys);
    let rows = order.iter().flat_map(|at| {
        let (input, doc) = docs[*at as usize];
        inputs[input as usize].segment.block(doc).map(move |row| (input, row))
    });
    Ok((!order.is_sorted()).then(|| rows.collect()))
}

/// A key for each of `docs`, which sorts in ascending order.
fn keys_of(inputs: &[LiveSegment], docs: &[Row], key: &IndexSortKey) -> io::Result<Vec<u64>> {
    let columns = inputs.iter().map(|input| input.segment.any_column(&key.field));
    let columns = columns.collect::<io::Result<Vec<_>>>()?;
    let ordinals =
        ColumnTermMerger::new(inputs, &key.field)?.map(ColumnTermMerger::finish).transpose()?;
    let key_of = |&(input, doc): &Row| {
        let mut values = columns[input as usize]?.values(doc);
        let value = if key.by_max { values.next_back() } else { values.next() }?;
        // Room is left for missing values below the first ordinal.
        let value = ordinals.as_ref().map_or(value, |it| it.get(input as usize, value) + 1);
        Some(if key.descending { !value } else { value })
    };
    let missing = if key.missing_first { 0 } else { u64::MAX };
    Ok(docs.iter().map(|doc| key_of(doc).unwrap_or(missing)).collect())
}
