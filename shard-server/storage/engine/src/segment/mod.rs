//! Segments: immutable files that each hold tantivy's components and the stored documents, and name their own fields.
//!
//! Segments are written by tantivy's serializers, but not through its `Index`, which needs one
//! fixed schema. So a new field costs older segments nothing, and merges keep exact statistics.

mod bits;
mod builder;
mod cells;
mod checked;
mod column;
mod field_data;
mod format;
mod id_range;
mod inverter;
mod live;
mod merge;
mod packed;
mod positions;
mod postings;
mod postings_writer;
mod reader;
mod sections;
mod store;
mod stored;
mod view;

#[cfg(test)]
pub(crate) mod tests;

pub use bits::Bits;
pub use builder::SegmentBuilder;
pub use column::{ByteStrings, Numbers, ZONE_DOCS};
pub use field_data::{AnyColumn, StringColumn};
pub use live::{LiveDocs, LiveSegment};
pub use merge::{DocMap, MergeOptions, ReduceSource, merge, merge_with};
pub(crate) use postings::{BlockBound, PostingsCursor};
pub(crate) use reader::Inverted;
pub use reader::Segment;
pub use stored::{Stored, StoredDoc, Versioning};
pub use tantivy::directory::OwnedBytes;
pub use view::View;

/// Past the last document of any segment or view.
pub const END: sakuin_plan::DocId = sakuin_plan::DocId::MAX;

#[cfg(test)]
pub(crate) fn pin_formats(golden: &mut sakuin_golden::Golden) {
    golden.postcard::<sections::Table>("segment 2, table");
    golden.postcard::<format::Fields>("segment section FLDS");
}

fn invalid(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, error)
}
