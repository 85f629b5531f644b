//! Writes a segment's inverted index (terms, postings, positions and norms) with tantivy's
//! serializers.

use std::io::{self, Write};

use sakuin_plan::{DocId, PostingsOptions};
use tantivy::directory::{CompositeWrite, FileSlice, WritePtr};
use tantivy::fieldnorm::FieldNormReader;
use tantivy::positions::PositionSerializer;
use tantivy::postings::TermInfo;
use tantivy::postings::serializer::PostingsSerializer;
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::termdict::TermDictionaryBuilder;
use tantivy_common::CountingWriter;

use super::format::{Components, IndexedInfo, Spool};
use super::postings::BLOCK_DOCS;
use super::{Bits, invalid};

type Output = CountingWriter<WritePtr>;

pub(super) struct InvertedIndexWriter {
    terms: CompositeWrite,
    postings: CompositeWrite,
    positions: CompositeWrite,
    norms: CompositeWrite,
    max_doc: DocId,
}

impl InvertedIndexWriter {
    pub fn new(spools: &Components<Spool>, max_doc: DocId) -> Self {
        Self {
            terms: CompositeWrite::wrap(spools.terms.writer()),
            postings: CompositeWrite::wrap(spools.postings.writer()),
            positions: CompositeWrite::wrap(spools.positions.writer()),
            norms: CompositeWrite::wrap(spools.norms.writer()),
            max_doc,
        }
    }

    /// `norms` has each document's encoded length.
    pub fn field(
        &mut self,
        number: usize,
        index_options: PostingsOptions,
        norms: Option<Vec<u8>>,
    ) -> io::Result<FieldWriter<'_>> {
        let field = Field::from_field_id(number as u32);
        let block_average = norms.as_deref().map(average_length);
        if let Some(norms) = &norms {
            self.norms.for_field(field).write_all(norms)?;
        }
        let postings = self.postings.for_field(field);
        // tantivy's readers divide this by the segment's size to get the average length.
        let header = f64::from(block_average.unwrap_or(1.0)) * f64::from(self.max_doc);
        postings.write_all(&(header as u64).to_le_bytes())?;
        let norms = norms.map(|norms| FieldNormReader::open(FileSlice::from(norms)));
        Ok(FieldWriter {
            terms: TermDictionaryBuilder::create(self.terms.for_field(field))?,
            start: postings.written_bytes(),
            postings,
            positions: PositionSerializer::new(self.positions.for_field(field)),
            short_lists: PostingsSerializer::new(0.0, record_option(index_options), None),
            norms: norms.transpose().map_err(invalid)?,
            docs: Bits::new(self.max_doc),
            info: IndexedInfo { postings: index_options, docs: 0, tokens: 0, block_average },
        })
    }

    pub fn close(self) -> io::Result<()> {
        self.terms.close()?;
        self.postings.close()?;
        self.positions.close()?;
        self.norms.close()
    }
}

pub(super) struct FieldWriter<'a> {
    terms: TermDictionaryBuilder<&'a mut Output>,
    postings: &'a mut Output,
    start: u64,
    positions: PositionSerializer<&'a mut Output>,
    /// Given norms, a serializer builds a score table for each term, which only full blocks use.
    short_lists: PostingsSerializer,
    norms: Option<FieldNormReader>,
    docs: Bits,
    info: IndexedInfo,
}

impl FieldWriter<'_> {
    /// Adds positions to the term that will be written next. Each is counted from the one before
    /// it in its document.
    pub fn positions(&mut self, deltas: &[u32]) {
        self.positions.write_positions_delta(deltas);
    }

    /// Runs `gather` to fill `list` with documents and frequencies, and writes them under `term`.
    /// Terms must come in order.
    pub fn term(
        &mut self,
        term: &[u8],
        list: &mut Vec<(DocId, u32)>,
        gather: impl FnOnce(&mut Self, &mut Vec<(DocId, u32)>) -> io::Result<()>,
    ) -> io::Result<()> {
        let positions_start = self.positions.written_bytes() as usize;
        let postings_start = self.postings_offset();
        list.clear();
        gather(self, list)?;
        if list.is_empty() {
            return Ok(());
        }
        self.write_list(list)?;
        if self.info.postings == PostingsOptions::Positions {
            self.positions.close_term()?;
        }
        let info = TermInfo {
            doc_freq: list.len() as u32,
            postings_range: postings_start..self.postings_offset(),
            positions_range: positions_start..self.positions.written_bytes() as usize,
        };
        self.terms.insert(term, &info)
    }

    fn write_list(&mut self, list: &[(DocId, u32)]) -> io::Result<()> {
        let has_frequencies = self.info.postings != PostingsOptions::Docs;
        let mut long_list = (list.len() >= BLOCK_DOCS).then(|| {
            let average = self.info.block_average.unwrap_or(0.0);
            PostingsSerializer::new(average, record_option(self.info.postings), self.norms.clone())
        });
        let serializer = long_list.as_mut().unwrap_or(&mut self.short_lists);
        serializer.new_term(list.len() as u32, has_frequencies);
        for &(doc, frequency) in list {
            serializer.write_doc(doc, frequency);
            self.docs.insert(doc);
            self.info.tokens += if has_frequencies { frequency.into() } else { 1 };
        }
        serializer.close_term(list.len() as u32, self.postings)
    }

    fn postings_offset(&self) -> usize {
        (self.postings.written_bytes() - self.start) as usize
    }

    pub fn close(self) -> io::Result<IndexedInfo> {
        self.positions.close()?;
        self.terms.finish()?;
        Ok(IndexedInfo { docs: self.docs.count(), ..self.info })
    }
}

/// The average field length over the documents that have the field, as BM25 defines it.
fn average_length(norms: &[u8]) -> f32 {
    let lengths = norms.iter().filter(|norm| **norm > 0);
    let (docs, total) = lengths.fold((0u64, 0u64), |(docs, total), norm| {
        (docs + 1, total + u64::from(FieldNormReader::id_to_fieldnorm(*norm)))
    });
    (total as f32 / docs.max(1) as f32).max(1.0)
}

pub(super) fn record_option(postings: PostingsOptions) -> IndexRecordOption {
    match postings {
        PostingsOptions::Docs => IndexRecordOption::Basic,
        PostingsOptions::Frequencies => IndexRecordOption::WithFreqs,
        PostingsOptions::Positions => IndexRecordOption::WithFreqsAndPositions,
    }
}
