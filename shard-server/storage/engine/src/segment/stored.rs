//! A stored document (id, routing and `_source`) with its encoding and its reader, and a document's
//! version, sequence number and primary term.

use std::io;

use sakuin_plan::{DocId, ID_FIELD};
use serde::{Deserialize, Serialize};
use tantivy::directory::OwnedBytes;

use super::dictionary::Cursor;
use super::doc_store::references::{self, ColumnValues};
use super::doc_store::{Block, DocStore};
use super::numbers::Numbers;
use super::terms::TermsFormat;
use super::{Segment, invalid};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Versioning {
    pub version: i64,
    pub seq_no: i64,
    pub primary_term: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct StoredDoc<'a> {
    pub id: &'a str,
    pub routing: Option<&'a str>,
    pub source: &'a [u8],
}

impl StoredDoc<'_> {
    /// Appends the document's record, which ends with its source.
    pub(super) fn encode(&self, buffer: &mut Vec<u8>) -> io::Result<()> {
        postcard::to_io(&(self.id, self.routing), &mut *buffer).map_err(invalid)?;
        buffer.extend_from_slice(self.source);
        Ok(())
    }
}

/// A document read from a segment. It may keep its whole decompressed block alive.
#[derive(Clone)]
pub struct StoredRecord(pub(super) OwnedBytes);

impl StoredRecord {
    pub fn doc(&self) -> io::Result<StoredDoc<'_>> {
        let ((id, routing), source) = postcard::take_from_bytes(&self.0).map_err(invalid)?;
        Ok(StoredDoc { id, routing, source })
    }
}

/// Reads a segment's documents one at a time, and decompresses a block once for those that follow
/// each other.
pub(crate) struct StoredReader<'a> {
    segment: &'a Segment,
    block: Option<Block>,
    dense: Option<Box<(Cursor<'a>, ColumnValues<'a>)>>,
}

impl<'a> StoredReader<'a> {
    pub fn new(segment: &'a Segment) -> Self {
        Self { segment, block: None, dense: None }
    }

    pub fn get(&mut self, doc: DocId) -> io::Result<StoredRecord> {
        self.get_within(doc, |_| Ok(()))
    }

    /// `make_room` is told the size of a block before it is decompressed.
    pub fn get_within<E: From<io::Error>>(
        &mut self,
        doc: DocId,
        make_room: impl FnOnce(usize) -> Result<(), E>,
    ) -> Result<StoredRecord, E> {
        let store = self.segment.store()?;
        let record = StoredRecord(match &mut self.block {
            Some(block) if block.docs.contains(&doc) => block.get(doc)?,
            other => {
                *other = None;
                other.insert(store.block_of(doc, make_room)?).get(doc)?
            }
        });
        Ok(match &store.id_ordinals {
            // A nested object has an empty record.
            Some(ids) if !record.0.is_empty() => self.complete(store, ids, doc, &record)?,
            _ => record,
        })
    }

    /// Puts back the id and the values that the dense form leaves out of a record.
    fn complete(
        &mut self,
        store: &DocStore,
        id_ordinals: &Numbers,
        doc: DocId,
        record: &StoredRecord,
    ) -> io::Result<StoredRecord> {
        let (ids, values) = &mut **match &mut self.dense {
            Some(open) => open,
            closed => {
                let ids = self.segment.inverted(ID_FIELD)?.map(|ids| &ids.terms.0);
                let Some(TermsFormat::Blocks(ids)) = ids else {
                    return Err(invalid("a segment lacks its ids"));
                };
                let values = ColumnValues::new(self.segment, store.referenced_fields())?;
                closed.insert(Box::new((Cursor::new(ids), values)))
            }
        };
        let StoredDoc { routing, source, .. } = record.doc()?;
        let id = str::from_utf8(ids.term_at(id_ordinals.get(doc))?).map_err(invalid)?;
        let mut whole = Vec::with_capacity(source.len() + 256);
        StoredDoc { id, routing, source: &[] }.encode(&mut whole)?;
        values.doc = doc;
        references::decode(source, values, &mut whole)?;
        self.segment.check_intact()?;
        Ok(StoredRecord(OwnedBytes::new(whole)))
    }
}
