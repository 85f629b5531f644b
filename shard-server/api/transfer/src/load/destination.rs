//! The indices and data streams that a load writes to, and their creation.

use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::fields::{Additions, Fields, Rules};
use super::restore::{self, Stream};
use crate::bulk::{Action, Sink, Verb};
use crate::client::{Client, escape, members};
use crate::dump::IndexDefinition;
use crate::stream;

/// In the name to load into, this stands for the index that each record names.
const OWN_INDEX: &str = "{index}";
const MAX_INDICES: usize = 10_000;
const MAX_NOTES: usize = 100;
const FIELD_LIMIT: &str = "index.mapping.total_fields.limit";
const MAX_FIELD_LIMIT: usize = 10_000;

/// What the files hold for one destination.
#[derive(Default)]
pub(super) struct Content {
    pub fields: Fields,
    /// The indices and streams that its records name.
    pub origins: IndexSet<String>,
    /// By the name of the index or backing index that was dumped.
    pub definitions: IndexMap<String, IndexDefinition>,
    /// Where its first update or deletion is.
    pub first_change: Option<String>,
}

pub(super) struct Contents {
    pattern: String,
    pub by_destination: IndexMap<String, Content>,
    pub notes: IndexSet<String>,
    /// How many JSON documents there are, and how many the dumps among the files say they have.
    pub documents: u64,
    pub dumped: u64,
}

fn destination_name(pattern: &str, origin: Option<&str>) -> Option<String> {
    match pattern.contains(OWN_INDEX) {
        true => origin.map(|origin| pattern.replace(OWN_INDEX, origin)),
        false => Some(pattern.into()),
    }
}

impl Contents {
    pub fn new(pattern: &str) -> Self {
        let only = destination_name(pattern, None).map(|name| (name, Content::default()));
        let by_destination = only.into_iter().collect();
        Self {
            pattern: pattern.into(),
            by_destination,
            notes: IndexSet::new(),
            documents: 0,
            dumped: 0,
        }
    }

    /// That of the records that name the index `origin`.
    pub fn of(&mut self, origin: Option<&str>, place: impl Fn() -> String) -> Result<&mut Content> {
        let name = destination_name(&self.pattern, origin).with_context(|| {
            format!("{}: there is no _index for {OWN_INDEX} to stand for", place())
        })?;
        let destinations = self.by_destination.len();
        let content = self.by_destination.entry(name).or_default();
        if let Some(origin) = origin.filter(|origin| !content.origins.contains(*origin)) {
            content.origins.insert(origin.into());
        }
        let named = destinations.max(content.origins.len());
        ensure!(named <= MAX_INDICES, "{}: the files name over {MAX_INDICES} indices", place());
        Ok(content)
    }

    /// An update or a deletion that was meant for one index must not reach another's document.
    pub fn check(&self) -> Result<()> {
        let mut merged = self.by_destination.values().filter(|content| content.origins.len() > 1);
        match merged.find_map(|content| content.first_change.as_ref()) {
            Some(place) => bail!(
                "{place}: the actions are for several indices, so this one could change another's document; to keep them apart, load into '{OWN_INDEX}'"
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
    /// Looks at each, and changes nothing.
    pub fn find(client: &Client, contents: &Contents) -> Result<Self> {
        let each = contents.by_destination.keys();
        let each = each.map(|name| Ok((name.clone(), Destination::find(client, name)?)));
        Ok(Self { pattern: contents.pattern.clone(), by_name: each.collect::<Result<_>>()? })
    }

    pub fn of(&self, origin: Option<&str>) -> Result<&Destination> {
        let name = destination_name(&self.pattern, origin);
        name.and_then(|name| self.by_name.get(&name)).context("a file changed while it was read")
    }
}

#[derive(Default)]
pub(super) struct Destination {
    name: String,
    /// The index that takes its writes, as `GET` describes it. Null while there is none.
    pub index: Value,
    is_stream: bool,
    backing_indices: Vec<String>,
    is_new: bool,
    /// Whether it was made from the definitions in a dump, which fit the documents there.
    is_restored: bool,
    /// The copy of each backing index that was dumped.
    generations: IndexMap<String, String>,
    /// A stream that is put together once its indices are filled.
    pending: Option<Stream>,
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
            // A backing index that is named takes no appends.
            destination.is_stream = indices.get(name).is_none();
            let stream = stream::describe(client, stream)?.unwrap_or_default();
            let backing_indices = stream::backing_indices(&stream);
            if let Some(written) = backing_indices.last().and_then(|it| indices.get(it)) {
                destination.index = written.clone();
            }
            destination.backing_indices = backing_indices.into_iter().map(String::from).collect();
        }
        Ok(destination)
    }

    /// Creates it if it is missing.
    pub fn create(&mut self, client: &Client, content: &Content) -> Result<()> {
        let stream = Stream::in_dump(&self.name, content);
        if !self.index.is_null() {
            self.generations = stream.map(|stream| stream.generations).unwrap_or_default();
            self.generations.retain(|_, copy| self.backing_indices.contains(copy));
        } else if let Some(stream) = stream {
            stream.create_indices(client, content)?;
            (self.generations, self.is_restored) = (stream.generations.clone(), true);
            self.pending = Some(stream);
        } else {
            let definition = restore::one_definition(&self.name, content);
            let mut reply = restore::create_index(client, &self.name, definition.as_ref())?;
            let is_restored = reply.is_success() && definition.is_some();
            if !reply.is_success() && reply.failure().contains("data stream") {
                reply =
                    client.send("PUT", &format!("/_data_stream/{}", escape(&self.name)), &[])?;
            }
            // If it exists now, a race was lost and no harm done.
            let is_new = reply.is_success();
            *self = Self { is_new, is_restored, ..Self::find(client, &self.name)? };
            ensure!(!self.index.is_null(), "cannot create [{}]: {}", self.name, reply.failure());
        }
        Ok(())
    }

    /// Fails if the fields that it has would not hold the values.
    pub fn additions(&self, fields: &Fields, rules: Rules) -> Result<Additions> {
        match self.pending {
            Some(_) => Ok(Additions::default()),
            None => fields.additions(
                &self.index,
                Rules { coerces: rules.coerces || self.is_restored, ..rules },
            ),
        }
    }

    pub fn add_fields(&self, client: &Client, additions: Additions) -> Result<()> {
        if additions.properties.is_empty() {
            return Ok(());
        }
        let (path, update) =
            (format!("/{}", escape(&self.name)), json!({"properties": additions.properties}));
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
        // A user who may only write leaves the mapping to the index.
        if !reply.is_success() && (reply.status != 403 || additions.are_needed) {
            bail!("cannot map the new fields of [{}]: {}", self.name, reply.failure());
        }
        additions.notes.iter().for_each(|note| eprintln!("{note}"));
        Ok(())
    }

    /// `generation` is the backing index that the document was dumped from.
    pub fn push(
        &self,
        sink: &mut Sink<'_>,
        generation: Option<&str>,
        mut action: Action,
        body: &str,
        origin: String,
    ) -> Result<()> {
        let newest = self.pending.as_ref().and(self.generations.values().next_back());
        let index = match generation.and_then(|name| self.generations.get(name)).or(newest) {
            // Only with a version of its own may a document go straight into a backing index.
            Some(index) if self.is_stream && action.id.is_some() => {
                action = action.at_version(1);
                index
            }
            Some(index) if !self.is_stream => index,
            _ if self.is_stream && action.verb == Verb::Index => {
                action.verb = Verb::Create;
                &self.name
            }
            _ => &self.name,
        };
        sink.push(index, action, body, origin)
    }

    /// Makes the documents searchable under its name, and under the aliases that were dumped.
    pub fn finish(&self, client: &Client, content: &Content) -> Result<()> {
        if let Some(stream) = &self.pending {
            stream.assemble(client)?;
        }
        if self.is_restored {
            restore::add_aliases(client, &self.name, content)?;
        }
        client.refresh(&self.name)
    }
}

fn count_fields(object: &Value) -> usize {
    let fields = members(&object["properties"]).chain(members(&object["fields"]));
    fields.map(|(_, field)| 1 + count_fields(field)).sum()
}
