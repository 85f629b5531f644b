//! Binds a `SearchIndex` to its cluster and to its `ShardMap`, which is either created or adopted
//! from retained data.

use std::borrow::Cow;

use sakuin_cluster::{AliasMember, IndexUuid, ShardTable};
use sakuin_crds::{Condition, Note, Reviewed, SearchIndex, ShardMap, ShardMapSpec};
use sakuin_dsl::settings::auto_expand_replicas;

use crate::{
    Action, Step, adoption, availability, definition, health, restore, review,
    status::{Draft, Verdict},
    takeover,
    world::{World, name, seniority, uid},
};

/// An index that is bound to its map, so that its copies can be placed.
pub(crate) struct Placed<'a> {
    pub index: &'a SearchIndex,
    pub map: &'a ShardMap,
    pub table: Cow<'a, ShardTable>,
}

pub(crate) enum Binding<'a> {
    /// Not in service yet, with the next action to take, if any.
    Pending(Option<Box<Action>>),
    /// Its map exists but has no shard table yet. This holds the table to write.
    New(Placed<'a>),
    Serving(Placed<'a>),
}

pub(crate) fn bind<'a>(world: &'a World<'a>, index: &'a SearchIndex) -> Binding<'a> {
    let Some(uuid) = index.uuid() else {
        return bind_anew(world, index).unwrap_or_else(|refusal| {
            let mut draft = Draft::new(world, index);
            draft.set(Condition::ACCEPTED, refusal.clone());
            pending(draft.unavailable(refusal))
        });
    };
    let Some(map) = world.map(uuid) else {
        let message = "The ShardMap is gone. It is rebuilt when a volume reports the index's data. \
                       To start empty instead, delete this object and apply it again.";
        return wait(world, index, Verdict::no("ShardMapMissing", message));
    };
    if map.is_tombstone() {
        // A REST delete stopped between its two writes.
        return pending(Some(Step::DeleteIndex(name(&index.metadata).into()).into()));
    }
    match map.serving_table().filter(|_| index.accepted().is_some()) {
        Some(table) => Binding::Serving(Placed { index, map, table: Cow::Borrowed(table) }),
        None => pending(adoption::adopt(world, index, map)),
    }
}

fn bind_anew<'a>(world: &'a World<'a>, index: &'a SearchIndex) -> Result<Binding<'a>, Verdict> {
    let cluster = world.find_cluster(world.cluster_of(index))?;
    let cluster_name = name(&cluster.metadata);
    if let Some(holder) = name_holder(world, index, cluster_name) {
        return takeover::displace(world, index, holder).map(|step| pending(Some(step)));
    }
    let first_table = restore::first_table(index)?;
    if !world.is_surveyed(cluster) {
        let message = format!("Waiting for the pods of {cluster_name} to start.");
        return Ok(wait(world, index, Verdict::not_yet("WaitingForPods", message)));
    }
    if let Some(map) = world.map(&new_uuid(index)).filter(|map| map.recovery().is_none()) {
        let Some(table) = first_table else {
            return Ok(wait(world, index, restore::unread(index)?));
        };
        if map.table().is_some() {
            return Ok(pending(take_ownership(world, index, map)?));
        }
        return Ok(Binding::New(Placed { index, map, table: Cow::Owned(table) }));
    }
    if let Some(retained) = find_retained(world, index, cluster_name) {
        return Ok(pending(adoption::adopt(world, index, retained)));
    }
    if first_table.is_none() {
        return Ok(wait(world, index, restore::unread(index)?));
    }
    check_hides_no_alias(world, index, cluster_name)?;
    let spec = ShardMapSpec {
        cluster: cluster_name.into(),
        index_name: index.index_name().into(),
        created_at: world.presence.now().as_millisecond(),
    };
    Ok(pending(Some(Step::CreateMap(new_uuid(index).to_string(), spec).into())))
}

fn wait<'a>(world: &'a World<'a>, index: &'a SearchIndex, why: Verdict) -> Binding<'a> {
    pending(Draft::of_waiting(world, index).unavailable(why))
}

/// Derived from the object's UID, so that repeating a step does not create a second index.
fn new_uuid(index: &SearchIndex) -> IndexUuid {
    let digits = uid(&index.metadata).chars().filter(char::is_ascii_alphanumeric);
    digits.take(IndexUuid::LENGTH).collect::<String>().as_str().into()
}

/// The index that has the name, or has waited longer for it.
fn name_holder<'a>(
    world: &World<'a>,
    index: &'a SearchIndex,
    cluster: &str,
) -> Option<&'a SearchIndex> {
    let index_name = index.index_name();
    // Release 0.1 did not record an index's name in its status, so after an edit of `indexName`
    // only the map has it.
    let by_map = world.maps_named(index_name).filter(|map| !map.is_tombstone());
    (world.claimants(index_name).chain(by_map.filter_map(|map| world.owner(map))))
        .filter(|other| world.cluster_of(other) == Some(cluster))
        .filter(|other| seniority(other) < seniority(index))
        .min_by_key(|other| seniority(other))
}

/// The replica count that the pool must have enough pods for. A spec that may still be refused
/// counts as 0.
pub(crate) fn replicas_to_provide(world: &World<'_>, index: &SearchIndex) -> u32 {
    if index.uuid().is_some() {
        let bounds = index.accepted().and_then(|it| auto_expand_replicas(&it.settings));
        return bounds.map_or(index.counts().replicas, |bounds| *bounds.start());
    }
    let cluster = world.cluster_of(index).unwrap_or_default();
    if index.refusal().is_some() || name_holder(world, index, cluster).is_some() {
        return 0;
    }
    if let Some(kept) = find_retained(world, index, cluster).and_then(ShardMap::counts) {
        return kept.replicas;
    }
    // Only a pod can check a snapshot against the spec, and one pod is enough for that.
    let is_valid = restore::first_table(index).is_ok_and(|table| table.is_some());
    if is_valid { definition::least_replicas(index) } else { 0 }
}

/// Refuses an index that would shadow an alias. A pod that has not yet seen the alias may request
/// one.
fn check_hides_no_alias<'a>(
    world: &World<'a>,
    index: &SearchIndex,
    cluster: &str,
) -> Result<(), Verdict> {
    if index.is_declared() {
        return Ok(());
    }
    let named = |wanted: &str| {
        let all = world.objects.aliases.iter().map(|it| review::as_in_force(*it));
        let ours = all.filter(|it| {
            it.alias_name() == wanted && it.spec.cluster.as_ref().is_none_or(|it| it == cluster)
        });
        ours.min_by_key(|it| it.rank().then_age(&it.metadata))
    };
    let exists = |member: &AliasMember| {
        let is_it = |index: &'a SearchIndex| {
            world.cluster_of(index) == Some(cluster)
                && member.uuid.as_ref().is_none_or(|uuid| {
                    index.uuid() == Some(uuid)
                        && !world.map(uuid).is_some_and(ShardMap::is_tombstone)
                })
        };
        world.claimants(&member.index).any(is_it)
            || named(&member.index).is_some_and(|it| it.spec.target.data_stream.is_some())
    };
    let index_name = index.index_name();
    if !named(index_name).is_some_and(|alias| alias.holds_name(exists)) {
        return Ok(());
    }
    Err(Verdict::no("AliasExists", format!("[{index_name}] already exists as alias.")))
}

/// The newest data kept under the index's name, unless it is about to be purged.
fn find_retained<'a>(
    world: &World<'a>,
    index: &SearchIndex,
    cluster: &str,
) -> Option<&'a ShardMap> {
    (world.maps_named(index.index_name()))
        .filter(|map| map.spec.cluster == cluster && !map.is_tombstone())
        .filter(|map| map.purge_order().is_none_or(|it| it.owner_uid == uid(&index.metadata)))
        .max_by_key(|map| map.spec.created_at)
}

fn take_ownership(
    world: &World<'_>,
    index: &SearchIndex,
    map: &ShardMap,
) -> Result<Option<Action>, Verdict> {
    let mut draft = Draft::new(world, index);
    draft.status.accepted = restore::first_definition(index).or(draft.status.accepted);
    definition::accept(index, &mut draft.status)?;
    draft.status.cluster = Some(map.spec.cluster.clone());
    draft.status.uuid = Some(map.uuid());
    let cluster = world.cluster(&map.spec.cluster);
    let expanded = cluster.and_then(|it| health::expanded_replicas(it, &draft.status));
    draft.status.expanded_replicas = expanded;
    draft.status.replicas = expanded.unwrap_or(index.spec.replicas);
    let message = format!("Created index {} in {}.", map.uuid(), map.spec.cluster);
    draft.notes.push(Note::normal("Created", message));
    draft.set(Condition::ACCEPTED, definition::in_force());
    Ok(draft.unavailable(availability::starting()))
}

fn pending<'a>(step: Option<Action>) -> Binding<'a> {
    Binding::Pending(step.map(Box::new))
}
