//! Text into tokens: char filters, tokenizers and token filters.
