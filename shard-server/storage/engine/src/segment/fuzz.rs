//! The fuzz target for a segment's readers.

use std::io::{self, Write};
use std::sync::{Arc, LazyLock};

use sakuin_plan::{DocId, IndexedDoc, PostingsOptions, TextOptions};
use tantivy_fst::automaton::AlwaysMatch;

use super::compression::Compressed;
use super::dictionary::{Cursor, Dictionary, Search};
use super::doc_ranks::DocRanks;
use super::doc_store::references::{self, Value};
use super::numbers::Numbers;
use super::sections::Section;
use super::value_index::ValueIndex;
use super::*;

/// A damaged segment must read as it was written, or fail. And since a checksum can match by chance,
/// each codec must survive any bytes.
pub fn segment(input: &[u8]) {
    let Some((&choice, bytes)) = input.split_first() else { return };
    let split = bytes.first().map_or(0, |length| (1 + usize::from(*length)).min(bytes.len()));
    let section = || Section::in_memory(bytes[split..].into(), bytes[split.min(1)..split].into());
    let _ = match choice % 6 {
        0 => return damage(bytes),
        1 if choice >= 192 => value_index(section()),
        1 if choice >= 128 => doc_ranks(section()),
        1 => numbers(section()),
        2 => dictionary(section()),
        3 => postings(choice, bytes),
        4 => Compressed::read(bytes).decompress(None).map(drop),
        _ => {
            let values = [Value::Bytes(&bytes[..split]), Value::Number(u64::MAX >> (choice / 6))];
            references::decode(bytes, &mut &values[..], &mut Vec::new())
        }
    };
}

/// Each three bytes are a place in the sample, and the bits to flip there.
fn damage(flips: &[u8]) {
    static SAMPLE: LazyLock<(Vec<u8>, Vec<u8>)> = LazyLock::new(|| {
        let sample = sample(200, Form::Dense).and_then(|file| Ok((read_everything(&file)?, file)));
        sample.expect("an intact segment is readable")
    });
    let (expected, mut file) = (&SAMPLE.0, SAMPLE.1.clone());
    for &[low, high, bits] in flips.as_chunks().0 {
        file[usize::from(u16::from_le_bytes([low, high])) % SAMPLE.1.len()] ^= bits;
    }
    assert!(read_everything(&file).ok().is_none_or(|found| found == *expected));
}

fn numbers(section: Section) -> io::Result<()> {
    let (numbers, mut values) = (Numbers::open(section)?, [0; 1500]);
    numbers.read_range(numbers.count_through(numbers.get(7)), &mut values);
    numbers.read(&[0, 1, 63, 64, 1023, 1024, numbers.len().max(1024)], &mut values[..7]);
    Ok(())
}

fn value_index(section: Section) -> io::Result<()> {
    ValueIndex::open(section)?.groups(&[(0, 9), (200, u64::MAX)], 1 << 16, 1 << 16).map(drop)
}

fn doc_ranks(section: Section) -> io::Result<()> {
    let (ranks, mut docs) = (DocRanks::open(section.body)?, Vec::new());
    ranks.push_members(3..70_000, &mut docs);
    ranks.find(&docs, &mut Vec::new(), &mut Vec::new());
    Ok(())
}

fn dictionary(section: Section) -> io::Result<()> {
    let (dictionary, tracker) = (Dictionary::open(section)?, Default::default());
    let mut search = Search::new(Cursor::new(&dictionary), AlwaysMatch, None, &tracker);
    for ordinal in 0..300 {
        search.advance()?;
        search.cursor.info();
        dictionary.get(search.cursor.term())?;
        dictionary.locate(Cursor::new(&dictionary).term_at(ordinal)?).map(drop)?;
    }
    Ok(())
}

fn postings(choice: u8, bytes: &[u8]) -> io::Result<()> {
    let term = TermInfo { doc_freq: u32::from(choice / 12).pow(2), ..TermInfo::default() };
    let options =
        if choice % 12 < 6 { PostingsOptions::Docs } else { PostingsOptions::Frequencies };
    let (mut cursor, mut target) = (PostingsCursor::new(bytes, &term, options, false)?, 0);
    while let doc = cursor.seek(target)
        && doc != NO_MORE_DOCS
    {
        cursor.frequency();
        target = doc.max(target).saturating_add(1 + target / 64);
    }
    Ok(())
}

/// A merged segment with every kind of section, if it has enough documents for a dictionary.
pub(super) fn sample(docs: u64, form: Form) -> io::Result<Vec<u8>> {
    let (mut builder, mut random) = (SegmentBuilder::default(), fastrand::Rng::with_seed(1));
    let postings = PostingsOptions::Positions;
    let text = TextOptions { postings, norms: true, position_gap: 0, positions_from_source: false };
    for number in 0..docs {
        let (mut doc, id) = (IndexedDoc::default(), number.to_string());
        let words = Vec::from_iter((0..random.usize(1..40)).map(|_| format!("w{}", random.u8(..))));
        for field in ["body", "rare"].into_iter().take(if number % 20 == 0 { 2 } else { 1 }) {
            doc.text(field, text);
            (0..).zip(&words).for_each(|(at, word)| doc.token(word.as_bytes(), at));
        }
        for word in words.iter().take(number as usize % 3) {
            doc.term("tag", word.as_bytes());
            doc.bytes("tag", word.as_bytes());
        }
        doc.bytes("code", format!("{:x}", random.u16(..)).as_bytes());
        doc.number("size", random.u64(..1 << 20));
        let stored = StoredDoc { id: &id, routing: None, source: &words.join(" ").into_bytes() };
        builder.add(
            &stored,
            Versioning { seq_no: number as i64, ..Versioning::default() },
            &doc,
        )?;
    }
    let (mut built, mut merged) = (Vec::new(), Vec::new());
    builder.finish(&mut built)?;
    let input = LiveSegment::new(Arc::new(Segment::open(OwnedBytes::new(built))?));
    merge(&[input], MergeOptions { form, ..MergeOptions::default() }, &mut merged)?;
    Ok(merged)
}

/// Everything that a search could learn from a segment.
pub(super) fn read_everything(file: &[u8]) -> io::Result<Vec<u8>> {
    if !Segment::checks_its_reads(file) {
        return Err(invalid("it would be verified as a whole"));
    }
    let (segment, mut out) = (Segment::open(OwnedBytes::new(file.to_vec()))?, Vec::new());
    let mut fields: Vec<_> = segment.field_infos().map(|info| &info.name).collect();
    fields.sort();
    for name in fields {
        if let Some(field) = segment.inverted(name)? {
            read_postings(field, &mut out)?;
        }
        if let Some(strings) = segment.byte_strings(name)? {
            strings.all_terms(|_, term| out.write_all(term))?;
        }
        let (column, norms) = (segment.any_column(name)?, segment.norms(name)?);
        for doc in 0..segment.max_doc() {
            out.extend(norms.map(|norms| norms.get(doc)));
            out.extend(column.iter().flat_map(|it| it.values(doc)).flat_map(u64::to_le_bytes));
        }
    }
    let mut stored = StoredReader::new(&segment);
    (0..segment.max_doc()).try_for_each(|doc| out.write_all(&stored.get(doc)?.0))?;
    segment.check_intact().map(|()| out)
}

fn read_postings(field: &InvertedIndex, out: &mut Vec<u8>) -> io::Result<()> {
    let (mut terms, mut numbers) = (field.terms.stream()?, Vec::<DocId>::new());
    while let Some((term, info)) = terms.next()? {
        out.extend(term);
        let (mut cursor, mut target) = (field.cursor_with_positions(&info)?, 0);
        while let doc = cursor.seek(target)
            && doc != NO_MORE_DOCS
        {
            numbers.push(doc);
            cursor.positions(&mut numbers);
            target = doc + 1;
        }
    }
    out.extend(numbers.into_iter().flat_map(DocId::to_le_bytes));
    Ok(())
}
