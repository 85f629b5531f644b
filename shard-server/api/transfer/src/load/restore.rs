//! Makes indices and data streams from the definitions in a dump.

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use sakuin_cluster::marks;
use sakuin_dsl::Schema;
use serde_json::{Map, Value, json};

use super::destination::Content;
use crate::client::{Client, Reply, escape};
use crate::definition::Definition;
use crate::dump::IndexDefinition;
use crate::stream;

const TIMESTAMP: &str = "_data_stream_timestamp";
const HIDDEN: &str = "index.hidden";
/// Above Elasticsearch's own templates, and most others.
const TEMPLATE_PRIORITY: u32 = 500;

/// A block would refuse the documents, and the old age could have them deleted as soon as they are back.
fn restorable(dumped: &IndexDefinition) -> Definition {
    let mut settings = dumped.settings.clone();
    settings.retain(|key, _| !key.starts_with("index.blocks.") && key != marks::ORIGINATION_DATE);
    Definition { settings, mappings: dumped.mappings.clone(), left_out: Vec::new() }
}

/// The definition of one index that is to hold all of `content`, if its indices agree on one.
pub(super) fn one_definition(name: &str, content: &Content) -> Option<Definition> {
    let mut all = content.definitions.values().map(restorable);
    let mut first = all.next()?;
    if content.definitions.contains_key(name) && content.definitions.len() == 1 {
        return Some(first);
    }
    // These are about the index that was dumped, and its place in a series.
    first.settings.retain(|key, _| key != HIDDEN && !key.starts_with("index.lifecycle."));
    for other in all {
        if other.mappings == first.mappings {
            continue;
        }
        let merged = Schema::new(&first.settings, &first.mappings);
        match merged.and_then(|schema| schema.merge(&other.mappings)) {
            Ok(merged) => first.mappings = merged.mappings().clone(),
            Err(error) => {
                eprintln!(
                    "The dumped mappings conflict, so [{name}] is mapped by its values: {error}"
                );
                return None;
            }
        }
    }
    first.mappings.shift_remove(TIMESTAMP);
    Some(first)
}

/// What the server refuses of a definition is left out, and named.
pub(super) fn create_index(
    client: &Client,
    name: &str,
    wanted: Option<&Definition>,
) -> Result<Reply> {
    let path = format!("/{}", escape(name));
    let Some(wanted) = wanted else { return client.send("PUT", &path, &[]) };
    let create = |it: &Definition| {
        client.call("PUT", &path, &json!({"settings": it.settings, "mappings": it.mappings}))
    };
    let reply = create(wanted)?;
    if reply.status != 400 {
        return Ok(reply);
    }
    let supported = supported(wanted);
    supported.left_out.iter().for_each(|what| eprintln!("[{name}] goes without its {what}"));
    if supported.left_out.is_empty() { Ok(reply) } else { create(&supported) }
}

fn supported(wanted: &Definition) -> Definition {
    let Definition { settings, mappings, .. } = wanted;
    Definition::supported(&settings.clone().into(), &mappings.clone().into(), &Map::new())
}

/// Under another name it is a second copy, and its aliases would find each document twice.
pub(super) fn add_aliases(client: &Client, name: &str, content: &Content) -> Result<()> {
    let is_same = content.origins.len() == 1 && content.origins.contains(name);
    let Some(dumped) = content.definitions.values().next().filter(|_| is_same) else {
        return Ok(());
    };
    for (alias, body) in &dumped.aliases {
        let reply =
            client.call("PUT", &format!("/{}/_alias/{}", escape(name), escape(alias)), body)?;
        if !reply.is_success() {
            eprintln!("[{name}] goes without its alias [{alias}]: {}", reply.failure());
        }
    }
    Ok(())
}

/// A data stream with an index for each that was dumped.
pub(super) struct Stream {
    name: String,
    /// The names of the dumped indices and of their copies, the oldest first.
    pub generations: IndexMap<String, String>,
    options: Value,
    lifecycle: Value,
}

impl Stream {
    /// `None` unless `content` is that of one stream.
    pub fn in_dump(name: &str, content: &Content) -> Option<Self> {
        let origin = content.origins.first().filter(|_| content.origins.len() == 1)?;
        let dumped = content.definitions.iter();
        let dumped = dumped.map(|(index, it)| Some((index, it.data_stream.as_ref()?)));
        let mut dumped: Vec<_> = dumped.collect::<Option<_>>()?;
        dumped.sort_by_key(|(_, stream)| stream.position);
        let copy =
            |index: &str, position: usize| match index.strip_prefix(&format!(".ds-{origin}-")) {
                Some(rest) => format!(".ds-{name}-{rest}"),
                None => format!(".ds-{name}-added{position:06}"),
            };
        let generations =
            dumped.iter().map(|(index, it)| ((*index).clone(), copy(index, it.position)));
        let newest = dumped.last()?.1;
        Some(Self {
            name: name.into(),
            generations: generations.collect(),
            options: newest.options.clone(),
            lifecycle: newest.lifecycle.clone(),
        })
    }

    /// One that an interrupted load has left is used again.
    pub fn create_indices(&self, client: &Client, content: &Content) -> Result<()> {
        let definition = |dumped: &String| restorable(&content.definitions[dumped]);
        if let Some((newest, _)) = self.generations.last() {
            self.provide_template(client, supported(&definition(newest)))?;
        }
        for (dumped, copy) in &self.generations {
            let mut definition = definition(dumped);
            definition.settings.insert(HIDDEN.into(), "true".into());
            let reply = create_index(client, copy, Some(&definition))?;
            let exists = reply.is_success() || reply.failure().contains("already exists");
            ensure!(exists, "cannot create [{copy}]: {}", reply.failure());
        }
        Ok(())
    }

    /// Unless the server has a template for the stream, its next indices are to be like its newest.
    fn provide_template(&self, client: &Client, mut newest: Definition) -> Result<()> {
        let name = escape(&self.name);
        let path = format!("/_index_template/_simulate_index/{name}");
        let simulated: Value = client.send("POST", &path, &[])?.json()?;
        if !simulated["template"]["mappings"][TIMESTAMP].is_null() {
            return Ok(());
        }
        newest.settings.shift_remove(HIDDEN);
        newest.mappings.shift_remove(TIMESTAMP);
        let template = json!({
            "index_patterns": [self.name],
            "priority": TEMPLATE_PRIORITY,
            "data_stream": self.options,
            "template": {"settings": newest.settings, "mappings": newest.mappings},
        });
        client.change("PUT", &format!("/_index_template/{name}?create=true"), &template)?;
        eprintln!("Added the template [{0}] for the data stream [{0}].", self.name);
        Ok(())
    }

    pub fn assemble(&self, client: &Client) -> Result<()> {
        let indices: Vec<_> = self.generations.values().cloned().collect();
        stream::assemble(client, &self.name, &indices, &self.lifecycle)
    }
}
