//! The coordinator of writes: creates missing indices, and splits operations into shards' batches.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use futures::future::join_all;
use futures::{StreamExt, stream};
use sakuin_cluster::{IndexUuid, ShardId, ShardKey};
use sakuin_context::dispatch::{Address, Patience, PrimaryWork, deliver};
use sakuin_dsl::{Error, Result};
use sakuin_host::Refresh;
use sakuin_limits::memory::Reservation;
use sakuin_state::{Access, Destination, Index, Right, State, route};
use sakuin_stats::ActiveCopies;
use tokio::task::coop::consume_budget;

use crate::DocumentService;
use crate::data_stream::check_stream_rules;
use crate::operation::{Action, Copies, Operation, Outcome};
use crate::primary::{BatchReply, ShardBatch, ShardOperation};

/// A primary holds a whole batch in parsed form, so a shard's share of a bulk goes in pieces.
const BATCH_BYTES: usize = 1 << 20;
const BATCH_OPERATIONS: usize = 4096;
const CONCURRENT_CREATIONS: usize = 8;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// Retries must end well before shards forget the batches of a silent coordinator.
const LONGEST_WAIT: Duration = Duration::from_secs(20 * 60);

#[derive(Debug, Clone, Copy)]
pub struct WriteOptions {
    pub refresh: Refresh,
    /// How long to wait for a shard to take writes.
    pub timeout: Option<Duration>,
    /// In place of the index's setting.
    pub active_copies: Option<ActiveCopies>,
}

/// Some of one shard's operations, and where each was in the request.
#[derive(Default)]
struct Piece {
    places: Vec<usize>,
    operations: Vec<ShardOperation>,
    bytes: usize,
}

struct ShardQueue {
    address: Address,
    pieces: VecDeque<Piece>,
}

impl DocumentService {
    /// Applies operations that [`Operation::validate`] has passed. Each succeeds or fails alone,
    /// and those on one document apply in order.
    pub async fn write(
        self: &Arc<Self>,
        operations: Vec<Operation>,
        options: WriteOptions,
    ) -> Vec<Outcome> {
        let not_created = self.create_missing_indices(&operations).await;
        let state = self.context.state();
        let mut outcomes = self.write_in(&state, operations.clone(), &not_created, options).await;
        // An index may have been deleted meanwhile. An alias can have taken its place, or else the
        // write brings back its retained data, as one that came a moment later would.
        let now = self.context.state();
        if now.cluster.switches != state.cluster.switches {
            let failed = operations.into_iter().enumerate().filter(|(place, operation)| {
                let Err(error) = &outcomes[*place].result else { return false };
                let is_retained =
                    || uuid_in(&state, operation).is_some_and(|it| self.store.retains(&it));
                has_moved(&state, &now, operation)
                    || (error.kind() == "index_not_found_exception" && is_retained())
            });
            let (places, again): (Vec<_>, Vec<_>) = failed.unzip();
            let not_created = Box::pin(self.create_missing_indices(&again)).await;
            let now = self.context.state();
            let retried = Box::pin(self.write_in(&now, again, &not_created, options)).await;
            places.into_iter().zip(retried).for_each(|(place, outcome)| outcomes[place] = outcome);
        }
        outcomes
    }

    /// Writes to the indices that the names stand for in `state`.
    async fn write_in(
        self: &Arc<Self>,
        state: &State,
        operations: Vec<Operation>,
        not_created: &Refusals,
        options: WriteOptions,
    ) -> Vec<Outcome> {
        let returns_sources = operations
            .iter()
            .any(|it| matches!(&it.action, Action::Update(it) if it.return_source));
        let (mut outcomes, mut queues) = self.split(state, operations, not_created).await;
        let mut returned = Reservation::default();
        while !queues.is_empty() {
            for unrouted in self.send_round(&mut queues, options, &mut outcomes).await {
                queues.extend(self.reroute(unrouted, &mut outcomes));
            }
            queues.retain(|queue| !queue.pieces.is_empty());
            if returns_sources && returned.cover(returned_bytes(&outcomes)).is_err() {
                let reason = "rejected execution: the sources that the updates before it return \
                    leave no room in memory";
                let unsent = queues.drain(..).flat_map(|it| it.pieces).flat_map(|it| it.places);
                unsent.for_each(|place| outcomes[place].result = Err(Error::rejected(reason)));
            }
        }
        outcomes
    }

    async fn create_missing_indices(self: &Arc<Self>, operations: &[Operation]) -> Refusals {
        let state = self.context.state();
        let (mut seen, mut missing) = (HashSet::default(), Vec::new());
        for Operation { index, .. } in operations.iter().filter(|it| it.may_create_index()) {
            if seen.insert(index) && matches!(state.destination(index, Access::Write), Ok(None)) {
                missing.push(index.clone());
            }
        }
        let create = |name: Arc<str>| async move {
            self.metadata.auto_create(&name).await.err().map(|error| (name, error))
        };
        let created = stream::iter(missing).map(create).buffer_unordered(CONCURRENT_CREATIONS);
        created.collect::<Vec<_>>().await.into_iter().flatten().collect()
    }

    async fn split(
        &self,
        state: &State,
        operations: Vec<Operation>,
        not_created: &Refusals,
    ) -> (Vec<Outcome>, Vec<ShardQueue>) {
        let mut destinations = HashMap::default();
        let mut queues = HashMap::<ShardKey, ShardQueue>::default();
        let mut outcomes = Vec::with_capacity(operations.len());
        let unanswered = Error::internal("the shard gave no outcome");
        for (place, operation) in operations.into_iter().enumerate() {
            consume_budget().await;
            let destination = destinations
                .entry((operation.index.clone(), operation.require_alias))
                .or_insert_with(|| destination(state, &operation, not_created));
            let mut outcome = Outcome {
                index: operation.index.clone(),
                id: operation.id.clone(),
                copies: Copies::default(),
                result: Err(unanswered.clone()),
            };
            let routed = destination.as_ref().map_err(Error::clone).and_then(|destination| {
                outcome.index = destination.index.meta.name.clone();
                if matches!(&operation.action, Action::Update(update) if update.return_source) {
                    state.authorize_index(Right::Read, destination.index, &operation.index)?;
                }
                check_stream_rules(state, destination, &operation)?;
                Ok((destination.index, self.address_to_shard(destination, operation)?))
            });
            match routed {
                Ok((index, (shard, operation))) => {
                    outcome.id = Some(operation.id.clone());
                    let queue = queues.entry(index.meta.key(shard));
                    queue.or_insert_with(|| ShardQueue::new(index, shard)).push(place, operation);
                }
                Err(error) => outcome.result = Err(error),
            }
            outcomes.push(outcome);
        }
        (outcomes, queues.into_values().collect())
    }

    fn address_to_shard(
        &self,
        destination: &Destination<'_>,
        Operation { id, routing, condition, action, .. }: Operation,
    ) -> Result<(ShardId, ShardOperation)> {
        let id_is_new = id.is_none();
        let id = id.unwrap_or_else(|| self.ids.next());
        if id.is_empty() {
            return Err(Error::illegal_argument("if _id is specified it must not be empty"));
        }
        let (shard, routing) = route(destination, &id, routing.as_deref())?;
        Ok((shard, ShardOperation { id, id_is_new, routing, condition, action }))
    }

    /// Sends each shard its next piece, and waits for them all. Returns what is left of the work of
    /// shards that have been replaced.
    async fn send_round(
        self: &Arc<Self>,
        queues: &mut [ShardQueue],
        options: WriteOptions,
        outcomes: &mut [Outcome],
    ) -> Vec<ShardQueue> {
        let (mut batches, mut sent) = (Vec::new(), Vec::new());
        for queue in queues {
            let Piece { places, operations, .. } = queue.pieces.pop_front().unwrap_or_default();
            let (ticket, awaited) = self.tickets.issue(&queue.address.shard);
            batches.push(Arc::new(ShardBatch {
                address: queue.address.clone(),
                ticket,
                refresh: if queue.pieces.is_empty() { options.refresh } else { Refresh::No },
                active_copies: options.active_copies,
                operations,
            }));
            sent.push((queue, places, awaited));
        }
        let replies = deliver(self, &batches, options.patience()).await;
        let settled = batches.iter().zip(replies).map(|(batch, reply)| async move {
            match reply {
                Some(reply) => reply.map(Some),
                None => self.recall(batch, options).await,
            }
        });
        let settled = join_all(settled.collect::<Vec<_>>()).await;
        let mut unrouted = Vec::new();
        for (((queue, places, _awaited), batch), reply) in
            sent.into_iter().zip(&batches).zip(settled)
        {
            match reply {
                Ok(Some(reply)) => {
                    places.into_iter().zip(reply.results).for_each(|(place, result)| {
                        (outcomes[place].copies, outcomes[place].result) = (reply.copies, result);
                    })
                }
                Ok(None) => {
                    let operations = batch.operations.clone();
                    queue.pieces.push_front(Piece { places, operations, bytes: 0 });
                    let pieces = std::mem::take(&mut queue.pieces);
                    unrouted.push(ShardQueue { address: queue.address.clone(), pieces });
                }
                // The later pieces would wait as long again, or overtake this one.
                Err(error) => {
                    let later = queue.pieces.drain(..).flat_map(|piece| piece.places);
                    for place in places.into_iter().chain(later) {
                        outcomes[place].result = Err(error.clone());
                    }
                }
            }
        }
        unrouted
    }

    /// What came of a batch whose shard has been replaced. `None` if it was never applied.
    async fn recall(
        self: &Arc<Self>,
        batch: &ShardBatch,
        options: WriteOptions,
    ) -> Result<Option<BatchReply>> {
        loop {
            let address =
                batch.address.successor(&self.context.state()).map(|(_, address)| address);
            let address = address.map_err(|error| batch.in_doubt(self, error))?;
            let (refresh, operations) = (Refresh::No, Vec::new());
            let question = [Arc::new(ShardBatch { address, refresh, operations, ..*batch })];
            if let Some(reply) = deliver(self, &question, options.patience()).await.pop().flatten()
            {
                // Never a 429, which a client would send again.
                let unknown =
                    |error| batch.address.unavailable("has been replaced").caused_by(error);
                return Ok(Some(reply.map_err(unknown)?).filter(|reply| !reply.results.is_empty()));
            }
        }
    }

    /// Divides the operations of a shard that has been replaced among the new ones.
    fn reroute(&self, old: ShardQueue, outcomes: &mut [Outcome]) -> Vec<ShardQueue> {
        let (state, mut queues) = (self.context.state(), HashMap::<ShardId, ShardQueue>::default());
        let index = old.address.successor(&state).map(|(index, _)| index);
        let pieces = old.pieces.into_iter();
        for (place, operation) in pieces.flat_map(|it| it.places.into_iter().zip(it.operations)) {
            match &index {
                Ok(index) => {
                    let shard =
                        index.meta.table.route(&operation.id, operation.routing.as_deref()).id;
                    let queue =
                        queues.entry(shard).or_insert_with(|| ShardQueue::new(index, shard));
                    queue.push(place, operation);
                }
                Err(error) => outcomes[place].result = Err(error.clone()),
            }
        }
        queues.into_values().collect()
    }
}

/// The memory that the sources which updates have returned take, here and then in the reply.
fn returned_bytes(outcomes: &[Outcome]) -> usize {
    let sources = outcomes.iter().filter_map(|it| it.result.as_ref().ok()?.source.as_ref());
    2 * sources.map(|source| source.len()).sum::<usize>()
}

/// Why indices could not be created, by name.
type Refusals = HashMap<Arc<str>, Error>;

/// Whether the operation's index has gone, and its name now leads to another. A sequence number
/// means nothing there.
fn has_moved(before: &State, now: &State, operation: &Operation) -> bool {
    !matches!(operation.condition, crate::Condition::Unchanged { .. })
        && uuid_in(before, operation).is_some_and(|old| now.index_by_uuid(&old).is_none())
        && uuid_in(now, operation).is_some()
}

fn uuid_in(state: &State, operation: &Operation) -> Option<IndexUuid> {
    Some(state.destination(&operation.index, Access::Write).ok()??.index.meta.uuid.clone())
}

fn destination<'a>(
    state: &'a State,
    operation: &Operation,
    not_created: &Refusals,
) -> Result<Destination<'a>> {
    let name = &*operation.index;
    let found = state.destination(name, Access::Write)?;
    if operation.require_alias && !found.as_ref().is_some_and(Destination::is_alias) {
        let reason = format!(
            "no such index [{name}] and [require_alias] request flag is [true] and [{name}] is \
             not an alias"
        );
        return Err(Error::new(404, "index_not_found_exception", reason).with_index(name, "_na_"));
    }
    let refusal = || not_created.get(name).cloned().unwrap_or_else(|| Error::index_not_found(name));
    found.ok_or_else(refusal)
}

impl ShardQueue {
    fn new(index: &Index, shard: ShardId) -> Self {
        Self { address: Address::new(index, shard), pieces: VecDeque::new() }
    }

    fn push(&mut self, place: usize, operation: ShardOperation) {
        let has_room = |it: &Piece| it.bytes < BATCH_BYTES && it.places.len() < BATCH_OPERATIONS;
        let mut piece = self.pieces.pop_back_if(|last| has_room(last)).unwrap_or_default();
        piece.bytes += operation.action.source_bytes();
        piece.places.push(place);
        piece.operations.push(operation);
        self.pieces.push_back(piece);
    }
}

impl WriteOptions {
    fn patience(&self) -> Patience {
        let retry = self.timeout.unwrap_or(DEFAULT_TIMEOUT).min(LONGEST_WAIT);
        let waits_for_refresh = matches!(self.refresh, Refresh::WaitFor);
        let reply = if waits_for_refresh { LONGEST_WAIT } else { retry.max(DEFAULT_TIMEOUT) };
        Patience { retry, reply }
    }
}
