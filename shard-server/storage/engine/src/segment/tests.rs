//! Tests that build and merge segments, and read them back.

use std::collections::BTreeMap;
use std::sync::Arc;

use sakuin_plan::{DocId, IndexSortKey, IndexedDoc, PostingsOptions, TextOptions, Value};

use super::*;

const TEXT: TextOptions = TextOptions {
    postings: PostingsOptions::Positions,
    norms: true,
    position_gap: 100,
    positions_from_source: false,
};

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
    while let Some((term, info)) = terms.next().unwrap() {
        let mut cursor = field.cursor_with_positions(&info).unwrap();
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

fn merged(inputs: &[LiveSegment], options: MergeOptions) -> (LiveSegment, DocMap) {
    let mut file = Vec::new();
    let map = merge(inputs, options, &mut file).unwrap();
    (open(file), map)
}

#[test]
fn a_segment_has_the_postings_of_its_documents() {
    let docs = random_docs(1, 1100);
    let mut expected = BTreeMap::<_, Vec<u32>>::new();
    for (doc, indexed) in (0..).zip(&docs) {
        let mut start = 0;
        for (name, value) in indexed.root_row().iter().map(|entry| indexed.read(entry)) {
            match value {
                Value::Term(term) => _ = expected.entry((name, term.to_vec(), doc)).or_default(),
                Value::Text { tokens, positions, .. } => {
                    for token in tokens {
                        let key = (name, indexed.token_text(token).to_vec(), doc);
                        expected.entry(key).or_default().push(start + token.position);
                    }
                    start += positions + TEXT.position_gap;
                }
                _ => {}
            }
        }
    }
    let segment = build(&docs, 0).segment;
    for name in ["body", "tag"] {
        let of_field = expected.iter().filter(|((field, ..), _)| *field == name);
        let listing: Listing = of_field
            .map(|((_, term, doc), at)| (term.clone(), *doc, at.len().max(1) as u32, at.clone()))
            .collect();
        assert!(listing.len() > 500);
        assert_eq!(list_postings(&segment, name), listing);
    }
}

#[test]
fn postings_in_the_format_of_tantivy_read_back() {
    use tantivy::postings::serializer::PostingsSerializer;
    use tantivy::schema::IndexRecordOption::*;
    let mut random = fastrand::Rng::with_seed(1);
    for (ours, theirs) in [
        (PostingsOptions::Docs, Basic),
        (PostingsOptions::Frequencies, WithFreqs),
        (PostingsOptions::Positions, WithFreqsAndPositions),
    ] {
        for count in [1, 127, 128, 129, 700] {
            let most = if theirs == Basic { 1 } else { 9 };
            let list = Vec::from_iter(
                (0..count).map(|at| (at * 9 + random.u32(..9), random.u32(1..=most))),
            );
            let (mut serializer, mut bytes) =
                (PostingsSerializer::new(0.0, theirs, None), Vec::new());
            serializer.new_term(count, theirs != Basic);
            list.iter().for_each(|(doc, frequency)| serializer.write_doc(*doc, *frequency));
            serializer.close_term(count, &mut bytes).unwrap();

            let term = TermInfo { doc_freq: count, ..TermInfo::default() };
            let mut cursor = PostingsCursor::new(&bytes, &term, ours, true).unwrap();
            for (doc, frequency) in list.into_iter().filter(|(doc, _)| !(1000..4000).contains(doc))
            {
                assert_eq!((cursor.seek(doc), cursor.frequency()), (doc, frequency));
            }
            assert_eq!(cursor.seek(count * 9), NO_MORE_DOCS);
        }
    }
}

fn sort_key(field: &str, descending: bool, missing_first: bool) -> IndexSortKey {
    IndexSortKey { field: field.into(), descending, by_max: descending, missing_first }
}

/// The order of two documents under an index's sort, from their own values.
fn compare(sort: &[IndexSortKey], docs: [&IndexedDoc; 2]) -> std::cmp::Ordering {
    let by = |key: &IndexSortKey| {
        let [left, right] = docs.map(|doc| {
            let values = doc.root_row().iter().filter_map(|entry| match doc.read(entry) {
                (name, Value::Bytes(bytes)) if name == key.field => Some(bytes.to_vec()),
                (name, Value::Number(it)) if name == key.field => Some(it.to_be_bytes().to_vec()),
                _ => None,
            });
            if key.by_max { values.max() } else { values.min() }
        });
        let is_reversed =
            if left.is_some() && right.is_some() { key.descending } else { !key.missing_first };
        if is_reversed { right.cmp(&left) } else { left.cmp(&right) }
    };
    sort.iter().map(by).find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
}

#[test]
fn a_merge_equals_a_segment_built_from_the_survivors() {
    let sorts = [
        vec![],
        vec![sort_key("tag", false, true), sort_key("n\x000", true, false)],
        vec![sort_key("tag", true, false)],
    ];
    let forms = [(3, Form::Fast), (usize::MAX, Form::Fast), (3, Form::Dense)];
    for (sort, (deleted_every, form)) in sorts.iter().flat_map(|sort| forms.map(|it| (sort, it))) {
        let (mut inputs, mut survivors) = (Vec::new(), Vec::new());
        for seed in 0..3 {
            let docs = random_docs(seed, 300);
            let mut input = build(&docs, seed as usize * 300);
            for (at, doc) in docs.into_iter().enumerate() {
                if (at + 1) % deleted_every == 0 {
                    input.live.delete(input.segment.block(at as DocId));
                } else {
                    survivors.push((seed as usize * 300 + at, doc));
                }
            }
            inputs.push(input);
        }
        survivors.sort_by(|left, right| compare(sort, [&left.1, &right.1]));
        let (ids, survivors): (Vec<_>, Vec<_>) = survivors.into_iter().unzip();
        let (merged, map) = merged(&inputs, MergeOptions { form, sort, ..MergeOptions::default() });
        let fresh = build(&survivors, 0).segment;

        for name in ["body", "tag"] {
            assert_eq!(list_postings(&merged.segment, name), list_postings(&fresh, name));
            let [merged, fresh] = [&merged.segment, &fresh].map(|segment| {
                let norms = segment.norms(name).unwrap();
                let norms = norms.map(|it| Vec::from_iter((0..900).map(|doc| it.get(doc))));
                (segment.inverted(name).unwrap().unwrap().totals(), norms)
            });
            assert_eq!(merged, fresh);
        }
        for (doc, id) in (0..).zip(ids) {
            assert_eq!(map.get(id / 300, id as DocId % 300), Some(doc));
            assert_eq!(merged.segment.find(&id.to_string(), &merged.live).unwrap(), Some(doc));
            assert_eq!(merged.segment.versioning(doc).unwrap().seq_no, id as i64);
            let stored = merged.segment.stored(doc).unwrap();
            assert_eq!(stored.doc().unwrap().source, format!("source {id}").as_bytes());
            assert_eq!(stored.doc().unwrap().id, id.to_string());
            for name in ["tag", "n\x000", "n\x001"] {
                let values =
                    |s: &Segment| Vec::from_iter(s.any_column(name).unwrap().unwrap().values(doc));
                assert_eq!(values(&merged.segment), values(&fresh));
            }
        }
    }
}

#[test]
fn a_column_shares_its_fields_dictionary_only_while_they_have_the_same_terms() {
    let mut docs = vec![IndexedDoc::default(); 3];
    for (doc, (term, value)) in docs.iter_mut().zip([(b"a", b"a"), (b"b", b"c"), (b"c", b"b")]) {
        doc.term("tag", term);
        doc.bytes("tag", value);
    }
    let mut input = build(&docs, 0);
    input.live.delete(1..2);
    let (merged, _) = merged(std::slice::from_ref(&input), MergeOptions::default());
    for (segment, expected) in [(input.segment, "acb"), (merged.segment, "ab")] {
        let (strings, mut found) = (segment.byte_strings("tag").unwrap().unwrap(), Vec::new());
        for ordinal in (0..segment.max_doc()).flat_map(|doc| strings.ordinals().values(doc)) {
            strings.terms(&[ordinal], |term| found.extend_from_slice(term)).unwrap();
        }
        assert_eq!(found, expected.as_bytes());
    }
}

#[test]
fn norms_grow_with_the_documents_that_have_the_field() {
    let size = |fields: usize| {
        let mut docs = vec![IndexedDoc::default(); 30_000];
        (0..).zip(&mut docs).for_each(|(at, it)| add_text(it, &format!("f{}", at % fields), "a b"));
        let segment = build(&docs, 0).segment;
        let norms = segment.norms("f1").unwrap().unwrap();
        assert_eq!([0, 1, 1 + fields as DocId].map(|doc| norms.get(doc)), [0, 2, 2]);
        segment.size_bytes()
    };
    assert!(size(450) < 2 * size(9), "{} {}", size(450), size(9));
}

#[test]
fn a_flipped_bit_in_any_section_fails_the_reads_of_it() {
    let mut kinds = std::collections::BTreeSet::new();
    for form in [Form::Fast, Form::Dense] {
        let file = fuzz::sample(3_500, form).unwrap();
        assert!(fuzz::read_everything(&file).is_ok());
        let (sections, _) = sections::Sections::read(&OwnedBytes::new(file.clone())).unwrap();
        let new = sections.extents.iter().filter(|it| it.start < it.end && kinds.insert(it.kind));
        let in_sections = new.flat_map(|it| [it.start, it.end - 1]);
        let after_them = [1, 5, 9, 13, 30].map(|back| file.len() - back);
        for at in in_sections.chain([sections.file.len()]).chain(after_them) {
            let mut damaged = file.clone();
            damaged[at] ^= 1;
            assert!(fuzz::read_everything(&damaged).is_err(), "{at}");
        }
    }
    assert_eq!(kinds.len(), 14);
}

#[test]
fn damage_after_a_page_was_verified_is_found_once_the_check_has_expired() {
    use std::os::unix::fs::FileExt;
    check_damage_to_an_open_file(|file, at, byte| file.write_all_at(&[!byte], at).unwrap());
}

#[test]
#[cfg(target_os = "linux")]
fn a_page_that_cannot_be_read_is_damage_and_does_not_end_the_process() {
    check_damage_to_an_open_file(|file, at, _| file.set_len(at).unwrap());
}

/// `damage` gets the file, and a place in a column with the byte there.
fn check_damage_to_an_open_file(damage: impl FnOnce(std::fs::File, u64, u8)) {
    let (folder, file) = (tempfile::tempdir().unwrap(), fuzz::sample(3_500, Form::Fast).unwrap());
    std::fs::write(folder.path().join("segment"), &file).unwrap();
    let mapped = crate::disk::FsDir::open(folder.path()).unwrap().load("segment").unwrap();
    let (sections, _) = sections::Sections::read(&mapped).unwrap();
    let view = View::new(vec![LiveSegment::new(Arc::new(Segment::open(mapped).unwrap()))]);
    let sum = || {
        let column = view.segment(0).numbers("size")?.unwrap();
        let sum: u64 = (0..3_500).flat_map(|doc| column.values(doc)).sum();
        view.check_intact().map(|()| sum)
    };
    assert!(sum().is_ok());
    let numbers = sections.extents.iter().filter(|it| it.kind == sections::Kind::ColumnNumbers);
    let at = numbers.max_by_key(|it| it.end - it.start).unwrap().start + 5_000;
    let opened = std::fs::File::options().write(true).open(folder.path().join("segment"));
    damage(opened.unwrap(), at as u64, file[at]);
    view.segment(0).expire_checks();
    assert!(sum().is_err() && view.segment(0).is_damaged());
}

#[test]
fn segments_share_a_compression_dictionary_until_a_final_merge() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut segments, mut sources) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        let (mut builder, mut file) = (SegmentBuilder::default(), Vec::new());
        for _ in 0..2_000 {
            let source = sources.push_mut(random_text(&mut random, 200));
            let stored = StoredDoc { id: "id", routing: None, source: source.as_bytes() };
            builder.add(&stored, Versioning::default(), &IndexedDoc::default()).unwrap();
        }
        builder.finish_after(&segments, &mut file).unwrap();
        segments.push(open(file));
    }
    segments[1].live.delete(0..1);
    sources.remove(2_000);
    for is_final in [false, true] {
        let options = MergeOptions { shard: &segments, is_final, ..MergeOptions::default() };
        let merged = merged(&segments, options).0.segment;
        assert_eq!(merged.store().unwrap().dictionary_count(), 1);
        assert_eq!(merged.shares_dictionary().unwrap(), !is_final);
        let mut reader = StoredReader::new(&merged);
        for (doc, source) in (0..).zip(&sources) {
            assert_eq!(reader.get(doc).unwrap().doc().unwrap().source, source.as_bytes());
        }
    }
}

#[test]
fn a_batch_of_documents_has_their_values_in_any_order_and_with_repeats() {
    let (segment, mut random) =
        (build(&random_docs(2, 3000), 0).segment, fastrand::Rng::with_seed(1));
    for field in ["tag", "n\x000", "_seq_no"] {
        let column = segment.any_column(field).unwrap().unwrap();
        let mut batches = vec![vec![5, 5, 7], Vec::from_iter(900..2100)];
        batches.push((0..3000).filter(|_| random.u8(..4) > 0).collect());
        batches.push((0..2000).map(|_| random.u32(..3000)).collect());
        for docs in batches {
            let (mut owners, mut values) = (Vec::new(), Vec::new());
            column.read_all(&docs, &mut owners, &mut values);
            let expected =
                (0..).zip(docs).flat_map(|(at, doc)| column.values(doc).map(move |it| (at, it)));
            assert!(owners.into_iter().zip(values).eq(expected));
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
    let merged = merged(&[input], MergeOptions::default()).0.segment;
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
