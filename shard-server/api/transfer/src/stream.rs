//! Data streams: reading what one is, and putting one together from indices.

use anyhow::Result;
use serde_json::{Value, json};

use crate::client::{Client, escape, items};

/// As `GET _data_stream` describes it. `None` if the name is no stream's.
pub(crate) fn describe(client: &Client, name: &str) -> Result<Option<Value>> {
    let found = client.get_optional(&format!("/_data_stream/{}", escape(name)))?;
    Ok(items(&found["data_streams"]).find(|stream| stream["name"] == name).cloned())
}

/// The oldest first, and the write index last.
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
    // The first takes the cluster's default and greatest retention into account.
    let retention = lifecycle.get("effective_retention").or(lifecycle.get("data_retention"));
    retention.map_or(Value::Null, |age| json!({"data_retention": age}))
}

/// Makes `indices`, the oldest first, members of a stream, and gives it the retention `wanted`.
/// A missing stream is made of them alone, and needs a template.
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
    // A lifecycle policy outranks a stream's own retention.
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
