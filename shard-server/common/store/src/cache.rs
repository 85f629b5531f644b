//! A typed cache of one kind of object, kept current by a watch (an informer), and
//! read-modify-write updates that retry on conflict.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use crate::api::{name_of, version_of};
use crate::{Event, Object, Part, Request, Result, Store, StoreError};

/// Some writer wins every round, so only as many concurrent writers can exhaust these.
const MAX_ATTEMPTS: u32 = 64;
/// A write that is throttled is given up after this many attempts.
const MAX_THROTTLED_ATTEMPTS: u32 = 8;

/// Waits before a throttled write is retried, for about the second that the API server asks.
pub async fn pause_after_throttling(attempt: u32) -> Result<()> {
    if attempt + 1 >= MAX_THROTTLED_ATTEMPTS {
        return Err(StoreError::Throttled);
    }
    tokio::time::sleep(sakuin_backoff::jitter(Duration::from_secs(1), rand::random())).await;
    Ok(())
}

/// A decoded object with its original JSON, which may have fields from a newer release.
#[derive(Debug)]
pub struct Stored<T> {
    object: T,
    text: String,
    version: u64,
}

impl<T> Stored<T> {
    /// Rises with every write of an object of this kind.
    pub fn version(&self) -> u64 {
        self.version
    }
}

impl<T> Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

pub struct Cache<T> {
    store: Arc<dyn Store>,
    shared: Arc<Shared<T>>,
    _watch: JoinSet<()>,
}

struct Shared<T> {
    contents: Mutex<Contents<T>>,
    listed: watch::Sender<bool>,
    changed: Arc<Notify>,
}

struct Contents<T> {
    objects: BTreeMap<String, Arc<Stored<T>>>,
    /// What each object that has changed was when the changes were last taken.
    before: BTreeMap<String, Option<Arc<Stored<T>>>>,
    /// The latest version that the watch has shown. An older reply must not enter the cache.
    watched: u64,
}

impl<T: Object> Cache<T> {
    /// Starts watching. `changed` is notified of every change.
    pub fn start(store: Arc<dyn Store>, changed: Arc<Notify>) -> Self {
        let contents = Contents { objects: BTreeMap::new(), before: BTreeMap::new(), watched: 0 };
        let listed = watch::Sender::new(false);
        let shared = Arc::new(Shared { contents: Mutex::new(contents), listed, changed });
        let (mut events, watcher) = (store.watch(T::KIND), shared.clone());
        let mut task = JoinSet::new();
        task.spawn(async move {
            while let Some(event) = events.next().await {
                watcher.apply(event);
            }
        });
        Self { store, shared, _watch: task }
    }

    /// Waits for the first listing.
    pub async fn listed(&self) {
        // The sender is ours, so it cannot have been dropped.
        let _ = self.shared.listed.subscribe().wait_for(|listed| *listed).await;
    }

    pub fn get(&self, name: &str) -> Option<Arc<Stored<T>>> {
        self.shared.contents.lock().objects.get(name).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Stored<T>>> {
        self.shared.contents.lock().objects.values().cloned().collect()
    }

    /// The first object, in the order of their names, that passes `test`.
    pub fn find(&self, test: impl Fn(&T) -> bool) -> Option<Arc<Stored<T>>> {
        self.shared.contents.lock().objects.values().find(|it| test(it)).cloned()
    }

    /// The names that have changed since the last call, each with what it was then.
    pub fn take_changes(&self) -> BTreeMap<String, Option<Arc<Stored<T>>>> {
        std::mem::take(&mut self.shared.contents.lock().before)
    }

    /// Reads the latest version from the state store itself.
    pub async fn fetch(&self, name: &str) -> Result<Arc<Stored<T>>> {
        self.call(name, Request::Get { kind: T::KIND, name: name.into() }).await
    }

    /// Brings one object up to date, whether or not it exists.
    pub async fn refresh(&self, name: &str) -> Result<Option<Arc<Stored<T>>>> {
        match self.fetch(name).await {
            Err(StoreError::NotFound) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Brings every object up to date, and reads only those that the watch is behind on.
    pub async fn refresh_all(&self) -> Result<()> {
        let known = self.all();
        let latest = self.store.call(Request::Versions { kind: T::KIND }).await?;
        for gone in known.iter().filter(|it| latest.get(it.object_name()).is_none()) {
            self.shared.forget(gone.object_name(), gone.version);
        }
        for (name, version) in latest.as_object().into_iter().flatten() {
            let version = version.as_str().and_then(|version| version.parse().ok());
            if self.get(name).map(|known| known.version) < version {
                match self.refresh(name).await {
                    // The watch skips an undecodable object too.
                    Ok(_) | Err(StoreError::Invalid(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    pub async fn create(&self, object: &T) -> Result<Arc<Stored<T>>> {
        let request = Request::Create { kind: T::KIND, object: object.to_json()? };
        self.call(object.object_name(), request).await
    }

    /// One compare-and-swap.
    pub async fn replace(&self, old: &Stored<T>, part: Part, new: &T) -> Result<Arc<Stored<T>>> {
        let mut object = parse(&old.text)?;
        overlay(&mut object, &old.object.to_json()?, new.to_json()?);
        self.call(old.object_name(), Request::Replace { kind: T::KIND, part, object }).await
    }

    pub async fn delete(&self, old: &Stored<T>) -> Result<()> {
        let (name, version) = (old.object_name().to_owned(), old.version.to_string());
        match self.store.call(Request::Delete { kind: T::KIND, name, version }).await {
            Ok(_) | Err(StoreError::NotFound) => {
                self.shared.forget(old.object_name(), old.version);
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    /// Runs `change` until the state store confirms that it ran on the latest version, whether or
    /// not it changed anything. Returns its last result, and the object after it.
    pub async fn update<R>(
        &self,
        name: &str,
        part: Part,
        mut change: impl FnMut(&mut T) -> R,
    ) -> Result<(R, Arc<Stored<T>>)> {
        let mut cached = self.get(name);
        for attempt in 0..MAX_ATTEMPTS {
            let is_latest = cached.is_none();
            let old = match cached.take() {
                Some(old) => old,
                None => self.fetch(name).await?,
            };
            let mut new = old.object.clone();
            let answer = change(&mut new);
            if new == old.object {
                if is_latest {
                    return Ok((answer, old));
                }
                continue;
            }
            match self.replace(&old, part, &new).await {
                Err(StoreError::Conflict) if attempt < 2 => {}
                Err(StoreError::Conflict) => {
                    let pause = rand::random_range(..u64::from(attempt) * 2);
                    tokio::time::sleep(Duration::from_millis(pause)).await;
                }
                Err(StoreError::Throttled) => pause_after_throttling(attempt).await?,
                result => return Ok((answer, result?)),
            }
        }
        Err(StoreError::Conflict)
    }

    /// Caches the reply too, so that a writer reads its own writes without waiting for the watch.
    async fn call(&self, name: &str, request: Request) -> Result<Arc<Stored<T>>> {
        let known = self.get(name).map(|known| known.version);
        let answer = self.store.call(request).await;
        if let (Err(StoreError::NotFound), Some(version)) = (&answer, known) {
            self.shared.forget(name, version);
        }
        let stored = decode(answer?)?;
        let mut contents = self.shared.contents.lock();
        if stored.version > contents.watched && contents.put_if_newer(&stored) {
            self.shared.changed.notify_one();
        }
        Ok(stored)
    }
}

impl<T: Object> Shared<T> {
    fn apply(&self, event: Event) {
        match event {
            Event::Listed(objects) => self.replace_all(objects),
            Event::Applied(object) => {
                let version = version_of(&object);
                let stored = decode_or_skip(object);
                let mut contents = self.contents.lock();
                contents.watched = version;
                if stored.is_some_and(|stored| contents.put_if_newer(&stored)) {
                    self.changed.notify_one();
                }
            }
            Event::Deleted(object) => {
                self.contents.lock().watched = version_of(&object);
                self.forget(name_of(&object), version_of(&object));
            }
        }
    }

    /// Takes a listing whatever its versions: they go backwards when etcd is restored.
    fn replace_all(&self, objects: Vec<Value>) {
        let names: BTreeSet<_> = objects.iter().map(|object| name_of(object).to_owned()).collect();
        let watched = objects.iter().map(version_of).max().unwrap_or_default();
        let decoded: Vec<_> = objects.into_iter().filter_map(decode_or_skip::<T>).collect();
        let mut contents = self.contents.lock();
        contents.watched = watched;
        let gone: Vec<_> =
            contents.objects.keys().filter(|it| !names.contains(*it)).cloned().collect();
        for name in gone {
            contents.set(&name, None);
        }
        for stored in decoded {
            contents.set(stored.object_name(), Some(stored.clone()));
        }
        self.listed.send_replace(true);
        self.changed.notify_one();
    }

    fn forget(&self, name: &str, up_to_version: u64) {
        let mut contents = self.contents.lock();
        if contents.objects.get(name).is_some_and(|old| old.version <= up_to_version) {
            contents.set(name, None);
            self.changed.notify_one();
        }
    }
}

impl<T: Object> Contents<T> {
    fn put_if_newer(&mut self, new: &Arc<Stored<T>>) -> bool {
        let is_newer =
            self.objects.get(new.object_name()).is_none_or(|old| old.version < new.version);
        if is_newer {
            self.set(new.object_name(), Some(new.clone()));
        }
        is_newer
    }

    fn set(&mut self, name: &str, new: Option<Arc<Stored<T>>>) {
        let old = match new {
            Some(new) => self.objects.insert(name.into(), new),
            None => self.objects.remove(name),
        };
        self.before.entry(name.into()).or_insert(old);
    }
}

fn decode<T: Object>(mut value: Value) -> Result<Arc<Stored<T>>> {
    sakuin_crds::takeover::complete(&mut value);
    // Often the largest part of an object. A write without it leaves it as it is.
    if let Some(metadata) = value.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    let (text, version) = (value.to_string(), version_of(&value));
    let mut object = T::from_json(value)?;
    object.prepare();
    Ok(Arc::new(Stored { object, text, version }))
}

fn parse(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text)
}

/// One undecodable object must not stop a watch. Its last good version stays in the cache.
fn decode_or_skip<T: Object>(value: Value) -> Option<Arc<Stored<T>>> {
    let name = name_of(&value).to_owned();
    let skip = |error: &_| tracing::warn!(kind = ?T::KIND, name, %error, "skipping an object");
    decode(value).inspect_err(skip).ok()
}

/// Makes in `raw` the changes that lead from `old` to `new`, keeping fields that neither has.
fn overlay(raw: &mut Value, old: &Value, new: Value) {
    match (raw, old, new) {
        (Value::Object(raw), Value::Object(old), Value::Object(new)) => {
            raw.retain(|key, _| new.contains_key(key) || !old.contains_key(key));
            for (key, new) in new {
                let old = old.get(&key).unwrap_or(&Value::Null);
                overlay(raw.entry(key).or_insert(Value::Null), old, new);
            }
        }
        (Value::Array(raw), Value::Array(old), Value::Array(new))
            if raw.len() == old.len() && old.len() == new.len() =>
        {
            for ((raw, old), new) in raw.iter_mut().zip(old).zip(new) {
                overlay(raw, old, new);
            }
        }
        (raw, _, new) => *raw = new,
    }
}
