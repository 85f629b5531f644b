//! Encodes and decodes scroll ids and point-in-time ids. An id holds all that a node needs to serve
//! the next page, so any node can.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sakuin_cluster::{IndexUuid, PodName, ShardId};
use sakuin_dsl::{Error, Result};
use sakuin_engine::shard::ListId;
use sakuin_state::{Access, Right, State, Target};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::coordinator::{SearchScope, SearchShard};
use crate::merge::HitKey;

const FORMAT_VERSION: u8 = 1;

/// Identifies a cursor on the pods that have pinned its segment lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct CursorId([u8; 16]);

impl CursorId {
    /// Unguessable, so that no client can close or renew another's cursor.
    pub(super) fn random() -> Self {
        let bytes = ring::rand::generate(&ring::rand::SystemRandom::new());
        Self(bytes.expect("the system gives random bytes").expose())
    }

    pub(crate) fn missing(self) -> Error {
        Error::new(
            404,
            "search_context_missing_exception",
            format!("No search context found for id [{self}]"),
        )
    }
}

impl fmt::Display for CursorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_le_bytes(self.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CursorKind {
    PointInTime,
    Scroll,
}

/// A segment list of each shard, and the pods that have pinned it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cursor {
    pub(super) id: CursorId,
    pub(super) pods: Vec<PodName>,
    indices: Vec<PinnedIndex>,
}

#[derive(Clone, Serialize, Deserialize)]
struct PinnedIndex {
    uuid: IndexUuid,
    /// Its alias's filter, as JSON.
    filter: Option<String>,
    /// Each shard's pinned list, and the positions in `pods` of those that hold it. A shard that
    /// belongs to another slice has no list.
    shards: Vec<(ShardId, Option<ListId>, Vec<usize>)>,
}

/// How far a scroll has come.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ScrollProgress {
    pub(super) pages: u64,
    pub(super) last: Option<HitKey>,
    pub(super) total: u64,
    pub(super) max_score: Option<f32>,
}

impl Cursor {
    pub(super) fn new(id: CursorId, scope: &SearchScope) -> Self {
        let mut pods: Vec<_> =
            scope.shards.iter().flat_map(|shard| &shard.holders).cloned().collect();
        pods.sort_unstable();
        pods.dedup();
        let unpinned = |Target { index, filter, .. }: &Target| PinnedIndex {
            uuid: index.meta.uuid.clone(),
            filter: filter.as_ref().map(ToString::to_string),
            shards: Vec::new(),
        };
        let mut indices: Vec<_> = scope.targets.iter().map(unpinned).collect();
        for SearchShard { target, key, list, holders, .. } in &scope.shards {
            let holders = holders.iter().filter_map(|pod| pods.binary_search(pod).ok()).collect();
            indices[*target].shards.push((key.shard, *list, holders));
        }
        Self { id, pods, indices }
    }

    /// An id grants no access: the caller must have the right to read its indices.
    pub(super) fn authorize(&self, state: &State) -> Result<()> {
        let mut indices = self.indices.iter().filter_map(|it| state.index_by_uuid(&it.uuid));
        indices
            .try_for_each(|index| state.authorize_index(Right::Read, index, "the cursor's indices"))
    }

    pub(super) fn scope(&self, state: &State) -> Result<SearchScope> {
        self.authorize(state)?;
        let mut scope = SearchScope::default();
        scope.cursor = Some(self.id);
        for (target, PinnedIndex { uuid, filter, shards }) in self.indices.iter().enumerate() {
            let index = state.index_by_uuid(uuid).ok_or_else(|| self.id.missing())?;
            index.check_access(Access::Read)?;
            for (shard, list, holders) in shards {
                let holders = holders.iter().filter_map(|&it| self.pods.get(it).cloned()).collect();
                let shard = SearchShard::new(target, index.meta.key(*shard));
                scope.shards.push(SearchShard { list: *list, holders, ..shard });
            }
            let filter = filter.as_deref().map(serde_json::from_str).transpose()?;
            scope.targets.push(Target { index: index.clone(), filter, routing: None });
        }
        Ok(scope)
    }
}

pub(super) fn encode(kind: CursorKind, content: &impl Serialize) -> Result<String> {
    let bytes = postcard::to_stdvec(&(FORMAT_VERSION, kind, content));
    Ok(URL_SAFE_NO_PAD.encode(bytes.map_err(|error| Error::internal(error.to_string()))?))
}

pub(super) fn decode<T: DeserializeOwned>(kind: CursorKind, text: &str) -> Result<T> {
    let bytes = URL_SAFE_NO_PAD.decode(text).unwrap_or_default();
    match postcard::take_from_bytes::<(u8, CursorKind, T)>(&bytes) {
        Ok(((FORMAT_VERSION, found, content), [])) if found == kind => Ok(content),
        _ => Err(Error::illegal_argument(match kind {
            CursorKind::PointInTime => "Cannot parse point in time id",
            CursorKind::Scroll => "Cannot parse scroll id",
        })),
    }
}

/// For fuzzing: decodes `bytes` as each kind of id, with and without base64, and checks that
/// whatever decodes survives a round trip.
pub fn fuzz_cursor_id(bytes: &[u8]) {
    fn read<T: Serialize + DeserializeOwned>(kind: CursorKind, text: &str) {
        let rewrite = |text: &str| encode(kind, &decode::<T>(kind, text)?);
        match rewrite(text) {
            Ok(again) => assert_eq!(rewrite(&again).as_ref(), Ok(&again)),
            Err(error) => assert_eq!(error.status(), 400),
        }
    }
    for text in [&*String::from_utf8_lossy(bytes), &URL_SAFE_NO_PAD.encode(bytes)] {
        read::<Cursor>(CursorKind::PointInTime, text);
        read::<(Cursor, ScrollProgress)>(CursorKind::Scroll, text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_id_keeps_its_encoding() {
        let mut golden = sakuin_golden::Golden::default();
        golden.postcard::<(u8, CursorKind, Cursor, ScrollProgress)>(&format!(
            "cursor id {FORMAT_VERSION}"
        ));
        golden.check("cursor-id");
    }
}
