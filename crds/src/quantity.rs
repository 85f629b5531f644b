//! Parses Kubernetes resource quantities, such as `10Gi`.

/// The quantity in bytes. Compare these and not the text, since Kubernetes rewrites `1.5Gi` as
/// `1536Mi`.
pub fn bytes(quantity: &str) -> Option<u64> {
    Some(parse(quantity)?.round() as u64)
}

/// The amount, unless Kubernetes would refuse the text.
pub fn parse(quantity: &str) -> Option<f64> {
    let number = quantity.trim_end_matches(char::is_alphabetic);
    let unit = &quantity[number.len()..];
    let power = |units: [&str; 6]| Some(units.iter().position(|it| *it == unit)? as i32 + 1);
    let amount = number.parse::<f64>().ok().filter(|it| it.is_finite())?;
    match unit {
        "" => Some(amount),
        _ if number.contains(['e', 'E']) => None,
        "m" => Some(amount / 1e3),
        "u" => Some(amount / 1e6),
        "n" => Some(amount / 1e9),
        _ if unit.ends_with('i') => {
            Some(amount * 1024_f64.powi(power(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"])?))
        }
        _ => Some(amount * 1000_f64.powi(power(["k", "M", "G", "T", "P", "E"])?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_the_same_however_it_is_written() {
        assert_eq!(["1.5Gi", "1536Mi", "1610612736"].map(bytes), [Some(3 << 29); 3]);
        assert_eq!(["1.1Gi", "1181116006400m"].map(bytes), [Some(1_181_116_006); 2]);
        assert_eq!(["2k", "2e3", "Gi"].map(bytes), [Some(2_000), Some(2_000), None]);
        assert_eq!(["2GB", "2gi", "2K", "2 Gi", "2MGi", "1e3Mi", "inf", ""].map(parse), [None; 8]);
        assert_eq!(["300m", ".3"].map(parse), [Some(0.3); 2]);
    }
}
