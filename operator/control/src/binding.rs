//! Leads a `SearchIndex` to its cluster and its `ShardMap`: a new one, or one that was retained.

use std::borrow::Cow;

use sakuin_cluster::{AliasMember, IndexUuid, ShardTable};
use sakuin_crds::{Condition, Note, SearchCluster, SearchIndex, ShardMap, ShardMapSpec};

use crate::{
    Action, Step, adoption, definition, restore,
    status::{Draft, Verdict},
    world::{World, name, seniority, uid},
};

/// An index whose copies can be placed.
pub(crate) struct Placed<'a> {
    pub index: &'a SearchIndex,
    pub map: &'a ShardMap,
    pub table: Cow<'a, ShardTable>,
}

pub(crate) enum Binding<'a> {
    /// Not in service, and perhaps a step towards it.
    Pending(Option<Box<Action>>),
    /// Its map exists, and awaits this first table.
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
    let cluster = find_cluster(world, index)?;
    let cluster_name = name(&cluster.metadata);
    check_name_is_free(world, index, cluster_name)?;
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
    let mut draft = Draft::new(world, index);
    if index.uuid().is_none() {
        // An earlier refusal no longer applies.
        draft.status.conditions.remove(Condition::ACCEPTED);
    }
    pending(draft.unavailable(why))
}

/// Follows from the object's UID, so that a step that is repeated makes no second index.
fn new_uuid(index: &SearchIndex) -> IndexUuid {
    let digits = uid(&index.metadata).chars().filter(char::is_ascii_alphanumeric);
    digits.take(IndexUuid::LENGTH).collect::<String>().as_str().into()
}

fn find_cluster<'a>(
    world: &World<'a>,
    index: &'a SearchIndex,
) -> Result<&'a SearchCluster, Verdict> {
    let wanted = world.cluster_of(index);
    wanted
        .and_then(|wanted| world.cluster(wanted))
        .ok_or_else(|| match wanted {
            Some(wanted) => format!("This namespace has no SearchCluster named {wanted}."),
            None if world.objects.clusters.is_empty() => {
                "This namespace has no SearchCluster.".into()
            }
            None => "This namespace has several SearchClusters. Name one in spec.cluster.".into(),
        })
        .map_err(|message| Verdict::no("NoCluster", message))
}

fn check_name_is_free<'a>(
    world: &World<'a>,
    index: &'a SearchIndex,
    cluster: &str,
) -> Result<(), Verdict> {
    let index_name = index.index_name();
    // An index whose spec has since been given another name still holds its first.
    let by_map = world.maps_named(index_name).filter(|map| !map.is_tombstone());
    let holder = (world.claimants(index_name).chain(by_map.filter_map(|map| world.owner(map))))
        .filter(|other| world.cluster_of(other) == Some(cluster))
        .find(|other| seniority(other) < seniority(index));
    holder.map_or(Ok(()), |holder| {
        let holder = name(&holder.metadata);
        Err(Verdict::no("NameTaken", format!("SearchIndex {holder} holds the name {index_name}.")))
    })
}

/// A pod that has not yet heard of an alias may ask for an index of its name.
fn check_hides_no_alias<'a>(
    world: &World<'a>,
    index: &SearchIndex,
    cluster: &str,
) -> Result<(), Verdict> {
    let named = |wanted: &str| {
        let mut all = world.objects.aliases.iter();
        all.find(|it| {
            it.alias_name() == wanted && it.spec.cluster.as_ref().is_none_or(|it| it == cluster)
        })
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
    if index.is_declared() || !named(index_name).is_some_and(|alias| alias.holds_name(exists)) {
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
    draft.status.replicas = index.spec.replicas;
    let message = format!("Created index {} in {}.", map.uuid(), map.spec.cluster);
    draft.notes.push(Note::normal("Created", message));
    draft.set(Condition::ACCEPTED, definition::in_force());
    Ok(draft.unavailable(crate::health::starting()))
}

fn pending<'a>(step: Option<Action>) -> Binding<'a> {
    Binding::Pending(step.map(Box::new))
}
