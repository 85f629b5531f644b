//! Computes the `Ready` condition of an index in service: whether clients can read and write it.

use sakuin_cluster::{Health, ShardState, Term, backup::Origin, marks, min_in_sync};
use sakuin_crds::{SearchIndex, keys};

use crate::{
    binding::Placed,
    health::{is_stranded, serving},
    status::Verdict,
    world::{World, list, name},
};

pub(crate) const STARTING: &str = "Starting";
pub(crate) const SERVING: &str = "Serving";
const READ_BLOCK: &str = "index.blocks.read";
const WRITE_BLOCKS: [&str; 3] =
    ["index.blocks.write", "index.blocks.read_only", "index.blocks.read_only_allow_delete"];

pub(crate) fn starting() -> Verdict {
    Verdict::not_yet(STARTING, "The shards are starting.")
}

pub(crate) fn verdict(world: &World<'_>, Placed { index, table, .. }: &Placed<'_>) -> Verdict {
    let replicas = index.replicas();
    let those = |test: &dyn Fn(&ShardState) -> bool| -> Vec<_> {
        table.shards.iter().filter(|shard| test(shard)).collect()
    };
    let numbers = |shards: &[&ShardState]| list(shards.iter().map(|shard| shard.id));

    let stranded = those(&|shard| is_stranded(world, shard));
    if let Some(ShardState { id, term, in_sync, .. }) = stranded.first() {
        let holders = match list(in_sync.iter().map(|copy| &copy.pod)) {
            pods if pods.is_empty() => "No volume has a copy".into(),
            pods => format!("Bring back {pods} with its volume, and nothing is lost"),
        };
        let message = format!(
            "No in-sync copy of shard {} is available. For shard {id}: {holders}. Or accept losing \
             writes, and go on with the stale or empty copy of a pod that is up: \
             kubectl annotate --overwrite searchindex {} {}={id}:{term}:POD",
            numbers(&stranded),
            name(&index.metadata),
            keys::PROMOTE_STALE,
        );
        return Verdict::no("NoInSyncCopy", message);
    }
    let unstarted = those(&|shard| shard.term == Term(0));
    if !unstarted.is_empty() {
        let origin = index.accepted().and_then(Origin::of);
        return match origin.filter(|it| unstarted.iter().any(|shard| it.is_awaited_by(shard))) {
            Some(Origin { snapshot, .. }) => Verdict::not_yet(
                "Restoring",
                format!("Writes wait until every shard is restored from snapshot {snapshot}."),
            ),
            None => starting(),
        };
    }
    if index.accepted().is_some_and(|it| it.closed) {
        let name = index.claimed_name();
        let message = format!("The index takes no reads or writes until POST /{name}/_open.");
        return Verdict::no("Closed", message);
    }
    let headless =
        those(&|shard| shard.health(replicas, |pod| world.presence.is_up(pod)) == Health::Red);
    if !headless.is_empty() {
        let message = format!("The primary of shard {} is away.", numbers(&headless));
        return Verdict::not_yet("FailingOver", message);
    }
    if let Some(blocked) = blocked(index) {
        return blocked;
    }
    let short =
        those(&|shard| serving(world, shard) < min_in_sync(replicas).min(shard.in_sync.len()));
    if !short.is_empty() {
        let message = format!("Shard {} needs a second copy to take writes.", numbers(&short));
        return Verdict::no("TooFewCopies", message);
    }
    Verdict::yes(SERVING, "Every shard takes writes.")
}

/// The condition of an index with a read or write block. It is still ready if its manifest or its
/// lifecycle policy made it read-only.
fn blocked(index: &SearchIndex) -> Option<Verdict> {
    let (settings, status) = (&index.accepted()?.settings, index.status.as_ref()?);
    let is_set = |block: &&str| marks::text(settings, block) == Some("true");
    if is_set(&READ_BLOCK) {
        return Some(Verdict::no("Blocked", format!("The setting {READ_BLOCK} stops searches.")));
    }
    let is_meant = |block: &&str| {
        marks::text(settings, marks::RETIRED_AT).is_some()
            || index.is_declared() && status.declared_settings.iter().any(|it| it == block)
    };
    let block = WRITE_BLOCKS.into_iter().filter(is_set).min_by_key(is_meant)?;
    let message = format!("The setting {block} stops writes. Searches go on.");
    Some(match is_meant(&block) {
        true => Verdict::yes("ReadOnly", message),
        false => Verdict::no("Blocked", message),
    })
}
