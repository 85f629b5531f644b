//! Validates the names, settings and metadata of repositories and snapshots, without any I/O.

use std::path::{Component, Path};

use sakuin_cluster::JsonObject;
use sakuin_cluster::backup::{RepositoryKind, RepositorySettings, SnapshotRequest};
use sakuin_units::parse_byte_size;

use crate::access::{base_path, check_bucket};

const MAX_METADATA_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;
const FORBIDDEN: [char; 11] = ['\\', '/', '*', '?', '"', '<', '>', '|', ' ', ',', '#'];

/// Why a request about a repository or a snapshot is invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValidationError {
    #[error("[{name}] {problem}")]
    RepositoryName { name: String, problem: NameProblem },
    #[error("[{repository}:{name}] Invalid snapshot name [{name}], {problem}")]
    SnapshotName { repository: String, name: String, problem: NameProblem },
    #[error("metadata must be smaller than {MAX_METADATA_BYTES} bytes")]
    MetadataTooLarge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameProblem {
    #[error("must have from 1 to {MAX_NAME_BYTES} bytes")]
    Length,
    #[error("must not contain the following characters {FORBIDDEN:?}")]
    ForbiddenCharacter,
    #[error("must not start with '_' or '-'")]
    ForbiddenStart,
    #[error("must be lowercase")]
    UpperCase,
    #[error("snapshot with the same name already exists")]
    Taken,
}

impl ValidationError {
    pub fn snapshot_name(repository: &str, name: &str, problem: NameProblem) -> Self {
        Self::SnapshotName { repository: repository.into(), name: name.into(), problem }
    }
}

pub fn check_snapshot_request(
    name: &str,
    request: &SnapshotRequest,
) -> Result<(), ValidationError> {
    check_snapshot_name(&request.repository, name)?;
    check_metadata(&request.metadata)
}

pub fn check_snapshot_name(repository: &str, name: &str) -> Result<(), ValidationError> {
    let upper_case = || (name.to_lowercase() != name).then_some(NameProblem::UpperCase);
    let problem = name_problem(name).or_else(upper_case);
    problem.map_or(Ok(()), |problem| Err(ValidationError::snapshot_name(repository, name, problem)))
}

pub fn check_metadata(metadata: &JsonObject) -> Result<(), ValidationError> {
    let fits = serde_json::to_vec(metadata).is_ok_and(|json| json.len() <= MAX_METADATA_BYTES);
    if fits { Ok(()) } else { Err(ValidationError::MetadataTooLarge) }
}

pub fn check_repository_name(name: &str) -> Result<(), ValidationError> {
    name_problem(name).map_or(Ok(()), |problem| {
        Err(ValidationError::RepositoryName { name: name.into(), problem })
    })
}

/// The invalid settings, each with its field as a manifest names it.
pub fn settings_problems(settings: &RepositorySettings) -> Vec<(&'static str, String)> {
    let RepositorySettings { kind, location, bucket, base_path: base, .. } = settings;
    let mut problems = Vec::new();
    let (kind, required, unused) = match kind {
        RepositoryKind::Fs => {
            ("fs", ("location", location), vec![("bucket", bucket), ("basePath", base)])
        }
        RepositoryKind::S3 => ("s3", ("bucket", bucket), vec![("location", location)]),
    };
    if required.1.is_none() {
        problems.push((required.0, format!("type [{kind}] needs it")));
    }
    let given = unused.into_iter().filter(|(_, value)| value.is_some());
    problems.extend(given.map(|(field, _)| (field, format!("type [{kind}] takes none"))));
    if location.as_deref().is_some_and(has_parent_component) {
        problems.push(("location", "must not hold [..]".into()));
    }
    let mut note = |field, problem: Option<String>| problems.extend(problem.map(|it| (field, it)));
    note("bucket", bucket.as_ref().and_then(|it| Some(check_bucket(it).err()?.to_string())));
    note("basePath", base.as_ref().and_then(|it| Some(base_path(it).err()?.to_string())));
    for (field, rate) in [
        ("maxSnapshotBytesPerSec", &settings.max_snapshot_bytes_per_sec),
        ("maxRestoreBytesPerSec", &settings.max_restore_bytes_per_sec),
    ] {
        note(
            field,
            rate.as_ref().and_then(|it| Some(parse_byte_size(field, it).err()?.to_string())),
        );
    }
    problems
}

pub(crate) fn has_parent_component(location: &str) -> bool {
    Path::new(location).components().any(|it| it == Component::ParentDir)
}

fn name_problem(name: &str) -> Option<NameProblem> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        Some(NameProblem::Length)
    } else if name.contains(FORBIDDEN) || name.contains(char::is_control) {
        Some(NameProblem::ForbiddenCharacter)
    } else {
        name.starts_with(['_', '-']).then_some(NameProblem::ForbiddenStart)
    }
}
