//! Scrubs one copy: verifies its files' checksums at a limited rate while it serves, and fails it
//! if one is corrupt.

use std::sync::Arc;
use std::time::Duration;

use sakuin_engine::Result;
use sakuin_engine::shard::{FileCheck, FileInfo};
use tokio::time::sleep;

use super::LocalCopy;

/// A scrub reads `STEP_BYTES` every `STEP_TIME`, which is 8 MiB/s.
const STEP_BYTES: u64 = 1 << 20;
const STEP_TIME: Duration = Duration::from_millis(125);

impl LocalCopy {
    pub async fn scrub(self: &Arc<Self>) {
        let files = self.current().map(|it| it.list().files()).unwrap_or_default();
        for file in files {
            match self.closed.run_until_cancelled(self.scrub_file(file)).await {
                Some(Ok(())) => {}
                Some(Err(error)) => return self.fail(&error),
                None => return,
            }
        }
    }

    async fn scrub_file(self: &Arc<Self>, file: FileInfo) -> Result<()> {
        let mut unfinished = Some(FileCheck::new(file));
        while let Some(mut check) = unfinished {
            sleep(STEP_TIME.mul_f64(file.size.min(STEP_BYTES) as f64 / STEP_BYTES as f64)).await;
            let step = self.on_disk(move |_, shard| {
                Ok((!shard.check(&mut check, STEP_BYTES)?).then_some(check))
            });
            unfinished = step.await?;
        }
        Ok(())
    }

    pub fn expire_checks(&self) {
        self.shard.iter().for_each(|shard| shard.expire_checks());
    }

    /// Acts on damage that a search or a get has run into.
    pub fn fail_if_damaged(self: &Arc<Self>) {
        if let Some(error) = self.shard.as_ref().and_then(|shard| shard.damage()) {
            self.fail(&error);
        }
    }
}
