//! Synchronizes the documents of a target index with those of its source, for `sakuin migrate`.
//!
//! Versions alone cannot tell whether two documents are the same, since a version restarts when an
//! index is rebuilt or an id is reused. So the documents themselves are compared.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Migration;
use crate::bulk::{self, Action, ActionKind, BulkSender, on_one_line};
use crate::client::{Client, describe_error, escape};
use crate::progress;
use crate::scroll::{Hit, scroll};

impl Migration<'_> {
    /// Copies the source's index `name` into `target_name`, and fails unless they then agree.
    pub(super) fn copy_documents(&self, name: &str, target_name: &str) -> Result<()> {
        let is_resumed = count(self.target, target_name)? > 0;
        let (bar, mut wanted, mut diverged) = (progress::of_documents(0), 0, 0);
        let (copied, result) = bulk::send(self.target, &bar, |sender| {
            wanted = scroll(self.source, name, true, &bar, |page, _| {
                let existing = if is_resumed {
                    get_many(self.target, target_name, &page, true)?
                } else {
                    Vec::new()
                };
                let existing = existing.iter().map(Option::as_ref).chain(std::iter::repeat(None));
                for (document, existing) in page.iter().zip(existing) {
                    let is_newer =
                        existing.is_none_or(|existing| existing.version < document.version);
                    let differs = existing.is_some_and(|existing| !is_same(existing, document));
                    if is_newer || differs && self.may_delete {
                        put(sender, target_name, document, existing)?;
                    } else {
                        diverged += u64::from(differs);
                    }
                }
                Ok(())
            })?;
            Ok(())
        });
        drop(bar);
        result?;
        let (mut found, mut deleted) = (count(self.target, target_name)?, String::new());
        if found > wanted && self.may_delete {
            deleted = format!(" and deleted {}", self.delete_extra(name, target_name)?);
            found = count(self.target, target_name)?;
        }
        let stored = copied.stored;
        eprintln!(
            "{name}: copied {stored}{deleted}; the source has {wanted} and the target {found}"
        );
        ensure!(
            copied.conflicts == 0,
            "{} documents have just been changed or deleted on the target; it forgets a deletion after index.gc_deletes, so run this again in a minute",
            copied.conflicts
        );
        ensure!(copied.rejected == 0, "the target refused {} documents", copied.rejected);
        ensure!(
            diverged == 0,
            "{diverged} documents differ, and the source's versions are no higher; --delete overwrites them"
        );
        ensure!(
            found <= wanted || self.may_delete,
            "the target has {} documents that the source lacks; --delete removes them",
            found - wanted
        );
        ensure!(
            found == wanted,
            "the counts differ; if either side is being written to, run this again"
        );
        Ok(())
    }

    /// How many of the documents in `target_name` differ from the source's, and how many the source lacks.
    pub(super) fn count_unmatched(&self, name: &str, target_name: &str) -> Result<(u64, u64)> {
        let (mut differing, mut absent) = (0, 0);
        scroll(self.target, target_name, true, &progress::of_documents(0), |page, _| {
            for (document, found) in page.iter().zip(get_many(self.source, name, &page, true)?) {
                absent += u64::from(found.is_none());
                differing += u64::from(found.is_some_and(|found| !is_same(&found, document)));
            }
            Ok(())
        })?;
        Ok((differing, absent))
    }

    /// Deletes from `target_name` what the source lacks, and returns how many documents that was.
    fn delete_extra(&self, name: &str, target_name: &str) -> Result<u64> {
        let bar = progress::of_documents(0);
        let (stats, result) = bulk::send(self.target, &bar, |sender| {
            let delete_absent = |page: Vec<Hit>, _| {
                for (document, found) in page.iter().zip(get_many(self.source, name, &page, false)?)
                {
                    if found.is_none_or(|found| found.routing != document.routing) {
                        sender.push(
                            target_name,
                            action(ActionKind::Delete, document),
                            "",
                            origin(document),
                        )?;
                    }
                }
                Ok(())
            };
            scroll(self.target, target_name, false, &bar, delete_absent).map(drop)
        });
        result.map(|()| stats.deleted)
    }
}

fn is_same(left: &Hit, right: &Hit) -> bool {
    let [left_text, right_text] =
        [left, right].map(|hit| on_one_line(hit.source.as_ref().map_or("", |source| source.get())));
    left.routing == right.routing && left_text.eq(right_text)
}

fn action(action_kind: ActionKind, Hit { id, routing, .. }: &Hit) -> Action {
    Action { action_kind, id: Some(id.clone()), routing: routing.clone(), ..Action::default() }
}

fn origin(document: &Hit) -> String {
    format!("document [{}]", document.id)
}

/// Writes `document` with its version, or with that of `existing` if that is higher, since a
/// version cannot go down.
fn put(
    sender: &mut BulkSender<'_>,
    index: &str,
    document: &Hit,
    existing: Option<&Hit>,
) -> Result<()> {
    let source =
        document.source.as_ref().with_context(|| format!("{} has no _source", origin(document)))?;
    let version = document.version.max(existing.and_then(|existing| existing.version)).unwrap_or(1);
    sender.push(
        index,
        action(ActionKind::Index, document).at_version(version),
        source.get(),
        origin(document),
    )
}

pub(super) fn count(client: &Client, name: &str) -> Result<u64> {
    client.refresh(name)?;
    let reply = client.get(&format!("/{}/_count", escape(name)))?;
    reply["count"]
        .as_u64()
        .filter(|_| reply["_shards"]["failed"] == 0)
        .context("some shards did not answer")
}

/// For each of `wanted`, the index's document, or `None` if the server says that there is none.
fn get_many(
    client: &Client,
    index: &str,
    wanted: &[Hit],
    with_source: bool,
) -> Result<Vec<Option<Hit>>> {
    #[derive(Deserialize)]
    struct Reply {
        docs: Vec<Hit>,
    }
    let name = |document: &Hit| match &document.routing {
        Some(routing) => json!({"_id": document.id, "routing": routing}),
        None => json!({"_id": document.id}),
    };
    let body = json!({"docs": wanted.iter().map(name).collect::<Value>()});
    // With `_source=false`, Elasticsearch leaves out the routing too.
    let filter = if with_source { "" } else { "?_source_excludes=*" };
    let path = format!("/{}/_mget{filter}", escape(index));
    let Reply { docs } = client.call("POST", &path, &body)?.json()?;
    ensure!(docs.len() == wanted.len(), "the reply to an _mget lacks documents");
    let checked = |hit: Hit| match hit.found {
        Some(is_found) => Ok(is_found.then_some(hit)),
        None => bail!(
            "cannot read {}: {}",
            origin(&hit),
            describe_error(&hit.error.unwrap_or_default())
        ),
    };
    docs.into_iter().map(checked).collect()
}
