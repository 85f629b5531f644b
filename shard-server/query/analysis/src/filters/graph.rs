//! The `flatten_graph` token filter: overlays the parallel paths of a token graph, because an index
//! cannot store a graph.

use foldhash::HashMap;

use crate::{Token, Tokens};

pub(super) fn flatten(tokens: &mut Tokens) {
    tokens.number_positions();
    // A node's new position is the length of the longest path to it.
    let mut depths = HashMap::<u32, u32>::default();
    let mut previous = (0, 0);
    for token in tokens.tokens_mut() {
        let after_gap = previous.1 + (token.position - previous.0);
        let depth = *depths.entry(token.position).or_insert(after_gap);
        let end = depths.entry(token.position + token.position_length).or_default();
        *end = (depth + 1).max(*end);
        previous = (token.position, depth);
    }
    for token in tokens.tokens_mut() {
        let (from, to) =
            (depths[&token.position], depths[&(token.position + token.position_length)]);
        (token.position, token.position_length) = (from, to - from);
    }
    tokens.tokens_mut().sort_by_key(|token| token.position);
    let mut next = 0;
    for token in tokens.tokens_mut() {
        token.increment = token.position + 1 - next;
        next = token.position + 1;
    }
    align_offsets(tokens.tokens_mut());
}

/// Tokens that leave one node get the latest of their starts, and those that reach one node the
/// earliest of their ends.
fn align_offsets(tokens: &mut [Token]) {
    let mut ends = HashMap::<u32, u32>::default();
    for token in &*tokens {
        let end = ends.entry(token.position + token.position_length).or_insert(token.end);
        *end = token.end.min(*end);
    }
    let mut start = 0;
    for stack in tokens.chunk_by_mut(|a, b| a.position == b.position) {
        start = stack.iter().map(|token| token.start).fold(start, u32::max);
        for token in stack {
            let end = ends[&(token.position + token.position_length)];
            (token.start, token.end) = (start, end.max(start));
        }
    }
}
