//! Segment merger: writes the rows of several segments into one, dropping deleted rows. They keep
//! their order, unless the index is sorted.

mod doc_map;
mod fields;
mod store;
mod term_merger;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use sakuin_plan::IndexSortKey;

pub use self::doc_map::DocMap;
use super::format::{Contents, REDUCED_SOURCE_FIELD};
use super::postings_writer::FieldOutput;
use super::sections::SectionWriter;
use super::{Form, LiveSegment};

/// Returns the part of a `_source` that is to be stored.
pub type ReduceSource = dyn Fn(&[u8]) -> Vec<u8> + Send + Sync;

#[derive(Clone, Copy, Default)]
pub struct MergeOptions<'a> {
    /// Once it is set, the merge soon fails.
    pub cancel: Option<&'a AtomicBool>,
    /// Applied to the inputs that have whole sources.
    pub reduce: Option<&'a ReduceSource>,
    pub form: Form,
    pub sort: &'a [IndexSortKey],
    /// Whether the output is unlikely to be merged again, and so is worth compressing anew.
    pub is_final: bool,
    /// The shard's segments, whose latest compression dictionary a small merge reuses.
    pub shard: &'a [LiveSegment],
    /// Where large sections spill, as unnamed files, so that memory stays bounded.
    pub scratch: Option<&'a Path>,
}

impl MergeOptions<'_> {
    fn check_cancelled(&self) -> io::Result<()> {
        match self.cancel {
            Some(cancel) if cancel.load(Relaxed) => Err(io::Error::other("the merge is cancelled")),
            _ => Ok(()),
        }
    }
}

/// What each part of a merge works from.
struct Merger<'a> {
    inputs: &'a [LiveSegment],
    options: MergeOptions<'a>,
    map: DocMap,
}

pub fn merge(
    inputs: &[LiveSegment],
    options: MergeOptions,
    out: &mut dyn Write,
) -> io::Result<DocMap> {
    let merger = Merger { inputs, options, map: DocMap::new(inputs, options.sort)? };
    let MergeOptions { form, scratch, .. } = options;
    let (max_doc, mut file) = (merger.map.max_doc, SectionWriter::new(out));
    merger.write_store(&mut file)?;

    let infos = inputs.iter().flat_map(|input| input.segment.field_infos());
    let mut names: BTreeSet<_> = infos.map(|info| info.name.as_str()).collect();
    if options.reduce.is_some() {
        names.insert(REDUCED_SOURCE_FIELD);
    } else if inputs.iter().any(|input| input.segment.has_whole_sources()) {
        names.remove(REDUCED_SOURCE_FIELD);
    }
    let write = |(number, name)| {
        let (file, number) = (&mut file, Some(number));
        merger.write_field(name, &mut FieldOutput { file, number, max_doc, form, scratch })
    };
    let fields = (0..).zip(names).map(write).collect::<io::Result<_>>()?;
    inputs.iter().try_for_each(|input| input.segment.check_intact())?;
    file.finish(Contents { max_doc, form, sort: options.sort.to_vec(), fields })?;
    Ok(merger.map)
}
