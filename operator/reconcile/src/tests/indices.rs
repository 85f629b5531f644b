//! Tests of creating, editing and deleting indices, through manifests and through REST.

use sakuin_cluster::{JsonObject, NewIndex};

use super::*;

pub(super) fn new_index(name: &str) -> NewIndex {
    let (settings, mappings) = (JsonObject::new(), JsonObject::new());
    NewIndex { name: name.into(), shards: 2, replicas: 1, settings, mappings }
}

fn field(name: &str, kind: &str) -> Value {
    json!({"properties": {name: {"type": kind}}})
}

#[tokio::test]
async fn racing_creators_get_one_index_whose_name_is_free_once_it_is_deleted() {
    let lab = Harness::start(3).await;
    let pods = lab.running.iter().flatten();
    let racing =
        pods.map(|(pod, _)| pod.create_index(new_index(".logs_索引"), ExplicitFields::default()));
    let (won, lost): (Vec<_>, Vec<_>) =
        futures::future::join_all(racing).await.into_iter().partition(Result::is_ok);
    assert_eq!(lost, [Err(StoreError::AlreadyExists), Err(StoreError::AlreadyExists)]);
    let first = won[0].clone().unwrap();

    lab.pod().delete_index(&first.uuid).await.unwrap();
    let second =
        lab.pod().create_index(new_index(".logs_索引"), ExplicitFields::default()).await.unwrap();

    assert_ne!(second.uuid, first.uuid);
    lab.wait_for("purged", || lab.objects.maps.get(first.uuid.as_str()).is_none().then_some(()))
        .await;
}

#[tokio::test]
async fn a_spec_adds_to_dynamic_fields_and_a_conflicting_one_changes_nothing() {
    let lab = Harness::start(2).await;
    lab.apply(
        "a",
        json!({"mappings": field("title", "text"), "settings": {"refresh_interval": "5s"}}),
    )
    .await;
    let index = lab.replicated("a").await;
    lab.redefine(&index, |it| it.mappings["properties"]["seen"] = json!({"type": "long"}))
        .await
        .unwrap();

    lab.apply("a", json!({"mappings": field("year", "integer")})).await;
    let merged = lab.replicated("a").await.definition.clone();
    let fields: Vec<_> = merged.mappings["properties"].as_object().unwrap().keys().collect();
    assert_eq!(fields, ["seen", "title", "year"]);
    assert!(
        sakuin_cluster::internal_settings::split(&merged.settings).1.is_empty(),
        "a setting that is no longer declared is reset"
    );

    for (spec, named) in [
        (json!({"mappings": field("seen", "keyword")}), "seen"),
        (json!({"settings": {"no_such": 1}}), "no_such"),
        (json!({"shards": 2000, "mappings": field("more", "long")}), "spec.shards"),
    ] {
        lab.apply("a", spec).await;
        let refusal = lab.condition("a", Condition::ACCEPTED, "Refused").await;
        assert!(refusal.message.contains(named), "{refusal:?}");
        assert_eq!(lab.index("a").accepted(), Some(&*merged));
        lab.condition("a", Condition::READY, "Serving").await;
    }
}

#[tokio::test]
async fn rest_does_not_overrule_a_manifest() {
    let lab = Harness::start(2).await;
    let mappings = json!({"dynamic": "strict"});
    lab.apply("a", json!({"mappings": mappings, "settings": {"refresh_interval": "5s"}})).await;
    let index = lab.replicated("a").await;
    let set = |key: &'static str| {
        move |it: &mut Definition| drop(it.settings.insert(key.into(), json!("9")))
    };

    for refused in [
        lab.pod().delete_index(&index.uuid).await,
        lab.pod().set_replicas(&index.uuid, 0).await,
        lab.redefine(&index, set("index.refresh_interval")).await,
        lab.redefine(&index, |it| it.mappings["dynamic"] = json!("false")).await,
    ] {
        assert!(
            matches!(&refused, Err(StoreError::Declared { object, .. }) if object == "a"),
            "{refused:?}"
        );
    }
    assert_eq!(lab.redefine(&index, set("index.max_result_window")).await, Ok(()));
}

#[tokio::test]
async fn an_index_that_cannot_be_bound_says_why() {
    let lab = Harness::start(2).await;
    lab.apply("a", json!({})).await;
    lab.replicated("a").await;
    for (name, spec, reason) in [
        ("b", json!({"indexName": "a"}), "NameTaken"),
        ("c", json!({"cluster": "other"}), "NoCluster"),
        ("d", json!({"indexName": "A*"}), "Refused"),
        ("e", json!({"mappings": field("f", "no_such_type")}), "Refused"),
    ] {
        lab.apply(name, spec).await;
        lab.condition(name, Condition::ACCEPTED, reason).await;
    }
    assert_eq!(lab.objects.maps.all().len(), 1);
}

#[tokio::test]
async fn deleting_retains_by_default_even_with_a_pod_away() {
    let mut lab = Harness::start(3).await;
    lab.apply("a", json!({"shards": 3, "mappings": field("title", "text")})).await;
    let before = lab.replicated("a").await;
    lab.delete("a").await;
    lab.cluster_is("retained", |status| status.retained_indices.iter().any(|it| it.name == "a"))
        .await;
    lab.stop_pod(2).await;

    lab.apply("a", json!({"shards": 3})).await;
    lab.condition("a", Condition::READY, "Serving").await;

    assert_eq!(lab.index("a").uuid(), Some(&before.uuid));
    assert_eq!(lab.index("a").accepted(), Some(&*before.definition));
}

#[tokio::test]
async fn a_tombstone_waits_for_every_volume_though_the_operator_missed_the_delete() {
    let mut lab = Harness::start(2).await;
    let spec = json!({"deletionPolicy": "Delete"});
    lab.apply("a", spec.clone()).await;
    let old = lab.replicated("a").await.uuid.clone();
    lab.wait_for("ordered", || lab.objects.maps.get(old.as_str())?.purge_order().cloned()).await;
    lab.operator.shutdown().await;
    lab.stop_pod(1).await;
    lab.delete("a").await;
    lab.apply("a", spec).await;

    lab.start_operator();
    lab.condition("a", Condition::READY, "Serving").await;
    assert_ne!(lab.index("a").uuid(), Some(&old));
    let purged =
        || lab.objects.maps.get(old.as_str())?.status.clone().filter(|it| !it.purged.is_empty());
    assert_eq!(lab.wait_for("purged by one", purged).await.purged, [pod_name(0)].into());

    lab.start_pod(1).await;
    lab.wait_for("purged by both", || lab.objects.maps.get(old.as_str()).is_none().then_some(()))
        .await;
    assert!(lab.disks.iter().all(|disk| disk.lock().keys().all(|key| key.index != old)));
}
