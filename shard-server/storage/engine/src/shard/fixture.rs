//! Test helpers: a primary shard that tests can write to, and a plain map that models what it
//! should hold.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;

use sakuin_plan::IndexedDoc;

use super::*;
use crate::log::{Entry, Position};
use crate::segment::{StoredDoc, Versioning};

pub const TOMBSTONE_MS: u64 = 1000;
/// A batch that writes this id has that document's source as its outcome.
pub const ECHOED_ID: &str = "quoted";

/// An id, and its new source or `None` to delete it.
pub type Write = (String, Option<String>);
pub type Model = BTreeMap<String, String>;

pub fn put(id: &str, source: &str) -> Write {
    (id.into(), Some(source.into()))
}

pub fn delete(id: &str) -> Write {
    (id.into(), None)
}

pub fn random_batch(rng: &mut fastrand::Rng) -> Vec<Write> {
    let count = rng.usize(1..6);
    let write = |_| (rng.u8(..12).to_string(), (rng.u8(..4) > 0).then(|| rng.u32(..).to_string()));
    (0..count).map(write).collect()
}

pub fn model_of(batches: &[Vec<Write>]) -> Model {
    let latest: BTreeMap<_, _> = batches.iter().flatten().cloned().collect();
    latest.into_iter().filter_map(|(id, source)| Some((id, source?))).collect()
}

/// The documents that a search would find. Fails if an id is there twice, or if a nested object
/// has outlived its document.
pub fn contents(reader: &ShardReader) -> Model {
    let mut found = Model::new();
    for it in reader.view().segments() {
        let roots = it.segment.rows_at(None);
        let docs: Vec<_> =
            it.live.iter().filter(|doc| roots.is_none_or(|roots| roots.contains(*doc))).collect();
        assert!(it.live.iter().eq(docs.iter().flat_map(|doc| it.segment.block(*doc))));
        for doc in docs {
            let stored = it.segment.stored(doc).unwrap();
            let StoredDoc { id, source, .. } = stored.doc().unwrap();
            let source = String::from_utf8(source.to_vec()).unwrap();
            assert_eq!(found.insert(id.to_owned(), source), None, "{id} is there twice");
        }
    }
    found
}

pub fn key(index: u64) -> IdempotencyKey {
    IdempotencyKey { sender: 1, number: index, oldest_pending: index }
}

pub struct Primary {
    pub shard: Arc<Shard>,
    pub writer: Writer,
    term: u64,
}

impl Primary {
    /// Opens the copy and replays its log.
    pub fn open(dir: Arc<dyn Dir>, term: u64) -> Result<Self> {
        let shard = Shard::open(dir)?;
        let writer = Writer::open(shard.clone(), &shard.flushed(), term)?;
        let mut next = shard.flushed().list().covers.index + 1;
        while next <= shard.log().last().index {
            for entry in shard.log().read(next, 300)? {
                apply(&writer, &entry)?;
                next += 1;
            }
        }
        Ok(Self { shard, writer, term })
    }

    /// Returns once the batch could be acknowledged.
    pub fn write(&self, batch: &[Write]) -> Result<()> {
        let position = Position { term: self.term, index: self.shard.log().last().index + 1 };
        let entry = Entry { position, payload: postcard::to_stdvec(batch)?.into() };
        self.shard.log().append(std::slice::from_ref(&entry))?;
        apply(&self.writer, &entry)?;
        self.shard.log().sync().map(drop)
    }

    pub fn start_merge(&self) -> Result<Option<Merged>> {
        let merge = self.writer.plan_merge(MergeGoal::MaxSegments(1));
        merge.map(|merge| merge.run(&AtomicBool::new(false))).transpose()
    }

    pub fn flush(&self) -> Result<()> {
        let reader = self.writer.seal()?;
        self.shard.flush(&reader)?;
        self.shard.log().trim_through(reader.list().covers.index)?;
        self.shard.remove_unused_files()
    }

    pub fn get(&self, id: &str) -> Option<String> {
        let (_, document) = self.writer.get(id).unwrap();
        document.map(|it| String::from_utf8(it.source.to_vec()).unwrap())
    }

    pub fn latest(&self, id: &str, now_ms: u64) -> Option<(i64, bool)> {
        let latest = self.writer.begin().unwrap().latest(id, now_ms).unwrap();
        latest.map(|it| (it.versioning.version, it.deleted))
    }
}

/// An entry's time is its index. Sources of odd length get a nested object.
fn apply(writer: &Writer, Entry { position, payload }: &Entry) -> Result<()> {
    let writes: Vec<(&str, Option<&str>)> = postcard::from_bytes(payload)?;
    let (guard, now_ms) = (writer.begin()?, position.index);
    let mut known = BTreeMap::new();
    for (id, _) in &writes {
        let latest = guard.latest(id, now_ms)?;
        known.insert(*id, latest.map_or((0, false), |it| (it.versioning.version, !it.deleted)));
    }
    let echoed = writes.iter().find_map(|(id, source)| source.filter(|_| *id == ECHOED_ID));
    let outcome = echoed.unwrap_or("done");
    let first_seq_no = guard.next_seq_no();
    let mut batch = guard.apply(*position, now_ms, payload)?;
    for (seq_no, (id, source)) in (first_seq_no..).zip(writes) {
        let (version, replaces) = known[id];
        known.insert(id, (version + 1, source.is_some()));
        let primary_term = position.term as i64;
        let versioning = Versioning { version: version + 1, seq_no, primary_term };
        let Some(source) = source.map(str::as_bytes) else {
            batch.delete(id, versioning, replaces, now_ms + TOMBSTONE_MS);
            continue;
        };
        let mut doc = IndexedDoc::default();
        if source.len() % 2 == 1 {
            doc.begin_nested("child");
            doc.end_nested();
        }
        doc.term("text", source);
        batch.index(&StoredDoc { id, routing: None, source }, versioning, &doc, replaces)?;
    }
    batch.store_outcome(key(position.index), outcome.as_bytes(), || outcome != "done");
    batch.finish();
    Ok(())
}

/// Builds in `to` a shard of the documents of `sources` whose ids are even, as a reshard does.
pub fn build_target(sources: &[&Primary], to: &Arc<Shard>) -> Result<()> {
    let (mut builder, mut downloads) = (TargetShardBuilder::default(), Vec::new());
    for (number, source) in (0..).zip(sources) {
        let reader = source.writer.seal()?;
        let split = source.shard.split(&reader, 0, |doc| has_even_id(doc.id))?;
        let mut files = reader.list().writer_files().to_vec();
        files.extend(split.segment.iter().flat_map(ListedSegment::files));
        let mut download = to.download(&files);
        while let Some((file, offset)) = download.next_chunk()? {
            download.write(&source.shard.read_chunk(file, offset, 2_000)?)?;
        }
        downloads.push(download);
        builder.add_segments(split.segment.clone());
        builder.add_source(number, reader.list().clone());
    }
    builder.finish(to, 5)
}

pub fn has_even_id(id: &str) -> bool {
    id.bytes().last().is_some_and(|digit| digit % 2 == 0)
}

/// Brings `to` up to `list` as recovery does, and returns how many bytes were sent.
pub fn copy(from: &Shard, list: &SegmentList, to: &Arc<Shard>) -> Result<u64> {
    let (mut download, mut sent) = (to.download(&list.files()), 0);
    while let Some((file, offset)) = download.next_chunk()? {
        let chunk = from.read_chunk(file, offset, 400)?;
        sent += chunk.len() as u64;
        download.write(&chunk)?;
    }
    let reader = to.open_list(list.clone())?;
    to.flush(&reader)?;
    to.log().reset(list.covers)?;
    to.remove_unused_files().map(|()| sent)
}
