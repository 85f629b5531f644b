//! Which of several ways to read a column fit every cell so far.

use super::super::fields::{Place, example};

pub(super) struct Readings<const WAYS: usize> {
    fits: [bool; WAYS],
    /// For two ways, the first cell that they read differently.
    disputes: Vec<([usize; 2], String)>,
}

impl<const WAYS: usize> Default for Readings<WAYS> {
    fn default() -> Self {
        Self { fits: [true; WAYS], disputes: Vec::new() }
    }
}

impl<const WAYS: usize> Readings<WAYS> {
    /// Returns the cell as each way that still fits reads it.
    pub fn observe<T: PartialEq>(
        &mut self,
        cell: &str,
        read: impl Fn(usize) -> Option<T>,
        place: Place<'_>,
    ) -> [Option<T>; WAYS] {
        let values: [_; WAYS] =
            std::array::from_fn(|way| self.fits[way].then(|| read(way)).flatten());
        self.fits = values.each_ref().map(Option::is_some);
        for pair @ [a, b] in (0..WAYS).flat_map(|b| (0..b).map(move |a| [a, b])) {
            if self.fits[a]
                && self.fits[b]
                && values[a] != values[b]
                && self.dispute(&pair).is_none()
            {
                self.disputes.push((pair, example(&place(), cell)));
            }
        }
        values
    }

    pub fn ways(&self) -> Vec<usize> {
        (0..WAYS).filter(|way| self.fits[*way]).collect()
    }

    pub fn fit(&self) -> bool {
        self.fits.contains(&true)
    }

    /// A cell that two of `ways` read differently, and where it is.
    pub fn dispute(&self, ways: &[usize]) -> Option<&str> {
        let among =
            self.disputes.iter().find(|(pair, _)| pair.iter().all(|way| ways.contains(way)));
        among.map(|(_, cell)| cell.as_str())
    }
}
