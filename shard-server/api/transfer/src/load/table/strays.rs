//! Notices a column that would be numbers or dates, but for a few cells or a currency sign.

use super::date;
use super::number::{self, Decimal};

/// A column with this many more words than values is plainly text, and is not looked at further.
const PLAINLY_TEXT: u64 = 100;
const UNITS: [char; 8] = ['$', '€', '£', '¥', '₹', '%', ' ', '\u{a0}'];

#[derive(Default)]
pub(super) struct Strays {
    values: u64,
    words: u64,
    /// The first cell that is no number or date as it stands, and where it is.
    first: Option<String>,
}

impl Strays {
    pub fn count_value(&mut self) {
        self.values += 1;
    }

    /// For a cell of a column that is known to be text.
    pub fn observe(&mut self, cell: &str, place: impl Fn() -> String) {
        if self.words > self.values + PLAINLY_TEXT {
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
        // A code is text on purpose.
        if !cell.bytes().all(|byte| byte.is_ascii_digit() || byte == b'+') {
            self.first.get_or_insert_with(|| format!("{}: [{cell}]", place()));
        }
    }

    pub fn remark(&self, column: &str) -> Option<String> {
        let cell = self.first.as_ref().filter(|_| self.values > self.words)?;
        Some(format!(
            "{cell} keeps the column [{column}] as text, though it looks like numbers or dates; if that is right, --text says so"
        ))
    }
}
