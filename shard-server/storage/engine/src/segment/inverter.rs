//! Inverts one field in memory: appends its tokens to a buffer as documents arrive, and sorts them
//! by term once, to write the postings.

use std::io;

use sakuin_plan::{DocId, PostingsOptions};
use tantivy::fieldnorm::FieldNormReader;

use super::format::IndexedInfo;
use super::postings_writer::{FieldOutput, FieldWriter};
use super::term_table::SortedTerms;

/// One document's range of `tokens`.
struct Run {
    doc: DocId,
    first_token: u32,
    length: u32,
}

pub(super) struct Inverter {
    index_options: PostingsOptions,
    has_norms: bool,
    /// Term numbers and positions.
    tokens: Vec<(u32, u32)>,
    runs: Vec<Run>,
    /// Where the next value of the current document starts.
    next_position: u32,
}

impl Inverter {
    pub fn new(index_options: PostingsOptions, has_norms: bool) -> Self {
        Self { index_options, has_norms, tokens: Vec::new(), runs: Vec::new(), next_position: 0 }
    }

    /// Adds one value's term numbers and positions. It takes up `spanned` positions with the gap
    /// after it.
    pub fn add(&mut self, doc: DocId, tokens: impl Iterator<Item = (u32, u32)>, spanned: u32) {
        if self.runs.last().is_none_or(|run| run.doc != doc) {
            self.runs.push(Run { doc, first_token: self.tokens.len() as u32, length: 0 });
            self.next_position = 0;
        }
        let (mut length, mut previous) = (0, None);
        for (number, position) in tokens {
            let position = position.max(previous.unwrap_or(0));
            length += u32::from(previous.replace(position) != Some(position));
            self.tokens.push((number, self.next_position.saturating_add(position)));
        }
        self.next_position = self.next_position.saturating_add(spanned);
        if let Some(run) = self.runs.last_mut() {
            run.length += length;
        }
    }

    /// Makes every token of the current document count in its length.
    pub fn count_overlaps(&mut self) {
        if let Some(run) = self.runs.last_mut() {
            run.length = self.tokens.len() as u32 - run.first_token;
        }
    }

    pub fn memory_used(&self) -> usize {
        self.tokens.capacity() * size_of::<(u32, u32)>() + self.runs.capacity() * size_of::<Run>()
    }

    /// Also returns which of `terms` have postings, by their numbers.
    pub fn write(
        self,
        terms: &SortedTerms,
        out: &mut FieldOutput,
    ) -> io::Result<(IndexedInfo, Vec<bool>)> {
        let norms = self.norms(out.max_doc);
        let mut field = FieldWriter::new(out, self.index_options, norms)?;
        let (starts, occurrences) = self.group_by_term(terms.count());
        let indexed: Vec<_> = starts.array_windows().map(|[start, end]| start < end).collect();
        let (mut list, mut deltas) = (Vec::new(), Vec::new());
        for (number, text) in terms.iter().filter(|(number, _)| indexed[*number]) {
            let of_term = &occurrences[starts[number] as usize..starts[number + 1] as usize];
            list.clear();
            deltas.clear();
            for in_doc in of_term.chunk_by(|left, right| left.0 == right.0) {
                list.push((in_doc[0].0, in_doc.len() as u32));
                if field.has_positions() {
                    deltas.push(in_doc[0].1);
                    deltas.extend(in_doc.windows(2).map(|pair| pair[1].1 - pair[0].1));
                }
            }
            field.positions(&deltas);
            field.term(text, &list)?;
        }
        Ok((field.close()?, indexed))
    }

    fn norms(&self, max_doc: DocId) -> Option<Vec<u8>> {
        self.has_norms.then(|| {
            let mut norms = vec![0; max_doc as usize];
            for run in &self.runs {
                norms[run.doc as usize] = FieldNormReader::fieldnorm_to_id(run.length);
            }
            norms
        })
    }

    /// A counting sort: where each term starts, and every document and position.
    fn group_by_term(&self, terms: usize) -> (Vec<u32>, Vec<(DocId, u32)>) {
        let mut starts = vec![0u32; terms + 1];
        self.tokens.iter().for_each(|(term, _)| starts[*term as usize] += 1);
        for at in 1..starts.len() {
            starts[at] += starts[at - 1];
        }
        let mut occurrences = vec![(0, 0); self.tokens.len()];
        let mut end = self.tokens.len();
        for run in self.runs.iter().rev() {
            for &(term, position) in self.tokens[run.first_token as usize..end].iter().rev() {
                starts[term as usize] -= 1;
                occurrences[starts[term as usize] as usize] = (run.doc, position);
            }
            end = run.first_token as usize;
        }
        (starts, occurrences)
    }
}
