//! Turns the `replacement` of a `pattern_replace` from Java's syntax, `$1`, `${name}` and `\$`, into
//! the template that [`sakuin_pattern::Search::expand`] takes.

use std::fmt::Write;

use sakuin_pattern::Pattern;

use crate::error::invalid;
use crate::params::Params;
use crate::{Result, Version};

/// Each group reference can copy the whole text, in a step that no size limit interrupts.
const MAX_REFERENCES: usize = 16;

pub(crate) fn template(params: &Params, pattern: &Pattern) -> Result<String> {
    let java = params.text_or("replacement", "");
    if java.matches('$').count() > MAX_REFERENCES {
        return Err(invalid!("[replacement] has more than {MAX_REFERENCES} dollar signs"));
    }
    let (mut out, mut chars) = (String::new(), java.chars());
    while let Some(c) = chars.next() {
        match (c, chars.clone().next()) {
            ('\\', Some('$')) => out.extend(chars.next().map(|_| "$$")),
            ('\\', _) => out.extend(chars.next()),
            // Version 1 reads one digit, and refuses nothing.
            ('$', Some('0'..='9')) if params.version == Version::V1 => {
                out.extend(chars.next().map(|digit| format!("${{{digit}}}")))
            }
            ('$', _) if params.version > Version::V1 => {
                let (group, rest) = group(chars.as_str(), pattern).ok_or_else(|| {
                    invalid!("Illegal group reference in the [replacement] of [{}]", params.name)
                })?;
                _ = write!(out, "${{{group}}}");
                chars = rest.chars();
            }
            _ => out.push(c),
        }
    }
    Ok(out)
}

/// The group that `text` starts with, and what follows. A number takes as many digits as still
/// give a group of the pattern.
fn group<'t>(text: &'t str, pattern: &Pattern) -> Option<(usize, &'t str)> {
    if let Some(named) = text.strip_prefix('{') {
        let (name, rest) = named.split_once('}')?;
        return Some((pattern.group_number(name)?, rest));
    }
    let digits = text.bytes().take_while(u8::is_ascii_digit).enumerate();
    let numbers = digits.scan(0, |number, (at, digit)| {
        *number = *number * 10 + usize::from(digit - b'0');
        (*number <= pattern.group_count()).then(|| (*number, &text[at + 1..]))
    });
    numbers.last()
}
