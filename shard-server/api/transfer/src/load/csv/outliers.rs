//! Detects a CSV column that is text only because of a few odd cells or a currency sign, so that
//! `sakuin load` can warn the user.

use super::date;
use super::number::{self, Decimal};

/// A column with this many more words than values is clearly text, and is not examined further.
const MAX_EXCESS_WORDS: u64 = 100;
const UNITS: [char; 8] = ['$', '€', '£', '¥', '₹', '%', ' ', '\u{a0}'];

#[derive(Default)]
pub(super) struct Outliers {
    values: u64,
    words: u64,
    /// The first cell that is no number or date as it stands, and where it is.
    first: Option<String>,
}

impl Outliers {
    pub fn count_value(&mut self) {
        self.values += 1;
    }

    /// For a cell of a column that is known to be text.
    pub fn observe(&mut self, cell: &str, location: impl Fn() -> String) {
        if self.words > self.values + MAX_EXCESS_WORDS {
            return;
        }
        let is_number = |cell| Decimal::BOTH.iter().any(|it| number::read(cell, *it).is_some());
        if is_number(cell) || date::is_date(cell) {
            return self.count_value();
        }
        match is_number(cell.trim_matches(UNITS)) {
            true => self.values += 1,
            false => self.words += 1,
        }
        // Codes such as 007 and +4412345 are meant to be text.
        if !cell.bytes().all(|byte| byte.is_ascii_digit() || byte == b'+') {
            self.first.get_or_insert_with(|| format!("{}: [{cell}]", location()));
        }
    }

    pub fn note_for_user(&self, column: &str) -> Option<String> {
        let cell = self.first.as_ref().filter(|_| self.values > self.words)?;
        Some(format!(
            "{cell} keeps the column [{column}] as text, though it looks like numbers or dates; if that is right, --text says so"
        ))
    }
}
