//! The cluster as this node sees it, and the meaning of index names in it.

mod date_math;
mod index;
mod resolve;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use sakuin_cluster::{AliasMember, ClusterState, IndexUuid};

pub use date_math::expand_date_math;
pub use index::{Access, Index};
pub use resolve::{AliasUse, Destination, IndexOptions, Target};
pub(crate) use sakuin_dsl::names::{
    check_alias_name, check_index_name, invalid_alias_name, invalid_index_name,
};

/// A snapshot of the cluster. It can lag behind the Store.
#[derive(Default)]
pub struct State {
    pub cluster: Arc<ClusterState>,
    by_name: HashMap<Arc<str>, Arc<Index>>,
}

impl State {
    /// The state for `cluster`, sharing with `self` whatever has not changed.
    pub(crate) fn advance(&self, cluster: Arc<ClusterState>) -> Self {
        let indices = cluster.indices().map(|meta| {
            let index = match self.index(&meta.name) {
                Some(known) if Arc::ptr_eq(&known.meta, meta) => Arc::clone(known),
                known => Arc::new(Index::new(Arc::clone(meta), known.map(Arc::as_ref))),
            };
            (Arc::clone(&meta.name), index)
        });
        Self { by_name: indices.collect(), cluster }
    }

    /// The indices in the order of their names.
    pub fn indices(&self) -> impl Iterator<Item = &Arc<Index>> {
        self.cluster.indices().filter_map(|meta| self.index(&meta.name))
    }

    /// The index with exactly this name. Names from a client go through [`Self::resolve`].
    pub fn index(&self, name: &str) -> Option<&Arc<Index>> {
        self.by_name.get(name)
    }

    pub fn index_by_uuid(&self, uuid: &IndexUuid) -> Option<&Arc<Index>> {
        self.index(&self.cluster.index_by_uuid(uuid)?.name)
    }

    /// The members of an alias that exist. An alias with none is no alias.
    pub fn alias_members(
        &self,
        alias: &str,
    ) -> impl Iterator<Item = (&Arc<Index>, &AliasMember)> + use<'_> {
        let members = self.cluster.aliases.get(alias).into_iter().flat_map(|alias| &alias.members);
        members.filter_map(|member| {
            let index = self.index(&member.index).filter(|index| member.refers_to(&index.meta))?;
            Some((index, member))
        })
    }

    /// Each of `indices` by name, with the aliases that point to it.
    pub fn aliases_of<'a>(
        &'a self,
        indices: &'a [Arc<Index>],
    ) -> BTreeMap<&'a str, Vec<(&'a Arc<str>, &'a AliasMember)>> {
        let mut by_index: BTreeMap<_, _> =
            indices.iter().map(|it| (it.name(), Vec::new())).collect();
        for alias in self.cluster.aliases.keys() {
            for (index, member) in self.alias_members(alias) {
                if let Some(aliases) = by_index.get_mut(index.name()) {
                    aliases.push((alias, member));
                }
            }
        }
        by_index
    }

    pub fn is_alias(&self, name: &str) -> bool {
        self.alias_members(name).next().is_some()
    }
}
