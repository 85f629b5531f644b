//! Aliases and templates: objects that clients know by names of their own.

use std::{collections::BTreeMap, sync::Arc};

use sakuin_cluster::{AliasMeta, AliasTarget, Template, TemplateKey, TemplateMeta};
use sakuin_crds::names::made_name;
use sakuin_crds::{
    ObjectMeta, SearchAlias, SearchIndexTemplate, SearchIndexTemplateSpec, is_declared, undeclared,
};

use super::{ClusterStore, Objects};
use crate::{Cache, Object, Part, Result, StoreError, Stored};

/// Some writer wins every round, so this many are lost only among as many rivals.
const MAX_ATTEMPTS: usize = 64;

/// What the Store confirmed: the version of an object, or its last if it no longer exists.
#[derive(Clone, Copy, Debug)]
pub struct Written {
    pub version: u64,
    pub exists: bool,
}

impl ClusterStore {
    /// Fails if REST may not change this alias.
    pub fn check_alias_is_undeclared(&self, name: &str) -> Result<()> {
        let holder = holders(&self.objects.aliases, &self.objects.cluster).remove(name);
        holder.map_or(Ok(()), |holder| refuse_if_declared(&**holder))
    }

    /// Fails if REST may not change this template.
    pub fn check_template_is_undeclared(&self, key: &TemplateKey) -> Result<()> {
        let holder = holders(&self.objects.templates, &self.objects.cluster).remove(key);
        holder.map_or(Ok(()), |holder| refuse_if_declared(&**holder))
    }

    /// Changes an alias or data stream by compare-and-swap. It exists for as long as it stands for
    /// something.
    ///
    /// `change` runs again after each conflict, and its error leaves the alias as it was.
    pub async fn update_alias<E>(
        &self,
        name: &str,
        mut change: impl FnMut(&mut AliasTarget) -> std::result::Result<(), E>,
    ) -> Result<std::result::Result<Written, E>> {
        update(&self.objects.aliases, &self.objects.cluster, name.to_owned(), |old| {
            let mut target = old.cloned().unwrap_or_default();
            change(&mut target).map(|()| Some(target).filter(|it| *it != AliasTarget::default()))
        })
        .await
    }

    /// Replaces a template by compare-and-swap, or with `None` deletes it.
    pub async fn update_template<E>(
        &self,
        key: &TemplateKey,
        change: impl FnMut(Option<&Template>) -> std::result::Result<Option<Template>, E>,
    ) -> Result<std::result::Result<Written, E>> {
        update(&self.objects.templates, &self.objects.cluster, key.clone(), change).await
    }
}

impl Objects {
    pub(super) fn alias_metas(&self) -> BTreeMap<Arc<str>, Arc<AliasMeta>> {
        let metas = holders(&self.aliases, &self.cluster).into_iter().map(|(name, it)| AliasMeta {
            name: name.into(),
            version: it.version(),
            target: it.content().clone(),
        });
        metas.map(|meta| (meta.name.clone(), Arc::new(meta))).collect()
    }

    pub(super) fn template_metas(&self) -> BTreeMap<TemplateKey, Arc<TemplateMeta>> {
        let metas = holders(&self.templates, &self.cluster).into_iter().map(|(key, it)| {
            (key, Arc::new(TemplateMeta { version: it.version(), template: it.content().clone() }))
        });
        metas.collect()
    }
}

pub(super) trait Named: Object {
    type Key: Ord + Clone;
    type Content: PartialEq;

    fn build(metadata: ObjectMeta, cluster: &str, key: Self::Key, content: Self::Content) -> Self;
    /// The key, as a message or an object's name gives it.
    fn describe(key: &Self::Key) -> String;
    fn client_key(&self) -> Self::Key;
    fn cluster(&self) -> Option<&str>;
    fn content(&self) -> &Self::Content;

    fn is_in(&self, cluster: &str) -> bool {
        self.cluster().is_none_or(|named| named == cluster)
    }
}

impl Named for SearchAlias {
    type Key = String;
    type Content = AliasTarget;

    fn build(metadata: ObjectMeta, cluster: &str, name: String, target: AliasTarget) -> Self {
        Self { metadata, ..Self::undeclared(cluster, &name, target) }
    }

    fn describe(name: &String) -> String {
        format!("alias [{name}]")
    }

    fn client_key(&self) -> String {
        self.alias_name().into()
    }

    fn cluster(&self) -> Option<&str> {
        self.spec.cluster.as_deref()
    }

    fn content(&self) -> &Self::Content {
        &self.spec.target
    }
}

impl Named for SearchIndexTemplate {
    type Key = TemplateKey;
    type Content = Template;

    fn build(metadata: ObjectMeta, cluster: &str, key: TemplateKey, template: Template) -> Self {
        let (cluster, template_name, kind) = (Some(cluster.into()), Some(key.name), key.kind);
        let spec = SearchIndexTemplateSpec { cluster, template_name, kind, template };
        Self { metadata, spec, status: None }
    }

    fn describe(key: &TemplateKey) -> String {
        format!("{} template [{}]", format!("{:?}", key.kind).to_lowercase(), key.name)
    }

    fn client_key(&self) -> TemplateKey {
        self.key()
    }

    fn cluster(&self) -> Option<&str> {
        self.spec.cluster.as_deref()
    }

    fn content(&self) -> &Template {
        &self.spec.template
    }
}

/// The object that holds each name in a cluster: the oldest that claims it.
pub(super) fn holders<T: Named>(
    cache: &Cache<T>,
    cluster: &str,
) -> BTreeMap<T::Key, Arc<Stored<T>>> {
    let mut objects = cache.all();
    objects.retain(|object| object.is_in(cluster));
    objects.sort_by(|a, b| b.metadata().creation_timestamp.cmp(&a.metadata().creation_timestamp));
    objects.into_iter().map(|object| (object.client_key(), object)).collect()
}

/// A new object's name follows from its key, so that the Store decides a race.
pub(super) async fn update<T: Named, E>(
    cache: &Cache<T>,
    cluster: &str,
    key: T::Key,
    mut change: impl FnMut(Option<&T::Content>) -> std::result::Result<Option<T::Content>, E>,
) -> Result<std::result::Result<Written, E>> {
    let holder = holders(cache, cluster).remove(&key).map(|it| it.object_name().to_owned());
    let name = holder.unwrap_or_else(|| made_name(cluster, &T::describe(&key)));
    let fresh = undeclared(name.clone());
    for _ in 0..MAX_ATTEMPTS {
        let old = match cache.fetch(&name).await {
            Ok(old) if old.client_key() == key && old.is_in(cluster) => Some(old),
            Ok(_) => {
                return Err(StoreError::Invalid(format!("{:?} [{name}] is in the way", T::KIND)));
            }
            Err(StoreError::NotFound) => None,
            Err(error) => return Err(error),
        };
        let content = match change(old.as_ref().map(|old| old.content())) {
            Ok(content) => content,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let metadata = old.as_ref().map_or(&fresh, |old| old.metadata()).clone();
        let new = content.map(|content| T::build(metadata, cluster, key.clone(), content));
        match write(cache, old.as_deref(), new).await {
            Err(StoreError::Conflict | StoreError::AlreadyExists | StoreError::NotFound) => {}
            written => return written.map(Ok),
        }
    }
    Err(StoreError::Conflict)
}

async fn write<T: Named>(
    cache: &Cache<T>,
    old: Option<&Stored<T>>,
    new: Option<T>,
) -> Result<Written> {
    let version = match (old, &new) {
        (None, None) => 0,
        (None, Some(new)) => cache.create(new).await?.version(),
        (Some(old), Some(new)) if old.content() == new.content() => old.version(),
        (Some(old), Some(new)) => {
            refuse_if_declared(&**old)?;
            cache.replace(old, Part::Main, new).await?.version()
        }
        (Some(old), None) => {
            refuse_if_declared(&**old)?;
            cache.delete(old).await?;
            old.version()
        }
    };
    Ok(Written { version, exists: new.is_some() })
}

fn refuse_if_declared<T: Named>(object: &T) -> Result<()> {
    if is_declared(object.metadata()) {
        let what = T::describe(&object.client_key());
        return Err(StoreError::Declared {
            kind: T::KIND,
            object: object.object_name().into(),
            what,
        });
    }
    Ok(())
}
