//! Reports the capacity of this pod's volume to the state store, for the operator's placement of
//! shards.

use std::sync::Arc;

use sakuin_cluster::VolumeSpace;

use crate::{Host, blocking};

impl Host {
    /// Writes the volume's capacity to the state store, if the last report is no longer accurate
    /// enough.
    pub(crate) async fn report_space(self: &Arc<Self>) {
        let cluster = self.cluster();
        let (mut held, mut partial) = (0_u64, Vec::new());
        for index in cluster.hosted() {
            for shard in index.table.all().filter(|shard| shard.bytes > 0) {
                if shard.in_sync_on(&self.name).is_some() {
                    held = held.saturating_add(shard.bytes);
                } else if shard.assigned.contains(&self.name) {
                    partial.push((index.key(shard.id), shard.bytes));
                }
            }
        }
        if !partial.is_empty() {
            let host = self.clone();
            let arrived = blocking(move || {
                Ok(partial.iter().map(|(copy, all)| host.volume.bytes_of(copy).min(*all)).sum())
            });
            held = held.saturating_add(arrived.await.unwrap_or(0));
        }
        let Some((size, free)) = self.volume.size_and_free_bytes() else { return };
        let known = cluster.rules.space.get(&self.name).copied();
        if let Some(space) = VolumeSpace::revise(known, size, free, held)
            && let Err(error) = self.store.report_space(space).await
        {
            tracing::debug!(%error, "cannot report the volume's capacity");
        }
    }
}
