//! Which of a text's tokens a query matches.

use foldhash::HashMap;
use sakuin_plan::{Fuzzy, Phrase, Plan, TermMatcher};

use super::{Mark, Word};

/// The clauses of `plan` that look for text, leaving out what it excludes or demotes.
pub fn collect_leaves(plan: &Plan) -> Vec<Plan> {
    let (mut leaves, mut pending) = (Vec::new(), vec![plan]);
    while let Some(plan) = pending.pop() {
        match plan {
            Plan::Bool(it) => {
                pending.extend(it.must.iter().chain(&it.filter).chain(&it.should).rev())
            }
            Plan::DisMax { plans, .. } => pending.extend(plans.iter().rev()),
            Plan::Constant(plan)
            | Plan::Boost { plan, .. }
            | Plan::Demote { positive: plan, .. } => pending.push(plan),
            Plan::AnyPhrase(phrases) => leaves.extend(phrases.iter().cloned().map(Plan::Phrase)),
            Plan::FunctionScore(scored) => pending.push(&scored.plan),
            Plan::Nested(nested) => pending.push(&nested.plan),
            // Asking whether a field exists looks for no text.
            Plan::Terms { matcher: TermMatcher::Prefix(prefix), .. } if prefix.is_empty() => {}
            Plan::Term { .. }
            | Plan::Synonyms { .. }
            | Plan::Blended { .. }
            | Plan::Phrase(_)
            | Plan::Fuzzy(_)
            | Plan::Expansion { .. }
            | Plan::Terms { .. } => leaves.push(plan.clone()),
            _ => {}
        }
    }
    leaves
}

/// Each clause comes with its place among those that count.
#[derive(Default)]
pub struct Matcher<'a> {
    terms: HashMap<&'a [u8], usize>,
    patterns: Vec<(&'a TermMatcher, usize)>,
    fuzzy: Vec<(&'a Fuzzy, usize)>,
    phrases: Vec<(&'a Phrase, usize)>,
}

impl<'a> Matcher<'a> {
    /// With `only`, just the clauses that search that field count.
    pub fn new(leaves: &'a [Plan], only: Option<&str>) -> Self {
        let counts = |field: &str| only.is_none_or(|only| only == field);
        let (mut matcher, mut clause) = (Self::default(), 0);
        for leaf in leaves {
            match leaf {
                Plan::Term { field, term } if counts(field) => matcher.add([term], clause),
                Plan::Synonyms { field, terms }
                | Plan::Terms { field, matcher: TermMatcher::AnyOf(terms) }
                    if counts(field) =>
                {
                    matcher.add(terms, clause)
                }
                Plan::Blended { terms, .. } => {
                    matcher.add(
                        terms.iter().filter(|it| counts(&it.field)).map(|it| &it.term),
                        clause,
                    );
                }
                Plan::Terms { field, matcher: pattern }
                | Plan::Expansion { field, matcher: pattern, .. }
                    if counts(field) =>
                {
                    matcher.patterns.push((pattern, clause))
                }
                Plan::Fuzzy(fuzzy) if counts(&fuzzy.field) => matcher.fuzzy.push((fuzzy, clause)),
                Plan::Phrase(phrase) if counts(&phrase.field) => {
                    matcher.phrases.push((phrase, clause))
                }
                _ => continue,
            }
            clause += 1;
        }
        matcher
    }

    fn add(&mut self, terms: impl IntoIterator<Item = &'a Vec<u8>>, clause: usize) {
        for term in terms {
            self.terms.entry(term).or_insert(clause);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
            && self.patterns.is_empty()
            && self.fuzzy.is_empty()
            && self.phrases.is_empty()
    }

    pub(super) fn mark(&self, words: &mut [Word]) {
        for word in words.iter_mut() {
            let term = word.term.as_bytes();
            let clause = self
                .terms
                .get(term)
                .copied()
                .or_else(|| Some(self.patterns.iter().find(|(it, _)| it.matches(term))?.1))
                .or_else(|| Some(self.fuzzy.iter().find(|(it, _)| is_near(it, &word.term))?.1));
            word.mark = clause.map(|clause| Mark { clause, is_phrase: false });
        }
        for &(phrase, clause) in &self.phrases {
            mark_phrase(phrase, Mark { clause, is_phrase: true }, words);
        }
    }
}

/// With slop, the words may stand in any order within a window that is so much wider.
fn mark_phrase(phrase: &Phrase, mark: Mark, words: &mut [Word]) {
    let Some(last) = phrase.slots.last() else { return };
    let occurrences = phrase.slots.iter().map(|slot| {
        let is_prefix = phrase.max_expansions.is_some() && slot.position == last.position;
        let fits = |term: &[u8]| {
            slot.terms.iter().any(|it| if is_prefix { term.starts_with(it) } else { term == it })
        };
        (0..words.len()).filter(|&at| fits(words[at].term.as_bytes())).collect()
    });
    let occurrences: Vec<Vec<usize>> = occurrences.collect();
    let leading = if phrase.slop == 0 { &occurrences[..1] } else { &occurrences[..] };
    for &first in leading.iter().flatten() {
        let start = words[first].position;
        let end = start.saturating_add(last.position).saturating_add(phrase.slop);
        let find = |(slot, found): (&sakuin_plan::PhraseSlot, &Vec<usize>)| {
            let exact = start.saturating_add(slot.position);
            let (from, to) = if phrase.slop == 0 { (exact, exact) } else { (start, end) };
            let at = *found.get(found.partition_point(|&at| words[at].position < from))?;
            (words[at].position <= to).then_some(at)
        };
        let found: Option<Vec<usize>> = phrase.slots.iter().zip(&occurrences).map(find).collect();
        found.into_iter().flatten().for_each(|at| words[at].mark = Some(mark));
    }
}

fn is_near(fuzzy: &Fuzzy, term: &str) -> bool {
    let (wanted, found): (Vec<char>, Vec<char>) =
        (fuzzy.term.chars().collect(), term.chars().collect());
    let prefix = wanted.len().min(fuzzy.prefix_length as usize);
    found.starts_with(&wanted[..prefix])
        && within(&wanted, &found, fuzzy.max_edits.min(2), fuzzy.transpositions)
}

fn within(left: &[char], right: &[char], edits: u8, transpositions: bool) -> bool {
    let same = left.iter().zip(right).take_while(|(a, b)| a == b).count();
    let rest = |left, right| edits > 0 && within(left, right, edits - 1, transpositions);
    match (&left[same..], &right[same..]) {
        ([], other) | (other, []) => other.len() <= edits.into(),
        ([a, b, left @ ..], [c, d, right @ ..])
            if transpositions && (a, b) == (d, c) && rest(left, right) =>
        {
            true
        }
        (left, right) => {
            rest(&left[1..], &right[1..]) || rest(&left[1..], right) || rest(left, &right[1..])
        }
    }
}
