//! The `html_strip` char filter: drops markup and decodes entities.

use std::sync::LazyLock;

use regex::Regex;

use super::CharFilter;
use crate::params::Params;

/// Tags that can stand inside a word. Any other tag becomes a line break.
const INLINE_TAGS: &str = "a abbr acronym b basefont bdo big cite code dfn em font i img input kbd \
                           label q s samp select small span strike strong sub sup textarea tt u var";

/// Whatever opens and never closes runs to the end, so that no text is scanned twice.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?xs-u)
          <!--(?u:.)*?(?:-->|\z)
        | <!\[CDATA\[(?<text>(?u:.)*?)(?:\]\]>|\z)
        | <(?<hidden>(?i:script|style))\b(?u:.)*?(?:</(?i:script|style)\s*>|\z)
        | </?(?<tag>[A-Za-z_:][\w:.-]*)(?:[\s/](?u:=\s*"[^"]*"|=\s*'[^']*'|[^<>])*)?>
        | <[!?](?u:[^<>])*>
        | (?<entity>&\#?\w{1,31};)"#;
    Regex::new(pattern).expect("the markup pattern is valid")
});

pub(super) fn build(params: &Params) -> CharFilter {
    let escaped = params.list("escaped_tags").unwrap_or_default();
    Box::new(move |text, rewriter| {
        for found in MARKUP.captures_iter(text) {
            let range = found.get_match().range();
            if let Some(tag) = found.name("tag").or(found.name("hidden")) {
                let is_tag = |name: &str| name.eq_ignore_ascii_case(tag.as_str());
                if !escaped.iter().any(|name| is_tag(name)) {
                    let inline = INLINE_TAGS.split(' ').any(is_tag);
                    rewriter.replace(range, if inline { "" } else { "\n" });
                }
            } else if let Some(entity) = found.name("entity") {
                match htmlescape::decode_html(entity.as_str()) {
                    _ if entity.as_str() == "&apos;" => rewriter.replace(range, "'"),
                    _ if entity.as_str() == "&nbsp;" => rewriter.replace(range, " "),
                    Ok(decoded) => rewriter.replace(range, &decoded),
                    Err(_) => {}
                }
            } else if let Some(inner) = found.name("text") {
                rewriter.replace(range.start..inner.start(), "");
                rewriter.replace(inner.end()..range.end, "");
            } else {
                rewriter.replace(range, "");
            }
        }
    })
}
