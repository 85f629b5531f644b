//! Parses the numbers in CSV cells for `sakuin load`, as spreadsheets write them, with thousands
//! separators and either decimal mark.

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(super) enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl Decimal {
    pub const BOTH: [Self; 2] = [Self::Point, Self::Comma];
}

/// The cell as a JSON number. Codes are not numbers: 007, +4412345, 1E5, or over 64 bits long.
pub(super) fn read(cell: &str, decimal: Decimal) -> Option<String> {
    let (mark, grouping) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    // Accounting formats write a negative as (12.50) or 12.50-. Without a separator, those could be
    // a footnote or a range.
    let accounting_negative =
        || cell.strip_suffix('-').or(cell.strip_prefix('(').and_then(|it| it.strip_suffix(')')));
    let unsigned = cell
        .strip_prefix(['-', '\u{2212}'])
        .or_else(|| accounting_negative().filter(|it| it.contains(['.', ','])));
    let (sign, digits) = unsigned.map_or(("", cell), |digits| ("-", digits));
    let (digits, exponent) =
        digits.split_once(['e', 'E']).map_or((digits, None), |(a, b)| (a, Some(b)));
    let (whole, fraction) = digits.split_once(mark).map_or((digits, None), |(a, b)| (a, Some(b)));

    let mut groups = whole.split([grouping, ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}']);
    let (first, mut json) = (groups.next()?, sign.to_owned());
    let is_grouped = first.len() < whole.len();
    match first {
        "" if !is_grouped && fraction.is_some() => json.push('0'),
        "0" if !is_grouped => json.push('0'),
        _ if !are_digits(first) || first.starts_with('0') || is_grouped && first.len() > 3 => {
            return None;
        }
        _ => json.push_str(first),
    }
    for group in groups {
        json.push_str(Some(group).filter(|group| group.len() == 3 && are_digits(group))?);
    }
    if let Some(fraction) = fraction {
        json.extend([".", Some(fraction).filter(|digits| are_digits(digits))?]);
    }
    if let Some(exponent) = exponent {
        let digits = exponent.strip_prefix(['+', '-']).or(fraction.and(Some(exponent)));
        json.extend(["e", digits.filter(|digits| are_digits(digits)).and(Some(exponent))?]);
    }
    let fits = if is_whole(&json) {
        json.parse::<i64>().is_ok()
    } else {
        json.parse::<f64>().is_ok_and(f64::is_finite)
    };
    fits.then_some(json)
}

fn is_whole(json: &str) -> bool {
    !json.contains(['.', 'e'])
}

fn are_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_reads_under_each_mark_that_fits_it() {
        for (cell, point, comma) in [
            ("-12", Some("-12"), Some("-12")),
            ("1,234", Some("1234"), Some("1.234")),
            ("1.234,50", None, Some("1234.50")),
            ("1 234.5", Some("1234.5"), None),
            ("0,125", None, Some("0.125")),
            ("(1,200.50)", Some("-1200.50"), None),
            ("19,99-", None, Some("-19.99")),
            (".5", Some("0.5"), None),
            ("1.5E+3", Some("1.5e+3"), None),
        ] {
            let read = Decimal::BOTH.map(|decimal| read(cell, decimal));
            assert_eq!([read[0].as_deref(), read[1].as_deref()], [point, comma], "{cell}");
        }
    }

    #[test]
    fn codes_are_not_numbers() {
        for cell in
            ["007", "+4412345", "1E5", "12345678901234567890", "1.2.3", "-", "1,", "1e999", "(415)"]
        {
            assert_eq!(Decimal::BOTH.map(|decimal| read(cell, decimal)), [None, None], "{cell}");
        }
    }
}
