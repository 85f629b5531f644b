//! Copies a data stream, each backing index into one of its own.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Migration;
use super::documents::count;
use super::indices::Held;
use super::survey::{Index, Stream};
use crate::client::escape;
use crate::stream;

impl Migration<'_> {
    /// Its template must have been copied.
    pub(super) fn copy_stream(&self, stream: &Stream) -> Result<()> {
        let mut held = self.held_in_stream(&stream.name)?;
        let is_copy_of = |held: &Held, index: &Index| {
            held.origin.as_ref().is_some_and(|(_, uuid)| *uuid == index.uuid)
        };
        let is_current = |held: &Held| stream.indices.iter().any(|index| is_copy_of(held, index));
        if !held.iter().any(is_current) && held.iter().any(|it| it.origin.is_some()) {
            self.delete_stream(
                &stream.name,
                "the source's stream has none of the indices that were copied",
            )?;
            held.clear();
        }
        // Its documents may be the source's, which would then be there twice.
        ensure!(
            held.is_empty()
                || held.iter().any(is_current)
                || count(self.target, &stream.name)? == 0,
            "the target has a data stream of that name with other documents; delete it or leave it out"
        );
        let (mut copies, mut failure) = (Vec::new(), Ok(()));
        for index in &stream.indices {
            let copy = match held.iter().find(|held| is_copy_of(held, index)) {
                Some(held) => held.name.clone(),
                // The target has rolled over by itself, on the same day.
                None if held.iter().any(|held| held.name == index.name) => other_name(&index.name),
                None => index.name.clone(),
            };
            let copied = self.copy_index(index, &copy).with_context(|| format!("[{}]", index.name));
            if copied.is_ok() || !self.held(&copy)?.is_empty() {
                copies.push(copy);
            }
            failure = failure.and(copied);
        }
        stream::assemble(self.target, &stream.name, &copies, &stream.lifecycle)?;
        failure?;
        for own in held.iter().filter(|held| held.origin.is_none()) {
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

    fn held_in_stream(&self, name: &str) -> Result<Vec<Held>> {
        match stream::describe(self.target, name)? {
            Some(_) => self.held(name),
            None => Ok(Vec::new()),
        }
    }

    /// `why` says how it has come apart from the source's.
    pub(super) fn delete_stream(&self, name: &str, why: &str) -> Result<()> {
        ensure!(self.deletes, "{why}; --delete removes the target's stream");
        for own in self.held(name)?.iter().filter(|held| held.origin.is_none()) {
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

/// It keeps the number at its end, which gives its place in the stream.
fn other_name(index: &str) -> String {
    let (start, number) = index.rsplit_once('-').unwrap_or((index, ""));
    format!("{start}-copy-{number}")
}
