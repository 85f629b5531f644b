//! Type inference for `sakuin load`: detects a CSV column whose cells all parse as numbers but may
//! be versions (1.10), codes or lists, which should stay text.

use std::collections::HashMap;

use super::super::fields::{Location, example};

/// How many values are remembered, to find one that is written in two ways, such as 1.1 and 1.10.
const MAX_TRACKED_VALUES: usize = 1024;

#[derive(Default)]
pub(super) struct CodeDetector {
    /// The number of decimal places with which each value was first written.
    places_by_value: HashMap<String, usize>,
    /// The first cell that repeats an earlier value with other decimal places, as 1.10 does 1.1.
    written_two_ways: Option<String>,
    /// Of the cells that end in a zero, such as 1.10, the one with the most decimal places: how
    /// many it has, and the cell.
    padded: Option<(usize, String)>,
    /// The fewest decimal places of any cell that has some.
    fewest_places: Option<usize>,
    /// Whether some cell does not look like a version, such as -1.5, 1.05 or 1.2345.
    rules_out_version: bool,
    /// The first cell with three or more groups of three digits, such as 555 123 456 or
    /// 101,102,103. It may be a phone number or a list.
    triples: Option<String>,
    /// Whether some cell is not just groups of three digits, or has both a comma and a point.
    rules_out_triples: bool,
    /// The first cell with a comma or a point.
    pub first_with_separator: Option<String>,
    /// Whether some cell has a comma but cannot be a list, such as 12,05 or 1.234,5.
    pub has_decimal_comma: bool,
}

impl CodeDetector {
    pub fn observe(&mut self, cell: &str, location: Location<'_>) {
        let here = || example(&location(), cell);
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        if cell.contains([',', '.']) {
            self.first_with_separator.get_or_insert_with(here);
        }
        if let Some((whole, fraction)) = cell.split_once(',') {
            // No item of a list would have a leading zero, as the 05 of 12,05 does.
            let has_leading_zero = fraction.len() > 1 && fraction.starts_with('0');
            self.has_decimal_comma |= has_leading_zero || !is_digits(whole) || !is_digits(fraction);
        }

        let groups = || cell.split([',', '.', ' ']);
        self.rules_out_triples |= !groups().all(|group| group.len() == 3 && is_digits(group))
            || cell.contains(',') && cell.contains('.');
        if !self.rules_out_triples && groups().count() > 2 {
            self.triples.get_or_insert_with(here);
        }

        // As numbers, the versions 1.1 and 1.10 would be equal, so look for trailing zeros.
        let (whole, fraction) = cell.split_once('.').unwrap_or((cell, ""));
        let is_plain = is_digits(whole) && is_digits(fraction);
        let places = fraction.len();
        self.rules_out_version |=
            !is_plain || places > 3 || places > 1 && fraction.starts_with('0');
        if !is_plain || places == 0 {
            return;
        }
        self.fewest_places = Some(self.fewest_places.map_or(places, |fewest| fewest.min(places)));
        if fraction.ends_with('0') && self.padded.as_ref().is_none_or(|(most, _)| places > *most) {
            self.padded = Some((places, here()));
        }
        let value = cell.trim_end_matches('0');
        match self.places_by_value.get(value) {
            Some(earlier) if *earlier != places => {
                _ = self.written_two_ways.get_or_insert_with(here)
            }
            None if self.places_by_value.len() < MAX_TRACKED_VALUES => {
                self.places_by_value.insert(value.into(), places);
            }
            _ => {}
        }
    }

    /// A cell that would lose information as a number, and what it may be instead.
    pub fn suspect_cell(&self) -> Option<(&str, &'static str)> {
        // A program that writes numbers pads all of them to the same decimal places, or none.
        let is_uneven = |places| !self.rules_out_version && self.fewest_places < Some(places);
        let padded = self.padded.as_ref().filter(|(places, _)| is_uneven(*places)).map(|it| &it.1);
        let version = padded
            .or(self.written_two_ways.as_ref())
            .map(|it| (it.as_str(), "a version or a code"));
        let triples = self.triples.as_deref().filter(|_| !self.rules_out_triples);
        version.or(triples.map(|cell| (cell, "a code or a list")))
    }
}
