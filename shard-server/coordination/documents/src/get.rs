//! Reads documents by id from their primaries, which know of writes that searches do not see yet.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use sakuin_context::dispatch::{Address, Failure, Patience, PrimaryWork, deliver};
use sakuin_dsl::{Error, Result};
use sakuin_engine::segment::Versioning;
use sakuin_engine::shard::{Document, Writer};
use sakuin_host::HostError;
use sakuin_limits::memory::Reservation;
use sakuin_state::{Access, Index, State, route};
use sakuin_transport::shared_bytes;
use serde::{Deserialize, Serialize};
use tokio::task::yield_now;

use crate::DocumentService;
use crate::stats::count_gets;

const PATIENCE: Patience = Patience { retry: WAIT, reply: WAIT };
const WAIT: Duration = Duration::from_secs(30);
/// A read takes microseconds, less than a hand-off to a pool, so it runs on the tokio worker,
/// which gets a break after this many.
const READS_PER_TURN: usize = 64;
const BYTES_PER_TURN: usize = 1 << 20;
const MAX_BYTES_PER_SHARD: usize = 128 << 20;

/// A document to read.
#[derive(Debug, Clone)]
pub struct Get {
    /// An index, or an alias of one index.
    pub index: String,
    pub id: String,
    pub routing: Option<String>,
    /// Fail unless the document has this version.
    pub version: Option<i64>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct GetOptions {
    /// If not, see only what searches see.
    pub realtime: bool,
    /// Refresh the shard first.
    pub refresh: bool,
}

/// The index that was asked, and what it holds under the id.
pub struct Fetched {
    pub index: Arc<Index>,
    pub document: Option<Found>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Found {
    pub versioning: Versioning,
    pub routing: Option<String>,
    /// As it was indexed, whatever the mapping hides of it.
    #[serde(with = "shared_bytes")]
    pub source: Bytes,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ShardGets {
    address: Address,
    options: GetOptions,
    ids: Vec<String>,
}

impl DocumentService {
    /// Reads one document.
    pub async fn get(self: &Arc<Self>, get: &Get, options: GetOptions) -> Result<Fetched> {
        let mut fetched = self.get_many(std::slice::from_ref(get), options).await;
        fetched.pop().unwrap_or_else(|| Err(no_answer()))
    }

    /// Reads documents, with one call to each pod. Each succeeds or fails alone.
    pub async fn get_many(
        self: &Arc<Self>,
        gets: &[Get],
        options: GetOptions,
    ) -> Vec<Result<Fetched>> {
        loop {
            if let Some(fetched) = self.get_from_current_shards(gets, options).await {
                return fetched;
            }
        }
    }

    /// `None` if one of the shards is replaced meanwhile.
    async fn get_from_current_shards(
        self: &Arc<Self>,
        gets: &[Get],
        options: GetOptions,
    ) -> Option<Vec<Result<Fetched>>> {
        let state = self.context.state();
        let (mut work, mut slots) = (Vec::new(), HashMap::default());
        let mut enqueue = |get: &Get| -> Result<_> {
            let (index, address) = locate(&state, get)?;
            let (slot, shard) = (work.len(), address.shard.shard);
            let slot = *slots.entry(address.shard.clone()).or_insert(slot);
            if slot == work.len() {
                work.push(ShardGets { address, options, ids: Vec::new() });
            }
            work[slot].ids.push(get.id.clone());
            Ok((index, shard, slot))
        };
        let located: Vec<_> = gets.iter().map(&mut enqueue).collect();
        let work: Vec<_> = work.into_iter().map(Arc::new).collect();
        let replies = deliver(self, &work, PATIENCE).await;
        // An alias may have taken the place of an index that was deleted meanwhile.
        let is_gone =
            |it: &ShardGets| self.context.state().index_by_uuid(&it.address.shard.index).is_none();
        if work.iter().zip(&replies).any(|(it, reply)| matches!(reply, Some(Err(_))) && is_gone(it))
        {
            return None;
        }
        let replies = replies.into_iter().map(|reply| Some(reply?.map(Vec::into_iter)));
        let mut replies = replies.collect::<Option<Vec<_>>>()?;

        let answers = gets.iter().zip(located).map(|(get, located)| {
            let (index, shard, slot) = located?;
            let reply = replies[slot].as_mut().map_err(|error| error.clone())?;
            let document = reply.next().ok_or_else(no_answer)?;
            let checked = check_version(get, document.as_ref());
            checked.map_err(|error| crate::blame(&index, shard, error))?;
            Ok(Fetched { index, document })
        });
        Some(answers.collect())
    }
}

fn no_answer() -> Error {
    Error::internal("the shard gave no answer")
}

fn locate(state: &State, get: &Get) -> Result<(Arc<Index>, Address)> {
    let destination = state.destination(&get.index, Access::Read)?;
    let destination = destination.ok_or_else(|| Error::index_not_found(&get.index))?;
    let (shard, _) = route(&destination, &get.id, get.routing.as_deref())?;
    Ok((destination.index.clone(), Address::new(destination.index, shard)))
}

fn check_version(get: &Get, found: Option<&Found>) -> Result<()> {
    match (get.version, found.map(|found| found.versioning.version)) {
        (Some(asked), Some(current)) if asked != current => Err(super::version_conflict(
            &get.id,
            format_args!(
                "current version [{current}] is different than the one provided [{asked}]"
            ),
        )),
        _ => Ok(()),
    }
}

impl PrimaryWork for ShardGets {
    const NAME: &'static str = "documents.get";
    type Service = DocumentService;
    type Output = Vec<Option<Found>>;

    fn address(&self) -> &Address {
        &self.address
    }

    fn permit(&self, index: &Index) -> Result<()> {
        index.permit(Access::Read)
    }

    async fn run(
        self: Arc<Self>,
        service: &Arc<DocumentService>,
        _: Arc<Index>,
    ) -> Result<Self::Output, Failure> {
        if self.options.refresh {
            service.context.host().refresh(&self.address.shard).await?;
        }
        let (mut found, mut bytes) = (Vec::with_capacity(self.ids.len()), 0);
        let mut memory = Reservation::default();
        while found.len() < self.ids.len() {
            if !found.is_empty() {
                yield_now().await;
            }
            let documents = self.read(service, &self.ids[found.len()..]).await?;
            bytes += documents.iter().flatten().map(|it| it.source.len()).sum::<usize>();
            if bytes > MAX_BYTES_PER_SHARD {
                let reason =
                    format!("the documents of one shard exceed {MAX_BYTES_PER_SHARD} bytes");
                return Err(Error::illegal_argument(reason).with_status(413).into());
            }
            if self.ids.len() > 1 || bytes > BYTES_PER_TURN {
                memory.cover(bytes).map_err(Error::from)?;
            }
            found.extend(documents.into_iter().map(|document| {
                let Document { versioning, routing, source } = document?;
                Some(Found { versioning, routing, source })
            }));
        }
        service
            .counters
            .documents
            .record(&service.context, &self.address.shard, |it| count_gets(it, &found));
        Ok(found)
    }
}

/// Reads the first of `ids`, as many as fit in a turn.
fn read_turn(
    ids: &[String],
    mut read: impl FnMut(&str) -> sakuin_engine::Result<Option<Document>>,
) -> sakuin_engine::Result<Vec<Option<Document>>> {
    let (mut documents, mut bytes) = (Vec::new(), 0);
    for id in ids.iter().take(READS_PER_TURN) {
        let document = read(id)?;
        bytes += document.as_ref().map_or(0, |it| it.source.len());
        documents.push(document);
        if bytes > BYTES_PER_TURN {
            break;
        }
    }
    Ok(documents)
}

impl ShardGets {
    async fn read(
        &self,
        service: &DocumentService,
        ids: &[String],
    ) -> Result<Vec<Option<Document>>, HostError> {
        let (host, shard) = (service.context.host(), &self.address.shard);
        let documents: sakuin_engine::Result<_> = if self.options.realtime {
            host.read(shard, |writer: &Writer| {
                let mut rests_on = 0;
                let documents = read_turn(ids, |id| {
                    let (index, document) = writer.get(id)?;
                    rests_on = rests_on.max(index);
                    Ok(document)
                });
                (rests_on, documents)
            })
            .await?
        } else {
            let (_, view) = host.view(shard)?;
            read_turn(ids, |id| Document::find(&view, id))
        };
        Ok(documents?)
    }
}
