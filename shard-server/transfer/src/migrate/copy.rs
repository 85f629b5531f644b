//! Copies one index or data stream, and compares the counts.

use anyhow::{Context, Result, ensure};
use sakuin_dsl::Schema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::survey::Index;
use crate::bulk::{self, ExternalVersion, Identity, Sink};
use crate::client::{Client, escape};
use crate::progress;
use crate::scroll::{Envelope, scroll};

/// Returns whether the counts agree.
pub(super) fn index(source: &Client, target: &Client, index: &Index) -> Result<bool> {
    let path = format!("/{}", escape(&index.name));
    // A block would refuse the copy itself, so it comes last.
    let settings = index.definition.settings.clone().into_iter();
    let (blocks, settings): (Map<_, _>, Map<_, _>) =
        settings.partition(|(key, _)| key.starts_with("index.blocks."));
    let existing = target.send("GET", &format!("{path}/_mapping"), &[])?;
    if existing.status == 404 {
        let body = json!({"settings": settings, "mappings": index.definition.mappings});
        target.call("PUT", &path, &body)?.json::<Value>()?;
    } else {
        take_over(target, &path, index, &existing.json::<Value>()?[&index.name]["mappings"])?;
    }

    let is_resumed = count(target, &index.name)? > 0;
    let agrees = documents(source, target, &index.name, !is_resumed, |page, sink| {
        let page = if is_resumed { fetch_missing(source, target, &path, page)? } else { page };
        page.into_iter().try_for_each(|document| push(document, true, sink))
    })?;
    for (alias, body) in &index.aliases {
        target.call("PUT", &format!("{path}/_alias/{}", escape(alias)), body)?.json::<Value>()?;
    }
    if agrees && !blocks.is_empty() {
        target.call("PUT", &format!("{path}/_settings"), &blocks.into())?.json::<Value>()?;
    }
    Ok(agrees)
}

/// An index of the same name is written to only if it could be an earlier copy.
fn take_over(target: &Client, path: &str, index: &Index, existing: &Value) -> Result<()> {
    let wanted = Schema::new(&index.definition.settings, &index.definition.mappings)?;
    let merged = existing.as_object().and_then(|existing| wanted.merge(existing).ok());
    let is_subset = merged.is_some_and(|merged| merged.mappings() == wanted.mappings());
    ensure!(
        is_subset,
        "the target has an index of that name with other fields; delete it or leave it out"
    );
    if existing.as_object() != Some(wanted.mappings()) {
        target
            .call("PUT", &format!("{path}/_mapping"), &wanted.mappings().clone().into())?
            .json::<Value>()?;
    }
    Ok(())
}

/// Its template must have been copied. Returns whether the counts agree.
pub(super) fn stream(source: &Client, target: &Client, name: &str) -> Result<bool> {
    let path = format!("/_data_stream/{}", escape(name));
    if target.send("GET", &path, &[])?.status == 404 {
        target.send("PUT", &path, &[])?.json::<Value>()?;
    }
    documents(source, target, name, true, |page, sink| {
        page.into_iter().try_for_each(|document| push(document, false, sink))
    })
}

fn documents(
    source: &Client,
    target: &Client,
    name: &str,
    with_source: bool,
    mut each: impl FnMut(Vec<Envelope>, &mut Sink<'_>) -> Result<()>,
) -> Result<bool> {
    let (bar, mut wanted) = (progress::of_documents(0), 0);
    let (tally, result) = bulk::send(target, name, &bar, |sink| {
        wanted = scroll(source, name, with_source, &bar, |page| each(page, sink))?;
        Ok(())
    });
    drop(bar);
    result?;
    let found = count(target, name)?;
    eprintln!("{name}: copied {}; the source has {wanted} and the target {found}", tally.stored);
    Ok(found == wanted && tally.rejected == 0)
}

fn count(client: &Client, name: &str) -> Result<u64> {
    client.refresh(name)?;
    let reply = client.get(&format!("/{}/_count", escape(name)))?;
    reply["count"]
        .as_u64()
        .filter(|_| reply["_shards"]["failed"] == 0)
        .context("some shards did not answer")
}

fn push(document: Envelope, keeps_version: bool, sink: &mut Sink<'_>) -> Result<()> {
    let Envelope { id, routing, version, source } = document;
    // Deleted since the scroll began.
    let Some(source) = source else { return Ok(()) };
    let origin = format!("document [{}]", id.as_deref().unwrap_or_default());
    let version = version.filter(|_| keeps_version).map(|version| ExternalVersion { version });
    let identity = Identity { id, routing, is_create: version.is_none(), version };
    sink.push(identity, source.get().as_bytes(), origin)
}

/// Those of a page's documents that the target lacks or has an older version of.
fn fetch_missing(
    source: &Client,
    target: &Client,
    path: &str,
    mut page: Vec<Envelope>,
) -> Result<Vec<Envelope>> {
    let mut held = get_many(target, path, &page, false)?.into_iter();
    page.retain(|document| held.next().and_then(|held| held.version) < document.version);
    if page.is_empty() { Ok(page) } else { get_many(source, path, &page, true) }
}

fn get_many(
    client: &Client,
    path: &str,
    wanted: &[Envelope],
    with_source: bool,
) -> Result<Vec<Envelope>> {
    #[derive(Deserialize)]
    struct Reply {
        docs: Vec<Envelope>,
    }
    let name = |document: &Envelope| match &document.routing {
        Some(routing) => json!({"_id": document.id, "routing": routing}),
        None => json!({"_id": document.id}),
    };
    let body = json!({"docs": wanted.iter().map(name).collect::<Vec<_>>()});
    Ok(client
        .call("POST", &format!("{path}/_mget?_source={with_source}"), &body)?
        .json::<Reply>()?
        .docs)
}
