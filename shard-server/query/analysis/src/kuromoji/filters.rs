//! The Kuromoji token filters for Japanese: base form, reading form, part of speech and katakana
//! stemming.

use foldhash::HashSet;

use crate::filters::Filter;
use crate::params::Params;
use crate::{Error, Result, Tokens};

/// Conjunctions, auxiliary verbs, punctuation and fillers. Every kind of particle is added to these.
const STOP_TAGS: &str = "接続詞 助動詞 記号 記号-一般 記号-読点 記号-句点 記号-空白 記号-括弧開 記号-括弧閉 \
                         その他-間投 フィラー 非言語音";

/// Inflected verbs and adjectives become their dictionary forms.
pub(crate) fn base_form(tokens: &mut Tokens) {
    let Some(lexicon) = tokens.lexicon.clone() else { return };
    tokens.map(|term, token, out| {
        let base = lexicon.find(token).map(|(words, entry)| words.details(entry).0);
        out.push_str(base.filter(|base| !base.is_empty() && !token.keyword).unwrap_or(term));
    });
}

/// Words become their readings, in katakana.
pub(crate) fn reading_form(params: &Params) -> Result<Filter> {
    if params.flag("use_romaji", false)? {
        return Err(Error::Unsupported(format!("[use_romaji] in [{}]", params.name)));
    }
    Ok(Box::new(|tokens| {
        let Some(lexicon) = tokens.lexicon.clone() else { return };
        tokens.map(|term, token, out| {
            let reading = lexicon.find(token).map(|(words, entry)| words.details(entry).1);
            out.push_str(reading.filter(|reading| !reading.is_empty()).unwrap_or(term));
        });
    }))
}

/// Removes words by their parts of speech.
pub(crate) fn part_of_speech(params: &Params) -> Filter {
    let given = params.list("stoptags");
    let stops_particles = given.is_none();
    let tags: HashSet<String> = match given {
        Some(tags) => tags.into_iter().collect(),
        None => STOP_TAGS.split(' ').map(Into::into).collect(),
    };
    Box::new(move |tokens| {
        let Some(lexicon) = tokens.lexicon.clone() else { return };
        tokens.retain(|_, token| {
            let tag = lexicon
                .find(token)
                .map(|(words, it)| &words.parts_of_speech[usize::from(it.part_of_speech)]);
            tag.is_none_or(|tag| {
                !(tags.contains(tag) || stops_particles && tag.starts_with("助詞"))
            })
        });
    })
}

/// Removes the final long-vowel mark of a long katakana word, because both spellings are common.
pub(crate) fn stemmer(params: &Params) -> Result<Filter> {
    let minimum = params.positive("minimum_length", 4)?;
    let is_long_katakana = move |term: &str| {
        term.chars().count() >= minimum && term.chars().all(|c| matches!(c, '゠'..='ヿ'))
    };
    Ok(Box::new(move |tokens| {
        tokens.map(|term, token, out| {
            let stem = term.strip_suffix('ー').filter(|_| !token.keyword && is_long_katakana(term));
            out.push_str(stem.unwrap_or(term));
        });
    }))
}
