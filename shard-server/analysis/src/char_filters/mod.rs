//! Char filters by name. They edit the text before it is tokenized.

mod html;
mod mapping;
mod rewriter;

pub(crate) use rewriter::{OffsetMap, Rewriter};

use crate::Result;
use crate::filters::Role;
use crate::params::{Params, replacement};

pub(crate) type CharFilter = Box<dyn Fn(&str, &mut Rewriter) + Send + Sync>;

pub(crate) fn build(kind: &str, params: &Params) -> Result<Option<(Role, CharFilter)>> {
    Ok(Some(match kind {
        "html_strip" => (Role::Other, html::build(params)),
        "mapping" => (Role::Normalizing, mapping::build(params)?),
        "pattern_replace" => (Role::Normalizing, pattern_replace(params)?),
        _ => return Ok(None),
    }))
}

fn pattern_replace(params: &Params) -> Result<CharFilter> {
    let regex = params.regex(&params.required("pattern")?)?;
    let template = replacement(&params.text_or("replacement", ""));
    Ok(Box::new(move |text, rewriter| {
        let mut expanded = String::new();
        for captures in regex.captures_iter(text) {
            expanded.clear();
            captures.expand(&template, &mut expanded);
            rewriter.replace(captures.get_match().range(), &expanded);
        }
    }))
}
