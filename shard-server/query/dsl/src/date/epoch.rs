//! Parses and prints the `epoch_millis`, `epoch_second` and `epoch_micros` date formats: a signed
//! number with an optional fraction.

pub(super) fn parse(text: &str, unit: i128, round_up: bool) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let all_digits = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    let places = unit.ilog10().checked_sub(fraction.len().try_into().ok()?)?;
    let whole = i128::from(whole.parse::<i64>().ok().filter(|_| all_digits)?) * unit;
    if fraction.is_empty() {
        return Some(sign * whole + if round_up { unit - 1 } else { 0 });
    }
    Some(sign * (whole + fraction.parse::<i128>().ok()? * 10i128.pow(places)))
}

pub(super) fn print(nanos: i128, unit: i128) -> String {
    let sign = if nanos < 0 { "-" } else { "" };
    let (whole, fraction) = (nanos.abs() / unit, nanos.abs() % unit);
    let text = format!("{sign}{whole}.{fraction:0width$}", width = unit.ilog10() as usize);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}
