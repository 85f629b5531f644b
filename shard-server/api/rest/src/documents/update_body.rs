//! Parses the body of an update, for `_update` and for update actions in `_bulk`.

use bytes::Bytes;
use sakuin_documents::{Action, Update};
use sakuin_dsl::fetch::SourceFilter;
use sakuin_dsl::{Error, Result, json};
use serde_json::value::RawValue;

use super::options::Versions;
use super::raw_object::{JsonStr, Members, option};

const FIELDS: [&str; 5] = ["doc", "upsert", "doc_as_upsert", "detect_noop", "_source"];

/// Parses an update. Version conditions and `_source` in the body override `versions` and `source`.
pub(super) fn parse(
    body: &Bytes,
    versions: &mut Versions,
    source: &mut Option<SourceFilter>,
) -> Result<Action> {
    let (mut partial, mut upsert, mut doc_as_upsert, mut detect_noop) = (None, None, false, true);
    let Members::<&RawValue>(members) = serde_json::from_slice(body)?;
    for (JsonStr(key), raw) in members {
        let value = || option(&key, raw);
        let document = || match raw.get() {
            text if text.starts_with('{') => Ok(Some(body.slice_ref(text.as_bytes()))),
            _ => Err(json::wrong_type(&key, &value()?)),
        };
        match &*key {
            "doc" => partial = document()?,
            "upsert" => upsert = document()?,
            "doc_as_upsert" => doc_as_upsert = json::boolean(&key, &value()?)?,
            "detect_noop" => detect_noop = json::boolean(&key, &value()?)?,
            "_source" => *source = Some(SourceFilter::from_json(&value()?)?),
            "if_seq_no" => versions.if_seq_no = Some(json::integer(&key, &value()?)?),
            "if_primary_term" => versions.if_primary_term = Some(json::integer(&key, &value()?)?),
            "scripted_upsert" if !json::boolean(&key, &value()?)? => {}
            "script" | "scripted_upsert" => {
                return Err(Error::unsupported(format_args!("[{key}] in an update")));
            }
            _ => return Err(unknown_field(&key)),
        }
    }
    let partial = partial.ok_or_else(|| Error::validation("script or doc is missing"))?;
    let upsert = if doc_as_upsert { Some(partial.clone()) } else { upsert };
    let return_source = source.as_ref().is_some_and(|filter| !filter.is_hidden());
    Ok(Action::Update(Box::new(Update { partial, upsert, detect_noop, return_source })))
}

fn unknown_field(key: &str) -> Error {
    let hint = json::did_you_mean(key, FIELDS);
    Error::x_content_parse(format!("[UpdateRequest] unknown field [{key}]{hint}"))
}
