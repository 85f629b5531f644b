//! The [`Store`] implementation on the Kubernetes API server.

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, future::BoxFuture, stream::BoxStream};
use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference, Pod};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, PostParams, Preconditions},
    runtime::{
        events::{self, EventType, Recorder},
        watcher,
    },
};
use sakuin_crds::{
    ObjectEvent, SearchAlias, SearchCluster, SearchIndex, SearchIndexTemplate, ShardMap, keys,
    takeover::FIELD_MANAGER,
};
use sakuin_crds::{SearchRepository, SearchScript, SearchSnapshot, SearchSnapshotSchedule};
use serde_json::Value;

use crate::{Event, Kind, Part, Request, Result, Store, StoreError, api::name_of, word_lists};

/// A call can be more than one request, or a list.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// The API refuses longer notes.
const MAX_NOTE_BYTES: usize = 1024;

pub struct KubernetesStore {
    client: Client,
    namespace: String,
    recorder: Recorder,
}

impl KubernetesStore {
    pub fn new(client: Client, namespace: &str) -> Self {
        let recorder = Recorder::new(client.clone(), "sakuin-operator".into());
        Self { client, namespace: namespace.into(), recorder }
    }

    /// Connects to the namespace of the pod's service account, or of the kubeconfig's context.
    pub async fn connect() -> Result<Self> {
        let client = crate::kube_client().await?;
        Ok(Self::new(client.clone(), client.default_namespace()))
    }

    fn api(&self, kind: Kind) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.namespace, &resource(kind))
    }

    async fn send(&self, request: Request) -> Result<Value> {
        let post =
            PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() };
        let object = match request {
            Request::Get { kind, name } => self.api(kind).get(&name).await?,
            Request::Versions { kind } => {
                let all = self.api(kind).list_metadata(&ListParams::default()).await?.into_iter();
                return Ok(all.map(|it| (it.name_any(), it.resource_version())).collect());
            }
            Request::Create { kind, object } => {
                let created =
                    self.api(kind).create(&post, &serde_json::from_value(object)?).await?;
                if kind == Kind::ShardMap {
                    self.disable_managed_fields(created, &post).await
                } else {
                    created
                }
            }
            Request::Replace { kind, part, object } => {
                let name = name_of(&object).to_owned();
                let object = serde_json::from_value(object)?;
                match part {
                    Part::Main => self.api(kind).replace(&name, &post, &object).await?,
                    Part::Status => self.api(kind).replace_status(&name, &post, &object).await?,
                }
            }
            Request::Delete { kind, name, version } => {
                let unchanged = Preconditions { resource_version: Some(version), uid: None };
                let params = DeleteParams::default().preconditions(unchanged);
                self.api(kind).delete(&name, &params).await?;
                return Ok(Value::Null);
            }
            Request::Record { kind, name, uid, note } => {
                self.record(kind, name, uid, note).await?;
                return Ok(Value::Null);
            }
            Request::ReadWordLists { config_map, paths } => {
                return self.read_word_lists(config_map, paths).await;
            }
        };
        Ok(serde_json::to_value(object)?)
    }

    async fn read_word_lists(
        &self,
        name: Option<String>,
        paths: BTreeSet<String>,
    ) -> Result<Value> {
        let Some(name) = name else {
            let why = "the SearchCluster has no spec.wordListConfigMap";
            return Ok(word_lists::reply(paths, |_| Err(why.into())));
        };
        let api = Api::<ConfigMap>::namespaced(self.client.clone(), &self.namespace);
        let data = api.get_opt(&name).await?.map(|it| it.data.unwrap_or_default());
        Ok(word_lists::reply(paths, |path| match &data {
            Some(data) => word_lists::from_config_map(&name, data, path),
            None => Err(format!("there is no ConfigMap [{name}]")),
        }))
    }

    /// Turns off `managedFields` for a `ShardMap`. Tracking them takes over a quarter of the API
    /// server's work for each write in a failover. Only an update of the whole object can turn them
    /// off.
    async fn disable_managed_fields(
        &self,
        mut map: DynamicObject,
        post: &PostParams,
    ) -> DynamicObject {
        map.metadata.managed_fields = Some(vec![Default::default()]);
        self.api(Kind::ShardMap).replace(&map.name_any(), post, &map).await.unwrap_or(map)
    }

    async fn record(
        &self,
        kind: Kind,
        name: String,
        uid: String,
        mut note: ObjectEvent,
    ) -> Result<()> {
        let ApiResource { api_version, kind, .. } = resource(kind);
        let about = ObjectReference {
            api_version: Some(api_version),
            kind: Some(kind),
            namespace: Some(self.namespace.clone()),
            name: Some(name),
            uid: Some(uid),
            ..ObjectReference::default()
        };
        note.message.truncate(note.message.floor_char_boundary(MAX_NOTE_BYTES));
        let event = events::Event {
            type_: if note.warning { EventType::Warning } else { EventType::Normal },
            // The recorder folds events with the same action into the first, whatever they say.
            action: format!("{}-{:08x}", note.reason, crc32fast::hash(note.message.as_bytes())),
            reason: note.reason,
            note: Some(note.message),
            secondary: None,
        };
        Ok(self.recorder.publish(&event, &about).await?)
    }
}

impl Store for KubernetesStore {
    fn call(&self, request: Request) -> BoxFuture<'_, Result<Value>> {
        Box::pin(async move {
            let answer = tokio::time::timeout(CALL_TIMEOUT, self.send(request)).await;
            let late = |_| StoreError::Unavailable("the API server did not answer".into());
            answer.map_err(late)?
        })
    }

    fn watch(&self, kind: Kind) -> BoxStream<'static, Event> {
        let mut config = crate::watch_config();
        if kind == Kind::Pod {
            config = config.labels(keys::CLUSTER);
        }
        let events = watcher(self.api(kind), config).boxed();
        futures::stream::unfold(events, move |mut events| async move {
            Some((next_event(kind, &mut events).await?, events))
        })
        .boxed()
    }
}

async fn next_event(
    kind: Kind,
    events: &mut BoxStream<'static, watcher::Result<watcher::Event<DynamicObject>>>,
) -> Option<Event> {
    let json = |object| serde_json::to_value(object).unwrap_or_default();
    let mut listed = Vec::new();
    loop {
        match events.next().await? {
            Ok(watcher::Event::Init) => listed.clear(),
            Ok(watcher::Event::InitApply(object)) => listed.push(json(object)),
            Ok(watcher::Event::InitDone) => return Some(Event::Listed(listed)),
            Ok(watcher::Event::Apply(object)) => return Some(Event::Applied(json(object))),
            Ok(watcher::Event::Delete(object)) => return Some(Event::Deleted(json(object))),
            Err(error) => {
                // No growing back-off: a failover may be waiting for the API server to return.
                tracing::warn!(?kind, %error, "the watch failed, and will be retried");
                tokio::time::sleep(Duration::from_millis(rand::random_range(500..2000))).await;
            }
        }
    }
}

fn resource(kind: Kind) -> ApiResource {
    match kind {
        Kind::SearchCluster => ApiResource::erase::<SearchCluster>(&()),
        Kind::SearchIndex => ApiResource::erase::<SearchIndex>(&()),
        Kind::SearchAlias => ApiResource::erase::<SearchAlias>(&()),
        Kind::SearchIndexTemplate => ApiResource::erase::<SearchIndexTemplate>(&()),
        Kind::SearchRepository => ApiResource::erase::<SearchRepository>(&()),
        Kind::SearchScript => ApiResource::erase::<SearchScript>(&()),
        Kind::SearchSnapshot => ApiResource::erase::<SearchSnapshot>(&()),
        Kind::SearchSnapshotSchedule => ApiResource::erase::<SearchSnapshotSchedule>(&()),
        Kind::ShardMap => ApiResource::erase::<ShardMap>(&()),
        Kind::Pod => ApiResource::erase::<Pod>(&()),
    }
}

impl From<kube::Error> for StoreError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.is_not_found() => Self::NotFound,
            kube::Error::Api(status) if status.is_already_exists() => Self::AlreadyExists,
            kube::Error::Api(status) if status.is_conflict() => Self::Conflict,
            kube::Error::Api(status) if matches!(status.code, 400 | 413 | 422) => {
                Self::Invalid(status.message)
            }
            kube::Error::Api(status) if status.code == 429 => Self::Throttled,
            kube::Error::Api(status) => Self::Unavailable(status.message),
            other => Self::Unavailable(other.to_string()),
        }
    }
}
