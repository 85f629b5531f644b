//! `SearchAlias` objects: reading them into the state, and changing them for REST calls.

use std::{collections::BTreeMap, sync::Arc};

use sakuin_cluster::{AliasMember, AliasMeta};
use sakuin_crds::{SearchAlias, SearchAliasSpec, keys};

use super::{ClusterStore, Objects, indices::made_name};
use crate::{Object, Part, Result, StoreError, Stored};

/// Some writer wins every round, so this many are lost only among as many rivals.
const MAX_ATTEMPTS: usize = 64;

impl Objects {
    /// The object that holds each alias name of this cluster: the oldest that claims it.
    fn alias_holders(&self) -> BTreeMap<String, Arc<Stored<SearchAlias>>> {
        let mut objects = self.aliases.all();
        objects.retain(|object| object.is_in(&self.cluster));
        objects.sort_by(|a, b| b.metadata.creation_timestamp.cmp(&a.metadata.creation_timestamp));
        objects.into_iter().map(|object| (object.alias_name().to_owned(), object)).collect()
    }

    pub(super) fn alias_metas(&self) -> BTreeMap<Arc<str>, Arc<AliasMeta>> {
        let metas = self.alias_holders().into_values().map(|object| meta(&object));
        metas.map(|meta| (meta.name.clone(), Arc::new(meta))).collect()
    }
}

impl ClusterStore {
    /// Fails if REST may not change this alias.
    pub fn check_alias_is_undeclared(&self, name: &str) -> Result<()> {
        self.objects.alias_holders().get(name).map_or(Ok(()), |holder| refuse_if_declared(holder))
    }

    /// Changes the members of an alias by compare-and-swap. It is created with its first member,
    /// and deleted with its last.
    ///
    /// `change` runs again after each conflict, and its error leaves the alias as it was. Returns
    /// what the Store confirmed, which for a deleted alias is its last version with no members.
    pub async fn update_alias<E>(
        &self,
        name: &str,
        mut change: impl FnMut(&mut Vec<AliasMember>) -> std::result::Result<(), E>,
    ) -> Result<std::result::Result<AliasMeta, E>> {
        let Objects { aliases, cluster, .. } = &*self.objects;
        let holder = self.objects.alias_holders().remove(name);
        let object_name =
            holder.map_or_else(|| made_name(cluster, name), |it| it.object_name().into());
        for _ in 0..MAX_ATTEMPTS {
            let old = match aliases.fetch(&object_name).await {
                Ok(old) if old.alias_name() == name && old.is_in(cluster) => Some(old),
                Ok(_) => {
                    return Err(StoreError::Invalid(format!(
                        "SearchAlias [{object_name}] is in the way"
                    )));
                }
                Err(StoreError::NotFound) => None,
                Err(error) => return Err(error),
            };
            let mut members = old.as_ref().map(|old| old.spec.members.clone()).unwrap_or_default();
            if let Err(refusal) = change(&mut members) {
                return Ok(Err(refusal));
            }
            match self.write_alias(&object_name, name, old, members).await {
                Err(StoreError::Conflict | StoreError::AlreadyExists | StoreError::NotFound) => {}
                written => return written.map(Ok),
            }
        }
        Err(StoreError::Conflict)
    }

    async fn write_alias(
        &self,
        object_name: &str,
        name: &str,
        old: Option<Arc<Stored<SearchAlias>>>,
        members: Vec<AliasMember>,
    ) -> Result<AliasMeta> {
        let Objects { aliases, cluster, .. } = &*self.objects;
        let Some(old) = old else {
            if members.is_empty() {
                return Ok(AliasMeta { name: name.into(), version: 0, members });
            }
            let spec = SearchAliasSpec {
                cluster: Some(cluster.clone()),
                alias_name: Some(name.into()),
                members,
            };
            let mut object = SearchAlias::new(object_name, spec);
            object.metadata.labels = Some([(keys::CREATED_BY_REST.into(), "true".into())].into());
            return Ok(meta(&*aliases.create(&object).await?));
        };
        if members == old.spec.members {
            return Ok(meta(&old));
        }
        refuse_if_declared(&old)?;
        if members.is_empty() {
            aliases.delete(&old).await?;
            return Ok(AliasMeta { members, ..meta(&old) });
        }
        let mut new = SearchAlias::clone(&old);
        new.spec.members = members;
        Ok(meta(&*aliases.replace(&old, Part::Main, &new).await?))
    }
}

fn meta(object: &Stored<SearchAlias>) -> AliasMeta {
    let (name, members) = (object.alias_name().into(), object.spec.members.clone());
    AliasMeta { name, version: object.version(), members }
}

fn refuse_if_declared(object: &SearchAlias) -> Result<()> {
    if object.is_declared() {
        let what = format!("alias [{}]", object.alias_name());
        return Err(StoreError::Declared {
            kind: SearchAlias::KIND,
            object: object.object_name().into(),
            what,
        });
    }
    Ok(())
}
