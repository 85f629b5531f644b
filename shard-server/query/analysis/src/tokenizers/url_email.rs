//! The `uax_url_email` tokenizer: like `standard`, but keeps URLs and email addresses as single
//! tokens.

use std::sync::LazyLock;

use regex::Regex;
use regex_automata::{Anchored, Input, MatchKind, meta};

use super::Tokenizer;
use super::standard::Standard;
use crate::TokenKind;

const LABEL: &str = "[a-z0-9](?:[a-z0-9-]*[a-z0-9])?";

/// Each finds its longest match at the start of a text.
struct Patterns {
    url: meta::Regex,
    /// Also matches the character that follows the host name.
    host: meta::Regex,
    email: meta::Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let endings = include_str!("../../data/top-level-domains.txt").split_whitespace();
    let domain = format!(r"(?:{LABEL}\.)+(?:{})\.?", endings.collect::<Vec<_>>().join("|"));
    let octet = "(?:0{0,2}[0-9]|0?[1-9][0-9]|1[0-9][0-9]|2[0-4][0-9]|25[0-5])";
    let ip = format!(r"{octet}(?:\.{octet}){{3}}|\[[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*\]");
    let (host, any_host) =
        (format!("(?:{ip}|{domain})"), format!(r"(?:{ip}|{LABEL}(?:\.{LABEL})*)"));
    let text = |more: &str| format!(r"(?:[\w.~{more}-]|%[0-9a-f]{{2}})*");
    let (name, free) = (text("!$&'()*+,;="), text("!$&'()*+,;=:@/?"));
    let (port, login) = (":[0-9]{1,5}", format!("(?:{name}(?::{name})?@)?"));
    let (path, file) = (format!("/{}", text(";:@&=/")), format!("/{}", text("?:@&=/")));
    let (query, fragment) = (format!(r"\?{free}"), format!("#{free}"));
    let rest = format!("(?:{query})?(?:#{free})?");
    let url = format!(
        "https?://{login}{any_host}(?:{port})?(?:{path})?{rest}\
         |{host}(?:{port}(?:{path})?{rest}|{path}{rest}|{query}(?:{fragment})?|{fragment})\
         |ftp://{login}{any_host}(?:{port})?{file}(?:;type=[aid])?(?:{fragment})?\
         |file://{any_host}?{file}(?:{fragment})?"
    );
    let word = r#"(?:[\w!#$%&'*+,./=?^`{|}~-]+|"(?:[[:ascii:]--["\\\x00\t\n\r]]|\\[[:ascii:]])*")"#;
    let email = format!(r"{word}(?:\.{word})*@(?:{domain}|\[[[:ascii:]--[\[\]\\\x00\t\n\r]]*\])");
    let longest = |pattern: &str| {
        let config = meta::Config::new().match_kind(MatchKind::All);
        let built = meta::Builder::new().configure(config).build(&format!("(?i-u){pattern}"));
        built.expect("the pattern is valid")
    };
    let host = longest(&format!(r"{host}(?:(?u-i:[^\w-])|\z)"));
    Patterns { url: longest(&url), host, email: longest(&email) }
});

pub(super) fn build(standard: Standard) -> Tokenizer {
    Box::new(move |text, tokens| {
        let mut at = 0;
        while at < text.len() && !tokens.is_full() {
            let rest = &text[at..];
            let (mut length, mut kind) = standard.next_token(rest);
            let window = &rest[..rest.floor_char_boundary(standard.max_length)];
            let is_better = |found: &(usize, TokenKind)| {
                found.0 >= length || kind.is_none() || found.1 == TokenKind::Alphanumeric
            };
            if let Some(url_or_email) = url_or_email(window).filter(is_better) {
                (length, kind) = (url_or_email.0, Some(url_or_email.1));
            }
            kind.into_iter().for_each(|kind| tokens.emit(at..at + length, kind));
            at += length;
        }
    })
}

/// The longest URL or email address that `text` starts with, or the `mailto` before an email
/// address.
fn url_or_email(text: &str) -> Option<(usize, TokenKind)> {
    let first = text.bytes().next()?;
    let mut word = text.bytes().take_while(|it| first == b'"' || it.is_ascii_graphic());
    word.find(|it| b".:@".contains(it))?;
    let end = |regex: &meta::Regex, text: &str| {
        regex.search_half(&Input::new(text).anchored(Anchored::Yes)).map(|it| it.offset())
    };
    let Patterns { url, host, email } = &*PATTERNS;
    if let Some((scheme, rest)) = text.split_once(':')
        && scheme.eq_ignore_ascii_case("mailto")
        && end(email, rest).is_some()
    {
        return Some((scheme.len(), TokenKind::Alphanumeric));
    }
    let host = end(host, text).map(|end| {
        let ends_name = |it: &str| it.ends_with(|c: char| c.is_ascii_alphabetic());
        let ends_text = end == text.len()
            && (text.ends_with(|c: char| c.is_ascii_alphanumeric())
                || text.strip_suffix('.').is_some_and(ends_name));
        let is_whole = ends_text || (first == b'[' && text.find(']') == Some(end - 1));
        if is_whole { end } else { text.floor_char_boundary(end - 1) }
    });
    let found = [(end(email, text), TokenKind::Email), (end(url, text).max(host), TokenKind::Url)];
    found.into_iter().filter_map(|(end, kind)| Some((end?, kind))).max_by_key(|(end, _)| *end)
}

/// The tokenizer of [`crate::Version::V1`], which recognizes only a few top-level domains.
pub(super) fn build_v1(standard: Standard) -> Tokenizer {
    static URL_OR_EMAIL: LazyLock<Regex> = LazyLock::new(|| {
        let domain = format!(r"(?:{LABEL}\.)+[a-z]{{2,}}");
        let rest = r"(?::\d{1,5})?(?:[/?\#][\w.~!$&'()*+,;=:@%/?\#-]*)?";
        let word = r"[\w!\#$%&'*+/=?^`{|}~-]+";
        let url = format!(r"(?:https?|ftp|file)://(?:[\w.:%-]+@)?(?:{LABEL}(?:\.{LABEL})*)?{rest}");
        let bare = format!(r"\b(?:www\.{domain}|(?:{LABEL}\.)+(?:com|org|net|edu|gov|io)\b){rest}");
        Regex::new(&format!(r"(?i-u){url}|{word}(?:\.{word})*@{domain}|{bare}"))
            .expect("the pattern is valid")
    });
    Box::new(move |text, tokens| {
        let mut start = 0;
        for found in URL_OR_EMAIL.find_iter(text).filter(|it| it.len() <= standard.max_length) {
            standard.tokenize(&text[..found.start()], start, tokens);
            let is_email = found.as_str().split('/').next().is_some_and(|it| it.contains('@'));
            tokens.emit(found.range(), if is_email { TokenKind::Email } else { TokenKind::Url });
            start = found.end();
        }
        standard.tokenize(text, start, tokens);
    })
}
