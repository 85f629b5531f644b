//! Parses one JSON record of the input of `sakuin load`, which may be a plain document, a line of a
//! dump, or a line of a `_bulk` request.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::value::RawValue;

use super::super::field_names;
use super::Members;
use crate::bulk::{Action, ActionKind};
use crate::dump::IndexDefinition;

/// The keys of a search hit that do not start with an underscore.
const HIT_KEYS: [&str; 5] = ["sort", "fields", "highlight", "inner_hits", "matched_queries"];

#[derive(Default)]
pub(in crate::load) struct Record<'a> {
    /// The record's `_index`: an index or a data stream.
    pub index: Option<String>,
    pub backing_index: Option<String>,
    pub definition: Option<IndexDefinition>,
    /// On the first line of a dump, the number of its documents.
    pub total: Option<u64>,
    pub action: Action,
    /// `None` for the line of an empty index.
    pub body: Option<Cow<'a, str>>,
    /// Keys that are not valid field names, each with its new name in `body`.
    pub renamed: Vec<(String, String)>,
}

/// Reads the records of one file in order.
#[derive(Default)]
pub(super) struct RecordParser<'a> {
    id_field: Option<&'a str>,
    /// Whether the file has had an action of a bulk request.
    is_bulk: bool,
    has_documents: bool,
    /// An action that waits for its body.
    pending_action: Option<Record<'static>>,
    /// Whether the last record could not be read, and may have been an action.
    action_was_invalid: bool,
}

impl<'a> RecordParser<'a> {
    pub fn new(id_field: Option<&'a str>) -> Self {
        Self { id_field, ..Self::default() }
    }

    pub fn awaits_body(&self) -> bool {
        self.pending_action.is_some()
    }

    /// `None` for an action whose body comes next.
    pub fn read<'t>(
        &mut self,
        text: Result<&'t str, String>,
    ) -> Result<Option<Record<'t>>, String> {
        let pending_action = self.pending_action.take();
        let parsed = text.and_then(|text| match serde_json::from_str::<Members<'_>>(text) {
            Ok(members) => Ok((text, members)),
            Err(error) => Err(format!("not a JSON object: {error}")),
        });
        let is_invalid = self.is_bulk && pending_action.is_none() && parsed.is_err();
        let follows_invalid_action = std::mem::replace(&mut self.action_was_invalid, is_invalid);
        let (text, members) = parsed?;
        if let Some(mut record) = pending_action {
            if matches!(record.action.action_kind, ActionKind::Index | ActionKind::Create) {
                self.take_id_field(&members, &mut record)?;
            }
            return Ok(Some(Record { body: Some(text.into()), ..record }));
        }
        if let Some((action_kind, parameters)) = self.as_action(&members) {
            self.is_bulk = true;
            let record = read_action(action_kind, &parameters)
                .inspect_err(|_| self.action_was_invalid = true)?;
            if action_kind == ActionKind::Delete {
                return Ok(Some(Record { body: Some("".into()), ..record }));
            }
            self.pending_action = Some(record);
            return Ok(None);
        }
        if follows_invalid_action {
            return Err("the action before it could not be read".into());
        }
        self.has_documents = true;
        let record = match is_envelope(&members) {
            true => self.read_envelope(&members),
            false => self.read_document(text, members),
        };
        record.map(Some)
    }

    /// Among plain documents, `{"index": {...}}` counts as an action only if it has `_id` or
    /// `_index`.
    fn as_action<'t>(&self, members: &Members<'t>) -> Option<(ActionKind, Members<'t>)> {
        let [(key, parameters)] = &members.0[..] else { return None };
        let action_kind =
            ActionKind::ALL.into_iter().find(|action_kind| action_kind.name() == key)?;
        let parameters = Members::of(parameters)?;
        let names_target = ["_id", "_index"].iter().any(|key| parameters.get(key).is_some());
        let is_bare = matches!(action_kind, ActionKind::Index | ActionKind::Create)
            && parameters
                .0
                .iter()
                .all(|(key, _)| ["_type", "routing", "pipeline"].contains(&&**key));
        (self.is_bulk || names_target || is_bare && !self.has_documents)
            .then_some((action_kind, parameters))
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
        if members.0.iter().all(|(key, _)| field_names::is_allowed(key)) {
            return Ok(record);
        }
        let own_id = members.0.iter().position(|(key, _)| key == "_id");
        if let Some(position) = own_id.filter(|_| self.id_field.is_none_or(|field| field == "_id"))
        {
            record.action.id = optional_id(&members, "_id")?;
            members.0.remove(position);
        }
        let mut taken: HashSet<_> = members.0.iter().map(|(key, _)| key.clone()).collect();
        for (key, _) in members.0.iter_mut().filter(|(key, _)| !field_names::is_allowed(key)) {
            let name = field_names::substitute(key, &taken);
            taken.insert(name.clone());
            record.renamed.push((std::mem::replace(key, name.clone()), name));
        }
        Ok(Record { body: Some(members.to_json().into()), ..record })
    }

    fn take_id_field(&self, document: &Members<'_>, record: &mut Record<'_>) -> Result<(), String> {
        let Some(name) = self.id_field else { return Ok(()) };
        let id = find(document, name).and_then(id_text);
        // Fall back on the id from the dump or the action line.
        record.action.id = id.or(record.action.id.take());
        record.action.id.as_ref().map(drop).ok_or_else(|| format!("no id in the field [{name}]"))
    }
}

/// Whether the object wraps a document, as a dump line or a search hit does. A plain document may
/// also have a `_source` key among its fields.
fn is_envelope(members: &Members<'_>) -> bool {
    let content = members.get("_source").or(members.get("_definition"));
    content.is_some_and(|content| content.get().starts_with('{'))
        && members.0.iter().all(|(key, _)| key.starts_with('_') || HIT_KEYS.contains(&&**key))
}

/// Unknown parameters are passed on for the server to check.
fn read_action(
    action_kind: ActionKind,
    parameters: &Members<'_>,
) -> Result<Record<'static>, String> {
    let routing = optional_id(parameters, "routing")?.or(optional_id(parameters, "_routing")?);
    let known = ["_index", "_type", "_id", "routing", "_routing"];
    let others = parameters.0.iter().filter(|(key, _)| !known.contains(&&**key));
    let options = others.map(|(key, _)| (key.clone(), parameters.parse(key).unwrap_or_default()));
    let id = optional_id(parameters, "_id")?;
    let action = Action { action_kind, id, routing, options: options.collect() };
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
