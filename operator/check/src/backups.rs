//! Validates the backup resources: repositories, snapshots and snapshot schedules.

use sakuin_cluster::backup::{RepositoryKind, SnapshotRequest};
use sakuin_control::share_a_cluster;
use sakuin_crds::{SearchRepository, SearchSnapshot, SearchSnapshotSchedule};
use sakuin_dsl::{Error, names::check_alias_name};
use sakuin_snapshot::{
    CronSchedule, ValidationError, check_repository_name, check_snapshot_name, expired,
};
use sakuin_units::parse_duration;
use serde_json::{Value, json};

use crate::finding::{Findings, name_path};
use crate::locate::mistakes;
use crate::namespace::{Namespace, name_taken};

pub(crate) fn check_repository(
    repository: &SearchRepository,
    namespace: &Namespace<'_>,
    found: &mut Findings,
) {
    let (spec, name) = (&repository.spec, repository.repository_name());
    let name_path = name_path(&spec.repository_name, "spec.repositoryName");
    namespace.check_cluster(&spec.cluster, found);
    found.passes(name_path, check_repository_name(name).map_err(as_rest_error));
    for (field, problem) in sakuin_snapshot::settings_problems(&spec.settings) {
        found.error(&format!("spec.{field}"), problem);
    }
    if let Some(holder) = named(name, &spec.cluster, namespace) {
        name_taken(name_path, "SearchRepository", &holder.metadata, found);
    }
    for cluster in
        namespace.clusters().filter(|it| share_a_cluster(&it.metadata.name, &spec.cluster))
    {
        let backups = cluster.spec.backups.clone().unwrap_or_default();
        let lacking = match spec.settings.kind {
            RepositoryKind::Fs if backups.claim_name.is_none() => "claimName",
            RepositoryKind::S3 if backups.s3.is_none() => "s3",
            _ => continue,
        };
        if namespace.is_live {
            let cluster = crate::namespace::name(&cluster.metadata);
            found.warn("spec.type", format!("SearchCluster [{cluster}] has no backups.{lacking}"));
        }
    }
}

pub(crate) fn check_snapshot(
    snapshot: &SearchSnapshot,
    namespace: &Namespace<'_>,
    found: &mut Findings,
) {
    let (spec, order) = (&snapshot.spec, &snapshot.spec.order);
    if snapshot.status.as_ref().is_none_or(|it| it.cluster.is_none()) {
        namespace.check_one_cluster(&spec.cluster, found);
    }
    let named = check_snapshot_name(&order.request.repository, snapshot.snapshot_name());
    found.passes(name_path(&spec.snapshot_name, "spec.snapshotName"), named.map_err(as_rest_error));
    check_request(&order.request, &spec.cluster, namespace, found);
    if let Some(age) = &order.delete_after {
        found.passes("spec.deleteAfter", parse_duration("deleteAfter", age).map_err(Error::from));
    }
}

pub(crate) fn check_schedule(
    schedule: &SearchSnapshotSchedule,
    namespace: &Namespace<'_>,
    found: &mut Findings,
) {
    let (spec, plan) = (&schedule.spec, &schedule.spec.plan);
    if schedule.status.as_ref().is_none_or(|it| it.cluster.is_none()) {
        namespace.check_one_cluster(&spec.cluster, found);
    }
    found.passes("spec.schedule", CronSchedule::parse(&plan.schedule, None));
    found.passes("spec.timeZone", CronSchedule::parse("@daily", plan.time_zone.as_deref()));
    check_request(&plan.request, &spec.cluster, namespace, found);
    let parse = |part: Value| {
        let part = serde_json::from_value(part).map_err(|it| it.to_string())?;
        expired(&part, &[], Default::default()).map(drop)
    };
    for mistake in mistakes(json!(plan.retention), parse) {
        mistake.report("spec.retention", false, found);
    }
}

fn check_request(
    request: &SnapshotRequest,
    cluster: &Option<String>,
    namespace: &Namespace<'_>,
    found: &mut Findings,
) {
    let repository =
        find_repository(&request.repository, "spec.repository", cluster, namespace, found);
    if repository.is_some_and(|it| it.spec.settings.read_only) {
        found.warn("spec.repository", format!("[{}] is read-only", request.repository));
    }
    found.passes(
        "spec.metadata",
        sakuin_snapshot::check_metadata(&request.metadata).map_err(as_rest_error),
    );
    for (at, expression) in request.indices.iter().enumerate() {
        let names = expression.split(',').map(|it| it.trim().trim_start_matches('-'));
        let is_special = |name: &&str| *name == "_all" || name.starts_with('<');
        let mut names = names.filter(|it| !is_special(it));
        if names.any(|name| check_alias_name(&name.replace('*', "x")).is_err()) {
            found
                .error(&format!("spec.indices[{at}]"), format!("nothing can match [{expression}]"));
        }
    }
}

/// Checks a reference to a repository.
pub(crate) fn find_repository<'a>(
    name: &str,
    path: &str,
    cluster: &Option<String>,
    namespace: &Namespace<'a>,
    found: &mut Findings,
) -> Option<&'a SearchRepository> {
    let repository = named(name, cluster, namespace);
    if found.passes(path, check_repository_name(name).map_err(as_rest_error))
        && repository.is_none()
    {
        namespace.warn_missing(
            path,
            "repository",
            name,
            namespace.repositories().next().is_some(),
            found,
        );
    }
    repository
}

/// A finding quotes the error that the same mistake gets from the REST API.
pub(crate) fn as_rest_error(error: ValidationError) -> Error {
    let kind = match error {
        ValidationError::RepositoryName { .. } => "repository_exception",
        ValidationError::SnapshotName { .. } => "invalid_snapshot_name_exception",
        ValidationError::MetadataTooLarge => return Error::validation(error),
    };
    Error::new(400, kind, error.to_string())
}

fn named<'a>(
    name: &str,
    cluster: &Option<String>,
    namespace: &Namespace<'a>,
) -> Option<&'a SearchRepository> {
    let mut all = namespace.repositories();
    all.find(|it| it.repository_name() == name && share_a_cluster(&it.spec.cluster, cluster))
}
