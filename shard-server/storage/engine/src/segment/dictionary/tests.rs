//! Property tests of the term dictionary, against a sorted list.

use std::collections::BTreeSet;

use tantivy_fst::Automaton;

use super::*;
use crate::segment::Form;

fn draw_term(random: &mut fastrand::Rng, prefix: &[u8]) -> Vec<u8> {
    let mut term = prefix.to_vec();
    for _ in 0..random.usize(..7) {
        let parts: [&[u8]; _] = [b"\0", b"\xff", b"a", b"b", b"\0\0\0\0\0\0\0\0\0", &[b'c'; 150]];
        term.extend(parts[random.usize(..parts.len())]);
    }
    term
}

fn draw(
    random: &mut fastrand::Rng,
    prefix: &[u8],
    form: Form,
) -> (Dictionary, Vec<(Vec<u8>, TermInfo)>) {
    use PostingsOptions::*;
    let count = [0, 1, 32, 64, 70, 900][random.usize(..6)];
    let terms: BTreeSet<_> = (0..count).map(|_| draw_term(random, prefix)).collect();
    let postings = [None, Some(Docs), Some(Positions)][random.usize(..3)];
    let (mut writer, mut body) = (DictionaryWriter::new(form, postings), Vec::new());
    let (mut entries, mut info) = (Vec::new(), TermInfo::default());
    for term in terms {
        if postings.is_some() {
            info.only_doc = random.bool().then(|| random.u32(..) >> random.u8(..32));
            let length = if info.only_doc.is_some() { 0 } else { random.usize(1..1 << 33) };
            info.doc_freq = if info.only_doc.is_some() { 1 } else { random.u32(1..) };
            info.postings = (info.postings.1, info.postings.1 + length);
        }
        if postings == Some(Positions) {
            info.positions = (info.positions.1, info.positions.1 + random.usize(..300));
        }
        writer.add(&term, &info, &mut body).unwrap();
        entries.push((term, TermInfo { ordinal: entries.len() as u32, ..info }));
    }
    let index = writer.finish(&mut body).unwrap();
    (Dictionary::open(Section::in_memory(body, index)).unwrap(), entries)
}

fn for_each_dictionary(
    mut test: impl FnMut(&mut fastrand::Rng, &[u8], &Dictionary, &[(Vec<u8>, TermInfo)]),
) {
    let mut random = fastrand::Rng::with_seed(1);
    for form in [Form::Fast, Form::Dense].repeat(40) {
        let prefix = &b"b\0\0prefix"[..random.usize(..9)];
        let (dictionary, entries) = draw(&mut random, prefix, form);
        test(&mut random, prefix, &dictionary, &entries);
    }
}

#[test]
fn terms_are_found_by_text_and_by_ordinal() {
    for_each_dictionary(|random, prefix, dictionary, entries| {
        let mut cursor = Cursor::new(dictionary);
        for (term, info) in entries {
            assert!(cursor.advance().unwrap() && cursor.term() == term);
            assert!(random.bool() || cursor.info() == *info);
        }
        assert!(!cursor.advance().unwrap());
        for _ in 0..200 {
            let prefix = if random.u8(..9) == 0 { &[] } else { prefix };
            let term = draw_term(random, prefix);
            let expected = entries.binary_search_by_key(&&term, |(term, _)| term);
            let found = dictionary.locate(&term).unwrap();
            assert_eq!(found.map(|at| at as usize).map_err(|at| at as usize), expected);
            assert_eq!(dictionary.get(&term).unwrap(), expected.ok().map(|at| entries[at].1));
            let at = random.usize(..=entries.len());
            assert_eq!(cursor.term_at(at as u64).ok(), entries.get(at).map(|it| &it.0[..]));
        }
    });
}

/// Matches the terms whose bytes at some places are given, and that have an even length.
struct Pattern(Vec<Option<u8>>);

impl Automaton for Pattern {
    type State = Option<usize>;

    fn start(&self) -> Self::State {
        Some(0)
    }

    fn is_match(&self, state: &Self::State) -> bool {
        state.is_some_and(|read| read >= self.0.len() && read % 2 == 0)
    }

    fn can_match(&self, state: &Self::State) -> bool {
        state.is_some()
    }

    fn accept(&self, state: &Self::State, byte: u8) -> Self::State {
        let wanted = self.0.get((*state)?).copied().flatten();
        state.filter(|_| wanted.is_none_or(|wanted| wanted == byte)).map(|read| read + 1)
    }
}

#[test]
fn a_search_finds_exactly_the_terms_that_its_automaton_accepts() {
    let mut matches = 0;
    for_each_dictionary(|random, prefix, dictionary, entries| {
        for _ in 0..10 {
            let mut bytes = draw_term(random, prefix);
            bytes.truncate(prefix.len() + random.usize(..4));
            let pattern =
                Pattern(bytes.iter().map(|it| (random.u8(..4) > 0).then_some(*it)).collect());
            let from = random.usize(..=entries.len()) * random.usize(..2);
            let accepts = |term: &[u8]| {
                pattern.is_match(
                    &term.iter().try_fold(0, |state, it| pattern.accept(&Some(state), *it)),
                )
            };
            let expected: Vec<_> =
                entries[from..].iter().filter(|it| accepts(&it.0)).cloned().collect();
            let (mut cursor, tracker) = (Cursor::new(dictionary), Default::default());
            cursor.seek_before(from as u64).unwrap();
            let (mut search, mut found) =
                (Search::new(cursor, &pattern, None, &tracker), Vec::new());
            while search.advance().unwrap() {
                found.push((search.cursor.term().to_vec(), search.cursor.info()));
            }
            matches += found.len();
            assert_eq!(found, expected);
        }
    });
    assert!(matches > 5_000, "{matches}");
}

#[test]
fn a_lookup_among_very_long_terms_decompresses_nothing() {
    for form in [Form::Fast, Form::Dense] {
        let (mut writer, mut body) = (DictionaryWriter::new(form, None), Vec::new());
        for byte in 0..20 {
            writer.add(&[byte; 30_000], &TermInfo::default(), &mut body).unwrap();
        }
        let index = writer.finish(&mut body).unwrap();
        let dictionary = Dictionary::open(Section::in_memory(body, index)).unwrap();
        let block = dictionary.block(&dictionary.index().unwrap(), 0).unwrap();
        assert!(matches!(block.rest, Cow::Borrowed(_)));
    }
}
