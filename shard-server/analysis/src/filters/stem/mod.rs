//! Stemmers by language, and the filters that shield words from them.

mod light;
mod porter;

use foldhash::HashMap;
use frostem::Stemmer;

use super::Filter;
use super::stop::{Words, predefined};
use crate::error::invalid;
use crate::params::Params;
use crate::{Error, Result, Token, Tokens};

pub(super) fn language(params: &Params, default: &str) -> String {
    params.text_or("language", &params.text_or("name", default)).to_lowercase()
}

/// Whether there are both stop words and a stemmer for it, which a language analyzer needs.
pub(crate) fn is_language(name: &str) -> bool {
    predefined(name).is_ok() && stemmer(name).is_ok()
}

pub(super) fn stemmer(language: &str) -> Result<Filter> {
    Ok(match language {
        "english" | "porter" => of(porter::stem),
        "porter2" => snowball("english")?,
        "possessive_english" => {
            Box::new(|tokens| tokens.map(|term, _, out| light::possessive(term, out)))
        }
        "minimal_english" => of(light::english_plural),
        "light_german" => of(light::german),
        "light_italian" => of(light::italian),
        "light_spanish" => of(light::spanish),
        "bengali" => of(light::bengali),
        "brazilian" => snowball("portuguese")?,
        "german2" => snowball("german")?,
        other => snowball(other)?,
    })
}

pub(super) fn snowball(language: &str) -> Result<Filter> {
    // Snowball has since given the name `dutch` to what Lucene calls `dutch_kp`.
    let algorithm = match language {
        "dutch" => "dutch_porter",
        "dutch_kp" | "kp" => "dutch",
        other => other,
    };
    let stemmer = Stemmer::try_from_name(algorithm)
        .map_err(|_| Error::Unsupported(format!("the stemmer [{language}]")))?;
    Ok(of(move |word, out| out.push_str(&stemmer.stem(word))))
}

fn of(stem: impl Fn(&str, &mut String) + Send + Sync + 'static) -> Filter {
    // Stemmers can take quadratic time, and no word is this long.
    const LONGEST_WORD: usize = 1024;
    Box::new(move |tokens| {
        tokens.map(|term, token, out| {
            if token.keyword || term.len() > LONGEST_WORD {
                out.push_str(term)
            } else {
                stem(term, out)
            }
        });
    })
}

pub(super) fn keyword_marker(params: &Params) -> Result<Filter> {
    let is_keyword: Box<dyn Fn(&str) -> bool + Send + Sync> =
        match (params.list("keywords"), params.text("keywords_pattern")) {
            (Some(words), None) => {
                let words = Words::new(words, params.flag("ignore_case", false)?);
                Box::new(move |term| words.contains(term))
            }
            (None, Some(pattern)) => {
                let regex = params.regex(&format!("^(?:{pattern})$"))?;
                Box::new(move |term| regex.is_match(term))
            }
            _ => {
                return Err(invalid!(
                    "[{}] requires either `keywords` or `keywords_pattern`",
                    params.name
                ));
            }
        };
    Ok(Box::new(move |tokens| {
        tokens.retain(|term, token| {
            token.keyword |= is_keyword(term);
            true
        });
    }))
}

/// Each token twice: once as a keyword, and once to be stemmed.
pub(super) fn keyword_repeat(tokens: &mut Tokens) {
    tokens.rebuild(|input, output| {
        for (term, token) in input.iter() {
            output.push(term, marked(token, true));
            output.push(term, marked(token, false).after(0));
        }
    });
}

/// Rules such as `running, runs => run` give a word's stem outright.
pub(super) fn overrides(params: &Params) -> Result<Filter> {
    let mut stems = HashMap::<String, String>::default();
    for rule in params.rules("rules").ok_or_else(|| params.missing("rules"))? {
        let (words, stem) = (rule.split_once("=>"))
            .filter(|(_, stem)| !stem.trim().is_empty() && !stem.contains([',', '>']))
            .ok_or_else(|| invalid!("Invalid Keyword override Rule:{rule}"))?;
        for word in words.split(',') {
            stems.entry(word.trim().into()).or_insert_with(|| stem.trim().into());
        }
    }
    Ok(Box::new(move |tokens| {
        tokens.rebuild(|input, output| {
            for (term, token) in input.iter() {
                match stems.get(term).filter(|_| !token.keyword) {
                    Some(stem) => output.push(stem, marked(token, true)),
                    None => output.push(term, *token),
                }
            }
        });
    }))
}

fn marked(token: &Token, keyword: bool) -> Token {
    let mut token = *token;
    token.keyword = keyword;
    token
}
