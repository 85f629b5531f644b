//! The `inner_hits` of a `nested` query: finds the nested objects of a hit that match, locates them
//! in `_source`, and writes them as hits.

use foldhash::HashMap;
use sakuin_plan::{DocId, Hit, Plan, SortKey, SortSource};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::raw::SourcePaths;
use super::{FetchSpec, HitDocument, HitWriter, Shard};
use crate::json::writer::{self, start_member, write_member};
use crate::{Error, Result, Schema};

/// The inner query runs on the nested objects of several hits at once, in batches of about this
/// many.
const OBJECTS_AT_ONCE: usize = 16 << 10;

/// The `inner_hits` of one `nested` query, bound to an index.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NestedHits {
    pub name: String,
    pub path: String,
    pub plan: Plan,
    pub sort: Vec<SortKey>,
    pub from: usize,
    pub size: usize,
    pub track_scores: bool,
    pub total_hits_as_int: bool,
    pub fetch: FetchSpec,
}

impl NestedHits {
    pub(super) fn set_total_hits_as_int(&mut self) {
        self.total_hits_as_int = true;
        self.fetch.inner_hits.iter_mut().for_each(Self::set_total_hits_as_int);
    }
}

/// One level of an inner hit's `_nested` member: a nested field, and the object's offset in it.
#[derive(Clone, Copy)]
pub struct NestedIdentity<'a> {
    /// Relative to the enclosing nested object.
    field: &'a str,
    offset: usize,
}

impl NestedIdentity<'_> {
    pub fn write(steps: &[Self], out: &mut Vec<u8>) {
        for step in steps {
            out.extend_from_slice(b",\"_nested\":{\"field\":");
            writer::write(out, step.field);
            write_member(out, "offset", &step.offset);
        }
        out.extend(steps.iter().map(|_| b'}'));
    }
}

/// The paths of the nested fields between `scope` and `path`, outermost first. Empty if `path` is
/// not inside `scope`.
pub fn levels<'p>(schema: &Schema, scope: Option<&str>, path: &'p str) -> Vec<&'p str> {
    if scope.is_some_and(|scope| !path.strip_prefix(scope).is_some_and(|it| it.starts_with('.'))) {
        return Vec::new();
    }
    let ancestors = path.match_indices('.').map(|(at, _)| &path[..at]).chain([path]);
    let inside = ancestors.filter(|it| it.len() > scope.map_or(0, str::len));
    inside.filter(|it| schema.object(it).is_some_and(|object| object.nested)).collect()
}

#[derive(Default)]
struct Page {
    total: usize,
    max_score: Option<f32>,
    hits: Vec<Hit>,
}

pub type LocatedObjects<'a> = HashMap<DocId, (&'a RawValue, Vec<NestedIdentity<'a>>)>;

/// Finds nested objects in their document's source.
pub struct Locator<'a> {
    shard: &'a dyn Shard,
    /// For each level of nesting, its full path and its path relative to the level above.
    levels: Vec<(&'a str, &'a str)>,
}

pub struct NestedWriter<'a> {
    spec: &'a NestedHits,
    locator: Locator<'a>,
    pages: HashMap<DocId, Page>,
    writer: HitWriter<'a>,
}

impl<'a> NestedWriter<'a> {
    /// `parents` must be ascending. They are nested documents at `scope`, or root documents if that
    /// is `None`.
    pub fn new(
        spec: &'a NestedHits,
        scope: Option<&str>,
        schema: &'a Schema,
        shard: &'a dyn Shard,
        parents: &[DocId],
    ) -> Result<Self> {
        let (mut pages, mut objects, mut first) = (HashMap::default(), Vec::new(), 0);
        for (at, &parent) in parents.iter().enumerate() {
            objects.extend(shard.objects(parent, &spec.path)?);
            if objects.len() < OBJECTS_AT_ONCE && at + 1 < parents.len() {
                continue;
            }
            // Nested documents are numbered just before their parent, as in a Lucene block join.
            let mut hits = shard.evaluate(&spec.plan, &spec.sort, &objects)?.into_iter().peekable();
            for &parent in &parents[first..=at] {
                let hits = std::iter::from_fn(|| hits.next_if(|hit| hit.doc < parent)).collect();
                let mut page = Page { hits, ..Page::default() };
                page.select(spec);
                page.hits.shrink_to_fit();
                shard.tracker().take(size_of::<Page>() + 2 * size_of_val(&page.hits[..]))?;
                pages.extend((page.total > 0).then_some((parent, page)));
            }
            objects.clear();
            first = at + 1;
        }

        let docs = &mut pages.values().flat_map(|page| &page.hits).map(|hit| hit.doc);
        let writer = HitWriter::within(Some(&spec.path), &spec.fetch, schema, shard, docs)?;
        Ok(Self { spec, locator: Locator::new(schema, shard, scope, &spec.path), pages, writer })
    }

    /// Writes this entry of `inner_hits` for `parent`, whose source is in `paths`.
    pub fn write(
        &self,
        parent: DocId,
        stored: &HitDocument,
        paths: &SourcePaths,
        identity: &[NestedIdentity],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let none = Page::default();
        let page = self.pages.get(&parent).unwrap_or(&none);
        let mut located = LocatedObjects::default();
        if !page.hits.is_empty() {
            self.locator.locate(0, parent, paths, identity, &mut located)?;
        }
        writer::write_key(out, &self.spec.name);
        out.extend_from_slice(b"{\"hits\":{\"total\":");
        match self.spec.total_hits_as_int {
            true => writer::write(out, &page.total),
            false => {
                writer::write(out, &serde_json::json!({"value": page.total, "relation": "eq"}))
            }
        }
        write_member(out, "max_score", &page.max_score);
        start_member(out, "hits");
        out.push(b'[');
        for (at, hit) in page.hits.iter().enumerate() {
            let lost =
                || Error::internal(format!("an object at [{}] is not in _source", self.spec.path));
            let (source, identity) = located.get(&hit.doc).ok_or_else(lost)?;
            out.extend((at > 0).then_some(b','));
            self.writer.write_at(
                hit,
                &HitDocument { source: source.get().as_bytes(), ..*stored },
                identity,
                out,
            )?;
        }
        out.extend_from_slice(b"]}}");
        Ok(())
    }
}

impl<'a> Locator<'a> {
    /// A locator for the objects at `path`, starting from a nested object at `scope` or else from
    /// the root.
    pub fn new(schema: &Schema, shard: &'a dyn Shard, scope: Option<&str>, path: &'a str) -> Self {
        let mut skip = scope.map_or(0, |path| path.len() + 1);
        let name = |path: &'a str| (path, &path[std::mem::replace(&mut skip, path.len() + 1)..]);
        Self { shard, levels: levels(schema, scope, path).into_iter().map(name).collect() }
    }

    /// Pairs each nested document with its object in the source. Both are in the same order.
    pub fn locate<'s>(
        &'s self,
        depth: usize,
        parent: DocId,
        paths: &SourcePaths<'s>,
        above: &[NestedIdentity<'s>],
        located: &mut LocatedObjects<'s>,
    ) -> Result<()> {
        let Some(&(path, field)) = self.levels.get(depth) else { return Ok(()) };
        let tracker = self.shard.tracker();
        let sources = paths.items(path).filter(|it| it.get().starts_with('{'));
        for (offset, (doc, source)) in
            self.shard.objects(parent, path)?.into_iter().zip(sources).enumerate()
        {
            let identity = [above, &[NestedIdentity { field, offset }]].concat();
            if depth + 1 == self.levels.len() {
                located.insert(doc, (source, identity));
            } else {
                self.locate(
                    depth + 1,
                    doc,
                    &SourcePaths::of(path, source, tracker)?,
                    &identity,
                    located,
                )?;
            }
        }
        Ok(())
    }
}

impl Page {
    fn select(&mut self, spec: &NestedHits) {
        let score = |hit: &Hit| hit.score.unwrap_or(0.0);
        self.total = self.hits.len();
        if spec.sort.is_empty() {
            self.hits.sort_by(|left, right| score(right).total_cmp(&score(left)));
        } else {
            self.hits.sort_by(|left, right| SortKey::compare(&spec.sort, &left.sort, &right.sort));
        }
        if spec.sort.is_empty() || spec.track_scores {
            self.max_score = self.hits.iter().map(score).reduce(f32::max).filter(|_| spec.size > 0);
        } else if spec.sort.iter().all(|key| key.source != SortSource::Score) {
            self.hits.iter_mut().for_each(|hit| hit.score = None);
        }
        self.hits.drain(..spec.from.min(self.total));
        self.hits.truncate(spec.size);
    }
}
