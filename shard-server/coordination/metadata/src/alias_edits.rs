//! Collects and applies changes to the members of aliases. All that one request does to one alias
//! is a single write to the state store, so an alias swap is atomic.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sakuin_cluster::{AliasMember, AliasProperties, AliasTarget, IndexUuid};
use sakuin_context::store_error;
use sakuin_dsl::json::{is_pattern, matches_pattern};
use sakuin_dsl::names::{check_alias_name, invalid_alias_name};
use sakuin_dsl::{Error, Result};
use sakuin_series::check_alias_members;
use sakuin_state::{Index, State, Stream, expand_date_math};

use crate::MetadataService;
use crate::acknowledge::{Change, partially_applied};

/// Keeps a request's work bounded.
const MAX_EDITS: usize = 100_000;

/// A change to one member of an alias.
#[derive(Clone)]
enum MemberEdit {
    Add(AliasMember),
    Remove,
    /// Removes the member only if it has this UUID, so that a newer index of the same name stays.
    RemoveDeleted(IndexUuid),
}

type MemberEdits = BTreeMap<String, MemberEdit>;

/// Pending changes to aliases: for each alias, the edits by index name.
#[derive(Clone, Default)]
pub struct AliasEdits {
    by_alias: BTreeMap<String, MemberEdits>,
    /// The indices that are about to be deleted, whose names aliases may take.
    replaced: BTreeSet<String>,
    count: usize,
}

fn has_additions(edits: &MemberEdits) -> bool {
    edits.values().any(|edit| matches!(edit, MemberEdit::Add(_)))
}

impl AliasEdits {
    /// Edits that remove `indices` from the aliases that they were added to through REST.
    pub fn removing_indices(service: &MetadataService, indices: &[Arc<Index>]) -> Self {
        let state = service.context.state();
        let memberships = state.aliases_of(indices).into_values().flatten();
        Self::removing(memberships.filter(|(alias, member)| {
            member.uuid.is_some() && service.store.check_alias_is_undeclared(alias).is_ok()
        }))
    }

    /// Edits that remove `streams` from every alias that is not declared in a manifest.
    pub(crate) fn removing_streams(service: &MetadataService, streams: &[&Stream]) -> Self {
        let state = service.context.state();
        let memberships = streams.iter().flat_map(|it| state.aliases_of_stream(it.name()));
        Self::removing(
            memberships.filter(|(alias, _)| service.store.check_alias_is_undeclared(alias).is_ok()),
        )
    }

    fn removing<'a>(memberships: impl Iterator<Item = (&'a Arc<str>, &'a AliasMember)>) -> Self {
        let mut edits = Self::default();
        for (alias, member) in memberships {
            let edit = member.uuid.clone().map_or(MemberEdit::Remove, MemberEdit::RemoveDeleted);
            edits.by_alias.entry(alias.to_string()).or_default().insert(member.index.clone(), edit);
        }
        edits
    }

    /// Edits that add a new index or data stream to `aliases`.
    pub fn adding(
        service: &MetadataService,
        name: &str,
        aliases: BTreeMap<String, AliasProperties>,
    ) -> Result<Self> {
        let (state, mut edits) = (service.context.state(), Self::default());
        for (alias, properties) in aliases {
            edits.add(&alias, AliasMember { index: name.into(), uuid: None, properties })?;
        }
        edits.check(service, |alias| alias == name || state.index(alias).is_some())?;
        Ok(edits)
    }

    pub(crate) fn add(&mut self, alias: &str, member: AliasMember) -> Result<()> {
        let alias = expand_date_math(alias)?;
        check_alias_name(&alias)?;
        self.set(&alias, member.index.clone(), MemberEdit::Add(member))
    }

    /// Sets the UUID of every added member, once its index has been created.
    pub fn for_index(mut self, uuid: &IndexUuid) -> Self {
        for edit in self.by_alias.values_mut().flat_map(BTreeMap::values_mut) {
            if let MemberEdit::Add(member) = edit {
                member.uuid = Some(uuid.clone());
            }
        }
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The aliases that are edited.
    pub(crate) fn aliases(&self) -> impl Iterator<Item = &String> {
        self.by_alias.keys()
    }

    /// Whether the index `name` is about to be deleted, so that an alias may take its name.
    pub(crate) fn replaces(&self, name: &str) -> bool {
        self.replaced.contains(name)
    }

    /// Only the edits of the aliases that `others` edits too.
    pub fn shared_with(&self, others: &Self) -> Self {
        let mut shared = self.clone();
        shared.by_alias.retain(|alias, _| others.by_alias.contains_key(alias));
        shared
    }

    /// Removes indices that are about to be deleted from the aliases that gain members. It happens
    /// in the same write, so that no alias ever has both the old and the new index.
    pub(crate) fn replace(&mut self, state: &State, to_delete: &[Arc<Index>]) {
        self.replaced = to_delete.iter().map(|index| index.name().to_owned()).collect();
        for (alias, edits) in self.by_alias.iter_mut().filter(|(_, edits)| has_additions(edits)) {
            let names = state.alias_members(alias).map(|(index, _)| index.name());
            for name in names.filter(|name| self.replaced.contains(*name)) {
                edits.insert(name.to_owned(), MemberEdit::Remove);
            }
        }
    }

    fn set(&mut self, alias: &str, index: String, edit: MemberEdit) -> Result<()> {
        self.count += 1;
        if self.count > MAX_EDITS {
            return Err(Error::illegal_argument(format!(
                "more than {MAX_EDITS} changes to aliases"
            )));
        }
        self.by_alias.entry(alias.into()).or_default().insert(index, edit);
        Ok(())
    }

    /// Removes an index or stream from the aliases that match, and returns whether there were any.
    pub(crate) fn remove(
        &mut self,
        state: &State,
        member: &AliasMember,
        patterns: &[String],
    ) -> Result<bool> {
        let matches = |alias: &str| {
            let is_match = |it: &str| it == "_all" || matches_pattern(it, alias);
            let last_match = patterns.iter().rev().find_map(|it| match it.strip_prefix('-') {
                Some(excluded) => is_match(excluded).then_some(false),
                None => is_match(it).then_some(true),
            });
            last_match == Some(true)
        };
        let is_it = |it: &AliasMember| {
            it.index == member.index && (it.uuid.is_none() || it.uuid == member.uuid)
        };
        let has_it = |alias: &&str| {
            state.stored_members(alias).any(is_it)
                || self.by_alias.get(*alias).is_some_and(|edits| edits.contains_key(&member.index))
        };
        let candidates: BTreeSet<_> = match patterns.iter().any(|it| it == "_all" || is_pattern(it))
        {
            true => {
                let stored = state.cluster.aliases.keys().map(|name| &**name);
                stored.chain(self.by_alias.keys().map(String::as_str)).filter(has_it).collect()
            }
            false => patterns.iter().map(String::as_str).filter(has_it).collect(),
        };
        let names: Vec<_> =
            candidates.into_iter().filter(|it| matches(it)).map(str::to_owned).collect();
        names
            .iter()
            .try_for_each(|alias| self.set(alias, member.index.clone(), MemberEdit::Remove))?;
        Ok(!names.is_empty())
    }

    /// A dry run on this node's state, so that an invalid request changes nothing.
    pub(crate) fn check(
        &self,
        service: &MetadataService,
        is_index: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let state = service.context.state();
        for (alias, edits) in &self.by_alias {
            if has_additions(edits) && is_index(alias) {
                return Err(index_name_clash(alias));
            }
            service
                .store
                .check_alias_is_undeclared(alias)
                .map_err(|error| store_error(alias, error))?;
            let indices = state.alias_members(alias).map(|(_, member)| member);
            let members = indices.chain(state.alias_streams(alias).map(|(_, member)| member));
            let data_stream = state.stream(alias).map(|stream| stream.options.clone());
            let mut target =
                AliasTarget { members: members.cloned().collect(), data_stream, retention: None };
            edit_members(alias, &mut target, edits)?;
            let is_stream = |member: &&AliasMember| state.stream(&member.index).is_some();
            let indices = target.members.iter().filter(|it| state.index(&it.index).is_some());
            if indices.count() > 0 && target.members.iter().filter(is_stream).count() > 0 {
                let reason =
                    format!("alias [{alias}] cannot point to both data streams and indices");
                return Err(Error::illegal_argument(reason));
            }
        }
        Ok(())
    }

    /// Aliases that gain members are written first, so an index that moves between two is always
    /// in one of them.
    pub async fn apply(&self, service: &MetadataService) -> Result<Vec<Change>> {
        let (gaining, others): (Vec<_>, Vec<_>) =
            self.by_alias.iter().partition(|(_, edits)| has_additions(edits));
        let mut changes = Vec::new();
        for (alias, edits) in gaining.into_iter().chain(others) {
            match self.write(service, alias, edits).await {
                Ok(change) => changes.push(change),
                Err(error) if changes.is_empty() => return Err(error),
                Err(error) => return Err(partially_applied(error)),
            }
        }
        Ok(changes)
    }

    async fn write(
        &self,
        service: &MetadataService,
        alias: &str,
        edits: &MemberEdits,
    ) -> Result<Change> {
        let mut is_new = false;
        let update = service.store.update_alias(alias, |target| {
            is_new = target.members.is_empty();
            edit_members(alias, target, edits)
        });
        let written = update.await.map_err(|error| store_error(alias, error))??;
        if is_new && written.exists && !self.replaced.contains(alias) {
            service.undo_if_index_exists(alias).await?;
        }
        Ok(Change::Alias(alias.into(), written.into()))
    }
}

fn index_name_clash(alias: &str) -> Error {
    invalid_alias_name(alias, "an index exists with the same name as the alias")
}

fn edit_members(
    alias: &str,
    AliasTarget { members, data_stream, .. }: &mut AliasTarget,
    edits: &MemberEdits,
) -> Result<()> {
    if data_stream.is_some() {
        return Err(invalid_alias_name(
            alias,
            "a data stream exists with the same name as the alias",
        ));
    }
    members.retain(|member| match edits.get(&member.index) {
        Some(MemberEdit::RemoveDeleted(uuid)) => member.uuid.as_ref() != Some(uuid),
        edit => edit.is_none(),
    });
    members.extend(edits.values().filter_map(|edit| match edit {
        MemberEdit::Add(member) => Some(member.clone()),
        MemberEdit::Remove | MemberEdit::RemoveDeleted(_) => None,
    }));
    members.sort_by(|a, b| a.index.cmp(&b.index));
    check_alias_members(alias, members)
}

impl MetadataService {
    /// Deletes a just-created alias or data stream, and fails, if an index took its name first. The
    /// operator refuses any index that comes later.
    pub(crate) async fn undo_if_index_exists(&self, name: &str) -> Result<()> {
        if !self.store.has_index(name).await.map_err(|error| store_error(name, error))? {
            return Ok(());
        }
        let undo = self.store.update_alias(name, |target| {
            *target = AliasTarget::default();
            Ok::<_, Error>(())
        });
        undo.await.map_err(|error| store_error(name, error))??;
        Err(index_name_clash(name))
    }
}
