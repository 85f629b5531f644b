//! A linearizability checker for the history of operations on one document.
//!
//! It is Wing and Gong's search with memoization. A document is its value and its version, so a
//! write that was applied twice is caught as surely as one that was lost.

use std::collections::HashSet;

/// The most operations that one history may have.
pub const MAX_OPERATIONS: usize = u128::BITS as usize;

/// Every write has a value of its own.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    Create(u64),
    Overwrite(u64),
    /// Write `new` if the document still has the value `old`.
    Swap {
        old: u64,
        new: u64,
    },
    /// Write the value if the document exists.
    Update(u64),
    Delete,
    Get,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Written {
        version: u64,
    },
    Deleted {
        version: u64,
        existed: bool,
    },
    Conflict,
    /// An update found no document.
    Missing,
    Found(Option<Document>),
    /// It may have taken effect, at any time after it was sent, or never.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Document {
    pub value: u64,
    pub version: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub request: Request,
    pub outcome: Outcome,
    pub sent: u64,
    pub answered: u64,
}

/// A deleted document has no value, and keeps its version.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct State {
    value: Option<u64>,
    version: u64,
}

/// What a single copy with no faults would do.
fn apply(state: State, request: Request) -> (State, Outcome) {
    let version = state.version + 1;
    let value = match (request, state.value) {
        (Request::Get, value) => {
            let found = value.map(|value| Document { value, version: state.version });
            return (state, Outcome::Found(found));
        }
        (Request::Delete, value) => {
            let outcome = Outcome::Deleted { version, existed: value.is_some() };
            return (State { value: None, version }, outcome);
        }
        (Request::Update(_), None) => return (state, Outcome::Missing),
        (Request::Create(value), None)
        | (Request::Overwrite(value) | Request::Update(value), _) => value,
        (Request::Swap { old, new }, Some(current)) if current == old => new,
        _ => return (state, Outcome::Conflict),
    };
    (State { value: Some(value), version }, Outcome::Written { version })
}

pub fn is_linearizable(history: &[Operation]) -> bool {
    assert!(history.len() <= MAX_OPERATIONS);
    let (mut seen, mut stack) = (HashSet::new(), vec![(0_u128, State::default())]);
    while let Some((done, state)) = stack.pop() {
        let pending = || history.iter().enumerate().filter(|(n, _)| done & 1 << n == 0);
        let known = pending().filter(|(_, operation)| operation.outcome != Outcome::Unknown);
        let Some(first_answer) = known.map(|(_, operation)| operation.answered).min() else {
            return true;
        };
        for (n, operation) in pending().filter(|(_, operation)| operation.sent <= first_answer) {
            let (next, outcome) = apply(state, operation.request);
            let fits = match operation.outcome {
                Outcome::Unknown => next != state,
                observed => observed == outcome,
            };
            if fits && seen.insert((done | 1 << n, next)) {
                stack.push((done | 1 << n, next));
            }
        }
    }
    false
}

mod tests {
    use super::Outcome::{Conflict, Deleted, Found, Missing, Unknown, Written};
    use super::Request::{Create, Delete, Get, Overwrite, Swap, Update};
    use super::*;

    fn accepts(history: &[(u64, u64, Request, Outcome)]) -> bool {
        let operations = history.iter().map(|&(sent, answered, request, outcome)| Operation {
            request,
            outcome,
            sent,
            answered,
        });
        is_linearizable(&operations.collect::<Vec<_>>())
    }

    fn found(value: u64, version: u64) -> Outcome {
        Found(Some(Document { value, version }))
    }

    const FIRST: (u64, u64, Request, Outcome) = (0, 1, Create(10), Written { version: 1 });

    #[test]
    fn it_rejects_each_kind_of_bad_history() {
        let (second, deleted) =
            (Written { version: 2 }, |version| Deleted { version, existed: true });
        let bad: [(&str, &[_]); 11] = [
            ("a lost delete", &[FIRST, (2, 3, Delete, deleted(2)), (4, 5, Get, found(10, 1))]),
            ("a delete applied twice", &[FIRST, (2, 3, Delete, deleted(3))]),
            ("an update that misses a document", &[FIRST, (2, 3, Update(11), Missing)]),
            ("a lost write", &[FIRST, (2, 3, Get, Found(None))]),
            ("a stale read", &[FIRST, (2, 3, Overwrite(11), second), (4, 5, Get, found(10, 1))]),
            (
                "a create in conflict with itself",
                &[(0, 1, Create(10), Conflict), (2, 3, Get, found(10, 1))],
            ),
            (
                "a write applied twice",
                &[FIRST, (2, 3, Overwrite(11), Unknown), (4, 5, Get, found(11, 3))],
            ),
            ("two creates", &[FIRST, (0, 1, Create(11), Written { version: 1 })]),
            (
                "two winners of one swap",
                &[
                    FIRST,
                    (2, 5, Swap { old: 10, new: 11 }, second),
                    (2, 5, Swap { old: 10, new: 12 }, Written { version: 3 }),
                ],
            ),
            (
                "a read that is taken back",
                &[
                    FIRST,
                    (2, 3, Overwrite(11), Unknown),
                    (4, 5, Get, found(11, 2)),
                    (6, 7, Get, found(10, 1)),
                ],
            ),
            (
                "a read from the future",
                &[FIRST, (2, 3, Get, found(11, 2)), (4, 5, Overwrite(11), Unknown)],
            ),
        ];
        for (fault, history) in bad {
            assert!(!accepts(history), "{fault} was accepted");
        }
    }

    #[test]
    fn it_accepts_overlaps_and_writes_that_land_late_or_never() {
        let (slow, lost) =
            ((2, 9, Overwrite(11), Written { version: 2 }), (2, 3, Overwrite(11), Unknown));
        assert!(accepts(&[FIRST, slow, (3, 4, Get, found(10, 1)), (5, 6, Get, found(11, 2))]));
        assert!(accepts(&[FIRST, lost, (4, 5, Get, found(10, 1)), (6, 7, Get, found(11, 2))]));
        assert!(accepts(&[FIRST, lost, (4, 5, Overwrite(12), Written { version: 2 })]));
    }

    #[test]
    fn it_accepts_a_long_true_history_and_rejects_it_with_any_one_read_changed() {
        let (mut rng, mut state) = (fastrand::Rng::with_seed(1), State::default());
        let step = |n: u64| {
            let old = state.value.filter(|_| rng.bool()).unwrap_or(0);
            let request = [Create(n), Overwrite(n), Swap { old, new: n }, Update(n), Delete, Get]
                [rng.usize(..6)];
            let outcome;
            (state, outcome) = apply(state, request);
            Operation {
                request,
                outcome,
                sent: n * 10 - rng.u64(..10),
                answered: n * 10 + rng.u64(..40),
            }
        };
        let history: Vec<_> = (1..=MAX_OPERATIONS as u64).map(step).collect();
        assert!(is_linearizable(&history));
        for (n, operation) in history.iter().enumerate() {
            if let Found(Some(document)) = operation.outcome {
                let mut changed = history.clone();
                changed[n].outcome = found(document.value, document.version + 1);
                assert!(!is_linearizable(&changed), "operation {n}");
            }
        }
    }
}
