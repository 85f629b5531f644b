//! REST client calls on data streams, for `sakuin dump`, `load` and `migrate`: reads a stream's
//! backing indices, aliases and retention from a server, and builds a stream from existing indices.

use anyhow::Result;
use serde_json::{Value, json};

use crate::client::{Client, escape, items};

/// The stream's entry in the reply to `GET _data_stream`, or `None` if there is no such stream.
pub(crate) fn describe(client: &Client, name: &str) -> Result<Option<Value>> {
    let found = client.get_optional(&format!("/_data_stream/{}", escape(name)))?;
    Ok(items(&found["data_streams"]).find(|stream| stream["name"] == name).cloned())
}

/// The names of the backing indices in an entry from [`describe`]: the oldest first, and the write
/// index last.
pub(crate) fn backing_indices(stream: &Value) -> Vec<&str> {
    items(&stream["indices"]).filter_map(|index| index["index_name"].as_str()).collect()
}

pub(crate) fn aliases(client: &Client, name: &str) -> Result<Value> {
    let found = client.get_optional(&format!("/{}/_alias", escape(name)))?;
    Ok(found[name]["aliases"].clone())
}

/// The body of a `PUT _lifecycle` that gives another stream this one's retention. Null if it has none.
pub(crate) fn lifecycle(stream: &Value) -> Value {
    let lifecycle = &stream["lifecycle"];
    if lifecycle.is_null() || lifecycle["enabled"] == false {
        return Value::Null;
    }
    // `effective_retention` takes the cluster's default and maximum retention into account.
    let retention = lifecycle.get("effective_retention").or(lifecycle.get("data_retention"));
    retention.map_or(Value::Null, |age| json!({"data_retention": age}))
}

/// Makes `indices`, oldest first, backing indices of a data stream, and sets its lifecycle to
/// `wanted`. A missing stream is created from them, which needs a matching template.
pub(crate) fn assemble(
    client: &Client,
    name: &str,
    indices: &[String],
    wanted: &Value,
) -> Result<()> {
    let path = format!("/_data_stream/{}", escape(name));
    if describe(client, name)?.is_none() {
        match indices.last() {
            Some(newest) => {
                let alias = format!("/{}/_alias/{}", escape(newest), escape(name));
                client.change("PUT", &alias, &json!({"is_write_index": true}))?;
                let convert = format!("/_data_stream/_migrate/{}", escape(name));
                client.change("POST", &convert, &Value::Null)?;
            }
            None => client.change("PUT", &path, &Value::Null)?,
        }
    }
    let stream = describe(client, name)?.unwrap_or_default();
    // An ILM policy takes precedence over a stream's own retention.
    if lifecycle(&stream) != *wanted && stream["ilm_policy"].is_null() {
        let method = if wanted.is_null() { "DELETE" } else { "PUT" };
        client.change(method, &format!("{path}/_lifecycle"), wanted)?;
    }
    let present = backing_indices(&stream);
    let absent = indices.iter().filter(|index| !present.contains(&index.as_str()));
    let add = |index| json!({"add_backing_index": {"data_stream": name, "index": index}});
    match absent.map(add).collect::<Vec<_>>() {
        actions if actions.is_empty() => Ok(()),
        actions => client.change("POST", "/_data_stream/_modify", &json!({"actions": actions})),
    }
}
