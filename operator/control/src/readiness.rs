//! Computes the `Ready` condition of an index in service: whether clients can read and write it.

use sakuin_cluster::{
    Health, ShardState, Term, backup::RestoreOrigin, internal_settings, min_in_sync,
};
use sakuin_crds::{SearchIndex, keys};

use crate::{
    binding::BoundIndex,
    index_status::{lacks_in_sync_copy, serving},
    status::ConditionValue,
    view::{NamespaceView, list, name},
};

pub(crate) const STARTING: &str = "Starting";
pub(crate) const SERVING: &str = "Serving";
const READ_BLOCK: &str = "index.blocks.read";
const WRITE_BLOCKS: [&str; 3] =
    ["index.blocks.write", "index.blocks.read_only", "index.blocks.read_only_allow_delete"];

pub(crate) fn starting() -> ConditionValue {
    ConditionValue::pending(STARTING, "The shards are starting.")
}

pub(crate) fn condition(
    view: &NamespaceView<'_>,
    BoundIndex { index, table, .. }: &BoundIndex<'_>,
) -> ConditionValue {
    let replicas = index.replicas();
    let those = |test: &dyn Fn(&ShardState) -> bool| -> Vec<_> {
        table.shards.iter().filter(|shard| test(shard)).collect()
    };
    let numbers = |shards: &[&ShardState]| list(shards.iter().map(|shard| shard.id));

    let without_copy = those(&|shard| lacks_in_sync_copy(view, shard));
    if let Some(ShardState { id, term, in_sync, .. }) = without_copy.first() {
        let holders = match list(in_sync.iter().map(|copy| &copy.pod)) {
            pods if pods.is_empty() => "No volume has a copy".into(),
            pods => format!("Bring back {pods} with its volume, and nothing is lost"),
        };
        let message = format!(
            "No in-sync copy of shard {} is available. For shard {id}: {holders}. Or accept losing \
             writes, and go on with the stale or empty copy of a pod that is up: \
             kubectl annotate --overwrite searchindex {} {}={id}:{term}:POD",
            numbers(&without_copy),
            name(&index.metadata),
            keys::PROMOTE_STALE,
        );
        return ConditionValue::failed("NoInSyncCopy", message);
    }
    let unstarted = those(&|shard| shard.term == Term(0));
    if !unstarted.is_empty() {
        let origin = index.accepted().and_then(RestoreOrigin::of);
        return match origin.filter(|it| unstarted.iter().any(|shard| it.has_yet_to_fill(shard))) {
            Some(RestoreOrigin { snapshot, .. }) => ConditionValue::pending(
                "Restoring",
                format!("Writes wait until every shard is restored from snapshot {snapshot}."),
            ),
            None => starting(),
        };
    }
    if index.accepted().is_some_and(|it| it.closed) {
        let name = index.claimed_name();
        let message = format!("The index takes no reads or writes until POST /{name}/_open.");
        return ConditionValue::failed("Closed", message);
    }
    let without_primary =
        those(&|shard| shard.health(replicas, |pod| view.liveness.is_up(pod)) == Health::Red);
    if !without_primary.is_empty() {
        let message = format!("The primary of shard {} is away.", numbers(&without_primary));
        return ConditionValue::pending("FailingOver", message);
    }
    if let Some(blocked) = blocked(index) {
        return blocked;
    }
    let short =
        those(&|shard| serving(view, shard) < min_in_sync(replicas).min(shard.in_sync.len()));
    if !short.is_empty() {
        let message = format!("Shard {} needs a second copy to take writes.", numbers(&short));
        return ConditionValue::failed("TooFewCopies", message);
    }
    ConditionValue::satisfied(SERVING, "Every shard takes writes.")
}

/// The condition of an index with a read or write block. It is still ready if its manifest or its
/// lifecycle policy made it read-only.
fn blocked(index: &SearchIndex) -> Option<ConditionValue> {
    let (settings, status) = (&index.accepted()?.settings, index.status.as_ref()?);
    let is_set = |block: &&str| internal_settings::text(settings, block) == Some("true");
    if is_set(&READ_BLOCK) {
        return Some(ConditionValue::failed(
            "Blocked",
            format!("The setting {READ_BLOCK} stops searches."),
        ));
    }
    let is_meant = |block: &&str| {
        internal_settings::text(settings, internal_settings::RETIRED_AT).is_some()
            || index.is_declared() && status.declared_settings.iter().any(|it| it == block)
    };
    let block = WRITE_BLOCKS.into_iter().filter(is_set).min_by_key(is_meant)?;
    let message = format!("The setting {block} stops writes. Searches go on.");
    Some(match is_meant(&block) {
        true => ConditionValue::satisfied("ReadOnly", message),
        false => ConditionValue::failed("Blocked", message),
    })
}
