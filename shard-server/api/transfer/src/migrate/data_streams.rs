//! Copies a data stream for `sakuin migrate`, with one target index for each backing index.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Migration;
use super::documents::count;
use super::indices::TargetIndex;
use super::inventory::{Index, Stream};
use crate::client::escape;
use crate::data_stream;

impl Migration<'_> {
    /// The stream's template must have been copied first.
    pub(super) fn copy_stream(&self, stream: &Stream) -> Result<()> {
        let mut existing = self.target_backing_indices(&stream.name)?;
        let is_copy_of = |existing: &TargetIndex, index: &Index| {
            existing.origin.as_ref().is_some_and(|(_, uuid)| *uuid == index.uuid)
        };
        let is_current =
            |existing: &TargetIndex| stream.indices.iter().any(|index| is_copy_of(existing, index));
        if !existing.iter().any(is_current) && existing.iter().any(|it| it.origin.is_some()) {
            self.delete_stream(
                &stream.name,
                "the source's stream has none of the indices that were copied",
            )?;
            existing.clear();
        }
        // A stream that was filled some other way may hold the source's documents, which copying
        // would duplicate.
        ensure!(
            existing.is_empty()
                || existing.iter().any(is_current)
                || count(self.target, &stream.name)? == 0,
            "the target has a data stream of that name with other documents; delete it or leave it out"
        );
        let (mut copies, mut failure) = (Vec::new(), Ok(()));
        for index in &stream.indices {
            let target_name = match existing.iter().find(|existing| is_copy_of(existing, index)) {
                Some(existing) => existing.name.clone(),
                // The target rolled over by itself on the same day, and took this name.
                None if existing.iter().any(|existing| existing.name == index.name) => {
                    other_name(&index.name)
                }
                None => index.name.clone(),
            };
            let copied =
                self.copy_index(index, &target_name).with_context(|| format!("[{}]", index.name));
            if copied.is_ok() || !self.target_indices(&target_name)?.is_empty() {
                copies.push(target_name);
            }
            failure = failure.and(copied);
        }
        data_stream::assemble(self.target, &stream.name, &copies, &stream.lifecycle)?;
        failure?;
        for own in existing.iter().filter(|existing| existing.origin.is_none()) {
            match count(self.target, &own.name)? {
                0 => {}
                count => eprintln!(
                    "{}: the target's own index {} has {count} more",
                    stream.name, own.name
                ),
            }
        }
        Ok(())
    }

    fn target_backing_indices(&self, name: &str) -> Result<Vec<TargetIndex>> {
        match data_stream::describe(self.target, name)? {
            Some(_) => self.target_indices(name),
            None => Ok(Vec::new()),
        }
    }

    /// `why` says how the target's stream has diverged from the source's.
    pub(super) fn delete_stream(&self, name: &str, why: &str) -> Result<()> {
        ensure!(self.may_delete, "{why}; --delete removes the target's stream");
        for own in self.target_indices(name)?.iter().filter(|existing| existing.origin.is_none()) {
            ensure!(
                count(self.target, &own.name)? == 0,
                "{why}, and [{}] has documents that are no copies; delete the target's stream or leave it out",
                own.name
            );
        }
        self.target.change("DELETE", &format!("/_data_stream/{}", escape(name)), &Value::Null)?;
        eprintln!("{name}: deleted, since {why}");
        Ok(())
    }
}

/// An alternative name for a backing index. It keeps the final number, which orders the stream.
fn other_name(index: &str) -> String {
    let (start, number) = index.rsplit_once('-').unwrap_or((index, ""));
    format!("{start}-copy-{number}")
}
