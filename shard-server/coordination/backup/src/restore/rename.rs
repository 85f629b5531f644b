//! Compiles the `rename_pattern` and `rename_replacement` of a restore request.

use regex::{Regex, RegexBuilder};
use sakuin_dsl::{Error, Result};

const MAX_PATTERN_BYTES: usize = 1000;

/// Returns the pattern, and the replacement in the syntax of the `regex` crate.
pub(super) fn compile(pattern: &str, replacement: &str) -> Result<(Regex, String)> {
    if pattern.len().max(replacement.len()) > MAX_PATTERN_BYTES {
        let reason = format!(
            "[rename_pattern] and [rename_replacement] may have {MAX_PATTERN_BYTES} bytes each"
        );
        return Err(Error::illegal_argument(reason));
    }
    let invalid =
        |error: regex::Error| Error::illegal_argument(format!("invalid [rename_pattern]: {error}"));
    let pattern = RegexBuilder::new(pattern).size_limit(1 << 20).build().map_err(invalid)?;
    let braced = brace_groups(replacement, pattern.captures_len())?;
    Ok((pattern, braced))
}

/// Converts a Java regex replacement to the `regex` crate's syntax. In Java, a group reference
/// takes only the digits that still name a group, so `$1_old` and `$12025` both start with group 1.
fn brace_groups(replacement: &str, groups: usize) -> Result<String> {
    let mut pieces = replacement.split('$');
    let mut braced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let names_group = |end: &usize| {
            let number = piece.get(..*end).and_then(|digits| digits.parse::<usize>().ok());
            number.is_some_and(|number| number < groups)
        };
        match (1..=piece.len()).take_while(names_group).last() {
            Some(end) => braced += &format!("${{{}}}{}", &piece[..end], &piece[end..]),
            None if piece.starts_with('{') => braced += &format!("${piece}"),
            None => {
                let reason = format!("[${piece}] in [rename_replacement] names no group");
                return Err(Error::illegal_argument(reason));
            }
        }
    }
    Ok(braced)
}
