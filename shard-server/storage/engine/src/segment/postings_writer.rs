//! Writes one field's inverted index: its terms, postings, positions and norms.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use sakuin_plan::{DocId, PostingsOptions, Similarity};
use tantivy::fieldnorm::FieldNormReader;
use tantivy::positions::PositionSerializer;

use super::bit_packing::write_varint;
use super::dictionary::DictionaryWriter;
use super::format::IndexedInfo;
use super::postings::{BLOCK_DOCS, PATCHED_FROM_DOCS};
use super::sections::{FieldNumber, Kind, SectionWriter};
use super::spool::Spool;
use super::{Bits, Form, TermInfo, norms, patched};

/// Where one field's sections go.
pub(super) struct FieldOutput<'a, 'file> {
    pub file: &'a mut SectionWriter<'file>,
    pub number: FieldNumber,
    pub max_doc: DocId,
    pub form: Form,
    /// Where large sections may spill.
    pub scratch: Option<&'a Path>,
}

pub(super) struct FieldWriter<'a, 'b, 'file> {
    out: &'a mut FieldOutput<'b, 'file>,
    terms: DictionaryWriter,
    term_blocks: BufWriter<Spool>,
    positions: Option<(PositionSerializer<BufWriter<Spool>>, Spool)>,
    /// Where the last term's positions ended.
    positions_end: usize,
    lists: ListEncoder,
    docs: Bits,
    info: IndexedInfo,
}

impl<'a, 'b, 'file> FieldWriter<'a, 'b, 'file> {
    /// `norms` has each document's encoded length.
    pub fn new(
        out: &'a mut FieldOutput<'b, 'file>,
        postings: PostingsOptions,
        norms: Option<Vec<u8>>,
    ) -> io::Result<Self> {
        if let Some(norms) = &norms {
            norms::write(norms, out.number, out.file)?;
        }
        let block_average = norms.as_deref().map(average_length);
        let positions = (postings == PostingsOptions::Positions).then(|| Spool::new(out.scratch));
        Ok(Self {
            terms: DictionaryWriter::new(out.form, Some(postings)),
            term_blocks: Spool::new(out.scratch).writer(),
            positions: positions.map(|spool| (PositionSerializer::new(spool.writer()), spool)),
            positions_end: 0,
            lists: ListEncoder {
                postings,
                form: out.form,
                norms: norms.zip(block_average),
                skips: Vec::new(),
                blocks: Vec::new(),
            },
            docs: Bits::new(out.max_doc),
            info: IndexedInfo { postings, docs: 0, tokens: 0, block_average },
            out,
        })
    }

    pub fn has_positions(&self) -> bool {
        self.positions.is_some()
    }

    /// Adds positions to the term that will be written next. Each is counted from the one before
    /// it in its document.
    pub fn positions(&mut self, deltas: &[u32]) {
        if let Some((positions, _)) = &mut self.positions {
            positions.write_positions_delta(deltas);
        }
    }

    /// Writes a term with its documents and their frequencies. Terms must come in order.
    pub fn term(&mut self, term: &[u8], list: &[(DocId, u32)]) -> io::Result<()> {
        let has_frequencies = self.info.postings != PostingsOptions::Docs;
        for &(doc, frequency) in list {
            self.docs.insert(doc);
            self.info.tokens += if has_frequencies { frequency.into() } else { 1 };
        }
        let only_doc = match list {
            [(doc, frequency)] if *frequency == 1 || !has_frequencies => Some(*doc),
            _ => None,
        };
        let (postings_start, positions_start) = (self.out.file.position(), self.positions_end);
        if only_doc.is_none() {
            self.lists.write(list, self.out.file)?;
        }
        if let Some((positions, _)) = &mut self.positions {
            positions.close_term()?;
            self.positions_end = positions.written_bytes() as usize;
        }
        let info = TermInfo {
            doc_freq: list.len() as u32,
            ordinal: 0,
            only_doc,
            postings: (postings_start as usize, self.out.file.position() as usize),
            positions: (positions_start, self.positions_end),
        };
        self.terms.add(term, &info, &mut self.term_blocks)
    }

    pub fn close(mut self) -> io::Result<IndexedInfo> {
        let FieldOutput { file, number, .. } = self.out;
        file.end_section(Kind::Postings, *number, &[])?;
        if let Some((positions, spool)) = self.positions {
            positions.close()?;
            spool.copy_to(*file)?;
            file.end_section(Kind::Positions, *number, &[])?;
        }
        let index = self.terms.finish(&mut self.term_blocks)?;
        self.term_blocks.into_inner()?.copy_to(*file)?;
        file.end_section(Kind::Terms, *number, &index)?;
        Ok(IndexedInfo { docs: self.docs.count(), ..self.info })
    }
}

/// Encodes one term's postings, as [`super::postings`] describes them.
struct ListEncoder {
    postings: PostingsOptions,
    form: Form,
    /// With the average length.
    norms: Option<(Vec<u8>, f32)>,
    skips: Vec<u8>,
    blocks: Vec<u8>,
}

impl ListEncoder {
    fn write(&mut self, list: &[(DocId, u32)], out: &mut impl Write) -> io::Result<()> {
        self.skips.clear();
        self.blocks.clear();
        let (has_frequencies, mut next) = (self.postings != PostingsOptions::Docs, 0);
        let mut gap = |doc: DocId| doc - std::mem::replace(&mut next, doc + 1);
        for block in list.chunks(BLOCK_DOCS) {
            let start = self.blocks.len();
            if block.len() < PATCHED_FROM_DOCS {
                for &(doc, frequency) in block {
                    let (gap, is_repeated) = (u64::from(gap(doc)), frequency > 1);
                    let code =
                        if has_frequencies { gap << 1 | u64::from(is_repeated) } else { gap };
                    write_varint(&mut self.blocks, code);
                    if has_frequencies && is_repeated {
                        write_varint(&mut self.blocks, frequency.into());
                    }
                }
                break;
            }
            let values = &mut [0; BLOCK_DOCS][..block.len()];
            values.iter_mut().zip(block).for_each(|(value, (doc, _))| *value = gap(*doc));
            patched::write(values, self.form, &mut self.blocks);
            if has_frequencies {
                values.iter_mut().zip(block).for_each(|(value, (_, count))| *value = count - 1);
                patched::write(values, self.form, &mut self.blocks);
            }
            if block.len() == BLOCK_DOCS {
                self.add_skip(block, (self.blocks.len() - start) as u16);
            }
        }
        out.write_all(&self.skips)?;
        out.write_all(&self.blocks)
    }

    fn add_skip(&mut self, block: &[(DocId, u32)], bytes: u16) {
        self.skips.extend(block[BLOCK_DOCS - 1].0.to_le_bytes());
        self.skips.extend(bytes.to_le_bytes());
        if self.postings == PostingsOptions::Positions {
            self.skips.extend(block.iter().map(|(_, count)| count).sum::<u32>().to_le_bytes());
        }
        if self.postings != PostingsOptions::Docs {
            self.skips.extend(self.best_of(block));
        }
    }

    /// The norm and frequency of the document that scores most under BM25's default parameters.
    fn best_of(&self, block: &[(DocId, u32)]) -> [u8; 2] {
        let Some((norms, average)) = &self.norms else { return [0; 2] };
        let (b, mut best, mut most) = (Similarity::DEFAULT_B, [0; 2], 0.0);
        for &(doc, frequency) in block {
            let norm = norms[doc as usize];
            let length = FieldNormReader::id_to_fieldnorm(norm) as f32;
            let weight = frequency as f32 / (1.0 - b + b * length / average);
            if weight > most {
                (best, most) = ([norm, frequency.min(u8::MAX.into()) as u8], weight);
            }
        }
        best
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
