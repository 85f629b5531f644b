//! CSV type inference for `sakuin load`: decides whether a column is text, boolean, numeric or a
//! date, from its cells, the other columns, the index's mapping and the flags. Ambiguous input is
//! an error.

use anyhow::{Result, bail};
use serde_json::Value;

use super::super::CsvOptions;
use super::super::date::DateOrder;
use super::super::number::Decimal;
use super::{Column, ColumnType, Columns};

const NUMBER_TYPES: [&str; 9] = [
    "byte",
    "short",
    "integer",
    "long",
    "unsigned_long",
    "half_float",
    "float",
    "double",
    "scaled_float",
];
const POINT: usize = Decimal::Point as usize;
const COMMA: usize = Decimal::Comma as usize;

/// A column's type, and a note for the user.
type Inferred = (ColumnType, Option<String>);

pub(super) struct TypeInference<'a> {
    options: &'a CsvOptions,
    mapping: &'a Value,
    columns: &'a Columns,
    /// The decimal marks and the date order that the unambiguous columns use.
    marks: [bool; 2],
    order: Option<usize>,
}

impl<'a> TypeInference<'a> {
    pub fn new(columns: &'a Columns, options: &'a CsvOptions, mapping: &'a Value) -> Self {
        let mut inference = Self { options, mapping, columns, marks: [false; 2], order: None };
        (inference.marks, inference.order) =
            (inference.detect_decimal_marks(), inference.detect_date_order());
        inference
    }

    fn mapped(&self, name: &str) -> &Value {
        name.split('.').fold(self.mapping, |object, part| &object["properties"][part])
    }

    fn is_forced_text(&self, name: &String, column: &Column) -> bool {
        let mapped = self.mapped(name);
        let takes_values = mapped["type"].as_str().is_none_or(|kind| match kind {
            "date" | "date_nanos" => {
                mapped["format"].as_str().is_none_or(|format| format.contains("date_optional_time"))
            }
            _ => kind == "boolean" || NUMBER_TYPES.contains(&kind),
        });
        let text = &self.options.text;
        text.contains(name) || text.contains(&column.heading) || name == "_id" || !takes_values
    }

    fn is_forced_number(&self, name: &String, column: &Column) -> bool {
        let numbers = &self.options.numbers;
        numbers.contains(name)
            || numbers.contains(&column.heading)
            || NUMBER_TYPES.iter().any(|kind| self.mapped(name)["type"] == *kind)
    }

    fn undecided_columns(&self) -> impl Iterator<Item = (&String, &Column)> {
        let all = self.columns.by_name.iter();
        all.filter(|(name, column)| column.first.is_some() && !self.is_forced_text(name, column))
    }

    fn detect_decimal_marks(&self) -> [bool; 2] {
        if let Some(mark) = self.options.decimal {
            return Decimal::BOTH.map(|it| it == mark);
        }
        let (mut marks, has_semicolons) = ([false; 2], self.columns.has_semicolons);
        for (name, column) in self.undecided_columns() {
            let is_forced = self.is_forced_number(name, column);
            match column.numbers.remaining()[..] {
                _ if !is_forced && column.codes.suspect_cell().is_some() => {}
                [POINT] => marks[POINT] = true,
                [COMMA] => {
                    marks[COMMA] |= is_forced || has_semicolons || column.codes.has_decimal_comma
                }
                _ => {}
            }
        }
        marks[COMMA] &= has_semicolons || !marks[POINT];
        marks
    }

    fn detect_date_order(&self) -> Option<usize> {
        let orders = self.undecided_columns().map(|(_, column)| column.date_orders());
        let mut sure =
            orders.filter(|candidates| candidates.len() == 1).map(|candidates| candidates[0]);
        let agreed = sure.next().filter(|first| sure.all(|candidate| candidate == *first));
        self.options.date_order.map(|order| order as usize).or(agreed)
    }

    pub fn decide(&self, name: &String, column: &Column) -> Result<Inferred> {
        Ok(match column {
            _ if self.is_forced_text(name, column) => (ColumnType::Text, None),
            Column { first: None, .. } => (ColumnType::Unknown, None),
            Column { has_non_boolean: false, .. } => (ColumnType::Boolean, None),
            _ if column.numbers.any_remain() => self.numbers(name, column)?,
            _ if column.dates.any_remain() => self.dates(name, column)?,
            _ => (ColumnType::Text, column.outliers.note_for_user(name)),
        })
    }

    fn numbers(&self, name: &String, column: &Column) -> Result<Inferred> {
        let is_forced = self.is_forced_number(name, column);
        let keep_text = |cell: &str, what: &str| {
            let note = format!(
                "{cell} may be {what}, so the column [{name}] is text; if it holds numbers, --numbers says so"
            );
            Ok((ColumnType::Text, Some(note)))
        };
        if let Some((cell, what)) = column.codes.suspect_cell().filter(|_| !is_forced) {
            return keep_text(cell, what);
        }
        let (candidates, marked) = (
            column.numbers.remaining(),
            column.codes.first_with_separator.as_deref().unwrap_or_default(),
        );
        let candidate = match (
            &candidates[..],
            column.numbers.disagreement(&candidates),
            self.marks,
        ) {
            (&[candidate], ..) if is_forced => candidate,
            ([_], _, [true, true]) => bail!(
                "{marked} in the column [{name}] has another decimal mark than some other column; give --decimal point or --decimal comma, and the others stay text"
            ),
            (&[candidate], _, marks) if marks[candidate] => candidate,
            ([_], ..) => return keep_text(marked, "a list or a code"),
            (_, None, _) | (_, _, [true, false]) => POINT,
            (_, _, [false, true]) => COMMA,
            _ if !self.columns.has_semicolons && !column.has_comma => POINT,
            (_, Some(cell), _) => bail!(
                "{cell} in the column [{name}] may be a fraction or thousands; give --decimal point or --decimal comma"
            ),
        };
        match column.loses_digits(candidate).filter(|_| !is_forced) {
            Some(cell) => keep_text(cell, "a code, which a double would round"),
            None => Ok((ColumnType::Number(Decimal::BOTH[candidate]), None)),
        }
    }

    fn dates(&self, name: &str, column: &Column) -> Result<Inferred> {
        let candidates = column.date_orders();
        let given = self.options.date_order.map(|order| order as usize);
        let preferred = given.filter(|candidate| column.dates.remaining().contains(candidate));
        let preferred = preferred.or(self.order.filter(|candidate| candidates.contains(candidate)));
        let candidate = match (preferred, column.dates.disagreement(&candidates)) {
            (Some(candidate), _) => candidate,
            (None, None) => candidates[0],
            (None, Some(cell)) => {
                let (first, flags): (Vec<_>, Vec<_>) =
                    candidates.iter().map(|candidate| DateOrder::ALL[*candidate].words()).unzip();
                bail!(
                    "{cell} in the column [{name}] may have the {} first; give --date-order {}",
                    first.join(" or the "),
                    flags.join(" or --date-order ")
                )
            }
        };
        let years = &column.years[candidate];
        if let Some(cell) = &years.ambiguous {
            bail!(
                "{cell} in the column [{name}] may be in either century; give --years-from with the earliest year that it can be, such as 1930"
            );
        }
        let century = years.first.as_ref().map(|cell| {
            format!("{cell} and the other years of [{name}] are taken to be from 1969 on; --years-from says otherwise")
        });
        let order = column.dates.disagreement(&candidates).filter(|_| given.is_none()).map(|cell| {
            let first = DateOrder::ALL[candidate].words().0;
            format!("{cell} and the other dates of [{name}] are read with the {first} first, as in the other columns; --date-order says otherwise")
        });
        let note = order.into_iter().chain(century).reduce(|first, next| first + "\n" + &next);
        Ok((ColumnType::Date(DateOrder::ALL[candidate], self.options.years_from), note))
    }
}
