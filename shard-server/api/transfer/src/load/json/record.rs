//! What a JSON record is: a document, a line of a dump, or a line of a bulk request.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::value::RawValue;

use super::super::names;
use super::Members;
use crate::bulk::{Action, Verb};
use crate::dump::IndexDefinition;

/// What a search's hit has beside the keys that start with an underscore.
const HIT_KEYS: [&str; 5] = ["sort", "fields", "highlight", "inner_hits", "matched_queries"];

#[derive(Default)]
pub(in crate::load) struct Record<'a> {
    /// The index or data stream that it says it is from, or for.
    pub index: Option<String>,
    pub backing_index: Option<String>,
    pub definition: Option<IndexDefinition>,
    /// On the first line of a dump, the number of its documents.
    pub total: Option<u64>,
    pub action: Action,
    /// `None` for the line of an empty index.
    pub body: Option<Cow<'a, str>>,
    /// Keys that an index would refuse, and the names that they have in `body`.
    pub renamed: Vec<(String, String)>,
}

/// Reads the records of one file in order.
#[derive(Default)]
pub(super) struct Interpreter<'a> {
    id_field: Option<&'a str>,
    /// Whether the file has had an action of a bulk request.
    is_bulk: bool,
    has_documents: bool,
    /// An action that waits for its body.
    announced: Option<Record<'static>>,
    /// Whether the last record could not be read, and may have been an action.
    lost_action: bool,
}

impl<'a> Interpreter<'a> {
    pub fn new(id_field: Option<&'a str>) -> Self {
        Self { id_field, ..Self::default() }
    }

    pub fn awaits_body(&self) -> bool {
        self.announced.is_some()
    }

    /// `None` for an action whose body comes next.
    pub fn read<'t>(
        &mut self,
        text: Result<&'t str, String>,
    ) -> Result<Option<Record<'t>>, String> {
        let announced = self.announced.take();
        let parsed = text.and_then(|text| match serde_json::from_str::<Members<'_>>(text) {
            Ok(members) => Ok((text, members)),
            Err(error) => Err(format!("not a JSON object: {error}")),
        });
        let is_lost = self.is_bulk && announced.is_none() && parsed.is_err();
        let follows_lost_action = std::mem::replace(&mut self.lost_action, is_lost);
        let (text, members) = parsed?;
        if let Some(mut record) = announced {
            if matches!(record.action.verb, Verb::Index | Verb::Create) {
                self.take_id_field(&members, &mut record)?;
            }
            return Ok(Some(Record { body: Some(text.into()), ..record }));
        }
        if let Some((verb, parameters)) = self.as_action(&members) {
            self.is_bulk = true;
            let record = read_action(verb, &parameters).inspect_err(|_| self.lost_action = true)?;
            if verb == Verb::Delete {
                return Ok(Some(Record { body: Some("".into()), ..record }));
            }
            self.announced = Some(record);
            return Ok(None);
        }
        if follows_lost_action {
            return Err("the action before it could not be read".into());
        }
        self.has_documents = true;
        let record = match is_envelope(&members) {
            true => self.read_envelope(&members),
            false => self.read_document(text, members),
        };
        record.map(Some)
    }

    /// Among plain documents, `{"index": {...}}` is one of them unless it names an id or an index.
    fn as_action<'t>(&self, members: &Members<'t>) -> Option<(Verb, Members<'t>)> {
        let [(key, parameters)] = &members.0[..] else { return None };
        let verb = Verb::ALL.into_iter().find(|verb| verb.name() == key)?;
        let parameters = Members::of(parameters)?;
        let names_target = ["_id", "_index"].iter().any(|key| parameters.get(key).is_some());
        let is_bare = matches!(verb, Verb::Index | Verb::Create)
            && parameters
                .0
                .iter()
                .all(|(key, _)| ["_type", "routing", "pipeline"].contains(&&**key));
        (self.is_bulk || names_target || is_bare && !self.has_documents)
            .then_some((verb, parameters))
    }

    fn read_envelope<'t>(&self, members: &Members<'t>) -> Result<Record<'t>, String> {
        let definition = members.get("_definition").map(|it| serde_json::from_str(it.get()));
        let mut record = Record {
            index: members.parse("_index"),
            backing_index: members.parse("_backing_index"),
            definition: definition.transpose().map_err(|error| format!("_definition: {error}"))?,
            total: members.parse("_total"),
            body: members.get("_source").map(|source| source.get().into()),
            ..Record::default()
        };
        record.action.id = optional_id(members, "_id")?;
        record.action.routing = optional_id(members, "_routing")?;
        if let Some(source) = self.id_field.and(members.get("_source")).and_then(Members::of) {
            self.take_id_field(&source, &mut record)?;
        }
        Ok(record)
    }

    fn read_document<'t>(
        &self,
        text: &'t str,
        mut members: Members<'t>,
    ) -> Result<Record<'t>, String> {
        let mut record = Record { body: Some(text.into()), ..Record::default() };
        self.take_id_field(&members, &mut record)?;
        if members.0.iter().all(|(key, _)| names::is_allowed(key)) {
            return Ok(record);
        }
        let own_id = members.0.iter().position(|(key, _)| key == "_id");
        if let Some(place) = own_id.filter(|_| self.id_field.is_none_or(|field| field == "_id")) {
            record.action.id = optional_id(&members, "_id")?;
            members.0.remove(place);
        }
        let mut taken: HashSet<_> = members.0.iter().map(|(key, _)| key.clone()).collect();
        for (key, _) in members.0.iter_mut().filter(|(key, _)| !names::is_allowed(key)) {
            let name = names::substitute(key, &taken);
            taken.insert(name.clone());
            record.renamed.push((std::mem::replace(key, name.clone()), name));
        }
        Ok(Record { body: Some(members.to_json().into()), ..record })
    }

    fn take_id_field(&self, document: &Members<'_>, record: &mut Record<'_>) -> Result<(), String> {
        let Some(name) = self.id_field else { return Ok(()) };
        let id = find(document, name).and_then(id_text);
        // A dump or an action may have given it one.
        record.action.id = id.or(record.action.id.take());
        record.action.id.as_ref().map(drop).ok_or_else(|| format!("no id in the field [{name}]"))
    }
}

/// A line of a dump, or a hit of a search. A document may have a `_source` of its own beside other fields.
fn is_envelope(members: &Members<'_>) -> bool {
    let content = members.get("_source").or(members.get("_definition"));
    content.is_some_and(|content| content.get().starts_with('{'))
        && members.0.iter().all(|(key, _)| key.starts_with('_') || HIT_KEYS.contains(&&**key))
}

/// Parameters that are not known here are the server's to judge.
fn read_action(verb: Verb, parameters: &Members<'_>) -> Result<Record<'static>, String> {
    let routing = optional_id(parameters, "routing")?.or(optional_id(parameters, "_routing")?);
    let known = ["_index", "_type", "_id", "routing", "_routing"];
    let others = parameters.0.iter().filter(|(key, _)| !known.contains(&&**key));
    let options = others.map(|(key, _)| (key.clone(), parameters.parse(key).unwrap_or_default()));
    let id = optional_id(parameters, "_id")?;
    let action = Action { verb, id, routing, options: options.collect() };
    Ok(Record { index: parameters.parse("_index"), action, ..Record::default() })
}

/// A dot in `path` may be part of a key, or lead into an object.
fn find<'t>(object: &Members<'t>, path: &str) -> Option<&'t RawValue> {
    object.get(path).or_else(|| {
        let (first, rest) = path.split_once('.')?;
        find(&Members::of(object.get(first)?)?, rest)
    })
}

fn optional_id(members: &Members<'_>, key: &str) -> Result<Option<String>, String> {
    let Some(value) = members.get(key).filter(|value| value.get() != "null") else {
        return Ok(None);
    };
    id_text(value)
        .map(Some)
        .ok_or_else(|| format!("[{key}] must be a number, or a string that is not empty"))
}

/// A number keeps the digits that it was written with. MongoDB exports an id as `{"$oid": "..."}`.
fn id_text(value: &RawValue) -> Option<String> {
    match value.get().as_bytes().first()? {
        b'-' | b'0'..=b'9' => Some(value.get().into()),
        b'{' => Members::of(value).filter(|members| members.0.len() == 1)?.parse("$oid"),
        _ => serde_json::from_str(value.get()).ok().filter(|text: &String| !text.is_empty()),
    }
}
