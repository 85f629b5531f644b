//! Counts the writes and gets that a primary has served.

use sakuin_dsl::Result;
use serde::{Deserialize, Serialize};

use super::{Effect, Written};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DocumentStats {
    pub indexed: u64,
    pub deleted: u64,
    pub noops: u64,
    pub failed: u64,
    pub found: u64,
    pub missing: u64,
}

impl DocumentStats {
    pub(super) fn count_writes(&mut self, results: &[Result<Written>]) {
        for result in results {
            *match result.as_ref().map(|written| written.effect) {
                Ok(Effect::Created | Effect::Updated) => &mut self.indexed,
                Ok(Effect::Deleted | Effect::NotFound) => &mut self.deleted,
                Ok(Effect::Noop) => &mut self.noops,
                Err(_) => &mut self.failed,
            } += 1;
        }
    }

    pub(super) fn count_gets<T>(&mut self, documents: &[Option<T>]) {
        let found = documents.iter().flatten().count();
        self.found += found as u64;
        self.missing += (documents.len() - found) as u64;
    }
}
