//! Tests the embedded state store as a node reaches it: through a cache and a pipe.

use std::{fs, path::Path, sync::Arc};

use sakuin_crds::{SearchIndex, SearchIndexSpec};
use serde_json::{Value, json};

use super::*;

fn open(directory: &Path) -> Arc<dyn Store> {
    Arc::new(EmbeddedStore::open(directory).unwrap())
}

async fn client_of(store: &Arc<dyn Store>) -> Cache<SearchIndex> {
    let (near, far) = tokio::io::duplex(512);
    let ((near_in, near_out), (far_in, far_out)) = (tokio::io::split(near), tokio::io::split(far));
    tokio::spawn(serve_pipe(store.clone(), far_in, far_out));
    let (client, traffic) = PipeClient::new(near_in, near_out);
    tokio::spawn(traffic);
    let cache = Cache::start(Arc::new(client), Arc::default());
    cache.listed().await;
    cache
}

async fn create(store: &Arc<dyn Store>, name: &str, spec: Value) {
    let object = json!({"metadata": {"name": name}, "spec": spec});
    store.call(Request::Create { kind: Kind::SearchIndex, object }).await.unwrap();
}

async fn get(store: &Arc<dyn Store>, name: &str) -> Result<Value> {
    store.call(Request::Get { kind: Kind::SearchIndex, name: name.into() }).await
}

#[tokio::test]
async fn concurrent_updates_each_apply_once() {
    let directory = tempfile::tempdir().unwrap();
    let store = open(directory.path());
    create(&store, "a", json!({"replicas": 0})).await;
    let writers = (0..4).map(async |_| {
        let client = client_of(&store).await;
        for _ in 0..10 {
            client.update("a", Part::Main, |index| index.spec.replicas += 1).await.unwrap();
        }
    });
    futures::future::join_all(writers).await;
    assert_eq!(get(&store, "a").await.unwrap()["spec"]["replicas"], 40);
}

#[tokio::test]
async fn a_stale_version_can_neither_write_nor_delete() {
    let directory = tempfile::tempdir().unwrap();
    let client = client_of(&open(directory.path())).await;
    let stale = client.create(&SearchIndex::new("a", SearchIndexSpec::default())).await.unwrap();
    client.update("a", Part::Main, |index| index.spec.replicas = 5).await.unwrap();
    assert_eq!(client.replace(&stale, Part::Main, &stale).await.unwrap_err(), StoreError::Conflict);
    assert_eq!(client.delete(&stale).await, Err(StoreError::Conflict));
}

#[tokio::test]
async fn unknown_fields_are_kept_and_an_undecodable_object_is_skipped() {
    let directory = tempfile::tempdir().unwrap();
    let store = open(directory.path());
    create(&store, "bad", json!({"shards": "many"})).await;
    create(&store, "newer", json!({"cluster": "c", "future": [1]})).await;
    let client = client_of(&store).await;
    assert_eq!(client.all().len(), 1);

    client.update("newer", Part::Main, |index| index.spec.cluster = None).await.unwrap();
    let spec = get(&store, "newer").await.unwrap()["spec"].take();
    assert_eq!((&spec["future"], spec.get("cluster")), (&json!([1]), None));
}

#[tokio::test]
async fn the_journal_drops_a_torn_tail_and_refuses_other_damage() {
    let directory = tempfile::tempdir().unwrap();
    let (directory, journal) = (directory.path(), directory.path().join("journal"));
    let store = open(directory);
    create(&store, "first", json!({})).await;
    create(&store, "second", json!({})).await;
    assert_eq!(
        EmbeddedStore::open(directory).err().unwrap().to_string(),
        "another process is using it"
    );
    drop(store);
    let whole = fs::read_to_string(&journal).unwrap();

    for (damaged, error) in [
        (whole.replace("first", "fir5t"), "line 2 of the journal is corrupt"),
        (whole.replace("sakuin-store 1", "something else"), "the journal is in an unknown format"),
    ] {
        fs::write(&journal, &damaged).unwrap();
        assert_eq!(EmbeddedStore::open(directory).err().unwrap().to_string(), error);
        assert_eq!(fs::read_to_string(&journal).unwrap(), damaged, "it is left untouched");
    }

    fs::write(&journal, &whole[..whole.len() - 9]).unwrap();
    let store = open(directory);
    assert!(get(&store, "first").await.is_ok());
    assert_eq!(get(&store, "second").await, Err(StoreError::NotFound));
}
