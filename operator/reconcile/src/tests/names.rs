//! Tests of aliases and templates as seen by a pod whose watch of one kind lags behind the others.

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use sakuin_cluster::{AliasMember, AliasTarget, Template, TemplateKey, TemplateKind};
use sakuin_store::{Event, Kind, Request, StoreError};
use tokio::sync::Notify;

use super::indices::new_index;
use super::*;

/// A state store whose watches of these kinds stop after the first listing.
struct Stalled(Arc<dyn Store>, &'static [Kind]);

impl Store for Stalled {
    fn call(&self, request: Request) -> BoxFuture<'_, sakuin_store::Result<Value>> {
        self.0.call(request)
    }

    fn watch(&self, kind: Kind) -> BoxStream<'static, Event> {
        let events = if self.1.contains(&kind) { 1 } else { usize::MAX };
        self.0.watch(kind).take(events).chain(stream::pending()).boxed()
    }
}

impl Harness {
    async fn stalled_pod(&self, kinds: &'static [Kind]) -> ClusterStore {
        let store = Arc::new(Stalled(self.store.clone(), kinds));
        ClusterStore::connect(store, CLUSTER, "stalled".into()).await
    }

    async fn point(&self, alias: &str, index: &IndexMeta) {
        let (index, uuid) = (index.name.to_string(), Some(index.uuid.clone()));
        let member = AliasMember { index, uuid, ..AliasMember::default() };
        let point = |target: &mut AliasTarget| {
            target.members = vec![member.clone()];
            Ok::<_, ()>(())
        };
        self.pod().update_alias(alias, point).await.unwrap().unwrap();
    }

    /// The first state of `pod` in which `has_changed` holds.
    async fn first_state(
        &self,
        pod: &ClusterStore,
        has_changed: impl Fn(&ClusterState) -> bool,
    ) -> Arc<ClusterState> {
        let check = || Some(pod.state().borrow().clone()).filter(|state| has_changed(state));
        self.wait_for("changed", check).await
    }
}

fn leads_to(state: &ClusterState, alias: &str, index: &IndexMeta) -> bool {
    let members = state.aliases.get(alias).map_or(&[][..], |it| &it.target.members);
    members.iter().any(|it| it.refers_to(index)) && state.index_by_uuid(&index.uuid).is_some()
}

#[tokio::test]
async fn an_index_is_not_seen_to_go_before_its_aliases_are_seen_to_move() {
    let lab = Harness::start(2).await;
    let old = lab.pod().create_index(new_index("x"), ExplicitFields::default()).await.unwrap();
    let new = lab.pod().create_index(new_index("x-v2"), ExplicitFields::default()).await.unwrap();
    lab.point("other", &old).await;
    let pod = lab.stalled_pod(&[Kind::SearchAlias]).await;
    lab.point("x", &new).await;
    lab.point("other", &new).await;
    lab.pod().delete_index(&old.uuid).await.unwrap();

    let state = lab.first_state(&pod, |state| state.index("x").is_none()).await;
    assert!(leads_to(&state, "x", &new) && leads_to(&state, "other", &new));
}

#[tokio::test]
async fn an_alias_is_not_seen_to_move_before_its_new_index_is_seen() {
    let lab = Harness::start(2).await;
    let pod = lab.stalled_pod(&[Kind::SearchIndex, Kind::ShardMap]).await;
    let next =
        lab.pod().create_index(new_index("logs_2"), ExplicitFields::default()).await.unwrap();
    lab.point("logs", &next).await;

    let state = lab.first_state(&pod, |state| state.aliases.contains_key("logs")).await;
    assert!(leads_to(&state, "logs", &next));
}

#[tokio::test]
async fn a_pod_that_has_missed_an_alias_cannot_hide_it_with_an_index() {
    let lab = Harness::start(2).await;
    let index = lab.pod().create_index(new_index("x-v2"), ExplicitFields::default()).await.unwrap();
    let pod = lab.stalled_pod(&[Kind::SearchAlias]).await;
    lab.point("x", &index).await;

    let refusal = pod.create_index(new_index("x"), ExplicitFields::default()).await.unwrap_err();
    assert_eq!(refusal, StoreError::Invalid("[x] already exists as alias.".into()));
    assert!(!pod.has_index("x").await.unwrap());
    lab.pod().delete_index(&index.uuid).await.unwrap();
    lab.pod().create_index(new_index("x"), ExplicitFields::default()).await.unwrap();
}

#[tokio::test]
async fn a_pod_reads_the_templates_that_it_has_missed() {
    let lab = Harness::start(1).await;
    let key = |name: &str| TemplateKey { kind: TemplateKind::Index, name: name.into() };
    let put = async |name: &str, template: Option<Template>| {
        let change = |_: Option<&Template>| Ok::<_, ()>(template.clone());
        lab.pod().update_template(&key(name), change).await.unwrap().unwrap();
    };
    put("old", Some(Template::default())).await;
    let pod = lab.stalled_pod(&[Kind::SearchIndexTemplate]).await;
    put("old", None).await;
    put("new", Some(Template::default())).await;

    pod.read_latest_for("x").await.unwrap();
    assert!(pod.state().borrow().templates.keys().eq([&key("new")]));
}

#[tokio::test]
async fn a_new_alias_makes_no_work_for_the_others_and_no_pass_of_the_operator() {
    let lab = Harness::start(2).await;
    let index = lab.pod().create_index(new_index("x"), ExplicitFields::default()).await.unwrap();
    lab.point("first", &index).await;
    let before = lab.first_state(lab.pod(), |state| state.aliases.contains_key("first")).await;
    lab.point("second", &index).await;
    let after = lab.first_state(lab.pod(), |state| state.aliases.contains_key("second")).await;
    assert!(Arc::ptr_eq(&before.aliases["first"], &after.aliases["first"]));

    lab.wait_for("watched", || (lab.objects.aliases.all().len() == 2).then_some(())).await;
    let nothing_else = Notify::new();
    let mut pass = Box::pin(lab.objects.next_change(&nothing_else, DEADLINE * 2));
    assert!((&mut pass).now_or_never().is_none());
    let declare = |target: &mut AliasTarget| {
        target.data_stream = Some(Default::default());
        Ok::<_, ()>(())
    };
    lab.pod().update_alias("stream", declare).await.unwrap().unwrap();
    tokio::time::timeout(DEADLINE, pass).await.unwrap();
}
