//! Counts the writes and gets that a primary has served.

use sakuin_dsl::Result;
use sakuin_stats::DocumentStats;

use crate::{Effect, Written};

pub(crate) fn count_writes(stats: &mut DocumentStats, results: &[Result<Written>]) {
    for result in results {
        *match result.as_ref().map(|written| written.effect) {
            Ok(Effect::Created | Effect::Updated) => &mut stats.indexed,
            Ok(Effect::Deleted | Effect::NotFound) => &mut stats.deleted,
            Ok(Effect::Noop) => &mut stats.noops,
            Err(_) => &mut stats.failed,
        } += 1;
    }
}

pub(crate) fn count_gets<T>(stats: &mut DocumentStats, documents: &[Option<T>]) {
    let found = documents.iter().flatten().count();
    stats.found += found as u64;
    stats.missing += (documents.len() - found) as u64;
}
