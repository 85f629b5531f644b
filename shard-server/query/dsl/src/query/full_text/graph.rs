//! Token graphs: a query's analyzed text as edges between positions, in which multi-word synonyms
//! are parallel paths.

use sakuin_analysis::{Token, Tokens};
use sakuin_limits::CLAUSES;
use sakuin_plan::PhraseSlot;

use crate::Result;
use crate::query::parser::too_many_clauses;

/// A token, as an edge from its position to a later one.
#[derive(Debug, Clone)]
pub struct Edge {
    pub term: String,
    pub from: u32,
    pub to: u32,
}

pub fn edges(tokens: &Tokens, is_graph: bool) -> Vec<Edge> {
    let edge = |(term, token): (&str, &Token)| {
        let length = if is_graph { token.position_length.max(1) } else { 1 };
        let to = token.position.saturating_add(length);
        Edge { term: term.to_owned(), from: token.position, to }
    };
    tokens.iter().map(edge).collect()
}

pub fn has_side_paths(edges: &[Edge]) -> bool {
    edges.iter().any(|edge| edge.to - edge.from > 1)
}

/// The terms that start at each position.
pub fn by_position(edges: &[Edge]) -> impl Iterator<Item = &[Edge]> {
    edges.chunk_by(|left, right| left.from == right.from)
}

pub fn slots(edges: &[Edge]) -> Vec<PhraseSlot> {
    let first = edges.first().map_or(0, |edge| edge.from);
    let slot = |stack: &[Edge]| PhraseSlot { position: stack[0].from - first, terms: terms(stack) };
    by_position(edges).map(slot).collect()
}

pub fn terms(edges: &[Edge]) -> Vec<Vec<u8>> {
    edges.iter().map(|edge| edge.term.clone().into_bytes()).collect()
}

/// Splits the graph at its articulation points: the positions that every path goes through.
pub fn segments(edges: &[Edge]) -> Vec<&[Edge]> {
    let mut segments = Vec::new();
    let (mut start, mut reach) = (0, 0);
    for (at, edge) in edges.iter().enumerate() {
        if at > start && edge.from >= reach {
            segments.push(&edges[start..at]);
            start = at;
        }
        reach = reach.max(edge.to);
    }
    segments.push(&edges[start..]);
    segments
}

/// Every path through the graph, renumbered to consecutive positions except for the gaps of removed
/// words.
pub fn paths(edges: &[Edge]) -> Result<Vec<Vec<Edge>>> {
    let mut complete = Vec::new();
    let mut partial = vec![(edges.first().map_or(0, |edge| edge.from), Vec::<Edge>::new())];
    let mut copied = 0;
    while let Some((at, path)) = partial.pop() {
        let ahead = &edges[edges.partition_point(|edge| edge.from < at)..];
        let Some(choices) = by_position(ahead).next() else {
            complete.push(path);
            continue;
        };
        let from = path.last().map_or(0, |last| last.to) + (choices[0].from - at);
        copied += (choices.len() - 1) * path.len() + choices.len();
        if copied > CLAUSES.get() {
            return Err(too_many_clauses());
        }
        for (edge, mut path) in choices.iter().rev().zip(std::iter::repeat_n(path, choices.len())) {
            path.push(Edge { term: edge.term.clone(), from, to: from + 1 });
            partial.push((edge.to, path));
        }
    }
    Ok(complete)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn synonyms_of_different_lengths_are_parallel_paths() {
        let edges = [("in", 0, 1), ("ny", 1, 3), ("new", 1, 2), ("york", 2, 3), ("now", 4, 5)]
            .map(|(term, from, to)| Edge { term: term.into(), from, to });
        assert_eq!(segments(&edges).iter().map(|it| it.len()).collect::<Vec<_>>(), [1, 3, 1]);
        let show = |path: &Vec<Edge>| -> String {
            path.iter().map(|edge| format!("{}{}", edge.from, edge.term)).collect()
        };
        let found: Vec<_> = paths(&edges).unwrap().iter().map(show).collect();
        assert_eq!(found, ["0in1ny3now", "0in1new2york4now"]);
    }
}
