//! A Levenshtein automaton that is simulated rather than compiled. Its state is the diagonal band of
//! the edit distance table, so it costs nothing to build, which suits a search for each keystroke.

pub(crate) const MAX_EDITS: u8 = 2;
const BAND: usize = 2 * MAX_EDITS as usize + 1;
/// Any distance above the limit.
const FAR: u8 = MAX_EDITS + 1;

/// A byte, or the UTF-8 bytes of a character packed with the first one highest.
type Unit = u32;

pub(crate) struct Levenshtein {
    units: Vec<Unit>,
    max_edits: u8,
    transpositions: bool,
    counts_chars: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct State {
    /// How many units have been read.
    read: usize,
    /// `band[k]` is the distance from what has been read to the first `read + k - MAX_EDITS` units.
    band: [u8; BAND],
    previous_band: [u8; BAND],
    previous_unit: Unit,
    /// The bytes read of an unfinished character, and how many it lacks.
    partial: (Unit, u8),
}

impl Levenshtein {
    pub fn new(text: &[u8], max_edits: u8, transpositions: bool, counts_chars: bool) -> Self {
        let pack = |bytes: &[u8]| bytes.iter().fold(0, |unit, byte| unit << 8 | Unit::from(*byte));
        let units = text.chunk_by(|_, next| counts_chars && next.leading_ones() == 1).map(pack);
        let max_edits = max_edits.min(MAX_EDITS);
        Self { units: units.collect(), max_edits, transpositions, counts_chars }
    }

    pub fn start(&self) -> State {
        let band = std::array::from_fn(|k| self.length_at(0, k).map_or(FAR, |it| it as u8));
        State { read: 0, band, previous_band: [FAR; BAND], previous_unit: 0, partial: (0, 0) }
    }

    /// `None` if nothing that starts this way is near enough.
    #[inline]
    pub fn next(&self, state: &State, byte: u8) -> Option<State> {
        let (unit, lacking) = match (state.partial, byte.leading_ones() as u8) {
            ((_, 0), length @ 2..=4) if self.counts_chars => (byte.into(), length - 1),
            ((_, 0), _) => (byte.into(), 0),
            ((unit, lacking), _) => (unit << 8 | Unit::from(byte), lacking - 1),
        };
        if lacking > 0 {
            return Some(State { partial: (unit, lacking), ..*state });
        }
        let (read, mut band) = (state.read + 1, [FAR; BAND]);
        for k in 0..BAND {
            let Some(length) = self.length_at(read, k) else { continue };
            let mut best = state.band.get(k + 1).map_or(FAR, |it| it + 1);
            if let [before @ .., wanted] = &self.units[..length] {
                best = best.min(state.band[k] + u8::from(*wanted != unit));
                best = best.min(k.checked_sub(1).map_or(FAR, |left| band[left] + 1));
                if self.transpositions
                    && before.last() == Some(&unit)
                    && *wanted == state.previous_unit
                {
                    best = best.min(state.previous_band[k] + 1);
                }
            }
            band[k] = best.min(FAR);
        }
        let next =
            State { read, band, previous_band: state.band, previous_unit: unit, partial: (0, 0) };
        band.iter().any(|distance| *distance <= self.max_edits).then_some(next)
    }

    /// The edits between the text and what has been read, if they are within the limit.
    #[inline]
    pub fn distance(&self, state: &State) -> Option<u8> {
        let k = (self.units.len() + usize::from(MAX_EDITS)).checked_sub(state.read)?;
        state.band.get(k).copied().filter(|it| *it <= self.max_edits && state.partial.1 == 0)
    }

    /// The edits between the text and another, if they are within the limit.
    pub fn edits_to(&self, other: &[u8]) -> Option<u8> {
        let end = other.iter().try_fold(self.start(), |state, byte| self.next(&state, *byte))?;
        self.distance(&end)
    }

    /// The least byte from `least` on that may lead somewhere. Once the edits are used up, only the
    /// text's own nearby units can.
    pub fn next_useful_byte(&self, state: &State, least: u8) -> Option<u8> {
        if state.partial.1 > 0 || state.band.iter().any(|distance| *distance < self.max_edits) {
            return Some(least);
        }
        let nearby = self.units.iter().skip(state.read.saturating_sub(FAR.into())).take(BAND + 1);
        let first_byte = |unit: &Unit| (unit >> (unit.checked_ilog2().unwrap_or(0) / 8 * 8)) as u8;
        nearby.map(first_byte).filter(|byte| *byte >= least).min()
    }

    /// The length of the text's prefix that a cell of the band stands for.
    #[inline]
    fn length_at(&self, read: usize, k: usize) -> Option<usize> {
        (read + k).checked_sub(MAX_EDITS.into()).filter(|length| *length <= self.units.len())
    }
}

#[cfg(test)]
mod tests {
    use levenshtein_automata::{Distance, LevenshteinAutomatonBuilder};

    use super::*;

    #[test]
    fn distances_agree_with_a_compiled_automaton() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut word = || -> String {
            (0..random.usize(..7)).map(|_| ['a', 'b', 'é', 'è', '語'][random.usize(..5)]).collect()
        };
        for (edits, transpositions) in [(0, true), (1, true), (1, false), (2, true), (2, false)] {
            let builder = LevenshteinAutomatonBuilder::new(edits, transpositions);
            for _ in 0..40 {
                let text = word();
                let ours = Levenshtein::new(text.as_bytes(), edits, transpositions, true);
                let theirs = builder.build_dfa(&text);
                for other in std::iter::repeat_with(&mut word).take(100) {
                    let end = other.bytes().try_fold(ours.start(), |state, byte| {
                        ours.next_useful_byte(&state, byte).filter(|useful| *useful == byte)?;
                        ours.next(&state, byte)
                    });
                    let expected = match theirs.eval(&other) {
                        Distance::Exact(distance) => Some(distance),
                        Distance::AtLeast(_) => None,
                    };
                    assert_eq!(end.and_then(|it| ours.distance(&it)), expected, "{text} {other}");
                }
            }
        }
    }
}
