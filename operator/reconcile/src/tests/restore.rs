//! Tests of recovery after objects are lost, or restored from a backup.

use sakuin_crds::ShardMap;

use super::*;

/// An index that has failed over, and has a field that its spec lacks.
async fn with_history(lab: &mut Harness, spec: &Value) -> (ShardMap, Arc<IndexMeta>) {
    lab.apply("a", spec.clone()).await;
    let index = lab.replicated("a").await;
    let backup = ShardMap::clone(&lab.objects.maps.get(index.uuid.as_str()).unwrap());
    lab.stop_pod(0).await;
    lab.wait_for("failed over", || {
        let map = lab.objects.maps.get(index.uuid.as_str())?;
        map.table()?.shards.iter().all(|it| it.primary_pod() != Some(&pod_name(0))).then_some(())
    })
    .await;
    lab.start_pod(0).await;
    let add = |it: &mut Definition| {
        it.mappings.insert("properties".into(), json!({"seen": {"type": "long"}}));
    };
    lab.redefine(&index, add).await.unwrap();
    lab.wait_for("seen", || lab.index("a").accepted().filter(|it| it.version == 2).map(drop)).await;
    (backup, lab.replicated("a").await)
}

async fn lose_everything(lab: &mut Harness, index: &IndexMeta) {
    lab.operator.shutdown().await;
    for pod in 0..lab.disks.len() {
        lab.stop_pod(pod).await;
    }
    lab.delete("a").await;
    lab.objects
        .maps
        .delete(&lab.objects.maps.fetch(index.uuid.as_str()).await.unwrap())
        .await
        .unwrap();
    let forget = |cluster: &mut SearchCluster| {
        cluster.status.get_or_insert_default().survey = Default::default()
    };
    lab.objects.clusters.update(CLUSTER, Part::Status, forget).await.unwrap();
}

fn assert_same_index(after: &IndexMeta, before: &IndexMeta) {
    assert_eq!((&after.uuid, after.created_at), (&before.uuid, before.created_at));
    assert_eq!(after.definition, before.definition);
    assert_eq!(after.table.shards.len(), before.table.shards.len());
    for (after, before) in after.table.shards.iter().zip(&before.table.shards) {
        assert_eq!((after.range, &after.in_sync), (before.range, &before.in_sync));
        assert!(after.term >= before.term && after.decisions >= before.decisions);
    }
}

#[tokio::test]
async fn a_deleted_shard_map_is_rebuilt_from_the_volumes() {
    let mut lab = Harness::start(3).await;
    let (_, before) = with_history(&mut lab, &json!({"shards": 5})).await;
    lab.objects
        .maps
        .delete(&lab.objects.maps.fetch(before.uuid.as_str()).await.unwrap())
        .await
        .unwrap();
    lab.wait_for("rebuilt", || {
        lab.objects.maps.get(before.uuid.as_str())?.serving_table().map(drop)
    })
    .await;
    assert_same_index(&*lab.replicated("a").await, &before);
}

#[tokio::test]
async fn lost_objects_are_adopted_only_once_every_volume_has_reported() {
    let (mut lab, spec) = (Harness::start(3).await, json!({"shards": 3}));
    let (_, before) = with_history(&mut lab, &spec).await;
    lose_everything(&mut lab, &before).await;
    lab.apply("a", spec).await;
    lab.start_operator();
    lab.start_pod(0).await;
    lab.start_pod(1).await;
    lab.cluster_is("reported", |status| status.survey.reported.len() == 2).await;
    lab.condition("a", Condition::READY, "WaitingForPods").await;
    assert_eq!(lab.index("a").uuid(), None);

    lab.start_pod(2).await;
    assert_same_index(&*lab.replicated("a").await, &before);
}

#[tokio::test]
async fn an_old_backup_neither_rolls_back_nor_purges() {
    for keeps_status in [false, true] {
        let (mut lab, spec) =
            (Harness::start(3).await, json!({"shards": 3, "deletionPolicy": "Delete"}));
        let (backup, before) = with_history(&mut lab, &spec).await;
        lose_everything(&mut lab, &before).await;
        lab.objects.maps.create(&backup).await.unwrap();
        if keeps_status {
            let restore = |map: &mut ShardMap| map.status = backup.status.clone();
            lab.objects.maps.update(before.uuid.as_str(), Part::Status, restore).await.unwrap();
        }
        lab.start_operator();
        for pod in 0..3 {
            lab.start_pod(pod).await;
        }
        lab.cluster_is("retained", |it| {
            it.survey.complete && it.retained_indices.iter().any(|it| it.name == "a")
        })
        .await;

        lab.apply("a", spec).await;
        assert_same_index(&*lab.replicated("a").await, &before);
    }
}

#[tokio::test]
async fn a_shard_that_no_volume_has_is_not_started_empty() {
    let (mut lab, spec) = (Harness::start(2).await, json!({"shards": 2, "replicas": 0}));
    lab.apply("a", spec.clone()).await;
    let before = lab.replicated("a").await;
    lose_everything(&mut lab, &before).await;
    lab.disks[1].lock().clear();
    lab.apply("a", spec).await;
    lab.start_operator();
    lab.start_pod(0).await;
    lab.start_pod(1).await;

    let stranded = lab.condition("a", Condition::READY, "NoInSyncCopy").await;
    assert!(stranded.message.contains("For shard 1: No volume has a copy"), "{stranded:?}");
}
