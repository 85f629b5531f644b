//! Generates the `_id` of a document that is indexed without one.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// URL-safe, and in ASCII order so that consecutive ids are neighbours in a term dictionary.
const DIGITS: &[u8; 64] = b"-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";

/// Makes ids of 20 characters: 120 bits that start at random in each process, and count up.
pub(crate) struct IdGenerator {
    start: u128,
    issued: AtomicU64,
}

impl IdGenerator {
    pub(crate) fn new() -> Self {
        // The time puts a later process's ids after an earlier one's. The top bit keeps the first
        // character from being a dash.
        let time = (sakuin_host::now_ms() as u128) | 1 << 43;
        let start = time << 74 | u128::from(rand::random::<u64>()) << 10;
        Self { start, issued: AtomicU64::new(0) }
    }

    pub(crate) fn next(&self) -> Arc<str> {
        let bits = self.start + u128::from(self.issued.fetch_add(1, Relaxed));
        let text: [u8; 20] =
            std::array::from_fn(|at| DIGITS[(bits >> (114 - 6 * at)) as usize % 64]);
        String::from_utf8_lossy(&text).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_ascend_and_differ_between_processes() {
        let (ours, theirs) = (IdGenerator::new(), IdGenerator::new());
        let ids: Vec<_> = (0..5000).map(|_| ours.next()).collect();
        assert!(ids.is_sorted_by(|a, b| a < b) && ids.iter().all(|id| id.len() == 20));
        assert!(!ids.contains(&theirs.next()) && !ids[0].starts_with('-'));
    }
}
