//! Builds char filters by type name. A char filter edits the text before it is tokenized.

mod html;
mod mapping;
mod rewriter;

pub(crate) use rewriter::{OffsetMap, Rewriter};
use sakuin_pattern::Effort;

use crate::filters::{Role, fold_width};
use crate::params::Params;
use crate::replacement;
use crate::{Result, icu, kuromoji};

pub(crate) type CharFilter = Box<dyn Fn(&str, &mut Rewriter) + Send + Sync>;

pub(crate) fn build(kind: &str, params: &Params) -> Result<Option<(Role, CharFilter)>> {
    Ok(Some(match kind {
        "cjk_width" => (Role::Normalizing, Box::new(cjk_width)),
        "html_strip" => (Role::Other, html::build(params)),
        "icu_normalizer" => (Role::Normalizing, icu::char_filter(params)?),
        "kuromoji_iteration_mark" => (Role::Normalizing, kuromoji::iteration_marks(params)?),
        "mapping" => (Role::Normalizing, mapping::build(params)?),
        "pattern_replace" => (Role::Normalizing, pattern_replace(params)?),
        _ => return Ok(None),
    }))
}

/// Folds full-width and half-width characters before tokenizing, so that dictionary lookups see the
/// usual forms.
fn cjk_width(text: &str, rewriter: &mut Rewriter) {
    let mut at = 0;
    while let Some((folded, length)) = fold_width(&text[at..]) {
        if !text[at..].starts_with(folded) {
            rewriter.replace(at..at + length, folded.encode_utf8(&mut [0; 4]));
        }
        at += length;
    }
}

fn pattern_replace(params: &Params) -> Result<CharFilter> {
    let pattern = params.pattern(&params.required("pattern")?)?;
    let template = replacement::template(params, &pattern)?;
    Ok(Box::new(move |text, rewriter| {
        let (mut search, mut effort) = (pattern.search(text), Effort::for_text(text.len()));
        let mut expanded = String::new();
        while !rewriter.has_failed() {
            match search.find_next(&mut effort) {
                Ok(Some(found)) => {
                    expanded.clear();
                    search.expand(&template, &mut expanded);
                    rewriter.replace(found, &expanded);
                }
                Ok(None) => break,
                Err(error) => rewriter.fail(error.into()),
            }
        }
    }))
}
