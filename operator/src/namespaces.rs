//! Runs the reconcile loop in each namespace that has a cluster or an index.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use futures::{StreamExt, stream};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject},
    runtime::{WatchStreamExt, reflector, watcher},
};
use sakuin_crds::{SearchCluster, SearchIndex};
use sakuin_store::KubernetesStore;
use tokio::task::JoinSet;

use crate::Scope;

/// Changes are handled in batches of this size, since each batch scans all the objects.
const BATCH: usize = 1024;

pub async fn run(scope: Scope) {
    let kinds = [ApiResource::erase::<SearchCluster>(&()), ApiResource::erase::<SearchIndex>(&())];
    let (mut stores, mut changes) = (Vec::new(), Vec::new());
    for kind in kinds {
        let api: Api<DynamicObject> = match &scope.namespace {
            Some(namespace) => Api::namespaced_with(scope.client.clone(), namespace, &kind),
            None => Api::all_with(scope.client.clone(), &kind),
        };
        let writer = reflector::store::Writer::new(kind);
        stores.push(writer.as_reader());
        let events = watcher(api, sakuin_store::watch_config()).default_backoff();
        changes.push(events.modify(keep_only_the_name).reflect(writer).boxed());
    }

    // Dropping a set stops its loop.
    let mut loops: HashMap<String, JoinSet<()>> = HashMap::new();
    let mut changes = stream::select_all(changes).ready_chunks(BATCH);
    while let Some(batch) = changes.next().await {
        for error in batch.into_iter().filter_map(Result::err) {
            tracing::warn!(%error, "the watch failed, and will be retried");
        }
        let objects = stores.iter().flat_map(reflector::Store::state);
        let in_use: BTreeSet<_> = objects.filter_map(|object| object.namespace()).collect();
        loops
            .retain(|namespace, task| in_use.contains(namespace) && task.try_join_next().is_none());
        for namespace in in_use {
            loops.entry(namespace).or_insert_with_key(|namespace| start(&scope, namespace));
        }
    }
}

fn start(scope: &Scope, namespace: &str) -> JoinSet<()> {
    tracing::info!(namespace, "reconciling");
    let mut task = JoinSet::new();
    task.spawn(sakuin_reconcile::run(Arc::new(KubernetesStore::new(
        scope.client.clone(),
        namespace,
    ))));
    task
}

fn keep_only_the_name(object: &mut DynamicObject) {
    object.data.take();
    object.metadata.annotations = None;
    object.metadata.managed_fields = None;
}
