//! Text analysis: char filters, tokenizers and token filters that behave like Lucene's.
//!
//! [`Analysis`] builds [`Analyzer`]s from an index's `analysis` settings. An analyzer fills a
//! reusable [`Tokens`] buffer, which each filter then rewrites as a whole.

mod analyzer;
mod builtin;
mod char_filters;
mod derived;
mod error;
mod filters;
mod icu;
mod kuromoji;
mod params;
mod registry;
mod replacement;
#[cfg(test)]
mod tests;
mod token_kind;
mod tokenizers;
mod tokens;
mod version;
#[cfg(test)]
mod version_tests;
#[cfg(test)]
mod word_list_tests;
mod word_lists;

pub use analyzer::Analyzer;
pub use derived::{Shingling, TOKEN_SEPARATOR};
pub use error::{Error, Result};
pub use kuromoji::{DICTIONARIES_VARIABLE, DictionaryError, build_dictionary};
pub use registry::{Analysis, Limits};
pub use token_kind::TokenKind;
pub use tokens::{Token, Tokens};
pub use version::Version;
pub use word_lists::{WordLists, word_list_paths};
