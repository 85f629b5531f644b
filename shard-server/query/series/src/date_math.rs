//! Date math in index names: `<logs-{now/d}>`, or in full `<logs-{now/M{yyyy.MM|+09:00}}>`.

use std::borrow::Cow;

use jiff::Timestamp;
use sakuin_dsl::date::{DateFormat, time_zone};
use sakuin_dsl::{Error, Result};

const DEFAULT_FORMAT: &str = "uuuu.MM.dd";

/// The name that `name` stands for now. Only one in angle brackets changes.
pub fn expand_date_math(name: &str, now: impl FnOnce() -> Timestamp) -> Result<Cow<'_, str>> {
    match name.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) {
        Some(template) => expand(template, now().as_millisecond()).map(Cow::Owned),
        None => Ok(Cow::Borrowed(name)),
    }
}

fn expand(template: &str, now_ms: i64) -> Result<String> {
    let invalid =
        |why| Error::parse(format!("invalid dynamic name expression [{template}]. {why}"));
    let (mut name, mut placeholder, mut depth) = (String::new(), String::new(), 0);
    let mut characters = template.chars();
    while let Some(character) = characters.next() {
        match (character, depth) {
            ('\\', 0) => name.extend(characters.next()),
            ('{', 0) => depth = 1,
            ('}', 0) => return Err(invalid("`{` and `}` are reserved, and must be escaped")),
            (_, 0) => name.push(character),
            ('}', 1) => {
                name += &evaluate(&std::mem::take(&mut placeholder), now_ms)?;
                depth = 0;
            }
            _ => {
                depth += i32::from(character == '{') - i32::from(character == '}');
                placeholder.push(character);
            }
        }
    }
    if depth > 0 { Err(invalid("date math placeholder is open ended")) } else { Ok(name) }
}

fn evaluate(placeholder: &str, now_ms: i64) -> Result<String> {
    let styled = placeholder.strip_suffix('}').and_then(|rest| rest.split_once('{'));
    let (math, style) = styled.unwrap_or((placeholder, DEFAULT_FORMAT));
    let (format, zone) = style.split_once('|').unwrap_or((style, "UTC"));
    let (format, zone) = (DateFormat::new(&with_matching_year(format))?, time_zone(zone)?);
    Ok(format.format(format.evaluate(math, now_ms, &zone, false)?, &zone))
}

/// Uses the week-based year in a format with weeks, and the calendar year in one with months. They
/// differ around New Year, where the wrong one of `y` and `Y` would misname an index by a year.
fn with_matching_year(format: &str) -> String {
    let is_only =
        |letters: &str| format.chars().all(|c| letters.contains(c) || "-._0123456789".contains(c));
    if format.contains('w') && is_only("yYuxwe") {
        format.replace(['y', 'u', 'x'], "Y")
    } else if format.contains('M') && is_only("YMdHms") {
        format.replace('Y', "u")
    } else {
        format.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weeks_have_their_iso_year_and_days_their_calendar_year() {
        for (day, week) in
            [("2017-12-04", "2017-49"), ("2024-12-30", "2025-01"), ("2021-01-03", "2020-53")]
        {
            let now = format!("{day}T12:00:00Z").parse::<Timestamp>().unwrap().as_millisecond();
            for year in ["YYYY", "yyyy", "uuuu", "xxxx"] {
                assert_eq!(expand(&format!("{{now/w{{{year}-ww}}}}"), now).unwrap(), week);
            }
            for daily in ["{now/d}", "{now/d{yyyy.MM.dd}}", "{now/d{YYYY.MM.dd}}"] {
                assert_eq!(expand(daily, now).unwrap(), day.replace('-', "."));
            }
        }
    }

    #[test]
    fn placeholders_become_dates() {
        // 2024-12-30T20:00:00Z, a Monday in the first ISO week of 2025.
        let name = |template| expand(template, 1_735_588_800_000);
        assert_eq!(name("logs-{now/d}").unwrap(), "logs-2024.12.30");
        assert_eq!(name("logs-{now/M-1M{yyyy.MM}}-x").unwrap(), "logs-2024.11-x");
        assert_eq!(name("{now/d{yyyy.MM.dd|+09:00}}").unwrap(), "2024.12.31");
        assert_eq!(name("{now{YYYY-ww}}").unwrap(), "2025-01");
        assert_eq!(name(r"a\{b\}").unwrap(), "a{b}");
        for invalid in ["{now", "now}", "{now{yyyy}", "{later}"] {
            assert_eq!(name(invalid).unwrap_err().status(), 400, "{invalid}");
        }
    }
}
