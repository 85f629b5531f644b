//! Segments: immutable files that each hold an inverted index, columns (doc values), stored
//! documents, and their own list of fields. A segment's rows are its documents and their nested
//! objects, as Lucene's documents are.
//!
//! Segments are not written through tantivy's `Index`, which needs one fixed schema. So a new field
//! costs older segments nothing, and merges keep exact statistics.

mod bit_packing;
mod bits;
mod builder;
mod byte_strings;
mod checksums;
mod column;
mod column_buffer;
mod column_writer;
mod completions;
mod compression;
mod dictionary;
mod doc_id_set;
mod doc_ranks;
mod doc_store;
mod field_data;
mod filter_cache;
mod format;
pub mod fuzz;
mod id_range;
mod inverted_index;
mod inverter;
mod live;
mod merge;
mod norms;
mod numbers;
mod patched;
mod positions;
mod postings;
mod postings_writer;
mod reader;
mod sections;
mod spool;
mod storage;
mod stored;
mod term_table;
mod terms;
mod usage;
mod value_index;
mod version_1;
mod view;

#[cfg(test)]
pub(crate) mod tests;

pub use bits::Bits;
pub use builder::SegmentBuilder;
pub use byte_strings::ByteStrings;
pub(crate) use checksums::has_seen_damage;
pub use column::{NumericColumn, ZONE_DOCS};
pub(crate) use completions::{CompletionIndex, TermOrdinal};
pub(crate) use dictionary::TermInfo;
pub(crate) use doc_id_set::{DocIdSet, DocIdSetBuilder};
pub(crate) use field_data::StringsBuilder;
pub use field_data::{AnyColumn, StringColumn};
pub(crate) use filter_cache::{CachedFilter, FilterKey};
pub use format::{Form, SegmentSettings};
pub(crate) use inverted_index::InvertedIndex;
pub use live::{LiveDocs, LiveSegment};
pub use merge::{DocMap, MergeOptions, ReduceSource, merge};
pub(crate) use norms::Norms;
pub(crate) use postings::{BlockMax, PostingsCursor};
pub use reader::Segment;
pub(crate) use stored::StoredReader;
pub use stored::{StoredDoc, StoredRecord, Versioning};
pub use tantivy::directory::OwnedBytes;
pub(crate) use terms::{TermStream, Terms};
pub use usage::FieldUsage;
pub(crate) use value_index::GROUP_DOCS;
pub use view::View;

/// Past the last document of any segment or view.
pub const NO_MORE_DOCS: sakuin_plan::DocId = sakuin_plan::DocId::MAX;

#[cfg(test)]
pub(crate) fn pin_formats(golden: &mut sakuin_golden::Golden) {
    golden.postcard::<sections::Footer>("segment 2, footer");
    golden.postcard::<numbers::Header>("segment 2, index of numbers");
    golden.postcard::<dictionary::Header>("segment 2, index of terms");
    golden.postcard::<value_index::Header>("segment 2, index of a column's index");
    golden.postcard::<doc_store::Header>("segment 2, index of stored documents");
}

fn invalid(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, error)
}

#[cold]
fn cut_off() -> std::io::Error {
    invalid("a part of a segment is cut off")
}
