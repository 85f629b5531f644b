//! Changing aliases. All that one request does to one alias is a single write, so a swap is atomic.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use sakuin_cluster::{AliasMember, AliasProperties, AliasTarget, IndexUuid};
use sakuin_context::{NodeService, pool_error, store_error};
use sakuin_dsl::json::{is_pattern, matches_pattern};
use sakuin_dsl::names::{check_alias_name, invalid_alias_name};
use sakuin_dsl::{Error, Result};
use sakuin_series::{check_alias_members, check_alias_properties};
use sakuin_state::{Access, AliasUse, Index, IndexOptions, State, Stream, expand_date_math};

use crate::MetadataService;
use crate::acknowledge::{Change, applied_in_part};

/// Keeps a request's work bounded.
const MAX_EDITS: usize = 100_000;

const CONCRETE: IndexOptions = IndexOptions {
    allow_no_indices: false,
    aliases: AliasUse::Refuse,
    ..IndexOptions::OPEN_OR_CLOSED
};

/// Each `indices` is an index expression.
#[derive(Debug, Clone)]
pub enum AliasAction {
    Add { indices: String, aliases: Vec<String>, properties: AliasProperties },
    Remove { indices: String, patterns: Vec<String>, must_exist: Option<bool> },
    RemoveIndex { indices: String },
}

/// What becomes of an index's place in an alias.
#[derive(Clone)]
enum Edit {
    Join(AliasMember),
    Leave,
    /// It has been deleted. A later index of its name keeps its place.
    Forget(IndexUuid),
}

type Edits = BTreeMap<String, Edit>;

/// For each alias, the edits by the names of their indices.
#[derive(Clone, Default)]
pub struct AliasEdits {
    by_alias: BTreeMap<String, Edits>,
    /// The indices that are about to be deleted, whose names aliases may take.
    replaced: BTreeSet<String>,
    count: usize,
}

fn has_joins(edits: &Edits) -> bool {
    edits.values().any(|edit| matches!(edit, Edit::Join(_)))
}

impl AliasEdits {
    /// Takes `indices` out of the aliases that REST put them in.
    pub fn leaving(service: &MetadataService, indices: &[Arc<Index>]) -> Self {
        let state = service.context.state();
        let memberships = state.aliases_of(indices).into_values().flatten();
        Self::removing(memberships.filter(|(alias, member)| {
            member.uuid.is_some() && service.store.check_alias_is_undeclared(alias).is_ok()
        }))
    }

    /// Takes `streams` out of every alias that REST may change.
    pub(crate) fn leaving_streams(service: &MetadataService, streams: &[&Stream]) -> Self {
        let state = service.context.state();
        let memberships = streams.iter().flat_map(|it| state.aliases_of_stream(it.name()));
        Self::removing(
            memberships.filter(|(alias, _)| service.store.check_alias_is_undeclared(alias).is_ok()),
        )
    }

    fn removing<'a>(memberships: impl Iterator<Item = (&'a Arc<str>, &'a AliasMember)>) -> Self {
        let mut edits = Self::default();
        for (alias, member) in memberships {
            let edit = member.uuid.clone().map_or(Edit::Leave, Edit::Forget);
            edits.by_alias.entry(alias.to_string()).or_default().insert(member.index.clone(), edit);
        }
        edits
    }

    /// Has a new index or stream join the aliases that it was planned with.
    pub fn joining(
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

    fn add(&mut self, alias: &str, member: AliasMember) -> Result<()> {
        let alias = expand_date_math(alias)?;
        check_alias_name(&alias)?;
        self.set(&alias, member.index.clone(), Edit::Join(member))
    }

    /// Ties every joining member to an index that has just been created.
    pub fn for_index(mut self, uuid: &IndexUuid) -> Self {
        for edit in self.by_alias.values_mut().flat_map(BTreeMap::values_mut) {
            if let Edit::Join(member) = edit {
                member.uuid = Some(uuid.clone());
            }
        }
        self
    }

    /// Only the edits of the aliases that `others` edits too.
    pub fn shared_with(&self, others: &Self) -> Self {
        let mut shared = self.clone();
        shared.by_alias.retain(|alias, _| others.by_alias.contains_key(alias));
        shared
    }

    /// Takes indices that are about to be deleted out of the aliases that gain others, in the same
    /// write, so that no alias ever has both.
    fn replace(&mut self, state: &State, doomed: &[Arc<Index>]) {
        self.replaced = doomed.iter().map(|index| index.name().to_owned()).collect();
        for (alias, edits) in self.by_alias.iter_mut().filter(|(_, edits)| has_joins(edits)) {
            let names = state.alias_members(alias).map(|(index, _)| index.name());
            for name in names.filter(|name| self.replaced.contains(*name)) {
                edits.insert(name.to_owned(), Edit::Leave);
            }
        }
    }

    fn set(&mut self, alias: &str, index: String, edit: Edit) -> Result<()> {
        self.count += 1;
        if self.count > MAX_EDITS {
            return Err(Error::illegal_argument(format!(
                "more than {MAX_EDITS} changes to aliases"
            )));
        }
        self.by_alias.entry(alias.into()).or_default().insert(index, edit);
        Ok(())
    }

    /// Takes an index or stream out of the aliases that match, and says whether there were any.
    fn remove(&mut self, state: &State, member: &AliasMember, patterns: &[String]) -> Result<bool> {
        let matches = |alias: &str| {
            let is_match = |it: &str| it == "_all" || matches_pattern(it, alias);
            let last_word = patterns.iter().rev().find_map(|it| match it.strip_prefix('-') {
                Some(excluded) => is_match(excluded).then_some(false),
                None => is_match(it).then_some(true),
            });
            last_word == Some(true)
        };
        let is_it = |it: &AliasMember| {
            it.index == member.index && (it.uuid.is_none() || it.uuid == member.uuid)
        };
        let has_it = |alias: &&str| {
            state.declared_members(alias).any(is_it)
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
        names.iter().try_for_each(|alias| self.set(alias, member.index.clone(), Edit::Leave))?;
        Ok(!names.is_empty())
    }

    /// Tries the edits on this node's state, so that a request that fails changes nothing.
    pub(crate) fn check(
        &self,
        service: &MetadataService,
        is_index: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let state = service.context.state();
        for (alias, edits) in &self.by_alias {
            if has_joins(edits) && is_index(alias) {
                return Err(name_of_an_index(alias));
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
            self.by_alias.iter().partition(|(_, edits)| has_joins(edits));
        let mut changes = Vec::new();
        for (alias, edits) in gaining.into_iter().chain(others) {
            match self.write(service, alias, edits).await {
                Ok(change) => changes.push(change),
                Err(error) if changes.is_empty() => return Err(error),
                Err(error) => return Err(applied_in_part(error)),
            }
        }
        Ok(changes)
    }

    async fn write(&self, service: &MetadataService, alias: &str, edits: &Edits) -> Result<Change> {
        let mut is_new = false;
        let update = service.store.update_alias(alias, |target| {
            is_new = target.members.is_empty();
            edit_members(alias, target, edits)
        });
        let written = update.await.map_err(|error| store_error(alias, error))??;
        if is_new && written.exists && !self.replaced.contains(alias) {
            service.yield_name_to_index(alias).await?;
        }
        Ok(Change::Alias(alias.into(), written.into()))
    }
}

fn name_of_an_index(alias: &str) -> Error {
    invalid_alias_name(alias, "an index exists with the same name as the alias")
}

fn edit_members(
    alias: &str,
    AliasTarget { members, data_stream, .. }: &mut AliasTarget,
    edits: &Edits,
) -> Result<()> {
    if data_stream.is_some() {
        return Err(invalid_alias_name(
            alias,
            "a data stream exists with the same name as the alias",
        ));
    }
    members.retain(|member| match edits.get(&member.index) {
        Some(Edit::Forget(uuid)) => member.uuid.as_ref() != Some(uuid),
        edit => edit.is_none(),
    });
    members.extend(edits.values().filter_map(|edit| match edit {
        Edit::Join(member) => Some(member.clone()),
        Edit::Leave | Edit::Forget(_) => None,
    }));
    members.sort_by(|a, b| a.index.cmp(&b.index));
    check_alias_members(alias, members)
}

impl MetadataService {
    pub async fn update_aliases(
        self: &Arc<Self>,
        actions: Vec<AliasAction>,
        timeout: Duration,
    ) -> Result<bool> {
        if actions.iter().any(|action| matches!(action, AliasAction::RemoveIndex { .. })) {
            self.read_latest_manifests().await?;
        }
        let service = Arc::clone(self);
        let (edits, doomed) = self
            .context
            .pools()
            .write
            .try_run(move || plan(&service, &actions))
            .await
            .map_err(pool_error)??;
        // Aliases first: an index outranks an alias of its name, so replacing one leaves no gap.
        let changes = self.to_completion(|service| async move {
            let mut changes = edits.apply(&service).await?;
            let purged = service.purge(doomed).await;
            changes.extend(if changes.is_empty() {
                purged
            } else {
                purged.map_err(applied_in_part)
            }?);
            Ok(changes)
        });
        Ok(self.acknowledge(changes.await?, timeout).await)
    }

    /// Takes back an alias or stream that has just been created, if an index got its name first.
    /// The operator refuses any index that comes later.
    pub(crate) async fn yield_name_to_index(&self, name: &str) -> Result<()> {
        if !self.store.has_index(name).await.map_err(|error| store_error(name, error))? {
            return Ok(());
        }
        let undo = self.store.update_alias(name, |target| {
            *target = AliasTarget::default();
            Ok::<_, Error>(())
        });
        undo.await.map_err(|error| store_error(name, error))??;
        Err(name_of_an_index(name))
    }
}

/// The edits that `actions` come to, and the indices that they delete.
fn plan(
    service: &MetadataService,
    actions: &[AliasAction],
) -> Result<(AliasEdits, Vec<Arc<Index>>)> {
    let (state, mut edits, mut doomed) =
        (service.context.state(), AliasEdits::default(), Vec::new());
    let mut missing = Vec::new();
    for action in actions {
        match action {
            AliasAction::Add { indices, aliases, properties } => {
                for (index, member) in named_members(&state, indices)? {
                    check_member(&state, &index, &member, properties)?;
                    let member = AliasMember { properties: properties.clone(), ..member };
                    aliases.iter().try_for_each(|alias| edits.add(alias, member.clone()))?;
                }
            }
            AliasAction::Remove { indices, patterns, must_exist } => {
                let mut found = false;
                for (_, member) in named_members(&state, indices)? {
                    found |= edits.remove(&state, &member, patterns)?;
                }
                match must_exist {
                    Some(true) if !found => return Err(aliases_not_found(patterns)),
                    None if !found => missing.extend_from_slice(patterns),
                    _ => {}
                }
            }
            AliasAction::RemoveIndex { indices } => {
                state.check_destructive(indices)?;
                doomed.extend(state.resolve_for(Access::DeleteIndex, indices, &CONCRETE)?);
            }
        }
    }
    if edits.count == 0 && doomed.is_empty() && !missing.is_empty() {
        return Err(aliases_not_found(&missing));
    }
    edits.by_alias.keys().try_for_each(|alias| state.authorize_name(alias))?;
    service.check_deletable(&doomed)?;
    edits.replace(&state, &doomed);
    edits.check(service, |name| state.index(name).is_some() && !edits.replaced.contains(name))?;
    Ok((edits, doomed))
}

/// The indices and streams that an action names. A stream comes with its write index.
fn named_members(state: &State, expression: &str) -> Result<Vec<(Arc<Index>, AliasMember)>> {
    let member =
        |name: &str, uuid| AliasMember { index: name.into(), uuid, ..AliasMember::default() };
    let mut named_streams = expression.split(',').filter(|part| state.stream(part).is_some());
    named_streams.try_for_each(|name| state.authorize_name(name))?;
    let streams = state.select_streams(expression, &CONCRETE)?;
    let mut found: Vec<_> = streams
        .iter()
        .filter_map(|it| Some((Arc::clone(it.write_index()?), member(it.name(), None))))
        .collect();
    let others: Vec<_> =
        expression.split(',').filter(|part| state.stream(part).is_none()).collect();
    if !others.is_empty() {
        let options = IndexOptions { allow_no_indices: !found.is_empty(), ..CONCRETE };
        for index in state.resolve_for(Access::WriteMetadata, &others.join(","), &options)? {
            let member = member(index.name(), Some(index.meta.uuid.clone()));
            found.push((index, member));
        }
    }
    Ok(found)
}

fn check_member(
    state: &State,
    index: &Index,
    member: &AliasMember,
    properties: &AliasProperties,
) -> Result<()> {
    let has_routing = properties.index_routing.is_some() || properties.search_routing.is_some();
    let reason = match state.stream_of(index).map(Stream::name) {
        Some(stream) if stream != member.index => format!(
            "The provided expressions [{}] match a backing index belonging to data stream \
             [{stream}]. Data stream backing indices don't support aliases.",
            index.name()
        ),
        Some(_) if has_routing => "aliases that point to data streams don't support routing".into(),
        _ => return check_alias_properties(properties, index.name(), index.schema()?),
    };
    Err(Error::illegal_argument(reason))
}

fn aliases_not_found(names: &[String]) -> Error {
    Error::new(
        404,
        "aliases_not_found_exception",
        format!("aliases [{}] missing", names.join(", ")),
    )
}
