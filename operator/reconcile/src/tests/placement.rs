//! Tests of shard placement when `replicas` changes, and when pods stay down.

use sakuin_crds::keys;

use super::*;

#[tokio::test]
async fn copies_pool_and_budget_follow_replicas() {
    let lab = Harness::start(3).await;
    lab.apply("a", json!({"shards": 3, "replicas": 1})).await;
    lab.replicated("a").await;
    lab.cluster_is("able to spare a pod", |status| status.disruption_allowed).await;

    lab.apply("a", json!({"shards": 3, "replicas": 4})).await;
    let unplaced = lab.condition("a", Condition::REPLICATED, "Unplaced").await;
    assert!(!unplaced.holds());
    lab.wait_for("counted", || {
        let index = lab.index("a");
        let message = &index.status.as_ref()?.conditions.get(Condition::REPLICATED)?.message;
        message.starts_with("6 of 15 copies are unplaced").then_some(())
    })
    .await;
    lab.condition("a", Condition::READY, "Serving").await;
    lab.cluster_is("grown", |status| status.pods == 5).await;
    lab.apply("a", json!({"shards": 3, "replicas": 999})).await;
    lab.cluster_is("asking for them all", |status| status.pods == 1000).await;

    lab.apply("a", json!({"shards": 3, "replicas": 0})).await;
    let shards = lab.replicated("a").await.table.shards.clone();
    assert!(shards.iter().all(|shard| shard.term == Term(1)), "the primaries are the ones kept");
    lab.cluster_is("held", |status| status.pods == 3 && !status.disruption_allowed).await;
}

#[tokio::test]
async fn copies_are_rebuilt_only_once_their_pod_has_stayed_away() {
    let mut lab = Harness::start(3).await;
    lab.apply("a", json!({"shards": 3})).await;
    let before = lab.replicated("a").await;
    let assigned = |table: &sakuin_cluster::ShardTable| -> Vec<_> {
        table.shards.iter().map(|shard| shard.assigned.clone()).collect()
    };
    lab.stop_pod(2).await;
    lab.condition("a", Condition::REPLICATED, "CatchingUp").await;
    lab.cluster_is("held", |status| !status.disruption_allowed).await;
    let map = lab.objects.maps.fetch(before.uuid.as_str()).await.unwrap();
    assert_eq!(assigned(map.table().unwrap()), assigned(&before.table));

    lab.edit_cluster(|spec| spec.rebuild_after_seconds = 1).await;
    let after = lab.replicated("a").await;
    assert!(!assigned(&after.table).concat().contains(&pod_name(2)));
}

#[tokio::test]
async fn many_health_reports_follow_the_failovers_and_hold_up_nothing_else() {
    let mut lab = Harness::start(2).await;
    let names: Vec<_> = (0..20).map(|number| format!("i{number}")).collect();
    for name in &names {
        lab.apply(name, json!({})).await;
        lab.replicated(name).await;
    }
    lab.stop_pod(1).await;
    lab.apply("new", json!({"replicas": 0})).await;
    lab.replicated("new").await;
    for name in &names {
        lab.condition(name, Condition::REPLICATED, "CatchingUp").await;
        lab.condition(name, Condition::READY, "Serving").await;
    }
}

#[tokio::test]
async fn a_shard_with_no_in_sync_copy_waits_for_a_stale_promotion_of_this_term() {
    let mut lab = Harness::start(2).await;
    lab.apply("a", json!({"replicas": 0})).await;
    let index = lab.replicated("a").await;
    lab.edit_cluster(|spec| spec.rebuild_after_seconds = 0).await;
    lab.stop_pod(0).await;
    let stranded = lab.condition("a", Condition::READY, "NoInSyncCopy").await;
    assert!(stranded.message.contains("Bring back c-0"), "{stranded:?}");
    assert!(stranded.message.ends_with("sakuin.dev/promote-stale=0:1:POD"), "{stranded:?}");

    let promote_stale = async |value: &str| {
        let annotate = |it: &mut SearchIndex| {
            it.metadata.annotations = Some([(keys::PROMOTE_STALE.into(), value.into())].into())
        };
        lab.objects.indices.update("a", Part::Main, annotate).await.unwrap();
    };
    promote_stale("0:7:c-1").await;
    lab.apply("a", json!({"replicas": 0, "settings": {"refresh_interval": "2s"}})).await;
    lab.condition("a", Condition::READY, "NoInSyncCopy").await;
    assert_eq!(
        lab.objects.maps.fetch(index.uuid.as_str()).await.unwrap().table(),
        Some(&index.table)
    );

    promote_stale("0:1:c-1").await;
    assert_eq!(lab.replicated("a").await.table.shards[0].primary_pod(), Some(&pod_name(1)));
}
