//! The placement solver's count of the load on each pod: its shard copies, or its primaries.

use std::collections::HashMap;

pub(super) struct Load {
    /// By index, the count on each pod.
    of_index: HashMap<usize, Vec<u32>>,
    /// The total weight on each pod, over all indices.
    total: Vec<u64>,
}

impl Load {
    pub fn new(pods: usize) -> Self {
        Self { of_index: HashMap::new(), total: vec![0; pods] }
    }

    /// A pod's count within the index, and its weight over all indices.
    pub fn on(&self, index: usize) -> impl Fn(usize) -> (u32, u64) {
        let of_index = self.of_index.get(&index).map_or(&[][..], Vec::as_slice);
        move |pod| (of_index.get(pod).copied().unwrap_or(0), self.total[pod])
    }

    pub fn mean(&self, pods: &[usize]) -> u64 {
        pods.iter().map(|&pod| self.total[pod]).sum::<u64>() / pods.len().max(1) as u64
    }

    /// Whether a move improves the index's balance, or leaves it unchanged and the two pods' total
    /// weights differ by more than `gap`.
    pub fn improves_balance(&self, index: usize, from: usize, to: usize, gap: u64) -> bool {
        let load = self.on(index);
        let (of_index, total) = load(to);
        (of_index + 1, total.saturating_add(gap)) < load(from)
    }

    pub fn add(&mut self, index: usize, pod: usize, weight: u64) {
        self.of_index.entry(index).or_insert_with(|| vec![0; self.total.len()])[pod] += 1;
        self.total[pod] += weight;
    }

    pub fn move_copy(&mut self, index: usize, from: usize, to: usize, weight: u64) {
        self.add(index, to, weight);
        self.of_index.entry(index).and_modify(|counts| counts[from] -= 1);
        self.total[from] -= weight;
    }
}
