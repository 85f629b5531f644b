//! The `word_delimiter` and `word_delimiter_graph` token filters: split words such as `Wi-Fi5`,
//! `PowerShot` and `O'Neil's` into parts, and optionally catenate the parts.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;

use super::Filter;
use super::stop::WordSet;
use crate::error::invalid;
use crate::params::{Params, split_rule};
use crate::tokenizers::CharSet;
use crate::{Result, Token, Tokens, Version};

// A character's class, as bits. Letters without case have both letter bits.
const DELIMITER: u8 = 0;
const LOWER: u8 = 1;
const UPPER: u8 = 2;
const ALPHA: u8 = LOWER | UPPER;
const DIGIT: u8 = 4;

struct Splitter {
    /// The character classes whose parts are emitted singly (`generate_*`), and those whose parts
    /// are joined (`catenate_*`).
    generated: u8,
    catenated: u8,
    catenate_all: bool,
    preserve_original: bool,
    split_on_case_change: bool,
    split_on_numerics: bool,
    stem_possessive: bool,
    adjust_offsets: bool,
    ignore_keywords: bool,
    protected: WordSet,
    classes: HashMap<char, u8>,
    graph: bool,
    version: Version,
}

struct Part {
    bytes: Range<usize>,
    /// In the original text.
    offsets: Range<u32>,
    class: u8,
}

/// An output token: consecutive parts, and the positions that it spans.
struct Piece {
    parts: Range<usize>,
    positions: Range<u32>,
}

pub(super) fn build(params: &Params, graph: bool) -> Result<Filter> {
    let class =
        |key, default, class| params.flag(key, default).map(|on| if on { class } else { 0 });
    let rules = params.rules("type_table").unwrap_or_default();
    let splitter = Splitter {
        generated: class("generate_word_parts", true, ALPHA)?
            | class("generate_number_parts", true, DIGIT)?,
        catenated: class("catenate_words", false, ALPHA)?
            | class("catenate_numbers", false, DIGIT)?,
        catenate_all: params.flag("catenate_all", false)?,
        preserve_original: params.flag("preserve_original", false)?,
        split_on_case_change: params.flag("split_on_case_change", true)?,
        split_on_numerics: params.flag("split_on_numerics", true)?,
        stem_possessive: params.flag("stem_english_possessive", true)?,
        adjust_offsets: params.flag("adjust_offsets", true)?,
        ignore_keywords: params.flag("ignore_keywords", false)?,
        protected: WordSet::new(params.list("protected_words").unwrap_or_default(), false),
        classes: rules.iter().map(|rule| class_rule(rule)).collect::<Result<_>>()?,
        graph,
        version: params.version,
    };
    Ok(Box::new(move |tokens| tokens.rebuild(|input, output| splitter.write(input, output))))
}

/// Lucene sees a character beyond U+FFFF, such as an emoji, as two surrogates, and never splits there.
fn by_category(c: char) -> u8 {
    static CATEGORIES: LazyLock<[(CharSet, u8); 4]> = LazyLock::new(|| {
        [(r"\p{Ll}", LOWER), (r"\p{Lu}", UPPER), (r"[\p{L}\p{M}]", ALPHA), (r"\p{N}", DIGIT)]
            .map(|(set, class)| (CharSet::new(set), class))
    });
    if c.len_utf16() > 1 {
        return ALPHA | DIGIT;
    }
    CATEGORIES.iter().find(|(set, _)| set.contains(c)).map_or(DELIMITER, |(_, class)| *class)
}

fn class_rule(rule: &str) -> Result<(char, u8)> {
    let (c, class) = split_rule(rule)?;
    let class = match class.as_str() {
        "LOWER" => LOWER,
        "UPPER" => UPPER,
        "ALPHA" => ALPHA,
        "DIGIT" => DIGIT,
        "ALPHANUM" => ALPHA | DIGIT,
        "SUBWORD_DELIM" => DELIMITER,
        _ => return Err(invalid!("Invalid Mapping Rule : [{rule}]. Illegal type.")),
    };
    let c = c.parse().map_err(|_| {
        invalid!("Invalid Mapping Rule : [{rule}]. Only a single character is allowed.")
    })?;
    Ok((c, class))
}

/// Sets the parts' offsets, unless a filter has changed the number of the term's characters.
fn locate(parts: &mut [Part], term: &str, token: &Token, input: &Tokens) -> bool {
    let range = token.start as usize..token.end as usize;
    let original = input.original.as_deref().and_then(|text| text.get(range.clone()));
    if original.map_or(range.len(), |it| it.chars().count()) != term.chars().count() {
        return false;
    }
    let mut widths = original.into_iter().flat_map(str::chars).map(char::len_utf8);
    let (mut reached, mut offset) = (0, token.start);
    let mut advance = |to: usize| {
        let skipped = term[std::mem::replace(&mut reached, to)..to].chars();
        offset += skipped.map(|_| widths.next().unwrap_or(1) as u32).sum::<u32>();
        offset
    };
    for part in parts {
        part.offsets = advance(part.bytes.start)..advance(part.bytes.end);
    }
    true
}

impl Splitter {
    fn write(&self, input: &Tokens, output: &mut Tokens) {
        let (mut parts, mut pieces, mut increment) = (Vec::new(), Vec::new(), 0);
        for (term, token) in input.iter() {
            increment += token.increment;
            self.split(term, &mut parts);
            let is_whole = matches!(&parts[..], [only] if only.bytes.len() == term.len());
            if is_whole || self.protected.contains(term) || (self.ignore_keywords && token.keyword)
            {
                output.push(term, token.with_increment(std::mem::take(&mut increment)));
                continue;
            }
            let span = self.arrange(&parts, &mut pieces);
            if self.preserve_original {
                output.push(
                    term,
                    self.spanning(*token, span).with_increment(std::mem::take(&mut increment)),
                );
            }
            let is_located = self.adjust_offsets && locate(&mut parts, term, token, input);
            let mut position = 0;
            for piece in pieces.drain(..) {
                let parts = &parts[piece.parts];
                let mut part = self.spanning(*token, piece.positions.len() as u32);
                if is_located {
                    part.start = parts[0].offsets.start;
                    part.end = parts[parts.len() - 1].offsets.end;
                }
                let part = part.with_increment(
                    std::mem::take(&mut increment) + piece.positions.start - position,
                );
                output.push_with(part, |out| {
                    out.extend(parts.iter().map(|it| &term[it.bytes.clone()]))
                });
                position = piece.positions.start;
            }
            // The non-graph filter leaves no position gap for a token that has only delimiters.
            if !self.graph && parts.is_empty() && token.increment == 1 && !output.is_empty() {
                increment = increment.saturating_sub(1);
            }
        }
    }

    fn spanning(&self, mut token: Token, positions: u32) -> Token {
        token.position_length = if self.graph { positions.max(1) } else { 1 };
        token
    }

    /// Fills `pieces` in output order, and returns how many positions they take.
    fn arrange(&self, parts: &[Part], pieces: &mut Vec<Piece>) -> u32 {
        let (mut position, mut first, mut last_joined) = (0, 0, 0);
        for run in parts.chunk_by(|a, b| a.class & b.class != 0) {
            let (start, class) = (position, run[0].class);
            let alone = class & self.generated != 0 || parts.len() == 1;
            for part in (first..first + run.len()).filter(|_| alone) {
                pieces.push(Piece { parts: part..part + 1, positions: position..position + 1 });
                position += 1;
            }
            if class & self.catenated != 0 {
                position = position.max(start + 1);
                last_joined = run.len();
                if run.len() > 1 || !alone {
                    pieces.push(Piece {
                        parts: first..first + run.len(),
                        positions: start..position,
                    });
                }
            }
            first += run.len();
        }
        if self.catenate_all && parts.len() > last_joined.max(1) {
            position = position.max(1);
            pieces.push(Piece { parts: 0..parts.len(), positions: 0..position });
        }
        // The graph filter emits the longest piece first, and the non-graph filter the shortest.
        let direction = if self.graph { -1 } else { 1 };
        pieces.sort_by_key(|it| {
            (it.positions.start, it.parts.start, direction * it.parts.end as isize)
        });
        position
    }

    fn split(&self, term: &str, parts: &mut Vec<Part>) {
        parts.clear();
        let (mut previous, mut skip_until) = (DELIMITER, 0);
        for (at, c) in term.char_indices() {
            let class = if at < skip_until { DELIMITER } else { self.class(c) };
            let end = at + c.len_utf8();
            match parts.last_mut() {
                _ if class == DELIMITER => {
                    if previous & ALPHA != 0 && self.starts_with_possessive(&term[at..]) {
                        skip_until = at + 2;
                    }
                }
                Some(last) if !self.breaks(previous, class) => last.bytes.end = end,
                _ => parts.push(Part {
                    bytes: at..end,
                    offsets: 0..0,
                    class: if class & ALPHA == 0 { class } else { class | ALPHA },
                }),
            }
            previous = class;
        }
    }

    fn starts_with_possessive(&self, text: &str) -> bool {
        let after = text.strip_prefix('\'').and_then(|it| it.strip_prefix(['s', 'S']));
        let ends_word =
            |after: &str| after.chars().next().is_none_or(|c| self.class(c) == DELIMITER);
        self.stem_possessive && after.is_some_and(ends_word)
    }

    fn breaks(&self, before: u8, after: u8) -> bool {
        match (before & ALPHA != 0, after & ALPHA != 0) {
            _ if before == DELIMITER => true,
            _ if before & after != 0 => false,
            (true, true) => self.split_on_case_change && before & UPPER == 0,
            _ => self.split_on_numerics,
        }
    }

    fn class(&self, c: char) -> u8 {
        match self.classes.get(&c) {
            Some(class) => *class,
            None if self.version > Version::V1 && (c > 'ÿ' || !self.classes.is_empty()) => {
                by_category(c)
            }
            None if self.version > Version::V1 && !c.is_alphabetic() && !c.is_ascii() => DELIMITER,
            None if c.is_lowercase() => LOWER,
            None if c.is_uppercase() => UPPER,
            None if c.is_alphabetic() || unicode_normalization::char::is_combining_mark(c) => ALPHA,
            None if c.is_numeric() => DIGIT,
            None => DELIMITER,
        }
    }
}
