//! What each column holds, decided from all of its cells.

use std::borrow::Cow;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::TableOptions;
use super::date::{self, Order};
use super::layout::Layout;
use super::number::{self, Decimal};
use super::strays::Strays;

/// These mean "no value" in a column of numbers, dates or booleans, in any letter case.
const BLANKS: [&str; 14] = [
    "", "-", "na", "n/a", "nan", "null", "\\n", "#n/a", "#div/0!", "#name?", "#null!", "#num!",
    "#ref!", "#value!",
];

pub(in crate::load) type Kinds = IndexMap<String, Kind>;

#[derive(Clone, Copy)]
pub(in crate::load) struct Kind(Holds);

#[derive(Clone, Copy)]
enum Holds {
    /// No cell tells, so the field is left for a later file to decide.
    Unknown,
    Text,
    Boolean,
    Number {
        decimal: Decimal,
        is_whole: bool,
    },
    Date(Order),
}

impl Kind {
    /// `None` for a cell with no value.
    pub(super) fn to_json(self, cell: &str) -> Option<String> {
        let trimmed = cell.trim();
        match self.0 {
            Holds::Text | Holds::Unknown if trimmed.is_empty() => None,
            Holds::Text | Holds::Unknown => Some(Value::from(trimmed).to_string()),
            Holds::Boolean => read_boolean(&narrow(trimmed)).map(|value| value.to_string()),
            Holds::Number { decimal, .. } => number::read(&narrow(trimmed), decimal),
            Holds::Date(order) => {
                date::read(&narrow(trimmed), order).map(|date| format!("\"{date}\""))
            }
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

fn read_boolean(cell: &str) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|value| cell.eq_ignore_ascii_case(if *value { "true" } else { "false" }))
}

/// Which of two ways to read a column fit every cell so far.
#[derive(Default)]
struct Readings {
    ruled_out: [bool; 2],
    /// The first cell that the two read differently, and where it is.
    disputed: Option<String>,
}

impl Readings {
    fn observe(
        &mut self,
        cell: &str,
        read: impl Fn(usize) -> Option<String>,
        place: impl Fn() -> String,
    ) -> [Option<String>; 2] {
        let values = [0, 1].map(|way| if self.ruled_out[way] { None } else { read(way) });
        self.ruled_out = [values[0].is_none(), values[1].is_none()];
        if self.disputed.is_none() && self.ruled_out == [false; 2] && values[0] != values[1] {
            self.disputed = Some(format!("{}: [{cell}]", place()));
        }
        values
    }

    fn only_way(&self) -> Option<usize> {
        (self.ruled_out[0] != self.ruled_out[1]).then_some(usize::from(self.ruled_out[0]))
    }

    /// `Ok(None)` if neither way fits, and the disputed cell if nothing settles it.
    fn settle(&self, preferred: Option<usize>) -> Result<Option<usize>, &str> {
        match (self.only_way(), preferred, &self.disputed) {
            _ if self.ruled_out == [true; 2] => Ok(None),
            (Some(way), ..) | (_, Some(way), _) => Ok(Some(way)),
            (.., None) => Ok(Some(0)),
            (.., Some(cell)) => Err(cell),
        }
    }
}

#[derive(Default)]
struct Column {
    has_values: bool,
    has_non_boolean: bool,
    numbers: Readings,
    has_fraction: [bool; 2],
    has_comma: bool,
    dates: Readings,
    strays: Strays,
}

#[derive(Default)]
pub(in crate::load) struct Columns {
    by_name: IndexMap<String, Column>,
    /// Spreadsheets write semicolons where the comma is the decimal mark.
    has_semicolons: bool,
}

impl Columns {
    /// Returns the place here of each of a file's columns.
    pub(super) fn add(&mut self, layout: &Layout) -> Vec<usize> {
        self.has_semicolons |= layout.delimiter == b';';
        let place = |name: &String| {
            let entry = self.by_name.entry(name.clone());
            let place = entry.index();
            entry.or_default();
            place
        };
        layout.names.iter().map(place).collect()
    }

    pub(super) fn observe(&mut self, column: usize, cell: &str, place: impl Fn() -> String) {
        let (column, cell) = (&mut self.by_name[column], &*narrow(cell.trim()));
        if BLANKS.iter().any(|blank| cell.eq_ignore_ascii_case(blank)) {
            return;
        }
        column.has_values = true;
        column.has_non_boolean |= read_boolean(cell).is_none();
        column.has_comma |= cell.contains(',');
        column.dates.observe(cell, |way| date::read(cell, Order::BOTH[way]), &place);
        let numbers =
            column.numbers.observe(cell, |way| number::read(cell, Decimal::BOTH[way]), &place);
        for (has_fraction, number) in column.has_fraction.iter_mut().zip(numbers) {
            *has_fraction |= number.is_some_and(|number| !number::is_whole(&number));
        }
        match column.numbers.ruled_out == [true; 2] && column.dates.ruled_out == [true; 2] {
            true => column.strays.observe(cell, place),
            false => column.strays.count_value(),
        }
    }

    /// A field that `mapping` has as text stays text.
    pub fn decide(&self, options: &TableOptions, mapping: &Value) -> Result<Kinds> {
        if let Some(name) = options.text.iter().find(|name| !self.by_name.contains_key(*name)) {
            bail!("--text names [{name}], but there is no such column");
        }
        let decimal =
            options.decimal.map(|mark| mark as usize).or(self.agreed_way(|column| &column.numbers));
        let order = options
            .date_order
            .map(|order| order as usize)
            .or(self.agreed_way(|column| &column.dates));
        let mut kinds = Kinds::new();
        for (name, column) in &self.by_name {
            let decimal = decimal
                .or((!self.has_semicolons && !column.has_comma).then_some(Decimal::Point as usize));
            let holds = match (column.numbers.settle(decimal), column.dates.settle(order)) {
                _ if is_told_text(name, options, mapping) => Holds::Text,
                _ if !column.has_values => Holds::Unknown,
                _ if !column.has_non_boolean => Holds::Boolean,
                (Err(cell), _) => bail!(
                    "{cell} in the column [{name}] may be a fraction or thousands; give --decimal point or --decimal comma"
                ),
                (_, Err(cell)) => bail!(
                    "{cell} in the column [{name}] may have the day or the month first; give --date-order dmy or --date-order mdy"
                ),
                (Ok(Some(way)), _) => Holds::Number {
                    decimal: Decimal::BOTH[way],
                    is_whole: !column.has_fraction[way],
                },
                (_, Ok(Some(way))) => Holds::Date(Order::BOTH[way]),
                _ => Holds::Text,
            };
            kinds.insert(name.clone(), Kind(holds));
        }
        Ok(kinds)
    }

    /// About each column that is text against appearances.
    pub fn remarks(&self, options: &TableOptions, mapping: &Value) -> Vec<String> {
        let open = self.by_name.iter().filter(|(name, _)| !is_told_text(name, options, mapping));
        open.filter_map(|(name, column)| column.strays.remark(name)).collect()
    }

    /// The way of reading that the columns which leave no doubt all have.
    fn agreed_way(&self, readings: fn(&Column) -> &Readings) -> Option<usize> {
        let mut ways = self.by_name.values().filter_map(|column| readings(column).only_way());
        ways.next().filter(|first| ways.all(|way| way == *first))
    }
}

fn is_told_text(name: &str, options: &TableOptions, mapping: &Value) -> bool {
    let mapped = field(mapping, name)["type"].as_str();
    options.text.iter().any(|text| text == name)
        || name == "_id"
        || matches!(mapped, Some("text" | "keyword" | "wildcard" | "match_only_text"))
}

fn field<'a>(mapping: &'a Value, name: &str) -> &'a Value {
    name.split('.').fold(mapping, |object, part| &object["properties"][part])
}

/// Mappings for the columns that have none. Left to itself, the index would judge by one cell.
pub(in crate::load) fn new_fields(kinds: &Kinds, mapping: &Value) -> Map<String, Value> {
    let has_templates = mapping["dynamic_templates"].as_array().is_some_and(|all| !all.is_empty());
    let unmapped =
        kinds.iter().filter(|(name, _)| *name != "_id" && field(mapping, name).is_null());
    let mapped = unmapped.filter_map(|(name, kind)| {
        let field = match kind.0 {
            Holds::Unknown => return None,
            Holds::Text if has_templates => return None,
            Holds::Text => json!({"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}),
            Holds::Boolean => json!({"type": "boolean"}),
            Holds::Number { is_whole: true, .. } => json!({"type": "long"}),
            Holds::Number { .. } => json!({"type": "double"}),
            Holds::Date(_) => json!({"type": "date"}),
        };
        Some((name.clone(), field))
    });
    mapped.collect()
}
