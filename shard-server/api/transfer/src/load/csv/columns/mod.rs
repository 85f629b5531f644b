//! The CSV columns of `sakuin load`: collects evidence about each CSV column from all of its cells,
//! and converts cells to JSON once the column's type is known.

mod inference;

use std::borrow::Cow;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use serde_json::Value;

use self::inference::TypeInference;
use super::super::fields::{self, Fields, Location, example};
use super::CsvOptions;
use super::candidates::Candidates;
use super::codes::CodeDetector;
use super::date::{self, DateOrder, TwoDigitYears};
use super::layout::Layout;
use super::number::{self, Decimal};
use super::outliers::Outliers;

/// These mean "no value" in a column of numbers, dates or booleans, in any letter case.
const BLANKS: [&str; 14] = [
    "", "-", "na", "n/a", "nan", "null", "\\n", "#n/a", "#div/0!", "#name?", "#null!", "#num!",
    "#ref!", "#value!",
];

pub(in crate::load) fn is_blank(cell: &str) -> bool {
    BLANKS.iter().any(|blank| cell.eq_ignore_ascii_case(blank))
}

#[derive(Default)]
pub(in crate::load) struct ColumnTypes {
    pub(super) by_name: IndexMap<String, ColumnType>,
    /// Notes for the user, about columns whose type may be a surprise.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) enum ColumnType {
    /// Every cell is blank, so the field is left unmapped.
    Unknown,
    Text,
    Boolean,
    Number(Decimal),
    Date(DateOrder, Option<i16>),
}

impl ColumnType {
    /// `None` for a cell with no value.
    pub fn to_json(self, cell: &str) -> Option<String> {
        let trimmed = cell.trim();
        match self {
            Self::Text | Self::Unknown if trimmed.is_empty() => None,
            Self::Text | Self::Unknown => Some(Value::from(trimmed).to_string()),
            Self::Boolean => read_boolean(&to_half_width(trimmed)).map(|value| value.to_string()),
            Self::Number(decimal) => number::read(&to_half_width(trimmed), decimal),
            Self::Date(order, years_from) => date::read(&to_half_width(trimmed), order, years_from)
                .map(|date| format!("\"{}\"", date.iso)),
        }
    }
}

/// Turns the full-width digits and signs of East Asian keyboards into ASCII.
fn to_half_width(cell: &str) -> Cow<'_, str> {
    let ascii =
        |wide: char| matches!(wide, '！'..='～').then(|| char::from((wide as u32 - 0xfee0) as u8));
    match cell.chars().any(|character| ascii(character).is_some()) {
        true => cell.chars().map(|character| ascii(character).unwrap_or(character)).collect(),
        false => cell.into(),
    }
}

pub(super) fn read_boolean(cell: &str) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|value| cell.eq_ignore_ascii_case(if *value { "true" } else { "false" }))
}

#[derive(Default)]
struct Column {
    heading: String,
    /// The first cell that is not blank, and where it is.
    first: Option<String>,
    has_non_boolean: bool,
    numbers: Candidates<2>,
    /// For each decimal mark, the kinds of number with the first cell of each.
    number_kinds: [Vec<(fields::Kind, String)>; 2],
    has_comma: bool,
    codes: CodeDetector,
    dates: Candidates<3>,
    years: [TwoDigitYears; 3],
    outliers: Outliers,
}

impl Column {
    /// The date orders that remain. Year first is dropped if it gives an ambiguous century and
    /// another order fits.
    fn date_orders(&self) -> Vec<usize> {
        let mut candidates = self.dates.remaining();
        if candidates.len() > 1 && self.years[DateOrder::Ymd as usize].ambiguous.is_some() {
            candidates.retain(|candidate| *candidate != DateOrder::Ymd as usize);
        }
        candidates
    }

    /// An integer cell that would be rounded, if the column's fractions make it a double.
    fn loses_digits(&self, candidate: usize) -> Option<&str> {
        use fields::Kind::{Decimal, Fraction, Long, NegativeLong};
        let first =
            |kinds: [_; 2]| self.number_kinds[candidate].iter().find(|(it, _)| kinds.contains(it));
        first([Decimal, Fraction]).and(first([Long, NegativeLong])).map(|(_, cell)| cell.as_str())
    }
}

#[derive(Default)]
pub(super) struct Columns {
    by_name: IndexMap<String, Column>,
    /// Spreadsheets write semicolons where the comma is the decimal mark.
    has_semicolons: bool,
}

impl Columns {
    /// Adds a file's columns, and returns the position of each in `by_name`.
    pub(super) fn add(&mut self, layout: &Layout) -> Vec<usize> {
        self.has_semicolons |= layout.delimiter == b';';
        let position = |(name, heading): (&String, &String)| {
            let entry = self.by_name.entry(name.clone());
            let position = entry.index();
            entry.or_insert_with(|| Column { heading: heading.clone(), ..Column::default() });
            position
        };
        layout.names.iter().zip(&layout.headings).map(position).collect()
    }

    pub(super) fn observe(
        &mut self,
        column: usize,
        cell: &str,
        years_from: Option<i16>,
        location: Location<'_>,
    ) {
        let (column, cell) = (&mut self.by_name[column], &*to_half_width(cell.trim()));
        if is_blank(cell) {
            return;
        }
        column.first.get_or_insert_with(|| example(&location(), cell));
        column.has_non_boolean |= read_boolean(cell).is_none();
        column.has_comma |= cell.contains(',');
        let read_date = |candidate: usize| date::read(cell, DateOrder::ALL[candidate], years_from);
        for (years, date) in
            column.years.iter_mut().zip(column.dates.observe(cell, read_date, location))
        {
            if let Some(year) =
                date.and_then(|date| date.short_year).filter(|_| years_from.is_none())
            {
                years.observe(year, || example(&location(), cell));
            }
        }
        let numbers = column.numbers.observe(
            cell,
            |candidate| number::read(cell, Decimal::BOTH[candidate]),
            location,
        );
        for (kinds, number) in column.number_kinds.iter_mut().zip(numbers) {
            let kind = number.map(|number| fields::Kind::of_number(&number));
            if let Some(kind) = kind.filter(|kind| kinds.iter().all(|(seen, _)| seen != kind)) {
                kinds.push((kind, example(&location(), cell)));
            }
        }
        if column.numbers.any_remain() {
            column.codes.observe(cell, location);
        }
        match column.numbers.any_remain() || column.dates.any_remain() {
            true => column.outliers.count_value(),
            false => column.outliers.observe(cell, location),
        }
    }

    /// Infers each column's type. A column that `mapping` maps as anything but a number, date or
    /// boolean is loaded as text.
    pub fn decide(&self, options: &CsvOptions, mapping: &Value) -> Result<ColumnTypes> {
        for (flag, names) in [("--text", &options.text), ("--numbers", &options.numbers)] {
            let exists = |it: &String| {
                self.by_name.iter().any(|(name, column)| it == name || *it == column.heading)
            };
            if let Some(name) = names.iter().find(|name| !exists(name)) {
                bail!("{flag} names [{name}], but there is no such column");
            }
        }
        let (inference, mut kinds) =
            (TypeInference::new(self, options, mapping), ColumnTypes::default());
        for (name, column) in &self.by_name {
            let (kind, note) = inference.decide(name, column)?;
            kinds.by_name.insert(name.clone(), kind);
            kinds.notes.extend(note);
        }
        Ok(kinds)
    }

    /// Checks that this file's cells parse to the same values on their own as with `kinds`, which
    /// were inferred from all the files together.
    pub fn check_consistent(
        &self,
        options: &CsvOptions,
        mapping: &Value,
        kinds: &mut ColumnTypes,
    ) -> Result<()> {
        let inference = TypeInference::new(self, options, mapping);
        for (name, column) in &self.by_name {
            let Some(kind @ (ColumnType::Number(_) | ColumnType::Date(..))) =
                kinds.by_name.get_mut(name)
            else {
                continue;
            };
            let (own, note) = inference.decide(name, column)?;
            let conflicting = match (own, *kind) {
                (ColumnType::Number(own), ColumnType::Number(all)) => {
                    column.numbers.disagreement(&[own as usize, all as usize])
                }
                (ColumnType::Date(own, _), ColumnType::Date(all, _)) => {
                    column.dates.disagreement(&[own as usize, all as usize])
                }
                (ColumnType::Text, _) => {
                    *kind = own;
                    kinds.notes.extend(note);
                    None
                }
                _ => None,
            };
            if let Some(cell) = conflicting {
                bail!(
                    "{cell} in the column [{name}] is written otherwise than in the other files; load them one at a time"
                );
            }
        }
        Ok(())
    }

    pub fn add_to(&self, fields: &mut Fields, kinds: &ColumnTypes) {
        for (name, column) in self.by_name.iter().filter(|(name, _)| *name != "_id") {
            let all = |kind| vec![(kind, column.first.clone().unwrap_or_default())];
            let seen = match kinds.by_name.get(name) {
                None | Some(ColumnType::Unknown) => continue,
                Some(ColumnType::Text) => all(fields::Kind::Text),
                Some(ColumnType::Boolean) => all(fields::Kind::Boolean),
                Some(ColumnType::Date(..)) => all(fields::Kind::Date),
                Some(ColumnType::Number(decimal)) => column.number_kinds[*decimal as usize].clone(),
            };
            fields.add_column(name, seen);
        }
    }
}
