//! Format detection for `sakuin load`: tracks which candidate formats of a CSV column, such as day
//! first or month first, parse every cell so far.

use super::super::fields::{Location, example};

/// Candidates are numbered from 0 to `COUNT`, exclusive.
pub(super) struct Candidates<const COUNT: usize> {
    fits: [bool; COUNT],
    /// For each pair of candidates, the first cell that they parse differently.
    disagreements: Vec<([usize; 2], String)>,
}

impl<const COUNT: usize> Default for Candidates<COUNT> {
    fn default() -> Self {
        Self { fits: [true; COUNT], disagreements: Vec::new() }
    }
}

impl<const COUNT: usize> Candidates<COUNT> {
    /// Returns the cell's value under each remaining candidate.
    pub fn observe<T: PartialEq>(
        &mut self,
        cell: &str,
        read: impl Fn(usize) -> Option<T>,
        location: Location<'_>,
    ) -> [Option<T>; COUNT] {
        let values: [_; COUNT] = std::array::from_fn(|candidate| {
            self.fits[candidate].then(|| read(candidate)).flatten()
        });
        self.fits = values.each_ref().map(Option::is_some);
        for pair @ [a, b] in (0..COUNT).flat_map(|b| (0..b).map(move |a| [a, b])) {
            if self.fits[a]
                && self.fits[b]
                && values[a] != values[b]
                && self.disagreement(&pair).is_none()
            {
                self.disagreements.push((pair, example(&location(), cell)));
            }
        }
        values
    }

    pub fn remaining(&self) -> Vec<usize> {
        (0..COUNT).filter(|candidate| self.fits[*candidate]).collect()
    }

    pub fn any_remain(&self) -> bool {
        self.fits.contains(&true)
    }

    /// A cell that two of `candidates` parse differently, with its location.
    pub fn disagreement(&self, candidates: &[usize]) -> Option<&str> {
        let among = self
            .disagreements
            .iter()
            .find(|(pair, _)| pair.iter().all(|candidate| candidates.contains(candidate)));
        among.map(|(_, cell)| cell.as_str())
    }
}
