//! Tests of manifests that are refused, deleted, or applied to objects created through REST.

use sakuin_cluster::AliasMember;
use sakuin_crds::{
    SearchAlias, SearchIndexTemplate, SearchSnapshotSchedule, ShardCount, ShardsAndReplicas,
};
use sakuin_store::{Cache, Object};

use super::indices::new_index;
use super::*;

fn field(kind: &str) -> Value {
    json!({"properties": {"f": {"type": kind}}})
}

impl Harness {
    async fn apply_to<T: Object>(&self, cache: &Cache<T>, name: &str, spec: Value) {
        let new = T::from_json(json!({"metadata": {"name": name}, "spec": spec})).unwrap();
        if cache.create(&new).await.is_err() {
            let edit = |old: &mut T| {
                let mut edited = old.to_json().unwrap();
                edited["spec"] = spec.clone();
                *old = T::from_json(edited).unwrap();
            };
            cache.update(name, Part::Main, edit).await.unwrap();
        }
    }

    /// Waits until a condition of the object's current spec has this reason, or with `None` is gone.
    async fn says<T: Object>(
        &self,
        cache: &Cache<T>,
        name: &str,
        kind: &str,
        reason: Option<&str>,
    ) {
        let check = || {
            let object = cache.get(name)?.to_json().unwrap();
            let mut all = object["status"]["conditions"].as_array()?.iter();
            let found = all.find(|it| it["type"] == kind);
            let is_current =
                found.is_none_or(|it| it["observedGeneration"] == object["metadata"]["generation"]);
            (is_current && found.and_then(|it| it["reason"].as_str()) == reason).then_some(())
        };
        self.wait_for(&format!("{name} {kind} {reason:?}"), check).await;
    }

    async fn alias_leads_to(&self, alias: &str, index: Option<&str>) {
        let check = || {
            let state = self.pod().state().borrow().clone();
            let found = state.aliases.get(alias).map(|it| it.target.members[0].index.as_str());
            (found == index).then_some(())
        };
        self.wait_for(&format!("{alias} led to {index:?}"), check).await;
    }
}

#[tokio::test]
async fn no_part_of_a_refused_spec_has_any_effect() {
    let lab = Harness::start(2).await;
    lab.apply("a", json!({"shards": 2, "replicas": 0, "mappings": field("long")})).await;
    let before = lab.replicated("a").await;
    let bold = json!({"shards": 4, "replicas": 5, "deletionPolicy": "Delete"});
    for (key, bad) in [("mappings", field("text")), ("indexName", json!("b"))] {
        let mut spec = bold.clone();
        spec[key] = bad;
        lab.apply("a", spec).await;
        lab.condition("a", Condition::ACCEPTED, "Refused").await;
        lab.condition("a", Condition::SHARDED, "Sharded").await;
        assert_eq!(lab.replicated("a").await, before);
    }
    lab.apply("new", json!({"replicas": 5, "mappings": field("no_such_type")})).await;
    lab.condition("new", Condition::ACCEPTED, "Refused").await;
    // The refused edit does not hold its new name.
    lab.apply("b", json!({})).await;
    lab.replicated("b").await;

    assert_eq!(lab.objects.clusters.get(CLUSTER).unwrap().status.as_ref().unwrap().pods, 2);
    assert_eq!(lab.objects.maps.get(before.uuid.as_str()).unwrap().purge_order(), None);
}

#[tokio::test]
async fn a_write_brings_a_deleted_index_back_as_it_was() {
    let lab = Harness::start(3).await;
    lab.apply("a", json!({"shards": "auto", "replicas": 2, "mappings": field("long")})).await;
    let before = lab.replicated("a").await;
    lab.says(&lab.objects.maps, before.uuid.as_str(), Condition::READY, Some("InService")).await;
    lab.delete("a").await;
    lab.says(&lab.objects.maps, before.uuid.as_str(), Condition::READY, Some("Retained")).await;
    lab.wait_for("gone", || lab.pod().retained("a")).await;
    let counts = Some(ShardsAndReplicas { shards: ShardCount::Auto, replicas: 2 });
    lab.cluster_is("listing it", |it| it.retained_indices.iter().any(|it| it.counts == counts))
        .await;

    let mut from_template = new_index("a");
    from_template.mappings = field("text").as_object().unwrap().clone();
    let after = lab.pod().create_index(from_template, ExplicitFields::default()).await.unwrap();

    assert_eq!((&after.uuid, after.replicas), (&before.uuid, 2));
    assert_eq!(after.definition, before.definition);
    lab.condition("a", Condition::ACCEPTED, "Accepted").await;
    assert_eq!(lab.index("a").counts().shards, ShardCount::Auto);
}

#[tokio::test]
async fn a_manifest_of_another_name_protects_an_index_at_once_and_takes_it_over_if_it_fits() {
    let lab = Harness::start(2).await;
    let mut new = new_index("my_logs");
    new.mappings = field("long").as_object().unwrap().clone();
    let made = lab.pod().create_index(new, ExplicitFields::EVERYTHING).await.unwrap();
    let spec = |kind| json!({"indexName": "my_logs", "shards": 2, "mappings": field(kind)});

    lab.apply("logs", spec("text")).await;
    lab.condition("logs", Condition::ACCEPTED, "Refused").await;
    lab.pod().read_latest_indices().await.unwrap();
    let refused = lab.pod().delete_index(&made.uuid).await;
    assert!(matches!(refused, Err(StoreError::Declared { object, .. }) if object == "logs"));

    lab.apply("logs", spec("long")).await;
    assert_eq!(lab.replicated("logs").await.uuid, made.uuid);
    assert_eq!(lab.objects.indices.all().len(), 1);
}

#[tokio::test]
async fn an_index_is_declared_between_the_two_objects_of_a_takeover() {
    let mut lab = Harness::start(2).await;
    let new = new_index("my_logs");
    let made = lab.pod().create_index(new, ExplicitFields::EVERYTHING).await.unwrap();
    let of_rest = lab.wait_for("REST's object", || lab.objects.indices.all().pop()).await;
    lab.replicated(of_rest.object_name()).await;
    lab.operator.shutdown().await;
    lab.delete(of_rest.object_name()).await;
    lab.wait_for("retained", || lab.pod().retained("my_logs")).await;
    let gone = lab.pod().delete_index(&made.uuid).await;
    assert!(matches!(gone, Err(StoreError::NotFound)), "{gone:?}");

    lab.apply("logs", json!({"indexName": "my_logs", "shards": 2})).await;
    lab.pod().read_latest_indices().await.unwrap();

    for refused in [
        lab.pod().delete_index(&made.uuid).await,
        lab.pod().check_undeclared(&made.uuid, "the index"),
        lab.pod().check_name_is_undeclared("my_logs", "the index"),
    ] {
        assert!(matches!(refused, Err(StoreError::Declared { object, .. }) if object == "logs"));
    }
    lab.start_operator();
    assert_eq!(lab.replicated("logs").await.uuid, made.uuid);
}

#[tokio::test]
async fn an_edit_may_spell_a_setting_otherwise_than_rest_did() {
    let lab = Harness::start(2).await;
    let mut new = new_index("a");
    new.settings.insert("index.refresh_interval".into(), "5s".into());
    lab.pod().create_index(new, ExplicitFields::EVERYTHING).await.unwrap();

    let settings = json!({"index.refresh_interval": "5s", "index": {"refresh_interval": "9s"}});
    lab.apply("a", json!({"shards": 2, "settings": settings})).await;

    lab.condition("a", Condition::ACCEPTED, "Accepted").await;
    assert_eq!(lab.index("a").accepted().unwrap().settings["index.refresh_interval"], "9s");
}

#[tokio::test]
async fn ready_says_what_clients_can_do() {
    let lab = Harness::start(2).await;
    lab.apply("a", json!({})).await;
    let index = lab.replicated("a").await;
    let set = |key: &'static str, value: &'static str| {
        move |it: &mut Definition| drop(it.settings.insert(key.into(), value.into()))
    };
    lab.redefine(&index, |it| it.closed = true).await.unwrap();
    assert!(!lab.condition("a", Condition::READY, "Closed").await.holds());
    lab.redefine(&index, |it| it.closed = false).await.unwrap();
    lab.redefine(&index, set("index.blocks.write", "true")).await.unwrap();
    assert!(!lab.condition("a", Condition::READY, "Blocked").await.holds());
    lab.apply("a", json!({"settings": {"blocks.write": true}})).await;
    assert!(lab.condition("a", Condition::READY, "ReadOnly").await.holds());

    let overruled = lab.redefine(&index, set("index.auto_expand_replicas", "0-all")).await;
    assert!(matches!(overruled, Err(StoreError::Declared { .. })), "{overruled:?}");
    lab.apply("a", json!({"replicas": 7, "settings": {"auto_expand_replicas": "0-all"}})).await;
    lab.condition("a", Condition::READY, "Serving").await;
    lab.replicated("a").await;
    assert_eq!(lab.index("a").status.as_ref().unwrap().replicas, 1);
}

#[tokio::test]
async fn an_alias_goes_by_its_last_accepted_manifest_and_not_by_rest() {
    let lab = Harness::start(2).await;
    let aliases: &Cache<SearchAlias> = &lab.objects.aliases;
    let point_by_rest = async |index: &str| {
        let member = AliasMember { index: index.into(), ..AliasMember::default() };
        let update = lab.pod().update_alias("x", |it| {
            it.members = vec![member.clone()];
            Ok::<_, ()>(())
        });
        update.await.map(drop)
    };
    point_by_rest("old").await.unwrap();
    let written = |index| json!({"index": index, "isWriteIndex": true});
    let two_written = json!({"members": [written("b"), written("c")]});

    lab.apply_to(aliases, "x", json!({"members": [{"index": "a"}]})).await;
    lab.says(aliases, "x", Condition::READY, Some("NoIndex")).await;
    lab.alias_leads_to("x", Some("a")).await;
    assert!(matches!(point_by_rest("new").await, Err(StoreError::Declared { .. })));
    lab.apply("a", json!({})).await;
    lab.says(aliases, "x", Condition::READY, Some("Serving")).await;

    for (spec, reason) in [
        (two_written.clone(), "Refused"),
        (json!({"members": [{"index": "b", "filter": {"no_such_query": {}}}]}), "Refused"),
        (json!({"members": [{"index": "b"}], "cluster": "other"}), "NoCluster"),
    ] {
        lab.apply_to(aliases, "x", spec).await;
        lab.says(aliases, "x", Condition::ACCEPTED, Some(reason)).await;
        lab.pod().read_latest_aliases().await.unwrap();
        assert_eq!(lab.pod().state().borrow().aliases["x"].target.members[0].index, "a");
    }
    lab.apply_to(aliases, "x", json!({"members": [{"index": "b"}]})).await;
    lab.says(aliases, "x", Condition::ACCEPTED, Some("Accepted")).await;
    lab.alias_leads_to("x", Some("b")).await;

    lab.apply_to(aliases, "y", two_written).await;
    lab.says(aliases, "y", Condition::ACCEPTED, Some("Refused")).await;
    lab.pod().read_latest_aliases().await.unwrap();
    lab.alias_leads_to("y", None).await;
    lab.apply_to(aliases, "z", json!({"aliasName": "x", "members": [{"index": "a"}]})).await;
    lab.says(aliases, "z", Condition::ACCEPTED, Some("NameTaken")).await;
}

#[tokio::test]
async fn an_alias_says_while_an_index_has_its_name() {
    let lab = Harness::start(2).await;
    let aliases: &Cache<SearchAlias> = &lab.objects.aliases;
    for name in ["a", "x"] {
        lab.apply(name, json!({})).await;
        lab.replicated(name).await;
    }
    lab.apply_to(aliases, "x", json!({"members": [{"index": "a"}]})).await;
    lab.says(aliases, "x", Condition::READY, Some("Outranked")).await;
    lab.delete("x").await;
    lab.says(aliases, "x", Condition::READY, Some("Serving")).await;
}

#[tokio::test]
async fn a_stream_says_while_its_write_index_takes_no_writes() {
    let lab = Harness::start(2).await;
    let aliases: &Cache<SearchAlias> = &lab.objects.aliases;
    let template = json!({"patterns": ["logs"], "dataStream": {}});
    lab.apply_to(&lab.objects.templates, "logs", template).await;
    lab.apply_to(aliases, "logs", json!({"dataStream": {}})).await;
    lab.says(aliases, "logs", Condition::READY, Some("Serving")).await;
    let object = lab.objects.indices.all()[0].metadata.name.clone().unwrap();
    let index = lab.replicated(&object).await;

    for (is_closed, reason) in [(true, "WriteIndexNotReady"), (false, "Serving")] {
        lab.redefine(&index, |it| it.closed = is_closed).await.unwrap();
        lab.says(aliases, "logs", Condition::READY, Some(reason)).await;
    }
}

#[tokio::test]
async fn conditions_follow_the_objects_that_a_manifest_needs() {
    let lab = Harness::start(1).await;
    let templates: &Cache<SearchIndexTemplate> = &lab.objects.templates;
    lab.apply_to(templates, "t", json!({})).await;
    lab.says(templates, "t", Condition::ACCEPTED, Some("Refused")).await;
    lab.apply_to(templates, "part", json!({"type": "Component"})).await;
    lab.apply_to(templates, "t", json!({"patterns": ["a*"], "composedOf": ["part"]})).await;
    lab.says(templates, "t", Condition::ACCEPTED, Some("Accepted")).await;
    lab.says(templates, "part", Condition::ACCEPTED, Some("Accepted")).await;
    templates.delete(&templates.fetch("part").await.unwrap()).await.unwrap();
    lab.says(templates, "t", Condition::ACCEPTED, Some("Refused")).await;

    let schedules: &Cache<SearchSnapshotSchedule> = &lab.objects.schedules;
    for (cluster, reason) in [("other", Some("NoCluster")), (CLUSTER, None)] {
        let spec = json!({"cluster": cluster, "schedule": "0 0 * * *", "repository": "r"});
        lab.apply_to(schedules, "s", spec).await;
        lab.says(schedules, "s", Condition::READY, reason).await;
    }
}
