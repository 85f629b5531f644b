//! Compiles the methods of dates for a batch: their instants, time zones and calendar fields.

use sakuin_datetime::{NANOS_PER_MILLI, TimeZone, to_local};

use super::compile::{Compiler, DATE, Term};
use super::{Operation, Register};
use crate::library::date_methods::{LocalField, field_named, local_field};
use crate::tree::{Binary, Expr};
use crate::types::Type;
use crate::{Object, Value};

const INSTANT: Type = Type::Class("Instant");
/// The field of a date that is outside the calendar's range.
const OUT_OF_RANGE: i64 = i64::MIN;

pub(super) fn field_of(millis: u64, zone: &TimeZone, field: LocalField) -> u64 {
    let local = to_local(i128::from(millis as i64) * NANOS_PER_MILLI, zone);
    local.map_or(OUT_OF_RANGE, |(local, _)| field(local)) as u64
}

impl Compiler<'_, '_> {
    pub(super) fn date_method(&mut self, of: Term, name: &str, args: &[Expr]) -> Option<Term> {
        let (millis, zone) = match (of, name, args) {
            (Term::Enum(number), "getValue", []) => return Some(Term::Column(Type::Int, number)),
            (Term::Column(DATE, millis), ..) => (millis, Some(TimeZone::UTC)),
            (Term::Column(INSTANT, millis), ..) => (millis, None),
            (Term::Zoned(millis, zone), ..) => (millis, Some(zone)),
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
            ("getMonth", [], Some(zone)) => {
                self.field(millis, zone, "MONTH_OF_YEAR").map(Term::Enum)
            }
            ("getDayOfWeek" | "getDayOfWeekEnum", [], Some(zone)) => {
                self.field(millis, zone, "DAY_OF_WEEK").map(Term::Enum)
            }
            (_, [], Some(zone)) => {
                let field = field_named(name.strip_prefix("get")?)?;
                Some(Term::Column(Type::Int, self.field(millis, zone, field)?))
            }
            _ => None,
        }
    }

    fn field(&mut self, millis: Register, zone: TimeZone, field: &str) -> Option<Register> {
        let values = self.push(Operation::DateField(zone, local_field(field)?, millis))?;
        let marker = Term::Constant(Value::Long(OUT_OF_RANGE));
        let is_out = self.binary(Binary::Equal, &Term::Column(Type::Long, values), &marker)?;
        let is_out = self.convert(&is_out, Type::Bool, false)?;
        self.fail_where(is_out).map(|()| values)
    }
}
