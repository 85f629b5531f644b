//! Japanese word segmentation: builds a lattice of candidate words, and finds its lowest-cost path
//! with the Viterbi algorithm.

use std::ops::Range;
use std::sync::LazyLock;

use super::dictionary::{Context, Dictionary};
use super::user::UserDictionary;
use crate::tokenizers::CharSet;

const LONGEST_UNKNOWN_WORD: usize = 1024;
const NONE: u32 = u32::MAX;

pub(super) static PUNCTUATION: LazyLock<CharSet> =
    LazyLock::new(|| CharSet::new(r"[\p{Z}\p{Cc}\p{Cf}\p{P}\p{S}]"));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Known,
    Unknown,
    User,
}

#[derive(Debug, Clone)]
pub(super) struct Word {
    pub bytes: Range<usize>,
    pub source: Source,
    pub entry: usize,
    pub context: Context,
}

/// The parameters for segmenting one text.
pub(super) struct Viterbi<'a> {
    pub dictionary: &'a Dictionary,
    pub user: &'a UserDictionary,
    /// The right id of the word before the text, and the left id of the word after it.
    pub between: (u16, u16),
    /// Whether an unknown word may start inside another.
    pub overlapping_unknowns: bool,
    /// Whether the text is one compound word that is being split into parts.
    pub decompounding: bool,
}

struct Node {
    word: Word,
    /// The cost of the best path up to and including this word.
    cost: i64,
    previous: u32,
    /// Another node that ends where this one does.
    sibling: u32,
}

struct Lattice<'a> {
    viterbi: &'a Viterbi<'a>,
    text: &'a str,
    nodes: Vec<Node>,
    /// For each byte offset, the newest node that ends there.
    ending_at: Vec<u32>,
}

impl Viterbi<'_> {
    /// The lowest-cost segmentation, and its cost, including the connections to the words before
    /// and after the text.
    pub fn run(&self, text: &str) -> Option<(Vec<Word>, i64)> {
        let context = Context { right: self.between.0, ..Context::default() };
        let start = Word { bytes: 0..0, source: Source::Unknown, entry: 0, context };
        let nodes = vec![Node { word: start, cost: 0, previous: NONE, sibling: NONE }];
        let mut lattice =
            Lattice { viterbi: self, text, nodes, ending_at: vec![NONE; text.len() + 1] };
        lattice.ending_at[0] = 0;
        let mut unknown_until = 0;
        for (at, first) in text.char_indices() {
            if lattice.ending_at[at] == NONE {
                continue;
            }
            let found = lattice.add_known(at);
            let may_guess = self.overlapping_unknowns || unknown_until <= at;
            if may_guess && (!found || self.dictionary.class(first).always_try) {
                unknown_until = lattice.add_unknown(at, first);
            }
        }
        let (mut node, cost) = lattice.best_before(text.len(), self.between.1)?;
        let mut words = Vec::new();
        while node != 0 {
            words.push(lattice.nodes[node as usize].word.clone());
            node = lattice.nodes[node as usize].previous;
        }
        words.reverse();
        Some((words, cost))
    }

    /// The extra cost of a word so long that it is probably a compound, as in Kuromoji's search
    /// mode.
    pub fn penalty(&self, word: &str) -> i64 {
        let length = word.chars().count() as i64;
        let is_kanji = |c| self.dictionary.class(c).name.starts_with("KANJI");
        if length > 2 && word.chars().all(is_kanji) {
            (length - 2) * 3000
        } else {
            (length - 7).max(0) * 1700
        }
    }
}

impl Lattice<'_> {
    /// Adds the user dictionary's words that start at `at`, or if there are none the system
    /// dictionary's. Returns whether it found any.
    fn add_known(&mut self, at: usize) -> bool {
        let (viterbi, rest) = (self.viterbi, &self.text[at..]);
        let mut found = false;
        for (words, source) in
            [(&viterbi.user.phrases, Source::User), (&viterbi.dictionary.known, Source::Known)]
        {
            words.prefixes(rest, |entry, listed| {
                let bytes = at..at + usize::from(listed.surface_length);
                self.add(Word { bytes, source, entry, context: listed.context });
                found = true;
            });
            if found {
                break;
            }
        }
        found
    }

    /// Adds an unknown word, made of the characters of one class that start at `at`, and returns
    /// its end.
    fn add_unknown(&mut self, at: usize, first: char) -> usize {
        let dictionary = self.viterbi.dictionary;
        let (class, is_punctuation) = (dictionary.class(first), PUNCTUATION.contains(first));
        let alike = |c: &char| {
            std::ptr::eq(dictionary.class(*c), class) && PUNCTUATION.contains(*c) == is_punctuation
        };
        let run = self.text[at..].chars().take(if class.groups { LONGEST_UNKNOWN_WORD } else { 1 });
        let end = at + run.take_while(alike).map(char::len_utf8).sum::<usize>();
        for entry in class.entries.clone() {
            let context = dictionary.unknown.entries[entry].context;
            self.add(Word { bytes: at..end, source: Source::Unknown, entry, context });
        }
        end
    }

    fn add(&mut self, word: Word) {
        let Some((previous, mut cost)) = self.best_before(word.bytes.start, word.context.left)
        else {
            return;
        };
        if self.viterbi.decompounding {
            if word.bytes.len() == self.text.len() {
                return;
            }
            cost += self.viterbi.penalty(&self.text[word.bytes.clone()]);
        }
        let sibling =
            std::mem::replace(&mut self.ending_at[word.bytes.end], self.nodes.len() as u32);
        self.nodes.push(Node {
            cost: cost + i64::from(word.context.cost),
            word,
            previous,
            sibling,
        });
    }

    /// The cheapest predecessor, among the nodes that end at `at`, for a word with this left id. On
    /// a tie, the earliest added wins.
    fn best_before(&self, at: usize, left: u16) -> Option<(u32, i64)> {
        let (mut index, mut best) = (self.ending_at[at], None);
        while let Some(node) = self.nodes.get(index as usize) {
            let cost = node.cost
                + i64::from(self.viterbi.dictionary.connection(node.word.context.right, left));
            if best.is_none_or(|(_, least)| cost <= least) {
                best = Some((index, cost));
            }
            index = node.sibling;
        }
        best
    }
}
