//! Notices a column whose cells all read as numbers, but may be versions, codes or lists.

use std::collections::HashMap;

use super::super::fields::{Place, example};

/// So many fractions are remembered, to find one that is spelt in two ways.
const MAX_SPELLINGS: usize = 1024;

#[derive(Default)]
pub(super) struct Codes {
    /// By each value, its number of decimal places.
    spellings: HashMap<String, usize>,
    respelt: Option<String>,
    /// A cell such as 1.10, and the fewest decimal places of any.
    padded: Option<(usize, String)>,
    fewest_places: Option<usize>,
    has_no_version: bool,
    /// A cell such as 555 123 456 or 101,102,103.
    triples: Option<String>,
    has_no_triples: bool,
    /// The first cell with a comma or a point.
    pub marked: Option<String>,
    /// Whether a cell has a comma and can be no list, such as 12,05 or 1.234,5.
    pub has_decimal_comma: bool,
}

impl Codes {
    pub fn observe(&mut self, cell: &str, place: Place<'_>) {
        let here = || example(&place(), cell);
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        if cell.contains([',', '.']) {
            self.marked.get_or_insert_with(here);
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
        match self.spellings.get(value) {
            Some(earlier) if *earlier != places => _ = self.respelt.get_or_insert_with(here),
            None if self.spellings.len() < MAX_SPELLINGS => {
                self.spellings.insert(value.into(), places);
            }
            _ => {}
        }
    }

    /// A cell that would lose something as a number, and what it may be.
    pub fn doubt(&self) -> Option<(&str, &'static str)> {
        // Whatever writes numbers pads all of them to the same places, or none.
        let is_uneven = |places| !self.has_no_version && self.fewest_places < Some(places);
        let padded = self.padded.as_ref().filter(|(places, _)| is_uneven(*places)).map(|it| &it.1);
        let version =
            padded.or(self.respelt.as_ref()).map(|it| (it.as_str(), "a version or a code"));
        let triples = self.triples.as_deref().filter(|_| !self.has_no_triples);
        version.or(triples.map(|cell| (cell, "a code or a list")))
    }
}
