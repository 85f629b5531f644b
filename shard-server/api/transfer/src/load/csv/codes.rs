//! Detects a CSV column whose cells all parse as numbers but may be versions (1.10), codes or
//! lists, which should stay text.

use std::collections::HashMap;

use super::super::fields::{Location, example};

/// How many values are remembered, to find one that is written in two ways, such as 1.1 and 1.10.
const MAX_TRACKED_VALUES: usize = 1024;

#[derive(Default)]
pub(super) struct CodeDetector {
    /// The number of decimal places with which each value was first written.
    places_by_value: HashMap<String, usize>,
    written_two_ways: Option<String>,
    /// The longest fraction with a trailing zero, such as 1.10, and the fewest decimal places of
    /// any cell.
    padded: Option<(usize, String)>,
    fewest_places: Option<usize>,
    has_no_version: bool,
    /// A cell such as 555 123 456 or 101,102,103.
    triples: Option<String>,
    has_no_triples: bool,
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
            let is_padded = fraction.len() > 1 && fraction.starts_with('0');
            self.has_decimal_comma |= is_padded || !is_digits(whole) || !is_digits(fraction);
        }

        let groups = || cell.split([',', '.', ' ']);
        self.has_no_triples |= !groups().all(|group| group.len() == 3 && is_digits(group))
            || cell.contains(',') && cell.contains('.');
        if !self.has_no_triples && groups().count() > 2 {
            self.triples.get_or_insert_with(here);
        }

        let (whole, fraction) = cell.split_once('.').unwrap_or((cell, ""));
        let is_plain = is_digits(whole) && is_digits(fraction);
        let places = fraction.len();
        self.has_no_version |= !is_plain || places > 3 || places > 1 && fraction.starts_with('0');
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
        let is_uneven = |places| !self.has_no_version && self.fewest_places < Some(places);
        let padded = self.padded.as_ref().filter(|(places, _)| is_uneven(*places)).map(|it| &it.1);
        let version = padded
            .or(self.written_two_ways.as_ref())
            .map(|it| (it.as_str(), "a version or a code"));
        let triples = self.triples.as_deref().filter(|_| !self.has_no_triples);
        version.or(triples.map(|cell| (cell, "a code or a list")))
    }
}
