//! Counts how often each number occurs in a batch.

use super::select::long_runs;

/// Up to this many different numbers are counted in tables on the stack.
const FEW_NUMBERS: usize = 512;
const TABLES: usize = 4;

/// Calls `add` with numbers and counts, which add up to how often each occurs. All are below `end`.
#[inline]
pub(crate) fn count_each(numbers: &[u32], end: usize, mut add: impl FnMut(usize, u32)) {
    if let Some(runs) = long_runs(numbers) {
        return runs.for_each(|run| add(run[0] as usize, run.len() as u32));
    }
    if end > FEW_NUMBERS || !(FEW_NUMBERS.min(4 * end)..=u16::MAX.into()).contains(&numbers.len()) {
        return numbers.iter().for_each(|number| add(*number as usize, 1));
    }
    // Neighbours go to different tables, so that no increment waits for the one before.
    let (mut tables, (groups, rest)) =
        ([[0u16; FEW_NUMBERS]; TABLES], numbers.as_chunks::<TABLES>());
    for group in groups {
        tables
            .iter_mut()
            .zip(group)
            .for_each(|(table, number)| table[*number as usize % FEW_NUMBERS] += 1);
    }
    rest.iter().for_each(|number| add(*number as usize, 1));
    (0..end)
        .for_each(|number| add(number, tables.iter().map(|table| u32::from(table[number])).sum()));
}
