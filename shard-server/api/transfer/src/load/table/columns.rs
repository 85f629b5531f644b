//! What each column holds, decided from all of its cells.

use std::borrow::Cow;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use serde_json::Value;

use super::super::fields::{self, Fields, Place, example};
use super::TableOptions;
use super::codes::Codes;
use super::date::{self, Order, Years};
use super::layout::Layout;
use super::number::{self, Decimal};
use super::readings::Readings;
use super::strays::Strays;

/// These mean "no value" in a column of numbers, dates or booleans, in any letter case.
const BLANKS: [&str; 14] = [
    "", "-", "na", "n/a", "nan", "null", "\\n", "#n/a", "#div/0!", "#name?", "#null!", "#num!",
    "#ref!", "#value!",
];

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

pub(in crate::load) fn is_blank(cell: &str) -> bool {
    BLANKS.iter().any(|blank| cell.eq_ignore_ascii_case(blank))
}

#[derive(Default)]
pub(in crate::load) struct Kinds {
    pub(super) by_name: IndexMap<String, Kind>,
    /// About each column that is not what it may seem.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// No cell tells, so the field is left for a later file to decide.
    Unknown,
    Text,
    Boolean,
    Number(Decimal),
    Date(Order, Option<i16>),
}

impl Kind {
    /// `None` for a cell with no value.
    pub fn to_json(self, cell: &str) -> Option<String> {
        let trimmed = cell.trim();
        match self {
            Self::Text | Self::Unknown if trimmed.is_empty() => None,
            Self::Text | Self::Unknown => Some(Value::from(trimmed).to_string()),
            Self::Boolean => read_boolean(&narrow(trimmed)).map(|value| value.to_string()),
            Self::Number(decimal) => number::read(&narrow(trimmed), decimal),
            Self::Date(order, years_from) => date::read(&narrow(trimmed), order, years_from)
                .map(|date| format!("\"{}\"", date.iso)),
        }
    }
}

/// Turns the full-width digits and signs of East Asian keyboards into ASCII.
fn narrow(cell: &str) -> Cow<'_, str> {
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
    numbers: Readings<2>,
    /// For each decimal mark, the kinds of number with the first cell of each.
    number_kinds: [Vec<(fields::Kind, String)>; 2],
    has_comma: bool,
    codes: Codes,
    dates: Readings<3>,
    years: [Years; 3],
    strays: Strays,
}

impl Column {
    /// A year that may be in either century is evidence against reading it first.
    fn date_orders(&self) -> Vec<usize> {
        let mut ways = self.dates.ways();
        if ways.len() > 1 && self.years[Order::Ymd as usize].doubtful.is_some() {
            ways.retain(|way| *way != Order::Ymd as usize);
        }
        ways
    }

    /// Whether a double would round some of its integers.
    fn loses_digits(&self, way: usize) -> Option<&str> {
        use fields::Kind::{Decimal, Fraction, Long, NegativeLong};
        let first =
            |kinds: [_; 2]| self.number_kinds[way].iter().find(|(it, _)| kinds.contains(it));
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
    /// Returns the place here of each of a file's columns.
    pub(super) fn add(&mut self, layout: &Layout) -> Vec<usize> {
        self.has_semicolons |= layout.delimiter == b';';
        let place = |(name, heading): (&String, &String)| {
            let entry = self.by_name.entry(name.clone());
            let place = entry.index();
            entry.or_insert_with(|| Column { heading: heading.clone(), ..Column::default() });
            place
        };
        layout.names.iter().zip(&layout.headings).map(place).collect()
    }

    pub(super) fn observe(
        &mut self,
        column: usize,
        cell: &str,
        years_from: Option<i16>,
        place: Place<'_>,
    ) {
        let (column, cell) = (&mut self.by_name[column], &*narrow(cell.trim()));
        if is_blank(cell) {
            return;
        }
        column.first.get_or_insert_with(|| example(&place(), cell));
        column.has_non_boolean |= read_boolean(cell).is_none();
        column.has_comma |= cell.contains(',');
        let read_date = |way: usize| date::read(cell, Order::ALL[way], years_from);
        for (years, date) in
            column.years.iter_mut().zip(column.dates.observe(cell, read_date, place))
        {
            if let Some(year) =
                date.and_then(|date| date.short_year).filter(|_| years_from.is_none())
            {
                years.observe(year, || example(&place(), cell));
            }
        }
        let numbers =
            column.numbers.observe(cell, |way| number::read(cell, Decimal::BOTH[way]), place);
        for (kinds, number) in column.number_kinds.iter_mut().zip(numbers) {
            let kind = number.map(|number| fields::Kind::of_number(&number));
            if let Some(kind) = kind.filter(|kind| kinds.iter().all(|(seen, _)| seen != kind)) {
                kinds.push((kind, example(&place(), cell)));
            }
        }
        if column.numbers.fit() {
            column.codes.observe(cell, place);
        }
        match column.numbers.fit() || column.dates.fit() {
            true => column.strays.count_value(),
            false => column.strays.observe(cell, place),
        }
    }

    /// A field that `mapping` has as neither a number, a date nor a boolean gets its cells as they are.
    pub fn decide(&self, options: &TableOptions, mapping: &Value) -> Result<Kinds> {
        for (flag, names) in [("--text", &options.text), ("--numbers", &options.numbers)] {
            let exists = |it: &String| {
                self.by_name.iter().any(|(name, column)| it == name || *it == column.heading)
            };
            if let Some(name) = names.iter().find(|name| !exists(name)) {
                bail!("{flag} names [{name}], but there is no such column");
            }
        }
        let (judge, mut kinds) = (Judge::new(self, options, mapping), Kinds::default());
        for (name, column) in &self.by_name {
            let (kind, note) = judge.decide(name, column)?;
            kinds.by_name.insert(name.clone(), kind);
            kinds.notes.extend(note);
        }
        Ok(kinds)
    }

    /// Checks that one file of several, judged alone, has the same values as under `kinds`.
    pub fn confirm(
        &self,
        options: &TableOptions,
        mapping: &Value,
        kinds: &mut Kinds,
    ) -> Result<()> {
        let judge = Judge::new(self, options, mapping);
        for (name, column) in &self.by_name {
            let Some(kind @ (Kind::Number(_) | Kind::Date(..))) = kinds.by_name.get_mut(name)
            else {
                continue;
            };
            let (own, note) = judge.decide(name, column)?;
            let disputed = match (own, *kind) {
                (Kind::Number(own), Kind::Number(all)) => {
                    column.numbers.dispute(&[own as usize, all as usize])
                }
                (Kind::Date(own, _), Kind::Date(all, _)) => {
                    column.dates.dispute(&[own as usize, all as usize])
                }
                (Kind::Text, _) => {
                    *kind = own;
                    kinds.notes.extend(note);
                    None
                }
                _ => None,
            };
            if let Some(cell) = disputed {
                bail!(
                    "{cell} in the column [{name}] is written otherwise than in the other files; load them one at a time"
                );
            }
        }
        Ok(())
    }

    pub fn add_to(&self, fields: &mut Fields, kinds: &Kinds) {
        for (name, column) in self.by_name.iter().filter(|(name, _)| *name != "_id") {
            let all = |kind| vec![(kind, column.first.clone().unwrap_or_default())];
            let seen = match kinds.by_name.get(name) {
                None | Some(Kind::Unknown) => continue,
                Some(Kind::Text) => all(fields::Kind::Text),
                Some(Kind::Boolean) => all(fields::Kind::Boolean),
                Some(Kind::Date(..)) => all(fields::Kind::Date),
                Some(Kind::Number(decimal)) => column.number_kinds[*decimal as usize].clone(),
            };
            fields.add_column(name, seen);
        }
    }
}

/// A column's kind, and what the user should know of it.
type Verdict = (Kind, Option<String>);

struct Judge<'a> {
    options: &'a TableOptions,
    mapping: &'a Value,
    columns: &'a Columns,
    /// Which decimal marks the columns that leave no doubt have, and which order of dates.
    marks: [bool; 2],
    order: Option<usize>,
}

impl<'a> Judge<'a> {
    fn new(columns: &'a Columns, options: &'a TableOptions, mapping: &'a Value) -> Self {
        let mut judge = Self { options, mapping, columns, marks: [false; 2], order: None };
        (judge.marks, judge.order) = (judge.shown_marks(), judge.agreed_order());
        judge
    }

    fn mapped(&self, name: &str) -> &Value {
        name.split('.').fold(self.mapping, |object, part| &object["properties"][part])
    }

    fn is_told_text(&self, name: &String, column: &Column) -> bool {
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

    fn is_told_number(&self, name: &String, column: &Column) -> bool {
        let numbers = &self.options.numbers;
        numbers.contains(name)
            || numbers.contains(&column.heading)
            || NUMBER_TYPES.iter().any(|kind| self.mapped(name)["type"] == *kind)
    }

    fn open_columns(&self) -> impl Iterator<Item = (&String, &Column)> {
        let all = self.columns.by_name.iter();
        all.filter(|(name, column)| column.first.is_some() && !self.is_told_text(name, column))
    }

    fn shown_marks(&self) -> [bool; 2] {
        if let Some(mark) = self.options.decimal {
            return Decimal::BOTH.map(|it| it == mark);
        }
        let (mut marks, has_semicolons) = ([false; 2], self.columns.has_semicolons);
        for (name, column) in self.open_columns() {
            let is_told = self.is_told_number(name, column);
            match column.numbers.ways()[..] {
                _ if !is_told && column.codes.doubt().is_some() => {}
                [POINT] => marks[POINT] = true,
                [COMMA] => {
                    marks[COMMA] |= is_told || has_semicolons || column.codes.has_decimal_comma
                }
                _ => {}
            }
        }
        marks[COMMA] &= has_semicolons || !marks[POINT];
        marks
    }

    fn agreed_order(&self) -> Option<usize> {
        let orders = self.open_columns().map(|(_, column)| column.date_orders());
        let mut sure = orders.filter(|ways| ways.len() == 1).map(|ways| ways[0]);
        let agreed = sure.next().filter(|first| sure.all(|way| way == *first));
        self.options.date_order.map(|order| order as usize).or(agreed)
    }

    fn decide(&self, name: &String, column: &Column) -> Result<Verdict> {
        Ok(match column {
            _ if self.is_told_text(name, column) => (Kind::Text, None),
            Column { first: None, .. } => (Kind::Unknown, None),
            Column { has_non_boolean: false, .. } => (Kind::Boolean, None),
            _ if column.numbers.fit() => self.numbers(name, column)?,
            _ if column.dates.fit() => self.dates(name, column)?,
            _ => (Kind::Text, column.strays.remark(name)),
        })
    }

    fn numbers(&self, name: &String, column: &Column) -> Result<Verdict> {
        let is_told = self.is_told_number(name, column);
        let keep_text = |cell: &str, what: &str| {
            let note = format!(
                "{cell} may be {what}, so the column [{name}] is text; if it holds numbers, --numbers says so"
            );
            Ok((Kind::Text, Some(note)))
        };
        if let Some((cell, what)) = column.codes.doubt().filter(|_| !is_told) {
            return keep_text(cell, what);
        }
        let (ways, marked) =
            (column.numbers.ways(), column.codes.marked.as_deref().unwrap_or_default());
        let way = match (&ways[..], column.numbers.dispute(&ways), self.marks) {
            (&[way], ..) if is_told => way,
            ([_], _, [true, true]) => bail!(
                "{marked} in the column [{name}] has another decimal mark than some other column; give --decimal point or --decimal comma, and the others stay text"
            ),
            (&[way], _, marks) if marks[way] => way,
            ([_], ..) => return keep_text(marked, "a list or a code"),
            (_, None, _) | (_, _, [true, false]) => POINT,
            (_, _, [false, true]) => COMMA,
            _ if !self.columns.has_semicolons && !column.has_comma => POINT,
            (_, Some(cell), _) => bail!(
                "{cell} in the column [{name}] may be a fraction or thousands; give --decimal point or --decimal comma"
            ),
        };
        match column.loses_digits(way).filter(|_| !is_told) {
            Some(cell) => keep_text(cell, "a code, which a double would round"),
            None => Ok((Kind::Number(Decimal::BOTH[way]), None)),
        }
    }

    fn dates(&self, name: &str, column: &Column) -> Result<Verdict> {
        let ways = column.date_orders();
        let given = self.options.date_order.map(|order| order as usize);
        let preferred = given.filter(|way| column.dates.ways().contains(way));
        let preferred = preferred.or(self.order.filter(|way| ways.contains(way)));
        let way = match (preferred, column.dates.dispute(&ways)) {
            (Some(way), _) => way,
            (None, None) => ways[0],
            (None, Some(cell)) => {
                let (first, flags): (Vec<_>, Vec<_>) =
                    ways.iter().map(|way| Order::ALL[*way].words()).unzip();
                bail!(
                    "{cell} in the column [{name}] may have the {} first; give --date-order {}",
                    first.join(" or the "),
                    flags.join(" or --date-order ")
                )
            }
        };
        let years = &column.years[way];
        if let Some(cell) = &years.doubtful {
            bail!(
                "{cell} in the column [{name}] may be in either century; give --years-from with the earliest year that it can be, such as 1930"
            );
        }
        let century = years.first.as_ref().map(|cell| {
            format!("{cell} and the other years of [{name}] are taken to be from 1969 on; --years-from says otherwise")
        });
        let order = column.dates.dispute(&ways).filter(|_| given.is_none()).map(|cell| {
            let first = Order::ALL[way].words().0;
            format!("{cell} and the other dates of [{name}] are read with the {first} first, as in the other columns; --date-order says otherwise")
        });
        let note = order.into_iter().chain(century).reduce(|first, next| first + "\n" + &next);
        Ok((Kind::Date(Order::ALL[way], self.options.years_from), note))
    }
}
