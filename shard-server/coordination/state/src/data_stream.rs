//! A data stream and its backing indices, which are those whose internal settings name the stream.

use std::collections::BTreeMap;
use std::sync::Arc;

use sakuin_cluster::{AliasMeta, ClusterState, DataStream, Retention, internal_settings};
use sakuin_series::PolicySource;

use crate::Index;

pub struct Stream {
    alias: Arc<AliasMeta>,
    pub options: DataStream,
    /// The oldest first. Empty until the operator has created the first backing index.
    pub indices: Vec<Arc<Index>>,
}

impl Stream {
    pub(crate) fn all<'a>(
        cluster: &ClusterState,
        indices: impl Iterator<Item = &'a Arc<Index>>,
    ) -> BTreeMap<Arc<str>, Self> {
        let streams = cluster.streams().filter_map(|alias| {
            let options = alias.target.data_stream.clone()?;
            Some((
                Arc::clone(&alias.name),
                Self { alias: Arc::clone(alias), options, indices: Vec::new() },
            ))
        });
        let mut streams: BTreeMap<_, _> = streams.collect();
        for index in indices {
            if let Some(stream) =
                index.stream_membership().and_then(|(name, _)| streams.get_mut(name))
            {
                stream.indices.push(Arc::clone(index));
            }
        }
        for stream in streams.values_mut() {
            stream.indices.sort_by(|a, b| {
                (a.stream_membership(), a.name()).cmp(&(b.stream_membership(), b.name()))
            });
        }
        streams
    }

    pub fn name(&self) -> &str {
        &self.alias.name
    }

    pub fn is_hidden(&self) -> bool {
        self.options.hidden == Some(true)
    }

    /// The stream's own retention, which overrides its template's. Its backing indices keep a copy.
    pub fn retention(&self) -> Option<Retention> {
        let remembered =
            |index: &Arc<Index>| internal_settings::retention(&index.meta.definition.settings);
        self.alias
            .target
            .retention
            .clone()
            .or_else(|| self.indices.iter().rev().find_map(remembered))
    }

    /// The template or policy that its write index follows.
    pub fn policy_source(&self) -> Option<PolicySource<'_>> {
        PolicySource::of(&self.write_index()?.meta.definition.settings)
    }

    pub fn generation(&self) -> u64 {
        self.indices
            .last()
            .and_then(|index| index.stream_membership())
            .map_or(0, |(_, number)| number)
    }

    /// The newest index that has started, so that no write waits for a rollover.
    pub fn write_index(&self) -> Option<&Arc<Index>> {
        self.indices.iter().rfind(|index| index.meta.table.has_started()).or(self.indices.last())
    }

    /// Whether `index` is the write index, or a newer one that is about to be.
    pub fn is_write_index_or_newer(&self, index: &Index) -> bool {
        let number = |index: &Index| index.stream_membership().map(|(_, number)| number);
        self.write_index().is_some_and(|written| number(index) >= number(written))
    }
}
