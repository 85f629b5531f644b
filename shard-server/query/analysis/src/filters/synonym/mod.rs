//! The `synonym_graph` token filter, which gives each multi-word synonym its own path in the token
//! graph, and the `synonym` filter, which stacks a synonym's words on the following positions.

mod rules;

use std::collections::VecDeque;
use std::mem::take;

use super::{Filter, Role};
use crate::params::Params;
use crate::{Result, Token, TokenKind, Tokens};
use rules::{JOINER, Rules};

pub(super) fn build(params: &Params, graph: bool) -> Result<(Role, Filter)> {
    let rules = Rules::new(params)?;
    let write = if graph { write_graph } else { write_flat };
    let role =
        if params.flag("updateable", false)? { Role::UpdateableSynonyms } else { Role::Synonyms };
    Ok((role, Box::new(move |tokens| tokens.rebuild(|input, output| write(&rules, input, output)))))
}

fn synonym_token(start: u32, end: u32) -> Token {
    Token::new(start as usize..end as usize, TokenKind::Synonym)
}

fn write_graph(rules: &Rules, input: &Tokens, output: &mut Tokens) {
    let (mut at, mut key) = (0, String::new());
    // The positions between the last token of the previous match and the graph node at which that
    // match ends.
    let mut overhang = 0;
    while let Some((term, token)) = input.get(at).filter(|_| !output.is_full()) {
        let Some((phrase, length)) = rules.longest(input, at, &mut key) else {
            output.push(term, token.with_increment(token.increment + take(&mut overhang)));
            at += 1;
            continue;
        };
        let original: Vec<_> = (at..at + length)
            .filter_map(|it| input.get(it))
            .map(|(term, it)| (term, *it))
            .collect();
        let synonym = synonym_token(token.start, original[length - 1].1.end);
        let words =
            rules.outputs(phrase).map(|it| it.split(JOINER).map(|word| (word, synonym)).collect());
        let paths: Vec<_> = words.chain(phrase.keep_original.then_some(original)).collect();
        overhang = write_paths(&paths, 1 + overhang, output);
        at += length;
    }
    output.trailing_increment += overhang;
}

/// Writes paths between two shared nodes, numbering the inner nodes path by path.
fn write_paths(paths: &[Vec<(&str, Token)>], increment: u32, output: &mut Tokens) -> u32 {
    let end = 1 + paths.iter().map(|path| path.len() as u32 - 1).sum::<u32>();
    let mut arcs = Vec::new();
    let mut last_node = 0;
    for path in paths {
        let mut from = 0;
        for (index, &(term, token)) in path.iter().enumerate() {
            let is_last = index + 1 == path.len();
            last_node += u32::from(!is_last);
            let to = if is_last { end } else { last_node };
            arcs.push((from, to, term, token));
            from = to;
        }
    }
    arcs.sort_by_key(|(from, ..)| *from);
    let (mut position, mut increment) = (0, increment);
    for (from, to, term, mut token) in arcs {
        token.position_length = to - from;
        output.push(term, token.with_increment(take(&mut increment) + from - position));
        position = from;
    }
    end - 1 - position
}

/// A word of a synonym, to be emitted at an upcoming position. Only a one-word synonym has its own
/// end offset.
struct Pending<'a> {
    word: &'a str,
    end: Option<u32>,
    position_length: u32,
}

fn write_flat(rules: &Rules, input: &Tokens, output: &mut Tokens) {
    let mut waiting = VecDeque::<Vec<Pending>>::new();
    let (mut matched_until, mut keep_original, mut key) = (0, true, String::new());
    for (at, (term, token)) in input.iter().enumerate() {
        if at >= matched_until
            && !output.is_full()
            && let Some((phrase, length)) = rules.longest(input, at, &mut key)
        {
            (matched_until, keep_original) = (at + length, phrase.keep_original);
            let end = input.get(at + length - 1).map(|(_, last)| last.end);
            for synonym in rules.outputs(phrase) {
                let single = !synonym.contains(JOINER);
                let position_length = if single && keep_original { length as u32 } else { 1 };
                for (offset, word) in synonym.split(JOINER).enumerate() {
                    waiting.resize_with(waiting.len().max(offset + 1), Vec::new);
                    waiting[offset].push(Pending {
                        word,
                        end: end.filter(|_| single),
                        position_length,
                    });
                }
            }
        }
        let kept = at >= matched_until || keep_original;
        if kept {
            output.push(term, *token);
        }
        let words = waiting.pop_front().unwrap_or_default();
        write_pending(words, token, u32::from(!kept), output);
    }
    if let Some((_, last)) = input.iter().next_back() {
        waiting.into_iter().for_each(|words| write_pending(words, last, 1, output));
    }
}

fn write_pending(words: Vec<Pending>, beside: &Token, mut increment: u32, output: &mut Tokens) {
    for Pending { word, end, position_length } in words {
        let mut token = synonym_token(beside.start, end.unwrap_or(beside.end));
        token.position_length = position_length;
        output.push(word, token.with_increment(take(&mut increment)));
    }
}
