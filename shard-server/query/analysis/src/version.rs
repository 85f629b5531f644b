//! An index keeps the version of analysis that it was built with, or its terms would no longer be
//! those that its searches look for.

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    /// Release 0.1: NLTK's stop words, and Snowball's newest stemmers where Lucene has others.
    V1 = 1,
    /// Lucene 10's tokens.
    #[default]
    V2 = 2,
}

/// Analyzers, filters, stemmers and lists of stop words that give other tokens since version 1.
const CHANGED: &str = "arabic basque bengali brazilian catalan czech danish dutch estonian finnish \
    french german german2 greek hindi hungarian indonesian italian light_german \
    lithuanian norwegian persian porter2 portuguese romanian russian spanish swedish turkish \
    snowball fingerprint html_strip truncate uax_url_email word_delimiter word_delimiter_graph";

impl Version {
    pub fn of(number: u32) -> Option<Self> {
        [Self::V1, Self::V2].into_iter().find(|it| *it as u32 == number)
    }

    /// Whether the latest version treats ordinary text otherwise in the component of this name.
    pub fn is_outdated_for(self, name: &str) -> bool {
        let name = name.trim_matches('_');
        let name = name.strip_suffix("_stem").unwrap_or(name);
        self == Self::V1 && CHANGED.split(' ').any(|it| it.eq_ignore_ascii_case(name))
    }
}
