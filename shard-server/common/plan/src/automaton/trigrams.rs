//! Finds trigrams that every term that an automaton accepts must contain, so that an index of
//! trigrams can rule most terms out.

use super::Automaton;

/// Three consecutive bytes, with ASCII letters in lower case.
pub type Trigram = [u8; 3];

/// Each candidate takes a pass over the transitions. These bound that to about a millisecond.
const MAX_TRANSITIONS: usize = 4096;
const MAX_CANDIDATES: usize = 32;

/// A class of bytes: one of them, and whether it has others.
type Class = (u8, bool);

impl Automaton {
    /// It may miss some. The candidates are those of the shortest term that is accepted.
    pub fn required_trigrams(&self) -> Vec<Trigram> {
        if self.transitions.len() > MAX_TRANSITIONS {
            return Vec::new();
        }
        let mut next = 0;
        let classes = self.classes.chunk_by(u8::eq).map(|bytes| {
            next += bytes.len();
            ((next - bytes.len()) as u8, bytes.len() > 1)
        });
        let classes: Vec<_> = classes.collect();
        let shortest =
            self.shortest_without(None, &classes).unwrap_or_default().to_ascii_lowercase();
        let candidates = shortest.array_windows().rev().take(MAX_CANDIDATES).copied();
        candidates.filter(|it| self.shortest_without(Some(*it), &classes).is_none()).collect()
    }

    /// A breadth-first search of pairs: a state, and how much of `avoided` has just been read. A class
    /// of several bytes is assumed to have one that is not in `avoided`.
    fn shortest_without(&self, avoided: Option<Trigram>, classes: &[Class]) -> Option<Vec<u8>> {
        let mut seen = vec![[false; 3]; self.accepting.len()];
        // Each pair, with the index of the one that led to it, and by which byte.
        let (mut queue, mut at) = (vec![(Self::START, 0, 0, 0)], 0);
        while let Some(&(state, matched, ..)) = queue.get(at) {
            if self.is_accepting(state) {
                let path = std::iter::successors(Some(at), |at| Some(queue[*at].2));
                let mut term: Vec<_> =
                    path.take_while(|at| *at > 0).map(|at| queue[at].3).collect();
                term.reverse();
                return Some(term);
            }
            for &(byte, has_others) in classes {
                let matched = match avoided.filter(|_| !has_others) {
                    Some(avoided) => matched_after(avoided, matched, byte.to_ascii_lowercase()),
                    None => 0,
                };
                let next = self.next(state, byte);
                let is_seen = seen.get_mut(next as usize).and_then(|seen| seen.get_mut(matched));
                if next != Self::DEAD && is_seen.is_some_and(|it| !std::mem::replace(it, true)) {
                    queue.push((next, matched, at, byte));
                }
            }
            at += 1;
        }
        None
    }
}

/// The longest start of `trigram` that its first `matched` bytes and then `byte` end with.
fn matched_after(trigram: Trigram, matched: usize, byte: u8) -> usize {
    let mut read = trigram;
    read[matched] = byte;
    (1..=matched + 1)
        .rev()
        .find(|length| read[..=matched].ends_with(&trigram[..*length]))
        .unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Effort;
    use crate::automaton::BuildLimits;

    fn build(pattern: &str) -> Automaton {
        let limits = &mut BuildLimits { max_states: 1000, effort: &mut Effort::new(usize::MAX) };
        Automaton::from_regex(pattern, limits).unwrap()
    }

    #[test]
    fn literal_parts_are_required_in_any_case_and_alternatives_are_not() {
        for (pattern, expected) in [
            (".*Need.*", "eed nee"),
            ("(?i:.*abcd)", "bcd abc"),
            ("/[a-z]+/.*xyz.?", "xyz"),
            (".*(abc|xyz).*", ""),
            (".*ab.cd.*", ""),
            (".*aaab", "aab aaa"),
            (".*語.*", "語"),
        ] {
            assert_eq!(
                build(pattern).required_trigrams().join(&b' '),
                expected.as_bytes(),
                "{pattern}"
            );
        }
    }

    #[test]
    fn every_accepted_term_has_the_required_trigrams() {
        let (mut random, mut checked) = (fastrand::Rng::with_seed(1), 0);
        let parts = ["a", "b", "A", "ab", "aa", "[ab]", "[aA]", "a?", "b*", ".", ".*", "(ab|ba)"];
        for _ in 0..300 {
            let pattern: String =
                (0..random.usize(2..6)).map(|_| parts[random.usize(..parts.len())]).collect();
            let automaton = build(&pattern);
            let required = automaton.required_trigrams();
            for _ in 0..1000 {
                let term: Vec<_> =
                    (0..random.usize(..8)).map(|_| b"aabbAc"[random.usize(..6)]).collect();
                for trigram in required.iter().filter(|_| automaton.matches(&term)) {
                    assert!(
                        term.to_ascii_lowercase().array_windows().any(|it| it == trigram),
                        "{pattern}"
                    );
                    checked += 1;
                }
            }
        }
        assert!(checked > 300, "{checked}");
    }
}
