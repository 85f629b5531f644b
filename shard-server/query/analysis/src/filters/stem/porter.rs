//! Porter's English stemmer, with the departures from his paper that his own code and Lucene make.

use super::word::Word;

type Rules = &'static [(&'static str, &'static str)];

const DERIVATIONS: Rules = &[
    ("ational", "ate"),
    ("tional", "tion"),
    ("enci", "ence"),
    ("anci", "ance"),
    ("izer", "ize"),
    ("bli", "ble"),
    ("alli", "al"),
    ("entli", "ent"),
    ("eli", "e"),
    ("ousli", "ous"),
    ("ization", "ize"),
    ("ation", "ate"),
    ("ator", "ate"),
    ("alism", "al"),
    ("iveness", "ive"),
    ("fulness", "ful"),
    ("ousness", "ous"),
    ("aliti", "al"),
    ("iviti", "ive"),
    ("biliti", "ble"),
    ("logi", "log"),
];
const REDUCTIONS: Rules = &[
    ("icate", "ic"),
    ("ative", ""),
    ("alize", "al"),
    ("iciti", "ic"),
    ("ical", "ic"),
    ("ful", ""),
    ("ness", ""),
];
const ENDINGS: [&str; 19] = [
    "al", "ance", "ence", "er", "ic", "able", "ible", "ant", "ement", "ment", "ent", "ion", "ou",
    "ism", "ate", "iti", "ous", "ive", "ize",
];

pub(super) fn stem(word: &str, out: &mut String) {
    let mut word = Word::append(word, out);
    if word.length() > 2 {
        word.plural();
        word.participle();
        if word.before("y").is_some_and(has_vowel) {
            word.replace(1, "i");
        }
        word.first_of(DERIVATIONS);
        word.first_of(REDUCTIONS);
        word.ending();
        word.tidy();
    }
}

impl Word<'_> {
    fn plural(&mut self) {
        if self.text().ends_with("sses") || self.text().ends_with("ies") {
            self.replace(2, "");
        } else if self.before("s").is_some_and(|stem| !stem.ends_with('s')) {
            self.replace(1, "");
        }
    }

    fn participle(&mut self) {
        if let Some(stem) = self.before("eed") {
            return self.replace(usize::from(measure(stem) > 0), "");
        }
        let found = ["ed", "ing"].into_iter().find(|it| self.before(it).is_some_and(has_vowel));
        let Some(suffix) = found else { return };
        self.replace(suffix.len(), "");
        let stem = self.text();
        if ends_in_double_consonant(stem) {
            if !stem.ends_with(['l', 's', 'z']) {
                self.pop();
            }
        } else if ["at", "bl", "iz"].iter().any(|it| stem.ends_with(it)) || is_short(stem) {
            self.replace(0, "e");
        }
    }

    fn first_of(&mut self, rules: Rules) {
        let found = rules.iter().find_map(|rule| Some((rule, measure(self.before(rule.0)?))));
        if let Some(((suffix, replacement), 1..)) = found {
            self.replace(suffix.len(), replacement);
        }
    }

    fn ending(&mut self) {
        let found = ENDINGS.iter().find_map(|suffix| Some((*suffix, self.before(suffix)?)));
        if let Some((suffix, stem)) = found
            && (suffix != "ion" || stem.ends_with(['s', 't']))
            && measure(stem) > 1
        {
            self.replace(suffix.len(), "");
        }
    }

    fn tidy(&mut self) {
        if self.before("e").is_some_and(|stem| measure(stem) > 0 && !is_short(stem)) {
            self.pop();
        }
        if self.text().ends_with("ll") && measure(self.text()) > 1 {
            self.pop();
        }
    }
}

/// For each letter, whether it is a vowel. `y` is one after a consonant.
fn vowels(stem: &str) -> impl Iterator<Item = bool> {
    stem.chars().scan(true, |after_vowel, c| {
        *after_vowel = matches!(c, 'a' | 'e' | 'i' | 'o' | 'u') || (c == 'y' && !*after_vowel);
        Some(*after_vowel)
    })
}

fn has_vowel(stem: &str) -> bool {
    vowels(stem).any(|vowel| vowel)
}

/// Porter's measure: the number of vowel-consonant sequences.
fn measure(stem: &str) -> usize {
    vowels(stem).zip(vowels(stem).skip(1)).filter(|pair| *pair == (true, false)).count()
}

fn ends_in_double_consonant(stem: &str) -> bool {
    stem.chars().next_back() == stem.chars().nth_back(1) && vowels(stem).last() == Some(false)
}

/// One syllable that ends consonant, vowel, consonant: `hop`, but not `snow`.
fn is_short(stem: &str) -> bool {
    let last_three = vowels(stem).fold([true; 3], |[_, b, c], d| [b, c, d]);
    last_three == [false, true, false] && !stem.ends_with(['w', 'x', 'y']) && measure(stem) == 1
}
