//! Finds sentence and word boundaries for highlight fragments, like Java's `BreakIterator`, which
//! Elasticsearch uses.
//!
//! Java's rules differ from Unicode's: a line break does not end a sentence, and a hyphen does not
//! end a word.

/// Ascending offsets, in characters, from the start of a text to its end.
pub struct Boundaries {
    ends: Vec<usize>,
    /// Extra boundaries that only [`Self::preceding`] finds.
    backward_only: Vec<usize>,
}

impl Boundaries {
    pub fn whole(text: &[char]) -> Self {
        Self { ends: vec![0, text.len()], backward_only: Vec::new() }
    }

    pub fn sentences(text: &[char]) -> Self {
        Self { backward_only: backward_only(text), ..Self::scan(text, sentence_end) }
    }

    pub fn words(text: &[char]) -> Self {
        Self::scan(text, word_end)
    }

    fn scan(text: &[char], end_of: fn(&[char], usize) -> usize) -> Self {
        let next = |&start: &usize| (start < text.len()).then(|| end_of(text, start));
        Self { ends: std::iter::successors(Some(0), next).collect(), backward_only: Vec::new() }
    }

    /// The last boundary before `offset`, or the start.
    pub fn preceding(&self, offset: usize) -> usize {
        let last = |list: &[usize]| list[..list.partition_point(|&at| at < offset)].last().copied();
        last(&self.ends).max(last(&self.backward_only)).unwrap_or(0)
    }

    /// The first boundary after `offset`, or the end.
    pub fn following(&self, offset: usize) -> usize {
        self.ends[self.ends.partition_point(|&at| at <= offset).min(self.ends.len() - 1)]
    }
}

fn skip(text: &[char], from: usize, accept: impl Fn(char) -> bool) -> usize {
    from + text[from..].iter().take_while(|&&c| accept(c)).count()
}

fn is_period(c: char) -> bool {
    matches!(c, '.' | '．')
}

fn is_terminator(c: char) -> bool {
    "!?。！？".contains(c)
}

fn is_closing(c: char) -> bool {
    ")]}\"'’”»）」』】".contains(c)
}

fn is_opening(c: char) -> bool {
    "([{\"'‘“«（「『【".contains(c)
}

fn is_symbol(c: char) -> bool {
    let punctuates = c == ',' || is_period(c) || is_terminator(c) || is_opening(c) || is_closing(c);
    !punctuates && !c.is_alphanumeric() && !c.is_whitespace()
}

fn sentence_end(text: &[char], start: usize) -> usize {
    let mut at = start;
    while let Some(&c) = text.get(at) {
        at += 1;
        if matches!(c, '\u{2029}' | '।' | '॥') {
            return skip(text, at, char::is_whitespace);
        }
        if is_terminator(c) {
            let end = skip(text, at, |c| is_terminator(c) || is_period(c) || is_closing(c));
            return skip(text, end, char::is_whitespace);
        }
        if is_period(c) {
            let end = skip(text, at, |c| is_period(c) || is_closing(c));
            at = skip(text, end, char::is_whitespace);
            if starts_sentence(text[at - 1], &text[at..], at - end) {
                return at;
            }
        }
    }
    text.len()
}

/// Whether `text` starts a new sentence. It follows a period and `spaces` spaces, and `before` is
/// the character just before it.
fn starts_sentence(before: char, text: &[char], spaces: usize) -> bool {
    let opening = skip(text, 0, |c| is_opening(c) || is_symbol(c));
    match text.get(opening) {
        Some(c) if c.is_alphabetic() && (opening > 0 || is_opening(before)) => true,
        Some(c) if c.is_alphabetic() && spaces == 1 => !c.is_lowercase(),
        _ => spaces > 1 && text.first().is_some_and(|&c| !is_period(c) && !")]}".contains(c)),
    }
}

/// When Java scans backwards for the start of a sentence, it also stops at a period that a symbol
/// follows.
fn backward_only(text: &[char]) -> Vec<usize> {
    let precedes_symbol = |&at: &usize| {
        let spaces = skip(text, skip(text, at + 1, is_closing), char::is_whitespace);
        text.get(skip(text, spaces, is_opening)).is_some_and(|&c| is_symbol(c))
    };
    (2..text.len()).filter(|&at| is_period(text[at])).filter(precedes_symbol).collect()
}

#[derive(PartialEq, Clone, Copy)]
enum Class {
    Letter,
    Digit,
    Space,
    Kanji,
    Hiragana,
    Katakana,
    /// Voicing marks, the middle dot and the long vowel mark, which go with either kana script.
    KanaMark,
    Other,
}

fn class(c: char) -> Class {
    match c {
        '\u{3005}' | '\u{4e00}'..='\u{9fa5}' | '\u{f900}'..='\u{fa2d}' => Class::Kanji,
        '\u{3041}'..='\u{3094}' | '\u{309d}' | '\u{309e}' => Class::Hiragana,
        '\u{30a1}'..='\u{30fa}' | '\u{30fd}' | '\u{30fe}' => Class::Katakana,
        '\u{3099}'..='\u{309c}' | '\u{30fb}' | '\u{30fc}' => Class::KanaMark,
        '\n' | '\r' => Class::Other,
        _ if c.is_alphabetic() => Class::Letter,
        _ if c.is_numeric() => Class::Digit,
        _ if c.is_whitespace() => Class::Space,
        _ => Class::Other,
    }
}

fn word_end(text: &[char], start: usize) -> usize {
    let class_at = |at: usize| text.get(at).map(|&c| class(c));
    let starts_number = "#$.£¥€".contains(text[start]) && class_at(start + 1) == Some(Class::Digit);
    match class(text[start]) {
        Class::Letter | Class::Digit => alphanumeric_end(text, start),
        Class::Other if starts_number => alphanumeric_end(text, start + 1),
        Class::Other if !matches!(text[start], '\r' | '\n') => start + 1,
        Class::Space | Class::Other => {
            let end = skip(text, start, |c| class(c) == Class::Space);
            let end = end + usize::from(text.get(end) == Some(&'\r'));
            end + usize::from(text.get(end) == Some(&'\n'))
        }
        Class::Kanji => skip(text, start, |c| class(c) == Class::Kanji),
        Class::Hiragana | Class::Katakana | Class::KanaMark => {
            let run = |script| skip(text, start, |c| [script, Class::KanaMark].contains(&class(c)));
            run(Class::Hiragana).max(run(Class::Katakana))
        }
    }
}

fn alphanumeric_end(text: &[char], mut at: usize) -> usize {
    loop {
        at = skip(text, at, |c| matches!(class(c), Class::Letter | Class::Digit));
        let before = class(text[at - 1]);
        let joiners = if before == Class::Letter { "-_‐–—\u{ad}\"'." } else { "\"',." };
        match text[at..] {
            [joiner, after, ..] if joiners.contains(joiner) && class(after) == before => at += 1,
            ['%' | '&' | '¢', ..] if before == Class::Digit => return at + 1,
            _ => return at,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kana_marks_continue_a_word_of_either_script() {
        let ends = |text: &str| Boundaries::words(&text.chars().collect::<Vec<_>>()).ends;
        assert_eq!(ends("セシル・スコットは"), [0, 8, 9]);
        assert_eq!(ends("らーめん・そばカレー"), [0, 7, 10]);
        assert_eq!(ends("東京・おおさか"), [0, 2, 7]);
    }
}
