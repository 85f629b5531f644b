//! Sets the `Ready` condition of repositories, snapshots and schedules that no pod will act on,
//! such as those that name a missing cluster.

use sakuin_crds::{
    Condition, Conditions, NamePriority, ObjectMeta, SearchRepository, SearchSnapshot, is_declared,
};

use super::Claim;
use crate::{
    Action, BackupKind, Step,
    status::ConditionValue,
    view::{NamespaceView, name},
};

/// The reasons that this module sets, and removes once they no longer apply.
const REASONS: [&str; 3] = ["NoCluster", "NameTaken", "NoRepository"];

pub(super) fn validate(view: &NamespaceView<'_>) -> Vec<Action> {
    let (objects, mut actions) = (view.objects, Vec::new());
    for it in objects.repositories.iter().filter(|it| is_declared(&it.metadata)) {
        let wanted = it.repository_name();
        let claimants = objects.repositories.iter().filter(|it| it.repository_name() == wanted);
        let checked =
            claim(it).check(view, ("SearchRepository", wanted), claimants.map(|it| claim(it)));
        let old = it.status.as_ref().map(|it| &it.conditions);
        actions.extend(report(view, BackupKind::Repository, &it.metadata, old, checked));
    }
    for it in objects.snapshots.iter().filter(|it| is_declared(&it.metadata)) {
        actions.extend(validate_snapshot(view, it));
    }
    for it in &objects.schedules {
        let bound = it.status.as_ref().and_then(|it| it.cluster.as_deref());
        let checked = view.find_cluster(it.spec.cluster.as_deref().or(bound)).map(drop);
        let old = it.status.as_ref().map(|it| &it.conditions);
        actions.extend(report(view, BackupKind::Schedule, &it.metadata, old, checked));
    }
    actions
}

fn claim(it: &SearchRepository) -> Claim<'_> {
    Claim {
        metadata: &it.metadata,
        cluster: it.spec.cluster.as_deref(),
        priority: NamePriority::of(&it.metadata),
    }
}

fn validate_snapshot(view: &NamespaceView<'_>, snapshot: &SearchSnapshot) -> Option<Action> {
    let (of, status) = (&snapshot.metadata, snapshot.status.as_ref());
    if let Some(begun) = status.filter(|it| it.cluster.is_some()) {
        // No pod updates a finished snapshot, so after an edit only `observedGeneration` is brought
        // up to date.
        let mut ready = begun.conditions.get(Condition::READY)?.clone();
        let generation = of.generation.filter(|it| *it != ready.observed_generation)?;
        let mut conditions = begun.progress.phase.is_over().then(|| begun.conditions.clone())?;
        ready.observed_generation = generation;
        conditions.set(ready);
        return Some(Step::SetConditions(BackupKind::Snapshot, name(of).into(), conditions).into());
    }
    let checked = view.find_cluster(snapshot.spec.cluster.as_deref()).and_then(|cluster| {
        let (wanted, cluster) = (&snapshot.spec.order.request.repository, name(&cluster.metadata));
        let found = view.objects.repositories.iter().any(|it| {
            it.repository_name() == wanted
                && it.spec.cluster.as_ref().is_none_or(|it| it == cluster)
        });
        let absent =
            || ConditionValue::failed("NoRepository", format!("There is no repository {wanted}."));
        found.then_some(()).ok_or_else(absent)
    });
    report(view, BackupKind::Snapshot, of, status.map(|it| &it.conditions), checked)
}

fn report(
    view: &NamespaceView<'_>,
    kind: BackupKind,
    of: &ObjectMeta,
    old: Option<&Conditions>,
    checked: Result<(), ConditionValue>,
) -> Option<Action> {
    let mut new = old.cloned().unwrap_or_default();
    match checked {
        Err(problem) => drop(problem.record(view, Condition::READY, of, &mut new)),
        Ok(()) if REASONS.contains(&new.get(Condition::READY)?.reason.as_str()) => {
            new.remove(Condition::READY)
        }
        Ok(()) => return None,
    }
    (old != Some(&new)).then(|| Step::SetConditions(kind, name(of).into(), new).into())
}
