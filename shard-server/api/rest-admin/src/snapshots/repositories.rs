//! The snapshot repository APIs: register, get, verify, clean up and delete a repository.

use std::sync::Arc;

use sakuin_backup::RepositoryHandle;
use sakuin_cluster::backup::{RepositoryKind, RepositorySettings};
use sakuin_dsl::json::{self, Object};
use sakuin_dsl::{Error, Result};
use sakuin_node::Node;
use sakuin_rest::endpoint::{PendingReply, Reply, Request, defer};
use serde_json::{Value, json};

use crate::indices::{NameSelection, acknowledged};

/// S3 settings that a repository may not set. Otherwise a user who can register one could send the
/// cluster's credentials to another server.
const CLUSTER_ONLY_SETTINGS: [&str; 7] =
    ["endpoint", "protocol", "region", "access_key", "secret_key", "session_token", "proxy.host"];

pub(crate) fn type_name(kind: RepositoryKind) -> &'static str {
    match kind {
        RepositoryKind::Fs => "fs",
        RepositoryKind::S3 => "s3",
    }
}

/// The repositories that a list of names and patterns selects. Each plain name must exist.
pub(super) async fn selected(
    node: &Node,
    names: &NameSelection,
) -> Result<Vec<(String, RepositorySettings)>> {
    let mut all = node.backup().repositories().await?;
    if let Some(name) = names.explicit().find(|name| all.iter().all(|(known, _)| known != name)) {
        return Err(sakuin_backup::repository_missing(name));
    }
    all.retain(|(name, _)| names.contains(name));
    Ok(all)
}

pub(crate) async fn open_selected(
    node: &Node,
    names: &NameSelection,
) -> Result<Vec<RepositoryHandle>> {
    let mut repos = Vec::new();
    for (name, _) in selected(node, names).await? {
        repos.push(node.backup().open_repository(&name).await?);
    }
    Ok(repos)
}

pub(super) fn names(request: &Request) -> Result<NameSelection> {
    NameSelection::new(request.list("repository").unwrap_or_default())
}

pub(super) fn get(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    request.skip_master_options()?;
    let names = names(request)?;
    defer(async move {
        let each = selected(&node, &names).await?.into_iter().map(|(name, it)| (name, render(it)));
        Ok(Reply::json(&each.collect::<Value>()))
    })
}

fn render(settings: RepositorySettings) -> Value {
    let given = [
        ("location", settings.location),
        ("bucket", settings.bucket),
        ("base_path", settings.base_path),
        ("readonly", settings.read_only.then(|| "true".into())),
        ("max_snapshot_bytes_per_sec", settings.max_snapshot_bytes_per_sec),
        ("max_restore_bytes_per_sec", settings.max_restore_bytes_per_sec),
    ];
    let given: Value = given.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    json!({"type": type_name(settings.kind), "settings": given})
}

pub(super) fn put(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    request.timeout()?;
    let body = request.required_json()?;
    let mut body = Object::new("put_repository", &body)?;
    let kind = match json::string("type", body.required("type")?)? {
        "fs" => RepositoryKind::Fs,
        "s3" => RepositoryKind::S3,
        other => return Err(Error::unsupported(format_args!("repository type [{other}]"))),
    };
    let settings = read_settings(kind, Object::new("settings", body.required("settings")?)?)?;
    let verify = request.boolean("verify")?.or(body.boolean("verify")?).unwrap_or(true);
    body.finish()?;
    let name = request.path("repository");
    defer(async move {
        node.backup().put_repository(&name, settings, verify).await.map(|()| acknowledged(true))
    })
}

fn read_settings(kind: RepositoryKind, mut given: Object<'_>) -> Result<RepositorySettings> {
    if let Some((name, _)) = given.next_of(&CLUSTER_ONLY_SETTINGS) {
        return Err(Error::illegal_argument(format!(
            "[{name}] cannot be set on a repository: the S3 endpoint and credentials are the cluster's"
        )));
    }
    // Each of these is accepted only with the value that matches what sakuin always does.
    for (name, always) in
        [("client", "default"), ("compress", "true"), ("path_style_access", "true")]
    {
        if let Some(other) = given.text(name)?.filter(|value| value != always) {
            return Err(Error::unsupported(format_args!("repository setting [{name}: {other}]")));
        }
    }
    let read_only = given.boolean("readonly")?.unwrap_or(false);
    let mut text = |name| Ok::<_, Error>(given.text(name)?.map(|value| value.into_owned()));
    let settings = RepositorySettings {
        kind,
        location: text("location")?,
        bucket: text("bucket")?,
        base_path: text("base_path")?,
        read_only,
        max_snapshot_bytes_per_sec: text("max_snapshot_bytes_per_sec")?,
        max_restore_bytes_per_sec: text("max_restore_bytes_per_sec")?,
    };
    given.finish_with(|name| Error::unsupported(format_args!("repository setting [{name}]")))?;
    Ok(settings)
}

pub(super) fn delete(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    request.timeout()?;
    let names = NameSelection::new(super::create_restore::required_names(request, "repository")?)?;
    defer(async move {
        let names: Vec<_> =
            selected(&node, &names).await?.into_iter().map(|(name, _)| name).collect();
        node.backup().delete_repositories(&names).await.map(|()| acknowledged(true))
    })
}

pub(super) fn verify(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    request.timeout()?;
    let name = request.path("repository");
    defer(async move {
        let pods =
            node.backup().verify_repository(&node.backup().open_repository(&name).await?).await?;
        let nodes: Value = pods.iter().map(|pod| (pod.as_str(), json!({"name": pod}))).collect();
        Ok(Reply::json(&json!({"nodes": nodes})))
    })
}

pub(super) fn clean_up(node: Arc<Node>, request: &Request) -> Result<PendingReply> {
    request.timeout()?;
    let name = request.path("repository");
    defer(async move {
        let swept = node.backup().open_repository(&name).await?.clean_up().await?;
        Ok(Reply::json(
            &json!({"results": {"deleted_bytes": swept.bytes, "deleted_blobs": swept.files}}),
        ))
    })
}
