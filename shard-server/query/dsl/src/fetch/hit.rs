//! Writes one search hit as JSON: metadata, `_source`, `fields`, `highlight`, `sort`, matched
//! queries, explanation and inner hits, as the request asks.

use sakuin_plan::number::decode_i64;
use sakuin_plan::{DocId, Hit, PRIMARY_TERM_FIELD, SEQ_NO_FIELD, VERSION_FIELD};
use serde_json::Value;

use super::fields::{SourceFields, ValueFetcher};
use super::highlight::Highlighter;
use super::nested::{NestedIdentity, NestedWriter};
use super::raw::{self, SourcePaths};
use super::values::{Fields, Values};
use super::{FetchSpec, Shard, SourceFilter, StoredFields, mapping_filter};
use crate::json::Map;
use crate::json::writer::{self, start_member, write_member};
use crate::mapping::FieldKind;
use crate::search::SortWriter;
use crate::{Result, Schema};

/// The stored id, routing and source of a hit's document.
#[derive(Debug, Clone, Copy)]
pub struct HitDocument<'a> {
    pub id: &'a str,
    pub routing: Option<&'a str>,
    pub source: &'a [u8],
}

pub struct HitWriter<'a> {
    spec: &'a FetchSpec,
    shard: &'a dyn Shard,
    /// The path of the nested objects that the hits are, if they are not documents.
    scope: Option<&'a str>,
    /// The JSON that every hit starts with, through the value of `_index`.
    opening: Vec<u8>,
    visible: SourceFilter,
    sort: SortWriter,
    stored: Vec<ValueFetcher>,
    docvalue_fields: Vec<ValueFetcher>,
    fields: SourceFields<'a>,
    highlighter: Highlighter<'a>,
    /// For each named query, the hits that it matches, in document order.
    named: Vec<(&'a str, Vec<Hit>)>,
    inner_hits: Vec<NestedWriter<'a>>,
}

impl<'a> HitWriter<'a> {
    /// `hits` must be all the hits that will be written: named queries and inner hits are evaluated
    /// once for all of them.
    pub fn new(
        spec: &'a FetchSpec,
        schema: &'a Schema,
        shard: &'a dyn Shard,
        hits: &[&Hit],
    ) -> Result<Self> {
        Self::within(None, spec, schema, shard, &mut hits.iter().map(|hit| hit.doc))
    }

    pub(super) fn within(
        scope: Option<&'a str>,
        spec: &'a FetchSpec,
        schema: &'a Schema,
        shard: &'a dyn Shard,
        docs: &mut dyn Iterator<Item = DocId>,
    ) -> Result<Self> {
        let runs_queries = !spec.named.is_empty() || !spec.inner_hits.is_empty();
        let mut docs: Vec<_> = if runs_queries { docs.collect() } else { Vec::new() };
        docs.sort_unstable();
        docs.dedup();
        let mut opening = b"{\"_index\":".to_vec();
        writer::write(&mut opening, &spec.index);
        let named =
            spec.named.iter().map(|(name, plan)| Ok((&**name, shard.evaluate(plan, &[], &docs)?)));
        let inner_hits =
            spec.inner_hits.iter().map(|it| NestedWriter::new(it, scope, schema, shard, &docs));
        Ok(Self {
            spec,
            shard,
            scope,
            opening,
            visible: mapping_filter(schema),
            sort: SortWriter::new(&spec.sort)?,
            stored: spec.stored.as_ref().map_or(Ok(Vec::new()), |it| it.fetchers(schema, scope))?,
            docvalue_fields: ValueFetcher::all(&spec.docvalue_fields, schema)?,
            fields: SourceFields::new(&spec.fields, schema)?,
            highlighter: Highlighter::new(&spec.highlight, schema),
            named: named.collect::<Result<_>>()?,
            inner_hits: inner_hits.collect::<Result<_>>()?,
        })
    }

    /// Appends the hit as a JSON object.
    pub fn write(&self, hit: &Hit, stored: &HitDocument, out: &mut Vec<u8>) -> Result<()> {
        self.write_at(hit, stored, &[], out)
    }

    /// For a nested object, `stored` has that object's source, and `identity` is its `_nested`
    /// member.
    pub(super) fn write_at(
        &self,
        hit: &Hit,
        stored: &HitDocument,
        identity: &[NestedIdentity],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (tracker, start) = (self.shard.tracker(), out.len());
        tracker.scoped(|| self.write_members(hit, stored, identity, out))?;
        // An inner hit's memory stays charged until its parent document has been written.
        let kept = if self.scope.is_some() { 2 * (out.len() - start) } else { 0 };
        Ok(tracker.take(kept)?)
    }

    fn write_members(
        &self,
        hit: &Hit,
        stored: &HitDocument,
        identity: &[NestedIdentity],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let tracker = self.shard.tracker();
        out.extend_from_slice(&self.opening);
        self.write_metadata(hit, stored, identity, out)?;
        let path = self.scope.unwrap_or_default();
        if !self.spec.source.is_hidden()
            && let Some(source) = self.visible.apply(path, stored.source, tracker)?
        {
            start_member(out, "_source");
            self.spec.source.write_object(path, &source, out, tracker)?;
        }
        let reads_source = !(self.stored.is_empty()
            && self.spec.fields.is_empty()
            && self.inner_hits.is_empty()
            && self.highlighter.is_empty());
        let paths = if reads_source {
            SourcePaths::of(path, raw::parse(stored.source)?, tracker)?
        } else {
            SourcePaths::default()
        };
        if reads_source || !self.docvalue_fields.is_empty() || !self.spec.computed.is_empty() {
            let fields = self.fields(hit.doc, stored, &paths)?;
            if !fields.is_empty() {
                start_member(out, "fields");
                fields.write(out);
            }
            write_unless_empty(
                out,
                "highlight",
                self.highlighter.of(&paths, &self.visible, tracker)?,
            );
        }
        if !self.spec.sort.is_empty() {
            start_member(out, "sort");
            self.sort.write(&hit.sort, out);
        }
        self.write_matched_queries(hit.doc, out);
        self.write_explanation(hit, out)?;
        if !self.inner_hits.is_empty() {
            start_member(out, "inner_hits");
            for (at, inner) in self.inner_hits.iter().enumerate() {
                out.push(if at == 0 { b'{' } else { b',' });
                inner.write(hit.doc, stored, &paths, identity, out)?;
            }
            out.push(b'}');
        }
        out.push(b'}');
        Ok(())
    }

    fn write_metadata(
        &self,
        hit: &Hit,
        stored: &HitDocument,
        identity: &[NestedIdentity],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let shows_stored = !self.spec.stored.as_ref().is_some_and(StoredFields::is_none);
        if shows_stored {
            write_member(out, "_id", stored.id);
        }
        NestedIdentity::write(identity, out);
        let seq_no = self.spec.seq_no_primary_term;
        for (column, wanted) in [
            (VERSION_FIELD, self.spec.version),
            (SEQ_NO_FIELD, seq_no),
            (PRIMARY_TERM_FIELD, seq_no),
        ] {
            if wanted && let Some(&number) = self.shard.numbers(column, hit.doc)?.first() {
                write_member(out, column, &decode_i64(number));
            }
        }
        write_member(out, "_score", &hit.score);
        if shows_stored && self.scope.is_none() {
            if let Some(routing) = stored.routing {
                write_member(out, "_routing", routing);
            }
            let ignored = self.shard.bytes("_ignored", hit.doc)?;
            if !ignored.is_empty() {
                let names: Vec<_> = ignored.iter().map(|it| String::from_utf8_lossy(it)).collect();
                write_member(out, "_ignored", &names);
            }
        }
        Ok(())
    }

    fn fields(&self, doc: DocId, stored: &HitDocument, paths: &SourcePaths) -> Result<Fields> {
        let (tracker, mut fields) = (self.shard.tracker(), Fields::default());
        for fetcher in &self.stored {
            fields.append(&fetcher.name, fetcher.source_values(paths, None, tracker)?);
        }
        for fetcher in &self.docvalue_fields {
            fields.append(&fetcher.name, fetcher.column_values(self.shard, doc)?);
        }
        let from_source = self.fields.of(paths, self.scope, &self.visible, tracker)?;
        match self.scope {
            Some(path) if !from_source.is_empty() => {
                let mut object = Values::default();
                object.push_fields(&from_source, tracker)?;
                fields.append(path, object);
            }
            _ => fields.replace_with(from_source),
        }
        for field in &self.spec.computed {
            field.append(self.shard, doc, &mut fields)?;
        }
        // Metadata is not in the source.
        for fetcher in self.fields.fetchers().iter().filter(|it| it.field.source_paths.is_empty()) {
            let mut values = Values::default();
            match fetcher.field.kind {
                FieldKind::Id => values.push(stored.id, tracker)?,
                FieldKind::Index => values.push(&self.spec.index, tracker)?,
                _ if fields.contains(&fetcher.name) || fetcher.field.column().is_err() => continue,
                _ => values = fetcher.column_values(self.shard, doc)?,
            }
            fields.append(&fetcher.name, values);
        }
        Ok(fields)
    }

    fn write_matched_queries(&self, doc: DocId, out: &mut Vec<u8>) {
        let matched = self.named.iter().filter_map(|(name, hits)| {
            let at = hits.binary_search_by_key(&doc, |hit| hit.doc).ok()?;
            Some((*name, hits[at].score))
        });
        let matched: indexmap::IndexMap<_, _> = matched.collect();
        match self.spec.named_scores {
            _ if matched.is_empty() => {}
            true => write_member(out, "matched_queries", &matched),
            false => write_member(out, "matched_queries", &matched.keys().collect::<Vec<_>>()),
        }
    }

    fn write_explanation(&self, hit: &Hit, out: &mut Vec<u8>) -> Result<()> {
        let Some(explained) = &self.spec.explain else { return Ok(()) };
        let (number, node) = self.shard.shard_and_node();
        write_member(out, "_shard", &format!("[{}][{number}]", self.spec.index));
        write_member(out, "_node", node);
        write_member(out, "_explanation", &explained.of(hit, self.shard)?);
        Ok(())
    }
}

fn write_unless_empty(out: &mut Vec<u8>, key: &str, object: Map) {
    if !object.is_empty() {
        write_member(out, key, &Value::Object(object));
    }
}
