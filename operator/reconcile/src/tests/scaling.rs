//! Tests of scale-in, drains and lost volumes.

use sakuin_cluster::VolumeSpace;
use sakuin_crds::{SearchClusterStatus, keys};

use super::*;

fn says(status: &SearchClusterStatus, kind: &str, words: &str) -> bool {
    status.conditions.get(kind).is_some_and(|it| it.message.contains(words))
}

#[tokio::test]
async fn a_pod_is_released_only_once_it_confirms_that_it_is_empty_and_retained_copies_move_too() {
    let mut lab = Harness::start(3).await;
    for name in ["kept", "retained"] {
        lab.apply(name, json!({"shards": 3})).await;
        lab.replicated(name).await;
    }
    lab.delete("retained").await;
    lab.cluster_is("retained", |status| status.retained_indices.len() == 1).await;
    lab.stop_pod(2).await;
    lab.edit_cluster(|spec| spec.pods.min = 2).await;
    lab.replicated("kept").await;
    lab.cluster_is("waiting", |it| says(it, Condition::SCALED, "c-2: it has copies of retained"))
        .await;
    lab.cluster_is("whole", |status| status.pods == 3 && status.released.is_empty()).await;

    lab.start_pod(2).await;
    lab.cluster_is("shrunk", |status| status.pods == 2 && status.released.contains("c-2")).await;
    assert_eq!([0, 1, 2].map(|pod| lab.disks[pod].lock().len()), [6, 6, 0]);

    lab.edit_cluster(|spec| spec.pods.min = 3).await;
    lab.cluster_is("grown", |it| it.pods == 3 && it.released.is_empty() && it.draining.is_empty())
        .await;
}

#[tokio::test]
async fn a_drain_that_cannot_finish_holds_up_no_growth_and_can_be_called_off() {
    let mut lab = Harness::start(3).await;
    lab.apply("sole", json!({"shards": 3, "replicas": 0})).await;
    lab.replicated("sole").await;
    lab.stop_pod(2).await;
    lab.edit_cluster(|spec| spec.exclude_pods = [pod_name(2)].into()).await;
    lab.cluster_is("stuck", |it| says(it, Condition::SCALED, "c-2: it has copies of sole")).await;
    lab.edit_cluster(|spec| spec.pods.min = 4).await;
    lab.cluster_is("grown", |it| it.pods == 4 && it.draining.contains("c-2")).await;

    lab.edit_cluster(|spec| (spec.pods.min, spec.exclude_pods) = (3, [].into())).await;
    lab.cluster_is("cancelled", |it| it.pods == 3 && it.draining.is_empty()).await;
    lab.start_pod(2).await;
    lab.replicated("sole").await;
    assert_eq!([0, 1, 2].map(|pod| lab.disks[pod].lock().len()), [1, 1, 1]);
}

#[tokio::test]
async fn a_drain_waits_for_room_and_says_so() {
    let lab = Harness::start(2).await;
    lab.apply("sole", json!({"shards": 2, "replicas": 0})).await;
    lab.replicated("sole").await;
    let report = async |capacity| {
        let space = VolumeSpace { size: 1 << 30, capacity };
        let edit = |cluster: &mut SearchCluster| {
            cluster.status.get_or_insert_default().space.insert(pod_name(0), space);
        };
        lab.objects.clusters.update(CLUSTER, Part::Status, edit).await.unwrap();
    };
    // Too little to take a copy, and too much to give one up.
    report(80 << 20).await;
    lab.edit_cluster(|spec| spec.pods.min = 1).await;
    lab.cluster_is("short of room", |status| {
        let scaled = status.conditions.get(Condition::SCALED);
        scaled.is_some_and(|it| it.reason == "NoRoom" && it.message.contains("volume of c-0"))
    })
    .await;
    assert_eq!([0, 1].map(|pod| lab.disks[pod].lock().len()), [1, 1]);

    report(1 << 30).await;
    lab.cluster_is("shrunk", |status| status.pods == 1).await;
    assert_eq!([0, 1].map(|pod| lab.disks[pod].lock().len()), [2, 0]);
}

#[tokio::test]
async fn expanding_replicas_follow_the_number_of_pods() {
    let lab = Harness::start(3).await;
    lab.apply("a", json!({"settings": {"auto_expand_replicas": "0-all"}})).await;
    lab.condition("a", Condition::REPLICATED, "Replicated").await;
    let has = |replicas| (lab.index("a").replicas() == replicas).then_some(());
    lab.wait_for("on three pods", || has(2)).await;
    lab.edit_cluster(|spec| spec.pods.min = 2).await;
    lab.wait_for("on two pods", || has(1)).await;
    lab.cluster_is("shrunk", |it| it.pods == 2 && it.released.contains("c-2")).await;
}

#[tokio::test]
async fn a_pause_holds_a_drain_and_a_reshard_and_the_old_number_calls_that_off() {
    let lab = Harness::start(3).await;
    lab.apply("a", json!({"shards": 3})).await;
    lab.replicated("a").await;
    lab.edit_cluster(|spec| (spec.paused, spec.exclude_pods) = (true, [pod_name(0)].into())).await;
    lab.cluster_is("paused", |status| says(status, Condition::SCALED, "spec.paused")).await;
    lab.apply("a", json!({"shards": 5})).await;
    lab.condition("a", Condition::SHARDED, "Paused").await;
    assert_eq!(lab.disks[0].lock().len(), 2);

    lab.edit_cluster(|spec| spec.paused = false).await;
    lab.cluster_is("emptied", |status| status.emptied.contains("c-0") && status.pods == 3).await;
    let targets = || lab.objects.maps.all()[0].table().unwrap().target_shards().len();
    lab.wait_for("begun", || (targets() == 5).then_some(())).await;
    lab.apply("a", json!({"shards": 3})).await;
    lab.condition("a", Condition::SHARDED, "Sharded").await;
    assert_eq!(targets(), 0);
}

#[tokio::test]
async fn a_lost_volume_is_replaced_unless_it_held_a_last_copy() {
    let mut lab = Harness::start(2).await;
    lab.apply("sole", json!({"replicas": 0})).await;
    let uuid = lab.replicated("sole").await.uuid.clone();
    lab.apply("spread", json!({"shards": 2})).await;
    let spread = lab.replicated("spread").await.uuid.clone();
    lab.delete("sole").await;
    lab.stop_pod(0).await;
    lab.edit_cluster(|spec| spec.rebuild_after_seconds = 0).await;
    let lose =
        |it: &mut SearchCluster| it.status.as_mut().unwrap().lost_volumes = [pod_name(0)].into();
    lab.objects.clusters.update(CLUSTER, Part::Status, lose).await.unwrap();
    let holds = |it: &SearchClusterStatus, index| {
        says(it, Condition::STORAGE, index) && it.released.is_empty()
    };
    lab.cluster_is("held for both", |it| holds(it, "sole") && holds(it, "spread")).await;
    let drop_copies = |map: &mut sakuin_crds::ShardMap| {
        for shard in &mut map.status.as_mut().unwrap().table.as_mut().unwrap().shards {
            shard.in_sync.retain(|copy| copy.pod != pod_name(0));
        }
    };
    lab.objects.maps.update(spread.as_str(), Part::Status, drop_copies).await.unwrap();
    lab.cluster_is("held", |it| holds(it, "last copy of sole.")).await;

    let purge = |map: &mut sakuin_crds::ShardMap| {
        map.metadata.annotations =
            Some([(keys::PURGE.into(), map.metadata.uid.clone().unwrap())].into());
    };
    lab.objects.maps.update(uuid.as_str(), Part::Main, purge).await.unwrap();
    lab.cluster_is("released", |status| status.released.contains("c-0") && status.pods == 2).await;
}

#[tokio::test]
async fn the_pool_follows_the_replicas_within_its_bounds() {
    let lab = Harness::start(2).await;
    lab.edit_cluster(|spec| (spec.pods.min, spec.pods.max) = (1, Some(3))).await;
    lab.apply("a", json!({"replicas": 4})).await;
    lab.cluster_is("bounded", |it| it.pods == 3 && it.selector == "sakuin.dev/cluster=c").await;
    lab.apply("a", json!({"replicas": 0})).await;
    lab.cluster_is("shrunk", |it| it.pods == 1 && it.released.contains("c-1")).await;
}

#[tokio::test]
async fn a_restored_status_releases_nothing() {
    let mut lab = Harness::start(2).await;
    lab.cluster_is("surveyed", |it| it.survey.complete).await;
    lab.stop_pod(1).await;
    lab.edit_cluster(|spec| spec.pods.min = 1).await;
    lab.cluster_is("draining", |it| it.draining.contains("c-1")).await;
    let restore = |it: &mut SearchCluster| {
        let status = it.status.as_mut().unwrap();
        (status.emptied, status.released) = ([pod_name(1)].into(), [pod_name(1)].into());
        (status.cluster_uid, status.pods) = ("another".into(), 1);
    };
    lab.objects.clusters.update(CLUSTER, Part::Status, restore).await.unwrap();
    lab.cluster_is("whole", |it| it.cluster_uid != "another" && it.released.is_empty()).await;
}
