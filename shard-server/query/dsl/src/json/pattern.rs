//! Simple wildcard matching for index and field names, in which `*` matches any characters.

pub fn is_pattern(text: &str) -> bool {
    text.contains('*')
}

/// Takes time linear in `text`, however many stars the pattern has.
pub fn matches_pattern(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(prefix).and_then(|text| text.strip_suffix(suffix));
    between.is_some_and(|between| {
        let mut parts = middle.split('*');
        parts.try_fold(between, |text, part| Some(text.split_once(part)?.1)).is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stars_match_any_run_and_parts_do_not_overlap() {
        for pattern in ["*", "a*", "*c", "a*b*c", "abc", "a**c", "*b*"] {
            assert!(matches_pattern(pattern, "abc"), "{pattern}");
        }
        for pattern in ["", "ab", "ab*bc", "*c*b*", "b*"] {
            assert!(!matches_pattern(pattern, "abc"), "{pattern}");
        }
    }
}
