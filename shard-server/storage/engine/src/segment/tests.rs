//! Tests that build and merge segments, and read them back with both our readers and tantivy's.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use sakuin_plan::{DocId, IndexedDoc, PostingsOptions, TextOptions};
use tantivy::directory::{RamDirectory, TerminatingWrite};
use tantivy::index::SegmentComponent;
use tantivy::postings::Postings as _;
use tantivy::schema::{Schema, TextFieldIndexing, TextOptions as TantivyText};
use tantivy::{DocSet, Index, IndexSettings, SegmentReader, TERMINATED};

use super::format::{Components, Fields};
use super::postings_writer::record_option;
use super::sections::Sections;
use super::*;

const TEXT: TextOptions =
    TextOptions { postings: PostingsOptions::Positions, norms: true, position_gap: 100 };

pub(crate) fn add_text(doc: &mut IndexedDoc, field: &str, text: &str) {
    doc.text(field, TEXT);
    (0..).zip(text.split_whitespace()).for_each(|(at, word)| doc.token(word.as_bytes(), at));
}

/// Each document's id is its number, counted from `first_id`.
fn build_file(docs: &[IndexedDoc], first_id: usize) -> Vec<u8> {
    let mut builder = SegmentBuilder::default();
    for (id, doc) in (first_id..).zip(docs) {
        let (name, source) = (id.to_string(), format!("source {id}"));
        let stored = StoredDoc { id: &name, routing: None, source: source.as_bytes() };
        let versioning = Versioning { version: 1, seq_no: id as i64, primary_term: 2 };
        builder.add(&stored, versioning, doc).unwrap();
    }
    let mut file = Vec::new();
    builder.finish(&mut file).unwrap();
    file
}

fn open(file: Vec<u8>) -> LiveSegment {
    LiveSegment::new(Arc::new(Segment::open(OwnedBytes::new(file)).unwrap()))
}

pub(crate) fn build(docs: &[IndexedDoc], first_id: usize) -> LiveSegment {
    open(build_file(docs, first_id))
}

/// Words `w0`, `w1`, ... of which the first are far commoner.
pub(crate) fn random_text(random: &mut fastrand::Rng, max_words: usize) -> String {
    let words = (0..random.usize(1..=max_words)).map(|_| random.f32().powi(3) * 60.0);
    words.map(|word| format!("w{} ", word as u32)).collect()
}

fn random_docs(seed: u64, count: usize) -> Vec<IndexedDoc> {
    let mut random = fastrand::Rng::with_seed(seed);
    let make = |_| {
        let mut doc = IndexedDoc::default();
        for _ in 0..random.usize(0..3) {
            add_text(&mut doc, "body", &random_text(&mut random, 12));
            let tag = format!("t{}", random.u8(0..5));
            doc.term("tag", tag.as_bytes());
            doc.bytes("tag", tag.as_bytes());
            doc.number(&format!("n\0{}", seed % 2), random.u64(..));
        }
        doc
    };
    (0..count).map(make).collect()
}

#[test]
fn a_view_finds_every_id_and_passes_over_segments_whose_ids_lie_elsewhere() {
    let segments = [0, 50, 100, 150].map(|first| build(&random_docs(1, 50), first));
    let may_hold = |id: &str| {
        let prefix = id_range::IdPrefix::of(id.as_bytes());
        segments.each_ref().map(|it| it.segment.may_hold(prefix).unwrap())
    };
    assert_eq!(may_hold("149"), [true, false, true, false]);
    assert_eq!(may_hold("a"), [false; 4]);
    let view = View::new(segments.to_vec());
    for id in 0..250 {
        assert_eq!(view.find(&id.to_string()).unwrap(), (id < 200).then_some(id));
    }
}

type Listing = Vec<(Vec<u8>, DocId, u32, Vec<u32>)>;

fn list_postings(segment: &Segment, field: &str) -> Listing {
    let field = segment.inverted(field).unwrap().unwrap();
    let (mut listing, mut terms) = (Vec::new(), field.terms.stream().unwrap());
    while let Some((term, info)) = terms.next() {
        let mut cursor = field.cursor_with_positions(info);
        let mut doc = cursor.seek(0);
        while doc != NO_MORE_DOCS {
            let mut positions = Vec::new();
            cursor.positions(&mut positions);
            listing.push((term.to_vec(), doc, cursor.frequency(), positions));
            doc = cursor.seek(doc + 1);
        }
    }
    listing
}

fn open_with_tantivy(file: Vec<u8>) -> SegmentReader {
    let sections = Sections::read(OwnedBytes::new(file)).unwrap();
    let Fields { max_doc, fields } = Fields::read(&sections).unwrap();
    let parts = Components::read(&sections).unwrap();
    let mut schema = Schema::builder();
    for field in &fields {
        let index_options =
            record_option(field.indexed.map_or(PostingsOptions::Docs, |info| info.postings));
        let indexing = TextFieldIndexing::default().set_index_option(index_options);
        schema.add_text_field(&field.name, TantivyText::default().set_indexing_options(indexing));
    }
    let index = Index::create(RamDirectory::create(), schema.build(), IndexSettings::default());
    let segment = index.unwrap().new_segment().with_max_doc(max_doc);
    for (component, bytes) in [
        (SegmentComponent::Terms, parts.terms),
        (SegmentComponent::Postings, parts.postings),
        (SegmentComponent::Positions, parts.positions),
        (SegmentComponent::FieldNorms, parts.norms),
        (SegmentComponent::FastFields, parts.columns),
        (SegmentComponent::Store, parts.store),
    ] {
        let mut writer = segment.open_write(component).unwrap();
        writer.write_all(&bytes).unwrap();
        writer.terminate().unwrap();
    }
    SegmentReader::open(&segment).unwrap()
}

#[test]
fn tantivy_reads_the_same_postings_from_a_segment() {
    let file = build_file(&random_docs(1, 1024), 0);
    let (ours, theirs) = (open(file.clone()), open_with_tantivy(file));
    for name in ["body", "tag"] {
        let field = theirs.inverted_index(theirs.schema().get_field(name).unwrap()).unwrap();
        let (mut listing, mut terms) = (Listing::new(), field.terms().stream().unwrap());
        while let Some((term, info)) = terms.next() {
            let option = record_option(PostingsOptions::Positions);
            let mut postings = field.read_postings_from_terminfo(info, option).unwrap();
            while postings.doc() != TERMINATED {
                let mut positions = Vec::new();
                postings.positions(&mut positions);
                listing.push((term.to_vec(), postings.doc(), postings.term_freq(), positions));
                postings.advance();
            }
        }
        assert!(listing.len() > 500);
        assert_eq!(list_postings(&ours.segment, name), listing);
    }
}

#[test]
fn a_merge_equals_a_segment_built_from_the_survivors() {
    for deleted_every in [3, usize::MAX] {
        let (mut inputs, mut survivors, mut ids) = (Vec::new(), Vec::new(), Vec::new());
        for seed in 0..3 {
            let docs = random_docs(seed, 300);
            let mut input = build(&docs, seed as usize * 300);
            for (at, doc) in docs.into_iter().enumerate() {
                if (at + 1) % deleted_every == 0 {
                    input.live.delete(input.segment.block(at as DocId));
                } else {
                    survivors.push(doc);
                    ids.push(seed as usize * 300 + at);
                }
            }
            inputs.push(input);
        }
        let mut file = Vec::new();
        let map = merge(&inputs, Path::new("."), &mut file).unwrap();
        let (merged, fresh) = (open(file), build(&survivors, 0).segment);

        for name in ["body", "tag"] {
            assert_eq!(list_postings(&merged.segment, name), list_postings(&fresh, name));
            let [merged, fresh] = [&merged.segment, &fresh].map(|s| s.inverted(name).unwrap());
            assert_eq!(
                merged.map(|f| (f.totals(), f.norms())),
                fresh.map(|f| (f.totals(), f.norms()))
            );
        }
        for (doc, id) in (0..).zip(ids) {
            assert_eq!(map.get(id / 300, id as DocId % 300), Some(doc));
            assert_eq!(merged.segment.find(&id.to_string(), &merged.live).unwrap(), Some(doc));
            assert_eq!(merged.segment.versioning(doc).unwrap().seq_no, id as i64);
            let stored = merged.segment.stored(doc).unwrap();
            assert_eq!(stored.doc().unwrap().source, format!("source {id}").as_bytes());
            for name in ["tag", "n\x000", "n\x001"] {
                let values =
                    |s: &Segment| Vec::from_iter(s.any_column(name).unwrap().unwrap().values(doc));
                assert_eq!(values(&merged.segment), values(&fresh));
            }
        }
    }
}

#[test]
fn a_merge_may_drop_every_value_of_a_field() {
    let mut docs = vec![IndexedDoc::default(); 2];
    docs[0].bytes("tag", b"x");
    docs[0].number("n", 1);
    add_text(&mut docs[0], "body", "gone");
    let mut input = build(&docs, 0);
    input.live.delete(0..1);
    let mut file = Vec::new();
    merge(&[input], Path::new("."), &mut file).unwrap();
    let merged = open(file).segment;
    for name in ["tag", "n"] {
        let column = merged.any_column(name).unwrap().unwrap();
        assert_eq!((column.values(0).count(), column.zones()), (0, &[None][..]));
    }
    assert_eq!(merged.inverted("body").unwrap().unwrap().totals(), (0, 0));
}

#[test]
fn a_newer_format_is_refused() {
    let mut file = build_file(&random_docs(1, 1), 0);
    let version = file.len() - 8;
    file[version] += 1;
    let error = Segment::open(OwnedBytes::new(file)).err().unwrap();
    assert_eq!(
        error.to_string(),
        "a segment has format version 3, and this release reads version 2"
    );
}

#[test]
fn a_builder_with_one_small_document_takes_little_memory() {
    let (mut builder, mut doc) = (SegmentBuilder::default(), IndexedDoc::default());
    doc.term("tag", b"a");
    let stored = StoredDoc { id: "1", routing: None, source: b"{}" };
    builder.add(&stored, Versioning::default(), &doc).unwrap();
    assert!(builder.memory_used() < 4 << 10);
}
