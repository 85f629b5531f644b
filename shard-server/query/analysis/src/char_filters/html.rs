//! The `html_strip` char filter: drops markup and decodes entities.

use std::sync::LazyLock;

use regex::Regex;

use super::CharFilter;
use crate::Version;
use crate::params::Params;

/// Tags that can stand inside a word. Any other tag becomes a line break.
const INLINE_TAGS: &str = "a abbr acronym b basefont bdo big cite code dfn em font i img input kbd \
                           label q s samp select small span strike strong sub sup textarea tt u var";

/// The regex for markup. An unclosed comment, CDATA section or script matches to the end of the
/// text, so that nothing is scanned twice.
fn markup(hidden: &str, entity: &str) -> Regex {
    let pattern = format!(
        r#"(?xs-u)
          <!--(?u:.)*?(?:-->|\z)
        | <!\[CDATA\[(?<text>(?u:.)*?)(?:\]\]>|\z)
        | {hidden}
        | </?(?<tag>[A-Za-z_:][\w:.-]*)(?:[\s/](?u:=\s*"[^"]*"|=\s*'[^']*'|[^<>])*)?>
        | <[!?](?u:[^<>])*>
        | (?<entity>{entity})"#
    );
    Regex::new(&pattern).expect("the markup pattern is valid")
}

static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let element = |name| format!(r"<(?<{name}>(?i:{name}))\b(?u:.)*?(?:</(?i:{name})\s*>|\z)");
    let surrogates = r"&\#(?:5[56]\d{3}|(?i:xd[89ab])\w\w);&\#(?:5[67]\d{3}|(?i:xd[c-f])\w\w);";
    markup(&["script", "style"].map(element).join("|"), &format!(r"{surrogates}|&\#?\w{{1,31}};"))
});
static MARKUP_V1: LazyLock<Regex> = LazyLock::new(|| {
    let either = r"<(?<script>(?i:script|style))\b(?u:.)*?(?:</(?i:script|style)\s*>|\z)";
    markup(either, r"&\#?\w{1,31};")
});

fn decode(entity: &str, version: Version) -> Option<String> {
    let unit = |text: &str| match text.strip_prefix("&#")? {
        hex if hex.starts_with(['x', 'X']) => u16::from_str_radix(&hex[1..], 16).ok(),
        decimal => decimal.parse().ok(),
    };
    match (entity, version) {
        ("&apos;", _) => Some("'".into()),
        ("&nbsp;", _) => Some(" ".into()),
        ("&AMP;" | "&COPY;" | "&GT;" | "&LT;" | "&QUOT;" | "&REG;", Version::V2) => {
            decode(&entity.to_lowercase(), version)
        }
        (_, Version::V1) => htmlescape::decode_html(entity).ok(),
        _ => htmlescape::decode_html(entity).ok().or_else(|| {
            let units: Option<Vec<u16>> = entity.split_terminator(';').map(unit).collect();
            Some(String::from_utf16_lossy(&units?))
        }),
    }
}

pub(super) fn build(params: &Params) -> CharFilter {
    let (escaped, version) = (params.list("escaped_tags").unwrap_or_default(), params.version);
    let markup: &Regex = if version == Version::V1 { &MARKUP_V1 } else { &MARKUP };
    Box::new(move |text, rewriter| {
        for found in markup.captures_iter(text) {
            let range = found.get_match().range();
            if let Some(tag) = ["tag", "script", "style"].iter().find_map(|it| found.name(it)) {
                let is_tag = |name: &str| name.eq_ignore_ascii_case(tag.as_str());
                if !escaped.iter().any(|name| is_tag(name)) {
                    let inline = INLINE_TAGS.split(' ').any(is_tag);
                    rewriter.replace(range, if inline { "" } else { "\n" });
                }
            } else if let Some(entity) = found.name("entity") {
                if let Some(decoded) = decode(entity.as_str(), version) {
                    rewriter.replace(range, &decoded);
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
