//! `sakuin load` of a dump: recreates indices, data streams and aliases from the definitions in a
//! `sakuin dump` file.

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use sakuin_cluster::internal_settings;
use sakuin_dsl::Schema;
use serde_json::{Map, Value, json};

use super::destination::DestinationInput;
use crate::client::{Client, Reply, escape};
use crate::data_stream;
use crate::definition::Definition;
use crate::dump::IndexDefinition;

const TIMESTAMP: &str = "_data_stream_timestamp";
const HIDDEN: &str = "index.hidden";
/// Higher than that of Elasticsearch's built-in templates, and of most others.
const TEMPLATE_PRIORITY: u32 = 500;

/// Drops index blocks, which would reject the documents, and the origination date, which could make
/// retention delete them as soon as they are loaded.
fn loadable(dumped: &IndexDefinition) -> Definition {
    let mut settings = dumped.settings.clone();
    settings.retain(|key, _| {
        !key.starts_with("index.blocks.") && key != internal_settings::ORIGINATION_DATE
    });
    Definition { settings, mappings: dumped.mappings.clone(), left_out: Vec::new() }
}

/// One definition for all the indices in `content`, or `None` if there is none or their mappings
/// conflict.
pub(super) fn merged_definition(name: &str, content: &DestinationInput) -> Option<Definition> {
    let mut all = content.definitions.values().map(loadable);
    let mut first = all.next()?;
    if content.definitions.contains_key(name) && content.definitions.len() == 1 {
        return Some(first);
    }
    // These settings describe the dumped index's part in a rollover series, and do not carry over.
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

/// If the server rejects the definition, retries without the unsupported parts and prints them.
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

/// Adds the dumped aliases only if the index keeps its name. Otherwise the original may still
/// exist, and a search of the alias would find each document twice.
pub(super) fn add_aliases(client: &Client, name: &str, content: &DestinationInput) -> Result<()> {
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

/// A data stream to recreate, with one backing index for each that was dumped.
pub(super) struct Stream {
    name: String,
    /// Maps the name of each dumped backing index to its new name, oldest first.
    pub backing_index_names: IndexMap<String, String>,
    options: Value,
    lifecycle: Value,
}

impl Stream {
    /// `None` unless all of `content` comes from one data stream.
    pub fn in_dump(name: &str, content: &DestinationInput) -> Option<Self> {
        let origin = content.origins.first().filter(|_| content.origins.len() == 1)?;
        let dumped = content.definitions.iter();
        let dumped = dumped.map(|(index, it)| Some((index, it.data_stream.as_ref()?)));
        let mut dumped: Vec<_> = dumped.collect::<Option<_>>()?;
        dumped.sort_by_key(|(_, stream)| stream.position);
        let new_name =
            |index: &str, position: usize| match index.strip_prefix(&format!(".ds-{origin}-")) {
                Some(rest) => format!(".ds-{name}-{rest}"),
                None => format!(".ds-{name}-added{position:06}"),
            };
        let backing_index_names =
            dumped.iter().map(|(index, it)| ((*index).clone(), new_name(index, it.position)));
        let newest = dumped.last()?.1;
        Some(Self {
            name: name.into(),
            backing_index_names: backing_index_names.collect(),
            options: newest.options.clone(),
            lifecycle: newest.lifecycle.clone(),
        })
    }

    /// Reuses any index that an interrupted load left behind.
    pub fn create_indices(&self, client: &Client, content: &DestinationInput) -> Result<()> {
        let definition = |dumped: &String| loadable(&content.definitions[dumped]);
        if let Some((newest, _)) = self.backing_index_names.last() {
            self.ensure_template(client, supported(&definition(newest)))?;
        }
        for (dumped, new_name) in &self.backing_index_names {
            let mut definition = definition(dumped);
            definition.settings.insert(HIDDEN.into(), "true".into());
            let reply = create_index(client, new_name, Some(&definition))?;
            let exists = reply.is_success() || reply.failure().contains("already exists");
            ensure!(exists, "cannot create [{new_name}]: {}", reply.failure());
        }
        Ok(())
    }

    /// If no template matches the stream, adds one modelled on its newest backing index.
    fn ensure_template(&self, client: &Client, mut newest: Definition) -> Result<()> {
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
        let indices: Vec<_> = self.backing_index_names.values().cloned().collect();
        data_stream::assemble(client, &self.name, &indices, &self.lifecycle)
    }
}
