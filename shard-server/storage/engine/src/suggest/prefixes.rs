//! Finds the ranges of a completion index whose keys match a query's contexts and start as it asks.
//! Sorted keys are walked as a trie, whose nodes are ranges.

use std::cmp::Reverse;
use std::ops::Range;

use sakuin_limits::Tracker;
use sakuin_plan::Automaton;
use sakuin_plan::completion::{CONTEXT_END, CompletionQuery, CompletionStart, FuzzyPrefix};

use crate::edit_distance::{Levenshtein, State};
use crate::search::Result;
use crate::segment::{CompletionIndex, TermOrdinal};

/// The cost of a binary search, in steps between cancellation checks.
const SEARCH_STEPS: usize = 32;
/// The memory for one range: here, and in the queue of the search that follows.
const RANGE_BYTES: usize = 128;

/// The terms whose keys share their first `depth` bytes.
#[derive(Clone)]
struct Node {
    terms: Range<TermOrdinal>,
    depth: usize,
}

pub(super) struct MatchingRange {
    pub terms: Range<TermOrdinal>,
    /// 0 if there is none.
    pub boost: f32,
}

pub(super) struct PrefixSearch<'a> {
    pub index: &'a CompletionIndex,
    pub query: &'a CompletionQuery,
    pub tracker: &'a Tracker,
}

impl PrefixSearch<'_> {
    /// The ranges do not overlap.
    pub fn run(&self) -> Result<Vec<MatchingRange>> {
        let mut ranges = Vec::new();
        for (context, boost) in self.contexts()? {
            let mut nodes = self.starts(&context)?;
            nodes.sort_unstable_by_key(|it| (it.terms.start, Reverse(it.terms.end), it.depth));
            nodes.dedup_by(|inner, outer| inner.terms.end <= outer.terms.end);
            for Node { terms, depth } in nodes {
                let matched = &self.index.key(terms.start)[context.depth..depth];
                ranges.push(MatchingRange { terms, boost: boost + self.fuzzy_boost(matched) });
            }
        }
        Ok(ranges)
    }

    /// The node of each matching context, with the boost of the longest filter that it starts with.
    fn contexts(&self) -> Result<Vec<(Node, f32)>> {
        let root = Node { terms: self.index.all(), depth: 0 };
        if self.query.contexts.is_empty() {
            return Ok(vec![(root, 0.0)]);
        }
        let mut found = Vec::new();
        for filter in &self.query.contexts {
            let Some(mut rest) = self.descend(&root, &filter.context)? else { continue };
            if !filter.is_prefix {
                found.extend(self.descend(&rest, &[CONTEXT_END])?.map(|node| (node, filter)));
            }
            while filter.is_prefix && !rest.terms.is_empty() {
                let key = &self.index.key(rest.terms.start)[rest.depth..];
                let Some(end) = key.iter().position(|byte| *byte == CONTEXT_END) else { break };
                let Some(node) = self.descend(&rest, &key[..=end])? else { break };
                rest.terms.start = node.terms.end;
                found.push((node, filter));
            }
        }
        found.sort_by_key(|(node, filter)| (node.terms.start, Reverse(filter.context.len())));
        found.dedup_by_key(|(node, _)| node.terms.start);
        Ok(found.into_iter().map(|(node, filter)| (node, filter.boost)).collect())
    }

    fn starts(&self, from: &Node) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        match &self.query.start {
            CompletionStart::Prefixes(prefixes) => {
                for prefix in prefixes {
                    nodes.extend(self.descend(from, prefix.as_bytes())?);
                }
            }
            CompletionStart::Fuzzy(prefixes, fuzzy) => {
                for prefix in prefixes {
                    self.tracker.step(prefix.len())?;
                    let (exact, rest) = split_exact(prefix, fuzzy);
                    let Some(node) = self.descend(from, exact)? else { continue };
                    let FuzzyPrefix { max_edits, transpositions, counts_chars, .. } = *fuzzy;
                    let near = Levenshtein::new(rest, max_edits, transpositions, counts_chars);
                    self.walk(node, &near, &mut nodes)?;
                }
            }
            CompletionStart::Pattern(automaton) => {
                self.walk(from.clone(), automaton, &mut nodes)?
            }
        }
        Ok(nodes)
    }

    fn descend(&self, from: &Node, bytes: &[u8]) -> Result<Option<Node>> {
        self.tracker.step(SEARCH_STEPS)?;
        let terms = self.index.narrow(from.terms.clone(), from.depth, bytes);
        if terms.is_empty() {
            return Ok(None);
        }
        self.tracker.take(RANGE_BYTES)?;
        Ok(Some(Node { terms, depth: from.depth + bytes.len() }))
    }

    /// Adds the shallowest nodes below `from` that `matcher` accepts.
    fn walk<M: Matcher>(&self, from: Node, matcher: &M, found: &mut Vec<Node>) -> Result<()> {
        let mut pending = vec![(from, matcher.first())];
        while let Some((node, state)) = pending.pop() {
            if matcher.accepts(&state) && !node.terms.is_empty() {
                self.tracker.take(RANGE_BYTES)?;
                found.push(node);
                continue;
            }
            let Node { terms: Range { mut start, end }, depth } = node;
            let mut least = Some(0);
            while let Some(useful) = least.and_then(|least| matcher.useful_byte(&state, least)) {
                self.tracker.step(SEARCH_STEPS)?;
                start = self.index.seek(start..end, depth, useful.into());
                let first = (start < end).then(|| self.index.key(start));
                let Some(&byte) = first.and_then(|key| key.get(depth)) else { break };
                if let Some(next) = matcher.step(&state, byte) {
                    let terms = start..self.index.seek(start..end, depth, u16::from(byte) + 1);
                    start = terms.end;
                    pending.push((Node { terms, depth: depth + 1 }, next));
                }
                least = byte.checked_add(1);
            }
        }
        Ok(())
    }

    /// Lucene compares characters with bytes here, so it stops counting at the first that is not
    /// ASCII.
    fn fuzzy_boost(&self, matched: &[u8]) -> f32 {
        let CompletionStart::Fuzzy(prefixes, fuzzy) = &self.query.start else { return 0.0 };
        let is_same =
            |(left, right): &(u8, &u8)| left == *right && (left.is_ascii() || !fuzzy.counts_chars);
        let shared = prefixes.iter().map(|it| it.bytes().zip(matched).take_while(is_same).count());
        shared.max().unwrap_or(0) as f32
    }
}

/// The part of a prefix that must match exactly, and the rest.
fn split_exact<'a>(prefix: &'a str, fuzzy: &FuzzyPrefix) -> (&'a [u8], &'a [u8]) {
    let starts =
        || (0..prefix.len()).filter(|at| !fuzzy.counts_chars || prefix.is_char_boundary(*at));
    let at = starts().nth(fuzzy.prefix_length).filter(|_| starts().count() >= fuzzy.min_length);
    prefix.as_bytes().split_at(at.unwrap_or(prefix.len()))
}

/// An automaton over bytes.
trait Matcher {
    type State;

    fn first(&self) -> Self::State;
    fn step(&self, state: &Self::State, byte: u8) -> Option<Self::State>;
    fn accepts(&self, state: &Self::State) -> bool;

    /// Lets a walk skip the bytes from `least` on that cannot follow.
    fn useful_byte(&self, _state: &Self::State, least: u8) -> Option<u8> {
        Some(least)
    }
}

impl Matcher for Automaton {
    type State = u32;

    fn first(&self) -> u32 {
        Self::START
    }

    fn step(&self, state: &u32, byte: u8) -> Option<u32> {
        Some(self.next(*state, byte)).filter(|next| *next != Self::DEAD)
    }

    fn accepts(&self, state: &u32) -> bool {
        self.is_accepting(*state)
    }
}

impl Matcher for Levenshtein {
    type State = State;

    fn first(&self) -> State {
        self.start()
    }

    fn step(&self, state: &State, byte: u8) -> Option<State> {
        self.next(state, byte)
    }

    fn accepts(&self, state: &State) -> bool {
        self.distance(state).is_some()
    }

    fn useful_byte(&self, state: &State, least: u8) -> Option<u8> {
        self.next_useful_byte(state, least)
    }
}
