//! The indices and data streams that `sakuin load` writes to: which input goes to which, creating
//! them, and adding mappings for new fields.

use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::fields::{Fields, MappingOptions, NewMappings};
use super::from_dump::{self, Stream};
use crate::bulk::{Action, ActionKind, BulkSender};
use crate::client::{Client, escape, members};
use crate::data_stream;
use crate::dump::IndexDefinition;

/// In the destination's name, this stands for the `_index` of each record.
const INDEX_PLACEHOLDER: &str = "{index}";
const MAX_INDICES: usize = 10_000;
const MAX_NOTES: usize = 100;
const FIELD_LIMIT: &str = "index.mapping.total_fields.limit";
const MAX_FIELD_LIMIT: usize = 10_000;

/// What the first pass found in the input for one destination.
#[derive(Default)]
pub(super) struct DestinationInput {
    pub fields: Fields,
    /// The indices and data streams that its records name in `_index`.
    pub origins: IndexSet<String>,
    /// The definitions from a dump, by the name of the dumped index or backing index.
    pub definitions: IndexMap<String, IndexDefinition>,
    /// The location of its first update or delete action.
    pub first_change: Option<String>,
}

/// What the first pass found in all the input files.
pub(super) struct InputSummary {
    pattern: String,
    pub by_destination: IndexMap<String, DestinationInput>,
    pub notes: IndexSet<String>,
    /// The number of JSON documents found, and the number that the dumps among the files declare.
    pub documents: u64,
    pub dumped: u64,
}

fn destination_name(pattern: &str, origin: Option<&str>) -> Option<String> {
    match pattern.contains(INDEX_PLACEHOLDER) {
        true => origin.map(|origin| pattern.replace(INDEX_PLACEHOLDER, origin)),
        false => Some(pattern.into()),
    }
}

impl InputSummary {
    pub fn new(pattern: &str) -> Self {
        let only = destination_name(pattern, None).map(|name| (name, DestinationInput::default()));
        let by_destination = only.into_iter().collect();
        Self {
            pattern: pattern.into(),
            by_destination,
            notes: IndexSet::new(),
            documents: 0,
            dumped: 0,
        }
    }

    /// The entry for the destination of records whose `_index` is `origin`.
    pub fn of(
        &mut self,
        origin: Option<&str>,
        location: impl Fn() -> String,
    ) -> Result<&mut DestinationInput> {
        let name = destination_name(&self.pattern, origin).with_context(|| {
            format!("{}: there is no _index for {INDEX_PLACEHOLDER} to stand for", location())
        })?;
        let destinations = self.by_destination.len();
        let content = self.by_destination.entry(name).or_default();
        if let Some(origin) = origin.filter(|origin| !content.origins.contains(*origin)) {
            content.origins.insert(origin.into());
        }
        let named = destinations.max(content.origins.len());
        ensure!(named <= MAX_INDICES, "{}: the files name over {MAX_INDICES} indices", location());
        Ok(content)
    }

    /// Fails if actions for several indices go to one destination and include an update or a
    /// delete, which could then change a document from another index.
    pub fn check(&self) -> Result<()> {
        let mut merged = self.by_destination.values().filter(|content| content.origins.len() > 1);
        match merged.find_map(|content| content.first_change.as_ref()) {
            Some(location) => bail!(
                "{location}: the actions are for several indices, so this one could change another's document; to keep them apart, load into '{INDEX_PLACEHOLDER}'"
            ),
            None => Ok(()),
        }
    }

    pub fn note(&mut self, note: String) {
        if self.notes.len() < MAX_NOTES {
            self.notes.insert(note);
        }
    }
}

pub(super) struct Destinations {
    pattern: String,
    pub by_name: IndexMap<String, Destination>,
}

impl Destinations {
    /// Looks up each destination on the server, without changing anything.
    pub fn find(client: &Client, summary: &InputSummary) -> Result<Self> {
        let each = summary.by_destination.keys();
        let each = each.map(|name| Ok((name.clone(), Destination::find(client, name)?)));
        Ok(Self { pattern: summary.pattern.clone(), by_name: each.collect::<Result<_>>()? })
    }

    pub fn of(&self, origin: Option<&str>) -> Result<&Destination> {
        let name = destination_name(&self.pattern, origin);
        name.and_then(|name| self.by_name.get(&name)).context("a file changed while it was read")
    }
}

#[derive(Default)]
pub(super) struct Destination {
    name: String,
    /// Its write index, from the reply to `GET /{index}`. Null until it exists.
    pub index: Value,
    is_stream: bool,
    backing_indices: Vec<String>,
    is_new: bool,
    /// Whether it was created from a dump's definitions, which are known to fit the dump's
    /// documents.
    is_from_dump: bool,
    /// Maps the name of each dumped backing index to its name here.
    backing_index_names: IndexMap<String, String>,
    /// A data stream to assemble once its backing indices are loaded.
    pending_stream: Option<Stream>,
}

impl Destination {
    fn find(client: &Client, name: &str) -> Result<Self> {
        let mut destination = Self { name: name.into(), ..Self::default() };
        let reply = client.send("GET", &format!("/{}", escape(name)), &[])?;
        if reply.status == 404 {
            return Ok(destination);
        }
        let indices: Value = reply.json()?;
        let marked =
            members(&indices).find(|(_, it)| it["aliases"][name]["is_write_index"] == true);
        destination.index =
            marked.or(members(&indices).last()).map_or(json!({}), |it| it.1.clone());
        if let Some(stream) = destination.index["data_stream"].as_str() {
            // A backing index that is named directly is written to as a plain index.
            destination.is_stream = indices.get(name).is_none();
            let stream = data_stream::describe(client, stream)?.unwrap_or_default();
            let backing_indices = data_stream::backing_indices(&stream);
            if let Some(written) = backing_indices.last().and_then(|it| indices.get(it)) {
                destination.index = written.clone();
            }
            destination.backing_indices = backing_indices.into_iter().map(String::from).collect();
        }
        Ok(destination)
    }

    /// Creates it if it is missing.
    pub fn create(&mut self, client: &Client, content: &DestinationInput) -> Result<()> {
        let stream = Stream::in_dump(&self.name, content);
        if !self.index.is_null() {
            self.backing_index_names =
                stream.map(|stream| stream.backing_index_names).unwrap_or_default();
            self.backing_index_names.retain(|_, copy| self.backing_indices.contains(copy));
        } else if let Some(stream) = stream {
            stream.create_indices(client, content)?;
            (self.backing_index_names, self.is_from_dump) =
                (stream.backing_index_names.clone(), true);
            self.pending_stream = Some(stream);
        } else {
            let definition = from_dump::merged_definition(&self.name, content);
            let mut reply = from_dump::create_index(client, &self.name, definition.as_ref())?;
            let is_from_dump = reply.is_success() && definition.is_some();
            if !reply.is_success() && reply.failure().contains("data stream") {
                reply =
                    client.send("PUT", &format!("/_data_stream/{}", escape(&self.name)), &[])?;
            }
            // Another client may have created it meanwhile, which is harmless.
            let is_new = reply.is_success();
            *self = Self { is_new, is_from_dump, ..Self::find(client, &self.name)? };
            ensure!(!self.index.is_null(), "cannot create [{}]: {}", self.name, reply.failure());
        }
        Ok(())
    }

    /// The mappings to add. Fails if an existing field's type cannot hold the values.
    pub fn new_mappings(
        &self,
        fields: &Fields,
        mapping_options: MappingOptions,
    ) -> Result<NewMappings> {
        match self.pending_stream {
            Some(_) => Ok(NewMappings::default()),
            None => fields.new_mappings(
                &self.index,
                MappingOptions {
                    coerces: mapping_options.coerces || self.is_from_dump,
                    ..mapping_options
                },
            ),
        }
    }

    pub fn add_fields(&self, client: &Client, new_mappings: NewMappings) -> Result<()> {
        if new_mappings.properties.is_empty() {
            return Ok(());
        }
        let (path, update) =
            (format!("/{}", escape(&self.name)), json!({"properties": new_mappings.properties}));
        let put = || client.call("PUT", &format!("{path}/_mapping?write_index_only=true"), &update);
        let mut reply = put()?;
        let wanted = count_fields(&self.index["mappings"]) + count_fields(&update);
        if self.is_new && reply.failure().contains("total fields") && wanted <= MAX_FIELD_LIMIT {
            client.change(
                "PUT",
                &format!("{path}/_settings"),
                &json!({FIELD_LIMIT: MAX_FIELD_LIMIT}),
            )?;
            eprintln!("[{}] needs {wanted} fields, so its {FIELD_LIMIT} is raised.", self.name);
            reply = put()?;
        }
        // Without the right to change mappings, fall back on dynamic mapping if that is safe.
        if !reply.is_success() && (reply.status != 403 || new_mappings.are_needed) {
            bail!("cannot map the new fields of [{}]: {}", self.name, reply.failure());
        }
        new_mappings.notes.iter().for_each(|note| eprintln!("{note}"));
        Ok(())
    }

    /// `backing_index` is the backing index that the document was dumped from.
    pub fn push(
        &self,
        sender: &mut BulkSender<'_>,
        backing_index: Option<&str>,
        mut action: Action,
        body: &str,
        origin: String,
    ) -> Result<()> {
        let newest =
            self.pending_stream.as_ref().and(self.backing_index_names.values().next_back());
        let index =
            match backing_index.and_then(|name| self.backing_index_names.get(name)).or(newest) {
                // A backing index accepts a direct write only with an explicit version.
                Some(index) if self.is_stream && action.id.is_some() => {
                    action = action.at_version(1);
                    index
                }
                Some(index) if !self.is_stream => index,
                _ if self.is_stream && action.action_kind == ActionKind::Index => {
                    action.action_kind = ActionKind::Create;
                    &self.name
                }
                _ => &self.name,
            };
        sender.push(index, action, body, origin)
    }

    /// Assembles the data stream, adds the dumped aliases, and refreshes.
    pub fn finish(&self, client: &Client, content: &DestinationInput) -> Result<()> {
        if let Some(stream) = &self.pending_stream {
            stream.assemble(client)?;
        }
        if self.is_from_dump {
            from_dump::add_aliases(client, &self.name, content)?;
        }
        client.refresh(&self.name)
    }
}

fn count_fields(object: &Value) -> usize {
    let fields = members(&object["properties"]).chain(members(&object["fields"]));
    fields.map(|(_, field)| 1 + count_fields(field)).sum()
}
