//! Analysis versions, like Lucene's `Version`. An index keeps the version that it was created with,
//! so that searches after an upgrade still produce the terms that it has indexed.

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    /// Release 0.1: NLTK's stop words, and Snowball's newest stemmers where Lucene has others.
    V1 = 1,
    /// Produces the same tokens as Lucene 10.
    #[default]
    V2 = 2,
}

/// The analyzers, filters, stemmers and stop word lists whose output has changed since version 1.
const CHANGED: &str = "arabic basque bengali brazilian catalan czech danish dutch estonian finnish \
    french german german2 greek hindi hungarian indonesian italian light_german \
    lithuanian norwegian persian porter2 portuguese romanian russian spanish swedish turkish \
    snowball elision fingerprint html_strip simple_pattern simple_pattern_split truncate \
    uax_url_email word_delimiter word_delimiter_graph";

impl Version {
    pub fn of(number: u32) -> Option<Self> {
        [Self::V1, Self::V2].into_iter().find(|it| *it as u32 == number)
    }

    /// Whether the named component gives different tokens for ordinary text in the latest version
    /// than in this one.
    pub fn is_outdated_for(self, name: &str) -> bool {
        let name = name.trim_matches('_');
        let name = name.strip_suffix("_stem").unwrap_or(name);
        self == Self::V1 && CHANGED.split(' ').any(|it| it.eq_ignore_ascii_case(name))
    }
}
