//! Compiles the methods of dates for a batch: their time zones, calendar fields and arithmetic.

use sakuin_datetime::{NANOS_PER_MILLI, TimeZone, to_local};

use super::compile::{Compiler, DATE, Term};
use super::{Operation, Register};
use crate::date::Unit;
use crate::library::date_methods::{LocalField, field_named, field_of, local_field};
use crate::library::date_statics::{DAYS, MONTHS};
use crate::tree::{Binary, Expr};
use crate::types::Type;
use crate::{Date, Object, Value};

const INSTANT: Type = Type::Class("Instant");
/// The field of a date that is outside the calendar's range.
const OUT_OF_RANGE: i64 = i64::MIN;
/// About 3,000 years. Arithmetic on such dates and lengths stays within the calendar's range.
const USUAL_MILLIS: i64 = 100_000_000_000_000;

pub(super) fn read_field(millis: u64, zone: &TimeZone, field: LocalField) -> u64 {
    let local = to_local(i128::from(millis as i64) * NANOS_PER_MILLI, zone);
    local.map_or(OUT_OF_RANGE, |(local, _)| field(local)) as u64
}

impl Compiler<'_, '_> {
    pub(super) fn date_method(&mut self, of: Term, name: &str, args: &[Expr]) -> Option<Term> {
        let (millis, zone) = match (&of, name, args) {
            (Term::Enum(_, number), "getValue", []) => {
                return Some(Term::Column(Type::Int, *number));
            }
            (Term::Constant(unit), "between", [start, end]) => {
                let unit = millis_in(Unit::of(unit).ok()?)?;
                let [start, end] =
                    [start, end].map(|it| self.term(it).and_then(|it| self.in_utc(&it)));
                let length = self.binary(Binary::Subtract, &end?, &start?)?;
                return self.binary(Binary::Divide, &length, &long(unit));
            }
            (Term::Column(DATE, millis), ..) => (*millis, Some(TimeZone::UTC)),
            (Term::Column(INSTANT, millis), ..) => (*millis, None),
            (Term::Zoned(millis, zone), ..) => (*millis, Some(zone.clone())),
            _ => return None,
        };
        match (name, args, zone) {
            ("toEpochMilli" | "getMillis", [], _) => Some(Term::Column(Type::Long, millis)),
            ("toInstant", [], Some(_)) => Some(Term::Column(INSTANT, millis)),
            ("withZoneSameInstant", [zone], Some(_)) | ("atZone", [zone], None) => {
                let zone = self.constant(zone)?;
                let Object::Zone(zone) = zone.as_object()? else { return None };
                Some(Term::Zoned(millis, zone.clone()))
            }
            ("isBefore" | "isAfter", [other], _) => {
                let operator = if name == "isBefore" { Binary::Less } else { Binary::Greater };
                let other = self.term(other).as_ref().and_then(millis_of)?;
                self.binary(operator, &Term::Column(Type::Long, millis), &other)
            }
            ("get", [field], Some(zone)) => {
                let field = field_of(&self.constant(field)?).ok()?;
                Some(Term::Column(Type::Int, self.field(millis, zone, field)?))
            }
            (_, [count], _) => self.plus(&of, name, count),
            ("getMonth", [], Some(zone)) => {
                Some(Term::Enum("Month", self.field(millis, zone, "MONTH_OF_YEAR")?))
            }
            ("getDayOfWeek" | "getDayOfWeekEnum", [], Some(zone)) => {
                Some(Term::Enum("DayOfWeek", self.field(millis, zone, "DAY_OF_WEEK")?))
            }
            (_, [], Some(zone)) => {
                let field = field_named(name.strip_prefix("get")?)?;
                Some(Term::Column(Type::Int, self.field(millis, zone, field)?))
            }
            _ => None,
        }
    }

    pub(super) fn compare_enum(
        &mut self,
        operator: Binary,
        class: &str,
        numbers: Register,
        other: &Value,
    ) -> Option<Term> {
        let Object::Constant(other_class, name) = other.as_object()? else { return None };
        let names = if class == "Month" { &MONTHS[..] } else { &DAYS };
        let number = Value::count(1 + names.iter().position(|it| it == name)?);
        (*other_class == class && matches!(operator, Binary::Equal | Binary::NotEqual))
            .then_some(())?;
        self.binary(operator, &Term::Column(Type::Int, numbers), &Term::Constant(number))
    }

    /// A method such as `plusDays` or `minusHours`, with the same count for all documents.
    fn plus(&mut self, date: &Term, method: &str, count: &Expr) -> Option<Term> {
        let (unit, operator) = match method.strip_prefix("plus") {
            Some(unit) => (unit, Binary::Add),
            None => (method.strip_prefix("minus")?, Binary::Subtract),
        };
        let length =
            self.constant(count)?.long().ok()?.checked_mul(millis_in(Unit::named(unit)?)?)?;
        (length.unsigned_abs() < USUAL_MILLIS as u64).then_some(())?;
        let (&Term::Column(ty, _), millis) = (date, self.in_utc(date)?) else { return None };
        let moved = self.binary(operator, &millis, &long(length))?;
        Some(Term::Column(ty, self.convert(&moved, Type::Long, false)?))
    }

    /// The milliseconds of a date whose days all have 24 hours.
    fn in_utc(&mut self, date: &Term) -> Option<Term> {
        let is_utc = match date {
            Term::Constant(date) => Date::of(date).ok()?.zone.to_fixed_offset().is_ok(),
            other => matches!(other, Term::Column(..)),
        };
        let millis = millis_of(date).filter(|_| is_utc)?;
        self.fail_if(Binary::Greater, &millis, USUAL_MILLIS)?;
        self.fail_if(Binary::Less, &millis, -USUAL_MILLIS)?;
        Some(millis)
    }

    fn fail_if(&mut self, operator: Binary, numbers: &Term, limit: i64) -> Option<()> {
        let fails = self.binary(operator, numbers, &long(limit))?;
        let fails = self.convert(&fails, Type::Bool, false)?;
        self.fail_where(fails)
    }

    fn field(&mut self, millis: Register, zone: TimeZone, field: &str) -> Option<Register> {
        let values = self.push(Operation::DateField(zone, local_field(field)?, millis))?;
        self.fail_if(Binary::Equal, &Term::Column(Type::Long, values), OUT_OF_RANGE)?;
        Some(values)
    }
}

fn long(number: i64) -> Term {
    Term::Constant(Value::Long(number))
}

fn whole_millis(nanos: i128) -> Option<i64> {
    i64::try_from(nanos / NANOS_PER_MILLI).ok().filter(|_| nanos % NANOS_PER_MILLI == 0)
}

fn millis_in(unit: Unit) -> Option<i64> {
    whole_millis(unit.nanos().ok()?)
}

fn millis_of(date: &Term) -> Option<Term> {
    match date {
        Term::Column(DATE | INSTANT, millis) | Term::Zoned(millis, _) => {
            Some(Term::Column(Type::Long, *millis))
        }
        Term::Constant(date) => whole_millis(Date::of(date).ok()?.nanos).map(long),
        _ => None,
    }
}
