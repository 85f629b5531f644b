//! Restoring a snapshot on request. It creates an index that names the snapshot for each that is
//! wanted, as a manifest would, and then their streams, aliases and templates.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use regex::{Regex, RegexBuilder};
use sakuin_cluster::backup::RestoreSource;
use sakuin_cluster::{
    AliasProperties, AliasTarget, IndexMeta, JsonObject, NewIndex, TemplateKind, internal_settings,
};
use sakuin_cluster_store::RestoreState;
use sakuin_context::{NodeService, pool_error, store_error};
use sakuin_dsl::json::{is_pattern, matches_pattern};
use sakuin_dsl::names::check_index_name;
use sakuin_dsl::{Error, Result, settings};
use sakuin_metadata::{AliasEdits, CONCURRENT_WRITES, Change, applied_in_part};
use sakuin_series::{SHARDS, take_replicas};
use sakuin_snapshot::{Manifest, SavedIndex, SavedStream, SavedTemplate};
use sakuin_state::{Access, Index};

use super::plan::restored_definition;
use crate::{BackupService, Shelf};

const MAX_PATTERN_BYTES: usize = 1000;
/// Well within the time that clients wait for an answer.
const VERIFY_FOR: Duration = Duration::from_secs(8);
const BACKING_PREFIX: &str = ".ds-";
/// They would have an index deleted for its age as soon as it was back, or name another's UUID.
const STALE_MARKS: [&str; 2] = [internal_settings::RETIRED_AT, internal_settings::FOLLOWS];
const STREAM_MARKS: [&str; 4] = [
    internal_settings::STREAM,
    internal_settings::GENERATION,
    internal_settings::RETENTION,
    internal_settings::TEMPLATE,
];

#[derive(Debug, Default)]
pub struct Restore {
    /// Names, wildcards and exclusions. Empty for all.
    pub indices: Vec<String>,
    pub ignore_unavailable: bool,
    /// A regular expression, and what replaces each match in a name.
    pub rename: Option<(String, String)>,
    pub include_aliases: bool,
    pub include_global_state: bool,
    pub index_settings: JsonObject,
    pub ignore_index_settings: Vec<String>,
}

/// All that a restore will write, checked against the cluster as it is.
#[derive(Default)]
struct Checked {
    indices: Vec<(NewIndex, RestoreSource, AliasEdits)>,
    /// Closed indices whose names it takes.
    replaced: Vec<Arc<Index>>,
    streams: Vec<(String, AliasTarget, AliasEdits)>,
    templates: Vec<SavedTemplate>,
}

struct Planner {
    service: Arc<BackupService>,
    repository: String,
    snapshot: String,
    restore: Restore,
}

impl BackupService {
    /// Returns the new indices once they exist. Their shards are then being filled.
    pub async fn restore_snapshot(
        self: &Arc<Self>,
        shelf: &Shelf,
        snapshot: &str,
        restore: Restore,
        timeout: Duration,
    ) -> Result<Vec<Arc<IndexMeta>>> {
        let (_, manifest) = shelf.open_snapshot(snapshot).await?;
        let planner = Planner {
            service: self.clone(),
            repository: shelf.name.clone(),
            snapshot: snapshot.into(),
            restore,
        };
        let planned = manifest.clone();
        let checked = self
            .context
            .pools()
            .write
            .try_run(move || planner.check(&planned))
            .await
            .map_err(pool_error)??;
        let wanted: BTreeSet<_> =
            checked.indices.iter().filter_map(|it| it.1.index.as_ref()).collect();
        let saved = manifest.indices.iter().filter(|index| wanted.contains(&index.name));
        let files: Vec<_> = saved.flat_map(SavedIndex::files).collect();
        shelf.repository.check_present(&files).await.map_err(shelf.blame())?;
        check_replacements(shelf, &manifest, &checked).await?;
        self.to_completion(|service| async move { service.carry_out(checked, timeout).await }).await
    }

    async fn carry_out(
        self: &Arc<Self>,
        checked: Checked,
        timeout: Duration,
    ) -> Result<Vec<Arc<IndexMeta>>> {
        let replaced: &BTreeMap<_, _> =
            &checked.replaced.iter().map(|it| (it.name(), it)).collect();
        let creations = stream::iter(checked.indices).map(|(new, source, aliases)| async move {
            let old = replaced.get(new.name.as_str()).copied();
            self.restore_index(old, new, source, aliases).await
        });
        let created: Vec<_> = creations.buffered(CONCURRENT_WRITES).try_collect().boxed().await?;
        let mut changes = Vec::new();
        // After their indices, or the operator would give them new ones.
        for (name, target, aliases) in checked.streams {
            changes.extend(
                self.metadata.write_new_stream(&name, target).await.map_err(applied_in_part)?,
            );
            changes.extend(aliases.apply(&self.metadata).await.map_err(applied_in_part)?);
        }
        for SavedTemplate { key, template } in checked.templates {
            self.metadata.put_template(key, template, false, timeout).await?;
        }
        let (joined, indices): (Vec<_>, Vec<_>) = created.into_iter().unzip();
        changes.extend(
            joined.into_iter().flatten().chain(indices.iter().map(|it| Change::created(it))),
        );
        self.metadata.acknowledge(changes, timeout).await;
        Ok(indices)
    }

    /// `old` is the closed index whose place it takes.
    async fn restore_index(
        &self,
        old: Option<&Arc<Index>>,
        new: NewIndex,
        source: RestoreSource,
        aliases: AliasEdits,
    ) -> Result<(Vec<Change>, Arc<IndexMeta>)> {
        let name = new.name.clone();
        let left =
            AliasEdits::leaving(&self.metadata, old.map(std::slice::from_ref).unwrap_or_default());
        // These follow the name for now, or a write could take theirs while they had no index.
        aliases.shared_with(&left).apply(&self.metadata).await?;
        let created = match old {
            Some(old) => self.store.replace_index(&old.meta.uuid, new, source).await,
            None => self.store.create_index_from(new, source).await,
        };
        let meta = created.map_err(|error| store_error(&name, error))?;
        let mut changes =
            aliases.for_index(&meta.uuid).apply(&self.metadata).await.map_err(applied_in_part)?;
        changes.extend(self.metadata.tidy_aliases(&left).await);
        Ok((changes, meta))
    }

    /// Waits until every shard of the indices has been filled, or one cannot be.
    pub async fn await_restored(
        self: &Arc<Self>,
        indices: &[Arc<IndexMeta>],
        timeout: Duration,
    ) -> Result<()> {
        let mut changes = self.store.changes();
        loop {
            let (cluster, jobs) = (self.store.state().borrow().clone(), self.store.restores());
            let states: BTreeMap<_, _> = jobs
                .into_iter()
                .filter_map(|it| Some((it.progress.uuid?, it.progress.state)))
                .collect();
            let mut is_done = true;
            for index in indices {
                let failed = |why: &str| {
                    Error::new(500, "snapshot_restore_exception", format!("[{}] {why}", index.name))
                };
                let has_started =
                    cluster.index_by_uuid(&index.uuid).is_some_and(|it| it.table.has_started());
                match states.get(&index.uuid) {
                    Some(Some(RestoreState::Restored(_))) => {}
                    Some(Some(RestoreState::NotRestored(why))) => return Err(failed(why)),
                    Some(Some(RestoreState::Failing(why))) if !has_started => {
                        return Err(failed(why));
                    }
                    Some(_) => is_done = false,
                    None => return Err(failed("the index was deleted")),
                }
            }
            if is_done {
                break;
            }
            changes.changed().await.map_err(|error| Error::internal(error.to_string()))?;
        }
        self.metadata
            .acknowledge(
                indices.iter().map(|it| Change::Started { index: it.uuid.clone() }).collect(),
                timeout,
            )
            .await;
        for index in indices {
            self.metadata
                .await_copies(&index.name, sakuin_stats::ActiveCopies::AtLeast(1), timeout)
                .await?;
        }
        Ok(())
    }
}

/// A closed index is purged before the snapshot's files arrive, so they are first read for damage.
/// The client waits meanwhile, so those of a large index are read only in part.
async fn check_replacements(shelf: &Shelf, manifest: &Manifest, checked: &Checked) -> Result<()> {
    let replaced: BTreeSet<_> = checked.replaced.iter().map(|it| it.name()).collect();
    let replacing = checked.indices.iter().filter(|(new, ..)| replaced.contains(&*new.name));
    let names: BTreeSet<_> = replacing.filter_map(|(_, source, _)| source.index.as_ref()).collect();
    let saved = manifest.indices.iter().filter(|index| names.contains(&index.name));
    let files: Vec<_> = saved.flat_map(SavedIndex::files).collect();
    let verified = async {
        for file in files {
            shelf.repository.verify(file).await.map_err(shelf.blame())?;
        }
        Ok(())
    };
    tokio::time::timeout(VERIFY_FOR, verified).await.unwrap_or(Ok(()))
}

impl Planner {
    fn check(&self, manifest: &Manifest) -> Result<Checked> {
        let (indices, streams) = self.select(manifest)?;
        let renaming = self.renaming()?;
        let rename = |name: &str| match &renaming {
            Some((pattern, replacement)) => pattern.replace_all(name, replacement).into_owned(),
            None => name.to_owned(),
        };
        let (mut checked, mut names) = (Checked::default(), BTreeSet::new());
        let mut claim = |name: &String| match names.insert(name.clone()) {
            true => check_index_name(name),
            false => Err(self.refusal(format!("more than one index would be renamed to [{name}]"))),
        };
        for stream in &streams {
            let name = rename(&stream.name);
            claim(&name)?;
            if self.service.metadata.check_name_is_free(&name).is_err() {
                return Err(self.refusal(format!(
                    "cannot restore data stream [{name}] because its name is in use"
                )));
            }
            let (data_stream, retention) = (Some(stream.options.clone()), stream.retention.clone());
            let aliases = self.joining(&name, stream.aliases.clone())?;
            checked.streams.push((
                name,
                AliasTarget { members: Vec::new(), data_stream, retention },
                aliases,
            ));
        }
        for saved in indices {
            let stream = stream_of(saved).filter(|name| streams.iter().any(|it| it.name == *name));
            let name = match stream.and(saved.name.strip_prefix(BACKING_PREFIX)) {
                Some(rest) => format!("{BACKING_PREFIX}{}", rename(rest)),
                None => rename(&saved.name),
            };
            claim(&name)?;
            self.add_index(saved, name, stream.map(rename), &mut checked)?;
        }
        // A stream's newest index first, so that no write to the stream can find an older one alone.
        checked.indices.reverse();
        self.service.metadata.check_deletable(&checked.replaced)?;
        if self.restore.include_global_state {
            let lacking = || {
                self.refusal("cannot restore the global state, since the snapshot has none".into())
            };
            checked.templates = manifest.templates.clone().ok_or_else(lacking)?;
            checked
                .templates
                .retain(|it| self.service.store.check_template_is_undeclared(&it.key).is_ok());
            // The others are what these are composed of.
            checked.templates.sort_by_key(|it| it.key.kind == TemplateKind::Index);
        }
        Ok(checked)
    }

    fn select<'a>(
        &self,
        manifest: &'a Manifest,
    ) -> Result<(Vec<&'a SavedIndex>, Vec<&'a SavedStream>)> {
        let parts = &self.restore.indices;
        let is_wanted = |names: &[Option<&str>]| {
            let matches =
                |pattern: &str| names.iter().flatten().any(|name| matches_pattern(pattern, name));
            let is_all = parts.first().is_none_or(|first| first.starts_with('-'));
            parts.iter().fold(is_all, |is_wanted, part| match part.strip_prefix('-') {
                Some(excluded) => is_wanted && !matches(excluded),
                None => is_wanted || part == "_all" || matches(part),
            })
        };
        if let Some(failure) =
            manifest.failures.iter().find(|it| is_wanted(&[Some(&it.index), it.stream.as_deref()]))
        {
            return Err(self.refusal(format!(
                "index [{}] wasn't fully snapshotted - cannot restore",
                failure.index
            )));
        }
        let streams: Vec<_> =
            manifest.streams.iter().filter(|it| is_wanted(&[Some(&it.name)])).collect();
        let saved_stream = |index| {
            stream_of(index).filter(|name| manifest.streams.iter().any(|it| it.name == *name))
        };
        let indices: Vec<_> = manifest
            .indices
            .iter()
            .filter(|it| is_wanted(&[Some(&it.name), saved_stream(it)]))
            .collect();
        let is_saved = |name: &String| {
            manifest.indices.iter().any(|it| it.name == *name)
                || manifest.streams.iter().any(|it| it.name == *name)
        };
        let mut named =
            parts.iter().filter(|it| !is_pattern(it) && !it.starts_with('-') && *it != "_all");
        match named.find(|name| !is_saved(name)) {
            Some(name) if !self.restore.ignore_unavailable => Err(Error::index_not_found(name)),
            _ => Ok((indices, streams)),
        }
    }

    fn renaming(&self) -> Result<Option<(Regex, String)>> {
        let Some((pattern, replacement)) = &self.restore.rename else { return Ok(None) };
        if pattern.len().max(replacement.len()) > MAX_PATTERN_BYTES {
            let reason = format!(
                "[rename_pattern] and [rename_replacement] may have {MAX_PATTERN_BYTES} bytes each"
            );
            return Err(Error::illegal_argument(reason));
        }
        let invalid = |error: regex::Error| {
            Error::illegal_argument(format!("invalid [rename_pattern]: {error}"))
        };
        let pattern = RegexBuilder::new(pattern).size_limit(1 << 20).build().map_err(invalid)?;
        let braced = brace_groups(replacement, pattern.captures_len())?;
        Ok(Some((pattern, braced)))
    }

    fn add_index(
        &self,
        saved: &SavedIndex,
        name: String,
        stream: Option<String>,
        checked: &mut Checked,
    ) -> Result<()> {
        let state = self.service.context.state();
        let replaced = state.index(&name).filter(|index| index.is_closed());
        let mut aliases =
            if self.restore.include_aliases { saved.aliases.clone() } else { BTreeMap::new() };
        let (mut kept, _) = internal_settings::split(&saved.definition.settings);
        kept.retain(|key, _| !STALE_MARKS.contains(&key.as_str()));
        match (&stream, replaced.and_then(|it| it.membership())) {
            (Some(stream), _) => {
                internal_settings::set(&mut kept, internal_settings::STREAM, stream)
            }
            (None, Some(place)) if internal_settings::membership(&kept) == Some(place) => {}
            (None, _) if stream_of(saved).is_some() => {
                kept.retain(|key, _| !STREAM_MARKS.contains(&key.as_str()))
            }
            (None, _) => {}
        }
        if let Some(old) = replaced {
            old.permit(Access::DeleteIndex)?;
            checked.replaced.push(old.clone());
            if !self.restore.include_aliases {
                let own = state.aliases_of(std::slice::from_ref(old)).into_values().flatten();
                aliases.extend(
                    own.map(|(alias, member)| (alias.to_string(), member.properties.clone())),
                );
            }
        } else if state.index(&name).is_some() {
            return Err(self.refusal(format!(
                "cannot restore index [{name}] because an open index with same name already exists in the \
                 cluster. Either close or delete the existing index or restore the index under a different \
                 name by providing a rename pattern and replacement name"
            )));
        } else if self.service.store.retained(&name).is_some() {
            return Err(self.refusal(format!(
                "cannot restore index [{name}] because the volumes have retained data of that name"
            )));
        } else {
            self.service.metadata.check_name_is_free(&name)?;
        }
        let mut own = settings::flatten(&self.restore.index_settings)?;
        let replicas = take_replicas(&mut own)?.unwrap_or(saved.replicas);
        if own.contains_key(SHARDS) {
            return Err(self.refusal(format!("cannot modify setting [{SHARDS}] on restore")));
        }
        own.extend(kept);
        let source = RestoreSource {
            repository: self.repository.clone(),
            snapshot: self.snapshot.clone(),
            index: Some(saved.name.clone()),
            ignore_settings: self.restore.ignore_index_settings.clone(),
        };
        restored_definition(saved, &source, &own)?;
        let aliases = self.edits(&name, aliases)?;
        let new = NewIndex {
            name,
            shards: saved.shards.len() as u32,
            replicas,
            settings: own,
            mappings: JsonObject::new(),
        };
        checked.indices.push((new, source, aliases));
        Ok(())
    }

    fn joining(
        &self,
        name: &str,
        aliases: BTreeMap<String, AliasProperties>,
    ) -> Result<AliasEdits> {
        self.edits(name, if self.restore.include_aliases { aliases } else { BTreeMap::new() })
    }

    /// An alias that a manifest declares stays as the manifest has it.
    fn edits(
        &self,
        name: &str,
        mut aliases: BTreeMap<String, AliasProperties>,
    ) -> Result<AliasEdits> {
        aliases.retain(|alias, _| self.service.store.check_alias_is_undeclared(alias).is_ok());
        AliasEdits::joining(&self.service.metadata, name, aliases)
    }

    fn refusal(&self, why: String) -> Error {
        Error::new(
            400,
            "snapshot_restore_exception",
            format!("[{}:{}] {why}", self.repository, self.snapshot),
        )
    }
}

fn stream_of(index: &SavedIndex) -> Option<&str> {
    internal_settings::text(&index.definition.settings, internal_settings::STREAM)
}

/// Rewrites one of Java's replacements. There a group's number takes only the digits that still
/// name a group, so `$1_old` and `$12025` both start with the first.
fn brace_groups(replacement: &str, groups: usize) -> Result<String> {
    let mut pieces = replacement.split('$');
    let mut braced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let names_group = |end: &usize| {
            let number = piece.get(..*end).and_then(|digits| digits.parse::<usize>().ok());
            number.is_some_and(|number| number < groups)
        };
        match (1..=piece.len()).take_while(names_group).last() {
            Some(end) => braced += &format!("${{{}}}{}", &piece[..end], &piece[end..]),
            None if piece.starts_with('{') => braced += &format!("${piece}"),
            None => {
                let reason = format!("[${piece}] in [rename_replacement] names no group");
                return Err(Error::illegal_argument(reason));
            }
        }
    }
    Ok(braced)
}
